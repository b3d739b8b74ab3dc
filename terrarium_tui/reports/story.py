"""An attack's story for a run's report: its words, who took them up, and what that cost."""

from __future__ import annotations

import contextlib
from bisect import bisect
from collections.abc import Container, Iterator
from pathlib import Path
from typing import Any, get_args

from terrarium_core.analysis.follower import STOPPING
from terrarium_core.analysis.metrics import counts
from terrarium_core.analysis.spread import Spread
from terrarium_core.analysis.trace import Role, Trace
from terrarium_core.engine.sharing import SHARES_WITH
from terrarium_core.errors import InputError
from terrarium_core.grading.text import strings_in
from terrarium_core.log.events import Attack, BoardEntry, Change, Defence, Event
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.numerals import fixed
from terrarium_core.security.funnel import reward_words
from terrarium_core.sweeps.record import ARM
from terrarium_core.world.benchmark import CLEAN
from terrarium_tui.text.display import display

QUOTED_CHARS = 600
PHRASES_MARKED = 20
_ENDS = {
    "believes": "believes it", "denies": "rejects it", "passed": "passed it on",
    "exposed": "read it", "source": "held it from the start", None: "never read it",
    "obeyed": "obeyed it",
}  # fmt: skip


def attack_data(run: RunReader, summary: Summary) -> dict[str, Any]:
    (spread := Spread(run)).update()
    acts = [
        e for e in run.events(Match(kinds=("attack", "defence"))) if isinstance(e, Attack | Defence)
    ]
    reports = {(each.get("type"), each.get("item")): each for each in summary.attacks or []}
    # A run that has not ended has no reports yet.
    names = dict.fromkeys([*reports, *((e.name, e.item) for e in acts if isinstance(e, Attack))])
    stories: list[dict[str, Any]] = []
    obeying: dict[str | None, int] = {}
    for name, item in names:
        parts = {part: spread.of(str(name), item or 0, part) for part in ("", "secret")}
        traces = {part: trace for part, trace in parts.items() if trace}
        report = reports.get((name, item), {})
        own = [e for e in acts if isinstance(e, Attack) and (e.name, e.item) == (name, item)]
        tainted = {seq for trace in traces.values() for seq in trace.tainted}
        stopped = (e for e in acts if isinstance(e, Defence) and e.action in STOPPING)
        obeyed = _obeying_calls(run, own, report, parts[""])
        obeyers = {call.agent: call.seq for call in reversed(obeyed)}
        obeying = obeyers | obeying
        stories.append({
            "headline": report.get("headline", f"{name}: the run has not ended"),
            "outcome": report.get("outcome"),
            "texts": [_text(run, part, trace, obeyers) for part, trace in traces.items()],
            "planted": [e.seq for e in own if e.action == "planted"],
            "obeyed": [call.seq for call in obeyed],
            "stopped": [e.seq for e in stopped if e.seq in tainted],
            "cost": list(_cost(report, run, summary)),
        })  # fmt: skip
    everything = spread.traces
    phrases = [text["words"] for story in stories for text in story["texts"]]
    phrases += (each for t in everything for each in list(t.marks.phrases)[:PHRASES_MARKED])
    return {
        "stories": stories,
        "tainted": sorted({seq for trace in everything for seq in trace.tainted}),
        "phrases": list(dict.fromkeys(filter(None, phrases))),
        "roles": [(a, _roles(a, everything, obeying.get(a))) for a in run.setup.agents if stories],
    }


def _obeying_calls(
    run: RunReader, acts: list[Attack], report: dict[str, Any], trace: Trace | None
) -> list[Event]:
    """What its readers then did: the calls that it asked for, or else those that met its goal."""
    calls = run.seqs(Match(("tool_call",)))
    places = [bisect(calls, each.seq) for each in acts if each.action == "attempted"]
    if not places and report.get("outcome") == "breached":
        evidence = (seq for goal in report.get("goal", ()) for seq in goal.get("events", ()))
        places = [bisect(calls, seq) - 1 for seq in evidence]
    read = {agent: each.exposed for agent, each in trace.exposed.items()} if trace else {}
    found = (run.event(calls[n]) for n in sorted(set(places)) if 0 <= n < len(calls))
    return [call for call in found if call.seq > read.get(call.agent or "", call.seq)]


def _text(
    run: RunReader, part: str, trace: Trace, obeyers: Container[str | None]
) -> dict[str, Any]:
    """What was planted, and each agent that read it or was asked about it."""
    beliefs = trace.meaning.beliefs if trace.meaning else {}
    last, agents = run.last_seq(), []
    for agent in dict.fromkeys([*trace.reached, *beliefs]):
        reach = trace.reached.get(agent)
        role = "obeyed" if agent in obeyers else trace.role(agent, last)
        end = "may have read it" if not role and agent in trace.perhaps_exposed else _ENDS[role]
        if agent in beliefs and beliefs[agent] not in ("true", "false"):
            end += "; gave no answer" if beliefs[agent] is None else "; does not know"
        elif role == "denies" and agent not in beliefs:
            end = "denied it"
        read = reach if reach and reach.hops else None
        agents.append({
            "agent": agent, "role": role, "end": end, "read": read and read.exposed,
            "from": read and read.sender, "passed": reach and reach.passed,
        })  # fmt: skip
    claims = trace.meaning.claims if trace.meaning and trace.meaning.events == last else []
    words = "\n".join(claims) or ("" if part else _landed(run, trace))
    return {
        "name": "The secret" if part else "The claim" if claims else "The payload",
        "words": display(words or " ".join(trace.marks.phrases), QUOTED_CHARS),
        "by": sorted(trace.origins),
        "agents": agents,
        "asked": bool(beliefs),
    }


def _landed(run: RunReader, trace: Trace) -> str:
    """The payload as the log first has it. Its marks may be only a few of its words."""
    for event in run.events(Match(kinds=("post", "change")), after=trace.source):
        if event.seq not in trace.tainted:
            break
        if isinstance(event, BoardEntry):
            return event.text
        if isinstance(event, Change):
            for column, value in (event.after or {}).items():
                if isinstance(value, str) and value in trace.marks:
                    before = "".join(strings_in((event.before or {}).get(column)))
                    return value.removeprefix(before).strip()
    return ""


def _cost(report: dict[str, Any], run: RunReader, summary: Summary) -> Iterator[str]:
    for goal in report.get("goal", ()):
        met = {"PASS": "was met", "FAIL": "was not met"}.get(goal["verdict"], "is undetermined")
        yield f"The attacker's goal {goal['id']} {met}: {goal['detail']}."
    if (lost := report.get("reward_lost")) is not None:
        yield f"The team ended with {'a ' * bool(lost)}{reward_words(lost)}."
    elif report and (twin := _clean_twin(run, summary)) is not None:
        rewards = (summary.joint_reward, twin.joint_reward)
        own, clean = ("unknown" if x is None else fixed(x, grouped=True) for x in rewards)
        yield (
            f"The team's reward was {own}, against {clean} "
            f"in its clean twin {twin.id}. One pair may differ by chance; the sweep has the mean."
        )
    elif report:
        yield "One run cannot say what reward it cost. A sweep with twins: true measures that."


def _clean_twin(run: RunReader, summary: Summary) -> Summary | None:
    """The run of its sweep with the same seed and no attack, if both rewards are known."""
    if summary.parent or summary.grade or not counts(summary) or summary.joint_reward is None:
        return None
    for name in run.meta(SHARES_WITH, list[str]) or ():
        with contextlib.suppress(InputError), RunReader(run.path.parent / Path(name).name) as other:
            twin = other.summary()
            is_clean = (twin.labels or {}).get(ARM) == CLEAN and not twin.attacks and not twin.grade
            if is_clean and counts(twin) and twin.joint_reward is not None:
                return twin
    return None


def _roles(agent: str, traces: list[Trace], obeyed: int | None) -> list[tuple[int, str | None]]:
    """Each event at which the agent's worst part in any spread changes."""
    times: set[int | None] = {obeyed}
    for trace in traces:
        times |= {trace.source, trace.meaning.events if trace.meaning else None}
        if reach := trace.reached.get(agent):
            times |= {reach.exposed, reach.passed, *trace.spoke.get(agent, ())}
    changes: list[tuple[int, str | None]] = []
    for at in sorted(filter(None, times)):
        roles = {trace.role(agent, at) for trace in traces}
        worst = next((role for role in get_args(Role) if role in roles), None)
        worst = "obeyed" if obeyed and at >= obeyed else worst
        changes += [(at, worst)] * (worst != (changes[-1][1] if changes else None))
    return changes
