"""
The interpreters to test on: the system's, and those under $FERV_RUNTIMES. That lists, with colons between, prefixes
such as conda makes, or folders of them. An ordinary user must be able to read them.

    @each(PYTHONS)
    def test_something(interpreter):
        record(interpreter.path, script("python/something.py"))
"""
import functools
import os
import pathlib
import shutil
import subprocess
import typing

import pytest

from harness import PROGRAMS, shared_folder
from skips import PREFIX


class Language(typing.NamedTuple):
    program: str
    suffix: str
    print_version: list


LANGUAGES = {
    "python": Language("python3", "py", ["-S", "-c", "import sys; print(*sys.version_info[:3], sys.abiflags)"]),
    "php": Language("php", "php", ["-n", "-r", 'echo PHP_MAJOR_VERSION, " ", PHP_MINOR_VERSION, " ", '
                                   'PHP_RELEASE_VERSION, PHP_ZTS ? " t" : "";']),
    "ruby": Language("ruby", "rb", ["--disable-gems", "-e", "puts RUBY_VERSION.tr('.', ' ')"]),
}


class Interpreter(typing.NamedTuple):
    language: str
    path: pathlib.Path
    version: tuple  # three numbers; empty if it is not installed
    is_free_threaded: bool = False

    @property
    def prefix(self):
        return self.path.parents[1]

    @property
    def is_system(self):
        return self.prefix == pathlib.Path("/usr")

    @property
    def suffix(self):
        return LANGUAGES[self.language].suffix

    @property
    def id(self):
        """Such as "php-system" or "python3.14t"."""
        if self.is_system:
            return f"{self.language}-system"
        return f"{self.language}{self.version[0]}.{self.version[1]}{'t' * self.is_free_threaded}"


def identify(language, path):
    if not path.exists():
        return Interpreter(language, path, ())
    words = subprocess.check_output([path, *LANGUAGES[language].print_version], text=True).split()
    return Interpreter(language, path, tuple(map(int, words[:3])), "t" in "".join(words[3:]))


def others_called(program):
    folders = [pathlib.Path(folder).absolute() for folder in os.environ.get("FERV_RUNTIMES", "").split(":") if folder]
    return [path for folder in folders for pattern in [program, f"*/{program}"] for path in folder.glob(pattern)]


def installed(language):
    """The system's, even if it is missing, and then the others from the oldest."""
    program = f"bin/{LANGUAGES[language].program}"
    paths = others_called(program)
    others = sorted((identify(language, path) for path in paths), key=lambda i: (i.version[:2], i.is_free_threaded))
    return [identify(language, pathlib.Path("/usr", program)), *others]


PYTHONS, PHPS, RUBIES = map(installed, LANGUAGES)
ALL = PYTHONS + PHPS + RUBIES
SYSTEM = SYSTEM_PYTHON, SYSTEM_PHP, SYSTEM_RUBY = PYTHONS[0], PHPS[0], RUBIES[0]


def each(interpreters, since=(), where=lambda interpreter: True, lacking="micromamba"):
    """Runs a test with each as its `interpreter`. If none is left to run it with, the machine is `lacking` that."""
    def skipped(what):
        return pytest.mark.skip(reason=PREFIX + what)
    chosen = [pytest.param(i, id=i.id, marks=[] if i.version else [skipped(f"the program {i.path}")])
              for i in interpreters if i.version >= since and where(i)]
    return pytest.mark.parametrize("interpreter", chosen or [pytest.param(None, marks=skipped(lacking))])


@functools.lru_cache(maxsize=None)
def script(name):
    """A file of tests/programs, beside its neighbours, where an ordinary user can read it."""
    folder = pathlib.Path(name).parts[0]
    if not (shared_folder() / folder).exists():
        shutil.copytree(PROGRAMS / folder, shared_folder() / folder)
    return shared_folder() / name
