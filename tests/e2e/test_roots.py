"""Stacks that begin elsewhere than in glibc's entries are whole, and no other frame is taken for a root."""
import os
import re

import pytest

from harness import (CHAIN, as_user, assert_whole, build, ferv, on_x86, report, require, run, samples,
                     stacks_of, whole_share, within)

pytestmark = pytest.mark.usefixtures("sampling")

NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")


def assert_depth(found, start, depth):
    assert_whole(found, start, root=None)
    assert {len(sample.user) for sample in found} == {depth}


@pytest.mark.parametrize("mode, above", [
    ("makecontext", 1), ("local", 1), ("zero", 0), ("sentinel", 0), ("guard", 1), ("trampoline", 1)])
@pytest.mark.parametrize("flags", [(), ("-static", "-fno-omit-frame-pointer")], ids=["plain", "frame pointers"])
def test_a_fiber_is_whole_and_not_under_its_maker(mode, above, flags):
    assert_depth(within(stacks_of(build("fibers.c", *flags), mode), "hot"), ["hot", "fiber_main"], 2 + above)


@on_x86
def test_a_return_address_past_the_end_of_its_stack():
    """Only a process that still lives can show where that is. On ARM64 the copy may stop short of it."""
    found = within(stacks_of(build("fibers.c"), "described", 400), "hot")
    assert_whole(found, ["hot", "fiber_main", "described"], root="described", most_cut=0.25)


@pytest.mark.parametrize("mode", ["mislead", "dead_end", "reserved"])
def test_a_frame_with_callers_is_no_root(mode):
    found = within(stacks_of(build("fibers.c"), mode), "hot")
    assert_whole(found, ["hot", "fiber_main", mode, "main"], most_cut=1)


def test_boost_fibers():
    require(os.path.exists("/usr/include/boost/context/fiber.hpp"), "Boost.Context")
    found = within(stacks_of(build("fiber.cc", "-lboost_context", compiler="g++")), "hot")
    assert_whole(found, ["hot", "fiber_main"], root=None)
    assert not any("main" in sample.user for sample in found)
    assert whole_share() > 0.97


@pytest.mark.parametrize("flags", [(), ("-DIN_ASSEMBLY",)], ids=["C", "assembly"])
@pytest.mark.parametrize("kind", ["-static", "-static-pie"])
def test_an_entry_of_a_programs_own(kind, flags):
    program = build("entry.c", kind, "-nostdlib", "-Wl,-e,begin", "-fno-stack-protector", *flags)
    assert_depth(within(stacks_of(program), "hot", least=10), ["hot", "work", "begin"], 3)


def test_a_loader_with_no_symbols():
    program = build("chain.c")
    loader = re.search(r"interpreter: (.*)\]", run("readelf", "-l", program).stdout)[1]
    run("objcopy", "-S", "-R", ".note.gnu.build-id", "-R", ".gnu_debuglink", loader, "loader")
    ferv("record", "-g", "-e", "page-faults:u", "-c", 1, "./loader", program, 1)
    found = [sample for sample in samples() if sample.frames[0].dso.endswith("/loader")]
    assert len(found) > 10 and sum(sample.is_cut for sample in found) < 0.2 * len(found)


@pytest.mark.parametrize("flags", [(), ("-static",), ("-static", *NO_TABLES)], ids=["shared", "static", "no tables"])
def test_musl(flags):
    assert_whole(within(stacks_of(build("chain.c", *flags, compiler="musl-gcc")), "hot"), CHAIN)
    shapes = build("shapes.c", *flags, compiler="musl-gcc")
    assert_depth(within(stacks_of(shapes, "threads"), "hot"), ["hot"], 4)
    found = within(stacks_of(shapes, "signal"), "hot")
    assert_whole(found, ["hot", "handler", found[0].user[2], "interrupted", "in_signal", "main"])


@pytest.mark.parametrize("compiler, flags", [("gcc", ()), ("musl-gcc", ("-static",))], ids=["glibc", "musl"])
@pytest.mark.parametrize("who", [list, as_user], ids=["as is", "ordinary user"])
def test_waiting_in_vfork(compiler, flags, who):
    ferv("record", "--off-cpu", build("held.c", *flags, compiler=compiler), "vfork", prefix=who())
    wait = max((s for s in samples() if s.user and s.user[0].endswith("vfork")), key=lambda sample: sample.period)
    assert wait.period > 90e6
    assert_whole([wait], [wait.user[0], "spawn", "main"])


@on_x86
def test_inside_longjmp():
    """On ARM64, glibc's tables for it lead to a scrambled address."""
    found = [sample for sample in stacks_of(build("held.c"), "longjmp") if "leap" in sample.user or sample.is_cut]
    assert len(found) > 200
    assert_whole(found, [], most_cut=0.01)
    assert report()["stacks"]["completed"] == 0
