"""The hooks under the Claude Agent SDK, which only this folder imports."""

import dataclasses
import os
from collections.abc import AsyncIterable, AsyncIterator
from functools import cached_property
from pathlib import Path
from typing import Any

import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, Message

from agent_dryrun._callback import Callback
from agent_dryrun._claude.own_hooks import Hooks, OwnHooks
from agent_dryrun._claude.servers import Servers
from agent_dryrun._claude.session import Folder, Session
from agent_dryrun._core import Core, DryRunError

# One of our events has a whole batch of calls with their results. The SDK ends a query at the first
# message over its limit, which is 1 MiB by default.
MESSAGE_BYTES = 1 << 28

FILE_TOOLS = ["Write", "Edit", "MultiEdit", "NotebookEdit"]


class ClaudeHooks:
    def __init__(
        self, core: Core, callback: Callback, setup: dict[str, Any], folder: Path | None
    ) -> None:
        self._core, self._callback, self._cwd, self._folder = core, callback, folder, Folder()
        self._plan_link = self._folder.path / "plan"
        self._request = {**setup, "plan_link": str(self._plan_link)}
        self.variables: dict[str, str] = {}
        self.servers: Any = None

    @property
    def plan_path(self) -> Path | None:
        return self._plan_link.readlink() if self._plan_link.exists() else None

    def forget_plan(self) -> None:
        self._plan_link.unlink(missing_ok=True)

    @cached_property
    def alone(self) -> Hooks:
        """The hooks for options that we never see."""
        return Session(self._core, self._callback, {**self._request, "start": None}).hooks()

    def query(
        self,
        prompt: str | AsyncIterable[dict[str, Any]],
        options: ClaudeAgentOptions | None,
        rehearse: bool,
    ) -> AsyncIterator[Message]:
        final = self.add_to(options, rehearse=rehearse, obeys_permissions=True)
        return claude_agent_sdk.query(prompt=prompt, options=final)

    def client(self, options: ClaudeAgentOptions | None, rehearse: bool) -> ClaudeSDKClient:
        hooks = self

        class Client(ClaudeSDKClient):
            async def connect(self, prompt: Any = None) -> None:
                own = self.options
                self.options = hooks.add_to(own, rehearse=rehearse, obeys_permissions=True)
                try:
                    await super().connect(prompt)
                finally:
                    self.options = own

        return Client(options)

    def add_to(
        self, options: ClaudeAgentOptions | None, *, rehearse: bool, obeys_permissions: bool
    ) -> ClaudeAgentOptions:
        options = options or ClaudeAgentOptions()
        theirs, cwd = self._theirs({**(options.hooks or {})}), options.cwd or self._cwd
        own, servers = OwnHooks(theirs, options.can_use_tool), Servers(options.mcp_servers)
        variables = {
            name: os.fsencode(value).decode(errors="replace") for name, value in options.env.items()
        }
        start = {
            "folder": cwd and os.fspath(cwd),
            "variables": variables,
            "flags": {name: value and str(value) for name, value in options.extra_args.items()},
            "settings": options.settings and os.fspath(options.settings),
            "has_own_hooks": bool(theirs.get("PreToolUse")),
            "obeys_permissions": obeys_permissions,
            "hooked_tools": [it for it in FILE_TOOLS if obeys_permissions and own.hears_of(it)],
            "rehearse": [_find_client(options)] if rehearse else None,
        }
        client = {"arguments": _arguments(options, servers), "variables": variables}
        request = {**self._request, "start": start}
        session = Session(self._core, self._callback, request, client, own, servers)
        self.variables |= variables
        self.servers = servers.beside(self.servers)

        # Ours runs their PreToolUse hooks itself, before it decides.
        hooks: Hooks = {**theirs, "PreToolUse": []}
        hooks["PermissionRequest"] = own.watch_requests(session.veto)
        for event, matchers in session.hooks().items():
            hooks[event] = hooks.get(event, []) + matchers
        plugins = list(options.plugins)
        if session.plugin:
            plugins.append({"type": "local", "path": session.plugin})
        return dataclasses.replace(
            options,
            cwd=cwd,
            hooks={event: matchers for event, matchers in hooks.items() if matchers},
            plugins=plugins,
            cli_path=session.launcher or options.cli_path,
            can_use_tool=own.watch_permissions(session.veto),
            max_buffer_size=max(options.max_buffer_size or 0, MESSAGE_BYTES),
        )

    def _theirs(self, hooks: Hooks) -> Hooks:
        """`hooks` without ours, if they are there as they would be alone."""
        ours = [it for matchers in vars(self).get("alone", {}).values() for it in matchers]
        ours = [it for it in ours if _is_of_a_session(it)]
        theirs: Hooks = {event: [it for it in hooks[event] if it not in ours] for event in hooks}
        if any(map(_is_of_a_session, theirs.get("PreToolUse", []))):
            raise DryRunError("these options have dry-run hooks already: pass the plain ones")
        return theirs


def _is_of_a_session(matcher: claude_agent_sdk.HookMatcher) -> bool:
    return any(isinstance(getattr(it, "__self__", None), Session) for it in matcher.hooks)


def _arguments(options: ClaudeAgentOptions, servers: Servers) -> list[str]:
    """The client's flags for its rules and its servers."""
    sources = options.setting_sources
    flags = {
        "allowedTools": ",".join(options.allowed_tools) or None,
        "disallowedTools": ",".join(options.disallowed_tools) or None,
        "mcp-config": servers.config(),
        "settings": options.settings,
        "setting-sources": None if sources is None else ",".join(sources),
    }
    pairs = [*flags.items(), *options.extra_args.items()]
    return [f"--{name}={value}" for name, value in pairs if value is not None]


def _find_client(options: ClaudeAgentOptions) -> str:
    """The Claude Code that the SDK would start."""
    bundled = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    return os.fspath(options.cli_path or (bundled if bundled.is_file() else "claude"))
