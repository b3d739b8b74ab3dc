"""SIGKILL at random moments: nothing is lost, and only the calls in flight are paid for twice."""

from __future__ import annotations

import argparse
import contextlib
import json
import random
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from endurance import CONCURRENCY, stub_llm, write_config
from harness import HERE, LAB, measure, print_table, scratch, stub_server, stub_stats

from terrarium_tui import api

sys.path.append(str(HERE.parent / "tests"))  # The tests have the same stand-ins.
from support.dials import serving
from support.pickers import Pickers, pickers
from support.transcripts import saved, trials

LATENCY = 0.05
TRANSCRIPTS = 300


class SlowPickers(Pickers):
    def answer(self, body: dict[str, Any]) -> Any:
        answer = super().answer(body)
        time.sleep(LATENCY)
        return answer


def requests(url: str) -> object:
    return stub_stats(url)["requests"]


def kill_during(command: list[str], progress: Callable[[], object], rng: random.Random) -> bool:
    """Kill it and its children at a random moment; false if it had ended by then."""
    before = progress()
    child = psutil.Popen([LAB, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    # Starting up takes longer than the work, so most kills wait for the first sign of work.
    if rng.random() < 0.75:
        while child.poll() is None and progress() == before:
            time.sleep(0.02)
    with contextlib.suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
        assert child.wait(rng.uniform(0, 0.6)) == 0, f"{command} failed"
        return False
    for process in [*child.children(recursive=True), child]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    child.wait()
    return True


def kill_up_to(
    most: int, command: list[str], progress: Callable[[], object], rng: random.Random
) -> tuple[int, Any]:
    """How often it was killed, and the JSON that it prints when it is then left to end."""
    kills = 0
    while kills < most and kill_during(command, progress, rng):
        kills += 1
    return kills, json.loads(measure(LAB, *command, "--json").output)


def killed_runs(url: str, times: int, rng: random.Random) -> tuple[str, ...]:
    config = write_config("kills.yaml", 12, stub_llm(url))
    whole = api.run(config, runs_dir="whole")
    kills = runs = repeated = 0
    while kills < 3 * times:
        runs += 1
        folder, killed = f"killed-{runs}", 0
        stub_stats(url, reset=True)
        while not (found := api.ls(runs_dir=folder)) or found[0].status != "finished":
            command = ["resume", "last"] if found else ["run", config]
            killed += kill_during([*command, "--runs-dir", folder], partial(requests, url), rng)
        extra = stub_stats(url)["requests"] - whole.model_calls
        lost = found[0].usage.lost_calls
        assert (found[0].digest, found[0].model_calls - lost) == (whole.digest, whole.model_calls)
        assert api.verify(found[0]).ok
        assert extra <= lost <= killed * CONCURRENCY
        kills, repeated = kills + killed, repeated + extra
    result = f"{runs} of {runs} digests match; {repeated / kills:.1f} calls repeated a kill"
    return f"{kills} kills of runs and resumes", result, f"all match; at most {CONCURRENCY}"


def killed_sweeps(url: str, times: int, rng: random.Random) -> tuple[str, ...]:
    sweep = ["sweep", write_config("grid.yaml", 3, stub_llm(url)), "--set", "experiment.seeds=8"]
    sweep += ["--concurrency", str(CONCURRENCY)]
    measure(LAB, *sweep, "--runs-dir", "whole-sweep")
    whole = {run.id: run.digest for run in api.ls(runs_dir="whole-sweep")}
    kills = sweeps = 0
    while kills < times:
        sweeps += 1
        stub_stats(url, reset=True)
        while kill_during([*sweep, "--runs-dir", f"sweep-{sweeps}"], partial(requests, url), rng):
            kills += 1
        assert {run.id: run.digest for run in api.ls(runs_dir=f"sweep-{sweeps}")} == whole
    return (
        f"{kills} kills of sweeps",
        f"{sweeps * len(whole)} of {sweeps * len(whole)} digests match",
        "all match",
    )


def killed_questions(verb: str, times: int, rng: random.Random) -> tuple[str, ...]:
    """Each try is of a fresh copy of the same runs, in which only the first has a refusal."""
    with serving(model := SlowPickers()) as url:
        source, seeds = f"{verb}-source", {"scan": 60, "grade": 4, "blame": 1}[verb]
        runs = [
            api.run(pickers(url, CONCURRENCY), {"seed": n}, runs_dir=source) for n in range(seeds)
        ]
        ids, refusal = [run.id for run in runs], {"name": "refusal", "ask": "Does anyone refuse?"}
        survey = [{"name": f"q{n}", "question": f"Is it {n}?"} for n in range(10)]
        limit = f"simulation.concurrency={CONCURRENCY}"
        words, in_flight = {
            "scan": (["--ask", refusal["ask"], "--name", "refusal", "--set", limit], CONCURRENCY),
            "grade": (["--set", f"survey={survey}", "--set", f"scans={[refusal]}"], 3 * seeds),
            "blame": ([], CONCURRENCY),
        }[verb]
        kills = tries = repeated = 0
        while kills < times:
            folder = shutil.copytree(source, f"{verb}-{(tries := tries + 1)}")
            model.requests.clear()
            command = [verb, *ids, *words, "--runs-dir", folder]
            killed, printed = kill_up_to(times - kills, command, lambda: len(model.requests), rng)
            ended = [api.show(each, runs_dir=folder) for each in ids]
            if verb == "blame":
                assert [each["agent"] for each in printed["suspects"]] == ["Ada"]
                forks = (api.show(each) for each in Path(folder).glob("*/**/*.terrarium"))
                needed = printed["model_calls"] - sum(run.paid.usage.lost_calls for run in forks)
            else:
                assert [run.scans["refusal"].value for run in ended] == [1] + [0] * (seeds - 1)
                # These agents never answer a survey, so each is reminded once.
                needed = seeds * (1 + (verb == "grade") * len(survey) * 3 * 2)
            assert all(api.verify(run).ok for run in ended)
            extra = len(model.requests) - needed
            assert 0 <= extra <= killed * in_flight
            kills, repeated = kills + killed, repeated + extra
    result = f"{tries} of {tries} results right; {repeated / kills:.1f} calls repeated a kill"
    return f"{kills} kills of `{verb}`", result, f"all right; at most {in_flight}"


def killed_imports(times: int, rng: random.Random) -> tuple[str, ...]:
    file = str(saved(trials({f"t{n}": [1, 0, n % 2] for n in range(TRANSCRIPTS // 3)})))
    whole = {run.id: run.digest for run in api.import_runs([file], runs_dir="imported").summaries}
    kills = tries = 0
    while kills < times:
        folder = Path(f"import-{(tries := tries + 1)}")
        command = ["import", file, "--runs-dir", str(folder)]
        kills += kill_up_to(1, command, folder.exists, rng)[0]
        assert {run.id: run.digest for run in api.ls(runs_dir=folder)} == whole
        assert not [each for each in folder.glob(".import-*") if each.is_dir()]
    result = f"{tries} of {tries} imports of {TRANSCRIPTS} transcripts whole, with no draft left"
    return f"{kills} kills of `import`", result, "all whole"


def rows(names: list[str], times: int) -> Iterator[tuple[str, ...]]:
    rng = random.Random(0)
    with stub_server(LATENCY) as url:
        trials_of = {"run": partial(killed_runs, url), "sweep": partial(killed_sweeps, url)}
        trials_of |= {verb: partial(killed_questions, verb) for verb in ("scan", "grade", "blame")}
        trials_of["import"] = partial(killed_imports)
        yield from (trials_of[name](times, rng) for name in names or trials_of)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="run, sweep, scan, grade, blame or import")
    parser.add_argument("--times", type=int, default=50, help="Kills of each; of runs, thrice.")
    args = parser.parse_args()
    with scratch():
        print_table(("Trial", "Result", "Required"), rows(args.commands, args.times))
