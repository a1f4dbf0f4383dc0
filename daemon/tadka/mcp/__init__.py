"""MCP servers and their tools. The SDK is slow to import, so it loads when a server starts."""

from tadka.mcp.config import load_mcp_servers
from tadka.mcp.server import McpServer, mcp_tools
from tadka.mcp.transports import McpServerHttp, McpServerStdio

__all__ = ["McpServer", "McpServerHttp", "McpServerStdio", "load_mcp_servers", "mcp_tools"]
