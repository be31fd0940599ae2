"""`ferv export`, each format read by its real consumer where there is one."""
import json
import os
import pathlib
import re
import shutil
import xml.etree.ElementTree

import pytest

from harness import (build, corpus, ferv, need, need_newer_runtime, need_package, pprof, record, report, run,
                     wait_until)
from perfdata import PID, Recording, two_threads


def export(*options, **more):
    return ferv("export", "--symfs", ".", *options, **more)


def folded(*options):
    return dict(line.rsplit(" ", 1) for line in export(*options).stdout.splitlines())


def test_folded_weights_events_and_filters():
    two_threads().write()
    assert folded() == {"app;main;early;hot": "30000000", "app;main;late;hot": "10000000",
                        "app;main;other": "60000000"}
    assert folded("--weight", "samples", "-S", "other") == {"app;main;other": "30"}
    assert folded("-e", "page-faults") == {"app;main;faulty": "7"}
    assert "cpu-clock, page-faults" in export("-e", "cycles", status=1).stderr


def test_odd_names_keep_the_formats_valid():
    recording = Recording()
    recording.comm(b"a;b\n\xff<&")
    recording.sample("main x;y<\"&>", period=5)
    recording.write()
    assert folded() == {"a:b\\x0a\\xff<&;main;x:y<\"&>": "5"}
    titles = xml.etree.ElementTree.fromstring(export("--format", "svg").stdout).iterfind(".//{*}title")
    assert "x;y<\"&> (5 ns, 100.00%)" in [title.text for title in titles]
    for name in ["speedscope", "firefox"]:
        assert "x;y<\\\"&>" in json.dumps(json.loads(export("--format", name).stdout))
    assert "x;y\\u003c" in export("--format", "html").stdout


def test_svg_widths_are_shares():
    two_threads().write()
    export("-o", "flame.svg")
    widths = {group[0].text.split()[0]: float(group[1].get("width"))
              for group in xml.etree.ElementTree.parse("flame.svg").iterfind("{*}g")}
    assert [widths[name] / widths["main"] for name in ["other", "early", "late"]] == pytest.approx(
        [0.6, 0.3, 0.1], abs=0.001)


def test_svg_labels_stay_in_their_boxes():
    names = [f"a_function_with_a_long_name_{i}" for i in range(1, 21)]
    recording = Recording(functions=names)
    for weight, name in enumerate(names, 1):
        recording.sample(name, period=weight)
    recording.write()
    root = xml.etree.ElementTree.fromstring(export("--format", "svg").stdout)
    assert root[0].tag.endswith("title")
    labelled = [group for group in root.iterfind("{*}g") if len(group) == 3]
    assert len(labelled) > 10 and all(7.2 * len(text.text) < float(box.get("width")) for _, box, text in labelled)


def test_what_is_refused():
    two_threads().write()
    before = pathlib.Path("perf.data").read_bytes()
    assert "--format" in export("-o", "profile.xyz", status=2).stderr
    assert "would be lost" in export("--format", "svg", "-o", "perf.data", status=2).stderr
    assert pathlib.Path("perf.data").read_bytes() == before
    assert "No space" in export("--format", "svg", "-o", "/dev/full", status=1).stderr


def test_pprof_has_the_weights():
    two_threads().write()
    export("-o", "profile.pb.gz")
    assert re.search(r"60ms +60.00% .* other\n +40ms +40.00% .* hot\n", pprof("-top", "profile.pb.gz"))


@pytest.mark.usefixtures("sampling")
@pytest.mark.slow
def test_pprof_needs_no_binary():
    program = shutil.copy(build("templates.cc", "-g", "-DNO_REGEX", compiler="g++"), os.path.abspath("templates"))
    record(program, 2)
    os.remove(program)
    ferv("export", "-o", "profile.pb.gz")
    text = pprof("-top", "-lines", "-cum", "profile.pb.gz")
    assert re.search(r" main \S*templates.cc:\d+", text) and "(inline)" in text


@pytest.mark.usefixtures("sampling")
def test_waiting_and_wall_time():
    ferv("record", "--off-cpu", "-e", "cpu-clock", "sh", "-c", f"{build('chain.c')} 30; sleep 0.2")
    totals = [sum(int(line.split()[-1]) for line in ferv("export", *options).stdout.splitlines())
              for options in [[], ["-e", "offcpu-time"], ["--wall"]]]
    assert totals[0] + totals[1] == totals[2] and totals[0] > 0 and totals[1] > 1.9e8
    threads = json.loads(ferv("export", "--wall", "--format", "speedscope").stdout)["profiles"]
    assert sum(sum(thread["weights"]) for thread in threads) == totals[2]


def uneven_faults():
    """Three samples of 10 faults each, and one of 970."""
    recording = Recording(events=["page-faults"])
    for name, period in [("few", 10)] * 3 + [("many", 970)]:
        recording.sample(f"main {name}", period=period)
    recording.write()


def firefox(*options):
    result = export("--format", "firefox", *options)
    profile = json.loads(result.stdout)
    facts = {entry["label"]: entry["value"] for entry in profile["meta"]["extra"][0]["entries"]}
    return profile, facts, result.stderr


def test_firefox_never_calls_periods_samples():
    uneven_faults()
    for options, weights, each, warns in [([], [1] * 4, "250 page-faults on average", True),
                                          (["--weight", "samples"], [1] * 4, "250 page-faults on average", False),
                                          (["--weight", "period"], [0.04] * 3 + [3.88], "250 page-faults", False),
                                          (["-S", "few"], [1] * 3, "10 page-faults on average", False)]:
        profile, facts, said = firefox(*options)
        samples = profile["threads"][0]["samples"]
        assert (samples["weightType"], samples["weight"], facts["One sample"]) == ("samples", weights, each)
        assert ("up to 72 points" in said) == warns


def test_firefox_of_real_cycles():
    options = ["-f", "-i", corpus("callchain-fp")]
    profile, facts, _ = firefox(*options)
    event, = report(*options)["events"]
    totals = [sum(sum(thread["samples"][column]) for thread in profile["threads"])
              for column in ["weight", "threadCPUDelta"]]
    assert totals == [event["samples"], event["period"]] and facts["Event"] == "cycles"
    assert profile["meta"]["sampleUnits"]["threadCPUDelta"] == "variable CPU cycles"


def test_weights_come_with_their_unit():
    two_threads().write()
    for options, amount, unit, name in [([], "60,000,000 ns", "nanoseconds", ""),
                                        (["--weight", "samples"], "70 samples", "none", " (samples)"),
                                        (["-e", "page-faults"], "7 page-faults", "none", " (page-faults)")]:
        assert f" ({amount}, " in export("--format", "svg", *options).stdout
        thread = json.loads(export("--format", "speedscope", *options).stdout)["profiles"][0]
        assert (thread["unit"], thread["name"]) == (unit, f"app {PID}{name}")
    export("-o", "profile.pb.gz", "-e", "page-faults")
    assert re.search(r"PeriodType: page-faults count\n(.|\n)*samples/count page-faults/count\n +1 +7: ",
                     pprof("-raw", "profile.pb.gz"))


@pytest.mark.unsanitized
@pytest.mark.slow
@pytest.mark.parametrize("write, totals", [
    (lambda: two_threads().write(), {"main": 40, "hot": 40, "early": 30, "late": 10}),
    (uneven_faults, {"main": 4, "few": 3, "many": 1})], ids=["time", "count"])
def test_firefox_profiler_reads_it(monkeypatch, write, totals):
    need("node")
    tool = need_package("@firefox-devtools/profiler-cli") / "dist" / "profiler-cli.js"
    node = os.environ.get("FERV_NODE", shutil.which("node"))
    need_newer_runtime(int(run(node, "-p", "parseInt(process.versions.node)").stdout) >= 24, "Node.js 24")
    write()
    export("-o", "profile.json")
    monkeypatch.setenv("PROFILER_CLI_SESSION_DIR", os.path.abspath("s"))
    # It gives its daemon half a second to start, and a busy machine needs longer.
    run(node, tool, "load", "profile.json", "--session", "one", status=None)
    question = [node, tool, "thread", "functions", "--session", "one", "--thread", "t-0", "--json"]
    try:
        wait_until(lambda: "totalSamples" in run(*question, status=None).stdout)
        found = json.loads(run(*question).stdout)
    finally:
        run(node, tool, "stop", "one", status=None)
    assert {row["name"]: row["totalSamples"] for row in found["functions"]} == totals
