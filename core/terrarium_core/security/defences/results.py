"""The texts and records in a tool's result, whether it is data or text, and fences round them."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any

import yaml

from terrarium_core.config.documents import parse_document
from terrarium_core.errors import InputError

OPEN, CLOSE = "<untrusted>\n", "\n</untrusted>"

_TAG = re.compile(r"<(?=\s{0,20}/?\s{0,20}untrusted)", re.IGNORECASE)

Record = dict[str, Any]


def fenced(text: str) -> str:
    """The text cannot close the fence itself."""
    return f"{OPEN}{_TAG.sub('&lt;', text)}{CLOSE}"


def each_record(value: Any, change: Callable[[Record], Record]) -> Any:
    if isinstance(value, list):
        return [each_record(child, change) for child in value]
    if isinstance(value, dict):
        return change({key: each_record(child, change) for key, child in value.items()})
    return value


def each_written_record(text: str, change: Callable[[Record], Record]) -> str:
    """For records that a tool gave as JSON or YAML. A text with none to change stays as it is."""
    if text.startswith(OPEN) and text.endswith(CLOSE):
        return OPEN + each_written_record(text[len(OPEN) : -len(CLOSE)], change) + CLOSE
    try:
        data = parse_document(text.encode(errors="replace"), "a result").data
    except InputError:
        return text
    if (changed := each_record(data, change)) == data:
        return text
    if text.lstrip().startswith(("{", "[")):
        return json.dumps(changed, ensure_ascii=False)
    return yaml.safe_dump(changed, allow_unicode=True, sort_keys=False).strip()
