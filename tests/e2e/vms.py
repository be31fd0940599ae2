"""The builds of Java and node to test on, found as the interpreters are, and the programs of tests/programs/vm."""
import functools
import os
import pathlib
import re
import shutil
import subprocess

from harness import build, cpu_seconds, need, run, shared_folder
from interpreters import Interpreter, others_called, script
from ways import patch

LACKING = {"java": "_scope_decode_offset", "node": "v8dbg_TaggedSize"}
LOCKS = ["monitor", "reentrant"]
# The flags that keep a program's hot code in each tier.
TIERS = {
    "java": {"interpreter": ["-Xint"], "C1": ["-XX:TieredStopAtLevel=1"], "not-inlined": ["-XX:-Inline"], "usual": []},
    "node": {"interpreter": ["--jitless"], "baseline": ["--always-sparkplug", "--max-optimized-bytecode-size=0"],
             "not-inlined": ["--no-turbo-inlining"], "usual": []},
}


def identify(language, path):
    if not path.exists():
        return Interpreter(language, path, ())
    said = subprocess.run([path, "-version" if language == "java" else "-v"], capture_output=True, text=True)
    return Interpreter(language, path, (int(re.search(r"\d+", said.stdout or said.stderr)[0]), 0))


def installed(language):
    """The one on the PATH, even if it is missing, and then the others from the oldest."""
    others = [identify(language, path) for path in others_called(f"bin/{language}")]
    return [identify(language, pathlib.Path(shutil.which(language) or f"/usr/bin/{language}")),
            *sorted(others, key=lambda other: other.version)]


JAVAS, NODES = installed("java"), installed("node")
ALL = JAVAS + NODES
SYSTEM = SYSTEM_JAVA, SYSTEM_NODE = JAVAS[0], NODES[0]
OTHERS = JAVAS[1:] + NODES[1:]


@functools.lru_cache(maxsize=None)
def classes():
    """Beside their sources, and for the oldest Java that ferv knows."""
    need("javac")
    folder = script("vm/Split.java").parent
    run("javac", "--release", 11, *folder.glob("*.java"))
    return folder


def java(vm, *flags):
    return [vm.path, "-XX:-UsePerfData", *flags, "-cp", classes()]


def program(name, suffix):
    """Gives a function from a build and its flags to a function from the program's arguments to a command."""
    def with_flags(vm, *flags):
        start = [*java(vm, *flags), name.title()] if vm.language == "java" else [
            vm.path, *flags, script(f"vm/{name}.{suffix}")]
        return lambda *words: [*start, *words]
    return with_flags


split, shapes, garbage = program("split", "mjs"), program("shapes", "cjs"), program("garbage", "mjs")


def library_for(vm):
    """It calls the program back."""
    return os.fspath(build("vm/through_jni.c" if vm.language == "java" else "vm/addon.c", "-shared", "-fPIC"))


def busiest_thread(pid):
    return max(map(int, os.listdir(f"/proc/{pid}/task")), key=cpu_seconds)


@functools.lru_cache(maxsize=None)
def unreadable(vm):
    """A copy in which a name of its tables is misspelt, and the flags to run it with."""
    folder = shared_folder() / f"unreadable-{vm.language}"
    folder.mkdir()
    home, name = vm.path.resolve().parents[1], LACKING[vm.language]
    library = next(home.glob("lib/server/libjvm.so" if vm.language == "java" else "lib/libnode.so.*"), None)
    library = library or next(map(pathlib.Path, re.findall(r"/\S+/libnode\S+", run("ldd", vm.path).stdout)), vm.path)
    if vm.language == "java":  # it takes its home from where its library is
        (folder / "lib" / "server").mkdir(parents=True)
        for part in [*home.glob("conf"), *home.glob("lib/*"), *home.glob("lib/server/*.jsa")]:
            if part.name != "server":
                (folder / part.relative_to(home)).symlink_to(part)
        folder = folder / "lib" / "server"
    patch(library, folder / library.name, (f"{name}\0", f"{name[:-1]}_\0"))
    if vm.language == "java":
        return vm, f"-XXaltjvm={folder}"
    if library == vm.path:
        return (vm._replace(path=folder / library.name),)
    return vm._replace(path="env"), f"LD_PRELOAD={folder / library.name}", vm.path


def unreadable_command(vm):
    copy, *flags = unreadable(vm)
    return [copy.path, *flags]
