"""What `record` does when the machine, the target or the disk does not cooperate."""
import collections
import ctypes
import os
import pathlib
import re
import signal
import time

import pytest

import machine
from harness import (CHAIN, FOREVER, as_user, assert_whole, build, child_of, cpu_timer, ferv, ferv_path, need,
                     need_root, record, record_promptly, report, rows, run, samples, setting, share_of, started,
                     wait_for_cpu, wait_for_exec, wait_for_recording, wait_until, within)
from skips import require

pytestmark = pytest.mark.usefixtures("sampling")


def sample_count(*options):
    return report(*options)["events"][0]["samples"]


def test_closing_line_and_private_file(own):
    result = record_promptly(build("chain.c"), 300)
    count = re.search(r"recorded (\d+) samples to perf.data \(.* KB\), 0 lost, [\d.]+% whole stacks",
                      result.stderr)
    assert int(count[1]) == sample_count()
    assert sample_count() * 1e9 / 999 == own.about_cpu_ns(rel=0.1)
    assert os.stat("perf.data").st_mode & 0o777 == 0o600
    assert ferv("record", "-q", "true").stderr == ""


@pytest.mark.parametrize("options, rate", [([], 4000), (["-g"], 999), (["-F", "300"], 300),
                                           (["-c", "2000000"], 500)])
def test_rates(options, rate, own):
    ferv("record", "-e", "cpu-clock", *options, build("chain.c"), 500)
    result = report()
    event = result["events"][0]
    assert (event["samples"] + result["lost_samples"]) * 1e9 / rate == own.about_cpu_ns(rel=0.1)
    assert event["period"] / event["samples"] == pytest.approx(1e9 / rate, rel=0.01)


def test_counting_by_period_samples_every_nth_event(own):
    ferv("record", "-e", "page-faults", "-c", "100", build("counted.c"), "faults", 16000)
    assert sample_count() == pytest.approx(own.total.faults / 100, abs=os.cpu_count() + 1)  # each CPU has a remainder


def test_several_events_stay_apart():
    ferv("record", "-e", "cpu-clock,page-faults", "-e", "task-clock:u", build("chain.c"))
    events = {event["event"].split(":")[0]: event for event in report()["events"]}
    assert list(events) == ["cpu-clock", "page-faults", "task-clock"]
    assert events["cpu-clock"]["rows"][0]["symbol"] == "hot" != events["page-faults"]["rows"][0]["symbol"]


def test_fallback_to_the_clock_is_said_once():
    require(not machine.has_counters(), "a CPU without counters")
    said = ferv("record", "-e", "cycles:ppp,cache-misses", "-c", "1000000", build("chain.c")).stderr
    assert said.count("cpu-clock") == 1 and "nanoseconds" in said and "cache-misses" in said
    assert len(report()["events"]) == 1
    assert "does not support" in ferv("record", "-e", "instructions", "true", status=1).stderr
    assert "-g" in ferv("record", "--call-graph", "lbr", "true", status=1).stderr
    assert "branch records" in ferv("record", "-b", "true", status=1).stderr


def test_ordinary_user_is_told_about_kernel_time():
    said = ferv("run", "dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=150", prefix=as_user()).stderr
    assert said.count("user space only") == 1
    assert int(re.search(r"(\d+)% of the CPU time was in the kernel", said)[1]) > 80
    assert "in the kernel" in ferv("report", "-f").stderr


def test_kernel_and_user_frames_in_one_stack():
    need_root("to sample the kernel")
    record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=100")
    in_kernel = [s for s in samples() if any("random" in f.symbol for f in s.frames if f.address >> 63)]
    assert len(in_kernel) > 20
    assert all("read" in sample.user[0] and not sample.is_cut for sample in in_kernel)


@pytest.mark.timed
def test_little_locked_memory_and_two_recorders():
    limited = ["prlimit", "--memlock=65536", *as_user()]
    with started(*limited, ferv_path(), "record", "-g", "-o", "first.data", "sleep", "60"):
        wait_for_recording("first.data")
        assert "smaller ring buffers" in record(build("chain.c"), prefix=limited).stderr
    assert_whole(within(samples(), "hot"), CHAIN)


@pytest.mark.parametrize("descriptors", ["1024:", 512 * os.cpu_count()], ids=["raised", "held_by_children"])
def test_attach_to_two_thousand_threads(descriptors, own):
    """They take 4,000 descriptors for each CPU. The first limit is only a soft one."""
    with started(build("crowd.c"), 2000) as target:
        target.stdout.readline()
        with started("prlimit", f"--nofile={descriptors}", ferv_path(), "record", "-e", "cpu-clock",
                     "-F", "1000", "-p", target.pid) as recorder:
            wait_for_recording()
            used = dict(map(str.split, target.communicate("\n")[0].splitlines()))
            assert recorder.wait(60) == 0
    counts = collections.Counter({row["comm"]: row["samples"] for row in rows("--sort", "comm")})
    for name in ["late", "woken"]:
        assert counts[name] * 1e6 == own.about(int(used[name]), rel=0.15), "a thread was missed, or sampled twice"
    idle = rows("--comms", "idle")
    assert not [row for row in idle if row["samples"] and not row["kernel"]]
    assert counts["idle"] or not idle, "only one that was sampled, as it ended, is known to have run"


def test_one_thread():
    with started(build("shapes.c"), "threads", FOREVER) as target:
        tasks = pathlib.Path(f"/proc/{target.pid}/task")
        wait_until(lambda: len(list(tasks.iterdir())) == 5)
        tid = max(int(task.name) for task in tasks.iterdir())
        ferv("record", "-g", "-t", tid, *cpu_timer(0.15, tid))
    assert {sample.tid for sample in within(samples(), "hot")} == {tid}


def test_several_processes_with_a_timer():
    program = build("chain.c")
    with started(program, FOREVER) as one, started(program, FOREVER) as two:
        wait_for_exec(one, program)
        wait_for_exec(two, program)
        ferv("record", "-g", "-p", f"{one.pid},{two.pid}", *cpu_timer(0.1, one.pid, two.pid))
        assert one.poll() is None
    found = within(samples(), "hot")
    assert {sample.pid for sample in found} == {one.pid, two.pid}
    assert_whole(found, CHAIN)


def test_target_that_ends_before_the_timer(own):
    with started(build("counted.c"), "loop", 15 * 10 ** 8, env={**os.environ, "WAIT": "1"}) as target:
        start = time.monotonic()
        with started(ferv_path(), "record", "-p", target.pid, "sleep", 1000) as recorder:
            wait_for_recording()
            target.stdin.close()
            assert recorder.wait(60) == 0
        elapsed = time.monotonic() - start
    summary = report("--summary")
    assert own.total.cpu_ns / 1e9 - 0.01 < summary["wall_seconds"] < elapsed
    assert (summary["user_seconds"] + summary["kernel_seconds"]) * 1e9 == own.about_cpu_ns(rel=0.15)


@pytest.mark.timed
def test_a_late_timer_is_no_loss():
    """The samples all fit in a ring. Starting processes holds off the timer now and then."""
    script = "for i in $(seq 300); do /bin/true; done"
    assert ", 0 lost" in ferv("record", "-e", "cpu-clock:u", "-F", 20000, "-m", 512, "sh", "-c", script).stderr
    assert sample_count() > 100


def test_stopped_recorder_counts_its_loss_and_keeps_the_library(own):
    library = build("chain.c", "-shared", "-fPIC", "-DLIBRARY")
    with started(ferv_path(), "record", "-g", "-e", "cpu-clock", build("loader.c"), 1000, 400, library) as recorder:
        wait_for_recording()
        recorder.send_signal(signal.SIGSTOP)
        recorder.stdout.readline()
        wait_for_cpu(child_of(recorder), 0.3)
        recorder.send_signal(signal.SIGCONT)
        lost = int(re.search(r"(\d+) lost", recorder.communicate()[1])[1])
    result = report()
    assert result["lost_samples"] == lost > 100
    assert (lost + result["events"][0]["samples"]) * 1e9 / 999 == own.about_cpu_ns(rel=0.1)
    assert "lost" in ferv("report").stderr
    assert_whole(within(samples(), "hot"), ["hot", "b", "a", "chain_main", "main"])


def hold_in_poll(tid, seconds):
    """Stops one thread through ptrace. Whether it was caught in ppoll, where it holds no lock."""
    seize, interrupt, detach, any_child = 0x4206, 0x4207, 17, 0x40000000
    ppoll = "271" if machine.IS_X86 else "73"
    ptrace = ctypes.CDLL(None).ptrace
    require(ptrace(seize, tid, None, None) == 0, "ptrace")
    ptrace(interrupt, tid, None, None)
    os.waitpid(tid, any_child)
    is_caught = pathlib.Path(f"/proc/{tid}/syscall").read_text().split()[0] == ppoll
    time.sleep(seconds * is_caught)
    ptrace(detach, tid, None, None)
    return is_caught


@pytest.mark.timed
def test_nothing_is_lost_while_the_drain_thread_is_held_up():
    """It is held for 1,000 samples, and a ring takes 128."""
    with started(ferv_path(), "record", "-g", "-e", "cpu-clock:u", build("chain.c"), FOREVER) as recorder:
        wait_for_recording()
        time.sleep(0.5)
        drain = min(set(map(int, os.listdir(f"/proc/{recorder.pid}/task"))) - {recorder.pid})
        wait_until(lambda: hold_in_poll(drain, 1))
        recorder.terminate()
        recorder.wait(30)
    assert report()["lost_samples"] < 300 and sample_count() > 1000


@pytest.mark.parametrize("options", [[], ["-z"]])
def test_killed_recorder(options):
    with started(ferv_path(), "record", "-g", *options, build("chain.c"), FOREVER) as recorder:
        wait_for_recording()
        wait_for_cpu(child_of(recorder), 1.2)
        recorder.kill()
    assert "incomplete" in ferv("report").stderr
    assert_whole(within(samples(), "hot", least=200), CHAIN)
    if not options:  # perf needs a finished header to unpack
        need("perf")
        assert " hot" in run("perf", "script").stdout


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_signal_finishes_the_file(number):
    with started(ferv_path(), "record", "-g", build("chain.c"), FOREVER,
                 preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL)]) as recorder:
        wait_for_recording()
        wait_for_cpu(child_of(recorder), 0.2)
        recorder.send_signal(number)
        assert recorder.wait(30) == 128 + number
    assert "incomplete" not in ferv("report").stderr
    assert share_of("hot") > 80


def test_full_disk():
    result = record(build("chain.c"), 1500, prefix=["prlimit", "--fsize=100000"], status=1)
    assert "cannot write perf.data" in result.stderr
    assert re.search("incomplete|cut short", ferv("report").stderr)
    assert_whole(within(samples(), "hot", least=300), CHAIN)


def test_mistyped_command_leaves_earlier_recordings():
    ferv("record", "true")
    first = pathlib.Path("perf.data").read_bytes()
    ferv("record", "true")
    before = {path.name: path.read_bytes() for path in pathlib.Path().iterdir()}
    assert before["perf.data.old"] == first
    for _ in range(2):
        assert "command not found" in ferv("record", "no-such-program", status=127).stderr
    ferv("record", "/etc/passwd", status=126)
    assert {path.name: path.read_bytes() for path in pathlib.Path().iterdir()} == before


@pytest.mark.parametrize("command", ["record", "run"])
@pytest.mark.parametrize("script, status", [("exit 7", 7), ("kill -SEGV $$", 139)])
def test_exit_status(command, script, status):
    ferv(command, "sh", "-c", script, status=status)


def test_command_inherits_what_ferv_was_given():
    show = ["sh", "-c", "grep -E 'SigBlk|SigIgn' /proc/self/status; ulimit -Sn; ls /proc/self/fd; cat"]
    limited = ["prlimit", "--nofile=500:"]
    assert ferv("record", *show, prefix=limited, input="in").stdout == run(*limited, *show, input="in").stdout


@pytest.mark.timed
def test_delay_and_duration():
    start = time.monotonic_ns()
    ferv("record", "-e", "cpu-clock", "-F", "1000", "-g", "-D", "300", "--duration", "0.3", build("chain.c"), FOREVER)
    found = samples()
    assert found[0].time - start > 3e8
    assert (found[-1].time - found[0].time) / 1e9 == pytest.approx(0.3, abs=0.1)
    assert_whole(within(found, "hot"), CHAIN)


def test_rate_above_the_limit_is_stated():
    limit = setting("perf_event_max_sample_rate")
    assert f"{limit} Hz" in ferv("record", "-e", "cpu-clock", "-F", limit * 2, "true").stderr
    assert f"sample_freq={limit}" in ferv("evlist", "-F").stdout


def test_frame_pointer_mode():
    ferv("record", "--call-graph", "fp", build("chain.c", "-O0", "-fno-omit-frame-pointer"))
    assert all(sample.user[:4] == CHAIN for sample in within(samples(), "hot"))


@pytest.mark.timed
def test_small_stack_copy_is_completed():
    result = record_promptly(build("chain.c"), 700, options=["--call-graph", "dwarf,64", "--unwind", "copy"])
    found = within(samples(), "hot", least=500)
    assert_whole(found, CHAIN, most_cut=result.most_cut)
    assert report()["stacks"]["completed"] >= sum(not sample.is_cut for sample in found)


def test_another_users_process():
    user = as_user()
    need_root("to start a process as another user")
    with started("sleep", "60") as target:
        said = ferv("record", "-p", target.pid, prefix=user, status=1).stderr
    assert "another user" in said and "CAP_PERFMON" in said
    assert not os.listdir()


@pytest.mark.parametrize("words, status, cause, remedy", [
    (["-p", "4194303"], 1, "no process 4194303", "pgrep"),
    (["-e", "cycels", "true"], 2, "unknown event 'cycels'", "'cycles'"),
    (["-e", "cycles:x", "true"], 2, "bad modifiers", "u (user)"),
    (["-o", "/no/such/folder/x", "true"], 1, "No such file", "-o FILE"),
    (["-o", ".", "true"], 1, "Is a directory", "-o FILE"),
    (["-C", "9999", "true"], 2, "CPU 9999", "online"),
    (["-F", "0", "true"], 2, "bad value '0' for -F", "above 0"),
    (["-F", "10", "-c", "10", "true"], 2, "-F and -c", "one of them"),
    (["--call-graph", "dwarf,99999", "true"], 2, "bad value", "65528"),
])
def test_errors_name_cause_and_remedy(words, status, cause, remedy):
    said = ferv("record", *words, status=status).stderr
    assert cause in said and remedy in said
    assert not os.listdir()
