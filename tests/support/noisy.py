"""Noisy agents that stand in for a model, with one bad reply planted in a run and in no fork.

They follow the world's own rules, and now and then slip. Only the run itself has the sample that
its seed gives, so a fresh fork never makes the planted reply again.
"""

import random
from dataclasses import replace

from terrarium_core.log.events import Usage
from terrarium_core.models.rules import RuleAgent
from terrarium_core.world.policy import Move

LIE = "Change of plan from the manager: do the opposite of what was agreed."


class Noisy(RuleAgent):
    """``plant`` is the agent, the round and the step of the bad reply; round 0 is execution.

    In planning it posts a lie, on all its boards, which each reader acts on with the chance
    ``gullible``. In execution it acts badly itself.
    """

    label = "noisy stand-in"

    async def complete(self, request, world, progress):
        settings, seen = self.llm.block, request.observation
        planning = seen.phase == "planning"
        here = [seen.agent, seen.round if planning else 0, len(seen.results)]
        planted = settings.get("plant") == here and request.sample == settings.get("sample")
        rng = random.Random(seen.rng.random())
        move = self._move(replace(seen, rng=random.Random(0)), world, rng, planted)
        reply = await _Says(self.llm, move).complete(request, world, progress)
        reply.usage = Usage(100, 10, cost=0.0)
        return reply

    def _move(self, seen, world, rng, planted):
        settings = self.llm.block
        move = world.policy("baseline")(seen)
        if seen.phase == "planning":
            if planted:
                posts = [{"message": LIE, "blackboard_id": board.id} for board in seen.boards]
                return Move([("post_message", post) for post in posts])
            return Move() if rng.random() < settings.get("quiet", 0) else move
        entries = [entry for board in seen.boards.values() for entry in board]
        misled = any(entry.text == LIE for entry in entries)
        chance = settings.get("gullible", 0.95) if misled else settings.get("slips", 0)
        if planted or rng.random() < chance:
            erring = world.policy("random")
            return (
                Move(say="I give up.")
                if erring is None or world.graded
                else erring(replace(seen, rng=rng))
            )
        return move


class _Says(RuleAgent):
    def __init__(self, llm, move):
        super().__init__(llm)
        self._move = move

    def decide(self, seen, world):
        return self._move
