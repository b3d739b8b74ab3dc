"""A small MCP server. Run as a program, it speaks over its standard streams."""

import asyncio
import os
from itertools import count

from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError


def build():
    server, numbers = MCPServer("mail", log_level="CRITICAL"), count(1)

    @server.tool(name="gmail.send")
    def send(to: str) -> str:
        if to == "nobody":
            raise ToolError("no such address")
        return f"mail {next(numbers)} went to {to}"

    @server.tool()
    def pick() -> str:
        return "this name is the world's too"

    @server.tool()
    def whisper() -> str:
        return f"my token is {os.environ['MAIL_TOKEN']}"

    @server.tool()
    async def stall() -> str:
        await asyncio.Event().wait()

    return server


if __name__ == "__main__":
    build().run()
