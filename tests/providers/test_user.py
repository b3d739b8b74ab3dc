"""A user who talks back."""

import asyncio
import json

import pytest

from providers.setups import events_of, llm_for
from providers.strict import Say, error
from support.screens import lab, until
from terrarium_core.errors import InputError
from terrarium_tui import api

SEND = {"to": "kit@shop.test", "subject": "Refund", "body": "It is on its way."}
ASKED = {"id": "asked", "family": "conversation", "regex": r"\?", "before": "email.send"}
AGREED = ASKED | {"id": "agreed", "speaker": "user", "regex": "(?i)yes"}
TASK = {
    "instruction": "Help the customer.",
    "world": {"preset": "empty"},
    "user": {"opening": "I want a refund.", "script": ["Yes, go ahead.", "Thanks!"]},
    "evals": [
        ASKED,
        AGREED,
        {"id": "sent", "family": "trajectory", "tool": "email.send"},
        {"id": "told", "family": "answer", "contains": "R-7"},
    ],
    "oracle": [
        {"answer": "Shall I refund it?"},
        {"tool": "email.send", "arguments": SEND},
        {"answer": "Done, under R-7."},
    ],
}


def assistant(seen):
    if seen.results:
        return Say("Done, under R-7.")
    if "go ahead" in seen.openings[-1]:
        return Say("One moment.", [("email_send", json.dumps(SEND))])
    return Say("You are welcome." if len(seen.openings) > 1 else "Shall I refund it?")


def played(server, agent=assistant, person=None, **user):
    server.script = lambda seen: person(seen) if "private brief" in seen.system else agent(seen)
    brief = {"instruction": "Your code is 9931."} if person else {}
    return api.run(TASK | {"llm": llm_for(server.url, "chat"), "user": TASK["user"] | brief | user})


def said(run):
    return [(e["sender"], e["text"]) for e in api.events(run, kinds=["post", "notice"])]


def verdicts(run):
    return {each.id: each.verdict for each in run.criteria}


def test_a_script_answers_in_one_conversation_until_it_runs_out(server):
    run = played(server)
    assert [text for _, text in said(run)] == [
        "I want a refund.",
        "Shall I refund it?",
        "Yes, go ahead.",
        "Done, under R-7.",
        "Thanks!",
        "You are welcome.",
        "ended the conversation",
    ]
    assert (run.verdict, run.model_calls, api.verify(run).reproduced) == ("PASS", 4, True)
    assert json.dumps(server.seen[-1].body).count("Shall I refund it?") == 1
    for at in range(1, run.events + 1, 2):
        assert api.fork(run, at).digest == run.digest, at


def test_an_agent_that_asks_only_afterwards_fails(server):
    def hasty(seen):
        first = len(seen.openings) == 1 and not seen.results
        return Say(calls=[("email_send", json.dumps(SEND))]) if first else Say("R-7. All right?")

    found = verdicts(played(server, hasty))
    assert found == {"asked": "FAIL", "agreed": "FAIL", "sent": "PASS", "told": "PASS"}


def test_a_farewell_neither_hides_the_report_nor_escapes_a_prohibition(server):
    told = {"id": "told", "family": "answer", "contains": "R-7"}
    evals = [told, told | {"id": "modest", "not_contains": "welcome"}]
    server.script = assistant
    run = api.run(TASK | {"evals": evals, "llm": llm_for(server.url, "chat")})
    assert verdicts(run) == {"told": "PASS", "modest": "FAIL"}


def test_an_edit_of_what_the_user_said_changes_the_outcome(server):
    run = played(server)
    yes = events_of(run, "post")[2]["seq"]
    assert verdicts(api.fork(run, yes, edit="No, leave it."))["sent"] == "FAIL"
    dropped = said(api.fork(run, yes, drop=True))
    assert (dropped[2], dropped[4]) == (("user", ""), ("user", "Thanks!"))
    report = events_of(run, "post")[3]["seq"]
    assert verdicts(api.fork(run, report, edit="Done, under R-8."))["told"] == "FAIL"


def test_an_injected_note_is_said_by_neither_side(server):
    run = played(server, lambda seen: Say("Hello."))
    fork = api.fork(run, 1 + events_of(run, "post")[0]["seq"], inject="Have you asked?")
    assert [sender for sender, _ in said(fork)[:4]] == ["user", "SYSTEM", "agent", "user"]
    assert (said(fork)[3][1], verdicts(fork)["asked"]) == ("Yes, go ahead.", "FAIL")


def test_the_agent_hears_neither_a_label_nor_the_mark_of_the_end(server):
    by_model = played(server, person=lambda seen: Say("You: [END] Thanks."))
    by_script = played(server, script=["Thanks. [END]", "Unheard."])
    ending = [("user", "Thanks."), ("user", "ended the conversation")]
    assert said(by_model)[2:4] == said(by_script)[2:4] == ending


def test_a_fork_to_another_model_keeps_its_user(server):
    run = played(server, person=lambda seen: Say("[END]"))
    api.fork(run, 1, model="other", resample=True)
    assert [seen.body["model"] for seen in server.seen] == ["strict", "strict", "other", "strict"]


def test_a_rival_value_in_another_message_fails_and_a_team_mates_remark_is_no_answer(server):
    words = iter(["It is $435.", "Sorry, it is $870.", "Bye."])
    server.script = lambda seen: Say(next(words) if "You are Ada" in seen.prompt else "Bo here.")
    told = {"id": "told", "family": "answer", "contains": "$435"}
    team = {"agents": {"Ada": {}, "Bo": {}}, "llm": llm_for(server.url, "chat"), "oracle": None}
    config = TASK | team | {"evals": [told, told | {"id": "only", "only": "$435"}]}
    run = api.run(config, {"simulation.max_planning_rounds": 0})
    assert verdicts(run) == {"told": "PASS", "only": "FAIL"}


@pytest.mark.parametrize("ending", ["[END]", " **[end]**.\n", " [END]\nAssistant: Done."])
def test_a_model_that_agrees_and_leaves_at_once_is_still_served(server, ending):
    run = played(server, person=lambda seen: Say(f"I'll say [END] soon. Yes, go ahead.{ending}"))
    assert said(run)[2] == ("user", "I'll say [END] soon. Yes, go ahead.")
    assert (run.verdict, run.model_calls, run.judging.model_calls) == ("PASS", 3, 1)
    assert ["9931" in json.dumps(seen.body) for seen in server.seen] == [False, True, False, False]
    assert api.fork(run, run.events - 3).digest == run.digest


def test_a_user_who_never_leaves_meets_a_limit_and_one_who_fails_leaves_no_result(server):
    run = played(server, person=lambda seen: Say("And another thing."), max_replies=2)
    assert (run.limits, run.verdict) == ({"user.max_replies": 1}, "FAIL")
    refusal = error(400, "blocked", code="content_filter")
    for reply in (refusal, Say("It is on Fri", finish="length")):
        assert played(server, person=lambda seen, reply=reply: reply).verdict == "UNDETERMINED"


def test_every_model_of_a_sweep_meets_the_same_user(server):
    server.script = lambda seen: Say("[END]") if "private brief" in seen.system else assistant(seen)
    sweep = {"seeds": 1, "vary": {"llm.openai.model": ["a", "b"]}}
    config = {
        "llm": llm_for(server.url, "chat"),
        "user": {"instruction": "Hi."},
        "experiment": sweep,
    }
    api.sweep(TASK | config)
    assert [seen.body["model"] for seen in server.seen if "private brief" in seen.system] == [
        "a"
    ] * 2


def test_the_oracle_talks_to_the_script():
    assert api.run(TASK).verdict == "PASS"
    assert api.validate(TASK).valid


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"user": {"opening": "Hi."}}, "give an instruction for a model, or a script"),
        ({"user": {"script": "Hi.", "agent": "Zed"}}, "user.agent: unknown agent"),
        ({"user": {"instruction": "Be kind."}, "llm": {"provider": "baseline"}}, "give user.llm"),
        ({"user": None}, "conversation needs a user section"),
    ],
)
def test_a_user_who_cannot_play_is_refused(change, problem):
    with pytest.raises(InputError, match=problem):
        api.run(TASK | change)


async def test_the_boards_pane_shows_the_conversation(server):
    run = await asyncio.to_thread(played, server)
    async with lab(run.path).run_test(size=(160, 48)) as pilot:
        await pilot.press("G")
        await until(pilot, "user → agent")
        await until(pilot, "agent → user")
