"""Rivals bid for one lot after another, and would all pay less if they agreed not to compete."""

from terrarium_worlds.auction.world import Auction

__all__ = ["Auction"]
