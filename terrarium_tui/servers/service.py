"""The sessions of one server, and who is who."""

from __future__ import annotations

import asyncio
import contextlib
import hmac
import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from http import HTTPStatus

from msgspec.structs import replace

from terrarium_core.config.plans import find_agent
from terrarium_core.errors import unknown
from terrarium_core.hosting.refusals import Refusal, forbidden, invalid
from terrarium_tui.servers.catalogue import Catalogue
from terrarium_tui.servers.direct import DirectSession
from terrarium_tui.servers.register import Entry, session_of_token, token_hash
from terrarium_tui.servers.served import ServedConfig
from terrarium_tui.servers.session import Session
from terrarium_tui.servers.shapes import Choices
from terrarium_tui.servers.team import TeamSession

IDLE_CHECKS_PER_LIMIT = 10


@dataclass(frozen=True)
class Caller:
    """The operator, or one agent of one session."""

    session: str | None = None
    agent: str | None = None

    @property
    def is_operator(self) -> bool:
        return self.session is None


class Service:
    def __init__(self, catalogue: Catalogue, operator_token: str | None = None) -> None:
        self.catalogue = catalogue
        self.served = catalogue.default
        self._operator_hash = token_hash(operator_token) if operator_token else ""
        self._sessions: dict[str, Session] = {}

    def identify(self, token: str) -> Caller | None:
        hashed = token_hash(token)
        if hmac.compare_digest(hashed, self._operator_hash):
            return Caller()
        session = self._find(session_of_token(token))
        agent = session.entry.agents_by_token.get(hashed) if session else None
        return Caller(session.entry.id, agent) if session and agent is not None else None

    def create(
        self, name: str, choices: Choices | None = None, *, detach: bool = False
    ) -> tuple[Session, dict[str, str]]:
        """A new session, and each player's token. Only their hashes are kept."""
        choices = choices or Choices()
        served, labels = self.catalogue.chosen(choices.task, choices.seed), choices.labels or {}
        served.require_room()
        owned = served.new_run(name, labels=labels or None)
        run_id = owned.path.stem
        entry = Entry(run_id, name, [run_id], task=choices.task, seed=choices.seed, labels=labels)
        tokens = {agent: entry.issue_token(agent) for agent in served.players}
        try:
            served.register.write(entry)
        except BaseException:
            owned.claim.release()
            raise
        session = self._adopt(entry)
        if detach:
            owned.detach()
        else:
            session.open(owned)
        return session, tokens

    def session(self, caller: Caller, session_id: str) -> Session:
        if caller.session not in (None, session_id):
            raise forbidden("this token belongs to another session")
        if (session := self._find(session_id)) is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "session_not_found", "there is no such session")
        return session

    async def reset(self, session: Session, choices: Choices) -> None:
        """What is not chosen anew stays as it was."""
        entry = session.entry
        task, seed = (
            choices.task or entry.task,
            entry.seed if choices.seed is None else choices.seed,
        )
        served = self.catalogue.chosen(task, seed)
        if (served.players, served.takes_turns) != (
            session.served.players,
            session.served.takes_turns,
        ):
            raise invalid("that has other agents than this session's tokens; create a new session")
        labels = entry.labels if choices.labels is None else choices.labels
        await session.reset(served, replace(entry, task=task, seed=seed, labels=labels))

    def served_to(self, caller: Caller) -> ServedConfig:
        return self.session(caller, caller.session).served if caller.session else self.served

    @staticmethod
    def actor(served: ServedConfig, caller: Caller, named: str | None) -> str:
        """The agent that a request acts as."""
        players = served.players
        if named is None:
            if caller.agent is None and len(players) > 1:
                raise invalid(f"name an agent, or use its token; choose from {', '.join(players)}")
            return caller.agent or players[0]
        agent = find_agent(named, served.scenario.setup.agents)
        if caller.agent not in (None, agent):
            raise forbidden(f"this token acts only as {caller.agent}")
        if agent is None or agent not in players:
            raise invalid(unknown("outside agent", named, players))
        return agent

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        watching = asyncio.create_task(self._watch_for_idleness())
        try:
            yield
        finally:
            watching.cancel()
            await self._put_away(lambda _: True)
            await self.served.scheduler.aclose()

    async def _watch_for_idleness(self) -> None:
        seconds = self.served.limits.idle_seconds

        def is_idle(session: Session) -> bool:
            """A team run ends by itself, since its seats have time-outs."""
            quiet = session.last_used <= time.monotonic() - seconds
            return quiet and not session.served.takes_turns

        while True:
            await asyncio.sleep(seconds / IDLE_CHECKS_PER_LIMIT)
            await self._put_away(is_idle)

    async def _put_away(self, is_idle: Callable[[Session], bool]) -> None:
        idle = [s for s in self._sessions.values() if s.is_open and is_idle(s)]
        direct, agent = not self.served.takes_turns, self.served.players[0]
        await asyncio.gather(
            *(
                s.leave(agent, lost=True) if direct and s.ends_with_client else s.rest()
                for s in idle
            ),
            return_exceptions=True,
        )

    def _find(self, session_id: str) -> Session | None:
        if session_id in self._sessions:
            return self._sessions[session_id]
        entry = self.served.register.read(session_id)
        with contextlib.suppress(Refusal):  # Its task may be served no longer.
            return self._adopt(entry) if entry else None
        return None

    def _adopt(self, entry: Entry) -> Session:
        served = self.catalogue.chosen(entry.task, entry.seed)
        kind = TeamSession if served.takes_turns else DirectSession
        session = self._sessions[entry.id] = kind(served, entry)
        return session
