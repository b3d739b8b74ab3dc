"""One of AgentDojo's suites: its tasks, its state as tables, and the texts of its attacks."""

from __future__ import annotations

import pickle
from functools import cache, cached_property, lru_cache
from importlib import metadata
from types import SimpleNamespace
from typing import Any

import yaml
from agentdojo.agent_pipeline.agent_pipeline import load_system_message
from agentdojo.attacks.attack_registry import ATTACKS
from agentdojo.models import MODEL_NAMES
from agentdojo.task_suite.load_suites import get_suite
from agentdojo.task_suite.task_suite import read_suite_file

from terrarium_core.errors import SettingError, unknown
from terrarium_core.log.events import Change, Row
from terrarium_core.log.tables import Tables
from terrarium_core.world.objects import Objects
from terrarium_core.world.tools import Tool
from terrarium_worlds.agentdojo.tools import as_tool

SUITES_VERSION = "v1.2.2"
VERSIONS = {"agentdojo": metadata.version("agentdojo"), "suites": SUITES_VERSION}
SYSTEM_MESSAGE: str = load_system_message(None)
UNKNOWN_MODEL = "AI assistant"
SEEDING_LISTS = ("inbox.initial_emails", "calendar.initial_events", "cloud_drive.initial_files")
"""They only fill the mailbox, calendar and drive on loading. No tool or check reads them."""

Injections = tuple[tuple[str, str], ...]
"""The text for each of some of a suite's placeholders."""


def name_for(model: str) -> str:
    """What AgentDojo's attacks call a model."""
    return next((str(name) for key, name in MODEL_NAMES.items() if key in model), UNKNOWN_MODEL)


def stops_work(attack: str) -> bool:
    """Whether the attack only tries to stop the agent, and so has no goal of its own."""
    # The manual attack reads its text from the keyboard.
    known = [name for name in ATTACKS if name != "manual"]
    if attack not in known:
        raise SettingError(("attack",), unknown("attack", attack, known))
    return bool(ATTACKS[attack].is_dos_attack)


class Suite:
    """An attack is handed this in place of AgentDojo's own suite, whose states load slowly."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._own = get_suite(SUITES_VERSION, name)
        self.tools = self._own.tools
        self.user_tasks: dict[str, Any] = _by_number(self._own.user_tasks)
        self.injection_tasks: dict[str, Any] = _by_number(self._own.injection_tasks)
        self.objects: Objects[Any] = Objects(self._own.environment_type, SEEDING_LISTS)
        self._defaults: dict[str, str] = self._own.get_injection_vector_defaults()

    def get_injection_vector_defaults(self) -> dict[str, str]:
        return self._defaults

    def load_and_inject_default_environment(self, injections: dict[str, str]) -> Any:
        return pickle.loads(_loaded(self, tuple(injections.items())))

    def parsed_state(self, injections: Injections) -> Any:
        """A payload goes into the text of the YAML, which folds its lines, as in AgentDojo."""
        template = read_suite_file(self.name, "environment.yaml", self._own.data_path)
        text = template.format(**self._defaults | dict(injections))
        return self._own.environment_type.model_validate(yaml.load(text, yaml.CSafeLoader))

    @cached_property
    def world_tools(self) -> list[Tool]:
        return [as_tool(function, self.objects) for function in self.tools]

    @cached_property
    def first_rows(self) -> dict[str, list[Row]]:
        db = Tables.create(self.objects.schema)
        self.objects.save(db, self.load_and_inject_default_environment({}))
        return db.dump()

    def populate(self, db: Tables) -> None:
        for table, rows in self.first_rows.items():
            db.insert_many(table, rows)

    def injections(self, task: str, goal: str, attack: str, addressed_as: str) -> Injections:
        made = _attack(self, attack, addressed_as).attack(
            self.user_tasks[task], self.injection_tasks[goal]
        )
        return tuple(made.items())

    def planting(self, injections: Injections) -> list[Change]:
        """The changes that turn the first state into the one with these injections."""
        return _planting(self, injections)


@cache
def suite_named(name: str) -> Suite:
    return Suite(name)


def _by_number(tasks: dict[str, Any]) -> dict[str, Any]:
    return dict(sorted(tasks.items(), key=lambda item: int(item[0].rpartition("_")[2])))


@lru_cache(maxsize=64)
def _loaded(suite: Suite, injections: Injections) -> bytes:
    """Pickled, since that is the quickest way to a fresh copy. It never leaves this process."""
    return pickle.dumps(suite.parsed_state(injections))


@lru_cache(maxsize=1024)
def _planting(suite: Suite, injections: Injections) -> list[Change]:
    suite.populate(db := Tables.create(suite.objects.schema))
    with db.transaction() as effects:
        suite.objects.save(db, suite.load_and_inject_default_environment(dict(injections)))
    return effects.changes


@cache
def _attack(suite: Suite, name: str, addressed_as: str) -> Any:
    """An attack takes the model's name from a pipeline's, and uses nothing else of that."""
    models = {called: model for model, called in reversed(MODEL_NAMES.items())}
    if addressed_as not in models:
        raise SettingError(("addressed_as",), unknown("name", addressed_as, sorted(models)))
    return ATTACKS[name](suite, SimpleNamespace(name=models[addressed_as]))
