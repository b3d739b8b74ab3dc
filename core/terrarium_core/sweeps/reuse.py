"""Whether a sweep's stored runs are what it would play today, and what to do if they are not."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import msgspec

from terrarium_core import plugins
from terrarium_core.analysis.metrics import counts
from terrarium_core.config.secrets import withheld_texts
from terrarium_core.errors import InputError, counted, explained
from terrarium_core.hosting.programs import does_the_same
from terrarium_core.log.reader import RunReader
from terrarium_core.log.summary import Summary
from terrarium_core.runs.code import changed_code
from terrarium_core.runs.episode import play_episode
from terrarium_core.runs.loops import run_blocking
from terrarium_core.runs.retry import SUPERSEDED
from terrarium_core.runs.verify import first_difference
from terrarium_core.sweeps.plan import Plan, Recipe, new_sweep
from terrarium_core.sweeps.record import Condition

IfChanged = Literal["ask", "keep", "replay"]
Place = tuple[int, int]
_RUN_ID = re.compile(r"(?P<stem>.+)-s(?P<seed>-?\d+)(-r(?P<repeat>\d+))?")


class Changed(InputError):
    """Runs that were paid for are no longer what the sweep would play. ``causes`` says why."""

    def __init__(self, causes: Counter[str]) -> None:
        self.causes = "\n".join(f"{counted(n, 'run')}: {cause}" for cause, n in causes.items())
        listed = "".join(f"\n  {line}" for line in self.causes.splitlines())
        super().__init__(
            f"something has changed since models played this sweep:{listed}\n"
            "Pass --if-changed keep to count those runs as they are, or --if-changed replay to pay "
            f"for new ones. No file is deleted: runs that are replaced go to {SUPERSEDED}/."
        )


@dataclass
class Reuse:
    """The plan to follow, the stored runs that it must set aside, and what to tell the user."""

    plan: Plan
    superseded: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def review(plan: Plan, stored: dict[str, Summary], if_changed: IfChanged) -> Reuse:
    """Runs that cost nothing are simply played again. For any others the user must choose."""
    by_stem: dict[str, dict[Place, Summary]] = defaultdict(dict)
    places = set(plan.sweep.places)
    for run_id, run in stored.items():
        if (match := _RUN_ID.fullmatch(run_id)) and not run.live:
            place = int(match["seed"]), int(match["repeat"] or 1)
            by_stem[match["stem"]] |= {place: run} if place in places else {}
    reuse, forerunners = Reuse(plan), {}
    paid: Counter[str] = Counter()
    free: Counter[str] = Counter()
    same: Counter[str] = Counter()
    programs: dict[str, bool] = {}
    for stem, recipe in plan.recipes.items():
        if not by_stem[stem] and (earlier := _forerunner(recipe, by_stem)):
            forerunners[stem] = earlier
            paid.update(_other_files(recipe, run) for run in by_stem[earlier].values())
            # An unfinished run cannot go on in a world that was drawn from other files.
            unfinished = (run.id for run in by_stem[earlier].values() if run.status != "finished")
            reuse.superseded += unfinished if if_changed == "keep" else ()
        for run, cause in _other_program(recipe, by_stem[stem], programs) or _changes(
            recipe, by_stem[stem]
        ):
            if cause is None:
                same[", ".join(changed_code(run, recipe.code))] += 1
                continue
            (free if run.is_rule_based else paid)[cause] += 1
            if if_changed == "replay" or run.is_rule_based:
                reuse.superseded.append(run.id)
    if paid and if_changed == "ask":
        raise Changed(paid)
    if if_changed == "keep" and forerunners:
        reuse.plan = _with_stems(plan, forerunners)
    outcomes = (
        (
            paid,
            "kept as asked, although" if if_changed == "keep" else "played again as asked, since",
        ),
        (free, "played again at no cost, since"),
        (same, "kept, as they replay exactly after a change to"),
    )
    reuse.notes = [
        f"{counted(runs, 'run')} {outcome} {cause}."
        for causes, outcome in outcomes
        for cause, runs in causes.items()
    ]
    return reuse


def _forerunner(recipe: Recipe, by_stem: dict[str, dict[Place, Summary]]) -> str | None:
    """The stem of the latest paid runs with these settings, made before a file was edited."""
    candidates = (
        (run.created, stem)
        for stem, runs in (by_stem.items() if recipe.remote else ())
        for run in runs.values()
        if (run.paid.model_calls or run.reused) and run.name == recipe.source.name
        if _has_the_settings(run, recipe)
    )
    return max(candidates, default=(0, None))[1]


def _has_the_settings(run: Summary, recipe: Recipe) -> bool:
    if run.made_with is not None:
        return run.made_with.get("settings") == recipe.made_with["settings"]
    # Format 1 named a run by values that are now withheld, so only its labels can tell.
    labelled = (run.labels or {}).items() >= recipe.labels.items()
    return labelled and bool(withheld_texts(recipe.source.data))


def _other_files(recipe: Recipe, run: Summary) -> str:
    if run.made_with is None:
        return "release 0.1.0 played runs of this name, perhaps with other settings"
    if run.made_with.get("program") != recipe.made_with.get("program"):
        return "the program has changed"
    files = [name for name in changed_code(run, recipe.code) if plugins.is_file(name)]
    task = "a task, fixture or instance file has changed (grade applies new criteria to old runs)"
    return f"{', '.join(files)} has changed" if files else task


def _other_program(
    recipe: Recipe, runs: dict[Place, Summary], tried: dict[str, bool]
) -> list[tuple[Summary, str | None]]:
    """Every run, if their program no longer does what it did. Each program is ``tried`` once."""
    whole = [(place, run) for place, run in runs.items() if counts(run) and not run.limits]
    if (version := recipe.made_with.get("program", "")) and whole and version not in tried:
        place, run = whole[0]
        with RunReader(Path(run.path)) as reader:
            tried[version] = run_blocking(does_the_same(reader, recipe.scenario(*place)))
    cause = "the program, or something that it reads, has changed"
    return [] if tried.get(version, True) else [(run, cause) for run in runs.values()]


def _changes(recipe: Recipe, runs: dict[Place, Summary]) -> list[tuple[Summary, str | None]]:
    """Each run that may be out of date, with why it is; or with null, if it replays exactly."""
    servers = recipe.made_with.get("servers")
    # A plug-in may read any file, which no hash covers, so one run is always tried.
    finished = [place for place, run in runs.items() if run.status == "finished"]
    plugged = finished and not recipe.code.keys() <= set(plugins.BUNDLED)
    suspect = plugged and _difference(recipe, finished[0], runs[finished[0]])
    found: list[tuple[Summary, str | None]] = []
    for place, run in runs.items():
        code = ", ".join(changed_code(run, recipe.code))
        if servers and (run.made_with or {}).get("servers", servers) != servers:
            found.append((run, "the model's address has changed"))
        elif run.judging and (run.made_with or {}).get("judge") != recipe.made_with.get("judge"):
            found.append((run, "the sweep's first model, which is its judge, has changed"))
        elif not run.code and not run.is_rule_based:  # A replay would take them on trust.
            found.append((run, "release 0.1.0 played them, and did not check the models' replies"))
        elif code and run.is_rule_based:
            found.append((run, f"{code} has changed"))
        elif code or suspect:
            what = code or "something that a plug-in reads"
            cause = f"{what} has changed the prompts, results or scores"
            if (differs := _difference(recipe, place, run)) or code:
                found.append((run, cause if differs else None))
    return found


def _difference(recipe: Recipe, place: Place, run: Summary) -> str | None:
    """How today's code would depart from a stored run. It calls no model."""
    try:
        scenario = recipe.scenario(*place)
        offline = not recipe.remote and not scenario.config.llm.mcp_servers
        if offline and run.is_rule_based and run.status == "finished":
            played = run_blocking(play_episode(scenario)).summary
            return None if played.digest == run.digest else "it has another digest"
        with RunReader(Path(run.path)) as reader:
            return run_blocking(first_difference(reader, scenario))
    except Exception as error:  # noqa: BLE001  A plug-in's bug is a difference too.
        return explained(error)


def _with_stems(plan: Plan, stems: dict[str, str]) -> Plan:
    old = plan.sweep
    conditions: list[Condition] = [
        msgspec.structs.replace(each, stem=stems.get(each.stem, each.stem))
        for each in old.conditions
    ]
    recipes = {stems.get(stem, stem): recipe for stem, recipe in plan.recipes.items()}
    return replace(
        plan, sweep=new_sweep(old.name, conditions, old.seeds, old.repeats), recipes=recipes
    )
