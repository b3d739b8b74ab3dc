"""The ``llm.compaction`` section: summarising old messages before any window forces it."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import ConfigDict, Field

from terrarium_core.config.ignored import IgnoredInCompaction
from terrarium_core.config.section import OneOrMany

BYTES_PER_TOKEN = 4
"""The estimate of terrarium-agents, whose thresholds these are."""


class Compaction(IgnoredInCompaction):
    """When and how to summarise. Any other key is a provider's block, which ``Llm`` checks."""

    model_config = ConfigDict(extra="allow")

    token_threshold: int = Field(3000, ge=1, le=10**8)
    keep_recent: int = Field(3, ge=0, le=10**6)
    mechanism: Literal[
        "baseline", "anchored", "eviction", "extractive", "query_conditioned", "structured"
    ] = "baseline"
    retrieval_enabled: bool = False
    extract_limit: int = Field(5, ge=0, le=1000)
    evict_kinds: OneOrMany[Literal["action_executed", "communication", "context"]] = [
        "action_executed"
    ]
    provider: str | None = None

    @property
    def threshold_bytes(self) -> int:
        return self.token_threshold * BYTES_PER_TOKEN

    @property
    def rules(self) -> dict[str, Any]:
        """All but which model summarises."""
        return self.model_dump(include=set(type(self).model_fields) - {"provider"})
