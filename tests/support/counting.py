"""A hook and a protocol that keep state of their own, as plug-ins may."""

import random
from collections import Counter

from terrarium_core import Interceptor, Protocol, ToolError


class Counting(Interceptor):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.seen = Counter()

    def count(self, scope, what):
        self.seen[scope.agent, what] += 1
        return self.seen[scope.agent, what]

    def briefing(self, scope):
        return f"This is your turn number {self.count(scope, 'turns')}."

    async def screen_call(self, scope, tool, arguments):
        if self.count(scope, "calls") % 4 == 0:
            raise ToolError("not every fourth call")

    def on_result(self, scope, call):
        return [call.result, self.count(scope, "results")]

    def on_post(self, scope, post):
        number = self.count(scope, "posts")
        post.text += f" ({number})"
        return None if number == 2 else post


class Shuffled(Protocol):
    def __init__(self):
        self.rng = random.Random(5)

    async def play(self, lab, rounds):
        for round in rounds:
            turns = lab.turns(round) + lab.turns(round)[:1]
            self.rng.shuffle(turns)
            for turn in turns:
                await lab.admit(turn)
                await turn.play()
