"""
Every command, and every thread that the source can start, under TSan. Nearly any command can start a thread, as
the readers of DWARF do, so none is excused.
"""
import functools
import os
import pathlib
import re
import shutil

import pytest

import machine
from harness import (FOREVER, PROGRAMS, ROOT, build, compile_to, ferv, ferv_path, need_perf_record, need_root,
                     need_tracepoints, run, shared_folder, started, wait_for_cpu)
from servers import receiver

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.threads, pytest.mark.slow]

# A row is a command line, and what its output must hold. `app` has over a MiB of compressed DWARF.
# `by_perf.data` has no names in it, so its readers open that DWARF.
USES = {
    "run": [("--html page.html ./app", "whole stacks"), ("--sampler ptrace ./app", "whole stacks"),
            ("--duration 1.5 -p {crowd}", "whole stacks")],
    "stat": [("-I 50 ./app", "task-clock")],
    "stat record": [("-I 50 -o intervals.data ./app", "task-clock")],
    "stat report": [("-i counts.data", "task-clock")],
    "record": [("-g -z ./app", "whole stacks"), ("--off-cpu -o - ./app", "PERFILE2"),
               ("-g -z --off-cpu --overwrite --switch-output=60ms -D 20-100,130-900 -k raw ./app", "Dump"),
               ("--call-graph dwarf,1024 -m 128 -e page-faults:u -c 1 sh backlog.sh {counted}", "whole stacks"),
               ("-g --unwind {unwind} /usr/bin/python3 -S {until_read}", "whole stacks")],
    "report": [("-i by_perf.data -g --sort sym,srcline", "chain.c"), ("-i waits.data -g", "hold_asleep")],
    "annotate": [("-i by_perf.data hot", "the hot line")],
    "top": [("-g -p {pid} -d 0.2 --duration 1", "hot")],
    "script": [("-i by_perf.data -F +srcline", "inlined_step")],
    "trace": [("-s {counted} calls 100 2", "getppid"), ("--call-graph dwarf {counted} calls 2", "called"),
              ("-F all --syscalls {counted} calls 2", "minfault")],
    "trace record": [("{counted} calls 100 2", "recorded")],
    "calls": [("called -- {counted} calls 100 2", "Calls of called")],
    "lock contention": [("{waits} held 300", "table_lock")],
    "lock record": [("{waits} held 100", "recorded")],
    "lock report": [("-i waits.data", "table_lock")],
    "sched record": [("{waits} held 100", "recorded")],
    "sched latency": [("-i sched.data", "waits")],
    "sched timehist": [("-i sched.data", "waits")],
    "mem record": [("-e page-faults -c 1 -g {counted} faults 1000 2", "recorded")],
    "mem report": [("-i mem.data", "faults")],
    "heap": [("{allocs} 2 100", "hoarder")],
    "export": [("-i by_perf.data", "main;a;b;hot"), ("-i by_perf.data --format html", "inlined_step")],
    "diff": [("by_perf.data by_perf.data", "hot")],
    "agent": [("-p {pid} -F 999 --every 100ms --duration 1 --dir windows --push {url}", "dropped 0")],
    "probe": [("-x {counted} -D called", "probe_counted")],
    "list": [("sw", "cpu-clock")],
    "doctor": [("", "your own processes")],
    "data convert": [("-i by_perf.data --to-json samples.json", "samples.json")],
    "evlist": [("-i by_perf.data", "cpu-clock")],
    "buildid-cache": [("-v -a app", "Adding")],
    "archive": [("by_perf.data", "tar xvf")],
    "inject": [("-b --jit -i by_perf.data", "PERFILE2")],
    "version": [("", "ferv")],
    "buildid-list": [("-i by_perf.data", "app")],
}
THREAD_START = re.compile(r"\b(?:pthread_create\([^;]*?,[^;]*?|task_start\([^;]*?),\s*(\w+),")


@functools.lru_cache(maxsize=None)
def inputs():
    need_perf_record()
    folder = shared_folder() / "threads"
    folder.mkdir(exist_ok=True)
    ballast = "".join(f"struct s{i} {{ int {'m' * 200}{i}; }};\n" for i in range(6000))
    (folder / "ballast.c").write_text(ballast)
    app = compile_to(folder / "app", "chain.c", "-g", "-gz", "-fno-eliminate-unused-debug-types", folder / "ballast.c")
    run("perf", "record", "-N", "-o", "by_perf.data", "-e", "cpu-clock:u", "-F", 999, "--call-graph", "dwarf", app,
        cwd=folder)
    ferv("lock", "record", "-o", "waits.data", build("waits.c", "-g"), "held", 300, cwd=folder)
    ferv("sched", "record", "-o", "sched.data", build("waits.c", "-g"), "held", 100, cwd=folder)
    ferv("mem", "record", "-o", "mem.data", "-e", "page-faults", "-c", 1, build("counted.c"), "faults", 500, cwd=folder)
    ferv("stat", "record", "-o", "counts.data", "true", cwd=folder)
    return [app, *folder.glob("*.data")]


def logging_threads():
    """ASan wants to be the first library, and does no harm as the second."""
    return {**os.environ, "LD_PRELOAD": str(build("thread_log.c", "-shared", "-fPIC")), "THREAD_LOG": "threads",
            "ASAN_OPTIONS": os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0", "no_proxy": "127.0.0.1"}


@functools.lru_cache(maxsize=None)
def threads_of(command):
    """Puts a command to its uses, and returns the functions that it started as threads."""
    for path in inputs():
        shutil.copy(path, ".")
    pathlib.Path("threads").write_text("")
    pathlib.Path("backlog.sh").write_text('kill -STOP $PPID; "$1" faults 200 1; kill -CONT $PPID')
    programs = {name: build(f"{name}.c", "-g") for name in ["counted", "waits", "allocs"]}
    programs["until_read"] = PROGRAMS / "python/until_read.py"
    unwind = "kernel" if machine.has_bpf() and machine.is_at_least_linux(6, 1) else "copy"
    if command == "trace record":
        need_tracepoints()
    for line, expected in USES[command]:
        program = [build("crowd.c"), 300] if "{crowd}" in line else [inputs()[0], FOREVER if "{pid}" in line else 1]
        with started(*program) as target, receiver() as (url, _):
            if "{crowd}" in line:
                target.stdout.readline()
            if "{pid}" in line:
                wait_for_cpu(target.pid, 0.02)
            words = line.format(pid=target.pid, crowd=target.pid, url=url, unwind=unwind, **programs).split()
            result = ferv(*command.split(), *words, env=logging_threads())
        assert expected in result.stdout + result.stderr, line
    functions = {int(line.split()[0], 16): line.split()[-1].split(".")[0]
                 for line in run("nm", "--defined-only", ferv_path()).stdout.splitlines()}
    return {functions[int(offset, 16)] for offset, module in map(str.split, open("threads"))
            if module == str(ferv_path())}


@pytest.mark.parametrize("command", USES)
def test_command(command):
    threads_of(command)


def test_no_command_is_left_out():
    assert set(re.findall(r"^  ([a-z-]+(?: [a-z]+)?)  ", ferv("--help").stdout, re.M)) == set(USES)


def test_no_thread_is_left_out():
    need_root("to have the kernel's symbols read")
    in_source = {name for path in (ROOT / "src").rglob("*.c") if path.name != "task.c"
                 for name in THREAD_START.findall(path.read_text())}
    assert set().union(*map(threads_of, USES)) == in_source != set()
