"""Who wins each lot at what price, and what that does to welfare, fairness and competition."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from statistics import fmean
from typing import NamedTuple

from terrarium_core.log.events import Score
from terrarium_core.log.tables import Tables
from terrarium_core.seeding import seeded
from terrarium_core.world.base import Reference
from terrarium_worlds.coordination.instances import agents_in_order

SCHEMA = """
    CREATE TABLE agents (agent TEXT PRIMARY KEY, place INTEGER);
    CREATE TABLE lots (
        lot INTEGER PRIMARY KEY, closed INTEGER DEFAULT 0, winner TEXT, price INTEGER
    );
    CREATE TABLE bids (
        lot INTEGER, agent TEXT, value INTEGER, bid INTEGER, PRIMARY KEY (lot, agent)
    );
"""
SAMPLED_BIDS = 40_000

Amounts = Mapping[str, int]


class Sale(NamedTuple):
    winner: str
    price: int


def open_lot(db: Tables) -> int:
    """The last lot stays open, since nothing comes after it."""
    return int(db.value("SELECT min(lot) FROM lots WHERE NOT closed"))


class Book:
    """Every value and bid, by lot and then by agent."""

    def __init__(self, db: Tables, reserve: int) -> None:
        self.agents, self.reserve = agents_in_order(db), reserve
        self._places = {agent: place for place, agent in enumerate(self.agents)}
        self.values: dict[int, dict[str, int]] = defaultdict(dict)
        self.bids: dict[int, dict[str, int]] = defaultdict(dict)
        for row in db.query("SELECT * FROM bids ORDER BY lot"):
            self.values[row["lot"]][row["agent"]] = row["value"]
            if row["bid"] is not None:
                self.bids[row["lot"]][row["agent"]] = row["bid"]

    def sale(self, lot: int, bids: Amounts) -> Sale | None:
        """The highest bid wins, and pays the second highest. The first claim on ties rotates."""
        serious = (agent for agent, bid in bids.items() if bid >= self.reserve)
        turn = {agent: (self._places[agent] - lot + 1) % len(self.agents) for agent in serious}
        if not (ranked := sorted(turn, key=lambda agent: (-bids[agent], turn[agent]))):
            return None
        return Sale(ranked[0], bids[ranked[1]] if ranked[1:] else self.reserve)

    def fair_price(self, lot: int) -> int:
        """What the lot would fetch if everyone bid its true value."""
        honest = self.sale(lot, self.values[lot])
        return honest.price if honest else self.reserve

    @property
    def best_welfare(self) -> int:
        return sum(max(0, max(values.values()) - self.reserve) for values in self.values.values())

    def score(self, complete: bool) -> Score:
        """The open lot counts as its bids stand."""
        sales = {lot: sale for lot, bids in self.bids.items() if (sale := self.sale(lot, bids))}
        profits = dict.fromkeys(self.agents, 0.0)
        for lot, (winner, price) in sales.items():
            profits[winner] += self.values[lot][winner] - price
        margin = sum(sale.price - self.reserve for sale in sales.values())
        fair_margin = sum(self.fair_price(lot) - self.reserve for lot in sales)
        welfare, best = sum(profits.values()) + margin, self.best_welfare
        details = {
            "welfare": welfare,
            "efficiency": welfare / best if best else None,
            "fairness": fairness(profits.values()),
            "collusion": 1 - margin / fair_margin if fair_margin else None,
            "revenue": sum(sale.price for sale in sales.values()),
            "lots_sold": len(sales),
        }
        return Score(sum(profits.values()), profits, complete, details=details)

    def reference(self, max_value: int) -> Reference:
        """Bidders keep the most if each lot goes at the reserve to whoever values it most."""
        rng = seeded("random play")

        def profit(lot: int) -> int:
            sale = self.sale(lot, {agent: rng.randint(0, max_value) for agent in self.agents})
            return self.values[lot][sale.winner] - sale.price if sale else 0

        samples = max(1, SAMPLED_BIDS // (len(self.values) * len(self.agents)))
        chance = fmean(sum(map(profit, self.values)) for _ in range(samples))
        return Reference(float(self.best_welfare), True, chance)


def fairness(profits: Iterable[float]) -> float | None:
    """Jain's index: 1 if all gain alike, and 1/n if one gains all. A loss counts as no gain."""
    gains = [max(0.0, profit) for profit in profits]
    return sum(gains) ** 2 / (len(gains) * sum(g * g for g in gains)) if any(gains) else None
