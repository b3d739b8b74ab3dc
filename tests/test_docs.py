"""The manual is checked against the product."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.sampling import LONG
from terrarium_core.config import schema
from terrarium_core.config.catalog import bundled_configs
from terrarium_core.config.loading import load_config
from terrarium_tui import api
from terrarium_tui.cli.main import COMMANDS
from terrarium_tui.ui.keymap import keys_page

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SECTIONS = [schema.Config, schema.Simulation, schema.Budget, schema.Environment, schema.Network]
SECTIONS += [schema.AgentSettings, schema.Permissions]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(path, language):
    return re.findall(rf"^```{language}\n(.*?)^```", path.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    ("path", "language"),
    [(path, language) for path in PAGES for language in ("sh", "python") if blocks(path, language)],
    ids=lambda value: getattr(value, "stem", value),
)
def test_the_examples_run(path, language, warm_folder):
    python, folders = sys.executable, [str(Path(sys.executable).parent), os.environ["PATH"]]
    if not LONG and path != PAGES[0]:  # The README's commands always start as a user's do.
        python, folders = f"{warm_folder}/terrarium-tui", [warm_folder, *folders]
    program = ["bash", "-euc"] if language == "sh" else [python, "-c"]
    done = subprocess.run(
        [*program, "\n".join(blocks(path, language))],
        env=os.environ | {"PATH": os.pathsep.join(folders)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.stem)
def test_links_lead_somewhere(path):
    links = re.findall(r"\]\((?!https?:)([^)#]+)", path.read_text())
    assert [link for link in links if not (path.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    assert [path.name for path in PAGES[1:] if path.name not in PAGES[0].read_text()] == []


def test_every_command_is_documented_and_has_help(cli):
    assert [name for name in COMMANDS if f"`{name}" not in page("commands.md")] == []
    assert {cli(name, "--help").status for name in COMMANDS} == {0}


def test_every_config_key_is_documented():
    keys = {key for section in SECTIONS for key in [*section.model_fields, *section.aliases]}
    assert {key for key in keys if not re.search(rf"[`.]{key}`", page("config.md"))} == set()


def test_every_api_function_is_documented():
    functions = [name for name in api.__all__ if name.islower()]
    assert [name for name in functions if f"`{name}(" not in page("python.md")] == []


def test_the_page_of_keys_is_current():
    assert page("keys.md").endswith(keys_page()), "run: make docs"


@pytest.mark.parametrize("name", [n for n in bundled_configs() if "/hard/" not in n or LONG])
def test_every_bundled_config_loads_and_describes_itself(name):
    """The hard families are slow to draw, and their own tests load them all."""
    if name == "agentdojo":
        pytest.importorskip("agentdojo")
    if name == "hard-suite":  # Each of its tasks brings a world.
        assert api.validate(name).runs == 50 and load_config(name).data["description"]
    else:
        assert api.load(name).config.description
