"""A real Chromium, driven over its DevTools pipe, so that no port is opened."""

import json
import os
import shutil
import subprocess
import sys

import pytest

FLAGS = (
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
    "--disable-background-networking", "--disable-component-update", "--remote-debugging-pipe",
)  # fmt: skip
# Chromium reads descriptor 3 and writes descriptor 4.
ON_3_AND_4 = "import os, sys; os.dup2(0, 3); os.dup2(1, 4); os.execv(sys.argv[1], sys.argv[1:])"


class Browser:
    def __init__(self, process):
        self._process = process
        self._received = b""
        self._calls = 0
        self._session = {}
        self.events = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")

    def _next(self):
        while b"\0" not in self._received:
            chunk = os.read(self._process.stdout.fileno(), 2**16)
            assert chunk, "Chromium has gone"
            self._received += chunk
        message, _, self._received = self._received.partition(b"\0")
        self.events.append(json.loads(message))
        return self.events[-1]

    def call(self, method, **params):
        self._calls += 1
        message = {"id": self._calls, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        while (answer := self._next()).get("id") != self._calls:
            assert answer.get("method") != "Page.javascriptDialogOpening"
        return answer["result"]

    def open(self, path, fragment=""):
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri() + fragment)
        while not self._seen("Page.loadEventFired"):
            self._next()

    def back(self):
        """Within the page. It returns once the page has heard of it."""
        heard = "new Promise((done) => (addEventListener('hashchange', done), history.back()))"
        self.call("Runtime.evaluate", expression=heard, awaitPromise=True)

    def texts(self, selector):
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.value(f"{found}.map((each) => each.textContent)")

    def drag(self, selector, start, by):
        """``start`` is in pixels from the top left, or if negative from the bottom right."""
        node = f"document.querySelector({json.dumps(selector)})"
        box = self.value(
            f"{node}.scrollIntoView({{block: 'center'}}), {node}.getBoundingClientRect().toJSON()"
        )
        x, y = (
            box[near if n > 0 else far] + n
            for n, near, far in zip(start, ("left", "top"), ("right", "bottom"), strict=True)
        )
        for kind, share in (("mousePressed", 0), ("mouseMoved", 1), ("mouseReleased", 1)):
            at = {"x": x + by[0] * share, "y": y + by[1] * share}
            self.call(
                "Input.dispatchMouseEvent", type=kind, button="left", buttons=1, clickCount=1, **at
            )

    def click(self, selector):
        self.value(f"document.querySelector({json.dumps(selector)}).click()")

    def resize(self, width, height=800):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def value(self, script):
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector="main"):
        return self.value(f"document.querySelector({json.dumps(selector)}).textContent")

    def pane(self, title):
        return self.text(f'[data-pane="{title}"]')

    def press(self, *keys):
        for key in keys:
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key)

    def assert_clean(self):
        """It raised no error, broke no policy, and asked for nothing but its own file."""
        assert not self._seen("Runtime.exceptionThrown") + self._seen("Log.entryAdded")
        assert len(self._seen("Network.requestWillBeSent")) == 1
        foreign = json.dumps('main script, main img, main a:not([href^="#"])')
        assert self.value(f"document.querySelectorAll({foreign}).length") == 0

    def _seen(self, method):
        return [event for event in self.events if event.get("method") == method]


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("Chromium is not installed")
    profile = f"--user-data-dir={tmp_path_factory.mktemp('profile')}"
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    command = [sys.executable, "-c", ON_3_AND_4, chromium, *FLAGS, profile, *as_root]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **pipes) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()
