"""The checks that every request passes before any route sees it, the cheapest first."""

from __future__ import annotations

import re
import secrets
import socket
from collections.abc import Iterable
from functools import lru_cache
from http import HTTPStatus

from pydantic_core import from_json
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from terrarium_core.addresses import as_address, is_loopback
from terrarium_core.hosting.proxy import Proxy, read_body, token_in
from terrarium_core.hosting.refusals import Refusal, forbidden
from terrarium_tui.servers.replies import refuse
from terrarium_tui.servers.service import Caller, Service

DOCS_ASSETS = "/docs/assets"
PUBLIC_PATHS = {"/", "/healthz", "/readyz", "/docs", "/openapi.json"}
PROXY_PATH = "/proxy"

_REQUEST_ID = re.compile(r"[!-~]{1,128}")
_HOST = re.compile(r"(?:\[(?P<six>[0-9a-f:.]+)\]|(?P<name>[a-z0-9._-]+))(?::[0-9]{1,5})?")


class Hosts:
    """The names under which the server may be addressed, against DNS rebinding.

    Any port will do, since a forwarded port need not be the bound one.
    """

    def __init__(self, bound: str, also: Iterable[str] = ()) -> None:
        self._public = not is_loopback(bound)
        own = [socket.gethostname()] if self._public else []
        self._names = {name.lower() for name in (bound, *own, *also)}
        self.allows = lru_cache(maxsize=64)(self._allows)

    def _allows(self, header: str) -> bool:
        if (match := _HOST.fullmatch(header.lower())) is None:
            return False
        host = match["six"] or match["name"]
        # Only a name can be rebound, so a server on the network takes any address.
        return host in self._names or is_loopback(host) or (self._public and bool(as_address(host)))


class Guard:
    """It puts ``request_id`` in the scope; unless the path is public, ``caller`` and ``json``."""

    def __init__(self, app: ASGIApp, service: Service, hosts: Hosts) -> None:
        self._app = app
        self._service = service
        self._hosts = hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = {name: value.decode("latin-1") for name, value in scope["headers"]}
        given = headers.get(b"x-request-id", "")
        scope["request_id"] = given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(16)
        try:
            self._check_address(headers)
            body = b""
            if scope["path"] not in PUBLIC_PATHS and not scope["path"].startswith(DOCS_ASSETS):
                scope["caller"] = self._caller(token_in(scope))
                if scope["path"].startswith(f"{PROXY_PATH}/"):
                    path = scope["path"].removeprefix(PROXY_PATH)
                    await self._proxy(scope["caller"]).serve(scope, path, receive, send)
                    return None
                body = await self._body(Request(scope, receive), headers)
        except Refusal as refusal:
            return await refuse(scope, refusal)(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, receive_again, send)

    def _proxy(self, caller: Caller) -> Proxy:
        if caller.session is None or caller.agent is None:
            raise forbidden("a model call is logged in a session, so it needs an agent's token")
        return self._service.session(caller, caller.session).proxy(caller.agent)

    def _check_address(self, headers: dict[bytes, str]) -> None:
        host, origin = headers.get(b"host", ""), headers.get(b"origin")
        if not self._hosts.allows(host):
            message = "this server does not go by that Host; see serve --allow-host"
            raise Refusal(HTTPStatus.MISDIRECTED_REQUEST, "host_not_allowed", message)
        if origin is not None and origin.partition("://")[2].lower() != host.lower():
            message = "only this server's own pages may call it from a browser"
            raise Refusal(HTTPStatus.FORBIDDEN, "origin_not_allowed", message)

    def _caller(self, token: str) -> Caller:
        if token and (caller := self._service.identify(token)):
            return caller
        message = "send a valid token, as the header Authorization: Bearer TOKEN"
        raise Refusal(HTTPStatus.UNAUTHORIZED, "unauthorized", message)

    async def _body(self, request: Request, headers: dict[bytes, str]) -> bytes:
        limit = self._service.served.limits.body_bytes
        if (body := await read_body(request, limit)) is None:
            message = f"a request body may have at most {limit:,} bytes"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "body_too_large", message)
        parsed = _strict_json(body, headers.get(b"content-type", "")) if body else None
        self._check_batch(parsed)
        request.scope["json"] = parsed
        return body

    def _check_batch(self, body: object) -> None:
        """Counted here, since checking each action of a huge batch would stall every session."""
        actions = body.get("actions") if isinstance(body, dict) else None
        if isinstance(actions, list) and len(actions) > (
            limit := self._service.served.limits.batch
        ):
            message = f"a batch may have at most {limit:,} actions"
            raise Refusal(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, "too_many_actions", message)


def _strict_json(body: bytes, content_type: str) -> object:
    """The standard parser lets in what no log can hold: NaN, half a character, deep nesting."""
    if content_type.partition(";")[0].strip().lower() != "application/json":
        message = "send the body as JSON, with the header Content-Type: application/json"
        raise Refusal(HTTPStatus.UNSUPPORTED_MEDIA_TYPE, "json_required", message)
    try:
        return from_json(body, allow_inf_nan=False)
    except ValueError as error:
        message = f"the body is not valid JSON: {error}"
        raise Refusal(HTTPStatus.BAD_REQUEST, "invalid_json", message) from None
