"""Dry runs for Pydantic AI.

Agent(model, tools=tools, capabilities=[DryRun(hooks)])
"""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from pydantic_ai import Agent, RunContext, RunUsage, ToolCallPart
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.models import ModelRequestContext
from pydantic_ai.models.test import TestModel
from pydantic_ai.output import OutputContext
from pydantic_ai.toolsets import AbstractToolset, CombinedToolset, ToolsetTool, WrapperToolset
from pydantic_core import ValidationError, to_jsonable_python

from agent_dryrun import _adapter
from agent_dryrun import _pydantic_harness as harness
from agent_dryrun._hooks import DryRunHooks
from agent_dryrun._tools import Input, NotMade, Tool

__all__ = ["DryRun", "functions"]


@dataclass
class DryRun(AbstractCapability[Any]):
    """The capability that holds an agent's writes."""

    hooks: DryRunHooks

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Guarded(toolset, self.hooks)

    async def before_run(self, ctx: RunContext[Any]) -> None:
        for function in _functions_in(ctx.agent.output_type if ctx.agent else None):
            self._check_output_function(function.__name__)
        for capability in ctx.capabilities.values():
            harness.check(self, capability)

    async def wrap_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, handler: Any
    ) -> Any:
        for tool in request_context.model_request_parameters.native_tools:
            _adapter.ensure_hosted_tool_reads(self.hooks, tool.kind)
        return await handler(request_context)

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        # One that is given to a single run shows only here.
        if output_context.has_function:
            self._check_output_function(output_context.function_name or "")
        return output

    def _check_output_function(self, name: str) -> None:
        if name not in self.hooks.reads:
            remedy = "Make it a tool or, if it changes nothing, name it in `reads`."
            _adapter.refuse(self.hooks, f"the output function `{name}` is no tool call", remedy)


async def functions(agent: Agent[Any, Any], deps: Any = None) -> dict[str, Tool]:
    """The tools of `agent` as `Plan.apply` takes them, for a plan that was made elsewhere."""
    ctx = RunContext(deps=deps, model=TestModel(), usage=RunUsage(), agent=agent)
    agent.root_capability.apply(lambda it: ctx.capabilities.update({it.id or str(id(it)): it}))
    toolset = CombinedToolset(agent.toolsets).visit_and_replace(harness.left_out)
    async with toolset:
        return {it: Tool(partial(_call, toolset, ctx, it)) for it in await toolset.get_tools(ctx)}


@dataclass
class _Guarded(WrapperToolset[Any]):
    hooks: DryRunHooks

    async def call_tool(
        self, name: str, tool_args: Input, ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        async def run(context: RunContext[Any]) -> Any:
            return await self.wrapped.call_tool(name, tool_args, context, tool)

        owner = ctx.capabilities.get(tool.tool_def.capability_id or "")
        if built_in := harness.handler_for(owner, ctx):
            return await built_in(self.hooks, name, tool_args, ctx, run)
        arguments, annotations = _as_json(tool_args, ctx, tool), tool.tool_def.annotations
        invalid = "its arguments cannot be kept as JSON" if arguments is None else None
        if getattr(tool.args_validator, "title", None) in ("any", "dict[str,any]"):
            # An MCP tool leaves the check to its server.
            invalid = invalid or _adapter.schema_error(
                tool.tool_def.parameters_json_schema, arguments
            )
        decision = await self.hooks.decide_async(
            name,
            arguments or {},
            id=ctx.tool_call_id,
            read_only=annotations.read_only if annotations else None,
            invalid=invalid,
            tool=Tool(partial(_call, self.wrapped, ctx, name)),
        )
        if not decision.runs:
            return decision.result
        result = await run(ctx)
        return _adapter.with_note(result, decision) if isinstance(result, str) else result


async def _call(toolset: AbstractToolset[Any], ctx: RunContext[Any], name: str, raw: Input) -> Any:
    async with toolset:
        try:
            tool = (await toolset.get_tools(ctx))[name]
            arguments = _validate(raw, ctx, tool)
        except (KeyError, ValidationError) as error:
            raise NotMade(f"the tool is gone, or takes other arguments now: {error}") from error
        return await toolset.call_tool(name, arguments, replace(ctx, tool_name=name), tool)


def _as_json(arguments: Input, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Input | None:
    """JSON that gives just these validated `arguments` again: the model's own, unless a hook has
    changed them."""
    parts = (part for message in reversed(ctx.messages) for part in message.parts)
    calls = (
        it for it in parts if isinstance(it, ToolCallPart) and it.tool_call_id == ctx.tool_call_id
    )
    dumped = to_jsonable_python(arguments, serialize_unknown=True)
    for candidate in [*(it.args_as_dict() for it in islice(calls, 1)), dumped]:
        with suppress(ValidationError):
            if _validate(candidate, ctx, tool) == arguments:
                return dict(candidate)
    return None


def _validate(raw: Input, ctx: RunContext[Any], tool: ToolsetTool[Any]) -> Any:
    return tool.args_validator.validate_json(json.dumps(raw), context=ctx.validation_context)


def _functions_in(output_type: Any) -> list[Callable[..., Any]]:
    if isinstance(output_type, list | tuple):
        return [function for one in output_type for function in _functions_in(one)]
    if inspect.isfunction(output_type) or inspect.ismethod(output_type):
        return [output_type]
    inner = (getattr(output_type, it, None) for it in ("output", "outputs", "output_function"))
    return [] if isinstance(output_type, type) else _functions_in([it for it in inner if it])
