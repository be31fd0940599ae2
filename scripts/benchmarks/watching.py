"""The commands that run for a long time: `top` and the agent."""
import shlex
import time
from typing import Iterator

from benchmarks import inputs
from benchmarks.measure import FERV, Measurement, Row, childrens_seconds, own_seconds, resident_megabytes, started

MINUTES = 5
FLAT_MEGABYTES = 5


def top_seconds(tool: str) -> float:
    with started(*inputs.sqlite(-1)) as target:
        time.sleep(0.2)
        with started(tool, "top", "--stdio", "-F", "999", "-p", str(target.pid)) as viewer:
            time.sleep(20)
            return own_seconds(viewer.pid)


def top() -> Iterator[Row]:
    ferv, perf = top_seconds(FERV), top_seconds("perf")
    yield Row("`top`: CPU time in 20 s", f"{ferv:.2f} s", f"perf {perf:.2f} s", target="perf's", met=ferv <= perf)


def churn() -> Iterator[Row]:
    """A shell starts processes of about 20 ms without pause."""
    script = f"while :; do {shlex.join(inputs.sqlite(10000))}; ls -l /usr/bin | sort; done"
    with started("sh", "-c", script) as shell:
        target = ["-p", str(shell.pid)]
        with started(FERV, "agent", *target, "--dir", "windows") as agent, started(FERV, "top", *target) as viewer:
            time.sleep(60)
            early = [resident_megabytes(process.pid) for process in (agent, viewer)]
            time.sleep(60 * (MINUTES - 1))
            late = [resident_megabytes(process.pid) for process in (agent, viewer)]
            share = 100 * own_seconds(agent.pid) / (childrens_seconds(shell.pid) + own_seconds(shell.pid))
    yield Row("`agent` under process churn: CPU time", f"{share:.2f}% of the target's", target="0.5%", met=share < 0.5)
    for name, first, last in zip(["agent", "top"], early, late):
        yield Row(f"`{name}` under process churn: memory after 1 and {MINUTES} minutes",
                  f"{first:.0f} and {last:.0f} MB", target="flat, 100 MB",
                  met=last < min(first + FLAT_MEGABYTES, 100))


MEASUREMENTS: list[Measurement] = [top, churn]
