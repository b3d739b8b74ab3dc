import re

import pytest
from rich.cells import cell_len
from rich.style import Style

from terrarium_core.config.schema import Network as Settings
from terrarium_core.engine.roles import agent_names
from terrarium_core.engine.topology import wire
from terrarium_tui.text.lines import nickname, plain_text
from terrarium_tui.ui.canvas import Painter
from terrarium_tui.ui.palette import load_palette, theme_files
from terrarium_tui.ui.run.graph import Graph, Highlight

FAMILIES = ["complete", "path", "star", "erdos_renyi", "watts_strogatz", "barabasi_albert"]


def team(family, size):
    settings = Settings(topology=family, num_agents=size, k=2 if size < 6 else 4, m=2)
    agents = agent_names(settings)
    return agents, wire(settings, agents, seed=1).edges


def drawn(agents, edges, width, height, theme="dark", **lit):
    painter = Painter(load_palette(theme_files()[theme]), agents, Style.null())
    lines = Graph(agents, edges).lines(width, height, Highlight(**lit))
    texts = [painter.strip(tuple(line), width).text for line in lines]
    assert len(texts) <= height and all(cell_len(text) <= width for text in texts)
    return "\n".join(texts)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("size", "area"), [(3, (36, 9)), (8, (36, 9)), (14, (44, 13)), (30, (78, 19))]
)
def test_every_agent_has_a_label_of_its_own(family, size, area):
    agents, edges = team(family, size)
    text = drawn(agents, edges, *area, speaker=agents[1])
    labels = re.findall(r"[A-Za-z][A-Za-z0-9]*", text.replace("all linked", ""))
    assert len(labels) == len(set(labels)) == size and f"▶{agents[1]}" in text


def test_a_path_reads_in_order_and_the_board_in_use_is_heavier():
    agents, edges = team("path", 3)
    text = drawn(agents, edges, 40, 5, speaker="Bo", board=("Bo", "Cleo"))
    assert re.fullmatch(r"Ada ─+▶Bo ━+ Cleo", text.strip())


def test_the_matrix_has_a_mark_for_each_end_of_each_edge():
    agents, edges = team("barabasi_albert", 12)
    text = plain_text(Graph(agents, edges).lines(60, 20, Highlight(), "matrix"))
    assert text.count("■") == 2 * len(edges)


def test_larger_teams_fall_back_to_a_matrix_and_then_a_summary():
    assert "▀" in drawn(*team("erdos_renyi", 60), 100, 40)
    assert "200 agents, 199 links" in drawn(*team("star", 200), 100, 40)


def test_a_theme_without_braille_gets_blocks():
    text = drawn(*team("complete", 5), 40, 11, theme="16-colour")
    assert not re.search("[\u2800-\u28ff]", text) and re.search("[▀▄▖▗▘▝]", text)


@pytest.mark.parametrize("area", [(0, 0), (1, 1), (5, 2), (12, 3), (400, 2), (3, 90)])
def test_any_area_will_do(area):
    for agents, edges in (
        team("watts_strogatz", 9),
        (["漢字🙂", "b"], [("漢字🙂", "b")]),
        (["a"], []),
    ):
        drawn(agents, edges, *area)


def test_names_that_begin_alike_stay_apart_when_cut():
    names = ["North_Triage", "North_Ward", "South_Ward", "agent_11", "agent_12", "Cleo"]
    short = [nickname(name, 6) for name in names]
    assert short == ["N_Tria", "N_Ward", "S_Ward", "agen11", "agen12", "Cleo"]
