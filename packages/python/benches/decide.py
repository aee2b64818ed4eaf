"""Times each function of the installed package against starting `true`, in turns."""

import asyncio
import itertools
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable

from agent_dryrun import create_dry_run_hooks, is_write_tool

ROUNDS = 1000


def compare(cases: dict[str, Callable[[], object]], rounds: int = ROUNDS) -> None:
    cases = {"true": lambda: subprocess.run(["true"], check=True), **cases}
    times: dict[str, list[float]] = {name: [] for name in cases}
    # Several in a row, as a program makes them. The first of each block pays for the switch.
    for _, (name, case), _ in itertools.product(range(rounds // 10), cases.items(), range(10)):
        start = time.perf_counter()
        case()
        times[name].append(time.perf_counter() - start)
    for name, taken in times.items():
        median = statistics.median(taken)
        print(
            f"{name:32} {median * 1000:7.3f} ms {median / statistics.median(times['true']):6.2f}x"
        )


def main() -> None:
    hooks, numbers = create_dry_run_hooks(lambda *_: None, reads=["lookup"]), itertools.count()
    loop = asyncio.new_event_loop()
    compare(
        {
            "decide: a read": lambda: hooks.decide("lookup", {"name": "a"}),
            "decide: a shell read": lambda: hooks.decide("Bash", {"command": "ls src | wc -l"}),
            "decide_async: a read": lambda: loop.run_until_complete(
                hooks.decide_async("lookup", {})
            ),
            "is_write_tool": lambda: is_write_tool("Read", {"file_path": "a"}),
            "decide: a held call": lambda: hooks.decide("send", {"number": next(numbers)}),
        }
    )
    start = time.perf_counter()
    plan = hooks.plan()
    loaded = time.perf_counter()
    assert plan
    assert plan.apply(tools={"send": str}, max_actions=ROUNDS).complete
    print(
        f"{ROUNDS} calls: load {loaded - start:.3f} s, apply {time.perf_counter() - loaded:.3f} s"
    )


with tempfile.TemporaryDirectory() as project, tempfile.TemporaryDirectory() as state:
    os.environ["AGENT_DRY_RUN_HOME"] = state
    os.chdir(project)
    main()
