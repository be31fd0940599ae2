"""Files that a target or a recording's author may have planted, and input past the limits."""
import os
import pathlib
import random
import signal
import struct
import subprocess

import pytest

import machine
from harness import build, compile_to, ferv, need, need_mounts, need_root, record, run, samples
from perfdata import PID, Recording
from skips import require

SECRET = "hunter2"
CAPPED = ["prlimit", f"--as={1 << 30}", "--cpu=20"]
SPIN_IN_JIT_CODE = ("import ctypes, mmap, platform, signal\n"
                    "code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, 7)\n"
                    "code.write(b'\\xeb\\xfe' if platform.machine() == 'x86_64' else b'\\0\\0\\0\\x14')\n"
                    "signal.setitimer(signal.ITIMER_PROF, 0.2)\n"
                    "ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()")


def write_map(name):
    """A file of that name, which gives it to every address."""
    pathlib.Path(name).write_text("".join(f"{start << 31:x} 80000000 {name}\n" for start in range(1 << 16)))


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("plant", ["mkfifo $map", "ln -s /dev/zero $map", f"ln -s $PWD/{SECRET} $map",
                                   "truncate -s 50G $map"])
def test_what_is_planted_as_a_perf_map(plant):
    write_map(SECRET)
    pid = record("sh", "-c", f'map=/tmp/perf-$$.map; echo $$; {plant}; touch -hc $map {SECRET}; exec "$@"', "sh",
                 "/usr/bin/python3", "-c", SPIN_IN_JIT_CODE, status=128 + signal.SIGPROF).stdout.strip()
    try:
        text = ferv("report").stdout
    finally:
        os.remove(f"/tmp/perf-{pid}.map")
    assert "JIT code with no name" in text and SECRET not in text


@pytest.mark.usefixtures("sampling")
def test_a_perf_map_may_belong_to_the_effective_user():
    need_root("to change the user")
    write_map("made_here")
    script = ("import os, shutil\nos.seteuid(65534)\nprint(os.getpid(), flush=True)\n"
              "shutil.copyfile('made_here', f'/tmp/perf-{os.getpid()}.map')\n")
    pid = record("/usr/bin/python3", "-c", script + SPIN_IN_JIT_CODE, status=128 + signal.SIGPROF).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map")
    assert "made_here" in ferv("report").stdout


@pytest.mark.parametrize("plant", ["mkfifo app", "ln -s /dev/zero app", "ln -s app app", "mkdir app"])
def test_what_is_planted_as_a_binary(plant):
    run("sh", "-c", plant)
    recording = Recording()
    recording.map(0x400000, os.path.abspath("app"))
    recording.sample_at(0x400010)
    recording.write()
    assert "have no name" in ferv("report", timeout=20).stderr


@pytest.mark.usefixtures("sampling")
def test_a_fifo_as_split_dwarf():
    program = compile_to("chain", "chain.c", "-g", "-gsplit-dwarf")
    dwo, = pathlib.Path().glob("*.dwo")
    dwo.unlink()
    os.mkfifo(dwo)
    assert ".dwo" in record(program, 100, timeout=30).stderr


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("name, is_shown", [("shadow", False), ("link.c", False), ("real.c", True)])
def test_only_source_code_is_shown(name, is_shown):
    for file in ["shadow", "real.c"]:
        pathlib.Path(file).write_text(SECRET + "\n")
    os.symlink("shadow", "link.c")
    run("gcc", "-g", "-xc", "-", "-o", "app",
        input=f'#include <time.h>\n#line 1 "{name}"\n'
              "int main(void) { while (clock() < 200000) for (volatile int i = 0; i < 1000000; i++); }")
    record("./app")
    summary, page = ferv("report", "--summary").stdout, ferv("export", "--format", "html").stdout
    assert f"{name}:1" in summary
    assert (SECRET in summary) == (SECRET in page) == is_shown


@pytest.mark.usefixtures("sampling")
def test_a_containers_source_is_not_taken_from_the_host():
    need_mounts()
    record("unshare", "-m", build("waits.c", "-g"), "cpu", 200)
    assert any(sample.user[:1] == ["compute"] for sample in samples())
    result = ferv("annotate", "compute")
    assert "another root" in result.stderr and "sink * 31" not in result.stdout
    assert "sink * 31" in ferv("annotate", "compute", "--prefix", "/").stdout


@pytest.mark.unsanitized
@pytest.mark.usefixtures("sampling")
def test_the_proc_of_another_pid_namespace_is_not_believed():
    require(machine.succeeds("unshare", "-pf", "--mount-proc", "true"), "pid namespaces")
    assert "another pid namespace" in ferv("record", "true", prefix=["unshare", "-pf"], status=1).stderr
    assert "task-clock" in ferv("stat", "true", prefix=["unshare", "-pf"]).stderr
    ferv("run", build("chain.c"), 100, prefix=["unshare", "-pf", "unshare", "--mount-proc"])
    assert "main;a;b;hot" in ferv("export").stdout


def test_escapes_never_reach_the_terminal():
    recording = Recording(events=["cpu\033[2J"], arch="x86_64")
    recording.comm("\033]0;x\007")
    recording.sample("main \033[31mred\u009b\u202e")
    recording.write()
    for words in [["report", "-g", "--header"], ["report", "--summary"], ["report", "--json"], ["script"], ["evlist"],
                  ["export"], ["diff", "perf.data", "perf.data"], ["annotate", "red"]]:
        result = ferv(*words, *["--symfs", "."] * (words != ["evlist"]), status=int(words[0] == "annotate"))
        assert "\\" in result.stdout + result.stderr
        assert not set("\033\007\u009b\u202e") & set(result.stdout + result.stderr), words


def compressed(recording, plain, times):
    need("zstd")
    packed = subprocess.run(["zstd", "-c"], input=plain, capture_output=True, check=True).stdout
    assert len(packed) < 60000
    for _ in range(times):
        recording.raw(81, packed)


def many_events(recording):
    recording.events = ["cpu-clock"] * 9000


def many_maps(recording):
    for i in range(140000):
        recording.map(0x10000000 + 0x2000 * i, "/lib")


def many_forks(recording):
    for i in range(20000):
        recording.map(0x10000000 + 0x2000 * i, "/lib")
    for child in range(1, 5000):
        recording.side_band(7, struct.pack("<IIIIQ", child, PID, child, PID, 0))


def bomb(recording):
    compressed(recording, (struct.pack("<IHH", 200, 0, 65528) + bytes(65520)) * 2000, 1000)


@pytest.mark.unsanitized
@pytest.mark.parametrize("spoil", [many_events, many_maps, many_forks, bomb])
@pytest.mark.slow
def test_past_a_limit(spoil):
    recording = Recording()
    spoil(recording)
    recording.sample("main")
    recording.write()
    assert "limit" in ferv("report", prefix=CAPPED, status=1).stderr


@pytest.mark.unsanitized
@pytest.mark.slow
def test_a_file_with_no_rounds_fits():
    recording = Recording()
    recording.sample("main")
    recording.comm("app")
    recording.raw(200, random.Random(1).randbytes(32000))
    compressed(recording, recording.records.pop() + recording.records.pop() * 1000000, 12)
    recording.write()
    assert "main" in ferv("report", "--symfs", ".", prefix=CAPPED).stdout


@pytest.mark.unsanitized
@pytest.mark.slow
def test_the_deepest_stack_fits():
    recording = Recording()
    recording.sample(" ".join(f"f{i % 3000}" for i in range(8000)))
    recording.write()
    for words in [["report", "-g"], ["report", "--children", "-g", "graph,50,caller"], ["script"],
                  *(["export", "--format", name] for name in ["folded", "svg", "html", "firefox", "speedscope"])]:
        assert "f1999" in ferv(*words, "--symfs", ".", prefix=CAPPED).stdout
