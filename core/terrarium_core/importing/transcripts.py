"""Transcripts: lists of chat messages, with their task, trial, score and model where given."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from terrarium_core.config.schema import MAX_AGENTS
from terrarium_core.errors import InputError
from terrarium_core.log.events import Usage
from terrarium_core.models.chat_messages import Json, Message, is_message, read_message
from terrarium_core.models.json_values import Unreadable, as_text, described, storable
from terrarium_core.seeding import content_hash

MAX_MESSAGES = 10_000
LIST_KEYS = ("messages", "traj", "history")
TASK_KEYS = ("task_id", "instance_id", "sample_id", "task")
TRIAL_KEYS = ("trial", "epoch", "repeat")
SCORE_KEYS = ("score", "reward")
VERDICT_KEYS = ("passed", "success", "is_correct", "resolved")
MODEL_KEYS = ("model", "model_name")
EXPORT_KEYS = ("run", "agent", "turn")
"""Where a record of ``export --table messages`` came from."""

_WORDS = {
    "c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "true": 1.0, "false": 0.0, "yes": 1.0, "no": 0.0,
    "pass": 1.0, "fail": 0.0,
}  # fmt: skip
_NOT_GIVEN = ("", "nan", "n/a", "none", "null", "undetermined")
_WHOLE = re.compile(r"(0|-?[1-9][0-9]{0,17})")
Name = int | str


@dataclass
class Transcript:
    path: Path
    place: str
    """The file with its line or record, for messages."""
    messages: list[Message]
    task: Name | None = None
    trial: Name | None = None
    score: float | None = None
    model: str | None = None
    tools: list[Json] | None = None
    metadata: Json = field(default_factory=dict)
    """Every other field of its record."""
    part_of: str | None = None
    """The run that it is one turn of. All turns of a run are one sample."""
    source: str | None = None
    """The import that it was exported from."""
    usage: Usage | None = None
    seconds: float | None = None

    @cached_property
    def content(self) -> str:
        """A hash of all that it says, whatever file it is in and however that is spelled."""
        facts = [self.task, self.trial, self.score, self.model, self.tools, self.metadata]
        return content_hash([facts, [message.source for message in self.messages]])

    @property
    def origin(self) -> Path:
        """The file that it first came in."""
        return Path(self.source) if self.source else self.path

    @property
    def speakers(self) -> list[str]:
        talking = (each.speaker for each in self.messages if each.role in ("user", "assistant"))
        return list(dict.fromkeys(talking)) or ["assistant"]

    @property
    def further_scores(self) -> dict[str, float]:
        found, scores = {}, self.metadata.get("scores")
        for name, value in scores.items() if isinstance(scores, dict) else ():
            try:
                if (number := score_of(name, value)) is not None:
                    found[name] = number
            except Unreadable:
                continue  # It is no figure, and stays among the record's fields.
        return found


def records(path: Path, documents: Sequence[tuple[int, Any]]) -> Iterator[tuple[str, Any]]:
    """Each transcript's record with its place. A file of single messages is one transcript."""

    def is_bare(values: Sequence[Any]) -> bool:
        first = values[0] if values else {}
        return is_message(first) and not any(key in first for key in LIST_KEYS)

    if is_bare(values := [value for _, value in documents]):
        yield str(path), values
        return
    for line, value in documents:
        place = f"{path}:{line}"
        if not isinstance(value, list) or is_bare(value) or (not value and len(values) > 1):
            yield place, value
        else:
            whole = place if len(values) > 1 else path
            yield from ((f"{whole}, record {n}", each) for n, each in enumerate(value, 1))


def read_transcript(
    path: Path, place: str, record: Any, score_key: str | None = None, model: str | None = None
) -> Transcript:
    """``score_key`` names the field that is the score. ``model`` is for a record that has none."""
    try:
        record = storable({"messages": record} if isinstance(record, list) else record)
        if not isinstance(record, dict):
            raise Unreadable(
                f"a transcript is an object or a list, and this is {described(record)}"
            )
        transcript = Transcript(path, place, _messages(record))
        if len(transcript.speakers) > MAX_AGENTS:
            raise Unreadable(f"it has more than the limit of {MAX_AGENTS:,} speakers")
        _take_facts(transcript, record, score_key)
    except Unreadable as error:
        raise InputError(f"{place}: {error}") from None
    transcript.model = transcript.model or storable(model)
    return transcript


def _messages(record: Json) -> list[Message]:
    if not (keys := [key for key in LIST_KEYS if key in record]):
        raise Unreadable(
            f"it has no list under {', '.join(LIST_KEYS)}; "
            f"its keys are {', '.join(record)[:200] or 'none'}"
        )
    key = next((key for key in keys if record[key]), keys[0])
    if not isinstance(listed := record.pop(key), list):
        raise Unreadable(f"{key} must be a list, and it is {described(listed)}")
    if len(listed) > MAX_MESSAGES:
        raise Unreadable(f"it has {len(listed):,} messages, past the limit of {MAX_MESSAGES:,}")
    messages = []
    for number, source in enumerate(listed, 1):
        try:
            messages.append(read_message(source))
        except Unreadable as error:
            raise Unreadable(f"message {number}: {error}") from None
    return messages


def _take_facts(transcript: Transcript, record: Json, score_key: str | None) -> None:
    """Facts are looked for in the record, and then under its ``metadata``. The rest is kept."""
    inner = record["metadata"] if isinstance(record.get("metadata"), dict) else {}

    def take(keys: Sequence[str]) -> Any:
        for fields in (record, inner):
            named = [k for k in keys if k in fields and not isinstance(fields[k], dict | list)]
            if named:
                return fields.pop(next((k for k in named if fields[k] is not None), named[0]))
        return None

    transcript.task, transcript.trial = _name(take(TASK_KEYS)), _name(take(TRIAL_KEYS))
    if transcript.task is None and isinstance(record.get("task"), dict | list):
        transcript.task = f"#{content_hash(record['task'])[:12]}"
    transcript.model = None if (model := _name(take(MODEL_KEYS))) is None else str(model)
    transcript.score = _take_score([record, inner], score_key)
    tools = record.get("tools")
    if tools is None or (isinstance(tools, list) and all(isinstance(t, dict) for t in tools)):
        transcript.tools = record.pop("tools", None) or None
    if all(key in record for key in EXPORT_KEYS):
        origin = {key: record.pop(key) for key in EXPORT_KEYS}
        transcript.source = as_text(record.pop("source", None) or "")
        record["metadata"] = inner = inner | (origin if origin["turn"] is not None else {})
    transcript.metadata = inner if list(record) == ["metadata"] and inner else record
    if transcript.metadata == {"metadata": {}}:
        transcript.metadata = {}
    if all(key in transcript.metadata for key in EXPORT_KEYS):
        transcript.part_of = as_text(transcript.metadata["run"])


def _take_score(places: list[Json], key: str | None) -> float | None:
    if key is not None:
        scores = [each["scores"] for each in places if isinstance(each.get("scores"), dict)]
        return next((score_of(key, each[key]) for each in (*places, *scores) if key in each), None)
    for keys in (SCORE_KEYS, VERDICT_KEYS):
        for fields in places:
            if given := {k: score_of(k, fields.pop(k)) for k in keys if k in fields}:
                if len(known := set(given.values()) - {None}) > 1:
                    both = " and ".join(given)
                    raise Unreadable(f"its {both} differ; say which counts with --score NAME")
                return next(iter(known), None)
    return None


def score_of(name: str, value: Any) -> float | None:
    """A number, a truth value, or one of Inspect's letters. Null if none was given."""
    word = as_text(value).strip().lower()
    if word in _NOT_GIVEN:
        return None
    try:
        if abs(number := _WORDS[word] if word in _WORDS else float(word)) < 1e100:
            return number + 0.0
    except ValueError:
        pass
    raise Unreadable(
        f"its {name} is {described(value)}, which is not a finite number, true, false, C, P or I; "
        "correct it, or name another field with --score NAME"
    )


def _name(value: Any) -> Name | None:
    """``3``, ``3.0`` and ``"3"`` are one name. ``"003"`` and ``"3.0"`` are others."""
    if isinstance(value, float) and math.isfinite(value) and value == int(value):
        value = int(value)
    if value is None or not (text := as_text(value).strip()):
        return None
    return int(text) if _WHOLE.fullmatch(text) else text
