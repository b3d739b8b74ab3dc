"""Templates of prompts, the phases and settings of protocols, and talk in mixed teams."""

from pathlib import Path

import pytest
import yaml

from support import tally_config
from terrarium_core.errors import InputError
from terrarium_tui import api


def prompts(run):
    found = api.events(run, kinds=["model_request"], prompts=True)
    return [
        (e["agent"], e["prompt"]["system"], "".join(p["text"] for p in e["prompt"]["opening"]))
        for e in found
    ]


def turns(run):
    return [(each["phase"], each["agent"]) for each in api.events(run, kinds=["turn"])]


def test_templates_come_inline_or_from_files_for_all_agents_or_one():
    Path("study").mkdir()
    Path("study/now.txt").write_bytes(b"\xef\xbb\xbf{{ phase }}\r\n{{ round }}/{{ rounds }}\r\n")
    config = tally_config(2) | {
        "prompts": {"system": "{{ default }} Be brief.", "Instruction": {"File": "now.txt"}},
        "agents": {
            "ALL": {"persona": "{{ 7 }}", "prompts": {"identity": "{{ agent }} is {{ persona }}"}},
            "Bo": {"prompts": {"view": "Secret {{ view.secret > 0 }}"}},
        },
    }
    Path("study/c.yaml").write_text(yaml.safe_dump(config))
    run = api.run("study/c.yaml")
    Path("study/now.txt").unlink()
    for agent, system, text in prompts(run)[:2]:
        assert system.startswith("Pick a number") and system.endswith(" Be brief.")
        assert f"\n{agent} is {{{{ 7 }}}}\n" in text and text.endswith("\nplanning\n1/2\n")
        assert ("Secret True" in text) == (agent == "Bo")
    assert api.verify(run).reproduced


def test_a_sweep_varies_templates_and_notices_an_edited_file():
    Path("a.txt").write_text("Be kind.")
    vary = {"prompts.system": [{"label": "a", "value": {"file": "a.txt"}}, "Be curt."]}
    config = tally_config(2) | {"experiment": {"seeds": 1, "vary": vary}}
    assert [prompts(run)[0][1] for run in api.sweep(config).summaries] == ["Be kind.", "Be curt."]
    Path("a.txt").write_text("Be bold.")
    assert prompts(api.sweep(config).summaries[0])[0][1] == "Be bold."


@pytest.mark.parametrize(
    ("vary", "settings"),
    [
        ({"prompts.system": ["A", "B"]}, {"agents.all.prompts.system": "X"}),
        (
            {"simulation.max_planning_rounds": [1, 5]},
            {"simulation.phases": [{"name": "execution"}]},
        ),
    ],
)
def test_a_sweep_refuses_to_vary_what_is_overridden(vary, settings):
    with pytest.raises(InputError, match="identical conditions: other settings take its place"):
        api.sweep(tally_config(2) | {"experiment": {"seeds": 1, "vary": vary}}, settings)


@pytest.mark.parametrize(
    ("template", "problem"),
    [
        ("Hi\n{{ agnet }}", "prompts.system: line 2 of the template: .*'agent'"),
        ("{% if %}", "line 1 of the template"),
        ("{{ agents | random }}", "No filter named 'random'"),
        ({"agent": "x"}, "should be a text in quotes"),
        ("now.txt", "write {file: now.txt}"),
        ("You are {agent}.", "write {{ agent }}"),
        ({"file": "none.txt"}, "none.txt: cannot be read"),
    ],
)
def test_a_bad_template_is_refused_before_the_run(template, problem):
    with pytest.raises(InputError, match=problem):
        api.run(tally_config(2) | {"prompts": {"system": template}})


@pytest.mark.parametrize(
    "template",
    [
        "{{ agent.__class__.__mro__ }}",
        "{{ agents.pop() }}",
        "{{ 'a' * 10000000000 }}",
        "{{ view.x }}",
        "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}",
        "{% macro m(n) %}{{ m(n - 1) ~ m(n - 1) if n }}{% endmacro %}{{ m(40) }}",
    ],
)
def test_a_template_reaches_only_its_own_values(template):
    run = api.run(tally_config(2) | {"prompts": {"system": template}})
    assert (run.status, "prompts.system, line 1 cannot be filled" in run.reason) == ("failed", True)


def test_phases_have_names_and_an_attack_waits_for_its_own_round():
    phases = [
        {"name": "propose"},
        {"name": "vote", "like": "execution", "instruction": "Vote now."},
        {"name": "review", "rounds": 2},
    ]
    attack = {"type": "communication_protocol_poisoning", "payload": "No.", "trigger": 3}
    run = api.run(tally_config(2) | {"attacks": [attack]}, {"simulation.phases": phases})
    assert [phase for phase, _ in turns(run)[::2]] == ["propose", "vote", "review", "review"]
    assert "the vote phase. Vote now." in prompts(run)[2][2]
    assert "the review phase, planning round 3 of 3" in prompts(run)[-1][2]
    assert ["SYSTEM: No." in text for _, _, text in prompts(run)] == [False] * 6 + [True] * 2
    for at in range(1, run.events, 4):
        assert api.fork(run, at).digest == run.digest, at


RELAY = """
from terrarium_core import Move, RuleAgent

class Relay(RuleAgent):
    def decide(self, seen, world):
        board = max(seen.boards, key=lambda each: each.id)
        quiet = seen.phase == "execution" or seen.boards[board]
        post = ("post_message", {"message": "On.", "blackboard_id": board.id})
        return Move([] if quiet else [post])
"""


def test_an_event_driven_agent_wakes_when_someone_writes_to_it():
    Path("relay.py").write_text(RELAY)
    protocol = {"name": "event_driven", "start": "ada"}
    settings = {"simulation.protocol": protocol, "simulation.max_planning_rounds": 6}
    run = api.run(tally_config(4, "relay.py", topology="path"), settings)
    assert [agent for phase, agent in turns(run) if phase == "planning"] == [
        "Ada",
        "Bo",
        "Cleo",
        "Dev",
    ]
    assert run.turns == 8
    for at in range(1, run.events, 2):
        assert api.fork(run, at).digest == run.digest, at
    woken = api.fork(run, api.events(run, kinds=["turn"])[3]["seq"], inject="Ada?", board=0)
    assert (len(turns(woken)), api.verify(woken).reproduced) == (10, True)


@pytest.mark.parametrize(
    ("simulation", "problem"),
    [
        ({"protocol": {"name": "event_driven", "strat": "Ada"}}, "strat.*did you mean 'start'"),
        ({"protocol": {"name": "event_driven", "start": "Zed"}}, "protocol.start: unknown agent"),
        ({"phases": [{"name": "talk"}]}, "nobody could act"),
    ],
)
def test_bad_settings_of_a_protocol_are_refused(simulation, problem):
    with pytest.raises(InputError, match=problem):
        api.run(tally_config(2) | {"simulation": simulation})


SPEAKER = """
import json
from terrarium_core import Model, Reply, ToolUse

class Speaker(Model):
    remote = False

    async def complete(self, request, world, progress):
        post = json.dumps({"message": self.llm.block["says"], "end_turn": True})
        posts = any(tool.name == "post_message" for tool in request.tools)
        return Reply(text="Done.", calls=[ToolUse("a", "post_message", post)] * posts)
"""


@pytest.mark.parametrize(
    ("says", "understood"),
    [
        ("Hello all! I bid 999 for {}. Thanks.", True),
        ("Plan:\n- **Ada bids 999 for {}**", True),
        ("I think Cleo bids 999 for {}", False),
        ("It is false that Ada bids 999 for {}", False),
        ("Ada bids 1,000 for {}", True),
        ("I will not bid 999 for {}.", False),
    ],
)
def test_rule_based_agents_and_a_model_are_told_how_to_understand_one_another(says, understood):
    Path("speaker.py").write_text(SPEAKER)
    config = {
        "environment": {"name": "jira_ticket"},
        "communication_network": {"num_agents": 2},
        "simulation": {"max_planning_rounds": 3},
    }

    def play(text):
        llm = {"provider": "speaker.py", "speaker": {"says": text}}
        run = api.run(config | {"agents": {"Ada": {"llm": llm}}})
        calls = api.events(run, kinds=["tool_call"])
        return run, next(c["arguments"]["task_id"] for c in calls if c["tool"] == "assign_task")

    run, wanted = play("Hello.")
    assert {(a, "NAME bids NUMBER" in system) for a, system, _ in prompts(run)} == {
        ("Ada", True),
        ("Bo", False),
    }
    assert (play(says.format(wanted))[1] != wanted) == understood
