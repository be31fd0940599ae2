"""What holds for Python, PHP and Ruby alike. Each has the same program in tests/programs/interpreted."""
import bisect
import collections
import itertools
import json
import os
import pathlib
import re
import shutil
import signal

import pytest

from harness import (as_user, build, child_of, ferv, ferv_path, need, need_mounts, need_newer_runtime, promptly, record,
                     rows, run, samples, started, wait_for_cpu, wait_for_recording, wait_until, walked_share)
from interpreters import ALL, LANGUAGES, PYTHONS, SYSTEM, SYSTEM_PYTHON, SYSTEM_RUBY, each, script
from ways import attach, launch, patch, waiting

pytestmark = pytest.mark.usefixtures("sampling")
OTHERS = [interpreter for interpreter in ALL if not interpreter.is_system]
SPLIT = {"half": 0.5, "third": 0.3, "fifth": 0.2}
PAIRS = {("sinh", "left"), ("cosh", "right")}
ROUNDS = 20  # of 50 ms: a virtual machine may stand still for half of one, and report no stolen time
FOREVER = 10000
MOST_MISPAIRED = 0.02  # of an ordinary user's stacks
PROMPT = pytest.mark.timed  # an ordinary user's shares are right only if ferv reads on time


def work(interpreter, *words):
    quickly = {"python": ["-S"], "php": [], "ruby": ["--disable-gems"]}[interpreter.language]
    return [interpreter.path, *quickly, script(f"interpreted/work.{interpreter.suffix}"), *words]


def preloading():
    return ["env", f"LD_PRELOAD={build('interpreted/hyperbolic.c', '-shared', '-fPIC')}"]


def functions(sample):
    """Those of the script, from the leaf up, without their classes. A block counts as its method."""
    return [re.split("[ #.]", frame.symbol)[-1] for frame in sample.frames if "/work." in frame.dso]


def assert_split(found, stolen_ns=0):
    """
    Whole rounds count, and not the first: ferv is then still studying the interpreter. Time that a hypervisor took is
    on perf's clock and not on the program's, so it widens the margin.
    """
    burning = [(functions(sample), sample.period) for sample in found if "burn" in functions(sample)]
    burning = list(itertools.dropwhile(lambda each: "fifth" not in each[0], burning))
    burning = list(itertools.dropwhile(lambda each: "half" not in each[0], burning))
    assert len(burning) > 100, collections.Counter(tuple(sample.user[:3]) for sample in found).most_common(5)
    periods = collections.Counter()
    for names, period in burning:
        caller, outer = names[names.index("burn") + 1:][:2]
        assert outer == "split", names
        periods[caller] += period
    total = sum(periods.values())
    assert {name: period / total for name, period in periods.items()} == pytest.approx(
        SPLIT, abs=0.03 + stolen_ns / total)
    return total


def line_of(place):
    return int(place.partition(":")[2] or 0)


def assert_lines(suffix, *options):
    """The source marks each caller's line with its name, and that of the loop."""
    source = script(f"interpreted/work.{suffix}").read_text().splitlines()
    lines = collections.defaultdict(collections.Counter)
    for sample in samples(*options):
        places = [frame.dso for frame in sample.frames if "/work." in frame.dso]
        for name, line in zip(functions(sample), map(line_of, places)):
            lines[name][line and source[line - 1].split()[-1]] += 1
    for name in SPLIT:
        assert lines[name][name] > 0.98 * lines[name].total(), lines
    assert lines["burn"]["hot"] > 0.1 * lines["burn"].total(), lines


def check_split(interpreter, start, way, own):
    start(way, *work(interpreter, "split", ROUNDS))
    assert assert_split(samples(), own.stolen_ns) > 0.7 * (ROUNDS - 1) * 50e6
    assert_lines(interpreter.suffix)


@pytest.mark.parametrize("language", LANGUAGES)
def test_a_newer_version_is_at_hand(language):
    need_newer_runtime(any(other.language == language for other in OTHERS), f"{language} from conda-forge")


@each(SYSTEM)
@pytest.mark.parametrize("start, way", [
    (launch, "kernel"), (launch, "ptrace"),
    pytest.param(attach, "kernel", marks=pytest.mark.unsanitized),
    pytest.param(launch, "user", marks=PROMPT), pytest.param(attach, "user", marks=PROMPT)])
def test_split(interpreter, start, way, own):
    check_split(interpreter, start, way, own)


@each(OTHERS)
@pytest.mark.parametrize("start, way", [(launch, "kernel"), pytest.param(attach, "user", marks=PROMPT)])
@pytest.mark.unsanitized
def test_split_in_other_versions(interpreter, start, way, own):
    check_split(interpreter, start, way, own)


def pairs(found):
    """Of the stacks in sinh or cosh, how many have which function of the script above. A mark disowns that."""
    counts = collections.Counter()
    for sample in found:
        for callee in {"sinh", "cosh"} & {f.symbol for f in sample.frames if f.dso.endswith("hyperbolic")}:
            is_marked = any(frame.symbol.startswith("[") and frame.dso[1:-1] in LANGUAGES for frame in sample.frames)
            counts[callee, None if is_marked else next(iter(functions(sample)), None)] += 1
    return counts


@each(ALL)
@pytest.mark.unsanitized
def test_the_kernel_pairs_callers_with_c_functions(interpreter):
    """How soon the walker is loaded is up to the scheduler, so the first half does not count."""
    result = launch("kernel", *preloading(), *work(interpreter, "pairs", 700), options=["-F", 9000])
    assert walked_share(result) > 0.5
    found = samples()
    counts = pairs(found[len(found) // 2:])
    assert min(counts[pair] for pair in PAIRS) > 500, counts
    assert sum(counts[pair] for pair in PAIRS) >= 0.999 * counts.total(), counts


@each(SYSTEM)
@pytest.mark.unsanitized
def test_an_ordinary_user_is_not_given_wrong_pairs(interpreter):
    said = " ".join(launch("user", *preloading(), *work(interpreter, "pairs", 400)).stderr.split())
    assert "lack the native code that they called" in said
    found = samples()
    counts = pairs(found)
    assert counts["sinh", "right"] + counts["cosh", "left"] <= MOST_MISPAIRED * len(found), counts
    callers = collections.Counter(name for sample in found for name in functions(sample))
    assert min(callers["left"], callers["right"]) > 0.2 * callers["pairs"] > 50, callers


@each([SYSTEM_PYTHON])
@pytest.mark.unsanitized
def test_a_loop_in_step_with_the_samples_is_not_given_wrong_pairs(interpreter):
    launch("user", *preloading(), *work(interpreter, "pairs_in_step", 400))
    found = samples()
    counts = pairs(found)
    assert sum("pairs_in_step" in functions(sample) for sample in found) > 250
    assert counts["sinh", "right"] + counts["cosh", "left"] <= MOST_MISPAIRED * len(found), counts


def bursts(way, kind, count):
    return launch(way, SYSTEM_PYTHON.path, "-S", script("interpreted/bursts.py"), kind, count)


@pytest.mark.timed
@pytest.mark.unsanitized
def test_an_ordinary_user_sees_both_ends_of_a_burst():
    """A reading that follows each sample gives `first` under 40%, and loses a sixth of all."""
    bursts("user", "turns", 1000)
    found = [sample.user for sample in samples()]
    first, last, unread = (sum(name in stack for stack in found)
                           for name in ["first", "last", "[Python frames not read in time]"])
    assert abs(first / (first + last) - 0.5) < 0.08 and unread < 0.07 * len(found), (first, last, unread)


@pytest.mark.timed
@pytest.mark.unsanitized
def test_the_kernel_reads_forks_that_ferv_has_not_heard_of():
    said = bursts("kernel", "forks", 400).stderr
    read = int(re.search(r"read the interpreted frames of ([\d,]+)", said)[1].replace(",", ""))
    found = samples()
    first_samples = {sample.pid: sample for sample in reversed(found)}
    assert len(first_samples) > 300 and len(found) - read < len(first_samples), said


def test_scripts_of_one_name_are_shown_with_their_folders():
    for part in ["users", "orders"]:
        os.mkdir(part)
        pathlib.Path(part, "views.py").write_text("def index():\n    for _ in range(3000000):\n        pass\n")
    shutil.copy(script("python/until_read.py"), ".")
    record(SYSTEM_PYTHON.path, "-S", "-c", """import users.views, orders.views, until_read
while not all(until_read.is_recorded(part + b"/views.py") for part in [b"users", b"orders"]):
    users.views.index(), orders.views.index()""")
    assert {row["dso"] for row in rows() if row["symbol"] == "index"} == {"users/views.py", "orders/views.py"}


@each(SYSTEM)
@pytest.mark.parametrize("way", ["kernel", pytest.param("user", marks=PROMPT)])
@pytest.mark.unsanitized
def test_forked_workers(interpreter, way, own):
    workers = launch(way, *work(interpreter, "forks", ROUNDS)).stdout.split()
    found = samples()
    assert len(workers) == 2
    for pid in map(int, workers):
        assert_split([sample for sample in found if sample.pid == pid], own.stolen_ns)


@each(SYSTEM)
@pytest.mark.parametrize("way", ["kernel", "user"])
def test_no_name_comes_from_freed_code(interpreter, way):
    """
    Each piece of code has its own file and line, runs for 1.5 ms, and is freed; the next takes its place in memory.
    A late reading may find a later piece, but never an earlier one. Lines are read by ferv, which sees the kernel's
    stacks too late for most. The program writes no file, since a thread that blocks is given earlier readings.
    """
    for number in range(200 * (interpreter.language == "php")):
        pathlib.Path(f"made{number:04}.php").write_text("<?php " + "\n" * (number % 7) + "return sinh(1500);")
    starts = list(map(int, launch(way, *preloading(), *work(interpreter, "reuse", 200)).stdout.split()))
    seen = [(bisect.bisect(starts, sample.time) - 1, int(made[1]), line_of(frame.dso)) for sample in samples()
            for frame in sample.frames if (made := re.search(r"made(\d+)\.", frame.dso))]
    assert len({number for _, number, _ in seen}) > 100
    assert not [each for each in seen if each[1] < each[0] or each[2] not in (0, each[1] % 7 + 1)]
    assert way == "kernel" or sum(line != 0 for _, _, line in seen) > len(seen) / 2


@each(SYSTEM)
def test_a_killed_recording_keeps_the_names(interpreter):
    def burning():
        return [s for s in samples("-i", shutil.copy("perf.data", "copy.data")) if "burn" in functions(s)]

    with started(ferv_path(), "record", "-g", *work(interpreter, "split", FOREVER)) as recorder:
        wait_for_recording()
        wait_until(lambda: len(burning()) > 100)
        os.killpg(recorder.pid, signal.SIGKILL)
    assert "incomplete" in ferv("report").stderr
    assert {name for sample in burning() for name in functions(sample)} >= {"burn", "split", *SPLIT}


@each(SYSTEM)
@pytest.mark.unsanitized
def test_perf_reads_the_file(interpreter):
    need("perf")
    record(*work(interpreter, "split", ROUNDS))
    found = samples()
    assert any("burn" in functions(sample) for sample in found)
    theirs = run("perf", "script", "-f", "-G", "-F", "tid")
    assert len(theirs.stdout.split()) == len(found)
    assert not re.search("(?i)invalid|corrupt|fail|unknown", theirs.stderr)
    assert "cpu-clock" in run("perf", "report", "-f", "--stdio").stdout


@each(PYTHONS, since=(3, 12), where=lambda python: not python.is_free_threaded)
@pytest.mark.unsanitized
def test_pythons_own_perf_support_gives_no_frame_twice(interpreter):
    path, *words = work(interpreter, "split", ROUNDS)
    record(path, "-X", "perf", *words)
    found = [sample for sample in samples() if "burn" in functions(sample)]
    os.remove(f"/tmp/perf-{found[0].pid}.map")
    assert len(found) > 50
    assert {tuple(name for name in sample.user if re.search("burn|split|py::", name)) for sample in found} == {
        ("burn", "split")}


@each([SYSTEM_RUBY])
@pytest.mark.unsanitized
def test_a_build_that_does_not_fit_its_version_gets_native_frames_and_one_line(interpreter):
    major, minor, micro = interpreter.version
    path, *words = work(interpreter, "split", 12)
    library = pathlib.Path(re.search(r"/\S+/libruby\S+", run("ldd", path).stdout)[0])
    patch(library, library.name, (f"{major}.{minor}.{micro}\0", f"3.{4 if minor == 1 else 1}.{micro}\0"))
    said = record("env", f"LD_LIBRARY_PATH={os.getcwd()}", path, *words, options=["-F", 1999]).stderr
    assert " ".join(said.split()).count("is not laid out as in other builds of Ruby") == 1, said
    assert not any(".rb" in frame.dso for sample in samples() for frame in sample.frames)


@each(SYSTEM)
def test_an_unknown_version_gets_native_frames_and_one_line(interpreter):
    """A copy says that it is of version 9, in all the forms in which the original gives its own."""
    major, minor, micro = interpreter.version
    path, *words = work(interpreter, "split", 2)
    changes = [(f"{major}.{minor}.{micro}\0", f"9.{minor}.{micro}\0")]
    if interpreter.language == "ruby":
        library = pathlib.Path(re.search(r"/\S+/libruby\S+", run("ldd", path).stdout)[0])
        patch(library, library.name, *changes)
        command = ["env", f"LD_LIBRARY_PATH={os.getcwd()}", path]
    else:
        changes.append(tuple(f"\xf0{chr(micro)}{chr(minor)}{chr(first)}\0\0\0\0" for first in [major, 9]))
        patch(path, "other", *changes)
        command = ["./other"]
    result = record(*command, *words)
    [line] = [line for line in result.stderr.splitlines() if "native frames" in line]
    assert re.search(f"(?i){interpreter.language} 9.{minor}", line), line
    found = samples()
    assert len(found) > 50 and not any(map(functions, found))


def assert_leaks(count):
    found = collections.Counter()
    for sample in samples("-e", "live-at-exit"):
        if "tanh" in sample.user:
            found[tuple(dict.fromkeys(functions(sample)))[:2]] += sample.period
    assert found == pytest.approx({("small", "leaks"): count * 100000, ("large", "leaks"): count * 300000}, rel=0.001)


@each(ALL)
def test_heap(interpreter):
    """The two callers take turns within a microsecond, so only a thread that waits gives the right one."""
    ferv("heap", *preloading(), *work(interpreter, "leaks", 100), prefix=[] if interpreter.is_system else as_user())
    assert_leaks(100)


@each([SYSTEM_PYTHON])
def test_heap_of_an_interpreter_that_is_loaded_later(interpreter):
    library = "libpython{}.{}.so.1.0".format(*interpreter.version)
    ferv("heap", *preloading(), build("interpreted/host.c", "-ldl"), library, *work(interpreter, "leaks", 100)[1:])
    assert_leaks(100)


@each([SYSTEM_PYTHON])
def test_heap_of_a_thread_in_another_pid_namespace(interpreter):
    need_mounts()
    path, flag, program, *words = work(interpreter, "leaks", 100)
    ferv("heap", "unshare", "-pf", *preloading(), path, flag, "-c",
         f"import runpy, threading; threading.Thread(target=runpy.run_path, args=['{program}']).start()", *words)
    assert_leaks(100)


@each(SYSTEM)
@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
def test_trace(interpreter, who):
    text = ferv("trace", "--call-graph", "dwarf", "-e", "flock", *work(interpreter, "locks", 50), prefix=who()).stderr
    stacks = [re.findall(r"(?m)^ +\S*\b(take|locks) ", call) for call in re.split(r" flock\(", text)[1:]]
    assert sorted(stacks) == [["locks"], ["locks"], ["take", "locks"]], text


@each(SYSTEM)
@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
@pytest.mark.unsanitized
def test_lock(interpreter, who):
    before, undo = promptly(who())
    ferv("lock", "record", *undo, *work(interpreter, "locks", 200), prefix=before)
    first = json.loads(ferv("lock", "report", "-f", "--json").stdout)["locks"][0]
    assert first["lock"].endswith("/the.lock") and first["caller"].endswith("take"), first


@each(SYSTEM)
def test_an_agents_windows_stand_alone_and_merge(interpreter):
    def windows():
        return sorted(pathlib.Path("windows").glob("[!.]*.data"))

    with waiting(*work(interpreter, "split", FOREVER)) as target:
        print(file=target.stdin, flush=True)
        with started(ferv_path(), "agent", "-p", target.pid, "-F999", "--every=200ms", "--dir=windows") as agent:
            wait_until(lambda: len(windows()) >= 3)
            wait_for_cpu(target.pid, 0.1)
            agent.terminate()
            assert agent.wait() == 0
    alone = [samples("-i", shutil.copy(path, "alone.data")) for path in windows()]
    assert all(any("burn" in functions(sample) for sample in found) for found in alone if len(found) > 20)
    assert samples("-i", "windows") == sum(alone, [])
    burning = [row for row in rows("-i", "windows") if row["symbol"].endswith("burn")]
    assert len(burning) == 1 and burning[0]["children"] > 50, burning


@each(SYSTEM)
@pytest.mark.parametrize("way", ["kernel", "ptrace"])
@pytest.mark.unsanitized
def test_a_container(interpreter, way, own):
    """It has its own pids, mounts and root, and neither the interpreter nor the script is at its path outside."""
    need_mounts()
    path, *flags, program, mode, rounds = work(interpreter, "split", ROUNDS)
    enter = f"""
        mkdir root && mount -t tmpfs none root && cd root && mkdir usr proc dev old inside
        mount --rbind /usr usr && mount --rbind /dev dev && mount -t proc none proc && ln -s usr/lib usr/lib64 .
        cp -L {path} {program} inside && {shutil.which("pivot_root")} . old && exec "$@" """
    attach(way, "unshare", "-mpf", "sh", "-ec", enter, "sh", f"/inside/{path.name}", *flags, f"/inside/{program.name}",
           mode, rounds, pid_of=child_of)
    found = samples()
    assert_split(found, own.stolen_ns)
    assert f"/inside/{program.name}" in {frame.dso.partition(":")[0] for sample in found for frame in sample.frames}
