"""Each event in one line. Every kind has a glyph and a word, so none rests on colour."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import msgspec

from terrarium_core.errors import counted
from terrarium_core.log.events import (
    DIALOGUE,
    Answer,
    Attack,
    BoardEntry,
    BoardOpened,
    Change,
    Defence,
    End,
    Event,
    Fault,
    Forked,
    ModelReply,
    ModelRequest,
    Notice,
    ProgramStep,
    RoundStarted,
    Score,
    Start,
    ToolCall,
    TurnStarted,
    Unknown,
    Verdict,
    overall_verdict,
)
from terrarium_core.log.summary import Status, Summary
from terrarium_core.world.picture import Tone
from terrarium_tui.text.display import answer_text, number
from terrarium_tui.text.lines import Fragment, Line, bold, clip, compact, muted

if TYPE_CHECKING:
    from terrarium_core.log.findings import Finding

BRIEF = 120

VERDICTS: dict[Verdict, Fragment] = {
    "PASS": bold("✓ PASS", "good"),
    "FAIL": bold("✗ FAIL", "bad"),
    "UNDETERMINED": bold("? UNDETERMINED", "warn"),
}

STATUSES: dict[Status, Fragment] = {
    "running": Fragment("● running", "good"),
    "paused": Fragment("‖ paused", "warn"),
    "finished": Fragment("✓ finished", "muted"),
    "stopped": Fragment("■ stopped", "warn"),
    "interrupted": Fragment("! interrupted", "bad"),
    "failed": Fragment("✗ failed", "bad"),
}


def brief(value: Any) -> str:
    return clip(compact(value), BRIEF)


def fields(values: dict[str, Any] | str) -> str:
    if isinstance(values, str):
        return brief(values)
    return clip(" ".join(f"{name}={brief(value)}" for name, value in values.items()), 2 * BRIEF)


def gist(result: Any) -> str:
    """A tool's result in a line."""
    if isinstance(result, list):
        return f"{counted(len(result), 'item')}: {gist(result[0])}" if result else "nothing"
    return fields(result) if isinstance(result, dict) else brief(result)


def round_name(round: RoundStarted) -> str:
    numbered = round.base == "planning" or round.round > 1 or round.phase == DIALOGUE
    name = f"{round.phase} {round.round}" if numbered else round.phase
    return f"iteration {round.iteration}, {name}" if round.iteration > 1 else name


def row_name(table: str, key: Sequence[Any]) -> str:
    return f"{table}[{', '.join(map(brief, key))}]" if key else table


def change_mark(change: Change) -> Fragment:
    if change.before is None:
        return bold("+", "good")
    return bold("-", "bad") if change.after is None else bold("~", "warn")


def changed_columns(change: Change) -> list[str]:
    before, after = change.before, change.after
    if before is None or after is None:
        return list(before or after or ())
    return [column for column in after if before.get(column) != after[column]]


def cell_text(value: Any) -> str:
    return "∅" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)


def change_text(change: Change) -> str:
    before, after = change.before, change.after
    if before is None or after is None:
        return fields(after) if after else "deleted"
    return ", ".join(
        f"{column} {brief(cell_text(before.get(column)))} → {brief(cell_text(after[column]))}"
        for column in changed_columns(change)
    )


def standing(score: Score) -> str:
    if not score.criteria:
        return f"joint reward {number(score.joint)}"
    passed = sum(criterion.verdict == "PASS" for criterion in score.criteria)
    return f"{passed} of {len(score.criteria)} pass"


def score_tone(run: Summary) -> Tone:
    """Green is for a pass alone. A reward is red if it is below random play, or was breached."""
    if run.breached or (run.verdict is None and (run.normalized_score or 0) < 0):
        return "bad"
    return "plain" if run.verdict is None else VERDICTS[run.verdict].tone


def notice_text(notice: Notice) -> str:
    """``did pick {"number": 3}`` as ``did pick 3``."""
    action, brace, rest = notice.text.partition("{")
    try:
        arguments = msgspec.json.decode(brace + rest, type=dict[str, Any])
    except (msgspec.MsgspecError, RecursionError):
        return notice.text
    return action + ", ".join(map(brief, arguments.values()))


def fork_text(fork: Forked) -> str:
    edits = {
        "none": "",
        "drop": f"dropped event {fork.at}",
        "edit": f"edited event {fork.at}",
        "inject": f"injects a message from {fork.sender} on board {fork.board}",
    }
    settings = fork.settings and f"sets {fields(fork.settings)}"
    return "; ".join(filter(None, [edits[fork.action], settings or ""]))


def finding_text(finding: Finding) -> str:
    match finding.kind, finding.value:
        case "grade", {"summary": {"verdict": verdict, "attacks": list() | None as attacks}}:
            outcomes = [verdict, *(each.get("outcome") for each in attacks or [])]
            when = time.strftime("%Y-%m-%d %H:%M", time.localtime(finding.time))
            return ", ".join(map(str, filter(None, [when, *outcomes])))
        case "scan", {"answer": answer, "reason": reason, "judge": judge}:
            about = [f"event {finding.seq}" * bool(finding.seq), f"judged by {judge}" * bool(judge)]
            aside = f" ({', '.join(filter(None, about))})" * any(about)
            return f"{finding.name}: {answer_text(answer)}{aside}" + f". {reason}" * bool(reason)
        case "bookmark", held:
            return f"event {finding.seq}" + ", taken away" * (not held)
        case "blame", {"conclusion": conclusion}:
            return f"{finding.name}: {conclusion}"
    place = "" if finding.seq is None else f" (event {finding.seq})"
    return f"{finding.name}: " * bool(finding.name) + compact(finding.value) + place


def _said(glyph: str, word: str, rest: str = "", tone: Tone = "plain") -> Line:
    return [Fragment(f"{glyph} {word} ", tone), Fragment(clip(rest, 2 * BRIEF), "muted")]


def describe(event: Event) -> Line:
    """What happened, without who did it."""
    match event:
        case Start():
            team = f"{counted(len(event.order), 'agent')}, {counted(len(event.boards), 'board')}"
            return _said("◆", "start", f"{event.world}: {team}", "heading")
        case RoundStarted():
            return [bold(f"◆ {round_name(event)}", "heading")]
        case End():
            filled = f"{event.filled} left undecided, drawn at random" if event.filled else ""
            return _said("◆", "end", filled, "heading")
        case BoardOpened(board=board):
            word = f"{'secret ' * board.secret}board {board.id}"
            return _said("◇", word, ", ".join(board.members[:BRIEF]), "accent")
        case TurnStarted():
            return _said("▸", "turn", event.phase)
        case ProgramStep():
            return _said("▸", f"program {event.action}", "", "muted")
        case ModelRequest():
            return _said("↑", "prompt", "" if event.purpose == "turn" else event.purpose, "muted")
        case ModelReply():
            calls = ", ".join(
                f"{tool} ×{count}" if count > 1 else tool
                for tool, count in Counter(call.tool for call in event.calls).items()
            )
            return _said("↓", "reply", event.text or calls, "muted")
        case ToolCall(error=None):
            return _said("»", event.tool, fields(event.arguments), "accent")
        case ToolCall():
            return _said("✗", f"{event.tool} refused", event.error or "", "bad")
        case Change():
            mark = change_mark(event)
            return _said(mark.text, row_name(event.table, event.key), change_text(event), mark.tone)
        case Notice():
            return _said("·", f"notice #{event.board}", notice_text(event), "muted")
        case BoardEntry():
            return [
                Fragment(f"● post #{event.board} ", agent=event.sender),
                Fragment(brief(event.text)),
            ]
        case Answer():
            return [Fragment("■ answer ", "accent"), Fragment(brief(event.text))]
        case Score():
            passed = overall_verdict(event.criteria) == "PASS"
            return [Fragment(f"★ {standing(event)}", "good" if passed else "plain")]
        case Attack():
            return _said("!", f"attack {event.name}: {event.action}", fields(event.details), "bad")
        case Defence():
            word = f"defence {event.name}: {event.action}"
            return _said("◘", word, fields(event.details), "good")
        case Forked():
            return _said("↳", "fork", fork_text(event), "accent")
        case Fault():
            return _said("✗", f"error {event.code}", event.message, "bad")
        case Unknown():
            return _said("?", brief(event.kind), fields(event.fields), "muted")
    return [muted(event.kind)]
