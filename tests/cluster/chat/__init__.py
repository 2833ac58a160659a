"""The chat side of the gateway's tests: MCP clients of each kind, and gateways with other settings."""
