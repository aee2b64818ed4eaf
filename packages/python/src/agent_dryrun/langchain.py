"""Dry runs for LangChain and LangGraph.

create_agent(model, tools, middleware=[DryRunMiddleware(hooks)])
"""

import json
from collections.abc import Awaitable, Callable, Iterable, Sequence
from functools import partial
from typing import Any, get_origin, get_type_hints

from langchain.agents.middleware import AgentMiddleware, HostExecutionPolicy, ModelRequest
from langchain_core.messages import ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langchain_core.utils.pydantic import get_fields
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.prebuilt.tool_node import ToolCallRequest
from pydantic import BaseModel, ValidationError

from agent_dryrun import _adapter
from agent_dryrun._decision import Decision
from agent_dryrun._hooks import CallOptions, DryRunHooks
from agent_dryrun._tools import Input, Tool
from agent_dryrun._waiting import in_thread, resolve

__all__ = ["DryRunMiddleware", "functions", "tool_node"]

Handler = Callable[[ToolCallRequest], Any]

# The modules whose tools change only the conversation, or only read.
HARMLESS = tuple(f"langchain.agents.middleware.{it}" for it in ("todo", "file_search"))
SHELL = "langchain.agents.middleware.shell_tool"


class DryRunMiddleware(AgentMiddleware[Any, Any, Any]):
    """Put it last, so that it sees each call as the other middleware leaves it."""

    def __init__(self, hooks: DryRunHooks) -> None:
        self.hooks = hooks

    def wrap_model_call(self, request: ModelRequest[Any], handler: Callable[[Any], Any]) -> Any:
        self.check(request.tools)
        return handler(request)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[Any], Any]
    ) -> Any:
        self.check(request.tools)
        return await handler(request)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        if self.passes(request):
            return handler(request)
        call = request.tool_call
        decision = self.hooks.decide(call["name"], call["args"], **_describe(request, handler))
        return (
            with_notes(handler(request), [decision])
            if decision.runs
            else _answer(request, decision)
        )

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        if self.passes(request):
            return await handler(request)
        call, options = request.tool_call, await in_thread(lambda: _describe(request, handler))
        decision = await self.hooks.decide_async(call["name"], call["args"], **options)
        if decision.runs:
            return with_notes(await handler(request), [decision])
        return _answer(request, decision)

    def check(self, tools: Sequence[BaseTool | dict[str, Any]]) -> None:
        """Refuses, before the model is called, the tools that would get past."""
        for tool in tools:
            if isinstance(tool, BaseTool):
                if module_of(tool).startswith("deepagents.") and type(self) is DryRunMiddleware:
                    remedy = "Use agent_dryrun.deepagents.create_deep_agent."
                    _adapter.refuse(self.hooks, "a deep agent has subagents and a backend", remedy)
            elif tool.get("type") != "function" and not tool.keys() & {
                "parameters",
                "input_schema",
            }:
                name = tool.get("name") or tool.get("type") or next(iter(tool), "")
                _adapter.ensure_hosted_tool_reads(self.hooks, name)

    def passes(self, request: ToolCallRequest) -> bool:
        """Whether the call needs no decision."""
        return request.tool is not None and module_of(request.tool) in HARMLESS


def tool_node(hooks: DryRunHooks, tools: Sequence[Any], **options: Any) -> ToolNode:
    """A LangGraph `ToolNode` that holds writes."""
    guard = DryRunMiddleware(hooks)
    return ToolNode(
        tools, wrap_tool_call=guard.wrap_tool_call, awrap_tool_call=guard.awrap_tool_call, **options
    )


def functions(tools: Iterable[BaseTool], config: RunnableConfig | None = None) -> dict[str, Tool]:
    """LangChain's `tools` as `Plan.apply` takes them, for a plan that was made elsewhere.

    It leaves out those that would lack something: an injected argument, or the run's `config`.
    """

    def call(tool: BaseTool, arguments: Input) -> Awaitable[Any]:
        tool_call = {"type": "tool_call", "id": "apply", "name": tool.name, "args": arguments}
        return _result_of(tool.ainvoke(tool_call, config))

    return {tool.name: Tool(partial(call, tool)) for tool in tools if _has_all(tool, config)}


def module_of(tool: BaseTool) -> str:
    return str(getattr(getattr(tool, "func", None), "__module__", ""))


def _has_all(tool: BaseTool, config: RunnableConfig | None) -> bool:
    function = getattr(tool, "func", None) or getattr(tool, "coroutine", None)
    types = [get_origin(it) or it for it in get_type_hints(function).values()] if function else []
    if ToolRuntime in types or (config is None and RunnableConfig in types):
        return False
    schema = tool.args_schema
    return not isinstance(schema, type) or get_fields(schema).keys() <= tool.args.keys()


def _describe(request: ToolCallRequest, handler: Handler) -> CallOptions:
    tool, call = request.tool, request.tool_call
    if tool is None:
        return {"invalid": "there is no such tool"}
    if module_of(tool) == SHELL:
        return {"id": call["id"], **_describe_shell(request)}

    def run(arguments: Input) -> Awaitable[Any]:
        # The handler gives the tool its injected arguments.
        return _result_of(handler(request.override(tool_call={**call, "args": arguments})))

    metadata = tool.metadata or {}
    annotations = metadata.get("mcp", {}).get("tool", {}).get("annotations", metadata)
    read_only = annotations.get("read_only_hint", annotations.get("readOnlyHint"))
    invalid = _invalid(tool, call["args"])
    return {"id": call["id"], "read_only": read_only, "invalid": invalid, "tool": Tool(run)}


def _describe_shell(request: ToolCallRequest) -> CallOptions:
    """Its shell lasts from call to call, so that is asked where it is."""
    shell, command = (
        request.state.get("shell_session_resources"),
        request.tool_call["args"].get("command"),
    )
    if not (shell and command and isinstance(shell.policy, HostExecutionPolicy)):
        return {"invalid": "a dry run holds only commands for a shell on this machine"}
    folder, variables = (
        shell.session.execute(it, timeout=30).output for it in ("pwd", "env -0; echo")
    )
    return {
        "cwd": folder.removesuffix("\n"),
        "env": _adapter.read_variables(variables),
        "tool": Tool(acts_as=lambda _: ("Bash", {"command": command})),
    }


def _invalid(tool: BaseTool, arguments: Input) -> str | None:
    """LangChain checks the arguments only as it runs the tool."""
    schema = tool.tool_call_schema
    if isinstance(schema, dict):
        return _adapter.schema_error(schema, arguments)
    try:
        if issubclass(schema, BaseModel):
            schema.model_validate(arguments)
    except ValidationError as error:
        return "; ".join(f"{'.'.join(map(str, it['loc']))}: {it['msg']}" for it in error.errors())
    return None


async def _result_of(pending: Any) -> Any:
    message = await resolve(pending)
    if not isinstance(message, ToolMessage):
        return message
    if message.status == "error":
        raise RuntimeError(message.text)
    # LangChain has made JSON text of any other result than a string.
    try:
        value = json.loads(message.text)
    except ValueError:
        return message.text
    return value if isinstance(value, dict | list) else message.text


def _answer(request: ToolCallRequest, decision: Decision) -> ToolMessage:
    result, call = decision.result, request.tool_call
    text = result if isinstance(result, str) else json.dumps(result, default=str)
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"])


def with_notes(message: Any, decisions: Iterable[Decision]) -> Any:
    """A tool's result, and after it what dryrun has to say."""
    notes = [it.message for it in decisions if it.message]
    if notes and isinstance(message, ToolMessage) and isinstance(message.content, str):
        return message.model_copy(update={"content": "\n".join([message.content, *notes]).strip()})
    return message
