"""Trying out a model's key, address and tool calling, with advice for what fails."""

from __future__ import annotations

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Literal

from terrarium_core.config.llm import Llm
from terrarium_core.errors import RunError, SettingError, TerrariumError, unknown
from terrarium_core.log.events import Sent, ToolCall
from terrarium_core.models import faults
from terrarium_core.models.base import Progress, TooLarge, Transient, make_model
from terrarium_core.models.checking import checked
from terrarium_core.models.messages import Exchange, Reply, Request
from terrarium_core.models.program import Program
from terrarium_core.models.services.adapter import Adapter
from terrarium_core.models.services.rejections import Rejection
from terrarium_core.world.tools import ToolSpec

LISTING_SECONDS = 20.0

_TOOL = ToolSpec(
    "report_number",
    "Report a number.",
    {"type": "object", "properties": {"number": {"type": "integer"}}, "required": ["number"]},
)
_SYSTEM = "You test that tools work."
_PROMPT = "Call the tool report_number with the number 7."
_TOOLS_ADVICE = (
    "use a model that supports tools; vLLM needs --enable-auto-tool-choice with the right "
    "--tool-call-parser, and llama.cpp needs --jinja with a chat template that has tools"
)


@dataclass(frozen=True)
class Check:
    name: str
    status: Literal["ok", "note", "failed"]
    detail: str
    fix: str = ""


async def check_model(llm: Llm) -> AsyncIterator[Check]:
    """Stops at the first failure. With no model named, only the key and the address are tried."""
    name, model = llm.provider, make_model(llm)
    if isinstance(model, Program):
        try:
            model.check_ready()
        except SettingError as error:
            yield Check(name, "failed", f"{model.label} cannot be started", str(error))
            return
        yield Check(name, "ok", f"{model.label} is started with {model.executable}")
        if model.upstream is None:
            return
        name, model = model.upstream.llm.provider, model.upstream
    if not isinstance(model, Adapter):
        yield Check(name, "ok", f"{model.label} needs no key or server that can be checked")
        return
    try:
        access = model.access
    except SettingError as error:
        yield Check(f"{name} key", "failed", "not usable", str(error))
        return
    yield Check(f"{name} key", "ok", "found" if access.key else "none is sent")
    try:
        endpoint, listed = await _check_endpoint(model)
        yield endpoint
        if endpoint.status == "failed":
            return
        if model.label == name:
            command = (
                f"doctor --provider {name} --model {listed[0] if len(listed) == 1 else 'NAME'}"
            )
            yield Check(f"{name} tools", "note", "no model is named", f"try: {command}")
            return
        for check in await _check_tools(model, listed):
            yield check
    finally:
        await model.close()


async def _check_endpoint(model: Adapter) -> tuple[Check, list[str]]:
    name, url = f"{model.llm.provider} endpoint", model.access.shown_url
    try:
        await model.connect(Progress())
        async with asyncio.timeout(LISTING_SECONDS):
            listed = await model.list_models()
    except Rejection as rejection:
        if rejection.status == 401 or "api key" in str(rejection).lower():
            said = str(model.failure(rejection))
            return Check(name, "failed", "the key was refused", said), []
        said = f"HTTP {rejection.status}: {model.quote(rejection)}"
        return Check(name, "note", f"{url} answers, but lists no models ({said})"), []
    except (Transient, TimeoutError) as error:
        fix = "start the server, or correct base_url; check the network and any proxy"
        return Check(name, "failed", str(error) or f"{url} does not answer", fix), []
    except TerrariumError as error:
        return Check(name, "failed", "not ready", str(error)), []
    except (ValueError, LookupError, TypeError, TooLarge):
        fix = "check base_url, which for most servers ends in /v1"
        return Check(name, "failed", f"{url} does not answer like a model server", fix), []
    return Check(name, "ok", f"{url} lists {len(listed)} model{'s' * (len(listed) != 1)}"), listed


async def _check_tools(model: Adapter, listed: list[str]) -> list[Check]:
    """One call, and then its result sent back, since some faults show only in the history."""
    name = f"{model.llm.provider} tools"
    try:
        reply = await _ask(model, [])
        if problem := _problem(reply):
            return [Check(name, "failed", *problem)]
        results = [ToolCall(call.tool, {}, sent=Sent("Thank you.")) for call in reply.calls]
        await _ask(model, [Exchange(reply, results)])
    except (Transient, TerrariumError) as error:
        fix = "try again later" if isinstance(error, Transient) else ""
        if listed and model.label not in listed:
            fix = unknown("model", model.label, listed)
        elif "tool" in str(error):
            fix = _TOOLS_ADVICE
        return [Check(name, "failed", str(error), fix)]
    checks = [Check(name, "ok", f"{model.label} made a tool call, and took its result")]
    checks += [Check(f"{model.llm.provider} params", "note", note) for note in reply.notes]
    if reply.answered_as:
        checks.append(Check(f"{model.llm.provider} model", "note", f"is {reply.answered_as}"))
    if reply.usage is not None and reply.usage.cost is None:
        fix = f"for costs and cost budgets, set llm.{model.llm.provider}.price"
        checks.append(Check(f"{model.llm.provider} price", "note", "unknown", fix))
    return checks


async def _ask(model: Adapter, exchanges: list[Exchange]) -> Reply:
    request = Request(_SYSTEM, [_PROMPT], tools=[_TOOL], exchanges=exchanges)
    progress = Progress()
    try:
        return checked(
            await model.complete(request, None, progress), request, model, None, progress
        )
    except TooLarge:
        raise RunError(faults.TOO_LARGE[1]) from None


def _problem(reply: Reply) -> tuple[str, str] | None:
    if reply.fault is not None:
        return reply.fault[0].replace("_", " "), reply.fault[1]
    if not reply.calls:
        return f"the model made no tool call, and said {reply.text[:80]!r}", _TOOLS_ADVICE
    call = reply.calls[0]
    with contextlib.suppress(ValueError):
        if call.tool == _TOOL.name and isinstance(json.loads(call.arguments), dict):
            return None
    return f"the call is malformed: {call.tool}({call.arguments[:80]})", _TOOLS_ADVICE
