"""`ferv agent`: its folder, and its pushes to a receiver on loopback."""
import collections
import os
import pathlib
import re
import signal
import ssl
import threading
import time
import urllib.parse

import pytest

from harness import (CHAIN, assert_whole, build, compile_to, ferv, ferv_path, need, pprof, report, run, samples,
                     started, status_of, wait_for_exec, wait_until, within)
from pyroscope import CPU_SAMPLES, CPU_TIME, Pyroscope
from servers import receiver, refuser

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.threads]


@pytest.fixture
def busy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    program = build("chain.c")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        yield target.pid


def agent(pid, *options, duration=1, **more):
    return ferv("agent", "-p", pid, "--every", "250ms", "--duration", duration, *options, **more)


def windows():
    """The finished ones. That which is being written is hidden."""
    return sorted(pathlib.Path("windows").glob("[!.]*.data"))


@pytest.mark.timed
def test_windows_stand_alone_and_leave_no_gap():
    program = compile_to("chain", "chain.c")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        start = time.monotonic()
        agent(target.pid, "--dir", "windows", "-F", 500, duration=1.1)
        elapsed = time.monotonic() - start
    os.remove(program)
    each = [samples("-i", path) for path in windows()]
    assert len(each) >= 3 and all(each[:-1])
    whole = samples("-i", "windows", "--since", "10m")
    assert whole == sum(each, [])
    assert_whole(within(whole, "hot"), CHAIN)
    wall = report("-i", "windows", "--summary")["wall_seconds"]
    assert 1.09 < wall < elapsed  # it samples on while it closes a window, which may mean reading the kernel's symbols
    assert wall == pytest.approx((whole[-1].time - whole[0].time) / 1e9, abs=0.1)
    assert "hot" in ferv("annotate", "-i", "windows").stdout
    time.sleep(0.3)
    assert "longer --since" in ferv("report", "-i", "windows", "--since", "200ms", status=1).stderr
    need("perf")
    assert run("perf", "script", "-f", "-i", windows()[0]).stdout.count("cpu-clock:") == len(each[0])


def test_short_processes_keep_their_names():
    with started("sh", "-c", f"while :; do {build('chain.c')} 20; done") as target:
        wait_for_exec(target, "libc")
        agent(target.pid, "--dir", "windows", "-F", 500)
    assert_whole(within(samples("-i", "windows"), "hot"), CHAIN)


def with_bulky_dwarf(form):
    """300 KB of it, which all but the first form keep packed small or in another file."""
    names = ", ".join(f"{'long_' * 20}{number}" for number in range(3000))
    pathlib.Path("bulk.h").write_text(f"enum bulk {{ {names} }};")
    flags = ["-gdwarf-4", "-include", "bulk.h", "-fno-eliminate-unused-debug-types"]
    program = compile_to("chain", "chain.c", *flags, *(["-gsplit-dwarf"] if form in ("dwo", "dwp") else []))
    if form.startswith("zlib"):
        run("objcopy", f"--compress-debug-sections={form}", program)
    elif form == "dwz":
        need("dwz")
        run("dwz", "-m", "common.debug", program, compile_to("twin", "chain.c", *flags, "-DHOT=other"))
    elif form == "dwp":
        need("dwp")
        part, = pathlib.Path().glob("*.dwo")
        run("dwp", part, "-o", "chain.dwp")
        part.unlink()
    assert form == "plain" or program.stat().st_size < 64000
    return program


def inlined_share(folder):
    found = [sample.user for sample in samples("-i", folder, inline=True) if "hot" in sample.user]
    assert len(found) > 10
    return sum("inlined_step" in names for names in found) / len(found)


@pytest.mark.parametrize("form", ["plain", "zlib", "zlib-gnu", "dwz", "dwo", "dwp"])
def test_dwarf_that_does_not_fit_is_left_to_the_reader(form):
    program = with_bulky_dwarf(form)
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        refused, taken = (agent(target.pid, "--dir", size, "--max-dwarf", size, "-F", 500, duration=0.3).stderr
                          for size in ["100K", "1M"])
    assert refused.count("chain gets no source lines") == 1 and "missing" not in refused
    assert "chain gets no" not in taken
    run("cp", "-r", "100K", "both")
    run("cp", *pathlib.Path("1M").glob("ferv-*"), "both")
    assert inlined_share("100K") > 0.5 and inlined_share("both") > 0.5
    program.unlink()
    assert inlined_share("1M") > 0.5
    assert inlined_share("100K") == inlined_share("both") == 0


def test_large_dwarf_takes_no_memory_in_recording_or_in_pushing(monkeypatch):
    """The kernel is left out, as one chance sample there would add its names to only one of the two."""
    def peak_kib(megabytes):
        pathlib.Path("bulk.h").write_text(f'__asm__(".pushsection .debug_addr; .zero {megabytes} << 20; .popsection");')
        program = compile_to(f"chain{megabytes}", "chain.c", "-g", "-include", "bulk.h")
        with started(program, 100000) as target, receiver() as (url, received):
            wait_for_exec(target, program)
            with pushing(target.pid, url, "-e", "cpu-clock:u", "-F", 500) as process:
                wait_until(lambda: len(received) >= 2)
                return int(re.findall(r"VmHWM:\s+(\d+)", pathlib.Path(f"/proc/{process.pid}/status").read_text())[0])

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert peak_kib(100) < peak_kib(1) + 50000


def test_hot_code_is_annotated_alike_in_every_window():
    program = compile_to("chain", "chain.c", "-g")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        agent(target.pid, "--dir", "windows", "-F", 500, duration=0.6)
    program.unlink()
    first, second = (re.findall(r"chain\.c:\d+", ferv("annotate", "-i", path, "hot").stdout) for path in windows()[:2])
    assert first == second and len(set(first)) > 3


def test_only_its_own_oldest_files_go(busy):
    os.mkdir("windows")
    pathlib.Path("windows/notes.txt").write_text("x" * 100000)
    agent(busy, "--dir", "windows", duration=0.1)
    earlier = windows()
    agent(busy, "--dir", "windows", "--keep", "1")
    kept, = windows()
    assert kept > max(earlier) and os.path.exists("windows/notes.txt")


def test_one_agent_to_a_folder_and_a_kill_loses_no_window(busy):
    with started(ferv_path(), "agent", "-p", busy, "--dir", "windows", "--every", "200ms") as first:
        wait_until(lambda: len(windows()) > 2)
        finished = {path: path.read_bytes() for path in windows()}
        assert "another agent" in agent(busy, "--dir", "windows", status=1).stderr
        first.send_signal(signal.SIGKILL)
    agent(busy, "--dir", "windows", duration=0.1)
    assert {path: path.read_bytes() for path in finished} == finished
    assert report("-i", "windows")["events"][0]["rows"][0]["symbol"] == "hot"


def pushing(pid, url, *options):
    return started(ferv_path(), "agent", "-p", pid, "--every", "100ms", "--push", url, *options)


def stop(process):
    process.send_signal(signal.SIGTERM)
    return process.communicate()[1]


def test_push_gives_pprof(busy, monkeypatch):
    monkeypatch.setenv("FERV_PUSH_CREDENTIALS", "user:secret")
    with receiver() as (url, received), \
            pushing(busy, url, "--name", "shop", "--label", "env=a b", "--tenant", "t1", "-F", 500) as process:
        wait_until(lambda: len(received) >= 3)
        said = stop(process)
    assert f"pushed {len(received)}, dropped 0" in said and process.returncode == 0 and not os.listdir()
    path, headers, body = max(received, key=lambda request: len(request[2]))
    query = dict(urllib.parse.parse_qsl(path.removeprefix("/ingest?")))
    assert (query["name"], query["format"]) == ("shop{env=a b}", "pprof")
    assert time.time() - 60 < int(query["from"]) < int(query["until"])
    assert (headers["Authorization"], headers["X-Scope-OrgID"]) == ("Basic dXNlcjpzZWNyZXQ=", "t1")
    pathlib.Path("body").write_bytes(body)
    assert re.search(r"Type: cpu(.|\n)* hot\n", pprof("-top", "body"))


def test_every_event_of_every_window_arrives(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    pyroscope, program = Pyroscope(), build("chain.c")
    with started("sh", "-c", f"while :; do {program} 20; done") as target, receiver(pyroscope=pyroscope) as (url, _):
        wait_for_exec(target, "libc")
        agent(target.pid, "--push", url, "--dir", "windows", "-e", "page-faults:u,task-clock:u", "-F", 500)
    faults, clock = report("-i", "windows")["events"]
    assert {kind: sum(pyroscope.select(kind).values()) for kind in pyroscope.types()} == {
        CPU_TIME: clock["period"], CPU_SAMPLES: clock["samples"],
        "page_faults_u:page_faults_u:count:page_faults_u:count": faults["period"],
        "page_faults_u:samples:count:page_faults_u:count": faults["samples"]}


def test_a_failure_is_tried_again(busy):
    with receiver(lambda number: 503 if number == 1 else 200) as (url, received):
        said = agent(busy, "--push", url).stderr
    times = collections.Counter(body for _, _, body in received)
    assert times.pop(received[0][2]) == 2 and set(times.values()) <= {1} and "503" in said and "dropped 0" in said


def test_a_window_that_is_never_taken_blocks_no_other(busy):
    def answer(number):
        return 429 if received[number - 1][2] == received[0][2] else 200
    with receiver(answer) as (url, received), pushing(busy, url, "--dir", "windows") as process:
        wait_until(lambda: len({body for _, _, body in list(received)}) > 4)
        said = stop(process)
    lost, = re.findall(r"gave up (\S+): the server had not taken it", said)
    assert process.returncode == 0 and "429" in said and ", dropped 1\n" in said and os.path.exists(f"windows/{lost}")


def test_it_fails_if_nothing_arrived(busy):
    with receiver(lambda number: 401) as (url, received):
        said = agent(busy, "--push", url, status=1).stderr
    assert "401" in said and "no window reached" in said and said.count("the server refused it") == len(received)


def test_a_target_that_sleeps_is_no_failure():
    with started("sleep", "1000") as target, refuser() as address:
        wait_until(lambda: status_of(target.pid)[0] == "S")
        assert "pushed 0, dropped 0" in agent(target.pid, "--push", f"http://{address}", duration=0.3).stderr


def test_a_stuck_server_never_stalls_sampling(busy):
    is_over = threading.Event()
    with receiver(lambda number: is_over.wait() and 503) as (url, received), \
            pushing(busy, url, "--dir", "windows") as process:
        wait_until(lambda: received)
        before = len(windows())
        wait_until(lambda: len(windows()) > before + 3)
        said = stop(process)
        is_over.set()
    assert process.returncode == 1 and re.search(r"pushed 0, dropped [1-9]", said)


def test_tls_is_verified(busy):
    need("openssl")
    run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-keyout", "key", "-out", "certificate",
        "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("certificate", "key")
    pathlib.Path("token").write_text("abc\n")
    with receiver(tls=tls) as (url, received):
        assert "certificate" in agent(busy, "--push", url, duration=0.2, status=1).stderr and not received
        agent(busy, "--push", url, "--ca-file", "certificate", "--credentials", "token", duration=0.2)
        saved = pathlib.Path("certificate").read_bytes().replace(b"\n", b"\r\n")
        pathlib.Path("from-windows").write_bytes(b"\xef\xbb\xbf" + saved + b"\r\n")
        agent(busy, "--push", url, "--ca-file", "from-windows", duration=0.2)
        assert "cannot read none" in agent(busy, "--push", url, "--ca-file", "none", status=1).stderr
        assert "holds no certificate" in agent(busy, "--push", url, "--ca-file", "token", status=1).stderr
    assert received[0][1]["Authorization"] == "Bearer abc"


def test_what_is_refused(busy):
    assert "--dir" in agent(busy, status=2).stderr
    with refuser() as address:
        said = agent(busy, "--push", f"http://user:secret@{address}", status=2).stderr
    assert "credentials" in said and "secret" not in said
    agent(busy, "--push", "file:///tmp/x", status=2)
