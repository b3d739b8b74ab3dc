"""The web application: its routes, its errors and its OpenAPI page."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import AsyncIterator
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi_offline import FastAPIOffline
from starlette.exceptions import HTTPException
from starlette.responses import RedirectResponse
from starlette.routing import Route
from starlette.types import ASGIApp

from terrarium_core.config.documents import dotted
from terrarium_core.config.section import MAX_PROBLEMS_SHOWN
from terrarium_core.errors import TerrariumError
from terrarium_core.hosting.mcp_server import MCP_PATH, lab_version
from terrarium_core.hosting.refusals import Refusal, invalid, unavailable
from terrarium_tui.servers import agent_routes, operator_routes
from terrarium_tui.servers.guard import DOCS_ASSETS, PUBLIC_PATHS, Guard, Hosts
from terrarium_tui.servers.mcp_http import McpEndpoint
from terrarium_tui.servers.replies import refuse, reply
from terrarium_tui.servers.service import Service
from terrarium_tui.servers.shapes import Failure, Success

DESCRIPTION = (
    "Drive a sealed world with your own agent. Every session is a run that you can watch, replay "
    "and verify. The operator's token opens every route, and an agent's token only those under "
    "**agent**. MCP is at `/mcp`."
)
_FAILURES: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": Failure, "description": "The request was refused."},
    503: {"model": Failure, "description": "The runs folder cannot be written."},
}
health = APIRouter(tags=["health"])


@health.get("/healthz", response_model=Success)
async def alive(request: Request) -> Response:
    """Whether the server is up."""
    return reply(request.scope, {"status": "ok"})


@health.get("/readyz", response_model=Success)
async def ready(request: Request) -> Response:
    """Whether runs can be stored and the task passes its validity gates."""
    served = request.app.state.service.served
    try:
        tempfile.TemporaryFile(dir=served.library.folder).close()
    except OSError:
        problem = "the runs folder cannot be written"
    else:
        problem = "" if (await served.validity())["valid"] else "the task fails its validity gates"
    if problem:
        raise Refusal(HTTPStatus.SERVICE_UNAVAILABLE, "not_ready", problem, ready=False)
    return reply(request.scope, {"ready": True})


@health.get("/", include_in_schema=False)
async def front_page() -> Response:
    return RedirectResponse("docs")


def build_app(service: Service, hosts: Hosts) -> ASGIApp:
    mcp = McpEndpoint(service)

    @contextlib.asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with service.running(), mcp.running():
            yield

    app = FastAPIOffline(
        title="terrarium-tui",
        version=lab_version(),
        description=DESCRIPTION,
        redoc_url=None,
        static_url=DOCS_ASSETS,
        # Left alone, the page would send the schema's address to an online validator.
        swagger_ui_parameters={"validatorUrl": None},
        lifespan=lifespan,
        responses=_FAILURES,
    )
    app.state.service = service
    for router in (agent_routes.router, operator_routes.router, health):
        app.include_router(router)
    app.router.routes.append(Route(MCP_PATH, mcp))
    for kind in (Refusal, TerrariumError, RequestValidationError, HTTPException):
        app.add_exception_handler(kind, _on_error)
    _declare_tokens(app)
    return Guard(app, service, hosts)


async def _on_error(request: Request, error: Exception) -> Response:
    headers = error.headers if isinstance(error, HTTPException) else None
    return refuse(request.scope, _as_refusal(request, error), headers)


def _as_refusal(request: Request, error: Exception) -> Refusal:
    if isinstance(error, Refusal):
        return error
    if isinstance(error, RequestValidationError):
        faults = error.errors()[:MAX_PROBLEMS_SHOWN]
        causes = ((dotted(f["loc"]), f.get("ctx", {}).get("error", f["msg"])) for f in faults)
        return invalid("; ".join(f"{place}: {cause}" for place, cause in causes))
    if isinstance(error, HTTPException):
        status = HTTPStatus(error.status_code)
        return Refusal(status, status.name.lower(), f"{error.detail}; the routes are at /docs")
    caller = request.scope.get("caller")
    return unavailable(error, operator=caller is not None and caller.is_operator)


def _declare_tokens(app: FastAPI) -> None:
    """The guard checks tokens, so FastAPI knows nothing of them until it is told."""
    generate = app.openapi

    def with_tokens() -> dict[str, Any]:
        schema = generate()
        schema["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        for path in schema["paths"].keys() - PUBLIC_PATHS:
            for operation in schema["paths"][path].values():
                operation["security"] = [{"token": []}]
        return schema

    app.openapi = with_tokens  # type: ignore[method-assign]  # FastAPI's documented hook.
