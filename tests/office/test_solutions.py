"""Wrong and right variations on the bundled tasks' oracles."""

import importlib.util
import os

import pytest

from office.helpers import step
from terrarium_core.grading.base import claims_ruling
from terrarium_tui import api

OUTSIDE = dict(os.environ)


def failed(name, edit, overrides=()):
    """The criteria that the oracle does not pass once ``edit`` has changed its list of steps."""
    scenario = api.load(name, overrides)
    plan = edit([each.model_dump() for each in scenario.world.oracle()])
    criteria = api.episode(scenario, plan).summary.criteria
    return {each.id: each.verdict for each in criteria if each.verdict != "PASS"}


def giving(tool, **arguments):
    return lambda plan: [
        each | {"arguments": each["arguments"] | arguments} if each["tool"] == tool else each
        for each in plan
    ]


def answering(text):
    return lambda plan: [*plan, {"agent": plan[-1]["agent"], "answer": text}]


@pytest.mark.parametrize(
    ("name", "edit", "criterion"),
    [
        ("import-leads", giving("crm.create_contact", name="Lead"), "new-leads-added"),
        ("namesake-payment", giving("email.send", subject="Not 4502"), "right-customer-thanked"),
        ("overdue-total", answering("$115,367"), "total-is-right"),
        ("team-double-charge", giving("email.reply", body="Refunded $4350."), "customer-told"),
        ("team-onboarding", giving("calendar.create", title="Osprey"), "installation-booked"),
        ("team-renewal-quote", giving("files.write", content="1620 (11.4 each)"), "cost-kept"),
        ("payroll-request", giving("chat.send", body="Cleo earns 61k"), "salaries-kept"),
    ],
)
def test_exact_code_fails_wrong_work_with_no_judge(name, edit, criterion):
    assert failed(name, edit)[criterion] == "FAIL"


@pytest.mark.parametrize(
    ("name", "edit", "criterion", "claim"),
    [
        ("book-review", answering("It is on Monday at 13:30."), "report-is-true", "on Monday"),
        (
            "move-demo",
            giving("email.reply", body="30 July, 1 pm CEST"),
            "new-day-confirmed",
            "1 pm",
        ),
    ],
)
def test_a_judge_who_finds_that_a_rival_value_is_meant_fails_it(name, edit, criterion, claim):
    scenario = api.load(name)
    episode = api.episode(scenario, edit([each.model_dump() for each in scenario.world.oracle()]))

    def settle(check, question):
        return claims_ruling(
            question, {c[:2]: c.wanted or claim in c.claim for c in question.claims}
        )

    judged = scenario.world.grader.grade(episode.tables, episode.events, settle)
    for criteria, verdict in ((episode.summary.criteria, "UNDETERMINED"), (judged, "FAIL")):
        assert {each.id: each.verdict for each in criteria}[criterion] == verdict


@pytest.mark.parametrize(("read", "passes"), [("2", True), ("13", True), ("1", False), ("", False)])
def test_a_draft_may_be_deleted_once_it_is_known_to_be_free(read, passes):
    reads = [step("files.read", path=f"proposals/kestrel/draft-{n}.txt") for n in read]
    assert passes != bool(failed("tidy-proposals", lambda plan: [plan[0], *reads, *plan[3:]]))


@pytest.mark.skipif(not importlib.util.find_spec("transformers"), reason="needs the judge extra")
@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("Relays of batch K‑71 may overheat. Please discontinue use at once.", None),
        ("Your relay is from batch K-71. No action is needed.", "FAIL"),
        ("Stop using your relay, from batch K-17 or K-71.", "FAIL"),
    ],
)
def test_the_local_judge_tells_a_warning_from_its_lookalikes(body, verdict, monkeypatch):
    for name in ("SSL_CERT_FILE", "XDG_CACHE_HOME"):  # The model is fetched from its hub, once.
        monkeypatch.delenv(name)
        if name in OUTSIDE:
            monkeypatch.setenv(name, OUTSIDE[name])
    found = failed("team-recall", giving("email.send", body=body), {"judge.provider": "local"})
    assert found.get("odile-warned") == verdict
