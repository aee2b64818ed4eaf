"""The hooks: a call in, a decision out."""

import math
import os
import secrets
import shutil
import threading
from collections import UserDict, defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Callable, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypedDict, cast

from typing_extensions import Unpack

from agent_dryrun._callback import Callback, OnDryRun, print_preview
from agent_dryrun._core import DEFAULT_TIMEOUT, Core, DryRunError, StrPath, log, shipped_binary
from agent_dryrun._decision import Decision, HeldPath, failed
from agent_dryrun._plan import ApplyOptions, Plan, load
from agent_dryrun._preview import Preview, read_preview
from agent_dryrun._tools import Input, Tool, Tools, combine
from agent_dryrun._waiting import in_thread, wait_in_loop

if TYPE_CHECKING:
    from claude_agent_sdk import ClaudeAgentOptions, ClaudeSDKClient, Message

    from agent_dryrun._claude import ClaudeHooks

    HookTable = dict[Any, Any]
else:
    # A real dict would be read as empty by code that does not call its methods.
    HookTable = UserDict

__all__ = ["DryRunHooks", "OnDryRun", "create_dry_run_hooks"]


def create_dry_run_hooks(
    on_dry_run: OnDryRun | None = None,
    *,
    project: StrPath | None = None,
    reads: Iterable[str] = (),
    tools: Tools | None = None,
    timeout: float = DEFAULT_TIMEOUT,
    binary: StrPath | None = None,
) -> "DryRunHooks":
    """Hooks that hold every write, and hand its tool name, input and preview to `on_dry_run`.

    The callback is called once for each held call, in order, and may be async. If it fails, the
    call is held all the same. Without one, previews go to stderr.

    `project` is the agent's folder, by default the current one. `reads` names the tools that only
    read. `tools` says how others are previewed, made and taken back. `timeout` is how many seconds
    dryrun gets for one call, and an async callback for one preview. `binary` is a `dryrun` of this
    version to use in place of the wheel's.
    """
    if on_dry_run is not None and not callable(on_dry_run):
        raise TypeError(f"on_dry_run must be callable, not {type(on_dry_run).__name__}")
    names = list(reads)
    if isinstance(reads, str) or not all(isinstance(it, str) for it in names):
        raise TypeError(f"reads must be a list of names, not {reads!r}")
    if not isinstance(timeout, int | float) or not 0 < timeout < math.inf:
        raise ValueError(f"timeout must be a number of seconds above 0, not {timeout!r}")
    if project is not None and not Path(project).is_dir():
        raise DryRunError(f"the project {project} is not a folder")
    if binary and not (binary := shutil.which(given := binary)):
        raise DryRunError(f"cannot start dryrun: {given} is not a program")
    core = Core(Path(binary).absolute() if binary else shipped_binary(), timeout)
    callback = Callback(print_preview if on_dry_run is None else on_dry_run, timeout)
    return DryRunHooks(core, callback, project, names, combine(tools))


class CallOptions(TypedDict, total=False):
    id: str | None
    """The model's id for the call. With the same id and input, a call is a retry."""
    read_only: bool | None
    """Whether the tool is annotated as one that only reads."""
    invalid: str | None
    """Why the tool would refuse this input, which then stays out of the plan."""
    tool: Tool | None
    """What a framework knows of the tool. The hooks' own `tools` outrank it."""
    cwd: StrPath | None
    """Where the call is made, if not in the project's folder."""
    env: Mapping[str, str] | None
    """All the variables of a command, if it does not have this process's."""


class DryRunHooks(HookTable):
    """Decides which calls run, and records the others in one plan of its own."""

    def __init__(
        self,
        core: Core,
        callback: Callback,
        project: StrPath | None,
        reads: list[str],
        tools: dict[str, Tool],
    ) -> None:
        self.project, self.reads = Path(project or ".").resolve(), tuple(reads)
        self._core, self._callback, self._tools = core, callback, tools
        self._has_named_project = project is not None
        conversation = secrets.token_hex()
        self._setup = {"conversation": conversation, "project": str(self.project), "reads": reads}
        self._plan_path: Path | None = None
        self._seen_tools: defaultdict[Path, dict[int, tuple[str, Tool]]] = defaultdict(dict)
        self._seen_env: dict[str, str] = {}
        self._asking, self._last_delivery = threading.Lock(), threading.Event()
        self._last_delivery.set()

    @property
    def is_dry_run(self) -> bool:
        """Whether writes are held. `AGENT_DRY_RUN=off` and `dryrun off` make it false."""
        return self._core.ask("is_dry_run", self._setup) is not False

    @property
    def plan_path(self) -> Path | None:
        """The plan of the latest write, for `Plan.load`. `None` before the first."""
        return (self._claude.plan_path if self._has_claude else None) or self._plan_path

    def plan(self) -> Plan | None:
        """That plan, which knows the tools, servers and variables that these hooks have seen."""
        known: ApplyOptions = {"tools": self._tools}
        known["env"] = self._seen_env | (self._claude.variables if self._has_claude else {})
        known["mcp_servers"] = self._claude.servers if self._has_claude else None
        path = self.plan_path
        if not (path and path.exists()):
            return None
        return load(self._core, path, None, known, self._seen_tools[path])

    async def plan_async(self) -> Plan | None:
        return await in_thread(self.plan)

    def decide(
        self, tool_name: str, tool_input: Mapping[str, Any], **options: Unpack[CallOptions]
    ) -> Decision:
        """Decides one call. A write is recorded, and handed to the callback, before this returns.

        It raises nothing: whatever goes wrong, the call does not run.
        """
        return self._decide(tool_name, tool_input, options, self._callback.call)

    async def decide_async(
        self, tool_name: str, tool_input: Mapping[str, Any], **options: Unpack[CallOptions]
    ) -> Decision:
        """The callback runs in this event loop."""

        def deliver(name: str, arguments: Input, preview: Preview) -> None:
            wait_in_loop(self._callback.call_async(name, arguments, preview))

        return await in_thread(lambda: self._decide(tool_name, tool_input, options, deliver))

    def look(self, path: StrPath) -> HeldPath | None:
        """What the plan makes of a path. `None` where the disk has the answer."""
        held = self._core.ask("look", [self._setup, os.fspath(path)])
        return None if held is None else HeldPath(**held)

    def query(
        self,
        *,
        prompt: str | AsyncIterable[dict[str, Any]],
        options: "ClaudeAgentOptions | None" = None,
        rehearse: bool = False,
    ) -> "AsyncIterator[Message]":
        """The Claude Agent SDK's `query`, as a dry run.

        With `rehearse`, the agent really works, on a copy-on-write view of the project.
        """
        return self._claude.query(prompt, options, rehearse)

    def client(
        self, options: "ClaudeAgentOptions | None" = None, *, rehearse: bool = False
    ) -> "ClaudeSDKClient":
        """A `ClaudeSDKClient`, which adds these hooks to its options as it connects."""
        return self._claude.client(options, rehearse)

    def add_to(
        self, options: "ClaudeAgentOptions | None" = None, *, rehearse: bool = False
    ) -> "ClaudeAgentOptions":
        """A copy of `options` with these hooks. Prefer `query` and `client`."""
        return self._claude.add_to(options, rehearse=rehearse, obeys_permissions=False)

    def _decide(
        self,
        name: str,
        arguments: Mapping[str, Any],
        options: CallOptions,
        deliver: Callable[[str, Input, Preview], None],
    ) -> Decision:
        try:
            if not isinstance(arguments, Mapping):
                raise TypeError(f"a tool's input must be a dict, not {type(arguments).__name__}")
            arguments, offered = dict(arguments), options.get("tool")
            tool = self._tools[name].over(offered) if name in self._tools else offered
            call = _describe(name, arguments, tool, options)
            with self._asking:
                reply = self._core.ask("decide", [self._setup, call])
                if reply["runs"] is True:
                    return Decision(runs=True, message=reply["message"])
                preview = read_preview(reply["preview"]) if reply.get("preview") else None
                self._remember(name, options, preview)
                turn, done = self._last_delivery, threading.Event()
                self._last_delivery = done
            try:
                turn.wait(self._core.timeout)
                if preview and reply["is_news"]:
                    deliver(name, arguments, preview)
            finally:
                done.set()
            held, message = reply["held"], reply["message"]
            result = tool.result(arguments) if held and tool and tool.result else message
            return Decision(False, held, message, preview, result)
        except Exception as error:  # doubt holds
            log.error("dryrun failed on a call to %s: %r", name, error)
            return Decision(runs=False, message=failed(error), result=failed(error))

    def _remember(self, name: str, options: CallOptions, preview: Preview | None) -> None:
        self._seen_env.update(options.get("env") or {})
        if preview and preview.plan_path:
            self._plan_path = preview.plan_path
            if (tool := options.get("tool")) and not preview.is_retry:
                self._seen_tools[preview.plan_path] |= dict.fromkeys(preview.ids, (name, tool))
            if self._has_claude:
                self._claude.forget_plan()

    @property
    def _has_claude(self) -> bool:
        return "_claude" in vars(self)

    @cached_property
    def _claude(self) -> "ClaudeHooks":
        from agent_dryrun._claude import ClaudeHooks

        folder = self.project if self._has_named_project else None
        # Of two threads that come here together, both get the first one's.
        made = ClaudeHooks(self._core, self._callback, self._setup, folder)
        return cast("ClaudeHooks", vars(self).setdefault("_claude", made))

    # As the value of the SDK's `hooks` option, these are a table from events to matchers.

    @property
    def data(self) -> dict[Any, Any]:
        return self._claude.alone

    def __or__(self, other: Any) -> Any:
        return {**self, **other}

    def __ror__(self, other: Any) -> Any:
        return {**other, **self}

    def copy(self) -> dict[Any, Any]:
        return {**self}

    def __deepcopy__(self, _: object) -> "DryRunHooks":
        return self

    def __bool__(self) -> bool:
        return True

    def __eq__(self, other: object) -> bool:
        return self is other

    def __repr__(self) -> str:
        return f"DryRunHooks(project={str(self.project)!r})"


def _describe(name: str, arguments: Input, tool: Tool | None, options: CallOptions) -> Input:
    call: Input = {"tool": name, "input": arguments}
    call |= {key: options.get(key) for key in ("id", "read_only", "invalid") if key in options}
    if cwd := options.get("cwd"):
        call["folder"] = os.fspath(cwd)
    if (env := options.get("env")) is not None:
        call |= {"variables": dict(env), "has_only_variables": True}
    if tool and not options.get("invalid"):
        call["summary"] = tool.preview and tool.preview(arguments)
        call["is_reversible"] = tool.undo is not None
        call["acts_as"] = tool.acts_as and tool.acts_as(arguments)
    return call
