"""Inspect's logs as transcripts, through Inspect's own reader."""

from __future__ import annotations

import io
import zipfile
from pathlib import Path
from typing import Any, Literal

from terrarium_core.errors import InputError, counted, unknown
from terrarium_core.importing.files import check_size
from terrarium_core.importing.transcripts import Transcript, read_transcript
from terrarium_core.log.events import Usage
from terrarium_core.models.chat_messages import Json
from terrarium_core.models.json_values import as_text

ZIP_MARK = b"PK\x03\x04"
_MADE_ANEW = {"id", "epoch", "messages", "scores", "model_usage", "total_time"}
_LEFT_IN_THE_LOG = {"events", "events_data", "timelines", "attachments", "error_retries"}


def is_json_log(value: Any) -> bool:
    return isinstance(value, dict) and {"version", "eval", "plan"} <= value.keys()


def read_log(path: Path, data: bytes, scorer: str | None, notes: list[str]) -> list[Transcript]:
    """A sample is a task and an epoch a trial. The score is the first scorer's, or ``scorer``'s."""
    log = _opened(path, data)
    samples = log.samples or []
    scored = [_scores(sample) for sample in samples]
    declared = [each.name for each in log.eval.scorers or []]
    names = list(dict.fromkeys(name for scores in scored for name in scores))
    names.sort(key=lambda name: name.partition(".")[0] not in declared[:1])
    if scorer is not None and scorer not in names:
        raise InputError(f"{path}: {unknown('score', scorer, names)}")
    scorer = scorer or next(iter(names), None)
    if len(names) > 1:
        notes.append(f"{path.name}: the score is {scorer}; --score chooses another.")
    planned = len(log.eval.dataset.sample_ids or []) * (log.eval.config.epochs or 1)
    if log.status != "success" or len(samples) < planned:
        held = f"{counted(len(samples), 'transcript')} of {max(planned, len(samples)):,}"
        notes.append(f"{path.name}: its status is {log.status}, and it holds {held}.")
    notes.append(
        "Inspect's own events, such as the calls of graders and sub-agents, stay in its log."
    )
    found = []
    for sample, scores in zip(samples, scored, strict=True):
        left_out = _MADE_ANEW | _LEFT_IN_THE_LOG
        rest = sample.model_dump(mode="json", exclude=left_out, exclude_none=True)
        rest = {key: value for key, value in rest.items() if value not in ({}, [], "")}
        grades = {n: s.model_dump(mode="json", exclude_none=True) for n, s in _graded(sample)}
        record = {
            "messages": [_message(message) for message in sample.messages],
            "task": f"{log.eval.task}/{sample.id}",
            "trial": sample.epoch,
            "model": log.eval.model,
            "score": None if sample.invalidation else scores.get(scorer or ""),
            "metadata": rest | {"grades": grades} | ({"scores": scores} if len(names) > 1 else {}),
        }
        transcript = read_transcript(
            path, f"{path}, sample {sample.id}, epoch {sample.epoch}", record
        )
        transcript.usage = _usage(sample.model_usage.get(log.eval.model))
        transcript.seconds = sample.total_time
        found.append(transcript)
    return found


def _opened(path: Path, data: bytes) -> Any:
    format: Literal["eval", "json"] = "eval" if data.startswith(ZIP_MARK) else "json"
    if format == "eval":
        try:
            with zipfile.ZipFile(io.BytesIO(data)) as archive:
                members = archive.infolist()
        except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
            raise InputError(f"{path}: the archive is damaged or cut short: {error}") from error
        check_size(path, sum(member.file_size for member in members))
        if not {"header.json", "_journal/start.json"} & {each.filename for each in members}:
            raise InputError(f"{path}: this archive is not an Inspect log; unpack it first")
    try:
        from inspect_ai.log import read_eval_log
    except ImportError as error:
        raise InputError(
            f"{path}: an Inspect log needs Inspect's reader: pip install 'terrarium-tui[inspect]'"
        ) from error
    try:
        # Bytes, since Inspect would take some file names for addresses.
        return read_eval_log(io.BytesIO(data), resolve_attachments="core", format=format)
    except Exception as error:  # Its faults have no common class.
        raise InputError(f"{path}: Inspect cannot read this log: {str(error)[:400]}") from error


def _graded(sample: Any) -> list[tuple[str, Any]]:
    return list((sample.scores or {}).items())


def _scores(sample: Any) -> Json:
    """A scorer that gives several values has each as ``SCORER.KEY``."""
    found: Json = {}
    for name, score in _graded(sample):
        several = isinstance(score.value, dict)
        found |= (
            {f"{name}.{k}": v for k, v in score.value.items()} if several else {name: score.value}
        )
    return found


def _message(message: Any) -> Json:
    """In OpenAI's shape. Inspect's parts are read as they are."""
    fields: Json = message.model_dump(
        mode="json", exclude={"id", "source", "model", "execution_id"}, exclude_none=True
    )
    if message.role == "tool":
        fields |= {"name": fields.pop("function")} if message.function else {}
        fields |= {"error": message.error.message or message.error.type} if message.error else {}
    elif message.role == "assistant" and message.tool_calls:
        fields["tool_calls"] = [
            {"id": call.id, "type": "function", "function": _function(call)}
            for call in message.tool_calls
        ]
    return fields


def _function(call: Any) -> Json:
    return {"name": call.function, "arguments": as_text(call.arguments)}


def _usage(used: Any) -> Usage | None:
    """Inspect counts cached tokens apart from the input, and the lab among it."""
    if used is None:
        return None
    cached, written = used.input_tokens_cache_read or 0, used.input_tokens_cache_write or 0
    read = used.input_tokens + cached + written
    return Usage(
        read, used.output_tokens, cached, written, used.reasoning_tokens or 0, used.total_cost
    )
