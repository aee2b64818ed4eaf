"""The hooks, as the SDK's options take them."""

import dataclasses
import inspect
import math
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions
from claude_agent_sdk._internal.transport import subprocess_cli

from agent_dryrun._core import DEFAULT_TIMEOUT, Core, DryRunError, shipped_binary
from agent_dryrun._preview import Preview, read_preview
from agent_dryrun._session import Folder, Hooks, Report, Session, log

OnDryRun = Callable[[str, dict[str, Any], Preview], object]
"""`on_dry_run(tool_name, tool_input, preview)`. If it returns an awaitable, that is awaited."""

# One of our events has a whole batch of calls with their results. The SDK ends a query at the first
# message over its limit, which is 1 MiB by default.
MESSAGE_BYTES = 1 << 28

# What the client gives a hook that names no timeout, in seconds.
HOOK_TIMEOUT = 600


def create_dry_run_hooks(
    on_dry_run: OnDryRun | None = None,
    *,
    timeout: float = DEFAULT_TIMEOUT,
    binary: str | os.PathLike[str] | None = None,
) -> "DryRunHooks":
    """Hooks that hold every write, and hand its tool name, input and preview to `on_dry_run`.

    The callback is called once for each held call, in order, and may be async. If it fails, the
    call is held all the same. Without one, previews go to stderr.

    `timeout` is how many seconds dryrun gets for one call, and an async callback for one preview.
    `binary` is a `dryrun` of this version to use in place of the wheel's.
    """
    if on_dry_run is not None and not callable(on_dry_run):
        raise TypeError(f"on_dry_run must be callable, not {type(on_dry_run).__name__}")
    if not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout}")
    # Hooks that are used alone have no other way to the options.
    vars(subprocess_cli)["_DEFAULT_MAX_BUFFER_SIZE"] = MESSAGE_BYTES
    core = Core(binary or shipped_binary(), timeout)
    return DryRunHooks(core, _print_preview if on_dry_run is None else on_dry_run)


class DryRunHooks(Hooks):
    """A value for `ClaudeAgentOptions.hooks`. All the queries that use it share one plan."""

    def __init__(self, core: Core, on_dry_run: OnDryRun) -> None:
        self._core, self._on_dry_run = core, on_dry_run
        self._conversation = secrets.token_hex()
        self._folder = Folder()
        self._plan_link = self._folder.path / "plan"
        super().__init__(self._open(None).hooks())
        self._own_matchers = [matcher for matchers in self.values() for matcher in matchers]

    @property
    def plan_path(self) -> Path | None:
        """The plan of the latest write, which `dryrun apply` takes. `None` before the first."""
        return self._plan_link.readlink() if self._plan_link.exists() else None

    def add_to(
        self, options: ClaudeAgentOptions | None = None, *, rehearse: bool = False
    ) -> ClaudeAgentOptions:
        """A copy of `options` with these hooks, and the plugin that shows the agent its edits.

        Your own hooks and plugins stay, and dryrun's variables in `options.env` count. With
        `rehearse`, the agent really works, on a copy-on-write view of the project.
        """
        options = options or ClaudeAgentOptions()
        theirs = {
            event: [matcher for matcher in matchers if matcher not in self._own_matchers]
            for event, matchers in (options.hooks or {}).items()
        }
        before = theirs.get("PreToolUse", [])
        if any(
            isinstance(getattr(it, "__self__", None), Session)
            for matcher in before
            for it in matcher.hooks
        ):
            raise DryRunError(
                "these options have dry-run hooks already: pass the ones from before add_to"
            )
        session = self._open(
            {
                "folder": options.cwd and os.fspath(options.cwd),
                "variables": {
                    name: os.fsencode(value).decode(errors="replace")
                    for name, value in options.env.items()
                },
                "flags": {name: value and str(value) for name, value in options.extra_args.items()},
                "settings": options.settings and os.fspath(options.settings),
                "has_own_hooks": bool(before),
                "rehearse": [_find_client(options)] if rehearse else None,
            }
        )
        own = session.own_hooks
        hooks = {
            event: [own.listen_to(event, matcher) for matcher in matchers]
            for event, matchers in theirs.items()
        }
        own_timeout = max((matcher.timeout or HOOK_TIMEOUT for matcher in before), default=0)
        for event, matchers in session.hooks(own_timeout).items():
            hooks[event] = hooks.get(event, []) + matchers
        plugins = list(options.plugins)
        if session.plugin:
            plugins.append({"type": "local", "path": session.plugin})
        return dataclasses.replace(
            options,
            hooks=hooks,
            plugins=plugins,
            cli_path=session.launcher or options.cli_path,
            can_use_tool=options.can_use_tool and own.listen_to_permissions(options.can_use_tool),
            max_buffer_size=max(options.max_buffer_size or 0, MESSAGE_BYTES),
        )

    def _open(self, start: dict[str, Any] | None) -> Session:
        request = {
            "conversation": self._conversation,
            "plan_link": str(self._plan_link),
            "start": start,
        }
        return Session(self._core, request, self._deliver)

    async def _deliver(self, report: Report) -> None:
        preview, came_back = read_preview(report["preview"]), False

        async def call_back() -> None:
            nonlocal came_back
            try:
                result = self._on_dry_run(report["tool_name"], report["tool_input"], preview)
                if inspect.isawaitable(result):
                    await result
            except (anyio.get_cancelled_exc_class(), KeyboardInterrupt, SystemExit):
                raise
            except BaseException:  # noqa: BLE001 - the SDK would leave the client waiting
                log.exception("on_dry_run failed on this: %s", preview)
            came_back = True

        # In a task of its own, the callback's cancellation is not that of the hook.
        with anyio.move_on_after(self._core.timeout):
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(call_back)
        if not came_back:
            log.error("on_dry_run timed out or was cancelled on this: %s", preview)


def _print_preview(_tool_name: str, _tool_input: dict[str, Any], preview: Preview) -> None:
    print(f"[DRY-RUN] {preview}", file=sys.stderr)


def _find_client(options: ClaudeAgentOptions) -> str:
    """The Claude Code that the SDK would start."""
    bundled = Path(claude_agent_sdk.__file__).parent / "_bundled" / "claude"
    return os.fspath(options.cli_path or (bundled if bundled.is_file() else "claude"))
