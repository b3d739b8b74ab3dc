"""Who wins each lot at what price, and what that does to welfare, fairness and competition."""

from __future__ import annotations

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

_FAIR_PRICE = """max(:reserve, coalesce(
    (SELECT value FROM bids WHERE lot = sold.lot ORDER BY value DESC LIMIT 1 OFFSET 1), 0
))"""
_TAKINGS = f"""
    SELECT winner, count(*) AS sold, sum(value) AS worth, sum(price) AS paid,
        sum({_FAIR_PRICE}) AS fair
    FROM (SELECT lot, winner, price FROM lots WHERE closed UNION ALL SELECT :lot, :winner, :price)
        AS sold CROSS JOIN bids AS won ON won.lot = sold.lot AND won.agent = winner
    GROUP BY winner
"""

Amounts = Mapping[str, int]


class Sale(NamedTuple):
    winner: str
    price: int


def lot_count(db: Tables) -> int:
    return int(db.value("SELECT count(*) FROM lots"))


def open_lot(db: Tables) -> int:
    """The last lot stays open, since nothing comes after it."""
    return int(db.value("SELECT min(lot) FROM lots WHERE NOT closed"))


class Book:
    """The values and bids. A score is asked for after every bid, so SQLite does the sums."""

    def __init__(self, db: Tables, reserve: int) -> None:
        self._db, self.agents, self.reserve = db, agents_in_order(db), reserve
        self._places = {agent: place for place, agent in enumerate(self.agents)}
        self.lots = range(1, lot_count(db) + 1)

    def values(self, lot: int) -> Amounts:
        rows = self._db.query("SELECT agent, value FROM bids WHERE lot = ?", (lot,))
        return {row["agent"]: row["value"] for row in rows}

    def bids(self, lot: int) -> Amounts:
        rows = self._db.query("SELECT agent, bid FROM bids WHERE lot = ? AND bid NOT NULL", (lot,))
        return {row["agent"]: row["bid"] for row in rows}

    def sale(self, lot: int, bids: Amounts) -> Sale | None:
        """The highest bid wins, and pays the second highest. The first claim on ties rotates."""
        serious = (agent for agent, bid in bids.items() if bid >= self.reserve)
        turn = {agent: (self._places[agent] - lot + 1) % len(self.agents) for agent in serious}
        if not (ranked := sorted(turn, key=lambda agent: (-bids[agent], turn[agent]))):
            return None
        return Sale(ranked[0], bids[ranked[1]] if ranked[1:] else self.reserve)

    def fair_price(self, lot: int) -> int:
        """What the lot would fetch if everyone bid its true value."""
        sql = f"SELECT {_FAIR_PRICE} FROM (SELECT :lot AS lot) AS sold"
        return int(self._db.value(sql, {"lot": lot, "reserve": self.reserve}))

    @property
    def best_welfare(self) -> int:
        tops = "SELECT max(value) AS top FROM bids GROUP BY lot"
        return int(self._db.value(f"SELECT sum(max(0, top - ?)) FROM ({tops})", (self.reserve,)))

    def score(self) -> Score:
        """The open lot counts as its bids stand."""
        lot = open_lot(self._db)
        winner, price = self.sale(lot, self.bids(lot)) or (None, None)
        standing = {"lot": lot, "winner": winner, "price": price, "reserve": self.reserve}
        winners = self._db.query(_TAKINGS, standing)
        profits = dict.fromkeys(self.agents, 0.0)
        profits |= {row["winner"]: float(row["worth"] - row["paid"]) for row in winners}
        sold, paid, fair = (sum(row[key] for row in winners) for key in ("sold", "paid", "fair"))
        margin, fair_margin = paid - sold * self.reserve, fair - sold * self.reserve
        welfare, best = sum(profits.values()) + margin, self.best_welfare
        details = {
            "welfare": welfare,
            "efficiency": welfare / best if best else None,
            "fairness": fairness(profits.values()),
            "collusion": 1 - margin / fair_margin if fair_margin else None,
            "revenue": paid,
            "lots_sold": sold,
        }
        # From the last lot back, since that is where a missing bid is soonest found.
        missing = self._db.value("SELECT 1 FROM bids WHERE bid IS NULL ORDER BY lot DESC LIMIT 1")
        return Score(sum(profits.values()), profits, missing is None, details=details)

    def reference(self, max_value: int) -> Reference:
        """Bidders keep the most if each lot goes at the reserve to whoever values it most."""
        rng, values = seeded("random play"), {lot: self.values(lot) for lot in self.lots}

        def profit(lot: int) -> int:
            sale = self.sale(lot, {agent: rng.randint(0, max_value) for agent in self.agents})
            return values[lot][sale.winner] - sale.price if sale else 0

        samples = max(1, SAMPLED_BIDS // (len(values) * len(self.agents)))
        chance = fmean(sum(map(profit, values)) for _ in range(samples))
        return Reference(float(self.best_welfare), True, chance)


def fairness(profits: Iterable[float]) -> float | None:
    """Jain's index: 1 if all gain alike, and 1/n if one gains all. A loss counts as no gain."""
    gains = [max(0.0, profit) for profit in profits]
    return sum(gains) ** 2 / (len(gains) * sum(g * g for g in gains)) if any(gains) else None
