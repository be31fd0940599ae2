import collections
import contextlib
import os
import pathlib
import shutil
import signal
import tempfile

import pytest

import harness
import machine
import skips

SANITIZED_ONE_IN = 3  # of the variants of a test that records
LONGEST_TEST_SECONDS = 300
BRING_THEIR_OWN_LIMITS = {"guest", "fuzz", "shipping"}


@contextlib.contextmanager
def open_folder():
    path = pathlib.Path(tempfile.mkdtemp(dir=harness.shared_folder()))
    path.chmod(0o777)
    yield path
    shutil.rmtree(path, ignore_errors=True)


def marks_of(item):
    return {mark.name for mark in item.iter_markers()}


@pytest.fixture(autouse=True)
def sanitizer_reports(monkeypatch):
    """A report fails the test even if it comes from a ferv that was killed, or whose output nobody read."""
    with open_folder() as path:
        for name in ["ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"]:
            monkeypatch.setenv(name, f"log_path={path}/report:exitcode=99")
        yield
        reports = "".join(report.read_text(errors="replace") for report in path.iterdir())
    if harness.SANITIZER_REPORT.search(reports):
        pytest.fail(reports, pytrace=False)


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """Each test runs in an empty folder, which is also its home and which anyone may write to."""
    with open_folder() as path:
        monkeypatch.chdir(path)
        monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
        monkeypatch.setenv("HOME", str(path))
        for name in ["DEBUGINFOD_URLS", "XDG_CACHE_HOME", "PERF_CONFIG"]:
            monkeypatch.delenv(name, raising=False)
        yield path


@pytest.fixture(autouse=True)
def time_limit(request):
    """A test that hangs fails, and the rest still run."""
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"still running after {LONGEST_TEST_SECONDS} s"))
    signal.alarm(0 if marks_of(request.node) & BRING_THEIR_OWN_LIMITS else LONGEST_TEST_SECONDS)
    yield
    signal.alarm(0)


@pytest.fixture(autouse=True)
def priority(request):
    """Where that is permitted, a timed test goes ahead of whatever else the machine is doing."""
    before = os.getpriority(os.PRIO_PROCESS, 0)
    if "timed" in marks_of(request.node):
        with contextlib.suppress(PermissionError):
            os.setpriority(os.PRIO_PROCESS, 0, -20)
    yield
    os.setpriority(os.PRIO_PROCESS, 0, before)


@pytest.fixture(scope="session")
def sampling():
    """For tests that record: skips them where the kernel refuses."""
    skips.require(machine.has_perf_events(), "perf events")


@pytest.fixture
def own(monkeypatch):
    """Has the programs of tests/programs measure themselves."""
    with open_folder() as path:
        monkeypatch.setenv("OWN_USAGE", str(path / "usage"))
        yield harness.OwnUsage(path / "usage")


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="run only the first variant of a test that records")


def pytest_configure(config):
    config.pluginmanager.register(skips)


def pytest_sessionstart():
    """A shell's background job ignores these, and so would all that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    variants = collections.defaultdict(list)
    for item in items:
        variants[item.function].append(item)
    # Variants differ in the target more than in ferv's code. Timed tests also leave a CPU idle.
    for each in variants.values():
        for number, item in enumerate(each[1:-1], 1):
            if "timed" in marks_of(item) or ("sampling" in item.fixturenames and number % SANITIZED_ONE_IN):
                item.add_marker(pytest.mark.unsanitized)
    if config.getoption("--quick"):
        items[:] = [item for item in items if "sampling" not in item.fixturenames or item is variants[item.function][0]]


def pytest_sessionfinish():
    shutil.rmtree(harness.shared_folder(), ignore_errors=True)
