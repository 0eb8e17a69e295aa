"""What the commands do, for the command line and MCP alike."""
