"""The bodies of requests, and the shapes of replies for the OpenAPI page."""

from __future__ import annotations

from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from terrarium_core.config.plans import PlanStep

MAX_NAME_CHARS = 200
MAX_LABELS = 32

Label = Annotated[str, Field(min_length=1, max_length=MAX_NAME_CHARS)]


class Body(BaseModel):
    # A misspelt "arguments" would otherwise make a call with none.
    model_config = ConfigDict(extra="forbid", protected_namespaces=())


class Choices(Body):
    task: str | None = Field(
        None, max_length=MAX_NAME_CHARS, description="One of the served tasks, or a bundled one."
    )
    seed: int | None = Field(None, ge=-(2**63), lt=2**63, description="By default, the task's.")
    labels: dict[Label, bool | int | float | Label] | None = Field(
        None, max_length=MAX_LABELS, description="Kept with the run, to group it by."
    )


class NewSession(Choices):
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


class Batch(Body):
    model: str = Field("", max_length=MAX_NAME_CHARS, description="Only a new run takes it.")
    actions: list[PlanStep] = Field(
        min_length=1, examples=[[{"tool": "find_orders", "arguments": {"query": "refund"}}]]
    )


class WholeRun(NewSession, Batch):
    pass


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
