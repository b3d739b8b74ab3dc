"""What every adapter shares: keys, rejected parameters, faults, token counts and cost."""

from __future__ import annotations

import asyncio
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from terrarium_core.config.llm import Llm
from terrarium_core.config.secrets import named_secrets, public_urls, redacted, secrets_in
from terrarium_core.config.services import Service
from terrarium_core.errors import Halt, RunError, SettingError
from terrarium_core.log.events import Usage
from terrarium_core.models.base import LEFT_OUT, Model, Progress, Transient
from terrarium_core.models.faults import Fault
from terrarium_core.models.messages import Reply, Request, ToolUse
from terrarium_core.models.services import prices
from terrarium_core.models.services.access import VENDORS, Access, find_access, key_advice
from terrarium_core.models.services.conversation import Conversation, Json
from terrarium_core.models.services.rejections import MESSAGE_CHARS, Rejection
from terrarium_core.models.swapping import Swap
from terrarium_core.world.base import World

if TYPE_CHECKING:
    import httpx2

MODEL_NAME_CHARS = 200

MISREAD = (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError)


class Adapter(Model):
    """A subclass gives ``api``, ``wire_names``, ``open``, ``exchange`` and ``list_models``."""

    Settings: ClassVar[type[Service]] = Service
    api: str
    wire_names: dict[str, str]
    """The dotted place in a request of each of the config's ``params`` that the API has."""
    unheeded: tuple[str, ...] = ()
    """The ``params`` that this server takes without a word, and then ignores."""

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
        from terrarium_core.models.services.http import http_client

        return http_client(self.access.url, self.service.request_timeout)

    @property
    def address(self) -> str:
        return self.access.shown_url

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

    def ignored_params(self) -> dict[str, str]:
        ignored, extra_body = {}, self.service.params.extra_body
        senders = {self.wire_names.get(name): name for name in self._params}
        for name in self._params:
            if (path := self.wire_names.get(name)) is None:
                ignored[name] = f"the {self.api} API has no such parameter"
            elif name in self.unheeded:
                ignored[name] = f"{self.llm.provider} ignores it"
            elif senders[path] != name:
                ignored[name] = f"{senders[path]} is sent in its place"
            elif path.partition(".")[0] in extra_body:
                ignored[name] = "extra_body is sent in its place"
        return ignored

    def open(self) -> None:
        """Import the SDK and make its client."""
        raise NotImplementedError

    def options(self, talk: Conversation) -> Json:
        """The fields that a request can do without, by their dotted places in it."""
        unusable = () if talk.tools else ("tool_choice", "parallel_tool_calls")
        params = {name: value for name, value in self._params.items() if name in self._sent}
        return {
            self.wire_names[name]: value
            for name, value in talk.sampled(params).items()
            if name not in unusable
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
        if "http" in vars(self):
            await self.http.aclose()

    async def complete(self, request: Request, world: World | None, progress: Progress) -> Reply:
        talk = Conversation(request, self.api, self.label)
        options, rejected = self.options(talk), dict(self._rejected)
        while True:
            sent = {path: value for path, value in options.items() if path not in rejected}
            progress.billed = True
            try:
                async with asyncio.timeout(self.service.request_timeout):
                    reply = await self.exchange(talk, sent, progress)
            except TimeoutError:
                raise self.lateness() from None
            except Rejection as rejection:
                progress.billed = progress.received > 0
                if rejection.fault is not None:
                    return self.refusal(rejection.fault, rejection)
                if rejection.is_quota or progress.billed or not (path := rejection.blames(sent)):
                    raise self.failure(rejection) from None
                rejected[path] = self.quote(rejection)
            except MISREAD as error:
                raise self.misread(self.api, error) from None
            else:
                # Only now is it certain that these were what the service objected to.
                self._rejected |= rejected
                reply.notes += self._notes(options, rejected)
                return self._finished(talk, reply)

    def lateness(self) -> Transient:
        return Transient(f"{self.access.shown_url} did not answer within request_timeout")

    def misread(self, api: str, error: Exception) -> Transient:
        problem = f"{type(error).__name__}: {self.quote(error)}"
        return Transient(f"the reply is not in the {api} format ({problem})")

    def refusal(self, fault: Fault, rejection: Rejection) -> Reply:
        code, meaning = fault
        # The model did write a call that could not be parsed, so its tokens are estimated.
        usage = Usage() if code == "unparsed_tool_call" else Usage(cost=0.0)
        return Reply(fault=(code, self.quote(rejection) or meaning), usage=usage)

    def quote(self, error: object) -> str:
        """A service's words, which may echo the key, made fit to store."""
        secrets = [self.access.key, *secrets_in({}, [self.access.url])]
        text = public_urls(redacted(str(error)[:10_000], secrets))
        return " ".join(text[:MESSAGE_CHARS].encode(errors="replace").decode().split())

    @cached_property
    def hide_key(self) -> Swap:
        """A plain word that stands in for a key is left alone, as a model may well say it."""
        return Swap.hiding(named_secrets({"api_key": self.access.key}))

    @cached_property
    def _params(self) -> Json:
        return self.service.params.model_dump(exclude_none=True, exclude={"extra_body"})

    @cached_property
    def _sent(self) -> set[str]:
        return self._params.keys() - self.ignored_params().keys()

    def _notes(self, options: Json, rejected: dict[str, str]) -> list[str]:
        names = {self.wire_names[name]: name for name in self._sent}
        refused = {names.get(path, path): why for path, why in rejected.items() if path in options}
        return [f"{LEFT_OUT}{n}: {why}" for n, why in (self.ignored_params() | refused).items()]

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
        return self.named(reply)

    def named(self, reply: Reply) -> Reply:
        """The reply without the key. It keeps the server's name for its model if that is new."""
        hide = self.hide_key
        said = [reply.text, reply.reasoning, *(call.arguments for call in reply.calls)]
        if hide(said) != said:
            reply.text, reply.reasoning = hide(reply.text), hide(reply.reasoning)
            reply.calls = [
                ToolUse(call.id, call.tool, hide(call.arguments)) for call in reply.calls
            ]
            reply.opaque = hide(reply.opaque)
        # Even a dated name is kept: the snapshot behind an alias can change during a sweep.
        same = (self.label, f"{self.label}:latest", self.label.removeprefix("models/"))
        if reply.answered_as in same:
            reply.answered_as = ""
        elif reply.answered_as:
            reply.answered_as = self.quote(reply.answered_as)[:MODEL_NAME_CHARS]
        return reply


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
    return max(0, int(fields or 0))
