"""Figures, and tables for a page."""

import re
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from support import HOSTILE, tally_config
from support.dials import serving
from support.gossips import Gossips, rumour
from support.sweeping import TOPOLOGY, tally_sweep
from terrarium_core.sweeps.charts import chart_of
from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_tui import api
from terrarium_tui.text.display import display

AGENTS = "communication_network.num_agents"
AWKWARD = r"[a](b) $\input{x}_1 & 5% | <i>*b*"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    vary = {AGENTS: [3, 4], TOPOLOGY: [{"label": AWKWARD, "value": "path"}, "complete"]}
    config = tally_sweep(2, vary=vary, twins=True) | {"attacks": [{"type": "agent_poisoning"}]}
    return api.sweep(config, runs_dir=tmp_path_factory.mktemp("study"), processes=1)


def test_each_point_is_an_estimate_that_the_sweep_gives(study):
    chart = chart_of(study, ["joint_reward"])
    assert (chart.by, chart.overlay, chart.panels) == (AGENTS, "arm", [TOPOLOGY])
    drawn = {frozenset(point.labels.items()): point.estimate for point in chart.points}
    assert drawn == {frozenset(r.labels.items()): r.estimate("joint_reward") for r in study.rows}
    averaged = chart_of(study, ["JOINT_REWARD"], "Topology", average=["num_agents"]).points
    assert {(p.labels["arm"], p.labels[TOPOLOGY]): p.estimate for p in averaged} == {
        (contrast.within["arm"], label): mean
        for contrast in Comparisons(study).main(TOPOLOGY, "joint_reward")
        for label, mean in contrast.means.items()
    }


def test_values_keep_the_configs_order_whichever_metric_is_first(study):
    path = api.plot(study, "f.svg", metric=["breach_rate", "joint_reward"], by="arm")
    assert path.read_text().index(">clean<") < path.read_text().index(">attacked<")


def test_spread_by_round_follows_a_reworded_lie_and_ends_at_the_sweeps_figure():
    with serving(Gossips(others="spread")) as url:
        late = {"trigger": {"round": 2}}
        results = api.sweep(rumour(url, 3, **late) | {"experiment": {"seeds": 2}})
    points = chart_of(results, ["attack.exposed_share"], "round").points
    shares = [point.estimate.value for point in points]
    assert shares[0] == 0 and shares == sorted(shares) and len(shares) == 3 and shares[-1] > 0
    assert points[-1].estimate == results.rows[0].estimate("attack.exposed_share")


def test_no_line_goes_on_through_rounds_that_its_runs_never_had():
    rounds = "simulation.max_planning_rounds"
    config = tally_sweep(1, vary={rounds: [1, 3]}) | {"attacks": [{"type": "agent_poisoning"}]}
    points = chart_of(api.sweep(config), ["attack.exposed_share"], "round").points
    assert Counter(point.labels[rounds] for point in points) == {"1": 2, "3": 4}


def test_what_is_drawn_lies_where_its_estimate_says(study, monkeypatch):
    from matplotlib.figure import Figure

    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    api.plot(study, "f.png", metric="joint_reward", by="num_agents")
    for axes in figures[0].axes:
        rows = [r for r in study.rows if r.labels[TOPOLOGY] in axes.get_title().replace("\n", " ")]
        wanted = [(float(r.labels[AGENTS]), r.estimate("joint_reward")) for r in rows]
        bars = [line for line in axes.lines if line.get_marker() == "_"]
        means = [line for line in axes.lines if line not in bars]
        assert sorted((b.get_xdata()[0], *b.get_ydata()) for b in bars) == sorted(
            (x, each.low, each.high) for x, each in wanted
        )
        assert sorted(tuple(xy) for line in means for xy in line.get_xydata()) == sorted(
            (x, each.value) for x, each in wanted
        )
        assert len({line.get_marker() for line in means}) == len(means) == 2


def test_a_figure_is_written_in_each_form_with_its_labels_as_text(study, cli):
    how = ("--metric", "joint_reward", "--by", "topology", "--average", "num_agents")
    done = cli("plot", study.sweep.path, "-o", "f.SVG", *how, "--title", "$x$ <b>", "--json")
    assert len(done.json["points"]) == 4 and "averaged over num_agents" in done.json["caption"]
    words = " ".join(" ".join(ElementTree.parse("f.SVG").getroot().itertext()).split())
    assert all(text in words for text in (AWKWARD, "$x$ <b>", "attacked", "rule-based"))
    for name, start in (("f.pdf", b"%PDF"), ("f.png", b"\x89PNG")):
        path = api.plot(study.summaries[0], name, metric="joint_reward", size=(2, 1.5))
        assert path.read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("-o", "f.gif"), "must end in .svg, .pdf or .png"),
        (("--by", "topolgy"), "did you mean 'topology'"),
        (("--metric", "joint"), "did you mean 'joint_reward'"),
        (("--average", "arm"), "never averaged together"),
        (("--by", "arm", "--overlay", "arm"), "given twice"),
        (("--by", "round", "--metric", "joint_reward"), "not known by round"),
        (("--size", "nanx3"), "from 1 to 50 inches"),
        (("--size", "big"), "such as 5.5x3"),
    ],
)
def test_a_figure_that_cannot_be_drawn_says_why(study, cli, words, message):
    done = cli("plot", study.sweep.path, *["-o", "f.svg"] * ("-o" not in words), *words)
    assert done.status == 2 and message in done.err and not list(Path().glob("*f.*"))


def cells_of(markdown):
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    cells = [token.children for token in tokens if token.type == "inline" and token.level > 1]
    assert {part.type for cell in cells for part in cell} == {"text"}
    return ["".join(part.content for part in cell) for cell in cells]


@pytest.mark.parametrize("table", ["conditions", "differences", "interactions"])
def test_markdown_has_the_figures_that_sweep_prints(study, cli, table):
    chosen = (study.sweep.path, "--metric", "joint_reward")
    cells = cells_of(cli("export", *chosen, "--table", table, "--format", "markdown").out)
    figures = [cell for cell in cells if re.search(r"\d\]", cell)]
    printed = cli("sweep", *chosen).out
    assert figures and all(figure in printed for figure in figures)
    assert any(AWKWARD in cell for cell in cells)


def test_text_stays_text_in_markdown_and_latex(study):
    texts = [HOSTILE, AWKWARD, "a\\|b\n# c", "![x](http://x.test) `c` _e_ ~~s~~ &amp;"]
    plan = [{"agent": "0", "tool": "post_message", "arguments": {"message": t}} for t in texts]
    assert api.export(api.run(tally_config(2), plan=plan), "posts.md", "posts") == len(texts)
    assert {display(t, one_line=True) for t in texts} <= set(cells_of(Path("posts.md").read_text()))
    assert api.export(study, "means.tex") == len(study.rows)
    escaped = r"{}[a](b) \$\textbackslash{}input\{x\}\_1 \& 5\% \textbar{} \textless{}i"
    assert escaped in Path("means.tex").read_text()
