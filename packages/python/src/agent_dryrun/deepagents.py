"""Dry runs for deepagents.

create_deep_agent(hooks, model, tools, backend=LocalShellBackend(folder))

Files and commands are held in the backend, which all subagents share.
"""

import copy
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import deepagents
from deepagents.backends import CompositeBackend, FilesystemBackend, LocalShellBackend, StateBackend
from deepagents.backends import protocol as results
from deepagents.middleware.subagents import GENERAL_PURPOSE_SUBAGENT, SubAgentMiddleware
from langgraph.prebuilt.tool_node import ToolCallRequest

from agent_dryrun import _adapter
from agent_dryrun._decision import Decision
from agent_dryrun._hooks import DryRunHooks
from agent_dryrun.langchain import DryRunMiddleware, Handler, module_of, with_notes

__all__ = ["create_deep_agent"]

# The modules whose tools reach nothing but the backend and the subagents.
COVERED = [f"deepagents.middleware.{it}" for it in ("filesystem", "subagents", "summarization")]

_decisions: ContextVar[list[Decision]] = ContextVar("decisions")


def create_deep_agent(hooks: DryRunHooks, *arguments: Any, **options: Any) -> Any:
    """deepagents' function of this name, with the writes of the agent and its subagents held."""
    subagents = list(options.get("subagents") or [])
    if all(it["name"] != GENERAL_PURPOSE_SUBAGENT["name"] for it in subagents):
        subagents.insert(0, {**GENERAL_PURPOSE_SUBAGENT, "skills": options.get("skills")})
    for subagent in subagents:
        if subagent.keys() & {"runnable", "graph_id"}:
            what = f"the subagent `{subagent['name']}` is compiled or remote"
            _adapter.refuse(hooks, what, "Give it by its prompt and its tools.")
    options["subagents"] = [_guard(hooks, it) for it in subagents]
    options["backend"] = _hold(hooks, options.get("backend") or StateBackend())
    return deepagents.create_deep_agent(*arguments, **_guard(hooks, options))


def _guard(hooks: DryRunHooks, agent: dict[str, Any]) -> dict[str, Any]:
    middleware: Sequence[Any] = agent.get("middleware", [])
    for one in middleware:
        backends = (it for it in vars(one).values() if isinstance(it, results.BackendProtocol))
        if isinstance(one, SubAgentMiddleware) or any(
            type(it) is not StateBackend for it in backends
        ):
            what = f"{one.name} has a backend or subagents of its own"
            _adapter.refuse(hooks, what, "Pass those to create_deep_agent.")
    guard = _Middleware(hooks)
    guard.check([it for it in agent.get("tools") or [] if isinstance(it, dict)])
    return {**agent, "middleware": [*middleware, guard]}


def _hold(hooks: DryRunHooks, backend: Any) -> Any:
    if type(backend) is CompositeBackend:
        routes = {start: _hold(hooks, it) for start, it in backend.routes.items()}
        default = _hold(hooks, backend.default)
        return CompositeBackend(default, routes, artifacts_root=backend.artifacts_root)
    if type(backend) in (FilesystemBackend, LocalShellBackend):
        held_class = _Shell if isinstance(backend, LocalShellBackend) else _Files
        backend = copy.copy(backend)
        backend.__class__, backend.hooks = held_class, hooks
    elif type(backend) is not StateBackend:
        remedy = "Use a FilesystemBackend, a LocalShellBackend or a StateBackend."
        _adapter.refuse(hooks, f"dryrun cannot see into a {type(backend).__name__}", remedy)
    return backend


class _Middleware(DryRunMiddleware):
    """Lets the built-in tools through, and adds to their results what the backend has decided."""

    def passes(self, request: ToolCallRequest) -> bool:
        return super().passes(request) or bool(request.tool and module_of(request.tool) in COVERED)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        _decisions.set([])
        return with_notes(super().wrap_tool_call(request, handler), _decisions.get())

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        _decisions.set([])
        return with_notes(await super().awrap_tool_call(request, handler), _decisions.get())


class _Files(FilesystemBackend):
    hooks: DryRunHooks

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> results.ReadResult:
        try:
            if self.hooks.look(path := self._resolve_path(file_path)) is None:
                return super().read(file_path, offset, limit)
            with self._copy_of(path) as scratch:
                return scratch.read(path.name, offset, limit)
        except (OSError, RuntimeError):
            return results.ReadResult(error=f"File '{file_path}' not found")

    def write(self, file_path: str, content: str) -> results.WriteResult:
        decision = self._decide(*_adapter.writing(self._resolve_path(file_path), content))
        if decision.runs:
            return super().write(file_path, content)
        return results.WriteResult(**_outcome(decision, file_path))

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> results.EditResult:
        path = self._resolve_path(file_path)
        try:
            # The backend's own edit of a copy gives exactly the bytes of a real one.
            with self._copy_of(path) as scratch:
                edited = scratch.edit(path.name, old_string, new_string, replace_all)
                content = (scratch.cwd / path.name).read_bytes()
        except OSError:
            return results.EditResult(error=f"Error: File '{file_path}' not found")
        if edited.error:
            return edited
        decision = self._decide(*_adapter.writing(path, content.decode()))
        if decision.runs:
            return super().edit(file_path, old_string, new_string, replace_all)
        return results.EditResult(occurrences=edited.occurrences, **_outcome(decision, file_path))

    def delete(self, file_path: str) -> results.DeleteResult:
        if not _adapter.exists(self.hooks, path := self._resolve_path(file_path)):
            return results.DeleteResult(error=f"Error: '{file_path}' not found")
        decision = self._decide(*_adapter.running("rm", "-r", path))
        if decision.runs:
            return super().delete(file_path)
        return results.DeleteResult(**_outcome(decision, file_path))

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[results.FileUploadResponse]:
        """Only the agent's own notes on media come this way, and it does without them."""
        if not self.hooks.is_dry_run:
            return super().upload_files(files)
        return [results.FileUploadResponse(path, "permission_denied") for path, _ in files]

    def download_files(self, paths: list[str]) -> list[results.FileDownloadResponse]:
        files = super().download_files(paths)
        for file in files:
            if file.error != "invalid_path" and (
                held := self.hooks.look(self._resolve_path(file.path))
            ):
                file.content = None if held.text is None else held.text.encode()
                file.error = "file_not_found" if held.text is None else None
        return files

    def _decide(self, tool: str, arguments: dict[str, str], **options: Any) -> Decision:
        decision = self.hooks.decide(tool, arguments, cwd=self.cwd, **options)
        _decisions.get([]).append(decision)
        return decision

    @contextmanager
    def _copy_of(self, path: Path) -> Iterator[FilesystemBackend]:
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, path.name).write_bytes(_adapter.read_file(self.hooks, path))
            yield FilesystemBackend(folder, virtual_mode=False)


class _Shell(_Files, LocalShellBackend):
    def execute(self, command: str, *, timeout: int | None = None) -> results.ExecuteResponse:
        if self._decide("Bash", {"command": command}, env=self._env).runs:
            return super().execute(command, timeout=timeout)
        return results.ExecuteResponse(output="", exit_code=None)


def _outcome(decision: Decision, path: str) -> dict[str, Any]:
    return {"path": path} if decision.held else {"error": "Error: nothing was changed."}
