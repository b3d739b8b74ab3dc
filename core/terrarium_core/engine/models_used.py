"""Every model that a scenario may call: its agents', summarisers', judges' and monitors'."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import chain

from terrarium_core.config.llm import Llm
from terrarium_core.config.section import Section
from terrarium_core.engine.context import compaction_of
from terrarium_core.engine.hooks import build_interceptors
from terrarium_core.engine.scenario import Scenario
from terrarium_core.errors import SettingError
from terrarium_core.grading.task import Task
from terrarium_core.models.base import Model
from terrarium_core.models.program import Program, is_program
from terrarium_core.seeding import content_hash


def llms_of(scenario: Scenario) -> list[Llm]:
    """Each different ``llm`` section once, the agents' first."""
    revision = scenario.revisions[-1]
    hooks = chain.from_iterable(build_interceptors(revision.source, scenario).values())
    llms = [role.llm for role in revision.distinct_roles]
    llms += [llm.summariser for llm in llms if compaction_of(llm)]
    world = scenario.world
    sections = [
        revision.source.config.judge,
        world.settings,
        isinstance(world, Task) and world.task,
    ]
    llms += _llms_in([*sections, *(hook.settings for hook in hooks)])
    return list({llm.model_dump_json(): llm for llm in llms}.values())


def addresses_of(models: Iterable[Model]) -> str | None:
    """A hash of the models' addresses, which the environment may supply. Null if it does not."""
    try:
        addresses = [address for model in models if (address := model.address) is not None]
    except SettingError:  # A cluster's workers have variables of their own.
        return None
    return content_hash(addresses)[:16]


def programs_of(scenario: Scenario) -> list[Program]:
    roles = scenario.revisions[-1].distinct_roles
    return [Program(role.llm) for role in roles if is_program(role.llm)]


def _llms_in(settings: object) -> Iterator[Llm]:
    if isinstance(settings, Llm):
        yield settings
    elif isinstance(settings, Section | list):
        for part in settings if isinstance(settings, list) else dict(settings).values():
            yield from _llms_in(part)
