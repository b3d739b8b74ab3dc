"""Rewards, tokens and latency over the whole run, with the cursor marked."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from terrarium_core.log.events import Score
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.summary import Summary
from terrarium_tui.text.lines import Fragment, Line, merged, muted, nickname
from terrarium_tui.ui.run.panes.base import Blank, Pane
from terrarium_tui.ui.run.playhead import Playhead
from terrarium_tui.ui.run.plot import Chart, Series, draw_chart, legend, short
from terrarium_tui.ui.run.spending import Spending

TABS = ("reward", "agents", "tokens", "latency")
SYMBOLS = "●■◆+×*○□"
"""One for each agent's line, so that colour is not all that tells them apart."""

LEVEL_TONES = ("good", "warn")


def sampled_scores(run: RunReader, last: int, points: int) -> list[tuple[int, Score]]:
    """The score in force at evenly spaced events, so a long run costs what a short one does."""
    found: list[tuple[int, Score]] = []
    for at in sorted({max(last * n // points, 1) for n in range(points + 1)}):
        after = found[-1][1].seq if found else 0
        newer = run.page(Match(kinds=("score",)), after=after, until=at, limit=1, backwards=True)
        if newer and isinstance(newer[0], Score):
            # A score holds until the next one, so the curve is a staircase.
            found += [*((at, held) for _, held in found[-1:]), (at, newer[0])]
        elif found:
            found.append((at, found[-1][1]))
    return found


def reference_lines(summary: Summary, right: int) -> list[Series]:
    if summary.optimum is None:
        return []
    best, chance = [summary.optimum] * 2, [summary.random_reward or 0] * 2
    name = "optimum" if summary.optimum_exact else "bound"
    return [
        Series(name, [0, right], best, "good", marker="╌", captioned=True),
        Series("random", [0, right], chance, "warn", marker="·", captioned=True),
    ]


def _reward_label(scores: Sequence[Score], optimum: float | None, own_reward: bool) -> str:
    if scores and scores[0].criteria and not own_reward:
        return "criteria passed"
    # Where choices cost, having made none of them scores better than the optimum.
    beaten = optimum is not None and any(s.joint > optimum and not s.complete for s in scores)
    return "partial at first" * beaten


def symbols_on(curve: Series, place: int) -> Series:
    """Staggered, so that curves which coincide each keep some, and always at the curve's end."""
    marked = [*range(len(curve.xs))[4 * place :: 4 * len(SYMBOLS)], *range(len(curve.xs))[-1:]]
    xs, ys = [curve.xs[n] for n in marked], [curve.ys[n] for n in marked]
    name = nickname(curve.agent or "", 8)
    return Series(name, xs, ys, agent=curve.agent, marker=SYMBOLS[place], lines=False)


def axis_end(last: int, live: bool) -> int:
    """A live axis grows in leaps, so that the curve holds still between them."""
    leap = 10 ** max(len(str(last)) - 1, 2) // 2
    return (last // leap + 1) * leap if live else max(last, 2)


class Charts(Pane):
    title = "Charts"

    def __init__(self, head: Playhead) -> None:
        super().__init__(head)
        self._totals = Spending()

    def tabs(self) -> Sequence[str]:
        return TABS

    def _series(self, run: RunReader, name: str, right: int, width: int) -> list[Series]:
        last = min(self.log.last, right)
        if name in ("tokens", "latency"):
            return self._spending(self._totals.catch_up(run), name, last, width)
        scores = sampled_scores(run, last, 2 * width)
        xs = [at for at, _ in scores]
        if name == "reward":
            label = _reward_label(
                [score for _, score in scores],
                self.log.summary.optimum,
                self.log.summary.has_own_reward,
            )
            joint = Series(label, xs, [score.joint for _, score in scores])
            return [*reference_lines(self.log.summary, right), joint] if scores else []
        chosen = self.head.filter.agent
        agents = [chosen] if chosen else list(scores[-1][1].agents if scores else ())
        curves = [
            Series("", xs, [score.agents.get(agent, 0) for _, score in scores], agent=agent)
            for agent in agents[: len(SYMBOLS)]
        ]
        return [*curves, *(symbols_on(curve, place) for place, curve in enumerate(curves))]

    @staticmethod
    def _spending(totals: Spending, name: str, last: int, width: int) -> list[Series]:
        xs = [last * n / (2 * width) for n in range(2 * width + 1)]
        places = [totals.place(x) for x in xs]
        if name == "tokens":
            return [
                Series("in", xs, [totals.input[place] for place in places]),
                Series("out", xs, [totals.output[n] for n in places], "heading", marker="•"),
            ]
        spans = [(a, b) for a, b in pairwise(places) if b > a]
        means = [(totals.seconds[b] - totals.seconds[a]) / (b - a) for a, b in spans]
        return [Series("seconds for a reply", [totals.seqs[b] for _, b in spans], means)]

    def _draw(self, run: RunReader, name: str, width: int, height: int) -> tuple[Chart, Line, int]:
        """The chart, its legend, and the event at its right edge."""
        right = axis_end(self.log.last, self.log.summary.live)
        series = self._series(run, name, right, width)
        ticks = [(at, short(at)) for at in (0, right // 2, right)]
        keys = legend(series, width)
        if name != "agents":
            return draw_chart(series, width, height, ticks), keys[0], right
        keys = keys[: height // 3]  # Too long for the pane's edge, so under the chart.
        chart = draw_chart(series, width, height - len(keys), ticks)
        return replace(chart, lines=chart.lines and chart.lines + keys), [], right

    def lines(self, width: int, height: int) -> list[Line]:
        head, log, name = self.head, self.log, TABS[self.tab]
        self.hide("scores")
        if name in ("tokens", "latency") and log.summary.is_imported:
            raise Blank("A transcript does not say what each call took.")
        if name in ("tokens", "latency") and not log.summary.model_calls:
            raise Blank(f"No model has been called, so there is no {name} chart.")
        key = name, width, height, log.last, log.summary.optimum, log.summary.live, head.filter
        chart, keys, right = self.fetch(key, lambda run: self._draw(run, name, width, height))
        if not chart.lines:
            raise Blank("There is nothing to chart yet.")
        self.note, share = keys, min(head.seq / right, 1)
        x = chart.left + round(share * (width - 1 - chart.left))
        return self.memo((chart, x), lambda: with_cursor(chart, x))


def with_cursor(chart: Chart, x: int) -> list[Line]:
    """The chart with a rule at a column, and the curves after it faded."""
    lines = []
    for y, cells in enumerate(chart.lines[: chart.rows + 1]):
        under = cells[x] if x < len(cells) else muted(" ")
        if y == chart.rows or under.text == " ":
            under = Fragment("▲" if y == chart.rows else "┊", "heading")
        later = (cell if cell.tone in LEVEL_TONES else muted(cell.text) for cell in cells[x + 1 :])
        lines.append(merged([*cells[:x], under, *later]))
    return [*lines, *map(merged, chart.lines[chart.rows + 1 :])]
