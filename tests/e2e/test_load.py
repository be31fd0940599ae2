"""Floods of records, crowds of threads, and what ferv gives up when it cannot keep up."""
import os
import pathlib
import re
import signal

import pytest

from harness import (CHAIN, PROGRAMS, as_user, assert_whole, beside_ferv, build, child_of, ferv, ferv_path, need,
                     need_perf_record, record, record_promptly, report, run, samples, started, status_of,
                     wait_for_recording, wait_until, within)

pytestmark = [pytest.mark.usefixtures("sampling")]


def while_ferv_is_stopped(*command):
    return ["sh", "-c", 'kill -STOP $PPID; "$@"; kill -CONT $PPID; sleep 0.3', "sh", *command]


def warnings_of(found):
    return [re.sub(r"[\d.]+(?=[ %])", "N", warning) for warning in found["warnings"] if "no name, most" not in warning
            and "in the kernel, which was not" not in warning]


@pytest.mark.timed
@pytest.mark.parametrize("kind, count", [("mappings", 30000), ("protect", 30000), ("threads", 3000)])
def test_a_flood_is_recorded_whole(kind, count):
    record_promptly(build("churn.c"), kind, count)
    need("perf")
    events = run("perf", "script", "--show-mmap-events", "--show-task-events", "-G").stdout
    assert events.count("PERF_RECORD_FORK" if kind == "threads" else "//anon") in range(count, count + 5)
    assert "given_up" not in report()


SHORT_LIVES = """
import os, shutil, subprocess, sys, time
for i in range(12):
    subprocess.run(sys.argv[2:], stdout=subprocess.DEVNULL) if sys.argv[2:] else time.sleep(1.5 if i == 0 else 0.2)
    shutil.copy(sys.argv[1], "short")
    with open("short", "ab") as file:
        file.write(bytes(i + 1))
    subprocess.run(["./short", "4"])
    os.unlink("short")
"""


@pytest.mark.timed
@pytest.mark.parametrize("before", ["calm", pytest.param("flood", marks=pytest.mark.unsanitized)])
def test_short_processes_keep_their_names_once_their_files_are_gone(before):
    """With no build id, each copy is a module of its own, which can be opened only while it runs."""
    flood = [build("churn.c"), "protect", 2000] if before == "flood" else []
    record_promptly("/usr/bin/python3", "-c", SHORT_LIVES, build("chain.c", "-Wl,--build-id=none"), *flood)
    own = [sample for sample in samples() if sample.frames[0].dso.endswith("/short")]
    assert len({sample.pid for sample in own}) >= 11
    assert len({sample.pid for sample in own if sample.user[:4] == CHAIN}) >= 11


def test_a_lost_side_band_is_not_called_lost_samples():
    """On one CPU, so that the shell's last record brings the count on any kernel."""
    result = record("taskset", "-c", min(os.sched_getaffinity(0)),
                    *while_ferv_is_stopped(build("churn.c"), "protect", 5000), options=["-F", 10])
    found = report()
    assert found["lost_samples"] == 0 and 2000 < found["given_up"]["side_band_records"] < 5100
    assert "records of processes and their maps were lost" in result.stderr
    assert "N records of processes and their maps were lost, so some samples may have no name." in warnings_of(found)


def test_lost_switches_are_not_called_lost_samples():
    ferv("record", "--off-cpu", "-e", "cpu-clock", "-F", 10, "-m", 32,
         *while_ferv_is_stopped(build("counted.c"), "sleeps", 3000), prefix=as_user())
    found = report()
    assert found["lost_samples"] == 0 and 2000 < found["given_up"]["switch_records"] < 6100
    assert any(warning.startswith("N records of context switches were lost") for warning in warnings_of(found))


def record_into_a_full_pipe(*options):
    """
    The main thread cannot write until the command has ended, while the drain goes on. Copies of the stack come at
    20 MB a second or more, for long enough to fill the pipe and then the backlog.
    """
    touching_each_page = ["-fstack-clash-protection", "--param=stack-clash-protection-guard-size=12"]
    program = build("chain.c", "-DLOCAL_KIB=20", *touching_each_page)
    length = 1500 + 55 * min(max(2 * os.cpu_count(), 16), 64)
    with started(ferv_path(), "record", "-g", "-e", "cpu-clock:u", "--unwind", "copy", *options, "-o", "-", program,
                 length) as recorder:
        command = child_of(recorder)
        wait_until(lambda: status_of(command)[0] == "Z", 120)
        pathlib.Path("perf.data").write_bytes(recorder.stdout.buffer.read())
        assert recorder.wait() == 0
    return report()


@pytest.mark.timed
@pytest.mark.threads
def test_a_backlog_thins_samples_and_keeps_stacks_and_totals(own):
    found = record_into_a_full_pipe()
    event, thinned = found["events"][0], found["given_up"]["thinned_samples"]
    assert thinned > 100 and not found["given_up"]["dropped_samples"]
    assert event["period"] * (1 + found["lost_samples"] / (event["samples"] + thinned)) == own.about_cpu_ns(rel=0.2)
    assert any("were left out at random" in warning for warning in warnings_of(found))
    assert_whole(within(samples(), "hot"), CHAIN)


@pytest.mark.timed
def test_a_backlog_of_exact_samples_cuts_stacks_for_that_reason():
    found = record_into_a_full_pipe("-c", 1000000)
    assert found["cut_stacks"]["backlog"] > 100 and "given_up" not in found
    assert any("ferv fell behind" in warning for warning in warnings_of(found))


@pytest.mark.threads
@pytest.mark.slow
def test_several_threads_unwind_as_one_does():
    need_perf_record()
    need("g++")
    run("taskset", "-c", min(os.sched_getaffinity(0)), "perf", "record", "-N", "-o", "by_perf.data",
        "-e", "cpu-clock:u", "-F", 2000, "--call-graph", "dwarf,16384",
        "g++", "-fsyntax-only", PROGRAMS / "templates.cc")
    feed = beside_ferv("feed")
    run(feed, "by_perf.data", "together.data", 2)
    run(feed, "by_perf.data", "alone.data", 2, "alone")
    together = samples("-i", "together.data")
    assert len(together) > 500 and sum(len(sample.frames) > 5 for sample in together) > len(together) / 2
    assert together == samples("-i", "alone.data")


def holders_of(recorder):
    return run("pgrep", "-P", recorder.pid, status=None).stdout.split()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_children_hold_the_events_that_do_not_fit_and_end_with_ferv(number):
    """Half of the limit takes the rings, and the events of ten threads."""
    limit = 2 * (3 + 10 * 4) * os.cpu_count() + 64
    with started(*as_user(), build("crowd.c"), 300) as target:
        target.stdout.readline()
        with started("prlimit", f"--nofile={limit}", *as_user(), ferv_path(), "run", "-p", target.pid) as recorder:
            wait_for_recording()
            holders = holders_of(recorder)
            recorder.send_signal(number)
            recorder.wait(60)
            assert holders
            wait_until(lambda: not run("ps", "-o", "state=", "-p", ",".join(holders), status=None).stdout.strip("Z\n"))
    if number == signal.SIGINT:
        assert len({sample.tid for sample in samples() if sample.comm == "idle"}) == 300
