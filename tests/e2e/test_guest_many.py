"""Machines of 16 and 64 CPUs, where an ordinary user has the usual 8 MiB of locked memory."""
import json
import re

import pytest

import guest
from harness import report, samples

pytestmark = pytest.mark.guest
ON_BOTH = pytest.mark.parametrize("cpus", [16, 64])


def step(name, cpus=16, status=0):
    return guest.step("many", name, status, cpus)


@ON_BOTH
@pytest.mark.parametrize("command", ["record", "run"])
def test_whole_stacks_and_no_warning(command, cpus):
    result = step(command, cpus)
    found = report("-i", result.data)
    stacks = found["stacks"]
    assert stacks["whole"] > 300 and stacks["whole"] >= 0.99 * sum(stacks.values()) and not found["lost_samples"]
    assert not [warning for warning in found["warnings"] if "which is stripped" not in warning]
    assert all(re.match("ferv: record(ing user space only|ed)", line) for line in result.stderr.splitlines()
               if line.startswith("ferv:"))


@ON_BOTH
def test_doctor_finds_the_locked_memory_enough(cpus):
    checks = {check["check"]: check["works"] for check in json.loads(step("doctor", cpus).stdout)["checks"]}
    assert checks["locked_memory"]


def test_a_crowd_is_sampled_by_cpu_and_nothing_else_is_kept():
    result = step("crowd")
    assert "sampling whole CPUs" in result.stderr
    found = samples("-i", result.data)
    assert len({sample.pid for sample in found}) == 1
    used = dict(map(str.split, result.data.with_suffix(".said").read_text().splitlines()[1:]))
    for name in ["late", "woken"]:
        own = [sample for sample in found if sample.comm == name]
        assert sum(sample.period for sample in own) == pytest.approx(int(used[name]), rel=0.15, abs=5e6)
        assert sum(sample.user[:1] == ["work"] and not sample.is_cut for sample in own) > 0.8 * len(own)


def test_an_ordinary_user_is_told_the_way_to_a_crowd():
    assert "--sampler ptrace" in step("crowd-refused", status=1).stderr
