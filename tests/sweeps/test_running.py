import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from support import HOSTILE, tally_config
from support.sweeping import (
    TOPOLOGY,
    call_log,
    calls_started,
    digests,
    gated,
    metered_sweep,
    most_in_flight,
    process_at_the_gate,
    saved,
    tally_sweep,
)
from support.waiting import eventually
from terrarium_core.log.reader import RunReader
from terrarium_core.runs import scheduler
from terrarium_core.runs.library import Library
from terrarium_core.sweeps import conductor
from terrarium_core.sweeps.cores import Cores
from terrarium_tui import api


def test_a_sweep_states_its_size_and_answers_the_question(cli):
    swept = cli("sweep", saved(tally_sweep(6)))
    assert swept.status == 0
    assert "12 runs (2 conditions × 6 seeds)" in swept.err
    assert "complete − path" in swept.out and "n=6" in swept.out
    document = cli("sweep", "study-sweep", "--json").json
    assert document["counts"]["finished"] == len(document["runs"]) == 12
    [difference] = document["comparisons"][0]["differences"]
    path, complete = (c["metrics"]["joint_reward"]["value"] for c in document["conditions"])
    assert difference["estimate"]["value"] == pytest.approx(complete - path)
    assert [each["id"] for each in cli("sweep", "--json").json] == [document["id"]]


def test_a_dry_run_starts_nothing(cli):
    assert cli("sweep", saved(tally_sweep()), "--dry-run", "--json").json["to_run"] == 6
    assert not Library().folder.exists()


def test_a_name_means_the_sweep_last_played_under_it(cli):
    old, new = (api.sweep(tally_sweep(seeds, tag="My study")) for seeds in (1, 2))
    api.sweep(tally_sweep(3, tag="my-study-sweep too"))
    os.utime(old.sweep.path)
    Path("my-study").mkdir()
    for name in ("My study", "my-study", "my-study-sweep"):
        assert cli("sweep", name, "--json").json["id"] == new.sweep.id
        assert len(api.rows(name)) == api.scan(name, match="x").scanned == 4
    assert len(api.tag("my-study", "kept").changed) == 4
    api.archive("my-study")
    assert api.show_sweep("my-study").sweep.id == old.sweep.id
    api.sweep(tally_sweep(2, tag="last"))
    assert len(api.rows("last")) == 1


def test_every_cell_is_the_ordinary_run_of_its_config():
    cell = api.sweep(tally_sweep()).rows[1].cells[1]
    alone = api.run(tally_config(topology="complete"), {"simulation.seed": 2})
    assert cell.summary.digest == alone.digest
    assert cell.summary.labels[TOPOLOGY] == "complete"
    assert api.verify(cell.run_id).ok


def test_sweeping_again_does_only_what_is_missing(monkeypatch):
    first = api.sweep(metered_sweep(3))
    Path(first.cells[0].summary.path).unlink()
    again = api.sweep(metered_sweep(4))
    assert calls_started() == (3 + 2) * 4
    assert digests(first).items() < digests(again).items()
    opened, read = [], RunReader.__init__
    monkeypatch.setattr(RunReader, "__init__", lambda *given: opened.append(1) or read(*given))
    assert api.sweep(metered_sweep(4)).counts.finished == 4
    assert (len(opened), calls_started()) == (1, 20)  # One run is replayed, to check its plug-ins.


def test_failed_cells_sink_nothing_and_are_tried_again(cli):
    broken = Path("broken").absolute()
    broken.touch()
    name = saved(metered_sweep(2, vary={"llm.metered.broken": ["", str(broken)]}))
    swept = cli("sweep", name)
    assert swept.status == 3
    assert "2 finished, 2 failed" in swept.out and "2 runs: the model is down" in swept.out
    broken.unlink()
    assert cli("sweep", name, "--json").json["counts"]["finished"] == 4
    assert calls_started() == 4 * 4


def test_a_damaged_cell_is_counted_as_failed_and_left_alone():
    damaged = Path(api.sweep(tally_sweep(1)).cells[0].summary.path)
    damaged.write_bytes(b"not a database")
    results = api.sweep(tally_sweep(1))
    assert results.counts.states() == "1 failed"
    assert results.reasons()[0][0].endswith("delete the file to play this run again")
    assert damaged.read_bytes() == b"not a database"


@pytest.mark.parametrize("processes", [1, 2])
def test_one_budget_and_one_limit_hold_across_runs_and_restarts(processes):
    config = metered_sweep(12)
    how = {"concurrency": 2, "processes": processes}
    stopped = api.sweep(config, {"simulation.budget.tokens": 2000}, **how)
    assert (stopped.sweep.status, stopped.counts.failed) == ("stopped", 0)
    assert "2,000 tokens" in stopped.sweep.reason
    assert 20 <= calls_started() <= 21 and stopped.counts.finished >= 3
    api.sweep(config, {"experiment.budget.cost": 0.15}, **how)
    assert calls_started() <= 21
    assert api.sweep(config, **how).counts.finished == 12
    assert calls_started() == 12 * 4
    # On a busy machine, one process can finish before the other has started.
    assert 2 // processes <= most_in_flight() <= 2


def test_older_runs_go_first_until_the_last_ones_share_the_slots():
    api.sweep(metered_sweep(8, {"seconds": 0.03}, max_concurrent_runs=4), concurrency=1)
    seeds = [seed for sign, _, seed in call_log() if sign == "+"]
    calls = {seed: [place for place, s in enumerate(seeds) if s == seed] for seed in set(seeds)}
    assert calls[1][-1] < calls[4][1]
    assert calls[8][1] < calls[6][-1]


def test_a_run_is_not_charged_for_time_in_the_queue(monkeypatch):
    monkeypatch.setattr(scheduler, "TICK_SECONDS", 0.01)
    config = metered_sweep(8, {"seconds": 0.05}, max_concurrent_runs=8)
    results = api.sweep(config, concurrency=1)
    assert results.sweep.seconds >= 1.6
    assert sum(cell.summary.seconds for cell in results.cells) < 3 * results.sweep.seconds


def test_max_concurrent_runs_is_kept():
    api.sweep(metered_sweep(3, max_concurrent_runs=1))
    seeds = [seed for _, _, seed in call_log()]
    assert seeds == sorted(seeds)


def test_more_cores_join_when_the_work_is_long_and_give_the_same_runs(monkeypatch):
    alone = api.sweep(tally_sweep(8), processes=1, runs_dir="alone")
    spread = []
    play = Cores.play
    monkeypatch.setattr(Cores, "play", lambda *given: spread.append(given) or play(*given))
    monkeypatch.setattr(conductor, "usable_cores", lambda: 2)
    for name in ("TICK_SECONDS", "SECONDS_WORTH_MORE_CORES", "SECONDS_TO_JUDGE"):
        monkeypatch.setattr(conductor, name, 1e-6)
    assert digests(api.sweep(tally_sweep(8))) == digests(alone)
    assert spread


def test_a_batch_larger_than_a_pipe_holds_reaches_another_process():
    config = tally_sweep(3) | {"agents": {0: {"persona": "Long-winded. " * 60_000}}}
    assert api.sweep(config, processes=2).counts.finished == 6


@pytest.mark.parametrize("play", [api.run, api.sweep])
def test_the_caller_gets_its_signal_handlers_back(play):
    def theirs(number, frame):
        heard.append(number)

    heard, numbers = [], (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    earlier = {number: signal.signal(number, theirs) for number in numbers}
    try:
        play(tally_sweep(1))
        for number in numbers:
            signal.raise_signal(number)
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
    assert heard == list(numbers)


def test_ctrl_c_stops_a_sweep_in_good_order():
    config = metered_sweep(3, gated(2), max_concurrent_runs=1)

    def interrupt(sweep):
        if process_at_the_gate(2) and not Path("gate").exists():
            signal.raise_signal(signal.SIGINT)
            Path("gate").touch()

    stopped = api.sweep(config, on_progress=interrupt).sweep
    assert (stopped.status, stopped.reason) == ("stopped", "stopped by Ctrl+C")
    assert api.sweep(config).counts.finished == 3 and calls_started() == 3 * 4


def test_a_run_that_kills_its_process_fails_alone():
    results = api.sweep(metered_sweep(3, {"fatal_seed": 2}), processes=2, concurrency=2)
    assert [cell.state for cell in results.cells] == ["finished", "failed", "finished"]


def test_a_detached_sweep_can_be_stopped_killed_and_carried_on(cli):
    name = saved(metered_sweep(3, gated(2), max_concurrent_runs=1))
    assert cli("sweep", name, "--detach", "--json").json["status"] == "running"
    eventually(lambda: process_at_the_gate(2))
    assert cli("sweep", name, "--stop", "--json").json["status"] == "stopped"
    Path("calls.log").unlink()
    sweep_id = cli("sweep", name, "--detach", "--json").json["id"]
    os.kill(eventually(lambda: process_at_the_gate(2)), signal.SIGKILL)
    eventually(lambda: api.show_sweep(sweep_id).sweep.status == "interrupted")
    Path("gate").touch()
    assert cli("sweep", name, "--json").json["counts"]["finished"] == 3
    assert 1 not in {seed for _, _, seed in call_log()}


@pytest.fixture
def service():
    """An OpenAI-compatible server whose first ``refusals`` are 429s with these codes."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            server.keys.add(self.headers["Authorization"])
            code = server.refusals.pop() if server.refusals else None
            reply = {
                "choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}],
                "usage": {"prompt_tokens": 9, "completion_tokens": 1},
            }
            body = json.dumps(
                {"error": {"code": code, "message": code}} if code else reply
            ).encode()
            self.send_response(429 if code else 200)
            self.send_header("Retry-After", "0")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.refusals, server.keys = [], set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        block = {"model": "m", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
        server.config = tally_config(1) | {
            "llm": {"provider": "openai_compatible", "openai_compatible": block},
            "experiment": {"seeds": 4},
        }
        yield server
        server.shutdown()


def test_rate_limits_cost_no_run(service):
    service.refusals = ["rate_limit_exceeded"] * 3
    assert api.sweep(service.config, concurrency=3).counts.finished == 4


def test_a_spent_quota_pauses_the_whole_sweep_until_it_is_swept_again(service):
    service.refusals = ["insufficient_quota"] * 50
    paused = api.sweep(service.config, concurrency=1)
    assert (paused.sweep.status, paused.counts.failed) == ("paused", 0)
    assert len(service.refusals) >= 48 and paused.counts.waiting
    service.refusals = []
    assert api.sweep(service.config).counts.finished == 4


def test_keys_reach_the_service_but_no_file_and_no_output(service, cli, tmp_path):
    keys = ["sk-first-secret", "sk-second-secret"]
    block = service.config["llm"]["openai_compatible"]
    service.config["llm_models"] = [
        {"llm": service.config["llm"] | {"openai_compatible": block | {"api_key": key, "model": m}}}
        for m, key in zip("ab", keys, strict=True)
    ]
    swept = cli("sweep", saved(service.config), "--json", "--set", "experiment.seeds=1")
    assert service.keys == {f"Bearer {key}" for key in keys}
    cli("report", swept.json["id"], "-o", Library().folder)
    files = [path.read_bytes() for path in Library().folder.rglob("*") if path.is_file()]
    assert not any(b"-secret" in each for each in [*files, (swept.out + swept.err).encode()])


def test_a_missing_key_is_found_before_any_run_starts(cli):
    llms = [{"provider": "baseline"}, {"provider": "openai", "openai": {"model": "m"}}]
    swept = cli("sweep", saved(tally_sweep(vary={"llm": llms})))
    assert swept.status == 2 and "OPENAI_API_KEY" in swept.err
    assert not api.ls()


def test_hostile_labels_cannot_control_the_terminal(cli):
    values = [{"label": HOSTILE, "value": "path"}, "star"]
    swept = cli("sweep", saved(tally_sweep(2, vary={TOPOLOGY: values}, tag=HOSTILE)))
    assert "[/bold]" in swept.out
    assert not {"\x1b", "\x07", "\x9b", "\u202e"} & set(swept.out + swept.err + cli("sweep").out)
