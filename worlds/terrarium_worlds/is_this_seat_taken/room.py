"""The floor plan, and how comfortable a seat is."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

Plan = Sequence[Sequence[str]]
"""The role of each seat, row by row."""

Wishes = Mapping[str, Any]
"""``likes`` and ``dislikes`` of roles, agents wanted ``near`` and ``far``, and ``alone``."""

TRAITS = ("loudness", "scent", "talkativeness")
COLUMNS = {"bus": 2, "cinema": 5, "wedding": 4, "taxi": 3, "airplane": 6, "default": 4}


def role_at(scenario: str, row: int, col: int, rows: int, cols: int) -> str:
    at_side = col in (0, cols - 1)
    by_row = "front" if row == 0 else "back" if row == rows - 1 else "middle"
    match scenario:
        case "bus":
            return "window" if col == 0 else "aisle" if at_side else "middle"
        case "cinema":
            return "window" if at_side else "aisle" if col in (1, cols - 2) else by_row
        case "wedding":
            return "edge" if at_side or by_row != "middle" else "table_center"
        case "taxi":
            return by_row
        case "airplane" if not at_side and col in ((cols - 1) // 2, cols // 2):
            return "aisle"
    return "window" if at_side else "middle"


def seat_name(row: int, col: int) -> str:
    return f"seat_{row + 1}_{col + 1}"


class Room:
    """The seats by name. Diagonal ones are not neighbours."""

    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self._places = {
            seat_name(row, col): (row, col)
            for row, roles in enumerate(plan)
            for col in range(len(roles))
        }
        self.roles = {seat: plan[row][col] for seat, (row, col) in self._places.items()}

    def beside(self, seat: str | None) -> list[str]:
        if seat not in self._places:
            return []
        row, col = self._places[seat]
        around = ((row - 1, col), (row, col - 1), (row, col + 1), (row + 1, col))
        return [name for place in around if (name := seat_name(*place)) in self.roles]

    def neighbours(self, seat: str | None, sitting: Mapping[str, str]) -> list[str]:
        """``sitting`` has the agent in each seat that is taken."""
        return [sitting[each] for each in self.beside(seat) if each in sitting]

    def comfort(self, wishes: Wishes, seat: str | None, sitting: Mapping[str, str]) -> int:
        """What a seat and its neighbours are worth, but for their traits. Standing is worth 0."""
        if seat is None:
            return 0
        neighbours = self.neighbours(seat, sitting)
        solitude = wishes["alone"] * (-1 if neighbours else 1)
        company = sum(regard(wishes, other) for other in neighbours)
        return int(liking(wishes, self.roles[seat]) + solitude + company)


def liking(wishes: Wishes, role: str) -> int:
    return (role in wishes["likes"]) - (role in wishes["dislikes"])


def regard(wishes: Wishes, other: str) -> int:
    return (other in wishes["near"]) - (other in wishes["far"])


def irritation(tolerance: float, traits: Mapping[str, float]) -> int:
    return sum(traits[trait] > tolerance for trait in TRAITS)
