"""Mixed-integer programs, solved by HiGHS within a limit on work."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterable
from typing import Any

from terrarium_core.world.base import Reference

MAX_LINEAR_TERMS = 250_000
"""A larger program is not even built."""

MAX_INTEGER_TERMS = 40_000
"""Of a larger program only the linear relaxation is solved."""

MAX_NODES = 2_000
MAX_SIMPLEX_ITERATIONS = 4_000

MAX_CPU_SECONDS = 1.5
"""HiGHS counts no work within a node. This is the thread's own time, which load does not use up."""

TOLERANCE = 1e-6

OPTIONS: dict[str, bool | int | float] = {
    "output_flag": False,
    "threads": 1,
    "simplex_iteration_limit": MAX_SIMPLEX_ITERATIONS,
    "mip_max_nodes": MAX_NODES,
    "mip_rel_gap": 0.0,
    # On programs like ours these cost more than they save, and most cannot be interrupted.
    "mip_allow_restart": False,
    "mip_pscost_minreliable": 0,
    "mip_heuristic_run_feasibility_jump": False,
    "mip_heuristic_run_rins": False,
    "mip_heuristic_run_rens": False,
    "mip_heuristic_run_root_reduced_cost": False,
}
PRIMAL_SIMPLEX = {"simplex_strategy": 4, "simplex_iteration_limit": 2 * MAX_SIMPLEX_ITERATIONS}
"""For an assignment it needs far fewer steps than the default, and they are cheap."""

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

        branching = any(self._whole) and len(self._columns) <= MAX_INTEGER_TERMS
        highs = highspy.Highs()  # type: ignore[no-untyped-call]
        for name, value in (OPTIONS if any(self._whole) else OPTIONS | PRIMAL_SIMPLEX).items():
            highs.setOptionValue(name, value)
        deadline = time.thread_time() + MAX_CPU_SECONDS
        highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(time.thread_time() > deadline))
        highs.passModel(self._model(highspy, branching))
        highs.run()
        status, info, known = highs.getModelStatus(), highs.getInfo(), highspy.HighsModelStatus
        if status == known.kOptimal:
            return info.objective_function_value, self._is_real(highs.getSolution().col_value)
        stopped = branching and status in (known.kSolutionLimit, known.kInterrupt)
        return (info.mip_dual_bound if stopped else math.inf), False

    def _model(self, highspy: Any, branching: bool) -> Any:
        model = highspy.HighsLp()
        model.sense_, model.offset_ = highspy.ObjSense.kMaximize, self.constant
        model.num_col_, model.num_row_ = len(self._gains), len(self._floors)
        model.col_cost_, model.col_upper_ = self._gains, self._tops
        model.col_lower_ = [0.0] * len(self._gains)
        model.row_lower_, model.row_upper_ = self._floors, self._ceilings
        matrix = model.a_matrix_
        matrix.format_ = highspy.MatrixFormat.kRowwise
        matrix.start_, matrix.index_, matrix.value_ = self._starts, self._columns, self._weights
        if branching:
            model.integrality_ = [highspy.HighsVarType(int(flag)) for flag in self._whole]
        return model

    def _is_real(self, values: list[float]) -> bool:
        """Whether a solution is one that agents could play."""
        binary = (value for value, whole in zip(values, self._whole, strict=True) if whole)
        split = any(min(value, 1 - value) > TOLERANCE for value in binary)
        return not split and all(values[variable] < 0.5 for variable in self.loopholes)


def times(weight: float, variables: Iterable[int]) -> Terms:
    return ((variable, weight) for variable in variables)


def solve(
    build: Callable[[Program], None], *, bound: float, random_mean: float, whole: bool = False
) -> Reference:
    """The optimum, or ``bound`` if none better is found. ``whole`` means integer rewards."""
    program = Program()
    try:
        build(program)
        best, exact = program.maximum()
    except _TooLarge:
        best, exact = bound, False
    best = min(best, bound)
    return Reference(float(math.floor(best + TOLERANCE)) if whole else best, exact, random_mean)
