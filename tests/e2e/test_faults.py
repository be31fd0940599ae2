"""What goes wrong while recording. These also run under TSan."""
import collections
import os
import random
import re
import time

import pytest

from harness import (build, ferv, ferv_path, record, report, samples, setting, started, wait_for_exec,
                     wait_for_recording)

pytestmark = [pytest.mark.usefixtures("sampling"), pytest.mark.threads]


def kept_and_lost():
    found = report()
    return found["events"][0]["samples"], found["lost_samples"]


def test_sigkill_at_random_moments():
    chance = random.Random(1)
    for options in [["-g"], ["-g", "-z"], ["--off-cpu"]] * 2:
        with started(ferv_path(), "record", *options, "-F", 5000, build("chain.c"), 300) as recorder:
            wait_for_recording()
            time.sleep(chance.uniform(0, 0.6))
            recorder.kill()
        assert report()["events"][0]["samples"] == sum(s.event != "offcpu-time" for s in samples())
        os.remove("perf.data")


def test_a_closed_pipe_ends_the_recording_and_not_the_command():
    with started(ferv_path(), "record", "-g", "-o", "-", "sh", "-c", f"{build('chain.c')} 600; touch done") as recorder:
        os.read(recorder.stdout.fileno(), 16)
        recorder.stdout.close()
        assert recorder.wait() == 1 and "has ended" in recorder.stderr.read()
    assert os.path.exists("done")


@pytest.mark.parametrize("ring", ["8", "512"])
def test_kept_plus_lost_is_every_event(ring):
    ferv("record", "-g", "-e", "page-faults:u", "-c", 1, "-m", ring, build("counted.c"), "faults", 20000, 3)
    assert sum(kept_and_lost()) == pytest.approx(60000, abs=300)


def test_a_fork_storm():
    script = f"for i in $(seq 400); do {build('counted.c')} faults 50 & done; wait"
    ferv("record", "-g", "-e", "page-faults:u", "-c", 1, "sh", "-c", script)
    kept, lost = kept_and_lost()
    by_process = collections.Counter(sample.pid for sample in samples() if sample.user[:1] == ["faults"])
    assert max(by_process.values(), default=0) <= 50 and sum(by_process.values()) + lost >= 400 * 50 and kept


def test_two_thousand_threads_wait():
    script = "import threading, time\nfor _ in range(2000): threading.Thread(target=time.sleep, args=[0.5]).start()"
    ferv("run", "/usr/bin/python3", "-c", script)
    threads = report("--sort", "tid", "--no-children")
    assert len(threads["events"][1]["rows"]) >= 2001 or threads["lost_samples"]


def test_the_highest_rate():
    said = record(build("chain.c"), 300, options=["-F", "max"]).stderr
    assert tuple(map(int, re.search(r"recorded (\d+) samples.*, (\d+) lost", said).groups())) == kept_and_lost()
    assert sum(kept_and_lost()) > 0.03 * min(setting("perf_event_max_sample_rate"), 100000)


def test_all_of_fervs_threads_at_once():
    program = build("chain.c", "-g")
    with started(program, 100000) as target:
        wait_for_exec(target, program)
        said = ferv("agent", "-p", target.pid, "--every", "100ms", "--duration", 0.6, "-F", 2000, "--dir", "windows",
                    "--push", "http://127.0.0.1:1").stderr
        assert "pushed 0" in said and "hot" in ferv("export", "-i", "windows").stdout
