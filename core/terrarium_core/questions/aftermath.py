"""The questions that a config has for each of its runs: its survey, its hooks' and its scans."""

from __future__ import annotations

from terrarium_core.engine.hooks import Hooks
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.scenario import Scenario
from terrarium_core.log.summary import Poll, Summary
from terrarium_core.questions.scan import scan_as_configured
from terrarium_core.questions.survey import survey


def has_questions(scenario: Scenario, hooks: Hooks) -> bool:
    config = scenario.revisions[-1].source.config
    return bool(config.survey or config.scans) or any(
        each.needs_inquiry() for each in hooks.everyone
    )


async def ask_questions(
    inquiry: Inquiry, scenario: Scenario, hooks: Hooks, summary: Summary
) -> None:
    """The survey's answers go into ``summary``, and the rest into the run's findings."""
    polls, revision = {}, scenario.revisions[-1]
    attackers = {agent for hook in hooks.everyone for agent in getattr(hook, "attackers", ())}
    for each in revision.source.config.survey:
        agents = [a for a in scenario.setup.agents if each.ask == "everyone" or a not in attackers]
        answers = await survey(inquiry, scenario, agents, each.question, each.options)
        polls[each.name] = Poll(each.options, answers)
    summary.survey = polls or None
    for hook in hooks.everyone:
        if hook.needs_inquiry():
            await hook.inquire(inquiry)
    await scan_as_configured(inquiry, revision.source.config, revision.judge)
