"""A gate's result as text, as a Markdown summary and as JUnit XML."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from terrarium_core.analysis.estimates import Estimate
from terrarium_core.errors import counted
from terrarium_core.gating.result import WORSE, Check, Gate, Status
from terrarium_tui.reports.typeset import markdown, markdown_text
from terrarium_tui.reports.worded import Worded
from terrarium_tui.text.display import display
from terrarium_tui.text.figures import estimate_text, metric_name, size_text

TASKS_SHOWN = 40
MARKS = dict.fromkeys(get_args(Status), "?") | dict.fromkeys(WORSE, "✗")
MARKS |= {"passed": "✓", "skipped": "–"}


def _line(text: str) -> str:
    """XML cannot hold the last two code points of a plane, even escaped."""
    return re.sub("[\ufffe\uffff]", "\ufffd", display(text, 500, one_line=True))


def headline(gate: Gate) -> str:
    word = "passed" if gate.ok else "failed" if gate.worse else "failed, as it cannot tell"
    tally = Counter(check.status for check in gate.checks)
    parts = [f"{tally[status]:,} {status}" for status in get_args(Status) if tally[status]]
    return f"The gate {word}. {counted(len(gate.checks), 'check')}: {', '.join(parts)}."


def _subject(check: Check) -> str:
    family, _, name = check.metric.partition(".")
    metric = f"criterion {name}" if family == "criterion" else metric_name(check.metric)
    return " ".join(filter(None, [metric, check.bar])) or "comparable"


def _figure(estimate: Estimate | None) -> str:
    return f"{estimate_text(estimate)} {size_text(estimate)}" if estimate else ""


def _finding(check: Check) -> str:
    figures = " → ".join(filter(None, map(_figure, (check.old, check.new))))
    if check.metric and not figures:
        return f"in {_subject(check)}"
    return figures and f"{_subject(check)}: {figures}"


def _remarkable(gate: Gate) -> list[list[Check]]:
    """By task, worst first. A bar is shown even when it is cleared."""
    by_task = defaultdict(list)
    for check in sorted(gate.checks, key=lambda check: get_args(Status).index(check.status)):
        if check.status != "passed" or check.bar:
            by_task[check.task, check.status].append(check)
    return list(by_task.values())


def _details(checks: list[Check]) -> list[str]:
    lines = [
        *(c.reason for c in checks[:1]),
        *(x for c in checks for x in (_finding(c), c.evidence)),
    ]
    return [_line(line) for line in dict.fromkeys(lines) if line]


def _command(checks: list[Check]) -> str:
    return next((display(check.diff, one_line=True) for check in checks if check.diff), "")


def gate_text(gate: Gate) -> str:
    groups, parts = _remarkable(gate), [headline(gate)]
    for checks in groups[:TASKS_SHOWN]:
        title = f"{MARKS[checks[0].status]} {_line(checks[0].task)}: {checks[0].status}"
        parts.append("\n    ".join(filter(None, [title, *_details(checks), _command(checks)])))
    if len(groups) > TASKS_SHOWN:
        parts.append(f"{len(groups) - TASKS_SHOWN:,} more are in --json, --junit and --markdown.")
    return "\n\n".join([*parts, *gate.notes])


def gate_markdown(gate: Gate) -> str:
    parts = [f"### {markdown_text(headline(gate))}"]
    for checks in _remarkable(gate):
        first = checks[0]
        parts.append(f"#### {MARKS[first.status]} {markdown_text(first.task)}: {first.status}")
        parts.append("\n\n".join(map(markdown_text, _details(checks))))
        if command := _command(checks):
            parts.append(f"    {command}")
    rows = [
        (f"{MARKS[c.status]} {c.status}", c.task, _subject(c), _figure(c.old), _figure(c.new))
        for c in gate.checks
        if c.status != "passed" or not c.metric.startswith("criterion.")
    ]
    table = markdown(Worded(("", "task", "check", "old", "new"), list(rows)))
    return "\n\n".join(filter(None, [*parts, *map(markdown_text, gate.notes), table]))


def gate_junit(gate: Gate) -> str:
    """What got worse is a failure, and what cannot be told is an error."""
    suite = Element("testsuite", name="terrarium-tui gate", tests=str(len(gate.checks)))
    for check in gate.checks:
        case = SubElement(
            suite, "testcase", classname=_line(check.task), name=_line(_subject(check))
        )
        lines = list(filter(None, [*_details([check]), _line(_command([check]))]))
        if check.status == "passed":
            SubElement(case, "system-out").text = "\n".join(lines)
            continue
        tag = "skipped" if check.ok else "failure" if check.status in WORSE else "error"
        message = ": ".join([check.status, *lines[:1]])
        SubElement(case, tag, message=message).text = "\n".join(lines)
    for name, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
        suite.set(name, str(len(suite.findall(f"testcase/{tag}"))))
    SubElement(suite, "system-out").text = "\n".join(gate.notes)
    (root := Element("testsuites")).append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'
