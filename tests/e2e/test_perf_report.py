"""perf's options of report, top and annotate, and its layouts through a link named perf."""
import collections
import json
import os
import re
import struct

import pytest

import perfdata
from harness import (PROGRAMS, as_perf, build, corpus, ferv, need, need_perf_record, recorded, run, started,
                     wait_for_exec)
from perfdata import PID
from terminal import Terminal

KERNEL = 1 << 63


@pytest.fixture
def data():
    """Its periods add up to 100, and its samples lie 100 ms apart from 1 s on."""
    made = perfdata.Recording(events=["cpu-clock", "page-faults"])
    made.comm("helper", tid=7)
    for number, (stack, period, tid) in enumerate([("main a hot", 40, PID), ("main b hot", 20, PID),
                                                   ("main a", 15, PID), ("start b hot", 12, 7)]):
        made.sample(stack, period=period, tid=tid, time=10 ** 9 + number * 10 ** 8)
    made.sample_at(KERNEL + 16, period=8, misc=1, time=14 * 10 ** 8)
    made.sample_at(0x7000, period=5, time=15 * 10 ** 8)
    made.sample("main hot", event=1, period=1, time=12 * 10 ** 8)
    made.sample("main touch", event=1, period=3, time=13 * 10 ** 8)
    made.write()
    return made


def report(*options, **more):
    return ferv("report", "--symfs", ".", *options, **more)


def lines(*options):
    """Of the first event's table, with single blanks."""
    text = report("-q", "-e", "cpu-clock", *options).stdout
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def table(*options):
    return json.loads(report("--json", *options).stdout)["events"][0]


def shares(*options, key="symbol", figure="self"):
    return {row[key]: row[figure] for row in table(*options)["rows"] if row[figure]}


def test_hierarchy(data):
    options = ["--hierarchy", "-s", "comm,sym", "--percent-limit", 10]
    assert report("-q", "-e", "cpu-clock", *options).stdout.splitlines()[:-1] == [
        "    88.00%     app", "       60.00%     [.] hot", "       15.00%     [.] a",
        "    12.00%     helper", "       12.00%     [.] hot"]
    assert [(row["depth"], row["self"], row.get("symbol")) for row in table(*options)["rows"]] == [
        (0, 88, None), (1, 60, "hot"), (1, 15, "a"), (0, 12, None), (1, 12, "hot")]


def test_fields_choose_the_columns_and_the_order(data):
    assert lines("-F", "sample,comm") == ["5 app", "1 helper"]
    assert lines("-F", "sym,period", "-S", "hot,a") == ["[.] a 15", "[.] hot 72"]
    assert lines("-F", "+period", "-s", "comm", "--no-children") == ["88.00% 88 app", "12.00% 12 helper"]
    assert lines("-F", "overhead_children,sym")[:2] == ["75.00% [.] main", "72.00% [.] hot"]
    assert lines("-s", "sym,overhead", "-S", "hot,a", "--no-children") == ["15.00% [.] a", "72.00% [.] hot"]
    assert lines("-s", "overhead,sym", "-S", "hot,a", "--no-children") == ["72.00% [.] hot", "15.00% [.] a"]
    assert lines("-s", "+tid", "-c", "helper", "--no-children")[0].endswith("[.] hot 7:helper")


def test_widths_and_modes(data):
    text = report("-q", "-e", "cpu-clock", "--no-children", "-s", "comm,tid", "-w", "10,4").stdout
    assert text.splitlines()[1] == "      12.00%  help        7:helper"
    assert lines("--show-cpu-utilization", "--no-children", "-s", "comm")[0] == "88.00% 8.00% 80.00% app"
    assert shares("--show-cpu-utilization", "-s", "comm", key="comm", figure="self_kernel") == {"app": 8}


def test_parents(data):
    assert shares("-s", "parent", "-p", "^[ab]$", key="parent") == {"a": 55, "b": 32, "[other]": 13}
    assert shares("-s", "parent", "-p", "^(a|main)$", key="parent") == {"a": 55, "main": 20, "[other]": 25}
    assert shares("-s", "parent", "-p", "^(a|main)$", "-G", key="parent") == {"main": 75, "[other]": 25}
    assert shares("-s", "sym", "-p", "^b$", "-x") == {"hot": 32}


def test_stacks_are_trimmed(data):
    assert shares("-s", "sym", "--ignore-callees", "^[ab]$", "-U") == {
        "a": pytest.approx(5500 / 87, abs=0.01), "b": pytest.approx(3200 / 87, abs=0.01)}
    assert shares("-s", "sym", "--max-stack", 2, "-S", "main,start,a", figure="children") == {"a": 55, "main": 15}
    assert shares("-s", "sym", "--symbol-filter", "ho") == {"hot": 72}


def test_graphs(data):
    hot = ["-s", "sym", "-S", "hot", "--no-children"]
    assert lines(*hot, "-G", "-g", "folded,0,period")[1:] == ["40 main;a;hot", "20 main;b;hot", "12 start;b;hot"]
    assert lines(*hot, "-G")[2] == "|--60.00%--main"
    assert lines(*hot, "-g", "graph,0,1")[1:] == ["|", "---hot", "|", "--40.00%--a", "main"]
    data.sample_at(data.address("hot") + 1, [perfdata.USER_MARK, data.address("hot") + 1], period=900)
    data.write()
    assert lines(*hot, "-g", "folded,10,address,count")[1:] == ["1 hot +17"]
    graph = table(*hot, "-g", "graph,0,address")["rows"][0]["call_graph"]
    assert [(node["place"], node["period"]) for node in graph if not node["depth"]] == [("+17", 900), ("+16", 72)]


def test_perfs_short_spellings(data):
    assert shares("ho", "-s", "Symb") == {"hot": 72}
    assert lines("-g", "fold,1,per") == lines("-g", "folded,1,percent")
    assert "---" not in run(as_perf(), "report", "--symfs", ".", "--no-call-graph").stdout
    assert lines("-H", "-s", "comm,dso") == lines("--hierarchy", "-s", "comm,dso")


def test_time(data):
    by_time = ["-F", "time,period", "--time-quantum", "200ms"]
    assert lines(*by_time) == ["1.000000 60", "1.200000 27", "1.400000 13"]
    assert lines(*by_time, "--ns")[0] == "1.000000000 60"
    assert shares(*by_time, key="time")[12 * 10 ** 8] == 27
    for percents, period in [("0%-40%", 60), ("40%-100%", 40), ("20%/2", 20), ("20%/1,20%/5", 53), ("20%", 40)]:
        assert table("--time", percents)["period"] == period
    assert len(ferv("script", "--symfs", ".", "-F", "tid", "--time", "80%-100%").stdout.split()) == 2


def test_groups(data):
    options = ["--group", "--no-children", "-s", "sym", "--percent-limit", 20]
    text = report(*options).stdout
    assert "of events 'cpu-clock, page-faults'" in text
    assert re.findall(r"(\S+)% +(\S+)% +\[.\] (\w+)", text) == [("72.00", "25.00", "hot"), ("0.00", "75.00", "touch")]
    rows = table(*options, "--group-sort-idx", 1)["rows"]
    assert [(row["symbol"], row["members"][0]["period"]) for row in rows] == [("touch", 3), ("hot", 1)]
    data.raw(80, struct.pack("<QII8sII", 17, 1, 8, b"{anon", 0, 2) + bytes(4))
    data.records.insert(0, data.records.pop())
    data.write()
    assert "'anon group { cpu-clock, page-faults }'" in run(as_perf(), "report").stdout
    assert report().stdout.count("# Samples:") == 2


def test_counts_of_threads(data):
    assert "record -s" in report("-T").stderr
    for tid, count in [(8, 5), (7, 30), (7, 4)]:
        data.side_band(8, struct.pack("<IIQ", PID, tid, count), tid=tid)
    data.write()
    assert report("-T").stdout.splitlines()[-3:] == [
        "#     PID  TID  cpu-clock", f"  {PID}    7         34", f"  {PID}    8          5"]
    assert json.loads(report("-T", "--json", "--tid", 8).stdout)["thread_counts"] == [
        {"pid": PID, "tid": 8, "event": "cpu-clock", "count": 5}]


def test_sockets(data):
    assert "which CPUs a socket has" in report("--socket-filter", 0, status=1).stderr
    data.raw(80, struct.pack("<QII", 7, 2, 2))
    data.raw(80, struct.pack("<Q6I", 13, 0, 0, 0, 0, 0, 1))
    data.records[:0] = [data.records.pop(-2), data.records.pop()]
    data.sample("main far", period=100, cpu=1)
    data.write()
    assert shares("--socket-filter", 1) == {"far": 50}
    header = json.loads(report("--json", "--header-only", "-I").stdout)["header"]
    assert [(seat["cpu"], seat["socket"]) for seat in header["topology"]] == [(0, 0), (1, 1)]


def test_colour(data):
    assert "\x1b[31m" in report("--stdio-color", "always").stdout
    assert "\x1b" not in report("--stdio-color", "auto").stdout


@pytest.mark.parametrize("options, reason", [
    (["--hierarchy", "-F", "sym"], "does not go with --fields"), (["--json", "-w", "5"], "JSON has no columns"),
    (["--summary", "--hierarchy"], "layout of its own"), (["-p", "("], "regular expression"),
    (["--time", "60%/2"], "up to 100%"), (["--time", "10%", "--time", "1,2"], "in every range"),
    (["-g", "graph,branch"], "branch records"), (["-s", "mem"], "ferv mem report"), (["-w", "x"], "a width"),
    (["--stats", "--json"], "none of --json"), (["a", "b"], "one function's name"), (["-s", "cgroup"], "lacks"),
    (["-F", "overhead_children", "--no-children"], "does not go with")])
def test_what_cannot_be_done_is_refused(data, options, reason):
    assert reason in report(*options, status=2).stderr


def test_the_browser_follows_an_option_or_gives_way_to_text(data):
    terminal = Terminal()
    try:
        terminal.ferv("report", "--symfs", ".", "-s", "sym", "--ignore-callees", "^a$", "--show-cpu-utilization")
        terminal.press(see=r"55.00% +55.00% +0.00% +55.00% +\[.\] a$")
        terminal.leave("q")
        terminal.ferv("report", "--symfs", ".", "--hierarchy", "-s", "comm,dso", "-e", "page-faults")
        terminal.press(see=r"(?s)Command / Shared Object.*^status=0$")
    finally:
        terminal.close()


def test_perfs_defaults(data):
    text = run(as_perf(), "report", "--symfs", ".", "-e", "cpu-clock", "-s", "pid,sym").stdout
    assert text.splitlines()[5:14] == [
        "# Samples: 6  of event 'cpu-clock'", "# Event count (approx.): 100", "#",
        "# Children      Self      Pid:Command  Symbol                        ",
        "# ........  ........  ...............  ..............................", "#",
        f"    75.00%     0.00%  {PID}:app      [.] main", "            |", "            ---main"]
    assert "  7:helper" in text


def squeezed(text):
    """Without what only advises, and without the widths of columns."""
    kept = [line for line in text.splitlines() if "Tip:" not in line and "--header" not in line]
    return [re.sub(r"\.{3,}", "...", " ".join(line.split())) for line in kept if line.strip("# ")]


def assert_same_as_perf(link, *words):
    theirs, ours = (squeezed(run(program, *words).stdout) for program in ("perf", link))
    assert len(theirs) > 1 and sorted(ours) == sorted(theirs), words


def test_tables_under_perfs_name_are_perfs():
    """Only the program's own names are compared: the two choose differently among a library's aliases."""
    need_perf_record()
    program = build("costly.c", "-g", "-fno-omit-frame-pointer")
    run("perf", "record", "-N", "-o", "perf.data", "-g", "-e", "cpu-clock:u", program, 150)
    own = ["--no-children", "-S", "divide,lesser", "--max-stack", 2]
    for options in [["-s", "dso", "-g", "none"], [*own, "-n", "-g", "folded,10,count"], [*own, "-g", "graph,10"],
                    [*own, "-g", "flat,10", "-s", "sym", "--show-cpu-utilization"],
                    ["--hierarchy", "-s", "comm,dso", "-g", "none"], ["-s", "pid", "-p", "^main$", "-x", "-g", "none"],
                    ["-F", "sample,dso", "-g", "none", "-t,", "--time", "0%-50%"],
                    ["-d", "costly", "--no-children", "-s", "comm,dso", "-g", "none", "-w", "12,3"]]:
        assert_same_as_perf(as_perf(), "report", "--stdio", *options)


def test_a_tracepoints_fields_are_keys():
    source = ["-f", "-i", corpus("tracepoint-sched-pipe"), "-e", "sched:sched_switch"]
    switches = re.findall(r"prev_state=(\S+) ==> next_comm=(.*) next_pid", ferv("script", *source).stdout)
    rows = json.loads(ferv("report", *source, "--json", "-s", "prev_state,next_comm").stdout)["events"][0]["rows"]
    assert len(set(switches)) > 1 and {(row["prev_state"], row["next_comm"]): row["samples"] for row in rows
                                       if row["samples"]} == collections.Counter(switches)
    assert "unknown sort key 'next_com'" in ferv("report", *source, "-s", "next_com", status=2).stderr


def test_groups_and_tracepoints_of_other_machines_under_perfs_name():
    need("perf")
    link = as_perf()
    assert_same_as_perf(link, "report", "-f", "-i", corpus("group"), "-n", "-s", "comm,dso")
    text = run(link, "report", "-f", "-i", corpus("tracepoint-sched-pipe"), "-g", "none").stdout
    assert "Trace output" in text and re.search(r"%  prev_comm=.* ==> next_comm=", text)


def test_cpp_names_have_no_parameters_under_perfs_name():
    made = perfdata.Recording()
    made.sample("_ZN1n1fEiPKc")
    made.write()
    assert "n::f(int, char const*)\n" in report().stdout
    for command in "report", "script":
        assert re.search(r"n::f[\n+]", run(as_perf(), command, "--symfs", ".").stdout)


def test_a_recorded_group_is_one_to_perf(sampling):
    need_perf_record()
    ferv("record", "-e", "{cpu-clock,task-clock},page-faults", build("costly.c", "-g"), 30)
    for program in "perf", as_perf():
        assert "of events 'anon group { cpu-clock" in run(program, "report", "--stdio").stdout


def costly():
    return recorded(build("costly.c", "-g"), 400)


def test_annotate_under_perfs_name_has_perfs_lines(sampling):
    need("perf")
    link = as_perf()
    for options, pattern in [(["--stdio"], r"^ Percent \|\t.*|^ +\d+\.\d+ : +\w+: +"),
                             (["--stdio", "--show-total-period", "-P"], r"^ Period +\|\t.*|^ +\d+ : +\w+: +"),
                             (["--stdio2", "-n"], r"^Samples: .*|^divide\(\) .*|^ +[1-9]\d*  ")]:
        theirs, ours = (re.findall(pattern, run(program, "annotate", "-i", costly(), *options, "divide").stdout, re.M)
                        for program in ("perf", link))
        assert ours == theirs and len(ours) > 2
    text = run(link, "annotate", "-i", costly(), "-l", "divide").stdout
    assert sum(map(float, re.findall(r"^ +(\S+) costly.c:\d+$", text, re.M))) == pytest.approx(100, abs=3)
    assert "no sample fell" in run(link, "annotate", "-i", costly(), "absent").stderr


def test_annotate_options(sampling):
    def annotate(*options, **more):
        return ferv("annotate", "-i", costly(), *options, **more)
    hottest, = json.loads(annotate("--json").stdout)["functions"]
    totals, = hottest["events"].values()
    assert sum(map(int, re.findall(r"^ +(\d+) :", annotate("--show-total-period").stdout, re.M))) == totals["period"]
    assert f"{PROGRAMS}/costly.c:" in annotate("-P").stdout
    for limit, names in [(5, ["divide", "lesser"]), (50, ["divide"]), (99, [])]:
        listed = json.loads(annotate("--json", "--percent-limit", limit).stdout)["functions"]
        assert [function["symbol"] for function in listed if function["dso"] == hottest["dso"]] == names
    assert "layouts" in annotate("--stdio2", "--json", status=2).stderr
    assert "side by side" in annotate("--no-group", status=2).stderr


def test_annotate_skips_what_has_no_code():
    made = perfdata.Recording(arch="x86_64")
    made.sample("main hot")
    made.write()
    assert "not at hand" in ferv("annotate", "--symfs", ".", "hot", status=1).stderr
    skipped = ferv("annotate", "--symfs", ".", "--skip-missing", "-q", "hot")
    assert skipped.stdout + skipped.stderr == ""


@pytest.fixture
def busy(sampling):
    with started("sh", "-c", "while :; do :; done") as target:
        wait_for_exec(target, "sh")
        yield target.pid


def updates(pid, *options):
    text = ferv("top", "-e", "cpu-clock", "-p", pid, "--json", "-d", 0.1, "--duration", 0.5, *options).stdout
    return [json.loads(line)["events"][0] for line in text.splitlines()]


def test_top_hides_and_filters(busy):
    rows = [row for update in updates(busy, "-K", "-s", "comm,sym", "--hierarchy") for row in update["rows"]]
    assert {row["depth"] for row in rows} == {0, 1} and not any(row.get("kernel") for row in rows)
    assert all(row["kernel"] for update in updates(busy, "-U") for row in update["rows"])
    filtered = updates(busy, "--comms", "another")
    assert any(update["samples"] for update in filtered) and not any(update["rows"] for update in filtered)


def test_top_forgets_with_z(busy):
    """No sample, and so no microsecond, is then in two updates."""
    shown = [{row["time"] for row in update["rows"]}
             for update in updates(busy, "-z", "-s", "time", "--time-quantum", "1us", "-E", 10 ** 6)]
    assert any(shown) and sum(map(len, shown)) == len(set().union(*shown))


def test_top_under_perfs_name(busy):
    text = run(as_perf(), "top", "-e", "cpu-clock", "-p", busy, "--stdio", "--duration", 0.4, "-E", 2).stdout
    assert re.match(rf"\x1b\[H\x1b\[2J\n   PerfTop: +\d+ irqs/sec  kernel:.*\(target_pid: {busy}\)\n-+\n\n"
                    r" +\d+\.\d\d%  \S+ +\[.\] \S", text)
    assert "no table of branches" in ferv("top", "-b", "-p", os.getpid(), status=2).stderr
