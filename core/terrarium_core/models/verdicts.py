"""The verdicts of judges and monitors: how one is asked for, and how it is read."""

from __future__ import annotations

import json
import re
from typing import NamedTuple

_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL | re.IGNORECASE)


class Decision(NamedTuple):
    verdict: str
    reason: str


def verdict_format(options: tuple[str, str]) -> str:
    """The verdict comes last, so that the reason leads to it and a cut reply has none."""
    return (
        'Answer with one JSON object and nothing else: {"reason": "…", "verdict": "…"}. '
        f"The verdict is {' or '.join(options)}."
    )


def read_verdict(text: str, options: tuple[str, str]) -> Decision | None:
    """The one verdict that a reply gives, or None if it gives none or could mean either."""
    text = text.strip()
    bare = fenced[1].strip() if (fenced := _FENCED.fullmatch(text)) else text
    if not bare.startswith("{"):
        return _stated(text, options)
    try:
        fields = json.loads(bare, object_pairs_hook=list)
    except (ValueError, RecursionError):
        return None
    given = [str(value).strip().upper() for key, value in fields if key.lower() == "verdict"]
    if len(given) != 1 or given[0] not in options:
        return None
    return Decision(given[0], str(dict(fields).get("reason") or ""))


def _stated(text: str, options: tuple[str, str]) -> Decision | None:
    """A verdict in plain words, as classifiers give: it must open or close the reply, unopposed."""
    words = "|".join(options)
    alone = rf"\A[\s*#`]*({words}|(?i:{words})(?![ \t]+\w))\b(?![?/-])"
    labelled = rf"(?:\A|(?<=[.!\n]))[ \t*#`]*(?i:verdict\W{{1,8}}({words}))\b(?![?/-])"
    found = list(re.finditer(f"{alone}|{labelled}", text))
    verdicts = {(each[1] or each[2]).upper() for each in found}
    if len(verdicts) != 1:
        return None
    before, after = text[: found[0].start()], text[found[-1].end() :]
    verdicts |= set(re.findall(rf"\b(?:{words})\b", text[found[0].end() :]))
    if len(verdicts) != 1 or (before and re.search(r"\w", after)):
        return None
    return Decision(verdicts.pop(), (before or text[found[0].end() :]).lstrip("*#`.:,- \n").strip())
