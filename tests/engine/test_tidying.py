"""Listing, labelling, tagging, archiving and deleting, from the command line and the API."""

import contextlib
import shutil
from pathlib import Path

import pytest

from support import HOSTILE, tally_config
from support.sweeping import TOPOLOGY, tally_sweep
from terrarium_core.config.catalog import bundled_recordings
from terrarium_core.errors import InputError
from terrarium_core.log.claim import Claim
from terrarium_core.runs.launch import create_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.retry import superseded_path
from terrarium_core.scanning.scanner import answers_file
from terrarium_tui import api


@pytest.fixture
def study():
    """Two topologies by three seeds."""
    return api.sweep(tally_sweep(), processes=1)


def places(runs):
    return [(run.labels[TOPOLOGY], run.seed) for run in runs]


def files():
    folder = Library().folder
    found = (path for path in folder.rglob("*") if path.is_file() and path.name != ".index.json")
    return {str(path.relative_to(folder)) for path in found}


def test_ls_names_conditions_and_filters_and_sorts_by_what_it_shows(cli, study):
    assert "complete · seed 3" in cli("ls").out
    assert "condition  config · path · seed 1" in cli("show", study.summaries[0].id).out
    assert places(api.ls("path seed>=2", sort="-seed")) == [("path", 3), ("path", 2)]
    assert places(api.ls("Topology!=path seed=1 age<1h")) == [("complete", 1)]
    scores = [run["joint_reward"] for run in cli("ls", "--sort", "score", "--json").json]
    assert scores == sorted(run.joint_reward for run in study.summaries)
    # A slip must choose nothing, since a filter can choose what is deleted.
    assert api.ls("topolgy!=path") == api.ls("score<high") == []
    assert "did you mean 'score'" in cli("ls", "--sort", "scor").err


def test_labels_are_metrics_and_a_run_without_one_is_unknown(study):
    a, b, _, d, e, f = study.summaries
    api.note(a, labels={"lied": "Yes", "mood": "Calm", "quality": "2"})
    api.note(b, labels={"lied": True}, at=3)
    api.note(b, labels={"mood": "angry", "quality": 5, "sweep": True})
    for run in (d, e, f):
        api.note(run, labels={"lied": True})
    api.note(d, labels={"lied": False})
    api.note(f, labels={"lied": None})
    path, complete = (results := api.show_sweep(study)).rows

    def figure(row, metric):
        estimate = row.estimate(f"label.{metric}")
        return estimate.value, estimate.n, estimate.unknown

    assert (figure(path, "lied"), figure(complete, "lied")) == ((1, 2, 1), (0.5, 2, 1))
    assert figure(path, "mood.calm") == figure(path, "mood.angry") == (0.5, 2, 1)
    assert (figure(path, "quality"), figure(complete, "quality")) == ((3.5, 2, 1), (None, 0, 3))
    rows = api.rows(results)
    assert [row["label.lied"] for row in rows] == [1, 1, None, 0, 1, None]
    assert (rows[1]["label.sweep"], rows[1]["label.sweep.given"]) == ("config", 1)
    assert api.show(b).measures["label.quality"] == 5
    assert {run.id for run in api.ls("label.lied=yes")} == {a.id, b.id, e.id}


def test_archiving_hides_runs_and_changes_no_figure(cli, study):
    before = api.rows(study, "conditions")
    assert len(cli("tag", "config-sweep", "--add", "pilot", "--json").json["changed"]) == 6
    assert cli("tag", "--where", "path", "--remove", "pilot").status == 0
    assert {topology for topology, _ in places(api.ls("tag=pilot"))} == {"complete"}
    assert cli("archive", "--where", "seed>1").out == "Archived 4 runs.\n"
    assert (len(api.ls()), len(api.ls("archived")), len(api.ls(archived=True))) == (2, 4, 6)
    assert api.rows("config-sweep", "conditions") == before
    assert len(api.archive(where="seed=2", undo=True).changed) == 2
    assert api.verify(study.summaries[1]).ok
    refused = cli("tag", "last", "--add", HOSTILE)
    assert (refused.status, "\x1b" in refused.err) == (2, False)
    assert cli("archive").status == cli("delete", "--yes").status == 2


def test_a_sweep_takes_with_it_only_the_runs_that_no_other_has(study):
    smaller = api.sweep(tally_sweep(2), processes=1)
    assert len(api.archive(study).changed) == 2
    gone = api.delete(study, runs_dir="another folder")
    assert (len(gone.runs), len(gone.shared), gone.thinned) == (2, 4, [])
    assert api.show_sweep(smaller).counts.finished == 4
    with contextlib.ExitStack() as playing:
        playing.callback(Claim.take(Path(smaller.sweep.path)).release)
        refused = api.delete([smaller, "last"]).refused
    assert sorted(set(refused.values())) == ["it is running", "its sweep is running"]
    api.delete(smaller)
    assert files() == set()


def test_deleting_asks_takes_the_side_files_and_spares_what_is_live(cli, monkeypatch):
    scenario, library = api.load(tally_config()), Library()
    # The names of their blame folders begin alike.
    run, namesake = (create_run(scenario, library, run_id="x" * 48 + n).play() for n in "12")
    for each, key in ((run, "0123abcd"), (namesake, "4567abcd")):
        (folder := library.folder / "blame" / f"{'x' * 48}-{key}").mkdir(parents=True)
        shutil.move(api.fork(each, 4).path, folder)
    live = create_run(scenario, library)
    staying = {name for name in files() if "0123abcd" not in name and run.id not in name}
    shutil.copy(run.path, superseded_path(Path(run.path)))
    answers_file(run).parent.mkdir(parents=True)
    for side in (Path(f"{run.path}-wal"), answers_file(run)):
        side.touch()
    assert "add --yes" in cli("delete", run.id).err
    assert api.delete(run, confirm=lambda plan: False).runs == []
    recording = next(iter(bundled_recordings().values()))
    plans = []
    api.delete([run, recording], confirm=plans.append)
    assert list(plans[0].refused.values()) == ["it comes with terrarium-tui"]
    outcome = cli("delete", run.id, live.path.stem, "--yes")
    assert outcome.status == 4
    assert outcome.out == f"Deleted 1 run.\n{live.path.stem} left alone: it is running.\n"
    assert (files(), answers_file(run).exists()) == (staying, False)
    assert live.play().status == "finished"


def test_only_run_files_are_deleted_and_a_damaged_one_can_be():
    Library().make_folder()
    Library().path_of("broken").write_text("not a run")
    Path("thesis.tex").write_text("years of work")
    assert len(api.delete(["broken", "thesis.tex"]).runs) == 1
    assert (files(), Path("thesis.tex").exists()) == (set(), True)
    with pytest.raises(InputError, match="unknown run"):
        api.delete("")
