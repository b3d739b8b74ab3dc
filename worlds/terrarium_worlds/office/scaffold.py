"""Starting a new task from a template."""

from __future__ import annotations

import json
from importlib import resources
from pathlib import Path

from terrarium_core.errors import InputError
from terrarium_core.paths import typed_path


def write_task(path: Path, *, team: bool) -> Path:
    """Write a new task's file, and return its path. It never replaces a file."""
    path = typed_path(path)
    if path.is_dir() or not path.name:
        raise InputError(f"{path} is a folder; name the task's file, such as {path / 'task.yaml'}")
    if path.suffix.lower() not in (".yaml", ".yml"):
        path = path.with_name(f"{path.name}.yaml")
    template = resources.files(__package__) / "templates" / ("team.yaml" if team else "solo.yaml")
    text = template.read_text("utf-8").replace("TASK_ID", json.dumps(path.stem), 1)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from error
    return path
