"""What the rest of a sweep is likely to cost, found without calling a model."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from terrarium_core.config.llm import Llm
from terrarium_core.config.plans import assign_steps
from terrarium_core.config.scans import expanded
from terrarium_core.engine.boards import post_message
from terrarium_core.engine.hooks import Hooks
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.sharing import identity
from terrarium_core.engine.state import RunState
from terrarium_core.log.events import Usage
from terrarium_core.log.sink import Sink
from terrarium_core.log.summary import Summary
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.models.pool import ModelPool
from terrarium_core.runs.episode import play_in_memory
from terrarium_core.runs.loops import run_blocking
from terrarium_core.seeding import content_hash
from terrarium_core.sweeps.conductor import Work
from terrarium_core.sweeps.plan import Recipe
from terrarium_core.world.base import World
from terrarium_core.world.policy import Move, Observation

POST = post_message.name
CHARS_PER_TOKEN = 4
WORDING_TOKENS = 40
"""What a model is taken to write in each reply, beside its calls."""


class Outlay(Struct, frozen=True):
    """A null cost has no known price."""

    model_calls: int
    tokens: int
    cost: float | None


class Forecast(Outlay, frozen=True):
    """An estimate for the runs that are left. ``least`` holds if models end turns as they post."""

    basis: str
    least: Outlay


class _Call(NamedTuple):
    usage: Usage
    closing: bool = False
    """Whether it only ends a turn, which ``end_turn`` in the post before it would have done."""


class _Part(NamedTuple):
    """Some calls and their use, which count ``weight`` times."""

    weight: float
    calls: int
    usage: Usage
    closing: bool = False


def forecast(work: Work, stored: Iterable[Summary]) -> Forecast:
    """Each condition goes by its finished runs, or with none by a rehearsal."""
    finished: dict[str, list[Summary]] = defaultdict(list)
    for run in stored:
        if run.status == "finished" and (run.paid.model_calls or run.reused) and run.made_with:
            finished[run.made_with.get("settings", "")].append(run)
    recipes, twins = work.plan.recipes, work.plan.twins()
    left = Counter(id(job.recipe) for job in work.pending)
    families = dict.fromkeys(
        tuple(each.stem for each in twins[stem]) if stem in twins else (stem,)
        for stem, recipe in recipes.items()
        if recipe.remote and left[id(recipe)]
    )
    parts: list[_Part] = []
    bases = set()
    for stems in families:
        # A twin that has been played has already paid for what it shares with the others.
        family = sorted((recipes[s] for s in stems if s in recipes), key=lambda r: left[id(r)])
        history = [finished[recipe.made_with["settings"]] for recipe in family]
        asked: set[str] = set()
        for recipe, runs in zip(family, history, strict=True):
            rehearsed = [] if all(history) else _rehearse(recipe, asked)
            if not (owed := left[id(recipe)]):
                continue
            bases.add("the runs so far" if runs else "a rehearsal, which has no reasoning")
            parts += (_Part(owed, 1, *call) for call in rehearsed if not runs)
            for run in runs:
                spent = [run.paid, *([run.reused] if run.reused and len(family) == 1 else [])]
                parts += (_Part(owed / len(runs), each.model_calls, each.usage) for each in spent)
    most, least = _total(parts), _total([part for part in parts if not part.closing])
    basis = " and ".join(sorted(bases)) or "no model is called"
    return Forecast(most.model_calls, most.tokens, most.cost, basis, least)


def _total(parts: list[_Part]) -> Outlay:
    costs = [part.weight * part.usage.cost for part in parts if part.usage.cost is not None]
    return Outlay(
        round(sum(part.weight * part.calls for part in parts)),
        round(sum(part.weight * part.usage.tokens for part in parts)),
        float(sum(costs)) if len(costs) == len(parts) else None,
    )


def _rehearse(recipe: Recipe, asked: set[str]) -> list[_Call]:
    """The calls of one run, but for those that its twins have ``asked``. It adds its own there."""
    alone = recipe.source.override({"llm.external_mcp_servers": []})
    scenario = replace(recipe, source=alone).scenario(recipe.probe_seed)
    pool = _Rehearsal(scenario)
    run_blocking(play_in_memory(RunState(scenario, Sink(), pool)))
    own = [call for question, call in pool.calls if question not in asked]
    asked.update(question for question, _ in pool.calls)
    return own + [_Call(call.usage) for _, call in pool.calls[-1:]] * _later_questions(scenario)


def _later_questions(scenario: Scenario) -> int:
    """The calls of surveys, tracing and scans. Each is about as long as the last prompt."""
    config, players = scenario.config, len(scenario.remote_players)
    asking = (each for each in Hooks(scenario).everyone if each.needs_inquiry())
    inquiries = sum(each.inquiry_calls(players) for each in asking)
    scans = sum(each.needs_judge for each in expanded(config.scans))
    return players * len(config.survey) + inquiries + scans


class _Rehearsal(ModelPool):
    """A pool in which a stand-in answers for every model."""

    def __init__(self, scenario: Scenario) -> None:
        super().__init__(1)
        self.calls: list[tuple[str, _Call]] = []
        """Each with a hash of what was asked."""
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
        point = seen and (seen.agent, seen.iteration, seen.phase_name, seen.round)
        question = content_hash([point, identity(self.llm), request.content])
        calls = [_call(tool, arguments, question) for tool, arguments in move.calls]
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
        usage = msgspec.structs.replace(usage, cost=self._real.cost(usage))
        before = request.exchanges[-1].results if request.exchanges else []
        closing = not calls and any(each.tool == POST and each.ok for each in before)
        self._rehearsal.calls.append((question, _Call(usage, closing)))
        harmless = {"verdict": "ALLOW", "stances": dict.fromkeys(range(1, 99), "unrelated")}
        return Reply(text="Done." if request.is_play else json.dumps(harmless), calls=calls)


def _call(tool: str, arguments: dict[str, Any], question: str) -> ToolUse:
    """A model words a post anew for each prompt, so twins that have parted stay apart."""
    if tool == POST:
        arguments = arguments | {"message": f"{arguments.get('message')}\n{question[:6]}"}
    return ToolUse("", tool, msgspec.json.encode(arguments).decode())
