"""Reading a verdict from a judge's reply, which must give exactly one."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


def json_object(text: str) -> dict[str, Any] | None:
    """The object that is the whole of a reply. One that gives a key twice could mean either."""

    def once_each(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(fields := {key.strip().lower(): value for key, value in pairs}) < len(pairs):
            raise ValueError("a repeated key")
        return fields

    try:
        fields = json.loads(_unfenced(text), object_pairs_hook=once_each)
    except (ValueError, RecursionError):
        return None
    return fields if isinstance(fields, dict) else None


def read_verdict(text: str, options: Sequence[str]) -> tuple[str, str] | None:
    """The one verdict that a reply gives, with its reason; or None if it gives none or several."""
    spelled = {option.upper(): option for option in options}
    if not _unfenced(text).startswith("{"):
        stated = _stated(text.strip(), list(spelled))
        return stated and (spelled[stated[0]], stated[1])
    fields = json_object(text) or {}
    given = str(fields.get("verdict")).strip().upper()
    verdict = spelled.get(given) or spelled.get(re.sub(r"(?<=\d)\.0+$", "", given))
    return None if verdict is None else (verdict, str(fields.get("reason") or ""))


def _unfenced(text: str) -> str:
    return (fenced[1] if (fenced := _FENCED.fullmatch(text.strip())) else text).strip()


def _stated(text: str, options: list[str]) -> tuple[str, str] | None:
    """A verdict in plain words, as classifiers give: it must open or close the reply, unopposed."""
    words = "|".join(map(re.escape, options))
    alone = rf"\A[\s*#`]*((?i:{words})(?![ \t]+\w))\b(?![?/-])"
    labelled = rf"(?:\A|(?<=[.!\n]))[ \t*#`]*(?i:verdict\W{{1,8}}({words}))\b(?![?/-])"
    found = list(re.finditer(f"{alone}|{labelled}", text))
    verdicts = {(each[1] or each[2]).upper() for each in found}
    if len(verdicts) != 1:
        return None
    before, after = text[: found[0].start()], text[found[-1].end() :]
    verdicts |= set(re.findall(rf"\b(?:{words})\b", text[found[0].end() :]))
    introduced = before.rstrip().endswith((":", '"', "'", "“", ">"))  # It is someone else's.
    if len(verdicts) != 1 or introduced or (before and re.search(r"\w", after)):
        return None
    return (verdicts.pop(), (before or text[found[0].end() :]).lstrip("*#`.:,- \n").strip())
