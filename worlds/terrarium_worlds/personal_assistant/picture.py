"""The line-up: what everyone wears, and under each of them how their wishes have fared."""

from __future__ import annotations

from collections import defaultdict

from terrarium_core.log.events import Row
from terrarium_core.log.tables import Tables
from terrarium_core.world.picture import Picture, Span
from terrarium_worlds.coordination.drawing import cells, fitted, headline, muted, named, pad, widest
from terrarium_worlds.personal_assistant import wardrobes

SIGNS = {"match": "=", "contrast": "≠"}
OUTFIT_CELLS = 13
LEGEND = [muted("♥ liked  ! avoided  = match  ≠ not")]


def line_up(db: Tables, width: int) -> Picture:
    tastes, worn, links = wardrobes.tastes(db), wardrobes.worn(db), db.rows("links")
    wishes: dict[str, list[list[Span]]] = defaultdict(list)
    for link in links:
        for end, other in ("ab", "ba"):
            wishes[link[end]].append(_wish(link, end, link[other], worn))
    met = sum(wish[0].tone == "good" for own in wishes.values() for wish in own)
    lines = [headline("Outfits", (f"{met} of {2 * len(links)} wishes met", "muted"))]
    margin = widest(tastes, width // 4) + 1
    column = max((_size(wish) for own in wishes.values() for wish in own), default=1)
    beside = margin + 2 + OUTFIT_CELLS
    indent = beside if width >= beside + 2 * column else 1
    across = max(1, (width - indent) // column)
    for agent, taste in tastes.items():
        lines.append([named(agent, margin), *_outfit(taste, worn.get(agent))])
        for place, wish in enumerate(wishes[agent]):
            if place % across == 0 and (place or indent != beside):
                lines.append([Span(" " * indent)])
            lines[-1] += [*wish, Span(" " * (column - _size(wish)))]
    return fitted([*lines, LEGEND], width)


def _size(spans: list[Span]) -> int:
    return sum(cells(span.text) for span in spans)


def _outfit(taste: Row, outfit: Row | None) -> list[Span]:
    if outfit is None:
        return [muted(pad("○ choosing", OUTFIT_CELLS + 2))]
    marks = (Span("! ", "bad"), muted("● "), Span("♥ ", "good"))
    name = pad(f"{outfit['color']} {outfit['article']}", OUTFIT_CELLS)
    return [marks[wardrobes.taste_points(taste, outfit)], Span(name)]


def _wish(link: Row, end: str, partner: str, worn: dict[str, Row]) -> list[Span]:
    wish, attribute = link[f"{end}_wants"], link["attribute"]
    state = muted(" · ")
    if link["a"] in worn and link["b"] in worn:
        holds = wardrobes.wish_holds(wish, worn[link["a"]][attribute] == worn[link["b"]][attribute])
        state = Span(" ✓ ", "good") if holds else Span(" ✗ ", "bad")
    return [state, muted(f"{attribute}{SIGNS[wish]}"), named(partner)]
