"""`ferv doctor --self-test`, on this machine, on stand-ins for others, and under a kernel that lies."""
import json
import os
import re
import shutil
import signal

import pytest

import stand_ins
from harness import as_user, build, ferv, ferv_path, lying, need, need_mounts, run, started, wait_until

pytestmark = pytest.mark.slow

COUNTS = {"task_clock", "page_faults", "context_switches"}
STACKS = {"chain", "deep_stack", "thread_stacks"}
EVERYWHERE = COUNTS | STACKS | {"sampled_time", "shares", "sleep", "lock_wait", "large_stack", "threads"}
BUSY = re.compile("too busy|hypervisor|in time|said so")


@pytest.fixture(autouse=True)
def scratch(folder, monkeypatch):
    path = folder / "scratch"
    path.mkdir()
    path.chmod(0o777)
    monkeypatch.setenv("TMPDIR", str(path))
    yield path
    assert not list(path.iterdir()) and not list(folder.glob("perf.data*"))


def self_test(*options, prefix=(), program=None):
    result = run(*prefix, program or ferv_path(), "doctor", "--self-test", "--json", *options, status=None)
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)
    assert result.returncode == any(check["outcome"] == "fail" for check in found["checks"])
    return {**found, "checks": {check["check"]: check for check in found["checks"]}}


def assert_outcome(found, names, outcome):
    """Only a busy machine may keep a check from being judged, and then ferv still has its figures."""
    for check in map(found["checks"].get, names):
        assert check["outcome"] == outcome or (check["outcome"] == "skipped" and BUSY.search(check["reason"])), check
        assert check["expected"] and check["got"], check


def test_text_ends_with_a_report(sampling):
    checks, block, rest = ferv("doctor", "--self-test").stdout.split("```")
    assert len(re.findall(r"^  (?:pass|skipped) ", checks, re.M)) == len(EVERYWHERE) + 2 and not rest.strip()
    facts = dict(line.split(None, 1) for line in block.splitlines() if line[:1].strip())
    assert {"ferv", "cpu", "cpus", "pmus", "settings", "user", "event"} <= set(facts) and facts["sampler"] == "perf"
    assert os.uname().release in facts["kernel"] and ", 0 failed" in facts["result"]


def test_stripped_and_as_an_ordinary_user(sampling):
    need("strip")
    run("strip", shutil.copy(ferv_path(), "ferv"))
    assert_outcome(self_test(prefix=as_user(), program="./ferv"), EVERYWHERE, "pass")


def test_where_perf_events_are_refused():
    found = self_test(prefix=[build("confine.c")])
    assert found["machine"]["sampler"] == "ptrace" and "ptrace" in str(found["warnings"])
    assert_outcome(found, COUNTS | {"sleep", "lock_wait"}, "pass")
    assert not [check for check in found["checks"].values() if check["outcome"] == "fail"]
    assert found["checks"]["instructions"]["outcome"] == "skipped"


@pytest.mark.unsanitized
def test_where_no_file_may_be_run(sampling, scratch):
    need_mounts()
    mounting = ["unshare", "-m", "sh", "-c", f'mount -t tmpfs -o noexec none {scratch} && exec "$@"', "sh"]
    assert_outcome(self_test(prefix=[*mounting, *as_user()]), EVERYWHERE, "pass")


@pytest.mark.parametrize("stand_in", [stand_ins.ALDER_LAKE, stand_ins.LINUX_4_18], ids=str)
def test_on_a_stand_in(sampling, stand_in):
    """A stand-in makes its instructions up from the time, so that check is made but can go either way."""
    found = self_test(prefix=stand_in.prefix())
    assert "cycles" in found["machine"]["event"] and found["checks"]["instructions"]["got"]
    assert_outcome(found, EVERYWHERE | ({"cores"} if stand_in.is_hybrid else set()), "pass")


@pytest.mark.unsanitized
@pytest.mark.parametrize("lie, caught", [("counts", COUNTS), ("stacks", STACKS), ("waits", {"sleep", "lock_wait"})])
def test_a_lie_is_caught(sampling, lie, caught):
    assert_outcome(self_test(prefix=lying(lie)), caught, "fail")


@pytest.mark.unsanitized
def test_cores_that_give_no_samples_are_caught(sampling):
    small = min(set(stand_ins.cpus_of("small")) & os.sched_getaffinity(0))
    found = self_test(prefix=lying(f"cpu={small}", stand_ins.ALDER_LAKE.prefix()))
    assert_outcome(found, {"cores"}, "fail")


@pytest.mark.unsanitized
def test_a_measurement_that_cannot_be_made_fails():
    found = self_test("--sampler", "perf", prefix=[build("confine.c")])
    assert all("seccomp" in found["checks"][name]["reason"] for name in EVERYWHERE)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_leaves_nothing(scratch, number):
    with started(ferv_path(), "doctor", "--self-test") as process:
        wait_until(lambda: list(scratch.glob("*/perf.data")))
        process.send_signal(number)
        assert process.communicate()[0] == "" and process.returncode != 0


def test_refusals(monkeypatch):
    assert "--self-test" in ferv("doctor", "--sampler", "ptrace", status=2).stderr
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    assert "Set TMPDIR" in ferv("doctor", "--self-test", status=1).stderr
