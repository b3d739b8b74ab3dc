// Plays a plan through the TypeScript MCP SDK, and prints what it saw as JSON.
import { createRequire } from "node:module";

const { sdk, url, token, command, plan } = JSON.parse(process.argv[2]);
const load = (name) => createRequire(`${sdk}/`)(`@modelcontextprotocol/sdk/client/${name}.js`);

const transport = url
  ? new (load("streamableHttp").StreamableHTTPClientTransport)(new URL(url), {
      requestInit: { headers: { Authorization: `Bearer ${token}` } },
    })
  : new (load("stdio").StdioClientTransport)({
      command: command[0],
      args: command.slice(1),
      env: process.env,
    });
const client = new (load("index").Client)({ name: "typescript", version: "1" });
await client.connect(transport);

const seen = {
  tools: (await client.listTools()).tools.map((tool) => tool.name),
  instruction: (await client.getPrompt({ name: "instruction" })).messages[0].content.text,
  results: [],
};
for (const call of plan) {
  seen.results.push(await client.callTool(call));
}
await transport.terminateSession?.();
await client.close();
console.log(JSON.stringify(seen));
