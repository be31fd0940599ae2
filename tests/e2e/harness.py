"""Runs ferv and the programs that it is tested on, and reads what it prints."""
import collections
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import pathlib
import platform
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = pathlib.Path(os.environ.get("FERV_CORPUS", ROOT.parent / "shared" / "corpus"))
IS_ROOT = os.geteuid() == 0
NOBODY = 65534
CHAIN = ["hot", "b", "a", "main"]

Frame = collections.namedtuple("Frame", "address symbol dso inlined")
on_x86 = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86 code")


class Sample(collections.namedtuple("Sample", "comm pid tid time period event frames")):
    @property
    def user(self):
        """Names of the user frames, from the leaf up."""
        return [f.symbol for f in self.frames if f.address < 1 << 62]

    @property
    def is_cut(self):
        return self.frames[-1].symbol == "[cut]"


@functools.lru_cache(maxsize=None)
def shared_folder():
    """A folder that an ordinary user can read, unlike the checkout."""
    folder = pathlib.Path(tempfile.mkdtemp(prefix="ferv-tests-"))
    folder.chmod(0o755)
    return folder


@functools.lru_cache(maxsize=None)
def ferv_path():
    return shutil.copy(os.environ.get("FERV", ROOT / "build" / "ferv"), shared_folder() / "ferv")


def need(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def need_package(name):
    path = ROOT / "node_modules" / name
    if not path.exists():
        pytest.skip(f"{name} is not installed; npm ci does that")
    return path


def need_root(reason):
    if not IS_ROOT:
        pytest.skip(f"needs root, {reason}")


def need_tracepoints():
    if "sched:sched_switch" not in ferv("list", "sched:sched_switch").stdout:
        pytest.skip("tracepoints need root and tracefs")


def setting(name):
    return int(pathlib.Path("/proc/sys/kernel", name).read_text())


def as_user():
    """What to put before a command to run it with no privilege."""
    if setting("perf_event_paranoid") != 2:
        pytest.skip("kernel.perf_event_paranoid is not 2")
    if not IS_ROOT:
        return []
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def run(*words, status=0, **options):
    options.setdefault("timeout", 120)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.pop("text", True):
        options.update(text=True, errors="surrogateescape")
    result = subprocess.run([str(word) for word in words], capture_output=True, **options)
    assert status is None or result.returncode == status, result.stderr
    assert not re.search("Sanitizer|runtime error", str(result.stderr)), result.stderr
    return result


def ferv(*words, prefix=(), **options):
    return run(*prefix, ferv_path(), *words, **options)


@contextlib.contextmanager
def started(*words, **options):
    """A process in a group of its own, all of which is ended afterwards."""
    with subprocess.Popen([str(word) for word in words], start_new_session=True, text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def wait_for_recording(path="perf.data"):
    """The file gets its name once sampling has started."""
    wait_until(lambda: os.path.exists(path))


def wait_for_exec(process, program):
    wait_until(lambda: str(program) in pathlib.Path(f"/proc/{process.pid}/maps").read_text())


def compile_to(output, source, *flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O2", "-fomit-frame-pointer", "-D_GNU_SOURCE", PROGRAMS / source, "-o", output,
        *flags, "-pthread")
    return pathlib.Path(output).absolute()


@functools.lru_cache(maxsize=None)
def build(source, *flags, compiler="gcc"):
    """Compiled once for all tests, which must not change it; and for all runs that share FERV_PROGRAMS."""
    folder = pathlib.Path(os.environ.get("FERV_PROGRAMS", shared_folder()))
    folder /= hashlib.sha1(repr((source, flags, compiler)).encode()).hexdigest()[:8]
    folder.mkdir(exist_ok=True)
    program = folder / pathlib.Path(source).stem
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return program if program.exists() else compile_to(program, source, *flags, compiler=compiler)


HEADER = re.compile(r"(.*?) +(-?\d+)/(-?\d+) +(\d+)\.(\d+): +(\d+) +(\S+): *$")
FRAME = re.compile(r"\t *([0-9a-f]+) (.*) \((.*?)\)$")


@functools.lru_cache(maxsize=1 << 16)
def parse_frame(line):
    address, symbol, dso = FRAME.match(line).groups()
    return Frame(int(address, 16), symbol, dso, dso == "inlined")


def parse_samples(text):
    samples = []
    for block in text.strip("\n").split("\n\n") if text.strip() else []:
        head, *lines = block.split("\n")
        comm, pid, tid, seconds, nanoseconds, period, event = HEADER.match(head).groups()
        samples.append(Sample(comm, int(pid), int(tid), int(seconds + nanoseconds), int(period),
                              event, list(map(parse_frame, lines))))
    return samples


SCRIPT = ["script", "-f", "--ns", "-F", "comm,pid,tid,time,period,event,ip,sym,dso"]


def samples(*options, inline=False):
    """The samples of a recording that has stacks."""
    return parse_samples(ferv(*SCRIPT, "--inline" if inline else "--no-inline", *options).stdout)


def record(*command, options=(), **more):
    """Records with stacks, on the clock so that machines with and without counters agree."""
    return ferv("record", "-g", "-e", "cpu-clock", *options, "--", *command, **more)


@functools.lru_cache(maxsize=None)
def recorded(*command):
    """The path of a recording that is made once for all tests."""
    path = shared_folder() / f"{hashlib.sha1(repr(command).encode()).hexdigest()[:8]}.data"
    record(*command, options=["-o", path])
    return path


def stacks_of(*command, **options):
    record(*command, **options)
    return samples()


def tiny_samples(*flags):
    """Samples on the clock, and then on breakpoints: some CPUs never take an interrupt in a PLT stub."""
    program = build("shapes.c", "-no-pie", *flags)
    found = stacks_of(program, "tiny", 100, options=["-F", "5000"])
    calls = re.findall(r"\t(?:call|bl)\s+([0-9a-f]+)", run("objdump", "--disassemble=tiny", program).stdout)
    result = ferv("record", "-g", "-c", "50", "-e", ",".join(f"mem:0x{target}:x" for target in calls),
                  program, "tiny", 30, status=None)
    if "does not support" in result.stderr:
        pytest.skip("this machine has no hardware breakpoints")
    return found + samples()


def own_times(result):
    """What waits.c measured of itself, in nanoseconds: its life, its long sleeps and its short ones."""
    return [float(word) * 1e6 for word in result.stdout.split()]


def report(*options, **more):
    return json.loads(ferv("report", "-f", "--json", *options, **more).stdout)


def rows(*options):
    return report(*options)["events"][0]["rows"]


def share_of(symbol, *options, column="self"):
    return sum(row[column] for row in rows(*options) if row["symbol"] == symbol)


def within(all_samples, leaf, least=30):
    """The samples whose innermost user function is `leaf`. There must be enough to judge by."""
    found = [sample for sample in all_samples if sample.user[:1] == [leaf]]
    assert len(found) >= least, collections.Counter(tuple(s.user[:1]) for s in all_samples)
    return found


def assert_whole(found, start, root="_start", most_cut=0.0):
    """Every stack begins with `start` and ends in `root`, but for a share that says it is cut."""
    cut = [sample for sample in found if sample.is_cut]
    assert len(cut) <= most_cut * len(found), (len(cut), len(found), cut[0].user)
    for sample in found:
        if not sample.is_cut:
            assert sample.user[:len(start)] == start
            assert root is None or sample.user[-1] == root


def whole_share():
    stacks = report()["stacks"]
    return 1 - stacks["cut"] / sum(stacks.values())


def counts(text):
    """By event, from the lines of `stat -j`."""
    found = [json.loads(line) for line in text.splitlines() if line.startswith("{")]
    return {row["event"]: value if (value := row["counter-value"]).startswith("<") else float(value) for row in found}


def pprof(*words):
    need("go")
    return run("go", "tool", "pprof", *words).stdout
