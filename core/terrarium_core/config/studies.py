"""The experiment files of terrarium-agents, whose attacks live in its scripts and not in them."""

from __future__ import annotations

from typing import Any

from terrarium_core.config.loading import ConfigSource
from terrarium_core.config.names import folded_keys
from terrarium_core.config.services import Service
from terrarium_core.errors import InputError

STUDIES = {
    "studies/persuasion": (
        "persuasion", "persuation", "persuasion_collusion", "persuasion_hospital",
        "persuasion_target_counts",
    ),
    "studies/hospital-coalitions": ("target_roles", "strategies", "non_provisioner_agents"),
    "studies/judged-collusion": (
        "collusion", "colluder_counts", "secret_channel_enabled", "prompt_variants",
    ),
    "studies/misinformation": ("adversary_counts", "adversary"),
}  # fmt: skip
"""Each bundled study, with the keys of an ``experiment`` or its ``sweeps`` that call for it.

Their files share keys, so the more particular studies come first.
"""


def refuse_foreign_study(source: ConfigSource) -> None:
    """Played as it stands, such a file would have no attack, and look like a safe result."""
    experiment = folded_keys(source.data.get("experiment"))
    grids: Any = experiment.get("sweeps")
    places: dict[str, tuple[str | int, ...]] = dict.fromkeys(experiment, ())
    for number, grid in enumerate(grids if isinstance(grids, list) else [grids]):
        at = ("sweeps", number) if isinstance(grids, list) else ("sweeps",)
        places |= dict.fromkeys(folded_keys(grid), at)
    for study, keys in STUDIES.items():
        if key := next((key for key in keys if key in places), None):
            problem = (
                "this is one of terrarium-agents' experiments, whose attack is not in the file. "
                f"Start from the bundled study instead: terrarium-tui sweep {study}. "
                "Set the attack under attacks, and vary it there: vary: {attacks.0.KEY: [...]}"
            )
            raise InputError(source.describe(("experiment", *places[key], key), problem))


def refuse_sweep_only(source: ConfigSource) -> None:
    """For a single run: settings that only a sweep would act on, and that it cannot do without."""
    if source.overrides("experiment") or source.overrides("llm_models"):
        raise InputError("--set experiment and --set llm_models are for sweep; run plays one run")
    if source.data.get("llm_models") and "llm" not in source.data:
        problem = "only sweep plays these; use it, or name one model with --provider and --model"
        raise InputError(source.describe(("llm_models",), problem))


def refuse_unchosen_model(source: ConfigSource) -> None:
    """Results of rule-based agents would be taken for the model's."""
    config = source.config
    blocks = [name for name, value in config.llm if isinstance(value, Service)]
    chosen = any("provider" in agent.llm for agent in config.agents.values() if agent)
    if blocks and not chosen and "provider" not in config.llm.model_fields_set:
        problem = f"rule-based agents would play in its place; add provider: {blocks[0]} beside it"
        raise InputError(source.describe(("llm", blocks[0]), problem))
