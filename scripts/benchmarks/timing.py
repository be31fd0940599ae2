"""What the probes of `ferv calls` cost a call, beside perf's, and what they do to a flood of calls."""
import json
import os
import shutil
import statistics
import subprocess
import tempfile
from typing import Iterator

from benchmarks.measure import AS_USER, FERV, PROGRAMS, Measurement, Row, repeat

TURNS = 7
CALLS = "5000"
FLOOD = str(3 * 10 ** 9)
# perf's probes outlive it, and need a tracefs that nothing else sees.
WITH_PERF = """
    mount -t tracefs none /sys/kernel/tracing
    perf probe -qx "$0" -a "bench_$$:enter=handle" -a "bench_$$:leave=handle%return"
    trap 'perf probe -qd "bench_$$:*"' EXIT
    perf record -q -o perf.data -e "bench_$$:*" "$0" "$@"
"""


def own_median(folder: str, *words: str) -> tuple[float, str]:
    """The microseconds that the program finds a call to take, and what else was printed."""
    result = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=True)
    lengths = [int(line) for line in (result.stdout + result.stderr).splitlines() if line.isdigit()]
    return statistics.median(lengths) / 1000, result.stdout


def cost_rows(folder: str, name: str, who: list[str]) -> Iterator[Row]:
    program = [f"{folder}/requests", "none", CALLS]
    ours, theirs, stated = [], [], []
    for _ in range(TURNS):
        bare = own_median(folder, *program)[0]
        timed, text = own_median(folder, *who, "./ferv", "calls", "-o", name, "--json", "handle", "--", *program)
        ours.append(timed - bare)
        stated.append(json.loads(text)["functions"][0]["probe_cost_ns"] / 1000)
        if not who and not os.getuid():
            theirs.append(own_median(folder, "unshare", "-m", "sh", "-ec", WITH_PERF, *program)[0] - bare)
    cost, said = statistics.median(ours), statistics.median(stated)
    yield Row(f"a call's {name}", f"{cost:.1f} µs",
              f"perf's uprobe and uretprobe {statistics.median(theirs):.1f} µs" if theirs else "",
              f"{cost / statistics.median(theirs):.2f} times as much" if theirs else "")
    yield Row("the same, as ferv states it", f"{said:.1f} µs", "", f"{said / cost:.2f} of the true cost", "0.5 to 2",
              0.5 <= said / cost <= 2)


def flood_row(folder: str, name: str, who: list[str]) -> Row:
    program = [f"{folder}/ways_out", "flood", FLOOD]
    bare = repeat(3, *program)
    timed = repeat(3, *who, f"{folder}/ferv", "calls", "-o", f"{folder}/{name}", "tiny", "--", *program)
    ratio = timed.seconds / bare.seconds
    return Row(f"3 billion calls under {name}", str(timed), f"bare {bare.seconds:.3g} s", f"{ratio:.2f} times as long",
               "2 times", ratio <= 2)


def calls() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(FERV, folder)
        subprocess.run(["gcc", "-O2", "-g", "-DUSUAL=50000", "-o", f"{folder}/requests", PROGRAMS / "requests.c",
                        "-pthread"], check=True)
        subprocess.run(["g++", "-O2", "-o", f"{folder}/ways_out", PROGRAMS / "ways_out.cc", "-pthread"], check=True)
        ways: dict[str, list[str]] = {"breakpoints": []} if os.getuid() else {"uprobes": [], "breakpoints": AS_USER}
        for name, who in ways.items():
            yield from cost_rows(folder, name, who)
            yield flood_row(folder, name, who)


MEASUREMENTS: list[Measurement] = [calls]
