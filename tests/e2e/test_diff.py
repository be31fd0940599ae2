"""`ferv diff`."""
import json
import pathlib
import random

import pytest

from harness import ferv, run
from perfdata import Recording

NAMES = ["big", "middle", *(f"small{i}" for i in range(30))]
COSTS = [3000, 2000, *[100] * 30]


def write(path, seed, factors=None, speed=1, event="cpu-clock"):
    chance, recording = random.Random(seed), Recording(events=[event], functions=NAMES)
    for name, cost in zip(NAMES, COSTS):
        mean = cost * speed * (factors or {}).get(name, 1)
        for _ in range(round(chance.gauss(mean, mean ** 0.5))):
            recording.sample(name, period=10 ** 6)
    recording.write(path)


def diff(*options, **more):
    return ferv("diff", "--symfs", ".", *options, **more)


def real_changes(*options):
    return [row["symbol"] for row in json.loads(diff("--json", *options).stdout)["rows"] if row["significant"]]


@pytest.mark.parametrize("seed, speed", [(1, 1), (2, 1), (3, 1.1), (4, 0.9)])
def test_noise_and_a_slower_machine_are_no_change(seed, speed):
    write("perf.data.old", seed)
    write("perf.data", seed + 100, speed=speed)
    assert real_changes() == []
    assert "No function changed" in diff("--fail-above", 0).stdout


def test_a_slower_function_is_first_and_alone():
    write("old", 1)
    write("new", 2, {"middle": 1.2})
    assert real_changes("old", "new") == real_changes("new", "old") == ["middle"]
    first = diff("old", "new").stdout.splitlines()[2].split()
    assert first[-1] == "middle" and first[1].startswith("+") and first[2].startswith("+")
    assert "middle grew" in diff("old", "new", "--fail-above", 2, status=1).stderr
    diff("old", "new", "--fail-above", 10)
    diff("new", "old", "--fail-above", 2)


def test_different_events_are_refused():
    write("perf.data.old", 1)
    write("perf.data", 1, event="page-faults")
    assert "different events" in diff(status=1).stderr


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
def test_functions_match_across_a_rebuild():
    pathlib.Path("work.c").write_text("""
        #include <time.h>
        #define WORK(name, ms) __attribute__((noinline)) void name(void) { \\
            for (long end = clock() + ms * 1000; clock() < end;) for (volatile int i = 0; i < 9999; i++); }
        WORK(first, 40) WORK(second, COST) WORK(third, 40)
        int main(void) { for (int i = 0; i < 5; i++) first(), second(), third(); }""")
    for name, flags in [("old", ["-DCOST=40"]), ("new", ["-DCOST=52", "-falign-functions=256"])]:
        run("gcc", "-O1", *flags, "work.c", "-o", name)
        ferv("record", "-e", "cpu-clock:u", "-F", 5000, f"./{name}")
    assert real_changes() == ["second"]
