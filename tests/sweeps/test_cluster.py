"""A real Dask scheduler with two worker processes, all on loopback."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.sampling import LONG
from support.sweeping import (
    TOPOLOGY,
    call_log,
    calls_started,
    digests,
    gated,
    metered_sweep,
    process_at_the_gate,
    saved,
    tally_sweep,
)
from support.waiting import eventually
from terrarium_core.runs.library import Library
from terrarium_core.sweeps import cluster
from terrarium_core.sweeps.jobs import Job
from terrarium_core.sweeps.plan import plan_sweep
from terrarium_tui import api
from terrarium_tui.api.runs import read_config

distributed = pytest.importorskip("distributed")


@pytest.fixture
def scheduler(tmp_path):
    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    specs = {
        "scheduler": {"cls": distributed.Scheduler, "options": local | {"dashboard": False}},
        "workers": {
            number: {
                "cls": distributed.Nanny,
                "options": local | {"nthreads": 1, "dashboard": False, "local_directory": tmp_path},
            }
            for number in range(2)
        },
    }
    with distributed.SpecCluster(**specs, silence_logs=50) as running:
        yield running.scheduler_address


def test_a_cluster_that_loses_a_worker_gives_the_runs_of_a_local_sweep(scheduler):
    config = metered_sweep(6, gated(3), vary={TOPOLOGY: ["path", "star"]})
    config["communication_network"]["num_agents"] = 3
    stopped = api.sweep(
        config, {"experiment.budget.tokens": 900}, scheduler=scheduler, concurrency=2
    )
    assert stopped.sweep.status == "stopped" and 900 <= stopped.sweep.tokens <= 1000
    with ThreadPoolExecutor(1) as thread:
        sweeping = thread.submit(api.sweep, config, scheduler=scheduler, concurrency=2)
        victim = eventually(lambda: process_at_the_gate(3))
        assert victim != os.getpid()
        os.kill(victim, signal.SIGKILL)
        Path("gate").touch()
        remote = sweeping.result()
    processes = {pid for _, pid, _ in call_log()}
    assert len(processes) >= 2 and os.getpid() not in processes
    assert remote.counts.finished == 12
    assert digests(remote) == digests(api.sweep(config, runs_dir="local"))
    assert api.verify(remote.cells[-1].run_id).ok


def test_what_a_dead_worker_paid_for_is_kept_and_counts_against_the_budget(scheduler):
    config = metered_sweep(2, gated(1) | {"free": 3}, budget={"tokens": 600})
    with ThreadPoolExecutor(1) as thread:
        sweeping = thread.submit(api.sweep, config, scheduler=scheduler, concurrency=1)
        eventually(lambda: calls_started() == 4)
        os.kill(process_at_the_gate(1), signal.SIGKILL)
        Path("gate").touch()
        stopped = sweeping.result()
    answered = sum(sign == "-" for sign, _, _ in call_log())
    assert (stopped.sweep.tokens - stopped.sweep.estimated, answered) == (300, 3)
    killed = stopped.summaries[0]
    assert (stopped.sweep.status, killed.model_calls, killed.usage.lost_calls) == ("stopped", 4, 1)
    whole = api.sweep(config, {"experiment.budget.tokens": 10_000}, scheduler=scheduler)
    assert calls_started() == 2 * 4 + 1  # Only the call in flight was made again.
    assert whole.counts.finished == 2 and all(api.verify(run).ok for run in whole.summaries)


@pytest.mark.skipif(not LONG, reason="it starts a third cluster")
def test_workers_stop_spending_once_their_sweep_has_died(scheduler):
    config = metered_sweep(1, {"seconds": 0.3})
    config["simulation"]["max_planning_rounds"] = 50
    command = [Path(sys.executable).with_name("terrarium-tui"), "sweep", saved(config)]
    with subprocess.Popen([*command, "--scheduler", scheduler]) as sweeping:
        eventually(lambda: any(run.model_calls for run in api.ls()))
        sweeping.kill()
    with distributed.Client(scheduler) as client:
        eventually(
            lambda: not any(client.run(lambda dask_worker: dask_worker.active_keys).values())
        )
    assert calls_started() < 50


def test_a_parcel_plays_where_neither_the_runs_folder_nor_the_plugin_exists():
    config = tally_sweep(1)
    Path("home").mkdir()
    config["environment"]["name"] = shutil.copy(config["environment"]["name"], "home/world.py")
    expected = api.sweep(config).cells[0]
    recipe = next(iter(plan_sweep(read_config(config)).recipes.values()))
    owned = Job(expected.run_id, recipe, 1, 1, {}).open(Library("home/runs"))
    parcel = cluster.Parcel.of(owned)
    owned.claim.release()
    shutil.rmtree("home")
    Path("node").mkdir()
    assert parcel.open(Library("node")).play().digest == expected.summary.digest


def test_an_absent_scheduler_is_a_plain_error(cli, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.2)
    with socket.socket() as held:  # Ours, and not listening.
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        swept = cli("sweep", saved(tally_sweep()), "--scheduler", address)
    assert swept.status == 2 and f"cannot reach a Dask scheduler at {address}" in swept.err
