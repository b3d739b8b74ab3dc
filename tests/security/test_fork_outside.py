"""Forks of runs that involved something outside the lab."""

import asyncio

from providers.strict import Say
from providers.test_external_tools import TOKEN, calls, mail, with_tools  # noqa: F401
from support import tally_config
from terrarium_core.engine.prepare import prepare
from terrarium_core.log.setup import Step
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_tui import api


def test_editing_an_external_result_does_not_make_the_call_again(server, mail, monkeypatch):  # noqa: F811
    monkeypatch.setenv("MAIL_TOKEN", TOKEN)
    both = calls(("gmail_send", {"to": "Bo"}), ("gmail_send", {"to": "Cleo"}))
    server.queue = [both, Say(), Say()]
    parent = api.run(with_tools(server, {"url": mail.url, "auth_env_var": "MAIL_TOKEN"}))
    at = api.events(parent, kinds=["tool_call"])[0]["seq"]
    fork = api.fork(parent, at, edit="bounced", model="another")
    results = [call["result"] for call in api.events(fork, kinds=["tool_call"])]
    assert results == ["bounced", "mail 3 went to Cleo"]
    assert api.verify(fork).ok


def test_a_fork_of_a_session_repeats_its_calls():
    async def client(engine):
        await engine.direct.perform(Step("Ada", "post_message", {"message": "hello"}))
        await engine.direct.perform(Step("Bo", "pick", {"number": 4}))

    source = api.runs.read_config(tally_config(2))
    owned = create_run(prepare(source, mode="session"), Library())
    parent = asyncio.run(owned.worker().run(client))
    assert api.fork(parent, 2).digest == parent.digest
    fork = api.fork(parent, api.events(parent, kinds=["post"])[0]["seq"], drop=True)
    assert (api.events(fork, kinds=["post"]), fork.joint_reward) == ([], 4)
    assert api.verify(fork).ok
