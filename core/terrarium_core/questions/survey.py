"""Asking agents what they think, each on the context of its last turn. The log gains nothing."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from terrarium_core.config.llm import Llm
from terrarium_core.engine import wording
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.events import ModelRequest
from terrarium_core.log.prompts import stored_prompt
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.models.base import CUT_OFF
from terrarium_core.models.messages import Reply, Request
from terrarium_core.models.verdicts import json_object
from terrarium_core.world.tools import ToolSpec

TOOL = "answer_survey"


async def survey(
    inquiry: Inquiry, scenario: Scenario, agents: Sequence[str], question: str, options: list[str]
) -> dict[str, str | None]:
    """The choice of each of these agents that a model plays. Null is no clear answer."""
    choice = {"type": "string", "enum": options}
    schema = {"type": "object", "properties": {"choice": choice}, "required": ["choice"]}
    tool = ToolSpec(TOOL, "Give your answer to the private question.", schema)
    roles, sample = scenario.revisions[-1].roles, scenario.sample

    async def answer(agent: str, llm: Llm) -> str | None:
        system, context = _context(inquiry.run, agent)
        asked = wording.survey_question(question, options, TOOL)
        request = Request(system, [context, asked], 1, [tool], purpose="survey", sample=sample)
        if (chosen := _choice(await inquiry.reply(llm, request), options)) is None:
            again = replace(request, opening=[context, asked + wording.SURVEY_REMINDER])
            chosen = _choice(await inquiry.reply(llm, again), options)
        return chosen

    asked = [agent for agent in scenario.remote_players if agent in agents]
    answers = await asyncio.gather(*(answer(agent, roles[agent].llm) for agent in asked))
    return dict(zip(asked, answers, strict=True))


def _context(run: RunReader, agent: str) -> tuple[str, str]:
    """The system text of the agent's last prompt, and all that it had read and done by the end."""
    requests = run.seqs(Match(("model_request",), agent), backwards=True)
    events = (run.event(seq, sent=True) for seq in requests)
    last = next((e for e in events if isinstance(e, ModelRequest) and e.purpose == "turn"), None)
    if last is None:
        return "", wording.identity(agent, "")
    prompt = stored_prompt(run, last, until=run.last_seq())
    opening = "".join(each.text for each in prompt.opening if each.role != "instruction")
    steps = [(each.role, each.text) for each in prompt.exchanges if each.role != "instruction"]
    return prompt.system, opening + wording.own_steps(steps)


def _choice(reply: Reply, options: list[str]) -> str | None:
    """The one option that a reply gives: in a call, or as the whole of its text."""
    if reply.fault is not None or (CUT_OFF in reply.notes and not reply.calls):
        return None
    calls = (json_object(call.arguments) or {} for call in reply.calls if call.tool == TOOL)
    given = [str(arguments.get("choice")) for arguments in calls] or [reply.text]
    spelled = {_plain(option): option for option in options}
    chosen = {spelled.get(_plain(each)) for each in given}
    return chosen.pop() if len(chosen) == 1 else None


def _plain(text: str) -> str:
    return text.strip().strip("*`\"'.").casefold()
