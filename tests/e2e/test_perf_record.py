"""The options of `perf record` that scripts use: regions, the flight recorder, and what samples hold."""
import glob
import json
import os
import re
import signal
import time

import pytest

from harness import (CHAIN, FOREVER, as_perf, as_user, build, child_of, cpu_timer, ferv, ferv_path, need,
                     need_root, need_tracepoints, need_walker, record, report, rows, run, samples, setting,
                     started, wait_for_cpu, wait_for_exec, wait_for_recording, wait_until)
from machine import IS_X86, has_real_time
from skips import require
from stand_ins import ALDER_LAKE, on_cores

pytestmark = pytest.mark.usefixtures("sampling")

CONTROL = ["--control", "fifo:ctl,ack"]
CLOCK = ["-e", "cpu-clock"]
ROOM = max(8192, os.sysconf("SC_PAGE_SIZE"))
OVERFLOWING_MS = ROOM // 50
STAMPED = re.compile(r"perf\.data\.\d{16}")


@pytest.fixture
def tell():
    """Gives a command, and waits for its answer."""
    for name in ["ctl", "ack"]:
        os.mkfifo(name)
        os.chmod(name, 0o666)
    with open("ctl", "r+b", buffering=0) as commands, open("ack", "r+b", buffering=0) as acks:
        def give(command):
            commands.write(f"{command}\n".encode())
            assert acks.read(5) == b"ack\n\0"
        yield give


def chain(milliseconds):
    return [build("chain.c"), milliseconds]


def series():
    return sorted(glob.glob("perf.data.2*"))


def perf_script(fields, *options):
    need("perf")
    return run("perf", "script", "-f", "-G", "-F", fields, *options).stdout.splitlines()


def summary(*options):
    return json.loads(ferv("report", "-f", "--summary", "--json", *options).stdout)


def assert_stands_alone(path, comm="chain"):
    found = samples("-i", path)
    assert {sample.comm for sample in found if sample.user[:4] == CHAIN} == {comm}
    assert any(line.split()[::2] == [comm, "hot"] for line in perf_script("comm,ip,sym", "-i", path))
    assert not ferv("report", "-i", path).stderr


@pytest.mark.parametrize("way", ["default", "user", "ptrace", "walker"])
def test_run_is_of_the_regions_alone(tell, way):
    if way == "walker":
        need_walker()
    options = {"ptrace": ["--sampler", "ptrace"], "walker": ["--unwind", "kernel"]}.get(way, [])
    result = ferv("run", *CLOCK, *options, "-D", "-1", *CONTROL, build("regions.c"), "ctl", "ack", 2, 60,
                  prefix=as_user() if way == "user" else [])
    least, most, cpu = (int(word) / 1e9 for word in result.stdout.split())
    times = summary()
    assert least <= times["wall_seconds"] <= most
    assert cpu * 0.9 <= times["user_seconds"] + times["kernel_seconds"] <= times["wall_seconds"]
    assert 0.02 <= times["all_blocked_seconds"] <= most - cpu / 2
    assert times["kernel_seconds"] < times["user_seconds"]
    assert {"inside", "outside"} & {name for sample in samples() for name in sample.user} == {"inside"}
    path = report("--critical-path")["events"][0]
    assert path["period"] == pytest.approx(times["wall_seconds"] * 1e9, rel=0.05)
    assert not [row for row in path["rows"] if "not sampled" in row["symbol"] and row["self"] > 15]
    assert result.stderr.count("Events enabled") == 2


def test_control_by_descriptors_starts_enabled():
    commands, answers = os.pipe(), os.pipe()
    words = ["record", "-g", *CLOCK, "--control", f"fd:{commands[0]},{answers[1]}", *chain(FOREVER)]
    with started(ferv_path(), *words, pass_fds=[commands[0], answers[1]]) as recorder:
        child, edges = child_of(recorder), []
        for command in ["disable", "enable", "stop"]:
            wait_for_cpu(child, 0.03)
            before = time.monotonic_ns()
            os.write(commands[1], f"{command}\n".encode())
            assert os.read(answers[0], 5) == b"ack\n\0"
            edges.append(before if command == "enable" else time.monotonic_ns())
        assert recorder.wait() == 0
    for descriptor in commands + answers:
        os.close(descriptor)
    assert {sum(sample.time > edge for edge in edges) for sample in samples()} == {0, 2}


def test_control_of_one_event_of_a_running_process(tell):
    with started(*chain(FOREVER)) as target:
        wait_for_exec(target, build("chain.c"))
        words = ["record", "-g", "-e", "cpu-clock,task-clock", "-D", "-1", *CONTROL, "-p", target.pid]
        with started(ferv_path(), *words) as recorder:
            for command in ["ping", "evlist -F", "enable nothing", "snapshot", "enable task-clock"]:
                tell(command)
            wait_for_cpu(target.pid, 0.03)
            tell("stop")
            said = recorder.communicate()[1]
        assert target.poll() is None
    assert {sample.event.split(":")[0] for sample in samples()} == {"task-clock"}
    assert re.search(r"^task-clock\S*: sample_freq=999$", said, re.M) and "no event is called 'nothing'" in said


def test_regions_and_snapshots_on_each_kind_of_core(tell):
    words = ["record", "-g", "-e", "cycles", "-D", "-1", "--overwrite", "--switch-output", *CONTROL, *chain(FOREVER)]
    with started(*ALDER_LAKE.prefix(), ferv_path(), *words) as recorder:
        tell("ping")
        child = child_of(recorder)
        for kind in ["big", "small"]:
            os.sched_setaffinity(child, map(int, on_cores(kind)[-1].split(",")))
            tell("enable cycles")
            wait_for_cpu(child, 0.05)
            tell("disable")
            tell("snapshot")
    for name, pmu in zip(series(), ["cpu_core", "cpu_atom"], strict=True):
        assert {line.strip()[:8] for line in perf_script("event", "-i", name)} == {pmu}
        assert any(sample.user[:4] == CHAIN for sample in samples("-i", name))


def test_never_enabled_says_so():
    assert "never enabled" in ferv("record", "-D", "-1", *chain(20)).stderr
    assert not ferv("script").stdout


def test_ranges_of_delay():
    said = record(*chain(300), options=["-D", "20-70,120-170"]).stderr
    assert re.findall("Events (.*)", said) == ["disabled", "enabled", "disabled", "enabled", "disabled"]
    assert sum(sample.period for sample in samples()) <= summary()["wall_seconds"] * 1e9 + 5e6


@pytest.mark.parametrize("options", [[], ["--overwrite"], ["--off-cpu"], ["--sampler", "ptrace"]], ids=" ".join)
def test_each_signal_ends_a_file(options):
    words = ["record", "-g", *CLOCK, "--switch-output", "--switch-max-files", 3, *options, *chain(FOREVER)]
    with started(ferv_path(), *words) as recorder:
        wait_for_recording()
        child, names = child_of(recorder), []
        for number in [signal.SIGUSR2] * 3 + [signal.SIGTERM]:
            wait_for_cpu(child, 0.04)
            recorder.send_signal(number)
            line = next(line for line in recorder.stderr if "Dump" in line)
            names.append(re.fullmatch(r"\[ perf record: Dump (\S+) \]\n", line)[1])
        recorder.wait()
    assert sorted(glob.glob("perf.data*")) == names[1:] and all(map(STAMPED.fullmatch, names))
    first, second = ([sample.time for sample in samples("-i", name) if "cpu-clock" in sample.event]
                     for name in names[1:3])
    assert max(first) < min(second)
    assert_stands_alone(names[2])


def test_snapshot_is_answered_once_its_file_is_whole(tell):
    """And a file that is removed meanwhile does not end the recording."""
    with started(ferv_path(), "record", "-g", *CLOCK, "--overwrite", "--switch-output", *CONTROL,
                 *chain(FOREVER)) as recorder:
        wait_for_recording()
        os.remove("perf.data")
        tell("snapshot")
        wait_for_cpu(child_of(recorder), 0.04)
        tell("snapshot")
        assert_stands_alone(*series())


@pytest.mark.parametrize("when", ["50ms", "8K"])
def test_switches_lose_no_event(when):
    need_tracepoints()
    loop = "for i in 1 2 3 4; do head -c 200 /dev/zero | dd bs=1 of=/dev/null 2>&-; sleep 0.06; done"
    ferv("record", "-e", "syscalls:sys_enter_write", "--filter", "count == 1 && fd == 1", f"--switch-output={when}",
         "sh", "-c", loop)
    comms = [comm for name in series() for comm in ferv("script", "-F", "comm", "-i", name).stdout.split()]
    assert len(series()) > 1 and comms == ["dd"] * 800


def test_switch_at_an_event():
    need_tracepoints()
    with started(ferv_path(), "record", *CLOCK,
                 "--switch-output-event", "syscalls:sys_enter_umask", "sh", "-c", "umask 22; read line") as recorder:
        wait_until(series)
        recorder.communicate("\n")
    assert "sys_enter_umask" in ferv("script", "-i", series()[0]).stdout


def test_overwrite_keeps_the_latest_with_their_names():
    result = ferv("record", "-g", *CLOCK, "--overwrite", "-m", f"{ROOM}B",
                  "sh", "-c", f"{build('split.c')} 1 1; {build('chain.c')} {OVERFLOWING_MS}; true",
                  prefix=["taskset", "-c", min(os.sched_getaffinity(0))])
    found = samples()
    assert ROOM / 400 < len(found) < ROOM / 64 and f"recorded {len(found)} samples" in result.stderr
    assert "split" not in {sample.comm for sample in found}
    assert_stands_alone("perf.data")
    assert rows("--sort", "cmdline")[0]["cmdline"] == f"{build('chain.c')} {OVERFLOWING_MS}"


def test_overwrite_keeps_a_command_line_that_was_read_on_the_news_of_its_exec():
    """A recorder that is held up finds the arguments in place by then."""
    line = " ".join(map(str, chain(FOREVER)))
    with started("taskset", "-c", min(os.sched_getaffinity(0)), ferv_path(), "record", "-g", *CLOCK, "--overwrite",
                 "-m", f"{ROOM}B", "sh", "-c", f"read go; exec {line}") as recorder:
        wait_for_recording()
        child = child_of(recorder)
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        wait_for_cpu(child, 0.03)
        recorder.send_signal(signal.SIGCONT)
        wait_for_cpu(child, 2 * OVERFLOWING_MS / 1000)
        recorder.terminate()
        recorder.wait()
    assert len(samples()) < ROOM / 64 and [row["cmdline"] for row in rows("--sort", "cmdline")] == [line]


def test_overwrite_keeps_no_wait_from_before_its_samples():
    record("sh", "-c", f"sleep 0.1; {build('chain.c')} {OVERFLOWING_MS}; true",
           options=["--off-cpu", "--overwrite", "-m", "4K", "-F", 4000, "-k", "raw"])
    found = samples()
    [shell] = {sample.pid for sample in found if sample.comm == "sh"}
    waited = sum(sample.period for sample in found if sample.pid == shell and sample.event == "offcpu-time")
    assert 0 < waited <= summary()["wall_seconds"] * 1.01e9


def test_max_size_ends_the_command():
    result = ferv("record", *CLOCK, "--max-size", "20K", *chain(FOREVER))
    assert re.search(r"^\[ perf record: perf size limit reached \(20 KB\), stopping session \]$", result.stderr, re.M)
    assert 100 < len(ferv("script").stdout.splitlines()) <= 20 * 1024 / 48


def test_timestamp_and_closing_lines_as_perf():
    said = run(as_perf(), "record", *CLOCK, "--timestamp-filename", *chain(20)).stderr
    [name] = series()
    count = len(ferv("script", "-i", name).stdout.splitlines())
    assert re.search(rf"^\[ perf record: Dump {name} \]\n\[ perf record: Woken up \d+ times to write data \]\n"
                     rf"\[ perf record: Captured and wrote {os.path.getsize(name) / 2 ** 20:.3f} MB "
                     rf"perf.data.<timestamp> \({count} samples\) \]\n\Z", said, re.M)


def test_as_perf_only_a_pipeline_gets_the_recording():
    line = '"$0" record -e cpu-clock -F 999 "$@"'
    assert "chain" in run("sh", "-c", line + ' | "$0" script -F comm', as_perf(), *chain(30)).stdout
    assert not os.listdir()
    for tool, reader in [(as_perf(), "; true"), (as_perf(), " 2>&1 | cat"), (ferv_path(), " | cat")]:
        assert "PERFILE" not in run("sh", "-c", line + reader, tool, "true").stdout
        os.remove("perf.data")


def test_as_perf_a_second_cgroup_is_not_ignored():
    assert "one cgroup" in run(as_perf(), "record", "--dry-run", "-e", "cs", "-G", "a", "-e", "faults", "-G", "b",
                               status=2).stderr
    run(as_perf(), "record", "--dry-run", "-e", "cs,faults", "-G", "a,a")


@pytest.mark.parametrize("options", [["-e", "cpu-clock/call-graph=dwarf,stack-size=8192/,faults/period=10/"],
                                     ["-g", "-e", "cpu-clock,faults/call-graph=no,period=10/"]], ids=["on", "off"])
def test_stacks_for_some_events(options):
    ferv("record", *options, *chain(40))
    text = ferv("script", "--no-inline", "-F", "event,ip,sym").stdout
    assert set(re.findall(r"(cpu-clock|faults)\S*: *\n\t", text)) == {"cpu-clock"} and "faults" in text
    assert re.search("".join(rf"\t *\w+ {name}\n" for name in CHAIN), text)


@pytest.mark.parametrize("name, clock", [("mono", time.CLOCK_MONOTONIC), ("CLOCK_REALTIME", time.CLOCK_REALTIME),
                                         ("4", time.CLOCK_MONOTONIC_RAW)])
def test_clock(name, clock):
    before = time.clock_gettime_ns(clock)
    record(*chain(30), options=["-k", name, "--off-cpu"])
    assert all(before < sample.time < time.clock_gettime_ns(clock) for sample in samples())
    assert report("--critical-path")["events"][0]["rows"]
    need("perf")
    assert re.search(rf"^# clockid: \w+ \({clock}\)$", run("perf", "report", "--header-only").stdout, re.M)


def test_jit_names_on_another_clock():
    for path in record(build("forking_jit.c"), "dump", time.CLOCK_MONOTONIC, options=["-k", "real"]).stdout.split():
        os.remove(path)
    pairs = {(sample.user[0], sample.user[2]) for sample in samples()
             if sample.frames[0].dso.endswith(".map") and not sample.is_cut}
    assert pairs == {("first", "first_turn"), ("second", "main")}


@pytest.mark.parametrize("option", ["-i", "--per-thread"])
def test_children_are_left_out(option):
    record("sh", "-c", f"{build('split.c')} 1 20; exec {build('chain.c')} 30", options=[option])
    assert {sample.comm for sample in samples()} - {"sh"} == {"chain"}
    assert not report()["warnings"]


@pytest.mark.parametrize("option, leaves, frames", [
    ("--all-user", {False}, {False}), ("--all-kernel", {True}, {False, True}),
    ("--user-callchains", None, {False}), ("--kernel-callchains", None, {True})])
def test_halves(option, leaves, frames):
    need_root("to sample the kernel")
    record("sh", "-c", f"head -c 300M /dev/zero >/dev/null; {build('chain.c')} 20", options=[option])
    deep = [[frame.address >= 1 << 63 for frame in sample.frames if frame.symbol != "[cut]"]
            for sample in samples() if len(sample.frames) > 2]
    assert {is_kernel for stack in deep for is_kernel in stack[1:]} == frames
    assert not leaves or {stack[0] for stack in deep} == leaves


def test_depth_of_frame_pointers():
    program = build("chain.c", "-fno-omit-frame-pointer", "-O0")
    ferv("record", "-e", "cpu-clock:u", "--call-graph", "fp,2", program, 30)
    assert max(len(sample.user) for sample in samples()) == 2
    if setting("perf_event_max_stack") < 65535:
        assert "perf_event_max_stack" in ferv("record", "--call-graph", "fp,65535", "true", status=1).stderr


@pytest.mark.parametrize("stacks", [[], ["--call-graph", "dwarf,65528"]], ids=["plain", "stacks"])
def test_fields_that_are_passed_on(stacks):
    pc = "ip" if IS_X86 else "pc"
    ferv("record", "-e", "cpu-clock:u", "-c", 1000000, *stacks, f"-I{pc}", f"--user-regs={pc}", "-R", "-P", "-T",
         "--transaction", "--sample-identifier", *chain(30))
    lines = [line.lower().split() for line in perf_script("period,ip,iregs,uregs")]
    assert len(lines) > 10
    for period, address, *registers in lines:
        assert period == "1000000" and registers.count(f"{pc}:0x{address}") == 2
    assert not stacks or any(sample.user[:4] == CHAIN for sample in samples())


def test_counts_of_threads(own):
    ferv("record", "-s", "-n", "-e", "task-clock", "sh", "-c", f"{build('chain.c')} 30; true")
    assert not ferv("script").stdout
    need("perf")
    dump = run("perf", "report", "-D").stdout
    assert sum(map(int, re.findall(r"PERF_RECORD_READ: \d+ \d+ \S+ (\d+)", dump))) == own.about_cpu_ns(0.15)


def test_header_on_request():
    need("perf")
    ferv("record", *CLOCK, "--timestamp-boundary", "--buildid-all", "--no-buffering", "--group",
         *chain(20))
    times = [line.strip(" :") for line in perf_script("time")]
    header = run("perf", "report", "--header-only").stdout
    assert f"first sample : {times[0]}\n" in header and f"last sample : {times[-1]}\n" in header
    ferv("record", "-n", "--buildid-all", *chain(1))
    assert str(build("chain.c")) in ferv("buildid-list").stdout


def test_namespaces():
    need_root("to record namespaces")
    ferv("record", *CLOCK, "--namespaces", "sh", "-c", "true & wait")
    assert f"{os.stat('/proc/self/ns/mnt').st_ino:#x}" in "".join(perf_script("comm", "--show-namespace-events"))


@pytest.mark.parametrize("kind, comm, has_names",
                         [("no", ":", False), ("task", "chain", False), ("mmap", "chain", True)])
def test_synth(kind, comm, has_names):
    with started(*chain(FOREVER)) as target:
        wait_for_exec(target, build("chain.c"))
        ferv("record", *CLOCK, "--synth", kind, "-p", target.pid, "--", *cpu_timer(0.02, target.pid))
    lines = ferv("script", "-F", "comm,ip,sym").stdout
    assert lines.split()[0].startswith(comm) and (" hot" in lines) == has_names


def test_real_time_is_for_ferv_alone():
    require(has_real_time(), "root, for the real-time class")
    said = ferv("record", "-r", 3, "sh", "-c", "chrt -p $PPID; chrt -p $$").stdout
    assert re.findall(r"SCHED_\w+", said) == ["SCHED_FIFO", "SCHED_OTHER"]


def test_filters_add_up():
    need_tracepoints()
    ferv("record", "-e", "syscalls:sys_enter_write", "--filter", "count > 1", "--exclude-perf", "--filter", "count < 3",
         "sh", "-c", "printf a; printf bb; printf ccc")
    assert re.findall(r"count(?:: 0x0*|=)(\d+)", ferv("script").stdout) == ["2"]
    said = ferv("record", "-e", "syscalls:sys_enter_write", "--filter", "nothing > 1", "true", status=1).stderr
    assert "refuses the filter 'nothing > 1'" in said


def test_dry_run_and_accepted_options():
    ferv("record", "--dry-run", "--aio", "-N", "-B", "--no-bpf-event", "--proc-map-timeout", 1000, "--threads=cpu",
         "--tail-synthesize", "-m", "8,128", "touch", "ran")
    assert not os.listdir()


@pytest.mark.parametrize("options, status, message", [
    (["--filter", "x > 1"], 2, "tracepoints of the -e before it"),
    (["--switch-output=10"], 2, "a size with B, K, M or G"),
    (["--switch-output", "-o", "/dev/null"], 2, "no ordinary file"),
    (["-k", "7000"], 2, "monotonic_raw"),
    (["-D", "30-20"], 2, "rising ranges"),
    (["-Inone"], 2, "some of the registers"),
    (["--all-user", "--all-kernel"], 2, "nothing to sample"),
    (["--sampler", "ptrace", "-i"], 2, "ptrace cannot sample"),
    (["--strict-freq", "-F", 2 ** 31], 1, "the most is"),
    (["--control", "fifo:absent"], 1, "absent"),
    (["-S"], 2, "--overwrite")], ids=lambda value: value[0] if isinstance(value, list) else "")
def test_refusals(options, status, message):
    assert message in ferv("record", *options, "touch", "ran", status=status).stderr
    assert not os.listdir()
