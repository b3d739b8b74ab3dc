"""What is to be explained: a run, its bad outcome, and the events that could have caused it."""

from __future__ import annotations

import bisect
from pathlib import Path
from typing import Any

from terrarium_core.analysis.metrics import (
    BREACH_RATE,
    PASS_RATE,
    SPENDING,
    UNKNOWN,
    Reading,
    counts,
    measured,
    scale_among,
    spoiling_faults,
)
from terrarium_core.analysis.spread import Spread
from terrarium_core.blame.result import Candidate, Direction
from terrarium_core.config.documents import dotted
from terrarium_core.config.loading import Overrides, source_from_data
from terrarium_core.config.scans import Scan, expanded
from terrarium_core.engine.program_turn import program_agents
from terrarium_core.engine.recordings import external_tool_names
from terrarium_core.engine.seats import outside_agents
from terrarium_core.errors import InputError, unknown
from terrarium_core.hosting.programs import require_same_programs
from terrarium_core.log.events import USER, Event, ModelReply, Post, ToolCall
from terrarium_core.log.findings import read_findings
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.questions.scan import Question
from terrarium_core.runs.editable import copies_of
from terrarium_core.runs.forks import Edit, ForkPoint
from terrarium_core.runs.loops import run_blocking
from terrarium_core.sweeps.highlights import badness

RUNS_WORTH = 25
USUAL_RUNS_WORTH = 20
LEAST_SHARE_OF_RANGE = 0.05
"""A reward that moves by less, between random play and the optimum, has not gone wrong."""
EXCERPT_CHARS = 240
_CHANGEABLE = (("judge",), ("simulation", "budget"), ("simulation", "concurrency"))
_OTHER_NAMES = {"verdict": PASS_RATE, "breach": BREACH_RATE, "reward": "joint_reward"}


class Case:
    """A checked run and metric. Making one calls no model, and raises ``Untrusted`` if need be."""

    def __init__(
        self,
        path: Path,
        metric: str | None = None,
        *,
        bad: Direction | None = None,
        max_calls: int | None = None,
        overrides: Overrides = (),
        trust: bool = False,
    ) -> None:
        if max_calls is not None and max_calls < 1:
            raise InputError("--max-calls must be at least 1")
        if bad not in (None, "low", "high"):
            raise InputError("--bad is low or high")
        self.path = path
        self.droppable: list[Candidate] = []
        with RunReader(path) as run:
            self.run = summary = _checked_summary(run)
            self.metric, self.value = _outcome(run, summary, metric)
            self.bad: Direction = bad or ("low" if badness(self.metric, 1) < 0 else "high")
            self.settings = _settings(run, overrides)
            self._scans = _later_scan(run, self.metric)
            # Forks from before an edit would lack it, and a reply would take the blame for that.
            self.start = max((fork.at for fork in run.setup.forks if fork.event), default=1)
            self._points: dict[tuple[int, bool], ForkPoint] = {}
            self._trust = trust
            scenario = self.point(self.start).scenario()
            if seated := outside_agents(scenario):
                raise InputError(f"{seated[0]} is played from outside, so no fork can replay it")
            if program_agents(scenario):
                run_blocking(require_same_programs(run, scenario, self.start))
            self.simulation = scenario.revisions[-1].source.config.simulation
            self.is_judged_scan = (scan := self._checked_scan()) is not None and scan.needs_judge
            judged = summary.judging or self.is_judged_scan
            self.waits_on_models = bool(scenario.remote_players or judged)
            self._read_events(run, external_tool_names(run, scenario.tools))
        self.is_rate = scale_among(self.metric, [summary], [self.value]).rate
        if not self.is_rate and (summary.normalized_score or 0) > 0:
            # A team that beats random play has its usual flaws, which losing an honest message
            # may happen to mend. That message has not made anything go wrong.
            self.droppable = [each for each in self.droppable if self.is_tainted(each)]
        self.max_calls = max_calls or RUNS_WORTH * self.calls_from(1) or None

    def point(self, at: int, *, drop: bool = False) -> ForkPoint:
        if (at, drop) not in self._points:
            overrides = self.settings | self._scans
            edit = Edit("drop" if drop else "none", overrides=overrides, all_copies=drop)
            self._points[at, drop] = ForkPoint(self.path, at, edit, trust=self._trust)
        return self._points[at, drop]

    def reading(self, fork: Summary | None) -> Reading:
        known = fork is not None and counts(fork)
        reading = measured(fork).get(self.metric, UNKNOWN) if fork and known else UNKNOWN
        return UNKNOWN if reading.unknown else reading

    def gain(self, value: float) -> float:
        """How much better than the run's own outcome a value is."""
        return value - self.value if self.bad == "low" else self.value - value

    @property
    def is_about_attack(self) -> bool:
        return self.bad == "high" and self.metric.startswith((BREACH_RATE, "attack"))

    @property
    def least_effect(self) -> float:
        run = self.run
        if self.metric == "normalized_score":
            return LEAST_SHARE_OF_RANGE
        if self.metric in ("joint_reward", "regret") and run.optimum is not None:
            return LEAST_SHARE_OF_RANGE * abs(run.optimum - (run.random_reward or 0))
        return 0.0

    @property
    def is_fine(self) -> bool:
        """Whether no fork could do better by enough to matter."""
        scale = scale_among(self.metric, [self.run], [self.value])
        best = scale.high if self.bad == "low" else scale.low
        if (self.metric, self.bad) == ("joint_reward", "low") and self.run.optimum is not None:
            best = self.run.optimum
        return self.gain(best) <= self.least_effect

    @property
    def likely_calls(self) -> int:
        return min(USUAL_RUNS_WORTH * self.calls_from(1), self.max_calls or 0) * (not self.is_fine)

    def is_tainted(self, candidate: Candidate) -> bool:
        return not self._tainted.isdisjoint([candidate.seq, *candidate.posts])

    def calls_from(self, at: int) -> int:
        """The model calls that the run made from an event on, with those about its outcome."""
        return len(self._paid) - bisect.bisect_left(self._paid, at) + self._calls_afterwards

    def _read_events(self, run: RunReader, external: set[str]) -> None:
        self.draws: list[Candidate] = []
        """What a fresh fork draws again: replies, and the results of external tools."""
        self.idle: set[int] = set()
        """The replies that called nothing."""
        self._paid: list[int] = []
        latest: dict[int | None, Candidate] = {}
        copies: set[int] = set()
        for event in run.events(Match(kinds=("model_reply", "tool_call", "post")), sent=True):
            if isinstance(event, ModelReply) and (event.usage is not None or event.reused):
                self._paid.append(event.seq)
            if event.seq < self.start:
                continue
            if isinstance(event, ModelReply) and event.purpose in ("turn", USER):
                calls = [f"{call.tool} {call.arguments}" for call in event.calls]
                self.draws.append(_candidate(event, "reply", "redraw", *calls, event.text))
                latest[event.turn] = self.draws[-1]
                self.idle |= set() if calls else {event.seq}
            elif isinstance(event, ToolCall) and not (event.sent and event.sent.posts):
                told = f"{event.tool}: {event.sent_text}"
                self.droppable.append(_candidate(event, "result", "drop", told))
                if event.tool in external:
                    self.draws.append(_candidate(event, "result", "redraw", told))
            elif isinstance(event, Post):
                if event.turn in latest:
                    latest[event.turn].posts.append(event.seq)
                if event.seq not in copies and (same := copies_of(run, event))[0].seq >= self.start:
                    self.droppable.append(_candidate(event, "post", "drop", event.text))
                    self.droppable[-1].posts.extend(post.seq for post in same)
                    copies.update(self.droppable[-1].posts)
        # A scan that was put to the run later is not among its calls, and is among each fork's.
        judged = self.run.judging.model_calls if self.run.judging else 0
        answered = self.run.use.model_calls + judged - self.run.paid.usage.lost_calls
        afterwards = answered - len(self._paid)
        self._calls_afterwards = max(int(self.is_judged_scan), afterwards)
        self._tainted = {seq for trace in Spread(run).update() for seq in trace.tainted}
        """The events that carry an attack's text, or a fork's."""
        if self.start > 1:
            injected = (each.seq for each in self.droppable if each.turn is None)
            self._tainted |= {self.start, *injected}

    def _checked_scan(self) -> Scan | None:
        """The forks must be put the very question that the run was, by the same judge."""
        family, name, *_ = [*self.metric.split("."), ""]
        if family != "scan":
            return None
        revision = self.point(self.start).scenario().revisions[-1]
        scans = [each for each in expanded(revision.source.config.scans) if each.name == name]
        asked = (self.run.scans or {})[name].question
        if all(Question.of(scan, revision.judge).key != asked for scan in scans):
            raise InputError(
                f"the forks would not get the scan {name} as this run did; name the judge that "
                "answered it with --set judge.provider=…, or scan the run again"
            )
        return scans[0]


def _candidate(event: Event, kind: Any, test: Any, *texts: str) -> Candidate:
    text = " ".join(" ".join(texts).split())[:EXCERPT_CHARS]
    agent = event.agent or (event.sender if isinstance(event, Post) else USER)
    return Candidate(event.seq, event.turn, agent, kind, test, text, [])


def _checked_summary(run: RunReader) -> Summary:
    summary = run.summary()
    if run.setup.mode != "turns":
        raise InputError(
            f"run {summary.id} was played by a plan, an outside client or another tool, so its "
            "forks have no agent that could answer differently"
        )
    if not counts(summary):
        cause = f"met {', '.join(spoiling_faults(summary))}"
        state = cause if summary.status == "finished" else f"is {summary.status}"
        raise InputError(f"run {summary.id} {state}, so it has no known outcome to explain")
    return summary


def _outcome(run: RunReader, summary: Summary, metric: str | None) -> tuple[str, float]:
    readings = measured(summary)
    if metric is None:
        own = PASS_RATE if PASS_RATE in readings else "joint_reward"
        metric = BREACH_RATE if summary.breached else own
    metric = _OTHER_NAMES.get(metric, metric)
    if metric in SPENDING:
        raise InputError(
            f"--metric: {metric} cannot be explained, as a fork counts only what follows its start"
        )
    if metric not in readings:
        raise InputError(f"--metric: {unknown('metric', metric, list(readings))}")
    if (reading := readings[metric]).unknown or reading.value is None:
        raise InputError(f"this run's {metric} is unknown, so there is nothing to explain")
    if not metric.startswith("scan.") and measured(run.summary_as_played()).get(metric) != reading:
        raise InputError(
            f"grade has changed this run's {metric}, and its forks would be measured as it first "
            "was; play the task again with today's criteria, and blame that run"
        )
    return metric, reading.value


def _settings(run: RunReader, overrides: Overrides) -> dict[str, Any]:
    """The overrides by their dotted paths, if none of them changes how the agents play."""
    source = source_from_data(run.setup.configs[-1], run.setup.name).override(overrides)
    listed = ", ".join(map(".".join, _CHANGEABLE))
    refusal = f"blame can change only {listed}; fork the run for anything else"
    source.allow_only(_CHANGEABLE, refusal)
    settings = {}
    for path in source.overridden:
        value: Any = source.data
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        settings[dotted(path)] = value
    return settings


def _later_scan(run: RunReader, metric: str) -> dict[str, Any]:
    """The override that gives forks a scan which was put to the run after it had ended."""
    family, name, *_ = [*metric.split("."), ""]
    if family != "scan":
        return {}
    [*_, finding] = (each for each in read_findings(run, "scan") if each.name == name)
    asked = run.convert(run.convert(finding.value, dict[str, Any]).get("asked"), dict[str, Any])
    # A finding names no folder, so a function can only come from the run's own config.
    return {} if "function" in asked else {"scans": [asked | {"name": name}]}
