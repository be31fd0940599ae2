"""What is peculiar to `ferv trace` through BPF."""
import os
import pathlib
import signal

import pytest

import machine
from harness import ROOT, as_user, build, ferv, ferv_path, need, run, started, wait_for_exec, wait_until
from skips import require


@pytest.fixture(autouse=True)
def need_bpf():
    require(machine.has_bpf(), "BPF, which takes root and Linux 5.8")


def three_calls():
    return ["-e", "getppid", build("counted.c"), "calls", 3]


def has_traced(tracer):
    assert tracer.poll() is None, tracer.stderr.read()
    return os.path.exists("trace.txt") and os.path.getsize("trace.txt") > 0


def test_a_refusal_by_the_verifier_means_ptrace_and_one_line():
    """Under another licence, the programs may not call the kernel's helpers."""
    refused = pathlib.Path("ferv")
    refused.write_bytes(pathlib.Path(ferv_path()).read_bytes().replace(b"Dual MIT/GPL", b"Some licence"))
    refused.chmod(0o755)
    note, *calls = run("./ferv", "trace", *three_calls()).stderr.splitlines()
    assert "with ptrace" in note and "verifier refused" in note and "-v" in note
    assert [" getppid(" in call for call in calls] == [True] * 3
    said = run("./ferv", "trace", "-v", *three_calls()).stderr
    assert "GPL" in said and "bpf_get_current_task()" in said and said.count(" getppid(") == 3


def test_nothing_stays_in_the_kernel_after_a_kill():
    with started(ferv_path(), "trace", "-o", "trace.txt", "sleep", 600) as tracer:
        wait_until(lambda: has_traced(tracer))
        held = machine.bpf_objects_of(tracer.pid)
        assert {kind for kind, _ in held} == {"prog", "map", "link"}
        assert all(machine.has_bpf_object(*each) for each in held)
        tracer.kill()
        wait_until(lambda: not any(machine.has_bpf_object(*each) for each in held))


def test_a_flood_does_not_keep_it_from_stopping():
    with started(build("counted.c"), "calls", 2 * 10 ** 9) as target:
        wait_for_exec(target, "counted")
        with started(ferv_path(), "trace", "-o", "trace.txt", "-p", target.pid) as tracer:
            wait_until(lambda: has_traced(tracer))
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(20) == 0 and target.poll() is None


def test_in_a_pid_namespace_ids_are_its_own():
    require(machine.succeeds("unshare", "-pf", "--mount-proc", "true"), "pid namespaces")
    result = ferv("trace", "-e", "write", "sh", "-c", "echo $$", prefix=["unshare", "-pf", "--mount-proc"])
    assert f" sh/{int(result.stdout)} write(" in result.stderr and "ptrace" not in result.stderr


@pytest.mark.unsanitized
def test_it_reads_no_btf():
    need("strace")
    said = run("strace", "-e", "%file,bpf", ferv_path(), "trace", *three_calls()).stderr
    assert "BPF_RAW_TRACEPOINT_OPEN" in said and "with ptrace" not in said
    assert "/vmlinux" not in said and "/btf" not in said


def test_the_agents_service_may_load_programs():
    lines = (ROOT / "packaging" / "ferv-agent.service").read_text().splitlines()
    unit = {name: value.split() for name, _, value in (line.partition("=") for line in lines)}
    assert "bpf" in unit["SystemCallFilter"] and unit["AmbientCapabilities"] == unit["CapabilityBoundingSet"]
    granted = "-all" + "".join(f",+{name[len('CAP_'):].lower()}" for name in unit["AmbientCapabilities"])
    confined = [*as_user(), "--no-new-privs", *(f"--{kind}={granted}" for kind in ["inh-caps", "ambient-caps"])]
    said = ferv("trace", *three_calls(), prefix=confined).stderr
    assert "with ptrace" not in said and said.count(" getppid(") == 3
