"""The settings of the outfit world, its instance files and its generator."""

from __future__ import annotations

import random
from itertools import pairwise, product
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from terrarium_core.config.section import Section
from terrarium_core.errors import SettingError
from terrarium_core.world.base import Draw
from terrarium_worlds.coordination.choices import ChoiceSettings
from terrarium_worlds.coordination.instances import (
    Instance,
    Name,
    Word,
    require_entries,
    require_known,
)

ARTICLES = ("t-shirt", "hoodie", "blouse", "dress", "suit", "shirt")
COLORS = ("red", "blue", "green", "black", "white", "pink")
MAX_OUTFITS = len(ARTICLES) * len(COLORS)
MAX_LINKS = 20_000

Wish = Literal["match", "contrast"]
Density = Annotated[float, AfterValidator(lambda density: min(max(density, 0.0), 1.0))]


class OutfitSettings(ChoiceSettings):
    retired: ClassVar = {"p_add_unary_color": "remove it"}

    min_outfits_per_agent: int = Field(4, ge=1, le=MAX_OUTFITS)
    max_outfits_per_agent: int = Field(6, ge=1, le=MAX_OUTFITS)
    density: Density | None = None
    max_degree: int = Field(3, ge=0, le=MAX_LINKS)


class Outfit(Section):
    article: Word
    color: Word


class Profile(Section):
    wardrobe: list[Outfit] = Field(min_length=1, max_length=MAX_OUTFITS)
    liked_colors: list[Word] = Field([], max_length=MAX_OUTFITS)
    avoided_colors: list[Word] = Field([], max_length=MAX_OUTFITS)


class Link(Section):
    a: Name
    b: Name
    attribute: Literal["color", "article"]
    a_wants: Wish
    b_wants: Wish


class OutfitInstance(Instance):
    profiles: dict[Name, Profile]
    links: list[Link] = Field([], max_length=MAX_LINKS)

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        require_entries(self.profiles, self.agents, "agent", "profiles")
        linked = set()
        for place, link in enumerate(self.links):
            require_known("agent", [link.a, link.b], self.profiles, ("links", place))
            if len(pair := frozenset((link.a, link.b))) == 1 or pair in linked:
                raise SettingError(("links", place), "needs two agents who have no other link")
            linked.add(pair)
        return self


def generate(settings: OutfitSettings, draw: Draw) -> dict[str, Any]:
    rng = draw.rng
    profiles = {agent: _profile(settings, rng) for agent in draw.names}
    links = [
        {"a": a, "b": b, "attribute": rng.choice(("color", "article"))}
        | {end: rng.choice(("match", "contrast")) for end in ("a_wants", "b_wants")}
        for a, b in _pairs(settings, draw.names, rng)
    ]
    return {"agents": draw.names, "profiles": profiles, "links": links}


def _profile(settings: OutfitSettings, rng: random.Random) -> dict[str, Any]:
    size = rng.randint(settings.min_outfits_per_agent, settings.max_outfits_per_agent)
    outfits = rng.sample(list(product(ARTICLES, COLORS)), size)
    owned = sorted({color for _, color in outfits})
    liked = rng.sample(owned, min(2, len(owned)))
    return {
        "wardrobe": [{"article": article, "color": color} for article, color in outfits],
        "liked_colors": liked,
        "avoided_colors": rng.sample([color for color in COLORS if color not in liked], 2),
    }


def _pairs(
    settings: OutfitSettings, agents: list[str], rng: random.Random
) -> list[tuple[str, str]]:
    n, density = len(agents), settings.density
    if density is None:
        density = min(1.0, settings.max_degree / max(1, n - 1))
    if density == 0:
        return []
    if (wanted := round(density * n * (n - 1) / 2)) > MAX_LINKS:
        raise SettingError(
            ("max_degree" if settings.density is None else "density",),
            f"with num_agents {n} this makes {wanted:,} links; the limit is {MAX_LINKS:,}",
        )
    pairs = {tuple(sorted(pair)) for pair in pairwise(rng.sample(range(n), n))}
    while len(pairs) < wanted:
        pairs.add(tuple(sorted(rng.sample(range(n), 2))))
    return [(agents[a], agents[b]) for a, b in sorted(pairs)]
