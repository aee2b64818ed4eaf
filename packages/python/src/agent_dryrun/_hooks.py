"""The hooks, as the SDK's options take them."""

import dataclasses
import inspect
import os
import secrets
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import anyio
import claude_agent_sdk
from claude_agent_sdk import ClaudeAgentOptions

from agent_dryrun._core import DEFAULT_TIMEOUT, Core, shipped_binary
from agent_dryrun._preview import Preview, read_preview
from agent_dryrun._session import Hooks, Report, Session, log

OnDryRun = Callable[[str, dict[str, Any], Preview], object]
"""`on_dry_run(tool_name, tool_input, preview)`. If it returns an awaitable, that is awaited."""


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
    core = Core(binary or shipped_binary(), timeout)
    return DryRunHooks(core, _print_preview if on_dry_run is None else on_dry_run)


class DryRunHooks(Hooks):
    """A value for `ClaudeAgentOptions.hooks`. All the queries that use it share one plan."""

    def __init__(self, core: Core, on_dry_run: OnDryRun) -> None:
        self._core, self._on_dry_run = core, on_dry_run
        self._conversation = secrets.token_hex()
        self._plan_path: Path | None = None
        super().__init__(self._open(None).hooks())
        self._own_matchers = [matcher for matchers in self.values() for matcher in matchers]

    @property
    def plan_path(self) -> Path | None:
        """The plan of the latest write, which `dryrun apply` takes. `None` before the first."""
        return self._plan_path

    def add_to(
        self, options: ClaudeAgentOptions | None = None, *, rehearse: bool = False
    ) -> ClaudeAgentOptions:
        """A copy of `options` with these hooks, and the plugin that shows the agent its edits.

        Your own hooks and plugins stay, and dryrun's variables in `options.env` count. With
        `rehearse`, the agent really works, on a copy-on-write view of the project.
        """
        options = options or ClaudeAgentOptions()
        session = self._open(
            {
                "folder": options.cwd and os.fspath(options.cwd),
                "variables": {name: os.fsdecode(value) for name, value in options.env.items()},
                "flags": list(options.extra_args),
                "settings": options.settings and os.fspath(options.settings),
                "rehearse": [_find_client(options)] if rehearse else None,
            }
        )
        hooks = {
            event: [matcher for matcher in matchers if matcher not in self._own_matchers]
            for event, matchers in (options.hooks or {}).items()
        }
        for event, matchers in session.hooks().items():
            hooks[event] = hooks.get(event, []) + matchers
        plugins = list(options.plugins)
        if session.plugin:
            plugins.append({"type": "local", "path": session.plugin})
        cli_path = session.launcher or options.cli_path
        return dataclasses.replace(options, hooks=hooks, plugins=plugins, cli_path=cli_path)

    def _open(self, start: dict[str, Any] | None) -> Session:
        request = {"conversation": self._conversation, "start": start}
        return Session(self._core, request, self._deliver)

    async def _deliver(self, report: Report) -> None:
        if report["plan"]:
            self._plan_path = Path(report["plan"])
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
