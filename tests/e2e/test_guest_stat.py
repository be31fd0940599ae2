"""Hardware counts, on an emulated PMU of 7 counters on which each instruction takes 2 cycles."""
import json
import re

import pytest

import guest
from harness import counts, ferv, report

pytestmark = pytest.mark.guest


def step(name, status=0):
    return guest.step("stat", name, status)


def lines(name):
    return [json.loads(line) for line in step(name).stderr.splitlines()]


def checks(name):
    return {check["check"]: check for check in json.loads(step(name).stdout)["checks"]}


def test_known_loop_in_every_spelling():
    found = counts(step("loop").stderr)
    assert len(found) == 4 and list(found.values()) == pytest.approx([40e6] * 4, rel=0.01)
    assert found["instructions:u"] == pytest.approx(counts(step("perf").stderr)["instructions:u"], rel=0.001)


def test_default_events_and_their_reading():
    text = step("default").stderr
    assert re.search(r"cycles +# +(1\.00|0\.99)\d +GHz", text) and re.search(r"# +0\.50 +insn per cycle", text)
    assert re.search("<not supported> +branches", text) and "cache-references" not in text
    assert "0.50 instructions a cycle" in text and "cannot be known" not in text


def test_twelve_events_are_scaled():
    found = lines("twelve")
    assert len(found) == 12 and all(20 < row["pcnt-running"] < 90 for row in found)
    for row in found:
        assert float(row["counter-value"]) == pytest.approx(400e6 if "cycles" in row["event"] else 200e6, rel=0.03)
    assert found[0]["metric-value"] == pytest.approx(0.5, abs=0.001)


def test_event_that_had_no_turn_is_not_zero():
    values = [row["counter-value"] for row in lines("short")]
    assert "<not counted>" in values and "0.000000" not in values


def test_no_ratio_of_events_counted_apart():
    first = lines("apart")[0]
    assert first["pcnt-running"] < 90 and first["metric-unit"] == ""


def test_leader_sampling():
    cycles, instructions = report("-i", step("leader").data)["events"]
    assert instructions["period"] == pytest.approx(100e6, rel=0.05)
    assert cycles["period"] == pytest.approx(2 * instructions["period"], rel=0.01)


def test_list_has_only_what_works():
    names = {event["event"] for event in json.loads(step("list").stdout)["events"]}
    assert {"cycles", "instructions", "armv8_pmuv3/inst_retired/"} <= names and "branches" not in names


def test_whole_system_each_cpu_and_one_cgroup():
    found = counts(step("system").stderr)
    assert found["cycles"] == pytest.approx(found["duration_time"], rel=0.02)
    assert re.match(r"CPU0,\d+,,cycles,", step("each").stderr)
    found = counts(step("cgroup").stderr)
    assert found["cycles"] / found["duration_time"] == pytest.approx(0.5, abs=0.08)


def test_each_of_several_cgroups():
    found = lines("cgroups")
    assert [(row["cgroup"], row["event"], row["aggregate-number"]) for row in found] == [
        (cgroup, event, 1) for cgroup in ["inner", "/"] for event in ["cycles", "instructions"]]
    assert float(found[0]["counter-value"]) / float(found[2]["counter-value"]) == pytest.approx(0.5, abs=0.08)
    assert found[1]["metric-value"] == pytest.approx(0.5, abs=0.01)
    assert [row["cgroup"] for row in lines("cgroup-twice")] == ["inner"] * 2


def test_a_cgroup_for_each_event():
    found = lines("cgroup-each")
    assert [row["cgroup"] for row in found] == ["inner", "/", "", "inner"]
    inner, root, whole, _ = (float(row["counter-value"]) for row in found)
    assert [inner / whole, root / whole] == pytest.approx([0.5, 1], abs=0.08)
    assert found[3]["metric-value"] == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize("level", [-1, 0, 1, 2, 3, 4])
def test_ordinary_user_at_each_paranoid_level(level):
    found = checks(f"doctor{level}")
    assert [found[name]["works"] for name in ["own_processes", "kernel", "system"]] == [level <= n for n in (2, 1, 0)]
    system = step(f"all{level}", 0 if level <= 0 else 1)
    assert level <= 0 or found["system"]["remedy"] in system.stderr
    if level <= 2:
        own = counts(step(f"own{level}").stderr)
        assert 50 <= own["cs"] < 60 and own["instructions:u" if level == 2 else "instructions"] > 0
    else:
        assert found["own_processes"]["remedy"] in step(f"own{level}").stderr


def test_cap_perfmon_alone():
    assert "CAP_SYS_PTRACE" in step("perfmon").stderr and report("-i", step("perfmon").data)["events"][0]["samples"]
    found = checks("perfmon-doctor")
    assert found["system"]["works"] and "CAP_SYS_PTRACE" in found["other_users"]["remedy"]
    assert "perf_event_paranoid is 4" in checks("perfmon4")["own_processes"]["detail"]
    assert checks("doctor")["counters"]["works"] and not checks("doctor")["precise"]["works"]


def test_processes_are_chosen_by_their_user():
    *roots, users = map(int, (guest.boot("stat", 1) / "out" / "chains").read_text().split())
    for name, chosen in [("user-root", roots), ("user", [users])]:
        lines = ferv("script", "-f", "-i", step(name).data, "-F", "comm,pid").stdout
        assert {int(pid) for pid in re.findall(r"chain +(\d+)", lines)} == set(chosen) and "ferv" not in lines
    for name in ["user-named", "user-own"]:
        assert f"process id '{users}':" in step(name).stderr
    assert "cannot measure any process of user 0" in step("user-other", 1).stderr
    assert "there is no process of user 12345" in step("user-idle", 1).stderr


def test_the_self_test_passes_with_a_pmu():
    found = json.loads(step("self-test").stdout)
    assert {check["check"] for check in found["checks"] if check["outcome"] != "pass"} <= {"cores", "large_stack"}
    assert found["machine"]["event"].startswith("cycles")
