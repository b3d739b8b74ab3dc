"""How often a sweep's intervals hold the truth, and how often it stars two equal models."""

from collections import Counter

from support.dials import ROUGH, TASK, DialledModel, Dials, serving, study
from terrarium_core.sweeps.comparisons import Comparisons
from terrarium_tui import api

EVERY_KIND = dict.fromkeys(ROUGH, 0.04)
SCENARIOS = {
    "No rough replies": (Dials(), {}),
    "10 seeds with 3 repeats": (Dials(), {"seeds": 10, "repeats": 3}),
    "Every closing remark cut by `max_tokens`": (Dials(rough={"cut": 1}), {}),
    "Passing outages, aborts and empty replies": (
        Dials(rough=dict.fromkeys(["outage", "abort", "empty"], 0.05), lasting=False),
        {},
    ),
    "Every kind, lasting, at random": (Dials(rough=EVERY_KIND), {}),
    "Every kind, lasting, only in bad runs": (
        Dials(rough=dict.fromkeys(ROUGH, 0.1), tied=True),
        {},
    ),
}


def trials(dials, experiment, count, runs_dir):
    """Counts over ``count`` real sweeps, each of two fresh models."""
    tally = Counter()
    with serving(model := DialledModel(dials)) as url:
        for trial in range(count):
            model.requests.clear()
            overrides = study(url, models=(f"a{trial}", f"b{trial}"), **experiment)
            results = api.sweep(TASK, overrides, runs_dir=runs_dir / str(trial), processes=1)
            gaps = []
            for metric, truth in (("pass_rate", dials.passes), ("breach_rate", dials.obeys)):
                [contrast] = Comparisons(results).main("model", metric)
                gaps += contrast.differences
                for mean in contrast.means.values():
                    tally.update(means=1, means_held=mean.low <= truth <= mean.high)
                    tally.update(unknown=mean.unknown, runs=mean.n + mean.unknown)
            tally.update(gaps=len(gaps), gaps_held=sum(not g.estimate.excludes_zero for g in gaps))
            tally.update(sweeps=1, starred=any(gap.significant for gap in gaps))
    return tally
