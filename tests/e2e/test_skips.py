"""The suite cannot go green by leaving tests out. Each test here runs pytest, or a part of scripts/test."""
import os
import pathlib
import re
import sys

import pytest

from harness import ROOT, build, ferv_path, run

pytestmark = [pytest.mark.unsanitized, pytest.mark.slow]
E2E = ROOT / "tests" / "e2e"


def outcome(*words, **settings):
    """pytest's last line, such as "1 passed"."""
    environment = {**os.environ, "CI": "", "PYTHONPATH": str(E2E), **settings}
    result = run(sys.executable, "-m", "pytest", "-q", *words, env=environment, status=None)
    line = re.sub(r" in [\d.]+s.*", "", result.stdout.splitlines()[-1])
    assert result.returncode or not re.search(" (failed|error)", line)
    return line


@pytest.mark.parametrize("code, without_ci, with_ci", [
    ("def test(): require(False, 'the corpus')", "1 skipped", "1 skipped"),
    ("def test(): require(False, 'perf events')", "1 skipped", "1 failed"),
    ("def test(): pytest.skip('the corpus')", "1 skipped", "1 failed"),
    ("@pytest.mark.skipif(True, reason='later')\ndef test(): pass", "1 skipped", "1 error"),
    ("@pytest.fixture\ndef tool(): pytest.importorskip('absent')\ndef test(tool): pass", "1 skipped", "1 error"),
    ("pytest.skip('later', allow_module_level=True)", "1 skipped", "1 error"),
    ("@pytest.mark.xfail\ndef test(): assert False", "1 xfailed", "1 failed"),
], ids=["listed", "unlisted", "bare", "mark", "fixture", "module", "xfail"])
def test_only_a_listed_lack_is_excused(code, without_ci, with_ci):
    pathlib.Path("test_one.py").write_text(f"import pytest\nfrom skips import require\n{code}\n")
    assert [outcome("-p", "skips", CI=value) for value in ["", "true"]] == [without_ci, with_ci]


def test_a_guest_that_was_not_built_fails_in_ci():
    assert outcome(E2E / "test_guest_waits.py::test_probe", CI="true", FERV_ARM64="absent") == "1 failed"


def pretender(script):
    pathlib.Path("pretender").write_text(f"#!/bin/sh\n{script}\n")
    os.chmod("pretender", 0o755)
    return os.path.abspath("pretender")


@pytest.mark.usefixtures("sampling")
def test_a_ferv_that_blames_the_machine_fails():
    excuses = "cannot use perf events; does not support; ptrace_scope; before Linux 6.12"
    tests = ["test_stacks.py::test_call_that_never_returns", "test_anywhere.py::test_exit_status",
             "test_stat.py::test_output_file"]
    assert outcome(*(E2E / test for test in tests), FERV=pretender(f"echo '{excuses}' >&2; exit 1")) == "4 failed"


@pytest.mark.usefixtures("sampling")
def test_a_ferv_that_needlessly_falls_back_on_ptrace_fails():
    confine = build("confine.c")
    assert outcome(E2E / "test_stacks.py::test_call_that_never_returns",
                   FERV=pretender(f'exec {confine} {ferv_path()} "$@"')) == "1 failed"


def tally(steps):
    result = run("bash", "-c", f"source {ROOT}/scripts/test; cd {os.getcwd()}; tally=tally; {steps}; sum_up",
                 status=None)
    return result.stdout.splitlines()[-2:], result.returncode


@pytest.mark.parametrize("steps, lines, status", [
    ("check one true", ["0 skipped", "1 passed, 0 failed"], 0),
    ("check one true; check two false", ["0 skipped", "1 passed, 1 failed"], 1),
    ("check one true; CI= leave_out two 'no tool'", ["1 skipped", "1 passed, 0 failed"], 0),
    ("check one true; CI=true leave_out two 'no tool'", ["0 skipped", "1 passed, 1 failed"], 1),
    ("count_pytest 1 '2 failed, 5 passed, 3 skipped, 1 error in 2s'", ["3 skipped", "5 passed, 3 failed"], 1),
    ("count_pytest 5 '9 deselected in 1s'", ["0 skipped", "0 passed, 1 failed"], 1),
    ("count_pytest 2 '4 passed in 1s'", ["0 skipped", "4 passed, 1 failed"], 1),
])
def test_the_last_lines_of_the_test_command(steps, lines, status):
    assert tally(steps) == (lines, status)


@pytest.mark.parametrize("words", [["quik"], ["quick", "quick"], [""]])
def test_the_test_command_refuses_other_arguments(words):
    assert "Usage" in run(ROOT / "scripts" / "test", *words, status=2).stderr
