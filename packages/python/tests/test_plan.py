"""Deciding a program's own calls, and reviewing, applying and undoing their plan."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from agent_dryrun import DryRunError, NotMade, Plan, Tool, create_dry_run_hooks


def write(hooks, name, content):
    return hooks.decide("Write", {"file_path": name, "content": content})


def own_servers():
    children = Path(f"/proc/{os.getpid()}/task").glob("*/children")
    pids = [int(pid) for listing in children for pid in listing.read_text().split()]
    return [it for it in pids if b"sdk\0serve" in Path(f"/proc/{it}/cmdline").read_bytes()]


def test_no_sdk_is_imported_unless_it_is_used():
    program = """if True:
        import sys, agent_dryrun
        hooks = agent_dryrun.create_dry_run_hooks()
        hooks.decide("send", {}), repr(hooks), hooks.plan().apply(tools={"send": print})
        sdks = {"agents", "claude_agent_sdk", "langchain", "mcp", "pydantic_ai"}
        sys.exit(str(sdks & sys.modules.keys()) if sdks & sys.modules.keys() else 0)
    """
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_tool_is_held_unless_it_is_known_to_read(hooks, monkeypatch):
    assert hooks.decide("lookup", {}).runs
    assert hooks.decide("fetch", {}, read_only=True).runs
    assert hooks.decide("Bash", {"command": "ls"}).runs
    monkeypatch.setenv("AGENT_MCP_READ_TOOLS", "*")
    for name in ["get_user", "Read", "Task", "mcp__db__list"]:
        assert hooks.decide(name, {}).held
    monkeypatch.setenv("AGENT_MCP_WRITE_TOOLS", "lookup, fetch, shell")
    assert hooks.decide("lookup", {}).held
    assert hooks.decide("fetch", {}, read_only=True).held
    assert hooks.decide("shell", {}, tool=Tool(acts_as=lambda _: ("Bash", {"command": "ls"}))).held
    assert hooks.is_dry_run
    monkeypatch.setenv("AGENT_DRY_RUN", "off")
    assert not hooks.is_dry_run
    assert hooks.decide("send", {}).runs


def test_a_long_argument_does_not_crowd_out_the_others(hooks):
    preview = hooks.decide("send", {"body": "x" * 5000, "to": ["a", "b"], "é": "\x1b"}).preview
    assert preview.summary.startswith('Would call send with body: "xxx')
    assert preview.summary.endswith('…", to: ["a","b"], é: "\\u001b"')


def test_rejecting_one_call_does_not_drop_the_later_ones(hooks, files):
    made = []
    emails = [hooks.decide("email", {"to": to}).preview for to in "ab"]
    hooks.decide("Bash", {"command": "mkdir docs"})
    note = write(hooks, "docs/note", "x").preview
    ticket = hooks.decide("ticket", {"id": 7}).preview
    plan = Plan.load(hooks.plan_path)
    assert [it.kind for it in plan.changes] == ["tool", "tool", "create", "tool"]
    assert (plan.changes[0].input, plan.changes[2].diff) == (
        {"to": "a"},
        note.diff.split("\n", 2)[2],
    )
    assert "not_undoable" in [it.topic for it in plan.concerns]
    assert files() == {}

    tools = dict.fromkeys(["email", "ticket"], lambda it: made.append(it) or len(made))
    accept = [*emails[1].ids, *note.ids, *ticket.ids]
    result = plan.apply(accept=accept, expect=plan.digest, tools=tools)
    assert (result.complete, made) == (True, [{"to": "b"}, {"id": 7}])
    assert (result.results, files()) == ({2: 1, 5: 2}, {"docs/note": b"x"})
    assert plan.apply(accept=accept, tools=tools).run is None
    assert [it.applied for it in Plan.load(plan.path).changes] == [False, True, True, True]

    undone = result.undo()
    assert (undone.complete, undone.not_undone, files(), len(made)) == (False, [2, 5], {}, 2)


def test_a_preview_names_its_plan_since_ids_start_again_after_an_apply(hooks, files):
    first, second = (write(hooks, name, "").preview for name in "ab")
    Plan.load(first.plan_path).apply(accept=first.ids)
    assert write(hooks, "c", "").preview.ids == first.ids
    Plan.load(second.plan_path).apply(accept=second.ids)
    assert (sorted(files()), hooks.plan_path != first.plan_path) == (["a", "b"], True)


def test_a_check_refuses_before_anything_is_changed(hooks, files):
    write(hooks, "a", "x")
    shown = hooks.plan()
    hooks.decide("send", {})
    plan = hooks.plan()
    for code, attempt in [
        ("changed", shown.apply),
        ("changed", lambda: plan.apply(expect=shown.digest, accept=[1])),
        ("cannot_call", plan.apply),
        ("failed", lambda: plan.apply(accept=[1, 9])),
        ("too_many", lambda: plan.apply(accept=[1], max_actions=0)),
    ]:
        with pytest.raises(DryRunError) as refused:
            attempt()
        assert refused.value.code == code
    with pytest.raises(TypeError, match="accepted"):
        plan.apply(accepted=[])
    assert (plan.apply(accept=[]).done, files(), hooks.plan().open) == ([], {}, True)


def test_each_form_of_show_and_the_list_of_plans(hooks):
    write(hooks, "a", "<b>\n")
    plan = hooks.plan()
    assert "+<b>" in plan.show()
    assert "<b>" not in plan.show("stat") + plan.show("html")
    assert plan.show("patch").startswith("diff --git")
    assert "```" in plan.show("markdown")
    assert json.loads(plan.show("json"))["digest"] == plan.digest
    assert Plan.paths_in(".") == [plan.path]
    plan.discard()
    assert Plan.paths_in(".") == []


def test_like_calls_are_two_actions_unless_they_have_one_id(hooks, heard):
    with ThreadPoolExecutor() as threads:
        list(threads.map(lambda n: hooks.decide("add", {"n": n}), [1, 2, 1, 1] * 5))
    assert [it.ids for it in heard] == [(n,) for n in range(1, 21)]
    first = hooks.decide("add", {"n": 3}, id="call").preview
    hooks.decide("add", {"n": 4})
    again = hooks.decide("add", {"n": 3}, id="call").preview
    assert (first.is_retry, again.is_retry, again.ids, len(heard)) == (False, True, first.ids, 22)
    assert "repeats: action" in " ".join(it for c in hooks.plan().changes for it in c.warnings)


def test_a_tool_has_its_own_preview_result_and_undo():
    tickets = {}

    async def open_ticket(it):
        tickets[7] = it["title"]
        return {"number": 7}

    tool = Tool(
        open_ticket,
        preview=lambda it: f"Would open {it['title']}",
        result=lambda _: {"number": 0},
        undo=lambda _, result: tickets.pop(result["number"]),
    )
    hooks = create_dry_run_hooks(tools={"open": tool})
    decision = hooks.decide("open", {"title": "Bug"})
    assert (str(decision.preview), decision.result) == ("Would open Bug", {"number": 0})
    assert "Would open Bug" in hooks.plan().show()
    for _ in range(2):
        assert (hooks.plan().apply().complete, tickets) == (True, {7: "Bug"})
        later = Plan.load(hooks.plan_path)
        assert "undo function" in later.undo().skipped[0].why
        assert (later.undo(tools={"open": tool}).done, tickets) == ([1], {})
    assert later.undo(tools={"open": tool}).run is None


def test_a_tool_that_acts_as_a_read_sees_the_held_content(project):
    tools = {
        "save": Tool(
            acts_as=lambda it: ("Write", {"file_path": it["name"], "content": it["text"]})
        ),
        "load": Tool(acts_as=lambda it: ("Read", {"file_path": it["name"]})),
        "odd": Tool(acts_as=lambda _: ("write", {})),
    }
    os.chdir("..")
    hooks = create_dry_run_hooks(project=project, tools=tools)
    assert hooks.decide("load", {"name": "a"}).runs
    assert hooks.decide("save", {"name": "a", "text": "one"}).preview.targets == (project / "a",)
    hooks.decide("Edit", {"file_path": "a", "old_string": "one", "new_string": "two"})
    assert hooks.decide("load", {"name": "a"}).result == "two"
    assert "can act as Write" in hooks.decide("odd", {}).message
    assert "NOT be recorded" in hooks.decide("save", {}).message
    hooks.plan().apply()
    assert (project / "a").read_text() == "two"


@pytest.mark.parametrize(("error", "is_made_again"), [(TimeoutError, False), (NotMade, True)])
def test_a_call_that_raises_is_made_again_only_if_it_did_nothing(hooks, error, is_made_again):
    calls = []

    def send(_):
        calls.append(1)
        if len(calls) == 1:
            raise error("no line")

    hooks.decide("send", {})
    write(hooks, "a", "")
    plan, tools = hooks.plan(), {"send": send}
    stopped = plan.apply(tools=tools)
    assert (stopped.failure.id, stopped.done) == (1, [])
    assert "no line" in stopped.failure.why
    assert (plan.apply(tools=tools).complete, len(calls)) == (is_made_again, 1 + is_made_again)
    assert (plan.apply(tools=tools, rerun=[1]).complete, len(calls)) == (True, 2)


def test_two_users_call_tools_at_once_and_each_undoes_their_own(files):
    both_are_in, undone = threading.Barrier(2, timeout=20), []

    def apply(user):
        tool = Tool(lambda _: both_are_in.wait(), undo=lambda it, _: undone.append(it["user"]))
        hooks = create_dry_run_hooks(tools={"send": tool})
        write(hooks, f"{user}-before", "")
        hooks.decide("send", {"user": user})
        write(hooks, f"{user}-after", "")
        return hooks.plan().apply()

    with ThreadPoolExecutor() as threads:
        first, second = threads.map(apply, "ab")
    assert (first.complete, second.complete, len(files())) == (True, True, 4)
    assert first.undo().complete
    assert (undone, sorted(files())) == (["a"], ["b-after", "b-before"])


def test_one_plan_that_is_applied_twice_at_once_makes_its_call_once(hooks):
    calls = []

    async def send(_):
        calls.append(1)
        await asyncio.sleep(0.2)

    async def twice():
        await hooks.decide_async("send", {})
        plan = await Plan.load_async(hooks.plan_path)
        return await asyncio.gather(*(plan.apply_async(tools={"send": send}) for _ in range(2)))

    assert (sorted(it.done for it in asyncio.run(twice())), calls) == ([[], [1]], [1])


def test_an_apply_that_is_killed_in_a_call_holds_up_only_its_own_plan(hooks):
    def kill(_):
        for pid in own_servers():
            os.kill(pid, signal.SIGKILL)

    hooks.decide("send", {})
    plan, other = hooks.plan(), create_dry_run_hooks()
    with pytest.raises(DryRunError):
        plan.apply(tools={"send": kill})
    assert write(other, "a", "").held
    assert other.plan().apply().complete
    with pytest.raises(DryRunError, match="resume"):
        plan.apply(tools={"send": pytest.fail})
    assert "may have run" in plan.apply(tools={"send": pytest.fail}, resume=True).skipped[0].why


def test_a_command_gets_the_agents_variables_or_is_refused(hooks, monkeypatch):
    monkeypatch.setenv("OURS", "not the agent's")
    env = {"STAGE": "test", "API_TOKEN": "s3cret"}
    hooks.decide(
        "Bash",
        {"command": "printenv STAGE API_TOKEN; printenv OURS || make -v | head -c0"},
        env=env,
    )
    assert "s3cret" not in hooks.plan_path.read_text()
    plan = Plan.load(hooks.plan_path)
    for wrong, named in [({}, "API_TOKEN, STAGE"), (env | {"STAGE": "live"}, "of STAGE;")]:
        with pytest.raises(DryRunError, match=named):
            plan.apply(env=wrong)
    assert plan.apply(env=env | {"API_TOKEN": "renewed"}).results == {1: "test\nrenewed\n"}


def test_a_variable_that_a_command_names_must_still_be_set(hooks, monkeypatch):
    monkeypatch.setenv("BUILD", "build")
    hooks.decide("Bash", {"command": "rm -rf ./$BUILD/x"})
    monkeypatch.delenv("BUILD")
    with pytest.raises(DryRunError, match="BUILD"):
        hooks.plan().apply(allow_uncounted_deletes=True)


def test_one_process_serves_all_hooks_and_is_started_again(hooks):
    assert hooks.decide("lookup", {}).runs
    [pid] = own_servers()
    assert write(create_dry_run_hooks(), "a", "").held
    assert own_servers() == [pid]
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert write(hooks, "a", "").held


def test_a_process_that_hangs_holds_the_call():
    hooks = create_dry_run_hooks(reads=["lookup"], timeout=0.5)
    assert hooks.decide("lookup", {}).runs
    os.kill(*own_servers(), signal.SIGSTOP)
    assert "no answer in 0.5 s" in hooks.decide("lookup", {}).message
    assert hooks.decide("lookup", {}).runs


@pytest.mark.parametrize(
    ("value", "cause"),
    [(10**21, "64 bits"), (object(), "not JSON"), ("x" * 2**26, "64 MiB")],
    ids=range(3),
)
def test_an_input_that_a_plan_cannot_keep_is_turned_down(hooks, value, cause):
    decision = hooks.decide("send", {"value": value})
    assert (decision.runs, decision.held, hooks.plan_path) == (False, False, None)
    assert cause in decision.message
    assert hooks.decide("lookup", {}).runs


def test_a_cancelled_apply_finishes_its_call_and_starts_no_other(hooks, files):
    hooks.decide("send", {})
    hooks.decide("Bash", {"command": "echo $$ > ran"})
    hooks.decide("send", {})
    made = []

    async def run():
        async def send(_input):
            task.cancel()
            await asyncio.sleep(0.1)
            made.append("sent")

        task = asyncio.create_task(hooks.plan().apply_async(tools={"send": send}))
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(run())
    assert (made, files()) == (["sent"], {})
    assert hooks.plan().apply(tools={"send": made.append}).done == [2, 3]


def test_a_held_file_can_be_read_after_a_command_names_it_and_a_lost_edit_is_reported(hooks, heard):
    write(hooks, "a.js", "one")
    hooks.decide("Bash", {"command": "node a.js"})
    assert hooks.look("a.js").text == "one"
    edit = hooks.decide("Edit", {"file_path": "a.js", "old_string": "one", "new_string": "two"})
    assert (edit.held, len(heard)) == (False, 3)
    assert edit.preview.summary.endswith("so what it will hold is not known (not recorded)")


def test_a_program_outside_the_project_is_no_outside_target(hooks):
    hooks.decide("Bash", {"command": f"{sys.executable} -c 'print(1)'"})
    assert hooks.plan().apply().results == {1: "1\n"}


@pytest.mark.parametrize("command", ["[[ a > b ]]", "(( 2 > 1 ))", r"echo $'\' > b #'"])
def test_a_read_that_sh_would_make_a_write_of_does_not_run(hooks, command):
    assert not hooks.decide("Bash", {"command": command}).runs


def test_each_call_is_undone_by_its_own_tool_and_is_not_marked_as_lasting(hooks):
    undone = []
    for name in "ab":
        hooks.decide(
            "send", {"to": name}, tool=Tool(str, undo=lambda *_, it=name: undone.append(it))
        )
    assert [it.warnings for it in hooks.plan().changes] == [[], []]
    assert (hooks.plan().apply().undo().complete, undone) == (True, ["b", "a"])


def test_mistakes_are_named_before_anything_is_done(hooks):
    hooks.decide("send", {})
    with pytest.raises(TypeError, match=r"must take \(input\)"):
        hooks.plan().apply(tools={"send": lambda to, text: (to, text)})
    with pytest.raises(TypeError, match="flat list of ids"):
        hooks.plan().apply(accept=[[1]])
    hooks.plan().discard()
    assert hooks.plan() is None
