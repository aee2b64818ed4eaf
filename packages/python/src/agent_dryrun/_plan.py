"""A plan: reviewing it, applying it and taking that back."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypedDict

from typing_extensions import Unpack

from agent_dryrun._core import Core, DryRunError, StrPath, shipped_binary
from agent_dryrun._outcome import Applied, Outcome, read_outcome
from agent_dryrun._tools import Caller, Tool, Tools, combine
from agent_dryrun._waiting import Waiter, in_thread, to_its_end

Kind = Literal["create", "modify", "delete", "move", "command", "git", "tool"]
Form = Literal["text", "stat", "json", "patch", "markdown", "html"]


@dataclass(frozen=True)
class Change:
    """One row of a review. Its strings are safe to print, but need escaping in a page."""

    ids: list[int]
    """Its actions, for `accept`."""
    kind: Kind | None
    """`None` for a file that ends up as it was."""
    subject: str
    """Its path, the start of its command, or its tool's name."""
    summary: str
    """One line to put beside a tick box."""
    diff: str | None
    text: str | None
    """All of a command, a tool's input, or git's commits."""
    input: Any
    """A tool call's arguments, as the agent gave them."""
    reasons: list[str]
    warnings: list[str]
    applied: bool


@dataclass(frozen=True)
class Concern:
    """Something that deserves a look before the rest."""

    topic: str
    headline: str
    instances: list[str]


class ApplyOptions(TypedDict, total=False):
    accept: Iterable[int] | None
    """Just these actions, also those that come after one which is left out. By default, all."""
    expect: str | None
    """The digest that the person was shown. A plan with another is refused."""
    tools: Tools | None
    """The functions that make the calls to your own tools."""
    mcp_servers: Mapping[str, Any] | StrPath | None
    """The MCP servers of the Claude Agent SDK's options."""
    env: Mapping[str, str] | None
    """The variables that the agent was given."""
    max_actions: int | None
    allow_outside: bool
    allow_uncounted_deletes: bool
    resume: bool
    """Whether to take up an apply that was cut off."""
    rerun: Iterable[int]
    """Commands and tool calls to run although they may have run before."""


@dataclass(frozen=True)
class Plan:
    """A plan as it was when it was loaded, which is all that `apply` carries out."""

    id: str
    path: Path
    project: Path
    digest: str
    open: bool
    """Whether it still takes calls. The first apply ends that."""
    changes: list[Change] = field(repr=False)
    concerns: list[Concern] = field(repr=False)
    _core: Core = field(repr=False, compare=False)
    _known: ApplyOptions = field(repr=False, compare=False)
    _seen: Mapping[int, tuple[str, Tool]] = field(repr=False, compare=False)

    @staticmethod
    def load(
        path: StrPath | None, *, project: StrPath | None = None, binary: StrPath | None = None
    ) -> "Plan":
        """Reads a plan's file or exported folder. `project` is another checkout to apply it in."""
        if path is None:
            raise DryRunError("there is no plan: nothing was held", "no_plan")
        return load(Core(binary or shipped_binary()), path, project, {}, {})

    @staticmethod
    async def load_async(
        path: StrPath | None, *, project: StrPath | None = None, binary: StrPath | None = None
    ) -> "Plan":
        return await in_thread(lambda: Plan.load(path, project=project, binary=binary))

    @staticmethod
    def paths_in(project: StrPath = ".") -> list[Path]:
        """The files of a project's plans, the newest first."""
        return [Path(it) for it in Core().ask("plans", os.fspath(project))]

    def show(self, form: Form = "text") -> str:
        """The plan in one of the forms of `dryrun show`."""
        return str(self._core.ask("show", [self._place, form]))

    async def show_async(self, form: Form = "text") -> str:
        return await in_thread(lambda: self.show(form))

    def apply(self, **options: Unpack[ApplyOptions]) -> Applied:
        """Carries the actions out, in order. What is done already is not done again.

        A `DryRunError` from a check means that nothing was changed.
        """
        return self._apply(options, Waiter())

    async def apply_async(self, **options: Unpack[ApplyOptions]) -> Applied:
        """Async tools run in this event loop, and the others on a thread.

        If it is cancelled, the command or call that is under way ends, and no other starts.
        """
        return await to_its_end(lambda waiter: self._apply(options, waiter))

    def undo(self, *, tools: Tools | None = None, rerun: Iterable[int] = ()) -> Outcome:
        """Takes back this plan's last apply that is not undone yet."""
        return self._run("undo", {"rerun": list(rerun)}, tools, Waiter())

    async def undo_async(self, *, tools: Tools | None = None, rerun: Iterable[int] = ()) -> Outcome:
        return await to_its_end(lambda it: self._run("undo", {"rerun": list(rerun)}, tools, it))

    def discard(self) -> None:
        """Removes the plan's file."""
        self._core.ask("discard", self._place)

    @property
    def _place(self) -> dict[str, str]:
        return {"path": str(self.path), "project": str(self.project)}

    def _apply(self, options: ApplyOptions, waiter: Waiter) -> Applied:
        if unknown := options.keys() - ApplyOptions.__annotations__.keys():
            raise TypeError(f"apply has no option {', '.join(sorted(unknown))}")
        choices: dict[str, Any] = {"loaded": self.digest, **options}
        choices["env"] = {**(self._known.get("env") or {}), **(options.get("env") or {})}
        for name in ("accept", "rerun"):
            if choices.get(name) is not None:
                choices[name] = list(choices[name])
                if not all(type(it) is int and it >= 0 for it in choices[name]):
                    raise TypeError(f"{name} must be a flat list of ids, not {options.get(name)!r}")
        tools = choices.pop("tools", None)
        if servers := choices.pop("mcp_servers", None) or self._known.get("mcp_servers"):
            from agent_dryrun._claude.servers import Servers

            called = [change.subject for change in self.changes if change.kind == "tool"]
            tools = combine(Servers(servers).functions(called), tools)
            choices["mcp_config"] = Servers(servers).config()
        outcome = self._run("apply", choices, tools, waiter)

        def undo(waiter: Waiter) -> Outcome:
            if outcome.run is None:
                return outcome
            return self._run("undo", {"of_run": outcome.run}, tools, waiter)

        return Applied(**vars(outcome), _undo=undo)

    def _run(
        self, verb: str, choices: dict[str, Any], given: Tools | None, waiter: Waiter
    ) -> Outcome:
        caller = Caller(combine(self._known.get("tools"), given), self._seen, waiter)
        choices |= {"callable": caller.names_with("run"), "reversible": caller.names_with("undo")}
        return read_outcome(self._core.run(verb, [self._place, choices], caller.serve))


def load(
    core: Core,
    path: StrPath,
    project: StrPath | None,
    known: ApplyOptions,
    seen: Mapping[int, tuple[str, Tool]],
) -> Plan:
    """`known` and `seen` have the tools, servers and variables that its hooks have met."""
    wire = core.ask("load", {"path": os.fspath(path), "project": project and os.fspath(project)})
    fields = {
        "path": Path(wire["path"]),
        "project": Path(wire["project"]),
        "changes": [Change(**it) for it in wire["changes"]],
        "concerns": [Concern(**it) for it in wire["concerns"]],
    }
    return Plan(**{**wire, **fields}, _core=core, _known=known, _seen=seen)
