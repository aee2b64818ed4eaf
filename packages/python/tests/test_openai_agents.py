"""The OpenAI Agents SDK, with its fake model."""

import asyncio
import itertools
import subprocess
from pathlib import Path

import agents
import pytest
from agents import Agent, Runner, function_tool, handoff
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseApplyPatchToolCall, ResponseFunctionShellToolCall

from agent_dryrun import DryRunError, Plan, Tool
from agent_dryrun.openai_agents import functions, guard

agents.set_tracing_disabled(True)
NUMBERS = itertools.count()


def scripted(*steps):
    def item(name, arguments):
        number = next(NUMBERS)
        ids = {"id": f"item{number}", "call_id": f"call{number}", "status": "completed"}
        if name == "shell":
            return ResponseFunctionShellToolCall(
                type="shell_call", action={"commands": arguments}, **ids
            )
        if name == "apply_patch":
            return ResponseApplyPatchToolCall(type="apply_patch_call", operation=arguments, **ids)
        return function_call(name, arguments, call_id=ids["call_id"])

    return ScriptedModel([*([item(*it)] for it in steps), [assistant_message("Done")]])


def results(run):
    return [str(it.output) for it in run.new_items if it.type == "tool_call_output_item"]


@function_tool
def lookup(name: str) -> str:
    return f"{name}@example.com"


@function_tool
def send(to: str, text: str = "sent") -> str:
    Path(to).write_text(text)
    return to


def test_an_agents_own_tools_through_to_undo(hooks, heard, files):
    emails = [("send", {"to": it}) for it in [[], "a", "b", "no/folder"]]
    agent = Agent("main", model=scripted(("lookup", {"name": "a"}), *emails), tools=[lookup, send])
    said = results(Runner.run_sync(guard(hooks, agent), "Go"))
    assert (said[0], "could not succeed" in said[1], len(heard), files()) == (
        "a@example.com",
        True,
        3,
        {},
    )
    assert not send.tool_input_guardrails

    undo = {"send": Tool(undo=lambda _, name: Path(name).unlink())}
    applied = hooks.plan().apply(accept=[2], tools=undo)
    assert (applied.complete, files()) == (True, {"b": b"sent"})
    assert (applied.undo().complete, files()) == (True, {})
    later = Plan.load(hooks.plan_path).apply(tools=functions([send]))
    assert (later.done, later.failure.id) == ([1, 2], 3)
    assert "FileNotFoundError" in later.failure.why


@pytest.mark.parametrize("wrap", [lambda it: it, handoff])
def test_handoffs_and_agents_as_tools_are_held(hooks, files, wrap):
    inner = Agent("inner", model=scripted(("send", {"to": "b"})), tools=[send])
    as_tool = guard(hooks, inner).as_tool("ask", "Asks")
    second = Agent(
        "second",
        model=scripted(("send", {"to": "a"}), ("ask", {"input": "Go"})),
        tools=[send, as_tool],
    )
    first = Agent("first", model=scripted(("transfer_to_second", {})), handoffs=[wrap(second)])
    second.handoffs.append(first)
    assert Runner.run_sync(guard(hooks, first), "Go").last_agent.name == "second"
    assert ([it.input["to"] for it in hooks.plan().changes], files()) == (["a", "b"], {})


def test_mcp_tools_go_by_their_annotations(hooks, files, notes_server):
    async def run():
        async with MCPServerStdio(notes_server, client_session_timeout_seconds=60) as server:
            model = scripted(("recall", {}), ("save", {}), ("save", {"text": "x"}))
            said = results(
                await Runner.run(
                    guard(hooks, Agent("main", model=model, mcp_servers=[server])), "Go"
                )
            )
            assert ("recalled" in said[0], "required" in said[1], files()) == (True, True, {})
            return await hooks.plan().apply_async()

    assert (asyncio.run(run()).results, files()) == ({1: "saved"}, {"notes": b"x"})


class Editor:
    def create_file(self, _operation):
        pytest.fail("the real editor was called")

    update_file = delete_file = create_file


def run_shell(request):
    return "".join(subprocess.getoutput(it) for it in request.data.action.commands)


def test_the_shell_and_patches_become_file_actions(hooks, project, files):
    (project / "old").write_text("old")
    model = scripted(
        ("apply_patch", {"type": "create_file", "path": "a", "diff": "+one\n+two\n"}),
        ("apply_patch", {"type": "update_file", "path": "a", "diff": "@@\n one\n-two\n+three\n"}),
        ("apply_patch", {"type": "update_file", "path": "a", "diff": "@@\n-missing\n+x\n"}),
        ("apply_patch", {"type": "create_file", "path": "../outside", "diff": "+x\n"}),
        ("shell", ["cat old", "cp a b"]),
        ("apply_patch", {"type": "delete_file", "path": "old"}),
    )
    tools = [agents.ShellTool(run_shell), agents.ApplyPatchTool(Editor())]
    said = results(
        Runner.run_sync(
            guard(hooks, Agent("main", model=model, tools=tools), workspace=project), "Go"
        )
    )
    assert ["Held" in it for it in said] == [True, True, False, False, True, True]
    assert ("cat old\nold" in said[4], files()) == (True, {"old": b"old"})
    applied = hooks.plan().apply()
    assert files() == {"a": b"one\nthree", "b": b"one\nthree"}
    assert (applied.undo().complete, files()) == (True, {"old": b"old"})


def test_each_way_past_the_hooks_is_refused(hooks):
    guard(hooks, Agent("main", tools=[agents.WebSearchTool()]))
    hosted = agents.HostedMCPTool({"type": "mcp", "server_label": "db", "server_url": "unused"})
    for tool in [
        hosted,
        Agent("inner").as_tool("ask", "Asks"),
        agents.ShellTool(run_shell),
        agents.ShellTool(environment={"type": "container_auto"}),
        agents.LocalShellTool(run_shell),
    ]:
        with pytest.raises(DryRunError, match="could not hold"):
            guard(hooks, Agent("main", handoffs=[Agent("second", tools=[tool])]))
