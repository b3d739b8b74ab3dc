import shutil

import msgspec
import pytest

from support import HOSTILE, ROOT, tally_config
from terrarium_core.errors import InputError
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_tui import api


@pytest.mark.parametrize("old", [False, True])
def test_findings_travel_with_the_file_and_change_nothing_in_it(cli, old):
    source = ROOT / "tests/format_1/office.terrarium" if old else api.run(tally_config()).path
    run = shutil.copy(source, "mine.terrarium")
    before = api.events(run, prompts=True), api.show(run), api.state(run)
    assert cli("note", run, HOSTILE, "--at", 3, "--label", "score=0.5").status == 0
    api.note(run, labels={"score": 1})
    added = {"labelled": {"score": 1}, "measures": {"label.score": 1}, "annotated": 1}
    after = before[0], msgspec.structs.replace(before[1], **added), before[2]
    assert (api.events(run, prompts=True), api.show(run), api.state(run)) == after
    copy = shutil.copy(run, "copy.terrarium")
    assert [(each.kind, each.name, each.value, each.seq) for each in api.findings(copy)] == [
        ("note", "", HOSTILE, 3),
        ("label", "score", 0.5, 3),
        ("label", "score", 1, None),
    ]
    assert api.verify(copy).ok
    shown = cli("show", copy).out
    assert "score: 0.5 (event 3)" in shown
    assert "\x1b" not in shown
    assert api.findings(api.fork(copy, 4)) == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["hi", "--at", 999], "there is no event 999"),
        (["--label", "good"], "write it as NAME=VALUE"),
        (["--label", "=1"], "needs a name"),
        (["--at", 3], "nothing to add"),
        (["x" * 2**20], "larger than the limit"),
    ],
)
def test_a_bad_finding_is_refused(cli, words, message):
    run = api.run(tally_config())
    outcome = cli("note", run.id, *words)
    assert (outcome.status, message in outcome.err, api.findings(run)) == (2, True, [])


def test_a_run_with_a_worker_takes_no_finding():
    owned = create_run(api.load(tally_config()), Library())
    with pytest.raises(InputError, match="still has a worker"):
        api.note(owned.path, "too early")
    assert owned.play().status == "finished"
