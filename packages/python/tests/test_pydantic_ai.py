"""Pydantic AI and its harness, with its fake model."""

import asyncio
import shutil
from datetime import date
from pathlib import Path

import pytest
from fastmcp.client.transports import StdioTransport
from pydantic import BaseModel
from pydantic_ai import Agent, ModelResponse, RunContext, TextPart, ToolCallPart, ToolOutput
from pydantic_ai.capabilities import LocalWorkspace, NativeTool
from pydantic_ai.mcp import MCPToolset
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.native_tools import CodeExecutionTool
from pydantic_ai_harness.file_system import FileSystem
from pydantic_ai_harness.shell import Shell
from pydantic_ai_harness.sub_agents import SubAgent, SubAgents

from agent_dryrun import DryRunError, Plan, Tool
from agent_dryrun._core import shipped_binary
from agent_dryrun.pydantic_ai import DryRun, functions


def scripted(*steps):
    parts = iter([*(ToolCallPart(*it) for it in steps), TextPart("Done")])
    return FunctionModel(lambda *_: ModelResponse([next(parts)]))


def results(run):
    parts = (part for message in run.all_messages() for part in message.parts)
    return [it.content for it in parts if it.part_kind in ("tool-return", "retry-prompt")]


def lookup(name: str) -> str:
    return f"{name}@example.com"


class Email(BaseModel):
    to: str
    day: date


def send(ctx: RunContext[str], email: Email) -> str:
    Path(email.to).write_text(f"{ctx.deps} {email.day:%A}")
    return email.to


def test_an_agents_own_tools_through_to_undo(hooks, heard, files):
    emails = [("send", {"to": it, "day": "2027-01-04"}) for it in "abc"]
    model = scripted(("lookup", {"name": "a"}), ("send", {"to": 1}), *emails)
    agent = Agent(model, tools=[lookup, send], deps_type=str, capabilities=[DryRun(hooks)])
    said = results(agent.run_sync("Go", deps="Hi"))
    assert (said[0], "Held" in said[4], len(heard), files()) == ("a@example.com", True, 3, {})
    assert str(heard[0]) == 'Would call send with to: "a", day: "2027-01-04"'

    undo = {"send": Tool(undo=lambda _, name: Path(name).unlink())}
    applied = hooks.plan().apply(accept=[2], tools=undo)
    assert (applied.complete, files()) == (True, {"b": b"Hi Monday"})
    assert (applied.undo().complete, files()) == (True, {})
    Plan.load(hooks.plan_path).apply(accept=[3], tools=asyncio.run(functions(agent, deps="Later")))
    assert files() == {"c": b"Later Monday"}


def test_mcp_tools_go_by_their_annotations(hooks, files, notes_server):
    async def run():
        model, toolset = (
            scripted(("recall", {}), ("save", {"text": 1}), ("save", {"text": "x"})),
            MCPToolset(StdioTransport(**notes_server)),
        )
        said = results(
            await Agent(model, toolsets=[toolset], capabilities=[DryRun(hooks)]).run("Go")
        )
        assert (said[0], files()) == ("recalled", {})
        return await hooks.plan().apply_async()

    assert (asyncio.run(run()).results, files()) == ({1: "saved"}, {"notes": b"x"})


def test_held_calls_behind_the_proxy_do_not_end_the_run(files, notes_server, tmp_path):
    words = ["mcp", "--", notes_server["command"], *notes_server["args"]]
    proxy = StdioTransport(str(shipped_binary()), words, env={"HOME": str(tmp_path)})
    model = scripted(*[("save", {"text": it}) for it in "abc"])
    said = results(Agent(model, toolsets=[MCPToolset(proxy)]).run_sync("Go"))
    assert (["Held" in it for it in said], files()) == ([True] * 3, {})


HARNESS_STEPS = [
    ("create_directory", {"path": "new"}),
    ("write_file", {"path": "new/a.txt", "content": "one\n"}),
    ("edit_file", {"path": "new/a.txt", "old_text": "one", "new_text": "two"}),
    ("read_file", {"path": "new/a.txt"}),
    ("list_directory", {"path": "new"}),
    ("edit_file", {"path": "crlf.txt", "old_text": "a", "new_text": "c"}),
    ("write_file", {"path": ".env", "content": "protected"}),
    ("run_command", {"command": "cat kept"}),
    ("run_command", {"command": "rm kept"}),
    ("run_command", {"command": "printenv STAGE | tee stage"}),
]


def test_applying_the_harness_plan_gives_what_a_direct_run_gives(hooks, project, files):
    def run(*more):
        for path in project.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        for name, content in {"kept": b"kept", "crlf.txt": b"a\r\nb\r\n"}.items():
            (project / name).write_bytes(content)
        capabilities = [LocalWorkspace(project), FileSystem(), Shell(env={"STAGE": "test"}), *more]
        return files(), results(
            Agent(scripted(*HARNESS_STEPS), capabilities=capabilities).run_sync("Go")
        )

    _, direct_results = run()
    direct = files()
    before, said = run(DryRun(hooks))
    assert files() == before
    assert [said[it] for it in (3, 4, 6, 7, 8)] == [direct_results[it] for it in (3, 4, 6, 7, 8)]
    assert all("Held and recorded" in said[it] for it in (0, 1, 2, 5, 9))
    assert [it.kind for it in hooks.plan().changes] == ["create", "modify", "command"]
    applied = hooks.plan().apply()
    assert (applied.complete, files()) == (True, direct)
    applied.undo()
    assert files() == before


def test_a_command_for_the_background_leaves_no_files(hooks, project):
    steps = [("start_command", {"command": it}) for it in ["ls", "make"]]
    model = scripted(*steps, ("check_command", {"command_id": "1"}))
    Agent(model, capabilities=[Shell(working_dir=project), DryRun(hooks)]).run_sync("Go")
    assert (hooks.plan(), list(project.iterdir())) == (None, [])


def test_each_call_is_applied_with_the_deps_of_its_own_run(hooks, files):
    for name in "ab":
        model = scripted(("send", {"to": name, "day": "2027-01-04"}))
        Agent(model, tools=[send], capabilities=[DryRun(hooks)]).run_sync("Go", deps=name.upper())
    hooks.plan().apply()
    assert files() == {"a": b"A Monday", "b": b"B Monday"}


def test_functions_has_the_programs_tools_and_not_the_harnesss():
    agent = Agent(scripted(), tools=[send], capabilities=[FileSystem(), Shell()])
    assert list(asyncio.run(functions(agent))) == ["send"]


def test_a_subagent_that_shares_the_capability_is_held(hooks, files):
    email = ("send", {"to": "a", "day": "2027-01-04"})
    helper = SubAgent(Agent(scripted(email), name="helper", description="Helps", tools=[send]))
    team = SubAgents(agents=[helper], shared_capabilities=[DryRun(hooks)])
    model = scripted(("delegate_task", {"agent_name": "helper", "task": "Go"}))
    Agent(model, capabilities=[team, DryRun(hooks)]).run_sync("Go")
    assert ([it.subject for it in hooks.plan().changes], files()) == (["send"], {})


def test_each_way_past_the_hooks_is_refused(hooks, project, files):
    def publish(text: str) -> None:
        Path("published").write_text(text)

    helper = SubAgent(Agent(scripted(), name="helper", description="Helps"))
    for options, capabilities, for_run in [
        ({"output_type": [str, ToolOutput(publish)]}, [], {}),
        ({}, [], {"output_type": publish}),
        ({}, [NativeTool(CodeExecutionTool())], {}),
        ({}, [SubAgents(agents=[helper])], {}),
        ({}, [Shell(working_dir=project, persist_cwd=True)], {}),
    ]:
        model = scripted(("final_result", {"text": "x"}))
        agent = Agent(model, capabilities=[*capabilities, DryRun(hooks)], **options)
        with pytest.raises(DryRunError, match="could not hold"):
            agent.run_sync("Go", **for_run)
    assert files() == {}
