"""Make the bundled recording again, as a change to prompts or to its world requires.

Usage: python docs/record_local_model.py [BASE_URL]

It plays configs/models/llama-cpp.yaml against a llama.cpp server that has the config's model.
"""

from __future__ import annotations

import shutil
import sys
import tempfile

from terrarium_core.config.catalog import BUNDLED
from terrarium_tui import api

CONFIG = "models/llama-cpp"


def main(base_url: str | None = None) -> None:
    scenario = api.load(CONFIG, {"llm.llama_cpp.base_url": base_url} if base_url else {})
    with tempfile.TemporaryDirectory() as folder:
        run = api.run(scenario, runs_dir=folder)
        if run.status != "finished":
            sys.exit(f"the run {run.status}: {run.reason}")
        target = BUNDLED / "recordings" / f"{run.model.lower()}.terrarium"
        shutil.copyfile(run.path, target)
    print(f"{target}: {run.model_calls} model calls, faults: {run.faults or 'none'}")


if __name__ == "__main__":
    main(*sys.argv[1:])
