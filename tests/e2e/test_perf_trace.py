"""The options that `trace` shares with perf's."""
import collections
import json
import os
import re
import time

import pytest

import machine
from harness import as_perf, as_user, build, ferv, ferv_path, need_perf_record, need_tracepoints, run, started
from skips import require

by_each_source = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])


def trace(*words, who=list, **options):
    return ferv("trace", "-o", "-", *words, prefix=who(), **options).stdout.splitlines()


def calls(number):
    return [build("counted.c"), "calls", number]


def counted(lines):
    """The calls and errors of each row of a summary."""
    return {row[0]: (row[1], row[2]) for row in map(str.split, lines) if len(row) == 8 and row[1].isdigit()}


@by_each_source
def test_full_times_and_no_names(who):
    before = time.monotonic()
    line, = trace("-T", "--no-comm", "--expr", "getppid", *calls(1), who=who)
    found = re.fullmatch(r" *([\d.]+) \( *[\d.]+ ms\): \d+ getppid\(\) += \d+", line)
    assert before <= float(found[1]) / 1000 <= time.monotonic()


@by_each_source
def test_max_events_ends_the_run(who):
    assert len(trace("--max-events", 3, "sleep", 1000, who=who)) == 3


@by_each_source
def test_no_inherit(who):
    script = f"{build('counted.c')} calls 5; :"
    assert len(trace("-e", "getppid", "sh", "-c", script, who=who)) >= 5
    own = trace("--no-inherit", "-e", "getppid,exit_group", "sh", "-c", script, who=who)
    assert len(own) <= 2 and re.search(r"\): exit_group\(", own[-1])


def test_delay_and_filter_pids():
    assert not trace("-D", 1000000, *calls(3)) and len(trace("-D", 0, "-e", "getppid", *calls(3))) == 3
    with started("sh", "-c", f"read line; {build('counted.c')} calls 2; kill -0 $$") as shell, \
            started(ferv_path(), "trace", "-e", "getppid,kill", "--filter-pids", shell.pid, "-p", shell.pid,
                    "sh", "-c", "echo on; read line") as tracer:
        require(machine.may_attach(), "the right to attach")
        assert tracer.stdout.readline() == "on\n"
        shell.communicate("\n")
        said = tracer.communicate("\n")[1]
    assert (said.count(" getppid("), said.count(" kill(")) == (2, 0)


@by_each_source
def test_errno_summary(who):
    command = ["-e", "chdir", "sh", "-c", "cd /no; cd /no; cd /dev/null; cd /"]
    lines = trace("--errno-summary", *command, who=who)
    assert counted(lines) == {"chdir": ("4", "3")} and lines[-2:] == ["\t\t\t\tENOENT: 2", "\t\t\t\tENOTDIR: 1"]
    rows = json.loads(trace("-s", "--errno-summary", "--json", *command, who=who)[0])["errnos"]
    assert [(row["error"], row["count"]) for row in rows] == [("ENOENT", 2), ("ENOTDIR", 1)]


def test_stack_depths():
    lines = trace("-e", "getppid", "--max-stack", 3, *calls(1))
    assert [line.split()[0] for line in lines[2:]] == ["called", "calls"]
    assert not trace("-e", "getppid", "--min-stack", 50, *calls(1))


@by_each_source
def test_faults(who):
    command = [build("counted.c"), "faults", 100]
    lines = trace("-F", "all", *command, who=who)
    own = [int(found[1], 16) for line in lines
           if (found := re.search(r" counted/\d+ minfault \[faults\+0x\w+\] => //anon@(0x\w+) \(d\.\)$", line))]
    assert len(own) == 100 and own[1] - own[0] == os.sysconf("SC_PAGESIZE")
    assert all("fault [" in line for line in lines)
    assert int(re.search(r"(\d+) minfaults", "\n".join(trace("-F", "min", "-s", *command, who=who)))[1]) >= 100


@by_each_source
def test_faults_and_calls_come_in_order(who):
    lines = trace("-F", "min", "-e", "mmap,exit_group", build("counted.c"), "faults", 20, who=who)
    kinds = [found[1] for line in lines if (found := re.search(r" (mmap|exit_group|minfault \[faults)", line))]
    assert kinds[-22:] == ["mmap", *["minfault [faults"] * 20, "exit_group"]


def test_tracepoints():
    need_tracepoints()
    line, = trace("-e", "sched:sched_process_exec", "--filter", 'filename == "/bin/true"', "sh", "-c", "/bin/true")
    assert re.search(r'\d true/(\d+) sched:sched_process_exec\(filename: "/bin/true", pid: \1, ', line)
    line, = trace("-e", "sched:sched_process_exec", "--libtraceevent_print", "/bin/true")
    assert "(filename=/bin/true pid=" in line


def test_a_recording_gives_the_same_calls():
    need_tracepoints()
    ferv("trace", "record", *calls(7))
    live, read = counted(trace("-s", *calls(7))), counted(trace("-s", "-i", "perf.data"))
    del live["execve"]  # a recording starts within it
    assert read == live and read["getppid"] == ("7", "0")
    assert len(trace("-i", "perf.data", "-e", "getppid", "--max-events", 4)) == 4
    assert not trace("-i", "perf.data", "-p", 1)


def test_a_recording_is_narrowed_to_a_cpu():
    need_tracepoints()
    cpu = max(os.sched_getaffinity(0))
    ferv("trace", "record", *calls(2), prefix=["taskset", "-c", cpu])
    assert [len(trace("-i", "perf.data", "-e", "getppid", "-C", chosen)) for chosen in [cpu, cpu + 1]] == [2, 0]


def test_perfs_recording_gives_perfs_totals():
    need_tracepoints()
    need_perf_record()
    run("unshare", "-m", "perf", "trace", "record", "-N", "-o", "perf.data", *calls(7))
    theirs = run("unshare", "-m", "perf", "trace", "-s", "-i", "perf.data").stderr.splitlines()
    ours = [line for line in trace("-s", "-i", "perf.data") if counted([line])]
    assert len(ours) > 5 and {line[:-10] for line in ours} <= {line[:-10] for line in theirs}


def test_what_cannot_be_traced():
    ferv("record", "true")
    assert "ferv trace record" in ferv("trace", "-i", "perf.data", status=1).stderr
    assert "no command" in ferv("trace", "-i", "perf.data", "true", status=2).stderr
    assert "nothing to show" in ferv("trace", "--no-syscalls", "true", status=2).stderr
    assert "all, min or maj" in ferv("trace", "-F", "true", status=2).stderr


@by_each_source
def test_totals_of_all_threads(who):
    command = ["-e", "chdir,getppid", "sh", "-c", "(cd /no; cd /); (cd /no); cd /"]
    lines = trace("--summary-mode", "total", "--errno-summary", *command, who=who)
    assert counted(lines)["chdir"] == ("4", "2") and "\t\t\t\tENOENT: 2" in lines
    assert len([line for line in lines if re.fullmatch(r" total, \d+ events", line)]) == 1
    rows = json.loads(trace("-s", "--max-summary", 2, "--json", "sh", "-c", "/bin/true; :", who=who)[0])["syscalls"]
    assert list(collections.Counter(row["tid"] for row in rows).values()) == [2, 2]


def test_groups_of_calls():
    paths, files = (set(counted(trace("-s", "-e", group, "sh", "-c", "cd /; echo"))) for group in ["string", "file"])
    assert {"chdir", "openat"} <= paths < files and "write" in files - paths and "close" not in files


def test_only_ferv_passes_on_the_commands_status():
    ferv("trace", "-s", "false", status=1)
    run(as_perf(), "trace", "-s", "false")
    run(as_perf(), "trace", "-s", "./missing", status=127)


def test_a_recordings_tracepoints_are_read_without_tracefs():
    need_tracepoints()
    event = "syscalls:sys_enter_close"
    ferv("record", "-e", event, "true")
    os.chmod("perf.data", 0o644)
    lines = trace("-e", event, "-f", "-i", "perf.data", who=as_user)
    assert re.fullmatch(rf" +0\.000 true/\d+ {event}\(fd: \d+\)", lines[0])
