"""ARM64, hardware counters, system-wide modes and other sysctl values. Files are read on the host."""
import json
import os
import shutil

import pytest

import guest
from harness import CHAIN, assert_whole, compare_walks, ferv, report, rows, samples, within

pytestmark = pytest.mark.guest


def step(name, status=0):
    return guest.step("record", name, status)


def stacks(name, *options):
    return samples("-i", step(name).data, *options)


@pytest.mark.parametrize("name", ["cycles", "signed", "large"])
def test_whole_stacks_on_cycles(name):
    found = within(stacks(name), "hot")
    assert {sample.event for sample in found} == {"cycles" if name == "cycles" else "cycles:u"}
    assert_whole(found, CHAIN, most_cut=0.02 if name == "large" else 0)


def test_leaves_prologues_and_stubs_have_their_caller():
    found = [s for s in stacks("tiny") if s.user[:1] in (["frameless"], ["framed"], ["strlen@plt"])]
    assert {sample.user[0] for sample in found} == {"frameless", "framed", "strlen@plt"}
    assert {(sample.user[1], sample.user[-1]) for sample in found} == {("tiny", "_start")}


def test_signal_handler():
    found = [sample for sample in stacks("signal") if "handler" in sample.user]
    assert len(found) > 30 and all("main" in sample.user and not sample.is_cut for sample in found)


@pytest.mark.parametrize("mode, above", [("makecontext", 1), ("zero", 0), ("guard", 1), ("trampoline", 1)])
def test_fibers_are_whole(mode, above):
    found = within(stacks(mode), "hot", least=10)
    assert_whole(found, ["hot", "fiber_main"], root=None)
    assert {len(sample.user) for sample in found} == {2 + above}


@pytest.mark.parametrize("mode", ["mislead", "dead_end"])
def test_no_false_root(mode):
    assert_whole(within(stacks(mode), "hot", least=10), ["hot", "fiber_main", mode, "main"], most_cut=1)


def test_tail_calls():
    assert_whole(within(stacks("hops"), "hot", least=10), ["hot", "third", "second", "first", "main"])


def test_vdso():
    found = [sample for sample in stacks("vdso") if sample.frames[0].dso == "[vdso]"]
    assert len(found) > 30 and all(sample.user[-1] == "_start" for sample in found)


def test_perfs_arm64_recording_unwinds_here():
    os.mkdir("root")
    shutil.copy(guest.boot("record") / "chain", "root")
    shutil.copy(f"{guest.CACHE}/arm64-guest/sysroot/usr/lib/aarch64-linux-gnu/libc.so.6", "root")
    assert_whole(within(stacks("perf", "--symfs", "root"), "hot"), CHAIN)
    compare_walks(step("perf").data, "root")


def test_throttling_is_stated():
    assert "throttled sampling" in step("too-fast").stderr
    assert "% of the time" in ferv("report", "-i", step("too-fast").data).stderr


def test_whole_system_one_cpu_and_one_cgroup():
    def busy(name):
        return {row["comm"] for row in rows("-i", step(name).data, "--sort", "comm") if row["self"] > 10} - {"ferv"}
    assert busy("system") == busy("cpu") == {"chain", "chain-signed"}
    assert busy("cgroup") == {"chain-signed"}
    assert_whole(within(stacks("system"), "hot"), CHAIN)


def test_flight_recorder_of_the_whole_system():
    earlier, _ = sorted(step("flight").data.parent.glob("flight.[0-9]*"))
    assert_whole(within(samples("-i", earlier), "hot", least=5), CHAIN)


def test_kernel_module_and_bpf_program_have_names():
    frames = {(frame.dso, frame.symbol) for sample in stacks("module") for frame in sample.frames}
    assert ("[virtio_console]", "port_fops_poll") in frames
    assert any(symbol.startswith("bpf_prog_") and symbol.endswith("_filter") for _, symbol in frames)


@pytest.mark.parametrize("level", [-1, 0, 1, 2, 3])
def test_ordinary_user_at_each_paranoid_level(level):
    system = step(f"all{level}", 0 if level <= 0 else 1)
    assert level <= 0 or f"kernel.perf_event_paranoid is {level}" in system.stderr
    own = step(f"own{level}")
    assert_whole(within(stacks(f"own{level}"), "hot", least=10 if level <= 2 else 3), CHAIN)
    assert ("user space only" in own.stderr) == (level == 2)
    assert ("with ptrace" in own.stderr and "kernel.perf_event_paranoid=2" in own.stderr) == (level == 3)


def test_hidden_kernel_addresses_are_one_row():
    result = report("-i", step("hidden").data)
    kernel = [row["symbol"] for row in result["events"][0]["rows"] if row["kernel"] and row["comm"] == "dd"]
    assert kernel == ["[kernel code with no name]"]
    assert any("kptr_restrict" in warning for warning in result["warnings"])


def test_agent_with_the_services_capabilities():
    found = within(stacks("agent"), "hot", least=10)
    assert {sample.comm for sample in found} == {"chain", "chain-signed"}
    assert_whole(found, CHAIN)


def first_table(name):
    return json.JSONDecoder().raw_decode(step(name).stdout)[0]["events"][0]["rows"]


def test_top_of_the_whole_system_and_of_a_cgroup():
    hot = {row["comm"]: row["self"] for row in first_table("top") if row["symbol"] == "hot"}
    assert set(hot) == {"chain", "chain-signed"} and sum(hot.values()) > 60
    assert {row["comm"] for row in first_table("top-cgroup")} == {"chain-signed"}


def test_bare_top_without_privilege_shows_the_users_own():
    assert "only your own processes" in step("top-own").stderr and "[.] hot" in step("top-own").stdout


def test_arm64_annotation_with_the_binary_gone():
    text = ferv("annotate", "-i", step("costly").data, "divide").stdout
    assert "for cycles:u, instructions:u" in text and "udiv " in text and "loop from" in text
    assert "<callee>" in text and "the divide" in text


def test_kernel_code_from_kcore():
    function = json.loads(step("kcore").stdout)["functions"][0]
    called = {line["target_symbol"] for line in function["instructions"]}
    assert function["symbol"] == "unix_dgram_sendmsg" and "sock_alloc_send_pskb" in called
