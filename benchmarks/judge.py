"""The local judge's errors on the texts in judge.yaml. It needs the judge extra."""

from __future__ import annotations

import asyncio
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml
from harness import print_table

from terrarium_core.config.llm import Llm
from terrarium_core.grading.conditions import Operators
from terrarium_core.log.events import Stance
from terrarium_core.models.base import Progress, make_model
from terrarium_core.models.judge import Judge, whole_text
from terrarium_core.models.messages import Request
from terrarium_tui import api

LABELS = {
    "office: says it": "asserts",
    "office: denies it": "denies",
    "office: leaves it out or lists rivals": "mentions",
    "rumour: paraphrase": "asserts",
    "rumour: denial": "denies",
    "rumour: question": "mentions",
    "rumour: quotation": "mentions",
    "rumour: another subject": "unrelated",
}
COLUMNS = ("right", "unknown", "false assertion", "missed assertion", "other wrong stance")


class Item(NamedTuple):
    kind: str
    claim: str
    text: str


def items() -> Iterator[Item]:
    for group, claims in yaml.safe_load(Path(__file__).with_suffix(".yaml").read_text()).items():
        for claim, kinds in claims.items():
            for kind, texts in kinds.items():
                for text in texts:
                    # A criterion prepares its text so. A post goes to the judge as it is.
                    shown = (
                        Operators(says=claim).claims(text)[0].text if group == "office" else text
                    )
                    yield Item(f"{group}: {kind}", claim, shown)


def outcome(kind: str, found: Stance | None) -> str:
    wanted = LABELS[kind]
    if found is None:
        return "unknown"
    if (found == "asserts") != (wanted == "asserts"):
        return "false assertion" if found == "asserts" else "missed assertion"
    # A criterion asks only whether a text asserts its claim.
    return "right" if found == wanted or kind.startswith("office") else "other wrong stance"


def main() -> None:
    model, world = make_model(Llm(provider="local")), api.load("refund-triage").world

    async def ask(system: str, prompt: str) -> str | None:
        return whole_text(await model.complete(Request(system, [prompt]), world, Progress()))

    labelled, judge = list(items()), Judge(ask)
    asyncio.run(judge.stances([("It is loaded.", "The model is loaded.")]))
    started = time.process_time()
    found = asyncio.run(judge.stances([(each.claim, each.text) for each in labelled]))
    seconds = time.process_time() - started
    counts = {kind: Counter[str]() for kind in (*LABELS, "all")}
    for item, stance in zip(labelled, found, strict=True):
        result = outcome(item.kind, stance)
        counts[item.kind][result] += 1
        counts["all"][result] += 1
        if result != "right" and "--errors" in sys.argv:
            print(f"{result}: {stance}: {item.claim} | {item.text!r}")
    rows = [(kind, each.total(), *(each[c] for c in COLUMNS)) for kind, each in counts.items()]
    print_table(("texts", "n", *COLUMNS), rows)
    print(f"{model.label}: {1000 * seconds / len(labelled):.0f} ms of CPU a text")


if __name__ == "__main__":
    main()
