"""What a call cost: by the config's price, or else by the ``genai-prices`` library."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from terrarium_core.config.services import Service
from terrarium_core.log.events import Usage

_ONLY_SOLD = re.compile(r"gpt-\d|o\d(-|$)|claude-|gemini-|grok-")
"""Models that nobody can host, so that at any address they are a gateway to their vendor."""

_STANDARD_TIERS = ("", "auto", "default", "standard", "standard_only")


def special_tier(body: Mapping[str, Any]) -> str:
    """The tier that a request asks for, if it has prices of its own, as ``priority`` does."""
    tier = str(body.get("service_tier") or body.get("serviceTier") or "").lower()[:40]
    return "" if tier in _STANDARD_TIERS else tier


def cost(usage: Usage, service: Service, price_list: str, *, official: bool) -> float | None:
    """In dollars, or None if it is unknown."""
    if (price := service.price) is not None:
        rates = (
            (usage.input - usage.cached - usage.cache_write, price.input),
            (usage.cached, price.input if price.cached is None else price.cached),
            (usage.cache_write, price.input if price.cache_write is None else price.cache_write),
            (usage.output, price.output),
        )
        return sum(tokens * rate for tokens, rate in rates) / 1e6
    if special_tier(service.params.extra_body):
        return None
    if price_list and (official or service.base_model or _ONLY_SOLD.match(service.model)):
        return _listed_cost(usage, service.base_model or service.model, price_list)
    return None


def _listed_cost(usage: Usage, model: str, price_list: str) -> float | None:
    import genai_prices  # It uses the prices that it ships with, and fetches none.

    tokens = genai_prices.Usage(
        input_tokens=usage.input,
        output_tokens=usage.output,
        cache_read_tokens=usage.cached,
        cache_write_tokens=usage.cache_write,
    )
    try:
        return float(genai_prices.calc_price(tokens, model, provider_id=price_list).total_price)
    except (LookupError, ValueError):
        return None
