"""Command lines and titles in recordings."""
import json
import pathlib
import signal
import struct

import pytest

import perfdata
from harness import (FOREVER, as_user, build, child_of, ferv, ferv_path, need, promptly, report, rows, run, started,
                     wait_for_cpu, wait_for_recording, wait_until)

everyone = pytest.mark.parametrize("prefix", [list, as_user], ids=["self", "user"])


def lines(*options):
    return {row["cmdline"] for row in rows("--sort", "cmdline", *options)}


def lines_in(symbol):
    return {row["cmdline"] for row in rows("--sort", "cmdline,symbol") if row["symbol"] == symbol}


def title_of(pid):
    return pathlib.Path(f"/proc/{pid}/cmdline").read_bytes().rstrip(b"\0")


@everyone
@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_the_jobs_of_make_are_told_apart(sampling, prefix, sampler):
    need("make")
    program, names = build("titles.c"), [f"{100 + i}" for i in range(6)]
    pathlib.Path("Makefile").write_text(f"all: {' '.join(names)}\n%:\n\t@true; {program} $@\nMakefile: ;\n")
    before, undo = promptly(prefix())
    ferv("record", "--sampler", sampler, "--", *undo, "make", "-j2", prefix=before)
    assert lines_in("main") - {"make", "make -j2"} == {f"{program} {name}" for name in names}


def test_a_program_never_gets_the_next_ones_arguments(sampling):
    """ferv is stopped meanwhile, so it finds the second shell when it hears of the first."""
    count = "i=0; while [ $i -lt 50000 ]; do i=$((i + 1)); done"
    pathlib.Path("first").write_text("read go; exec sh second\n")
    pathlib.Path("second").write_text(f"{count}; exec sh third\n")
    pathlib.Path("third").write_text("while :; do :; done\n")
    with started(ferv_path(), "record", "-e", "cpu-clock", "-F", 200, "--", "sh", "first") as recorder:
        wait_for_recording()
        shell = child_of(recorder)
        recorder.send_signal(signal.SIGSTOP)
        print(file=recorder.stdin, flush=True)
        wait_until(lambda: title_of(shell) == b"sh\0third")
        recorder.send_signal(signal.SIGCONT)
        wait_for_cpu(shell, 0.2)
        wait_until(lambda: "sh third" in lines())
        recorder.terminate()
        recorder.wait()
    assert lines() - {"sh first"} == {"sh", "sh third"}


@everyone
def test_titles(sampling, prefix):
    program = build("titles.c")
    ferv("record", "--", program, 600, "app: worker process", "app: db shop ###", prefix=prefix())
    assert lines_in("work_under") == {"app: worker process", "app: db shop ..."}
    assert lines_in("main") == {f"{program} 600 'app: worker process' 'app: db shop ###'"}


@everyone
def test_a_running_process_and_a_killed_recorder(sampling, prefix):
    with started(*prefix(), build("titles.c"), FOREVER, "app: pool www") as parent:
        worker = child_of(parent)
        wait_until(lambda: title_of(worker) == b"app: pool www")
        with started(*prefix(), ferv_path(), "record", "-z", "-p", worker):
            wait_for_recording()
            wait_until(lambda: any(event["rows"] for event in report(status=None)["events"]))
    assert lines() == {"app: pool www"}


def test_time_that_was_not_sampled_has_the_line_too(sampling):
    words = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1M", "count=20000"]
    ferv("record", "--", *words, prefix=as_user())
    unsampled = [row for row in rows("--sort", "cmdline,dso") if row["dso"] == "[not sampled]"]
    assert unsampled[0]["cmdline"] == " ".join(words)


def test_top(sampling):
    with started(build("titles.c"), FOREVER, "app: pool www") as parent:
        worker = child_of(parent)
        wait_until(lambda: title_of(worker) == b"app: pool www")
        shown = ferv("top", "-p", worker, "--sort", "cmdline", "-d", 0.5, "--duration", 1, "--json").stdout
    assert '"app: pool www"' in shown and '"titles"' not in shown


def test_each_window_of_an_agent_stands_alone(sampling):
    with started(build("titles.c"), FOREVER, "app: pool www") as parent:
        worker = child_of(parent)
        wait_until(lambda: title_of(worker) == b"app: pool www")
        ferv("agent", "-p", worker, "-F", 500, "--every", 0.4, "--duration", 1.3, "--dir", "windows")
        ferv("agent", "-p", worker, "-F", 500, "--duration", 0.5, "--dir", "discreet", "--no-cmdline")
    assert lines("-i", "discreet") == {"titles"}
    assert lines("-i", "windows") == lines("-i", sorted(pathlib.Path("windows").glob("*.data"))[1]) == {"app: pool www"}


def test_the_heap_has_them_in_its_last_samples_too():
    script = "a=$(seq 20000); kill -0 $$"
    ferv("heap", "--", "bash", "-c", script)
    peak, = [event for event in report("--sort", "cmdline")["events"] if event["event"] == "live-at-peak"]
    assert f"bash -c '{script}'" in {row["cmdline"] for row in peak["rows"]}


def test_hostile_and_long_arguments_stay_text(sampling):
    hostile = "\x1b]0;title\x07$(touch ran)\n\udcff"
    ferv("record", "--", "sh", "-c", "i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done", hostile,
         *["-Dfiller"] * 5000, "last.c")
    line = max(lines(), key=len)
    assert line.startswith("sh -c 'i=0;") and " ... " in line and line.endswith(" -Dfiller last.c")
    text = ferv("report", "--stdio", "--sort", "cmdline", "-t", "|").stdout
    assert r"'\x1b]0;title\x07$(touch ran)\x0a\xff'" in text and "\x1b" not in text
    short = ferv("report", "--stdio", "--sort", "cmdline,symbol").stdout
    assert " last.c " in short and max(map(len, short.splitlines())) < 400
    assert len(line) < 4200 and not pathlib.Path("ran").exists()


@everyone
@pytest.mark.parametrize("command", ["record", "run", "lock record", "heap"])
def test_no_cmdline_leaves_no_trace(sampling, prefix, command):
    words = ["-o", "perf.data", "--", build("titles.c"), 100, "app: hunter2"]
    ferv(*command.split(), *words, prefix=prefix())
    assert b"hunter2" in pathlib.Path("perf.data").read_bytes()
    ferv(*command.split(), "--no-cmdline", *words, prefix=prefix())
    assert b"hunter2" not in pathlib.Path("perf.data").read_bytes()
    assert json.loads(ferv("report", "-f", "--summary", "--json").stdout)["target"] == str(build("titles.c"))


def test_perf_passes_over_them(sampling):
    need("perf")
    ferv("record", "-e", "cpu-clock", "--", build("titles.c"), 100, "app: worker")
    result = run("perf", "script", "-f", "-F", "comm")
    assert len(result.stdout.split()) == report()["events"][0]["samples"] and not result.stderr
    assert b"app: worker\0" in pathlib.Path("perf.data").read_bytes()


def add_chunk(recording, body):
    piece = struct.pack("<QQHHIII", 0x76726566, 1, 2, 11, len(body), 0, len(body)) + body
    recording.raw(78, piece + bytes(-len(piece) % 8))


def number(value):
    return bytes([value & 127 | 128]) + number(value >> 7) if value > 127 else bytes([value])


def entry(time, text, pid=perfdata.PID):
    return number(pid) + number(time) + text + b"\0"


def test_a_sample_has_the_line_of_its_time_or_else_its_name():
    recording = perfdata.Recording()
    for time in [10, 20, 30, 40]:
        recording.sample("main", period=time, time=time)
    add_chunk(recording, entry(25, b"replaced") + entry(35, b"") + entry(5, b"stranger", pid=1))
    add_chunk(recording, entry(25, b"second") + entry(15, b"first"))
    recording.write()
    assert {row["cmdline"]: round(row["self"]) for row in rows("--sort", "cmdline")} == \
        {"app": 50, "first": 20, "second": 30}


@pytest.mark.parametrize("body", [entry(1, b"no end")[:-1], entry(1, b"x" * 4097), b"\xff" * 30],
                         ids=["cut", "long", "number"])
def test_a_damaged_chunk_is_a_warning(body):
    recording = perfdata.Recording()
    recording.sample("main")
    add_chunk(recording, body)
    recording.write()
    assert "is damaged" in ferv("report", "--stdio").stderr
    assert lines() == {"app"}
