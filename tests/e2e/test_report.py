"""`report` and `script` on made-up recordings, where every figure is known."""
import json
import os
import re
import subprocess

import pytest

import harness
from harness import ferv, ferv_path
from perfdata import PID, Recording

HERE = ("--symfs", ".")


def text(*options):
    return ferv("report", *HERE, *options).stdout


def table(*options):
    return [line.split() for line in text("-q", *options).splitlines() if line]


def shares(*options, key="symbol", column="self"):
    return {row[key]: row[column] for row in harness.rows(*HERE, *options)}


@pytest.fixture
def known():
    recording = Recording()
    recording.comm("helper", tid=PID + 1)
    recording.sample("main a hot", 50, time=10 ** 9)
    recording.sample("main b hot", 20, time=2 * 10 ** 9, cpu=1)
    recording.sample("main b", 10, time=3 * 10 ** 9)
    recording.sample("main r r r cold", 20, time=4 * 10 ** 9, tid=PID + 1)
    recording.write()


@pytest.mark.usefixtures("known")
class TestKnownProfile:
    def test_default_columns_ranked_by_self(self):
        assert re.search(r"# Children +Self +Command +Shared Object +Symbol\n", text())
        assert [(row[0], row[1], row[-2], row[-1]) for row in table()[:4]] == [
            ("70.00%", "70.00%", "[.]", "hot"), ("20.00%", "20.00%", "[.]", "cold"),
            ("30.00%", "10.00%", "[.]", "b"), ("80.00%", "0.00%", "[.]", "main")]

    def test_children_count_a_recursion_once(self):
        assert list(shares("--children", "-s", "sym", column="children").items()) == [
            ("main", 100), ("hot", 70), ("a", 50), ("b", 30), ("cold", 20), ("r", 20)]

    def test_no_children_with_counts_and_separator(self):
        assert text("--no-children", "-n", "-t", ";", "-s", "comm,sym").splitlines()[-5:-1] == [
            "# Overhead;Samples;Command;Symbol", "70.00%;2;app;[.] hot", "20.00%;1;helper;[.] cold",
            "10.00%;1;app;[.] b"]

    @pytest.mark.parametrize("key, expected", [
        ("comm", {"app": 80, "helper": 20}), ("pid", {PID: 100}), ("tid", {PID: 80, PID + 1: 20}),
        ("cpu", {0: 80, 1: 20}), ("dso", {f"[JIT] tid {PID}": 100})])
    def test_sort_keys(self, key, expected):
        assert shares("--sort", key, key=key) == expected

    @pytest.mark.parametrize("options, expected", [
        (["--comms", "helper"], {"cold": 20}),
        (["--comms", "helper", "--percentage", "relative"], {"cold": 100}),
        (["--tid", PID], {"hot": 70, "b": 10}),
        (["--pid", "1"], {}),
        (["--symbols", "b,cold"], {"cold": 20, "b": 10}),
        (["--dsos", "libc.so.6"], {}),
        (["--cpu", "1"], {"hot": 20}),
        (["--time", "1.5,3"], {"hot": pytest.approx(66.6667), "b": pytest.approx(33.3333)}),
        (["--time", "3.000000001,"], {"cold": 100}),
        (["--percent-limit", "15"], {"hot": 70, "cold": 20})])
    def test_filters(self, options, expected):
        assert shares("--no-children", *options) == expected

    def test_bare_g_gives_shares_of_the_row_above(self):
        graph = re.findall(r"(?:--([\d.]+)%)?-* *([a-z]+)$", text("-q", "-g", "--no-children"), re.M)
        assert graph == [("", "hot"), ("", "hot"), ("71.43", "a"), ("", "main"), ("28.57", "b"), ("", "main"),
                         ("", "cold"), ("", "cold"), ("", "r"), ("", "main"), ("", "b"), ("", "b"), ("", "main")]

    def test_perf_styles(self):
        assert re.findall(r"--([\d.]+)%--(\w+)", text("-g", "graph,0.5,callee")) == [("50.00", "a"), ("20.00", "b")]
        assert re.findall(r"--([\d.]+)%--(\w+)", text("-g", "graph,30,callee")) == [("50.00", "a")]
        assert re.findall(r"^\S+ \S+$", text("-q", "-g", "folded,0,caller,period"), re.M) == [
            "50 main;a;hot", "20 main;b;hot", "20 main;r;r;r;cold", "10 main;b"]
        assert "50.00% hot a main 20.00% hot b main" in " ".join(text("-g", "flat").split())
        assert text("-g", "none") == text()

    def test_callees_under_children(self):
        main = harness.rows(*HERE, "--children", "-s", "sym", "-g", "graph,15,caller")[0]
        assert [(node["depth"], node["symbol"], node["percent"]) for node in main["call_graph"]][:5] == [
            (0, "main", 100), (1, "a", 50), (2, "hot", 50), (1, "b", 30), (2, "hot", 20)]

    def test_summary(self):
        assert re.search(r"70.0% +hot .*\n +71%: <- a <- main\n", text("--summary"))
        assert harness.report(*HERE, "--summary")["functions"][1]["callers"] == ["r", "main"]

    def test_script_fields(self):
        assert ferv("script", *HERE, "--max-stack", "2").stdout.splitlines()[:4] == [
            f"app {PID} [000]     1.000000:         50 cpu-clock: ",
            f"\t           10010 hot+0x10 (/tmp/perf-{PID}.map)",
            f"\t           10110 a+0x10 (/tmp/perf-{PID}.map)", ""]
        assert ferv("script", *HERE, "-G", "-F", "comm,pid,tid,ip,sym").stdout.splitlines()[3] == (
            f"          helper {PID}/{PID + 1}             10410 cold")
        assert "[000]" not in ferv("script", *HERE, "-F", "-cpu").stdout
        assert "-b" in ferv("script", "-F", "brstack", status=1).stderr

    def test_standard_input(self):
        with open("perf.data", "rb") as file:
            piped = subprocess.Popen(["cat"], stdin=file, stdout=subprocess.PIPE)
            assert ferv("report", *HERE, "-i", "-", stdin=piped.stdout).stdout == text()
            piped.communicate()

    def test_another_users_file_needs_force(self):
        harness.need_root("to give a file away")
        os.chown("perf.data", harness.NOBODY, harness.NOBODY)
        assert "-f" in ferv("report", status=1).stderr
        assert "hot" in text("-f")

    def test_output_that_cannot_be_written(self):
        assert "No space" in harness.run("sh", "-c", f"{ferv_path()} report >/dev/full", status=1).stderr


def test_events_are_never_summed():
    recording = Recording(events=["cpu-clock", "page-faults"])
    recording.sample("main a", 1000)
    recording.sample("main b", 3000)
    recording.sample("main b", 7, event=1)
    recording.write()
    assert [(event["event"], event["period"], {row["symbol"]: row["self"] for row in event["rows"]})
            for event in harness.report(*HERE, "--no-children")["events"]] == [
                ("cpu-clock", 4000, {"b": 75, "a": 25}), ("page-faults", 7, {"b": 100})]


def test_cut_stacks_hang_under_their_own_root():
    recording = Recording()
    recording.sample("main a", 3, misc=2 | 1 << 8)
    recording.sample("b a", 1, misc=2 | 4 << 8)
    recording.write()
    assert shares(column="children") == {"a": 100, "main": 75, "b": 25, "[cut]": 25}
    assert "50.0% of stacks are cut" in ferv("report", *HERE).stderr
    assert harness.samples(*HERE)[1].user == ["a", "b", "[cut]"]


@pytest.mark.parametrize("name", [b"two words", b"[x];'y\"\\", b"\x1b[2J\x07\n", b"\xff\xfe\xc3", "日本".encode()])
def test_thread_names_stay_text(name):
    recording = Recording()
    recording.comm(name, tid=PID + 1)
    recording.sample("f", 1)
    recording.sample("f", 3, tid=PID + 1)
    recording.write()
    plain = text("-t", ";", "--no-children")
    assert [line.count(";") for line in plain.splitlines() if "%" in line] == [3, 3]
    for words in [["report"], ["report", "--json"], ["script"], ["report", "--summary"]]:
        output = ferv(*words, *HERE, text=False).stdout.decode("utf-8")
        assert not re.search("[\x00-\x08\x0b-\x1f]", output)
    assert shares(key="comm") == {name.decode(errors="backslashreplace"): 75, "app": 25}


@pytest.mark.usefixtures("known")
def test_figures_do_not_follow_the_locale(monkeypatch):
    harness.need("localedef")
    views = [["-t", ";"], ["--json"], ["--summary"], ["--percent-limit", "10.5"]]
    before = [text(*view) for view in views]
    harness.run("localedef", "-i", "fr_FR", "-f", "ISO-8859-1", "./fr_FR")
    monkeypatch.setenv("LOCPATH", os.getcwd())
    monkeypatch.setenv("LC_ALL", "fr_FR")
    assert harness.run("locale", "decimal_point").stdout == ",\n"
    assert [text(*view) for view in views] == before


def test_closed_pipe_ends_quietly():
    recording = Recording()
    for _ in range(20000):
        recording.sample("main a")
    recording.write()
    result = harness.run("bash", "-c", f"set -o pipefail; {ferv_path()} script --symfs . | head -1")
    assert result.stderr == "" and result.stdout.startswith("app")


def test_no_samples():
    Recording().write()
    assert "no samples" in ferv("report").stderr
    assert json.loads(text("--json"))["events"][0]["rows"] == []
    assert "0 samples" in text("--summary")
