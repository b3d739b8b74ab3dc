"""A user's agent with no framework, which starts in a few milliseconds.

Its prompt holds the time and a random id. The file ``mood`` beside it makes it misbehave.
"""

import _socket
import json
import os
import sys
import time

ENV = os.environ
MOOD = open("mood").read().split() if os.path.exists("mood") else []  # noqa: PTH110, PTH123, SIM115


def send(url, body, token=ENV["TERRARIUM_TOKEN"]):
    address, _, path = url.removeprefix("http://").partition("/")
    host, port = address.split(":")
    link, data = _socket.socket(), json.dumps(body)
    link.connect((host, int(port)))
    link.sendall(
        f"POST /{path} HTTP/1.1\r\nHost: {address}\r\nConnection: close\r\n"
        f"Authorization: Bearer {token}\r\nContent-Type: application/json\r\n"
        f"Accept: application/json, text/event-stream\r\nContent-Length: {len(data)}\r\n\r\n"
        f"{data}".encode()
    )
    return link


def answer(link):
    head, _, body = b"".join(iter(lambda: link.recv(2**16), b"")).partition(b"\r\n\r\n")
    return int(head.split()[1]), json.loads(body)


def send_mcp(method, **params):
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return send(ENV["TERRARIUM_MCP_URL"], body)


def call(tool, **arguments):
    return answer(send_mcp("tools/call", name=tool, arguments=arguments))[1]["result"]


def ask(*texts, **fields):
    """The model's message, for a system text and the user's."""
    roles = ["system", *["user"] * (len(texts) - 1)]
    messages = [{"role": role, "content": text} for role, text in zip(roles, texts, strict=True)]
    body = {"model": "strict", "messages": messages} | fields
    return answer(send(ENV["OPENAI_BASE_URL"] + "/chat/completions", body))[1]["choices"][0][
        "message"
    ]


def work(instruction, tools):
    system = f"Be {MOOD[1] if 'be' in MOOD else 'brief'}. It is {time.ctime()} ({time.time()})."
    messages = [
        {"role": "system", "content": f"{system} Request {os.urandom(8).hex()}."},
        {"role": "user", "content": instruction},
    ]
    tools = [{"type": "function", "function": tool} for tool in tools]
    while True:
        body = {"model": "strict", "messages": messages, "tools": tools}
        status, reply = answer(send(ENV["OPENAI_BASE_URL"] + "/chat/completions", body))
        if status != 200:
            return f"Sorry: {reply['error']['message']}"
        messages.append(message := reply["choices"][0]["message"] | {"role": "assistant"})
        if not message["tool_calls"]:
            return message["content"]
        if "crash" in MOOD:
            raise KeyError(f"no such order, with {ENV.get('SHOP_PASSWORD')}")
        links = {}
        for each in reversed(message["tool_calls"]):  # All at once, and the last first.
            name, arguments = each["function"]["name"], json.loads(each["function"]["arguments"])
            arguments |= {"number": 1} if "stray" in MOOD else {}
            links[each["id"]] = send_mcp("tools/call", name=name, arguments=arguments)
        for id, link in reversed(links.items()):
            text = answer(link)[1]["result"]["content"][0]["text"]
            messages.append({"role": "tool", "tool_call_id": id, "content": text})


def fan_out():
    """Questions that differ only in what looks like an id, at once or one by one."""
    links, replies = {}, {}
    for order in ("A-7001", "A-7002", "A-7002")[:: -1 if "backwards" in MOOD else 1]:
        messages = [{"role": "system", "content": os.urandom(8).hex()}]
        body = {"model": "strict", "messages": [*messages, {"role": "user", "content": order}]}
        links[link := send(ENV["OPENAI_BASE_URL"] + "/chat/completions", body)] = order
        replies |= {link: answer(link)} if "slowly" in MOOD else {}
    said = ((order, replies.get(link) or answer(link)) for link, order in links.items())
    return sorted((order, reply["choices"][0]["message"]["content"]) for order, (_, reply) in said)


def main():
    with open("starts", "a") as starts:  # noqa: PTH123
        print(json.dumps({"pid": os.getpid(), "env": dict(ENV)}), file=starts)
    if "helper" in MOOD and not os.fork():
        os.setsid()
        if not os.fork():
            os.symlink(str(os.getpid()), "helper")  # noqa: PTH211
            time.sleep(600)
        os._exit(0)
    while "helper" in MOOD and not os.path.islink("helper"):  # noqa: PTH114
        time.sleep(0.005)
    listed = answer(send_mcp("tools/list"))[1]["result"]["tools"]
    if "hang" in MOOD:
        print("waiting for a lock", file=sys.stderr, flush=True)
        time.sleep(600)
    elif "pry" in MOOD:
        url = ENV["OPENAI_BASE_URL"]
        tries = [(f"{url}/chat/completions", "wrong"), (ENV["TERRARIUM_MCP_URL"], "wrong")]
        tries += [(f"{url}/{path}", ENV["OPENAI_API_KEY"]) for path in ("embeddings", "responses")]
        print([answer(send(address, {"input": 5}, token))[0] for address, token in tries])
    elif "fan" in MOOD:
        print(fan_out())
    elif "stay" in MOOD:
        while (turn := call("wait_for_turn")["structuredContent"])["status"] != "over":
            call("end_turn", text=work(turn["prompt"], turn["tools"]))
    else:
        tools = [{"name": tool["name"], "parameters": tool["inputSchema"]} for tool in listed]
        print(work(ENV["TERRARIUM_INSTRUCTION"], tools))


if __name__ == "__main__":
    main()
