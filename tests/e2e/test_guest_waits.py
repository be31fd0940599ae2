"""Waiting, the heap and probes on ARM64, and the system-wide modes of `trace` and `sched`."""
import json
import re

import pytest

import guest
from harness import counts, ferv, own_times, report, samples

pytestmark = pytest.mark.guest


def step(name):
    return guest.step("waits", name)


def tasks_of(name):
    tasks = json.loads(ferv("sched", "latency", "-f", "--json", "-i", step(name).data).stdout)["tasks"]
    return [task for task in tasks if task["comm"] == "waits"]


def test_sleeps():
    found = [sample for sample in samples("-i", step("sleeps").data) if sample.event == "offcpu-time"]
    long, short = (sum(s.period for s in found if name in s.user) for name in ["long_sleep", "short_sleep"])
    _, true_long, true_short = own_times(step("sleeps"))
    assert long / (long + short) == pytest.approx(true_long / (true_long + true_short), abs=0.05)
    assert long + short == pytest.approx(true_long + true_short, rel=0.1)


@pytest.mark.parametrize("source", ["bpf", "ptrace"])
def test_trace(source):
    text = step(f"trace-{source}").stderr
    assert ("with ptrace" in text) == (source == "ptrace")
    assert text.count(" getppid(") == 3
    assert re.search(r'openat\(dfd: CWD, filename: "\S+libc.so.6", flags: RDONLY\|CLOEXEC', text)


@pytest.mark.parametrize("who", ["root", "user"])
@pytest.mark.parametrize("kind, row", [("fcntl", "file lock /.*/the.lock"), ("semop", r"semaphore semid \d+"),
                                       ("pi", r"mutex /.*/memory\+0x8")])
def test_locks(kind, row, who):
    first = json.loads(step(f"lock-{kind}-{who}").stdout)["locks"][0]
    assert re.fullmatch(row, f"{first['type']} {first['lock']}") and first["total_ns"] > 2e8


def test_trace_of_the_system():
    rows = json.loads(step("trace-all").stdout)["syscalls"]
    assert [row["calls"] for row in rows if row["syscall"] == "getppid"] == [500]


def test_timers_wake_ups_are_seen_system_wide():
    task, = tasks_of("sched-all")
    assert task["switches"] >= 6 and task["mean_delay_ns"] > 0


def test_latency_agrees_with_perf():
    task, = tasks_of("perf-sched")
    run_time = re.search(r"waits:\d+ +\| +([\d.]+) ms", step("perf-latency").stdout)[1]
    assert task["run_ns"] / 1e6 == pytest.approx(float(run_time), rel=0.01)


def test_heap():
    found = json.loads(step("heap").stdout)
    assert found["peak_bytes"] == pytest.approx(4e7, rel=0.05) and found["stacks"]["cut"] == 0
    assert (found["sites"][0]["symbol"], found["sites"][0]["caller"]) == ("hoarder", "main")


def test_probe():
    assert counts(step("probe").stderr) == {"probe:./counted:called": 200}


def values(name):
    return re.findall(r" (\w+:\w+): \([0-9a-f <-]+\) ?(.*)", ferv("script", "-i", step(name).data).stdout)


def test_markers():
    assert values("markers") == [
        ("sdt_shop:sale", "arg1=-1 arg2=1099511627776 arg3=-3 arg4=-5 arg5=200"), ("sdt_shop:twice", "arg1=1"),
        ("sdt_shop:twice", "arg1=2"), ("sdt_shop:guarded", ""), ("sdt_shop:priced", "arg1=106")]


def test_probes_in_the_kernel_and_on_variables():
    call = "__arm64_sys_getppid"
    assert step("probe-list").stdout.splitlines()[:2] == [
        f"  probe:{call} (on {call})", f"  probe:{call}__return (on {call}%return with arg1)"]
    assert step("probe-perf").stderr.startswith(f"5,,probe:{call},")
    assert values("probe-variables") == [("probe_marked:price", 'count=-1 item_string="tea" number=7')]
    found = dict(values("probe-kernel"))
    assert (found[f"probe:{call}"], found[f"kprobe:{call}"]) == ("", "")
    assert int(found[f"probe:{call}__return"].split("=")[1]) == int(found[f"kretprobe:{call}"].split("=")[1], 16) > 0
    assert step("probe-remove").stderr.count("Removed event: ") == 3 and not step("probe-left").stdout


def test_trace_of_a_cpu_and_of_a_cgroup():
    assert [len(re.findall(r" counted/\d+ getppid\(", step(name).stderr)) for name in ["trace-cpu", "trace-cgroup"]
            ] == [3, 2]


@pytest.mark.parametrize("who, probes", [("root", "uprobes"), ("user", "breakpoints")])
def test_calls(who, probes):
    found = json.loads(step(f"calls-{who}").stdout)
    handle, = found["functions"]
    assert (found["probes"], handle["count"], handle["ends"]["returned"]) == (probes, 400, 400)
    assert handle["median_ns"] > 5e5 and handle["max_ns"] > 2e7 and handle["slowest"][0]["caller"] == "main"


def test_no_call_is_missed_as_threads_end_on_an_older_kernel():
    assert json.loads(step("calls-turns").stdout)["functions"][0]["count"] == 100


@pytest.mark.parametrize("name", ["quota-attached", "quota-inside"])
def test_a_quota_is_the_cause(name):
    summary = report("-i", step(name).data, "--summary")
    assert (summary["verdict"], summary["cause"]["kind"], summary["cause"]["cpus"]) == ("quota", "quota", 0.2)
    assert 60 < summary["cause"]["percent"] <= 100
    assert "CPU quota" in step(name).stderr and "0.20 CPUs" in summary["explanation"]


@pytest.mark.parametrize("who", ["root", "user"])
def test_a_holder_that_sleeps_is_the_cause(who):
    summary = report("-i", step(f"holder-{who}").data, "--summary")
    assert (summary["verdict"], summary["cause"]["on"]) == ("lock", "timer")
