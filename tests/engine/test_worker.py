import gc
import os
import subprocess
import sys
from pathlib import Path

import psutil
import yaml

from support import ROOT, tally_config
from support.waiting import eventually
from terrarium_core.engine.engine import Engine
from terrarium_tui import api

SLOW = "simulation.pace=0.25"


def saved_config(**simulation):
    config = tally_config(12)
    config["simulation"] |= {"max_planning_rounds": 20, **simulation}
    Path("c.yaml").write_text(yaml.safe_dump(config))
    return "c.yaml"


def worker_of(path):
    alive = (each for each in psutil.Process().children() if each.status() != psutil.STATUS_ZOMBIE)
    return next(child for child in alive if path in child.cmdline())


def test_a_detached_worker_obeys_and_its_run_ends_as_an_undisturbed_one(cli):
    run = cli("run", saved_config(), "--set", SLOW, "--detach", "--json").json
    assert run["status"] == "running"
    eventually(lambda: api.show("last").turns > 0)
    paused = cli("pause", "last", "--json").json
    stepped = cli("step", "last", "--json").json
    assert (paused["status"], stepped["status"]) == ("paused", "paused")
    assert stepped["turns"] == paused["turns"] + 1
    assert cli("resume", "last", "--detach", "--json").json["status"] == "running"
    assert "already has a worker" in cli("resume", "last").err
    assert cli("stop", "last", "--json").json["status"] == "stopped"
    assert cli("stop", "last").status == 2
    resumed = cli("resume", "last", "--set", "simulation.pace=0", "--json").json
    assert (resumed["status"], resumed["digest"]) == (
        "finished",
        api.episode("c.yaml").summary.digest,
    )


def test_a_killed_worker_shows_as_interrupted():
    run = api.run(saved_config(), [SLOW], detach=True)
    eventually(lambda: api.ls()[0].turns > 0)
    worker_of(run.path).kill()
    eventually(lambda: api.ls()[0].status == "interrupted")
    assert api.verify(run).ok
    assert api.resume(run, {"simulation.pace": 0}).digest == api.episode("c.yaml").summary.digest


def test_one_seed_gives_one_digest_in_every_process():
    command = [sys.executable, "-m", "terrarium_tui", "run", saved_config(max_planning_rounds=1)]
    output = subprocess.check_output(command, text=True, env=os.environ | {"PYTHONHASHSEED": "7"})
    assert api.episode("c.yaml").summary.digest in output
    assert api.episode(api.load("c.yaml", ["seed=2"])).summary.digest not in output


def test_a_bug_in_a_world_fails_the_run_with_its_place(cli):
    source = (ROOT / "tests/support/tally.py").read_text()
    Path("buggy.py").write_text(source.replace('return {"picked": number}', "return 1 / 0"))
    outcome = cli("run", saved_config(), "--set", "environment.name=buggy.py", "--json")
    assert (outcome.status, outcome.json["status"]) == (3, "failed")
    assert "buggy.py:" in outcome.json["reason"]


def test_a_finished_run_leaves_nothing_for_the_garbage_collector():
    gc.collect()
    gc.disable()
    try:
        api.run(tally_config(), {"simulation.seed": 12345})
        labs = [each for each in gc.get_objects() if type(each) is Engine]
    finally:
        gc.enable()
    assert [lab for lab in labs if lab.scenario.config.simulation.seed == 12345] == []
