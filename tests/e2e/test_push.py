"""What reaches Pyroscope, from recordings whose right answers are known. test_agent.py has the live pushes."""
import collections
import gzip
import pathlib
import random
import re
import time

import pytest

from harness import build, ferv, need, report, run
from perfdata import PID, USER_MARK, Recording, two_threads
from pyroscope import BURST, CPU_SAMPLES, CPU_TIME, DEPTH, RATE, SAMPLES, Frame, Pprof, Pyroscope
from servers import receiver

PERIOD = 10**9 // 49


@pytest.fixture(autouse=True)
def no_proxy(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")


class PromptPyroscope(Pyroscope):
    """Its clock stands while it works. Else Python would be slow enough to pace any sender."""

    def __init__(self):
        self.lost = 0
        self.stopped = None
        super().__init__(lambda: (self.stopped or time.time()) - self.lost)

    def ingest(self, *request):
        self.stopped = time.time()
        answer = super().ingest(*request)
        self.lost, self.stopped = self.lost + time.time() - self.stopped, None
        return answer


def push(*options, answer=lambda number: 200, pyroscope=None, status=0):
    """Returns the server, with the requests that it got and what ferv said."""
    pyroscope = pyroscope or PromptPyroscope()
    with receiver(answer, pyroscope=pyroscope) as (url, pyroscope.requests):
        pyroscope.said = ferv("export", "--symfs", ".", "--push", url, *options, status=status).stderr
    assert status or (pyroscope.refusals, pyroscope.duplicates) == ([], 0)
    return pyroscope


def library_of(names):
    """Builds a function of two lines for each name. Returns each line, with some addresses in it."""
    need("gcc", "nm")
    text = '.file 1 "/src/tree.c"\n.text\n'
    for number, name in enumerate(names):
        lines = "".join(f".loc 1 {2 * number + line}\n" + "nop\n" * 4 for line in [1, 2])
        text += f".type {name},%function\n{name}:\n{lines}.size {name},.-{name}\n"
    pathlib.Path("tree.s").write_text(text)
    run("gcc", "-g", "-shared", "-nostdlib", "-Wl,-z,noexecstack", "tree.s", "-o", "tree.so")
    symbols = {words[3]: (int(words[0], 16), int(words[1], 16) // 2)
               for words in map(str.split, run("nm", "-S", "tree.so").stdout.splitlines()) if len(words) == 4}
    return [(Frame(name, "/src/tree.c", 2 * number + 1 + half),
             range(start + half * size + 1, start + (half + 1) * size))
            for number, name in enumerate(names) for start, size in [symbols[name]] for half in range(2)]


@pytest.mark.slow
def test_a_window_of_256_busy_cpus_arrives_whole():
    """Ten seconds at 49 Hz. Four stacks in five are new, and the fifth has the last one's lines at other addresses."""
    lines = library_of([f"function_{number}_of_a_service_{'x' * 50}" for number in range(4000)])
    recording, expected, chance = Recording(), collections.Counter(), random.Random(1)
    recording.map(0, "/tree.so", pathlib.Path("tree.so").stat().st_size)
    for cpu in range(256):
        recording.comm(f"worker-{cpu}", tid=PID + cpu)
        for number in range(490):
            if number % 5 != 4:
                stack = chance.choices(lines, k=20)
            chain = [addresses[number % 5 // 4] for _, addresses in stack]
            recording.sample_at(chain[0], [USER_MARK, *chain], PERIOD + number, tid=PID + cpu, cpu=cpu)
            expected[tuple(frame for frame, _ in stack)] += PERIOD + number
    recording.write()
    server = push(answer=lambda number: 503 if number == 3 else 200)
    assert server.select(CPU_TIME) == expected
    bodies = [body for _, _, body in server.requests]
    assert bodies.pop(2) == bodies[2] and len(set(bodies)) == len(bodies)
    parts = list(map(Pprof, bodies))
    assert sum(len(part.fields[2]) for part in parts) == len(expected) > 6 * SAMPLES
    assert sum(part.size for part in parts) > 4 * BURST


def wide_recording(names):
    """Each name calls each."""
    recording = Recording(functions=names)
    addresses = list(map(recording.address, names))
    for caller in addresses:
        for callee in addresses:
            recording.sample_at(callee, [USER_MARK, callee, caller], period=3)
    recording.write()
    return {f"{caller};{callee}": 3 for caller in names for callee in names}


def test_many_short_stacks_are_split():
    expected = wide_recording([f"f{number}" for number in range(130)])
    server = push()
    assert server.folded(CPU_TIME) == expected and len(server.requests) == 2


def test_a_part_that_is_lost_is_said():
    wide_recording([f"f{number}" for number in range(130)])
    server = push(answer=lambda number: 422 if number == 1 else 200, status=1)
    assert "gave up 1 of the 2 parts of perf.data" in server.said and "only part" in server.said
    assert len(server.select(CPU_TIME)) == 130 * 130 - SAMPLES


def test_long_names_are_split_and_stay_valid():
    """The last stack alone has 1.2 MB of names. The longest name passes the limit within a character."""
    recording, names = Recording(), [f"f{number:02}{'é' * 30000}" for number in range(40)]
    stacks = [*names[:20], " ".join(names[20:]), "a_" + "é" * 40000]
    for stack in stacks:
        recording.sample(stack)
    recording.write()
    assert push().folded(CPU_TIME) == {stack.replace(" ", ";"): 1 for stack in stacks[:-1] + ["a_" + "é" * 32766]}


def test_a_deep_stack_keeps_its_ends():
    recording = Recording()
    recording.sample(f"main {'again ' * 1500} hot")
    recording.sample(f"main {'again ' * (DEPTH - 2)} hot")
    recording.write()
    assert push().folded(CPU_TIME) == {f"main;{'again;' * 498}[cut];{'again;' * 499}hot": 1,
                                       f"main;{'again;' * (DEPTH - 2)}hot": 1}


def test_thousands_of_thread_names_do_not_use_up_the_series():
    recording = Recording()
    letters = str.maketrans("0123456789", "abcdefghij")
    names = [f"kworker/{number}:1" for number in range(3000)] + [str(i).translate(letters) for i in range(3000)]
    for tid, name in enumerate(names, PID + 1):
        recording.comm(name, tid=tid)
        recording.sample("main", tid=tid)
    recording.write()
    server = push()
    labels = server.label_values("comm")
    assert server.folded(CPU_SAMPLES) == {"main": 6000} and len(labels) == 401
    assert {"kworker/0:1", "kworker/*:*", "b", "[other]"} <= labels


def test_every_event_has_a_type_of_its_own():
    types = {"cpu-clock": "cpu", "page-faults": "page_faults", "cycles:u": "cycles_u", "cycles:k": "cycles_k",
             "cpu_core/cycles/P": "cpu_core_cycles_P", "sched:sched_switch": "sched_sched_switch", "r1a8": "r1a8",
             "cpu/event=0x3c,umask=1/": "cpu_event_0x3c_umask_1", "9p:9p_fid_ref": "event_9p_9p_fid_ref",
             "task-clock": "task_clock", "offcpu-time": "offcpu_time", "a:b_c": "a_b_c", "a_b:c": "a_b_c_2",
             "cpu": "cpu_2", "samples": "samples_2", "é": "event_", "x" * 3000: "x" * 200}
    recording = Recording(events=list(types))
    for number in range(len(types)):
        recording.sample("main", period=100 + number, event=number)
    recording.write()
    server = push()
    assert all(re.fullmatch(r"[a-zA-Z_][\w:]*", kind, re.ASCII) for kind in server.types())
    totals = {kind: server.folded(kind)["main"] for kind in server.types()}
    assert {kind.split(":")[1]: total for kind, total in totals.items() if total > 1} == {
        name: 100 + number for number, name in enumerate(types.values())}
    assert len(totals) == 2 * len(types) and totals[CPU_TIME] == 100


def test_one_event_and_the_filters():
    two_threads().write()
    assert push("-S", "hot").folded(CPU_TIME) == {"main;early;hot": 30 * 10**6, "main;late;hot": 10**7}
    server = push("-e", "page-faults")
    assert len(server.types()) == 2
    assert server.folded("page_faults:page_faults:count:page_faults:count") == {"main;faulty": 7}
    assert "no samples" in push("-S", "absent", status=1).said
    assert "--push cannot" in push("-o", "profile.svg", status=2).said


@pytest.mark.usefixtures("sampling")
def test_the_heap_and_wall_time_have_the_usual_types():
    ferv("heap", "-o", "perf.data", build("allocs.c", "-g"), 2, 100)
    server, names = push(), {"alloc-bytes": "alloc_space:bytes", "alloc-count": "alloc_objects:count",
                             "live-at-peak": "inuse_space_at_peak:bytes", "live-at-exit": "inuse_space:bytes"}
    assert {kind: sum(server.select(kind).values()) for kind in server.types()} == {
        f"memory:{names[event['event']]}:space:bytes": event["period"] for event in report()["events"]}
    ferv("record", "--off-cpu", "-e", "cpu-clock", "sh", "-c", f"{build('chain.c')} 30; sleep 0.1")
    running, waiting = (event["period"] for event in report()["events"])
    assert sum(push().select("process_cpu:offcpu_time:nanoseconds:offcpu_time:nanoseconds").values()) == waiting
    assert sum(push("--wall").select("wall:wall:nanoseconds:wall:nanoseconds").values()) == running + waiting


def labels(count):
    return [f"--label=k{number}=v" for number in range(count)]


def test_names_and_labels_at_their_limits():
    two_threads().write()
    server = push("--name", "a/b-c.d", "--label=k8s.pod=old", "--label=k8s_pod=é &%+", "--tenant", "a(b)",
                  f"--label={'k' * 1024}={'v' * 2048}", *labels(23))
    assert [server.label_values(key) for key in ["service_name", "k8s_pod", "comm"]] == [
        {"a/b-c.d"}, {"é &%+"}, {"app"}]
    assert push("--label", "service_name=shop").label_values("service_name") == {"shop"}


@pytest.mark.parametrize("options", [
    ["--name", "a b"], ["--name", "x" * 2049], ["--tenant", "a/b"], ["--tenant", ".."], ["--tenant", "x" * 151],
    *(["--label", label] for label in ["a-b=c", "1a=b", "=a", "a", "a= ", "a=b,c", "a=\udcff", "__a=b", "comm=a",
                                       "pyroscope_spy=a", f"{'k' * 1025}=v", f"k={'v' * 2049}"]), labels(26)],
    ids=lambda options: ascii(" ".join(options)[:20]))
def test_what_pyroscope_would_refuse_is_refused_first(options):
    two_threads().write()
    server = push(*options, status=2)
    assert options[0].split("=")[0] in server.said and not server.requests


@pytest.fixture(params=["file", "variable"])
def push_with(request, monkeypatch):
    def with_credentials(text, **more):
        pathlib.Path("secret").write_text(text, newline="")
        monkeypatch.setenv("FERV_PUSH_CREDENTIALS", text if request.param == "variable" else "not:this")
        return push(*["--credentials", "secret"] * (request.param == "file"), **more)
    two_threads().write()
    return with_credentials


@pytest.mark.parametrize("secret, header", [("user:a b", "Basic dXNlcjphIGI="), ("abc", "Bearer abc")])
def test_credentials_as_editors_save_them(push_with, secret, header):
    for form in ["{}", "{}\n", "{}\r\n", "\ufeff{}\r\n", "{}\n\n", "{} \n", "\r\n\t{}\t\r\n\r\n"]:
        assert push_with(form.format(secret)).requests[0][1]["Authorization"] == header


def test_credentials_that_are_refused(push_with):
    for text, fault in [("", "empty"), ("\ufeff \r\n", "empty"), ("hunter:2\nmore", "one line"),
                        ("Bearer hunter2", "character"), ("hunter:\x1b", "character")]:
        server = push_with(text, status=1)
        assert fault in server.said and "hunter" not in server.said and not server.requests


def test_credentials_in_utf16():
    two_threads().write()
    pathlib.Path("secret").write_text("user:secret\r\n", encoding="utf-16")
    assert "UTF-16" in push("--credentials", "secret", status=1).said


def test_the_servers_reason_is_passed_on():
    two_threads().write()
    assert "422 outside of ingestion window" in push(pyroscope=Pyroscope(lambda: time.time() + 3700), status=1).said


def test_the_stand_in_has_the_limits():
    """It is given plain exports, which are not made to fit."""
    def send(*options, padding=0):
        body = ferv("export", "--symfs", ".", "--format", "pprof", *options, text=False).stdout
        body += gzip.compress(b"\x32\xff\x7f".ljust(3 + 0x3fff, b"x") * (padding // 0x4000))  # more strings
        return server.ingest(f"/ingest?name=app&format=pprof&from={int(start)}", {}, body)[0]
    start = now = time.time()
    server = Pyroscope(lambda: now)
    two_threads().write()
    assert (send(), send(), server.duplicates, send("-e", "page-faults")) == (200, 200, 2, 422)
    assert [send(padding=BURST * 3 // 4) for _ in range(2)] == [200, 429]
    now += BURST / RATE
    assert (send(padding=BURST), send(padding=BURST * 3 // 4)) == (429, 200)
    now += 1
    wide_recording([f"f{number}" for number in range(130)])
    assert send() == 422 and "samples" in server.refusals[-1][1]
