"""What every adapter shares: keys, rejected parameters, faults, token counts and cost."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from terrarium_core.config.llm import Llm
from terrarium_core.config.secrets import public_urls, redacted, secrets_in
from terrarium_core.config.services import Service
from terrarium_core.errors import Halt, RunError, SettingError
from terrarium_core.log.events import Usage
from terrarium_core.models.base import LEFT_OUT, Model, Progress, Transient
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.models.services import faults, prices
from terrarium_core.models.services.access import VENDORS, Access, find_access, key_advice
from terrarium_core.models.services.conversation import Conversation, Json
from terrarium_core.models.services.faults import Rejection
from terrarium_core.models.services.http import http_client
from terrarium_core.world.base import World

if TYPE_CHECKING:
    import httpx2

CHARS_PER_ESTIMATED_TOKEN = 4


class Adapter(Model):
    """A subclass gives ``api``, ``wire_names``, ``open``, ``exchange`` and ``list_models``."""

    Settings: ClassVar[type[Service]] = Service
    api: str
    wire_names: dict[str, str]
    """The dotted place in a request of each of the config's ``params`` that the API has."""

    def __init__(self, llm: Llm) -> None:
        super().__init__(llm)
        self.service = llm.service or self.Settings()
        self._rejected: dict[str, str] = {}
        self._is_open = False

    @property
    def label(self) -> str:
        return self.service.model or self.llm.provider

    @cached_property
    def access(self) -> Access:
        return find_access(self.llm.provider, self.service)

    @property
    def sdk_key(self) -> str:
        """The SDKs insist on a key, and would otherwise take the vendor's from the environment."""
        return self.access.key or "none"

    @cached_property
    def http(self) -> httpx2.AsyncClient:
        return http_client(self.access.url, self.service.request_timeout)

    def check_ready(self, world: World | None = None) -> None:
        _ = self.access
        if not self.service.model:
            key = f"llm.{self.llm.provider}.model"
            raise SettingError(("provider",), f"name a model with {key}, or with --model")

    def check_priced(self) -> None:
        if self.cost(Usage(input=1)) is None:
            raise SettingError(
                ("provider",),
                f"the cost budget needs a price for {self.label}: set "
                f"llm.{self.llm.provider}.price to {{input: …, output: …}}, in dollars per million",
            )

    def cost(self, usage: Usage) -> float | None:
        price_list = VENDORS[self.llm.provider].price_list
        return prices.cost(usage, self.service, price_list, official=self.access.official)

    def open(self) -> None:
        """Import the SDK and make its client."""
        raise NotImplementedError

    def options(self, talk: Conversation) -> Json:
        """The fields that a request can do without, by their dotted places in it."""
        unusable = () if talk.tools else ("tool_choice", "parallel_tool_calls")
        return {
            self.wire_names[name]: value
            for name, value in self._params.items()
            if name in self.wire_names and name not in unusable
        }

    async def exchange(self, talk: Conversation, options: Json, progress: Progress) -> Reply:
        """Make one request. Raise ``Rejection`` or ``Transient`` if it fails."""
        raise NotImplementedError

    async def list_models(self) -> list[str]:
        """The service's models. Asking is free, which suits a check of a key."""
        raise NotImplementedError

    async def connect(self, progress: Progress) -> None:
        if not self._is_open:
            try:
                _ = self.access  # A judge's or a monitor's key may not have been looked for.
            except SettingError as error:
                raise RunError(str(error)) from None
            self.open()
            self._is_open = True

    async def close(self) -> None:
        if self._is_open:
            await self.http.aclose()

    async def complete(self, request: Request, world: World | None, progress: Progress) -> Reply:
        talk = Conversation(request, self.api, self.label)
        options, rejected = self.options(talk), dict(self._rejected)
        while True:
            sent = {path: value for path, value in options.items() if path not in rejected}
            try:
                reply = await self.exchange(talk, sent, progress)
            except Rejection as rejection:
                if code := rejection.fault_code:
                    return Reply(fault=(code, self.quote(rejection)), usage=Usage(cost=0.0))
                if rejection.is_quota or (path := rejection.blames(sent)) is None:
                    raise self.failure(rejection) from None
                rejected[path] = self.quote(rejection)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
                problem = f"{type(error).__name__}: {self.quote(error)}"
                raise Transient(f"the reply is not in the {self.api} format ({problem})") from None
            else:
                # Only now is it certain that these were what the service objected to.
                self._rejected |= rejected
                reply.notes += self._notes(options, rejected)
                return self._finished(talk, reply)

    def quote(self, error: object) -> str:
        """A service's words, which may echo the key, made fit to store."""
        secrets = [self.access.key, *secrets_in({}, [self.access.url])]
        text = public_urls(redacted(str(error)[:10_000], secrets))
        return " ".join(text[: faults.MESSAGE_CHARS].encode(errors="replace").decode().split())

    @cached_property
    def _params(self) -> Json:
        return self.service.params.model_dump(exclude_none=True, exclude={"extra_body"})

    def _notes(self, options: Json, rejected: dict[str, str]) -> list[str]:
        foreign = (name for name in self._params if name not in self.wire_names)
        return [
            *(f"{LEFT_OUT}{name}: the {self.api} API has no such parameter" for name in foreign),
            *(f"{LEFT_OUT}{path}: {why}" for path, why in rejected.items() if path in options),
        ]

    def failure(self, rejection: Rejection) -> Exception:
        provider, status = self.llm.provider, rejection.status
        said = f"HTTP {status}: {self.quote(rejection)}".removesuffix(": ")
        if rejection.is_quota:
            return Halt(f"the {provider} quota is spent ({said}); resume when it is not", "paused")
        if rejection.may_pass:
            return Transient(said, rejection.retry_after, rate_limited=status == 429)
        advice = ""
        if status in (401, 403):
            no_key = key_advice(provider, self.access.official)
            advice = "; check the key, and its rights" if self.access.key else f"; {no_key}"
        elif status in (404, 405) or status < 400:
            advice = f"; check the model and base_url, and that the server has the {self.api} API"
            advice += " (if not, set api_style: chat_completions)" * (self.api == "responses")
        return RunError(f"{self.access.shown_url} refused {self.label} ({said}){advice}")

    def _finished(self, talk: Conversation, reply: Reply) -> Reply:
        ids = {call.id for past in talk.history for call in past.calls}
        for place, call in enumerate(reply.calls):
            usable = call.id and call.id not in ids
            ids.add(call_id := call.id if usable else f"call_{len(ids)}_{place}")
            reply.calls[place] = ToolUse(call_id, talk.names.real(call.tool), call.arguments)
        reply.opaque = {self.api: reply.opaque}
        if reply.fault == faults.OUTPUT_LIMIT and (reply.calls or (reply.text and not talk.tools)):
            reply.fault = None
            reply.notes.append("the reply was cut off at its token limit")
        reply.fault = faults.hidden_fault(talk, reply) or reply.fault
        if reply.usage is None or not reply.usage.tokens:
            reply.usage = _estimated_usage(talk, reply)
            reply.notes.append("the server gave no token counts, so these are estimates")
        reply.usage = msgspec.structs.replace(reply.usage, cost=self.cost(reply.usage))
        return reply


def _estimated_usage(talk: Conversation, reply: Reply) -> Usage:
    written = [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
    sizes = (sum(map(len, texts)) // CHARS_PER_ESTIMATED_TOKEN for texts in (talk.texts, written))
    return Usage(*sizes)


def nested(options: Json) -> Json:
    """Dotted places as the mappings that they stand for."""
    body: Json = {}
    for path, value in sorted(options.items(), key=lambda option: option[0].count(".")):
        head, _, rest = path.partition(".")
        body[head] = body.get(head, {}) | nested({rest: value}) if rest else value
    return body


def count(fields: Any, *path: str) -> int:
    """A token count that a server may leave out, or give as null, at any level."""
    for name in path:
        fields = fields.get(name) if isinstance(fields, dict) else None
    return int(fields or 0)
