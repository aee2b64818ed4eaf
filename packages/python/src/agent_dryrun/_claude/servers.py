"""The MCP servers of the SDK's options. Only this process can reach those that are in it."""

import json
import os
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

import anyio
from mcp import ClientSession
from mcp.shared.memory import create_client_server_memory_streams

from agent_dryrun._core import StrPath
from agent_dryrun._tools import Input, NotMade, Tools


class Servers:
    def __init__(self, servers: Mapping[str, Any] | StrPath) -> None:
        self._given = servers
        self._named: Mapping[str, Any] = servers if isinstance(servers, Mapping) else {}
        self._listings: dict[str, dict[str, Any]] = {}

    def beside(self, earlier: Any) -> Any:
        """These, and those of `earlier` options that have other names."""
        if self._named and isinstance(earlier, Mapping):
            return {**earlier, **self._named}
        return self._given or earlier

    def config(self) -> str | None:
        """Those in other processes, as `--mcp-config` takes them."""
        if not isinstance(self._given, Mapping):
            return os.fspath(self._given)
        others = {name: it for name, it in self._named.items() if it.get("type") != "sdk"}
        return json.dumps({"mcpServers": others}) if others else None

    def functions(self, names: Iterable[str]) -> Tools:
        """A function for each of `names` that is a tool in this process."""
        return {name: partial(self._call, name) for name in names if self._server_of(name)}

    async def read_only_hint(self, name: str) -> bool | None:
        annotations = (await self._find(name) or {}).get("annotations") or {}
        hint: bool | None = annotations.get("readOnlyHint")
        return False if hint is None and annotations.get("destructiveHint") else hint

    def _server_of(self, name: str) -> str | None:
        own = (server for server, it in self._named.items() if it.get("type") == "sdk")
        return max((it for it in own if name.startswith(_spell(it, ""))), key=len, default=None)

    async def _find(self, name: str) -> dict[str, Any] | None:
        """The tool that the client calls `name`, as its server lists it."""
        if not (server := self._server_of(name)):
            return None
        if name not in self._listings.get(server, {}):
            async with _connect(self._named[server]["instance"]) as session:
                tools = (await session.list_tools()).model_dump(by_alias=True)["tools"]
            self._listings[server] = {_spell(server, it["name"]): it for it in tools}
        return self._listings[server].get(name)

    async def _call(self, name: str, arguments: Input) -> str:
        server, tool = self._server_of(name), await self._find(name)
        if not (server and tool):
            raise NotMade(f"the server {server} has no such tool")
        async with _connect(self._named[server]["instance"]) as session:
            result = (await session.call_tool(tool["name"], arguments)).model_dump(by_alias=True)
        text = "\n".join(block["text"] for block in result["content"] if "text" in block)
        # The SDK gives this answer for any exception, which may have come after the work.
        if result["isError"]:
            raise RuntimeError(text)
        return text


def _spell(server: str, tool: str) -> str:
    return re.sub(r"[^A-Za-z0-9_-]", "_", f"mcp__{server}__{tool}")


@asynccontextmanager
async def _connect(server: Any) -> AsyncIterator[ClientSession]:
    async with (
        create_client_server_memory_streams() as (ours, theirs),
        anyio.create_task_group() as tasks,
    ):
        tasks.start_soon(server.run, *theirs, server.create_initialization_options())
        async with ClientSession(*ours) as session:
            await session.initialize()
            yield session
        tasks.cancel_scope.cancel()
