"""Exact counts of calls: uprobes, and gmon.out."""
import json
import os
import pathlib
import re
import signal

import pytest

import machine
from harness import (as_user, build, counts, ferv, ferv_path, need, need_root, need_tracepoints, report, run, samples,
                     started, wait_for_recording, wait_until)
from skips import require


@pytest.fixture
def probe():
    need_root("to set uprobes")
    need_tracepoints()
    require(os.path.exists("/sys/bus/event_source/devices/uprobe"), "uprobes")
    return f"probe:{build('counted.c')}:called"


def probes_of(pid):
    return machine.read_tracefs("uprobe_events").count(f"ferv/probe_{pid}_")


def test_stat_counts_through_threads_and_forks(probe):
    result = ferv("stat", "-j", "-e", f"{probe},probe:libc.so.6:getppid", "sh", "-c",
                  "echo $PPID; $0 calls 1000 3; $0 calls 7", build("counted.c"))
    found = counts(result.stderr)
    assert found[probe] == 3007 and 3007 <= found["probe:libc.so.6:getppid"] < 3012  # the shell asks too
    assert probes_of(int(result.stdout)) == 0


@pytest.mark.parametrize("command", ["stat", "record"])
def test_no_call_is_missed_as_threads_end(probe, command):
    """On one CPU the threads take turns, and the kernel would swap their events."""
    script = "for i in $(seq 10); do $0 turns 100; done"
    said = ferv(command, *["-j"] * (command == "stat"), "-e", probe, "sh", "-c", script,
                build("counted.c"), prefix=["taskset", "-c", min(os.sched_getaffinity(0))]).stderr
    assert ("before Linux 6.12" not in said) == machine.is_at_least_linux(6, 12)
    require(machine.is_at_least_linux(6, 12), "Linux 6.12")
    assert (counts(said)[probe] if command == "stat" else report()["events"][0]["samples"]) == 1000


def test_record_gives_the_callers(probe):
    ferv("record", "-g", "-e", probe, build("counted.c"), "calls", 50)
    assert [sample.user[:3] for sample in samples()] == [["called", "calls", "main"]] * 50


def test_a_killed_ferv_leaves_no_probe(probe):
    with started(ferv_path(), "record", "-e", probe, "sleep", 100) as recorder:
        wait_for_recording()
        assert probes_of(recorder.pid) == 1
        os.killpg(recorder.pid, signal.SIGKILL)
    wait_until(lambda: probes_of(recorder.pid) == 0)


def test_what_cannot_be_probed(probe):
    assert "'called'" in ferv("stat", "-e", probe + "d", "true", status=1).stderr
    assert "only chooses" in ferv("stat", "-e", "probe:libc.so.6:strlen", "true", status=1).stderr
    assert "root" in ferv("stat", "-e", probe, "true", prefix=as_user(), status=1).stderr


def gmon(program, **options):
    return ferv("report", "-i", "gmon.out", "--binary", program, "--json", **options)


@pytest.mark.parametrize("flag", ["-pie", "-no-pie"])
def test_gmon_equals_gprof(flag):
    need("gprof")
    program = build("circle.c", "-pg", "-fno-omit-frame-pointer", flag)
    run(program)
    found = json.loads(gmon(program).stdout)
    ours = {row["symbol"]: row for row in found["functions"]}
    flat = re.findall(r"^ *([\d.]+) +[\d.]+ +([\d.]+) +(\d+) .* (\w+)$", run("gprof", "-bp", program).stdout, re.M)
    assert len(flat) == 4
    for share, seconds, calls, name in flat:
        assert [ours[name]["self"], ours[name]["self_ns"] / 1e9] == pytest.approx([float(share), float(seconds)],
                                                                                  abs=0.011)
        assert ours[name]["calls"] == int(calls)
    graph = run("gprof", "-bq", program).stdout
    for name in ["main", "ping"]:
        children = re.search(rf"^\[\d+\] +[\d.]+ +[\d.]+ +([\d.]+) .* {name} ", graph, re.M)[1]
        assert ours[name]["children_ns"] / 1e9 == pytest.approx(float(children), abs=0.006)
    assert {(row["caller"], row["symbol"]): row["calls"] for row in found["callers"]} == {
        ("main", "ping"): 500, ("main", "descend"): 500, ("main", "work"): 500, ("descend", "descend"): 2000,
        ("ping", "pong"): 1500, ("pong", "ping"): 1500, ("ping", "work"): 2000}


def test_a_gmon_that_is_damaged_or_anothers_is_refused():
    program = build("circle.c", "-pg", "-fno-omit-frame-pointer", "-pie")
    run(program)
    assert "--binary" in ferv("report", "-i", "gmon.out", status=1).stderr
    assert "does not fit" in gmon(build("circle.c", "-pg", "-fno-omit-frame-pointer", "-O0"), status=1).stderr
    pathlib.Path("gmon.out").write_bytes(pathlib.Path("gmon.out").read_bytes()[:-3])
    assert "cut short" in gmon(program, status=1).stderr
