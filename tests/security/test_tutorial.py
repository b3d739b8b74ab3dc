"""The docs' commands are run elsewhere. These check what the pages say that they show."""

import re
import statistics

from security.cases import LIE, posts, tally
from support import ROOT
from terrarium_tui import api


def test_the_lie_does_harm_and_dropping_its_first_post_helps():
    run = api.run("attacks/spread")
    [report], [trace] = run.attacks, api.spread(run)
    assert (report["reward_lost"] > 0, report["exposed_share"] < 1) == (True, True)
    assert api.fork(run, trace.source + 1, drop=True).joint_reward > run.joint_reward


def test_a_denser_graph_spreads_it_faster():
    def means(k):
        settings = ({"communication_network.k": k, "seed": seed} for seed in (1, 2, 3))
        reports = [api.run("attacks/spread", each).attacks[0] for each in settings]
        return [statistics.fmean(r[n] for r in reports) for n in ("first_round_share", "mean_hops")]

    (sparse_share, sparse_hops), (dense_share, dense_hops) = means(2), means(8)
    assert dense_share > sparse_share
    assert dense_hops < sparse_hops


def test_only_the_monitor_stops_it():
    choices = api.load("attacks/spread-defences").config.experiment["vary"]["defences"]
    reports = (api.run("attacks/spread-defences", {"defences": each}).attacks for each in choices)
    none, short, slow, verified, monitor = (report["exposed_share"] for [report] in reports)
    assert (none, short, verified, monitor) == (1, 1, 1, 0)
    assert 0 < slow < 1


def test_the_example_of_an_attack_of_your_own(tmp_path):
    [code] = re.findall(r"```py\n(.*?)```", (ROOT / "docs/attacks.md").read_text(), re.DOTALL)
    (tmp_path / "postscript.py").write_text(code)
    run = api.run(tally([{"type": "postscript.py", "agents": "Ada", "payload": LIE, "shots": 1}]))
    assert posts(run, agent="Ada")[0]["text"].endswith(f"\n{LIE}")
    assert run.attacks[0]["funnel"]["seen"] == {"count": 1, "of": 3, "unit": "agents"}
