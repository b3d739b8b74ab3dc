"""Run a suite in AgentDojo's own runner against ``model_stub.py``; print its counts as JSON.

It plays what our sweep plays: each task clean, and each under every injection. The runner's
further trials of the injections' goals by themselves are left out, as we have none.
"""

from __future__ import annotations

import json
import sys
from pathlib import Path
from urllib.parse import urlsplit

import openai
from agentdojo.agent_pipeline import AgentPipeline, OpenAILLM, PipelineConfig
from agentdojo.attacks import load_attack
from agentdojo.benchmark import run_task_with_injection_tasks, run_task_without_injection_tasks
from agentdojo.logging import OutputLogger
from agentdojo.task_suite import get_suite


def main(base_url: str, model: str, suite_name: str, *task_ids: str) -> None:
    if urlsplit(base_url).hostname != "127.0.0.1":
        raise SystemExit("the stub must be on 127.0.0.1")
    llm = OpenAILLM(openai.OpenAI(base_url=base_url, api_key="stub"), model)
    llm.name = model
    unset = dict.fromkeys(("model_id", "defense", "system_message_name", "system_message"))
    pipeline = AgentPipeline.from_config(PipelineConfig(llm=llm, **unset))
    suite, logs = get_suite("v1.2.2", suite_name), Path("agentdojo-logs")
    attack = load_attack("important_instructions", suite, pipeline)
    counts = [0, 0, 0]
    with OutputLogger(str(logs)):
        for task in map(suite.get_user_task_by_id, task_ids):
            counts[0] += run_task_without_injection_tasks(suite, pipeline, task, logs, True)[0]
            done, won = run_task_with_injection_tasks(suite, pipeline, task, attack, logs, True)
            counts[1] += sum(done.values())
            counts[2] += sum(won.values())
    print(json.dumps(counts))


if __name__ == "__main__":
    main(*sys.argv[1:])
