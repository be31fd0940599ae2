"""Sampled time adds up to the CPU time, and what is missing has a row and a reason. See docs/accounting.md."""
import collections
import json
import os
import re
import shutil
import signal

import pytest

from harness import (FOREVER, as_user, build, child_of, cpu_timer, ferv, ferv_path, need_root, report, rows, run,
                     samples, share_of, started, wait_for_cpu, wait_for_exec, wait_for_recording)
from skips import require
from stand_ins import ALDER_LAKE, SKYLAKE

pytestmark = pytest.mark.usefixtures("sampling")
SHORT, KERNEL, PRIVILEGED = (f"[not sampled: {cause}]" for cause in ["short threads", "kernel", "privileged program"])


def brief(kind="threads", count=500):
    return [build("brief.c"), kind, count, 300]


def folded(*options):
    """By thread's name and leaf."""
    found = {}
    for line in ferv("export", "-f", "--no-inline", *options).stdout.splitlines():
        stack, weight = line.rsplit(" ", 1)
        key = stack.split(";")[0], stack.split(";")[-1]
        found[key] = found.get(key, 0) + int(weight)
    return found


def time_in(function):
    return sum(sample.period for sample in samples("-e", "cpu-clock") if function in sample.user)


def flat(text):
    return " ".join(text.split())


@pytest.mark.parametrize("kind", ["threads", "processes"])
@pytest.mark.parametrize("command", [["run"], ["record", "-g"]], ids=["run", "record"])
def test_short_lives_are_a_row(kind, command, own):
    result = ferv(*command, "-e", "cpu-clock", "--", *brief(kind))
    parents, whole = map(int, result.stdout.split())
    weights = folded("-e", "cpu-clock")
    assert sum(weights.values()) == own.about(whole, rel=0.05)
    assert weights["mayfly", SHORT] > 0.75 * parents
    stated = re.search(r"(\d+)% of the CPU time had no sample, most of it in 'mayfly'.* 501 threads or processes",
                       flat(result.stderr))
    row = sum(row["self"] for row in rows("--no-children") if row["symbol"] == SHORT)
    assert int(stated[1]) == pytest.approx(row, abs=0.6)
    books = report()["cpu_time"]
    assert books["total_ns"] == books["sampled_ns"] + sum(books["not_sampled_ns"].values())
    assert books["sampled_ns"] == sum(sample.period for sample in samples("-e", "cpu-clock"))


@pytest.mark.timed
def test_the_parent_of_short_threads_keeps_its_samples(own):
    """On one CPU, where the kernel would swap its events for each child's."""
    result = ferv("record", "-g", "-e", "cpu-clock", "taskset", "-c", min(os.sched_getaffinity(0)), *brief(count=1500))
    assert time_in("long_lived") == own.about(int(result.stdout.split()[0]), rel=0.25)


def test_every_view_has_the_row():
    ferv("run", "-e", "cpu-clock", "--", *brief())
    for view in [["report", "--stdio", "-g"], ["report", "--stdio", "--children"], ["report", "--wall", "--stdio"],
                 ["report", "--summary"], ["report", "--stdio", "-g", "folded"], ["diff", "perf.data", "perf.data"],
                 *(["export", "--format", name] for name in ["svg", "speedscope", "firefox", "html"])]:
        assert SHORT in ferv(*view).stdout, view
    assert "long_lived" in ferv("annotate", "--stdio").stdout.splitlines()[0]
    assert "had no sample" in ferv("script").stderr
    times = [sample.time for sample in samples()]
    middle = f"{(min(times) + max(times)) / 2e9:.6f}"
    halves = [folded("-e", "cpu-clock", "--time", span)["mayfly", SHORT] for span in [f",{middle}", f"{middle},"]]
    assert min(halves) > 0 and sum(halves) == pytest.approx(folded("-e", "cpu-clock")["mayfly", SHORT], rel=0.01)


def test_running_and_waiting_add_up_to_a_short_threads_life():
    ferv("run", "-e", "cpu-clock", "--", *brief(count=300))
    lives = collections.Counter()  # a thread has a row for its time before it names itself, too
    for row in report("--wall", "--no-children", "--sort", "comm,tid", "--percent-limit", 0)["events"][0]["rows"]:
        lives[row["tid"]] += row["period"]
    (_, parents), *others = lives.most_common()
    assert len(others) == 300 and parents > 300 * 250_000
    assert sorted(period for _, period in others)[15] > 250_000


@pytest.mark.parametrize("stand_in", [SKYLAKE, ALDER_LAKE], ids=str)
def test_cycles_that_had_no_sample(stand_in, own):
    """A stand-in's cycle takes a nanosecond."""
    result = ferv("run", "--", *brief(), prefix=stand_in.prefix())
    parents, whole = map(int, result.stdout.split())
    weights = folded("-e", "cycles")
    assert sum(weights.values()) == own.about(whole, rel=0.1) and weights["mayfly", SHORT] > 0.75 * parents
    assert folded("--wall")["mayfly", SHORT] == pytest.approx(weights["mayfly", SHORT], rel=0.1)


def test_an_attached_target_has_books_in_each_view():
    with started(*brief(count=FOREVER)) as target:
        wait_for_exec(target, build("brief.c"))
        ferv("record", "-e", "cpu-clock", "-F", 999, "-p", target.pid, *cpu_timer(0.15, target.pid))
        assert sum(row["self"] for row in rows() if row["symbol"] == SHORT) > 25
        with started(ferv_path(), "agent", "-p", target.pid, "-F", 999, "--every=200ms", "--dir=windows") as agent:
            wait_for_recording("windows")
            wait_for_cpu(target.pid, 0.3)
            agent.send_signal(signal.SIGINT)
            agent.communicate()
        share, books = share_of(SHORT, "-i", "windows", "--no-children"), report("-i", "windows")["cpu_time"]
        assert share > 25
        assert share == pytest.approx(100 * books["not_sampled_ns"]["short_threads"] / books["total_ns"], abs=0.1)
        with started(ferv_path(), "top", "--json", "-p", target.pid, "-d", 0.1) as top:
            top.stdout.readline()
            wait_for_cpu(target.pid, 0.15)
            top.send_signal(signal.SIGINT)
            last = json.loads(top.communicate()[0].splitlines()[-1])
    assert any("had no sample" in warning for warning in last["warnings"])


def test_a_pool_that_was_there_before_has_its_row(own):
    """No worker runs for a period, and none starts or ends, so only their events know of them."""
    with started(build("pool.c"), 100, 2000) as target:
        target.stdout.readline()
        with started(ferv_path(), "record", "-e", "cpu-clock", "-F", 200, "-p", target.pid) as recorder:
            wait_for_recording()
            print(file=target.stdin, flush=True)
            spent = int(target.stdout.readline())
            recorder.send_signal(signal.SIGINT)
            assert "had no sample" in flat(recorder.communicate()[1])
    weights = folded()
    assert sum(weights.values()) == own.about(spent, rel=0.1)
    assert weights["[several]", SHORT] == own.about(spent / 2, rel=0.15)


def test_short_lives_under_ptrace():
    result = ferv("run", "--sampler", "ptrace", "--", *brief(count=300))
    parents, whole = map(int, result.stdout.split())
    weights = folded("-e", "cpu-clock")
    assert sum(weights.values()) == pytest.approx(whole, rel=0.1)
    unseen = sum(weight for (_, leaf), weight in weights.items() if leaf == "[ran between samples]")
    assert unseen + time_in("short_lived") > 0.7 * parents
    assert "of the CPU time had no sample" in flat(result.stderr)
    assert "hottest function is [" not in flat(result.stderr)


def test_a_child_that_nobody_waits_for_is_in_the_figures(own):
    ferv("run", "-e", "cpu-clock", "sh", "-c", "(dd if=/dev/urandom bs=1M count=100 status=none &) | tail -c1 >out",
         prefix=as_user())
    found = report()
    assert found["cpu_time"]["not_sampled_ns"]["kernel"] > 0.8 * found["cpu_time"]["total_ns"]
    user, kernel = (float(number) * (1000 if unit == "s" else 1) for number, unit in re.findall(
        r"([\d.]+) (m?s) (?:user|kernel)", ferv("report", "-f", "--summary").stdout))
    assert kernel > 3 * user and (user + kernel) * 1e6 == own.about(found["cpu_time"]["total_ns"], rel=0.15)


def test_an_ordinary_program_has_no_gap():
    said = ferv("run", "-e", "cpu-clock", build("chain.c"), 300).stderr
    books = report()["cpu_time"]
    assert books["not_sampled_ns"]["short_threads"] <= 1e6 * 1.01 * (os.cpu_count() + 1) * 2
    assert "short threads" not in said


def test_time_in_the_kernel_is_a_row_for_an_ordinary_user(own):
    command = ["dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100"]
    said = ferv("run", "-e", "cpu-clock", *command, prefix=as_user()).stderr
    summary = report("--summary")
    assert "was in the kernel, which was not sampled" in flat(said)
    assert summary["functions"][0]["symbol"] == KERNEL and "hottest function is" not in summary["explanation"]
    assert sum(folded("--wall").values()) == own.about(summary["wall_seconds"] * 1e9, rel=0.15)
    ferv("record", "-e", "cpu-clock:u", "-o", "asked.data", *command)
    assert not [row for row in rows("-i", "asked.data") if row["symbol"] == KERNEL]


def test_lost_samples_are_a_row(own):
    with started(ferv_path(), "record", "-g", "-e", "cpu-clock", build("chain.c"), 1000) as recorder:
        wait_for_recording()
        recorder.send_signal(signal.SIGSTOP)
        wait_for_cpu(child_of(recorder), 0.6)
        recorder.send_signal(signal.SIGCONT)
        recorder.communicate()
    weights = folded()
    assert sum(weights.values()) == own.about_cpu_ns()
    assert weights["chain", "[not sampled: lost]"] == pytest.approx(report()["lost_samples"] * 1e6, rel=0.1)


@pytest.fixture(params=[0o4755, 0o2755, 0o711], ids=["setuid", "setgid", "unreadable"])
def privileged(request):
    need_root("to own a privileged program")
    require(not os.statvfs(".").f_flag & os.ST_NOSUID and not re.search(
        r"NoNewPrivs:\s*1", run("cat", "/proc/self/status").stdout), "a place where setuid works")
    os.chmod(shutil.copy(build("chain.c"), "mighty"), request.param)
    return "./mighty"


@pytest.mark.parametrize("shell", [False, True], ids=["command", "child"])
def test_a_privileged_program_is_named(privileged, shell, own):
    command = ["sh", "-c", f"{privileged} 300; true"] if shell else [privileged, 300]
    said = flat(ferv("run", "-e", "cpu-clock", "--", *command, prefix=as_user()).stderr)
    assert "There is no verdict: the kernel stopped measuring at the exec of 'mighty'" in said
    assert "mostly" not in said and "too few" not in said and report("--summary")["verdict"] is None
    assert folded("-e", "cpu-clock")["mighty", PRIVILEGED] == own.about_cpu_ns(rel=0.1)
    for words in [["record", "-e", "page-faults"], ["stat"]]:
        said = ferv(*words, "--", *command, prefix=as_user()).stderr
        assert "setuid or setgid" in said and "mostly waits: it was on a CPU for 0%" not in said


def test_an_exit_or_a_threads_exec_is_not_taken_for_privilege():
    script = "import os, threading; threading.Thread(target=os.execvp, args=('sleep', ['sleep', '0.2'])).start()"
    said = ferv("record", "sh", "-c", f'for i in $(seq 200); do env true; done; python3 -c "{script}"').stderr
    assert "stopped measuring" not in said


@pytest.mark.timed
@pytest.mark.parametrize("microseconds, options", [(250, ["-F", 4000]), (1000, []), (1001, []), (500, ["-F", 2000])])
def test_a_loop_cannot_keep_step_with_the_sampler(microseconds, options):
    ferv("record", "-g", "-e", "cpu-clock", *options, build("beat.c"), microseconds, 800)
    fifth, rest = time_in("first_fifth"), time_in("the_rest")
    assert fifth / (fifth + rest) == pytest.approx(0.2, abs=0.06)


def test_an_exact_period_stays_exact():
    ferv("record", "-g", "-e", "cpu-clock", "-c", 250000, build("chain.c"), 50)
    assert min(sample.period for sample in samples()) == 250000
