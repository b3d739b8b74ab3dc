"""The bodies of requests, and the shapes of replies for the OpenAPI page."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from terrarium_core.config.plans import PlanStep

MAX_NAME_CHARS = 200


class Body(BaseModel):
    # A misspelt "arguments" would otherwise make a call with none.
    model_config = ConfigDict(extra="forbid", protected_namespaces=())


class NewSession(Body):
    model: str = Field(
        "", max_length=MAX_NAME_CHARS, description="What to call the agent in lists and reports."
    )


class AsAgent(Body):
    agent: str | None = Field(
        None, description="Who acts. Only the operator needs it, when several agents are outside."
    )


class ToolRequest(AsAgent):
    name: str = Field(max_length=MAX_NAME_CHARS, examples=["find_orders"])
    arguments: dict[str, Any] | None = Field(None, examples=[{"query": "refund"}])


class AnswerRequest(AsAgent):
    text: str = ""


class Batch(NewSession):
    actions: list[PlanStep] = Field(
        min_length=1, examples=[[{"tool": "find_orders", "arguments": {"query": "refund"}}]]
    )


class Success(BaseModel):
    request_id: str
    data: dict[str, Any]


class Problem(BaseModel):
    code: str
    message: str
    details: dict[str, Any]


class Failure(BaseModel):
    request_id: str
    error: Problem
