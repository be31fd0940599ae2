"""`ferv calls`, the filters on its calls, and the bursts that `ferv run` finds by itself."""
import contextlib
import functools
import json
import math
import os
import pathlib
import re
import shutil
import socket

import pytest

import machine
from harness import (PROGRAMS, ROOT, as_user, build, ferv, ferv_path, need, need_breakpoints, need_perf_record,
                     need_root, need_tracepoints, report, run, samples, shared_folder, started, status_of,
                     wait_for_cpu, wait_for_recording, wait_until)
from interpreters import SYSTEM_PYTHON
from perfdata import two_threads
from skips import require
from ways import waiting

pytestmark = pytest.mark.usefixtures("sampling")
MS = 1000000
SLOW = 20 * MS  # of requests.c, in one call of 200
NAP = 2 * MS  # of ways_out.cc
KEPT = ROOT / "tests" / "data" / "calls-of-format-2.data"
GOCACHE = os.environ.get("GOCACHE", os.path.expanduser("~/.cache/go-build"))
CAUSES = {"work": ("work", "rebuild_index", None, "the rare work"),
          "sleep": ("wait", "flush_log", "timer", "the rare sleep"),
          "lock": ("wait", "look_up", "lock", "the rare wait")}


def prefix_for(probes):
    if probes == "breakpoints":
        need_breakpoints()
        return as_user()
    need_root("to set uprobes")
    need_tracepoints()
    require(os.path.exists("/sys/bus/event_source/devices/uprobe"), "uprobes")
    return []


@pytest.fixture(params=["uprobes", "breakpoints"])
def who(request):
    """What to put before ferv, for each kind of probe."""
    return prefix_for(request.param)


@pytest.fixture
def anyone():
    """For a test in which the kind makes no difference."""
    return prefix_for("breakpoints" if machine.has_breakpoints() else "uprobes")


def requests():
    return build("requests.c", "-g")


def ways_out():
    return build("ways_out.cc", "-g", compiler="g++")


def plugin():
    return build("ways_out.cc", "-DLIBRARY", "-shared", "-fPIC", compiler="g++")


def line_of(comment):
    return 1 + (PROGRAMS / "requests.c").read_text().split(f"/* {comment} */")[0].count("\n")


def calls(who, *words, **options):
    result = ferv("calls", "--json", *words, prefix=who, **options)
    result.found = json.loads(result.stdout)
    result.first = result.found["functions"][0]
    result.ends = {how: count for how, count in result.first["ends"].items() if count}
    return result


def assert_cause(deed, cause):
    kind, symbol, on, comment = CAUSES[cause]
    assert (deed["kind"], deed["symbol"], deed["on"], deed["line"]) == (kind, symbol, on, line_of(comment))
    if cause == "lock":
        holder = deed["cause"]
        assert (deed["lock"], holder["symbol"], holder["line"]) == ("table_lock", "reload_table",
                                                                    line_of("the rare holder"))


@pytest.mark.timed
@pytest.mark.parametrize("cause", CAUSES)
def test_a_known_answer(who, cause):
    result = calls(who, "handle", "--", requests(), cause, 1000)
    found, own = result.first, sorted(map(int, re.findall(r"^\d+$", result.stderr, re.M)))
    assert result.found["probes"] == ("breakpoints" if who else "uprobes")
    assert (len(own), found["count"], result.ends) == (1000, 1000, {"returned": 1000})
    for key, share in [("median_ns", 0.5), ("p90_ns", 0.9), ("p999_ns", 0.999)]:
        assert found[key] == pytest.approx(own[math.ceil(1000 * share) - 1], rel=0.1), key
    # Outside the probes, a stall lengthens only the program's own figure.
    assert found["p90_ns"] <= found["p99_ns"] <= own[989] and found["p999_ns"] <= found["max_ns"] <= own[-1]
    assert sum(bucket["count"] for bucket in found["histogram"]) == 1000
    assert_cause(found["slow"]["causes"][0], cause)
    assert CAUSES[cause][1] in found["explanation"]
    assert [call["length_ns"] for call in found["slowest"][:2]] == [found["max_ns"], found["p999_ns"]]
    assert {(call["caller"], call["line"], call["comm"]) for call in found["slowest"]} == {
        ("main", line_of("the caller"), "requests")}


@pytest.mark.parametrize("shape, name, count, ends", [
    ("recursion", "recurse", 20, {"returned": 100}),
    ("threads", "tiny", 200, {"returned": 1200}),
    ("longjmp", "jumps_back", 20, {"returned": 10, "thrown": 10}),
    ("loop", "loops", 20, {"returned": 20})])
def test_every_call_is_counted(who, shape, name, count, ends):
    result = calls(who, name, "--", ways_out(), shape, count)
    assert result.ends == ends and result.first["count"] == sum(ends.values())
    assert result.first["nested"] == (80 if shape == "recursion" else 0)


def test_an_exception_ends_its_call(who):
    """Those that throw have napped first, and the first one's catcher then sleeps for 50 ms."""
    result = calls(who, "throws", "--", ways_out(), "exception", 20)
    assert result.ends == {"returned": 10, "thrown": 10} and result.first["p90_ns"] >= NAP
    inside = [sample for sample in samples("--in", "throws") if sample.event == "offcpu-time"]
    assert inside and all("throws(long)" in sample.user for sample in inside if sample.period > NAP / 2 and
                          "blocked in" in sample.frames[0].symbol)


def test_a_call_that_is_open_at_the_end(who):
    result = calls(who, "never_returns", "--", ways_out(), "exit", 20, status=3)
    assert result.ends == {"returned": 19, "open": 1} and result.first["timed"] == 19
    last, = [call for call in result.first["slowest"] if call["end"] == "open"]
    assert last["length_ns"] >= 10 * NAP
    hung = calls([], "-f", "--over", "19ms").first
    assert hung["hung"]["count"] == 1 and "1 call of never_returns(long) had not returned" in hung["explanation"]
    assert ("wait", "timer", None) in [(deed["kind"], deed["on"], deed["cause"]) for deed in hung["hung"]["causes"]]


@pytest.mark.timed
def test_a_sample_does_not_make_a_short_call_slow(who):
    """All calls do the same, in less time than a sample's interrupt may take."""
    slow = calls(who, "handle", "--", build("requests.c", "-g", "-DUSUAL=5000"), "none", 20000).first["slow"]
    assert not slow or not [deed for deed in slow["causes"] if deed["kind"] == "work" and not deed["other_ns"]]


def test_coroutines_do_not_end_each_others_calls(who):
    result = calls(who, "yields", "--", ways_out(), "tasks", 20)
    assert (result.first["count"], result.ends["returned"]) == (20, 18)


def test_a_call_lasts_through_its_tail_jump(who):
    result = calls(who, "ends_in_jump", "--", ways_out(), "jump", 10)
    assert result.ends == {"returned": 10} and result.first["histogram"][0]["from_ns"] >= NAP


def test_the_site_of_an_indirect_call_is_learned(who):
    result = calls(who, "ends_in_jump", "--", ways_out(), "pointer", 250)
    assert result.first["count"] == 250 and set(result.ends) <= {"returned", "jumped"}
    assert result.ends["returned"] > 50 and result.first["histogram"][0]["from_ns"] >= NAP


def test_more_returns_than_breakpoints(who):
    result = calls(who, "scatters", "--", ways_out(), "returns", 6)
    assert result.first["count"] == 120
    if not who or result.ends == {"returned": 120}:  # ARM64 may have 16
        assert result.ends == {"returned": 120} and "cannot cover" not in result.stderr
        assert not who or not machine.IS_X86
    else:
        assert set(result.ends) <= {"returned", "unseen"} and result.first["timed"] == result.ends.get("returned", 0)
        assert "cannot cover the 6 ways out of scatters" in result.stderr and "sudo" in result.stderr


def test_too_many_functions_for_the_breakpoints():
    names = "tiny,recurse,throws,jumps_back,yields,loops,scatters,has_inlined,price"
    said = ferv("calls", names, "--", ways_out(), "loop", 1, prefix=prefix_for("breakpoints"), status=1).stderr
    assert "hardware breakpoints do not cover" in said and "sudo" in said and not os.path.exists("perf.data")


@pytest.mark.parametrize("name, symbols", [
    ("price", {"shop::price(int, int)", "shop::price(double)"}),
    ("shop::price(int, int),has_inl", {"shop::price(int, int)", "has_inlined()"}),
    ("ways_out:_ZN4shop5priceEd", {"shop::price(double)"})])
def test_names(anyone, name, symbols):
    found = calls(anyone, name, "--", ways_out(), "names", 7).found["functions"]
    assert {function["symbol"]: function["count"] for function in found} == dict.fromkeys(symbols, 7)


def test_an_imported_function_is_the_librarys(who):
    """The program has a stub and a slot of that name, and neither is to be probed."""
    found = calls(who, "usleep", "--", ways_out(), "jump", 5).found["functions"]
    assert [(function["dso"], function["count"]) for function in found] == [("libc.so.6", 5)]


def test_libraries_that_are_loaded_later_by_children(who):
    result = calls(who, "in_plugin", "--", "sh", "-c", "$0 plugin 10 $1; $0 plugin 20 $1; true", ways_out(), plugin())
    assert (result.ends, result.found["uncounted_ns"]) == ({"returned": 30}, 0)


@pytest.mark.timed
def test_probes_outlast_a_chain_of_programs(who):
    """Each has its libc elsewhere, and the breakpoints of one must serve the next, a few milliseconds late."""
    result = calls(who, "libc.so:usleep", "--", *["env"] * 9, ways_out(), "jump", 100)
    assert 50 < result.ends["returned"] <= 100
    assert result.ends == {"returned": 100} or (who and "had no probes yet" in result.stderr)


@pytest.mark.timed
def test_a_library_that_is_loaded_again_and_again(who):
    """Breakpoints reach each new copy a few milliseconds late. Of 20 copies, 8 would take the most that a CPU has."""
    result = calls(who, "in_plugin", "--", ways_out(), "reload", 20, plugin())
    assert 8 * 20 < result.first["count"] <= 400
    assert result.first["count"] == 400 or (who and "had no probes yet" in result.stderr)


@contextlib.contextmanager
def attached(who, name, *command):
    with waiting(*who, *command) as target, started(*who, ferv_path(), "calls", name, "-p", target.pid,
                                                    "--json") as recorder:
        wait_for_recording()
        yield target, recorder


def test_a_running_process(who):
    with attached(who, "handle", requests(), "none", 200) as (target, recorder):
        target.communicate("\n")
        assert json.loads(recorder.communicate()[0])["functions"][0]["ends"]["returned"] == 200


def test_a_running_process_that_loads_it_later_says_what_was_missed(who):
    with attached(who, "in_plugin", ways_out(), "plugin", 300, plugin()) as (target, recorder):
        target.communicate("\n")
        found = json.loads(recorder.communicate()[0])
    assert 0 < found["functions"][0]["count"] <= 300 and found["uncounted_ns"] > 0
    assert any("had no probes yet" in warning for warning in found["warnings"])


def test_the_target_is_let_go_and_outlives_a_killed_ferv(who):
    with started(*who, ferv_path(), "calls", "handle", "--", requests(), "none", 10 ** 6) as recorder:
        wait_for_recording()
        target = int(run("pgrep", "-x", "-P", recorder.pid, "requests").stdout)
        wait_until(lambda: re.search(r'"returned": [1-9]', ferv("calls", "-f", "--json", status=None).stdout))
        assert "TracerPid:\t0\n" in pathlib.Path(f"/proc/{target}/status").read_text()
        recorder.kill()
        recorder.wait()
        wait_for_cpu(target, 0.05)
        assert status_of(target)[0] in "RS"
    found = calls([], "-f").first
    assert found["count"] > 0 and found["slowest"][0]["caller"] == "main"
    wait_until(lambda: who or f"ferv/probe_{recorder.pid}_" not in machine.read_tracefs("uprobe_events"))


@pytest.mark.slow
@pytest.mark.unsanitized
def test_a_flood_of_calls_ends(who):
    """With probes on all of them, it would take over ten minutes."""
    result = calls(who, "tiny", "--", ways_out(), "flood", 3 * 10 ** 8, timeout=60)
    assert 1000 < result.first["count"] < 10 ** 7 and result.found["uncounted_ns"] > 0
    assert "the probes were taken out" in result.stderr and "over a tenth of its median" in result.stderr


@functools.lru_cache(maxsize=None)
def goroutines():
    need("go")
    run("go", "build", "-ldflags=-s -w", "-o", shared_folder() / "goroutines", PROGRAMS / "goroutines.go",
        env={**os.environ, "GOCACHE": GOCACHE})
    return shared_folder() / "goroutines"


@pytest.mark.slow
def test_go_whose_stacks_move(who):
    result = calls(who, "handle", "--", goroutines(), 100)
    assert (result.first["symbol"], result.ends) == ("main.handle", {"returned": 784, "thrown": 16})
    assert {deed["symbol"] for deed in result.first["slow"]["causes"]} <= {"main.rebuildIndex", None}


@pytest.mark.parametrize("name, program, reason, remedy", [
    ("only_inlined", ways_out, "only inlined", "would do: has_inlined()"),
    ("handel", requests, "no function of the program", "Did you mean 'handle'"),
    ("strlen", requests, "only chooses", "ferv run")])
def test_refusals_come_before_the_command_runs(anyone, name, program, reason, remedy):
    pathlib.Path("perf.data").write_text("an earlier one")
    result = ferv("calls", name, "--", program(), "none", 3, prefix=anyone, status=1)
    assert reason in result.stderr and remedy in result.stderr and not result.stdout
    assert os.listdir() == ["perf.data"] and pathlib.Path("perf.data").read_text() == "an earlier one"


def test_a_scripts_function_is_refused(anyone):
    script = "def handle():\n    while True: pass\nprint(flush=True)\nhandle()"
    with waiting(*anyone, SYSTEM_PYTHON.path, "-S", "-c", script) as target:
        said = ferv("calls", "handle", "-p", target.pid, prefix=anyone, status=1).stderr
    assert "it is Python code, which is interpreted" in said and re.search(r"would do: \S*Py", said)


@pytest.mark.parametrize("words, part", [
    (["--", "true"], "needs the name of a function"), (["f", "-a"], "neither -a"), (["f,,g", "true"], "empty name"),
    (["f", "--sampler", "ptrace", "true"], "perf events"), (["f", "--slowest", "0%", "true"], "above 0"),
    (["f", "--over", "soon", "true"], "a time"), (["f", "-i", "old.data", "true"], "use -o")])
def test_usage(words, part):
    assert part in ferv("calls", *words, status=2).stderr


def test_help_after_the_function():
    assert ferv("calls", "f", "--help").stdout == ferv("calls", "--help").stdout


# The kept recording is of `requests sleep 1000`, by an ordinary user.

def wall_time(*options):
    """By folded stack."""
    lines = ferv("export", "-f", "-i", KEPT, "--wall", *options).stdout.splitlines()
    return {line.rsplit(" ", 1)[0]: int(line.rsplit(" ", 1)[1]) for line in lines}


def test_a_kept_recording_reads_the_same():
    text = ferv("calls", "-f", "-i", KEPT).stdout.replace(str(KEPT), KEPT.name)
    assert text == KEPT.with_suffix(".txt").read_text()
    assert calls([], "-f", "-i", KEPT, "handle").first["slow"]["causes"][0]["symbol"] == "flush_log"


def test_a_recording_that_ends_before_its_calls_running_was_written():
    result = calls([], "-f", "-i", KEPT.with_name("calls-unfinished.data"))
    assert result.first["count"] == 225 and "is incomplete" in result.stderr
    assert [deed["kind"] for deed in result.first["slow"]["causes"]] == ["runnable"]


def test_a_few_samples_that_parked_goroutines_share_are_no_cause():
    """Of `goroutines 100`. Slow calls and others ran rebuildIndex, and only the slow ones' samples hit its time.Now."""
    result = calls([], "-f", "-i", KEPT.with_name("calls-of-goroutines.data"))
    assert [deed["kind"] for deed in result.first["slow"]["causes"]] == ["goroutine"]


@pytest.mark.parametrize("choice", [["--slowest", "0.5%"], ["--over", "10ms"], ["--in", "handle", "--over", "0.01"]])
def test_the_slow_calls_as_a_filter(choice):
    slowest, stacks = calls([], "-f", "-i", KEPT).first["slowest"], wall_time(*choice)
    assert sum(stacks.values()) == pytest.approx(sum(call["length_ns"] for call in slowest), rel=0.05)
    assert all(";handle" in stack for stack in stacks)
    assert sum(time for stack, time in stacks.items() if ";flush_log;" in stack) >= 5 * SLOW
    for sample in samples("-i", KEPT, *choice):
        assert any(0 <= sample.time - call["start_ns"] <= call["length_ns"] for call in slowest)


def test_all_calls_as_a_filter():
    inside, total = wall_time("--in", "handle"), calls([], "-f", "-i", KEPT).first["total_ns"]
    assert sum(inside.values()) == pytest.approx(total, rel=0.05)
    assert any("reloader" in stack for stack in wall_time()) and not any("reloader" in stack for stack in inside)


@pytest.mark.parametrize("words", [["report", "--stdio", "-g"], ["report", "--summary"], ["script"],
                                   ["report", "--stdio", "--critical-path"], ["annotate", "--stdio"],
                                   ["export", "--format", "speedscope"], ["export", "--format", "firefox"]],
                         ids=" ".join)
def test_every_view_takes_the_filter(words):
    whole, none = (ferv(*words, "-f", "-i", KEPT, *more, status=None) for more in [[], ["--over", "1s"]])
    assert "burn" in whole.stdout and "burn" not in none.stdout


def test_the_user_says_which_are_slow():
    assert calls([], "-f", "-i", KEPT, "--slowest", "2%").first["slow"]["count"] == 20
    assert "No call of handle is that slow" in calls([], "-f", "-i", KEPT, "--over", "1s").first["explanation"]
    summary = report("-i", KEPT, "--summary", "--over", "10ms")
    assert summary["verdict"] is None and "sleeping in flush_log" in summary["explanation"]


def test_filters_need_the_calls():
    assert "It has those of handle" in ferv("report", "-f", "-i", KEPT, "--in", "parse", status=1).stderr
    two_threads().write()
    assert "has no timed calls" in ferv("report", "--slowest", "1%", status=1).stderr
    assert "has no timed calls" in ferv("calls", status=1).stderr


def test_perf_reads_it():
    need_perf_record()
    shutil.copy(KEPT, "perf.data")
    assert len(run("perf", "script", "-G", "-F", "tid").stdout.split()) == len(samples())


@pytest.mark.timed
@pytest.mark.parametrize("cause", ["work", "none", "sleep", "lock"])
@pytest.mark.parametrize("user", [list, as_user], ids=["self", "user"])
def test_run_finds_bursts(user, cause):
    said = " ".join(ferv("run", requests(), cause, 1000, "queue", prefix=user()).stderr.split())
    bursts = report("--summary")["bursts"]
    if cause == "none":  # a stall of the machine lies in the usual work
        assert not bursts or bursts["causes"][0]["symbol"] in ["burn", "parse"]
        return
    assert bursts["between"] == "worker" and 2 <= bursts["count"] < 20 and bursts["max_ns"] >= SLOW / 2
    assert_cause(bursts["causes"][0], cause)
    assert re.search(rf"comes in bursts: .* in {CAUSES[cause][1]} \(requests.c", said)


def test_work_after_a_start_full_of_waits_is_no_burst():
    ferv("run", requests(), "none", 0, "batch")
    bursts = report("--summary")["bursts"]
    assert not bursts or "rebuild_index" not in [deed["symbol"] for deed in bursts["causes"]]


@pytest.mark.timed
def test_bursts_of_two_kinds():
    ferv("run", requests(), "two", 1200, "queue")
    assert {deed["symbol"] for deed in report("--summary")["bursts"]["causes"][:2]} == {"rebuild_index", "reload_table"}


@contextlib.contextmanager
def redis_with_keys(who):
    need("redis-server", "redis-benchmark")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    with started(*who, "redis-server", "--port", port, "--bind", "127.0.0.1", "--save", "", "--logfile", "log",
                 "--enable-debug-command", "yes") as server:
        wait_until(lambda: machine.succeeds("redis-cli", "-p", str(port), "ping"))
        run("redis-cli", "-p", port, "debug", "populate", 100000)
        with started("redis-benchmark", "-p", port, "-q", "-t", "get", "-n", 10 ** 8), \
                started("sh", "-c", f"while sleep 0.2; do redis-cli -p {port} keys '*' >/dev/null; done"):
            yield server.pid


@pytest.mark.timed
@pytest.mark.unsanitized
def test_redis_with_an_occasional_keys(who):
    with redis_with_keys(who) as pid:
        slow = calls(who, "call", "-p", pid, "--duration", 1.5).first["slow"]
        ferv("run", "-p", pid, "--duration", 1.5, prefix=who)
    assert slow["causes"][0]["symbol"] == "keysCommand"
    assert report("--summary")["bursts"]["causes"][0]["symbol"] == "keysCommand"
