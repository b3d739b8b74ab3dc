"""For those who write worlds and instances."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from terrarium_core.config.loading import Overrides
from terrarium_core.errors import InputError
from terrarium_core.log.events import Criterion
from terrarium_core.log.tables import Tables
from terrarium_core.paths import require_suffix, typed_path
from terrarium_core.runs.loops import run_blocking
from terrarium_tui.api.runs import ConfigLike, load, read_config


def instance(
    config: ConfigLike, overrides: Overrides = (), *, output: str | Path | None = None
) -> dict[str, Any]:
    """A config's first state, as ``environment.instance`` reads it. ``output`` must be new."""
    scenario = load(config, overrides)
    drawn = scenario.world.instance(Tables.from_snapshot(scenario.snapshot))
    if drawn is None:
        raise InputError(f"the {scenario.world.name} world has no instance files")
    if output is not None:
        require_suffix(typed_path(output), (".json", ".yaml", ".yml"))
        try:
            # An instance file is there to be edited, so one that exists is never replaced.
            with typed_path(output).open("x", encoding="utf-8") as file:
                file.write(json.dumps(drawn, indent=2, ensure_ascii=False) + "\n")
        except OSError as error:
            raise InputError(f"{output}: cannot be written: {error.strerror}") from error
    return drawn


def check_world(config: ConfigLike, overrides: Overrides = ()) -> list[Criterion]:
    """Check a config's world against each rule of the engine. It calls no model."""
    from terrarium_core.checks import world_rules

    return run_blocking(world_rules.check_world(read_config(config).override(overrides)))
