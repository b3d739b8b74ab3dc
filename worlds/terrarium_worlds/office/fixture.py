"""What the office knows of its columns, beyond their types, when a fixture fills them."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BeforeValidator

from terrarium_core.grading.conditions import ExactText
from terrarium_core.world.fixtures import FLAG, TEXT, Filler, Kind
from terrarium_worlds.office.chat import bare
from terrarium_worlds.office.clock import OptionalTime
from terrarium_worlds.office.fields import joined
from terrarium_worlds.office.schema import BOOKKEEPING

_TEXT_OR_LIST = Kind.of(TEXT.wanted, Annotated[ExactText, BeforeValidator(joined)], is_text=True)
_TIME = Kind.of("a time like 2026-07-24T16:00:00Z", OptionalTime)
_SPECIAL = {"read": FLAG, "readable": FLAG, "start": _TIME, "end": _TIME, "date": _TIME}


class OfficeFiller(Filler):
    closed = BOOKKEEPING

    def kind_of(self, column: str, declared: str) -> Kind:
        usual = _TEXT_OR_LIST if declared == "TEXT" else super().kind_of(column, declared)
        return _SPECIAL.get(column, usual)

    def compared(self, table: str, key: tuple[Any, ...]) -> Any:
        if table == "chat_channels":
            return bare(key[0])
        return key[0].lower() if table == "staff" else key
