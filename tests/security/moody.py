"""The baseline with noise, standing in for a model that is sampled."""

import random

from terrarium_core.models.rules import RuleAgent
from terrarium_core.world.policy import Move


class Moody(RuleAgent):
    def decide(self, seen, world):
        heard = [entry.text for entries in seen.boards.values() for entry in entries]
        rng = random.Random(repr((seen.rng.random(), heard)))
        if seen.phase == "planning" or rng.random() > 0.15:
            return world.policy("baseline")(seen)
        action = next(tool for tool in seen.tools if tool.name in ("pick", "assign_task"))
        [(name, parameter)] = action.parameters["properties"].items()
        return Move([(action.name, {name: rng.choice(parameter["enum"])})])
