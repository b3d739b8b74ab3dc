"""The envelope of every HTTP reply."""

from __future__ import annotations

from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

import msgspec
from starlette.responses import Response
from starlette.types import Scope

from terrarium_core.hosting.refusals import Refusal


def reply(scope: Scope, data: Any, status: HTTPStatus = HTTPStatus.OK) -> Response:
    return _enveloped(scope, {"data": data}, status)


def refuse(scope: Scope, refusal: Refusal, headers: Mapping[str, str] | None = None) -> Response:
    error = {"code": refusal.code, "message": str(refusal), "details": refusal.details}
    response = _enveloped(scope, {"error": error}, refusal.status)
    response.headers.update(headers or {})
    if refusal.status == HTTPStatus.UNAUTHORIZED:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _enveloped(scope: Scope, content: dict[str, Any], status: HTTPStatus) -> Response:
    request_id = scope["request_id"]
    headers = {
        "X-Request-ID": request_id,
        "Cache-Control": "no-store",
        "X-Content-Type-Options": "nosniff",
    }
    body = msgspec.json.encode({"request_id": request_id} | content)
    return Response(body, status, headers, "application/json")
