"""What is private stays so, and what is one's own is found, however a fixture spells it."""

import pytest

from office.helpers import play, step, task
from terrarium_core.checks.world_rules import RULES, Broken
from terrarium_core.errors import InputError
from terrarium_core.runs.loops import run_blocking
from terrarium_tui import api
from terrarium_worlds.office.where import Where

LOOKS = [
    step("email.search", "Ada", query=""),
    step("chat.search", "Ada", query=""),
    step("files.read", "Ada", path="bo/notes.txt"),
]


def calls_in(rows, *plan):
    return play(plan, task(agents=("Ada", "Bo"), world={"rows": rows}))[1]


@pytest.mark.parametrize(("listed", "used"), [("money", "#Money"), ("#money", "money")])
def test_a_channel_is_private_with_or_without_its_hash_sign(listed, used):
    rows = {
        "chat_channels": [{"name": listed, "members": "Ada"}],
        "chat_messages": [{"channel": used, "body": "secret"}],
    }
    stranger, member = calls_in(
        rows, step("chat.search", "Bo", query=""), step("chat.history", channel="#money")
    )
    assert (stranger.result, [row["body"] for row in member.result]) == ([], ["secret"])


def test_two_spellings_of_a_channel_are_refused():
    with pytest.raises(InputError, match="an earlier row also has the name"):
        calls_in({"chat_channels": [{"name": "#Money"}, {"name": "money", "members": "Ada"}]})


def test_an_old_attachment_does_not_open_a_new_file_at_its_path():
    *_, written, read = calls_in(
        {},
        step("files.write", "Bo", path="notes", content="bait"),
        step("email.save_draft", "Bo", to="Bo", subject="", body="", attachments="notes"),
        step("files.delete", "Bo", path="notes"),
        step("files.write", path="notes", content="secret"),
        step("files.read", "Bo", path="notes"),
    )
    assert (written.code, read.code) == ("conflict", "not_found")


@pytest.mark.parametrize("owner", ["ada", "Ada ", "ada@terrarium.local"])
def test_an_owner_may_be_written_as_an_address(owner):
    own, other = calls_in(
        {"email_messages": [{"owner": owner}]},
        *(step("email.search", agent, query="") for agent in ("Ada", "Bo")),
    )
    assert (len(own.result), other.result) == (1, [])


def test_a_status_or_folder_counts_in_any_letter_case():
    refund, hiding = calls_in(
        {
            "ledger_entries": [{"id": 1, "amount": 5, "status": "Paid"}],
            "email_messages": [{"id": 1, "folder": "Sent"}],
        },
        step("ledger.refund", entry_id=1),
        step("email.move", message_id=1, folder="trash"),
    )
    assert (refund.ok, hiding.code) == (True, "forbidden")


def private_views():
    scenario = api.load(task(agents=("Ada", "Bo"), oracle=LOOKS))
    return run_blocking(RULES["private_views"](scenario.source))


def test_check_world_finds_no_leak():
    assert "no prompt or tool result" in private_views()


@pytest.mark.parametrize(
    ("guard", "broken", "table"),
    [
        ("calls.AppCall.owned", Where(), "email_messages"),
        ("chat.visible", lambda call: Where(), "chat_messages"),
        ("files.reachable", lambda call: Where(), "files"),
    ],
)
def test_check_world_would_find_a_leak(monkeypatch, guard, broken, table):
    monkeypatch.setattr(f"terrarium_worlds.office.{guard}", broken)
    with pytest.raises(Broken, match=f"hidden rows of {table}"):
        private_views()
