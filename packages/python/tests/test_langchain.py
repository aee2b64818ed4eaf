"""LangChain, LangGraph and deepagents, with LangChain's fake model."""

import asyncio
import shutil
from pathlib import Path
from typing import Annotated

import deepagents
import pytest
from deepagents.backends import (
    CompositeBackend,
    FilesystemBackend,
    LocalShellBackend,
    StateBackend,
    StoreBackend,
)
from deepagents.middleware import FilesystemMiddleware
from langchain.agents import create_agent
from langchain.agents.middleware import ShellToolMiddleware, TodoListMiddleware
from langchain.mcp import MCPAdapter
from langchain.tools import ToolRuntime, tool
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import InjectedToolArg
from langgraph.graph import START, MessagesState, StateGraph

from agent_dryrun import DryRunError, Plan, Tool
from agent_dryrun.deepagents import create_deep_agent
from agent_dryrun.langchain import DryRunMiddleware, functions, tool_node

PROMPT = {"messages": [("user", "Go")]}


class Model(GenericFakeChatModel):
    def bind_tools(self, *_, **__):
        return self


def scripted(*steps):
    """A model that takes a turn for each call, and answers in words for `None` and at the end."""

    def turn(number, step):
        calls = [{"id": f"call{number}", "name": step[0], "args": step[1]}] if step else []
        return AIMessage("" if step else "Done", tool_calls=calls)

    return Model(messages=iter([turn(*it) for it in enumerate([*steps, None])]))


def results(state):
    return [it.text for it in state["messages"] if isinstance(it, ToolMessage)]


@tool
def lookup(name: str) -> str:
    """Finds an address."""
    return f"{name}@example.com"


@tool
def send(to: str) -> dict:
    """Sends an email."""
    Path(to).write_text("sent")
    return {"file": to}


@pytest.mark.parametrize("is_async", [False, True])
def test_an_agents_own_tools_through_to_undo(hooks, heard, files, is_async):
    steps = [("lookup", {"name": "a"}), ("send", {"to": "a"}), ("send", {"to": 1}), ("typo", {})]
    steps += [("write_todos", {"todos": []}), ("send", {"to": "b"})]
    middleware = [TodoListMiddleware(), DryRunMiddleware(hooks)]
    agent = create_agent(scripted(*steps), [lookup, send], middleware=middleware)
    said = results(asyncio.run(agent.ainvoke(PROMPT)) if is_async else agent.invoke(PROMPT))
    assert said[0] == "a@example.com"
    for text, words in zip(
        said[1:], ["Held", "valid string", "no such tool", "todo list", "Held"], strict=True
    ):
        assert words in text
    assert ([str(it) for it in heard], files()) == (
        [f'Would call send with to: "{it}"' for it in "ab"],
        {},
    )

    undo = {"send": Tool(undo=lambda _, result: Path(result["file"]).unlink())}
    applied = hooks.plan().apply(accept=[2], tools=undo)
    assert (applied.complete, files()) == (True, {"b": b"sent"})
    assert (applied.undo().complete, files()) == (True, {})
    assert Plan.load(hooks.plan_path).apply(tools=functions([send])).complete
    assert sorted(files()) == ["a", "b"]


def test_a_graph_with_a_tool_that_takes_injected_arguments(hooks):
    @tool
    def count(runtime: ToolRuntime) -> str:
        """Counts the messages."""
        return f"{len(runtime.state['messages'])} messages"

    graph = StateGraph(MessagesState).add_node("tools", tool_node(hooks, [count]))
    state = (
        graph.add_edge(START, "tools")
        .compile()
        .invoke({"messages": [scripted(("count", {})).invoke("")]})
    )
    assert "Held" in results(state)[0]
    assert hooks.plan().apply().results == {1: "1 messages"}


def test_functions_leaves_out_a_tool_that_would_lack_something():
    @tool
    def count(runtime: ToolRuntime) -> str:
        """Counts."""

    @tool
    def bill(user: Annotated[str, InjectedToolArg]) -> str:
        """Bills."""

    @tool
    def greet(config: RunnableConfig) -> str:
        """Greets."""
        return config["configurable"]["user"]

    tools = [send, count, bill, greet]
    assert list(functions(tools)) == ["send"]
    configured = functions(tools, {"configurable": {"user": "a"}})
    assert (list(configured), asyncio.run(configured["greet"].run({}))) == (["send", "greet"], "a")


def test_mcp_tools_go_by_their_annotations(hooks, files, notes_server):
    async def run():
        async with MCPAdapter({"mcpServers": {"notes": notes_server}}) as adapter:
            model = scripted(("recall", {}), ("save", {}), ("save", {"text": "x"}))
            agent = create_agent(
                model, await adapter.list_tools(), middleware=[DryRunMiddleware(hooks)]
            )
            said = results(await agent.ainvoke(PROMPT))
            assert (said[0], "required" in said[1], files()) == ("recalled", True, {})
            return await (await hooks.plan_async()).apply_async()

    assert (asyncio.run(run()).results, files()) == ({1: "saved"}, {"notes": b"x"})


def test_the_shell_middleware_is_followed_into_its_folder(hooks, project, files):
    (project / "sub").mkdir()
    model = scripted(
        *[("shell", {"command": it}) for it in ["cd sub", "echo x > a", "printenv STAGE >b"]]
    )
    middleware = [ShellToolMiddleware(project, env={"STAGE": "test"}), DryRunMiddleware(hooks)]
    create_agent(model, middleware=middleware).invoke(PROMPT)
    assert ([it.kind for it in hooks.plan().changes], files()) == (["create", "command"], {})
    assert hooks.plan().apply().complete
    assert files() == {"sub/a": b"x\n", "sub/b": b"test\n"}


def test_a_hosted_tool_is_refused_unless_it_searches(hooks):
    def run(hosted):
        create_agent(scripted(), [hosted], middleware=[DryRunMiddleware(hooks)]).invoke(PROMPT)

    run({"type": "web_search_20250305", "name": "web_search"})
    with pytest.raises(DryRunError, match="`mcp`"):
        run({"type": "mcp", "server_url": "unused"})


DEEP_STEPS = [
    ("write_file", {"file_path": "/new/a.txt", "content": "one\n"}),
    ("edit_file", {"file_path": "/new/a.txt", "old_string": "one", "new_string": "two"}),
    ("read_file", {"file_path": "/new/a.txt"}),
    ("edit_file", {"file_path": "/crlf.txt", "old_string": "a\nb", "new_string": "c"}),
    ("edit_file", {"file_path": "/crlf.txt", "old_string": "missing", "new_string": "c"}),
    ("delete", {"file_path": "/old"}),
    ("delete", {"file_path": "/old"}),
    ("read_file", {"file_path": "/old/x"}),
    ("write_file", {"file_path": "/../outside", "content": ""}),
    ("execute", {"command": "cat kept"}),
    ("task", {"description": "Help", "subagent_type": "general-purpose"}),
    ("write_file", {"file_path": "/by-subagent", "content": "x"}),
    ("send", {"to": "email"}),
    None,
    ("execute", {"command": "printenv STAGE | tee stage"}),
]


@pytest.mark.parametrize("is_async", [False, True])
def test_applying_a_deep_agents_plan_gives_what_a_direct_run_gives(hooks, project, files, is_async):
    def run(create, *arguments):
        for path in project.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        (project / "old").mkdir()
        for name, content in {"old/x": b"x", "kept": b"kept", "crlf.txt": b"a\r\nb\r\n"}.items():
            (project / name).write_bytes(content)
        before, backend = files(), LocalShellBackend(project, env={"STAGE": "test"})
        agent = create(*arguments, scripted(*DEEP_STEPS), [send], backend=backend)
        return before, results(
            asyncio.run(agent.ainvoke(PROMPT)) if is_async else agent.invoke(PROMPT)
        )

    _, direct_results = run(deepagents.create_deep_agent)
    direct = files()
    before, said = run(create_deep_agent, hooks)
    assert files() == before
    assert [said[it] for it in (2, 4, 6, 7, 8, 9)] == [
        direct_results[it] for it in (2, 4, 6, 7, 8, 9)
    ]
    assert all("Held and recorded" in said[it] for it in (0, 1, 3, 5, 11))
    assert "+two" in hooks.plan().changes[0].diff
    applied = hooks.plan().apply()
    assert (applied.complete, files()) == (True, direct)
    applied.undo()
    assert files() == before | {"email": b"sent"}


def test_a_deep_agents_own_rules_and_scratch_files_stay_out_of_the_plan(hooks, project):
    backend = CompositeBackend(StateBackend(), {"/disk/": FilesystemBackend(project)})
    rule = deepagents.FilesystemPermission(
        operations=["write"], paths=["/disk/locked"], mode="deny"
    )
    steps = [
        ("write_file", {"file_path": it, "content": ""})
        for it in ["/scratch", "/disk/locked", "/disk/a"]
    ]
    state = create_deep_agent(hooks, scripted(*steps), backend=backend, permissions=[rule]).invoke(
        PROMPT
    )
    assert ([it.subject for it in hooks.plan().changes], list(state["files"])) == (
        ["a"],
        ["/scratch"],
    )


def test_each_way_past_a_deep_agents_hooks_is_refused(hooks, project):
    compiled = {"name": "own", "description": "", "runnable": create_agent(scripted())}
    for options in [
        {"subagents": [compiled]},
        {"backend": StoreBackend(namespace=lambda _: ("a",))},
        {"middleware": [FilesystemMiddleware(backend=FilesystemBackend(project))]},
        {"tools": [{"type": "code_interpreter"}]},
    ]:
        with pytest.raises(DryRunError, match="could not hold"):
            create_deep_agent(hooks, scripted(), **options)
    with pytest.raises(DryRunError, match=r"agent_dryrun\.deepagents"):
        deepagents.create_deep_agent(scripted(), middleware=[DryRunMiddleware(hooks)]).invoke(
            PROMPT
        )
