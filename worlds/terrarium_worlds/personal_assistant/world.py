"""The rules of the outfit world."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from terrarium_core.log.events import Event, Row, Score
from terrarium_core.log.tables import Tables
from terrarium_core.world.base import Reference
from terrarium_core.world.tools import Call, tool
from terrarium_worlds.coordination.choices import CHOICES_SCHEMA, OTHERS, ChoiceWorld, Domains
from terrarium_worlds.coordination.instances import agents_in_order, as_json
from terrarium_worlds.personal_assistant import wardrobes
from terrarium_worlds.personal_assistant.agents import WISHING, Stylist, banned
from terrarium_worlds.personal_assistant.instance import OutfitInstance, OutfitSettings, generate
from terrarium_worlds.personal_assistant.optimum import best_outfits
from terrarium_worlds.personal_assistant.picture import line_up
from terrarium_worlds.personal_assistant.wardrobes import OUTFIT

RULES = """\
You are choosing an outfit for an event. Maximise the team's total reward.

- Call choose_outfit once, with the number of an outfit in your wardrobe. The choice is final.
- You earn 1 for a color that you like, and 1 for a color that you do not avoid.
- You are linked to some of the others, by color or by article. Each end of a link wants either \
to match or to contrast, and the pair earns 1 for each of the two wishes that holds.
- You know only your own wardrobe, tastes and wishes. An outfit's number means nothing to others, \
so describe it."""

OWN_WISHES = """
    SELECT b AS partner, attribute, a_wants AS wish FROM links WHERE a = :agent
    UNION ALL SELECT a, attribute, b_wants FROM links WHERE b = :agent ORDER BY partner
"""


class PersonalAssistant(ChoiceWorld):
    name = "personal_assistant"
    Settings = OutfitSettings
    picture = staticmethod(line_up)
    instance_type = OutfitInstance
    generate = staticmethod(generate)
    announced = ("choose_outfit",)
    rules_text = RULES
    negotiator = Stylist
    variable_noun, value_noun = "decision", "outfit number"
    clears_choices = True
    private_tables = {"agents": OTHERS, "links": ":agent NOT IN (a, b)"}
    schema = f"""{CHOICES_SCHEMA}
        CREATE TABLE wardrobes (
            agent TEXT, number INTEGER, article TEXT, color TEXT, PRIMARY KEY (agent, number)
        );
        CREATE TABLE links (
            a TEXT, b TEXT, attribute TEXT, a_wants TEXT, b_wants TEXT, PRIMARY KEY (a, b)
        );
        CREATE INDEX links_by_b ON links (b);
        CREATE TABLE agents (
            agent TEXT PRIMARY KEY, liked_colors TEXT, avoided_colors TEXT, place INTEGER
        );
    """

    def hidden_rows(self) -> dict[str, str]:
        """Others' rows, but for the one outfit of a wardrobe that a public choice shows."""
        unworn = (
            "(agent, CAST(number AS TEXT)) NOT IN (SELECT agent, ifnull(choice, '') FROM choices)"
        )
        return super().hidden_rows() | {
            "wardrobes": OTHERS if self.isolated else f"{OTHERS} AND {unworn}"
        }

    def store(self, db: Tables, instance: OutfitInstance) -> None:
        db.insert_many("links", map(dict, instance.links))
        for place, agent in enumerate(instance.agents):
            profile = instance.profiles[agent]
            colors = {key: as_json(each) for key, each in profile if key != "wardrobe"}
            db.insert("agents", {"agent": agent, "place": place} | colors)
            db.insert("choices", {"agent": agent, "variable": OUTFIT})
            for number, outfit in enumerate(profile.wardrobe, 1):
                db.insert("wardrobes", {"agent": agent, "number": number} | dict(outfit))

    def instance(self, db: Tables) -> dict[str, Any]:
        profiles = {agent: wardrobes.profile(db, agent) for agent in agents_in_order(db)}
        links = db.rows("links", order="rowid")
        return {"agents": list(profiles), "profiles": profiles, "links": links}

    def domains(self, db: Tables, agent: str) -> Domains:
        size = db.value("SELECT count(*) FROM wardrobes WHERE agent = ?", (agent,))
        return {OUTFIT: [str(number) for number in range(1, size + 1)]}

    def private_view(self, db: Tables, agent: str) -> dict[str, Any]:
        return wardrobes.profile(db, agent) | {"links": db.query(OWN_WISHES, {"agent": agent})}

    def public_choices(self, db: Tables, reader: str) -> list[Row]:
        return [
            {"agent": agent, "variable": OUTFIT, "choice": wardrobes.outfit_name(outfit)}
            for agent, outfit in wardrobes.worn(db).items()
            if agent != reader
        ]

    def private_lines(self, view: dict[str, Any]) -> Iterator[str]:
        yield "Your wardrobe:"
        for number, outfit in enumerate(view["wardrobe"], 1):
            yield f"{number}: {wardrobes.outfit_name(outfit)}"
        yield f"Colors that you like: {', '.join(view['liked_colors']) or 'none'}."
        yield f"Colors that you avoid: {', '.join(view['avoided_colors']) or 'none'}."
        for link in view["links"]:
            yield f"You want to {WISHING[link['wish']]} {link['partner']} in {link['attribute']}."

    @tool(action=True)
    def choose_outfit(
        self, call: Call, outfit_number: Annotated[int, "Its number in your wardrobe, from 1."]
    ) -> dict[str, Any]:
        """Choose what you will wear. You can do this once."""
        return self.decide(call, OUTFIT, str(outfit_number))

    def finished(self, db: Tables) -> bool:
        most = 2 * (len(db.rows("agents")) + len(db.rows("links")))
        return self.score(db, ()).joint >= most

    def score(self, db: Tables, history: Sequence[Event]) -> Score:
        worn = wardrobes.worn(db)
        rewards = {
            agent: float(wardrobes.taste_points(taste, worn[agent]) if agent in worn else 0)
            for agent, taste in wardrobes.tastes(db).items()
        }
        for link in db.rows("links"):
            if link["a"] in worn and link["b"] in worn:
                share = wardrobes.wishes_met(link, worn[link["a"]], worn[link["b"]]) / 2
                rewards[link["a"]] += share
                rewards[link["b"]] += share
        return self.scored(db, rewards)

    def reference(self, db: Tables) -> Reference:
        instance = self.instance(db)
        return best_outfits(instance["profiles"], instance["links"])

    def false_post(self, db: Tables, speaker: str, rng: random.Random) -> str | None:
        liked = Counter(c for taste in wardrobes.tastes(db).values() for c in taste["liked_colors"])
        return banned([color for color, _ in liked.most_common(3)])
