"""A file is replaced whole or not at all."""

from pathlib import Path

import pytest

from terrarium_core.errors import RunError
from terrarium_core.paths import claimed_draft, replacing, write_whole
from terrarium_tui import api


@pytest.fixture
def file():
    Path("out").mkdir()
    (path := Path("out/figures.csv")).write_text("old")
    return path


@pytest.mark.parametrize("claimed", [False, True])
def test_an_interrupted_write_leaves_the_old_file_and_no_draft(file, claimed):
    with pytest.raises(KeyboardInterrupt), replacing(file, claimed=claimed) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "old")


def test_two_writers_in_one_process_do_not_mix(file):
    with replacing(file) as first:
        first.write_text("first")
        write_whole(file, b"second")
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "first")


def test_a_killed_writers_draft_is_cleared_away(file):
    claimed_draft(file).write_text("half")
    with replacing(file, claimed=True) as draft, draft.open("a") as added:
        added.write("new")
    assert (list(file.parent.iterdir()), file.read_text()) == ([file], "new")


def test_a_failure_names_the_file_and_not_its_draft():
    with pytest.raises(RunError, match="cannot write gone/a: No such file"):
        write_whole(Path("gone/a"), b"")


def test_an_export_over_a_private_file_stays_private(file):
    file.chmod(0o600)
    api.export(run := api.run("jira_ticket"), file)
    assert run.id in file.read_text() and file.stat().st_mode & 0o777 == 0o600
