"""What is particular to PHP: its names, its kinds of frames, its lines, opcache and php-fpm."""
import collections
import functools
import re

import pytest

from harness import record, samples
from interpreters import PHPS, each, script

pytestmark = pytest.mark.usefixtures("sampling")

LINES = 1 << 20
WAYS = {"default": [], "late": ["--unwind", "copy"], "stopped": ["--sampler", "ptrace"]}
OPCACHE = ["-d", "opcache.enable_cli=1", "-d", "opcache.file_update_protection=0"]

# From the leaf up to below {main}: a name, without the namespace, and the mark of its line in shapes.php.
SPIN = "spin@spin"
SHAPES = {
    "method": [SPIN, "Cart::price@price", "Cart::total@total", "method@method"],
    "closure": [SPIN, "Cart::{closure}@closure", "closure@closure_caller"],
    "magic": [SPIN, "Cart::__call@call", "magic@magic"],
    "anonymous": [SPIN, "class@anonymous::run@anonymous", "anonymous@anonymous"],
    "destructor": [SPIN, "Guard::__destruct@destruct", "destructor@destructor"],
    "generator": [SPIN, "inner@inner", "generator@generator"],
    "delegation": [SPIN, "inner@inner", "second@second", "third@third", "outer@outer", "Generator::current",
                   "delegation@delegation"],
    "recursion": [SPIN, *["descend@descend"] * 900, "recursion@recursion"],
    "pending": [SPIN, "pending@pending"],
    "callback": [SPIN, "compare@compare", "usort", "callback@callback"],
    "included": [SPIN, "{main} included.php:2", "included@included"],
    "evaluated": [SPIN, "{eval} eval()'d code:2", "evaluated@evaluated"],
    "größe": [SPIN, "größe@unicode"],
    "caught": [SPIN, "caught@caught"],
    "fiber": [SPIN, "array_map", "in_fiber@in_fiber", "Fiber::resume", "fiber@fiber"],
    "builtin": ["md5", "builtin@builtin"],
    "builtin_method": ["SplFixedArray::toArray", "builtin_method@builtin_method"],
    "frameless": ["str_replace", "frameless@frameless"],
}


@functools.lru_cache(maxsize=None)
def marks(name):
    lines = script(f"php/{name}").read_text().splitlines()
    return {number: line.rsplit("// @")[1] for number, line in enumerate(lines, 1) if "// @" in line}


def spell(frame):
    name, line = frame.symbol.replace("App\\Shop\\", ""), frame.address % LINES
    if frame.dso == "[php]":
        return name
    if frame.dso == str(script("php/shapes.php")):
        return f"{name}@{marks('shapes.php').get(line, line)}"
    return f"{name} {re.split('/| : ', frame.dso)[-1]}:{line}"


def is_php(frame):
    return re.search(r"\.php|^\[php", frame.dso) and not frame.symbol.startswith("[")


def php_stacks():
    """How often each was sampled. Marks, whose names are in brackets, are left out."""
    return collections.Counter(
        tuple(spell(frame) for frame in sample.frames if is_php(frame))
        for sample in samples())


def record_shapes(interpreter, way, shapes, *php_options, milliseconds=30):
    record(interpreter.path, *php_options, script("php/shapes.php"), milliseconds, *shapes,
           options=["-F", 1999, *WAYS[way]])
    return php_stacks()


def assert_shapes(found, shapes, has_leaf_line=True):
    """Each is there, and nearly no other stack ends in spin."""
    def callers(stack):
        return stack[1:] if stack[0].startswith("spin@") else stack
    wanted = {(*SHAPES[shape], "{main}@main") for shape in shapes}
    spins = collections.Counter({stack: count for stack, count in found.items() if stack and "spin@" in stack[0]})
    if has_leaf_line:
        assert not wanted - set(found), [stack[:9] for stack in found]
    assert not set(map(callers, wanted)) - {callers(stack) for stack in found if stack}, [s[:9] for s in found]
    strange = {stack[:9]: count for stack, count in spins.items() if (SPIN, *stack[1:]) not in wanted}
    assert sum(strange.values()) <= 0.01 * sum(spins.values()) + 2, strange


def shapes_of(interpreter):
    return [shape for shape in SHAPES if shape != "fiber" or interpreter.version >= (8, 1)]


@each(PHPS)
@pytest.mark.parametrize("way", WAYS)
def test_names_files_and_lines_of_every_kind_of_frame(interpreter, way):
    shapes = shapes_of(interpreter)
    assert_shapes(record_shapes(interpreter, way, shapes, "-n"), shapes)
