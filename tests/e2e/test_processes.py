"""Command lines and titles in recordings."""
import json
import pathlib

import pytest

from harness import as_user, build, ferv, need, report, run

everyone = pytest.mark.parametrize("prefix", [list, as_user], ids=["self", "user"])


@everyone
@pytest.mark.parametrize("command", ["record", "run", "lock record"])
def test_no_cmdline_leaves_no_trace(sampling, prefix, command):
    words = ["-o", "perf.data", "--", build("titles.c"), 100, "app: hunter2"]
    ferv(*command.split(), *words, prefix=prefix())
    assert b"app: hunter2\0" in pathlib.Path("perf.data").read_bytes()
    ferv(*command.split(), "--no-cmdline", *words, prefix=prefix())
    assert b"hunter2" not in pathlib.Path("perf.data").read_bytes()
    assert json.loads(ferv("report", "-f", "--summary", "--json").stdout)["target"] == str(build("titles.c"))


def test_perf_passes_over_them(sampling):
    need("perf")
    ferv("record", "-e", "cpu-clock", "--", build("titles.c"), 100, "app: worker")
    result = run("perf", "script", "-f", "-F", "comm")
    assert len(result.stdout.split()) == report()["events"][0]["samples"] and not result.stderr
    assert b"app: worker\0" in pathlib.Path("perf.data").read_bytes()
