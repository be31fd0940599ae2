"""The files that commands name: outputs that cannot be written, folders that are shared, and packed recordings."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import sys

import pytest

from harness import (as_user, build, ferv, ferv_path, need, need_root, recorded, report, run, started,
                     wait_for_recording, wait_until)

pytestmark = pytest.mark.usefixtures("sampling")


@contextlib.contextmanager
def waiting(name, *starter):
    """ferv on a command that has this name, has worked, and ends when its input does."""
    with started(ferv_path(), *starter, "sh", "-c", f"{build('chain.c')} 30; echo; read {name}; true") as recorder:
        recorder.stdout.readline()
        yield recorder


def target_of(path):
    return re.search(r"read (\w+)", ferv("report", "--summary", "-i", path).stdout)[1]


def test_three_runs_in_one_folder_each_have_their_own():
    with contextlib.ExitStack() as stack:
        runs = {name: stack.enter_context(waiting(name, "run", "--html", f"{name}.html")) for name in ["a", "b", "c"]}
        for name, path in zip(runs, ["perf.data.old.2", "perf.data.old", "perf.data"]):
            said = runs[name].communicate("")[1]
            assert runs[name].returncode == 0
            assert (f"this recording is now {path}" in said) == (name != "c") and f"read {name};" in said
            assert f"read {name};" in pathlib.Path(f"{name}.html").read_text()
            assert target_of(path) == name


def test_two_heaps_in_one_folder_each_print_their_own():
    def script(size):
        return [sys.executable, "-c", f"kept = bytearray({size}); print(flush=True); open(0).read()"]
    with started(ferv_path(), "heap", "--json", *script(10 ** 8)) as first:
        first.stderr.readline()
        wait_for_recording()
        second = json.loads(ferv("heap", "--json", *script(1)).stdout)
        assert json.loads(first.communicate("")[0])["bytes"] > 10 ** 8 > second["bytes"]


def test_recorders_that_start_together_lose_nothing():
    names = [f"n{number}" for number in range(6)]
    with contextlib.ExitStack() as stack:
        recorders = [stack.enter_context(started(ferv_path(), "record", "sh", "-c", f"read {name}; true"))
                     for name in names]
        wait_until(lambda: len(list(pathlib.Path().glob("perf.data*"))) == len(names))
        paths = [re.search(r"samples to (\S+)", recorder.communicate("")[1])[1] for recorder in recorders]
    assert list(map(target_of, paths)) == names


def test_a_command_that_removes_the_recording_still_gets_its_profile():
    said = ferv("run", "sh", "-c", f"{build('chain.c')} 100; rm perf.data").stderr
    assert "was removed while it was written" in said and re.search(r"% +hot", said)


@pytest.mark.parametrize("words, status, cause", [
    (["run", "--html", "no/page.html"], 1, "No such file"),
    (["run", "--html", "."], 1, "Is a directory"),
    (["run", "--html", "./perf.data"], 2, "both the page and the recording"),
    (["run", "--html", "kept.data"], 2, "is a recording"),
    (["stat", "-o", "kept.data"], 2, "is a recording"),
    (["record", "-o", "kept.data"], 1, "kept.data.old: Is a directory"),
    (["record", "-o", "x" * 300], 1, "too long"),
], ids=lambda value: str(value)[:30])
def test_an_output_that_cannot_be_written_fails_before_the_run(words, status, cause):
    shutil.copy(recorded("true"), "kept.data")
    os.mkdir("kept.data.old")
    assert cause in ferv(*words, "touch", "ran", status=status).stderr
    assert sorted(os.listdir()) == ["kept.data", "kept.data.old"]


def test_another_users_recording_in_a_sticky_folder_fails_before_the_run():
    need_root("to make a file as another user")
    os.chmod(".", 0o1777)
    ferv("record", "true")
    assert "cannot move" in ferv("record", "touch", "ran", prefix=as_user(), status=1).stderr
    assert os.listdir() == ["perf.data"]


def test_a_mistyped_command_leaves_the_page_as_it_was():
    pathlib.Path("old.html").write_text("kept")
    for page in ["old.html", "new.html"]:
        ferv("run", "--html", page, "no-such-program", status=127)
    assert os.listdir() == ["old.html"] and pathlib.Path("old.html").read_text() == "kept"


@pytest.mark.parametrize("packing, ending, name", [
    ("gzip -c in", "gz", "gzip"), ("zstd -c in", "zst", "zstd"), ("xz -c in", "xz", "xz"),
    ("bzip2 -c in", "bz2", "bzip2"), ("lz4 -c in", "lz4", "lz4"), ("tar -c in", "tar", "tar archive"),
    ("tar -cz in", "tar.gz", "tar archive compressed with gzip"), ("zip -q - in", "zip", "zip archive"),
])
def test_a_packed_recording_names_the_pipe_that_reads_it(packing, ending, name, monkeypatch):
    need(packing.split()[0], *["unzip"] * (ending == "zip"))
    monkeypatch.setenv("PATH", f"{os.path.dirname(ferv_path())}:{os.environ['PATH']}")
    shutil.copy(recorded(build("chain.c"), 100), "in")
    path = f"my perf.data.{ending}"
    run("sh", "-c", f"{packing} >'{path}'")
    said = ferv("report", "-i", path, status=1).stderr
    assert name in said
    pipe = re.search(r"through a pipe.*?: (.*)", " ".join(said.split()))[1]
    assert json.loads(run("sh", "-c", f"{pipe} --json").stdout)["events"] == report("-i", "in")["events"]


def test_a_packed_stream_names_what_unpacks_it():
    packed = run("gzip", "-c", recorded("true"), text=False).stdout
    assert b"'| gzip -dc'" in ferv("report", "-i", "-", input=packed, text=False, status=1).stderr
