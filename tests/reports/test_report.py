from pathlib import Path

from support import HOSTILE, ROOT, tally_config
from support.sweeping import TOPOLOGY, tally_sweep
from terrarium_tui import api
from terrarium_tui.reports import replay_data

MARKUP = '</script><!--<img src=x onerror="alert(1)"><a href="javascript:alert(1)">$data ${data}'


def test_a_run_steps_by_keyboard_and_every_pane_follows(browser, cli):
    run = api.run(tally_config())
    browser.open(Path(cli("report", run.id, "--json").json["path"]))
    assert browser.text("#position") == f"event {run.events} of {run.events}"
    assert "picks[Ada]" in browser.pane("World diff")
    assert f"Joint {run.joint_reward:g}" in browser.pane("Reward")
    assert all(agent in browser.pane("Topology") for agent in run.agent_rewards)
    browser.press("Home", "ArrowRight", "ArrowRight", "ArrowLeft")
    assert browser.text("#position").startswith("event 1 of")
    assert (browser.pane("Boards"), browser.pane("World diff")) == (
        "No posts yet.",
        "The world is as it began.",
    )
    post = api.events(run, kinds=["post"])[0]
    browser.press("n")
    assert browser.text("#position").startswith(f"event {post['seq']} of")
    assert post["text"] in browser.pane("Boards") and post["text"] in browser.pane("Event")
    browser.press("Home", *["ArrowRight"] * api.events(run, kinds=["model_request"])[0]["seq"])
    assert "Pick a number from 1 to 9" in browser.pane("Event")
    browser.assert_clean()


def test_every_prompt_is_shown_as_it_was_sent(browser):
    overrides = {"llm.context": {"policy": "drop_oldest", "window": 800, "bytes_per_token": 1.5}}
    run = api.run(tally_config(3, str(ROOT / "tests/support/jitter.py")), overrides)
    browser.open(api.report(run))
    requests = api.events(run, kinds=["model_request"], prompts=True)
    assert all(any(each["prompt"][part] for each in requests) for part in ("cut", "exchanges"))
    for request in requests:
        browser.value(f"go({request['seq']})")
        fields = "[...document.querySelectorAll('[data-pane=Event] pre')]"
        shown = browser.value(f"{fields}.map((field) => field.textContent)")
        prompt = request["prompt"]
        sent = [prompt["system"], *(p["text"] for p in prompt["opening"] + prompt["exchanges"])]
        assert "".join(shown[:-1]) == "".join(sent)


def test_a_task_shows_its_criteria_as_they_stood(browser):
    run = api.run("office/refund-triage")
    browser.open(api.report(run))
    assert all(each.id in browser.pane("Criteria") for each in run.criteria)
    assert "FAIL" not in browser.pane("Criteria")
    browser.press("Home", "ArrowRight", "ArrowRight")
    assert "✗ FAIL" in browser.pane("Criteria")
    browser.assert_clean()


def test_hostile_text_stays_text_at_every_event(browser):
    config = tally_config(2, topology="custom", edges=[["<img src=x>", "__proto__"]])
    plan = [
        {"agent": "0", "tool": "post_message", "arguments": {"message": HOSTILE + MARKUP}},
        {"agent": "1", "tool": MARKUP, "arguments": {MARKUP: MARKUP}},
        {"agent": "1", "tool": "post_message", "arguments": {"message": "long " * 200_000}},
        {"agent": "1", "tool": "pick", "arguments": {"number": 3}},
    ]
    page = api.report(run := api.run(config, plan=plan))
    assert page.stat().st_size < 200_000 and str(Path.cwd()) not in page.read_text()
    browser.open(page)
    assert MARKUP in browser.pane("Boards") and "950,000 more characters" in browser.pane("Boards")
    for _ in range(run.events):
        browser.press("ArrowLeft")
        assert "\u202e" not in browser.text()
        browser.assert_clean()


def test_a_pair_opens_where_the_runs_part(browser):
    plans = [[{"agent": "0", "tool": "pick", "arguments": {"number": n}}] for n in (3, 4)]
    a, b = (api.run(tally_config(), plan=plan) for plan in plans)
    browser.open(api.report([a, b]))
    call = api.events(a, kinds=["tool_call"])[0]
    assert browser.text("#position").startswith(f"event {call['seq']} of")
    assert all(text in browser.text() for text in (a.id, b.id, "pick 3 → 4"))
    browser.assert_clean()


def test_a_sweep_charts_any_key_and_counts_its_failures(browser):
    topologies = [{"label": MARKUP[:50], "value": "path"}, "watts_strogatz"]
    vary = {TOPOLOGY: topologies, "communication_network.num_agents": [2, 4]}
    browser.open(api.report(api.sweep(tally_sweep(2, vary=vary, tag=MARKUP))))
    assert f"watts_strogatz − {MARKUP[:50]}" in browser.text()
    assert "2 failed" in browser.text() and "k must be even" in browser.text()
    browser.value("key.selectedIndex = 1; key.dispatchEvent(new Event('change'))")
    assert "joint reward by num_agents" in browser.text() and "4 − 2" in browser.text()
    assert browser.value("document.querySelectorAll('.cell').length") == 8
    browser.assert_clean()


def test_loose_runs_are_grouped_like_a_sweep(browser):
    players = ("baseline", "baseline", "silent")
    runs = [api.run(tally_config(), {"seed": n}, provider=p) for n, p in enumerate(players)]
    browser.open(api.report(runs))
    assert "joint reward by played by" in browser.text() and "n=2" in browser.text()
    browser.assert_clean()


def test_a_report_replaces_no_run_and_leaves_no_half_file(cli, monkeypatch):
    run = api.run(tally_config())
    assert cli("report", run.id, "-o", run.path).status == 2
    assert "cannot write" in cli("report", run.id, "-o", "no/such/folder.html").err
    monkeypatch.setattr(replay_data, "MAX_EVENTS", 10)
    assert "past a report's limit of 10" in cli("report", run.id).err
    assert api.verify(run).ok and not list(Path().glob("*.html"))
