"""JIT code whose address is used twice: by a parent and its child, or by one function after another."""
import os
import pathlib
import re
import time

import pytest

import perfdata
from harness import assert_whole, build, ferv, need, on_x86, record, record_promptly, report, samples, within

pytestmark = pytest.mark.usefixtures("sampling")


def jit_samples(*arguments):
    for path in record_promptly(build("forking_jit.c"), *arguments).stdout.split():
        os.remove(path)
    return [sample for sample in samples() if sample.frames[0].dso.endswith(".map")]


def names_under(found, caller):
    return [sample.user[0] for sample in found if sample.user[2] == caller]


@pytest.mark.parametrize("arguments", [["fork"], ["fork", time.CLOCK_MONOTONIC]], ids=["map", "dump"])
def test_forked_child_has_what_it_inherited_and_then_its_own(arguments):
    found = jit_samples(*arguments)
    child = names_under(found, "in_child")
    assert set(child) == {"inherited", "of_child"} and child == sorted(child)
    assert child.count("inherited") == pytest.approx(len(child) / 2, rel=0.2)
    assert {sample.user[0] for sample in found if sample.user[2] != "in_child"} == {"first", "second"}


def test_forked_child_that_writes_its_map_as_it_ends():
    assert set(names_under(jit_samples("late"), "in_child")) == {"of_child"}


@on_x86
def test_rules_of_code_that_was_written_over_are_dropped():
    found = jit_samples("frames")
    second = [sample for sample in found if sample.time > found[len(found) * 2 // 3].time]
    assert_whole(within(second, "second"), ["second", "enter", "main"], most_cut=0.1)


@pytest.mark.parametrize("clock", ["counter", "unflagged", time.CLOCK_REALTIME, time.CLOCK_BOOTTIME])
def test_jitdump_on_another_clock(clock):
    found = jit_samples("dump", clock)
    assert set(names_under(found, "first_turn")) == {"first"} and set(names_under(found, "main")) == {"second"}
    assert not [warning for warning in report()["warnings"] if "name" in warning]


def test_jitdump_on_no_clock_is_timed_roughly_and_says_so():
    assert {sample.user[0] for sample in jit_samples("dump", "zero")} == {"first", "second"}
    assert "may have the wrong name" in ferv("report").stderr


@pytest.mark.parametrize("reused", [False, True])
def test_perf_map_that_nobody_watched(reused):
    recording = perfdata.Recording()
    recording.sample("main hot")
    recording.write()
    with open(f"tmp/perf-{perfdata.PID}.map", "a") as file:
        file.write(f"{recording.address('hot') if reused else 8:x} 8 later\n")
    assert ("may have the wrong name" in ferv("report", "--symfs", ".").stderr) == reused


@pytest.mark.unsanitized
@pytest.mark.slow
def test_lines_of_node():
    need("node")
    pathlib.Path("lines.js").write_text("""function hot(a) {
        let s = 1.5;
        for (let i = 0; i < 10000; i++) {
            a[0] = a[1] + 1; a[2] = a[3] + 2;
            s = Math.sqrt(s + i);
            a[4] = a[5] + 1; a[6] = a[7] + 2;
        }
        return s;
    }
    const a = new Int32Array(16);
    while (process.cpuUsage().user < 4e5) hot(a);""")
    record("node", "--perf-prof", "lines.js")
    line, lines_of_roots = None, set()
    for text in ferv("annotate", "--stdio").stdout.splitlines():
        line = match[1] if (match := re.search(r"lines\.js:(\d+)  ", text)) else line
        lines_of_roots |= {line} if re.search(r"sqrtsd|fsqrt", text) else set()
    assert lines_of_roots == {"5"}
