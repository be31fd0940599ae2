"""A stack that cannot be known is cut and not guessed, and the warning has the reason that was recorded."""
import collections
import os
import pathlib
import shutil
import signal

import pytest

import vms
from harness import (CHAIN, FOREVER, PROGRAMS, assert_whole, build, child_of, ferv, ferv_path, need, need_perf_record,
                     need_root, record, record_promptly, report, run, samples, started, wait_for_cpu,
                     wait_for_recording, within)

pytestmark = pytest.mark.usefixtures("sampling")


def causes(found):
    """The share of all stacks, by reason and by runtime or else module."""
    shares = collections.Counter()
    for cause in found["cut_causes"]:
        shares[cause["reason"], cause["runtime"] or cause["dso"].split(" tid")[0]] += cause["stacks"]
    return collections.Counter({key: count / sum(found["stacks"].values()) for key, count in shares.items()})


def warning_of(found):
    return next(warning for warning in found["warnings"] if "stacks are cut" in warning)


def callers_of_leaves():
    found = collections.Counter()
    for sample in samples():
        for leaf in {"left_leaf", "right_leaf"} & set(sample.user):
            caller = sample.user[sample.user.index(leaf) + 2]
            found["cut" if caller == "[cut]" else "right" if leaf.startswith(caller) else "wrong"] += 1
    return found


@pytest.mark.parametrize("microseconds", [300, 2000])
@pytest.mark.timed
def test_callers_that_change_faster_than_they_are_read(microseconds):
    record_promptly(build("restless.c"), microseconds, 600, options=["--unwind", "copy"])
    found, summary = callers_of_leaves(), report()
    assert sum(found.values()) > 400 and found["wrong"] <= 0.02 * sum(found.values())
    assert causes(summary).most_common(1)[0][0] == ("changing", "restless")
    assert "change faster than ferv can read them" in warning_of(summary)
    assert summary["cut_stacks"]["too_late"] > 0.9 * summary["stacks"]["cut"]


def test_stopping_the_thread_gives_such_callers():
    ferv("record", "-g", "--sampler", "ptrace", build("restless.c"), 300, 300)
    assert set(callers_of_leaves()) == {"right"}


def record_with_a_stall(program, *arguments):
    """ferv stands still for 60 ms of the program's time, and then catches up while that runs on."""
    with started(ferv_path(), "record", "-g", "-e", "cpu-clock", "--unwind", "copy", program, *arguments,
                 FOREVER) as recorder:
        wait_for_recording()
        command = child_of(recorder)
        recorder.send_signal(signal.SIGSTOP)
        wait_for_cpu(command, 0.06)
        recorder.send_signal(signal.SIGCONT)
        wait_for_cpu(command, 0.2)
        os.kill(command, signal.SIGPROF)
        assert recorder.wait() == 0
    return callers_of_leaves()


@pytest.mark.timed
def test_a_late_stack_is_completed_only_if_the_code_has_one_way_to_it():
    alone = record_with_a_stall(build("restless.c", "-DALONE"), 0)
    assert alone["right"] > 150 and alone["cut"] < 10
    pathlib.Path("perf.data").unlink()
    assert record_with_a_stall(build("restless.c"), 0)["cut"] > 20
    assert causes(report()).most_common(1)[0][0] == ("too_late", "restless")


@pytest.mark.timed
def test_a_copy_goes_past_an_untouched_page_once_that_has_been_read():
    result = record_promptly(build("chain.c", "-DLOCAL_KIB=32", "-fno-stack-clash-protection"), 400,
                             options=["--unwind", "copy"])
    assert_whole(within(samples(), "hot"), CHAIN, most_cut=result.most_cut)
    assert report()["whole_stacks_percent"] > 70


@pytest.mark.timed
def test_waits_have_as_much_of_their_stacks_as_samples_do():
    need_root("for samples at switches")
    pathlib.Path("nest.py").write_text("""if True:
        import time
        def nest(depth):
            return list(map(nest, [depth - 1])) if depth else [time.sleep(0.0002) for _ in range(300)]
        nest(50)""")
    ferv("record", "--off-cpu", "/usr/bin/python3", "nest.py")
    stacks = report()["stacks"]
    assert stacks["whole"] > 0.95 * sum(stacks.values()) or os.cpu_count() > 12


def test_each_major_reason_is_given_with_its_module():
    closing = record(build("lost.c"), "asm", "jit").stderr
    found = report()
    assert causes(found)["no_rule", "lost"] > 0.25 and causes(found)["jit_code", "[JIT]"] > 0.25
    assert found["cut_stacks"]["no_rule"] > 0.9 * found["stacks"]["cut"]
    for words in ["neither unwind tables nor a frame pointer (in lost)", ".cfi", "JIT code that keeps no frame"]:
        assert words in warning_of(found) and words in closing
    assert "deeper" not in warning_of(found)


@pytest.mark.parametrize("recorder", ["ferv", "perf"])
def test_a_file_that_is_not_elf_is_not_called_unreadable(recorder):
    if recorder == "ferv":
        record(build("lost.c"), "image")
    else:
        need_perf_record()
        run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--call-graph", "dwarf", build("lost.c"),
            "image")
    found = report("-g")
    assert causes(found)["not_elf", "bare.image"] > 0.8
    assert found["cut_stacks"]["no_rule"] > 0.9 * found["stacks"]["cut"]
    assert "not ELF" in warning_of(found) and "--call-graph fp" in warning_of(found)
    assert any("bare.image: it is not an ELF file" in warning for warning in found["warnings"])


def test_a_file_that_is_missing():
    need("perf")
    shutil.copy(build("chain.c"), "gone")
    run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock:u", "--call-graph", "dwarf", "./gone")
    os.remove("gone")
    found = report("-g")
    assert causes(found)["no_file", "gone"] > 0.8
    assert "whose file could not be read (in gone)" in warning_of(found) and "--symfs" in warning_of(found)


@pytest.mark.slow
def test_java_without_frame_pointers_skips_no_caller():
    need("java", "javac")
    run("javac", "-d", ".", PROGRAMS / "Chain.java")
    record(*vms.unreadable_command(vms.SYSTEM_JAVA),
           "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:-Inline", "-cp", ".", "Chain")
    everything, found = samples(), report()
    os.remove(f"/tmp/perf-{everything[-1].pid}.map")
    hot = [sample for sample in everything if sample.user and "Chain.hot" in sample.user[0]]
    assert len(hot) > 300
    assert sum(s.user[1] not in ("void Chain.b()", "Interpreter", "[cut]") for s in hot) < 0.01 * len(hot)
    assert causes(found).most_common(1)[0][0] == ("jit_code", "Java")
    assert "-XX:+PreserveFramePointer" in warning_of(found) and "deeper" not in warning_of(found)


def test_chains_of_frame_pointers_through_code_that_has_none():
    result = ferv("record", "--call-graph", "fp", "-e", "cpu-clock", build("lost.c"), "asm")
    assert "keeps no frame pointer for the kernel to follow" in result.stderr
    program = build("chain.c", "-fno-omit-frame-pointer")
    assert "no callers" not in ferv("record", "--call-graph", "fp", "-e", "cpu-clock", program).stderr
