"""Asking the `dryrun` binary."""

import json
import os
import subprocess
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import anyio

DEFAULT_TIMEOUT = 30.0


class DryRunError(RuntimeError):
    """dryrun refused, or could not be asked."""


@cache
def shipped_binary() -> Path:
    """The wheel's own binary. One on PATH may be of another version."""
    # `pip install --target` puts it here, and records a place where it is not.
    places = [Path(__file__).parent.parent / "bin" / "dryrun"]
    for wheel in metadata.distributions(name="agent-dryrun"):
        places += [Path(file.locate()) for file in wheel.files or [] if file.name == "dryrun"]
    for place in places:
        if place.is_file():
            return place.resolve()
    raise DryRunError("the dryrun binary is missing: install agent-dryrun again")


@dataclass(frozen=True)
class Core:
    """`dryrun sdk`. Whatever goes wrong with it is a `DryRunError`."""

    binary: str | os.PathLike[str] = field(default_factory=shipped_binary)
    timeout: float = DEFAULT_TIMEOUT

    def ask(self, *words: str, about: object) -> Any:
        try:
            done = subprocess.run(
                [self.binary, "sdk", *words],
                input=_encode(about),
                capture_output=True,
                timeout=self.timeout,
                check=False,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise DryRunError(f"cannot ask dryrun: {error}") from error
        return _answer_of(done)

    async def ask_async(self, *words: str, about: object) -> Any:
        try:
            with anyio.fail_after(self.timeout):
                done = await anyio.run_process(
                    [self.binary, "sdk", *words], input=_encode(about), check=False
                )
        except TimeoutError as error:
            raise DryRunError(f"dryrun gave no answer in {self.timeout:g} s") from error
        except (OSError, anyio.BrokenResourceError) as error:
            raise DryRunError(f"cannot ask dryrun: {error!r}") from error
        return _answer_of(done)


def _encode(about: object) -> bytes:
    try:
        return json.dumps(about, allow_nan=False, ensure_ascii=False).encode(errors="replace")
    except (TypeError, ValueError) as error:
        raise DryRunError(f"the input is not JSON: {error}") from error


def _answer_of(done: "subprocess.CompletedProcess[bytes]") -> Any:
    if done.returncode != 0:
        said = done.stderr.decode(errors="replace").strip().removeprefix("Error: ")
        raise DryRunError(said or f"dryrun ended with status {done.returncode}")
    try:
        return json.loads(done.stdout)
    except ValueError as error:
        raise DryRunError("dryrun's answer is not JSON") from error
