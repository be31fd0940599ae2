"""Stacks are whole, or say that they are cut, and never have a false root."""
import bisect
import os
import re

import pytest

import vms
from harness import (CHAIN, PROGRAMS, as_user, assert_whole, build, compile_to, ferv, need, on_x86, own_share,
                     own_turns, record, record_promptly, report, run, samples, stacks_of, tiny_samples, whole_share,
                     within)

pytestmark = pytest.mark.usefixtures("sampling")

COMPLETION_NS = 2 * 10 ** 6
SHARED = ("-shared", "-fPIC", "-DLIBRARY")


def linker_flags(linker):
    need(f"ld.{linker}")
    return (f"-fuse-ld={linker}",)


@pytest.mark.parametrize("kind", ["-pie", "-no-pie", "-static"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_chain_from_each_toolchain(compiler, linker, kind):
    program = build("chain.c", kind, *linker_flags(linker), compiler=compiler)
    assert_whole(within(stacks_of(program, 60), "hot"), CHAIN)


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_chain_in_a_loaded_library(compiler, linker):
    library = build("chain.c", *SHARED, *linker_flags(linker), compiler=compiler)
    assert_whole(within(stacks_of(build("loader.c"), 60, 0, library), "hot"),
                 ["hot", "b", "a", "chain_main", "main"])


@pytest.mark.parametrize("kib", [4, 16, 60, 256])
@pytest.mark.timed
def test_large_local_array(kib):
    result = record_promptly(build("chain.c", f"-DLOCAL_KIB={kib}"), 700, prefix=as_user())
    assert_whole(within(samples(), "hot", least=500), CHAIN, most_cut=result.most_cut)


@pytest.mark.unsanitized
@pytest.mark.timed
def test_two_thousand_frames():
    result = record_promptly(build("shapes.c"), "deep", 700, prefix=as_user())
    found = within(samples(), "hot", least=500)
    assert_whole(found, ["hot"] + ["nest"] * 2000 + ["deep", "main"], most_cut=result.most_cut)
    summary = report()
    assert summary["stacks"]["completed"] >= sum(not sample.is_cut for sample in found)
    whole, completed = summary["whole_stacks_percent"], summary["completed_stacks_percent"]
    assert whole < 5 and completed > 70
    assert f"{whole:.1f}% whole stacks, {completed:.1f}% completed" in result.stderr
    header = ferv("report", "-f", "--stdio").stdout
    assert f"# Whole stacks: {whole:.1f}%\n# Completed stacks: {completed:.1f}%" in header


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",), ("-fno-asynchronous-unwind-tables",)])
def test_prologues_epilogues_and_stubs_have_their_parent(flags):
    found = tiny_samples(*flags)
    for leaf in ["frameless", "framed", "strlen@plt"]:
        assert_whole(within(found, leaf, least=1), [leaf, "tiny", "main"])


def test_call_that_never_returns():
    found = stacks_of(build("shapes.c", "-fno-align-functions", "-fno-toplevel-reorder"), "noreturn")
    assert_whole(within(found, "hot"), ["hot", "never_returns", "ends_in_call", "main"])


def assert_interrupted(caller, most_cut):
    """The name of the C library's trampoline varies."""
    found = within(samples(), "hot", least=400)
    trampoline = next(sample.user[2] for sample in found if not sample.is_cut)
    assert_whole(found, ["hot", "handler", trampoline, "interrupted", caller, "main"], most_cut=most_cut)


def test_signal_handler():
    record(build("shapes.c"), "signal", 700)
    assert_interrupted("in_signal", most_cut=0)


def test_the_return_from_a_signal_handler():
    """A good part of these samples are in the kernel's sigreturn, whose caller lies just past the trampoline."""
    record(build("shapes.c"), "raise", 400)
    assert whole_share() > 0.98


@pytest.mark.timed
def test_signal_handler_on_an_alternate_stack():
    assert_interrupted("on_alternate_stack", record_promptly(build("shapes.c"), "altstack", 700).most_cut)


def test_vdso_is_named_and_unwound():
    found = [s for s in stacks_of(build("shapes.c"), "clock") if s.frames[0].dso == "[vdso]"]
    assert len(found) > 30
    for sample in found:
        assert any("clock_gettime" in f.symbol for f in sample.frames if f.dso == "[vdso]")
        assert sample.user[-5:-3] == ["read_clock", "main"] and sample.user[-1] == "_start"


@pytest.mark.parametrize("flags", [
    ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    ("-Wl,--no-eh-frame-hdr",),
    ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables"),
    ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables", "-fno-omit-frame-pointer"),
], ids=["debug_frame", "no eh_frame_hdr", "no tables", "frame pointers"])
def test_other_homes_of_unwind_data(flags):
    assert_whole(within(stacks_of(build("chain.c", *flags)), "hot"), CHAIN)


def test_each_thread_has_its_own_chain():
    found = within(stacks_of(build("shapes.c"), "threads", 500), "hot")
    assert {sample.comm for sample in found} == {f"worker{i}" for i in range(4)}
    for sample in found:
        assert sample.user[1] == sample.comm and not sample.is_cut


def test_fork_and_exec_use_their_own_maps():
    after = build("chain.c", "-no-pie", "-DHOT=after_exec")
    found = stacks_of(build("shapes.c", "-no-pie"), "fork", 150, after)
    callers = {tuple(sample.user[:2]) for sample in within(found, "hot")}
    assert callers == {("hot", "fork_and_exec"), ("hot", "in_child")}
    assert_whole(within(found, "after_exec"), ["after_exec", "b", "a", "main"])


def test_library_replaced_at_the_same_address():
    first, second = (compile_to(f"{name}.so", "chain.c", *SHARED, f"-DHOT={name}") for name in ["one", "two"])
    addresses = record(build("loader.c"), 100, 0, first, second).stdout.split()
    assert addresses[0] == addresses[1]
    found = samples()
    assert max(s.time for s in within(found, "one")) < min(s.time for s in within(found, "two"))


@pytest.mark.timed
def test_hundreds_of_short_processes():
    program = build("chain.c")
    record_promptly("sh", "-c", f"for i in $(seq 300); do {program} 3; done", prefix=as_user())
    found = samples()
    hot = within(found, "hot", least=300)
    assert len({sample.pid for sample in hot}) > 290
    assert_whole(hot, CHAIN)
    assert not [s for s in found if s.frames[0].dso == "[unknown]"]
    assert whole_share() > 0.97


@pytest.mark.parametrize("kib", [0, 300])
@pytest.mark.unsanitized
@pytest.mark.timed
def test_split_among_callers(kib):
    result = record_promptly(build("split.c"), kib, 2000, prefix=as_user())
    turns = own_turns(result)
    starts = [start for start, _, _ in turns]

    def callers(time):
        """The turn of that moment; and the next, if it began before a completed stack had to be read."""
        return {turns[bisect.bisect(starts, time + lag) - 1][2] for lag in [0, COMPLETION_NS * bool(kib)]}
    found = within(samples(), "hot", least=1000)
    # Where a turn ends, the frames that are to be read are being rewritten.
    assert_whole(found, ["hot", *["descend"] * (kib + 1)], most_cut=kib and result.most_cut + 0.02)
    whole = [sample for sample in found if not sample.is_cut]
    seen = [sample.user[kib + 2] for sample in whole]
    assert not [(sample.time, name) for sample, name in zip(whole, seen) if name not in callers(sample.time)]
    assert seen.count("often") / len(seen) == pytest.approx(own_share(turns, "often"), abs=0.03)


def go_stacks(source, *flags):
    need("go")
    run("go", "build", *flags, "-o", "app", PROGRAMS / source,
        env={**os.environ, "GOCACHE": str(build("loader.c").parent / "go")})
    record_promptly("./app")
    return samples()


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["plain", "stripped"])
@pytest.mark.timed
def test_go(flags):
    assert_whole(within(go_stacks("chain.go", *flags), "main.hot"),
                 ["main.hot", "main.b", "main.a", "main.main", "runtime.main"], root=None)
    assert whole_share() > 0.95


@on_x86
@pytest.mark.slow
def test_go_callers_behind_a_switch_of_stacks_are_those_of_the_moment():
    found = go_stacks("switch.go")
    for work, caller in [("left_work", "main.left"), ("right_work", "main.right")]:
        inside = within(found, work)
        assert_whole(inside, [work], root=None)
        assert {tuple(name for name in s.user if name in ("main.left", "main.right", "main.main"))
                for s in inside} == {(caller, "main.main")}
        assert all("runtime.cgocall" in s.user for s in inside)


@pytest.mark.timed
def test_node_by_frame_pointers():
    need("node")
    script = """
        function hot() { let x = 0; for (let i = 0; i < 1e6; i++) x = (x * 31 + i) | 0; return x; }
        function b() { return hot() + 1; }
        function a() { return b() + 1; }
        for (const start = process.cpuUsage(); process.cpuUsage(start).user < 7e5;) a();
        console.log(process.pid);"""
    pid = record_promptly(*vms.unreadable_command(vms.SYSTEM_NODE), "--perf-basic-prof", "--no-turbo-inlining",
                          "--no-write-protect-code-memory",
                          "--interpreted-frames-native-stack", "-e", script).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")

    def functions(sample):
        """V8 writes a name as "JS:*hot [eval]:2:21", with a mark for the tier."""
        return [match[1] for name in sample.user if (match := re.match(r"\w+:[*~^+]?'?(\w+) \[eval\]:", name))]
    found = [s for s in samples() if functions(s)[:1] == ["hot"] and s.frames[0].dso.endswith(".map")]
    assert len(found) > 100
    assert_whole(found, [], most_cut=0.01)
    # In a prologue or an epilogue, the frame pointer is still the caller's.
    assert [functions(sample) for sample in found].count(["hot", "b", "a"]) > 0.99 * len(found)
    assert whole_share() > 0.97


@pytest.mark.timed
def test_java_by_frame_pointers():
    need("java", "javac")
    run("javac", "-d", ".", PROGRAMS / "Chain.java")
    record_promptly(*vms.unreadable_command(vms.SYSTEM_JAVA),
                    "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
                    "-XX:-Inline", "-cp", ".", "Chain")
    everything = samples()
    os.remove(f"/tmp/perf-{everything[-1].pid}.map")
    found = [s for s in everything if s.user and "Chain.hot" in s.user[0]]
    assert len(found) > 300
    assert_whole(found, [], root=None, most_cut=0.01)
    assert all(sample.is_cut or "JavaMain" in sample.user for sample in found)
    assert whole_share() > 0.95


@on_x86
@pytest.mark.parametrize("frames", [["red_zone", "dispatch"], ["helper", "scratch"], ["aligned"],
                                    ["bare_helper", "bare_scratch"]], ids=lambda f: f[0])
def test_frames_as_assembly_keeps_them(frames):
    mode = frames[-1] if "scratch" in frames[-1] else frames[0]
    found = within(stacks_of(build("assembly.c"), mode, options=["--unwind", "copy"]), frames[0])
    assert_whole(found, frames + ["caller", "main"], most_cut=0.02)
    assert report()["stacks"]["completed"] == 0


@pytest.mark.parametrize("cipher", ["rsa2048", "sha256", "sha512", "-evp aes-128-gcm"])
@pytest.mark.timed
def test_hand_written_assembly(cipher):
    need("openssl")
    record_promptly("openssl", "speed", "-seconds", "1", "-bytes", "8192", *cipher.split())
    found = samples()
    assert len(found) > 500
    assert sum(any("__libc_start_main" in name for name in s.user) for s in found) > 0.98 * len(found)


SQL = """create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 400000)
         select i, hex(randomblob(20)) h from n; create index x on t(h); select count(distinct h) from t;"""
PYTHON = "import json, re, time\nwhile time.process_time() < 0.4: re.findall('[0-9]+', json.dumps(list(range(5000))))"
REAL_PROGRAMS = {
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "xz": ["sh", "-c", "head -c 3000000 /usr/bin/python3 | xz -6 >/dev/null"],
    "g++": ["g++", "-O1", "-c", "-x", "c++", "-"],
    "python3": ["/usr/bin/python3", "-c", PYTHON],
}


@pytest.mark.parametrize("name", REAL_PROGRAMS)
@pytest.mark.timed
def test_real_programs_as_an_ordinary_user(name):
    need(name)
    record_promptly(*REAL_PROGRAMS[name], prefix=as_user(), input=(PROGRAMS / "templates.cc").read_text())
    result = report()
    assert result["events"][0]["samples"] > 200
    assert result["lost_samples"] == 0
    assert whole_share() >= 0.99
