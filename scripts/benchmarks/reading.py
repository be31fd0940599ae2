"""How long it takes to get an answer from a recording."""
import os
import shutil
import statistics
import subprocess
import time
from typing import Iterator

from benchmarks import inputs
from benchmarks.measure import FERV, ROOT, Measurement, Row, race, repeat, run

INLINE_GRAPH = ["report", "--stdio", "--children", "-g", "graph,0.5,caller", "--inline"]
PLAIN_GRAPH = ["report", "--stdio", "--children", "-g", "graph,0.5,caller", "--no-inline"]
UNWINDING = ["report", "--stdio", "--children", "-g", "none", "--no-inline"]
FLAT = ["report", "--stdio", "--no-children", "-g", "none"]


def cxx() -> Iterator[Row]:
    file = ["-i", inputs.templates()]
    yield race("C++: call graph with inline frames", [*INLINE_GRAPH, *file], 20)
    yield race("C++: `script --inline`", ["script", "--inline", *file], 15)
    yield race("C++: `--sort srcline`", [*FLAT, "--sort", "srcline", *file], 50, theirs=1)


def unwinding() -> Iterator[Row]:
    path = inputs.compiler()
    name, ferv = f"g++: unwinding {os.path.getsize(path) / 1e9:.1f} GB", repeat(7, FERV, *UNWINDING, "-i", path)
    if not shutil.which("samply"):
        yield Row(name, str(ferv), "samply is not on PATH")
        return
    peer = repeat(7, "samply", "import", "--save-only", "-o", "samply.json", path)
    yield Row(name, str(ferv), f"samply {peer}", f"{peer.seconds / ferv.seconds:.1f} times as fast", "faster, 100 MB",
              ferv.seconds < peer.seconds and ferv.megabytes < 100)


def python() -> Iterator[Row]:
    file = ["-i", inputs.python()]
    yield race("Python: call graph", [*PLAIN_GRAPH, *file], 20, megabytes=100)
    yield race("Python: flat report", [*FLAT, *file], 3, theirs=7)
    yield race("Python: `script --no-inline`", ["script", "--no-inline", *file], 4)


def tenfold() -> Iterator[Row]:
    for name, words, path in [("C++: call graph with inline frames", INLINE_GRAPH, inputs.templates()),
                              ("C++: `script --inline`", ["script", "--inline"], inputs.templates()),
                              ("g++: unwinding", UNWINDING, inputs.compiler()),
                              ("Python: call graph", PLAIN_GRAPH, inputs.python()),
                              ("Python: flat report", FLAT, inputs.python()),
                              ("Python: `script --no-inline`", ["script", "--no-inline"], inputs.python())]:
        yield Row(f"{name}, ten times the size", str(repeat(3, FERV, *words, "-i", inputs.repeated(path, 10))))


def page() -> Iterator[Row]:
    run(FERV, "export", "-i", inputs.repeated(inputs.python(), 4), "-o", "page.html")
    size = os.path.getsize("page.html") / 1e6
    yield Row("page of 1.2 million samples: size", f"{size:.1f} MB", target="5 MB", met=size < 5)
    if shutil.which("chromium") and (ROOT / "node_modules").exists():
        words = ["node", str(ROOT / "tests" / "web" / "scenarios.js"), "open", f"file://{os.getcwd()}/page.html"]
        drawn = statistics.median(int(subprocess.check_output(
            words, env={**os.environ, "CHROMIUM": str(shutil.which("chromium"))})) for _ in range(5))
        yield Row("the same: drawn in a fresh Chromium", f"{drawn} ms", target="1 s", met=drawn < 1000)


def tmux(*words: str) -> str:
    return subprocess.check_output(["tmux", "-f", "/dev/null", "-S", "tmux.socket", *words], text=True)


def time_key(key: str) -> float:
    before, start = tmux("capture-pane", "-ep"), time.perf_counter()
    tmux("send-keys", key)
    while tmux("capture-pane", "-ep") == before and time.perf_counter() - start < 5:
        pass
    return 1000 * (time.perf_counter() - start)


def keys() -> Iterator[Row]:
    tmux("new-session", "-d", "-x", "160", "-y", "50", FERV, "report", "-i", inputs.repeated(inputs.python(), 4))
    while "Symbol" not in tmux("capture-pane", "-p"):
        time.sleep(0.1)
    slowest = max((time_key(key), key) for key in ["Down", "Enter", "NPage", "Home", "E", "C", "d", "d", "a", "q", "F"])
    tmux("kill-server")
    yield Row("browser on 1.2 million samples: slowest key", f"{slowest[0]:.0f} ms, for `{slowest[1]}`", target="50 ms",
              met=slowest[0] < 50)


MEASUREMENTS: list[Measurement] = [cxx, unwinding, python, tenfold, page, keys]
