"""The runs of a folder as rows, in which a sweep, an import or a family of forks is one."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from terrarium_core.errors import InputError
from terrarium_core.log.annotations import ARCHIVED
from terrarium_core.log.summary import Summary
from terrarium_core.sweeps.record import Sweep
from terrarium_tui.text.listing import Listed, asks_for_archived, run_filter, sorted_runs


@dataclass(frozen=True, eq=False)
class Group:
    """A sweep or an import, or with no ``sweep`` a run and its forks."""

    members: list[Listed]
    sweep: Sweep | None = None
    depths: dict[str, int] = field(default_factory=dict)
    """How many forks deep each member is, by its path."""

    @property
    def key(self) -> str:
        return self.sweep.path if self.sweep else f"forks of {self.members[0].run.path}"

    @property
    def title(self) -> str:
        return self.sweep.name if self.sweep else self.members[0].title

    @property
    def kind(self) -> str:
        if self.sweep is None:
            return "forks"
        return "import" if any(each.runs for each in self.sweep.conditions[:1]) else "sweep"

    @cached_property
    def created(self) -> float:
        return self.sweep.started if self.sweep else max(e.run.created for e in self.members)

    @cached_property
    def model(self) -> str:
        models = {each.run.model for each in self.members}
        return f"{len(models):,} models" if len(models) > 1 else "".join(models)

    @cached_property
    def tags(self) -> list[str]:
        """Those that every member has."""
        held = [set(each.run.tags or ()) for each in self.members] or [set()]
        archived = {ARCHIVED} if self.sweep and self.sweep.archived else set()
        return sorted(set.intersection(*held) | archived)


Item = Group | Listed


class Row(NamedTuple):
    """A group with those of its ``runs`` that fit the filter, or a run, perhaps ``within`` one."""

    key: str
    item: Item
    runs: Sequence[Listed]
    within: Group | None = None
    is_open: bool = False


@dataclass(frozen=True)
class View:
    where: str = ""
    sort: str = ""
    """A field, after a ``-`` for the highest first. With none, the newest is first."""
    opened: Mapping[str, bool] = field(default_factory=dict)
    """The groups that the user has opened or closed."""


def by_lineage(runs: Sequence[Summary]) -> list[tuple[int, Summary]]:
    """Each run with its depth. A family stands where its newest member would."""
    place = {run.id: number for number, run in enumerate(runs)}
    children: dict[int | None, list[int]] = defaultdict(list)
    newest = list(range(len(runs)))
    for number, run in enumerate(runs):
        # A parent is older, so it comes later in the list; this also rules out a cycle.
        parent = place.get(run.parent or "", -1)
        children[parent if parent > number else None].append(number)
        if parent > number:
            newest[parent] = min(newest[parent], newest[number])
    ordered = []
    stack = [(0, number) for number in sorted(children[None], key=newest.__getitem__, reverse=True)]
    while stack:
        depth, number = stack.pop()
        ordered.append((depth, runs[number]))
        stack += [(depth + 1, child) for child in children.get(number, [])]
    return ordered


class Grouper:
    """Groups each listing. It keeps what has been worked out for the runs that have not changed."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, str], Listed] = {}

    def items(self, runs: Sequence[Summary], sweeps: Sequence[Sweep]) -> list[Item]:
        """Newest first. A run that several sweeps share is in each."""
        earlier, self._known = self._known, {}

        def listed(run: Summary, owner: str = "", labels: dict[str, str] | None = None) -> Listed:
            known = earlier.get((owner, run.path))
            each = known if known and known.run is run else Listed(run, labels)
            return self._known.setdefault((owner, run.path), each)

        stored = {run.path.rpartition("/")[2].rpartition(".")[0]: run for run in runs}
        items: list[Item] = []
        placed: set[str] = set()
        for sweep in sweeps:
            own = ((stored.get(name), labels) for name, labels in sweep.run_labels().items())
            members = [listed(run, sweep.id, labels) for run, labels in own if run]
            # What an archived sweep leaves in sight belongs to another, or stands alone.
            members = [each for each in members if each.is_archived or not sweep.archived]
            placed.update(each.run.path for each in members)
            items.append(Group(members, sweep))
        for family in _families(runs):
            if len(family) > 1:
                depths = {run.path: depth for depth, run in family}
                items.append(Group([listed(run) for _, run in family], None, depths))
            elif family[0][1].path not in placed:
                items.append(listed(family[0][1]))
        return sorted(items, key=_created, reverse=True)


def _families(runs: Sequence[Summary]) -> list[list[tuple[int, Summary]]]:
    families: list[list[tuple[int, Summary]]] = []
    for depth, run in by_lineage(runs):
        if not depth:
            families.append([])
        families[-1].append((depth, run))
    return families


def _created(item: Item) -> float:
    return item.created if isinstance(item, Group) else item.run.created


def runs_in(items: Sequence[Item]) -> list[Listed]:
    return [e for item in items for e in (item.members if isinstance(item, Group) else (item,))]


def rows_of(items: Sequence[Item], view: View) -> list[Row]:
    everyone = runs_in(items)
    fits = run_filter(view.where, everyone)
    heads = [
        row for item in items if (row := _head(item, list(filter(fits, runs_in([item]))), view))
    ]
    if view.sort:
        with contextlib.suppress(InputError):  # No run that is left has the field.
            heads = _sorted(heads, view.sort)
    return [row for head in heads for row in _opened(head)]


def _head(item: Item, runs: list[Listed], view: View) -> Row | None:
    if isinstance(item, Listed):
        return Row(item.run.path, item, runs) if runs else None
    if not runs:  # A sweep that has no run to show is still there, to be opened or deleted.
        archived = item.sweep is not None and item.sweep.archived
        asked = asks_for_archived(view.where) if archived else not view.where.strip()
        if item.sweep is None or not asked:
            return None
    # Where a filter picks among a group's runs, it is those that are wanted.
    picked = bool(view.where.strip()) and len(runs) < len(item.members)
    return Row(item.key, item, runs, is_open=view.opened.get(item.key, picked))


def _sorted(heads: list[Row], by: str) -> list[Row]:
    """A group stands where the first of its runs would."""
    order = sorted_runs([each for head in heads for each in head.runs], by)
    places = {each: place for place, each in enumerate(order)}
    heads = [head._replace(runs=sorted(head.runs, key=places.__getitem__)) for head in heads]
    return sorted(heads, key=lambda head: places[head.runs[0]] if head.runs else len(order))


def _opened(head: Row) -> Iterator[Row]:
    yield head
    if head.is_open and isinstance(group := head.item, Group):
        yield from (Row(f"{head.key} {e.run.path}", e, (e,), group) for e in head.runs)
