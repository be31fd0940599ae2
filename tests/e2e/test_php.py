"""What is particular to PHP: its names, its kinds of frames, its lines, opcache and php-fpm."""
import collections
import contextlib
import functools
import os
import pathlib
import re
import socket

import pytest

from harness import as_user, cpu_timer, ferv, need, record, run, samples, started, wait_until
from interpreters import PHPS, SYSTEM_PHP, each, script
from terminal import Terminal

pytestmark = pytest.mark.usefixtures("sampling")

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
    name = frame.symbol.replace("App\\Shop\\", "")
    path, line = re.fullmatch(r"(.*?)(?::(\d+))?", frame.dso).groups(0)
    if path == "[php]":
        return name
    if path == str(script("php/shapes.php")):
        return f"{name}@{marks('shapes.php').get(int(line), line)}"
    return f"{name} {re.split('/| : ', path)[-1]}:{line}"


def is_php(frame):
    return re.search(r"\.php|^\[php", frame.dso) and not frame.symbol.startswith("[")


def php_stacks():
    """How often each was sampled. Marks, whose names are in brackets, are left out."""
    return collections.Counter(
        tuple(spell(frame) for frame in sample.frames if is_php(frame))
        for sample in samples())


def record_shapes(interpreter, way, shapes, *php_options, milliseconds=7, env=()):
    """They take turns, so that a stall of ferv's cannot hide one from late readings."""
    record("env", *env, interpreter.path, "-n", *php_options, script("php/shapes.php"), milliseconds, *shapes * 4,
           options=["-F", 1999, *WAYS[way]])
    return php_stacks()


def assert_shapes(found, shapes, spin=SPIN):
    """Each is there, and nearly no other stack ends in spin, whose loop is not all of it."""
    wanted = {(*(spin if frame == SPIN else frame for frame in SHAPES[shape]), "{main}@main") for shape in shapes}
    assert not [stack[:9] for stack in wanted - set(found)], [stack[:9] for stack in found]
    spins = {stack: count for stack, count in found.items() if stack and stack[0].startswith("spin@")}
    strange = {stack[:9]: count for stack, count in spins.items() if (spin, *stack[1:]) not in wanted}
    assert sum(strange.values()) <= 0.01 * sum(spins.values()) + 2, strange


def shapes_of(interpreter):
    return [shape for shape in SHAPES if shape != "fiber" or interpreter.version >= (8, 1)]


@pytest.mark.timed
@each(PHPS)
@pytest.mark.parametrize("way", WAYS)
def test_names_files_and_lines_of_every_kind_of_frame(interpreter, way):
    shapes = shapes_of(interpreter)
    assert_shapes(record_shapes(interpreter, way, shapes), shapes)


@pytest.mark.timed
@pytest.mark.unsanitized
@pytest.mark.parametrize("way", WAYS)
def test_lines_of_loops_in_which_the_vm_saves_no_place(way):
    found = record_shapes(SYSTEM_PHP, way, ["arithmetic", "comparison"], milliseconds=40)
    quarter, rest = (found[f"arithmetic@{mark}", "{main}@main"] for mark in ["quarter", "rest"])
    compared = found["comparison@comparison", "{main}@main"]
    assert min(quarter + rest, compared) > 0.35 * sum(count for stack, count in found.items() if stack) > 100, found
    assert quarter / (quarter + rest) == pytest.approx(0.25, abs=0.12)


@pytest.mark.timed
@pytest.mark.unsanitized
@each(PHPS, since=(8,), where=lambda php: php.is_system or php.version >= (8, 5))
@pytest.mark.parametrize("mode", ["tracing", "function"])
def test_compiled_code_has_its_callers_lines_and_claims_none_of_its_own(interpreter, mode):
    shapes = ["method", "delegation", "callback", "fiber", "builtin"]
    loading = ["-d", "zend_extension=opcache"] if interpreter.version < (8, 5) else []
    jit = ["-d", f"opcache.jit={mode}", "-d", "opcache.jit_buffer_size=8M"]
    assert_shapes(record_shapes(interpreter, "default", shapes, *loading, *OPCACHE, *jit), shapes, spin="spin@0")


@pytest.mark.timed
@pytest.mark.unsanitized
@each(PHPS, since=(8, 1), where=lambda php: php.version >= (8, 5))
def test_a_fiber_that_ends_as_it_is_read_does_not_get_the_next_ones_caller(interpreter):
    """Compiled, a fiber is so short that about one reading in 50 meets its end."""
    jit = ["-d", "opcache.jit=function", "-d", "opcache.jit_buffer_size=8M"]
    assert_shapes(record_shapes(interpreter, "late", ["fiber"], *OPCACHE, *jit, milliseconds=100), ["fiber"], "spin@0")


@pytest.mark.timed
@pytest.mark.unsanitized
def test_a_hook_that_gives_each_call_a_loop_of_its_own():
    """Debian's PHP has one for DTrace."""
    shapes = ["method", "magic", "delegation", "callback", "included"]
    assert_shapes(record_shapes(SYSTEM_PHP, "default", shapes, env=["USE_ZEND_DTRACE=1"]), shapes)
    assert "dtrace_execute_ex" in ferv("script", "--native").stdout


@pytest.mark.parametrize("old, new, named", [(b"PHP/%d.", b"PHP/9.", r"PHP 9\.\d"), (b",NTS\0", b",TS\0\0", "ZTS")],
                         ids=["version", "threaded"])
def test_an_unknown_build_has_native_frames_and_one_line(old, new, named):
    need(SYSTEM_PHP.path)
    old = old.replace(b"%d", b"%d" % SYSTEM_PHP.version[0])
    pathlib.Path("php").write_bytes(SYSTEM_PHP.path.read_bytes().replace(old, new))
    os.chmod("php", 0o755)
    said = record("./php", "-n", script("php/shapes.php"), 50, "method").stderr
    assert len(re.findall(f"only native frames: .*{named}", said)) == 1, said
    assert set(php_stacks()) == {()} and any("execute_ex" in sample.user for sample in samples())


NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
    access_log off;
    client_body_temp_path .; fastcgi_temp_path .; proxy_temp_path .; scgi_temp_path .; uwsgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{
            fastcgi_pass unix:fpm.socket;
            fastcgi_param REQUEST_METHOD GET;
            fastcgi_param SCRIPT_FILENAME {root}$uri;
        }}
    }}
}}
"""
FPM = """
[global]
error_log = fpm.log
[www]
listen = {folder}/fpm.socket
pm = static
pm.max_children = 2
"""
PAGES = """
function request()
    return wrk.format(nil, math.random() < 0.5 and "/slow_page.php" or "/quick_page.php")
end
"""


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def busy_site(has_opcache):
    """Gives the pid of php-fpm's master. All of it is an ordinary user's."""
    fpm = "/usr/sbin/php-fpm{}.{}".format(*SYSTEM_PHP.version or "??")
    need(fpm, "/usr/sbin/nginx", "wrk")
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    folder = os.getcwd()
    pathlib.Path("nginx.conf").write_text(NGINX.format(port=port, root=script("php/slow_page.php").parent))
    pathlib.Path("fpm.conf").write_text(FPM.format(folder=folder))
    pathlib.Path("pages.lua").write_text(PAGES)
    options = ["-d", "zend_extension=opcache", *OPCACHE] if has_opcache else []
    with contextlib.ExitStack() as stack:
        master = stack.enter_context(started(*as_user(), fpm, "-n", "-F", "-p", folder, "-y", "fpm.conf", *options))
        stack.enter_context(started(*as_user(), "/usr/sbin/nginx", "-p", folder, "-e", "stderr", "-c", "nginx.conf"))
        wait_until(lambda: len(run("pgrep", "-P", master.pid, status=None).stdout.split()) == 2 and is_listening(port))
        assert ("opcache.so" in pathlib.Path(f"/proc/{master.pid}/maps").read_text()) == has_opcache
        stack.enter_context(started("wrk", "-t1", "-c2", "-d300", "-s", "pages.lua", f"http://127.0.0.1:{port}/"))
        yield master.pid


@pytest.mark.timed
@pytest.mark.unsanitized
@pytest.mark.parametrize("has_opcache", [True, False], ids=["opcache", "plain"])
def test_a_slow_page_is_named_at_once(has_opcache):
    """Without opcache all code is freed after each request. With it, names lie in shared memory."""
    line, = marks("slow_page.php")
    with busy_site(has_opcache) as master, contextlib.closing(Terminal(columns=160)) as terminal:
        workers = run("pgrep", "-P", master).stdout.split()
        for prefix in [[], as_user()]:
            said = ferv("run", "-p", master, "--", *cpu_timer(0.15, *workers), prefix=prefix).stderr
            verdict = " ".join(re.search(r"(?s)Profile of .*? wall,", said)[0].split())
            assert f"Report::checksum (slow_page.php:{line})" in verdict, said
        terminal.ferv("top", "-d", 0.3, "-p", master, prefix="" if has_opcache else " ".join(as_user()))
        terminal.press(see=r"^\d,\d{3} samples(.*\n)+>.* Report::checksum$")  # with fewer, the order may yet change
        terminal.press("Enter", see=rf"(9\d|100)\.\d\d +{line}\b.*// @slow")
        terminal.leave("q", "q")
