"""The work of commands that MCP or the demo shares, or that is a subject of its own."""
