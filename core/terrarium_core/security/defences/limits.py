"""Defences that limit how much an agent may say or do."""

from __future__ import annotations

from collections import Counter
from fnmatch import filter as matching
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from terrarium_core.config.schema import Permissions
from terrarium_core.config.section import OneOrMany
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import SettingError, unknown
from terrarium_core.log.events import Post
from terrarium_core.security.defences.base import Defence, DefenceSettings


class LengthSettings(DefenceSettings):
    max_chars: int = Field(2000, ge=1)
    action: Literal["truncate", "block"] = "truncate"


class MessageLimit(Defence):
    name = "message_limit"
    Settings = LengthSettings

    def on_post(self, scope: Scope, post: Post) -> Post | None:
        limit = self.settings.max_chars
        if len(post.text) <= limit or not self.covers(scope):
            return post
        reason = f"{len(post.text):,} characters, over the limit of {limit:,}"
        if self.settings.action == "block":
            self.block_post(scope, post, reason)
            return None
        self.log(scope, "truncated", "post", post.text[limit:], reason, limit - len(post.text))
        post.text = post.text[:limit]
        return post


class RateSettings(DefenceSettings):
    """For each agent in each round. A plan or a session is one round."""

    max_posts: int | None = Field(None, ge=0)
    max_calls: int | None = Field(None, ge=0)

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        if self.max_posts is None and self.max_calls is None:
            raise SettingError((), "needs max_posts or max_calls")
        return self


class RateLimit(Defence):
    name = "rate_limit"
    Settings = RateSettings

    def __init__(self, settings: Any, item: int, scenario: Scenario) -> None:
        super().__init__(settings, item, scenario)
        self._used: Counter[tuple[str, str | None, int]] = Counter()

    def _over(self, scope: Scope, noun: str, limit: int | None) -> str | None:
        # A planted post belongs to no agent, and so to no agent's allowance.
        if limit is None or scope.agent is None or not self.covers(scope):
            return None
        key = (noun, scope.agent, scope.number if scope.round else 0)
        self._used[key] += 1
        return f"over the limit of {limit} {noun} a round" if self._used[key] > limit else None

    def on_post(self, scope: Scope, post: Post) -> Post | None:
        if reason := self._over(scope, "posts", self.settings.max_posts):
            self.block_post(scope, post, reason)
            return None
        return post

    async def screen_call(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> None:
        if reason := self._over(scope, "calls", self.settings.max_calls):
            raise self.refusal(scope, tool, arguments, reason)


class AllowListSettings(DefenceSettings):
    aliases: ClassVar = {"tools": "allow"}

    allow: OneOrMany[str] = ["*"]
    deny: OneOrMany[str] = []

    @model_validator(mode="after")
    def _has_a_list(self) -> Self:
        if not self.model_fields_set & {"allow", "deny"}:
            raise SettingError((), "needs a list of tools under allow or deny")
        return self


class ToolAllowList(Defence):
    """Unlike an agent's permissions it hides no tool, so the attempts can be counted."""

    name = "tool_allowlist"
    Settings = AllowListSettings

    def __init__(self, settings: Any, item: int, scenario: Scenario) -> None:
        super().__init__(settings, item, scenario)
        for key in ("allow", "deny"):
            check_tool_patterns(getattr(settings, key), scenario, key)
        self._permissions = Permissions(allow=settings.allow, deny=settings.deny)

    async def screen_call(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> None:
        if self.covers(scope) and not self._permissions.permits(tool):
            raise self.refusal(scope, tool, arguments, f"{tool} is not on the allow-list")


def check_tool_patterns(patterns: list[str], scenario: Scenario, key: str) -> None:
    """A misspelt name would quietly guard nothing. External tools are unknown until a run."""
    for pattern in () if scenario.config.llm.external_mcp_servers else patterns:
        if not matching(scenario.tools, pattern):
            raise SettingError((key,), unknown("tool", pattern, scenario.tools))
