"""What the command and the lab say of a search for the cause."""

from __future__ import annotations

from typing import TYPE_CHECKING

from terrarium_tui.text.display import money, number
from terrarium_tui.text.names import run_title

if TYPE_CHECKING:
    from terrarium_core.blame.case import Case


def forecast_text(case: Case) -> str:
    """What is to be explained, and what that is likely to cost."""
    opening = f"Explaining {case.metric} = {number(case.value)} in {run_title(case.run)}."
    if case.is_fine or not case.likely_calls:
        return f"{opening} It takes no model calls."
    paid, calls = case.run.paid, case.likely_calls
    likely = f"about {calls:,} model calls"
    if paid.model_calls:
        share, cost = calls / paid.model_calls, paid.usage.cost
        price = "price unknown" if cost is None else money(cost * share)
        likely += f" ({round(paid.usage.tokens * share):,} tokens, {price})"
    budget = case.simulation.budget
    limits = [f"{case.max_calls:,} calls"]
    limits += [f"{budget.tokens:,} tokens"] if budget.tokens else []
    limits += [money(budget.cost)] if budget.cost else []
    return f"{opening} It is likely to take {likely}, and stops at {' or '.join(limits)}."
