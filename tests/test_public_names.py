"""The names that plug-ins import."""

import importlib
import subprocess
import sys

import pytest

import terrarium_core

RELEASED = {
    "errors": ["ToolError", "InputError"],
    "log.events": ["Score"],
    "config.section": ["Section"],
    "world.base": ["World"],
    "world.picture": ["Span"],
    "world.tools": ["Call", "tool"],
    "models.base": ["Model"],
    "models.messages": ["Move", "Reply"],
    "models.rules": ["RuleAgent"],
    "engine.protocols": ["Protocol"],
    "engine.interceptors": ["Interceptor"],
    "security.attacks.aim": ["Armed"],
    "security.attacks.base": ["Attack"],
}


@pytest.mark.parametrize("module", RELEASED)
def test_the_paths_in_the_first_manual_give_the_same_objects(module):
    for name in RELEASED[module]:
        by_path = getattr(importlib.import_module(f"terrarium_core.{module}"), name)
        assert by_path is getattr(terrarium_core, name)


def test_every_name_is_there_and_none_is_imported_before_its_use():
    names = terrarium_core.__all__
    assert [getattr(terrarium_core, name).__name__ for name in names] == names
    program = "import sys, terrarium_core; print(sum('terrarium_core.' in m for m in sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "0"
