"""The web page and speedscope's file, in Chromium. tests/web/scenarios.js has the steps."""
import os
import pathlib
import random
import shutil

import pytest

from harness import ROOT, build, ferv, need, need_package, report, run
from perfdata import PID, Recording, two_threads

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow]


def browse(scenario, page="page.html"):
    need("node", "chromium")
    need_package("playwright-core")
    run("node", ROOT / "tests" / "web" / "scenarios.js", scenario, pathlib.Path(page).absolute().as_uri(),
        env={**os.environ, "CHROMIUM": shutil.which("chromium")})


def export(recording, name="page.html"):
    recording.write()
    ferv("export", "--symfs", ".", "-o", name)


@pytest.mark.parametrize("scenario", ["known", "themes"])
def test_a_known_profile(scenario):
    export(two_threads())
    browse(scenario)


def test_names_stay_text():
    recording = Recording()
    recording.comm("<img src=x>", tid=PID + 1)
    recording.sample("main <!--<script> {{script}} </script><b>")
    recording.sample("main", tid=PID + 1)
    export(recording)
    browse("hostile")


@pytest.mark.usefixtures("sampling")
def test_verdict_source_and_assembly(monkeypatch):
    ferv("run", "--html", "page.html", build("waits.c", "-g"), "cpu", 300)
    verdict = report("--summary")["explanation"]
    assert len(verdict) > 20
    monkeypatch.setenv("VERDICT", verdict)
    browse("code")
    assert "sink * 31" in pathlib.Path("page.html").read_text()
    assert "sink * 31" not in ferv("export", "--format", "html", "--no-source").stdout


def test_slow_calls_are_marked():
    ferv("export", "-f", "-i", ROOT / "tests" / "data" / "calls-of-format-2.data", "-o", "page.html")
    browse("calls")


def test_stacks_that_never_repeat_are_folded():
    recording, chance = Recording(), random.Random(1)
    names = [f"f{i}" for i in range(30)]
    for i in range(40000):
        recording.sample(" ".join(["main", *chance.choices(names, k=12), "cold" if i % 4 else "hot"]))
    export(recording)
    assert os.path.getsize("page.html") < 5e6
    browse("large")


def test_differential_flame_graph():
    for path, count in [("old", 5000), ("new", 6000)]:
        recording = Recording(functions=["main", "slower", "same"])
        for stack in ["main slower"] * count + ["main same"] * 5000:
            recording.sample(stack)
        recording.write(path)
    ferv("diff", "--symfs", ".", "old", "new", "-o", "page.html")
    browse("difference")


def test_speedscope():
    export(two_threads(), "profile.speedscope.json")
    browse("speedscope", need_package("speedscope") / "dist" / "release" / "index.html")
