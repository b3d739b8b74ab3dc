"""Plain data as YAML that people can read, and that ``documents`` reads back unchanged."""

from __future__ import annotations

import re
from typing import Any

import yaml

_LOOKS_LIKE_A_VALUE = re.compile(r"[-+.\d].*|true|false|null", re.IGNORECASE)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    """PyYAML quotes by the rules of YAML 1.1, under which ``1e-3`` and ``tRue`` are text."""
    quoted = _LOOKS_LIKE_A_VALUE.fullmatch(text) or not text.replace("\n", "").isprintable()
    style = '"' if quoted else "|" if "\n" in text else None
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style)


def _items(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    short = all(not isinstance(each, dict | list) and len(str(each)) < 40 for each in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=short)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _items)


def yaml_text(data: Any) -> str:
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
