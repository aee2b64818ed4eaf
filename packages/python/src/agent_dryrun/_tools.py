"""A program's own tools."""

import dataclasses
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from agent_dryrun._core import Message, log
from agent_dryrun._waiting import Wait

Input = dict[str, Any]


class NotMade(Exception):
    """Raised by a tool, this says that the call did nothing, so that it can be made again."""


@dataclass(frozen=True)
class Tool:
    """What dryrun knows of one of your tools. `run` and `undo` may be async."""

    run: Callable[[Input], Any] | None = None
    """Makes a call at apply."""
    _: KW_ONLY
    undo: Callable[[Input, Any], object] | None = None
    """Takes a call back, given its input and, as JSON data, what `run` returned."""
    preview: Callable[[Input], str] | None = None
    """Gives the one line of a call's preview."""
    result: Callable[[Input], Any] | None = None
    """Gives what the model gets for a held call, in the place of dryrun's message."""
    acts_as: Callable[[Input], tuple[str, Mapping[str, Any]]] | None = None
    """Gives the call to Write, Edit, Bash or Read that does the same, as a name and an input."""

    def over(self, other: "Tool | None") -> "Tool":
        """This, with what it lacks taken from `other`."""
        given = {name: value for name, value in vars(self).items() if value is not None}
        return dataclasses.replace(other, **given) if other else self


Table = Mapping[str, Tool | Callable[[Input], Any]]
Tools = Table | Sequence[Table]
"""Tools by name. Several tables add up, and a function is a tool with just `run`."""


def combine(*layers: Tools | None) -> dict[str, Tool]:
    """A later layer outranks an earlier."""
    tools: dict[str, Tool] = {}
    for layer in filter(None, layers):
        if not isinstance(layer, Mapping) and not all(isinstance(it, Mapping) for it in layer):
            raise TypeError("tools must be a dict from names to functions, or a list of those")
        for name, tool in (layer if isinstance(layer, Mapping) else combine(*layer)).items():
            if not isinstance(tool, Tool) and not callable(tool):
                raise TypeError(f"the tool {name} must be a function of its input, or a Tool")
            tools[name] = (tool if isinstance(tool, Tool) else Tool(tool)).over(tools.get(name))
    return tools


def serve(tools: Mapping[str, Tool], request: Message, wait: Wait) -> Message:
    """Makes the call that an apply or an undo asks for."""
    name = request.get("call") or request["undo"]
    function: Any = tools[name].run if "call" in request else tools[name].undo
    arguments = [request["input"]] if "call" in request else [request["input"], request["result"]]
    try:
        return {"result": _as_json(wait(function(*arguments)))}
    except NotMade as error:
        return {"not_made": str(error)}
    except Exception as error:
        log.debug("the tool %s failed", name, exc_info=True)
        return {"error": f"{type(error).__name__}: {error}"}


def _as_json(result: object) -> Any:
    """The call has been made, so no result may be an error."""
    try:
        return json.loads(json.dumps(result, default=_fields_of), parse_constant=str)
    except (TypeError, ValueError):
        return repr(result)


def _fields_of(value: Any) -> object:
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return dataclasses.asdict(value)
    return value.model_dump(mode="json") if hasattr(value, "model_dump") else str(value)
