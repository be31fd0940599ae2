"""What it costs a program to be measured."""
import glob
import json
import os
import re
import statistics
import subprocess
from typing import Iterator

from benchmarks import inputs
from benchmarks.measure import FERV, ROOT, Loss, Measurement, Row, childrens_seconds, own_seconds, race, repeat, run

TURNS = 41
ALLOCATING = ["env", "PYTHONMALLOC=malloc", "/usr/bin/python3", "-c",
              "import json\nfor _ in range(25): json.loads(json.dumps([{str(i): [i] * 3} for i in range(30000)]))"]


def size() -> Iterator[Row]:
    run(FERV, "record", "-g", "-o", "ferv.data", *inputs.busy_for(3))
    run("perf", "record", "--call-graph", "dwarf", "-F", "999", "-o", "perf.data", *inputs.busy_for(3))
    ferv, perf = os.path.getsize("ferv.data"), os.path.getsize("perf.data")
    yield Row("size of a 3 s recording with stacks", f"{ferv / 1e6:.2f} MB", f"perf {perf / 1e6:.1f} MB",
              f"{perf / ferv:.0f} times smaller", "20 times", perf / ferv >= 20)


def start_up() -> Iterator[Row]:
    yield race("`record true`", ["record", "-o", "true.data", "true"], 10)
    yield race("`stat true`", ["stat", "true"], 1, theirs=21)


def own_cost(*recorder: str) -> tuple[float, float]:
    """The recorder's CPU time as a share of the program's: up to the program's end, and in all."""
    with subprocess.Popen([*recorder, "-q", "-o", "cost.data", "sh", "-c", '"$@"; echo; read -r _', "sh",
                           *inputs.busy_for(10)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdin and process.stdout
        process.stdout.readline()
        so_far = own_seconds(process.pid)
        process.stdin.close()
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        program = childrens_seconds(process.pid)
        return 100 * so_far / program, 100 * own_seconds(process.pid) / program


def overhead() -> Iterator[Row]:
    ours, theirs = own_cost(FERV, "record", "-g"), own_cost("perf", "record", "--call-graph=dwarf", "-F999")
    memory = run(FERV, "record", "-g", "-o", "cost.data", *inputs.busy_for(10)).megabytes
    yield Row("`record -g`: own CPU time and memory in 10 s", f"{ours[0]:.1f}%, {memory:.0f} MB",
              f"perf {theirs[0]:.1f}%", target="2%, 100 MB", met=ours[0] < 2 and memory < 100)
    yield Row("the same, with finishing the file", f"{ours[1]:.1f}%", f"perf {theirs[1]:.1f}%")


def slowdown() -> Iterator[Row]:
    """The program times itself, in turns with and without each recorder."""
    record = ["record", "-q", "-o", "slow.data"]
    recorders: list[list[str]] = [[], [FERV, *record, "-g"], ["perf", *record, "--call-graph=dwarf", "-F999"],
                                  [FERV, *record, "-g", "--sampler", "ptrace"]]
    turns = [[float(subprocess.check_output([*words, inputs.program("steady.c")], stderr=subprocess.DEVNULL))
              for words in recorders] for _ in range(TURNS)]
    ferv, perf, ptrace = (Loss([turn[i] / turn[0] - 1 for turn in turns]) for i in (1, 2, 3))
    yield Row("slowdown under `record -g`", str(ferv), f"perf's dwarf mode {perf}", target="2%, and perf's",
              met=ferv.percent < 2 and ferv.percent <= perf.percent)
    yield Row("slowdown under the ptrace sampler", str(ptrace), target="3%", met=ptrace.percent < 3)


def disturbance() -> Iterator[Row]:
    """Programs that make a record with nearly every call, and time themselves."""
    record = ["record", "-q", "-g", "-o", "churn.data"]
    recorders = [[FERV, *record], ["perf", *record, "-F999"]]
    for name, kind, count in [("60,000 mappings of code", "mappings", 60000),
                              ("100,000 patches of JIT code", "protect", 100000),
                              ("15,000 short threads", "threads", 15000)]:
        turns = [[float(subprocess.check_output([*words, inputs.program("churn.c"), kind, str(count)],
                                                stderr=subprocess.DEVNULL)) for words in recorders] for _ in range(11)]
        ferv, perf = (statistics.median(seconds) for seconds in zip(*turns))
        ratio = statistics.median(ours / theirs for ours, theirs in turns)
        yield Row(f"{name} under `record -g`", f"{ferv:.2f} s", f"perf {perf:.2f} s", f"{ratio:.2f} times as long",
                  "1.3 times", ratio <= 1.3)


def feed_rate(*options: str) -> float:
    """Samples a second in the slower of two stages, which have a thread each. The first pass finds the rules."""
    text = subprocess.check_output([ROOT / "build" / "feed", inputs.stream(), "fed.data", "8", *options], text=True)
    passes = [[float(word) for word in line.split()] for line in text.splitlines()[1:]]
    return statistics.median(samples / max(copying, rest) for samples, copying, rest in passes)


def capacity() -> Iterator[Row]:
    run("cmake", "--build", str(ROOT / "build"), "--target", "feed")
    turns = [(feed_rate("alone"), feed_rate()) for _ in range(5)]
    alone, together = (statistics.median(rates) for rates in zip(*turns))
    yield Row("the live path, fed g++'s samples", f"{together:,.0f} a second, for {together / 999:.0f} busy CPUs",
              f"one thread {alone:,.0f}", f"{together / alone:.2f} times as fast", "faster", together > alone)


def trace() -> Iterator[Row]:
    loop = [inputs.program("counted.c"), "calls", "3000000"]
    ferv = repeat(3, FERV, "trace", "-s", *loop).seconds
    mounted = ["unshare", "-m", "sh", "-c", 'mount -t tracefs none /sys/kernel/tracing; exec "$@"', "sh"]
    peers = [("strace -c", ["strace", "-c"], 5), ("perf trace -s", [*mounted, "perf", "trace", "-s"], 3)]
    for name, words, target in peers[:1 if os.geteuid() else 2]:
        peer = run(*words, *loop).seconds
        yield Row("`trace -s`, 3 million calls", f"{ferv:.2f} s", f"`{name}` {peer:.1f} s",
                  f"{peer / ferv:.1f} times as fast", f"{target} times", peer / ferv >= target)


def heap() -> Iterator[Row]:
    turns = [(run(*ALLOCATING).seconds, run(FERV, "heap", "-o", "heap.data", *ALLOCATING).seconds) for _ in range(5)]
    bare, ferv = (statistics.median(seconds) for seconds in zip(*turns))
    massif = run(*ALLOCATING[:2], "valgrind", "--tool=massif", "--massif-out-file=massif.out", *ALLOCATING[2:]).seconds
    yield Row("`heap` on Python's JSON, with its report", f"{ferv:.2f} s", f"bare {bare:.2f} s",
              f"{ferv / bare:.2f} times as long", "1.3 times", ferv / bare < 1.3)
    yield Row("the same", f"{ferv:.2f} s", f"Massif {massif:.1f} s", f"{massif / ferv:.1f} times as fast", "10 times",
              massif / ferv >= 10)


def heaptracks_totals(path: str) -> dict[str, float]:
    """Under ferv's names. It gives the bytes only as a histogram of sizes."""
    text = subprocess.run(["heaptrack_print", "-p0", "-a0", "-T0", "-H", "sizes.txt", path], check=True, text=True,
                          capture_output=True).stdout
    with open("sizes.txt") as lines:
        sizes = [(int(size), int(count)) for size, count in map(str.split, lines)]
    peak, unit = re.findall(r"peak heap memory consumption: ([\d.]+)(\w)", text)[0]
    return {"bytes": sum(size * count for size, count in sizes), "count": sum(count for _, count in sizes),
            "peak_bytes": float(peak) * 1000 ** "BKMG".index(unit)}


def heaptrack() -> Iterator[Row]:
    """heaptrack follows no exec, so `env` comes before it."""
    setting, program = ALLOCATING[:2], ALLOCATING[2:]
    ours = [FERV, "heap", "--json", "-o", "heap.data", *program]
    ferv, peer = repeat(5, *setting, *ours), run(*setting, "heaptrack", "-o", "tracked", *program)
    yield Row("the same", f"{ferv.seconds:.2f} s", f"heaptrack {peer.seconds:.1f} s",
              f"{peer.seconds / ferv.seconds:.1f} times as fast", "3 times", peer.seconds / ferv.seconds >= 3)
    theirs = heaptracks_totals(glob.glob("tracked.*")[0])
    found = json.loads(subprocess.run([*setting, *ours], check=True, capture_output=True).stdout)
    for key, name, unit in [("bytes", "allocated", "MB"), ("count", "calls", "million"),
                            ("peak_bytes", "live at the peak", "MB")]:
        apart = 100 * abs(found[key] / theirs[key] - 1)
        yield Row(f"the same: {name}", f"{found[key] / 1e6:.1f} ± {found[key + '_margin'] / 1e6:.1f} {unit}",
                  f"heaptrack {theirs[key] / 1e6:.1f} {unit}", f"{apart:.1f}% apart", "5%", apart <= 5)


MEASUREMENTS: list[Measurement] = [size, start_up, overhead, slowdown, disturbance, capacity, trace, heap,
                                   heaptrack]
