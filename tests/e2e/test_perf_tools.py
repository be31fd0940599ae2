"""inject, archive, buildid-cache and perf's table of diff; and other tools as readers of the result."""
import collections
import json
import os
import pathlib
import re
import shutil

import pytest

import hotspot
import machine
from harness import (CHAIN, as_perf, build, corpus, ferv, need, need_newer_runtime, need_perf_record, record, rows, run,
                     samples)
from perfdata import Recording

SCRIPT = """function hot(n) {
    let s = 0;
    for (let i = 0; i < n; i++) s = (s * 31 + i) % 1000003;
    return s;
}
const start = process.cpuUsage().user;
while (process.cpuUsage().user < start + 2e5) hot(1e6);"""
NODE = ["node", "--no-turbo-inlining"]


def write_runs(**runs):
    for path, costs in runs.items():
        recording = Recording(functions=["same", "grows", "goes", "comes"])
        for name, cost in costs.items():
            recording.sample(f"same {name}", period=cost)
        recording.write(path)


def table(*options):
    text = ferv("diff", "--symfs", ".", "-t", "|", "-s", "sym", *options).stdout
    return [[cell.strip(" #") for cell in line.split("|")] for line in text.splitlines() if "|" in line]


@pytest.fixture
def runs():
    write_runs(old={"same": 500, "grows": 300, "goes": 200}, new={"same": 500, "grows": 1400, "comes": 100})


@pytest.mark.usefixtures("runs")
@pytest.mark.parametrize("options, heading, expected", [
    ([], "Delta Abs", "grows +40.00%, same -25.00%, comes +5.00%, goes "),
    (["-c", "delta"], "Delta", "grows +40.00%, comes +5.00%, same -25.00%, goes "),
    (["-c", "ratio"], "Ratio", "grows 4.666667, same 1.000000, comes N/A, goes "),
    (["-c", "wdiff:3,1"], "Weighted diff", "grows 500, same -1000, comes N/A, goes "),
    (["-o", "0"], "Delta Abs", "same -25.00%, grows +40.00%, goes , comes +5.00%"),
    (["-b"], "Delta Abs", "grows +40.00%, same -25.00%"),
    (["-S", "grows,comes", "--percentage", "relative"], "Delta Abs", None),
    (["--children", "-E", "1"], "Delta Abs", "grows +40.00%")])
def test_each_way_to_compare(options, heading, expected):
    headings, *found = table(*options, "old", "new")
    assert headings == ["Baseline", heading, "Symbol"]
    if expected:
        assert ", ".join(f"{name[4:]} {figure}" for _, figure, name in found) == expected
    else:
        assert sorted(found) == [["", "+6.67%", "[.] comes"], ["100.00", "-6.67%", "[.] grows"]]


@pytest.mark.usefixtures("runs")
def test_three_recordings():
    assert table("-p", "-o", "2", "old", "old", "new")[:2] == [
        ["Baseline/0", "Base period/0", "Delta Abs/1", "Period/1", "Delta Abs/2", "Period/2", "Symbol"],
        ["30.00", "300", "+0.00%", "300", "+40.00%", "1400", "[.] grows"]]
    event, = json.loads(ferv("diff", "--symfs", ".", "--json", "old", "new", "old").stdout)["events"]
    assert [(row["symbol"], row["files"][1]["delta"]) for row in event["rows"]] == [
        ("grows", 40), ("same", -25), ("comes", 5), ("goes", None)]
    assert "no recording 3" in ferv("diff", "-o", "3", "old", "new", "old", status=2).stderr
    assert table("-s", "dso,sym", "-S", "grows", "old", "new")[0] == ["Baseline", "Delta Abs", "Shared Object"]
    assert "judges nothing" in ferv("diff", "--fail-above", "1", "old", "new", "old", status=2).stderr


@pytest.mark.usefixtures("runs")
def test_other_values_of_diffs_letters_keep_their_meaning():
    def diff(*options, **more):
        return ferv("diff", "--symfs", ".", *options, "old", "new", **more)
    assert diff("-c", "app", "-C", "0").stdout == diff("-C", "app").stdout == diff().stdout
    assert "no samples" in diff("-c", "ratios", status=1).stderr
    assert "no samples" in diff("--comms", "ratio", status=1).stderr
    assert "lacks perf's -c cycles" in diff("-c", "cycles", status=2).stderr
    diff("-o", "1.html")
    diff("--output", "2")
    assert all("<html" in pathlib.Path(name).read_text() for name in ["1.html", "2"])


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("options", [[], ["-c", "ratio", "-p", "-F", "-t", ","], ["-s", "comm,dso", "second"]])
def test_the_table_of_diff_is_perfs(options):
    """Rows that tie may come in any order."""
    need("perf")
    for path, faults in {"first": 100, "second": 300}.items():
        ferv("record", "-o", path, "-e", "page-faults:u", "-c", 1, build("counted.c"), "faults", faults)
    words = ["diff", "-s", "dso", *options, "first", "second"]
    perfs, own = ([line.rstrip() for line in run(tool, *words).stdout.splitlines()] for tool in ["perf", as_perf()])
    assert sorted(perfs) == sorted(own) and sum("counted" in line for line in own) >= 1


@pytest.mark.parametrize("name", ["callchain-dwarf-zstd", "pipe-features", "tracepoint-uprobe", "intel-pt"])
def test_a_copy_has_the_same_samples_as_a_file_and_as_a_pipe(name):
    path = corpus(name)
    ferv("inject", "-f", "-b", "--jit", "-i", path, "-o", "copy")
    pathlib.Path("piped").write_bytes(ferv("inject", input=path.read_bytes(), text=False).stdout)
    original, *copies = (ferv("script", "-f", "-F", "comm,tid,time,event,ip", "-i", each).stdout
                         for each in [path, "copy", "piped"])
    assert original and copies == [original, original]


def test_bad_input_leaves_no_copy():
    assert "other byte order" in ferv("inject", "-f", "-i", corpus("ppc64-big-endian-pipe"), "-o", "copy",
                                      status=1).stderr
    assert "not a recording" in ferv("inject", "-o", "copy", input="some text", status=1).stderr
    assert not os.listdir()


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("recorder", ["perf", "ferv"])
def test_jit_code_has_its_names_and_lines_in_other_tools(recorder):
    need("node", "perf")
    pathlib.Path("hot.js").write_text(SCRIPT)
    if recorder == "perf":
        need_perf_record()
        run("perf", "record", "-Ngk1", "-operf.data", "-ecpu-clock", "-F999", *NODE, "--perf-prof", "hot.js")
    else:
        record(*NODE, "hot.js", options=["-z"])
    before = ferv("script").stdout
    hot = sum(bool(re.match(r"(\w+:\W?)?hot\b", sample.frames[0].symbol)) for sample in samples("--native"))
    ferv("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    for dump in pathlib.Path().glob("jit-*.dump"):
        dump.unlink()
    leaves = run("perf", "script", "-i", "jit.data", "-G", "-F", "ip,sym,dso").stdout
    assert len(re.findall(r"(?m)^ *\w+ (\w+:\W?)?hot\b.*/jitted-\d+-\d+\.so\)$", leaves)) == hot > 50
    assert sum(bool(re.match(r"(\w+:\W?)?hot\b", stack[0])) for stack in hotspot.stacks("jit.data") if stack) == hot
    assert rows("-i", "jit.data", "--sort", "srcline")[0]["srcline"].endswith("hot.js:3")
    assert recorder == "perf" or ferv("script", "-i", "jit.data").stdout == before


@pytest.mark.usefixtures("sampling")
def test_perf_unwinds_by_a_jitdumps_tables():
    need_perf_record()
    need_newer_runtime(machine.succeeds("python3.13", "-c", ""), "Python 3.13")
    script = ("import time\ndef inner():\n  while time.process_time() < 0.2: sum(range(9999))\n"
              "def outer(): inner()\nouter()")
    run("perf", "record", "-Nk1", "-operf.data", "-ecpu-clock:u", "-F199", "--call-graph", "dwarf", "python3.13", "-S",
        "-Xperf_jit", "-c", script)
    ferv("inject", "--jit", "-i", "perf.data", "-o", "jit.data")
    for dump in set(re.findall(rb"/tmp/jit-\d+\.dump", pathlib.Path("perf.data").read_bytes())):
        os.remove(dump)
    stacks = run("perf", "script", "-i", "jit.data", "--no-inline", "-F", "ip,sym").stdout
    assert stacks.count("py::outer") > stacks.count("py::inner") / 2 > 0


@pytest.mark.usefixtures("sampling")
def test_build_ids_and_an_archive_outlive_the_binary():
    need_perf_record()
    shutil.copy(build("chain.c", "-g"), "app")
    identity = ferv("buildid-list", "-i", "app").stdout.strip()
    run("perf", "record", "-B", "-e", "cpu-clock:u", "-o", "bare.data", "./app", 100)
    assert identity not in run("perf", "buildid-list", "-i", "bare.data").stdout
    ferv("inject", "-b", "-i", "bare.data", "-o", "perf.data")
    line = f"{identity} {os.getcwd()}/app"
    assert line in run("perf", "buildid-list").stdout and line in ferv("buildid-list", "-H").stdout
    assert line in ferv("buildid-cache", "-M", "perf.data").stdout
    assert "tar xvf perf.data.tar.bz2 -C ~/.debug" in ferv("archive").stdout
    os.remove("app")
    assert rows()[0]["symbol"] != "hot"
    os.makedirs(".debug", exist_ok=True)
    run("tar", "xf", "perf.data.tar.bz2", "-C", ".debug")
    assert rows()[0]["symbol"] == "hot"
    assert re.search(r"(?m)^ +\d+\.\d+% .*\] hot", run("perf", "report", "--stdio").stdout)
    assert line not in ferv("buildid-cache", "-M", "perf.data").stdout


def test_the_running_kernels_maps():
    identity = ferv("buildid-list", "-k", status=None).stdout.split()
    text = "\n" + pathlib.Path("/proc/kallsyms").read_text()
    bounds = [f"{int(found[1], 16):x}" if (found := re.search(rf"\n(\w+) \w {name}\n", text)) else "0"
              for name in ["_stext", "_etext"]]
    assert ferv("buildid-list", "-m").stdout.splitlines()[0].split() == [*identity, *bounds, "[kernel.kallsyms]"]


def test_the_cache_keeps_each_version_of_a_binary():
    def cached(*options):
        return sorted(ferv(*options, "buildid-cache", "-l").stdout.splitlines())
    need("perf")
    for flag in ["-O1", "-O2"]:
        shutil.copy(build("chain.c", flag), "app")
        ferv("buildid-cache", "--add", "app")
    assert len(cached()) == 2 and run("perf", "buildid-cache", "-l").stdout.splitlines()[-1] in cached()
    assert cached("--buildid-dir", "elsewhere") == []
    ferv("buildid-cache", "-r", "app")
    left, = cached()
    assert ferv("buildid-list", "-i", "app").stdout.strip() not in left
    os.remove("app")
    ferv("buildid-cache", "-p", f"{os.getcwd()}/app")
    assert cached() == [] and not list(pathlib.Path(".debug").rglob("elf"))
    assert "not an ELF file" in ferv("buildid-cache", "-a", __file__, status=1).stderr


@pytest.mark.usefixtures("sampling")
def test_hotspot_sees_the_same_stacks():
    def own(stacks):
        """Not those from before main: the loader has a _start too, which hotspot does not name."""
        return collections.Counter(tuple(name for name in stack if name in [*CHAIN, "inlined_step", "_start"])
                                   for stack in stacks if "main" in stack)
    run(as_perf(), "record", "-o", "perf.data", "--call-graph", "dwarf,8192", "--aio", "--sample-cpu", "-e",
        "cpu-clock", build("chain.c", "-g"), 200)
    expected = own(sample.user for sample in samples(inline=True))
    assert own([name.removeprefix("hot::") for name in stack] for stack in hotspot.stacks("perf.data")) == expected
    assert expected.most_common(1)[0][0][-5:] == (*CHAIN, "_start")
