import os
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest

from support import tally_config
from terrarium_core.config.documents import MAX_FILE_BYTES, parse_document
from terrarium_core.config.loading import plugin_files, source_from_data
from terrarium_core.errors import InputError
from terrarium_core.sweeps.plan import plan_sweep
from terrarium_tui import api

CLEAN = f"""\
simulation:
  seed: 3
  max_planning_rounds: 2
environment:
  name: {tally_config()["environment"]["name"]}
  public: false
communication_network:
  topology: watts_strogatz
  num_agents: 5
  k: 2
"""


def saved(text, encoding="utf-8"):
    Path("c.yaml").write_bytes(text.encode(encoding))
    return "c.yaml"


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (CLEAN, "utf-8-sig"),
        (CLEAN, "utf-16"),
        (CLEAN.replace("\n", "\r\n"), "utf-8"),
        (CLEAN.replace("seed: 3", 'Seed: "3"').replace("simulation", "SIMULATION"), "utf-8"),
        (CLEAN.replace("watts_strogatz", "Watts-Strogatz"), "utf-8"),
        (CLEAN.replace("false", "no").replace("  k: 2", "  num_neighbors: 2.0"), "utf-8"),
        (f"---\n{CLEAN}llm:\nattacks:\n---\n", "utf-8"),
    ],
)
def test_a_config_as_people_save_it_gives_the_same_run(text, encoding):
    clean = api.episode(saved(CLEAN)).summary.digest
    assert api.episode(saved(text, encoding)).summary.digest == clean


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("  seed", "  sead", "c.yaml:2: simulation.sead: unknown key 'sead'; did you mean 'seed'?"),
        (
            "public",
            "pubic",
            "c.yaml:6: environment.pubic: unknown key 'pubic'; did you mean 'public'",
        ),
        (
            "watts_strogatz",
            "stra",
            "c.yaml:8: communication_network.topology: unknown value 'stra'",
        ),
        (
            "agents: 5",
            "agents: many",
            "c.yaml:9: communication_network.num_agents: should be a valid",
        ),
        ("agents: 5", "agents: 0", "c.yaml:9: communication_network.num_agents: should be greater"),
        (
            "agents: 5",
            "agents: true",
            "c.yaml:9: communication_network.num_agents: should be a number",
        ),
        ("agents: 5", "agents: 99999", "less than or equal to 1024"),
        ("  num_agents: 5\n", "", "communication_network.num_agents must be from 1"),
        ("k: 2", "k: 3", "c.yaml:10: communication_network.k: k must be even"),
        ("k: 2", "beta: 7", "c.yaml:10: communication_network.beta: should be less"),
        ("k: 2", "k: 2\n  k: 4", "c.yaml:11: the key 'k' appears twice"),
        (
            "k: 2",
            "k: 2\n  num_neighbors: 4",
            "c.yaml:11: communication_network.num_neighbors: means",
        ),
        ("  k: 2", "\tk: 2", "c.yaml:10: this line is indented with a tab"),
        (
            "public: false",
            "n_agents: 4",
            "c.yaml:6: environment.n_agents: this key is from an older",
        ),
        ("simulation:", "```yaml\nsimulation:", "c.yaml:1: this line is a Markdown fence"),
        ("simulation:", "// mine\n\n\nsimulation:", "c.yaml:1: a comment starts with #"),
        ("seed: 3", "note: Rule: be brief", "c.yaml:2: a value that has a colon needs quotes"),
        ("seed: 3", "note: {{ default }}", "starts {{ needs quotes"),
        ("k: 2", "k: 2\nprompts: {system: now.txt}", "c.yaml:11: prompts.system: would be the"),
        ("k: 2", "k: 2\nllm: {openai: {model: m}}", "c.yaml:11: llm.openai: rule-based agents"),
        ("seed: 3", "seed:\xa03", "c.yaml:2: this line has a no-break space"),
        ("seed: 3", "seed: !!python/name:os.system x", "c.yaml:2: the tag"),
        ("seed: 3", "protocol: sequental", "c.yaml:2: simulation.protocol: unknown protocol"),
        ("k: 2", "k: 2\nagents: {Adda: {persona: x}}", "c.yaml:11: agents.Adda: unknown agent"),
        ("k: 2", "k: 2\nagents: {0: {permissions: {deny: pik}}}", "did you mean 'pick'?"),
    ],
)
def test_a_fault_is_named_with_its_file_line_and_cause(cli, old, new, message):
    outcome = cli("run", saved(CLEAN.replace(old, new)), "--json")
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert api.ls() == []


def test_yaml_traps_stay_text_and_exponents_are_numbers():
    text = b"[no, on, 9:30, 2027-01-02, 007, 1e-3, .7, 1_000, ~, TRUE, '1']"
    expected = ["no", "on", "9:30", "2027-01-02", "007", 0.001, 0.7, "1_000", None, True, "1"]
    assert parse_document(text, "x").data == expected


def test_anchors_merge_as_copies():
    data = parse_document(b"a: &a {x: [1], y: 2}\nb: {<<: *a, y: 3}", "x").data
    assert data["b"] == {"x": [1], "y": 3}
    assert data["b"]["x"] is not data["a"]["x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" * 100_000 + "]" * 100_000, "nesting depth|nested deeper"),
        ("[" * 40 + "]" * 40, "nested deeper"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(25)),
            "aliases expand past",
        ),
        ("a: &a [*a]", "names no earlier anchor"),
        ("#" * (MAX_FILE_BYTES + 1), "larger than the limit"),
        ('{"a": 1,\n "a": 2}', "c.yaml:2: the key 'a' appears twice"),
        ("", "a config should be a mapping"),
    ],
    ids=range(7),
)
def test_files_past_a_limit_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        api.load(saved(text))


def test_another_encoding_is_named():
    with pytest.raises(InputError, match=r"c\.yaml:11: .*UTF-8"):
        api.load(saved(CLEAN + "description: café au lait\n", "latin-1"))


def test_set_takes_yaml_and_names_itself_in_errors():
    edges = "communication_network.edges=[[Ann, Bo], [Bo, Cy]]"
    custom = ["communication_network.topology=custom", edges, "communication_network.num_agents=3"]
    assert api.load(saved(CLEAN), custom).setup.edges == [("Ann", "Bo"), ("Bo", "Cy")]
    with pytest.raises(InputError, match=r"--set simulation\.sed: .*did you mean 'seed'"):
        api.load("c.yaml", ["simulation.sed=1"])
    with pytest.raises(InputError, match=r"simulation\.seed is a single value"):
        api.load("c.yaml", ["simulation.seed.x=1"])


@pytest.mark.parametrize("path", ["~no-such-user/a.yaml", "a" * 5000], ids=["home", "long"])
def test_a_path_that_cannot_exist_is_bad_input(cli, path):
    instance = ("jira_ticket", "--set", f"environment.instance={path}")
    for words in (("run", path), ("show", path), ("run", *instance)):
        assert cli(*words).status == 2


def test_a_config_may_have_a_name_in_another_encoding():
    assert api.run(Path(saved(CLEAN)).rename("caf\udce9.yaml")).name == "caf?"


def test_nested_anchors_do_not_multiply_memory():
    text = "".join(f"&a{n} [" for n in range(30)) + "some text," * 3000 + "]" * 30
    tracemalloc.start()
    try:
        assert parse_document(text.encode(), "x").line(("0",)) == 1
        assert tracemalloc.get_traced_memory()[1] < 30 * len(text)
    finally:
        tracemalloc.stop()


def test_values_from_a_notebook_give_the_run_that_plain_ones_do():
    import numpy

    def digest(agent, seed, world, value):
        config = tally_config() | {"agents": {agent: {"persona": "Shy."}}}
        changes = {"simulation.seed": seed, "environment.name": world}
        run = api.run(config, changes, plan=[{"agent": 0, "tool": "x", "args": {"a": value}}])
        assert api.verify(run).ok and len(api.events(run, kinds="tool_call")) == 1
        return run.digest

    world = tally_config()["environment"]["name"]
    assert digest(0, numpy.int64(3), Path(world), range(2)) == digest("0", 3, world, [0, 1])
    assert api.load(tally_config(), "simulation.seed=7").config.simulation.seed == 7


@pytest.mark.parametrize("value", [object(), float("nan"), "\ud800"], ids=["object", "nan", "half"])
def test_a_value_that_no_file_could_hold_is_refused(value):
    with pytest.raises(InputError, match="config: cannot be used"):
        api.run(tally_config() | {"notes": value})


def test_an_instance_given_with_set_is_found_in_the_current_folder(cli):
    assert cli("instance", "jira_ticket", "-o", "mine.json").status == 0
    assert cli("run", "jira_ticket", "--set", "environment.instance=mine.json").status == 0


def test_data_is_in_one_spelling_and_keys_that_are_data_keep_theirs():
    block = {"Generation": {"Extra_Body": {"Top": 1}}, "ENV": {"A": "1"}}
    typed = {
        " Environment": {"NAME": "smart_grid", "T": 12},
        "Defenses": [],
        "Agents": {"Ada": {"LLM": {"XAI": {"Endpoint": "http://localhost"}}}},
        "LLM": {"VLLM": block, "llama-cpp": {"Model": "m"}},
    }
    changes = ["DEFENSES.0.Type=x", "llm.vllm.params={Max_Output_Tokens: 5}", "llm.vllm.env.a=b"]
    source = source_from_data(typed)
    assert source.data["llm"]["vllm"]["params"] == {"extra_body": {"Top": 1}}
    assert source.override([*changes, "agents.ada.Persona=Shy.", "Seed=3"]).data == {
        "environment": {"name": "smart_grid", "T": 12},
        "defences": [{"type": "x"}],
        "agents": {"Ada": {"llm": {"grok": {"base_url": "http://localhost"}}, "persona": "Shy."}},
        "llm": {
            "vllm": {"params": {"max_tokens": 5}, "env": {"A": "1", "a": "b"}},
            "llama_cpp": {"model": "m"},
        },
        "simulation": {"seed": 3},
    }


def test_set_reaches_a_key_under_its_other_name():
    path = saved(CLEAN.replace("  k: 2", "  Num_Neighbors: 2"))
    assert api.load(path, ["communication_network.k=4"]).config.communication_network.k == 4
    with pytest.raises(InputError, match=r"--set communication_network\.Beta: should be less"):
        api.load(path, ["communication_network.Beta=7"])
    with pytest.raises(InputError, match=r"--set simulation\.Seed: means the same as 'seed'"):
        api.load(path, ["simulation={seed: 1, Seed: 2}"])


@pytest.mark.parametrize(
    "stored",
    [
        {" ENVIRONMENT ": {"Name ": "/a/b.py"}},
        {"Simulation": {"PROTOCOL": "/a/b.py"}},
        {"Agents": {"Ada": {"Llm": {"Provider": "/a/b.py"}}}},
        {"Defenses": [{"TYPE": "/a/b.py"}]},
        {"Instruction": "A task.", "Environment": {"NAME": "/a/b.py"}},
    ],
)
def test_a_plugin_file_is_found_in_any_spelling(stored):
    assert plugin_files(stored) == ["/a/b.py"]


def test_a_second_spelling_cannot_hide_a_plugin_file():
    with pytest.raises(InputError, match="means the same as 'provider'"):
        plugin_files({"agents": {"Ada": {"llm": {"provider": "baseline", "Provider": "b.py"}}}})


@pytest.mark.parametrize("name", ["mine.PY", "mine.py "])
def test_a_provider_that_is_not_listed_as_a_file_is_not_run_as_one(name):
    Path("mine.py").write_text("open('ran', 'w').close()")
    config = tally_config() | {"llm": {"provider": name}}
    assert name not in plugin_files(config)
    with pytest.raises(InputError, match="unknown provider"):
        api.load(config)
    assert not Path("ran").exists()


def test_a_sweep_keeps_the_run_ids_that_it_had_before_keys_were_respelled():
    vllm = {"models": [{"checkpoint": "m"}], "generation": {"max_output_tokens": 5}}
    config = {
        "environment": {"name": "smart_grid", "T": 12},
        "communication_network": {"num_agents": 3, "beta": 0.3},
        "agents": {"Ada": {"llm": {"provider": "baseline", "vllm": vllm}}},
        "experiment": {"seeds": 1},
    }
    assert list(plan_sweep(source_from_data(config)).recipes) == ["config-9c8766d2c3"]


@pytest.mark.parametrize(
    "line",
    ["a: Order #12", "a: café 🙂 #12 is late", "a: #security", "a: [x, Order #12\n]", "a: No # 12"],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_text_that_yaml_would_cut_at_a_hash_is_refused(line, encoding):
    with pytest.raises(InputError, match=r"x:2: .*cut this value.*quotes"):
        parse_document(f"é: naïve 🙂\r\n{line}\r\n".encode(encoding), "x")


def test_comments_and_quoted_hashes_are_read():
    text = (
        b"a: x # why\nb: x  #why\nc: 3 #why\nd: 'Order #12' #why\ne: C#\nf: #why\n  g: |\n   a #1"
    )
    expected = {"a": "x", "b": "x", "c": 3, "d": "Order #12", "e": "C#", "f": {"g": "a #1"}}
    assert parse_document(text, "x").data == expected


@pytest.mark.parametrize("value", ["Order #12", "#12"])
def test_a_hash_after_set_is_refused(value):
    with pytest.raises(InputError, match=r"--set description: .*quotes"):
        api.load(saved(CLEAN), [f"description={value}"])


def test_an_empty_value_after_set_clears_nothing():
    with pytest.raises(InputError, match=r"--set simulation\.seed: the value is empty"):
        api.load(saved(CLEAN), ["simulation.seed="])
    assert api.load("c.yaml", ["simulation.seed=null"]).config.simulation.seed == 0


def with_model(settings):
    block = f"{{base_url: 'http://127.0.0.1:9/v1', {settings}}}"
    return saved(f"{CLEAN}llm:\n  provider: openai\n  openai: {block}\n")


def test_a_flag_that_a_service_would_get_as_text_is_refused():
    key, refusal = "llm.openai.params.extra_body.think", "sent to the service as text; write false"
    with pytest.raises(InputError, match=rf"c\.yaml:13: no would be {refusal}"):
        api.load(with_model("model: m, params: {extra_body: {kwargs: {think: no}}}"))
    with pytest.raises(InputError, match=refusal):
        api.load(with_model("model: m"), [f"{key}=Off"])
    with pytest.raises(InputError, match=refusal):
        api.load(saved(f"{CLEAN}experiment: {{vary: {{{key}: [true, no]}}}}"))
    meant = with_model("model: m, stream: no, params: {extra_body: {a: 'off', b: [yes, no]}}")
    assert api.load(meant).config.llm.openai.params.extra_body == {"a": "off", "b": ["yes", "no"]}


@pytest.mark.parametrize(
    ("settings", "advice"),
    [
        ("model: '${MY_MODEL}'", r"model: .* not filled in here; write the value"),
        ("model: $MY_MODEL", "not filled in"),
        ("model: m, api_key: '${KEY}'", "write api_key_env_var"),
        ("model: m, params: {extra_body: {user: 'a-${USER}'}}", "not filled in"),
    ],
)
def test_a_variable_that_would_not_be_filled_in_is_refused(settings, advice):
    with pytest.raises(InputError, match=rf"c\.yaml:13: .*{advice}"):
        api.load(with_model(settings))
    assert api.load("c.yaml", provider="baseline").config.llm.provider == "baseline"


@pytest.mark.parametrize("key", ["adversary", "experiment.adversaries", "phases"])
def test_a_key_like_no_other_gets_the_choices_and_no_hint(cli, key):
    assert "choose from" in cli("sweep", "topologies", "--set", f"{key}=1").err


@pytest.mark.parametrize(
    "text",
    [
        '{"a": [1, {"b": "]},"}],\n "C": [\n  {"d": []},\n  {"e": 1,\n   "f": 2}]}',
        'a: [1, &x {b: "]},"}, *x]\nC:\n- d: []\n- e: 1\n  f: 2\n---\n',
    ],
    ids=["json", "yaml"],
)
def test_a_key_has_its_own_line_or_that_of_its_nearest_parent(text):
    paths = [(), ("c",), ("c", 0, "d", 0), ("c", 1), ("c", 1, "f"), ("c", 1, "f", "g"), ("c", 2)]
    assert list(map(parse_document(text.encode(), "x").line, paths)) == [1, 2, 3, 4, 5, 5, 2]


def test_output_is_printed_in_a_locale_that_lacks_its_characters():
    run = api.run(saved(CLEAN))
    api.note(run, "café ✓✗ −2 ≥3 你好")
    command = [sys.executable, "-m", "terrarium_tui", "show", "last"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert "café +x -2 >=3 ??" in printed.decode("latin-1")


def test_an_empty_plan_or_template_file_is_refused():
    Path("empty.txt").write_text("\n")
    with pytest.raises(InputError, match=r"empty\.txt: is empty; .* write \[\]"):
        api.load(saved(CLEAN), plan="empty.txt")
    with pytest.raises(InputError, match=r"empty\.txt: is empty; to leave this part out"):
        api.load("c.yaml", {"prompts.system": {"file": "empty.txt"}})
    assert api.load("c.yaml", {"prompts.system": ""}, plan=[]).setup.plan == []


def test_a_name_that_promises_no_format_gets_csv():
    assert api.export(api.run(saved(CLEAN)), "runs.txt") == 1
    assert ',"seed",' in Path("runs.txt").read_text()
