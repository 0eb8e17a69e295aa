"""An assistant at the MCP server, through the official client."""

import json
from contextlib import asynccontextmanager


class Assistant:
    def __init__(self, client):
        self.client = client
        self.heard = ""

    async def _call(self, tool, given, *, fails):
        result = await self.client.call_tool(tool, given)
        said = result.content[0].text
        assert result.is_error == fails, said
        self.heard += said
        return said

    async def uses(self, tool, **given):
        return await self._call(tool, given, fails=False)

    async def is_refused(self, tool, **given):
        return await self._call(tool, given, fails=True)

    async def entries(self, tool, **given):
        lines = (await self.uses(tool, **given)).splitlines()
        return [json.loads(it) for it in lines if it.startswith("{")]

    async def moves(self, message_id, folder, *, fails=False):
        given = {"moves": [{"message_id": message_id, "folder": folder}]}
        return await self._call("move_emails", given, fails=fails)


@asynccontextmanager
async def assisting(envoy, *, allow_moves=False):
    from mcp import Client  # slow to import

    from envoy_daemon.mcp.server import server_for

    async with Client(server_for(lambda: envoy.config, allow_moves=allow_moves)) as client:
        yield Assistant(client)
