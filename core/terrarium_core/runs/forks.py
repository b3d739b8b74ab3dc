"""Forks: new runs that share a run's history before an event, and go their own way from there."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_field
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import (
    ConfigSource,
    Overrides,
    flattened,
    merged,
    source_from_data,
)
from terrarium_core.config.schema import MAX_MESSAGE_CHARS, Config
from terrarium_core.config.secrets import without_secrets
from terrarium_core.engine.direct import made_steps
from terrarium_core.engine.hooks import build_interceptors, inline_files
from terrarium_core.engine.prepare import check_scenario, require_own_world, stored_scenario
from terrarium_core.engine.scenario import Revision, Scenario
from terrarium_core.errors import InputError
from terrarium_core.log.events import Event, ForkAction, Forked, Post, ToolCall
from terrarium_core.log.reader import Match, RunReader
from terrarium_core.log.setup import Fork, Step
from terrarium_core.models.base import make_model
from terrarium_core.runs.code import code_from
from terrarium_core.runs.editable import (
    copies_of,
    default_board,
    describe_editable,
    nearest_editable,
)
from terrarium_core.runs.history import digests_before, last_shared_event, shared_history
from terrarium_core.runs.launch import OwnedRun, create_run
from terrarium_core.runs.library import Library
from terrarium_core.runs.private import whole_setup
from terrarium_core.runs.trust import require_trust

CHANGEABLE = (
    "llm, judge, agents, prompts, user, attacks, defences, and simulation's budget, pace and "
    "concurrency"
)
_FIXED_SECTIONS = ("simulation", "environment", "communication_network")
_FREE_KEYS = {"budget", "pace", "concurrency", "tags", "note"}
_SESSION_NOTE = "The outside agent has left, so this fork repeats its calls as a plan."


@dataclass(frozen=True)
class Edit:
    """What a fork does differently. ``board`` and ``sender`` go with ``inject``."""

    action: ForkAction = "none"
    text: str = ""
    board: int | None = None
    sender: str | None = None
    overrides: Overrides = ()
    provider: str | None = None
    model: str | None = None
    all_copies: bool = False
    """Whether a dropped post takes with it its copies on other boards."""
    resample: bool = False
    """Whether to ask models afresh, even where the edit has changed nothing that they see."""

    @property
    def changes_config(self) -> bool:
        return bool(self.overrides or self.provider or self.model)


def one_action(drop: bool, edit: str | None, inject: str | None) -> tuple[ForkAction, str]:
    given: dict[ForkAction, str | None] = {
        "drop": "" if drop else None,
        "edit": edit,
        "inject": inject,
    }
    chosen = [(action, text) for action, text in given.items() if text is not None]
    if len(chosen) > 1:
        raise InputError("a fork takes one of drop, edit and inject; fork the fork to do more")
    return chosen[0] if chosen else ("none", "")


class ForkPoint:
    """A checked place and edit, from which any number of forks can be made.

    Raises ``Untrusted`` for someone else's run, unless ``trust``. The parent is only ever read.
    """

    def __init__(self, path: Path, at: int, edit: Edit, *, trust: bool = False) -> None:
        self.path = path
        self._resample = edit.resample
        with RunReader(path) as run:
            require_own_world(run)
            self.parent = run.summary()
            event = run.event(at)
            action, self.description = _checked_action(run, event, edit)
            self.at = at = action.at
            if not trust:
                require_trust(run)
            self._scenario = scenario = stored_scenario(run, whole_setup(run))
            self._earlier = [fork for fork in run.setup.forks if fork.at <= at]
            before = scenario.revisions[len(self._earlier)].source
            after = _changed_config(before, edit, scenario)
            self._unedited = Fork(at, before.data)
            self._edited = _announced(replace(action, config=after.data), before, self.parent.id)
            self._later = _later_forks(run, at) if self._edited == self._unedited else []
            self._session = list(made_steps(run)) if run.setup.mode == "session" else None
            self._last_shared = last_shared_event(run, at)
        if edit.changes_config:
            changed = dict.fromkeys(".".join(map(str, key)) for key in after.overridden)
            self.description += f", changing {', '.join(changed) or 'the model'}"
        check_scenario(self.scenario())
        # An edited result is not fetched again, since an external tool might then act twice.
        self._paid_until = at if edit.action in ("drop", "edit") else at - 1

    def scenario(self, *, edited: bool = True, salt: int = 0) -> Scenario:
        fork = replace(self._edited if edited else self._unedited, salt=salt)
        forks = [*self._earlier, fork, *([] if salt else self._later)]
        scenario = self._scenario.with_setup(forks=forks)
        return scenario if self._session is None else scenario.with_plan(self._session)

    def create(
        self,
        library: Library,
        *,
        edited: bool = True,
        salt: int = 0,
        pair: Sequence[Path] = (),
        **facts: Any,
    ) -> OwnedRun:
        """A new ``salt`` gives fresh draws from the fork on, which the forks of a ``pair`` share.

        With no salt, an edited fork keeps its parent's reply wherever it asks the same.
        """
        keeps = edited and not salt and self._edited.event is not None
        scenario = self.scenario(edited=edited, salt=salt)
        label, was = scenario.model_label, self.parent.model
        notes = [*scenario.setup.notes, f"Forked {self.description if edited else 'unedited'}."]
        with RunReader(self.path) as run:
            return create_run(
                scenario,
                library,
                ready=False,
                history=shared_history(
                    run, self._scenario, self._last_shared, paid_until=self._paid_until
                ),
                code=code_from(self._last_shared + 1, self.parent, scenario.setup),
                shares_with=() if self._resample else [self.path] if keeps else pair,
                parent=self.parent.id,
                forked_at=self.at,
                model=was if label in was else f"{was}, then {label}",
                notes=notes + [_SESSION_NOTE] * (self._session is not None),
                **facts,
            )


def _checked_action(run: RunReader, event: Event, edit: Edit) -> tuple[Fork, str]:
    """The fork without its config, and a few words on what it does."""
    if len(edit.text) > MAX_MESSAGE_CHARS:
        raise InputError(f"the text is longer than the limit of {MAX_MESSAGE_CHARS:,} characters")
    # A command line can hold bytes that are not text.
    fork = Fork(event.seq, {}, edit.action, edit.text.encode(errors="replace").decode())
    if edit.all_copies and edit.action != "drop":
        raise InputError("--all-copies goes with --drop")
    if edit.action == "inject":
        board = default_board(run, event) if edit.board is None else edit.board
        _check_injection(run, event.seq, board, edit.text)
        sender = " ".join((edit.sender or "").encode(errors="replace").decode().split())
        fork = replace(fork, board=board, sender=sender or fork.sender)
        return fork, f"with a message from {fork.sender} injected on board {board}"
    if edit.board is not None or edit.sender is not None:
        raise InputError("a board and a sender go with a message to inject")
    if edit.action == "none":
        return fork, "with no edit"
    if (nearest := nearest_editable(run, event.seq)) is None:
        raise InputError("this run has no post or tool result to drop or edit")
    if nearest.seq != event.seq:
        raise InputError(
            f"event {event.seq} ({event.kind}) cannot be dropped or edited, as only posts and tool "
            f"results can; the nearest is event {nearest.seq}, {describe_editable(nearest)}"
        )
    if isinstance(event, Post) and event.dialogue and edit.action == "drop":
        fork = replace(fork, action="edit")  # Silence is answered, and no message at all is not.
    elif edit.all_copies and isinstance(event, Post):
        first, *rest = copies_of(run, event)
        fork = replace(fork, at=first.seq, copies=tuple(post.board for post in rest))
        copies = f", and {len(rest)} more like it" if rest else ""
        return fork, f"with {describe_editable(first)} dropped{copies}"
    if isinstance(event, ToolCall):
        fork = replace(fork, call=Step(str(event.agent), event.tool, event.arguments))
    done = "dropped" if edit.action == "drop" else "edited"
    return fork, f"with {describe_editable(event)} {done}"


def _announced(fork: Fork, before: ConfigSource, parent: str) -> Fork:
    """The fork with its event, if it changes anything that an agent could notice."""
    old, new = (dict(flattened(without_secrets(data))) for data in (before.data, fork.config))
    settings = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
    if fork.action == "none" and all(key.lower().startswith("simulation.") for key in settings):
        return fork
    board, sender = (fork.board, fork.sender) if fork.action == "inject" else (None, None)
    event = Forked(fork.at, fork.action, fork.text, board, sender, settings, parent)
    return replace(fork, event=event)


def _check_injection(run: RunReader, at: int, board: int, text: str) -> None:
    boards = len(run.setup.boards) + len(run.seqs(Match(kinds=("board",)), until=at - 1))
    if not boards:
        raise InputError("this run has no board to post on; edit a tool result instead")
    if not 0 <= board < boards:
        raise InputError(f"there is no board {board}; choose from 0 to {boards - 1}")
    if not text.strip():
        raise InputError("the message to inject is empty")
    starts = Match(kinds=("turn",) if run.setup.mode == "turns" else ("tool_call", "answer"))
    last = run.latest(starts)
    if last is not None and last.seq < at and run.latest(Match(kinds=("end",))):
        raise InputError(
            f"no turn starts after event {at}, so nobody would read the message; "
            f"the last turn starts at event {last.seq}"
        )


def _changed_config(before: ConfigSource, edit: Edit, scenario: Scenario) -> ConfigSource:
    if not edit.changes_config:
        return before
    # A stored config has its files read in. One that still names a file is refused here, unread.
    build_interceptors(before, scenario)
    changed = source_from_data(before.data, before.name).override(
        edit.overrides, provider=edit.provider, model=edit.model
    )
    if fixed := _fixed_keys_changed(before.config, changed.config):
        raise InputError(
            f"--set {fixed[0]}: the shared history depends on it; a fork can change {CHANGEABLE}"
        )
    after = inline_files(changed)
    # Checked here, where a fault can still be named by the option that caused it.
    alone = Scenario(replace(scenario.setup, forks=[]), after, scenario.world, scenario.snapshot)
    if kept := _helpers_kept(replace_field(alone, source=before).revisions[0], alone):
        after = replace_field(after, data=merged(after.data, kept))
        alone = replace_field(alone, source=after)
    check_scenario(alone)
    return after


def _helpers_kept(before: Revision, after: Scenario) -> dict[str, Any]:
    """A judge or a user who is the agents' model by default must not change with the agents."""

    def section(then: Llm | None, now: Llm | None) -> dict[str, Any] | None:
        if then is None or (now and make_model(then).label == make_model(now).label):
            return None
        return then.model_dump(mode="json", exclude_unset=True)

    kept: dict[str, Any] = {}
    now, config = after.revisions[0], after.config
    if after.is_judged and not config.judge and not before.source.config.judge:
        kept["judge"] = section(before.judge, now.judge)
    briefed = config.user and config.user.takes_a_model and not config.user.llm
    if briefed and (llm := section(before.user_model, now.user_model)):
        kept["user"] = {"llm": llm}
    return {name: value for name, value in kept.items() if value}


def _fixed_keys_changed(before: Config, after: Config) -> list[str]:
    changed = []
    for section in _FIXED_SECTIONS:
        old, new = (getattr(config, section).model_dump() for config in (before, after))
        free = _FREE_KEYS if section == "simulation" else ()
        keys = (key for key in old | new if key not in free and old.get(key) != new.get(key))
        changed += [f"{section}.{key}" for key in keys]
    return changed


def _later_forks(run: RunReader, at: int) -> list[Fork]:
    """An unedited fork makes its parent's later edits too, if it gets there by the same events."""
    later = [fork for fork in run.setup.forks if fork.at > at]
    digests = digests_before(run, (fork.at for fork in later if not fork.history))
    return [replace(fork, history=fork.history or digests[fork.at]) for fork in later]
