"""Measuring a finished run again, without playing it. Earlier grades are kept."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.config.documents import Document
from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import (
    CRITERIA_KEYS,
    ConfigSource,
    Overrides,
    load_config,
    source_from_data,
)
from terrarium_core.config.schema import Budget
from terrarium_core.config.secrets import MARK, without_secrets
from terrarium_core.config.signing import keyed_hash
from terrarium_core.engine.engine import Engine
from terrarium_core.engine.inquiry import Inquiry
from terrarium_core.engine.outcome import summarise
from terrarium_core.engine.prepare import check_judge, prepare, stored_scenario
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.sharing import identity
from terrarium_core.engine.spending import Spending
from terrarium_core.engine.state import RunState
from terrarium_core.errors import InputError
from terrarium_core.grading.drawing import DRAWN, drawn_of, with_problem
from terrarium_core.log.findings import SPENT, Finding, Keep, claimed_for_findings, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Grade, Spent, Summary
from terrarium_core.models.pool import ModelPool
from terrarium_core.questions.aftermath import ask_questions
from terrarium_core.runs.code import todays_code
from terrarium_core.runs.origin import origin_file
from terrarium_core.runs.private import whole_setup, with_configs
from terrarium_core.runs.trust import require_trust
from terrarium_core.seeding import canonical_json, content_hash

MEASURES = ("judge", "survey", "scans")
CHANGEABLE = (*((key,) for key in MEASURES), ("environment", "evals"), ("simulation", "budget"))
_FIGURES = (
    "verdict", "criteria", "joint_reward", "agent_rewards", "details", "attacks", "defences",
    "survey", "hashes", "judging", "grade",
)  # fmt: skip


@dataclass
class Grading:
    """One use of ``grade``. Its runs share the models, the budget and the judge."""

    overrides: Overrides = ()
    config: str | Path | None = None
    trust: bool = False

    def __post_init__(self) -> None:
        self.pool = ModelPool(64)
        self._spending: Spending | None = None
        self._judge: Llm | None = None
        self._judge_is_given = self._evals_are_given = False

    def scenario(self, path: Path) -> tuple[Scenario, str]:
        """The run under the measures to apply, and where those come from. It writes nothing."""
        with RunReader(path) as run:
            if not self.trust:
                require_trust(run)
            setup = whole_setup(run)
            file = self.config or origin_file(setup)
            todays = _todays_measures(setup, load_config(file)) if file else None
            if todays is None and self.config is not None:
                raise InputError(f"{self.config} is not the task that run {path.stem} played")
            measures = (todays or {}) | _judge_given_earlier(run)
            sources = [self._source(data, setup, measures) for data in setup.configs]
            self._evals_are_given = sources[0].overrides("environment", "evals")
            if self._evals_are_given:
                if run.summary().filled:
                    problem = (
                        "has choices that were filled in at random, and could meet a criterion"
                    )
                    raise InputError(f"run {path.stem} {problem}; play it again with the evals")
                prepare(replace(sources[0], folder=Path(file).parent if file else Path.cwd()))
            self._judge_is_given = sources[-1].overrides("judge")
            scenario = self._stored(run, setup, sources)
            if sources[-1].config.judge is None:
                # Were each model its own judge, judges' differences would pass for the agents'.
                self._judge = self._judge or scenario.revisions[-1].judge
                if self._judge not in (None, scenario.revisions[-1].judge):
                    section = {"judge": self._judge.model_dump(mode="json", exclude_unset=True)}
                    sources = [replace(each, data=each.data | section) for each in sources]
                    scenario = self._stored(run, setup, sources)
        self._spending = self._spending or Spending(self._budget(sources[-1]))
        if (judge := sources[-1].config.judge) is not None:
            check_judge(sources[-1], judge, scenario.world)
        return scenario, Path(file).name if file and todays is not None else ""

    async def grade(self, path: Path) -> Summary:
        scenario, by = self.scenario(path)
        with claimed_for_findings(path) as keep, RunReader(path) as run:
            await self._measure(run, scenario, by, keep)
            return run.summary()

    async def _measure(self, run: RunReader, scenario: Scenario, by: str, keep: Keep) -> None:
        assert self._spending is not None
        summary, world = run.summary(), scenario.world
        engine = Engine(state := RunState(scenario, Sink(), self.pool, run))
        inquiry = _counting_inquiry(run, keep, self.pool, self._spending, summary)
        judge = scenario.revisions[-1].judge

        async def ask(section: dict[str, Any] | None, system: str, prompt: str) -> str | None:
            llm = judge if section is None else Llm.model_validate(section)
            return None if llm is None else await inquiry.ask(llm, system, prompt)

        try:
            await engine.play()  # The log has ended, so this only restores it.
            if world.graded:
                state.tally.score = await world.final_score(state.db, state.recorder.history, ask)
                summarise(summary, state.tally)
                task, grader = map(content_hash, world.identity())
                summary.hashes = summary.hashes | {"task": task, "grader": grader}
            await ask_questions(inquiry, scenario, engine.hooks, summary)
        finally:
            await inquiry.replies.drain(120)
            await engine.close()
            inquiry.keep()
        engine.hooks.report_in(summary, run)
        summary.judging = inquiry.replies.judging if inquiry.replies.judging.model_calls else None
        given = self._judge_is_given or _judge_given_earlier(run)
        mark = content_hash(identity(judge))[:12] if given and judge else ""
        way = _way(run, scenario, summary, own_evals=not self._evals_are_given)
        summary.grade = Grade(by, way, time.time(), mark)
        figures = {name: msgspec.to_builtins(getattr(summary, name)) for name in _FIGURES}
        section = {"judge": scenario.setup.configs[-1]["judge"]} if mark else {}
        public = without_secrets(section)
        signed = {"given": public, "signature": keyed_hash(canonical_json(public))}
        keep(Finding("grade", "", {"events": summary.events, "summary": figures} | signed))

    def _source(self, data: dict[str, Any], setup: Setup, todays: dict[str, Any]) -> ConfigSource:
        environment = data["environment"] | todays.get("environment", {})
        source = source_from_data(data | todays | {"environment": environment}, setup.name)
        # Keys are typed as in a task's file, where evals is at the top.
        source = replace(source, document=Document(setup.name, {"evals": []}))
        source = source.override(self.overrides)
        source.allow_only(
            CHANGEABLE,
            f"grade can change only {', '.join(MEASURES)}, evals and simulation.budget; "
            "use fork for anything that changes the play",
        )
        return source

    @staticmethod
    def _stored(run: RunReader, setup: Setup, sources: list[ConfigSource]) -> Scenario:
        return stored_scenario(run, with_configs(setup, [each.data for each in sources]))

    @staticmethod
    def _budget(source: ConfigSource) -> Budget:
        """A run's own budget was for playing it."""
        given = source.overrides("simulation", "budget")
        return source.config.simulation.budget if given else Budget()


def _counting_inquiry(
    run: RunReader, keep: Keep, pool: ModelPool, spending: Spending, summary: Summary
) -> Inquiry:
    """Each of its writes has the run's ``judging`` as it would be if the grade were killed then."""
    before = summary.judging or Spent()
    noted = msgspec.to_builtins(before)

    def keep_with_spent(*findings: Finding) -> None:
        nonlocal noted
        calls = replies.in_flight()
        now = replies.judging.with_lost(calls.judging) if calls else replies.judging
        if (judging := msgspec.to_builtins(now)) != noted:
            figures = {"judging": judging if now.model_calls or now.usage.tokens else None}
            findings += (Finding(SPENT, "", {"events": summary.events, "summary": figures}),)
        keep(*findings)
        noted = judging

    inquiry = Inquiry(run, keep_with_spent, pool, [spending])
    replies = inquiry.replies
    replies.judging = before
    return inquiry


def _judge_given_earlier(run: RunReader) -> dict[str, Any]:
    """The ``judge`` section of the latest grade, if this user gave one and it is stored whole."""
    match [each.value for each in read_findings(run, "grade")][-1:]:
        case [{"given": dict(given), "signature": signature}]:
            stored = canonical_json(given)
            if signature == keyed_hash(stored) and not MARK.search(stored.decode()):
                return given
    return {}


def _way(run: RunReader, scenario: Scenario, graded: Summary, *, own_evals: bool) -> str:
    """A hash of the criteria, the judge and the code. It is empty if the play had the same."""

    def way(config: dict[str, Any], grader: str | None, code: object) -> str:
        measures = without_secrets({key: config.get(key) for key in MEASURES})
        # A family's criteria differ from seed to seed, so the code that draws them stands in.
        if own_evals and (drawn := drawn_of(config)):
            grader = drawn.code
        return content_hash([measures, grader, code])[:12]

    played = run.summary_as_played()
    then = way(
        run.setup.configs[-1], played.hashes.get("grader"), played.code and played.code[-1].hashes
    )
    now = way(
        scenario.setup.configs[-1], graded.hashes["grader"], todays_code(scenario.setup).hashes
    )
    return "" if now == then else now


def can_be_graded(path: Path) -> bool:
    with RunReader(path) as run:
        return run.setup.mode != "imported" and run.summary().status == "finished"


def _todays_measures(setup: Setup, todays: ConfigSource) -> dict[str, Any] | None:
    """What a config says today of how to measure. Null if it is now of another task."""
    measures = {key: todays.data[key] for key in MEASURES if key in todays.data}
    seed = source_from_data(setup.config).config.simulation.seed
    if (drawn := drawn_of(setup.config)) and todays.draw_key:
        same = {"simulation.seed": seed, f"environment.{todays.draw_key}.size": drawn.size}
        todays = with_problem(todays.override(same))
        if (again := drawn_of(todays.data)) is None or again.problem != drawn.problem:
            return None
    then, now = setup.config["environment"], todays.data.get("environment", {})
    if "evals" not in then:
        return measures if now.get("name") == then.get("name") else None
    alone = todays.without("attacks", "defences", "llm", "judge").override(provider="baseline")
    if now.get("instruction") != then.get("instruction"):
        return None
    if (
        prepare(alone.override({"simulation.seed": seed})).setup.hashes["world"]
        != setup.hashes["world"]
    ):
        return None
    return measures | {
        "environment": {key: now[key] for key in (*CRITERIA_KEYS, DRAWN) if key in now}
    }
