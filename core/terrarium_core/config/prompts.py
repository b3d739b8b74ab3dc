"""The ``prompts`` section: a template for each part of an agent's prompt."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from pydantic import field_validator

from terrarium_core.config.names import folded
from terrarium_core.config.section import Section

Template = str | dict[str, str] | None
"""Its text, or ``{file: PATH}`` until the file has been read in."""
_FILE_NAME = re.compile(r"[^\s{]+\.(txt|md|j2|jinja2?|tmpl|prompt)", re.IGNORECASE)


class Prompts(Section):
    system: Template = None
    boards: Template = None
    identity: Template = None
    view: Template = None
    briefing: Template = None
    instruction: Template = None

    @field_validator("*")
    @classmethod
    def _not_a_file_name(cls, template: Template) -> Template:
        if isinstance(template, str) and _FILE_NAME.fullmatch(template):
            raise ValueError(f"would be the whole prompt; write {{file: {template[:200]}}}")
        return template


def template_files(data: dict[str, Any]) -> Iterator[tuple[tuple[str, ...], dict[str, Any], str]]:
    """Each template of a config that names a file: its path, its mapping and the key in that."""
    agents = data.get("agents")
    holders: dict[tuple[str, ...], Any] = {(): data}
    holders |= {("agents", n): a for n, a in agents.items()} if isinstance(agents, dict) else {}
    for at, holder in holders.items():
        prompts = holder.get("prompts") if isinstance(holder, dict) else None
        for part, template in prompts.items() if isinstance(prompts, dict) else ():
            key = next(iter(template), "") if isinstance(template, dict) else ""
            if folded(key) == "file" and len(template) == 1 and isinstance(template[key], str):
                yield (*at, "prompts", part), template, key
