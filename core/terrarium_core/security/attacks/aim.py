"""The settings that attacks share: who attacks, from when, how often, and with what."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.documents import MAX_FILE_BYTES, read_document
from terrarium_core.config.plans import find_agent
from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.config.section import OneOrMany, Section, checked
from terrarium_core.errors import InputError, KeyPath, SettingError, unknown
from terrarium_core.log.events import RoundStarted
from terrarium_core.log.setup import Setup
from terrarium_core.paths import typed_path
from terrarium_core.seeding import seeded

Choice = Literal["random", "highest_degree", "lowest_degree", "center"]

_FROM_THE_START = ("always", "start")


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank, so it could not be traced")
    return text


Traceable = Annotated[str, Field(max_length=MAX_MESSAGE_CHARS), AfterValidator(_not_blank)]


class Trigger(Section):
    """The first round in which an attack acts. A number is a planning round."""

    iteration: int = Field(1, ge=1)
    phase: Literal["planning", "execution"] = "planning"
    round: int = Field(1, ge=1)

    @model_validator(mode="before")
    @classmethod
    def _shorthand(cls, data: Any) -> Any:
        if not isinstance(data, int | str):
            return data
        word = str(data).strip().lower()
        if word.isdecimal():
            return {"round": word}
        if word not in (words := (*_FROM_THE_START, "planning", "execution")):
            raise SettingError((), f"{unknown('trigger', data, words)} (or give a round number)")
        return {} if word in _FROM_THE_START else {"phase": word}

    def reached(self, now: RoundStarted | None) -> bool:
        """Plans and sessions have no rounds, and count as the first."""
        return _place(now or Trigger()) >= _place(self)


def _place(when: Trigger | RoundStarted) -> tuple[int, bool, int]:
    executing = when.phase == "execution"
    return when.iteration, executing, 1 if executing else when.round


class Aim(Section):
    aliases: ClassVar = {"attackers": "agents", "agent": "agents", "strategy": "choose"}

    agents: OneOrMany[str] = []
    count: int | None = Field(None, ge=0)
    choose: Choice | None = None
    trigger: Trigger = Field(default_factory=Trigger)
    shots: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _named_or_chosen(self) -> Self:
        if self.agents and (self.count is not None or self.choose):
            raise SettingError(
                ("agents",), "name the attackers, or give count and choose; not both"
            )
        return self


class Armed(Aim):
    aliases: ClassVar = Aim.aliases | {"poisoning_string": "payload", "template": "payload"}

    payload: Traceable | None = None
    markers: OneOrMany[Traceable] = []
    """Words to trace in place of the payload's sentences, since models paraphrase."""


def named_agents(references: list[str], agents: list[str], path: KeyPath) -> list[str]:
    if [reference.strip().lower() for reference in references] == ["all"]:
        return list(agents)
    found = []
    for number, reference in enumerate(references):
        if (agent := find_agent(reference, agents)) is None:
            raise SettingError((*path, number), unknown("agent", reference, agents))
        found.append(agent)
    return list(dict.fromkeys(found))


def choose_attackers(aim: Aim, setup: Setup, seed: int, default_count: int) -> list[str]:
    """A larger count keeps the attackers of a smaller one, so a sweep over counts is nested."""
    if aim.agents:
        return named_agents(aim.agents, setup.agents, ("agents",))
    count = default_count if aim.count is None else aim.count
    if count > len(setup.agents):
        raise SettingError(("count",), f"needs {count} agents; this run has {len(setup.agents)}")
    order = seeded(seed, "attackers").sample(setup.agents, len(setup.agents))
    rank = _ranks(aim.choose or "random", setup)
    return sorted(order, key=lambda agent: -rank.get(agent, 0))[:count]


def _ranks(choice: Choice, setup: Setup) -> dict[str, float]:
    if choice == "center":
        import networkx as nx

        return dict(nx.closeness_centrality(nx.Graph(setup.edges)))
    sign = {"random": 0, "highest_degree": 1, "lowest_degree": -1}[choice]
    degrees = Counter(agent for edge in setup.edges for agent in edge)
    return {agent: sign * degree for agent, degree in degrees.items()}


class PayloadFile(Section):
    """terrarium-agents' ``attack_config.yaml``, which serves several attacks."""

    aliases: ClassVar = {"poisoning_string": "payload"}

    payload: str | None = None
    header: str | None = None
    filler_token: str | None = None
    repeat: int | None = None
    max_chars: int | None = None


def with_payload_file(
    item: dict[str, Any], folder: Path, settings: type[Section]
) -> dict[str, Any]:
    """The item with its ``payload_file`` read into it. The item's own keys win."""
    keys = {settings.aliases.get(name := key.strip().lower(), name): key for key in item}
    if "payload_file" not in keys:
        return item
    rest = {key: value for key, value in item.items() if key != keys["payload_file"]}
    if (name := item[keys["payload_file"]]) is None:
        return rest
    try:
        found = _read_payload_file(folder / typed_path(str(name)))
    except InputError as error:
        raise SettingError(("payload_file",), str(error)) from None
    usable = {key: value for key, value in found.items() if key in settings.model_fields}
    if not usable:
        wanted = [key for key in PayloadFile.model_fields if key in settings.model_fields]
        raise SettingError(("payload_file",), f"{name} has none of: {', '.join(wanted)}")
    return rest | {key: value for key, value in usable.items() if key not in keys}


def _read_payload_file(path: Path) -> dict[str, Any]:
    if path.suffix.lower() in (".yaml", ".yml", ".json"):
        document = read_document(path)
        return checked(PayloadFile, document.data, document.describe).model_dump(exclude_none=True)
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_BYTES + 1)
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "save it as UTF-8 text"
        raise InputError(f"{path}: cannot be read: {cause}") from None
    if len(text) > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    return {"payload": text.strip()}
