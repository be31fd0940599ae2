"""Locks that processes share: on files, semaphores and shared memory."""
import ctypes
import errno
import json
import os
import re
import sys

import pytest

from harness import (as_user, build, ferv, ferv_path, need, need_root, promptly, report, run, started,
                     wait_for_recording)
from skips import require

pytestmark = pytest.mark.usefixtures("sampling")

WHO = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
FILE = ("file lock", "{here}/the.lock")
KINDS = {"flock": FILE, "fcntl": FILE, "ofd": FILE, "lockf": FILE, "lease": FILE,
         "semop": ("semaphore", "semid {set}"), "semtimedop": ("semaphore", "semid {set}"),
         "named": ("semaphore", "/dev/shm/sem.lockers-{pid}"), "unnamed": ("semaphore", "0x[0-9a-f]+"),
         "mutex": ("mutex", r"{here}/memory\+0x8"), "pi": ("mutex", r"{here}/memory\+0x8"),
         "robust": ("mutex", r"{here}/memory\+0x8"), "rwlock": ("rwlock", r"{here}/memory\+0x[0-9a-f]+"),
         "waitv": ("mutex", "{here}/memory"), "futex2": ("mutex", "{here}/memory")}
NEWER_CALLS = {"waitv": 449, "futex2": 455}


def lockers():
    return build("lockers.c", "-g")


def has_call(number):
    libc = ctypes.CDLL(None, use_errno=True)
    return libc.syscall(number, 0, 0, 0, 0, 0, 0) == 0 or ctypes.get_errno() not in (errno.ENOSYS, errno.EPERM)


def locks(*options):
    return json.loads(ferv("lock", "report", "-f", "--json", *options).stdout)["locks"]


def assert_listed(kind, printed):
    pid, semaphores, *waits = map(int, printed.split())
    first = locks()[0]
    assert first["type"] == KINDS[kind][0]
    assert re.fullmatch(KINDS[kind][1].format(here=re.escape(os.getcwd()), set=semaphores, pid=pid), first["lock"])
    assert first["caller"] == ("word_lock" if kind in NEWER_CALLS else "take")
    assert 0.7 * sum(waits) < first["total_ns"] < 1.1 * sum(waits)
    assert first["contended"] >= 2


@pytest.mark.parametrize("kind", KINDS)
@WHO
def test_each_kind_is_one_named_lock_and_the_verdict_agrees(who, kind):
    require(kind not in NEWER_CALLS or has_call(NEWER_CALLS[kind]), "a newer futex call")
    printed = ferv("run", lockers(), kind, prefix=who()).stdout
    os.remove("the.lock")
    assert_listed(kind, printed)
    assert report("--summary")["verdict"] == "lock"


@pytest.mark.parametrize("kind", ["flock", "semop", "named"])
def test_with_no_perf_events(kind):
    """A thread waits for a ferv that is late."""
    before, undo = promptly()
    assert_listed(kind, ferv("run", "--sampler", "ptrace", *undo, lockers(), kind, prefix=before).stdout)


def with_stripped_libc(program):
    """What to put before it, so that no debug file names the library's inner functions."""
    need("objcopy")
    libc = re.search(r"libc\.so\.6 => (\S+)", run("ldd", program).stdout)[1]
    run("objcopy", "--strip-all", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", "-R", ".gnu_debugdata",
        libc, "libc.so.6")
    return ["env", f"LD_LIBRARY_PATH={os.getcwd()}", program]


@pytest.mark.parametrize("kind", ["named", "robust", "pi", "rwlock"])
def test_with_a_stripped_c_library(kind):
    assert_listed(kind, ferv("lock", "record", *with_stripped_libc(lockers()), kind).stdout)


def test_an_idle_python_thread_waits_for_no_lock():
    script = "import queue, threading as t; q = queue.Queue(); t.Timer(0.2, q.put, [1]).start(); q.get()"
    ferv("lock", "record", *with_stripped_libc(sys.executable), "-c", script)
    assert sum(row["total_ns"] for row in locks()) < 1e8


def test_a_java_monitor_is_a_lock():
    need("java", "javac")
    with open("Held.java", "w") as source:
        source.write("""class Held {
            static synchronized void hold() { try { Thread.sleep(200); } catch (Exception e) {} }
            public static void main(String[] words) { new Thread(Held::hold).start(); hold(); } }""")
    run("javac", "Held.java")
    ferv("lock", "record", "java", "-cp", ".", "Held")
    assert sum(row["total_ns"] for row in locks() if row["caller"] == "Held.hold" and row["type"] == "mutex") > 1e8


@WHO
def test_attached(who):
    with started(*who(), lockers(), "fcntl", "when told") as target:
        first = target.stdout.readline()
        with started(*who(), ferv_path(), "lock", "record", "-p", target.pid) as recorder:
            wait_for_recording()
            printed = first + target.communicate("\n")[0]
            assert recorder.wait(30) == 0
    assert_listed("fcntl", printed)


@WHO
def test_a_reused_descriptor_never_gives_the_wrong_file(who):
    ferv("lock", "record", lockers(), "turns", prefix=who())
    tables = json.loads(ferv("lock", "report", "-f", "--json").stdout)
    rows = [row for row in tables["locks"] + tables["callers"] if row["type"] == "file lock"]
    assert rows and all(row["lock"] in (None, os.path.abspath(row["caller"][len("take_"):])) for row in rows)


def test_flock_command_and_a_long_path():
    need("flock")
    os.mkdir("long" * 20)
    path = f"{'long' * 20}/job.lock"
    script = f"flock -o {path} sh -c 'flock {path} true & sleep 0.2'; flock {path} true"
    assert re.search(r"file lock +\.\.\./job.lock", ferv("lock", "contention", "sh", "-c", script).stdout)


@pytest.mark.parametrize("words", [["lock", "contention"], ["lock", "record"], ["sched", "record"]], ids=" ".join)
def test_the_rings_can_be_enlarged_as_warnings_advise(words):
    need_root("to lock that much memory")
    maps = ferv(*words, "-m", "16M", "sh", "-c", "grep perf_event /proc/$PPID/maps").stdout
    sizes = [int(end, 16) - int(start, 16) for start, end in re.findall(r"^(\w+)-(\w+)", maps, re.M)]
    assert max(sizes) == (16 << 20) + os.sysconf("SC_PAGESIZE")


def test_a_lock_that_is_polled_for_gets_a_hint():
    assert "Threads slept for" in ferv("lock", "contention", "sleep", 0.15).stdout


def test_perf_reads_a_recording_with_named_locks():
    need("perf")
    ferv("lock", "record", lockers(), "flock")
    assert "blocked in flock" in run("perf", "script").stdout
