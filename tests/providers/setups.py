"""Configs that point each API at the strict server."""

import pytest

from support import tally_config
from terrarium_core.config.llm import Llm
from terrarium_core.models.base import Progress
from terrarium_core.models.messages import Request
from terrarium_core.models.pool import ModelPool
from terrarium_core.paths import data_folder
from terrarium_tui import api

APIS = {
    "responses": ("openai", "/v1", {}),
    "chat": ("openai", "/v1", {"api_style": "chat_completions"}),
    "messages": ("anthropic", "", {}),
    "generate_content": ("gemini", "", {}),
}
every_api = pytest.mark.parametrize("style", APIS)
every_way = pytest.mark.parametrize(
    ("style", "streamed"), [(style, streamed) for style in APIS for streamed in (True, False)]
)


def llm_for(url, style="responses", **block):
    provider, path, settings = APIS[style]
    quick = {"model": "strict", "base_url": url + path, "retry_initial_s": 0.001}
    return {"provider": provider, provider: quick | settings | block}


def config_for(server, style="responses", *, agents=2, rounds=1, **block):
    config = tally_config(agents) | {"llm": llm_for(server.url, style, **block)}
    config["simulation"]["max_planning_rounds"] = rounds
    return config


def solo(server, style="responses", **block):
    """One agent, and so one turn."""
    return config_for(server, style, agents=1, rounds=0, **block)


async def ask(llm, **fields):
    """One request through a pool: its reply, and what was charged beside it."""
    pool, charged = ModelPool(1), []
    model, request = pool.model(Llm.model_validate(llm)), Request("Rules.", ["Hello."], **fields)
    try:
        reply = await pool.complete(model, request, None, Progress(), bool, 0, charged.append)
    finally:
        await pool.close()
    return reply, charged


def events_of(run, kind, **options):
    return api.events(run, kinds=[kind], **options)


def notes_of(run):
    return [note for reply in events_of(run, "model_reply") for note in reply["notes"]]


def stored_bytes(folder):
    """All that was written, but for the values that the data folder keeps for resumes."""
    private = data_folder() / "private"
    files = (path for path in folder.rglob("*") if path.is_file() and path.parent != private)
    return b"".join(path.read_bytes() for path in files)
