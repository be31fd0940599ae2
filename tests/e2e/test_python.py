"""What is particular to CPython. The programs print the stacks that Python itself sees, and ferv must give those."""
import collections
import json
import os
import re
import shlex

import pytest

import machine
from harness import as_user, compile_to, record, record_promptly, run, samples
from interpreters import PYTHONS, SYSTEM_PYTHON, each, script

pytestmark = pytest.mark.usefixtures("sampling")

PLACE = re.compile(r"(.*\.py|<.*>)(?::(\d+))?")
WAYS = {"own": [], "user": [], "ptrace": ["--sampler", "ptrace"]}


def record_python(interpreter, name, *arguments, way="own", options=()):
    """Returns the stacks that the program has printed, by thread, and the samples."""
    result = record_promptly(interpreter.path, "-BS", script(f"python/{name}.py"), *arguments,
                             options=[*WAYS[way], *options], prefix=as_user() if way == "user" else ())
    told = collections.defaultdict(set)
    for tid, frames in map(json.loads, result.stdout.splitlines()):
        told[tid].add(tuple(map(tuple, frames)))
    return told, samples()


def is_late(way):
    return way == "user" or (way == "own" and not machine.IS_ROOT)


def scripted(sample):
    """Name, file and line of each Python frame, from the leaf up."""
    places = [(frame.symbol, PLACE.fullmatch(frame.dso)) for frame in sample.frames]
    return tuple((name, place[1], int(place[2] or 0)) for name, place in places if place)


def names(sample):
    return [name for name, _, _ in scripted(sample)]


def spun(found):
    """By thread, the stacks that were seen above spin()."""
    stacks = collections.defaultdict(set)
    for sample in found:
        stack = scripted(sample)
        if [name for name, _, _ in stack[:2]] == ["burn", "spin"]:
            stacks[sample.tid].add(stack[2:])
    return stacks


def assert_as_told(told, found, way):
    seen = spun(found)
    assert seen.keys() == told.keys()
    for tid, stacks in told.items():
        assert seen[tid] <= stacks
        # An ordinary user's reading comes later, and may find that the thread has moved on.
        assert len(seen[tid]) > len(stacks) / 2 if is_late(way) else seen[tid] == stacks


@each(PYTHONS)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.unsanitized
def test_every_kind_of_frame_has_its_name_file_and_line(interpreter, way):
    assert_as_told(*record_python(interpreter, "shapes", way=way), way)


@each(PYTHONS)
@pytest.mark.parametrize("way", ["own", pytest.param("user", marks=[pytest.mark.timed, pytest.mark.unsanitized])])
def test_each_thread_has_its_own_frames_and_name(interpreter, way):
    """Each thread works for 20 ms, within which an ordinary user's ferv must read it."""
    told, found = record_python(interpreter, "threads", way=way)
    assert_as_told(told, found, way)
    last_names = {sample.tid: sample.comm for sample in found}
    named = {stack[0][0].split(".")[-1]: last_names[tid] for tid, stacks in told.items() for stack in stacks
             if len(stack) > 2}
    assert (named["first"], named["second"], named["run"]) == ("a name of more than 15 bytes", "zwölf", "subclass")
    assert last_names[found[0].pid].startswith("python")
    hashing = [sample for sample in found if sample.comm == "hasher" and names(sample)[:1] == ["hasher"]]
    assert any(is_late(way) or "libcrypto" in sample.frames[0].dso for sample in hashing)


@each(PYTHONS)
@pytest.mark.unsanitized
def test_an_ordinary_user_seldom_gets_a_callee_under_the_wrong_caller(interpreter):
    found = record_python(interpreter, "brief_calls", 0.6, way="user", options=["-F", "4000"])[1]
    pairs = [names(sample)[:2] for sample in found]
    leaves = [pair for pair in pairs if pair and pair[0].endswith("_leaf")]
    assert len(leaves) > 20
    assert sum(leaf != f"{caller}_leaf" for leaf, caller in leaves) <= 2 + len(leaves) / 20


@each(PYTHONS, since=(3, 10))
@pytest.mark.unsanitized
def test_a_second_interpreter_runs_under_its_caller(interpreter):
    stacks = {tuple(name for name in names(sample) if name.endswith("here"))
              for sample in record_python(interpreter, "nested")[1] if names(sample)[:1] == ["burn"]}
    assert stacks == {("inner_here", "outer_here"), ("inner_there", "outer_there")}


@each(PYTHONS)
def test_builtins_keep_their_names_and_places(interpreter):
    """The C function behind str.split mostly leaves the stack by a jump."""
    stacks = [[frame.symbol for frame in sample.frames] for sample in record_python(interpreter, "c_functions")[1]]
    for expected in [["key", "sorted", "by_key"], ["re.Pattern.search", "searching"], ["str.split", "splitting"]]:
        assert any([name for name in stack if name in expected] == expected for stack in stacks)


@each(PYTHONS, where=lambda interpreter: interpreter.is_free_threaded)
@pytest.mark.unsanitized
@pytest.mark.parametrize("has_gil", [False, True])
def test_a_free_threaded_build_waits_for_the_gil_only_if_it_has_one(interpreter, has_gil, monkeypatch):
    monkeypatch.setenv("PYTHON_GIL", str(int(has_gil)))
    found = record_python(interpreter, "contend", options=["--off-cpu"])[1]
    assert any("compute" in names(sample) for sample in found)
    assert any("[waiting for the GIL]" in sample.user for sample in found) == has_gil


@each([SYSTEM_PYTHON])
@pytest.mark.unsanitized
def test_an_embedded_interpreter_gives_frames_only_to_the_threads_that_run_them(interpreter, monkeypatch):
    flags = run(f"{interpreter.path}-config", "--includes", "--ldflags", "--embed").stdout
    program = compile_to("embed", "python/embed.c", "-no-pie", "-fno-pie", *shlex.split(flags))
    monkeypatch.setenv("PYTHONPATH", str(script("python/witness.py").parent))
    monkeypatch.setenv("PYTHONHOME", str(interpreter.prefix))
    record(program)
    seen = collections.defaultdict(set)
    for sample in samples():
        for root in {"main", "visitor", "stranger"} & set(sample.user):
            seen[root] |= {"host", "visit"} & set(names(sample))
    assert seen == {"main": {"host"}, "visitor": {"visit"}, "stranger": set()}


@pytest.mark.parametrize("way", WAYS)
def test_a_librarys_jit_code_stays_in_sight_under_its_caller(way):
    result = record_promptly(SYSTEM_PYTHON.path, "-S", script("python/own_jit.py"),
                             options=[*WAYS[way], "-F", 1999], prefix=as_user() if way == "user" else ())
    try:
        found = [sample for sample in samples() if sample.frames and sample.frames[0].symbol == "compiled"]
    finally:
        os.remove(f"/tmp/perf-{result.stdout.strip()}.map")
    assert sum(names(sample) == ["call_compiled", "<module>"] for sample in found) > len(found) / 2 > 10


def test_a_perf_map_may_grow_after_its_first_sample():
    result = record_promptly(SYSTEM_PYTHON.path, "-S", script("python/late_map.py"), options=WAYS["ptrace"])
    os.remove(f"/tmp/perf-{result.stdout.strip()}.map")
    assert {frame.symbol for sample in samples() for frame in sample.frames if "perf-" in frame.dso
            or "JIT" in frame.dso} == {"later"}


def test_memory_that_may_not_be_read_gives_native_frames_and_one_line():
    """A process that is not dumpable is refused as Yama refuses one."""
    code = ("import ctypes, os; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0)\n"
            "os.wait() if os.fork() else sum(i for i in range(8000000))")
    said = record(SYSTEM_PYTHON.path, "-S", "-c", code, prefix=as_user()).stderr
    assert " ".join(said.split()).count("may not read its Python's memory") == 1 and "torn" not in said, said
    found = samples()
    forked = [sample for sample in found if sample.pid != found[0].pid]
    assert sum("_PyEval_EvalFrameDefault" in sample.user for sample in forked) > len(forked) / 2 > 10
