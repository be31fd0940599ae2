"""Code that a program copies onto huge pages keeps its file's names, if it is still that code."""
import pytest

import perfdata
from harness import (CHAIN, FOREVER, as_user, assert_whole, build, cpu_timer, ferv, need, on_x86, record,
                     record_promptly, rows, samples, started, wait_for_cpu, within)

pytestmark = pytest.mark.usefixtures("sampling")


def moved():
    return build("moved.c", "-no-pie", "-fno-toplevel-reorder")


@pytest.mark.parametrize("how", ["mremap", "in_place", "memfd"])
def test_launched(how):
    record_promptly(moved(), how, 300)
    assert_whole(within(samples(), "hot"), CHAIN)
    assert rows()[0]["dso"] == "moved"


@pytest.mark.parametrize("how, user, sampler", [("mremap", False, "perf"), ("memfd", True, "perf"),
                                                ("in_place", False, "ptrace")])
def test_attached(how, user, sampler):
    prefix = as_user() if user else []
    with started(*prefix, moved(), how, FOREVER) as target:
        wait_for_cpu(target.pid, 0.03)
        ferv("record", "-g", "--sampler", sampler, "-p", target.pid, *cpu_timer(0.15, target.pid), prefix=prefix)
    assert_whole(within(samples(), "hot", least=10), CHAIN)


def test_other_code_in_its_place_is_not_given_its_names():
    record(moved(), "other", 200)
    assert rows()[0]["symbol"] == "[JIT code with no name]"
    assert "wrote no perf map" in ferv("report").stderr


def test_recording_that_could_not_compare_says_what_the_code_may_be():
    recording = perfdata.Recording()
    recording.map(1 << 30, "/opt/node")
    recording.map(1 << 30, "//anon")
    recording.sample_at(1 << 30)
    recording.write()
    assert "mapped over the code of node" in ferv("report").stderr


@on_x86
@pytest.mark.unsanitized
@pytest.mark.slow
def test_node_on_large_pages():
    need("node")
    record("node", "--use-largepages=silent", "-e",
           "const text = JSON.stringify(Array(9999).fill({a: 1})); "
           "while (process.cpuUsage().user < 4e5) JSON.parse(text)")
    # The kernel's part is left out: where fresh huge pages are slow to touch, it is half of the run.
    own = [row for row in rows("--native") if not row["kernel"]]
    assert sum(row["samples"] for row in own if "v8::internal::" in row["symbol"]) > 0.6 * sum(
        row["samples"] for row in own)
