"""Stacks walked in the kernel, which root gets by default, beside those walked from copies."""
import contextlib
import dataclasses
import glob
import json
import os
import pathlib
import re
import shutil
import statistics
import subprocess
import sys
import time
from typing import Iterator

from benchmarks import inputs, loads
from benchmarks.measure import FERV, Loss, Measurement, Row, install, own_seconds, run, started
from benchmarks.serving import SCALE

COPY = ["--unwind", "copy"]
WAYS: list[list[str]] = [[], COPY]
DEPTH = 700
WARM_SECONDS = 1
WINDOW_SECONDS = 10
LATE_SECONDS = 0.5


def stack_counts(path: str) -> dict[str, int]:
    text = subprocess.run([FERV, "report", "--json", "-i", path], check=True, capture_output=True).stdout
    counts: dict[str, int] = json.loads(text)["stacks"]
    return counts


def whole_percent(way: list[str], command: list[str]) -> float:
    run(FERV, "run", *way, "-o", "busy.data", "--", *command)
    counts = stack_counts("busy.data")
    return 100 - 100 * counts["cut"] / sum(counts.values())


def unwind_busy() -> Iterator[Row]:
    install("loads")
    for name, command in [("x264", loads.x264()), ("libvpx", loads.libvpx()), ("`rustc -O`", loads.rustc()),
                          ("Chromium", loads.chromium())]:
        ours, copied = (whole_percent(way, command) for way in WAYS)
        yield Row(f"whole stacks of {name} under `run`", f"{ours:.2f}%", f"copies {copied:.2f}%", target="99.5%",
                  met=ours >= 99.5)


def right_percent(way: list[str]) -> float:
    """Of the samples in a leaf, those that have every frame from there to the program's entry."""
    run(FERV, "record", "-g", *way, "-o", "deep.data", inputs.program("towering.c"), "300", "5000")
    text = subprocess.run([FERV, "script", "-i", "deep.data", "-F", "time,ip,sym"], check=True, text=True,
                          capture_output=True).stdout
    samples = [(float(head.strip(" :")), [line.split()[1] for line in lines])
               for head, *lines in map(str.splitlines, text.strip().split("\n\n"))]
    verdicts = []
    for when, names in samples:
        for side in ["left", "right"]:
            if f"{side}_leaf" in names and when > samples[0][0] + WARM_SECONDS:
                callers = names[names.index(f"{side}_leaf") + 1:]
                verdicts.append(callers[:DEPTH + 2] == ["descend"] * DEPTH + [side, "main"] and names[-1] == "_start")
    return 100 * statistics.mean(verdicts)


def unwind_deep() -> Iterator[Row]:
    ours, copied = map(right_percent, WAYS)
    yield Row("700 frames in 300 KB, the outer caller changing every 0.3 ms: whole and right", f"{ours:.2f}%",
              f"copies {copied:.2f}%", target="99.9%", met=ours >= 99.9)


def microseconds_a_sample(way: list[str]) -> float:
    """Over 5 s in the middle of a recording, whose samples are spread evenly over the target's CPU time."""
    with started(*inputs.sqlite(-1)) as target:
        time.sleep(0.2)
        with started(FERV, "record", "-g", *way, "-F", "9000", "-o", "cost.data", "-p", str(target.pid)) as ferv:
            marks = []
            for pause in [0, 2 * WARM_SECONDS, 5]:
                time.sleep(pause)
                marks.append((own_seconds(ferv.pid), own_seconds(target.pid)))
            ferv.terminate()
            ferv.wait()
    (_, first), (own_warm, warm), (own_last, last) = marks
    samples = sum(stack_counts("cost.data").values()) * (last - warm) / (last - first)
    return 1e6 * (own_last - own_warm) / samples


def unwind_cost() -> Iterator[Row]:
    turns = [[microseconds_a_sample(way) for way in WAYS] for _ in range(3)]
    ours, copied = (statistics.median(costs) for costs in zip(*turns))
    yield Row("own CPU time for a sample of sqlite3 at 9 kHz", f"{ours:.2f} µs", f"copies {copied:.2f} µs",
              f"{copied / ours:.1f} times as cheap", "1.5 µs", ours <= 1.5)


def unwind_slowdown() -> Iterator[Row]:
    """The program times itself. The two ways go first by turns."""
    def seconds(*recorder: str) -> float:
        return float(subprocess.check_output([*recorder, inputs.program("steady.c")], stderr=subprocess.DEVNULL))

    def turn(order: int) -> list[float]:
        bare = seconds()
        return [seconds(FERV, "record", "-q", "-g", *way, "-F", "10000", "-o", "slow.data") / bare - 1
                for way in WAYS[::order]][::order]

    ours, copied = map(Loss, zip(*(turn((-1) ** number) for number in range(max(3, round(41 * SCALE))))))
    yield Row("slowdown under `record -g` at 10 kHz", str(ours), f"copies {copied}", target="that of copies",
              met=ours.percent <= copied.percent)


def megabytes_with_kernels(pid: int) -> float:
    """The peak of what is resident, with all of each ring and BPF object, whether or not its mapping is resident."""
    folder = pathlib.Path(f"/proc/{pid}")
    total = 1024 * int(re.findall(r"VmHWM:\s+(\d+)", (folder / "status").read_text())[0])
    for kind, size, resident in re.findall(r"anon_inode:(\[perf_event\]|bpf-map)\nSize: +(\d+).*?\nRss: +(\d+)",
                                           (folder / "smaps").read_text(), re.DOTALL):
        total += 1024 * ((0 if kind == "bpf-map" else int(size)) - int(resident))
    objects = {}
    for path in folder.glob("fdinfo/*"):
        with contextlib.suppress(FileNotFoundError):
            for size, name in re.findall(r"memlock:\s+(\d+).*?((?:map|prog)_id:\s+\d+)", path.read_text(), re.DOTALL):
                objects[name] = int(size)
    return (total + sum(objects.values())) / 1e6


@dataclasses.dataclass
class AgentCost:
    percent: float  # of the targets' CPU time, after the first window
    megabytes: float
    delay: float  # the longest from a window's end to its file

    def __str__(self) -> str:
        return f"{self.megabytes:.0f} MB, windows within {self.delay:.2f} s"


def agent_cost(launcher: list[str], way: list[str], commands: list[list[str]]) -> AgentCost:
    shutil.rmtree("turned", ignore_errors=True)
    windows = max(2, round(6 * SCALE))
    with contextlib.ExitStack() as stack:
        targets = [stack.enter_context(started(*command)).pid for command in commands]
        time.sleep(0.2)
        start = time.time()
        agent = stack.enter_context(started(*launcher, FERV, "agent", *way, "--dir", "turned",
                                            "-p", ",".join(map(str, targets))))
        marks = []
        for pause in [1.5 * WINDOW_SECONDS, windows * WINDOW_SECONDS]:
            time.sleep(pause)
            if agent.poll() is not None:
                sys.exit("ferv agent failed")
            marks.append((own_seconds(agent.pid), sum(map(own_seconds, targets))))
        megabytes = megabytes_with_kernels(agent.pid)
    own, theirs = (last - first for first, last in zip(*marks))
    written = sorted(map(os.path.getmtime, glob.glob("turned/ferv-*")))
    written += [float("inf")] * (windows + 1 - len(written))
    return AgentCost(100 * own / theirs, megabytes,
                     max(when - start - number * WINDOW_SECONDS for number, when in enumerate(written, 1)))


def unwind_agent() -> Iterator[Row]:
    ours, copied = (agent_cost([], way, [inputs.sqlite(-1)] * 2) for way in WAYS)
    yield Row("`agent` on two steady processes: CPU time", f"{ours.percent:.3f}% of theirs",
              f"copies {copied.percent:.3f}%", target="0.1%", met=ours.percent <= 0.1)
    yield Row("the same: memory, with rings and BPF maps", f"{ours.megabytes:.0f} MB",
              f"copies {copied.megabytes:.0f} MB", target="50 MB", met=ours.megabytes <= 50)


def unwind_jvm() -> Iterator[Row]:
    """Only the agent sees the debug files, in a mount namespace of its own."""
    name, target = "`agent` on a JVM with its debug package", f"100 MB, {LATE_SECONDS} s"
    if os.geteuid() or not shutil.which("apt-get"):
        yield Row(name, "not measured: it takes root and apt", target=target, met=False)
        return
    install("loads")
    java, debug_files = loads.jvm_with_debug_files()
    launcher = ["unshare", "-m", "sh", "-c", 'mount --bind "$0" /usr/lib/debug && exec "$@"', debug_files]
    ours, copied = (agent_cost(launcher, way, [java]) for way in WAYS)
    yield Row(name, str(ours), f"copies {copied}", target=target,
              met=ours.megabytes <= 100 and ours.delay <= LATE_SECONDS)


MEASUREMENTS: list[Measurement] = [unwind_busy, unwind_deep, unwind_cost, unwind_slowdown, unwind_agent, unwind_jvm]
