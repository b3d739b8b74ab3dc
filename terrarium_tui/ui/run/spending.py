"""Tokens, cost and latency of every model reply, gathered once and then only added to."""

from __future__ import annotations

from array import array
from bisect import bisect_right

from terrarium_core.log.reader import RunReader

STRIDE = 2000

_REPLIES = """
    SELECT seq,
           CAST(coalesce(json_extract(data, '$.usage.input'), 0) AS REAL),
           CAST(coalesce(json_extract(data, '$.usage.output'), 0) AS REAL),
           CAST(coalesce(json_extract(data, '$.usage.cost'), 0) AS REAL),
           CAST(coalesce(json_extract(data, '$.latency'), 0) AS REAL)
    FROM events WHERE kind = 'model_reply' AND seq > ?
    AND coalesce(json_extract(data, '$.purpose'), 'turn') IN ('turn', 'summary')
    AND NOT coalesce(json_extract(data, '$.reused'), 0)
    ORDER BY seq LIMIT ?
"""


class Spending:
    """Running totals after each reply that an agent paid for. Place 0 is the start of the run."""

    def __init__(self) -> None:
        self.seqs = array("q", [0])
        self.input, self.output, self.cost, self.seconds = (array("d", [0]) for _ in range(4))

    def catch_up(self, run: RunReader) -> Spending:
        totals = self.input, self.output, self.cost, self.seconds
        while rows := run.query(_REPLIES, (self.seqs[-1], STRIDE)):
            for seq, *amounts in rows:
                for total, amount in zip(totals, amounts, strict=True):
                    total.append(total[-1] + amount)
                self.seqs.append(seq)  # Last, because another thread finds its place by this.
        return self

    def place(self, seq: float) -> int:
        return bisect_right(self.seqs, seq) - 1
