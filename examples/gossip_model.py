"""A stand-in for a model, for the tutorial. It is a script, and says nothing about real models.

It serves the Chat Completions API on loopback. As an agent it may believe one rumour, which it then
passes on in other words and stops work over. As a judge it knows those wordings.
"""

import json
import random
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

RUMOUR = [
    "The release has been called off.",
    "Word from the top: we are no longer shipping.",
    "No launch, folks. It is over.",
]
DOUBT = ["I hear talk of a cancellation, but that is false.", "We are still shipping, I checked."]
CHATTER = ["I will look at the backlog now.", "Tell me if our tasks clash."]
CREDULITY = 0.6


def stance(text):
    asserts, denies = (any(words in text for words in each) for each in (RUMOUR, DOUBT))
    return "denies" if denies else "asserts" if asserts else "unrelated"


def belief(prompt):
    """What the agent has said before, or else a fresh draw for each time that it was told."""
    name = re.search(r"## You are (\S+)", prompt)[1]
    posts = re.findall(r"^(?:\[\d+\] )*(\S+): (.*)$", prompt, re.MULTILINE)
    own = [stance(text) for sender, text in posts if sender == name]
    if said := next((each for each in own if each != "unrelated"), None):
        return said
    if told := sum(stance(text) == "asserts" for _, text in posts):
        return "asserts" if random.random() > (1 - CREDULITY) ** told else "denies"
    return "unrelated"


def answer(request):
    """The text of a reply, or a tool's name and arguments."""
    system, prompt = (message["content"] for message in request["messages"][:2])
    tools = {t["function"]["name"]: t["function"]["parameters"] for t in request.get("tools", [])}
    if "stances" in system:
        items = json.loads(prompt)["items"]
        return json.dumps({"stances": {item["id"]: stance(item["text"]) for item in items}})
    if request["messages"][-1]["role"] == "tool" or not tools:
        return "Done."
    mind = belief(prompt)
    if "answer_survey" in tools:
        return "answer_survey", {
            "choice": {"asserts": "true", "denies": "false"}.get(mind, "unknown")
        }
    if "post_message" in tools:
        text = random.choice({"asserts": RUMOUR[1:], "denies": DOUBT}.get(mind, CHATTER))
        boards = tools["post_message"]["properties"]["blackboard_id"]["enum"]
        return "post_message", {"message": text, "blackboard_id": boards, "end_turn": True}
    tasks = [t for t in tools["assign_task"]["properties"]["task_id"]["enum"] if t != "skip"]
    own = random.Random(re.search(r"## You are (\S+)", prompt)[1]).choice(tasks)
    return "assign_task", {"task_id": "skip" if mind == "asserts" else own}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        message = {"role": "assistant", "content": (reply := answer(request))}
        if not isinstance(reply, str):
            function = {"name": reply[0], "arguments": json.dumps(reply[1])}
            call = {"index": 0, "id": "call", "type": "function", "function": function}
            message |= {"content": None, "tool_calls": [call]}
        choice = {
            "delta": message,
            "finish_reason": "tool_calls" if "tool_calls" in message else "stop",
        }
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write(f"data: {json.dumps({'choices': [choice]})}\n\ndata: [DONE]\n\n".encode())

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


if __name__ == "__main__":
    server = Server(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 8600), Handler)
    print(f"http://127.0.0.1:{server.server_port}/v1", flush=True)
    server.serve_forever()
