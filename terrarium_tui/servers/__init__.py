"""Letting outside agents drive a world, over HTTP and MCP."""
