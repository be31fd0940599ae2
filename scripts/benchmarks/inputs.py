"""The programs that are measured, and the recordings that are read. Each is made once."""
import os
import pathlib
import struct
from typing import Callable

from benchmarks.measure import FERV, PROGRAMS, run

# sqlite3 counts, and keeps no table, so that its work stays the same.
SQL = ("with recursive n(i) as (select 1 union all select i + 1 from n limit {}) "
       "select max(length(printf('%d %x', i, i * i)) + unicode(upper(hex(i)))) from n")
PYTHON = """
import ast, difflib, json, pickle, re, time
text, end = open(difflib.__file__).read(), time.process_time() + 30
while time.process_time() < end:
    tree = ast.parse(text)
    compile(tree, 'text', 'exec')
    words = re.findall(r'\\w+', ast.unparse(pickle.loads(pickle.dumps(tree))))
    difflib.SequenceMatcher(None, words[:1500], sorted(json.loads(json.dumps(words)))[:1500]).ratio()
"""
DATA_SECTION = 40
FEATURES = 72


def sqlite(rows: int) -> list[str]:
    return ["sqlite3", ":memory:", SQL.format(rows)]


def busy_for(seconds: int) -> list[str]:
    return ["timeout", str(seconds), *sqlite(-1)]


def made(path: str, make: Callable[[str], object]) -> str:
    if not os.path.exists(path):
        make("unfinished")
        os.rename("unfinished", path)
    return path


def program(source: str) -> str:
    compiler = "g++" if source.endswith(".cc") else "gcc"
    return "./" + made(pathlib.Path(source).stem, lambda path: run(compiler, "-O2", "-g", "-D_GNU_SOURCE", "-pthread",
                                                                   str(PROGRAMS / source), "-o", path))


def templates() -> str:
    """13,000 dwarf samples of template-heavy C++."""
    binary = program("templates.cc")
    return made("templates.data", lambda path: run("perf", "record", "--call-graph", "dwarf", "-F", "4000",
                                                   "-o", path, "timeout", "3.25", binary, "1000000"))


def compiler() -> str:
    """1 GB of dwarf samples of g++."""
    script = f"while g++ -O2 -g -c {PROGRAMS / 'templates.cc'} -o /dev/null; do :; done"
    return made("compiler.data", lambda path: run("perf", "record", "--call-graph", "dwarf", "-F", "4000", "-m", "16M",
                                                  "-o", path, "timeout", "30", "sh", "-c", script))


def stream() -> str:
    """What one CPU's ring would bring of g++, with the 32 KiB of stack that ferv copies on a large machine."""
    script = f"while g++ -O2 -g -c {PROGRAMS / 'templates.cc'} -o /dev/null; do :; done"
    return made("stream.data", lambda path: run("taskset", "-c", str(min(os.sched_getaffinity(0))), "perf", "record",
                                                "--call-graph", "dwarf,32768", "-F", "2000", "-m", "16M", "-o", path,
                                                "timeout", "15", "sh", "-c", script))


def python() -> str:
    """300,000 callchains of Python. No build at hand has frame pointers, so ferv unwinds them; its names are then
    taken out, which leaves the file that perf would make of such a build."""
    def make(path: str) -> None:
        run(FERV, "record", "-g", "-e", "cpu-clock", "-F", "10000", "-o", path, "/usr/bin/python3", "-c", PYTHON)
        file = pathlib.Path(path)
        file.write_bytes(file.read_bytes().replace(b"ferv\0\0\0\0\1\0\0\0\0\0\0\0", b"none\0\0\0\0\1\0\0\0\0\0\0\0"))

    return made("python.data", make)


def repeated(source: str, times: int) -> str:
    """The same records so many times over, and then the sections that follow them."""
    def make(path: str) -> None:
        whole = memoryview(pathlib.Path(source).read_bytes())
        start, size = struct.unpack_from("<QQ", whole, DATA_SECTION)
        head, tail = bytearray(whole[:start]), bytearray(whole[start + size:])
        struct.pack_into("<Q", head, DATA_SECTION + 8, size * times)
        for at in range(0, 16 * bin(int.from_bytes(head[FEATURES:FEATURES + 32], "little")).count("1"), 16):
            struct.pack_into("<Q", tail, at, struct.unpack_from("<Q", tail, at)[0] + size * (times - 1))
        with open(path, "wb") as file:
            file.writelines([head, *[whole[start:start + size]] * times, tail])

    return made(f"{times}-{source}", make)
