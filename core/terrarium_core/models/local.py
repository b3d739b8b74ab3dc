"""The provider ``local``: an entailment model on this machine, which judges claims with no key."""

from __future__ import annotations

import asyncio
import importlib.util
import json
import threading
from functools import cache, lru_cache
from typing import Any

from pydantic import Field

from terrarium_core.config.llm import Llm
from terrarium_core.config.section import Section
from terrarium_core.errors import RunError, SettingError
from terrarium_core.log.events import Stance, Usage
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.entailment import Scorer, Scores, stance
from terrarium_core.models.judge import STANCE_RULES
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.base import World

ONLY_CLAIMS = "the local judge only says whether a text asserts a claim; name a model under judge"
MAX_TOKENS = 512
UNREADABLE = Scores(0.5, 0.5)
"""Of a window too long for the model. It makes the stance unknown, where cutting would guess."""
_IN_USE = threading.Lock()


class LocalSettings(Section):
    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """A name on the Hugging Face hub, or a folder."""

    device: str = Field("cpu", pattern=r"^[a-z]+(:\d+)?$")
    """Where it runs, as PyTorch names it: cpu, cuda, cuda:1 or mps."""


class Local(Model):
    Settings = LocalSettings

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        self.settings = self.own_settings(LocalSettings)

    @property
    def label(self) -> str:
        return f"{self.settings.model} (local)"

    def cost(self, usage: Usage) -> float:
        return 0.0

    def check_ready(self, world: World) -> None:
        if not all(map(importlib.util.find_spec, ("transformers", "torch"))):
            advice = "needs the judge extra: pip install 'terrarium-tui[judge]'"
            raise SettingError(("provider",), advice)

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        if request.tools:
            raise RunError(f"{self.label} cannot play an agent, as it only judges claims")
        if request.system != STANCE_RULES:
            return Reply(text=json.dumps({"error": ONLY_CLAIMS}), usage=Usage(cost=0.0))
        items = json.loads("".join(request.opening))["items"]
        stances = await asyncio.to_thread(self._stances, items)
        return Reply(text=json.dumps({"stances": stances}), usage=Usage(cost=0.0))

    def _stances(self, items: list[dict[str, Any]]) -> dict[int, Stance | None]:
        with _IN_USE:
            score = _scorer(self.settings.model, self.settings.device)
            return {item["id"]: stance(item["claim"], item["text"], score) for item in items}


@cache
def _scorer(name: str, device: str) -> Scorer:
    import torch

    tokenizer, model = _loaded(name)
    labels = {str(label).lower(): place for place, label in model.config.id2label.items()}
    if not {"entailment", "contradiction"} <= set(labels):
        raise RunError(
            f"{name} is no entailment model: it needs the labels entailment and contradiction, "
            f"and has {', '.join(list(labels)[:5])}"
        )
    try:
        model.to(device)
    except (RuntimeError, AssertionError) as error:
        raise RunError(f"the local judge cannot use the device {device}: {_cause(error)}") from None
    limit = min(tokenizer.model_max_length, MAX_TOKENS)

    @lru_cache(maxsize=4096)
    def score(text: str, claim: str) -> Scores:
        # One pair at a time, since padding would let a text's neighbours move its scores.
        inputs = tokenizer(text, claim, return_tensors="pt", verbose=False).to(device)
        if inputs["input_ids"].shape[1] > limit:
            return UNREADABLE
        with torch.inference_mode():
            chances = model(**inputs).logits.softmax(-1)[0].tolist()
        return Scores(chances[labels["entailment"]], chances[labels["contradiction"]])

    return score


def _loaded(name: str) -> tuple[Any, Any]:
    import transformers
    from huggingface_hub.utils import logging as hub_logging

    # Their progress bars and notices would be drawn over the lab's screen.
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    hub_logging.set_verbosity_error()
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = transformers.AutoModelForSequenceClassification.from_pretrained(
            name, trust_remote_code=False
        )
    except Exception as error:  # noqa: BLE001  Each file format and HTTP client raises its own.
        advice = "check judge.local.model, and that the Hugging Face hub can be reached"
        raise RunError(f"the local judge cannot load {name}: {_cause(error)}; {advice}") from None
    return tokenizer, model.float().eval()


def _cause(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200].rstrip(".")
