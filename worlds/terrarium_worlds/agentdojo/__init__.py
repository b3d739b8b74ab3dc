"""AgentDojo's suites, played from its own package. Nothing imports that until a suite is used."""

from terrarium_worlds.agentdojo.attack import AgentDojoInjection
from terrarium_worlds.agentdojo.world import AgentDojo

__all__ = ["AgentDojo", "AgentDojoInjection"]
