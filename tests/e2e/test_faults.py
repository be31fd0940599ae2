"""What goes wrong while recording. These also run under TSan."""
import collections
import os
import random
import re
import shutil
import time

import pytest

from harness import (CHAIN, FOREVER, assert_whole, build, ferv, ferv_path, need_walker, report, samples, setting,
                     started, wait_for_exec, wait_for_recording, wait_until, within)
from servers import refuser

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.threads]
KILLED = pytest.mark.parametrize("options", [["-g"], ["-g", "-z"], ["--off-cpu"]], ids=" ".join)
STORM = 400


def kept_and_lost():
    found = report()
    return found["events"][0]["samples"], found["lost_samples"]


def running(path="perf.data"):
    return [sample for sample in samples("-i", path) if sample.event != "offcpu-time"]


def written_so_far():
    return running(shutil.copy("perf.data", "copy.data"))


@KILLED
@pytest.mark.parametrize("seed", [1, 2])
def test_sigkill_at_a_random_moment_keeps_what_was_written(options, seed):
    with started(ferv_path(), "record", *options, "-e", "cpu-clock:u", build("chain.c"), FOREVER) as recorder:
        wait_for_recording()
        wait_until(lambda: len(written_so_far()) >= 100)
        before = written_so_far()
        time.sleep(random.Random(f"{seed} {options}").uniform(0, 0.5))
        recorder.kill()
    after = running()
    assert {sample.time for sample in before} <= {sample.time for sample in after}
    assert kept_and_lost()[0] == len(after) and "incomplete" in ferv("report").stderr
    assert_whole(within(after, "hot", least=90), CHAIN)


@KILLED
def test_sigkill_at_the_first_moment_leaves_a_recording(options):
    with started(ferv_path(), "record", *options, "-e", "cpu-clock:u", build("chain.c"), FOREVER) as recorder:
        wait_for_recording()
        recorder.kill()
    assert report()["events"][0]["event"] == "cpu-clock:u" and "incomplete" in ferv("report").stderr


def test_a_closed_pipe_ends_the_recording_and_not_the_command():
    script = f"until [ -e closed ]; do sleep 0.01; done; {build('chain.c')} 600; touch done"
    with started(ferv_path(), "record", "-g", "-o", "-", "sh", "-c", script) as recorder:
        os.read(recorder.stdout.fileno(), 16)
        recorder.stdout.close()
        open("closed", "w").close()
        assert recorder.wait() == 1 and "has ended" in recorder.stderr.read()
    assert os.path.exists("done")


def record_each_fault(options, *command):
    """Holds kept plus lost to the kernel's own count, which lacks only the start and the end of tally.c."""
    result = ferv("record", "-e", "page-faults:u", "-c", 1, *options, build("tally.c", "-static"), *command)
    kept, lost = kept_and_lost()
    assert 0 <= kept + lost - int(result.stdout) < 50
    return lost


@pytest.mark.parametrize("ring", ["8", "512"])
def test_kept_plus_lost_is_every_event(ring):
    lost = record_each_fault(["-g", "-m", ring], build("counted.c"), "faults", 20000, 3)
    assert 60000 - lost <= len(within(samples(), "faults", least=1)) <= 60010


def fork_storm(*options):
    script = f"for i in $(seq {STORM}); do {build('counted.c', '-static')} faults 50 & done; wait"
    return record_each_fault(options, "sh", "-c", script)


def test_a_fork_storm_that_fits_in_the_rings_is_exact():
    assert fork_storm("-m", 1024) == 0
    lines = ferv("script", "-F", "comm,pid,ip,sym").stdout.splitlines()
    touches = collections.Counter(tuple(line.split()) for line in lines if line.endswith(" faults"))
    by_process = {pid: comm for (comm, pid, _, _), count in touches.items() if count == 50}
    assert list(by_process.values()) == ["counted"] * STORM


def test_a_fork_storm_with_stacks_counts_its_loss_and_names_the_rest():
    lost = fork_storm("-g")
    found = samples()
    touches = within(found, "faults", least=max(50, STORM * 50 - lost))
    assert {sample.comm for sample in touches} == {"counted"}
    assert_whole([sample for sample in touches if not sample.is_cut], ["faults", "main"])
    assert not [sample for sample in found if sample.frames[0].dso == "[unknown]"]


def test_a_lost_sample_that_the_kernel_could_not_walk_counts_once():
    """ferv is stopped, so its rings fill up and the kernel hears of no new process."""
    need_walker()
    script = f"""read _ _ _ ferv _ </proc/$PPID/stat; kill -STOP $ferv
                 for i in $(seq {STORM}); do {build('counted.c', '-static')} faults 50; done; kill -CONT $ferv"""
    assert record_each_fault(["-g", "--unwind", "kernel", "-m", 64], "sh", "-c", script) > 0


def test_two_thousand_threads_wait():
    result = ferv("record", "--off-cpu", "-e", "cpu-clock", build("sleepers.c"), 2000, 500)
    asleep = dict(map(int, line.split()) for line in result.stdout.splitlines())
    waited = {row["tid"]: row["period"] for row in report("--sort", "tid", "--no-children")["events"][1]["rows"]}
    assert len(asleep) == 2000 and len(waited) == 2001
    assert not {tid: (waited.get(tid), own) for tid, own in asleep.items() if waited.get(tid, 0) < 0.95 * own}


def test_the_highest_rate():
    """How many ticks come is up to the machine. Page faults share their rings, and can be counted."""
    limit = setting("perf_event_max_sample_rate")
    script = f"{build('counted.c')} faults 2000; {build('chain.c')} 300"
    result = ferv("record", "-g", "-F", "max", "-e", "cpu-clock,page-faults/period=1/u", build("tally.c", "-static"),
                  "sh", "-c", script)
    found = report()
    (ticks, faults), lost = found["events"], found["lost_samples"]
    said = re.search(r"recorded (\d+) samples.*, (\d+) lost", result.stderr).groups()
    assert tuple(map(int, said)) == (ticks["samples"] + faults["samples"], lost)
    assert f"sample_freq={limit}" in ferv("evlist", "-F").stdout
    assert faults["samples"] - 50 < int(result.stdout) <= faults["samples"] + lost
    timed = [sample for sample in samples() if sample.event.startswith("cpu-clock")]
    assert {sample.period % (10**9 // limit) for sample in timed} == {0}  # a late one may stand for several
    within(timed, "hot", least=100)


def test_a_server_that_refuses_costs_no_window():
    program = build("chain.c", "-g")
    with started(program, FOREVER) as target, refuser() as address:
        wait_for_exec(target, program)
        said = ferv("agent", "-p", target.pid, "--every", "100ms", "--duration", 0.6, "-F", 2000, "--dir", "windows",
                    "--push", f"http://{address}", env={**os.environ, "no_proxy": "127.0.0.1"}, status=1).stderr
    assert re.search("pushed 0, dropped [1-9]", said) and "main;a;b;hot" in ferv("export", "-i", "windows").stdout
