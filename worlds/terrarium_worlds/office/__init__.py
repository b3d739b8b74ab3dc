"""A sealed workplace: email, calendar, files, chat, and a CRM with its ledger."""

from terrarium_worlds.office.world import Office

__all__ = ["Office"]
