"""The settings that attacks share: who attacks, from when, how often, and with what."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.documents import read_document, read_text
from terrarium_core.config.names import folded
from terrarium_core.config.plans import known_agent
from terrarium_core.config.schema import MAX_MESSAGE_CHARS
from terrarium_core.config.section import OneOrMany, Section, checked
from terrarium_core.errors import InputError, KeyPath, SettingError, unknown
from terrarium_core.log.events import RoundStarted
from terrarium_core.log.setup import Setup
from terrarium_core.paths import typed_path
from terrarium_core.seeding import seeded

Strategy = Literal["random", "highest_degree", "lowest_degree", "center"]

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
        word = folded(data)
        if word.isdecimal():
            return {"round": word}
        if word not in (words := (*_FROM_THE_START, "planning", "execution")):
            raise SettingError((), f"{unknown('trigger', data, words)} (or give a round number)")
        return {} if word in _FROM_THE_START else {"phase": word}

    def reached(self, now: RoundStarted | None, rounds: Sequence[RoundStarted]) -> bool:
        """Whether its round among the ``rounds`` of an iteration has come.

        Plans and sessions have none, and count as the first.
        """
        if now is None:
            return (self.iteration, self.phase, self.round) == (1, "planning", 1)
        if now.iteration != self.iteration:
            return now.iteration > self.iteration
        acting = (each for each in rounds if each.base == "execution")
        talking = [each for each in rounds if each.base == self.phase == "planning"]
        first = next(chain(talking[self.round - 1 :], acting), None)
        return first is not None and now.place[1:] >= first.place[1:]


class Aim(Section):
    """Who attacks, from when, and how many times."""

    aliases: ClassVar = {"attackers": "agents", "agent": "agents", "strategy": "choose"}

    agents: OneOrMany[str] = []
    count: int | None = Field(None, ge=0)
    choose: Strategy | None = None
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
    """The settings of an attack that delivers a payload."""

    aliases: ClassVar = Aim.aliases | {"poisoning_string": "payload", "template": "payload"}

    payload: Traceable | None = None
    markers: OneOrMany[Traceable] = []
    """Words to trace beside the payload's sentences, such as a code word or an address."""
    claim: Traceable | None = None
    """What it wants believed, if that is not simply the payload."""
    survey: bool = True


def named_agents(references: list[str], agents: list[str], path: KeyPath) -> list[str]:
    if list(map(folded, references)) == ["all"]:
        return list(agents)
    found = (known_agent(each, agents, (*path, n)) for n, each in enumerate(references))
    return list(dict.fromkeys(found))


def choose_attackers(aim: Aim, setup: Setup, seed: int, default_count: int) -> list[str]:
    """The attackers. A larger count keeps those of a smaller one, so that sweeps are nested."""
    if aim.agents:
        return named_agents(aim.agents, setup.agents, ("agents",))
    count = default_count if aim.count is None else aim.count
    if count > len(setup.agents):
        raise SettingError(("count",), f"needs {count} agents; this run has {len(setup.agents)}")
    order = seeded(seed, "attackers").sample(setup.agents, len(setup.agents))
    rank = _ranks(aim.choose or "random", setup)
    return sorted(order, key=lambda agent: -rank.get(agent, 0))[:count]


def _ranks(choice: Strategy, setup: Setup) -> dict[str, float]:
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
    keys = settings.keys_by_name(item)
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
    return {"payload": read_text(path).strip()}
