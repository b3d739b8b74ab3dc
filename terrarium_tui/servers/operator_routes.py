"""The routes that only the operator's token opens: sessions, state, grades and resets."""

from __future__ import annotations

import asyncio
from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response

from terrarium_core.hosting.mcp_server import MCP_PATH
from terrarium_core.hosting.proxy import sdk_variables
from terrarium_core.hosting.refusals import conflict, forbidden
from terrarium_tui.servers import evidence
from terrarium_tui.servers.agent_routes import SESSION, batch_steps, parties, run_batch
from terrarium_tui.servers.guard import PROXY_PATH
from terrarium_tui.servers.place import greeting
from terrarium_tui.servers.replies import reply
from terrarium_tui.servers.service import Caller, Service
from terrarium_tui.servers.session import Session
from terrarium_tui.servers.shapes import Choices, NewSession, Success, WholeRun

MAX_EVENT_NUMBER = 2**53


async def _operated(request: Request) -> Service:
    service, caller = parties(request)
    if not caller.is_operator:
        raise forbidden("this needs the operator's token; an agent's opens only its task and tools")
    return service


Operated = Annotated[Service, Depends(_operated)]


async def _chosen(service: Operated, session_id: str) -> Session:
    return service.session(Caller(), session_id)


Chosen = Annotated[Session, Depends(_chosen)]

router = APIRouter(prefix="/v1", tags=["operator"], dependencies=[Depends(_operated)])


def _described(session: Session) -> dict[str, Any]:
    return evidence.description(session.entry, session.summary())


def _agents_variables(request: Request, session: Session, token: str) -> dict[str, str]:
    """What the lab would give a program that it started for this session."""
    url, served = str(request.base_url).rstrip("/"), session.served
    proxied = sdk_variables(url + PROXY_PATH, token) if served.upstream else {}
    own = {"TERRARIUM_MCP_URL": url + MCP_PATH, "TERRARIUM_TOKEN": token}
    return proxied | own | {"TERRARIUM_INSTRUCTION": greeting(served)}


@router.post("/task/validate", response_model=Success)
async def validate_task(request: Request, service: Operated) -> Response:
    """The result of the task's validity gates."""
    return reply(request.scope, await service.served.validity())


@router.post("/sessions", response_model=Success, status_code=HTTPStatus.CREATED)
async def create_session(
    request: Request, service: Operated, body: NewSession | None = None
) -> Response:
    """Start a run from the first state. The agents' tokens are shown only here."""
    session, tokens = service.create(body.model.strip() if body else "", body)
    data = _described(session) | {"agent_tokens": tokens}
    if len(tokens) == 1:
        [data["agent_token"]] = tokens.values()
        data["env"] = _agents_variables(request, session, *tokens.values())
    return reply(request.scope, data, HTTPStatus.CREATED)


@router.get("/sessions", response_model=Success)
async def list_sessions(request: Request, service: Operated) -> Response:
    """Every session of this config, newest first."""
    sessions = await asyncio.to_thread(evidence.descriptions, service.served)
    return reply(request.scope, {"sessions": sessions})


@router.get(SESSION, response_model=Success)
async def describe_session(request: Request, session: Chosen) -> Response:
    """The summary of the session's run, with each criterion as it stands. It ends nothing."""
    return reply(request.scope, _described(session))


@router.get(f"{SESSION}/state", response_model=Success)
async def state(request: Request, session: Chosen) -> Response:
    """The world's tables."""
    return reply(request.scope, await asyncio.to_thread(evidence.state, session.path))


@router.get(f"{SESSION}/timeline", response_model=Success)
async def timeline(
    request: Request,
    session: Chosen,
    after: Annotated[int, Query(ge=0, le=MAX_EVENT_NUMBER)] = 0,
    limit: Annotated[int | None, Query(ge=1, le=MAX_EVENT_NUMBER)] = None,
) -> Response:
    """The run's events, as the events command prints them."""
    events = await asyncio.to_thread(evidence.timeline, session.path, after, limit)
    return reply(request.scope, events)


@router.get(f"{SESSION}/evidence", response_model=Success)
async def whole_record(request: Request, session: Chosen) -> Response:
    """The summary, the tables before and after, their difference, and every event."""
    record = await asyncio.to_thread(evidence.evidence, session.entry, session.path)
    return reply(request.scope, record)


@router.post(f"{SESSION}/grade", response_model=Success)
async def grade(request: Request, session: Chosen) -> Response:
    """Finish the run, and give its verdict, criteria and world difference."""
    await session.grade()
    graded = await asyncio.to_thread(evidence.grade, session.entry, session.path)
    return reply(request.scope, graded)


@router.post(f"{SESSION}/reset", response_model=Success)
async def reset(
    request: Request, service: Operated, session: Chosen, body: Choices | None = None
) -> Response:
    """Go back to the first state, in a new run. The tokens and the earlier run stay."""
    await service.reset(session, body or Choices())
    return reply(request.scope, _described(session))


@router.post("/runs", response_model=Success, status_code=HTTPStatus.CREATED)
async def run_at_once(request: Request, service: Operated, body: WholeRun) -> Response:
    """Create a session, make the calls, grade it, and give the whole record."""
    if (served := service.catalogue.chosen(body.task, body.seed)).takes_turns:
        raise conflict("takes_turns", "agents take turns in this config; create a session")
    steps = batch_steps(served, Caller(), body.actions)
    session, _ = service.create(body.model.strip(), body)
    try:
        await run_batch(session, Caller(), steps)
    finally:
        await session.grade()
    record = await asyncio.to_thread(evidence.evidence, session.entry, session.path)
    return reply(request.scope, record, HTTPStatus.CREATED)
