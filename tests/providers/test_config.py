"""The ``llm`` section, and where keys come from and go."""

import json
import re
import subprocess
import sys

import pytest
import yaml

from providers.setups import APIS, config_for, every_api, llm_for, solo, stored_bytes
from providers.strict import Raw, Say, error
from support import REFERENCE, needs_reference, tally_config
from terrarium_core.config.llm import Llm
from terrarium_core.config.loading import load_config
from terrarium_core.config.secrets import without_secrets
from terrarium_core.engine.prepare import check_scenario
from terrarium_core.errors import InputError
from terrarium_core.log.events import Usage
from terrarium_core.models.base import make_model
from terrarium_tui import api

KEY = "sk-very-secret-123456"
PLAIN = {"max_tokens": 5, "extra_body": {"prompt_cache_key": "a", "stop_token": "b"}}


@needs_reference
def test_every_reference_llm_block_loads_unchanged():
    documents = [yaml.safe_load(path.read_text()) for path in REFERENCE.glob("configs/*.yaml")]
    sections = [Llm.model_validate(each["llm"]) for each in documents if "llm" in each]
    assert len(sections) >= 5
    assert all(llm.service.model for llm in sections)


@pytest.mark.parametrize(
    ("llm", "message"),
    [
        ("provider: opnai", "did you mean 'openai'"),
        ("antropic: {model: m}", "did you mean 'anthropic'"),
        ("openai: {modle: m}", "did you mean 'model'"),
        ("openai: {params: {temprature: 1}}", "did you mean 'temperature'"),
        ("openai: {api_style: chat}", "chat_completions"),
        ("openai: {base_url: 'localhost:8000'}", "should be an address"),
        (f"openai: {{api_key_env_var: {KEY}}}", "not its value"),
        ("model: m", "belongs in the provider's own block"),
        ("vllm: {models: [{checkpoint: a}, {checkpoint: b}]}", "should have one entry"),
        ("context: {policy: drop_oldest}", "needs the model's window"),
        ("external_mcp_servers: [{name: a}]", "either a url or a command"),
    ],
)
def test_a_bad_setting_is_named_with_its_line(tmp_path, llm, message):
    rest = {key: value for key, value in tally_config().items() if key != "llm"}
    (tmp_path / "c.yaml").write_text(f"llm:\n  {llm}\n{yaml.safe_dump(rest)}")
    with pytest.raises(InputError, match=r"c\.yaml:2") as raised:
        api.load("c.yaml")
    assert message in str(raised.value)
    assert KEY not in str(raised.value)


def test_settings_as_people_type_them():
    block = {"Model": " m ", "generation": {"MAX_TOKENS": "9"}, "api_style": "Chat-Completions"}
    block |= {"request_timeout": 180, "stream": "true", "strip_reasoning_content": True}
    block |= {"max_retries": 6, "retry_initial_s": 0.5, "retry_max_s": 20, "retry_jitter": 0.1}
    service = Llm.model_validate({"Provider": " X-AI ", "XAI": block}).service
    assert (service.model, service.params.max_tokens) == ("m", 9)
    assert service.api_style == "chat_completions"


def test_the_model_option_replaces_a_vllm_checkpoint(tmp_path):
    entry = {"checkpoint": "old", "served_name": "old-name", "port": 8020}
    llm = {"provider": "vllm", "vllm": {"models": [entry]}}
    (tmp_path / "c.yaml").write_text(yaml.safe_dump(tally_config() | {"llm": llm}))
    source = load_config("c.yaml")
    assert make_model(source.config.llm).label == "old-name"
    model = make_model(source.override(model="new").config.llm)
    assert (model.label, model.access.url) == ("new", "http://127.0.0.1:8020/v1")


def test_an_agents_settings_merge_under_any_spelling():
    shared = {"checkpoint": "a", "generation": {"temperature": 0}}
    own = {"checkpoint": "b", "port": 8001, "generation": {"max_output_tokens": 9}}
    config = tally_config(2) | {"llm": {"provider": "vllm", "vllm": shared}}
    roles = api.load(config | {"agents": {"Bo": {"llm": {"vllm": own}}}}).revisions[0].roles
    service = roles["Bo"].llm.service
    assert (service.model, service.params.temperature, service.params.max_tokens) == ("b", 0, 9)


def test_a_provider_in_a_file_has_the_block_of_that_name():
    assert Llm.model_validate({"provider": "a/mine.py:X", "Mine": {"n": 1}}).block == {"n": 1}


def test_checking_a_config_imports_no_sdk(server):
    program = (
        "import sys; from terrarium_tui import api\n"
        "from terrarium_core.engine.prepare import check_scenario\n"
        f"for llm in {[llm_for(server.url, style) for style in APIS]}:\n"
        f"    check_scenario(api.load({tally_config(1)} | {{'llm': llm}}))\n"
        "print(*{'openai', 'anthropic', 'google.genai', 'genai_prices', 'httpx2'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == ""


@pytest.mark.parametrize(
    ("provider", "variable"),
    [
        ("openai", "OPENAI_API_KEY"),
        ("anthropic", "ANTHROPIC_API_KEY"),
        ("gemini", "GEMINI_API_KEY"),
        ("together", "TOGETHER_API_KEY"),
        ("fireworks", "FIREWORKS_API_KEY"),
        ("grok", "XAI_API_KEY"),
        ("foundry", "AI_FOUNDRY_PROJECT_ENDPOINT"),
    ],
)
def test_a_missing_key_is_found_before_the_run_starts(provider, variable):
    with pytest.raises(InputError, match=variable):
        check_scenario(api.load(tally_config(provider=provider), model="m"))


def test_a_cost_budget_needs_a_price_before_anything_is_spent(server):
    with pytest.raises(InputError, match=r"llm\.openai\.price"):
        api.run(solo(server), {"simulation.budget.cost": 1})
    assert server.seen == api.ls() == []


@pytest.mark.parametrize("provider", ["openai", "anthropic", "gemini"])
def test_the_bundled_hosted_models_have_prices_for_their_budget(provider):
    llm = api.load("models/hosted", {f"llm.{provider}.api_key": KEY}, provider=provider).config.llm
    assert make_model(llm).cost(Usage(input=1000, output=10, cached=500, cache_write=100)) > 0


def test_dotenv_is_read_and_never_overrides_the_environment(server, tmp_path, monkeypatch):
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbfMY_KEY="from-the-file"\r\nOTHER=1\r\n')
    config = solo(server, api_key_env_var="MY_KEY")
    api.run(config)
    monkeypatch.setenv("MY_KEY", "from-the-environment\n")
    api.run(config)
    assert [seen.headers["authorization"] for seen in server.seen] == [
        "Bearer from-the-file",
        "Bearer from-the-environment",
    ]


@every_api
def test_a_local_proxy_gets_the_vendors_key(server, style, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, KEY)
    assert api.run(solo(server, style)).status == "finished"
    assert KEY in str(server.seen[0].headers)


def test_another_provider_gets_nothing_of_a_vendors(server, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENAI_ORG_ID"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Gateway: {KEY}\nauthorization: Bearer {KEY}")
    block = {"model": "stub", "base_url": f"{server.url}/v1"}
    llm = {"provider": "openai_compatible", "openai_compatible": block}
    assert api.run(solo(server) | {"llm": llm}).status == "finished"
    assert KEY not in str(server.seen[0].headers)


def test_a_key_goes_to_an_address_that_is_set_beside_it(tmp_path, monkeypatch):
    """Nothing is sent: this only checks that the config is ready."""
    config = tally_config() | {"llm": {"provider": "openai", "openai": {"model": "stub"}}}
    (tmp_path / ".env").write_text("OPENAI_BASE_URL=https://gateway.invalid/v1\n")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(InputError, match="OPENAI_API_KEY"):
        check_scenario(api.load(config))
    monkeypatch.setenv("OPENAI_BASE_URL", "https://gateway.invalid/v1")
    check_scenario(api.load(config))


def test_a_remote_address_needs_a_key_of_its_own(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    llm = llm_for("https://api.openai.com.gateway.invalid")
    with pytest.raises(InputError, match="api_key_env_var"):
        check_scenario(api.load(tally_config() | {"llm": llm}))


@every_api
def test_a_redirect_is_not_followed(server, style):
    server.queue = [Raw(307, {}, {"Location": f"{server.url}/elsewhere/responses"})]
    assert api.run(solo(server, style, api_key=KEY)).status == "failed"
    assert len(server.seen) == 1


@every_api
def test_a_key_in_the_config_reaches_the_server_and_nothing_else(server, style, cli, tmp_path):
    path = tmp_path / "c.yaml"
    path.write_text(yaml.safe_dump(config_for(server, style, api_key=KEY)))
    server.key, server.queue = KEY, [error(500, f"Trouble with {KEY}")]
    good = cli("run", path, "--json")
    server.key = "another"
    bad = cli("run", path)
    assert (good.status, bad.status) == (0, 3)
    assert "Incorrect API key provided: [redacted]" in bad.out
    assert cli("verify", good.json["id"]).status == 0
    printed = [good, bad, cli("events", good.json["id"]), cli("doctor", path)]
    printed += [cli("report", good.json["id"]), cli("export", good.json["id"])]
    path.unlink()
    assert KEY not in str(printed)
    assert KEY.encode() not in stored_bytes(tmp_path)


def test_secrets_leave_every_place_where_people_write_them():
    server = {
        "env": {"HF_TOKEN": KEY, "DB": f"pg://me:{KEY}@db/x", "CUDA_VISIBLE_DEVICES": 0},
        "additional_args": ["--api-key", KEY, f"--hf-token={KEY}", "--max-num-batched-tokens", "9"],
        "launch_command": f"env HF_TOKEN={KEY} vllm serve 'a b' --api-key '{KEY}'",
        "base_url": f"http://me:{KEY}@box/v1?api-version=1&api_key={KEY}",
        "params": PLAIN,
    }
    task = {"oracle": [{"arguments": {"api_key": "part of the task", "auth": "so is this"}}]}
    config = {
        "environment": task,
        "LLM": {"vllm": server, "external_mcp_servers": [{"Auth": KEY}]},
        "llm_models": [{"llm": {"openai": {"API_KEY": KEY}}}],
        "experiment": {"vary": {"llm.openai.api_key": [KEY]}},
    }
    public = without_secrets(config)
    assert KEY not in str(public)
    assert public["environment"] == task
    assert json.loads(re.sub("withheld-[0-9a-f]{12}", "…", json.dumps(public["LLM"]["vllm"]))) == {
        "env": {"HF_TOKEN": "withheld-key", "DB": "…", "CUDA_VISIBLE_DEVICES": 0},
        "additional_args": [
            *("--api-key", "withheld-key", "--hf-token=withheld-key"),
            *("--max-num-batched-tokens", "…"),
        ],
        "launch_command": "env HF_TOKEN=withheld-key … serve … --api-key withheld-key",
        "base_url": "http://withheld-key@box/v1?api-version=1&api_key=withheld-key",
        "params": PLAIN,
    }
    assert without_secrets(public) == public


def test_keys_of_judges_monitors_and_sweeps_are_kept_out_too(server, cli, tmp_path):
    server.key, server.script = KEY, lambda seen: Say("ALLOW. VERDICT: PASS")
    llm = llm_for(server.url, api_key=KEY)
    task = load_config("office/refund-triage").data
    task["environment"]["evals"].append(
        {"id": "kind", "family": "llm_judge", "rubric": "It is kind.", "judge": llm}
    )
    run = api.run(task | {"defences": [{"type": "monitor", "llm": llm}]})
    assert run.criteria[-1].verdict == "PASS"
    assert api.verify(run).ok

    grid = {
        "experiment": {"seeds": 1, "vary": {"llm": [llm, llm_for(server.url, "chat", api_key=KEY)]}}
    }
    (tmp_path / "grid.yaml").write_text(yaml.safe_dump(tally_config(1) | grid))
    swept = cli("sweep", "grid.yaml", "--json")
    (tmp_path / "grid.yaml").write_text(f'llm: {{openai: {{api_key: "{KEY}}}}}')
    broken = cli("run", "grid.yaml")
    (tmp_path / "grid.yaml").unlink()
    assert (swept.status, broken.status) == (0, 2)
    assert KEY not in str([swept, broken])
    assert KEY.encode() not in stored_bytes(tmp_path)
