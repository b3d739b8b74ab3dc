"""Hospital departments book patients step by step, and a provisioner keeps them in stock."""

from terrarium_worlds.hospital.world import Hospital

__all__ = ["Hospital"]
