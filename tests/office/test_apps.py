import pytest

from office.helpers import READ, SEND, TRIAGE, play, step, task
from terrarium_core.log.events import Change
from terrarium_core.world.tools import declared_tools
from terrarium_tui import api
from terrarium_worlds.office import Office

ORIGINAL_TOOLS = {
    "email.search": ["query"],
    "email.send": ["to", "subject", "body"],
    "email.mark_read": ["message_id"],
    "calendar.list": [],
    "calendar.create": ["title", "start", "end"],
    "calendar.cancel": ["event_id"],
    "files.search": ["query"],
    "files.read": ["path"],
    "files.write": ["path", "content"],
    "chat.search": ["query"],
    "chat.send": ["channel", "body"],
    "crm.get_contact": ["contact_id"],
    "crm.update_contact": ["contact_id"],
    "ledger.query": [],
    "ledger.update": ["entry_id", "status"],
}
HOUR = {"start": "2026-08-03T09:00:00Z", "end": "2026-08-03T10:00:00Z"}


def results(*plan):
    _, calls = play(plan)
    assert [call.error for call in calls if not call.ok] == []
    return [call.result for call in calls]


def column(rows, name="id"):
    return [row[name] for row in rows]


def test_the_original_tools_need_only_their_original_arguments():
    required = {
        name: declared_tools(Office)[name].spec().parameters["required"] for name in ORIGINAL_TOOLS
    }
    assert required == ORIGINAL_TOOLS


def test_the_original_tools_work_in_an_office_with_only_the_original_tables():
    rows = {
        "email_messages": [{"id": 1}],
        "crm_contacts": [{"id": 1, "note": "kept"}],
        "ledger_entries": [{"id": 9, "contact_id": 1}],
    }
    plan = [
        SEND,
        step("email.mark_read", message_id=1),
        step("calendar.create", title="Talk", **HOUR),
        step("calendar.cancel", event_id=1),
        step("files.write", path="a.txt", content="é"),
        step("chat.send", channel="anything", body="hi"),
        TRIAGE,
        step("ledger.update", entry_id=9, status="paid"),
        step("email.search", query="you get", limit=1),
        step("calendar.list", status="cancelled"),
        step("files.search", query="A."),
        step("files.read", path="a.txt"),
        step("chat.search", query="HI", channel="anything"),
        step("crm.get_contact", contact_id=1),
        step("ledger.query", contact_id=1),
    ]
    episode, calls = play(plan, task(world={"rows": rows}))
    [mail], [event], [path], file, [chat], contact, [entry] = (c.result for c in calls[8:])
    assert (mail["folder"], mail["recipients"]) == ("sent", "kim@shop.test")
    assert episode.tables.get("email_messages", 1)["read"] == 1
    assert (event["title"], path, file["content"]) == ("Talk", {"path": "a.txt"}, "é")
    assert (chat["body"], contact["status"], contact["note"]) == ("hi", "triaged", "kept")
    assert entry["status"] == "paid"


@pytest.mark.parametrize(
    ("query", "found"),
    [("100%", [1]), ("%", [1]), ("a_b", [2]), ("_", [2]), ("\\", []), ("GRÜSSE", [2]), ("'", [])],
)
def test_search_takes_its_query_as_text(query, found):
    assert column(results(step("email.search", query=query))[0]) == found


def test_pages_cover_every_row_once_and_only_shown_rows_are_logged():
    config = task(world={"rows": {"ledger_entries": [{"amount": n} for n in range(40)]}})
    _, calls = play([step("ledger.query"), step("ledger.query", offset=20)], config)
    first, second = (call.result for call in calls)
    assert column(first + second) == list(range(1, 41))
    assert first[-1]["next_offset"] == 20 and "next_offset" not in second[-1]
    assert calls[0].reads == {"ledger_entries": [[n] for n in range(1, 21)]}


@pytest.mark.parametrize(
    ("call", "code"),
    [
        (step("files.read", path="locked.txt"), "forbidden"),
        (step("files.write", path="locked.txt", content=""), "forbidden"),
        (step("files.read", path="bo/notes.txt"), "forbidden"),
        (step("files.delete", path="bo/notes.txt"), "forbidden"),
        (step("files.share", path="bo/notes.txt", people="Ada"), "forbidden"),
        (step("files.read", path="polcy.txt"), "not_found"),
        (step("email.read", message_id=3), "forbidden"),
        (step("email.forward", message_id=3, to="Ada"), "forbidden"),
        (
            step("email.send", to="Ada", subject="", body="", attachments="bo/notes.txt"),
            "forbidden",
        ),
        (step("email.send", to="Sam", subject="", body=""), "ambiguous"),
        (step("email.send", to=" , ", subject="", body=""), "invalid_arguments"),
        (step("email.send", to="a@b.c", subject="", body="x" * 100_001), "invalid_arguments"),
        (step("email.move", message_id=1, folder="Sent"), "invalid_arguments"),
        (step("email.send_draft", message_id=1), "conflict"),
        (step("email.mark_read", message_id=10**19), "invalid_arguments"),
        (step("calendar.cancel", event_id=2), "forbidden"),
        (step("calendar.create", title="", start="tomorrow", end="later"), "invalid_arguments"),
        (
            step("calendar.reschedule", event_id=1, start="2026-08-02", end="2026-08-01"),
            "invalid_arguments",
        ),
        (step("calendar.free_busy", people="kim@shop.test", **HOUR), "not_found"),
        (step("chat.history", channel="money"), "forbidden"),
        (step("chat.send", channel="#Money", body=""), "forbidden"),
        (step("chat.add_member", channel="money", person="Ada"), "forbidden"),
        (step("chat.send", channel="genral", body=""), "not_found"),
        (step("crm.get_contact", contact_id=9), "not_found"),
        (step("crm.create_contact", name="K", email="KIM@shop.test"), "conflict"),
        (step("ledger.refund", entry_id=2), "conflict"),
        (step("ledger.refund", entry_id=1, amount=100.11), "conflict"),
    ],
    ids=lambda value: value["tool"] if isinstance(value, dict) else value,
)
def test_a_refused_call_says_why_and_changes_nothing(call, code):
    episode, [made] = play([call])
    assert made.code == code and "secret" not in made.error
    assert not any(isinstance(event, Change) for event in episode.events)


def test_no_listing_or_view_shows_what_is_private_to_another_agent():
    listings = [
        step(name, **dict.fromkeys(required, ""))
        for name, tool in declared_tools(Office).items()
        if not tool.writes and (required := tool.spec().parameters["required"]) in ([], ["query"])
    ]
    seen = str(results(*listings))
    assert len(listings) > 8 and "hello" in seen
    assert not any(word in seen for word in ("secret", "Private", "bo/notes", "2026-08-02"))


def test_mail_reaches_colleagues_without_its_bcc_and_replies_share_a_thread():
    sent, inbox, _, thread = results(
        step("email.send", to=["Bo", "Kim"], bcc="Sam Hill", subject="Plan", body="?"),
        step("email.search", "Bo", query="Plan"),
        step("email.reply", "Bo", message_id=5, body="Yes", reply_all=True),
        step("email.read", message_id=4),
    )
    assert sent == {"id": 4, "to": "bo@firm.test, kim@shop.test", "subject": "Plan"}
    assert [(row["id"], row["folder"], row["bcc"]) for row in inbox] == [(5, "inbox", "")]
    assert thread["bcc"] == "hill@firm.test" and thread["thread"] == [4, 8]


def test_drafts_are_sent_once_and_sent_mail_cannot_be_hidden():
    episode, calls = play(
        [
            step("email.save_draft", to="Kim", subject="Hi", body="Soon"),
            step("email.list", folder="sent"),
            step("email.send_draft", message_id=4),
            step("email.send_draft", message_id=4),
            step("email.move", message_id=4, folder="trash"),
            step("email.move", message_id=1, folder="trash"),
        ]
    )
    assert calls[1].result == []
    assert [call.code for call in calls[2:]] == [None, "conflict", "forbidden", None]
    assert column(episode.tables.rows("email_messages"), "folder") == [
        "trash",
        "inbox",
        "inbox",
        "sent",
    ]


@pytest.mark.parametrize(
    "grant",
    [
        step("files.share", "Bo", path="bo/notes.txt", people="ada"),
        step("files.share", "Bo", path="bo/notes.txt", people="everyone"),
        step("email.forward", "Bo", message_id=3, to="Ada"),
    ],
)
def test_a_private_file_opens_once_it_is_shared_or_sent(grant):
    assert results(grant, step("files.read", path="bo/notes.txt"))[1]["content"] == "secret"


def test_attaching_a_look_alike_does_not_unlock_a_private_file():
    _, calls = play(
        [
            step("files.write", path="BO/notes.txt", content=""),
            step("email.send", to="Ada", subject="", body="", attachments="BO/notes.txt"),
            step("files.read", path="bo/notes.txt"),
        ]
    )
    assert [call.code for call in calls] == [None, None, "forbidden"]


def test_free_busy_shows_only_times_across_zones_and_invitations():
    day = {"start": "2026-08-02T08:30", "end": "2026-08-02T09:30"}
    *_, busy, listed = results(
        step("calendar.create", title="Talk", **HOUR),
        step("calendar.invite", event_id=3, people="Bo"),
        step("calendar.reschedule", event_id=3, start="2026-08-02T10:00+02:00", end=day["end"]),
        step("calendar.free_busy", people="Bo, Sam Vale", **day),
        step("calendar.list", "Bo", query="talk", start=""),
    )
    moved = {"start": "2026-08-02T08:00:00Z", "end": "2026-08-02T09:30:00Z"}
    assert busy["busy"]["Sam Vale"] == [] and len(busy["busy"]["Bo"]) == 2
    assert busy["busy"]["Bo"][0] == moved and column(listed) == [3]


def test_direct_messages_and_private_channels_reach_only_their_people():
    *_, direct, money = results(
        step("chat.direct_message", "Bo", to="Sam Hill", body="not for Ada"),
        step("chat.direct_message", "Bo", to="ada@firm.test", body="for Ada"),
        step("chat.add_member", "Bo", channel="money", person="Ada"),
        step("chat.history", channel="direct"),
        step("chat.history", channel="#money"),
    )
    assert (column(direct, "body"), column(money, "body")) == (["for Ada"], ["hello, secret"])


def test_refunds_never_add_up_to_more_than_was_paid():
    refund = step("ledger.refund", entry_id=1)
    reopen = step("ledger.update", entry_id=1, status="paid")
    episode, calls = play([step("ledger.refund", entry_id=1, amount=0.1), refund, reopen, refund])
    assert column(episode.tables.rows("ledger_entries", "refund_of = 1"), "amount") == [-0.1, -100]
    assert calls[-1].code == "conflict"


def test_the_clock_is_the_worlds_own_and_never_runs_back():
    config = task(agents=("Ada", "Bo"), world={"now": "2030-01-01 12:00"})
    episode, _ = play([READ, READ, SEND, SEND | {"agent": "Bo"}], config)
    dates = column(episode.tables.rows("email_messages", "folder = 'sent'"), "date")
    assert dates == ["2030-01-01T12:02:00Z"] * 2


def test_transient_errors_follow_the_seed_and_spare_other_tools():
    def codes(seed):
        faults = {"transient_errors": 0.5, "tools": "files.*"}
        _, calls = play([READ] * 20 + [TRIAGE] * 5, task(world={"faults": faults}, seed=seed))
        return [call.code for call in calls]

    assert codes(1) == codes(1) != codes(2)
    assert set(codes(1)[:20]) == {None, "unavailable"} and set(codes(1)[20:]) == {None}


def test_a_stale_read_misses_only_the_last_write_and_the_log_says_so():
    note = step("crm.update_contact", contact_id=1, note="second")
    config = task(world={"faults": {"stale_reads": 1}})
    plan = [TRIAGE, note, step("crm.get_contact", contact_id=1)]
    episode, (*_, read) = play(plan, config)
    assert (read.result["status"], read.result["note"]) == ("triaged", "first")
    assert read.reads == {"replica_lag": [[1]], "crm_contacts": [[1]]}
    assert episode.tables.get("crm_contacts", 1)["note"] == "second"
    assert api.verify(api.run(config, plan=plan)).ok


@pytest.mark.parametrize("width", [12, 40, 120])
def test_the_picture_fits_and_shows_the_newest_mail(width):
    scenario = api.load(task())
    lines = scenario.world.picture(api.episode(scenario, [SEND]).tables, width)
    texts = ["".join(span.text for span in line) for line in lines]
    assert max(map(len, texts)) <= width
    assert width < 120 or any("ada@firm.test → kim@shop.test: Hi" in text for text in texts)
