"""The provider ``local``: an entailment model on this machine, which judges claims with no key."""

from __future__ import annotations

import asyncio
import importlib.util
import json
import threading
from functools import cache
from typing import Any

from pydantic import ValidationError

from terrarium_core.config.llm import Llm
from terrarium_core.config.section import Section, problems
from terrarium_core.errors import RunError, SettingError
from terrarium_core.log.events import Stance, Usage
from terrarium_core.models.base import Model, Progress
from terrarium_core.models.judge import STANCE_RULES
from terrarium_core.models.messages import Reply, Request
from terrarium_core.world.base import World

ONLY_CLAIMS = "the local judge only says whether a text asserts a claim; name a model under judge"
_IN_USE = threading.Lock()


class LocalSettings(Section):
    model: str = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"
    """A name on the Hugging Face hub, or a folder."""


class Local(Model):
    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        try:
            self.settings = LocalSettings.model_validate(llm.block)
        except ValidationError as error:
            path, message = next(problems(error, llm.block))
            raise SettingError(("local", *path), message) from None

    @property
    def label(self) -> str:
        return f"{self.settings.model} (local)"

    def cost(self, usage: Usage) -> float:
        return 0.0

    def check_ready(self, world: World) -> None:
        if not all(map(importlib.util.find_spec, ("transformers", "torch"))):
            raise SettingError(("provider",), "needs the judge extra: pip install '.[judge]'")

    async def complete(self, request: Request, world: World, progress: Progress) -> Reply:
        if request.tools:
            raise RunError(f"{self.label} cannot play an agent, as it only judges claims")
        if request.system != STANCE_RULES:
            return Reply(text=json.dumps({"error": ONLY_CLAIMS}), usage=Usage(cost=0.0))
        items = json.loads("".join(request.opening))["items"]
        stances = await asyncio.to_thread(self._stances, items)
        return Reply(text=json.dumps({"stances": stances}), usage=Usage(cost=0.0))

    def _stances(self, items: list[dict[str, Any]]) -> dict[int, Stance]:
        words: dict[str, Stance] = {"entailment": "asserts", "contradiction": "denies"}
        pairs = [{"text": item["text"], "text_pair": item["claim"]} for item in items]
        with _IN_USE:
            labels = _classifier(self.settings.model)(pairs, truncation="only_first")
        found = (words.get(label["label"].lower(), "unrelated") for label in labels)
        return {item["id"]: stance for item, stance in zip(items, found, strict=True)}


@cache
def _classifier(name: str) -> Any:
    from transformers import pipeline

    return pipeline("text-classification", name)
