"""The hard suite: task families whose names, amounts, dates and answers are drawn from the seed.

Each draws its cases' facts independently, and works out the answer by its own written procedure.
So no row is planted, and nothing about one tells whether it matters.
"""

from terrarium_core.world.base import Family
from terrarium_worlds.office.families import (
    bank_statement,
    batch_recall,
    credit_control,
    duplicate_customers,
    expense_claims,
    interviews,
    order_desk,
    outage_credits,
    retention,
    returns,
)

FAMILIES: dict[str, Family] = {
    module.__name__.rpartition(".")[2]: module.draw
    for module in (
        returns, bank_statement, duplicate_customers, interviews, retention, credit_control,
        order_desk, expense_claims, batch_recall, outage_credits,
    )
}  # fmt: skip
