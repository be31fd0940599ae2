"""The cause in `run`'s first paragraph, the critical path and locks' holders, on programs whose answer is known."""
import contextlib
import json
import os
import pathlib
import re
import resource

import pytest

import machine
from cause_programs import BY_NAME, CASES, WHOLE, command_of, program_of
from harness import ROOT, as_user, build, ferv, need_tracepoints, report, run, samples, started, wait_until
from skips import require

pytestmark = pytest.mark.usefixtures("sampling")
WHO = pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
IN_C = [case for case in CASES if case.source.endswith(".c") and case.cause and not case.is_endless]
SANITIZED = {"mutex", "pipeline-processes"}
# Where the scheduler names the waker, one kind of lock or queue is like another. Inference has rules for each.
ONLY_INFERRED = {"rwlock", "semaphore", "sysv", "flock", "fcntl", "mutex-computing", "pipeline-threads",
                 "pipeline-sleeping", "replies-joined", "barrier", "helper", "ending-asleep"}


def runs_of(cases):
    return [pytest.param(case, who, id=f"{case.name}-{name}",
                         marks=[] if case.name in SANITIZED and who is as_user else [pytest.mark.unsanitized])
            for case in cases for name, who in [("self", list), ("user", as_user)]
            if who is as_user or case.name not in ONLY_INFERRED]


def profile(case, who, *options):
    """What the program measured of itself, and the first paragraph."""
    with contextlib.ExitStack() as stack:
        if case.server:
            server = stack.enter_context(started(*who(), *program_of(case), *case.server.split()))
            assert server.stdout.readline() == "ready\n"
        result = ferv("run", *options, *command_of(case), prefix=who())
    paragraph = re.search(r"Profile of [^\n]*\n(.*?)\n +[\d.]+ m?s wall", result.stderr, re.S)[1]
    return json.loads(result.stdout.splitlines()[-1]), " ".join(paragraph.split())


def assert_verdict(summary, expected):
    """Other work on the machine does make a busy program wait for a CPU, and counters may say more than "cpu"."""
    fitting = {expected} | ({"memory", "branch"} if expected == "cpu" and machine.has_counters() else set())
    if summary["runnable_seconds"] > summary["user_seconds"] / 2 > summary["wall_seconds"] / 10:
        fitting.add("runqueue")
    assert summary["verdict"] in fitting, summary["explanation"]


def on_path(function=None):
    return sum(sample.period for sample in samples("--critical-path") if function in [None, *sample.user]) / 1e9


def fsync_waits():
    with open("probe", "wb", buffering=0) as file:
        before = resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw
        for _ in range(20):
            file.write(bytes(4096))
            os.fsync(file.fileno())
        return resource.getrusage(resource.RUSAGE_THREAD).ru_nvcsw - before >= 20


@pytest.mark.parametrize("case, who", runs_of(case for case in IN_C if case.name != "journal"))
@pytest.mark.timed
def test_the_first_paragraph_names_the_cause(case, who):
    own, paragraph = profile(case, who)
    summary = report("--summary")
    cause, wall = summary["cause"], summary["wall_seconds"]
    if case.name == "serial" and own["path"]["parse_input"] < own["wall"] / 2:  # the CPUs were taken
        assert on_path(case.cause) == pytest.approx(own["path"][case.cause], abs=0.05 * wall)
        return
    assert_verdict(summary, case.verdict)
    assert paragraph == summary["explanation"] and f"{case.cause} ({case.source}:{cause['line']})" in paragraph
    assert cause["symbol"] == case.cause and not any(decoy in paragraph for decoy in case.decoys.split())
    assert summary["has_critical_path"] == case.has_path
    if case.has_path:
        assert cause["seconds"] == pytest.approx(own["path"][case.cause], abs=0.05 * wall)
        assert f"{cause['percent']:.0f}% of the wall time" in paragraph
        assert on_path() == pytest.approx(wall, rel=0.001)
    if case.verdict == "lock":
        assert cause["victims"][0]["symbol"] in case.decoys.split() and cause["victims"][0]["on"] == "lock"
    if who is as_user and case.verdict == "lock":
        assert cause["inferred"] and "inferred" in paragraph


@pytest.mark.parametrize("name, who", [("replies-child", list), ("mutex", as_user)])
@pytest.mark.timed
@pytest.mark.unsanitized
def test_the_saving_is_what_removing_the_cause_saves(name, who):
    case = BY_NAME[name]
    assert case.saving == WHOLE
    own, _ = profile(case, who)
    fixed = min(json.loads(run(*who(), *command_of(case, fixed=True)).stdout)["wall"] for _ in range(3))
    assert report("--summary")["cause"]["saving_seconds"] == pytest.approx(own["wall"] - fixed, rel=0.15)


@pytest.mark.timed
@pytest.mark.unsanitized
def test_the_saving_is_less_where_other_work_takes_over():
    _, paragraph = profile(BY_NAME["replies-joined"], list)
    cause = report("--summary")["cause"]
    assert cause["saving_seconds"] < cause["seconds"] - 0.4 and "would then be waited for" in paragraph


@WHO
@pytest.mark.timed
@pytest.mark.unsanitized
def test_make_has_a_command_line_for_a_cause(who):
    own, paragraph = profile(BY_NAME["make"], who)
    summary = report("--summary")
    assert "'cc1 ... huge_tables.c'" in paragraph and summary["cause"]["kind"] == "command"
    assert "huge_tables.c" in summary["processes"][0]["cmdline"]
    compiling = sum(row["period"] for row in report("--critical-path", "--no-children", "--sort", "cmdline")
                    ["events"][0]["rows"] if "huge_tables" in row["cmdline"]) / 1e9
    assert compiling == pytest.approx(own["path"]["huge_tables.c"], abs=0.05 * summary["wall_seconds"])


@WHO
@pytest.mark.timed
@pytest.mark.unsanitized
def test_gos_runtime_waits_for_a_timer_and_not_for_io(who):
    _, paragraph = profile(BY_NAME["go-mutex"], who)
    summary = report("--summary")
    assert summary["verdict"] == "sleep" and summary["cause"]["on"] == "timer"
    assert "Go's runtime waits for a timer" in paragraph and "I/O" not in paragraph


@pytest.mark.parametrize("who", [list, pytest.param(as_user, marks=pytest.mark.unsanitized)], ids=["self", "user"])
@pytest.mark.timed
def test_a_wait_for_the_disk_is_named_so(who):
    """Each wait is brief, and an ordinary user's ferv must look while it lasts."""
    require(fsync_waits(), "a disk that fsync waits for")
    profile(BY_NAME["journal"], who)
    flushes = [group for group in report("--summary")["wait_groups"]
               if group["symbol"] == "flush_journal" and group["kind"] == "io"]
    assert {group["on"] for group in flushes} == {"disk"}


@WHO
def test_a_moment_is_too_little_to_judge(who):
    for _ in range(20):
        _, paragraph = profile(BY_NAME["blink"], who)
        summary = report("--summary")
        if summary["wall_seconds"] < 0.02:
            break
    assert (summary["verdict"], summary["cause"]) == ("unclear", None)
    assert "too little to judge" in paragraph and "in a loop" in paragraph


@WHO
@pytest.mark.timed
def test_a_masters_busy_worker_is_found_and_the_idle_are_set_aside(who):
    with started(*who(), *command_of(BY_NAME["prefork"])) as master:
        assert master.stdout.readline() == "ready\n"
        text = ferv("run", "-p", master.pid, "--duration", 1, prefix=who()).stderr
    summary = report("--summary")
    assert_verdict(summary, "cpu")
    assert summary["cause"]["symbol"] == "render_page" and not summary["has_critical_path"]
    assert summary["idle_threads"] == 6 and "6 idle threads are set aside" in text
    assert "7 processes, by CPU time" in text and summary["processes"][0]["cmdline"] == summary["cause"]["cmdline"]
    assert {group["symbol"] for group in summary["wait_groups"] if group["idle"]} >= {"await_request", "janitor"}
    assert any("had not ended" in warning for warning in report("--critical-path")["warnings"])


@pytest.mark.parametrize("case, who", runs_of(case for case in IN_C if case.source == "holder.c" and case.has_path))
@pytest.mark.timed
def test_each_kind_of_lock_has_its_holder(case, who):
    tables = json.loads(ferv("lock", "contention", "--json", *command_of(case), prefix=who()).stdout)
    holder = tables["holders"][0]
    assert (holder["symbol"], holder["caller"], holder["lock"]) == (case.cause, "reload_table",
                                                                    tables["locks"][0]["lock"])
    assert holder["doing"] == {"sleep": "sleeping", "cpu": "running"}[case.does] and holder["percent"] > 60
    assert who is list or any("inferred" in warning for warning in tables["warnings"])


@pytest.mark.timed
@pytest.mark.unsanitized
def test_a_kernel_lock_has_its_holder():
    need_tracepoints()
    tables = json.loads(ferv("lock", "contention", "--json", build("causes/map_lock.c", "-g")).stdout)
    assert ("map_and_fill", "running") in {(row["symbol"], row["doing"]) for row in tables["kernel_holders"]}


def test_holders_stand_beside_the_waiters():
    ferv("run", *command_of(BY_NAME["mutex"]))
    text = ferv("lock", "report").stdout
    assert re.search(r"mutex .* lock_table .* download_prices\n", text)
    assert re.search(r"sleeping +download_prices +holder.c:\d+ +reload_table\n", text)


@pytest.mark.timed
@pytest.mark.parametrize("name", ["mutex", "ending-stop"])
@pytest.mark.unsanitized
def test_with_no_perf_events(name):
    profile(BY_NAME[name], list, "--sampler", "ptrace")
    assert report("--summary")["cause"]["symbol"] == BY_NAME[name].cause


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
@pytest.mark.timed
@pytest.mark.unsanitized
def test_a_shell_waits_for_its_longest_job(sampler):
    ferv("run", "--sampler", sampler, "sh", "-c", "sleep 0.3 & sleep 0.7; wait")
    assert report("--summary")["cause"]["cmdline"] == "sleep 0.7"


@pytest.mark.timed
@pytest.mark.unsanitized
def test_many_short_runs_are_one_cause():
    text = ferv("run", "sh", "-c", "for i in 1 2 3 4 5 6 7 8; do sleep 0.05$i; done; true").stderr
    assert report("--summary")["cause"]["runs"] == 8 and "8 runs of sleep" in " ".join(text.split())


@pytest.mark.timed
def test_every_view_shows_the_path():
    ferv("run", "-o", "old.data", *command_of(BY_NAME["replies-child"], fixed=True))
    own, _ = profile(BY_NAME["replies-child"], list)
    wall = report("--summary")["wall_seconds"] * 1e9
    event, = report("--critical-path", "--children")["events"]
    assert event["event"] == "critical-path" and event["period"] == pytest.approx(wall, rel=0.001)
    shares = {row["symbol"]: row["children"] for row in event["rows"]}
    assert shares["search_archive"] == pytest.approx(100e9 * own["path"]["search_archive"] / wall, abs=5)
    assert shares.get("compress_logs", 0) < 5 < 20 < max(
        row["children"] for row in report("--wall", "--children")["events"][0]["rows"]
        if row["symbol"] == "compress_logs")
    folded = ferv("export", "--critical-path", "--format", "folded", "-o", "-").stdout
    assert sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines()) == event["period"]
    assert "search_archive" in ferv("annotate", "--critical-path", "--stdio").stdout
    assert "search_archive" in ferv("diff", "--critical-path", "old.data", "perf.data").stdout
    piped = ferv("script", "--critical-path", "-i", "-", input=pathlib.Path("perf.data").read_bytes(), text=False)
    assert piped.stdout == ferv("script", "--critical-path", text=False).stdout != b""
    ferv("export", "--critical-path", "-o", "path.html")
    assert "critical-path" in pathlib.Path("path.html").read_text()


def test_a_range_of_the_path():
    ferv("run", build("waits.c", "-g"), "sleeps", 400)
    longest = max(samples("--critical-path"), key=lambda sample: sample.period)
    times = [longest.time - 2 * 10 ** 7, longest.time - 10 ** 7]
    start, stop = (f"{time // 10 ** 9}.{time % 10 ** 9:09}" for time in times)
    assert report("--critical-path", "--time", f"{start},{stop}")["events"][0]["period"] == 10 ** 7


def test_a_recording_of_the_last_release_has_a_path():
    path = ROOT / "tests" / "data" / "format-2.data"
    assert report("-i", path, "--critical-path")["events"][0]["period"] == pytest.approx(
        report("-i", path, "--summary")["wall_seconds"] * 1e9, rel=0.001)


def test_what_has_no_path_is_refused():
    ferv("record", "true")
    for path in ["perf.data", ROOT / "tests" / "data" / "format-1-waits.data"]:
        assert "ferv run" in ferv("report", "-fi", path, "--critical-path", status=1).stderr
    ferv("run", "true")
    for other in [["--summary"], ["-e", "offcpu-time"]]:
        assert "--critical-path" in ferv("report", "--critical-path", *other, status=2).stderr


def test_call_paths_end_in_the_users_code_and_the_fallback_comes_last():
    text = ferv("run", build("waits.c", "-g"), "pool", 200).stderr
    assert report("--summary")["functions"][0]["callers"] == ["cpu"]
    assert ("hardware counters" in text.splitlines()[-1]) == (not machine.has_counters())
    assert "hardware counters" not in text.split("Profile of")[0]


def test_waits_are_told_apart_by_their_callers_and_by_what_they_wait_on():
    with started(build("causes/wrapped.c", "-g")) as server:
        assert server.stdout.readline() == "ready\n"
        tasks = pathlib.Path(f"/proc/{server.pid}/task")
        wait_until(lambda: all(" S " in (tasks / tid / "stat").read_text() for tid in os.listdir(tasks)))
        ferv("run", "-p", server.pid, "--duration", 0.2)
    groups = {group["symbol"]: group["on"] for group in report("--summary")["wait_groups"]}
    assert groups == {"serve_clients": "socket", "watch_log": "pipe", "keep_time": "timer", "main": "thread"}
