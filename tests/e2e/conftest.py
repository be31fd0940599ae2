import collections
import os
import pathlib
import shutil
import signal
import tempfile

import pytest

import harness


@pytest.fixture(autouse=True)
def folder(monkeypatch):
    """Each test runs in an empty folder, which is also its home and which anyone may write to."""
    path = pathlib.Path(tempfile.mkdtemp(dir=harness.shared_folder()))
    path.chmod(0o777)
    monkeypatch.chdir(path)
    monkeypatch.setenv("RUSTUP_HOME", os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup")))
    monkeypatch.setenv("HOME", str(path))
    for name in ["DEBUGINFOD_URLS", "XDG_CACHE_HOME", "PERF_CONFIG"]:
        monkeypatch.delenv(name, raising=False)
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture(scope="session")
def sampling():
    """For tests that record: skips them where the kernel refuses."""
    result = harness.ferv("record", "--sampler", "perf", "-o", "/dev/null", "true", status=None)
    if "cannot use perf events" in result.stderr:
        pytest.skip(result.stderr.splitlines()[0])


def pytest_sessionstart():
    """A shell's background job ignores these, and so would all that the tests start."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Of a test that records in many variants, the first and the last are enough for the sanitizers."""
    variants = collections.defaultdict(list)
    for item in items:
        if "sampling" in item.fixturenames:
            variants[item.function].append(item)
    for each in variants.values():
        for item in each[1:-1]:
            item.add_marker(pytest.mark.unsanitized)


def pytest_sessionfinish():
    shutil.rmtree(harness.shared_folder(), ignore_errors=True)
