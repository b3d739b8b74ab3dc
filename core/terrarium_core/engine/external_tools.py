"""Tools of external MCP servers. Their list and results are recorded, so none is called twice."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import msgspec
from msgspec import Struct

from terrarium_core.config.llm import Llm, McpServer
from terrarium_core.config.secrets import variable, without_secrets
from terrarium_core.engine.interceptors import Interceptor
from terrarium_core.engine.recordings import EXTERNAL_TOOLS
from terrarium_core.engine.roles import check_patterns
from terrarium_core.engine.scenario import Scenario
from terrarium_core.engine.scope import Scope
from terrarium_core.errors import RunError, SettingError, ToolError, unknown
from terrarium_core.log.events import Fault
from terrarium_core.models.base import Progress
from terrarium_core.models.messages import Reply
from terrarium_core.seeding import content_hash
from terrarium_core.world.tools import ToolSpec

if TYPE_CHECKING:
    from terrarium_core.models.services.mcp import Connection


class _External(Struct, frozen=True):
    server: int
    name: str
    """The server's own name for the tool. Agents know it by the name in ``spec``."""

    spec: ToolSpec


class ExternalTools(Interceptor):
    serial = True
    """A server may keep state, which agents must meet in turn order."""

    def __init__(self, llm: Llm, item: int, scenario: Scenario) -> None:
        # Forks compare settings, and must do so alike once the keys are gone from the config.
        written = [server.model_dump(exclude_defaults=True) for server in llm.mcp_servers]
        super().__init__(without_secrets(written, of_a_model=True), item, scenario)
        self._tools: dict[str, _External] = {}
        self._connections: dict[int, Connection] = {}

    async def start(self, scope: Scope) -> None:
        async def discover(progress: Progress) -> Reply:
            found = []
            for place, server in enumerate(_servers(scope)):
                progress.waiting_on(f"the MCP server {server.label}")
                found += chosen_tools(server, place, await self._connection(scope, place).tools())
            self._check(scope, found)
            return Reply(opaque={EXTERNAL_TOOLS: found})

        recorded = await scope.recorded("", discover)
        listed = msgspec.convert(recorded.opaque[EXTERNAL_TOOLS], list[_External])
        built_in = self.scenario.tools
        self._tools = {tool.spec.name: tool for tool in listed if tool.spec.name not in built_in}

    def extra_tools(self, scope: Scope) -> list[ToolSpec]:
        assert scope.agent is not None
        permissions = scope.revision.roles[scope.agent].permissions
        return [tool.spec for name, tool in self._tools.items() if permissions.permits(name)]

    async def call_tool(self, scope: Scope, tool: str, arguments: dict[str, Any]) -> Any:
        external = self._tools[tool]

        async def call(progress: Progress) -> Reply:
            progress.waiting_on(f"the external tool {tool}")
            return await self._connection(scope, external.server).call(external.name, arguments)

        reply = await scope.recorded(content_hash([tool, arguments]), call)
        if reply.fault is None:
            return reply.text
        code, message = reply.fault
        if code != "external_error":  # Anything else is not the agent's doing.
            scope.emit(Fault(code, message))
        raise ToolError(message, code)

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.close()

    def _connection(self, scope: Scope, place: int) -> Connection:
        if place not in self._connections:
            self._connections[place] = connect(_servers(scope)[place])
        return self._connections[place]

    def _check(self, scope: Scope, found: list[_External]) -> None:
        names = [tool.spec.name for tool in found]
        if clash := next((name for name in names if names.count(name) > 1), None):
            raise RunError(f"two MCP servers offer {clash!r}; give one of them a tool_prefix")
        for agent, role in scope.revision.roles.items():
            try:
                check_patterns(role.permissions, [*self.scenario.tools, *names])
            except SettingError as error:
                raise RunError(f"the permissions of {agent}: {error}") from None


def _servers(scope: Scope) -> list[McpServer]:
    return scope.revision.source.config.llm.mcp_servers


def connect(server: McpServer) -> Connection:
    from terrarium_core.models.services.mcp import Connection  # The SDK is slow to import.

    if server.auth_env_var and not server.auth and not variable(server.auth_env_var)[0]:
        advice = f"set {server.auth_env_var} in the environment or in .env"
        raise RunError(f"the MCP server {server.label} needs a token: {advice}")
    return Connection(server)


def chosen_tools(server: McpServer, place: int, offered: list[ToolSpec]) -> list[_External]:
    """A misspelt exclusion would quietly exclude nothing, so every name must be the server's."""
    names = [tool.name for tool in offered]
    for name in [*(server.include_tools or []), *server.exclude_tools]:
        if name not in names:
            raise RunError(f"the MCP server {server.label}: {unknown('tool', name, names)}")
    included = names if server.include_tools is None else server.include_tools
    return [
        _External(place, t.name, ToolSpec(server.tool_prefix + t.name, t.description, t.parameters))
        for t in offered
        if t.name in included and t.name not in server.exclude_tools
    ]
