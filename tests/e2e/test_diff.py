"""`ferv diff`."""
import contextlib
import json
import os
import pathlib
import random

import pytest

from harness import as_user, build, ferv, run, started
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
            for (long end = clock() + ms * 1000; clock() < end;) for (volatile int i = 0; i < 199999; i++); }
        WORK(first, 40) WORK(second, COST) WORK(third, 40)
        int main(void) { for (int i = 0; i < 5; i++) first(), second(), third(); }""")
    for name, flags in [("old", ["-DCOST=40"]), ("new", ["-DCOST=52", "-falign-functions=256"])]:
        run("gcc", "-O1", *flags, "work.c", "-o", name)
        ferv("record", "-e", "cpu-clock:u", "-F", 5000, f"./{name}")
    assert real_changes() == ["second"]


def test_children_finds_the_caller_of_many_small_changes():
    for path, more in [("old", 0), ("new", 25)]:
        recording = Recording()
        for stack, count in [("main steady", 3000), *((f"main parse parse leaf{i}", 50 + more) for i in range(30))]:
            for _ in range(count):
                recording.sample(stack, period=10 ** 6)
        recording.write(path)
    diff("old", "new", "--fail-above", 10)
    diff("old", "new", "--fail-above", 10, "--children", status=1)
    found = {row["symbol"]: row for row in json.loads(diff("old", "new", "--children", "--json").stdout)["rows"]}
    assert (found["parse"]["cost_before"], found["parse"]["cost_after"]) == (1500 * 10 ** 6, 2250 * 10 ** 6)
    assert found["parse"]["significant"] and not found["steady"]["significant"] and found["main"]["baseline"] == 100


def test_what_needs_stacks_or_waiting_says_so():
    recording = Recording()
    recording.sample("hot", chain=[])
    recording.write("flat")
    assert "no stacks" in diff("flat", "flat", "--children", status=1).stderr
    assert "no waiting time" in diff("flat", "flat", "--wall", status=1).stderr
    diff("flat", "flat", "--wall", "-e", "cpu-clock", status=2)


def record_slower(path, shape, delay, prefix=()):
    ferv("run", "-o", path, build("slower.c", "-g"), shape, delay, prefix=prefix)


def gate(*options, status):
    """The JSON, and what was said."""
    result = ferv("diff", "-f", "--json", "--fail-above", 20, *options, status=status)
    return json.loads(result.stdout), result.stderr


def changes(table, verdict):
    return {row["symbol"]: row for row in table["rows"] if row["change"] == verdict}


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
@pytest.mark.parametrize("shape, is_user, cause, kind, victim", [
    ("sleep", False, "back_off", "sleep", "main"), ("sleep", True, "back_off", "sleep", "tick"),
    ("reply", True, "await_reply", "io", "listen_idly"), ("lock", False, "back_off", "sleep", "take_steps"),
    ("child", True, "back_off", "sleep", "consume")])
def test_a_new_wait_fails_the_gate_and_those_who_wait_for_it_are_not_blamed(shape, is_user, cause, kind, victim):
    prefix = as_user() if is_user else []
    record_slower("old", shape, 0, prefix)
    record_slower("new", shape, 1500, prefix)
    found, said = gate("old", "new", status=1)
    real = changes(found["waiting"], "real")
    assert list(real) == [cause] and real[cause]["wait"] == kind and f"waiting in {cause} grew" in said
    assert real[cause]["delay"] > 1.2e9 and {victim, "await_jobs"} <= set(changes(found["waiting"], "follows"))
    assert list(changes(gate("new", "old", status=0)[0]["waiting"], "real")) == [cause]


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
def test_the_views_of_a_new_wait():
    record_slower("old", "sleep", 0)
    record_slower("new", "sleep", 1500)
    text = ferv("diff", "old", "new", "-o", "diff.html").stdout
    assert text.startswith("back_off waits") and "No function changed" not in text
    assert "back_off waits" in pathlib.Path("diff.html").read_text()
    wall = gate("old", "new", "--wall", status=1)[0]
    assert wall["event"] == "wall-time" and "waiting" not in wall
    assert "back_off" in changes(wall, "real") and {"tick", "main"} <= set(changes(wall, "follows"))
    assert "compute" in changes(wall, "noise")
    path = gate("old", "new", "--critical-path", status=1)[0]
    assert path["event"] == "critical-path" and "waiting" not in path and "back_off" in changes(path, "real")
    assert sum(row["cost_after"] for row in path["rows"] if row["symbol"] in ["tick", "await_jobs"]) < 1e8
    callers = changes(gate("old", "new", "--children", status=1)[0]["waiting"], "real")
    assert {"back_off", "step", "take_steps"} <= set(callers) and not {"main", "tick", "usleep"} & set(callers)
    first = gate("old", "old", status=0)[0]["event"]
    assert "waiting" not in gate("old", "new", "-e", first, status=None)[0]
    gate("old", "new", "-S", "compute,tick,main", status=0)
    gate("old", "new", "--time", "0,", status=1)
    ferv("diff", "old", "new", "--fail-above", 100000)
    ferv("record", "-o", "plain", "-g", build("slower.c", "-g"), "sleep", 0)
    assert "waiting is not compared, as plain has none" in ferv("diff", "plain", "new", status=None).stderr


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
def test_a_program_that_only_sleeps():
    for path, seconds in [("old", 0.3), ("new", 1.5)]:
        ferv("run", "-o", path, "sh", "-c", f"sleep {seconds}; true")
    real = changes(gate("old", "new", status=1)[0]["waiting"], "real")
    assert [row["wait"] for row in real.values()] == ["sleep"]


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
def test_more_work_is_not_blamed_on_waiting():
    record_slower("old", "work", 0)
    record_slower("new", "work", 600)
    found, said = gate("old", "new", status=1)
    assert "compute grew" in said and not changes(found["waiting"], "real")
    assert "main" in changes(found["waiting"], "follows")


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
@pytest.mark.parametrize("shape, is_user", [("lock", False), ("child", True)])
def test_a_busy_machine_is_no_change_in_waiting(shape, is_user):
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))]
    prefix = as_user() if is_user else []
    command = [*pinned, build("slower.c", "-g"), shape, 200]
    ferv("run", "-o", "quiet", *command, prefix=prefix)
    with contextlib.ExitStack() as rivals:
        for _ in range(4):
            rivals.enter_context(started(*pinned, "sh", "-c", "while :; do :; done"))
        ferv("run", "-o", "busy", *command, prefix=prefix)
    for options in [["quiet", "busy"], ["busy", "quiet"]]:
        waiting = json.loads(ferv("diff", "-f", "--json", *options).stdout)["waiting"]
        assert not changes(waiting, "real") and "await_jobs" in changes(waiting, "follows")
