"""Where perf_event_open is refused: the ptrace sampler, and `stat` from rusage."""
import json
import os
import signal
import time

import pytest

import machine
from harness import (CHAIN, FOREVER, assert_whole, build, counts, cpu_seconds, cpu_timer, ferv, ferv_path, need,
                     on_x86, own_share, own_times, own_turns, report, run, samples, started, status_of, wait_for_cpu,
                     wait_for_exec, wait_for_recording, wait_until, within)
from skips import require


def confined(*words, **options):
    return ferv(*words, prefix=[build("confine.c")], **options)


def state_of(process):
    return status_of(process.pid)[0]


def attach(*words):
    require(machine.may_attach(), "Yama's leave to attach")
    return confined(*words)


def test_one_line_says_so_and_stacks_are_whole(own):
    said = confined("record", "-g", build("chain.c"), 500).stderr.splitlines()
    assert len(said) == 2 and all(word in said[0] for word in ["ptrace", "seccomp", "PERFMON"])
    assert_whole(within(samples(), "hot"), CHAIN)
    times = report("--summary")
    assert sum(sample.period for sample in samples()) == own.about_cpu_ns()
    assert (times["user_seconds"] + times["kernel_seconds"]) * 1e9 == own.about_cpu_ns()
    need("perf")
    assert "hot" in run("perf", "script", "-f").stdout


@pytest.mark.timed
def test_a_known_split_among_callers():
    turns = own_turns(confined("record", "-g", build("split.c"), 0, 2000))
    often, seldom = (sum(s.period for s in samples() if name in s.user) for name in ["often", "seldom"])
    assert often / (often + seldom) == pytest.approx(own_share(turns, "often"), abs=0.04)


@pytest.mark.timed
def test_waiting_is_included():
    lifetime, true_long, true_short = own_times(confined("record", "--off-cpu", build("waits.c", "-g"), "sleeps", 2000))
    long, short = (sum(s.period for s in samples() if name in s.user) for name in ["long_sleep", "short_sleep"])
    assert long / (long + short) == pytest.approx(true_long / (true_long + true_short), abs=0.04)
    assert sum(sample.period for sample in samples()) == pytest.approx(lifetime, rel=0.02)


@pytest.mark.parametrize("kind, verdict", [("pool", "cpu"), ("parent", "cpu"), ("io", "io"), ("held", "lock"),
                                           ("faults", "page-faults"), ("crowd", "runqueue")])
@pytest.mark.timed
def test_verdict(kind, verdict):
    confined("run", build("waits.c", "-g"), kind, 400)
    assert report("--summary")["verdict"] == verdict


@pytest.mark.timed
def test_threads_forks_and_execs_are_followed():
    confined("record", "-g", "sh", "-c", f"{build('chain.c')} 300; exec {build('waits.c', '-g')} mutex 300")
    found = samples()
    assert {sample.comm for sample in within(found, "hot")} == {"chain"}
    assert len({sample.tid for sample in within(found, "compute")}) == 4


@pytest.mark.parametrize("kind", ["polls", "writes", "reads", "signals"])
@on_x86
def test_system_calls_are_undisturbed(kind):
    confined("record", "-F", 2000, build("fragile.c"), kind)
    assert report()["events"][0]["rows"]


@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exit_status(script, status):
    confined("record", "sh", "-c", script, status=status)


def test_job_control_and_a_killed_recorder():
    program = build("chain.c")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        attach("record", "-p", target.pid, "-o", "first.data", "--duration", 0.05)
        with started(ferv_path(), "record", "--sampler", "ptrace", "-p", target.pid) as recorder:
            wait_for_recording()
            target.send_signal(signal.SIGSTOP)
            wait_until(lambda: all(state_of(target) in "tT" and not time.sleep(0.01) for _ in range(10)))
            target.send_signal(signal.SIGCONT)
            wait_until(lambda: state_of(target) == "R")
            os.kill(recorder.pid, signal.SIGKILL)
        assert all(state_of(target) == "R" and not time.sleep(0.01) for _ in range(10))


def test_top():
    program = build("chain.c")
    with started(program, FOREVER) as target:
        wait_for_exec(target, program)
        text = attach("top", "-p", target.pid, "--json", "-d", 100, "--duration", 1).stdout
    assert json.loads(text)["events"][0]["rows"][0]["symbol"] == "hot"


def test_what_ptrace_cannot_do_is_refused():
    assert "seccomp" in confined("record", "--sampler", "perf", "true", status=1).stderr
    assert "seccomp" in confined("record", "-e", "page-faults", "true", status=1).stderr
    assert "page-faults" in ferv("record", "--sampler", "ptrace", "-e", "page-faults", "true", status=2).stderr
    assert not os.listdir()


def test_stat(own):
    said = confined("stat", "-j", "sh", "-c", "$0 faults 5000; $0 sleeps 500", build("counted.c")).stderr
    found = counts(said)
    assert "rusage" in said and found["cycles"] == "<not supported>"
    assert own.total.faults > 5000 and own.total.switches > 400
    assert 0 <= found["page-faults"] - own.total.faults < 400  # the rest are the shell's
    assert 0 <= found["context-switches"] - own.total.switches < 50


def test_stat_of_a_running_process():
    program = build("chain.c")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        wait_for_cpu(target.pid, 0.6)
        before = cpu_seconds(target.pid)
        said = confined("stat", "-j", "-e", "task-clock", "-p", target.pid, *cpu_timer(0.3, target.pid)).stderr
        used = cpu_seconds(target.pid) - before
    assert 299 < float(json.loads(said.splitlines()[-1])["counter-value"]) < 1000 * used + 1
