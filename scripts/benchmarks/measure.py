"""Runs programs, and says what they cost."""
import contextlib
import dataclasses
import os
import pathlib
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Callable, Iterator, Sequence

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
AS_USER = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
FERV = str(ROOT / "build" / "ferv")
TIMED_OUT = 124


@dataclasses.dataclass
class Row:
    name: str
    ferv: str
    peer: str = ""
    result: str = ""
    target: str = ""
    met: bool = True


Measurement = Callable[[], Iterator[Row]]


@dataclasses.dataclass
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.3g} s, {self.megabytes:.0f} MB"


class Loss:
    """The median of paired turns in percent, and its 95% interval as a box plot's notch gives it."""

    def __init__(self, fractions: Sequence[float]) -> None:
        low, self.percent, high = (100 * value for value in statistics.quantiles(fractions))
        self.margin = 1.57 * (high - low) / len(fractions) ** 0.5

    def __str__(self) -> str:
        return f"{self.percent:.1f} ± {self.margin:.1f}%"


def install(group: str) -> None:
    subprocess.run(["bash", "-c", 'source "$0"; install_packages "$1"', ROOT / "scripts" / "packages.sh", group],
                   check=True)


def from_conda(name: str, *packages: str) -> pathlib.Path:
    """The prefix in which they are installed."""
    result = subprocess.run(["bash", "-c", 'source "$0"; from_conda "$@" && printf %s "$cache/$1"',
                             ROOT / "scripts" / "packages.sh", name, *packages], stdout=subprocess.PIPE, check=False)
    if result.returncode:
        sys.exit(f"cannot install {' and '.join(packages)} from conda-forge, which takes micromamba")
    return pathlib.Path(os.fsdecode(result.stdout))


def run(*words: str) -> Cost:
    """GNU time gives the peak memory, which in a direct child would start at this script's own."""
    with tempfile.NamedTemporaryFile("r") as figures:
        start = time.perf_counter()
        result = subprocess.run(["time", "-qf%M", "-o", figures.name, *words], stdout=subprocess.DEVNULL,
                                stderr=subprocess.PIPE, text=True, check=False)
        seconds = time.perf_counter() - start
        if result.returncode not in (0, TIMED_OUT):
            sys.exit(f"{' '.join(words)} failed:\n{result.stderr}")
        return Cost(seconds, int(figures.read()) * 1024 / 1e6)


def median(costs: Sequence[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.megabytes for cost in costs))


def repeat(times: int, *words: str) -> Cost:
    return median([run(*words) for _ in range(times)])


def race(name: str, words: list[str], target: float, theirs: int = 3, megabytes: float = 0) -> Row:
    """The same arguments for ferv and perf."""
    ferv, perf = repeat(max(theirs, 7), FERV, *words), repeat(theirs, "perf", *words)
    ratio = perf.seconds / ferv.seconds
    return Row(name, str(ferv), f"perf {perf}", f"{ratio:.1f} times as fast",
               f"{target:g} times" + (f", {megabytes:g} MB" if megabytes else ""),
               ratio >= target and ferv.megabytes < (megabytes or float("inf")))


@contextlib.contextmanager
def started(*words: str) -> Iterator["subprocess.Popen[bytes]"]:
    """A process in a group of its own, all of which is ended afterwards."""
    with subprocess.Popen(words, start_new_session=True, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def own_seconds(pid: int) -> float:
    """The CPU time of a live process, without its children's."""
    return time.clock_gettime((~pid << 3) | 2)


def childrens_seconds(pid: int) -> float:
    fields = pathlib.Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def resident_megabytes(pid: int) -> float:
    return int(pathlib.Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 1e6
