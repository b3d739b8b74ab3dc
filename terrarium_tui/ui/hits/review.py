"""Going through what a scan said of each run, and agreeing or disagreeing.

Either is stored as the run's label of the scan's name, which is what ``scan`` compares with.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from terrarium_core.errors import InputError, TerrariumError, counted
from terrarium_core.log.annotations import LABEL, Label
from terrarium_core.log.findings import Finding, add_findings, read_findings
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Scanned
from terrarium_tui.text.annotations import agreement_text
from terrarium_tui.text.display import answer_text
from terrarium_tui.text.lines import Fragment, Line, bold, fitted, justified, muted
from terrarium_tui.text.listing import Listed
from terrarium_tui.ui.actions import Action
from terrarium_tui.ui.background import Latest
from terrarium_tui.ui.hits.evidence import Evidence, passages
from terrarium_tui.ui.hits.screen import HitsScreen
from terrarium_tui.ui.scrolling import LineList

Asked = tuple[str, str]
"""A scan's name, and the hash of its question. One name can have stood for several."""


def scans_among(runs: Sequence[Listed]) -> Counter[Asked]:
    """How many of the runs have each scan."""
    scans = (pair for each in runs for pair in (each.run.scans or {}).items())
    return Counter((name, scan.question) for name, scan in scans)


class _Stored(msgspec.Struct):
    """What a scan's finding says beside its answer."""

    reason: str = ""
    hits: list[int] = []
    asked: dict[str, object] = {}
    judge: str = ""


class _Case:
    def __init__(self, listed: Listed, name: str) -> None:
        self.listed, self.name = listed, name
        self.scan: Scanned = (listed.run.scans or {})[name]
        self.label = self.as_answer((listed.run.labelled or {}).get(name))

    def as_answer(self, value: object) -> Label | None:
        from terrarium_core.scanning.labels import as_answer

        scan = self.scan
        given = value is not None
        return (
            as_answer(value, scan.choices, scan.scale, any_number=not scan.rate) if given else None
        )

    def stored(self) -> _Stored:
        with RunReader(Path(self.listed.run.path)) as run:
            own = [each for each in read_findings(run, "scan") if each.name == self.name]
            return run.convert(own[-1].value, _Stored) if own else _Stored()

    def evidence(self) -> Evidence:
        try:
            stored = self.stored()
        except TerrariumError as error:
            return Evidence([Fragment(str(error), "bad")])
        ways = {"ask": "Question", "claim": "Claim", "match": "Pattern", "function": "Function"}
        opening = [
            muted(f"{ways[way]}: {stored.asked[way]}") for way in ways if way in stored.asked
        ]
        if stored.reason:
            opening.append(Fragment(f"{stored.judge}: " * bool(stored.judge) + stored.reason))
        if not stored.hits:
            opening.append(muted("It points to no event. Open the run to read it."))
        pattern = str(stored.asked.get("match") or "")
        return Evidence(opening, passages(self.listed.run.path, stored.hits, pattern))


class _Rows(LineList):
    def __init__(self, cases: list[_Case]) -> None:
        super().__init__()
        self.cases = cases

    def count(self) -> int:
        return len(self.cases)

    def header(self, width: int) -> list[Line]:
        return [[muted(f" {'the scan':<14}{'you':<16}run")]]

    def row(self, index: int, width: int) -> Line:
        case = self.cases[index]
        answer, label = case.scan.answer, case.label
        said = Fragment(answer_text(answer), "muted" if answer in ("no", None) else "accent")
        if label is None or answer is None:
            yours = muted("·" if label is None else answer_text(label))
        elif label == answer:
            yours = Fragment("✓ agree", "good")
        else:
            yours = Fragment(f"✗ {answer_text(label)}", "warn")
        return [*fitted([said], 14), *fitted([yours], 16), Fragment(case.listed.title)]


class ReviewScreen(HitsScreen):
    ACTIONS = [
        Action("review.agree", "y", "Agree with the scan, and go on", "agree"),
        Action("review.disagree", "n", "Disagree with the scan, and go on", "disagree"),
        Action("review.withdraw", "u", "Take your answer away", "undo"),
        Action("review.open", "enter", "Open the run at the evidence", "open"),
    ]

    def __init__(self, runs: Sequence[Listed], asked: Asked) -> None:
        name, question = asked
        cases = [_Case(each, name) for each in runs if name in (each.run.scans or {})]
        cases = [case for case in cases if case.scan.question == question]
        # Hits come first. The rest follow, since a scan can also be wrong by missing things.
        cases.sort(key=lambda c: (c.scan.answer is None, -(c.scan.value or 0), c.scan.choice or ""))
        self._rows = _Rows(cases)
        super().__init__(self._rows)
        self._scan, self._agreement = name, ""
        self._tally = Latest(self)

    @property
    def _case(self) -> _Case:
        return self._rows.cases[self._rows.cursor]

    def on_mount(self) -> None:
        self._refresh()

    def _refresh(self) -> None:
        cases = self._rows.cases
        rows = [(c.listed.run.id, c.label, c.scan.answer) for c in cases if c.label is not None]

        def figure() -> str:
            from terrarium_core.scanning.labels import agreement

            return f"agreement {agreement_text(agreement(self._scan, rows))}" if rows else ""

        def show(text: str) -> None:
            self._agreement = text
            self._bar.repaint()

        self._tally.ask(figure, show)
        self._rows.repaint()
        self.show_evidence()

    def headline(self, width: int) -> list[Line]:
        about = [bold(f" Scan: {self._scan}"), muted(f"  {counted(len(self._rows.cases), 'run')}")]
        return [justified(about, [Fragment(f" {self._agreement} ")], width)]

    def evidence(self) -> Callable[[], Evidence]:
        return self._case.evidence

    def _answer(self, label: Label | None) -> None:
        case = self._case
        add_findings(path := Path(case.listed.run.path), [Finding(LABEL, case.name, label)])
        with RunReader(path) as run:  # A label on one of its events may now speak for it.
            case.label = case.as_answer(run.annotations().of_the_run.get(case.name))
        self._rows.move_to(self._rows.cursor + (label is not None))
        self._refresh()

    def action_agree(self) -> None:
        if (answer := self._case.scan.answer) is None:
            self.action_disagree()
        else:
            self._answer(answer)

    def action_disagree(self) -> None:
        from terrarium_tui.ui.dialogs import Ask

        case, title = self._case, "What is the right answer?"
        answers = case.scan.choices or ["yes", "no"] * case.scan.rate
        others = [answer for answer in answers if answer != case.scan.answer]

        def number(typed: str) -> Label:
            if (label := case.as_answer(typed)) is None:
                ends = " from {} to {}".format(*case.scan.scale) if case.scan.scale else ""
                raise InputError(f"Type a number{ends}.")
            return label

        if len(others) == 1:
            self._answer(others[0])
        elif others:
            self.choose(title, [(answer, "", answer) for answer in others], self._answer)
        else:
            self.ask(Ask(title, number), self._answer)

    def action_withdraw(self) -> None:
        self._answer(None)

    def action_open(self) -> None:
        first = next(iter(self._case.stored().hits), None)
        self.lab.open_run(Path(self._case.listed.run.path), at=first)
