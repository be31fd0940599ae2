"""`ferv trace`, through BPF where that is permitted and through ptrace."""
import collections
import json
import os
import pathlib
import re
import signal
import time

import pytest

import machine
from harness import as_user, build, ferv, ferv_path, need, run, started, wait_for_exec, wait_until
from skips import require

pytestmark = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])


def trace(who, *words, **options):
    ferv("trace", "-o", "trace.txt", *words, prefix=who(), **options)
    text = pathlib.Path("trace.txt").read_text()
    os.remove("trace.txt")
    return text


def totals(who, *command):
    found = collections.Counter()
    for row in json.loads(trace(who, "-s", "--json", *command))["syscalls"]:
        found[row["syscall"], "calls"] += row["calls"]
        found[row["syscall"], "errors"] += row["errors"]
    return +found


def uses_bpf(who):
    return who is list and machine.has_bpf()


def test_bpf_is_used_where_it_is_permitted(who):
    said = ferv("trace", "-e", "getppid", build("counted.c"), "calls", 1, prefix=who()).stderr
    assert ("with ptrace" not in said) == uses_bpf(who) and said.count(" getppid(") == 1


def test_counts_equal_straces(who):
    need("strace")
    command = ["sh", "-c", "ls /usr/bin /nonexistent >/dev/null 2>&1; dd if=/dev/zero of=/dev/null count=999"]
    run(*who(), "strace", "-f", "-c", "-U", "name,calls,errors", "-o", "strace.txt", *command)
    expected = collections.Counter()
    for name, *figures in map(str.split, pathlib.Path("strace.txt").read_text().splitlines()[2:-2]):
        expected.update({(name, what): int(figure) for what, figure in zip(["calls", "errors"], figures)})
    assert totals(who, *command) == expected and expected["read", "calls"] >= 999


def test_threads_are_counted_exactly(who):
    assert totals(who, build("counted.c"), "calls", 5000, 4)["getppid", "calls"] == 20000


def test_arguments_are_text(who):
    pathlib.Path("in put").write_text("hello")
    text = trace(who, "cat", "in put", "missing", status=1)
    assert re.search(r'openat\(dfd: CWD, filename: "in put", flags: RDONLY.*\) += 3\n', text)
    assert re.search(r"read\(fd: 3<\S*in put>, .*\) += 5\n", text)
    assert re.search(r'"missing".* = -1 ENOENT \(No such file', text)


@pytest.mark.timed
def test_filters(who):
    calls = [json.loads(line) for line in trace(who, "--json", "--failure", "ls", "missing", status=2).splitlines()]
    assert calls and all(call["error"] for call in calls)
    start = time.monotonic()
    slow = trace(who, "--duration", 300, "sleep", 0.4)
    stated = re.fullmatch(r".*\( *([\d.]+) ms\): sleep/\d+ clock_nanosleep\(.*\n", slow)[1]
    assert 400 <= float(stated) < 1000 * (time.monotonic() - start)
    assert set(re.findall(r"/\d+ (\w+)\(", trace(who, "-e", "close,mm*", "true"))) == {"close", "mmap"}
    assert "'openat'" in ferv("trace", "-e", "opnat", "true", status=2).stderr


def test_stacks(who):
    text = trace(who, "--call-graph", "dwarf", "-e", "getppid", build("counted.c"), "calls", 2)
    assert re.findall(r"^ +(called|calls|main) ", text, re.M) == ["called", "calls", "main"] * 2


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exit_status(who, script, status):
    trace(who, "sh", "-c", script, status=status)


def test_attaching_in_the_midst_of_a_clone_tells_entries_from_returns(who):
    """This program is in one about a third of the time. A call's entry looks like a failure with ENOSYS."""
    require(machine.may_attach(machine.IS_ROOT and who is list), "Yama's leave to attach")
    with started(*who(), build("counted.c"), "turns", 1 << 40) as target:
        wait_for_exec(target, "counted")
        for _ in range(12):
            with started(*who(), ferv_path(), "trace", "--call-graph", "dwarf", "-e", "getppid", "--json", "-o", "-",
                         "-p", target.pid) as tracer:
                assert json.loads(tracer.stdout.readline())["result"] == os.getpid()


def test_attaching_and_being_killed_leaves_the_target_running(who):
    require(uses_bpf(who) or machine.may_attach(machine.IS_ROOT and who is list), "Yama's leave to attach")
    with started(*who(), "sh", "-c", "while :; do echo >>beats; sleep 0.01; done") as target:
        wait_for_exec(target, "libc")
        wait_until(lambda: os.path.exists("beats"))
        with started(*who(), ferv_path(), "trace", "-o", "trace.txt", "-p", target.pid) as tracer:
            wait_until(lambda: tracer.poll() is not None or os.path.exists("trace.txt")
                       and "execve" in pathlib.Path("trace.txt").read_text())
            assert tracer.returncode is None, tracer.stderr.read()
            tracer.send_signal(signal.SIGKILL)
        time.sleep(0.05)
        size = os.path.getsize("beats")
        wait_until(lambda: os.path.getsize("beats") > size + 3)
