"""ferv stat, with the events that every machine has. test_guest_stat.py has the hardware ones."""
import json
import os
import pathlib
import re
import signal

import pytest

import machine
from harness import (as_user, build, counts, cpu_timer, ferv, ferv_path, need, run, started, status_of, wait_for_exec,
                     wait_until)

pytestmark = pytest.mark.usefixtures("sampling")


def counted(*words):
    return [build("counted.c", "-no-pie"), *words]


def stat(*words, **options):
    return counts(ferv("stat", "-j", *words, **options).stderr)


def test_text_layout_and_streams():
    result = ferv("stat", "echo", "hello")
    assert result.stdout == "hello\n"
    assert "\n Performance counter stats for 'echo hello':\n" in result.stderr
    assert re.search(r"^ +[\d.]+ msec task-clock +# +[\d.]+ +CPUs utilized$", result.stderr, re.M)
    assert re.search(r"^ +[\d.]+ seconds time elapsed\n\n.* user\n.* sys$", result.stderr, re.M)
    for event in ["context-switches", "cpu-migrations", "page-faults", "cycles", "instructions", "branch-misses"]:
        assert re.search(rf"^ +([\d,]+|<not \w+>) +{event}", result.stderr, re.M)
    assert ("cannot be known" in result.stderr) == bool(re.search("<not supported> +cycles", result.stderr))
    assert ("cannot be known" in result.stderr) != machine.has_counters()


@pytest.mark.parametrize("options", [[], ["-r", "2"], ["-I", "1000"]])
def test_counts_columns_and_keys_agree_with_perf(options):
    need("perf")
    words = ["stat", "-e", "task-clock,page-faults:u", *options, *counted("faults", 5000)]
    ours, theirs = ([line.split(",") for line in run(tool, words[0], "-x,", *words[1:]).stderr.splitlines()]
                    for tool in [ferv_path(), "perf"])
    at = ours[1].index("page-faults:u")
    assert [len(row) for row in ours] == [len(row) for row in theirs] and theirs[1][at] == "page-faults:u"
    assert float(ours[1][at - 2]) == pytest.approx(float(theirs[1][at - 2]), rel=0.01)
    ours, theirs = (json.loads(run(tool, words[0], "-j", *words[1:]).stderr.splitlines()[0])
                    for tool in [ferv_path(), "perf"])
    assert list(ours) == list(theirs)


@pytest.mark.parametrize("user", [False, True])
def test_context_switches_of_children_and_threads(user, own):
    found = stat("sh", "-c", '"$@"; true', "sh", *counted("sleeps", 250, 2), prefix=as_user() if user else ())
    assert own.total.switches > 400
    assert -5 < found["context-switches"] - own.total.switches < 25  # the shell's, and those of the exit
    assert found["cpu-migrations"] <= found["context-switches"]


@pytest.mark.parametrize("options", [[], ["-r", "2"], ["-I", "50"]])
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exit_status(options, script, status):
    assert "task-clock" in ferv("stat", *options, "sh", "-c", script, status=status).stderr


def test_missing_command_prints_no_counts():
    assert "task-clock" not in ferv("stat", "no-such-program", status=127).stderr


def test_mean_of_all_runs_when_one_is_much_shorter():
    script = 'if [ -e seen ]; then exec "$0" faults 10000; else : >seen; fi'
    row = json.loads(ferv("stat", "-j", "-r5", "-e", "page-faults:u", "sh", "-c", script, *counted()).stderr)
    assert float(row["counter-value"]) == pytest.approx(8000, abs=300)
    assert row["variance"] == pytest.approx(25, abs=1.5)


def test_intervals_add_up(own):
    text = ferv("stat", "-j", "-I", "30", "-e", "cs", *counted("sleeps", 2000)).stderr
    found = [json.loads(line) for line in text.splitlines()]
    assert len(found) >= 4 and sum(float(row["counter-value"]) for row in found) == pytest.approx(
        own.total.switches, abs=15)
    assert len(ferv("stat", "-x,", "-I20", "--interval-count=3", "-e", "cs", "sleep", 30).stderr.splitlines()) == 3


@pytest.mark.timed
def test_delay_leaves_out_the_start():
    script = "$0 faults 3000; sleep 1; $0 faults 1000"
    assert 1000 < stat("-D", "500", "-e", "page-faults:u", "sh", "-c", script, *counted())["page-faults:u"] < 1500
    result = ferv("stat", "-D", "5000", "true")
    assert "nothing was counted" in result.stderr and "<not counted> msec task-clock" in result.stderr


def test_attach_follows_new_threads_and_stops_with_the_target():
    with started(*counted("faults", 2000, 3), env={"WAIT": "1"}) as target:
        wait_for_exec(target, counted()[0])
        with started(ferv_path(), "stat", "-p", target.pid, "-j", "-e", "page-faults:u,duration_time",
                     "sh", "-c", ": >ready; exec sleep 60") as counter:
            wait_until(lambda: os.path.exists("ready"))
            target.stdin.close()
            assert counter.wait(30) == 0
            found = counts(counter.stderr.read())
    assert 6000 <= found["page-faults:u"] < 6200 and found["duration_time"] < 20e9


def test_per_thread_shows_idle_threads_at_zero():
    with started(build("shapes.c"), "threads", 60000) as target:
        wait_until(lambda: len(os.listdir(f"/proc/{target.pid}/task")) == 5)
        workers = set(map(int, os.listdir(f"/proc/{target.pid}/task"))) - {target.pid}
        run(*cpu_timer(0.02, *workers))
        wait_until(lambda: status_of(target.pid)[0] == "S")
        text = ferv("stat", "--per-thread", "-x,", "-e", "task-clock", "-p", target.pid,
                    *cpu_timer(0.05, *workers)).stderr
    found = {line.split(",")[0].rsplit("-")[0]: float(line.split(",")[1]) for line in text.splitlines()}
    assert found.pop("shapes") == 0 and len(found) == 4 and min(found.values()) > 25


def test_interrupt_prints_the_counts():
    with started(ferv_path(), "stat", "sh", "-c", ": >ready; exec sleep 60") as counter:
        wait_until(lambda: os.path.exists("ready"))
        counter.send_signal(signal.SIGINT)
        assert counter.wait(30) == 130 and "task-clock" in counter.stderr.read()


def test_output_file():
    assert "task-clock" not in ferv("stat", "-o", "counts", "-e", "task-clock", "true").stderr
    ferv("stat", "-o", "counts", "--append", "-e", "task-clock", "true")
    assert pathlib.Path("counts").read_text().count("task-clock") == 2
    assert "Choose another" in ferv("stat", "-o", "no/counts", "touch", "ran", status=1).stderr
    assert not os.path.exists("ran")


def test_waiting_is_said_in_text_only():
    assert re.search(r"mostly waits.*'ferv run'", ferv("stat", "sleep", 0.1).stderr, re.S)
    assert "waits" not in ferv("stat", "-x,", "sleep", 0.1).stderr


def test_compare_marks_only_real_changes():
    def compare(a, b):
        text = ferv("stat", "--compare", "-j", "-e", "page-faults:u,major-faults:u", a, b).stderr
        return {row["event"]: row for row in map(json.loads, text.splitlines())}
    program = counted()[0]
    changed = compare(f"{program} faults 1000", f"{program} faults 1500")
    assert changed["page-faults:u"]["real"] and not changed["major-faults:u"]["real"]
    assert changed["page-faults:u"]["change-percent"] == pytest.approx(47, abs=3)
    # Two runs of one command differ by chance now and then, so here the noise is made: 0, 200 or 400 more by turns.
    pathlib.Path("noisy").write_text(f"echo >>$1; exec {program} faults $(($1 + $(wc -l <$1) % 3 * 200))")
    within_noise = compare("sh noisy 1000", "sh noisy 1050")["page-faults:u"]
    assert within_noise["change-percent"] > 1 and not within_noise["real"]
    ferv("stat", "--compare", "-r2", "echo A >>order", "echo B >>order")
    assert pathlib.Path("order").read_text().split() == list("ABBAAB")
    assert "'exit 3;' failed" in ferv("stat", "--compare", "true", "exit 3;", status=3).stderr
