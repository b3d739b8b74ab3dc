"""A loopback server for the four APIs that refuses what the real services refuse."""

import base64
import hashlib
import json
import re
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from providers import wire

TOOL_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass
class Seen:
    """A request, in the terms that the APIs share."""

    api: str
    path: str
    headers: dict
    body: dict
    system: str = ""
    prompt: str = ""
    tools: dict = field(default_factory=dict)
    results: list = field(default_factory=list)
    """One list of result texts for each earlier reply of this turn."""

    openings: list = field(default_factory=list)
    """The message that opened each turn. ``prompt`` is all of them."""

    blocks: list = field(default_factory=list)
    """Anthropic's prompt: each block and whether it is marked. ``body`` is without the marks."""

    def opened(self, text):
        self.openings.append(text)
        self.prompt, self.results = self.prompt + text, []


@dataclass
class Say:
    text: str = ""
    calls: list = field(default_factory=list)
    """Pairs of a name and raw arguments."""

    thought: str = ""
    finish: str = "stop"
    input_tokens: int | None = None
    cache: tuple[int, int] = (100, 0)
    """The tokens that Anthropic read from its cache, and wrote to it."""

    model: str | None = None
    break_after: int | None = None
    """How many events of the stream to send."""


@dataclass
class Raw:
    status: int
    body: object
    headers: dict = field(default_factory=dict)


def error(status, message, headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


class Refusal(Exception):
    pass


def require(condition, message, param=None):
    if not condition:
        raise Refusal(message, param)


def sign(*parts):
    return base64.urlsafe_b64encode(hashlib.sha256(repr(parts).encode()).digest()).decode()


def play(seen):
    """A thinking agent of the tally world that makes two calls at once, and then stops."""
    tag = sign(seen.prompt)[:8]
    if seen.results or not seen.tools:
        return Say(f"Done {tag}.")
    if "post_message" in seen.tools:
        posts = [{"message": f"héllo {tag}"}, {"message": "again"}]
        return Say("Posting.", [("post_message", json.dumps(p)) for p in posts], f"Hm {tag}.")
    if "pick" in seen.tools:
        number = json.dumps({"number": ord(tag[0]) % 9 + 1})
        return Say("", [("toggle", number), ("pick", number)], f"Hm {tag}.")
    return Say("", [(next(iter(seen.tools)), '{"number": 7}')], "Hm.")


def only(body, allowed):
    for name in body:
        require(name in allowed.split(), f"Unknown parameter: '{name}'.", name)


def joined(content):
    return content if isinstance(content, str) else "".join(part["text"] for part in content)


def read_chat(seen, body):
    only(
        body,
        "model messages tools stream stream_options max_tokens max_completion_tokens temperature "
        "top_p seed stop reasoning_effort verbosity tool_choice parallel_tool_calls "
        "prompt_cache_key",
    )
    require(body.get("stream") or "stream_options" not in body, "only with stream")
    require(body.get("tools") != [], "[] is too short - 'tools'")
    seen.tools = {t["function"]["name"]: t["function"]["parameters"] for t in body.get("tools", [])}
    system, *rest = body["messages"]
    seen.system, waiting = system["content"], []
    for message in rest:
        if message["role"] == "tool":
            require(waiting and message["tool_call_id"] == waiting.pop(0), "unknown tool_call_id")
            seen.results[-1].append(message["content"])
            continue
        require(not waiting, "tool_calls must be followed by tool messages")
        if message["role"] == "user":
            seen.opened(joined(message["content"]))
            continue
        require(message.get("tool_calls") != [], "Invalid 'tool_calls': empty array")
        require(message["content"] or message.get("tool_calls"), "an empty message")
        seen.results.append([])
        for call in message.get("tool_calls", []):
            function = call["function"]
            require(TOOL_NAME.fullmatch(function["name"]), "Invalid function name")
            require(isinstance(json.loads(function["arguments"]), dict), "bad arguments")
            signed = {"google": {"thought_signature": sign("call")}}
            foreign = call["id"].startswith("past_")
            require(foreign or call.get("extra_content") == signed, "missing a thought_signature")
            waiting.append(call["id"])
    require(not waiting, "tool_calls must be followed by tool messages")


def read_responses(seen, body):
    only(
        body,
        "model input instructions tools stream store include max_output_tokens temperature top_p "
        "reasoning text tool_choice parallel_tool_calls prompt_cache_key",
    )
    require(body.get("store") is False, "this account keeps no data")
    seen.tools = {tool["name"]: tool["parameters"] for tool in body.get("tools", [])}
    require(all(t["strict"] is False for t in body.get("tools", [])), "Invalid schema")
    seen.system = body["instructions"]
    waiting, reasoned, last = [], set(), "function_call_output"
    for item in body["input"]:
        kind = item.get("type", "message")
        if item.get("role") == "user":
            require(not waiting, "No tool output found for function call")
            seen.opened(joined(item["content"]))
            last = "function_call_output"
            continue
        if last == "function_call_output" != kind:
            seen.results.append([])
        last = kind
        if kind == "reasoning":
            require(item.get("encrypted_content") == sign(item["id"]), "Item not found")
            reasoned.add(item["id"].removeprefix("rs_"))
        elif kind == "function_call":
            require(TOOL_NAME.fullmatch(item["name"]), "Invalid function name")
            tag = item.get("id", "").partition("_after_")[2]
            require(not tag or tag in reasoned, "provided without its required item")
            waiting.append(item["call_id"])
        elif kind == "function_call_output":
            require(item["call_id"] in waiting, "No tool call found for function call output")
            waiting.remove(item["call_id"])
            seen.results[-1].append(item["output"])
        elif "id" in item:
            require(item.get("phase") == "commentary", "the message lost its phase")
    require(not waiting, "No tool output found for function call")


def before(body, length):
    """All that a thinking block's signature covers."""
    return json.dumps([body.get("system"), body.get("tools"), body["messages"][:length]])


def read_messages(seen, body):
    only(
        body,
        "model messages system tools stream max_tokens temperature top_p top_k stop_sequences "
        "thinking output_config tool_choice cache_control",
    )
    require("anthropic-version" in seen.headers, "anthropic-version: header is required")
    require("max_tokens" in body, "max_tokens: Field required")
    both = "temperature" in body and "top_p" in body
    require(not both, "`temperature` and `top_p` cannot both be specified for this model.")
    require("type" in body.get("tool_choice", {"type": 1}), "tool_choice.type: Field required")
    require(json.dumps(body).count('"cache_control"') <= 4, "A maximum of 4 blocks")
    content = [*body["system"], *(b for message in body["messages"] for b in message["content"])]
    seen.blocks = [(body.get("tools"), False)]
    seen.blocks += [(block, bool(block.pop("cache_control", None))) for block in content]
    seen.tools = {tool["name"]: tool["input_schema"] for tool in body.get("tools", [])}
    seen.system = joined(body["system"])
    waiting = []
    for place, message in enumerate(body["messages"]):
        require(message["role"] == ("user", "assistant")[place % 2], "roles must alternate")
        blocks = message["content"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        require([r["tool_use_id"] for r in results] == waiting, "ids were found without results")
        seen.results += [[result.get("content", "") for result in results]] if results else []
        if message["role"] == "user" and blocks[len(results) :]:
            seen.opened(joined(blocks[len(results) :]))
        require(blocks, "all messages must have non-empty content")
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks:
            require(block.get("text", "x").strip(), "text content blocks must be non-empty")
            if block["type"] == "tool_use":
                require(isinstance(block["input"], dict), "Input should be a valid dictionary")
                require(TOOL_NAME.fullmatch(block["name"]), "String should match pattern")
            if block["type"] == "thinking":
                signature = sign(before(body, place), block["thinking"])
                require(block["signature"] == signature, "Invalid `signature` in a block")
    require(not waiting, "ids were found without results")


def read_generate_content(seen, body):
    only(body, "contents systemInstruction tools toolConfig generationConfig")
    for declaration in (d for tool in body.get("tools", []) for d in tool["functionDeclarations"]):
        require("parameters" not in declaration, 'Unknown name "additionalProperties"')
        schema = declaration.get("parametersJsonSchema", declaration.get("parameters_json_schema"))
        seen.tools[declaration["name"]] = schema
    seen.system = body["systemInstruction"]["parts"][0]["text"]
    made = []
    for content in body["contents"]:
        parts = content["parts"]
        require(parts, "contents.parts must not be empty")
        responses = [part["functionResponse"] for part in parts if "functionResponse" in part]
        names = [part["functionCall"]["name"] for part in made]
        require(names == [r["name"] for r in responses], "responses must match the calls")
        if made := [part for part in parts if "functionCall" in part]:
            valid = (sign(made[0]["functionCall"]["name"]), "skip_thought_signature_validator")
            require(made[0].get("thoughtSignature") in valid, "missing a thought_signature")
        elif responses:
            seen.results.append([next(iter(r["response"].values())) for r in responses])
        elif content["role"] == "user":
            seen.opened(parts[0]["text"])
    require(not made, "responses must match the calls")


class Strict(ThreadingHTTPServer):
    """``script`` answers each valid request, after the answers in ``queue`` are used up."""

    daemon_threads = True
    request_queue_size = 256

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.queue = play, []
        self.seen, self.refusals = [], []
        self.key = None
        self.models = ["strict"]
        self.pages = {}
        """Answers to GET by path. Any other path lists the models."""

    def start(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def handle_error(self, request, client_address):
        """Tests kill clients on purpose."""

    def answer(self, seen):
        try:
            globals()[f"read_{seen.api}"](seen, seen.body)
            require(all(map(TOOL_NAME.fullmatch, seen.tools)), "Invalid tool name")
            choosing = seen.body.keys() & {"tool_choice", "parallel_tool_calls", "toolConfig"}
            require(seen.tools or not choosing, "only allowed when tools are specified")
        except Refusal as refusal:
            self.refusals.append(refusal.args[0])
            return error(400, refusal.args[0], param=refusal.args[1])
        self.seen.append(seen)
        return self.queue.pop(0) if self.queue else self.script(seen)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *args):
        pass

    def do_GET(self):
        models = self.server.models
        listing = {"data": [{"id": m} for m in models], "models": [{"name": m} for m in models]}
        self.send(self.wrong_key() or self.server.pages.get(self.path, Raw(200, listing)))

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        path = self.path.partition("?")[0]
        api = {"completions": "chat", "responses": "responses", "messages": "messages"}.get(
            path.rpartition("/")[2], "generate_content"
        )
        seen = Seen(api, self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        answer = self.wrong_key() or self.server.answer(seen)
        if isinstance(answer, Say):
            whole, events = getattr(wire, api)(seen, answer, sign, before)
            if answer.model:
                wire.name_the_model(answer.model, whole, events)
            streamed = body.get("stream") or "streamGenerate" in path
            answer = stream(events[: answer.break_after]) if streamed else Raw(200, whole)
        self.send(answer)

    def wrong_key(self):
        sent = [self.headers.get(name, "") for name in ("x-api-key", "x-goog-api-key")]
        sent = "".join(sent) or self.headers.get("authorization", "").removeprefix("Bearer ")
        if self.server.key not in (None, sent):
            return error(401, f"Incorrect API key provided: {sent}")
        return None

    def send(self, raw):
        if isinstance(raw.body, Iterator):
            self.send_response(raw.status)
            for name, value in (raw.headers | {"Connection": "close"}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.writelines(raw.body)
            return
        body = raw.body.encode() if isinstance(raw.body, str) else json.dumps(raw.body).encode()
        self.send_response(raw.status)
        headers = {"Content-Type": "application/json", "Content-Length": len(body)} | raw.headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)


def stream(events, headers=None):
    lines = [
        (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"
        for event in events
    ]
    return Raw(200, "".join(lines), {"Content-Type": "text/event-stream"} | (headers or {}))
