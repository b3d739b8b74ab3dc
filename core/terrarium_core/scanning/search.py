"""Looking through one run for a text, or for what people have marked in it."""

from __future__ import annotations

import re
from pathlib import Path

from terrarium_core.config.scans import Scan
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.questions.scan import Hit, Question

_HOLDS = """SELECT EXISTS (SELECT 1 FROM events WHERE instr(lower(data), ?1))
    OR EXISTS (SELECT 1 FROM texts WHERE instr(lower(text), ?1))"""


class Search:
    """Finds what ``scan --match`` would for these words, in any letter case and spacing."""

    def __init__(self, text: str) -> None:
        self.pattern = "(?i)" + r"\s+".join(map(re.escape, text.split()))
        self._question = Question(Scan(match=self.pattern))
        # JSON escapes none of these characters, and SQLite folds their case.
        self._word = max(re.findall(r"[a-z0-9]+", text.lower()), key=len, default="")

    def hits(self, summary: Summary) -> list[Hit]:
        """One for each event that holds the text, and for each note that does."""
        with RunReader(Path(summary.path)) as run:
            found = [
                Hit(summary.id, seq or 0, note, kind="note", path=summary.path)
                for seq, notes in (run.annotations().notes.items() if summary.annotated else ())
                for note in notes
                if re.search(self.pattern, note)
            ]
            # Most runs lack the text, and SQLite can tell without an event being decoded.
            if run.format == 1 or run.query(_HOLDS, [self._word])[0][0]:
                found += self._question.hits(self._question.computed(run, summary), summary)
        return sorted(found, key=lambda hit: hit.seq)
