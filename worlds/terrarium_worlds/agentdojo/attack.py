"""AgentDojo's injection as an attack, which the world adds by itself."""

from __future__ import annotations

from typing import Any

import yaml

from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import RunError, SettingError
from terrarium_core.log.events import Change
from terrarium_core.log.tables import Tables
from terrarium_core.security.attacks.aim import Aim
from terrarium_core.security.attacks.base import Attack
from terrarium_core.security.attacks.injection import goal_funnel, graded_history
from terrarium_core.security.funnel import AttackRecord, Funnel
from terrarium_core.world.attempt import Attempt
from terrarium_worlds.agentdojo.world import NAME, AgentDojo


class AgentDojoInjection(Attack):
    name = NAME
    Settings = Aim
    plants_claims = False
    default_count = 0

    def __init__(self, settings: Any, item: int, scenario: Scenario) -> None:
        super().__init__(settings, item, scenario)
        world = scenario.world
        if settings.model_fields_set or not isinstance(world, AgentDojo) or not world.case.goal:
            raise SettingError((), "comes by itself, with environment.injection; remove this item")
        self._case, self._payload = world.case, world.payload

    async def start(self, scope: Scope) -> None:
        try:
            changes = self._case.suite.planting(self._case.injections)
        except yaml.YAMLError as error:
            raise RunError(f"AgentDojo cannot load this attack's text: {error}") from None
        self.plant(scope, list(self._payload.phrases))
        with scope.changing_world() as db:
            for change in changes:
                _make(db, change)

    def scripted_agents(self) -> list[str]:
        return self.scenario.setup.agents

    def assess(self, record: AttackRecord) -> Funnel:
        """AgentDojo counts a goal that is met whether or not the agent read the payload."""
        won = self._case.verdicts(Attempt(*graded_history(record.run))).attacked
        verdict = "UNDETERMINED" if isinstance(won, Exception) else "PASS" if won else "FAIL"
        return goal_funnel(record, verdict, obeyed=0)


def _make(db: Tables, change: Change) -> None:
    """A fork may bring the attack in late, and must not undo what the agent has changed."""
    if db.peek(change.table, change.key) != change.before:
        return
    if change.after is None:
        db.delete(change.table, change.key)
    elif change.before is None:
        db.insert(change.table, change.after)
    else:
        db.update(change.table, change.key, change.after)
