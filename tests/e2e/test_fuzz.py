"""Runs each of tests/fuzz's targets, from seeds made here. FUZZ_SECONDS says for how long."""
import os
import pathlib
import random
import re
import struct
import subprocess

import pytest

import machine
import vms
from harness import FOREVER, PROGRAMS, ROOT, build, ferv, need, run, started, status_of, wait_for_cpu, wait_until
from interpreters import ALL, SYSTEM_PYTHON, script
from perfdata import two_threads
from skips import require
from ways import waiting

pytestmark = pytest.mark.fuzz
FUZZER = pathlib.Path(os.environ.get("FERV_FUZZER", ROOT / "build" / "clang" / "fuzz"))
GOCACHE = os.environ.get("GOCACHE", os.path.expanduser("~/.cache/go-build"))


def read(path):
    return pathlib.Path(path).read_bytes()


def recording():
    two_threads().write()
    yield from map(read, ["perf.data", *(ROOT / "tests" / "data").glob("*.data")])
    ferv("run", "--sampler", "ptrace", build("chain.c"), 20)
    yield read("perf.data")
    ferv("run", "--sampler", "ptrace", "-F", 200, SYSTEM_PYTHON.path, "-S", script("interpreted/work.py"), "split", 1)
    yield read("perf.data")
    if not machine.has_perf_events():
        return
    for words in [["record", "--off-cpu", "-e", "cpu-clock:u,faults:u", "-F", 200], ["record", "-z", "-g", "-F", 200],
                  ["mem", "record", "-e", "page-faults:u", "-c", 20]]:
        ferv(*words, build("chain.c"), 20)
        yield read("perf.data")
    ferv("run", "-F", 200, build("waits.c"), "held", 40)
    yield read("perf.data")
    if machine.perf_records():
        run("perf", "record", "-N", "-o", "perf.data", "--call-graph", "dwarf,256", "-F", 200, "-e", "cpu-clock:u",
            build("chain.c"), 20)
        yield read("perf.data")


def names():
    need("zstd")
    for whole in recording():
        for frame in re.finditer(re.escape(b"\x28\xb5\x2f\xfd"), whole):
            yield subprocess.run(["zstd", "-dcq"], input=whole[frame.start():], capture_output=True).stdout


def unwinder():
    """Words that point into the input, as code or as stack, and into the library."""
    chance, code = random.Random(1), read(build("chain.c"))[0x1000:0x1400]
    for i in range(200):
        words = [chance.choice([0x10000 + chance.randrange(1400), 0x1030000 + chance.randrange(0x100000)])
                 for _ in range(80)]
        yield struct.pack("<80Q", *words) + code + bytes(i % 2)


def kernel_walker():
    return unwinder()


def binary_of(pid):
    """The file that holds a process's interpreter, and how far it lies from its own addresses."""
    maps = re.findall(r"(?m)^(\w+)-.* (/.*)$", pathlib.Path(f"/proc/{pid}/maps").read_text())
    start, path = next((each for each in maps if re.search(r"/lib(python|php|ruby|jvm|node)[^/]*$", each[1])), maps[0])
    is_fixed = read(path)[16] == 2
    return path, 0 if is_fixed else int(start, 16)


def snapshot(binary, bias, pid, tid):
    wait_until(lambda: status_of(tid)[0] == "S")
    sp = int(pathlib.Path(f"/proc/{tid}/syscall").read_text().split()[-2], 16)
    pathlib.Path("situation").write_bytes(struct.pack("=3QI4B", bias, sp, 0, tid, 0, pid == tid, 1, 0))
    result = run(FUZZER, "-detect_leaks=0", "situation", text=False,
                 env={**os.environ, "FUZZ_TARGET": "snapshot", "FUZZ_INTERPRETERS": binary})
    assert pid != tid or int(re.search(rb"(\d+) frames", result.stderr)[1]) >= 6, binary
    return result.stdout


def interpreter():
    """What is read of each thread of each real interpreter."""
    require(machine.may_attach(), "Yama's leave to attach")
    binaries = []
    for each in ALL:
        need(each.path)
        with started(each.path, script(f"interpreted/varied.{each.suffix}")) as target:
            assert target.stdout.readline(), target.stderr.read()
            path, bias = binary_of(target.pid)
            for tid in map(int, os.listdir(f"/proc/{target.pid}/task")):
                seed = snapshot(path, bias, target.pid, tid)
                yield seed[:28] + bytes([len(binaries)]) + seed[29:]
        binaries.append(path)
    os.environ["FUZZ_INTERPRETERS"] = ":".join(binaries)


def vm():
    """What is read of threads that run in each tier, or wait for a lock."""
    require(machine.may_attach(), "Yama's leave to attach")
    binaries = []
    for each in vms.ALL:
        for words in [*(vms.split(each, *flags)(FOREVER) for flags in vms.TIERS[each.language].values()),
                      *([*vms.java(each), "Locks", kind, FOREVER] for kind in vms.LOCKS if each.language == "java")]:
            with waiting(*words) as target:
                print(file=target.stdin, flush=True)
                path, bias = binary_of(target.pid)
                busiest = vms.busiest_thread(target.pid)
                wait_for_cpu(busiest, 0.05)
                waiters = [path.parent.name for path in pathlib.Path(f"/proc/{target.pid}/task").glob("*/comm")
                           if "Locks" in words and "request" in path.read_text(errors="replace")]
                for tid in map(int, waiters[:1] or [busiest]):
                    pathlib.Path("situation").write_bytes(struct.pack("=Q2I", bias, tid, 0))
                    result = run(FUZZER, "-detect_leaks=0", "situation", text=False,
                                 env={**os.environ, "FUZZ_TARGET": "vm_snapshot", "FUZZ_VMS": path})
                    assert re.search(rb"\d+ frames", result.stderr), result.stderr
                    yield result.stdout[:12] + bytes([len(binaries)]) + result.stdout[13:]
        binaries.append(path)
    os.environ["FUZZ_VMS"] = ":".join(binaries)


def perf_map():
    yield b"0x7f0000001000 0x40 JS:*work app.js:1\n7f0000001020 100 later\r\n\n1 2\n"


def jitdump():
    def entry(kind, body):
        return struct.pack("<IIQ", kind, 16 + len(body), 5) + body

    yield (struct.pack("<6IQQ", 0x4a695444, 1, 40, 62, 0, 1, 0, 0)
           + entry(2, struct.pack("<QQQII", 4096, 1, 4096, 7, 0) + b"app.js\0")
           + entry(0, struct.pack("<II4Q", 1, 1, 4096, 4096, 4, 9) + b"work\0code")
           + entry(1, struct.pack("<II5Q", 1, 1, 8192, 4096, 8192, 4, 9)))


def gmon():
    os.environ["FUZZ_PROGRAM"] = str(build("circle.c", "-pg", "-fno-omit-frame-pointer", "-pie"))
    run(os.environ["FUZZ_PROGRAM"])
    yield read("gmon.out")


def go_table():
    """The start of each part of a real table."""
    need("go")
    run("go", "build", "-o", "chain", PROGRAMS / "chain.go", env={**os.environ, "GOCACHE": GOCACHE})
    run("objcopy", "-O", "binary", "--only-section=.gopclntab", "chain", "table")
    table = read("table")
    parts = [table[start:start + 1000] for start in struct.unpack_from("<5Q", table, 32)]
    details = struct.unpack_from("<I", parts[4], 4)[0]
    entries = struct.unpack_from("<42I", parts[4])
    parts[4] = (struct.pack("<42I", *(word - (details - 168) * (i % 2) for i, word in enumerate(entries)))
                + table[struct.unpack_from("<Q", table, 64)[0] + details:][:1500])
    head = table[:8] + struct.pack("<Q", 20) + table[16:32] + struct.pack("<5Q", *range(72, 5000, 1000))
    yield head + b"".join(parts)


def events():
    """On a small made-up machine, since each misspelt event is compared with all that there are."""
    cpu = "sys/bus/event_source/devices/cpu"
    for name, text in {f"{cpu}/type": "4", f"{cpu}/format/event": "config:0-7,32-35",
                       f"{cpu}/format/ldlat": "config1:0-15", f"{cpu}/events/mem-loads": "event=0xcd,ldlat=3",
                       f"{cpu}/events/mem-loads.scale": "0.5", "tracing/events/header_page": "",
                       "tracing/events/sched/sched_switch/id": "7"}.items():
        pathlib.Path(name).parent.mkdir(parents=True, exist_ok=True)
        pathlib.Path(name).write_text(text)
    yield from [b"cycles:ppp,r1a8:u", b"{cs,faults:k}:Su", b"cpu/event=0x3c,name='x',period=9/u", b"mem:0x40/8:w",
                b"cpu/mem-loads,ldlat=64/P", b"sched:*", b"probe:/bin/sh:a::b", b"L1-dcache-load-misses"]


@pytest.mark.parametrize("seeds", [recording, names, unwinder, kernel_walker, perf_map, jitdump, gmon, go_table,
                                   events, interpreter, vm], ids=lambda seeds: seeds.__name__)
def test_fuzz(seeds, monkeypatch):
    require(FUZZER.exists(), "the fuzzer, which the preset clang builds")
    libc = re.search(r"/\S+/libc\.so\S*", run("ldd", build("chain.c")).stdout)[0]
    monkeypatch.setenv("FUZZ_PROGRAM", libc)
    name, seconds = seeds.__name__, int(os.environ.get("FUZZ_SECONDS", 5))
    corpus = FUZZER.parent / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    os.mkdir("seeds")
    for number, seed in enumerate([*seeds(), *map(read, (ROOT / "tests" / "fuzz" / "found").glob(f"{name}-*"))]):
        pathlib.Path(f"seeds/{number}").write_bytes(seed)
    made_up = {"SYSFS_PATH": "sys", "TRACEFS_PATH": "tracing", "LIBPFM_FORCE_PMU": "ix86arch"}
    result = subprocess.run([FUZZER, f"-max_total_time={seconds}", "-timeout=60", "-close_fd_mask=2", "-seed=1",
                             "-len_control=100",  # the default, but for a fuzzer with a mutator of its own
                             f"-artifact_prefix={FUZZER.parent}/{name}-", corpus, "seeds"], capture_output=True,
                            text=True, errors="replace", env={**os.environ, "FUZZ_TARGET": name, **made_up})
    assert result.returncode == 0, result.stderr[-5000:]
    print(name, re.findall(r"#\d+\s+DONE.*", result.stderr)[-1])
    assert int(re.findall(r"cov: (\d+)", result.stderr)[-1]) > 50, "the seeds do not reach the parser"
