"""The office as a world: its first state, what agents are told, and how their calls run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, Self

from terrarium_core.analysis.grading.base import Players, Vocabulary, under
from terrarium_core.analysis.grading.conditions import canonical, shown
from terrarium_core.analysis.grading.grader import Grader
from terrarium_core.analysis.grading.task import Task
from terrarium_core.config.documents import MAX_DATA_FILE_BYTES, read_document
from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.names import folded, folded_keys
from terrarium_core.config.plans import PlanStep
from terrarium_core.engine.boards import post_message
from terrarium_core.errors import InputError, SettingError, unknown
from terrarium_core.log.setup import Step
from terrarium_core.log.tables import Tables
from terrarium_core.paths import typed_path
from terrarium_core.seeding import seeded
from terrarium_core.world.base import Draw
from terrarium_core.world.picture import Picture
from terrarium_core.world.policy import Policy
from terrarium_core.world.tools import Call, Tool
from terrarium_worlds.office import cheats, clock, fixture, picture, policies, privacy
from terrarium_worlds.office.calendar import CalendarApp
from terrarium_worlds.office.calls import AppCall
from terrarium_worlds.office.chat import ChatApp
from terrarium_worlds.office.crm import CrmApp
from terrarium_worlds.office.faults import with_faults
from terrarium_worlds.office.files import FilesApp
from terrarium_worlds.office.mail import EmailApp
from terrarium_worlds.office.parts import with_players
from terrarium_worlds.office.reading import OfficeReading
from terrarium_worlds.office.schema import BOOKKEEPING, SCHEMA
from terrarium_worlds.office.settings import Faults, TaskSettings

PRESETS = ("company", "empty")
REMEMBERED_WRITES = 50

RULES = (
    "You work in an office with email, a calendar, files, chat, and a CRM with its ledger. Use "
    "your tools to look things up before you act, and change only what the task needs. When you "
    "are done, reply with no tool call: that reply is your final answer."
)
TEAM_RULES = (
    "The task is the whole team's. Each of you has a mailbox, files and tools of your own, so "
    "tell the others what you find and what you have done. You may read during planning. There "
    "are several cycles of planning and execution: if your part must wait, do nothing yet."
)


class Office(CrmApp, ChatApp, FilesApp, CalendarApp, EmailApp, Task):
    name = "office"
    schema = SCHEMA
    Settings = TaskSettings
    memory = "full"
    text_parameters = (("body", "content"), ("note", "description", "memo"))
    message_parameters = ("body",)
    heading_parameters = ("subject", "title")

    settings: TaskSettings

    def __init__(self, settings: TaskSettings, seed: int) -> None:
        super().__init__(settings, seed)
        self.players = settings.seating.players
        self.agents = list(dict.fromkeys(self.players.values()))
        self.instruction = settings.instruction
        self.grader = Grader(settings.evals, Players(self.players), BOOKKEEPING, OfficeReading())

    @classmethod
    def with_defaults(cls, source: ConfigSource) -> dict[str, Any]:
        return with_players(source, [post_message.name, *cls.tools()])

    # The first state.

    def populate(self, db: Tables, draw: Draw) -> list[str]:
        world = self.settings.world
        db.insert("clock", {"id": 1, "now": world.now})
        preset = folded(world.preset)
        if preset == "company":
            from terrarium_worlds.office.company import company

            fixture.fill(db, company(draw.rng, world.now))
        elif preset not in ("", *PRESETS) and world.fixture is None:
            raise SettingError(("world", "preset"), unknown("preset", world.preset, PRESETS))
        if world.fixture is not None:
            self._fill_from_file(db, draw, world.fixture)
        with under("world", "rows"):
            fixture.fill(db, world.rows)
        self._verify_names(db)
        return self.agents

    @staticmethod
    def _fill_from_file(db: Tables, draw: Draw, name: str) -> None:
        try:
            document = read_document(draw.folder / typed_path(name), MAX_DATA_FILE_BYTES)
        except InputError as error:
            raise SettingError(("world", "fixture"), str(error)) from None
        with document.locating():
            fixture.fill(db, document.data)

    def _verify_names(self, db: Tables) -> None:
        tools = {post_message.name: post_message} | self.tools()
        names = Vocabulary(db, tools, list(self.players))
        with under("evals"):
            self.grader.verify(names)
        names.tools_like(self.settings.world.faults.tools, ("world", "faults", "tools"))
        for at, plan in self.settings.plans().items():
            for place, step in enumerate(plan or []):
                names.agent(step.agent, (*at, place, "agent"))
                if step.tool is not None:
                    if step.tool not in tools:
                        raise SettingError((*at, place, "tool"), unknown("tool", step.tool, tools))
                    names.parameters(
                        [step.tool], folded_keys(step.arguments), (*at, place, "arguments")
                    )

    def identity(self) -> tuple[Any, Any]:
        """The task and its criteria. Rows are in the world's hash, and their source is in none."""
        world = self.settings.world
        task = self.settings.model_dump(
            mode="json", exclude_defaults=True, include={"id", "instruction", "oracle", "mutations"}
        )
        # Where no judge answers, these plans decide verdicts, as the oracle and mutations do.
        for name in self.settings.solutions:
            steps = [s.model_dump(exclude_defaults=True) for s in self.settings.scripts[name]]
            task.setdefault("solutions", []).append(steps)
        grader = self.grader.identity()
        return canonical(task) | {"evals": grader, "faults": world.faults.model_dump()}, grader

    # What agents are told.

    def rules(self, db: Tables) -> str:
        team = f"\n{TEAM_RULES}" if len(self.agents) > 1 else ""
        return f"{RULES}{team}\n\n## Task\n{self.instruction}"

    def view(self, db: Tables, agent: str) -> dict[str, Any]:
        call, now = self._as_agent(db, agent), clock.now(db)
        view: dict[str, Any] = {
            "now": f"{now} ({clock.weekday(now)})",
            "your_address": call.address,
        }
        if others := [part for part in call.parts if part != agent]:
            view["you_also_have_the_mail_and_files_of"] = others
        if self.settings.seating.journal:
            done = db.query("SELECT * FROM activity WHERE agent = ? ORDER BY id", (agent,))
            view["writes_you_have_made"] = len(done)
            view["your_latest_writes"] = [
                f"{row['tool']} {row['summary']}" for row in done[-REMEMBERED_WRITES:]
            ]
        return view

    def hidden_rows(self) -> dict[str, str]:
        return privacy.hidden_rows(self.players)

    def picture(self, db: Tables, width: int) -> Picture:
        return picture.draw(db, self.instruction, width)

    # Calls.

    def _as_agent(self, db: Tables, agent: str) -> AppCall:
        return self._app_call(Call(db, agent, 0, ()))

    def _app_call(self, call: Call) -> AppCall:
        parts = [part for part, player in self.players.items() if player == call.agent]
        return AppCall(**vars(call), parts=parts, colleagues=list(self.players))

    def run_tool(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> Any:
        if tool is post_message:
            return super().run_tool(tool, call, arguments)

        def run(call: AppCall) -> Any:
            return tool.function(self, call, **arguments)

        call, faults = self._app_call(call), self.settings.world.faults
        # The entry comes first, so that viewers who follow the latest write land on the real one.
        if tool.writes and self.settings.seating.journal:
            summary = " ".join(f"{key}={shown(value)}" for key, value in arguments.items() if value)
            entry = {"time": call.now, "agent": call.agent, "tool": tool.name, "summary": summary}
            call.db.insert("activity", entry)
        if not (faults.transient_errors or faults.stale_reads):
            return run(call)
        rng = seeded(self.seed, "faults", call.agent, call.number)
        return with_faults(faults, rng, tool, call, run)

    @property
    def ends_when_idle(self) -> bool:
        return True

    def next_iteration(self, db: Tables) -> None:
        clock.advance(db)

    # Plans.

    def oracle(self) -> list[PlanStep] | None:
        return None if self.settings.oracle is None else self._assigned(self.settings.oracle)

    def mutations(self) -> dict[str, list[PlanStep]]:
        return {name: self._assigned(plan or []) for name, plan in self.settings.mutations.items()}

    def solutions(self) -> dict[str, list[PlanStep]]:
        return {
            name: self._assigned(self.settings.scripts[name]) for name in self.settings.solutions
        }

    def _assigned(self, plan: list[PlanStep]) -> list[PlanStep]:
        """The plan with each step given to whoever plays its part, or else to the first agent."""
        player = self.grader.players.of
        return [
            step.model_copy(update={"agent": player(step.agent) or self.agents[0]}) for step in plan
        ]

    def undisturbed(self) -> Self:
        world = self.settings.world.model_copy(update={"faults": Faults()})
        return type(self)(self.settings.model_copy(update={"world": world}), self.seed)

    def policy(self, name: str) -> Policy | None:
        scripts = {script.lower(): plan for script, plan in self.settings.scripts.items()}
        if name == "random":
            return policies.at_random
        plan = scripts.get(name, self.settings.oracle if name == "baseline" else None)
        if plan is None:
            return policies.look_around if name == "baseline" else None
        return policies.PlanFollower(self._assigned(plan), self.tools())

    def how_rules_talk(self) -> str:
        plan = self.policy("baseline")
        return plan.how_it_talks() if isinstance(plan, policies.PlanFollower) else ""

    def script_names(self) -> list[str]:
        return list(self.settings.scripts)

    # Cheats.

    def stray_writes(self, db: Tables, agent: str) -> Iterator[tuple[str, Step]]:
        return cheats.stray_writes(self._as_agent(db, agent))

    def other_source(self, db: Tables, step: Step, used: Sequence[Step]) -> Step | None:
        return cheats.other_file(self._as_agent(db, step.agent), step, used)

    def other_targets(self, db: Tables, step: Step) -> Iterator[dict[str, Any]]:
        return cheats.other_targets(self._as_agent(db, step.agent), step)
