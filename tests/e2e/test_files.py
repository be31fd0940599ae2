"""Every perf.data reads, and perf reads ferv's."""
import collections
import os
import pathlib
import random
import re
import shutil
import struct

import pytest

from harness import (CHAIN, CORPUS, ROOT, SCRIPT, assert_whole, build, compile_to, corpus, ferv, need,
                     need_perf_record, need_root, parse_samples, record, report, rows, run, samples, within)
from perfdata import DEFERRED_MARK, PID, Recording

HERE = ("--symfs", ".")
LINE = re.compile(r"\s*(.*?)\s+(-?\d+)\s+(\d+)\s+(\S.*?):\s+[0-9a-f]+ \((.*)\)")


@pytest.mark.parametrize("name", sorted(path.name[:-len(".expected.tsv")] for path in CORPUS.glob("*.tsv"))
                         or ["absent"])
def test_corpus_tables(name):
    totals = collections.defaultdict(lambda: [0, 0])
    printed = ferv("script", "-fi", corpus(name), "-G", "-F", "comm,tid,event,period,ip,dso").stdout
    for comm, _, period, event, dso in (LINE.fullmatch(line).groups() for line in printed.splitlines()):
        total = totals[event, comm, dso.rsplit("/")[-1]]
        total[:] = total[0] + 1, total[1] + int(period)
    expected = corpus(name).with_suffix(".expected.tsv").read_text().splitlines()[1:]
    assert {"\t".join([*key, *map(str, total)]) for key, total in totals.items()} == set(expected)
    events = report("-i", corpus(name), "-g", "--children", "--no-branch-stack")["events"]
    assert sum(event["period"] for event in events) == sum(period for _, period in totals.values())


@pytest.mark.parametrize("name, expected", [
    ("group-leader-sampling", {"cycles": (34, 7221496), "instructions": (34, 6379415)}),
    ("perf-6.16", {"cycles:Pu": (7, 668601)}),
    ("perf-6.16-zstd2-dwarf-pipe", {"cycles:P": (547, 942061728)})])
def test_corpus_files_from_later_perfs(name, expected):
    assert {e["event"]: (e["samples"], e["period"]) for e in report("-i", corpus(name))["events"]} == expected


@pytest.mark.parametrize("name", ["lbr-small", "lbr-amd", "aarch64-branch-hw-index", "aarch64-branch-kernel"])
def test_branch_records_agree_with_perf(name):
    need("perf")
    options = ["script", "-f", "-i", corpus(name), "-F", "brstack"]
    theirs = [word.split("/")[:6] for word in run("perf", *options, "--no-itrace").stdout.split()]
    assert [word.split("/")[:6] for word in ferv(*options).stdout.split()] == theirs
    taken = [branch for branch in theirs if branch[:2] != ["0x0", "0x0"]]
    counts = collections.Counter()
    for event in report("-i", corpus(name), "-b", "-s", "mispredict")["events"]:
        counts.update({row["mispredict"]: row["samples"] for row in event["rows"]})
    assert taken and counts == collections.Counter({"M": "Y", "P": "N", "-": "N/A"}[branch[2]] for branch in taken)


def test_branch_report():
    printed = ferv("report", "-fi", corpus("lbr-skylake"), "-b").stdout
    assert re.search("Overhead +Mispredicted +Command +Source Shared Object +Source Symbol +Target Symbol", printed)
    assert "no branch records" in ferv("report", "-fi", corpus("group"), "-b", status=1).stderr


@pytest.mark.parametrize("name", ["callchain-lbr", "callchain-fp", "aarch64-android-callchain"])
def test_recorded_stacks_agree_with_perf(name):
    need("perf")

    def callers(text):
        # Of an LBR stack, perf shows the last call's target where ferv shows the sample's own place.
        return [block.split()[1:] for block in text.split("\n\n") if "ffffff" not in block or "lbr" not in name]

    options = ["script", "-f", "-i", corpus(name), "-F", "ip", "--max-stack", "127", *HERE]
    theirs = callers(run("perf", *options).stdout)
    assert callers(ferv(*options).stdout) == theirs and any(theirs)


def test_hardware_trace_is_skipped_aloud():
    assert "hardware trace" in ferv("report", "-fi", corpus("intel-pt")).stderr


def test_losses_and_throttling_are_stated():
    assert "651 samples were lost" in ferv("report", "-fi", corpus("aarch64-android-lost")).stderr
    assert re.search(r"throttled .* \([\d.]+% of the time\)", ferv("script", "-fi", corpus("lbr-skylake")).stderr)


@pytest.mark.parametrize("name", ["hybrid", "fork-exit", "group"])
def test_evlist_and_buildid_list_agree_with_perf(name):
    need("perf")
    assert ferv("evlist", "-fi", corpus(name)).stdout == run("perf", "evlist", "-fi", corpus(name)).stdout
    theirs = run("perf", "buildid-list", "-fi", corpus(name)).stdout.splitlines()
    assert set(ferv("buildid-list", "-fi", corpus(name)).stdout.splitlines()) == {
        line for line in theirs if line[0] != " "} != set()


def test_header():
    printed = ferv("report", "-fi", corpus("hybrid"), "--header-only").stdout
    assert "# arch : x86_64" in printed and "name = cpu_atom/cycles:ppp/" in printed and "%" not in printed


def test_deferred_stacks_are_joined_by_cookie():
    recording = Recording()
    for cookie in [7, 8, 7, 9]:
        recording.sample("x", chain=[DEFERRED_MARK, cookie])
    for cookie, stack in [(8, ["b", "main"]), (7, ["a", "main"])]:
        body = struct.pack("<4Q", cookie, 2, *map(recording.address, stack))
        recording.side_band(22, body, time=recording.time + cookie)
    recording.write()
    assert [s.user for s in sorted(samples(*HERE), key=lambda s: s.time)] == [
        ["a", "main"], ["b", "main"], ["a", "main"], ["x", "[cut]"]]


def test_unknown_records_are_skipped_and_counted():
    recording = Recording()
    recording.sample("a")
    recording.raw(57, b"odd size")
    recording.raw(200, b"123")
    recording.sample("b")
    recording.write()
    assert [sample.user for sample in samples(*HERE)] == [["a"], ["b"]]
    assert "2 records of unknown types" in ferv("report", *HERE).stderr


def test_records_out_of_order_are_put_in_order():
    recording = Recording()
    recording.sample("a", time=300)
    recording.raw(68, b"")
    recording.sample("a", time=100)
    recording.side_band(3, struct.pack("<II8s", PID, PID, b"later"), time=200)
    recording.raw(68, b"")
    recording.write()
    assert [(sample.time, sample.comm) for sample in samples(*HERE)] == [(100, "app"), (300, "later")]


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "data").glob("format-*.data")), ids=lambda p: p.stem)
def test_every_released_format_opens_whole(path):
    result = ferv("script", "-fi", path, "-F", "+srcline", *HERE)
    assert result.stdout == path.with_suffix(".txt").read_text() and result.stderr == ""


@pytest.mark.usefixtures("sampling")
class TestRecorded:
    @pytest.mark.parametrize("options", [[], ["-z"], ["-o", "-"], ["-z", "-o", "-"], ["-e", "page-faults"]])
    def test_perf_shows_the_same_samples_and_stacks(self, options):
        need("perf")
        output = record(build("shapes.c"), "deep", 100, options=options, text=False).stdout
        if "-" in options:
            pathlib.Path("perf.data").write_bytes(output)
        words = [*SCRIPT, "--no-inline", "--max-stack", "3000"]
        theirs = run("sh", "-c", 'cat perf.data | perf "$@" -i -' if "-" in options else 'perf "$@"', "sh", *words)

        def essence(found):
            return [(*s[:6], [(f.address, f.symbol if f.dso.endswith("shapes") else "") for f in s.frames
                              if f.symbol != "[cut]"]) for s in found]

        assert len(within(samples(), "hot")) and essence(samples()) == essence(parse_samples(theirs.stdout))
        assert re.search(r"\d%.* hot\b", run("perf", "report", "--stdio", "-g", "none").stdout)

    def test_default_script_layout_is_perfs(self):
        need("perf")
        ferv("record", "-e", "cpu-clock:u", build("chain.c"))
        ours, theirs = ([line for line in result.stdout.splitlines() if " hot+" in line]
                        for result in [ferv("script"), run("perf", "script")])
        assert ours == theirs != []

    @pytest.mark.parametrize("options", [[], ["-z"], ["-o", "-"]])
    def test_perfs_dwarf_recordings_are_unwound(self, options):
        need_perf_record()
        output = run("perf", "record", "-o", "perf.data", "--call-graph", "dwarf", "-F", "999", *options,
                     build("chain.c"), text=False)
        if "-" in options:
            pathlib.Path("perf.data").write_bytes(output.stdout)
        assert_whole(within(samples(), "hot"), CHAIN)

    def test_perfs_stack_limit_gives_cut_stacks(self):
        need_perf_record()
        run("perf", "record", "-o", "perf.data", "--call-graph", "dwarf", "-F", "999", build("shapes.c"), "deep", "100")
        assert all(sample.is_cut for sample in within(samples(), "hot"))
        assert "ferv record -g" in ferv("report").stderr

    def test_perfs_cache_symfs_and_changed_files(self, folder):
        need_perf_record()
        program = compile_to("chain", "chain.c")
        run("perf", "record", "-o", "perf.data", "--call-graph", "dwarf", "-F", "999", program)
        copy = pathlib.Path(f"root{folder}")
        copy.mkdir(parents=True)
        shutil.move(program, copy)
        compile_to("chain", "chain.c", "-DHOT=impostor")
        assert rows()[0]["symbol"] == "hot"
        shutil.rmtree(".debug")
        result = ferv("report")
        assert "impostor" not in result.stdout and "build id does not match" in result.stderr
        assert rows("--symfs", "root")[0]["symbol"] == "hot"

    def test_kallsyms_of_another_boot(self):
        need_perf_record()
        need_root("to sample the kernel")
        run("perf", "record", "-o", "perf.data", "-e", "cpu-clock:k", "dd", "if=/dev/urandom", "of=/dev/null",
            "bs=1M", "count=30")
        with open("/proc/kallsyms") as real, open("moved", "w") as moved:
            for address, kind, name, *_ in map(str.split, real):
                print(f"{int(address, 16) - 0x200000:x}", kind, name if "text" in name else name + "_x", file=moved)
        assert rows("--kallsyms", "moved")[0]["symbol"] == rows()[0]["symbol"] + "_x"

    @pytest.mark.parametrize("options", [[], ["-z"]])
    def test_file_cut_at_any_byte(self, options):
        record(build("chain.c"), 700, options=options)
        whole, counts = pathlib.Path("perf.data").read_bytes(), []
        for size in sorted(random.Random(1).sample(range(len(whole)), 40) + [len(whole) - 1]):
            pathlib.Path("cut.data").write_bytes(whole[:size])
            result = ferv("script", "-i", "cut.data", "-G", status=None)
            assert re.search("cut short|not a recording", result.stderr)
            assert result.returncode in ([0, 1] if size < 400 else [0])
            counts.append(len(result.stdout.splitlines()))
        assert counts == sorted(counts) and counts[-1] == len(samples()) > 100

    def test_recording_holds_no_stack_memory(self, monkeypatch):
        monkeypatch.setenv("PASSWORD", "a-secret-on-the-stack")
        record(build("chain.c"))
        assert b"a-secret" not in pathlib.Path("perf.data").read_bytes()
        assert os.path.getsize("perf.data") < 400 * len(samples())


@pytest.mark.parametrize("name", ["callchain-dwarf-zstd", "pipe-features", "group-leader-sampling", "lbr-small", None])
def test_damaged_files_never_crash(name):
    original = (corpus(name) if name else ROOT / "tests" / "data" / "format-1.data").read_bytes()
    chance = random.Random(name or "own")
    for _ in range(25):
        damaged = bytearray(original)
        for _ in range(chance.choice([1, 5, 50])):
            damaged[int(chance.random() ** 2 * len(damaged))] = chance.choice([0, 1, 0x80, 0xff, chance.randrange(256)])
        pathlib.Path("perf.data").write_bytes(damaged)
        for words in [["report", "-g", "--children", "--header"], ["script"]]:
            assert ferv(*words, status=None).returncode in [0, 1]
