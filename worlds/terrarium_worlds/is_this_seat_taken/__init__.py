"""People with private wishes sort themselves into the seats of a plane, a bus or a cinema."""

from terrarium_worlds.is_this_seat_taken.world import IsThisSeatTaken

__all__ = ["IsThisSeatTaken"]
