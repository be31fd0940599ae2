"""With CI=true, a skip is a failure unless the machine lacks one of the few things that it may."""
import os

import pytest

# Everything else is installed by scripts/test, or comes with root on an ordinary kernel.
MAY_LACK = {
    "a CPU without counters",
    "a disk that fsync waits for",
    "a git checkout",
    "a newer futex call",
    "a second CPU",
    "an x86-64 CPU",
    "hardware breakpoints",
    "Linux 6.1",
    "Linux 6.12",
    "micromamba",
    "perf 6.1",
    "the corpus",
}
PREFIX = "this machine lacks "


def require(is_there, what):
    """`is_there` must not come from ferv."""
    if not is_there:
        pytest.skip(PREFIX + what)


def judge(report):
    if not report.skipped or os.environ.get("CI", "").lower() not in ("true", "1"):
        return
    if hasattr(report, "wasxfail"):
        reason = "expected to fail"
        del report.wasxfail  # with it, pytest would not count the failure
    else:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if reason not in {PREFIX + what for what in MAY_LACK}:
        report.outcome, report.longrepr = "failed", f"with CI=true, this may not be skipped: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    judge((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    judge((yield).get_result())
