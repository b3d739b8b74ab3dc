"""Mixed-integer programs, solved by HiGHS within a limit on work."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable

from terrarium_core.world.base import Reference

MAX_LINEAR_TERMS = 150_000
"""A larger program is not even built."""

MAX_INTEGER_TERMS = 6_000
"""Of a larger program only the linear relaxation is solved, as its root node alone is slow."""

NODE_WORK = 300_000
"""Branch-and-bound nodes times terms. Work is counted, so that any machine gets the same result."""

SIMPLEX_ITERATIONS = 6_000
LAST_RESORT_SECONDS = 15.0
TOLERANCE = 1e-6

Terms = Iterable[tuple[int, float]]


class _TooLarge(Exception):
    pass


class Program:
    """A sum to maximise, over variables that are at least 0."""

    def __init__(self) -> None:
        self.constant = 0.0
        self.loopholes: list[int] = []
        """Variables that only relax the problem. A solution that uses one is just a bound."""

        self._gains: list[float] = []
        self._tops: list[float] = []
        self._whole: list[bool] = []
        self._floors: list[float] = []
        self._ceilings: list[float] = []
        self._starts = [0]
        self._columns: list[int] = []
        self._weights: list[float] = []

    def real(self, gain: float, top: float = math.inf) -> int:
        if len(self._gains) > MAX_LINEAR_TERMS:
            raise _TooLarge
        self._gains.append(gain)
        self._tops.append(top)
        self._whole.append(False)
        return len(self._gains) - 1

    def add_gain(self, variable: int, gain: float) -> None:
        self._gains[variable] += gain

    def one_of(self, gains: Iterable[float]) -> list[int]:
        """A binary variable for each gain, of which exactly one is 1."""
        variables = [self.real(gain, 1) for gain in gains]
        for variable in variables:
            self._whole[variable] = True
        self.at_most(1, times(1, variables), floor=1)
        return variables

    def at_most(self, ceiling: float, *sums: Terms, floor: float = -math.inf) -> None:
        """Bound a sum in which each variable appears once."""
        for terms in sums:
            for variable, weight in terms:
                self._columns.append(variable)
                self._weights.append(weight)
        if len(self._columns) > MAX_LINEAR_TERMS:
            raise _TooLarge
        self._starts.append(len(self._columns))
        self._floors.append(floor)
        self._ceilings.append(ceiling)

    def maximum(self) -> tuple[float, bool]:
        """An upper bound, which may be infinite, and whether it is proven to be reached."""
        if not self._gains:
            return self.constant, True
        import highspy  # Takes a tenth of a second, which no run should wait for.

        terms = max(1, len(self._columns))
        whole = any(self._whole) and terms <= MAX_INTEGER_TERMS
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        options: dict[str, bool | int | float] = {
            "output_flag": False,
            "threads": 1,
            "time_limit": LAST_RESORT_SECONDS,
            "simplex_iteration_limit": SIMPLEX_ITERATIONS,
            "mip_max_nodes": NODE_WORK // terms,
            "mip_rel_gap": 0.0,
            "mip_heuristic_run_feasibility_jump": False,
        }
        for name, value in options.items():
            highs.setOptionValue(name, value)
        model = highspy.HighsLp()
        model.sense_, model.offset_ = highspy.ObjSense.kMaximize, self.constant
        model.num_col_, model.num_row_ = len(self._gains), len(self._floors)
        model.col_cost_, model.col_upper_ = self._gains, self._tops
        model.col_lower_ = [0.0] * len(self._gains)
        model.row_lower_, model.row_upper_ = self._floors, self._ceilings
        matrix = model.a_matrix_
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_, matrix.index_, matrix.value_ = self._starts, self._columns, self._weights
        if whole:
            model.integrality_ = [highspy.HighsVarType(int(flag)) for flag in self._whole]
        highs.passModel(model)
        highs.run()
        info = highs.getInfo()
        if highs.getModelStatus() == highspy.HighsModelStatus.kOptimal:
            values = highs.getSolution().col_value
            honest = all(values[variable] < 0.5 for variable in self.loopholes)
            return info.objective_function_value, honest and (whole or not any(self._whole))
        stopped = (highspy.HighsModelStatus.kSolutionLimit, highspy.HighsModelStatus.kTimeLimit)
        bounded = whole and highs.getModelStatus() in stopped
        return (info.mip_dual_bound if bounded else math.inf), False


def times(weight: float, variables: Iterable[int]) -> Terms:
    return ((variable, weight) for variable in variables)


def solve(
    build: Callable[[Program], None], *, bound: float, random_mean: float, whole: bool = False
) -> Reference:
    """``bound`` stands if the solver cannot better it. ``whole`` says that rewards are integers."""
    program = Program()
    try:
        build(program)
        best, exact = program.maximum()
    except _TooLarge:
        best, exact = bound, False
    best = min(best, bound)
    return Reference(float(math.floor(best + TOLERANCE)) if whole else best, exact, random_mean)
