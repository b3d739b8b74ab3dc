"""Agents outside this process: the MCP server, the recording proxy, and the user's programs."""
