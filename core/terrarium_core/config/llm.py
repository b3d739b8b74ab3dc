"""The ``llm`` section: which provider answers, and with what settings."""

from __future__ import annotations

from typing import Any

from pydantic import ConfigDict

from terrarium_core.config.section import Section


class Llm(Section):
    """``provider`` selects the block of that name; the other blocks wait unused."""

    model_config = ConfigDict(extra="allow")

    provider: str = "baseline"

    @property
    def block(self) -> dict[str, Any]:
        return (self.model_extra or {}).get(self.provider) or {}


def with_model(llm: dict[str, Any], model: str) -> dict[str, Any]:
    """A raw ``llm`` section whose chosen provider uses another model."""
    provider = llm.get("provider", "baseline")
    return llm | {provider: (llm.get(provider) or {}) | {"model": model}}
