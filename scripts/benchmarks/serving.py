"""What `ferv run` costs a server that is already running, and how it copes with many context switches."""
import contextlib
import glob
import os
import re
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from typing import Callable, Iterator

from benchmarks import inputs
from benchmarks.measure import FERV, Loss, Measurement, Row, repeat, run, started
from benchmarks.recording import TURNS

SCALE = float(os.environ.get("FERV_BENCH_SCALE", 1))
NOBODY = 65534
SWITCHES_A_MINUTE = 60 * 50000


def wait_for(process: "subprocess.Popen[bytes]", name: str, is_ready: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not is_ready():
        if process.poll() is not None or time.monotonic() > deadline:
            sys.exit(f"{name} did not start")
        time.sleep(0.02)


def succeeds(*words: str) -> bool:
    return subprocess.run(words, capture_output=True, check=False).returncode == 0


def free_port() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


@contextlib.contextmanager
def attached(pid: int) -> Iterator[None]:
    """The recording gets its name once sampling has started."""
    with tempfile.TemporaryDirectory(dir=".") as folder:
        path = f"{folder}/server.data"
        with started(FERV, "run", "-o", path, "-p", str(pid)) as ferv:
            wait_for(ferv, "ferv run -p", lambda: os.path.exists(path))
            yield
            ended_early = ferv.poll() is not None
            ferv.send_signal(signal.SIGINT)
            if ended_early or ferv.wait() != 0:
                sys.exit("ferv run -p failed")


def cost_to(name: str, pid: int, client: list[str], pattern: str, has_target: bool = True) -> Row:
    """Either half of a turn goes first by turns, as a server's rate drifts."""
    def bare() -> float:
        return float(re.findall(pattern, subprocess.check_output(client, text=True, stderr=subprocess.STDOUT))[-1])

    def watched() -> float:
        with attached(pid):
            return bare()

    bare()
    turns = [(bare(), watched()) if turn % 2 else (watched(), bare())[::-1]
             for turn in range(max(3, round(TURNS * SCALE)))]
    loss = Loss([1 - under / alone for alone, under in turns])
    alone, under = (statistics.median(rates) for rates in zip(*turns))
    return Row(f"{name} under `ferv run -p`", f"{under:,.0f} a second", f"bare {alone:,.0f}", f"{loss} fewer",
               "5%" if has_target else "", loss.percent < 5 or not has_target)


def server_redis() -> Iterator[Row]:
    """Server and client have a CPU each, so that what ferv uses is taken from them."""
    cpus, port = sorted(os.sched_getaffinity(0)), free_port()
    client = ["taskset", "-c", str(cpus[-1]), "redis-benchmark", "-p", port, "-q", "-t", "get", "-n", "100000"]
    with started("taskset", "-c", str(cpus[0]), "redis-server", "--port", port, "--bind", "127.0.0.1",
                 "--save", "") as server:
        wait_for(server, "redis", lambda: succeeds("redis-cli", "-p", port, "ping"))
        yield cost_to("redis", server.pid, client, r"([\d.]+) requests per second")


@contextlib.contextmanager
def postgres(tools: str) -> Iterator[tuple[int, list[str]]]:
    """The pid of a new server that only has a private socket, and a client's options for it. It refuses root."""
    with tempfile.TemporaryDirectory() as folder:
        as_owner = ["env", "-C", folder]
        if os.geteuid() == 0:
            os.chown(folder, NOBODY, NOBODY)
            as_owner += ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
        address = ["-h", folder, "-p", "5432", "-U", "postgres"]
        run(*as_owner, f"{tools}/initdb", "--no-sync", "--no-locale", "-A", "trust", "-U", "postgres", "data")
        with started(*as_owner, f"{tools}/postgres", "-D", "data", "-k", folder, "-p", "5432", "-h", "") as server:
            try:
                wait_for(server, "PostgreSQL", lambda: succeeds(f"{tools}/pg_isready", *address))
                yield server.pid, address
            finally:
                # Its children have groups of their own, and SIGKILL would leave its shared memory behind.
                server.send_signal(signal.SIGQUIT)
                server.wait()


def server_postgres() -> Iterator[Row]:
    """pgbench's usual transactions wait for the disk and for row locks. Its queries alone wait for neither."""
    initdb = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default=None)
    if not initdb:
        yield Row("PostgreSQL under `ferv run -p`", "not measured: PostgreSQL is not installed", target="5%", met=False)
        return
    tools = os.path.dirname(os.path.realpath(initdb))
    with postgres(tools) as (pid, address):
        run(f"{tools}/pgbench", *address, "-i", "-s", "1", "postgres")
        client, rate = [f"{tools}/pgbench", *address, "-c", "8", "-T", "2"], r"tps = ([\d.]+)"
        yield cost_to("PostgreSQL", pid, [*client, "postgres"], rate)
        yield cost_to("PostgreSQL, queries only,", pid, [*client, "-S", "postgres"], rate, has_target=False)


def server_switches() -> Iterator[Row]:
    """A shorter run's figures are multiplied up to a minute, and so are the costs that do not grow with it."""
    milliseconds = max(100, round(60000 * SCALE))
    times = 60000 / milliseconds
    note = "" if times == 1 else f", scaled from {milliseconds / 1000:g} s"
    run(FERV, "run", "-o", "switches.data", "sh", "-c", '"$@" >switches.txt', "sh",
        inputs.program("causes/relay.c"), str(milliseconds))
    with open("switches.txt") as own:
        switches, seconds = map(float, own.read().split())
    megabytes = times * os.path.getsize("switches.data") / 1e6
    yield Row(f"a minute at 50,000 switches a second: size{note}", f"{megabytes:.1f} MB",
              result=f"{switches:,.0f} switches in {seconds:.1f} s", target="50 MB",
              met=megabytes < 50 and times * switches >= 0.95 * SWITCHES_A_MINUTE)
    for view in ["--summary", "--critical-path"]:
        cost = repeat(3, FERV, "report", "-i", "switches.data", view)
        cost.seconds *= times
        yield Row(f"the same: `report {view}`", str(cost), target="2 s", met=cost.seconds < 2)


MEASUREMENTS: list[Measurement] = [server_redis, server_postgres, server_switches]
