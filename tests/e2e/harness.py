"""Runs ferv and the programs that it is tested on, and reads what it prints."""
import collections
import contextlib
import fcntl
import functools
import hashlib
import json
import os
import pathlib
import re
import shutil
import signal
import subprocess
import tempfile
import time

import pytest

import machine
from skips import PREFIX, require

ROOT = pathlib.Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
CORPUS = pathlib.Path(os.environ.get("FERV_CORPUS", ROOT.parent / "shared" / "corpus"))
NOBODY = 65534
CHAIN = ["hot", "b", "a", "main"]
FOREVER = 600000  # milliseconds, for a program that the test ends
LASTING_RING = ["--call-graph", "dwarf,2048"]  # for shallow stacks: a ring of 4 MiB holds over a second of them
SANITIZER_REPORT = re.compile("Sanitizer|runtime error")

Frame = collections.namedtuple("Frame", "address symbol dso inlined")
on_x86 = pytest.mark.skipif(not machine.IS_X86, reason=PREFIX + "an x86-64 CPU")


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


@functools.lru_cache(maxsize=None)
def as_perf():
    """ferv, through a link of that name."""
    link = shared_folder() / "links" / "perf"
    link.parent.mkdir(exist_ok=True)
    link.symlink_to(ferv_path())
    return link


def need(*programs):
    for program in programs:
        require(shutil.which(program), f"the program {program}")


def need_newer_runtime(is_there, name):
    """For one that scripts/test gets from conda-forge, if it has the means."""
    require(is_there or shutil.which("micromamba"), "micromamba")
    require(is_there, name)


def need_package(name):
    path = ROOT / "node_modules" / name
    require(path.exists(), f"{name}, which npm ci installs")
    return path


def need_root(reason):
    require(machine.IS_ROOT, f"root, {reason}")


def need_walker():
    require(machine.has_bpf(), "BPF, which takes root and Linux 5.8")
    require(machine.is_at_least_linux(6, 1), "Linux 6.1")


def need_tracepoints():
    require(machine.has_tracepoints(), "tracepoints, which take root and tracefs")


def need_breakpoints():
    require(machine.has_breakpoints(), "hardware breakpoints")


def need_perf_record():
    require(machine.perf_records(), "a perf that can record")


def need_mounts():
    need_root("to mount")
    require(machine.succeeds("unshare", "-m", "true"), "mount namespaces")


def corpus(name):
    require(CORPUS.is_dir(), "the corpus")
    return CORPUS / f"{name}.data"


def setting(name):
    return int(pathlib.Path("/proc/sys/kernel", name).read_text())


def as_user():
    """What to put before a command to run it with no privilege."""
    require(setting("perf_event_paranoid") == 2, "kernel.perf_event_paranoid=2")
    if not machine.IS_ROOT:
        return []
    return ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]


def keeping_priority(options):
    """Where the kernel shares the CPUs out by session, a nice value counts only if a session has it too."""
    def raise_session():
        with contextlib.suppress(OSError):
            pathlib.Path("/proc/self/autogroup").write_text(str(nice))
    nice = os.getpriority(os.PRIO_PROCESS, 0)
    return {"start_new_session": True, "preexec_fn": raise_session, **options} if nice < 0 else options


def run(*words, status=0, **options):
    options.setdefault("timeout", 120)
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    if options.pop("text", True):
        options.update(text=True, errors="surrogateescape")
    result = subprocess.run([str(word) for word in words], capture_output=True, **keeping_priority(options))
    assert status is None or result.returncode == status, result.stderr
    assert not SANITIZER_REPORT.search(str(result.stderr)), result.stderr
    return result


def ferv(*words, prefix=(), **options):
    return run(*prefix, ferv_path(), *words, **options)


@contextlib.contextmanager
def started(*words, **options):
    """A process in a group of its own, all of which is ended afterwards."""
    with subprocess.Popen([str(word) for word in words], text=True,
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          **keeping_priority({"start_new_session": True, **options})) as process:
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


def child_of(process):
    wait_until(lambda: machine.succeeds("pgrep", "-P", str(process.pid)))
    return int(run("pgrep", "-P", process.pid).stdout)


def status_of(tid):
    """The fields of /proc's stat that follow the name: the state is the first."""
    return pathlib.Path(f"/proc/{tid}/task/{tid}/stat").read_text().rsplit(")", 1)[1].split()


def cpu_seconds(tid):
    return sum(map(int, status_of(tid)[11:13])) * machine.TICK_NS / 1e9


def wait_for_cpu(tid, seconds):
    """Returns once a thread has run for so much longer, however busy the machine is."""
    goal = cpu_seconds(tid) + seconds
    wait_until(lambda: cpu_seconds(tid) >= goal, 60)


def cpu_timer(seconds, *tids):
    """A command to put where `sleep` would time a measurement: it ends when each thread has run for so long."""
    script = """
        ticks() { read -r line </proc/$1/task/$1/stat; set -- ${line##*)}; now=$((${12} + ${13})); }
        for tid; do ticks $tid; goal=$((now + $0)); while [ $now -lt $goal ]; do sleep 0.02; ticks $tid; done; done"""
    return ["sh", "-ec", script, round(seconds * 1e9 / machine.TICK_NS), *tids]


Usage = collections.namedtuple("Usage", "cpu_ns switches faults")


class OwnUsage:
    """What spin.h has noted of each program that ended during a test."""

    def __init__(self, path):
        self.path, self.stolen_before = path, machine.stolen_ns()
        path.touch()
        path.chmod(0o666)

    @property
    def total(self):
        each = [map(int, line.split()) for line in self.path.read_text().splitlines()]
        return Usage(*map(sum, zip(*each)))

    @property
    def stolen_ns(self):
        return machine.stolen_ns() - self.stolen_before

    def about(self, nanoseconds, rel):
        """Time that a hypervisor took is on perf's clock and not on the program's, so it widens the margin."""
        return pytest.approx(nanoseconds, abs=rel * nanoseconds + self.stolen_ns)

    def about_cpu_ns(self, rel=0.05):
        return self.about(self.total.cpu_ns, rel)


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


def lying(lie, prefix=("env", "LD_PRELOAD=")):
    """What to put before ferv to have liar.c tell it this lie."""
    liar = build("liar.c", "-shared", "-fPIC", "-ldl")
    return [*(str(word).replace("LD_PRELOAD=", f"LD_PRELOAD={liar} ") for word in prefix), f"LIE={lie}",
            f"ASAN_OPTIONS={os.environ['ASAN_OPTIONS']}:verify_asan_link_order=0"]


def walked_share(result):
    """Of the stacks, those that -v says the kernel has walked."""
    walked, stacks = re.search(r"the kernel walked ([\d,]+) of ([\d,]+) stacks", result.stderr).groups()
    return int(walked.replace(",", "")) / int(stacks.replace(",", ""))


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
    result = ferv("record", "-g", "-e", "cpu-clock", *options, "--", *command, **more)
    assert "with ptrace" not in str(result.stderr) or not machine.has_perf_events()
    return result


def promptly(prefix=()):
    """What to put before ferv, so that no other work makes it late; and before its command, to undo that."""
    if not machine.has_real_time():
        return list(prefix), []
    return ["chrt", "--fifo", 1, *prefix], ["chrt", "--other", 0]


def record_promptly(*command, prefix=(), **more):
    """
    Records with ferv in the real-time class and the command not, so that no other work makes ferv late.
    The result's `most_cut` is the share of stacks that it may still fail to complete within its 2 ms: those of its
    first moments, and those of the time that a hypervisor took.
    """
    before, undo = promptly(prefix)
    stolen = machine.stolen_ns()
    result = record(*undo, *command, prefix=before, **more)
    result.most_cut = 0.25
    if machine.has_real_time():
        result.most_cut = min(0.25, 0.02 + (machine.stolen_ns() - stolen) / report()["events"][0]["period"])
    return result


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
    need_breakpoints()
    program = build("shapes.c", "-no-pie", *flags)
    found = stacks_of(program, "tiny", 100, options=["-F", "5000"])
    calls = re.findall(r"\t(?:call|bl)\s+([0-9a-f]+)", run("objdump", "--disassemble=tiny", program).stdout)
    ferv("record", "-g", "-c", "50", "-e", ",".join(f"mem:0x{target}:x" for target in calls), program, "tiny", 30)
    return found + samples()


def own_times(result):
    """What waits.c measured of itself, in nanoseconds: its life, its long sleeps and its short ones."""
    return [float(word) * 1e6 for word in result.stdout.split()]


def own_turns(result):
    """Of each turn of split.c: when it began, the CPU time that it took, and its caller."""
    return [(int(start), int(cpu_ns), name) for start, cpu_ns, name in map(str.split, result.stdout.splitlines())]


def own_share(turns, caller):
    return sum(cpu_ns for _, cpu_ns, name in turns if name == caller) / sum(cpu_ns for _, cpu_ns, _ in turns)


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
    """Every stack begins with `start` and ends in `root`. A share may say that it is cut, and is right that far."""
    cut = [sample for sample in found if sample.is_cut]
    assert found and len(cut) <= most_cut * len(found), (len(cut), len(found), most_cut, cut[:1])
    for sample in found:
        if sample.is_cut:
            kept = sample.user[:-1][:len(start)]
            assert kept == start[:len(kept)]
        else:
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


def beside_ferv(name):
    """A program of tests/feed, from the same build."""
    return pathlib.Path(os.environ.get("FERV", ROOT / "build" / "gcc" / "ferv")).with_name(name)


def compare_walks(*arguments):
    """The kernel's walker, as ordinary C, must take most of a recording's snapshots and give ferv's own frames."""
    *differences, totals = run(beside_ferv("compare_walks"), *arguments).stdout.splitlines()
    totals = json.loads(totals)
    assert not differences, differences
    assert totals["walked"] > max(20, totals["whole"] / 2), totals
    return totals
