"""A recording that another program changes while ferv reads it."""
import os
import pathlib

import pytest

from harness import ferv, ferv_path, started
from perfdata import Recording

SCRIPT = ["script", "--symfs", "."]


def write(name, samples, rounds):
    recording = Recording()
    for i in range(samples):
        recording.sample(f"main {name}", period=i + 1)
        if rounds and i % rounds == 0:
            recording.raw(68, b"")
    recording.write()
    return pathlib.Path("perf.data").read_bytes()


def read_while(change):
    """ferv has begun, and cannot get far, as its output is far more than a pipe holds."""
    with started(ferv_path(), *SCRIPT) as reader:
        output = reader.stdout.read(1)
        change()
        output += reader.stdout.read()
        return reader.wait(), output, reader.stderr.read()


@pytest.mark.parametrize("rounds", [0, 500])
@pytest.mark.parametrize("change", ["emptied", "halved", "a few bytes short", "overwritten"])
def test_a_change_is_an_error_and_nothing_false_is_shown(change, rounds):
    other = write("one other", 50000, 0)
    size = len(write("hot", 40000, rounds))
    whole = ferv(*SCRIPT).stdout
    sizes = {"emptied": 0, "halved": size // 2, "a few bytes short": size - 100}
    status, output, said = read_while(lambda: os.truncate("perf.data", sizes[change]) if change in sizes
                                      else pathlib.Path("perf.data").write_bytes(other))
    assert status == 1 and "perf.data was truncated or overwritten while it was read" in said and "damaged" not in said
    assert len(output) < len(whole) and whole.startswith(output[:output.rindex("\n\n", 0, -2)])


def test_growing_or_being_replaced_is_no_change():
    write("hot", 40000, 500)
    whole = ferv(*SCRIPT).stdout

    def grow_and_replace():
        with open("perf.data", "ab") as file:
            file.write(b"\0" * 5000)
        os.remove("perf.data")
        pathlib.Path("perf.data").write_text("another")
    assert read_while(grow_and_replace) == (0, whole, "")
