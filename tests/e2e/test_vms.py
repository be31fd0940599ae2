"""Java and node, with no flag. Each has the same programs in tests/programs/vm."""
import collections
import itertools
import json
import os
import pathlib
import re
import shutil
import struct

import pytest

import machine
import vms
from harness import (FOREVER, as_user, child_of, ferv, ferv_path, need_mounts, need_newer_runtime, promptly, record,
                     report, rows, run, samples, started, wait_for_cpu, wait_for_recording, wait_until)
from interpreters import each, script
from skips import require
from vms import ALL, JAVAS, NODES, OTHERS, SYSTEM, SYSTEM_JAVA, SYSTEM_NODE, TIERS, garbage, java, shapes, split
from ways import attach, launch, waiting

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.slow]
SPLIT = {"half": 0.5, "third": 0.3, "fifth": 0.2}
OWN_FILE = re.compile(r"(?i)(split|shapes|locks)\.(java|mjs|cjs)\b")
SPLIT_SAMPLES = 5000  # chance then moves a share by 0.7 points, and by 3 once in 40,000 times
FAST = ["-F", 7999]


def functions(sample):
    """Those of the program, from the leaf up, without their classes."""
    return [frame.symbol.rpartition(".")[2] for frame in sample.frames if OWN_FILE.search(frame.dso)]


def assert_split(vm, *options):
    """The source marks each caller's line with its name, and that of the loop."""
    source = script("vm/Split.java" if vm.language == "java" else "vm/split.mjs").read_text().splitlines()
    measured = [sample for sample in samples(*options) if "measured" in functions(sample) or sample.is_cut]
    burning = [sample for sample in measured if functions(sample)[:1] == ["burn"] and not sample.is_cut]
    assert len(burning) > 0.8 * len(measured) > 500
    assert sum(sample.is_cut for sample in measured) < 0.01 * len(measured)
    callers, marks = collections.Counter(), collections.Counter()
    for sample in burning:
        _, caller, *outer = functions(sample)
        assert outer[:2] == ["split", "measured"] and len(outer) == 3, sample
        callers[caller] += 1
        own = [frame.dso for frame in sample.frames if OWN_FILE.search(frame.dso)]
        lines = [source[int(place.partition(":")[2] or 0) - 1].split()[-1] for place in own[:2]]
        marks[lines == ["burn", caller]] += 1
    assert marks[True] > 0.95 * len(burning)
    return {name: count / len(burning) for name, count in callers.items()}, len(burning)


def check_split(vm, start, way, *flags):
    """Its rounds are far shorter than a sample, so each sample is a fair draw."""
    start(way, *split(vm, *flags)(900), options=FAST)
    shares, count = assert_split(vm)
    assert shares == pytest.approx(SPLIT, abs=0.03 * max(1, SPLIT_SAMPLES / count) ** 0.5)


@pytest.mark.parametrize("language", TIERS)
def test_a_newer_version_is_at_hand(language):
    need_newer_runtime(any(other.language == language for other in OTHERS), f"{language} from conda-forge")


@each(SYSTEM)
@pytest.mark.parametrize("start, way", [(launch, "kernel"), (attach, "user")])
@pytest.mark.unsanitized
def test_split(interpreter, start, way):
    check_split(interpreter, start, way)


@each(SYSTEM)
@pytest.mark.parametrize("tier, start, way", [(0, launch, "user"), (1, attach, "kernel"), (2, attach, "user")])
@pytest.mark.unsanitized
def test_split_in_each_tier(interpreter, tier, start, way):
    check_split(interpreter, start, way, *list(TIERS[interpreter.language].values())[tier])


@each(OTHERS)
@pytest.mark.parametrize("tier", [1, 3])
@pytest.mark.unsanitized
def test_split_in_other_versions(interpreter, tier):
    flags = list(TIERS[interpreter.language].values())[tier]
    check_split(interpreter, attach, "user", *flags)


@each(NODES, since=(22,))
@pytest.mark.unsanitized
def test_split_in_maglevs_code(interpreter):
    check_split(interpreter, attach, "user", "--maglev", "--max-opt=2")


@each(SYSTEM)
@pytest.mark.unsanitized
def test_a_container(interpreter):
    """It has its own pids, mounts and root, and the program is not at its path outside."""
    need_mounts()
    folder = vms.classes()
    enter = f"""
        mkdir root && mount -t tmpfs none root && cd root && mkdir usr etc proc dev tmp old inside
        for each in usr etc dev; do mount --rbind /$each $each; done && mount -t proc none proc
        ln -s usr/lib usr/lib64 . && cp -p {folder}/[Ss]plit.* inside && {shutil.which("pivot_root")} . old
        cd /inside && exec "$@" """
    words = [str(word).replace(str(folder), "/inside") for word in split(interpreter)(500)]
    attach("ptrace", "unshare", "-mpf", "sh", "-ec", enter, "sh", *words, pid_of=child_of)
    assert set(assert_split(interpreter)[0]) == set(SPLIT)
    assert "// burn" in ferv("annotate", "--stdio", "-l", "burn").stdout


def spinning(vm, shape, *words):
    """The commonest stack from the hot loop up, which nearly all must have. The loop may call into the runtime."""
    record(*shapes(vm)(shape, 400, *words), options=["--sampler", "ptrace"])
    stacks = collections.Counter(tuple(itertools.dropwhile(lambda name: not name.endswith("spin"), sample.user))
                                 for sample in samples() if functions(sample)[:1] == ["spin"])
    [(stack, count)] = stacks.most_common(1)
    assert count > max(0.9 * stacks.total(), 20) and "[cut]" not in stack, stacks
    return stack


@each(JAVAS)
@pytest.mark.parametrize("shape, callers", [
    ("lambda", ["Shapes.lambda$main$0"]), ("handle", []), ("deep", ["Shapes.deep"] * 1501),
    ("jni", ["Java_Shapes_throughC", "Shapes.throughC"])], ids=["lambda", "handle", "deep", "jni"])
def test_the_ways_of_java(interpreter, shape, callers):
    stack = spinning(interpreter, shape, vms.library_for(interpreter))
    assert list(stack[:stack.index("Shapes.main")]) == ["Shapes.spin", "Shapes.work", *callers]
    assert "JavaMain" in stack


@each(NODES)
@pytest.mark.parametrize("shape, callers", [
    ("builtin", r"\(anonymous:53\) forEach builtin"), ("deep", r"(deep ){1501}deep"), ("worker", ""),
    ("addon", r"napi_call_function through_c( throughC)? throughAddon")], ids=["builtin", "deep", "worker", "addon"])
def test_the_ways_of_node(interpreter, shape, callers):
    stack = spinning(interpreter, shape, vms.library_for(interpreter))
    assert re.fullmatch(f"spin work {callers}".strip(), " ".join(stack[:stack.index("(top level)")])), stack


@pytest.mark.parametrize("vm, shape, leaf", [
    (SYSTEM_JAVA, "copy", "arraycopy"), (SYSTEM_NODE, "match", "(regular expression)"),
    (SYSTEM_NODE, "parse", "parse")], ids=["copy", "match", "parse"])
@pytest.mark.unsanitized
def test_stubs_and_builtins_have_names_and_callers(vm, shape, leaf):
    record(*shapes(vm, *["-Xcomp", "-XX:CompileOnly=Shapes::copy"] * (vm is SYSTEM_JAVA))(shape, 400))
    inside = [sample for sample in samples() if shape in functions(sample) and sample.frames[0].address < 1 << 63]
    named = [sample for sample in inside if leaf in sample.frames[0].symbol and sample.frames[0].dso[0] == "["]
    assert len(named) > max(0.5 * len(inside), 30), collections.Counter(sample.frames[0] for sample in inside)


def test_a_stub_that_native_code_calls_is_no_frame_of_java():
    """Such a frame would hide the JVM's own callers, and make their thread seem one of the program's."""
    require(machine.IS_X86, "a JVM that flushes its code with a stub")
    record(*java(SYSTEM_JAVA, "-Xcomp", "-XX:TieredStopAtLevel=1"), "Split", 1)
    flushing = [sample for sample in samples("--native") if sample.frames[0].symbol == "flush_icache_stub"]
    assert flushing and not any(frame.dso == "[java]" and frame.symbol == "flush_icache_stub"
                                for sample in flushing for frame in sample.frames)


@each(NODES)
@pytest.mark.unsanitized
def test_baseline_code_that_has_no_frame_yet_has_its_name_and_its_caller(interpreter):
    record(*shapes(interpreter, *TIERS["node"]["baseline"])("calls", 700), options=FAST)
    found = [sample for sample in samples() if "calls" in functions(sample)]
    leaves = [sample for sample in found if "(anonymous:1)" in sample.user]
    assert sum(functions(sample)[0] == "middle" for sample in leaves) > max(0.995 * len(leaves), 100)
    assert sum(any("not read" in name for name in sample.user) for sample in found) < 0.005 * len(found)


@each(NODES)
@pytest.mark.unsanitized
def test_webassembly_has_its_callers_and_holds_up_none_of_nodes_threads(interpreter):
    said = ferv("run", *shapes(interpreter)("wasm", 700)).stderr
    found = [sample for sample in samples() if "wasm" in functions(sample)]
    assert sum(not any("not read" in name for name in sample.user) for sample in found) > max(0.9 * len(found), 100)
    assert "Waiting for it" not in said, said


@each(JAVAS, since=(21,))
@pytest.mark.unsanitized
def test_a_virtual_thread_is_whole_or_says_why_not(interpreter):
    record(*shapes(interpreter)("virtual", 400))
    found = [sample for sample in samples() if functions(sample)[:1] == ["spin"]]
    assert len(found) > 50 and all(functions(sample)[1] == "yielding" for sample in found)
    assert all(sample.is_cut or "java.lang.VirtualThread.run" in sample.user for sample in found)
    assert "virtual threads" in ferv("report").stderr


@each(ALL)
@pytest.mark.timed
@pytest.mark.unsanitized
def test_code_that_takes_the_place_of_other_code_has_its_own_name(interpreter):
    command = shapes(interpreter)("unload", 900) if interpreter.language == "java" else shapes(
        interpreter, "--expose-gc")("replace", 900)
    spans = {name: range(int(start), int(end)) for name, start, end in map(str.split, launch(
        "kernel", *command).stdout.splitlines())}
    found = [(name, sample.time) for sample in samples() for name in re.findall(r"\b[gG]en\d+", " ".join(sample.user))]
    assert len({name for name, _ in found}) >= 5
    assert [(name, time) for name, time in found if time not in spans[name]] == []


def summary():
    return json.loads(ferv("report", "-f", "--summary", "--json").stdout)


def contended(vm, kind, who):
    before, _ = promptly(who())
    with waiting(*who(), *java(vm), "Locks", kind, FOREVER) as target:
        print(file=target.stdin, flush=True)
        ferv("run", "-p", target.pid, "--duration", 0.7, prefix=before)
    return summary()


@each(JAVAS)
@pytest.mark.parametrize("kind, who", [("monitor", as_user), ("reentrant", as_user), ("monitor", list)],
                         ids=["monitor-user", "reentrant-user", "monitor-self"])
@pytest.mark.unsanitized
def test_a_contended_lock_has_a_holder(interpreter, kind, who):
    said = contended(interpreter, kind, who)
    assert said["verdict"] == "lock" and "The cause is Locks.rebuildIndex" in said["explanation"], said["explanation"]
    assert said["idle_threads"] >= 5
    table = json.loads(ferv("lock", "report", "-f", "--json").stdout)
    first, holder = table["locks"][0], table["holders"][0]
    source = script("vm/Locks.java").read_text().splitlines()
    assert first["caller"] == "Locks.guarded" and source[int(first["srcline"].split(":")[1]) - 1].endswith(kind), first
    assert (holder["symbol"], holder["comm"]) == ("Locks.rebuildIndex", "main") and holder["percent"] > 50, holder
    assert {"main", "a-request-handler-α"} <= {sample.comm for sample in samples("-e", "offcpu-time")}


@pytest.mark.parametrize("vm, flags", [(SYSTEM_JAVA, ["-Xmx70m"]), (SYSTEM_NODE, ["--gc-global"])],
                         ids=["java", "node"])
def test_the_verdict_says_when_the_collector_dominates(vm, flags):
    ferv("run", *garbage(vm, *flags)(700))
    said = summary()
    assert said["runtime"]["collector_percent"] > 50 > said["runtime"]["compiler_percent"] > 0
    assert "The garbage collector dominates" in said["explanation"]
    [row] = [row for row in rows("-e", said["event"], "--sort", "symbol") if row["symbol"] == "[garbage collector]"]
    assert row["children"] == pytest.approx(said["runtime"]["collector_percent"], abs=0.1)


@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
@pytest.mark.unsanitized
def test_the_runtimes_own_threads_answer_only_for_the_pauses_that_they_make(who):
    """The VM thread sleeps between its safepoints, and the program runs meanwhile."""
    flags = ["-XX:+UnlockDiagnosticVMOptions", "-XX:+SafepointALot", "-XX:GuaranteedSafepointInterval=5"]
    ferv("run", *split(SYSTEM_JAVA, *flags)(600), prefix=who())
    on_path = collections.Counter()
    for sample in samples("-f", "--critical-path"):
        on_path[sample.comm] += sample.period
    assert on_path["main"] > 3 * on_path["VM Thread"], on_path


@each(SYSTEM)
def test_views(interpreter):
    said = ferv("run", *split(interpreter)(400)).stderr
    assert re.search(r"(?i)split\.\w+:\d+ .*// burn", said) and "dominates" not in said, said
    assert "Waiting for it" not in said
    lines, code = re.split(r"(?m)^\S+ \[\w+\] in \[JIT\].*", ferv("annotate", "--stdio", "burn").stdout)[:2]
    own, total = map(float, re.search(r"([\d.]+) +([\d.]+) .*: .*// burn", lines).groups())
    all_own = sum(map(float, re.findall(r"(?m)^ *(\d+\.\d\d) ", lines)))  # the kernel's interrupts are no line's Self
    assert total >= 90 and own >= 0.9 * all_own > 0, lines
    assert re.search(r"(?i)split\.\w+:\d+  for .*// burn", code) and re.search(r": +\w+: .*\b(xor|eor)\b", code), code
    assert not any(row["dso"].startswith("[JIT]") and row["self"] > 1 for row in rows())
    assert re.fullmatch(r"\S+ \[\w+\]", max(rows("--native"), key=lambda row: row["self"])["symbol"])
    assert re.search(r"measured;\S*split;\S*half;\S*burn \d", ferv("export", "--format", "folded", "-o", "-").stdout)


@pytest.mark.unsanitized
def test_a_main_call_path_ends_in_the_users_code():
    said = ferv("run", *shapes(SYSTEM_JAVA, "-Xint")("serve", 1500)).stderr
    assert re.search(r"<- Shapes\.lambda\$serve\$\d\n", said) and "doFilter" not in said, said


@each(SYSTEM)
@pytest.mark.unsanitized
def test_top_does_not_take_its_first_reading_for_time_without_samples(interpreter):
    with waiting(*split(interpreter)(FOREVER)) as target:
        print(file=target.stdin, flush=True)
        with started(ferv_path(), "top", "-g", "--json", "-p", target.pid, "-d", 0.2) as top:
            screens = [top.stdout.readline()]
            while "burn" not in screens[-1]:
                screens.append(top.stdout.readline() or pytest.fail("top ended"))
            top.terminate()
    assert [line for screen in screens for line in json.loads(screen)["warnings"] if "is sampled only" in line] == []


@each(SYSTEM)
@pytest.mark.unsanitized
def test_a_recording_without_stacks_names_compiled_code(interpreter):
    ferv("record", "-e", "cpu-clock", *split(interpreter)(400))
    assert re.fullmatch(r"(Split\.)?(burn|half|third|fifth|split|measured) \[\w+\]", rows()[0]["symbol"])


@pytest.mark.parametrize("vm, flags, own", [
    (SYSTEM_JAVA, ["-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit", "-XX:+PreserveFramePointer"], "void "),
    (SYSTEM_NODE, ["--perf-basic-prof", "--interpreted-frames-native-stack"], "JS:")], ids=["java", "node"])
@pytest.mark.unsanitized
def test_a_perf_map_gives_no_frame_twice(vm, flags, own):
    record(*split(vm, *flags)(400), options=FAST)
    found = samples()
    os.remove(f"/tmp/perf-{found[-1].pid}.map")
    assert set(assert_split(vm)[0]) == set(SPLIT)
    assert not any(name.startswith(own) for sample in found if "burn" in functions(sample) for name in sample.user)
    assert max(rows("--native"), key=lambda row: row["self"])["symbol"].startswith(own)


@each(SYSTEM)
@pytest.mark.unsanitized
def test_an_agents_windows_stand_alone(interpreter):
    def windows():
        return sorted(pathlib.Path("windows").glob("[!.]*.data"))

    with waiting(*split(interpreter)(FOREVER)) as target:
        print(file=target.stdin, flush=True)
        with started(ferv_path(), "agent", "-p", target.pid, "-F499", "--every=200ms", "--dir=windows") as agent:
            wait_until(lambda: len(windows()) >= 3)
            agent.terminate()
            assert agent.wait() == 0
    alone = [samples("-i", shutil.copy(path, "alone.data")) for path in windows()]
    assert sum(any("burn" in functions(sample) for sample in found) for found in alone) >= 2
    assert all(any("burn" in functions(sample) for sample in found) for found in alone if len(found) > 20)


def test_heap():
    ferv("heap", *shapes(SYSTEM_NODE)("parse", 200))
    assert any(functions(sample)[:1] == ["parse"] for sample in samples("-e", "alloc-bytes"))


def assert_only_native(said, words):
    [line] = [line for line in said.splitlines() if "native frames" in line]
    found = samples()
    assert words in line and len(found) > 20 and not any(map(functions, found)), line
    assert "interpreted" not in report()


@each(SYSTEM)
@pytest.mark.unsanitized
def test_a_build_whose_tables_lack_something_gets_native_frames_and_one_line(interpreter):
    said = record(*split(*vms.unreadable(interpreter))(200)).stderr
    assert_only_native(said, vms.LACKING[interpreter.language])


def test_an_unknown_version_gets_native_frames_and_one_line():
    with waiting(*split(SYSTEM_JAVA)(FOREVER)) as target:
        maps = pathlib.Path(f"/proc/{target.pid}/maps").read_text()
        start, path = re.search(r"(?m)^(\w+)-.* (/.*libjvm.so)$", maps).groups()
        place = re.search(r"(\w+) . _ZN19Abstract_VM_Version17_vm_major_versionE", run("nm", path).stdout)[1]
        with open(f"/proc/{target.pid}/mem", "wb") as memory:
            memory.seek(int(start, 16) + int(place, 16))
            memory.write(struct.pack("=i", 26))
        print(file=target.stdin, flush=True)
        with started(ferv_path(), "record", "-g", "-p", target.pid) as recorder:
            wait_for_recording()
            wait_for_cpu(vms.busiest_thread(target.pid), 0.2)
            recorder.terminate()
            assert_only_native(recorder.communicate()[1], "it is Java 26, and ferv knows Java 11 to 25")
