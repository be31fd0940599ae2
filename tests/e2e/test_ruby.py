"""What is particular to Ruby: its sorts of frames, how threads are found, and the GVL."""
import collections
import itertools
import pathlib
import re

import pytest

from harness import need, need_tracepoints, record_promptly, run, samples
from interpreters import RUBIES, each, script

pytestmark = pytest.mark.usefixtures("sampling")

GVL = "[waiting for the GVL]"
WAYS = {"kernel": [], "late": ["--unwind", "copy"], "stopped": ["--sampler", "ptrace"]}
PLACE = re.compile(r"(\[ruby]|.*\.rb|/made|/long)(?::(\d+))?")

Frame = collections.namedtuple("Frame", "name file line")


def ruby_frames(sample):
    """From the leaf up."""
    places = [(frame.symbol, PLACE.fullmatch(frame.dso)) for frame in sample.frames]
    return [Frame(name, place[1], int(place[2] or 0)) for name, place in places if place]


def stacks():
    return list(map(ruby_frames, samples()))


def record_ruby(interpreter, name, *flags, options=(), launcher=()):
    """Lines are read after the sample, and places.rb soon frees its code."""
    return record_promptly(*launcher, interpreter.path, "--disable-gems", *flags, script(f"ruby/{name}"),
                           options=options)


def ruby(interpreter, code):
    return run(interpreter.path, "--disable-gems", "-e", code).stdout


def has_yjit(interpreter):
    return interpreter.version >= (3, 2) and ruby(interpreter, "print defined?(RubyVM::YJIT)")


def without_repeats(items):
    return tuple(item for item, _ in itertools.groupby(items))


def callers_of(name, all_stacks):
    for stack in all_stacks:
        names = [frame.name for frame in stack]
        if name in names:
            yield stack[names.index(name) + 1:]


def assert_places(result):
    expected = {(tuple(names.split("|")), without_repeats(lines.split("|")))
                for names, lines in (line.split("\t") for line in result.stdout.splitlines())}
    found = {(tuple(frame.name for frame in callers),
              without_repeats(f"{frame.file}:{frame.line}" for frame in callers if frame.file != "[ruby]"))
             for callers in callers_of("Object#spin", stacks())}
    assert len(expected) > 25
    assert found == expected, f"wrong: {found - expected}\nmissing: {expected - found}"


@each(RUBIES)
@pytest.mark.parametrize("way", WAYS)
@pytest.mark.unsanitized
def test_names_files_and_lines_are_those_of_a_backtrace(interpreter, way):
    assert_places(record_ruby(interpreter, "places.rb", options=WAYS[way]))


@each(RUBIES, since=(3, 3))
@pytest.mark.parametrize("way", [pytest.param("kernel", marks=pytest.mark.unsanitized), "stopped"])
def test_a_stripped_ruby_is_read_alike(interpreter, way):
    """It has no symbols for the VM and its loop."""
    need("strip")
    library = ruby(interpreter, 'print File.read("/proc/self/maps")[%r{/\\S*/libruby\\S*}]')
    run("strip", "-o", "libruby.so", library)
    stripped = ["env", f"LD_PRELOAD={pathlib.Path('libruby.so').absolute()}"]
    assert_places(record_ruby(interpreter, "places.rb", launcher=stripped, options=WAYS[way]))


@each(RUBIES, since=(3, 3))
@pytest.mark.unsanitized
def test_threads_that_share_native_ones_have_their_own_frames(interpreter, monkeypatch):
    monkeypatch.setenv("RUBY_MN_THREADS", "1")
    assert_places(record_ruby(interpreter, "places.rb"))


BRIEF = {
    ("<main>", f"Object#{side}_outer", f"Object#{side}_inner", leaf)[:depth]
    for side, builtin in [("a", "Math.sqrt"), ("b", "Math.cbrt")]
    for leaf in [f"Object#{side}_leaf", builtin, "Integer#+"] for depth in [2, 3, 4]}


def brief_stacks():
    return [stack for stack in stacks() if any(frame.name.startswith("Object#") for frame in stack)]


def assert_few_torn(found, most):
    paths = collections.Counter(tuple(frame.name for frame in reversed(stack)) for stack in found)
    torn = {path: count for path, count in paths.items() if path not in BRIEF}
    assert len(found) > 200 and sum(torn.values()) <= most * len(found), torn


@each(RUBIES)
@pytest.mark.parametrize("way, most", [("kernel", 0.005), ("late", 0.02)])
@pytest.mark.unsanitized
def test_brief_calls_stay_under_their_callers(interpreter, way, most):
    record_ruby(interpreter, "brief.rb", options=[*WAYS[way], "-F", 2999])
    assert_few_torn(brief_stacks(), most)


@each(RUBIES, where=has_yjit)
@pytest.mark.unsanitized
def test_compiled_code_has_its_functions_and_no_stale_lines(interpreter):
    record_ruby(interpreter, "brief.rb", "--yjit")
    found = brief_stacks()
    assert_few_torn(found, 0.02)
    assert sum(stack[0].file != "[ruby]" and stack[0].line == 0 for stack in found) > 20


@each(RUBIES)
@pytest.mark.unsanitized
def test_only_the_wait_for_the_gvl_is_named_so(interpreter):
    need_tracepoints()
    record_ruby(interpreter, "threads.rb", options=["--off-cpu"])
    running, blocked = [], []
    for sample in samples():
        is_blocked = any(frame.symbol.startswith("[blocked") for frame in sample.frames)
        (blocked if is_blocked else running).append([frame.name for frame in ruby_frames(sample)])
    for name, call in [("sleeps", "Kernel#sleep"), ("pops", "Thread::Queue#pop"), ("locks", "Thread::Mutex#lock"),
                       ("reads", "IO#read"), ("joins", "Thread#join")]:
        assert [call, f"Object#{name}", "block in Object#start"] in blocked
    for name in ["Object#first", "Object#second"]:
        assert any(stack[0] == GVL for stack in blocked if name in stack)
    assert [GVL] in blocked, "a new thread waits for it"
    assert ["Zlib.deflate", "Object#deflates", "block in Object#start"] in running, "it runs without it"
