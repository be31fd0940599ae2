"""`ferv mem`, and the fields of memory samples."""
import collections
import json
import pathlib
import re

import pytest

import machine
from harness import corpus, ferv, need, run


@pytest.fixture
def loads():
    need("perf")
    return ["-f", "-i", corpus("mem-load-latency")]


def mem_report(*options):
    return json.loads(ferv("mem", "report", "--json", *options).stdout)["events"][0]


def test_levels_agree_with_perf(loads):
    theirs = collections.Counter()
    text = run("perf", "mem", "report", "--stdio", "--sort", "mem", *loads).stdout
    for share, level in re.findall(r"([\d.]+)% +\d+ +(\S+)", text):
        theirs[level] += float(share)
    ours = mem_report(*loads)
    assert {row["mem"].split()[0]: row["percent"] for row in ours["levels"]} == pytest.approx(theirs, abs=0.01)
    assert f"Total weight : {ours['total_latency']}\n" in text
    assert len(mem_report("--sort", "mem,locked", *loads)["rows"]) == 5


def test_script_agrees_with_perf(loads):
    def fields(text):
        return [re.sub(r"LVL \S+ or ", "LVL ", " ".join(line.split())) for line in text.splitlines()]

    words = ["script", "-F", "addr,data_src,weight", *loads]
    assert fields(ferv(*words).stdout) == fields(run("perf", *words).stdout) != []


@pytest.mark.usefixtures("sampling")
def test_page_faults_by_data():
    pathlib.Path("touch.c").write_text("""
        #include <fcntl.h>
        #include <sys/mman.h>
        #include <unistd.h>
        char table[300 << 12];
        void touch(volatile char *at, int pages) { while (pages--) at[pages << 12] = 1; }
        int main(void) {
            char local[100 << 12];
            touch(table, 300), touch(sbrk(200 << 12), 200), touch(local, 100);
            touch(mmap(0, 50 << 12, PROT_WRITE, MAP_PRIVATE, open("mapped", O_RDONLY), 0), 50);
        }""")
    pathlib.Path("mapped").write_bytes(bytes(50 << 12))
    run("gcc", "touch.c", "-o", "touch")
    if machine.has_counters():  # which may sample loads instead
        ferv("mem", "record", "-e", "page-faults", "-c", 1, "./touch")
    else:
        assert "page faults" in ferv("mem", "record", "./touch").stderr
    found = mem_report()
    assert found["functions"][0]["symbol"] == "touch"
    data = {row["symbol_daddr"] or row["dso_daddr"]: row["samples"] for row in found["data"]}
    for name, pages in {"table": 300, "[heap]": 200, "[stack]": 100, "mapped": 50}.items():
        assert data[name] == pytest.approx(pages, abs=5)


@pytest.mark.usefixtures("sampling")
def test_a_recording_with_no_addresses():
    ferv("record", "true")
    assert "ferv mem record" in ferv("mem", "report", status=1).stderr
    assert "-d" in ferv("script", "-F", "addr", status=1).stderr
