"""Dry runs for the OpenAI Agents SDK.

Runner.run(guard(hooks, agent), prompt)
"""

import copy
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import agents
from agents import Agent, FunctionTool, Handoff, RunContextWrapper
from agents import ToolGuardrailFunctionOutput as Verdict
from agents.function_schema import function_schema
from agents.sandbox import SandboxAgent
from agents.tool import get_function_tool_origin, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from agent_dryrun import _adapter
from agent_dryrun._core import StrPath
from agent_dryrun._hooks import DryRunHooks
from agent_dryrun._openai_local import HeldEditor, run_commands
from agent_dryrun._tools import Input, NotMade, Tool

__all__ = ["functions", "guard"]

AnyAgent = TypeVar("AnyAgent", bound=Agent[Any])


def guard(hooks: DryRunHooks, agent: AnyAgent, *, workspace: StrPath | None = None) -> AnyAgent:
    """A copy of `agent` whose writes are held, as are those of each agent that it hands off to.

    `workspace` is the folder on this machine that a `ShellTool` or an `ApplyPatchTool` works in.
    """
    return _Guard(hooks, None if workspace is None else Path(workspace).resolve()).agent(agent)


def functions(tools: Iterable[agents.Tool], context: Any = None) -> dict[str, Tool]:
    """Function `tools` as `Plan.apply` takes them, for a plan that was made elsewhere."""
    if isinstance(tools, Agent):
        raise TypeError("functions takes a list of tools, such as `agent.tools`")
    return {
        it.qualified_name: Tool(partial(_call, it, context))
        for it in tools
        if isinstance(it, FunctionTool)
    }


@dataclass
class _Guard:
    hooks: DryRunHooks
    workspace: Path | None
    # By id, each with its original, which must stay alive for the id to be its own.
    agents: dict[int, tuple[Any, Any]] = field(default_factory=dict)

    def agent(self, original: AnyAgent) -> AnyAgent:
        if getattr(original, "dry_run_hooks", None) is self.hooks:
            return original
        if id(original) not in self.agents:
            if isinstance(original, SandboxAgent) or original.prompt:
                what = f"the agent `{original.name}` gets tools from a sandbox or a stored prompt"
                _adapter.refuse(self.hooks, what, "Give it its instructions and tools directly.")
            guarded = copy.copy(original)
            self.agents[id(original)] = (original, guarded)
            guarded.__class__ = self._subclass(type(original))
            guarded.handoffs = [self._handoff(it) for it in original.handoffs]
            for tool in original.tools:
                self._tool(tool, guarded)
        return cast(AnyAgent, self.agents[id(original)][1])

    def _subclass(self, base: Any) -> Any:
        """Each run gets its tools and its handoffs through these, whenever they were added."""
        guard = self

        class Guarded(base):  # type: ignore[misc]
            dry_run_hooks = guard.hooks

            async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Any]:
                self.handoffs[:] = map(guard._handoff, self.handoffs)
                return [guard._tool(it, self) for it in await super().get_all_tools(run_context)]

        return Guarded

    def _handoff(self, target: Any) -> Any:
        if not isinstance(target, Handoff):
            return self.agent(target)
        if getattr(target.on_invoke_handoff, "func", None) == self._hand_off:
            return target
        return replace(target, on_invoke_handoff=partial(self._hand_off, target))

    async def _hand_off(self, handoff: Handoff[Any, Any], *arguments: Any) -> Agent[Any]:
        return cast(Agent[Any], self.agent(await handoff.on_invoke_handoff(*arguments)))

    def _tool(self, tool: Any, agent: Agent[Any]) -> Any:
        if isinstance(tool, FunctionTool):
            return self._function(tool, agent)
        is_local = getattr(tool, "executor", None) or getattr(tool, "editor", None)
        if not (is_local and isinstance(tool, agents.ShellTool | agents.ApplyPatchTool)):
            _adapter.ensure_hosted_tool_reads(self.hooks, tool.name)
        elif self.workspace is None:
            remedy = "Pass the folder that it works in as `workspace`."
            _adapter.refuse(self.hooks, f"dryrun cannot tell where `{tool.name}` works", remedy)
        elif isinstance(tool, agents.ApplyPatchTool):
            return replace(tool, editor=HeldEditor(self.hooks, self.workspace, tool.editor))
        else:
            return replace(
                tool, executor=partial(run_commands, self.hooks, self.workspace, is_local)
            )
        return tool

    def _function(self, tool: FunctionTool, agent: Agent[Any]) -> FunctionTool:
        origin = get_function_tool_origin(tool)
        if origin and origin.agent_name:
            if getattr(tool._agent_instance, "dry_run_hooks", None) is not self.hooks:
                remedy = "Make it with guard(hooks, agent).as_tool(...)."
                _adapter.refuse(self.hooks, f"the tool `{tool.name}` runs another agent", remedy)
            return tool
        server = next(
            (it for it in agent.mcp_servers if origin and it.name == origin.mcp_server_name), None
        )

        async def decide(data: agents.ToolInputGuardrailData) -> Verdict:
            call, given = data.context, tool.mcp_annotations
            annotations = given.model_dump(by_alias=True) if given else {}
            arguments, invalid = _parse(tool, call.tool_arguments)
            run = (
                partial(_call_server, server, tool.name)
                if server
                else partial(_call, tool, call.context)
            )
            decision = await self.hooks.decide_async(
                tool.qualified_name,
                arguments,
                id=call.tool_call_id,
                read_only=annotations.get("readOnlyHint"),
                invalid=invalid,
                tool=Tool(run),
            )
            if decision.runs:
                return Verdict.allow()
            result = decision.result
            return Verdict.reject_content(
                result if isinstance(result, str) else json.dumps(result, default=str)
            )

        guarded = copy.copy(tool)
        ours = agents.ToolInputGuardrail[Any](decide, name="dryrun")
        guarded.tool_input_guardrails = [*(tool.tool_input_guardrails or []), ours]
        return guarded


def _parse(tool: FunctionTool, text: str) -> tuple[Input, str | None]:
    """The arguments, or why the tool would refuse them. The SDK checks only as it runs a tool."""
    arguments: Input = {}
    try:
        arguments = dict(json.loads(text or "{}"))
        # Its strict schema would ask for arguments that have a default.
        if function := getattr(tool, "__wrapped__", None):
            schema = function_schema(function, use_docstring_info=False, strict_json_schema=False)
            schema.params_pydantic_model(**arguments)
            return arguments, None
        return arguments, _adapter.schema_error(tool.params_json_schema, arguments)
    except (TypeError, ValueError) as error:
        return arguments, str(error)


async def _call(tool: FunctionTool, context: Any, arguments: Input) -> Any:
    # By default, a tool that fails returns a sentence for the model.
    tool, text = (
        set_function_tool_failure_error_function(copy.copy(tool), None),
        json.dumps(arguments),
    )
    call = ToolContext(context, tool_name=tool.name, tool_call_id="apply", tool_arguments=text)
    return await tool.on_invoke_tool(call, text)


async def _call_server(server: Any, name: str, arguments: Input) -> str:
    try:
        names = [it.name for it in await server.list_tools() if name.endswith(it.name)]
        own_name = max(names, key=len)
    except (agents.UserError, ValueError) as error:
        raise NotMade(f"its server is not connected, or has lost the tool: {error}") from error
    result = (await server.call_tool(own_name, arguments)).model_dump(by_alias=True)
    text = "\n".join(block["text"] for block in result["content"] if "text" in block)
    if result["isError"]:
        raise NotMade(text)
    return text
