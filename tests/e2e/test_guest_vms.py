"""Debian's Java and node on ARM64."""
import json

import pytest

import guest
from harness import ferv, samples
from test_vms import SPLIT, assert_split, functions
from vms import SYSTEM

pytestmark = [pytest.mark.guest, pytest.mark.lengthy]


def data(name):
    return guest.step("vms", name).data


@pytest.mark.parametrize("vm", SYSTEM, ids=lambda vm: vm.language)
def test_split(vm):
    assert assert_split(vm, "-i", data(f"{vm.language}-split"))[0] == pytest.approx(SPLIT, abs=0.03)


@pytest.mark.parametrize("name, leaf, caller", [
    ("java-lambda", "Shapes.spin", "lambda$main$0"), ("java-streams", "java.", "streams"),
    ("node-match", "(regular expression)", "match")], ids=["lambda", "streams", "match"])
def test_stacks_are_whole(name, leaf, caller):
    found = [sample for sample in samples("-i", data(name)) if sample.user and sample.user[0].startswith(leaf)]
    assert sum(caller in functions(sample) for sample in found) > 100
    assert sum(sample.is_cut for sample in found) < 0.01 * len(found)


def test_a_contended_lock_has_a_holder():
    said = json.loads(ferv("report", "-f", "-i", data("java-locks"), "--summary", "--json").stdout)
    assert said["verdict"] == "lock" and "The cause is Locks.rebuildIndex" in said["explanation"], said["explanation"]
