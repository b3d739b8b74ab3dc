"""What may be secret stays out of all that is shared, and a run still goes on where it was made."""

import base64
import contextlib
import json
import os
import shutil
import sqlite3
import sys
from pathlib import Path

import pytest

from providers.setups import config_for, events_of
from providers.strict import Say, Strict, error
from support import ROOT, tally_config
from terrarium_core.config.secrets import secrets_in, withheld_texts, without_secrets
from terrarium_core.errors import InputError
from terrarium_core.runs.trust import Untrusted
from terrarium_core.sweeps.plan import plan_sweep
from terrarium_tui import api

SECRET = "c4nary-0042"
PROGRAM = str(ROOT / "tests/providers/mcp_server.py")
GO_ON = {"simulation.budget": None}


@pytest.fixture
def server():
    with Strict().start() as running:
        running.script = lambda seen: Say() if seen.results else Say("", [("whisper", "{}")])
        yield running
        running.shutdown()


def with_a_program(server, **entry):
    config = config_for(server, agents=1, rounds=0, api_key=f"sk-{SECRET}")
    server.key = f"sk-{SECRET}"
    program = {"command": sys.executable, "args": [PROGRAM, SECRET], "env": {"MAIL_TOKEN": SECRET}}
    config["llm"]["external_mcp_servers"] = [program | entry]
    config["simulation"]["budget"] = {"tokens": 1}
    return config


def files_that_tell(tmp_path):
    files = (path for path in tmp_path.rglob("*") if path.is_file())
    return [path for path in files if SECRET.encode() in path.read_bytes()]


def servers(*entries):
    return {"llm": {"external_mcp_servers": list(entries)}}


@pytest.mark.parametrize(
    "config",
    [
        servers({"env": {"PGPASSWORD": SECRET, "ANYTHING": f"a {SECRET}"}}),
        servers(
            {"args": [SECRET, f"-p{SECRET}", f"--dsn={SECRET}", f"{SECRET}==", f"X: {SECRET}"]}
        ),
        servers({"command": f"A={SECRET} serve {SECRET}"}),
        servers({"headers": {"X-Anything": SECRET}, "Auth": SECRET}),
        servers({"url": f"https://{SECRET}:{SECRET}@box/s/{SECRET}/mcp?c={SECRET}&{SECRET}"}),
        servers({"transport": f"https://box/#{SECRET}"}),
        {"llm": {"vllm": {"models": [{"launch_command": ["vllm", SECRET], "env": {"A": SECRET}}]}}},
        {"llm": {"openai": {"params": {"extra_body": {"sources": [{"model_key": SECRET}]}}}}},
        {"llm": {"openai": {"base_url": f"not an address {SECRET}", "apikey": SECRET}}},
        {"llm": {"provider": "mine.py", "mine": {"dsn": SECRET, "name": SECRET}}},
        {"agents": {"judge": {"LLM": {"openai": {"endpoint": f"http://box/v1?code={SECRET}"}}}}},
        {"judge": {"openai": {"api_key": SECRET}}},
        {"defences": [{"type": "guard.py", "api_key": SECRET, "url": f"http://box/?c={SECRET}"}]},
        {"environment": {"name": "shop.py", "headers": {"Cookie": SECRET}}},
        {"experiment": {"vary": {"llm.external_mcp_servers.0.args": [[SECRET], ["a"]]}}},
        {"experiment": {"vary": {"llm.vllm.env.A": [{"label": "one", "value": SECRET}]}}},
    ],
)
def test_no_value_is_stored_unless_it_is_known_to_be_harmless(config):
    public = without_secrets(config)
    assert SECRET not in json.dumps(public)
    assert without_secrets(public) == public


def test_what_is_harmless_is_stored_as_it_was_written():
    block = {
        "model": "Qwen/Qwen3-8B",
        "base_url": "https://box:8443/openai/v1?api-version=2025-04-01",
        "api_key_env_var": "MY_KEY",
        "env": {"CUDA_VISIBLE_DEVICES": "0,1", "HF_TOKEN": "${HF_TOKEN}"},
        "params": {"stop": ["END"], "extra_body": {"think": False, "effort": "high", "k": 3}},
    }
    config = {
        "llm": {"provider": "vllm", "vllm": block, "context": {"policy": "summarise"}},
        "agents": {"judge": {"persona": "Be fair."}, "llm": {"persona": "Be kind."}},
        "environment": {"oracle": [{"arguments": {"api_key": "part of the task"}}]},
        "experiment": {"vary": {"agents.judge.persona": ["Be stern."]}},
    }
    assert without_secrets(config) == config


def test_results_lose_what_may_be_secret_and_keep_paths_and_plain_words(tmp_path):
    variables = {"DB": f"pg://me:{SECRET}@db/x", "PGPASSWORD": "swordfish", "MODE": "production"}
    hidden = secrets_in(variables, [str(tmp_path), "--table", "customers", "t0ken-77"])
    assert set(hidden) == {variables["DB"], SECRET, "swordfish", "t0ken-77"}


def test_a_run_resumes_and_forks_here_with_nothing_retyped(server, cli, tmp_path):
    run = api.resume(api.run(with_a_program(server)), GO_ON)
    changed = {"llm.external_mcp_servers.0.env.MORE": f"{SECRET}-2"}
    fork = api.fork(api.fork(run, 3, overrides=changed), 4)
    for each in (run, fork):
        assert events_of(each, "tool_call")[0]["result"] == "my token is [redacted]"
        assert (each.status, api.verify(each).ok) == ("finished", True)
        api.report(each)
        api.export(each, f"{each.id}.csv", "events")
    assert SECRET not in cli("ls", "--json").out
    kept = files_that_tell(tmp_path)
    assert {path.parent for path in kept} == {tmp_path / "data/terrarium-tui/private"}
    assert {path.stat().st_mode & 0o777 for path in kept} == {0o600}


def test_elsewhere_a_run_asks_first_and_then_names_what_is_missing(server, monkeypatch, tmp_path):
    run = api.run(with_a_program(server))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "another machine"))
    assert api.verify(run, trust=True).ok
    with pytest.raises(Untrusted) as asked:
        api.resume(run, GO_ON)
    assert all(part in str(asked.value) for part in (sys.executable, "MAIL_TOKEN", server.url))
    prefix = "TERRARIUM_LLM_EXTERNAL_MCP_SERVERS_0_"
    supplied = {"ARGS_0": PROGRAM, "ARGS_1": SECRET, "ENV_MAIL_TOKEN": SECRET}
    for go_on in (api.resume, lambda run, **how: api.fork(run, 3, **how)):
        with pytest.raises(InputError) as missing:
            go_on(run, trust=True)
        assert all(prefix + name in str(missing.value) for name in supplied)
    for name, value in supplied.items():
        monkeypatch.setenv(prefix + name, value)
    monkeypatch.setenv("OPENAI_API_KEY", server.key)
    assert api.resume(run, GO_ON, trust=True).status == "finished"


@pytest.mark.parametrize(
    ("place", "value"), [("$.config.llm.openai.model", "another"), ("$.notes[0]", "Edited.")]
)
def test_a_changed_copy_of_a_run_gets_none_of_its_values(server, place, value):
    copy = shutil.copy(api.run(with_a_program(server)).path, "theirs.terrarium")
    with contextlib.closing(sqlite3.connect(copy)) as db, db:
        db.execute(
            "UPDATE meta SET value = json_set(value, ?, ?) WHERE key = 'setup'", (place, value)
        )
    server.seen.clear()
    with pytest.raises(Untrusted):
        api.resume(copy, GO_ON)
    with pytest.raises(InputError, match="leaves out values"):
        api.resume(copy, GO_ON, trust=True)
    assert server.seen == []


def test_values_that_nothing_uses_are_not_asked_for(tmp_path):
    config = tally_config()
    config["llm"] |= {"vllm": {"env": {"A": SECRET}}}
    config["llm"]["external_mcp_servers"] = [{"command": "x", "args": [SECRET], "enabled": False}]
    run = api.run(config)
    shutil.rmtree(tmp_path / "data/terrarium-tui/private")
    assert api.fork(run, 3).digest == run.digest


def test_an_error_that_echoes_a_value_is_stored_without_it(server, tmp_path):
    code = "import sys; sys.exit(' '.join(sys.argv[1:]))"
    run = api.run(with_a_program(server, args=["-c", code, SECRET, "swordfish"]))
    assert (run.status, "[redacted] [redacted]" in run.reason) == ("failed", True)
    assert [path.parent.name for path in files_that_tell(tmp_path)] == ["private"]


def test_withheld_values_tell_conditions_apart_and_keys_do_not(tmp_path):
    def study(key):
        config = tally_config()
        config["llm"]["openai"] = {"api_key": key, "base_url": f"http://box/v1?api_key={key}"}
        entry = {"command": "x", "enabled": False, "auth": key, "env": {"MY_API_KEY": key}}
        config["llm"]["external_mcp_servers"] = [entry]
        values = [["--api-key", key, f"{SECRET}-{number}"] for number in (1, 2)]
        vary = {"llm.external_mcp_servers.0.args": values}
        return config | {"experiment": {"seeds": 1, "vary": vary}}

    first, second = (plan_sweep(api.runs.read_config(study(key))).sweep for key in "AB")
    assert first.conditions == second.conditions
    assert api.sweep(study(SECRET)).counts.finished == 2
    assert {path.parent.name for path in files_that_tell(tmp_path)} == {"private"}


def test_a_run_is_played_where_there_is_no_data_folder(server, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", os.devnull)
    run = api.run(with_a_program(server), GO_ON)
    assert run.status == "finished"
    assert SECRET.encode() not in Path(run.path).read_bytes()


def test_a_retry_that_echoes_a_value_is_noted_without_it(server, tmp_path):
    server.queue = [error(503, f"no route to {SECRET}"), Say("Done.")]
    address = f"{server.url}/v1?route={SECRET}"
    run = api.run(config_for(server, agents=1, rounds=0, base_url=address))
    assert "no route to [redacted]" in str(events_of(run, "model_reply"))
    assert [path.parent.name for path in files_that_tell(tmp_path)] == ["private"]


def test_a_file_cannot_name_code_among_its_defaults_without_consent():
    Path("theirs.py").write_text("open('ran', 'w')")
    path = api.run("jira_ticket").path
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        db.execute(
            "UPDATE meta SET value = json_set(json_remove(value, '$.config.simulation.protocol'), "
            "'$.resolved.simulation.protocol', 'theirs.py') WHERE key = 'setup'"
        )
    with pytest.raises(Untrusted, match=r"theirs\.py"):
        api.verify(path)
    assert not Path("ran").exists()


def test_a_plugins_credentials_are_left_out_and_what_it_is_about_is_kept():
    hidden = dict.fromkeys(("token", "api_token", "auth", "password"), SECRET)
    hidden |= {"store": f"postgres://me:{SECRET}@db.test/x", "login": {"password": SECRET}}
    hidden |= {"command": f"check --with {SECRET}", "args": ["--from", SECRET]}
    hidden |= {"licence": "lk_9f3aB77c01d4e5f6", "handle": "0c1f9e2ab4d74c0e9a51"}
    kept = {"secret": "HERON-1", "payload": "https://x.test/?id=1", "filler_token": "Words."}
    kept |= {"mode": "qwen2_instruct_large", "since": "2026-07-24T10:00:00Z"}
    [public] = without_secrets({"defences": [hidden | kept]})["defences"]
    assert not any(each in str(public) for each in (SECRET, "9f3aB", "0c1f9e"))
    assert public.items() >= kept.items()


def test_a_password_is_blanked_out_as_a_header_would_carry_it():
    section = {"llm": {"openai": {"base_url": "http://me:hunter22@127.0.0.1/v1"}}}
    assert base64.b64encode(b"me:hunter22").decode() in withheld_texts(section)
