"""One profile of all the kinds of core of a hybrid CPU, and the split on request. See docs/events.md."""
import collections
import contextlib
import gzip
import json
import os
import pathlib
import re
import shlex
import struct

import pytest

from harness import build, corpus, counts, ferv, pprof, report, samples, started, wait_for_exec
from perfdata import EXCLUDE_KERNEL, EXCLUDE_USER, PID, Event, Recording, padded
from servers import receiver
from stand_ins import ALDER_LAKE, BIG_LITTLE, cpus_of
from terminal import Terminal
from test_page import browse

HERE = ("--symfs", ".")
CORE, ATOM, LOW_POWER = 4 << 32, 7 << 32, 9 << 32
USUAL = [Event("cpu_atom/cycles/P", 0, ATOM), Event("cpu_core/cycles/P", 0, CORE)]
DATA_SOURCE, WEIGHT = 1 << 15, 1 << 14


def write_usual(events=USUAL, path="perf.data", small=0, big=1):
    """The small cores run at 2 GHz for 20 ms, and the big at 4 GHz for 80 ms: 1 cycle in 9, and 20% of the time."""
    recording = Recording(events=[*events, "page-faults"], functions=["main", "hot", "shared", "setup", "touch"])
    for stack in ["main setup"] * 10 + ["main shared"] * 10:
        recording.sample(stack, period=2 * 10 ** 6, event=small, cpu=1)
    for stack in ["main hot"] * 70 + ["main shared"] * 10:
        recording.sample(stack, period=4 * 10 ** 6, event=big)
    recording.sample("main touch", event=len(events))
    recording.write(path)


def tables(*options):
    """For each event, the samples of each function."""
    return [(event["event"], {row["symbol"]: row["samples"] for row in event["rows"]})
            for event in report(*HERE, "--no-children", *options)["events"]]


def folded(*options):
    return dict(line.rsplit(" ", 1) for line in ferv("export", *HERE, *options).stdout.splitlines())


ALL_CORES = {"hot": 70, "shared": 20, "setup": 10}
SMALL_CORES, BIG_CORES = {"shared": 10, "setup": 10}, {"hot": 70, "shared": 10}
FAULTS = ("page-faults", {"touch": 1})


@pytest.mark.parametrize("whole, events", [
    ("cycles:P", USUAL),
    ("cycles", [Event("cpu_core/cycles/", 0, CORE), Event("cpu_atom/cycles/", 0, ATOM)]),
    ("cycles:ppp", [Event("cpu_core/cycles:ppp/", 0, CORE, 3), Event("cpu_atom/cycles:ppp/", 0, ATOM, 3)]),
    ("cycles:Pu", [Event("cpu_atom/cycles:P/u", 0, ATOM, 3, EXCLUDE_KERNEL),
                   Event("cpu_core/cycles/Pu", 0, CORE, 3, EXCLUDE_KERNEL)]),
    ("cycles:p", [Event("cpu_atom/cycles/ppp", 0, ATOM, 3), Event("cpu_core/cycles/p", 0, CORE, 1)]),
    ("cpu-cycles", [Event("cpu_core/cpu-cycles/", 4, 0x3c), Event("cpu_atom/cycles,period=9/", 0, ATOM)]),
    ("cycles", [Event("armv8_pmuv3_0/cycles/", 8, 0x11), Event("armv8_pmuv3_1/cycles/", 9, 0x11)]),
    ("cycles", [Event("apple_icestorm_pmu/cycles/", 8, 2), Event("apple_firestorm_pmu/cycles/", 9, 2)]),
    ("cycles:P", [Event("cycles:P", 0, ATOM), Event("cycles:P", 0, CORE)]),
    ("cycles:HG", [Event(None, 0, ATOM), Event(None, 0, CORE)]),
    ("LLC-loads:HG", [Event(None, 3, ATOM | 2), Event(None, 3, CORE | 2)]),
    ("mem-loads/ldlat=30/P", [Event("cpu_atom/mem-loads,ldlat=30/P", 7, 0x5d0),
                              Event("cpu_core/mem-loads,ldlat=30/P", 4, 0x1cd)])])
def test_each_spelling_is_one_profile(whole, events):
    write_usual(events)
    assert tables() == [(whole, ALL_CORES), FAULTS]
    assert tables("-e", re.split("[:/]", whole)[0]) == [(whole, ALL_CORES)]
    apart = tables("--no-hybrid-merge")
    assert [table for _, table in apart] == [SMALL_CORES, BIG_CORES, FAULTS[1]]
    for name, table in apart:
        assert tables("-e", name) == [(name, table)]


@pytest.mark.parametrize("events", [
    [Event("cpu_atom/r1a/", 7, 0x1a), Event("cpu_core/r1a/", 4, 0x1a)],
    [Event("cpu_atom/event=0xd1,umask=1/", 7, 0x1d1), Event("cpu_core/event=0xd1,umask=1/", 4, 0x1d1)],
    [Event("cpu_atom/cycles/u", 0, ATOM, 0, EXCLUDE_KERNEL), Event("cpu_core/cycles/k", 0, CORE, 0, EXCLUDE_USER)],
    [Event("cpu_atom/cycles/", 0, ATOM), Event("cpu_core/instructions/", 0, CORE | 1)],
    [Event("cpu_core/cycles/", 0, CORE), Event("cpu_core/cycles/p", 0, CORE, 1)],
    [Event("cpu_atom/mem-loads,ldlat=3/", 7, 0x5d0), Event("cpu_core/mem-loads,ldlat=300/", 4, 0x1cd)],
    [Event("small", 0, ATOM), Event("big", 0, CORE)],
    [Event("uncore_imc_0/clockticks/", 13), Event("uncore_imc_1/clockticks/", 14)],
    [Event("arm_dsu_0/cycles/", 13, 0x11), Event("armv8_pmuv3_0/cycles/", 8, 0x11)]])
def test_events_that_only_look_alike_stay_apart(events):
    write_usual(events)
    assert tables() == [(events[0].name, SMALL_CORES), (events[1].name, BIG_CORES), FAULTS]
    assert "kind of core" not in ferv("report", *HERE).stdout


def test_several_events_in_groups_on_three_kinds_of_core():
    kinds = {"cpu_core": CORE, "cpu_atom": ATOM, "cpu_lowpower": LOW_POWER}
    recording = Recording(events=[Event("cpu_core/cycles/pp", 0, CORE, 2), *(
        Event(f"{pmu}/{name}/", 0, kind | config) for pmu, kind in kinds.items()
        for config, name in enumerate(["cycles", "instructions"]))])
    for event in range(6):  # the last has none
        recording.sample("f", period=10 ** event, event=event)
    recording.write()
    assert [(event["event"], event["period"], [(part["pmu"], part["period"]) for part in event.get("parts", [])])
            for event in report(*HERE)["events"]] == [
        ("cpu_core/cycles/pp", 1, []),
        ("cycles", 101010, [("cpu_lowpower", 100000), ("cpu_atom", 1000), ("cpu_core", 10)]),
        ("instructions", 10100, [("cpu_atom", 10000), ("cpu_core", 100), ("cpu_lowpower", 0)])]
    assert [name for name, _ in tables("-e", "instructions", "--no-hybrid-merge")] == [
        f"{pmu}/instructions/" for pmu in kinds]
    assert "no samples of that event" in ferv("report", "-e", "cpu_lowpower/instructions/").stderr


def test_the_table_of_pmus_names_the_kinds():
    recording = Recording(events=[Event("mem-stores", 7, 0x6d0), Event("mem-stores", 4, 0x2cd)])
    recording.raw(80, struct.pack("<QI", 16, 2) + b"".join(
        struct.pack("<II", kind, 16) + padded(name) for kind, name in [(4, "cpu_core"), (7, "cpu_atom")]))
    recording.sample("f", period=3)
    recording.sample("f", event=1)
    recording.write()
    assert "# By kind of core: 75.0% cpu_atom, 25.0% cpu_core\n" in ferv("report", *HERE).stdout
    assert tables("-e", "cpu_core/mem-stores/") == [("cpu_core/mem-stores/", {"f": 1})]


def test_shares_are_of_cycles_and_the_summary_divides_the_time():
    write_usual()
    event = report(*HERE, "--no-children", "--sort", "symbol,pmu")["events"][0]
    assert {(row["symbol"], row["pmu"]): round(row["self"] * 3.6) for row in event["rows"]} == {
        ("hot", "cpu_core"): 280, ("shared", "cpu_core"): 40, ("shared", "cpu_atom"): 20, ("setup", "cpu_atom"): 20}
    assert event["parts"] == [
        {"event": "cpu_core/cycles/P", "pmu": "cpu_core", "samples": 80, "period": 320 * 10 ** 6, "percent": 88.8889},
        {"event": "cpu_atom/cycles/P", "pmu": "cpu_atom", "samples": 20, "period": 40 * 10 ** 6, "percent": 11.1111}]
    summary = report(*HERE, "--summary")
    assert (summary["event"], summary["samples"], summary["functions"][0]["symbol"]) == ("cycles:P", 100, "hot")
    assert [part["time_percent"] for part in summary["parts"]] == [80, 20]
    assert "CPU time by kind of core: 80.0% cpu_core, 20.0% cpu_atom\n" in ferv("report", "--summary", *HERE).stdout
    assert "neither -e nor" in ferv("report", "--summary", "--no-hybrid-merge", status=2).stderr


def test_time_is_not_divided_where_the_speeds_are_unknown():
    recording = Recording(events=USUAL)
    for number in range(40):  # it pauses between any two samples
        recording.sample("f", period=10 ** 6, event=number % 4 > 0, time=recording.time + 10 ** 8)
    recording.write()
    assert "cycles:P by kind of core: 75.0% cpu_core, 25.0% cpu_atom\n" in ferv("report", "--summary", *HERE).stdout
    assert [part["time_percent"] for part in report(*HERE, "--summary")["parts"]] == [None, None]


def test_a_part_is_named_with_or_without_its_modifiers():
    write_usual([Event("cpu_atom/cycles:P/", 0, ATOM), Event("cpu_core/cycles:P/", 0, CORE)])
    for name in ["cpu_atom/cycles/", "cpu_atom/cycles/P", "cpu_atom/cycles:P/", "cpu_atom/cpu-cycles/"]:
        assert tables("-e", name) == [("cpu_atom/cycles:P/", SMALL_CORES)]
        assert folded("-e", name, "--weight", "samples") == {"app;main;setup": "10", "app;main;shared": "10"}
    assert "It has cycles:P (cpu_atom/cycles:P/ and cpu_core/cycles:P/), page-faults." in ferv(
        "export", "-e", "cpu_atom/cycles/k", status=1).stderr


def test_every_export_has_all_cores():
    write_usual()
    assert folded() == folded("-e", "cycles") == {
        "app;main;hot": "280000000", "app;main;shared": "60000000", "app;main;setup": "20000000"}
    assert "hot (280" in ferv("export", *HERE, "--format", "svg").stdout
    profile, = json.loads(ferv("export", *HERE, "--format", "speedscope").stdout)["profiles"]
    assert sum(profile["weights"]) == 360 * 10 ** 6
    thread, = json.loads(ferv("export", *HERE, "--format", "firefox").stdout)["threads"]
    assert thread["samples"]["length"] == 100
    for options, names in [([], ["cycles:P"]), (["--no-hybrid-merge"], [event.name for event in USUAL])]:
        page = ferv("export", *HERE, "--format", "html", *options).stdout
        assert re.findall(r'"name": ?"([^"]*cycles[^"]*)"', page) == names
    assert "Name one kind of core" in ferv("export", "--no-hybrid-merge", status=2).stderr
    assert "of all kinds of core" in ferv("export", "--wall", "-e", "cpu_atom/cycles/", status=2).stderr
    ferv("export", *HERE, "-o", "out.pb.gz")
    assert re.search(r"Type: cycles(.|\n)* 77.78% .* hot\n", pprof("-top", "out.pb.gz"))


def test_script_evlist_and_the_header_keep_perfs_names():
    def script(*options):
        return collections.Counter(ferv("script", "-G", "-F", "event", *options).stdout.split())

    write_usual()
    names = [event.name for event in USUAL] + ["page-faults"]
    assert ferv("evlist").stdout.split() == names
    assert re.findall(r"name = ([^ ,]+)", ferv("report", "--header", *HERE).stdout) == names
    assert report(*HERE, "--header")["header"]["event_names"] == names
    assert script() == {"cpu_atom/cycles/P:": 20, "cpu_core/cycles/P:": 80, "page-faults:": 1}
    assert script("-e", "cycles") == {"cpu_atom/cycles/P:": 20, "cpu_core/cycles/P:": 80}
    assert script("-e", "cpu_atom/cycles/") == {"cpu_atom/cycles/P:": 20}


@pytest.mark.parametrize("events, small, big", [
    ([Event("cycles:ppp", 0, 0, 3)], 0, 0),
    ([Event("cpu_core/cycles:P/", 0, CORE), Event("cpu_atom/cycles:P/", 0, 10 << 32)], 1, 0),
    ([Event("armv8_cortex_a55/cycles/", 8, 0x11), Event("armv8_cortex_a76/cycles/", 9, 0x11)], 0, 1)])
def test_diff_against_other_machines(events, small, big):
    write_usual()
    write_usual(events, "other.data", small, big)
    for paths in [("perf.data", "other.data"), ("other.data", "perf.data")]:
        found = json.loads(ferv("diff", "--json", *HERE, *paths).stdout)["rows"]
        assert {row["symbol"]: (row["cost_before"], row["cost_after"]) for row in found} == {
            "hot": (280e6, 280e6), "shared": (60e6, 60e6), "setup": (20e6, 20e6)}


def test_diff_compares_a_part_only_with_its_like():
    write_usual()
    write_usual([Event("cpu_core/cycles:P/", 0, CORE), Event("cpu_atom/cycles:P/", 0, 10 << 32)], "other.data", 1, 0)
    found = json.loads(ferv("diff", "--json", *HERE, "-e", "cpu_atom/cycles/", "perf.data", "other.data").stdout)
    assert {row["symbol"] for row in found["rows"]} == {"shared", "setup"}
    for events in [[Event("cpu_core/cycles/", 0, CORE)], [Event("instructions", 0, 1)]]:
        write_usual(events, "other.data", 0, 0)
        assert "different events" in ferv("diff", *HERE, "perf.data", "other.data", status=1).stderr


def test_loads_of_both_kinds_are_one_table():
    recording = Recording(fields=WEIGHT | DATA_SOURCE, events=[
        Event("cpu_atom/mem-loads,ldlat=30/P", 7, 0x5d0), Event("cpu_core/mem-loads-aux/", 4, 0x8203),
        Event("cpu_core/mem-loads,ldlat=30/P", 4, 0x1cd)])
    for function, event, latency in [("walk", 0, 100), ("walk", 2, 200), ("scan", 2, 100)]:
        recording.raw(9, struct.pack("<QQIIQQQQQ", event + 1, recording.address(function), PID, PID, 10 ** 9, 0, 1,
                                     latency, 0))
    recording.write()

    def loads(*options):
        return json.loads(ferv("mem", "report", "--json", *HERE, *options).stdout)["events"]

    event, = loads()
    assert [(row["symbol"], row["percent"]) for row in event["functions"]] == [("walk", 75), ("scan", 25)]
    assert "By kind of core: 75.0% cpu_core, 25.0% cpu_atom\n" in ferv("mem", "report", *HERE).stdout
    assert [(row["pmu"], row["samples"]) for row in loads("-s", "pmu")[0]["rows"]] == [("cpu_core", 2), ("cpu_atom", 1)]
    assert [event["total_latency"] for event in loads("--no-hybrid-merge")] == [100, 300]
    assert [event["total_latency"] for event in loads("-e", "cpu_atom/mem-loads/")] == [100]


def test_perfs_recording_of_an_alder_lake():
    event, = report("-i", corpus("hybrid"))["events"]
    assert (event["event"], event["samples"]) == ("cycles:ppp", 7)
    assert [(part["event"], part["samples"]) for part in event["parts"]] == [
        ("cpu_core/cycles:ppp/", 7), ("cpu_atom/cycles:ppp/", 0)]


def test_the_browser_has_one_event_for_all_cores():
    write_usual()
    with contextlib.closing(Terminal()) as terminal:
        terminal.ferv("report", *HERE)
        terminal.press(see=r"100 samples of cycles:P \(88.9% cpu_core, 11.1% cpu_atom\)(.|\n)* 77.78% .* hot$")
        terminal.press("Tab", see="samples of page-faults")
        terminal.press("Tab", see="samples of cycles:P")
        terminal.leave("q")


@pytest.mark.unsanitized
@pytest.mark.slow
def test_the_page():
    write_usual()
    ferv("export", *HERE, "-o", "page.html")
    browse("hybrid")


def hopper(big_ms, small_ms, sleep_ms=0):
    big, small = (min(os.sched_getaffinity(0).intersection(cpus_of(kind))) for kind in ["big", "small"])
    return [build("hopper.c", "-g"), big, big_ms, small, small_ms, sleep_ms]


def own_percent_on_big(result):
    big, small = map(int, result.stdout.split())
    return pytest.approx(100 * big / (big + small), abs=8)


def percent_on_big(rows, column):
    cost = collections.Counter()
    for row in rows:
        cost[row["symbol"]] += row[column]
    return 100 * cost["on_big"] / (cost["on_big"] + cost["on_small"])


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("machine", [ALDER_LAKE, BIG_LITTLE], ids=str)
def test_run_and_annotate_see_both_kinds(machine):
    result = ferv("run", *hopper(300, 60), prefix=machine.prefix())
    summary = report("--summary")
    assert re.search(rf"CPU time by kind of core: [\d.]+% {machine.pmus[0].name}, [\d.]+% {machine.pmus[1].name}\n",
                     result.stderr)
    assert [function["symbol"] for function in summary["functions"][:2]] == ["on_big", "on_small"]
    assert summary["parts"][0]["time_percent"] == own_percent_on_big(result)
    assert "sink * 31" in ferv("annotate").stdout
    assert "sink * 37" in ferv("annotate", "-e", f"{machine.pmus[1].name}/cycles/").stdout


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("machine", [ALDER_LAKE, BIG_LITTLE], ids=str)
def test_counts_are_of_all_cores(machine):
    def count(*options):
        result = ferv("stat", "-j", "-e", "task-clock,cycles,instructions", *options, *hopper(150, 50),
                      prefix=machine.prefix())
        return counts(result.stderr), result

    found, result = count()
    big, small = (found[f"{pmu.name}/cycles/{modifier}"] for pmu in machine.pmus
                  for modifier in ["" if "cycles" in found else "u"])
    whole = found.get("cycles") or found["cycles:u"]
    assert whole == pytest.approx(big + small, abs=1)
    assert whole == pytest.approx(next(iter(found.values())) * 10 ** 6, rel=0.02)  # the stand-in runs at 1 GHz
    assert 100 * big / whole == own_percent_on_big(result)
    assert [name.split(":")[0] for name in count("--hybrid-merge")[0]] == ["task-clock", "cycles", "instructions"]


def halve_the_small_cores_speed():
    """Rewrites the periods of a recording's first event, and the count of cycles that goes with it."""
    data = bytearray(pathlib.Path("perf.data").read_bytes())
    at, size = struct.unpack_from("<QQ", data, 40)
    end = at + size
    while at < end:
        kind, _, size = struct.unpack_from("<IHH", data, at)
        if kind == 9 and struct.unpack_from("<Q", data, at + 8) == (1,):
            struct.pack_into("<Q", data, at + 48, struct.unpack_from("<Q", data, at + 48)[0] // 2)
        at += size
    # Its two names, five numbers, and the count.
    counter = re.search(rb"cpu_atom/cycles/\w*\0cycles\0(?:[\x80-\xff]*[\0-\x7f]){5}([\x80-\xff]*[\0-\x7f])", data)
    if counter:
        half = sum((byte & 127) << 7 * i for i, byte in enumerate(counter[1])) // 2
        last = len(counter[1]) - 1
        data[slice(*counter.span(1))] = bytes(half >> 7 * i & 127 | (i < last) << 7 for i in range(last + 1))
    pathlib.Path("perf.data").write_bytes(data)
    return bool(counter)


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("command, has_counters", [(["run"], True), (["record", "-g", "--off-cpu"], False)])
def test_wall_time_is_right_when_the_kinds_differ_in_speed(command, has_counters):
    result = ferv(*command, *hopper(250, 250, 50), prefix=ALDER_LAKE.prefix())
    cycles = percent_on_big(report()["events"][0]["rows"], "period")
    assert halve_the_small_cores_speed() == has_counters
    assert percent_on_big(report()["events"][0]["rows"], "period") == pytest.approx(
        100 * cycles / (cycles + (100 - cycles) / 2), abs=0.1)
    assert percent_on_big(report("--wall")["events"][0]["rows"], "period") == own_percent_on_big(result)
    exported = json.loads(ferv("export", "--wall", "--format", "speedscope").stdout)
    names, (profile,) = exported["shared"]["frames"], exported["profiles"]
    assert percent_on_big([{"symbol": names[stack[-1]]["name"], "time": weight} for stack, weight in zip(
        profile["samples"], profile["weights"]) if stack], "time") == own_percent_on_big(result)


@pytest.mark.usefixtures("sampling")
def test_wall_time_of_one_kind_warns():
    ferv("record", "--off-cpu", "-e", "cpu_core/cycles/", *hopper(30, 30), prefix=ALDER_LAKE.prefix())
    assert "was not sampled on other kinds of core" in ferv("report", "--wall").stderr


@pytest.mark.usefixtures("sampling")
def test_leader_sampling():
    ferv("record", "-g", "-e", "{cycles,instructions}:S", *hopper(100, 100), prefix=ALDER_LAKE.prefix())
    periods = collections.Counter()
    for sample in samples():
        periods[sample.event.split("/")[1]] += sample.period
    events = report()["events"]
    assert {event["event"].split(":")[0]: event["period"] for event in events} == periods
    assert [part["samples"] > 20 for event in events for part in event["parts"]] == [True] * 4


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("machine", [ALDER_LAKE, BIG_LITTLE], ids=str)
def test_an_event_that_is_given_a_name(machine):
    ferv("record", "-e", "cycles/name=mine/", *hopper(50, 50), prefix=machine.prefix())
    event, = report()["events"]
    assert event["event"].split(":")[0] == "mine"
    assert {part["pmu"] for part in event["parts"] if part["samples"] > 20} == {pmu.name for pmu in machine.pmus}


@pytest.fixture
def two_workers():
    """One process on each kind of core."""
    commands = [hopper(60000, 1), hopper(1, 60000)]
    with started(*commands[0]) as big, started(*commands[1]) as small:
        for process in (big, small):
            wait_for_exec(process, commands[0][0])
        yield f"{big.pid},{small.pid}"


@pytest.mark.usefixtures("sampling")
def test_top(two_workers):
    def last_update(*options):
        printed = ferv("top", "--json", "-p", two_workers, "--duration", 0.5, *options, prefix=ALDER_LAKE.prefix())
        return [(re.sub("[:/][Ppu]*$", "", event["event"]), {row["symbol"] for row in event["rows"]} & both)
                for event in json.loads(printed.stdout.splitlines()[-1])["events"]]

    both = {"on_big", "on_small"}
    assert last_update() == [("cycles", both)]
    assert last_update("--no-hybrid-merge") == [("cpu_atom/cycles", {"on_small"}), ("cpu_core/cycles", {"on_big"})]
    with contextlib.closing(Terminal()) as terminal:
        pathlib.Path("stand-in").write_text(shlex.join(ALDER_LAKE.prefix()) + ' "$@"\n')
        terminal.ferv("top", "-d", 0.1, "-p", two_workers, prefix="sh stand-in")
        terminal.press(see=r"samples of cycles\S* \([\d.]+% cpu_\w+, [\d.]+% cpu_(?=(.|\n)*on_big)(?=(.|\n)*on_small)")
        terminal.press("Tab", see="There is only one event")
        terminal.leave("q")


@pytest.mark.usefixtures("sampling")
def test_the_agents_windows_and_what_it_pushes(two_workers):
    with receiver() as (url, received):
        ferv("agent", "-e", "cycles", "-F", 499, "-p", two_workers, "--dir", "windows", "--push", url,
             "--duration", 0.8, prefix=ALDER_LAKE.prefix())
    event, = report("-i", "windows")["events"]
    assert {"on_big", "on_small"} <= {row["symbol"] for row in event["rows"]}
    pushed = [gzip.decompress(body) for _, _, body in received]
    assert any(b"on_big" in body and b"on_small" in body for body in pushed)
    assert not any(b"cpu_atom" in body or b"cpu_core" in body for body in pushed)
