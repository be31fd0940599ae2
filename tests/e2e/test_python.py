"""What is particular to CPython. The programs print the stacks that Python itself sees, and ferv must give those."""
import collections
import json
import re
import shlex

import pytest

from harness import as_user, compile_to, record, record_promptly, run, samples
from interpreters import PYTHONS, each, script

pytestmark = pytest.mark.usefixtures("sampling")

PLACE = re.compile(r"(.*\.py|<.*>)(?::(\d+))?")
EXACT_WAYS = {"root": [], "ptrace": ["--sampler", "ptrace"]}
every_way = pytest.mark.parametrize("way", [*EXACT_WAYS, "user"])


def record_python(interpreter, name, *arguments, way="root", flags=(), options=()):
    """Returns the stacks that the program has printed, by thread, and the samples."""
    result = record_promptly(interpreter.path, "-BS", *flags, script(f"python/{name}.py"), *arguments,
                    options=[*EXACT_WAYS.get(way, []), *options], prefix=as_user() if way == "user" else ())
    told = collections.defaultdict(set)
    for tid, frames in map(json.loads, result.stdout.splitlines()):
        told[tid].add(tuple(map(tuple, frames)))
    return told, samples()


def scripted(sample):
    """Name, file and line of each Python frame, from the leaf up."""
    places = [(frame.symbol, PLACE.fullmatch(frame.dso)) for frame in sample.frames]
    return tuple((name, place[1], int(place[2] or 0)) for name, place in places if place)


def names(sample):
    return [name for name, _, _ in scripted(sample)]


def spun(found):
    """By thread, how often each stack was seen above spin()."""
    stacks = collections.defaultdict(collections.Counter)
    for sample in found:
        if names(sample)[:2] == ["burn", "spin"]:
            stacks[sample.tid][scripted(sample)[2:]] += 1
    return stacks


def assert_as_told(told, found, way):
    seen = spun(found)
    assert seen.keys() == told.keys()
    for tid, stacks in told.items():
        assert set(seen[tid]) <= stacks
        # An ordinary user's reading comes later, and may find that the thread has moved on.
        assert len(seen[tid]) > len(stacks) / 2 if way == "user" else set(seen[tid]) == stacks


@each(PYTHONS)
@every_way
def test_every_kind_of_frame_has_its_name_file_and_line(interpreter, way):
    assert_as_told(*record_python(interpreter, "shapes", way=way), way)


@each(PYTHONS)
@every_way
def test_each_thread_has_its_own_frames_and_name(interpreter, way):
    told, found = record_python(interpreter, "threads", way=way)
    assert_as_told(told, found, way)
    last_names = {sample.tid: sample.comm for sample in found}
    named = {stack[0][0].split(".")[-1]: last_names[tid] for tid, stacks in told.items() for stack in stacks
             if len(stack) > 2}
    assert (named["first"], named["second"], named["run"]) == ("a name of more than 15 bytes", "zwölf", "subclass")
    assert last_names[found[0].pid].startswith("python")
    hashing = [sample for sample in found if sample.comm == "hasher" and "libcrypto" in sample.frames[0].dso]
    assert any(names(sample)[:1] == ["hasher"] for sample in hashing)


@each(PYTHONS)
@every_way
def test_freed_code_lends_its_name_to_nothing(interpreter, way):
    made = [stack for stack in map(scripted, record_python(interpreter, "reused", way=way)[1])
            if len(stack) == 4 and stack[0][0] == "burn"]
    assert len({stack[1] for stack in made}) > 20
    for _, inner, outer, _ in made:
        number = int(inner[0].split("_")[1])
        assert inner[:2] == (f"inner_{number}", f"<made {number}>") and inner[2] in (0, number + 2)
        assert outer[:2] == (f"outer_{number}", f"<made {number}>") and outer[2] in (0, number + 1)


@each(PYTHONS)
def test_an_ordinary_user_seldom_gets_a_callee_under_the_wrong_caller(interpreter):
    pairs = [names(sample)[:2] for sample in record_python(interpreter, "brief_calls", 0.5, way="user")[1]]
    leaves = [pair for pair in pairs if pair and pair[0].endswith("_leaf")]
    assert len(leaves) > 20
    assert sum(leaf != f"{caller}_leaf" for leaf, caller in leaves) <= 2 + len(leaves) / 20


@each(PYTHONS, since=(3, 10))
def test_a_second_interpreter_runs_under_its_caller(interpreter):
    stacks = {tuple(name for name in names(sample) if name.endswith("here"))
              for sample in record_python(interpreter, "nested")[1] if names(sample)[:1] == ["burn"]}
    assert stacks == {("inner_here", "outer_here"), ("inner_there", "outer_there")}


@each(PYTHONS, since=(3, 12))
def test_perf_trampolines_give_no_frame_twice(interpreter):
    told, found = record_python(interpreter, "shapes", flags=["-X", "perf"])
    way = "root"
    assert_as_told(told, found, way)
    assert not [frame for sample in found if spun([sample]) for frame in sample.frames if "py::" in frame.symbol]


@each(PYTHONS)
def test_builtins_keep_their_names_and_places(interpreter):
    stacks = [[frame.symbol for frame in sample.frames] for sample in record_python(interpreter, "c_functions")[1]]
    for expected in [["key", "sorted", "by_key"], ["re.Pattern.search", "searching"], ["str.replace", "replacing"]]:
        assert any([name for name in stack if name in expected] == expected for stack in stacks)


@each(PYTHONS)
def test_only_a_wait_for_the_gil_is_marked(interpreter):
    found = record_python(interpreter, "contend", options=["--off-cpu"])[1]
    marked = {name for sample in found for name in names(sample) if any("GIL" in f.symbol for f in sample.frames)}
    assert ("compute" in marked) != interpreter.is_free_threaded
    locked = [sample for sample in found if names(sample)[:1] == ["locked_out"]]
    assert any(not any("GIL" in frame.symbol for frame in sample.frames) for sample in locked)


@each(PYTHONS, where=lambda interpreter: any(interpreter.prefix.glob("lib/**/libpython3.*.so")))
def test_an_embedded_interpreter_gives_frames_only_to_the_threads_that_run_them(interpreter, monkeypatch):
    flags = run(f"{interpreter.path}-config", "--includes", "--ldflags", "--embed").stdout
    program = compile_to("embed", "python/embed.c", "-no-pie", "-fno-pie", *shlex.split(flags),
                         f"-Wl,-rpath,{interpreter.prefix}/lib")
    monkeypatch.setenv("PYTHONPATH", str(script("python/witness.py").parent))
    monkeypatch.setenv("PYTHONHOME", str(interpreter.prefix))
    record(program)
    seen = collections.defaultdict(set)
    for sample in samples():
        for root in {"main", "visitor", "stranger"} & set(sample.user):
            seen[root] |= {"host", "visit"} & set(names(sample))
    assert seen == {"main": {"host"}, "visitor": {"visit"}, "stranger": set()}
