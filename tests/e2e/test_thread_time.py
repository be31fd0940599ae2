"""A wait keeps its place in time: in --time, on the page, and in the intervals of the file."""
import base64
import collections
import gzip
import io
import json
import pathlib
import re
import statistics
import struct

import pytest

from harness import (LASTING_RING, ROOT, as_user, build, ferv, ferv_path, need, report, run, samples, started,
                     wait_until)

MS = 10 ** 6
RUNNING, RUNNABLE, BLOCKED = 1, 2, 3
FUTEX, JOIN, DESCRIPTOR, TIMER = 4, 5, 6, 8
WHO = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
records = pytest.mark.usefixtures("sampling")

Mark = collections.namedtuple("Mark", "time cpu slept")
Interval = collections.namedtuple("Interval", "tid state kind call object start end time turns is_inferred")


def record_phases(nap, *options, who=list):
    result = ferv("record", "--off-cpu", "-e", "cpu-clock", *LASTING_RING, *options, build("phases.c"), nap, 1000,
                  prefix=who())
    assert ", 0 lost" in result.stderr
    return [Mark(*map(int, line.split())) for line in result.stdout.splitlines()]


def ranges_of(marks, length, count):
    """Pairs of marks that are at least `length` apart, from all over the run."""
    pairs = [(first, last) for first in marks[::len(marks) // count]
             if (last := next((mark for mark in marks if mark.time >= first.time + length), None))]
    assert len(pairs) > count / 2
    return pairs


def between(start, end):
    return "--time", ",".join(f"{time // 10 ** 9}.{time % 10 ** 9:09}" for time in (start, end))


def waiting(*options):
    return report(*options)["events"][1]["period"]


def assert_fits(waited, first, last, slack=0):
    """It waited for at least as long as it slept, and for no more than the time in which it did not work."""
    length = last.time - first.time
    assert 0.9 * (last.slept - first.slept) - slack <= waited <= length
    assert waited <= 1.1 * (length - (last.cpu - first.cpu)) + 0.02 * length + slack


@records
@WHO
@pytest.mark.parametrize("nap", [2000, 100, 45000])
def test_waiting_is_right_in_any_range_of_20_ms(who, nap):
    for first, last in ranges_of(record_phases(nap, who=who), 20 * MS, 16):
        assert_fits(waiting(*between(first.time, last.time)), first, last)


@records
def test_waiting_keeps_its_place_under_ptrace():
    """Between two looks it knows only totals, so each end of a range is given the benefit of one."""
    marks = record_phases(2000, "--sampler", "ptrace")
    stored = intervals()
    assert statistics.median(each.end - each.start for each in stored if each.state == BLOCKED) < 20 * MS
    for first, last in ranges_of(marks, 100 * MS, 16):
        unsure = sum(min(each.time, each.end - each.start - each.time) for each in stored if each.state != RUNNING
                     for mark in (first, last) if each.start < mark.time < each.end)
        assert_fits(waiting(*between(first.time, last.time)), first, last, unsure)


@records
def test_a_range_within_one_wait_is_full_in_every_view():
    first, last = record_phases(900000)[:2]
    assert 899 * MS < last.slept < 900 * MS
    middle = (first.time + last.time) // 2
    [wait] = [each for each in intervals() if each.kind == TIMER and each.start < middle < each.end]
    start = (wait.start + wait.end) // 2
    span = between(start, start + 20 * MS)
    assert waiting(*span) == 20 * MS
    assert report("--wall", *span)["events"][0]["period"] == 20 * MS
    assert [(sample.time, sample.period) for sample in samples(*span)] == [(start + 20 * MS, 20 * MS)]
    assert ferv("export", "-e", "offcpu-time", *span).stdout.endswith(f"[blocked in clock_nanosleep] {20 * MS}\n")
    [thread] = json.loads(ferv("export", "-e", "offcpu-time", "--format", "firefox", *span).stdout)["threads"]
    times, weights = thread["samples"]["time"], thread["samples"]["weight"]
    assert sum(weights) == pytest.approx(20) and max(weights) <= 1 and times[-1] - times[0] >= 19


def unsigned(stream):
    value = shift = 0
    while True:
        [byte] = stream.read(1)
        value, shift = value | (byte & 127) << shift, shift + 7
        if byte < 128:
            return value


def signed(stream):
    start, value = stream.tell(), unsigned(stream)
    bits = 7 * (stream.tell() - start)
    return value - (value >> bits - 1 << bits)


def page_steps(event_name):
    """The page's span, and one event's weight in each of its steps."""
    page = ferv("export", "-f", "--format", "html").stdout
    facts, numbers = (re.search(f'<script id="{name}"[^>]*>(.*?)</script>', page, re.S)[1]
                      for name in ["facts", "numbers"])
    facts = json.loads(facts if facts.startswith("{") else gzip.decompress(base64.b64decode(facts)))
    stream = io.BytesIO(gzip.decompress(base64.b64decode(numbers)))
    for _ in range(2 * (unsigned(stream) - 1)):
        unsigned(stream)
    places, weights = [], [0] * facts["steps"]
    for _ in range(unsigned(stream)):
        places.append(places[-1] if unsigned(stream) else [unsigned(stream) for _ in range(4)])
    for event, _, step, _ in places:
        weights[step] += unsigned(stream) * (facts["events"][event]["name"] == event_name)
    return facts["span"], weights


@records
@WHO
def test_the_page_shows_waiting_where_it_was(who):
    marks = record_phases(2000, who=who)
    span, weights = page_steps("offcpu-time")
    step = span / len(weights)
    start = max(sample.time for sample in samples()) - span
    assert step < 20 * MS and max(weights) <= step + 1000 and sum(weights) == waiting()
    for first, last in ranges_of(marks, 200 * MS, 16):
        within = weights[round((first.time - start) / step):round((last.time - start) / step)]
        assert_fits(min(sum(within), last.time - first.time), first, last, step)


def chunks(kind, path):
    data = pathlib.Path(path).read_bytes()
    at, size = struct.unpack_from("<QQ", data, 40)
    end, body = at + size, b""
    while at < end:
        record_type, _, record_size = struct.unpack_from("<IHH", data, at)
        if record_type == 78 and data[at + 8:at + 12] == b"ferv":
            version, its_kind, total, offset, piece = struct.unpack_from("<HHIII", data, at + 24)
            body = body[:offset] + data[at + 40:at + 40 + piece]
            assert version == 2
            if its_kind == kind and len(body) == total:
                yield body
        at += record_size


def intervals(path="perf.data"):
    """Read by what docs/file-format.md says, and not by ferv."""
    found = []
    for body in chunks(5, path):
        stream = io.BytesIO(body)
        while stream.tell() < len(body):
            _, tid, end, state, kind, call, has_object, subject, count = (unsigned(stream) for _ in range(9))
            for _ in range(count):
                start = end + signed(stream)
                end = start + unsigned(stream)
                time, turns = end - start - unsigned(stream), unsigned(stream)
                signed(stream), signed(stream)
                found.append(Interval(tid, state, kind, call, subject if has_object else None, start, end, time,
                                      turns // 2, turns % 2))
    return found


@records
@pytest.mark.parametrize("options", [[], ["-z"], ["--sampler", "ptrace"]], ids=" ".join)
def test_intervals_fill_each_threads_life_and_have_causes(options):
    ferv("record", "--off-cpu", *options, build("waits.c", "-g"), "held", 600)
    by_thread = collections.defaultdict(list)
    for each in intervals():
        by_thread[each.tid].append(each)
    assert len(by_thread) == 6
    long_causes = []
    for life in by_thread.values():
        assert sum(each.time for each in life) == max(each.end for each in life) - min(each.start for each in life)
        assert RUNNING in {each.state for each in life}
        long_causes.append({(each.kind, each.object) for each in life if each.state == BLOCKED and each.time > 6 * MS})
    stored = sum(each.time for life in by_thread.values() for each in life if each.state != RUNNING)
    assert stored == waiting()
    threads = collections.Counter(cause for causes in long_causes for cause in causes)
    kinds = {kind for kind, _ in threads}
    assert {JOIN, TIMER} <= kinds and threads[DESCRIPTOR, 3] >= 1
    assert max(count for (kind, subject), count in threads.items() if kind == FUTEX and subject) in (2, 3)


@records
def test_samples_that_were_written_late_are_read_in_order():
    need("perf")
    script = f"{build('phases.c')} 300 3000 >/dev/null & {build('phases.c')} 3000 3000 >/dev/null; wait"
    ferv("record", "--off-cpu", "-e", "cpu-clock", "sh", "-c", script, prefix=as_user())
    times = [sample.time for sample in samples()]
    theirs = run("perf", "script", "-f", "--ns", "-G", "-F", "time")
    assert times == sorted(times) == [int(line.strip(" :").replace(".", "")) for line in theirs.stdout.splitlines()]
    assert "order" not in theirs.stderr


def test_under_ptrace_an_exec_by_another_thread_keeps_its_cpu_time(own):
    script = f"""if True:
        import os, threading, time
        while time.thread_time() < 0.5: pass
        threading.Thread(target=os.execv, args=["{build('chain.c')}", ["chain", "300"]]).start()"""
    ferv("record", "--off-cpu", "--sampler", "ptrace", "/usr/bin/python3", "-c", script)
    ran = sum(sample.period for sample in samples() if sample.comm == "chain" and sample.event != "offcpu-time")
    assert ran == own.about(300 * MS, 0.1)


def test_format_1_has_its_causes_and_owns_up_to_its_times():
    path = ROOT / "tests" / "data" / "format-1-waits.data"
    expected = json.loads(path.with_suffix(".json").read_text())
    summary = report("-i", path, "--summary")
    assert {key: summary[key] for key in expected["summary"]} == expected["summary"]
    locks = json.loads(ferv("lock", "report", "-fi", path, "--json").stdout)
    assert {key: locks[key] for key in expected["locks"]} == expected["locks"]
    longest = max(samples("-i", path), key=lambda sample: sample.period)
    found = report("-i", path, "--tid", longest.tid, "--percentage", "relative",
                   *between(longest.time - 30 * MS, longest.time - 10 * MS))
    assert found["events"][1]["period"] == 20 * MS
    assert any("but not their times" in warning for warning in found["warnings"])


def test_format_2_has_its_intervals():
    path = ROOT / "tests" / "data" / "format-2.data"
    waits = [each for each in intervals(path) if each.state != RUNNING]
    middle = sorted(each.end for each in waits)[len(waits) // 2]
    expected = sum(each.time * (min(each.end, middle) - each.start) // (each.end - each.start)
                   for each in waits if each.start < middle)
    found = report("-i", path, *between(0, middle))
    assert 0 < found["events"][1]["period"] == expected < waiting("-i", path) and not found["warnings"]


def test_every_window_of_an_agent_has_its_labels():
    """Most of these processes end before their first sample."""
    with started("sh", "-c", f"while :; do {build('chain.c')} 1; done") as shell:
        with started(ferv_path(), "agent", "--sampler=ptrace", "-p", shell.pid, "--every=300ms", "--dir=windows"):
            wait_until(lambda: len(list(pathlib.Path("windows").glob("ferv-*"))) >= 4)
    leaves = [{row["symbol"] for row in report("-i", window, "--no-children")["events"][0]["rows"]}
              for window in sorted(pathlib.Path("windows").glob("ferv-*"))]
    assert sum("[ran between samples]" in each for each in leaves) >= 2
    assert not any("[kernel code with no name]" in each for each in leaves)
