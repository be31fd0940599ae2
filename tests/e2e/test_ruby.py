"""What is particular to Ruby: its sorts of frames, how threads are found, and the GVL."""
import collections
import itertools
import re

import pytest

from harness import ferv, record
from interpreters import RUBIES, each, script

pytestmark = pytest.mark.usefixtures("sampling")

WAYS = {"kernel": [], "late": ["--unwind", "copy"], "stopped": ["--sampler", "ptrace"]}
FRAME = re.compile(r"^\t *[0-9a-f]+ (.*) \((.*?)\)\n  .*?(\d+)$", re.M)

Frame = collections.namedtuple("Frame", "name file line")


def stacks():
    """Each sample's Ruby frames, from the leaf up."""
    text = ferv("script", "-f", "--no-inline", "-F", "comm,ip,sym,dso,srcline").stdout
    return [[Frame(*frame) for frame in FRAME.findall(sample) if re.search(r"^\[ruby]$|\.rb$|^/\w+$", frame[1])]
            for sample in text.split("\n\n")]


def record_ruby(interpreter, name, *flags, options=(), **more):
    return record(interpreter.path, "--disable-gems", *flags, script(f"ruby/{name}"), options=options, **more)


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
def test_names_files_and_lines_are_those_of_a_backtrace(interpreter, way):
    assert_places(record_ruby(interpreter, "places.rb", options=WAYS[way]))
