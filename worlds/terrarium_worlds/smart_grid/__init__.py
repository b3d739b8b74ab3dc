"""Sites spread their machines over shared power sources that cannot meet all demand."""

from terrarium_worlds.smart_grid.world import SmartGrid

__all__ = ["SmartGrid"]
