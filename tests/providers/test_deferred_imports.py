"""Each test runs in a process of its own, as this one has imported the whole SDK."""

import subprocess
import sys
from pathlib import Path

TUNE = "from terrarium_core.process import tune_process; tune_process()\n"


def printed(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True).splitlines()


def test_a_run_loads_few_of_the_sdks_types(stub_url):
    llm = {"provider": "openai", "openai": {"model": "stub", "base_url": stub_url}}
    config = {"environment": {"name": "jira_ticket"}, "communication_network": {"num_agents": 2}}
    status, *modules = printed(f"""{TUNE}
import sys
from terrarium_tui import api
print(api.run({config | {"llm": llm}}).status, *sys.modules, sep="\\n")
""")
    assert status == "finished" and "openai" in modules
    assert not {"openai.types.batch", "openai.types.responses.response", "networkx"} & set(modules)


def test_a_plugin_finds_the_whole_sdk(stub_url):
    program = f"""
import openai
client = openai.OpenAI(base_url={stub_url!r}, api_key="none")
print(type(client.responses.create(model="stub", input="Hi").output[0]))
print(type(client.chat.completions.create(model="stub", messages=[{{"role": "user"}}]).usage))
from openai.types import *
print(Batch, hasattr(openai.types, "Nothing"))
for package in openai.types, openai.types.chat, openai.types.responses, openai.types.shared:
    print([getattr(package, name) for name in dir(package) if name[0].isupper()])
"""
    assert printed(TUNE + program) == printed(program)


def test_threads_wait_for_a_package_that_another_is_running():
    Path("slow").mkdir()
    Path("slow/part.py").write_text("")
    Path("slow/__init__.py").write_text("import time\nprint('ran')\ntime.sleep(0.2)\nname = 7")
    assert printed("""
from concurrent.futures import ThreadPoolExecutor
from terrarium_core.deferred import defer_package
defer_package("slow")
import slow.part
print("imported")
print(list(ThreadPoolExecutor(3).map(lambda _: slow.name, range(3))))
""") == ["imported", "ran", "[7, 7, 7]"]
