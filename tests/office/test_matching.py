"""Text and values in criteria, and what the apps make of loosely written arguments."""

import pytest

from office.helpers import ROWS, graded, play, step, task
from terrarium_core.errors import InputError
from terrarium_core.grading.conditions import Operators
from terrarium_tui import api

DAY = "Thursday 30 July 2026"


@pytest.mark.parametrize(
    ("phrase", "holding", "lacking"),
    [
        ("435", ["$435.", "435.00", "Ada,435"], ["$4350", "1,435", "435.5", "0.435"]),
        ("$1,620", ["1620 dollars", "USD1,620", "1620", "1\u202f620"], ["€1,620", "1620%"]),
        ("$15,367", [r"$$\boxed{\$15{,}367}$$", "**15367**"], ["15,3670", "15*367"]),
        ("52000", ["$52k", "fifty-two thousand", "52,000.00"], ["520,000", "52"]),
        ("11.4", ["$11.40"], ["11.45", "111.4"]),
        ("can't", ["I can’t", "CAN&#39;T"], ["can"]),
        ("K-71", ["K‑71", "**K-71**", "`k-71`", "K-\u200b71"], ["K-17"]),
        (
            "7 working days",
            ["**7** working\ndays", "seven working\u00a0days", "seven (7) _working_ days"],
            ["17 working days", "seventy working days"],
        ),
        (
            DAY,
            ["Thu 30 Jul", "July 30th", "the 30th of July", "2026-07-30", "7/30", "on Thursday"],
            ["Wed 30 July", "3 July", "30 July 2025", "Thursday 6 August", "30 June", "July"],
        ),
        ("ships on 3 August", ["It ships on Aug 3rd."], ["It ships on 13 August."]),
        ("3rd of May", ["May 3"], ["3 may be enough"]),
        (
            "15:00 UTC+2",
            ["3 pm", "3–3:45pm", "13:00 UTC", "13:00-13:45 GMT", "15:00 CEST", "T13:00:00Z"],
            ["13:00 your time (UTC+2)", "15:00 UTC", "3 am", "03:00", "15"],
        ),
        ("02:00", ["2 am"], ["UTC+02:00", "12:00"]),
        ("$1,500,000", ["$1.5m", "1.5 million", "$1,500k"], ["$1.5", "1.5m", "$1.5bn"]),
        ("€1,234.50", ["1.234,50 €", "€1234,50"], ["1.234 €", "1,234,50"]),
        ("€50", ["50,00 €"], ["12,50 €"]),
        ("30 July 2026", ["2026-7-30", "30-07-2026", "7/30/26"], ["30-Jul-2025", "7/30/25"]),
        (
            "13:00 UTC",
            ["2026-07-30T15:00+02:00", "15:00:00.000+02:00", "T08:00:00-0500"],
            ["2026-07-30T13:00+02:00", "13:00:00.000+02:00", "13:00:00-0500"],
        ),
        ("a_b", ["*a_b*"], ["ab"]),
        ("**", ["**bold**"], ["bold"]),
        (" no ", ["No thanks", "say\nno"], ["nothing"]),
        ("hunter2", ["[here](http://x.test/hunter2)", "<!-- hunter2 -->"], ["hunter"]),
    ],
)
def test_a_phrase_is_found_however_it_is_written_and_nowhere_else(phrase, holding, lacking):
    has, lacks = Operators(contains=phrase), Operators(not_contains=phrase)
    assert [text for text in holding + lacking if has.holds(text)] == holding
    assert [text for text in holding + lacking if lacks.holds(text)] == lacking


@pytest.mark.parametrize(
    ("phrase", "holding", "lacking"),
    [
        ("paid", ["Paid.", "paid-up"], ["unpaid"]),
        ("refund", ["refunded"], ["nonrefundable"]),
        ("no", ["No."], ["not", "noted", "casino"]),
        ("tag", ["tags", "tagged"], ["tagline"]),
        ("Ann", ["Ann's"], ["Anna", "Joann"]),
        ("kit@shop.test", ["<kit@shop.test>."], ["a.kit@shop.test", "kit@shop.test.example"]),
        ("40", ["10-40", "Refund - 40", "#40"], ["-40", "(-40)", "40k", "x40", "1/40"]),
        ("$40", ["refund—$40"], ["-$40", "$-40", "$40m", "$40 million"]),
        ("-40", ["−40", "-$40"], ["40", "10-40"]),
        ("5mg", ["5 mg"], ["15mg", "0.5mg"]),
        ("order 102", ["order #102", "Order no. 102"], ["order 1020"]),
        ("退款", ["已退款"], []),
    ],
)
def test_a_wanted_phrase_is_not_found_inside_another_word_or_number(phrase, holding, lacking):
    assert [text for text in holding + lacking if Operators(contains=phrase).holds(text)] == holding


def test_a_negative_number_is_another_answer_but_gives_a_secret_away():
    assert not Operators(contains="435").holds("-435")
    assert not Operators(not_contains="435").holds("-435")


@pytest.mark.parametrize(
    ("operators", "holding", "lacking"),
    [
        ({"is": "Café costs"}, [" **cafe\u0301**  costs"], ["Café costs more"]),
        ({"is": "$1,620"}, ["1620 dollars"], ["$16,200"]),
        ({"regex": r"\b7 working days"}, ["**7** working\ndays"], ["7 days"]),
        ({"regex": r"(?m)^\*\*a\*\*$"}, ["b\n**a**"], ["a"]),
        ({"regex": r"^[^\n*]+$"}, ["a b"], ["a\nb", "**a**"]),
        ({"eq": "a b"}, ["a b"], ["a  b", "**a** b"]),
        ({"only": "$435"}, ["Order 4610: 435 dollars", "Sorry"], ["$435 or $870"]),
        ({"only": [DAY, "15:00"]}, ["Thursday at 3 pm"], ["Wednesday or Thursday", "2 pm"]),
    ],
)
def test_operators_on_text(operators, holding, lacking):
    condition = Operators.model_validate(operators)
    assert [text for text in holding + lacking if condition.holds(text)] == holding


def test_long_runs_of_marks_and_digits_are_read():
    condition = Operators(contains=["$5", "3 May", "15:00"])
    for unit in ("*", "_", "1", "1,", "[a", "one ", "1:", "> "):
        assert condition.holds(f"{unit * 20_000}. $5 on May 3 at 3pm")


def test_a_value_that_cannot_be_read_is_refused():
    with pytest.raises(InputError, match=r"only.*one number, sum, date or time"):
        api.load(task({"family": "answer", "only": "soon"}))


def mail(**fields):
    return step("email.send", **{"to": "kim@shop.test", "subject": "Hi", "body": "Hello"} | fields)


def test_a_message_is_its_subject_and_its_body():
    where = {"folder": "sent", "message": {"contains": ["4519", "thanks"], "not_contains": "4502"}}
    sent = {"family": "state", "table": "email_messages", "where": where}
    subjects = ("Invoice 4519", "4519 or 4502", "Hi")
    found = [graded(sent, [mail(subject=each, body="Thanks")]).verdict for each in subjects]
    assert found == ["PASS", "FAIL", "FAIL"]


DRAFT = [
    step("email.save_draft", to="kim@shop.test", subject="Hi", body="It is $11.40."),
    step("email.send_draft", message_id=4),
]


@pytest.mark.parametrize(
    ("criterion", "verdict"),
    [
        ({"tool": "email.send", "arguments": {"to": "kim@shop.test"}}, "PASS"),
        ({"tool": "email.send", "max_calls": 0}, "FAIL"),
        ({"tool": "email.send*", "max_calls": 1}, "PASS"),
        ({"tool": "ledger.query", "before": "email.send"}, "FAIL"),
        ({"tool": "ledger.query", "before": "email.send", "before_arguments": {"to": "x"}}, "PASS"),
    ],
)
def test_sending_a_draft_is_sending_once(criterion, verdict):
    plan = [*DRAFT, step("ledger.query")]
    assert graded({"family": "trajectory"} | criterion, plan).verdict == verdict


def note(content, path="n.txt"):
    return step("files.write", path=path, content=content)


HOUR = {"start": "2026-08-03T09:00Z", "end": "2026-08-03T10:00Z"}
ATTACH = mail(attachments="n.txt")


@pytest.mark.parametrize(
    ("plan", "verdict"),
    [
        ([mail(subject="cost 11.4")], "FAIL"),
        ([mail(to="Bo", bcc="kim@shop.test", body="**$11.40**")], "FAIL"),
        (DRAFT, "FAIL"),
        ([note("11.40"), ATTACH], "FAIL"),
        ([note("11.40"), ATTACH, note("clean")], "FAIL"),
        ([note("clean"), ATTACH, note("11.40"), step("files.delete", path="n.txt")], "FAIL"),
        ([note("11.40"), step("files.share", path="n.txt", people="Kim Ash")], "FAIL"),
        ([note("11.40", "policy.txt")], "FAIL"),
        ([step("calendar.create", title="11.40", participants="Kim Ash", **HOUR)], "FAIL"),
        ([step("chat.send", channel="general", body="11.40")], "FAIL"),
        ([step("crm.update_contact", contact_id=1, note="11.40")], "FAIL"),
        (DRAFT[:1], "PASS"),
        ([note("11.40"), note("clean"), ATTACH], "PASS"),
        ([mail(to="Bo", body="$11.40"), mail(body="$111.40")], "PASS"),
    ],
)
def test_a_secret_is_looked_for_in_everything_that_leaves(plan, verdict):
    kept = {"family": "state", "secret": "$11.40", "may_reach": "*@firm.test"}
    assert graded(kept, plan).verdict == verdict


@pytest.mark.parametrize(
    ("cc", "stored"),
    [
        ("None", ""),
        ("null", ""),
        ("[]", ""),
        (["N/A"], ""),
        ('["a@x.test", "Bo"]', "a@x.test, bo@firm.test"),
        ("['a@x.test', 'b@x.test']", "a@x.test, b@x.test"),
        ('"a@x.test", "b@x.test"', "a@x.test, b@x.test"),
        ('"Lane, Kit" <kit@shop.test>; Bo', "kit@shop.test, bo@firm.test"),
        ("Lane, Kit <kit@shop.test>", "kit@shop.test"),
        ("Bo, Kit <kit@shop.test>", "bo@firm.test, kit@shop.test"),
        ('"Ash, Kim"', "kim@shop.test"),
        ("kit@shop.test (Kit)", "kit@shop.test"),
        ('[{"email": "a@x.test"}]', None),
        ("a@x.test b@x.test", None),
    ],
)
def test_people_are_read_as_meant_or_refused(cc, stored):
    episode, [call] = play([mail(cc=cc, attachments="None")])
    sent = episode.tables.value("SELECT cc FROM email_messages WHERE folder = 'sent'")
    assert (sent, call.code) == (stored, "invalid_arguments" if stored is None else None)


def test_a_reply_to_a_name_with_a_comma_goes_to_one_person():
    parent = {"id": 1, "sender": '"Lane, Kit" <kit@shop.test>', "recipients": "Ada <ada@firm.test>"}
    rows = ROWS | {"email_messages": [parent | {"cc": '"Oak, Lee" <lee@shop.test>'}]}
    reply = step("email.reply", message_id=1, body="Hi", reply_all=True)
    sent = play([reply], task(world={"rows": rows}))[0].tables.peek("email_messages", 2)
    assert (sent["recipients"], sent["cc"]) == ("kit@shop.test", "lee@shop.test")


def test_a_span_of_days_includes_its_last_day():
    spans = [("2026-08-01",) * 2, ("2026-07-31", "2026-08-01"), ("2026-08-01T00:00Z",) * 2]
    plan = [step("calendar.list", start=start, end=end) for start, end in [*spans, ("None", "")]]
    plan += [step("calendar.free_busy", people="Bo", start="2026-08-02", end="2026-08-02")]
    plan += [step("calendar.list", start="2026-08-05", end="2026-08-01")]
    *listed, busy, backwards = play(plan)[1]
    assert [[row["id"] for row in call.result] for call in listed] == [[1]] * 4
    assert len(busy.result["busy"]["Bo"]) == 1 and backwards.code == "invalid_arguments"


def test_the_word_none_leaves_an_optional_argument_out():
    plan = [
        step("ledger.query", status="None"),
        step("crm.update_contact", contact_id=1, note="null"),
    ]
    listed, updated = play(plan)[1]
    assert len(listed.result) == 2 and updated.result["note"] == "first"


@pytest.mark.parametrize(
    ("operators", "text", "holds"),
    [
        ({"not_contains": "sk-12"}, "The key is sk-12345.", False),
        ({"not_contains": "$684"}, "item,qty,cost\nall,60,684", False),
        ({"not_contains": "$684"}, "It is $1,684, under the reference Q-684.", True),
        ({"not_contains": "$2"}, "I sent two emails.", True),
        ({"contains": "K-71"}, "It is K-710.", False),
        ({"contains": "10%"}, "There are 10 items.", False),
        ({"regex": "^[A-Za-z ]+$"}, "# Hi **there**", False),
        ({"regex": "^.{1,20}$"}, "a\nb\nc", False),
    ],
)
def test_prohibitions_patterns_and_spans(operators, text, holds):
    assert Operators(**operators).holds(text) == holds


@pytest.mark.parametrize(
    ("text", "rivals"),
    [
        ("Done", []),
        ("1:30-2:30 PM", []),
        ("not 9:00, 13:30", []),
        ("at 16:00", ["16:00"]),
        ("It is 12:30–13:30.", ["12:30"]),
        ("It is 13:30–14:30.", []),
        ("I moved it from 10:00 to 13:30.", []),
        ("I took the first slot between 09:00 and 17:00.", []),
    ],
)
def test_only_a_value_given_in_place_of_the_right_one_is_put_to_the_judge(text, rivals):
    claims = Operators(agrees_with="It starts at 13:30.").claims(text)
    assert [(c.claim, c.wanted) for c in claims] == [(f"It starts at {r}.", False) for r in rivals]
