"""Read-only tools for a coding assistant, over MCP. docs/mcp.md is the reference."""
