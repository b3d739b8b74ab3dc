"""Making a run file, and giving it to a worker in this process or in one of its own."""

from __future__ import annotations

import contextlib
import os
import re
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from terrarium_core.config.loading import Overrides, source_from_data
from terrarium_core.engine.context import policy_of
from terrarium_core.engine.models_used import addresses_of, llms_of
from terrarium_core.engine.prepare import check_scenario, stored_scenario
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.sharing import SHARES_WITH
from terrarium_core.errors import InputError, RunError
from terrarium_core.log.claim import Claim
from terrarium_core.log.reader import RunReader
from terrarium_core.log.setup import Setup
from terrarium_core.log.summary import ANSWERED_AS, Summary
from terrarium_core.log.writer import Fill, RunWriter, create_run_file
from terrarium_core.models.base import make_model
from terrarium_core.models.program import is_program
from terrarium_core.runs.code import todays_code
from terrarium_core.runs.library import Library
from terrarium_core.runs.loops import play_blocking, stopping_on_signals
from terrarium_core.runs.origin import note_origin
from terrarium_core.runs.private import require_whole, stored_setup, whole_setup, with_configs
from terrarium_core.runs.retry import never_answered, rewind
from terrarium_core.runs.trust import require_trust
from terrarium_core.runs.worker import Worker

RESUMABLE_CHANGES = (
    ("llm",),
    ("judge",),
    ("simulation", "budget"),
    ("simulation", "pace"),
    ("simulation", "concurrency"),
)


@dataclass(frozen=True)
class OwnedRun:
    """A run file that this process has claimed. Play it, detach it, or give it to a ``Worker``."""

    claim: Claim
    scenario: Scenario
    blank: Summary | None = None
    """The summary of a run that was just made, with no history. Its file need not be read."""
    shares_with: Sequence[str] = ()

    @property
    def path(self) -> Path:
        return self.claim.run

    def worker(self, **options: Any) -> Worker:
        return Worker(
            self.claim, self.scenario, self.blank, shares_with=self.shares_with, **options
        )

    def play(self, on_progress: Callable[[Summary], None] | None = None) -> Summary:
        return play_blocking(self._play(on_progress))

    async def _play(self, on_progress: Callable[[Summary], None] | None) -> Summary:
        worker = self.worker(on_progress=on_progress)
        with stopping_on_signals(worker.stop):
            return await worker.run()

    def detach(self) -> Path:
        """Hand the run to a process that outlives this one and its terminal."""
        setup = msgspec.json.encode(self.scenario.setup)
        spawn_detached("terrarium_core.runs.detached", self.claim, setup)
        return self.path


def spawn_detached(module: str, claim: Claim, payload: bytes) -> None:
    """Start ``module PATH DESCRIPTOR`` in a session of its own, and hand it the claim."""
    child = subprocess.Popen(
        [sys.executable, "-P", "-m", module, claim.run, str(claim.descriptor)],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[claim.descriptor],
        start_new_session=True,
    )
    claim.hand_over()
    assert child.stdin is not None
    # Keys written in the config travel by pipe, never by file or command line.
    with contextlib.suppress(BrokenPipeError), child.stdin:
        child.stdin.write(payload)
    threading.Thread(target=child.wait, daemon=True).start()


def slug(name: str, length: int = 32) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-")[:length] or "run"


def new_run_id(name: str) -> str:
    return f"{slug(name)}-{secrets.token_hex(4)}"


def create_run(
    scenario: Scenario,
    library: Library,
    *,
    run_id: str | None = None,
    ready: bool = True,
    history: Fill | None = None,
    shares_with: Sequence[Path] = (),
    **facts: Any,
) -> OwnedRun:
    """``facts`` are further fields of the summary, such as ``labels`` or ``parent``.

    Without ``ready``, keys are not looked for: the caller has checked, or will play it elsewhere.
    It takes a reply from the runs in ``shares_with`` wherever one of them asks the same.
    """
    require_whole(scenario.setup, facts.get("forked_at") or 0)
    if ready:
        check_scenario(scenario)
    if not scenario.setup.origin and not scenario.setup.forks:
        scenario = scenario.with_setup(origin=note_origin(scenario.source))
    setup, simulation = scenario.setup, scenario.config.simulation
    run_id = run_id or new_run_id(setup.name)
    rounds = simulation.max_iterations * len(scenario.rounds)
    user, briefed = scenario.config.user, scenario.revisions[-1].user_model is not None
    replies = 0 if user is None else user.max_replies if briefed else len(user.script or ())
    known: dict[str, Any] = {
        "name": setup.name,
        "world": setup.world,
        "model": scenario.model_label,
        "seed": simulation.seed,
        "agents": len(setup.agents),
        "created": time.time(),
        "max_turns": rounds * len(setup.agents) + replies
        if setup.mode == "turns"
        else len(setup.plan),
        "tokens": None if scenario.use_is_unseen_until else 0,
        "hashes": setup.hashes,
        "notes": setup.notes,
        "tags": simulation.tags or None,
        "code": [todays_code(setup)],
    }
    if "made_with" not in facts and scenario.remote_players:
        servers = addresses_of(map(make_model, llms_of(scenario)))
        known["made_with"] = {"servers": servers} if servers else None
    summary = Summary(id=run_id, **known | facts)
    path = library.path_of(run_id)
    others = [os.path.relpath(each.resolve(), path.parent.resolve()) for each in shares_with]
    meta = stored_setup(setup) | {"summary": summary} | ({SHARES_WITH: others} if others else {})
    library.make_folder()
    with contextlib.ExitStack() as undo:
        claim = Claim.take(path)
        undo.callback(claim.release)
        if path.exists():
            raise InputError(f"there is already a run at {path}")
        try:
            create_run_file(path, meta, scenario.snapshot, history)
        except OSError as error:
            raise RunError(f"cannot write {path}: {error.strerror}") from error
        undo.pop_all()
    summary.path = str(path)
    return OwnedRun(claim, scenario, None if history else summary, others)


def reopen_run(
    path: Path, overrides: Overrides = (), *, trust: bool = False, retry: bool = False
) -> OwnedRun:
    """Claim a run that has no worker, to carry it on. Raises ``Untrusted`` unless it is safe.

    With ``retry``, it goes on from before the first fault that may have passed.
    """
    with contextlib.ExitStack() as undo:
        with RunReader(path) as run:
            if not trust:
                require_trust(run)
            claim = Claim.take(path)
            undo.callback(claim.release)
            before = whole_setup(run)
            setup = _with_overrides(before, overrides)
            require_whole(setup, run.last_seq() + 1)
            scenario = stored_scenario(run, setup)
            check_scenario(scenario)
            if overrides:
                _check_same_prompts(stored_scenario(run, before), scenario)
            summary = run.summary_as_played()
        if retry or never_answered(summary):  # A log of nothing but refusals must ask again.
            rewind(path, scenario)
            with RunReader(path) as run:
                summary = run.summary_as_played()
        summary.status, summary.live, summary.reason = "running", True, None
        if scenario.setup.mode == "turns" and scenario.model_label not in summary.model:
            asked, mark, names = summary.model.partition(ANSWERED_AS)
            summary.model = f"{asked}, then {scenario.model_label}{mark}{names}"
        with contextlib.closing(RunWriter(path)) as writer:
            for key, value in (
                stored_setup(scenario.setup) | {"summary": summary.for_storage()}
            ).items():
                writer.meta(key, value)
            writer.flush()
        undo.pop_all()
    return OwnedRun(claim, scenario)


def _check_same_prompts(before: Scenario, after: Scenario) -> None:
    """A resume replaces the stored config, which must still be the one that shaped the past."""

    def shape(scenario: Scenario) -> object:
        revision = scenario.revisions[-1]
        servers = revision.source.config.llm.mcp_servers
        tools = [(s.name, s.tool_prefix, s.include_tools, s.exclude_tools) for s in servers]
        llms = [role.llm for role in revision.roles.values()]
        compactions = [llm.compaction and llm.compaction.rules for llm in llms]
        return tools, compactions, [(policy_of(llm), is_program(llm)) for llm in llms]

    if shape(before) != shape(after):
        raise InputError(
            "a resume cannot change compaction, the context policy, the room that its window "
            "leaves beside max_tokens, the external tools, or whether a program plays; use fork "
            "for that"
        )


def _with_overrides(setup: Setup, overrides: Overrides) -> Setup:
    source = source_from_data(setup.configs[-1], setup.name).override(overrides)
    listed = ", ".join(map(".".join, RESUMABLE_CHANGES))
    refusal = f"a resume can change only {listed}; use fork for anything else"
    source.allow_only(RESUMABLE_CHANGES, refusal)
    return with_configs(setup, [*setup.configs[:-1], source.data])
