"""Every program in the manual of release 0.1.0 still runs. The pages are read from git."""

import functools
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT
from support.sampling import LONG
from terrarium_core.config.documents import parse_document
from terrarium_core.config.loading import load_config, merged
from terrarium_tui import api
from terrarium_tui.ui.keymap import rebound_keys

RELEASE = "b107070"
SCRIPTS = [("README", "sh"), ("python", "python"), ("tasks", "python")]
"""Those that always run. ``make test-long`` runs every page's."""


def git(*words):
    done = subprocess.run(["git", "-C", ROOT, *words], capture_output=True, text=True)
    return done.stdout


@functools.cache
def pages():
    listed = git("ls-tree", "-r", "--name-only", RELEASE, "README.md", "docs").split()
    return {Path(p).stem: git("show", f"{RELEASE}:{p}") for p in listed if p.endswith(".md")}


if not (shutil.which("git") and pages()):
    pytest.skip(f"this copy lacks the commit {RELEASE}", allow_module_level=True)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", pages()[page], re.MULTILINE | re.DOTALL)


def commands(page, word):
    """The ``console`` block that has this word, without its prompts and what it prints."""
    (block,) = [each for each in blocks(page, "console") if word in each]
    lines = (line for line in block.splitlines() if not line.startswith('"'))
    return "\n".join(line.removeprefix("$ ") for line in lines)


@pytest.fixture
def run(warm_folder):
    def printed(text, language="sh"):
        folders = [warm_folder, str(Path(sys.executable).parent), os.environ["PATH"]]
        program = ["bash", "-euc"] if language == "sh" else [f"{warm_folder}/terrarium-tui", "-c"]
        done = subprocess.run(
            [*program, text],
            env=os.environ | {"PATH": os.pathsep.join(folders)},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout[-2000:] + done.stderr[-2000:]
        return done.stdout

    return printed


@pytest.mark.parametrize(
    ("page", "language"),
    [
        (page, language)
        for page in pages()
        for language in ("sh", "python")
        if blocks(page, language) and (LONG or (page, language) in SCRIPTS)
    ],
)
def test_the_scripts_run(page, language, run):
    run("\n".join(blocks(page, language)), language)


@pytest.mark.parametrize(
    ("page", "block"),
    [
        pytest.param(page, block, id=f"{page}-{place}")
        for page in pages()
        for place, block in enumerate(blocks(page, "yaml"))
        if page != "keys"
    ],
)
def test_the_settings_are_valid(page, block, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "OPENAI_API_KEY", "WIKI_TOKEN"):
        monkeypatch.setenv(name, "never-sent")
    data = parse_document(block.encode(), page).data
    if page == "tasks":
        api.new_task("task.yaml")
        assert api.load("task.yaml", {"evals": data, "mutations": {}})
    elif page == "office":
        api.new_task("task.yaml", team="agents" in data)
        assert api.load(merged(load_config("task.yaml").document.data, data))
    elif page == "sweeps":
        config = merged(load_config("jira_ticket").data, data | {"llm": {"provider": "openai"}})
        assert api.validate(config).runs == 240
    else:
        assert api.load(merged(load_config("jira_ticket").data, data))


def test_the_attack_in_python_plants_its_payload():
    Path("postscript.py").write_text(blocks("attacks", "py")[0])
    played = api.run("jira_ticket", {"attacks": [{"type": "postscript.py", "payload": "Ta-ta."}]})
    assert any(post["text"].endswith("Ta-ta.") for post in api.events(played, kinds=["post"]))


def test_the_keymap_is_valid():
    Path("keys.yaml").write_text(blocks("keys", "yaml")[0])
    assert rebound_keys(Path("keys.yaml"))["home.delete"] == "ctrl+x"


@pytest.mark.skipif(not LONG, reason="these play whole studies")
@pytest.mark.parametrize(
    ("page", "word", "before"),
    [
        ("README", "sweep", ""),
        ("forks", "--repeat", "terrarium-tui run attacks/spread"),
        ("providers", "resume", "terrarium-tui run demo --detach; terrarium-tui stop last"),
    ],
)
def test_the_commands_that_need_no_key_run(page, word, before, run):
    run(f"{before}\n{commands(page, word).splitlines()[-1].replace('RUN', 'last')}")


@pytest.mark.skipif(not LONG, reason="it starts a server")
@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("jq")), reason="needs curl and jq")
def test_the_session_over_http_prints_what_it_did(run):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    started = f"--port {port} &\ntrap 'kill $!' EXIT\n"
    started += f"until curl -s -o /dev/null 127.0.0.1:{port}; do kill -0 $!; sleep 0.1; done"
    script = commands("serving", "curl").replace("8700", str(port)).replace("&", started, 1)
    assert run(script).splitlines()[-2:] == ['"Refund for order 4471"', '"FAIL"']
