"""report --latency, --sort parallelism and --parallelism."""
import os
import re
import struct

import pytest

import perfdata
from harness import build, ferv, need_perf_record, report, rows, run
from perfdata import PID
from skips import require
from terminal import Terminal

HERE = ["--symfs", "."]
HAS_SWITCHES = 1 << 26
OUT, PREEMPTED = 1 << 13, 1 << 14
WORKERS = [PID + 1, PID + 2, PID + 3, PID + 4]


class Switched(perfdata.Recording):
    def __init__(self, cpu_wide=False, events=(("cpu-clock", 1, 0),)):
        super().__init__(events=[perfdata.Event(*event, flags=HAS_SWITCHES) for event in events])
        self.cpu_wide = cpu_wide

    def next_record(self, kind, body, tid, misc=0):
        self.time += 1000
        self.side_band(kind, body, self.time, tid, misc)

    def switch(self, tid, misc=0):
        """A whole CPU's records also have the idle thread's side of each switch."""
        if not self.cpu_wide:
            return self.next_record(14, b"", tid, misc)
        self.next_record(15, struct.pack("<II", 0, 0), tid, misc)
        self.next_record(15, struct.pack("<II", PID, tid), 0, 0 if misc else OUT)

    def task(self, kind, tid):
        self.next_record(kind, struct.pack("<IIIIQ", PID, PID, tid, PID, self.time + 1000), tid)

    def start(self, tid):
        self.task(7, tid)
        self.switch(tid)

    def exit(self, tid):
        self.task(4, tid)


def phases(**options):
    """Alone, parse takes 60 and its copy 20. Four threads then take 100 each in copy, and two take 20 each in merge."""
    data = Switched(**options)
    data.sample("main parse", period=60)
    data.sample("main parse copy", period=20)
    for tid in WORKERS:
        data.start(tid)
    data.switch(PID, OUT)
    for tid in WORKERS:
        data.sample("worker copy", period=100, tid=tid)
    data.exit(WORKERS[0])
    data.switch(WORKERS[1], OUT | PREEMPTED)
    for tid in WORKERS[2:]:
        data.sample("worker merge", period=20, tid=tid)
    return data


def table(keys, *options):
    return [tuple(row[key] for key in keys.split()) for row in rows(*HERE, *options)]


def lines(*options):
    return [" ".join(line.split()) for line in ferv("report", *HERE, *options).stdout.splitlines()]


@pytest.mark.parametrize("cpu_wide", [False, True])
def test_each_sample_is_divided_by_the_threads_then_running(cpu_wide):
    phases(cpu_wide=cpu_wide).write()
    assert table("symbol latency period", "--latency", "--no-children") == [
        ("copy", 60, 420), ("parse", 30, 60), ("merge", 10, 40)]
    event = report(*HERE, "--latency")["events"][0]
    assert (event["period"], event["latency_period"]) == (520, 200)


def test_what_ranks_the_rows():
    phases().write()
    levels = ["parallelism latency", "--no-children", "--sort"]
    assert table(*levels, "parallelism") == [(4, 50), (1, 40), (2, 10)]
    by_symbol = ["symbol parallelism", "--no-children", "--sort"]
    assert table(*by_symbol, "parallelism,sym")[2:] == [("merge", 2), ("copy", 1)]
    assert table(*by_symbol, "latency,parallelism,sym")[2:] == [("copy", 1), ("merge", 2)]
    data = phases()
    data.sample("worker merge", period=50, tid=WORKERS[2])
    data.write()
    assert table("symbol", "--no-children") == [("copy",), ("merge",), ("parse",)]
    assert table("symbol", "--no-children", "--latency") == [("copy",), ("parse",), ("merge",)]


@pytest.mark.parametrize("options, heading, row", [
    ("--latency --no-children -s sym", "Latency Overhead Symbol", "30.00% 11.54% [.] parse"),
    ("--no-children -s latency,sym", "Latency Overhead Symbol", "30.00% 11.54% [.] parse"),
    ("--latency -s sym", "Latency Children Latency Self Symbol", "40.00% 15.38% 30.00% 11.54% [.] parse"),
    ("--no-children -s parallelism", "Overhead Latency Parallelism", "15.38% 40.00% 1"),
    ("--parallelism 1 -s sym", "Children Latency Self Latency Symbol", "15.38% 40.00% 11.54% 30.00% [.] parse"),
    ("-s sym", "Children Self Symbol", "15.38% 11.54% [.] parse")])
def test_columns(options, heading, row):
    phases().write()
    assert {f"# {heading}", row, "# Event count (approx.): 520"} <= set(lines(*options.split()))


@pytest.mark.parametrize("options", ["--latency --children", "--sort latency_children,sym"])
def test_children(options):
    phases().write()
    found = table("symbol latency_children children", *options.split())
    assert found[:2] == [("copy", 60, 80.7692), ("worker", 60, 84.6154)]
    assert found[2:] == [("parse", 40, 15.3846), ("main", 40, 15.3846), ("merge", 10, 7.6923)]


def test_call_graphs_divide_latency():
    phases().write()
    options = ["--latency", "-S", "copy", "-q", "-g"]
    assert lines(*options, "folded,caller")[1:3] == ["50.00% worker;copy", "10.00% main;parse;copy"]
    assert lines(*options, "folded,caller,period")[1:3] == ["100 worker;copy", "20 main;parse;copy"]
    graph = rows(*HERE, "--latency", "-g")[0]["call_graph"]
    assert [(node["percent"], node["period"]) for node in graph if node["symbol"] == "worker"] == [(50, 100)]


def test_filter():
    phases().write()
    options = ["symbol latency", "--latency", "--no-children", "--parallelism"]
    assert table(*options, "1-2") == [("parse", 30), ("copy", 10), ("merge", 10)]
    assert table(*options, "2,4", "--percentage", "relative") == [("copy", 83.3333), ("merge", 16.6667)]
    assert "passes the filters" in ferv("report", "--parallelism", 3).stderr


def test_threads_that_are_not_shown_still_count():
    phases().write()
    assert table("parallelism period", "--sort", "parallelism", "--tid", WORKERS[2]) == [(4, 100), (2, 20)]
    assert table("parallelism period", "--sort", "parallelism", "--time", "1.003,") == [(4, 400), (2, 40)]


def test_threads_that_ran_before_the_recording_began():
    data = Switched()
    for tid in WORKERS[:2]:
        data.sample("early", tid=tid)
    data.switch(WORKERS[2], OUT)
    data.sample("late", tid=WORKERS[0])
    data.write()
    assert table("symbol parallelism latency", "--sort", "sym,parallelism") == [
        ("early", 3, 57.1429), ("late", 2, 42.8571)]


def test_a_sample_after_an_exit_does_not_revive_its_thread():
    data = Switched()
    data.start(WORKERS[0])
    data.exit(WORKERS[0])
    data.sample("dying", tid=WORKERS[0])
    data.sample("alone", period=2)
    data.write()
    assert table("symbol parallelism", "--sort", "sym,parallelism")[0] == ("alone", 1)


def test_no_level_is_above_the_number_of_cpus():
    data = phases()
    data.records.insert(0, struct.pack("<IHHQII", 80, 0, 24, 7, 3, 3))
    data.write()
    assert table("parallelism", "--sort", "parallelism") == [(3,), (1,), (2,)]


def test_waiting_is_left_out():
    data = phases(events=[("cycles", 0, 0), ("offcpu-time", 1, 10)])
    data.sample("main join", period=1000, event=1)
    data.write()
    assert [event["event"] for event in report(*HERE)["events"]] == ["cycles", "offcpu-time"]
    assert [event["latency_period"] for event in report(*HERE, "--latency")["events"]] == [200]
    assert "waiting has no latency" in ferv("report", "--latency", "-e", "offcpu-time", status=2).stderr


def test_browser():
    phases().write()
    terminal = Terminal()
    try:
        terminal.ferv("report", *HERE, "--latency", "--no-children", "--sort", "sym")
        terminal.press(see="Latency +Overhead +Symbol")
        terminal.press(see=r"^>\+ +60.00% +80.77% .* copy$")
        terminal.press("Enter", see="83.33% <- worker")
        terminal.leave("q")
    finally:
        terminal.close()


@pytest.mark.parametrize("option", ["--latency", "--sort=latency", "--sort=parallelism", "--parallelism=1"])
def test_a_recording_with_no_switches(option):
    perfdata.two_threads().write()
    assert "ferv record --latency" in ferv("report", option, status=1).stderr


@pytest.mark.parametrize("words, complaint", [
    ("report --latency --wall", "--wall has no latency"),
    ("report --sort parallelism --critical-path", "--critical-path has no latency"),
    ("report --parallelism 1 --summary", "--summary has no latency"),
    ("report --latency --binary app", "--binary has no latency"),
    ("report --sort latency_children --no-children", "does not go with"),
    ("report --parallelism 0-2", "from 1 up"),
    ("top --sort parallelism -p 4190000", "only a recording")])
def test_refusals(words, complaint):
    phases().write()
    assert complaint in ferv(*words.split(), status=2).stderr


@pytest.mark.parametrize("recorder", ["perf record -e cpu-clock --switch-events", "ferv record --latency",
                                      "ferv record --off-cpu", "ferv run"])
def test_a_serial_phase_and_then_a_parallel_one(sampling, recorder):
    """Other work can keep the two workers apart, so the bound comes from the program's own clock."""
    require(len(os.sched_getaffinity(0)) > 1, "a second CPU")
    tool, *words = recorder.split()
    words += ["-o", "perf.data", "--", build("causes/serial.c", "-g")]
    if tool == "perf":
        need_perf_record()
    result = run(tool, *words) if tool == "perf" else ferv(*words)
    elapsed = float(re.search(r'"transform_rows": *([\d.]+)', result.stdout + result.stderr)[1])
    found = rows("--no-children", "--sort", "sym,parallelism")

    def latency_per_period(symbol):
        own = [row for row in found if row["symbol"] == symbol]
        return sum(row["period"] / row["parallelism"] for row in own) / sum(row["period"] for row in own)

    assert latency_per_period("parse_input") > 0.98
    assert 0.45 < latency_per_period("transform_rows") < elapsed / (2 * 0.47) + 0.1
