"""The part of a command that checks and stores. The CLI, MCP and instructions all call it."""
