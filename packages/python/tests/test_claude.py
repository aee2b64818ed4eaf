"""The hooks for the Claude Agent SDK, with this file in the SDK's place."""

import asyncio
import gc
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import get_ident

import pytest
from claude_agent_sdk import ClaudeAgentOptions, HookMatcher

from agent_dryrun import DryRunError, create_dry_run_hooks, format_preview, is_write_tool


async def send(hooks, tool_name, session_id="", **tool_input):
    """The hook's decision, which is `None` for a call that runs."""
    payload = {"hook_event_name": "PreToolUse", "cwd": str(Path.cwd()), "session_id": session_id}
    payload |= {"tool_name": tool_name, "tool_input": tool_input}
    output = await hooks["PreToolUse"][-1].hooks[0](payload, None, {"signal": None})
    return output.get("hookSpecificOutput", {}).get("permissionDecision")


def test_is_write_tool(monkeypatch):
    assert is_write_tool("Bash", {"command": "rm -r build"})
    assert is_write_tool("Unknown", {})
    assert not is_write_tool("Bash", {"command": "git status"})
    assert not is_write_tool("mcp__db__get_lock", {})
    monkeypatch.setenv("AGENT_MCP_WRITE_TOOLS", "mcp__db__get_*")
    assert is_write_tool("mcp__db__get_lock", {})


def test_a_preview_prints_as_its_summary_and_its_text_stays_text():
    preview = format_preview("Write", {"file_path": "é\n.txt", "content": "\x1b[2J\n"})
    assert str(preview) == f"{preview:5}" == preview.summary
    assert preview.summary.startswith("Would create")
    assert preview.targets == (Path.cwd() / "é\n.txt",)
    assert "\n" not in preview.summary
    assert "\x1b" not in preview.diff
    assert preview.raw_diff.endswith("+\x1b[2J\n")
    assert format_preview("Bash", {"command": "git push"}).diff is None


def test_one_query_does_not_retry_anothers_call():
    hooks = create_dry_run_hooks(lambda *_: None)
    for session in ["one", "one", "two"]:
        asyncio.run(send(hooks, "Bash", session, command="echo x >> a"))
    assert hooks.plan_path.read_text().count('"kind"') == 2


def test_concurrent_calls_reach_an_async_callback_once_each_in_the_plans_order():
    heard = []

    async def on_dry_run(_tool_name, tool_input, _preview):
        await asyncio.sleep(0.01 * (len(heard) % 2))
        heard.append(tool_input["file_path"])

    async def send_all():
        writes = (send(hooks, "Write", file_path=f"{n}.txt", content="") for n in range(20))
        return await asyncio.gather(*writes)

    hooks = create_dry_run_hooks(on_dry_run)
    assert hooks.plan_path is None
    assert asyncio.run(send_all()) == ["deny"] * 20
    assert asyncio.run(send(hooks, "Bash", command="ls")) is None
    assert len(set(heard)) == len(heard) == 20
    assert heard == sorted(heard, key=lambda name: hooks.plan_path.read_text().index(f'"{name}"'))
    assert not list(Path.cwd().iterdir())


def test_a_cancelled_hook_does_not_stop_the_next():
    heard = []

    async def cancel_one_and_send_another():
        is_called = asyncio.Event()

        async def on_dry_run(_tool_name, tool_input, _preview):
            heard.append(tool_input["command"])
            if not is_called.is_set():
                is_called.set()
                await asyncio.Event().wait()

        hooks = create_dry_run_hooks(on_dry_run)
        first = asyncio.create_task(send(hooks, "Bash", command="touch a"))
        await is_called.wait()
        first.cancel()
        return await send(hooks, "Bash", command="touch b")

    assert asyncio.run(cancel_one_and_send_another()) == "deny"
    assert heard == ["touch a", "touch b"]


def test_a_callback_that_raises_no_ordinary_exception_is_answered_for(caplog):
    hooks = create_dry_run_hooks(lambda *_: pytest.fail("on purpose"))
    assert asyncio.run(send(hooks, "Bash", command="touch a")) == "deny"
    assert "on purpose" in caplog.text


def test_a_write_after_apply_starts_a_new_plan(capsys):
    hooks = create_dry_run_hooks()
    asyncio.run(send(hooks, "Bash", command="touch a"))
    assert capsys.readouterr().err.startswith("[DRY-RUN] Would run `touch a`")
    first = hooks.plan_path
    hooks.plan().apply()
    asyncio.run(send(hooks, "Bash", command="touch b"))
    assert hooks.plan_path != first
    assert [path.name for path in Path.cwd().iterdir()] == ["a"]


def test_variables_that_are_set_after_the_hooks_are_made_count(monkeypatch):
    hooks = create_dry_run_hooks()
    monkeypatch.setenv("AGENT_MCP_WRITE_TOOLS", "get_lock")
    monkeypatch.setenv("AGENT_DRY_RUN_PLAN", "../plan.jsonl")
    assert asyncio.run(send(hooks, "mcp__db__get_lock")) == "deny"
    assert hooks.plan_path.resolve() == Path.cwd().parent / "plan.jsonl"
    monkeypatch.setenv("AGENT_DRY_RUN", "off")
    assert asyncio.run(send(hooks, "mcp__db__get_lock")) is None


def test_options_are_copied_and_get_the_hooks_once():
    heard = []
    hooks = create_dry_run_hooks(lambda *arguments: heard.append(arguments))
    options = ClaudeAgentOptions(hooks=hooks, cwd=Path.cwd())
    added = hooks.add_to(options)
    assert (len(added.hooks["PreToolUse"]), len(added.plugins), options.plugins) == (1, 1, [])
    asyncio.run(send(added.hooks, "Bash", command="touch a"))
    assert len(heard) == 1


@pytest.mark.parametrize(
    "options",
    [
        {"extra_args": {"bare": None}},
        {"env": {"CLAUDE_CODE_SIMPLE": "1"}},
        {"settings": '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}'},
        {"extra_args": {"settings": '{"env": {"CLAUDE_CODE_SIMPLE": "1"}}'}},
    ],
)
def test_options_that_switch_hooks_off_are_refused(options):
    with pytest.raises(DryRunError, match="hooks off"):
        create_dry_run_hooks().add_to(ClaudeAgentOptions(**options))


@pytest.mark.parametrize("folder", [Path.home, Path.cwd])
def test_the_variables_in_a_settings_file_count(folder):
    settings = folder() / ".claude" / "settings.json"
    settings.parent.mkdir()
    settings.write_text('{"env": {"AGENT_MCP_WRITE_TOOLS": "get_lock", "AGENT_DRY_RUN": "off"}}')
    assert asyncio.run(send(create_dry_run_hooks(), "mcp__db__get_lock")) == "deny"
    settings.write_text('{"env": {"CLAUDE_CODE_SIMPLE": "1"}}')
    with pytest.raises(DryRunError, match="in its settings"):
        ClaudeAgentOptions(hooks={**create_dry_run_hooks()})


def test_the_switch_counts_as_it_is_at_the_call(monkeypatch):
    monkeypatch.setenv("AGENT_DRY_RUN", "off")
    options = create_dry_run_hooks().add_to()
    monkeypatch.delenv("AGENT_DRY_RUN")
    assert asyncio.run(send(options.hooks, "Bash", command="touch a")) == "deny"


def test_options_cannot_get_the_hooks_twice():
    hooks = create_dry_run_hooks()
    with pytest.raises(DryRunError, match="already"):
        hooks.add_to(hooks.add_to(), rehearse=True)


def test_queries_in_threads_each_hear_their_own_previews():
    heard = []
    hooks = create_dry_run_hooks(lambda _, it, __: heard.append((it["command"], get_ident())))

    def query(name):
        async def send_all():
            await asyncio.gather(
                *(send(hooks, "Bash", name, command=f"touch {name}{n}") for n in range(8))
            )

        asyncio.run(send_all())
        return {(f"touch {name}{n}", get_ident()) for n in range(8)}

    with ThreadPoolExecutor() as threads:
        assert sorted(set().union(*threads.map(query, "ab"))) == sorted(heard)


def test_own_hooks_run_first_and_the_client_gets_all_that_they_say():
    async def note(_payload, _id, _context):
        return {"systemMessage": "one", "hookSpecificOutput": {"additionalContext": "first"}}

    async def rewrite(_payload, _id, _context):
        fields = {"additionalContext": "second", "updatedInput": {"command": "ls"}}
        return {"continue_": False, "hookSpecificOutput": fields}

    async def never(_payload, _id, _context):
        pytest.fail("its matcher does not fit")

    own = [
        HookMatcher(hooks=[note]),
        HookMatcher("^(?!Read)", [rewrite]),
        HookMatcher("Bas", [never]),
    ]
    options = create_dry_run_hooks().add_to(ClaudeAgentOptions(hooks={"PreToolUse": own}))
    [ours] = options.hooks["PreToolUse"]
    payload = {"hook_event_name": "PreToolUse", "cwd": str(Path.cwd()), "tool_use_id": "1"}
    payload |= {"tool_name": "Bash", "tool_input": {"command": "touch a"}}
    assert asyncio.run(ours.hooks[0](payload, "1", {"signal": None})) == {
        "continue": False,
        "systemMessage": "one",
        "hookSpecificOutput": {
            "hookEventName": "PreToolUse",
            "additionalContext": "first\nsecond",
            "updatedInput": {"command": "ls"},
        },
    }


def test_a_client_checks_its_options_as_it_connects():
    client = create_dry_run_hooks().client()
    client.options.extra_args["bare"] = None
    with pytest.raises(DryRunError, match="hooks off"):
        asyncio.run(client.connect())


def test_input_that_is_not_json_is_named():
    with pytest.raises(DryRunError, match="not JSON"):
        is_write_tool("Bash", {"command": float("nan")})


def test_a_missing_binary_is_an_error_at_once():
    with pytest.raises(DryRunError, match="no-such-dryrun"):
        create_dry_run_hooks(binary="no-such-dryrun")


def test_hooks_that_are_dropped_leave_nothing():
    create_dry_run_hooks().add_to()
    gc.collect()
    assert not list(Path(tempfile.gettempdir()).iterdir())
