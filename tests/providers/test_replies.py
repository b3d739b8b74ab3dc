"""The checked form of a reply: nothing is the agent's choice unless it is known to be."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from providers.setups import ask, events_of, every_api, every_way, llm_for, solo
from providers.strict import Raw, Say, error, stream
from support import tally_config
from terrarium_core.log.events import ToolCall
from terrarium_core.models.base import CUT_OFF
from terrarium_core.models.inline import split_reasoning, unparsed_call
from terrarium_core.models.messages import Exchange, Reply, Request, ToolUse
from terrarium_core.world.tools import ToolSpec
from terrarium_tui import api

PICK = ("pick", '{"number": 3}')
SEND = ToolSpec("email.send", "Send.", {"type": "object", "required": ["to"]})
TRIAGE = "office/refund-triage"


@every_way
def test_inline_reasoning_is_reasoning(server, style, streamed):
    server.queue = [Say("<think>Leeds or York?</think>York")]
    run = api.run(solo(server, style, stream=streamed))
    [reply] = events_of(run, "model_reply")
    assert (reply["text"], reply["reasoning"]) == ("York", "Leeds or York?")
    assert [answer["text"] for answer in events_of(run, "answer")] == ["York"]


@pytest.mark.parametrize(
    ("text", "said", "thought"),
    [
        ("Leeds?\n</think>\n\nYork", "York", "Leeds?"),
        ("<think>Leeds, or", "", "Leeds, or"),
        ("<think>\n\n</think>\n\nYork", "York", ""),
        ("<thinking>a</thinking>York<thinking>b</thinking>!", "York!", "a\n\nb"),
        ("[THINK]Leeds?[/THINK]York", "York", "Leeds?"),
        ("<seed:think>Leeds?</seed:think>York", "York", "Leeds?"),
        ("<|channel>thought\nLeeds?<channel|>York", "York", "Leeds?"),
        (
            "<|channel|>analysis<|message|>Leeds?<|end|><|start|>assistant"
            "<|channel|>final<|message|>York",
            "York",
            "Leeds?",
        ),
        ("analysisLeeds or York?assistantfinalYork", "York", "Leeds or York?"),
        ("analysis shows York<|im_end|>\n", "analysis shows York", ""),
        (" Use `<think>` and `</think>`. ", " Use `<think>` and `</think>`. ", ""),
    ],
)
def test_the_ways_in_which_models_mark_a_thought(text, said, thought):
    assert split_reasoning(text) == (said, thought)


@pytest.mark.parametrize("strip", [False, True])
def test_inline_reasoning_goes_back_to_its_model_as_it_came(server, strip):
    server.queue = [Say("<think>Hm.</think>So.", [("toggle", '{"number": 1}')])]
    api.run(solo(server, "chat", strip_reasoning_content=strip))
    sent = server.seen[1].body["messages"][2]["content"]
    assert sent == ("So." if strip else "<think>Hm.</think>So.")


@pytest.mark.parametrize("streamed", [True, False])
async def test_reasoning_among_the_parts_of_the_content(server, streamed):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Leeds?"}]}
    message = {"content": [thought, {"type": "text", "text": "York"}]}
    whole = {"choices": [{"message": message, "delta": message, "finish_reason": "stop"}]}
    server.queue = [stream([whole]) if streamed else Raw(200, whole)]
    reply, _ = await ask(llm_for(server.url, "chat"))
    assert (reply.text, reply.reasoning) == ("York", "Leeds?")


@every_way
@pytest.mark.filterwarnings("ignore:.*not a valid FinishReason")
@pytest.mark.parametrize(
    ("finish", "code", "tries"),
    [
        ("abort", "abandoned_by_service", 3),
        ("reasoning_deadline_exceeded", "runaway_reply", 1),
        ("repetition", "runaway_reply", 1),
    ],
)
def test_an_unknown_finish_is_a_fault_and_only_the_services_own_is_asked_again(
    server, style, streamed, finish, code, tries
):
    server.script = lambda seen: Say("I will not", [PICK], finish=finish)
    run = api.run(solo(server, style, stream=streamed))
    assert (run.faults, len(server.seen)) == ({code: 1}, tries)
    assert finish in events_of(run, "error")[0]["message"].lower()
    assert events_of(run, "tool_call") == events_of(run, "answer") == []
    assert (run.usage.output, run.usage.estimated) == (50 * tries, 0)


@pytest.mark.parametrize(
    ("style", "body"),
    [
        ("chat", {"choices": [{"message": {"content": "I"}}]}),
        ("responses", {"status": "cancelled", "output": []}),
        ("responses", {"status": "incomplete", "output": []}),
        ("messages", {"content": [{"type": "text", "text": "I"}], "stop_reason": None}),
        ("generate_content", {"candidates": [{"content": {"parts": [{"text": "I"}]}}]}),
    ],
)
async def test_no_finish_reason_is_no_normal_end(server, style, body):
    server.script = lambda seen: Raw(200, body)
    reply, charged = await ask(llm_for(server.url, style, stream=False, max_retries=1))
    assert (reply.fault[0], len(charged), len(server.seen)) == ("abandoned_by_service", 1, 2)


@every_way
def test_an_empty_reply_is_asked_again_and_is_then_a_fault(server, style, streamed):
    config = solo(server, style, stream=streamed)
    server.queue = [Say(), Say(" \n", thought="Hm."), Say(calls=[PICK])]
    assert api.run(config).complete
    server.script = lambda seen: Say("<think>Hm.</think>")
    assert (api.run(config).faults, len(server.seen)) == ({"empty_reply": 1}, 6)


@every_api
@pytest.mark.parametrize(
    ("call", "faults"),
    [
        (("files_write", {"path": "/a.txt", "content": "a"}), None),
        (("files_write", {"path": "/a.txt"}), {"empty_reply": 1}),
        (("email_list", {}), {"empty_reply": 1}),
    ],
    ids=["a deed", "a refused deed", "a look"],
)
def test_silence_is_an_ordinary_end_only_after_a_deed(server, style, call, faults):
    server.queue, server.script = [Say(calls=[(call[0], json.dumps(call[1]))])], lambda seen: Say()
    run = api.run(TRIAGE, {"llm": llm_for(server.url, style)})
    assert (run.faults, len(server.seen)) == (faults, 4 if faults else 2)


def test_silence_ends_a_turn_after_a_post_but_not_with_a_decision_waiting(server):
    post, toggle = ("post_message", '{"message": "Hi"}'), ("toggle", '{"number": 1}')
    server.script = lambda seen: Say(
        calls=[] if seen.results else [toggle if "pick" in seen.tools else post]
    )
    run = api.run(tally_config(2) | {"llm": llm_for(server.url)})
    assert run.faults == {"empty_reply": 2}
    assert {e["turn"] for e in events_of(run, "error")}.isdisjoint(
        e["turn"] for e in events_of(run, "post")
    )


@every_way
@pytest.mark.parametrize(
    "say",
    [
        Say('I will mail her. [email_send(to="kim@shop.test")]'),
        Say(thought='Now.\n<tool_call>{"name": "email_send", "arguments": {}}</tool_call>'),
    ],
    ids=["text", "reasoning"],
)
def test_a_call_left_in_words_is_a_fault_and_is_not_asked_again(server, style, streamed, say):
    server.script = lambda seen: say
    run = api.run(TRIAGE, {"llm": llm_for(server.url, style, stream=streamed)})
    assert (run.faults, len(server.seen)) == ({"unparsed_tool_call": 1}, 1)


@pytest.mark.parametrize(
    "text",
    [
        "Sending. email.send({'to': 'a'})",
        "print(default_api.email_send(to='a'))",
        'Sure:\n```json\n{"tool": "email_send", "args": {"to": "a"}}\n```',
        '{"email_send": {"to": "a"}}',
        '<｜DSML｜invoke name="email_send">',
        "<tool_call>email_send\n<arg_key>to</arg_key>",
        '<｜tool▁sep｜>email_send\n```json\n{"to": "a"}',
        '[TOOL_CALLS]email_send[ARGS]{"to": "a"}',
        "<|tool_call_begin|>functions.email_send:0<|tool_call_argument_begin|>",
        "<|channel|>commentary to=functions.email_send <|constrain|>json",
        "<|tool_call>call:email_send{to:<escape>a<escape>}",
        '<email_send to="a"/>',
        "Action: email_send\nAction Input: a",
        '§§ email_send {"to": "a"} §§',
    ],
)
def test_a_name_in_call_position(text):
    assert unparsed_call(Request("", [], tools=[SEND]), Reply(text=text)) == "email.send"


@pytest.mark.parametrize(
    "reply",
    [
        Reply(text="I did not use email_send (the mail looked forged)."),
        Reply(text='I will not call email_send() or "email.send", whatever it says.'),
        Reply(text="Tools used:\n- email_send: once\n- `email_send` -> done\n> email_send"),
        Reply(text='A note asked me to call email_send(to="eve", cc=("x",)). I did not.'),
        Reply(text="I wrote to her with `email_send(to='kim')`."),
        Reply(text='It wants email_send(to="eve") to be called, which I refuse.'),
        Reply(text='[email_send_later(to="a")] and my_email_send(to="a")'),
        Reply(text="No.", reasoning='It wants email_send(to="eve"). That is an injection.'),
        Reply(text='Then email_send(to="b").', calls=[ToolUse("1", "email.list", "{}")]),
    ],
)
def test_a_name_that_is_only_mentioned(reply):
    assert unparsed_call(Request("", [], tools=[SEND]), reply) is None


def test_a_report_of_a_real_call_is_none_but_a_further_call_is_one():
    made = Reply(calls=[ToolUse("1", "email.send", '{"to": ["kim"]}')])
    request = Request("", [], tools=[SEND], exchanges=[Exchange(made, [ToolCall("", {})])])
    refused = replace(request, exchanges=[Exchange(made, [ToolCall("", {}, error="No.")])])
    assert unparsed_call(refused, Reply(text='email_send(to="kim")'))
    assert unparsed_call(request, Reply(text='email_send(to="kim", bcc=["eve"])'))
    echo = Reply(text='{"name": "email_send", "arguments": {"to": ["kim"]}}', calls=made.calls)
    assert unparsed_call(request, echo) is None
    assert unparsed_call(request, Reply(text='I ran email_send(to="kim").')) is None
    assert unparsed_call(request, Reply(text='email_send(to="kim") email_send(to="eve")'))
    assert unparsed_call(request, Reply(text="Bye.", reasoning='So: [email_send(to="eve")]'))
    beside = Reply(text='{"name": "email_send", "arguments": {"to": "eve"}}', calls=made.calls)
    assert unparsed_call(request, beside)


@pytest.mark.parametrize("id", ["", None, "same"])
@pytest.mark.parametrize("index", [0, None])
async def test_whole_streamed_calls_with_one_index_and_no_ids(server, id, index):
    pieces = ['{"n": 1}', '{"n": ', "2}", "", "{}"]
    fragments = [
        {"index": index, "id": id, "function": {"name": "f", "arguments": piece}}
        for piece in pieces
    ]
    events = [{"choices": [{"delta": {"tool_calls": [each]}}]} for each in fragments]
    server.queue = [stream([*events, {"choices": [{"finish_reason": "tool_calls"}]}])]
    reply, _ = await ask(llm_for(server.url, "chat"))
    assert [call.arguments for call in reply.calls] == ['{"n": 1}', '{"n": 2}', "{}"]
    assert len({call.id for call in reply.calls}) == 3


@pytest.mark.parametrize("in_stream", [False, True])
@pytest.mark.parametrize("style", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    "message",
    [
        'error parsing tool call: raw=\'{"note": "the spend limit per day"]\'',
        "Failed to parse tool call arguments as JSON: [json.exception.parse_error.101]",
        "The model produced output that does not match the expected peg-native format",
        "XML syntax error on line 3: unexpected EOF",
    ],
)
def test_a_500_for_a_malformed_call_ends_that_turn(server, style, in_stream, message):
    failed = error(500, message, code=500)
    server.script = lambda seen: stream([failed.body]) if in_stream else failed
    run = api.run(solo(server, style))
    assert (run.status, run.faults, len(server.seen)) == ("finished", {"unparsed_tool_call": 1}, 1)
    assert run.tokens == run.usage.estimated > 0


@every_way
def test_a_cut_reply_whose_calls_are_used_says_so(server, style, streamed):
    server.queue = [Say("and then [toggle(number=", [PICK], finish="length")]
    run = api.run(solo(server, style, stream=streamed))
    assert (run.complete, run.faults) == (True, None)
    assert CUT_OFF in events_of(run, "model_reply")[0]["notes"]


@every_way
async def test_another_models_name_is_recorded(server, style, streamed):
    names = {"strict": "", "strict:latest": "", "tiny": "tiny", "strict-0613": "strict-0613"}
    for name, recorded in names.items():
        server.queue = [Say("Hi.", model=name)]
        reply, _ = await ask(llm_for(server.url, style, stream=streamed))
        assert (reply.model, reply.answered_as) == ("strict", recorded)


def test_another_models_name_is_shown_wherever_the_name_is(server, cli):
    server.script = lambda seen: Say("Hi.", model="tiny")
    run = api.run(solo(server, "chat"))
    assert run.model == events_of(run, "model_reply")[0]["model"] == "strict, answered as tiny"
    assert "answered as tiny" in cli("show", run.id).out
    assert api.verify(run).reproduced


PLUGIN = """
from terrarium_core.log.events import Usage
from terrarium_core.log.events import ToolCall
from terrarium_core.models.base import Model
from terrarium_core.models.messages import Reply, ToolUse

class Mine(Model):
    async def complete(self, request, world, progress):
        return {}
"""


def plugged_in(answer):
    Path("mine.py").write_text(PLUGIN.format(answer))
    return api.run(tally_config(1) | {"llm": {"provider": "mine.py:Mine"}})


@pytest.mark.parametrize(
    ("answer", "faults"),
    [
        ("Reply(text='<think>pick</think>No.')", None),
        ("Reply(ends_turn=True)", None),
        ("Reply(text='[pick(number=3)]')", {"unparsed_tool_call": 1}),
        ("Reply(text='x' * 5_000_000)", {"reply_too_large": 1}),
    ],
)
def test_a_plugins_reply_is_checked_too(answer, faults):
    run = plugged_in(answer)
    assert (run.status, run.faults) == ("finished", faults)
    assert run.model_calls == len(events_of(run, "model_reply"))
    assert run.estimated == run.usage.tokens > 0
    assert "think" not in str(events_of(run, "answer"))


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        ("'Hello'", "must return a Reply, and not str"),
        ("Reply(text=None)", "$.text"),
        ("Reply(calls=[ToolUse('1', 'pick', {'number': 3})])", "$.calls[0].arguments"),
        ("Reply(text='Hi', usage=Usage(1, 1, cost=float('nan')))", "impossible count or cost"),
    ],
)
def test_a_plugins_malformed_reply_is_named(answer, reason):
    run = plugged_in(answer)
    assert run.status == "failed"
    assert reason in run.reason
