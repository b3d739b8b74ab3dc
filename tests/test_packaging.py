import shutil
import subprocess
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from support import ROOT

SOURCES = ["core", "worlds", "terrarium_tui", "configs", "themes"]


def test_the_wheel_holds_every_file_and_runs_the_demo_outside_the_checkout():
    skipped = shutil.ignore_patterns("__pycache__")
    for name in SOURCES:
        shutil.copytree(ROOT / name, Path("source", name), ignore=skipped)
    files = {path.name for path in Path("source").rglob("*") if path.is_file()}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, "source")
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "-o", "dist", "source"]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(Path("dist").glob("*.whl"))) as wheel:
        assert files <= {Path(name).name for name in wheel.namelist()}
        wheel.extractall("site")
    # With -S no .pth file is read, so the editable install cannot stand in for the wheel.
    paths = [str(Path("site").absolute()), sysconfig.get_path("purelib")]
    program = f"import sys; sys.path += {paths}; from terrarium_tui.cli.main import main; main()"
    printed = subprocess.check_output([sys.executable, "-S", "-c", program, "demo"], text=True)
    assert "finished" in printed


@pytest.mark.parametrize(
    ("program", "heavy"),
    [
        (
            "from terrarium_tui.cli.main import cli\n"
            "for words in ['--help'], ['ls']: cli(words, standalone_mode=False)",
            "textual pydantic networkx sqlite_utils asyncio",
        ),
        (
            "import terrarium_tui.ui.app, terrarium_tui.ui.home.screen\n"
            "import terrarium_tui.ui.run.screen",
            "pydantic networkx sqlite_utils plotext numpy",
        ),
        (
            "from terrarium_tui import api; api.load('demo')",
            "textual openai anthropic google.genai mcp fastapi highspy scipy",
        ),
        (
            "from terrarium_tui import api; api.scan(api.run('jira_ticket'), match='task')",
            "textual openai scipy.stats",
        ),
    ],
    ids=["command line", "first frame", "engine", "a rate"],
)
def test_slow_imports_wait_until_they_are_needed(program, heavy):
    listing = f"{program}\nimport sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", listing], text=True).splitlines()[-1]
    assert set(heavy.split()) & set(loaded.split()) == set()
