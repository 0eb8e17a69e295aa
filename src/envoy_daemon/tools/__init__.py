"""Envoy's tools, for an MCP client and for the model that follows an instruction."""
