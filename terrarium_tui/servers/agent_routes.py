"""The routes that an agent's token opens: its instruction, its tools and its moves.

They take nothing through ``Depends``, which would cost more than the call itself.
"""

from __future__ import annotations

from http import HTTPStatus
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from msgspec.structs import replace

from terrarium_core.config.plans import PlanStep
from terrarium_core.engine.seats import Played
from terrarium_core.hosting.places import as_offered
from terrarium_core.hosting.refusals import Refusal, unplayed
from terrarium_core.log.setup import Step
from terrarium_core.world.tools import ToolSpec
from terrarium_tui.servers.direct import direct_view
from terrarium_tui.servers.evidence import hash_fields
from terrarium_tui.servers.limits import MAX_WAIT_SECONDS
from terrarium_tui.servers.place import SessionPlace
from terrarium_tui.servers.replies import reply
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.service import Caller, Service
from terrarium_tui.servers.session import Session
from terrarium_tui.servers.shapes import AnswerRequest, Batch, Success, ToolRequest

router = APIRouter(prefix="/v1", tags=["agent"])
SESSION = "/sessions/{session_id}"


def parties(request: Request) -> tuple[Service, Caller]:
    return request.app.state.service, request.scope["caller"]


@router.post(f"{SESSION}/tools/call", response_model=Success)
async def call_tool(request: Request, session_id: str, body: ToolRequest) -> Response:
    """Make one call. A refused call is logged, and changes nothing."""
    service, caller = parties(request)
    session = service.session(caller, session_id)
    place = SessionPlace(session, service.actor(session.served, caller, body.agent))
    step = Step(place.agent, await place.real_name(body.name), body.arguments or {})
    [played] = await session.perform([step], operator=caller.is_operator)
    _require_success(step, played, "tool_call_failed")
    return reply(request.scope, {"result": _result(played)} | _progress(session, caller, played))


@router.post(f"{SESSION}/actions", response_model=Success)
async def call_tools(request: Request, session_id: str, body: Batch) -> Response:
    """Make calls in order, up to the first that fails. The calls before it stand."""
    service, caller = parties(request)
    session = service.session(caller, session_id)
    steps = batch_steps(session.served, caller, body.actions)
    return reply(request.scope, await run_batch(session, caller, steps))


@router.post(f"{SESSION}/answer", response_model=Success)
async def answer(request: Request, session_id: str, body: AnswerRequest | None = None) -> Response:
    """Give the agent's final reply. Where agents take turns, this ends the turn."""
    service, caller = parties(request)
    session, body = service.session(caller, session_id), body or AnswerRequest()
    step = Step(service.actor(session.served, caller, body.agent), answer=body.text)
    [played] = await session.perform([step], operator=caller.is_operator)
    return reply(request.scope, {"recorded": played.accepted} | _progress(session, caller, played))


@router.get(f"{SESSION}/turn", response_model=Success)
async def turn(
    request: Request,
    session_id: str,
    wait: Annotated[float, Query(ge=0, le=MAX_WAIT_SECONDS, description="Seconds.")] = 0,
    agent: str | None = None,
) -> Response:
    """The agent's prompt and tools. Where agents take turns, read this before moving in one."""
    service, caller = parties(request)
    session = service.session(caller, session_id)
    actor = service.actor(session.served, caller, agent)
    view = await session.look(actor, wait, operator=caller.is_operator)
    fields = {name: getattr(view, name) for name in view.__struct_fields__}
    return reply(request.scope, fields | {"tools": _schemas(session.served, view.tools)})


@router.get("/task", response_model=Success)
async def task(request: Request) -> Response:
    """The instruction. The operator also gets the hashes and the result of the validity gates."""
    service, caller = parties(request)
    served = service.served_to(caller)
    about: dict[str, Any] = {"id": served.task_id, "instruction": served.instruction}
    if not served.takes_turns and (caller.agent or len(served.players) == 1):
        view = direct_view(served.untouched, service.actor(served, caller, None))
        about |= {"rules": view.rules, "prompt": view.prompt}
    if caller.is_operator:
        setup, seed = served.scenario.setup, served.scenario.config.simulation.seed
        about |= {"world": setup.world, "seed": seed, "hashes": setup.hashes}
        about |= {"outside_agents": served.players, "takes_turns": served.takes_turns}
        about |= {"tasks": service.catalogue.tasks}
        about |= hash_fields(setup.hashes) | {"validity": await served.validity()}
    return reply(request.scope, about)


@router.get("/tools", response_model=Success)
async def tools(request: Request) -> Response:
    """The tools that this token may call, with their schemas."""
    service, caller = parties(request)
    served = service.served_to(caller)
    if caller.session is not None:
        specs = await service.session(caller, caller.session).tools(
            service.actor(served, caller, None)
        )
    else:
        offered = (spec for agent in served.players for spec in served.untouched.tools(agent))
        specs = served.in_general(offered)
    return reply(request.scope, {"tools": _schemas(served, specs)})


def batch_steps(served: ServedConfig, caller: Caller, actions: list[PlanStep]) -> list[Step]:
    return [
        Step(Service.actor(served, caller, a.agent), a.tool, a.arguments, a.answer) for a in actions
    ]


async def run_batch(session: Session, caller: Caller, steps: list[Step]) -> dict[str, Any]:
    steps = [
        replace(
            step, tool=step.tool and await SessionPlace(session, step.agent).real_name(step.tool)
        )
        for step in steps
    ]
    played = await session.perform(steps, operator=caller.is_operator)
    last = len(played) - 1
    results = [_result(each) for each in played]
    _require_success(
        steps[last],
        played[last],
        "action_failed",
        session_id=session.entry.id,
        index=last,
        completed=last,
        partial_side_effects=last > 0,
        results=results[:last],
    )
    return {"results": results, "completed": len(played)} | _progress(session, caller, played[last])


def _require_success(step: Step, played: Played, failure: str, **details: Any) -> None:
    if step.tool is None:
        return
    if played.call is None:
        code, message = unplayed(played, "GET …/turn")
        raise Refusal(HTTPStatus.CONFLICT, code, message, **details)
    if played.call.error is not None:
        details |= {"tool": step.tool, "cause": played.call.code, "turn_over": played.turn_over}
        raise Refusal(HTTPStatus.UNPROCESSABLE_ENTITY, failure, played.call.error, **details)


def _result(played: Played) -> Any:
    return played.call.result if played.call else None


def _progress(session: Session, caller: Caller, played: Played) -> dict[str, Any]:
    if session.served.takes_turns:
        return {"turn_over": played.turn_over}
    # The count moves when the score does, which would tell an agent what the grader wants.
    return {"trace_events": session.event_count()} if caller.is_operator else {}


def _schemas(served: ServedConfig, specs: list[ToolSpec]) -> list[dict[str, Any]]:
    """``name`` is as terrarium 0.1 has it, and ``modelName`` is fit to give to a model."""
    return [
        {"name": spec.name, "modelName": offered.name}
        | {"description": spec.description, "inputSchema": spec.parameters}
        for spec, offered in zip(specs, as_offered(served.scenario, specs), strict=True)
    ]
