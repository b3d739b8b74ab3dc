"""What a run or a sweep has spent, against its budget."""

from __future__ import annotations

from dataclasses import dataclass, field

from terrarium_core.config.schema import Budget
from terrarium_core.errors import Halt
from terrarium_core.log.events import Usage


@dataclass
class Spending:
    """Calls in flight when a limit is reached are still kept, so a total can end a little over."""

    budget: Budget
    calls: int = 0
    usage: Usage = field(default_factory=lambda: Usage(cost=0.0))
    seconds: float = 0.0
    """Working time. Whoever keeps the clock leaves out pauses and back-off."""

    def add(self, usage: Usage) -> None:
        self.calls += 1
        self.usage += usage

    def check(self) -> None:
        budget, cost = self.budget, self.usage.cost
        if budget.tokens is not None and self.usage.tokens >= budget.tokens:
            raise Halt(f"the budget of {budget.tokens:,} tokens is spent")
        self.check_time()
        if budget.cost is not None and cost is None:
            raise Halt("the cost budget cannot be kept, because the model's price is unknown")
        if budget.cost is not None and cost is not None and cost >= budget.cost:
            raise Halt(f"the budget of ${budget.cost:g} is spent")

    def check_time(self) -> None:
        if self.budget.seconds is not None and self.seconds >= self.budget.seconds:
            raise Halt(f"the budget of {self.budget.seconds:g} seconds is spent")
