"""The event language on the running kernel, `ferv list` and `ferv doctor`."""
import json
import re

import pytest

import machine
from harness import as_user, build, counts, ferv, need, need_breakpoints, need_tracepoints, report, run, samples

pytestmark = pytest.mark.usefixtures("sampling")


def counted():
    return build("counted.c", "-no-pie")


def test_tracepoints_with_a_wildcard():
    need_tracepoints()
    found = counts(ferv("stat", "-j", "-e", "syscalls:sys_e*_getppid", counted(), "calls", 777).stderr)
    assert found == {"syscalls:sys_enter_getppid": 777, "syscalls:sys_exit_getppid": 777}
    assert "'sched:sched_switch'?" in ferv("stat", "-e", "sched:sched_swich", "true", status=2).stderr
    assert "tracefs" in ferv("stat", "-e", "sched:sched_switch", "true", status=1, prefix=as_user()).stderr


@pytest.mark.parametrize("output", ["perf.data", "-"])
def test_recorded_tracepoints_carry_their_fields(output):
    need_tracepoints()
    need("perf")
    data = ferv("record", "-o", output, "-e", "sched:sched_switch,sched:sched_process_exec,signal:signal_generate",
                "sh", "-c", "kill -WINCH $$; sleep 0.01", text=False).stdout
    ours, theirs = (tool("script", "-i", output, "-F", "tid,event,trace", input=data, text=False).stdout
                    for tool in [ferv, lambda *words, **options: run("perf", *words, **options)])
    assert b"prev_comm=sleep" in ours and b"sig=28" in ours and b"filename=/" in ours
    assert ours.split() == theirs.split()


def test_tracepoint_samples_have_whole_stacks():
    need_tracepoints()
    ferv("record", "-g", "-e", "syscalls:sys_enter_getppid", counted(), "calls", 40)
    assert [sample.user[1:4] for sample in samples()] == [["called", "calls", "main"]] * 40


def test_breakpoint():
    need_breakpoints()
    address = re.search(r"(\w+) B written", run("nm", counted()).stdout)[1]
    event = f"mem:0x{address}/4:w:u"
    found = counts(ferv("stat", "-j", "-e", event, counted(), "writes", 321).stderr)
    assert found[event] == 321


@pytest.mark.timed
def test_leader_sampling_gives_each_member_its_counts():
    ferv("record", "-e", "{cpu-clock,page-faults}:Su", "-F", "5000", "sh", "-c", 'exec "$0" faults 60000', counted())
    clock, faults = report()["events"]
    assert (clock["event"], faults["event"]) == ("cpu-clock:u", "page-faults:u")
    assert 40000 < faults["period"] < 60500 and faults["rows"][0]["symbol"] == "faults"


def test_an_event_may_have_its_own_rate_and_name():
    ferv("record", "-e", "page-faults/period=100,name=mine/u,cpu-clock:u", counted(), "faults", 5000)
    first = report()["events"][0]
    assert first["event"] == "mine:u" and 48 <= first["samples"] <= 51


def test_all_that_list_offers_can_be_counted():
    offered = json.loads(ferv("list", "--json", "hw", "sw", "cache", "tool").stdout)["events"]
    names = [event["event"] for event in offered]
    assert {"cpu-clock", "page-faults", "duration_time"} <= set(names)
    assert "<not supported>" not in ferv("stat", "-e", ",".join(names), "true").stderr
    assert re.findall(r"^  (\S+)", ferv("list", "m*-faults").stdout, re.M) == ["minor-faults", "major-faults"]


def test_doctor_and_refusals_give_one_explanation():
    checks = {c["check"]: c for c in json.loads(ferv("doctor", "--json", prefix=as_user()).stdout)["checks"]}
    assert checks["own_processes"]["works"] and not checks["kernel"]["works"] and not checks["system"]["works"]
    said = ferv("stat", "-e", "page-faults:k", "true", status=1, prefix=as_user()).stderr
    assert checks["kernel"]["detail"] in said and checks["kernel"]["remedy"] in said
    has_counters = counts(ferv("stat", "-j", "-e", "cycles:u", "true").stderr)["cycles:u"] != "<not supported>"
    assert checks["counters"]["works"] == has_counters == machine.has_counters()


def test_doctor_agrees_with_the_kernel():
    works = {check["check"]: check["works"] for check in json.loads(ferv("doctor", "--json").stdout)["checks"]}
    assert works["own_processes"] and works["tracefs"] == machine.has_tracepoints()


def test_doctor_names_a_seccomp_filter():
    said = ferv("doctor", prefix=[build("confine.c")]).stdout
    assert re.search(r"no +your own processes: a seccomp filter", said) and "--cap-add PERFMON" in said
