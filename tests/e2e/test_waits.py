"""Off-CPU time, the verdict, locks and the scheduler."""
import collections
import json
import os
import pathlib
import time

import pytest

import machine
from harness import (as_user, build, corpus, ferv, need, need_tracepoints, own_times, report, run, samples, started,
                     wait_for_exec, wait_until)

pytestmark = pytest.mark.usefixtures("sampling")
WHO = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])


def waits(*flags):
    return build("waits.c", "-g", *flags)


def assert_cpu_bound():
    """With counters, the verdict may go on to say what holds the CPU back."""
    assert verdict() in ({"cpu", "memory", "branch"} if machine.has_counters() else {"cpu"})


def record_waits(who, *words):
    return ferv("record", "--off-cpu", "-e", "cpu-clock", *words, prefix=who())


def waiting():
    return [sample for sample in samples() if sample.event == "offcpu-time"]


def time_under(found, function):
    return sum(sample.period for sample in found if function in sample.user)


def verdict():
    return report("--summary")["verdict"]


@WHO
@pytest.mark.parametrize("flags", ["-fomit-frame-pointer", "-fno-omit-frame-pointer"])
@pytest.mark.unsanitized
@pytest.mark.timed
def test_two_sleeps_share_the_time_and_fill_the_lifetime(who, flags):
    lifetime, true_long, true_short = own_times(record_waits(who, waits(flags), "sleeps", 1600))
    found = waiting()
    long, short = time_under(found, "long_sleep"), time_under(found, "short_sleep")
    assert long / (long + short) == pytest.approx(true_long / (true_long + true_short), abs=0.03)
    assert long + short == pytest.approx(true_long + true_short, rel=0.1)
    assert sum(sample.period for sample in samples()) == pytest.approx(lifetime, rel=0.02)
    long_ones = [sample for sample in found if "long_sleep" in sample.user and sample.period > 2e7]
    assert {(s.frames[0].symbol, s.user[-1]) for s in long_ones} == {("[blocked in clock_nanosleep]", "_start")}


@WHO
@pytest.mark.timed
def test_each_thread_is_accounted_for(who):
    lifetime = own_times(record_waits(who, waits(), "held", 1000))[0]
    by_thread = collections.Counter()
    for sample in samples():
        by_thread[sample.tid] += sample.period
    assert len(by_thread) == 6
    assert list(by_thread.values()) == pytest.approx([lifetime] * 6, rel=0.04)


@WHO
@pytest.mark.timed
def test_short_waits_are_never_dropped(who, own):
    """A program's CPU clock also counts part of each switch, 30 us on some machines, so it gives only a floor."""
    lifetime, *in_sleeps = own_times(record_waits(who, waits(), "naps", 1000))
    floor = lifetime - own.total.cpu_ns - own.stolen_ns
    assert 0.98 * floor < sum(sample.period for sample in waiting()) < 1.02 * sum(in_sleeps)
    assert time_under(waiting(), "long_sleep") > time_under(waiting(), "short_sleep") > 0


@pytest.mark.timed
def test_runnable_is_told_from_blocked(own):
    lifetime = own_times(record_waits(list, waits(), "crowd", 1000))[0]
    states = collections.Counter()
    for sample in waiting():
        states[sample.frames[0].symbol] += sample.period
    assert states["[runnable]"] == pytest.approx(4 * lifetime - own.total.cpu_ns, rel=0.08)
    assert states["[blocked in futex: join]"] == pytest.approx(lifetime, rel=0.08)


@WHO
@pytest.mark.timed
def test_a_thread_that_never_wakes_counts(who):
    with started(*who(), "sleep", 100) as target:
        wait_for_exec(target, "sleep")
        wait_until(lambda: "(sleep) S" in pathlib.Path(f"/proc/{target.pid}/stat").read_text())
        start = time.monotonic_ns()
        record_waits(who, "-p", target.pid, "--duration", 0.3)
        elapsed = time.monotonic_ns() - start
    found = waiting()
    wall = report("--summary")["wall_seconds"] * 1e9
    assert 2.99e8 < wall < elapsed and sum(sample.period for sample in found) == pytest.approx(wall, rel=0.15)
    may_look = machine.may_attach(machine.IS_ROOT and who is list)
    assert {sample.frames[0].symbol for sample in found} == {
        "[blocked in clock_nanosleep]" if may_look else "[blocked]"}


@pytest.mark.timed
def test_wall_shows_running_beside_waiting():
    cpu, io = own_times(record_waits(list, "sh", "-c", f"{waits()} cpu 400; {waits()} io 600"))[::3]
    event, = report("--wall", "--children", "--comms", "waits", "--percentage", "relative")["events"]
    shares = {row["symbol"]: row["children"] for row in event["rows"]}
    assert [shares["cpu"], shares["io"]] == pytest.approx([100 * cpu / (cpu + io), 100 * io / (cpu + io)], abs=4)


def test_perf_reads_waiting():
    need("perf")
    record_waits(list, waits(), "sleeps", 100)
    assert "long_sleep" in run("perf", "script", "-f").stdout


@WHO
@pytest.mark.parametrize("kind, expected", [
    ("cpu", "cpu"), ("pool", "cpu"), ("parent", "cpu"), ("sleeps", "sleep"), ("io", "io"), ("kernel", "kernel"),
    ("faults", "page-faults"), ("crowd", "runqueue"), ("rwlock", "lock"), ("held", "lock")])
@pytest.mark.timed
def test_verdict(who, kind, expected):
    text = ferv("run", waits(), kind, 400, prefix=who()).stderr
    summary = report("--summary")
    assert summary["verdict"] == expected
    opening = summary["explanation"].split(":")[0]
    assert len(opening) > 10 and opening in text


@pytest.mark.unsanitized
@pytest.mark.timed
def test_verdict_on_make():
    need("make", "gcc")
    pathlib.Path("Makefile").write_text("all: a b c d\na b c d:\n\tgcc -O2 -c -o $@.o big.c\n")
    pathlib.Path("big.c").write_text("".join(
        f"int f{i}(int *a, int n) {{ int s = 0; while (n--) s += a[n] * {i}; return s; }}\n" for i in range(150)))
    ferv("run", "make", "-j2")
    assert_cpu_bound()


@pytest.mark.unsanitized
@pytest.mark.timed
def test_verdict_on_xz():
    need("xz")
    pathlib.Path("input").write_bytes(os.urandom(3 << 20))
    ferv("run", "xz", "-T2", "-1", "--block-size=500k", "input")
    assert_cpu_bound()


@pytest.mark.timed
def test_verdict_on_redis():
    need("redis-server", "redis-benchmark")
    with started("redis-server", "--port", 0, "--unixsocket", "socket", "--save", "") as server:
        wait_until(lambda: os.path.exists("socket"))
        ferv("run", "-p", server.pid, "--duration", 0.3)
        assert verdict() == "io"
        script = "for i = 1, 50000 do end"
        with started("redis-benchmark", "-s", "socket", "-q", "-n", 10 ** 8, "eval", script, 0):
            ferv("run", "-p", server.pid, "--duration", 1)
    assert_cpu_bound()


@WHO
@pytest.mark.parametrize("kind, lock, caller", [("rwlock", "index_lock", "write_index"),
                                                ("mutex", "table_lock", "update_table"),
                                                ("held", "table_lock", "hold_asleep")])
@pytest.mark.timed
def test_a_contended_lock_is_first_by_name(who, kind, lock, caller, monkeypatch):
    monkeypatch.setenv("OWN_LOCKING", "own")
    tables = json.loads(ferv("lock", "contention", "--json", waits(), kind, 500, prefix=who()).stdout)
    first = tables["locks"][0]
    assert (first["lock"], first["caller"]) == (lock, caller)
    assert first["total_ns"] == pytest.approx(int(pathlib.Path("own").read_text()), rel=0.2)
    assert first["max_ns"] >= first["mean_ns"] > 0
    assert first["contended"] * first["mean_ns"] == pytest.approx(first["total_ns"], rel=0.05)
    assert {row["type"] for row in tables["locks"]} <= {"mutex", "rwlock"}
    assert "join" in {row["type"] for row in tables["other_waits"]}
    assert os.listdir() == ["own"]


@pytest.mark.timed
def test_lock_record_then_report():
    ferv("lock", "record", waits(), "held", 200)
    text = ferv("lock", "report").stdout
    assert text.index("table_lock") < text.index("not contention") < text.index("idle_worker")
    ferv("record", "true")
    assert "ferv lock record" in ferv("lock", "report", status=1).stderr


@WHO
@pytest.mark.timed
def test_sched_latency_of_a_crowd(who, own):
    ferv("sched", "record", waits(), "crowd", 400, prefix=who())
    tasks = json.loads(ferv("sched", "latency", "-f", "--json").stdout)["tasks"]
    main, *workers = sorted((task for task in tasks if task["comm"] == "waits"), key=lambda task: task["run_ns"])
    assert len(workers) == 4
    assert sum(task["run_ns"] for task in [main, *workers]) == own.about_cpu_ns()
    assert all(task["max_delay_ns"] >= task["mean_delay_ns"] > 1e6 for task in workers)


@pytest.mark.timed
def test_timehist_says_who_woke_whom():
    need_tracepoints()
    ferv("sched", "record", waits(), "held", 200)
    assert ferv("sched", "timehist").stdout.count("woken by waits[") >= 5
    assert "awakened: waits[" in ferv("sched", "timehist", "-w").stdout
    assert json.loads(ferv("sched", "timehist", "--json").stdout)["turns"]


def test_sched_reads_perfs_recording():
    path = corpus("tracepoint-sched-pipe")
    tasks = json.loads(ferv("sched", "latency", "-f", "--json", "-i", path).stdout)["tasks"]
    lines = ferv("script", "-f", "-i", path).stdout
    assert [task["switches"] for task in tasks if task["tid"] == 16] == [lines.count("next_pid=16 ")] != [0]
