"""Colleagues choose when to attend their meetings, each knowing only their own calendar."""

from terrarium_worlds.meeting_scheduling.world import MeetingScheduling

__all__ = ["MeetingScheduling"]
