"""The OpenAI Agents SDK's shell and patch tools, which take no guardrails."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import agents
from agents import ApplyPatchOperation, ApplyPatchResult, ShellCommandOutput, ShellResult

from agent_dryrun import _adapter
from agent_dryrun._hooks import DryRunHooks
from agent_dryrun._waiting import resolve


async def run_commands(
    hooks: DryRunHooks, folder: Path, executor: Any, request: agents.ShellCommandRequest
) -> Any:
    """Gives the executor those of a call's commands that only read, one at a time."""
    if not hooks.is_dry_run:
        return await resolve(executor(request))
    data = request.data
    outputs: list[ShellCommandOutput] = []
    for number, command in enumerate(data.action.commands):
        call_id = f"{data.call_id}/{number}"
        decision = await hooks.decide_async("Bash", {"command": command}, id=call_id, cwd=folder)
        if decision.runs:
            alone = replace(data, action=replace(data.action, commands=[command]))
            result = await resolve(executor(replace(request, data=alone)))
            is_text = isinstance(result, str)
            outputs += [ShellCommandOutput(result, command=command)] if is_text else result.output
        if decision.message:
            outputs.append(ShellCommandOutput(decision.message, command=command))
    return ShellResult(outputs, data.action.max_output_length)


@dataclass
class HeldEditor:
    """Works each patch out with the SDK's `apply_diff`, and holds the result."""

    hooks: DryRunHooks
    folder: Path
    editor: Any

    async def create_file(self, operation: ApplyPatchOperation) -> Any:
        if not self.hooks.is_dry_run:
            return await resolve(getattr(self.editor, operation.type)(operation))
        message = None
        for call in self._calls(operation):
            decision = await self.hooks.decide_async(*call, cwd=self.folder)
            if not decision.held:
                return ApplyPatchResult("failed", decision.message)
            message = decision.message
        return ApplyPatchResult("completed", message)

    update_file = delete_file = create_file

    def _calls(self, operation: ApplyPatchOperation) -> list[_adapter.Call]:
        path, diff = self._inside(operation.path), operation.diff or ""
        if operation.type == "create_file":
            return [_adapter.writing(path, agents.apply_diff("", diff, mode="create"))]
        old = _adapter.read_file(self.hooks, path)
        if operation.type == "delete_file":
            return [_adapter.running("rm", path)]
        target = self._inside(operation.move_to or operation.path)
        write = _adapter.writing(target, agents.apply_diff(old.decode(), diff))
        if target == path:
            return [write]
        # A move keeps the file's mode.
        folder = _adapter.running("mkdir", "-p", target.parent)
        return [folder, _adapter.running("mv", path, target), write]

    def _inside(self, name: str) -> Path:
        path = self.folder / name
        if not path.resolve().is_relative_to(self.folder):
            raise PermissionError(f"{name} is outside the workspace")
        return path
