"""Stacks that the kernel walks: the same as ferv's own, whole where those are not, and what happens where it cannot."""
import json
import os
import pathlib
import shutil
import signal

import pytest

import machine
from harness import (CHAIN, FOREVER, PROGRAMS, as_user, assert_whole, build, compare_walks, compile_to, ferv, ferv_path,
                     lying, need, need_perf_record, need_walker, on_x86, promptly, record, report, run, samples,
                     started, wait_for_cpu, wait_for_exec, wait_for_recording, wait_until, walked_share, within)
from skips import require

IN_KERNEL = ["-v", "--unwind", "kernel"]
NO_TABLES = ("-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
SHARED = ("-shared", "-fPIC", "-DLIBRARY")
MOSTLY = 0.5  # how soon the tables come is up to the scheduler


@pytest.fixture(autouse=True)
def walker(sampling):
    need_walker()


def walked(*command, options=(), **more):
    """The samples of a recording, most of which the kernel must have walked."""
    assert walked_share(record(*command, options=[*IN_KERNEL, *options], **more)) > MOSTLY
    return samples()


def later_half(found):
    return found[len(found) // 2:]


def said(result):
    return [line for line in result.stderr.splitlines() if "ferv: " in line and "ferv: record" not in line]


def test_a_deep_stack_whose_outer_caller_keeps_changing():
    found = later_half(walked(build("towering.c"), 300, 600))
    for side in ["left", "right"]:
        assert_whole(within(found, f"{side}_leaf"), [f"{side}_leaf", *["descend"] * 700, side, "main"])


@pytest.mark.unsanitized
def test_as_deep_as_a_record_holds_and_no_deeper():
    found = later_half(walked(build("towering.c", "-DDEPTH=7500"), 30000, 400, options=["-F", 200]))
    assert_whole(within(found, "left_leaf", 3), ["left_leaf", *["descend"] * 7500, "left", "main"])
    found = later_half(walked(build("towering.c", "-DDEPTH=9000"), 30000, 400, options=["-F", 200]))
    assert {(sample.is_cut, sample.user[7000]) for sample in within(found, "left_leaf", 3)} == {(True, "descend")}
    assert "too_deep" in [cause["reason"] for cause in report()["cut_causes"]]


def test_a_walk_that_would_fill_a_small_ring_is_left_to_the_copy():
    result = record(build("towering.c", "-DDEPTH=7500"), 30000, 300, options=[*IN_KERNEL, "-F", 100, "-m", "64K"])
    assert walked_share(result) < MOSTLY and len(samples()) > 10


SHAPES = {
    "static": (["chain.c", "-static"], [], "hot"),
    "debug_frame": (["chain.c", "-g", *NO_TABLES], [], "hot"),
    "no tables": (["chain.c", *NO_TABLES], [], "hot"),
    "frame pointers": (["chain.c", *NO_TABLES, "-fno-omit-frame-pointer"], [], "hot"),
    "signal": (["shapes.c"], ["signal"], "hot"),
    "altstack": (["shapes.c"], ["altstack"], "hot"),
    "noreturn": (["shapes.c", "-fno-align-functions", "-fno-toplevel-reorder"], ["noreturn"], "hot"),
    "threads": (["shapes.c"], ["threads"], "hot"),
    "makecontext": (["fibers.c"], ["makecontext"], "hot"),
    "tail calls": (["hops.c", "-DIN_ONE"], ["chain"], "hot"),
    "red zone": pytest.param(["assembly.c"], ["red_zone"], "red_zone", marks=on_x86),
    "scratch": pytest.param(["assembly.c"], ["scratch"], "helper", marks=on_x86),
    "aligned": pytest.param(["assembly.c"], ["aligned"], "aligned", marks=on_x86),
    "bare scratch": pytest.param(["assembly.c"], ["bare_scratch"], "bare_helper", marks=on_x86),
}


@pytest.mark.parametrize("source, mode, leaf", SHAPES.values(), ids=list(SHAPES))
def test_the_same_callers_as_from_a_copy(source, mode, leaf):
    command = [build(*source), *mode, 250]
    record(*command, options=["--unwind", "copy"])
    expected = {tuple(sample.user) for sample in within(samples(), leaf) if not sample.is_cut}
    found = within(later_half(walked(*command)), leaf)
    assert not [sample for sample in found if sample.is_cut]
    assert not expected or {tuple(sample.user) for sample in found} <= expected
    assert expected or (mode == ["altstack"] and {sample.user[-1] for sample in found} == {"_start"})


@pytest.mark.parametrize("flags", [(), NO_TABLES], ids=["tables", "no tables"])
def test_prologues_epilogues_and_stubs_have_their_parent(flags):
    found = later_half(walked(build("shapes.c", *flags), "tiny", 300, options=["-F", 10000]))
    assert_whole([s for s in found if s.user[:1] == ["tiny"]], ["tiny", "main"])
    inner = [s for s in found if s.user[:1] in (["frameless"], ["framed"], ["strlen@plt"])]
    assert {(*sample.user[1:3], sample.user[-1]) for sample in inner} == {("tiny", "main", "_start")}


@on_x86
@pytest.mark.parametrize("mode", ["caller", "520", "5200"])
def test_jit_code_that_stops_keeping_a_frame_pointer_loses_no_caller(mode):
    assert walked_share(record(build("turncoat.c"), mode, options=IN_KERNEL)) > 0.1
    found = [s for s in later_half(samples()) if s.user[:1] in (["[unknown]"], ["hot"])]
    whole = [sample.user.index("main") for sample in found if not sample.is_cut]
    assert whole.count(4 if mode == "caller" else 3) > 0.9 * len(whole) and not found[-1].is_cut


def test_of_too_many_mappings_the_most_used_are_kept():
    library = build("chain.c", *SHARED)
    for number in range(130):
        shutil.copy(library, f"{number}.so")
    script = ("import ctypes\nloaded = [ctypes.CDLL(f'./{number}.so') for number in range(130)]\n"
              "for library in loaded: library.chain_main(1)\nloaded[0].chain_main(1500)")
    result = record("/usr/bin/python3", "-c", script, options=IN_KERNEL)
    assert "tables are full" in result.stderr and walked_share(result) > MOSTLY


def test_a_sample_in_the_kernel_has_both_halves():
    found = later_half(walked("dd", "if=/dev/zero", "of=/dev/null", "bs=64k", "count=200000", options=["-F", 4000]))
    inside = [sample for sample in found if any("ksys_read" in frame.symbol for frame in sample.frames)]
    assert len(inside) > 30 and not [s for s in inside if s.is_cut or "read" not in s.user[0]]


def test_each_event_keeps_its_samples_and_periods():
    events = ["-e", "task-clock/period=700000/u"]
    found = within(walked(build("chain.c"), 300, options=events), "hot")
    assert_whole(found, CHAIN)
    assert {sample.period for sample in found if sample.event != "cpu-clock"} == {700000}
    timed = [sample.period for sample in found if sample.event == "cpu-clock"]
    assert sum(timed) == pytest.approx(700000 * (len(found) - len(timed)), rel=0.2)


def test_waits_have_their_stacks_and_calls():
    result = ferv("run", *IN_KERNEL, "-o", "perf.data", "/usr/bin/python3", "-c",
                  "import time\nfor _ in range(400): time.sleep(0.001)")
    assert walked_share(result) > MOSTLY
    sleeps = [sample for sample in samples("--native") if sample.frames[0].symbol == "[blocked in clock_nanosleep]"]
    assert sum(sample.period for sample in sleeps) > 200 * 10 ** 6
    assert all("nanosleep" in sample.user[0] and sample.user[-1] == "_start" for sample in sleeps)


@pytest.mark.parametrize("frame", [[], ["-DLOCAL_KIB=4"]], ids=["same frames", "other frames"])
def test_libraries_that_take_turns_at_one_address(frame):
    one = compile_to("one.so", "chain.c", *SHARED, "-DHOT=one")
    two = compile_to("two.so", "chain.c", *SHARED, "-DHOT=two", *frame)
    result = record(build("loader.c"), 4, 0, *[one, two] * 50, options=[*IN_KERNEL, "-F", 4000])
    assert len(set(result.stdout.split())) <= 2 and walked_share(result) > 0
    for name in ["one", "two"]:
        assert_whole(within(samples(), name), [name, "b", "a", "chain_main", "main"], most_cut=0.02)


def test_a_program_that_replaces_another_at_the_same_addresses():
    """Stacks are cut until ferv has told the kernel of the exec, so it must not wait for a CPU."""
    after = build("chain.c", "-no-pie", "-DHOT=after_exec")
    before, undo = promptly()
    found = walked(*undo, build("shapes.c", "-no-pie"), "fork", 200, after, prefix=before)
    assert {tuple(s.user[:2]) for s in within(found, "hot")} == {("hot", "fork_and_exec"), ("hot", "in_child")}
    assert_whole(within(found, "after_exec"), ["after_exec", "b", "a", "main"])


def test_in_a_pid_namespace():
    require(machine.succeeds("unshare", "-pf", "--mount-proc", "true"), "pid namespaces")
    nested = ["unshare", "-pf", "--mount-proc"]
    found = within(walked(*nested, build("chain.c"), 300, prefix=nested), "hot")
    assert_whole(found, CHAIN)
    assert all(sample.pid < 100 for sample in found)


def test_with_the_two_capabilities_alone():
    prefix = [*as_user(), *(f"--{kind}=+bpf,+perfmon" for kind in ["inh-caps", "ambient-caps"])]
    assert_whole(within(walked(build("chain.c"), 300, prefix=prefix), "hot"), CHAIN)


def test_it_starts_by_itself_but_not_for_a_short_command():
    assert walked_share(record(build("chain.c"), 600, options=["-v"])) > MOSTLY
    assert walked_share(record(build("chain.c"), 10, options=["-v"])) == 0


@pytest.mark.parametrize("words", [["record", "-g"], ["top", "-g", "--json"], ["agent", "--dir", "windows", "-F", 999]],
                         ids=lambda words: words[0])
def test_attached(words):
    with started(build("chain.c"), FOREVER) as target:
        wait_for_exec(target, "chain")
        duration = 3 if words[0] == "agent" else 1
        assert walked_share(ferv(*words, *IN_KERNEL, "-p", target.pid, "--duration", duration)) > 0


def test_files_are_the_same_either_way():
    need_perf_record()
    described = []
    for way in ["kernel", "copy"]:
        record(build("chain.c"), 200, options=["--unwind", way])
        described.append(ferv("evlist", "-v").stdout)
        by_perf = run("perf", "script", "-F", "ip,sym").stdout.strip().split("\n\n")
        assert len(by_perf) == len(samples()) and sum("hot" in s and "_start" in s for s in by_perf) > 100
    assert described[0] == described[1]


def test_nothing_stays_in_the_kernel_after_a_kill():
    with started(ferv_path(), "record", "-g", *IN_KERNEL, build("chain.c"), FOREVER) as recorder:
        wait_for_recording()
        wait_for_cpu(int(run("pgrep", "-P", recorder.pid, "chain").stdout), 0.1)
        held = machine.bpf_objects_of(recorder.pid)
        assert len([each for each in held if each[0] == "prog" and machine.has_bpf_object(*each)]) == 2
        recorder.send_signal(signal.SIGKILL)
        wait_until(lambda: not any(machine.has_bpf_object(*each) for each in held))


def test_an_ordinary_user_is_told_only_on_asking():
    chain = build("chain.c")
    assert not said(record(chain, 100, prefix=as_user(), options=["-o", "quiet.data"]))
    line, = said(record(chain, 100, prefix=as_user(), options=["-v"]))
    assert "copying stacks" in line and "CAP_BPF" in line
    refused = ferv("record", "-g", "--unwind", "kernel", "touch", "ran", prefix=as_user(), status=1)
    assert "CAP_BPF" in refused.stderr and not os.path.exists("ran")


def test_a_refusal_by_the_verifier_means_copies_and_one_line():
    """Under another licence, the walker may not read a process."""
    refused = pathlib.Path("ferv")
    refused.write_bytes(pathlib.Path(ferv_path()).read_bytes().replace(b"Dual MIT/GPL", b"Some licence"))
    refused.chmod(0o755)
    words = ["./ferv", "record", "-g", "-e", "cpu-clock"]
    line, = said(run(*words, build("chain.c"), 500))
    assert "verifier refused" in line and "-v" in line
    assert_whole(within(samples(), "hot"), CHAIN)
    log = run(*words, *IN_KERNEL, "true", status=1).stderr
    assert "GPL" in log and log.count("\n") > 10 and "cannot unwind in the kernel" in log
    assert "GPL" in run("./ferv", "doctor", "-v").stderr


@pytest.mark.unsanitized
def test_full_tables_mean_copies_and_one_line():
    line, = said(record(build("chain.c"), 300, options=["--unwind", "kernel"], prefix=lying("tables")))
    assert "tables are full" in line
    assert_whole(within(samples(), "hot"), CHAIN)


@pytest.mark.unsanitized
def test_without_btf_it_walks_samples_in_user_code():
    assert_whole(within(walked(build("chain.c"), 300, prefix=lying("btf")), "hot"), CHAIN)
    assert "no BTF" in doctor(lying("btf"))["detail"]


def doctor(prefix=()):
    checks = json.loads(ferv("doctor", "--json", prefix=prefix).stdout)["checks"]
    return next(check for check in checks if check["check"] == "kernel_unwind")


def test_doctor_says_which_and_why():
    assert doctor()["works"]
    check = doctor(as_user())
    assert not check["works"] and "copies" in check["detail"] and "CAP_BPF" in check["detail"]


def test_what_it_cannot_serve_is_refused():
    assert "-g" in ferv("record", "--unwind", "kernel", "true", status=2).stderr
    assert "-g" in ferv("record", "--call-graph", "fp", "--unwind", "kernel", "true", status=2).stderr
    assert "ptrace" in ferv("run", "--sampler", "ptrace", "--unwind", "kernel", "true", status=1).stderr
    assert "auto, kernel or copy" in ferv("record", "-g", "--unwind", "bpf", "true", status=2).stderr


def go_program(source="chain.go"):
    need("go")
    run("go", "build", "-o", "app", PROGRAMS / source,
        env={**os.environ, "GOCACHE": str(build("loader.c").parent / "go")})
    return ["./app"]


@on_x86
@pytest.mark.slow
def test_go_across_a_switch_of_stacks():
    command = go_program("switch.go")
    record(*command, options=["--unwind", "copy"])
    expected = samples()
    found = walked(*command)
    for work in ["left_work", "right_work"]:
        assert {tuple(s.user) for s in within(found, work)} == {tuple(s.user) for s in within(expected, work)}


@on_x86
@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_sample_that_is_left_to_the_copy_keeps_the_kernels_chain():
    """Only the frame pointers that the kernel has followed lead from Go's system stack to a goroutine's."""
    record(*go_program("switch.go"), options=["--unwind", "kernel"], prefix=lying("tables"))
    assert not [sample for sample in within(samples(), "left_work") if sample.is_cut]


REAL_PROGRAMS = {
    "sqlite3": lambda: ["sqlite3", ":memory:", "with recursive n(i) as (select 1 union all select i + 1 from n "
                        "where i < 300000) select count(distinct hex(randomblob(8))) from n"],
    "g++": lambda: ["g++", "-O2", "-c", "-x", "c++", "-include", "map", "-include", "iostream", PROGRAMS / "fiber.cc"],
    "openssl": lambda: ["openssl", "speed", "-seconds", 1, "rsa2048"],
    "go": go_program,
}


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_PROGRAMS)
def test_both_walkers_agree_on_snapshots_of_real_programs(name):
    need_perf_record()
    need(name)
    run("perf", "record", "-N", "-o", "perf.data", "-e", "cpu-clock", "-F", 500, "--call-graph", "dwarf,65528",
        *REAL_PROGRAMS[name]())
    assert compare_walks("perf.data")["rows"] > 1000 or name == "go"  # which has no .eh_frame
