"""The file and shell tools of `pydantic-ai-harness`, which need not be installed.

They run as they are, with their own rules, on a workspace that holds what they would change.
"""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from pydantic_ai import RunContext
from pydantic_ai.toolsets import AbstractToolset, FunctionToolset
from pydantic_ai.workspaces import FileEntry, LocalWorkspaceBackend, Workspace, WrapperWorkspace

from agent_dryrun import _adapter
from agent_dryrun._decision import Decision
from agent_dryrun._hooks import DryRunHooks
from agent_dryrun._tools import Input

Run = Callable[[RunContext[Any]], Awaitable[Any]]
Handler = Callable[[DryRunHooks, str, Input, RunContext[Any], Run], Awaitable[Any]]


def check(dry_run: Any, capability: Any) -> None:
    """Refuses a capability whose tools would get past."""
    hooks = dry_run.hooks
    if _is(capability, "Shell") and capability.persist_cwd:
        _adapter.refuse(
            hooks, "a Shell with `persist_cwd` keeps files of its own", "Turn that off."
        )
    if _is(capability, "SubAgents") and not any(
        getattr(it, "hooks", None) is hooks for it in capability.shared_capabilities
    ):
        remedy = "Put DryRun(hooks) in its `shared_capabilities` too."
        _adapter.refuse(hooks, "SubAgents starts agents with capabilities of their own", remedy)


def handler_for(capability: Any, ctx: RunContext[Any]) -> Handler | None:
    """What takes a call to one of `capability`'s tools, if those are built in."""
    if _is(capability, "SubAgents"):
        return _delegate
    if not isinstance(ctx.workspace.backend, LocalWorkspaceBackend):
        return None
    if _is(capability, "Shell"):
        return partial(_run_command, capability)
    return _use_files if _is(capability, "FileSystem") else None


def left_out(toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
    """The built-in tools need a run's workspace, and their calls are files and commands by now."""
    is_built_in = _is(toolset, "FileSystemToolset") or _is(toolset, "ShellToolset")
    return FunctionToolset() if is_built_in else toolset


def _is(capability: Any, name: str) -> bool:
    kinds = type(capability).__mro__
    return any(
        it.__name__ == name and it.__module__.startswith("pydantic_ai_harness.") for it in kinds
    )


async def _delegate(
    _hooks: DryRunHooks, _name: str, _input: Input, ctx: RunContext[Any], run: Run
) -> Any:
    return await run(ctx)


async def _use_files(
    hooks: DryRunHooks, _name: str, _input: Input, ctx: RunContext[Any], run: Run
) -> Any:
    files = _HeldFiles(ctx.workspace, hooks)
    try:
        result = await run(replace(ctx, workspace=files))
    except _Stopped as stopped:
        return str(stopped)
    return _adapter.with_note(result, files.decision) if isinstance(result, str) else result


async def _run_command(
    shell: Any, hooks: DryRunHooks, name: str, arguments: Input, ctx: RunContext[Any], run: Run
) -> Any:
    if not hooks.is_dry_run:
        return await run(ctx)
    if not name.endswith("run_command"):
        return "[DRY-RUN] No command runs in the background. Use run_command."
    # The tool raises for a command that its own rules deny, before it reaches the workspace.
    with suppress(_Stopped):
        return await run(replace(ctx, workspace=_Closed(ctx.workspace)))
    env = shell.get_toolset()._resolve_env()
    variables = _adapter.read_variables((await ctx.workspace.run(["env", "-0"], env=env)).stdout)
    call, folder = {"command": arguments["command"]}, await ctx.workspace.working_dir()
    decision = await hooks.decide_async(
        "Bash", call, id=ctx.tool_call_id, cwd=folder, env=variables
    )
    if not decision.runs:
        return decision.result
    return _adapter.with_note(await run(ctx), decision)


class _Stopped(Exception):
    """Ends a tool's call, with what to tell the model."""


class _Closed(WrapperWorkspace):
    async def run(self, *_: Any, **__: Any) -> NoReturn:
        raise _Stopped

    write_bytes = make_dir = remove = run


class _HeldFiles(WrapperWorkspace):
    def __init__(self, wrapped: Workspace, hooks: DryRunHooks) -> None:
        super().__init__(wrapped)
        self.hooks, self.decision = hooks, Decision(runs=True)

    async def read_bytes(self, path: str) -> bytes:
        if self.hooks.look(full := await self._full(path)) is None:
            return await super().read_bytes(path)
        return _adapter.read_file(self.hooks, full)

    async def exists(self, path: str) -> bool:
        held = self.hooks.look(await self._full(path))
        return held.exists if held else await super().exists(path)

    async def stat(self, path: str) -> FileEntry:
        if (held := self.hooks.look(full := await self._full(path))) is None:
            return await super().stat(path)
        if not held.exists:
            raise FileNotFoundError(path)
        size = None if held.text is None else len(held.text.encode())
        return FileEntry(name=full.name, path=str(full), is_dir=held.text is None, size=size)

    async def list_dir(self, path: str) -> Sequence[FileEntry]:
        if (held := self.hooks.look(full := await self._full(path))) is None:
            return await super().list_dir(path)
        if held.names is None:
            raise (NotADirectoryError if held.exists else FileNotFoundError)(path)
        paths = [str(full / name) for name in sorted(held.names)]
        return [await self.stat(it) for it in paths if await self.exists(it)]

    async def write_bytes(self, path: str, data: bytes) -> None:
        try:
            content = data.decode()
        except UnicodeDecodeError:
            if not self.hooks.is_dry_run:
                return await super().write_bytes(path, data)
            raise _Stopped("[DRY-RUN] Not run and not recorded: the file is not UTF-8.") from None
        if await self._runs(_adapter.writing(await self._full(path), content)):
            await super().write_bytes(path, data)

    async def make_dir(self, path: str) -> None:
        if await self._runs(_adapter.running("mkdir", "-p", await self._full(path))):
            await super().make_dir(path)

    async def remove(self, path: str) -> None:
        if await self._runs(_adapter.running("rm", "-r", await self._full(path))):
            await super().remove(path)

    async def _full(self, path: str) -> Path:
        return Path(await self.resolve(path))

    async def _runs(self, call: _adapter.Call) -> bool:
        if self.read_only:
            return True  # It refuses by itself.
        self.decision = await self.hooks.decide_async(*call)
        if not (self.decision.runs or self.decision.held):
            raise _Stopped(self.decision.message)
        return self.decision.runs
