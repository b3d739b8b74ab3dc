"""Logs that Inspect itself wrote, with its mock model."""

import pytest

from terrarium_tui import api

inspect_ai = pytest.importorskip("inspect_ai")


def write_log(folder, log_format):
    from inspect_ai.dataset import Sample
    from inspect_ai.model import ModelOutput, ModelUsage, get_model
    from inspect_ai.scorer import Score, includes, scorer
    from inspect_ai.solver import generate, system_message, use_tools
    from inspect_ai.tool import ToolError, tool

    @tool
    def halve():
        async def execute(n: int):
            """Halve a number.

            Args:
                n: An even number.
            """
            if n % 2:
                raise ToolError("That is odd.")
            return n // 2

        return execute

    @scorer(metrics=[])
    def partly():
        async def score(state, target):
            return Score(value="P")

        return score

    def reply(messages, tools, tool_choice, config):
        if messages[-1].role == "tool":
            output = ModelOutput.from_content("m", f"It is {messages[-1].text}. " + "Truly. " * 40)
        else:
            output = ModelOutput.for_tool_call("m", "halve", {"n": int(messages[-1].text)})
        output.usage = ModelUsage(input_tokens=10, output_tokens=2, total_tokens=12)
        return output

    task = inspect_ai.Task(
        [Sample("8", target="4"), Sample("7", target="3.5")],
        solver=[system_message("Halve it."), use_tools(halve()), generate()],
        scorer=[includes(), partly()],
        name="halving",
    )
    model = get_model("mockllm/model", custom_outputs=reply)
    how = {"log_dir": str(folder), "log_format": log_format, "display": "none"}
    [log] = inspect_ai.eval(task, model, epochs=2, **how)
    assert log.status == "success"
    return log.location


@pytest.mark.parametrize("log_format", ["eval", "json"])
def test_samples_are_tasks_and_epochs_are_trials(log_format, tmp_path, cli):
    path = write_log(tmp_path / "logs", log_format)
    runs = api.import_runs(path).summaries
    assert [(r.labels["task"], r.labels["repeat"], r.verdict) for r in runs] == [
        ("halving/1", 1, "PASS"),
        ("halving/1", 2, "PASS"),
        ("halving/2", 1, "FAIL"),
        ("halving/2", 2, "FAIL"),
    ]
    assert {(r.model, r.tokens, r.details["partly"]) for r in runs} == {
        ("mockllm/model (imported)", 24, 0.5)
    }
    [good], [bad] = (api.events(run, kinds="tool_call") for run in runs[::2])
    assert (good["arguments"], good["result"], bad["error"]) == ({"n": 8}, "4", "That is odd.")
    assert api.events(runs[0], kinds="post")[-1]["text"] == "It is 4. " + "Truly. " * 40
    assert all(api.verify(run).intact for run in runs)
    api.export(runs, "out.jsonl", "messages")
    assert [run.id for run in api.import_runs("out.jsonl").summaries] == [run.id for run in runs]
    assert {run.joint_reward for run in api.import_runs(path, score="partly").summaries} == {0.5}
    assert "did you mean 'partly'" in cli("import", path, "--score", "party").err
