"""perf's views of samples and records: script, the dumps, live pipes, perf's folders and data convert."""
import json
import os
import pathlib
import random
import re
import shutil
import struct
import subprocess

import pytest

from harness import as_perf, build, corpus, ferv, ferv_path, need, need_perf_record, run, started
from perfdata import BASE, KERNEL_MARK, PID, USER_MARK, Event, Recording, padded

EXIT, FORK, ROUND = 4, 7, 68
SHOW_ALL = [f"--show-{kind}-events" for kind in "task mmap switch lost namespace cgroup bpf text-poke".split()]
CHILD = PID + 1


def script(*words, **options):
    return ferv("script", "--symfs", ".", *words, **options).stdout


def lines(*words):
    return [line.strip() for line in script(*words).splitlines()]


def small():
    recording = Recording()
    for stack in ["main a hot", "main a hot", "main b;c"]:
        recording.sample(stack)
    return recording


def with_side_band():
    recording = small()
    recording.side_band(FORK, struct.pack("<IIIIQ", CHILD, PID, CHILD, PID, 0), time=2 * 10 ** 9, misc=0)
    recording.side_band(14, b"", time=3 * 10 ** 9, misc=3 << 13)
    recording.side_band(2, struct.pack("<QQ", 1, 7), time=4 * 10 ** 9, misc=0)
    recording.side_band(EXIT, struct.pack("<IIIIQ", CHILD, PID, CHILD, PID, 0), time=5 * 10 ** 9, tid=CHILD, misc=0)
    return recording


@pytest.mark.parametrize("kind, expected", [
    ("task", [f"{PID} U         0.000000: PERF_RECORD_COMM: app:{PID}/{PID}",
              f"{PID}           2.000000: PERF_RECORD_FORK({CHILD}:{CHILD}):({PID}:{PID})",
              f"{CHILD}           5.000000: PERF_RECORD_EXIT({CHILD}:{CHILD}):({PID}:{PID})"]),
    ("mmap", [f"{PID} U         0.000000: PERF_RECORD_MMAP2 {PID}/{PID}: [0x10000(0x100000) @ 0x10000 00:00 0 0]: "
              "r-xp //anon"]),
    ("switch", [f"{PID} Sp        3.000000: PERF_RECORD_SWITCH OUT preempt"]),
    ("lost", [f"{PID}           4.000000: PERF_RECORD_LOST lost 7"]),
])
def test_each_kind_of_record_is_shown_alone(kind, expected):
    with_side_band().write()
    shown = lines("-F", "tid,misc,time", f"--show-{kind}-events")
    assert [line for line in shown if "PERF_RECORD" in line] == expected
    assert len(shown) == len(expected) + 3


def test_times_frames_and_addresses_are_narrowed():
    small().write()
    assert lines("-F", "time", "--reltime") == ["0.000000:", "0.001000:", "0.002000:"]
    assert lines("-F", "time", "--deltatime") == ["0.000000:", "0.001000:", "0.001000:"]
    assert "Choose one" in ferv("script", "--reltime", "--deltatime", status=2).stderr
    assert script("-F", "sym", "--stop-bt", "a").split() == ["hot", "a", "hot", "a", "b;c", "main"]
    assert lines("-GF", "sym", "-S", hex(BASE + 0x10)) == ["hot", "hot"]
    assert lines("-GF", "sym", "-S", hex(BASE + 0x11), "--addr-range", "0x1000") == ["b;c"]


def two_events():
    recording = Recording(events=["cpu-clock", Event("cycles", 0, 0), "page-faults"])
    for event in [0, 1, 0, 2, 0, 1, 0]:
        recording.sample("main", event=event, period=len(recording.records))
    recording.write()


def test_events_have_their_own_fields_files_and_switches():
    two_events()
    assert lines("-F", "hw:period", "-F", "sw:") == ["3", "7"]
    assert "The types are" in ferv("script", "-F", "soft:ip", status=2).stderr
    assert "annotate" in ferv("script", "-F", "+brstackinsn", status=2).stderr
    switching = ["-F", "period", "--switch-on", "cycles", "--switch-off", "page-faults"]
    assert lines(*switching) == ["4", "8"]
    assert lines(*switching, "--show-on-off-events") == ["3", "4", "5", "7", "8"]
    assert "perf.data.cycles.dump (2 samples)" in script("-F", "period", "--per-event-dump")
    assert pathlib.Path("perf.data.cpu-clock.dump").read_text().split() == ["2", "4", "6", "8"]
    said = run(as_perf(), "script", "-F", "addr", status=1).stderr
    assert "event do not have ADDR attribute set. Cannot print 'addr' field." in said


def test_names_and_instructions_come_from_a_vmlinux():
    need("gcc")
    if os.uname().machine == "x86_64":
        code, size, shown = "nop; mov %rdi, %rax", 3, "48 89 f8"
    else:
        code, size, shown = "nop; mov x0, x1", 4, "e0 03 01 aa"
    pathlib.Path("k.s").write_text(f".globl _stext\n_stext: nop\n.type work, %function\nwork: {code}\n"
                                   ".size work, .-work\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0xffffffff81000000,-e,_stext", "k.s", "-o", "vmlinux")
    start, nop = 0xffffffff9a000000, 1 if size == 3 else 4
    recording = Recording(arch=os.uname().machine)
    recording.side_band(1, struct.pack("<iIQQQ", -1, 0, start, 4096, start) + padded("[kernel.kallsyms]_stext"), misc=1)
    recording.sample_at(start + 2 * nop, misc=1)
    recording.write()
    assert lines("-GF", "sym") == ["[unknown]"]
    assert lines("-GF", "sym,symoff,dso,insnlen,insn", "-k", "vmlinux", "--show-kernel-path") == [
        f"work+{nop:#x} (vmlinux) ilen: {size} insn: {shown}"]


def test_stackcollapse():
    recording = small()
    recording.comm("two words", tid=CHILD)
    recording.sample_at(1 << 63, [KERNEL_MARK, 1 << 63, USER_MARK, recording.address("main")], tid=CHILD, misc=1)
    recording.write()
    assert lines("report", "stackcollapse") == ["app;main;a;hot 2", "app;main;b:c 1", "two_words;main;[unknown] 1"]
    assert lines("report", "stackcollapse", "--", "--include-pid", "--include-tid", "--kernel")[-1] == (
        f"two_words-{PID}/{CHILD};main;[unknown]_[k] 1")
    assert lines("report", "stackcollapse", "--no-comm", "-S", "hot") == ["main;a;hot 2"]


def test_flame_graphs_and_other_scripts():
    recording = small()
    recording.sample("main </script>")
    recording.write()
    assert script("report", "flamegraph") == "dumping data to flamegraph.html\n"
    assert "<html" in pathlib.Path("flamegraph.html").read_text()
    tree = json.loads(script("report", "flamegraph", "-f", "json", "-o", "-"))
    main, = tree["c"][0]["c"]
    assert tree["c"][0]["n"] == f"app ({PID})"
    assert [(node["n"], node["v"]) for node in main["c"]] == [("a", 0), ("b;c", 1), ("</script>", 1)]
    pathlib.Path("base.html").write_text("/** @flamegraph_json **/")
    page = script("report", "flamegraph", "--template", "base.html", "-o", "-")
    assert json.loads(page) == tree and "</script" not in page
    script("report", "gecko", "--save-only", "g.json")
    assert json.loads(pathlib.Path("g.json").read_text())["threads"]
    assert re.findall(r"^  (\w+)", script("-l"), re.M) == ["flamegraph", "gecko", "stackcollapse"]
    assert "ferv trace -s" in ferv("script", "report", "syscall-counts", status=2).stderr


@pytest.mark.usefixtures("sampling")
def test_a_script_records_for_itself():
    result = ferv("script", "stackcollapse", "-g", build("chain.c"), 60, 3, status=3)
    assert "main;a;b;hot" in result.stdout and not os.listdir(".")


def test_dump_counts_and_tasks():
    with_side_band().write()
    counted = ferv("report", "--stats").stdout
    assert "           TOTAL events:         11\n" in counted and "  SAMPLE events:          3  (27.3%)\n" in counted
    assert counted.endswith("cpu-clock stats:\n          SAMPLE events:          3\n")
    dump = ferv("report", "-D").stdout
    assert dump.endswith(counted) and dump == ferv("annotate", "-D").stdout
    data = pathlib.Path("perf.data").read_bytes()
    places = re.findall(r"^(\w+)@pipe \[(\w+)\]: event: (\d+)", dump, re.M)
    assert len(places) == 11
    for offset, size, kind in places:
        assert struct.unpack_from("<I2xH", data, int(offset, 16)) == (int(kind), int(size, 16))
    assert f"... FP chain: nr:4\n.....  0: fffffffffffffe00\n.....  1: {BASE + 0x10:016x}\n" in dump
    assert "hot+0x10" in script("-D").split("PERF_RECORD_SAMPLE")[1]
    assert [line.split() for line in ferv("report", "--mmaps").stdout.splitlines()[2:]] == [
        [str(PID), str(PID), "-1", "|app"], ["10000-110000", "r-xp", "00010000", "0", "//anon"],
        [str(CHILD), str(CHILD), str(PID), "|", "app"], ["10000-110000", "r-xp", "00010000", "0", "//anon"]]


def test_records_of_any_content_are_dumped():
    recording, chance = Recording(), random.Random(1)
    for kind in [*range(1, 30), *range(68, 71), *range(72, 81), 82, 84, 200]:
        for size in [0, 8, 48, 200]:
            recording.raw(kind, chance.randbytes(size))
            recording.raw(kind, b"\xff" * size)
    for feature in range(3, 34):
        recording.raw(80, struct.pack("<Q", feature) + chance.choice([b"\xff" * 64, b"\2\0\0\0" * 16]))
    recording.write()
    assert "PERF_RECORD_TEXT_POKE" in ferv("script", "-D", *SHOW_ALL).stdout
    assert "swapper" in ferv("report", "--mmaps").stdout
    assert "missing features" in ferv("report", "--header-only", "-I").stdout


def test_data_convert():
    small().write()
    ferv("data", "convert", "--to-json", "o.json")
    converted = json.loads(pathlib.Path("o.json").read_text())
    assert converted["linux-perf-json-version"] == 1 and len(converted["samples"]) == 3
    assert converted["samples"][2] == {"timestamp": 1003000000, "pid": PID, "tid": PID, "cpu": 0, "comm": "app",
                                       "callchain": [{"ip": "0x10310"}, {"ip": "0x10210"}]}
    ferv("data", "convert", "--to-json", "last.json", "--time", "1.0025,")
    assert json.loads(pathlib.Path("last.json").read_text())["samples"] == converted["samples"][2:]
    assert "Add -f" in ferv("data", "convert", "--to-json", "o.json", status=1).stderr
    assert "recording" in ferv("data", "convert", "-f", "--to-json", "perf.data", status=None).stderr
    assert len(lines("-F", "time")) == 3


def test_fields_under_perfs_name():
    small().write()
    words = ["script", "--symfs", ".", "-F", "time", "-F", "comm,sym"]
    assert run(as_perf(), *words).stdout.split() == ["app"] * 3
    assert ferv(*words).stdout.split()[:3] == ["app", "1.001000:", "hot"]


@pytest.mark.usefixtures("sampling")
def test_under_perfs_name_a_line_has_a_cpu_only_if_perfs_would():
    def has_cpu(program, *words):
        return bool(re.search(r"\d \[\d+\] ", run(program, "script", *words).stdout))

    link, command = as_perf(), ["-e", "cpu-clock", build("chain.c"), 50]
    run(link, "record", *command)
    assert not has_cpu(link) and has_cpu(link, "-F", "+cpu") and has_cpu(ferv_path())
    run(link, "record", "--sample-cpu", *command)
    assert has_cpu(link)


def feed(process, data):
    process.stdin.buffer.write(data)
    process.stdin.flush()


def test_a_pipe_is_printed_before_it_ends():
    recording = Recording()
    for name in ["first", "second", "third", "fourth"]:
        recording.sample(name)
        recording.raw(ROUND, b"")
    recording.write()
    data = pathlib.Path("perf.data").read_bytes()
    with started("timeout", "60", ferv_path(), "script", "--symfs", ".", "-GF", "sym", "-i", "-") as reader:
        feed(reader, data[:-110])  # into the third sample
        assert reader.stdout.readline() == " first\n"
        feed(reader, data[-110:])
        assert [reader.stdout.readline(), reader.stdout.readline()] == [" second\n", " third\n"]
        reader.stdin.close()
        assert (reader.stdout.read(), reader.stderr.read(), reader.wait()) == (" fourth\n", "", 0)


def after_last_round(data):
    at = end = 16
    while at < len(data):
        kind, size = struct.unpack_from("<I2xH", data, at)
        at += size
        end = at if kind == ROUND else end
    return end


@pytest.mark.usefixtures("sampling")
def test_a_live_pipe_is_named_from_the_files_or_else_from_its_end():
    shutil.copy(build("chain.c"), "app")
    data = ferv("record", "-gz", "-o", "-", "./app", 700, text=False).stdout
    words = [ferv_path(), "script", "--no-inline", "-F", "sym", "-S", "hot", "-i", "-"]
    whole = run(*words, input=data, text=False).stdout.decode()
    for has_file in [True, False]:
        with started("timeout", "60", *words) as reader:
            feed(reader, data[:after_last_round(data)])
            if has_file:
                start = reader.stdout.readline() + reader.stdout.readline()
                assert start.split() == ["hot"]
                os.unlink("app")
            else:
                start = ""
                assert "shown when the input ends" in reader.stderr.readline()
            with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=reader.stdin) as writer:
                reader.stdin.close()
                writer.stdin.write(data[after_last_round(data):])
                writer.stdin.close()
                assert start + reader.stdout.read() == whole


def test_standard_input_is_read_only_if_it_brings_a_recording():
    small().write("piped.data")
    two_events()
    words = f"{ferv_path()} script -F time"
    pathlib.Path("recorder").write_text("sleep 0.1; cat piped.data")
    assert len(run("sh", "-c", f"sh recorder record -o - | (timeout 60 {words}; true)").stdout.split()) == 3
    after_text = run("sh", "-c", f"echo some other text | ({words}; cat)").stdout.split()
    assert after_text[7:] == ["some", "other", "text"]
    os.mkfifo("done")
    silent = run("sh", "-c", f"cat done | (timeout 60 {words}; : > done)")
    assert len(silent.stdout.split()) == 7
    with started(*words.split()) as reader:  # its pipe stays open and silent
        assert len(reader.stdout.read().split()) == 7


def test_the_files_of_a_folder_are_merged():
    os.mkdir("perf.data")
    Recording().write("perf.data/data")
    count = 50000  # of each, so that it takes several rounds
    for part in range(3):
        recording = Recording()
        recording.records.clear()
        for i in range(count):
            recording.sample_at(BASE, time=10 ** 9 + 3 * (i ^ 1) + part)
        pathlib.Path(f"perf.data/data.{part}").write_bytes(b"".join(recording.records))
    pathlib.Path("perf.data/data.3").touch()
    ferv("inject", "-i", "perf.data", "-o", "one.data")
    for path in ["perf.data", "one.data"]:
        assert script("-i", path, "-F", "time", "--ns").split() == [f"1.{i:09}:" for i in range(3 * count)]
    os.truncate("perf.data/data.1", 100)
    assert "cut" in ferv("script", "-F", "time").stderr


def same_as_perf(*words, leaving_out="^$"):
    ours, theirs = ([line for line in run(program, *words).stdout.splitlines() if not re.search(leaving_out, line)]
                    for program in [as_perf(), "perf"])
    assert ours == theirs and len(ours) > 3


@pytest.mark.parametrize("options", [[], ["--threads"], ["--threads", "-z"]], ids=" ".join)
def test_perfs_own_recordings_read_as_in_perf(options):
    need_perf_record()
    run("perf", "record", "-BNe", "cpu-clock:u", "--no-bpf-event", "--switch-events", "-o", "perf.data", *options,
        build("chain.c"), 30)
    same_as_perf("script", "-F", "comm,pid,tid,misc,time,ip", "--reltime", *SHOW_ALL, leaving_out="^$|KSYM|BPF|POKE")
    same_as_perf("report", "--stats")


@pytest.mark.parametrize("name", ["switch-namespaces", "hybrid", "lbr-small"])
def test_the_corpus_reads_as_in_perf(name):
    need("perf")
    path = corpus(name)
    same_as_perf("script", "-fi", path, "-F", "comm,pid,tid,misc,time,event", *SHOW_ALL)
    same_as_perf("report", "-fi", path, "--header-only", "-I")
    same_as_perf("report", "-fi", path, "-D", leaving_out="^$|^#|^: unhandled|SAMPLE events|stats:$")
