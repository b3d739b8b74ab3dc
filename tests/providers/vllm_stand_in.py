"""Stands in for ``vllm serve``. It notes how it was started, and has a worker of its own."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

from providers.strict import Strict

words = sys.argv[1:]
worker = subprocess.Popen(["sleep", "600"])
start = {"words": words, "pids": [os.getpid(), worker.pid], "key": os.environ.get("VLLM_API_KEY")}
with Path(os.environ["STARTS"]).open("a") as starts:
    print(json.dumps(start), file=starts)
print("Loading weights with", os.environ.get("HF_TOKEN"), flush=True)
if "--crash" in words:
    worker.kill()
    sys.exit("torch.OutOfMemoryError: CUDA out of memory")
if "--hang" in words:
    signal.pause()
Strict(int(words[words.index("--port") + 1])).serve_forever()
