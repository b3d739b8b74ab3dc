"""Tools of external MCP servers."""

from terrarium_core.engine.interceptors import Interceptor


class ExternalTools(Interceptor):
    pass
