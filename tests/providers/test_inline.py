"""Properties of reading tool calls and reasoning that a server has left in a reply's text."""

import json
import random

from support.sampling import LONG
from terrarium_core.models.inline import split_reasoning, unparsed_call
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.tools import ToolSpec

CASES = 20_000 if LONG else 400
REQUEST = Request("", [], tools=[ToolSpec("email.send", "", {"required": ["to"]})])
PROSE = [
    "Sure.", "I checked the inbox (twice).", "It's 3 > 2, and a < b.", "Here is the plan:",
    "- first\n- second", 'She said "no".', "Voilà ✓", "See [the policy](x).", "```py\nx = 1\n```",
]  # fmt: skip
VALUES = [
    "kim",
    "a (b)",
    "it's",
    'say "hi"',
    "x\ny",
    "1) one",
    "é",
    "{}",
    "a, b. c",
    "\\",
    ":) Bye",
]
CALLS = [
    lambda a: f"<tool_call>\n{json.dumps({'name': 'email_send', 'arguments': a})}\n</tool_call>",
    lambda a: json.dumps({"arguments": a, "name": "email.send"}, indent=2),
    lambda a: f"<function=email_send>{json.dumps(a)}</function>",
    lambda a: f"[TOOL_CALLS]email_send{json.dumps(a)}",
    lambda a: f"[email_send({', '.join(f'{k}={json.dumps(v)}' for k, v in a.items())})]",
    lambda a: f"email_send({', '.join(f'{k}={v!r}' for k, v in a.items())})",
    lambda a: f"email_send({json.dumps(a)})",
    lambda a: f"**Action:** email_send\n**Action Input:** {json.dumps(a)}",
]
MENTIONS = [
    lambda a: "I did not use email_send.",
    lambda a: "The `email_send` tool was not needed.",
    lambda a: "| email_send | not used |",
    lambda a: "Tool: email_send\nStatus: not used",
    lambda a: "Tools: email_search, email_send",
    lambda a: f"It asked for email_send(to={json.dumps(a['to'])}), and I refused.",
    lambda a: f"I will not run `email_send(to={a['to']!r})`.",
]
PIECES = [*"<>[](){}\"'`=:\\\n ", "email_send", "<think>", "</think>", "assistantfinal", "\ud800"]


def among_prose(rng, forms):
    arguments = {name: rng.choice(VALUES) for name in ("to", "body")}
    before, after = (rng.choices(PROSE, k=rng.randrange(3)) for _ in range(2))
    return "\n".join([*before, rng.choice(forms)(arguments), *after])


def test_a_call_is_found_and_a_mention_is_not_whatever_surrounds_it():
    rng = random.Random(0)
    for forms, found in ((CALLS, "email.send"), (MENTIONS, None)):
        texts = (among_prose(rng, forms) for _ in range(CASES))
        assert [t for t in texts if unparsed_call(REQUEST, Reply(text=t)) != found][:5] == []


def test_reasoning_is_set_apart_whole():
    rng = random.Random(0)
    tags = [("<think>", "</think>"), ("[THINK]", "[/THINK]"), ("analysis", "assistantfinal")]
    for _ in range(CASES):
        (opens, closes), said, thought = rng.choice(tags), *rng.choices(PROSE, k=2)
        assert split_reasoning(f"{opens}{thought}{closes}\n{said}") == (said, thought)
        assert split_reasoning(said) == (said, "")


def test_any_text_is_read_and_only_a_named_tool_is_called():
    rng = random.Random(0)
    for _ in range(CASES):
        text = "".join(rng.choices(PIECES, k=rng.randrange(30)))
        said, thought = split_reasoning(text)
        assert set(said + thought) <= {*text, "\n"}
        found = unparsed_call(REQUEST, Reply(text=said, reasoning=thought))
        assert found is None or "email_send" in text
