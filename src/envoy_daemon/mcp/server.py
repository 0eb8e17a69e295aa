"""The protocol, on stdin and stdout."""

import asyncio
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

import structlog
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from envoy_daemon.config import Config
from envoy_daemon.core.errors import Refusal
from envoy_daemon.llm.shown_mail import field
from envoy_daemon.mcp.calls import ClientCalls
from envoy_daemon.tools.schemas import MOVING, READING, Input

log = structlog.get_logger()

_LOCAL = (
    'Envoy has mode = "local" and sends no mail to a model itself, but this MCP client will see '
    "the mail that it asks for, and may send it to its own model."
)


def server_for(load_config: Callable[[], Config], *, allow_moves: bool) -> Server[object]:
    config, session = load_config(), ClientCalls(load_config)
    offered = {tool.tool_name: tool for tool in (*READING, *(MOVING if allow_moves else ()))}
    names = field(", ".join(account.name for account in config.accounts), 2000)
    instructions = Path(__file__).with_name("instructions.md").read_text("utf-8")
    instructions += f"\nThe accounts: {names}."
    if any(config.of(account).filing.mode == "local" for account in config.accounts):
        log.warning(_LOCAL)
        instructions += f"\n\n{_LOCAL}"
    in_turn = asyncio.Lock()  # each call has a connection of its own, and servers cap them

    async def list_tools(_context: object, _page: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_described, offered.values())))

    async def call_tool(_: object, call: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            if call.name not in offered:
                raise Refusal(f'There is no tool "{field(call.name)}"; use {", ".join(offered)}.')
            asked = offered[call.name].parse(call.arguments or {})
            async with in_turn:
                said, failed = await session.call(asked), False
        except Refusal as refusal:
            said, failed = str(refusal), True
        return types.CallToolResult(content=[types.TextContent(text=said)], is_error=failed)

    return Server(
        "envoyd",
        version=metadata.version("envoy-daemon"),
        instructions=instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


def _described(tool: type[Input]) -> types.Tool:
    return types.Tool(
        name=tool.tool_name,
        description=tool.__doc__,
        input_schema=tool.input_schema(),
        annotations=types.ToolAnnotations(read_only_hint=tool in READING),
    )


async def serve(load_config: Callable[[], Config], *, allow_moves: bool) -> None:
    """Until the client closes stdin."""
    server = server_for(load_config, allow_moves=allow_moves)
    async with stdio_server() as (read, write):
        await server.run(read, write, server.create_initialization_options())
