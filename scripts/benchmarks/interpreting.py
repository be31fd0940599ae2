"""What reading their frames costs Python, PHP, Ruby, Java and node programs, beside py-spy and rbspy."""
import collections
import contextlib
import os
import pathlib
import re
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator

from benchmarks import inputs
from benchmarks.measure import AS_USER, FERV, PROGRAMS, Loss, Measurement, Row, from_conda, install, run, started
from benchmarks.serving import SCALE

RATE = "999"
FAIR_RATE = "100"  # a peer that falls behind stops the program again at once, and so overcounts deep stacks
USERS: dict[str, list[str]] = {"root": [], "an ordinary user": AS_USER}
WARM_SECONDS = 0.4
REQUEST_SECONDS = 0.01
REQUESTS = 15
INTERPRETERS = {"Python": ["/usr/bin/python3", "steady.py"], "PHP": ["/usr/bin/php", "steady.php"],
                "Ruby": ["/usr/bin/ruby", "steady.rb"]}
VIRTUAL_MACHINES = {"Java": ["java", "-XX:-UsePerfData", "Steady.java"], "node": ["node", "steady.mjs"]}
NATIVE = ["sqlite3", ":memory:"]
REAL_PROGRAMS = {
    "Python": ["/usr/bin/python3", "-c", inputs.PYTHON],
    "Ruby": ["/usr/bin/ruby", "-rrdoc", "-rrdoc/rdoc", "-e", """
        text = File.read($LOADED_FEATURES.grep(/rdoc.markup.rb|rdoc.rb/).last).scan(/^ *# ?(.*\\n)/).join
        loop { RDoc::Markup::ToHtml.new(RDoc::Options.new).convert(text) }"""],
}

Process = subprocess.Popen[bytes]
Recorder = Callable[[int], list[str]]
Stack = list[tuple[str, str]]  # of files and functions


class Server:
    """
    A program that does some work for each line, and answers with a line. A twin that is never recorded takes turns
    with it on one CPU, as a shared machine's speed moves by more than a recorder costs.
    """

    def __init__(self, process: Process, twin: Process, form: str) -> None:
        self.process, self.twin, self.form, self.count = process, twin, form, 20000
        for each in [process, twin]:
            self.request(each)
            for tid in os.listdir(f"/proc/{each.pid}/task"):
                os.sched_setaffinity(int(tid), {max(os.sched_getaffinity(0))})
        seconds = statistics.median(self.request(process) for _ in range(REQUESTS))
        self.count = round(self.count * REQUEST_SECONDS / seconds)

    def request(self, process: Process) -> float:
        assert process.stdin and process.stdout
        start = time.perf_counter()
        process.stdin.write(f"{self.form.format(self.count)}\n".encode())
        process.stdin.flush()
        process.stdout.readline()
        return time.perf_counter() - start

    def against_twin(self) -> float:
        return statistics.median(self.request(self.process) / self.request(self.twin) for _ in range(REQUESTS))

    def slowdown(self, recorder: Recorder) -> float:
        """It is timed before, under and after the recorder, as even twins differ."""
        before = self.against_twin()
        with started(*recorder(self.process.pid)) as profiler:
            warm = time.monotonic() + WARM_SECONDS
            while time.monotonic() < warm:
                self.request(self.process)
            during = self.against_twin()
            if profiler.poll() is not None:
                sys.exit(f"{' '.join(recorder(self.process.pid))} failed")
            profiler.send_signal(signal.SIGINT)
            profiler.wait()
        return 2 * during / (before + self.against_twin()) - 1


@contextlib.contextmanager
def serving(command: list[str]) -> Iterator[Server]:
    def start() -> Process:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    with start() as process, start() as twin:
        yield Server(process, twin, inputs.SQL + ";" if NATIVE[0] in command else "{}")


@contextlib.contextmanager
def in_open_folder() -> Iterator[None]:
    """With all that an ordinary user is to run."""
    before = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(PROGRAMS / "interpreted", f"{folder}/open")
        shutil.copytree(PROGRAMS / "vm", f"{folder}/open", dirs_exist_ok=True)
        shutil.copy(FERV, f"{folder}/open")
        os.chmod(folder, 0o755)
        shutil.chown(f"{folder}/open", 65534 if os.geteuid() == 0 else os.geteuid())
        os.chdir(f"{folder}/open")
        try:
            yield
        finally:
            os.chdir(before)


def peer(language: str, rate: str, *more: str) -> Recorder:
    """It leaves folded stacks in peer.txt."""
    name, *options = {"Python": ["py-spy", "--format=raw", "--nolineno", "--output=peer.txt"],
                      "Ruby": ["rbspy", "--format=collapsed", "--silent", "--raw-file=peer.gz", "--file=peer.txt"],
                      }[language]
    program = str(from_conda("spies", "py-spy", "rbspy") / "bin" / name)
    return lambda pid: [program, "record", "--rate", rate, *options, *more, "--pid", str(pid)]


def slowdowns(user: list[str], commands: dict[str, list[str]]) -> dict[str, Loss]:
    def ferv(pid: int) -> list[str]:
        return [*user, "./ferv", "record", "-q", "-g", "-F", RATE, "-o", "slow.data", "-p", str(pid)]

    with in_open_folder(), contextlib.ExitStack() as stack:
        servers = {name: stack.enter_context(serving([*user, *command]))
                   for name, command in {"native": NATIVE, **commands}.items()}
        turns = [[server.slowdown(ferv) for server in servers.values()] for _ in range(max(3, round(19 * SCALE)))]
    return dict(zip(servers, map(Loss, zip(*turns))))


def peers_slowdown(language: str) -> Loss:
    with in_open_folder(), serving(INTERPRETERS[language]) as server:
        recorder = peer(language, RATE)
        return Loss([server.slowdown(recorder) for _ in range(max(3, round(7 * SCALE)))])


def slowdown_rows(commands: dict[str, list[str]], peers: dict[str, str]) -> Iterator[Row]:
    if os.geteuid():
        yield Row(f"slowdown of {', '.join(commands)}", "not measured: it takes root", target="1 point", met=False)
        return
    peers_losses = {language: peers_slowdown(language) for language in peers}
    for who, user in USERS.items():
        losses = slowdowns(user, commands)
        native = losses.pop("native")
        for language, loss in losses.items():
            more = loss.percent - native.percent
            yield Row(f"slowdown of {language} at {RATE} Hz, as {who}", str(loss), f"sqlite3 {native}",
                      f"{more:+.1f} points", "1 point", more <= 1)
            if language in peers:
                theirs = peers_losses[language]
                yield Row("the same", str(loss), f"{peers[language]} {theirs}",
                          f"{loss.percent / theirs.percent:.2f} of that", "a tenth",
                          loss.percent <= theirs.percent / 10)


def interpreters_slowdown() -> Iterator[Row]:
    install("runtimes")
    yield from slowdown_rows(INTERPRETERS, {"Python": "py-spy", "Ruby": "rbspy"})


def vms_slowdown() -> Iterator[Row]:
    install("test")
    yield from slowdown_rows(VIRTUAL_MACHINES, {})


def shares(stacks: list[tuple[Stack, int]]) -> dict[tuple[str, str], float]:
    """In percent, with what they call. Tools qualify names in their own ways, so only the last word counts."""
    counts: collections.Counter[tuple[str, str]] = collections.Counter()
    for stack, count in stacks:
        counts.update({(os.path.basename(file), re.split("[ .#]", name)[-1]): count for file, name in stack
                       if file.endswith((".py", ".rb"))})
    total = sum(count for _, count in stacks)
    return {function: 100 * count / total for function, count in counts.items()}


def own_stacks(pid: int, seconds: int) -> list[tuple[Stack, int]]:
    run(FERV, "record", "-g", "-F", RATE, "-o", "shares.data", "-p", str(pid), "--duration", str(seconds))
    text = subprocess.check_output([FERV, "script", "-i", "shares.data", "-F", "tid,ip,sym,dso"], text=True)
    return [([(file, name) for name, file in re.findall(r"^\t *\w+ (.*) \((.*?)(?::\d+)?\)$", sample, re.M)], 1)
            for sample in text.strip().split("\n\n")]


def peers_stacks(language: str, pid: int, seconds: int) -> list[tuple[Stack, int]]:
    """rbspy gives a method in C the file of its caller."""
    run(*peer(language, FAIR_RATE, "--duration", str(seconds))(pid))
    lines = [line.rsplit(" ", 1) for line in pathlib.Path("peer.txt").read_text().splitlines()]
    return [([(file, name) for name, file in re.findall(r"([^;]*?) (?:\(|- )([^;]*\.(?:py|rb))\b[^;]*", stack)
              if "[c function]" not in name], int(count)) for stack, count in lines]


def interpreters_shares() -> Iterator[Row]:
    install("runtimes")
    seconds = max(2, round(26 * SCALE))
    for language, name, work in [("Python", "py-spy", "ast and difflib"), ("Ruby", "rbspy", "RDoc")]:
        with started(*REAL_PROGRAMS[language]) as target, ThreadPoolExecutor() as pool:
            time.sleep(1)
            meanwhile = pool.submit(peers_stacks, language, target.pid, seconds)
            ours, theirs = shares(own_stacks(target.pid, seconds)), shares(meanwhile.result())
        gaps = {function: abs(ours.get(function, 0) - theirs.get(function, 0)) for function in {*ours, *theirs}
                if max(ours.get(function, 0), theirs.get(function, 0)) >= 2}
        worst = max(gaps, key=lambda function: gaps[function])
        yield Row(f"shares of {len(gaps)} functions of {work}: the furthest apart, `{worst[1]}`",
                  f"{ours.get(worst, 0):.1f}%", f"{name} {theirs.get(worst, 0):.1f}%",
                  f"{gaps[worst]:.1f} points; the median is {statistics.median(gaps.values()):.1f}", "3 points",
                  gaps[worst] <= 3)


MEASUREMENTS: list[Measurement] = [interpreters_slowdown, interpreters_shares, vms_slowdown]
