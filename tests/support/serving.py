"""Clients for a server that a test has started on loopback."""

import contextlib
import json
import os
import subprocess
import sys

import httpx2

from support import tally_config
from terrarium_tui import api

TASK = "office/refund-triage"
SERVE = [sys.executable, "-m", "terrarium_tui", "serve"]


class Client(httpx2.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"}
        # Plain HTTP needs no certificates, and loading them costs more than most tests.
        super().__init__(base_url=url, headers=headers, timeout=90, verify=False)

    def holding(self, token):
        return Client(self.base_url, token)

    def data(self, method, path, body=None, **params):
        response = self.request(method, path, json=body, params=params)
        assert response.is_success, response.text
        return response.json()["data"]

    def refusal(self, method, path, body=None, **options):
        response = self.request(method, path, json=body, **options)
        return response.status_code, response.json()["error"]["code"]

    def new_session(self, **body):
        """The session's description, with its route under ``at``."""
        session = self.data("POST", "/v1/sessions", body)
        return session | {"at": f"/v1/sessions/{session['id']}"}

    def call(self, session, name, **arguments):
        body = {"name": name, "arguments": arguments}
        return self.data("POST", f"{session['at']}/tools/call", body)


@contextlib.contextmanager
def served(config, *overrides, **options):
    """The operator's client of a server in this process."""
    with api.serve(config, *overrides, **options) as server, Client(server.url, server.token) as c:
        c.server = server
        yield c


@contextlib.contextmanager
def server_process(config, token="operator-token"):
    command = [*SERVE, str(config), "--port", "0", "--json"]
    environment = os.environ | {"TERRARIUM_TOKEN": token}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
        try:
            with Client(json.loads(process.stdout.readline())["url"], token) as client:
                yield process, client
        finally:
            process.terminate()


def solo_config():
    return tally_config(agents=1)


def team_config(outside=("Ada",), agents=3, **settings):
    config = tally_config(agents=agents)
    config["llm"]["outside"] = settings
    return config | {"agents": {name: {"llm": {"provider": "outside"}} for name in outside}}


def oracle():
    """The bundled task's solution, as the steps of a plan."""
    return [
        {"tool": step.tool, "arguments": step.arguments} if step.tool else {"answer": step.answer}
        for step in api.load(TASK).setup.plan
    ]
