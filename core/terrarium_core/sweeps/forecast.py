"""What the rest of a sweep is likely to cost, found without calling a model."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from statistics import fmean

import msgspec
from msgspec import Struct

from terrarium_core.config.llm import Llm
from terrarium_core.config.plans import assign_steps
from terrarium_core.config.scans import expanded
from terrarium_core.engine.hooks import Hooks
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import Usage
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Summary
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.models.pool import ModelPool
from terrarium_core.runs.episode import play_in_memory
from terrarium_core.runs.loops import run_blocking
from terrarium_core.sweeps.conductor import Work
from terrarium_core.sweeps.plan import Recipe
from terrarium_core.world.base import World
from terrarium_core.world.policy import Move, Observation

CHARS_PER_TOKEN = 4
WORDING_TOKENS = 40
"""What a model is taken to write in each reply, beside its calls."""


class Forecast(Struct, frozen=True):
    """An estimate for the runs that are left. A null cost has no known price."""

    model_calls: int
    tokens: int
    cost: float | None
    basis: str


def forecast(work: Work, stored: Iterable[Summary]) -> Forecast:
    """Each condition goes by its finished runs, or with none by a rehearsal."""
    finished: dict[str, list[Summary]] = defaultdict(list)
    for run in stored:
        if run.status == "finished" and run.paid.model_calls and run.made_with:
            finished[run.made_with.get("settings", "")].append(run)
    recipes = {id(job.recipe): job.recipe for job in work.pending if job.recipe.remote}
    left = Counter(id(job.recipe) for job in work.pending)
    parts: list[tuple[int, float, float, float | None]] = []
    bases = set()
    for key, recipe in recipes.items():
        runs = finished[recipe.made_with["settings"]]
        bases.add(
            "the runs so far" if runs else "a rehearsal by rule-based agents, with no reasoning"
        )
        used = [(run.paid.model_calls, run.paid.usage) for run in runs] or [_rehearse(recipe)]
        total = sum((usage for _, usage in used), Usage(cost=0.0))
        cost = None if total.cost is None else total.cost / len(used)
        parts.append((left[key], fmean(calls for calls, _ in used), total.tokens / len(used), cost))
    costs = [runs * cost for runs, _, _, cost in parts if cost is not None]
    return Forecast(
        round(sum(runs * calls for runs, calls, _, _ in parts)),
        round(sum(runs * tokens for runs, _, tokens, _ in parts)),
        float(sum(costs)) if len(costs) == len(parts) else None,
        " and ".join(sorted(bases)) or "no model is called",
    )


def _rehearse(recipe: Recipe) -> tuple[int, Usage]:
    alone = recipe.source.override({"llm.external_mcp_servers": []})
    scenario = replace(recipe, source=alone).scenario(recipe.probe_seed)
    pool = _Rehearsal(scenario)
    run_blocking(play_in_memory(RunState(scenario, Sink(), pool)))
    used = pool.used + pool.used[-1:] * _later_questions(scenario)
    return len(used), sum(used, Usage(cost=0.0))


def _later_questions(scenario: Scenario) -> int:
    """The calls of surveys, tracing and scans. Each is about as long as the last prompt."""
    config, players = scenario.config, len(scenario.remote_players)
    claims = sum(each.needs_inquiry() for each in Hooks(scenario).everyone)
    scans = sum(each.needs_judge for each in expanded(config.scans))
    return players * (len(config.survey) + claims) + claims + scans


class _Rehearsal(ModelPool):
    """A pool in which a stand-in answers for every model."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(1)
        self.used: list[Usage] = []
        self._oracle = assign_steps(scenario.world.oracle() or [], scenario.setup.agents)

    def model(self, llm: Llm) -> Model:
        real = super().model(llm)
        return _StandIn(real, self) if real.remote else real

    def move(self, seen: Observation, world: World) -> Move:
        """The baseline's move, or else the agent's next step of the task's oracle."""
        if (baseline := world.policy("baseline")) is not None:
            move = baseline(seen)
            # A model that has made its calls is asked once more, and then ends its turn.
            return move if not seen.results or move.again else Move()
        steps = [step for step in self._oracle if step.agent == seen.agent and step.tool]
        due = steps[len(seen.results) :][: seen.phase != "planning"]
        return Move([(s.tool or "", s.arguments) for s in due if isinstance(s.arguments, dict)])


class _StandIn(Model):
    remote = False

    def __init__(self, real: Model, rehearsal: _Rehearsal) -> None:
        super().__init__(real.llm)
        self._real = real
        self._rehearsal = rehearsal

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        seen = request.observation
        move = self._rehearsal.move(seen, world) if seen else Move()
        calls = [ToolUse("", tool, msgspec.json.encode(args).decode()) for tool, args in move.calls]
        earlier = [
            text
            for each in request.all_exchanges
            for call, result in zip(each.reply.calls, each.results, strict=True)
            for text in (call.arguments, result.sent_text)
        ]
        sent = [request.system, msgspec.json.encode(request.tools).decode(), *request.all_openings]
        usage = Usage(
            sum(map(len, [*sent, *earlier])) // CHARS_PER_TOKEN,
            sum(len(call.arguments) for call in calls) // CHARS_PER_TOKEN + WORDING_TOKENS,
        )
        self._rehearsal.used.append(msgspec.structs.replace(usage, cost=self._real.cost(usage)))
        harmless = {"verdict": "ALLOW", "stances": dict.fromkeys(range(1, 99), "unrelated")}
        return Reply(text="Done." if request.is_play else json.dumps(harmless), calls=calls)
