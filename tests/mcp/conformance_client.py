"""Tadka as the client of the MCP conformance suite: it loads a `.mcp.json`, and calls each tool."""

import asyncio
import json
import os
import socket
import sys
import tempfile
from pathlib import Path

import httpx

from tadka import Agent, Answer, Runner
from tadka.mcp import load_mcp_servers
from tadka.testing import FakeModel, tool_call


class User:
    attended = True

    def emit(self, event):
        pass

    async def ask(self, question):
        return Answer(option="rest")


async def browse(server, http):
    """The user, who follows each link to sign in."""
    followed = None
    while True:
        if server.sign_in not in (None, followed):
            await http.get(followed := server.sign_in, follow_redirects=True)
        await asyncio.sleep(0.02)


async def oauth_settings(url, http):
    scenario = os.environ["MCP_CONFORMANCE_SCENARIO"]
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if "cimd" in scenario:
        document = "https://conformance-test.local/client-metadata.json"  # It is never fetched.
        with socket.create_server(("127.0.0.1", 0)) as spare:
            return {"clientMetadataUrl": document, "callbackPort": spare.getsockname()[1]}
    if "client_id" not in given:
        return {}
    about = await http.get(httpx.URL(url).join("/.well-known/oauth-protected-resource/mcp"))
    return {
        "grant": "client_credentials" if "client-credentials" in scenario else "authorization_code",
        "issuer": about.json()["authorization_servers"][0],
        "clientId": given["client_id"],
        "clientSecret": given.get("client_secret"),
    }


async def main(url, folder):
    os.environ["TADKA_HOME"] = folder
    async with httpx.AsyncClient(trust_env=False) as http:
        entry = {"type": "http", "url": url, "oauth": await oauth_settings(url, http)}
        (path := Path(folder, ".mcp.json")).write_text(json.dumps({"mcpServers": {"it": entry}}))
        server = load_mcp_servers(path)["it"]
        browser = asyncio.create_task(browse(server, http))
        async with server:
            calls = [
                tool_call(name, **({"a": 5, "b": 3} if "add" in name else {}))
                for name in server.tools
            ]
            await Runner(Agent(FakeModel([*calls, "Done."]), tools=[server]), host=User()).run("go")
        browser.cancel()


with tempfile.TemporaryDirectory() as scratch:
    asyncio.run(main(sys.argv[-1], scratch))
