"""The verdict, the locks, annotations, comparisons and exports of Python, PHP and Ruby programs."""
import contextlib
import json
import os
import pathlib
import re
import shutil
import socket
import struct
import threading

import pytest

from harness import as_user, ferv, need, pprof, promptly, record, recorded, report, rows, started, wait_until
from interpreters import PYTHONS, RUBIES, SYSTEM_PHP, SYSTEM_PYTHON, SYSTEM_RUBY, each, script
from terminal import Terminal
from test_page import browse

pytestmark = pytest.mark.usefixtures("sampling")
THREADED = [SYSTEM_PYTHON, SYSTEM_RUBY]
NEWER = [interpreter for interpreter in PYTHONS + RUBIES if not interpreter.is_system]
EVERYONE = pytest.mark.parametrize("who", [list, pytest.param(as_user, marks=pytest.mark.unsanitized)],
                                   ids=["self", "user"])


def app(mode, interpreter=SYSTEM_PYTHON, path=None):
    need(str(interpreter.path))
    quickly = {"python": "-S", "ruby": "--disable-gems"}[interpreter.language]
    return [interpreter.path, quickly, path or script(f"views/app.{interpreter.suffix}"), mode]


def line(mark, name="app.py"):
    lines = script(f"views/{name}").read_text().splitlines()
    number, = [number for number, text in enumerate(lines, 1) if text.endswith(f"@{mark}")]
    return number


def summary(*options):
    return report("--summary", *options)


def annotated(*options):
    return json.loads(ferv("annotate", "-f", "--json", *options).stdout)


def costs(function, field):
    return {row["line"]: row["events"]["cpu-clock"][field] for row in function["lines"]}


def copied():
    shutil.copytree(script("views/app.py").parent, "copy")
    return pathlib.Path("copy/app.py").absolute()


def mixed():
    return ["-i", recorded(*app("mixed"))]


@pytest.fixture
def terminal():
    opened = Terminal(columns=120)
    yield opened
    opened.close()


@EVERYONE
def test_the_verdict_names_the_users_line_and_not_the_library(who):
    said = " ".join(ferv("run", *app("library"), prefix=who()).stderr.split())
    found = summary()
    assert f"encode (app.py:{line('library')})" in found["explanation"] and found["explanation"] in said
    assert [found["cause"][key] for key in ["symbol", "file", "line"]] == [
        "encode", str(script("views/app.py")), line("library")]
    assert found["lines"][0]["text"].startswith("return json.dumps") and found["lines"][0]["self"] > 50
    assert "debug package" not in said and found["interpreted"]["samples"] > 100


def test_a_program_that_is_all_in_a_package():
    ferv("run", *app("", path=script("views/site-packages/package.py")))
    cause = summary()["cause"]
    assert (cause["symbol"], cause["line"]) == ("parse", line("parse", "site-packages/package.py"))


def test_the_top_level_answers_only_for_its_own_lines():
    ferv("run", *app("", path=script("views/top_level.py")))
    causes = {row["symbol"]: row for row in summary()["causes"] if str(row["file"]).endswith("top_level.py")}
    assert causes["<module>"]["line"] == line("top", "top_level.py") and {"first", "second"} & set(causes), causes


def check_interpreter_lock(interpreter, who):
    name = {"python": "the GIL", "ruby": "the GVL"}[interpreter.language]
    before, undo = promptly(who())  # an ordinary user's ferv must read each wait while it lasts
    ferv("run", *undo, *app("gil", interpreter), prefix=before)
    found = summary()
    assert (found["verdict"], found["cause"]["lock"]) == ("lock", name) and name in found["explanation"], found
    assert found["cause"]["symbol"].endswith("crunch"), found
    assert found["cause"]["line"] == line("crunch", f"app.{interpreter.suffix}")
    locks = json.loads(ferv("lock", "report", "-f", "--json").stdout)
    assert [row["lock"] for row in locks["locks"] if row["type"] == "interpreter lock"] == [name]
    holder = locks["holders"][0]
    assert holder["lock"] == name and holder["symbol"].endswith("crunch") and holder["percent"] > 50, locks


@each(THREADED)
@EVERYONE
def test_the_interpreters_lock_is_contention(interpreter, who):
    check_interpreter_lock(interpreter, who)


@each(NEWER, where=lambda interpreter: not interpreter.is_free_threaded)
@pytest.mark.unsanitized
def test_the_interpreters_lock_in_other_versions(interpreter):
    check_interpreter_lock(interpreter, as_user)


def check_kinds_of_waits(interpreter, who):
    def kind_at(mark):
        waits = [row for row in found["wait_groups"] if row["line"] == line(mark, name)
                 and row["kind"] not in ["runnable", "interpreter lock"]]
        return max(waits, key=lambda row: row["seconds"])["kind"]

    name = f"app.{interpreter.suffix}"
    ferv("run", *app("locks", interpreter), prefix=who())
    found = summary()
    assert [kind_at(mark) for mark in ["acquire", "hold", "get", "join"]] == ["mutex", "sleep", "condition", "join"]
    locks = json.loads(ferv("lock", "report", "-f", "--json").stdout)
    assert locks["locks"][0]["srcline"] == f"{name}:{line('acquire', name)}", locks
    assert (locks["holders"][0]["doing"], locks["holders"][0]["srcline"]) == (
        "sleeping", f"{name}:{line('hold', name)}"), locks


@each(THREADED)
def test_kinds_of_waits(interpreter):
    check_kinds_of_waits(interpreter, list)


@each(NEWER)
@pytest.mark.unsanitized
def test_kinds_of_waits_in_other_versions(interpreter):
    check_kinds_of_waits(interpreter, as_user)


def fastcgi(mode):
    """One request, as a web server makes it."""
    def packet(kind, body=b""):
        return struct.pack(">BBHHH", 1, kind, 1, len(body), 0) + body
    pairs = {"SCRIPT_FILENAME": str(script("views/index.php")), "REQUEST_METHOD": "GET", "QUERY_STRING": f"mode={mode}"}
    body = b"".join(struct.pack(">II", 1 << 31 | len(key), 1 << 31 | len(value)) + f"{key}{value}".encode()
                    for key, value in pairs.items())
    with socket.socket(socket.AF_UNIX) as server:
        server.connect("fpm.socket")
        server.sendall(packet(1, struct.pack(">H6x", 1)) + packet(4, body) + packet(4) + packet(5))
        while server.recv(4096):
            continue


@contextlib.contextmanager
def loaded_server(mode):
    def load():
        while not is_over.is_set():
            fastcgi(mode)

    program = "/usr/sbin/php-fpm{}.{}".format(*SYSTEM_PHP.version[:2] or "??")
    need(program)
    here, is_over = os.getcwd(), threading.Event()
    pathlib.Path("fpm.conf").write_text(f"error_log={here}/fpm.log\n[pool]\nlisten={here}/fpm.socket\n"
                                        "pm=static\npm.max_children=2\n")
    with started(program, "-n", "-F", "-R", "-y", f"{here}/fpm.conf") as master:
        wait_until(lambda: os.path.exists("fpm.log") and "ready" in pathlib.Path("fpm.log").read_text())
        client = threading.Thread(target=load)
        client.start()
        try:
            yield master
        finally:
            is_over.set()
            client.join()


@pytest.mark.parametrize("mode, kind", [("busy", "work"), ("asleep", "wait")])
def test_a_php_server(mode, kind):
    with loaded_server(mode) as master:
        ferv("run", "-p", master.pid, "--duration", 0.7)
    found = summary()
    assert f"slow_query (index.php:{line('query', 'index.php')})" in found["explanation"], found
    assert found["cause"]["kind"] == kind


def test_a_heap_site_is_the_users_line():
    site = json.loads(ferv("heap", "--json", *app("hoard")).stdout)["sites"][0]
    assert (site["symbol"], site["srcline"]) == ("hoard", f"app.py:{line('hoard')}"), site


def test_lines_have_their_own_cost_and_their_total():
    caller, = annotated(*mixed(), "mixed")["functions"]
    totals = costs(caller, "total_percent")
    assert totals[line("three")] == pytest.approx(75, abs=12) and totals[line("one")] == pytest.approx(25, abs=12)
    assert sum(costs(caller, "percent").values()) < 10
    assert [row["text"].strip() for row in caller["lines"]][::4] == ["def mixed():", 'print("never run")']
    hottest, = annotated(*mixed())["functions"]
    assert hottest["symbol"] == "spin" and costs(hottest, "percent")[line("spin")] > 50
    assert re.search(rf"(?m)^ +\d+\.\d\d +\d+\.\d\d : +{line('spin')} +for i in", ferv("annotate", *mixed()).stdout)


def test_a_recursion_counts_once():
    record(*app("recursion"))
    function, = annotated("descend")["functions"]
    assert costs(function, "total_percent")[line("descend")] == pytest.approx(100, abs=10)
    assert function["events"]["cpu-clock"]["total_percent"] <= 100


def test_the_recording_has_the_source_that_ran_and_no_more():
    path = copied()
    record(*app("recursion", path=path))
    path.write_text("edited\n" * 100)
    assert "count += i * i" in ferv("annotate", "spin").stdout
    assert "count += i * i" in ferv("export", "--format", "html").stdout
    assert "count += i * i" not in ferv("export", "--format", "html", "--no-source").stdout
    assert b"never run" not in pathlib.Path("perf.data").read_bytes()


def test_without_source_lines_still_have_their_cost():
    record(*app("recursion"), options=["--no-source"])
    assert b"count += i * i" not in pathlib.Path("perf.data").read_bytes()
    found = annotated("spin")
    assert costs(found["functions"][0], "total_percent")[line("spin")] > 90
    assert "--source-dir" in found["warnings"][-1] and not any(row["text"] for row in found["functions"][0]["lines"])
    assert "count += i * i" in ferv("annotate", "spin", "--source-dir", script("views/app.py").parent).stdout


def test_a_script_that_was_edited_after_it_was_loaded_is_not_kept():
    path = copied()
    with started(*app("forever", path=path)) as target:
        target.stdout.readline()
        path.write_text("edited\n" * 100)
        os.utime(path, (0, path.stat().st_mtime + 1))
        ferv("record", "-g", "-p", target.pid, "--duration", 0.3)
    result = ferv("annotate", "spin")
    assert "edited" not in result.stdout and "was not kept" in result.stderr


def test_a_file_that_is_no_script_is_not_kept():
    pathlib.Path("passwords").write_text("hunter2\n" * 10)
    code = f"exec(compile(open('{script('python/until_read.py')}').read(), '{os.getcwd()}/passwords', 'exec'))"
    record(SYSTEM_PYTHON.path, "-S", "-c", code)
    assert [row["dso"] for row in rows() if row["symbol"] == "awaited_function"] == ["passwords"]
    assert b"hunter2" not in pathlib.Path("perf.data").read_bytes()


def test_native_frames_are_shown_only_on_request():
    def loop(*options):
        return sum(row["children"] for row in rows(*mixed(), *options) if row["symbol"] == "_PyEval_EvalFrameDefault")
    assert loop() < 20 and loop("--native") > 80
    for words in [["report", "-S"], ["script", "-S"], ["annotate"]]:
        assert "--native" in ferv(*words, "_PyEval_EvalFrameDefault", *mixed(), status=None).stderr
    assert "--native" not in ferv("report", "-S", "spin", *mixed()).stderr
    assert annotated(*mixed(), "--native", "_PyEval_EvalFrameDefault")["functions"][0]["instructions"]


def test_a_recording_without_stacks_says_what_would_name_the_functions():
    ferv("record", *app("recursion"))
    assert "in the Python interpreter. With -g" in ferv("report").stderr
    assert "With -g" not in ferv("report", *mixed()).stderr


def test_a_function_whose_lines_and_file_have_moved_is_the_same():
    path = copied()
    path.with_name("other.py").write_text(script("python/until_read.py").read_text() + "wait()\n")
    path.write_text("import other" + "\n" * 7 + path.read_text())
    record(*app("recursion", path=path))
    changes = json.loads(ferv("diff", "--json", "--children", mixed()[1], "perf.data").stdout)["rows"]
    for name in ["spin", "<module> (app.py)"]:
        same, = [row for row in changes if row["symbol"] == name]
        assert same["cost_before"] > 0 and same["cost_after"] > 0
    assert len([row for row in changes if row["symbol"].startswith("<module> (")]) > 1


def test_exports_have_files_and_lines():
    def export(name):
        return ferv("export", *mixed(), "--format", name).stdout

    path, first = str(script("views/app.py")), line("spin") - 1
    assert f" spin ({path}:{line('spin')})\n" in ferv("script", *mixed()).stdout
    assert rows(*mixed(), "--sort", "srcline")[0]["srcline"].endswith(f"app.py:{line('spin')}")
    assert re.search(r";<module> \(app.py\);<lambda>;until;mixed;spin \d+\n", export("folded"))
    assert {"name": "spin", "file": path, "line": first} in json.loads(export("speedscope"))["shared"]["frames"]
    thread = json.loads(export("firefox"))["threads"][0]
    table, strings = thread["funcTable"], thread["stringArray"]
    assert (strings[table["fileName"][strings.index("spin")]], table["lineNumber"][strings.index("spin")]) == (
        path, first)


@pytest.mark.unsanitized
def test_pprof_keeps_names_in_angle_brackets():
    ferv("export", *mixed(), "--format", "pprof", "-o", "profile.pb.gz")
    text = pprof("-top", "-lines", "profile.pb.gz")
    assert f"spin {script('views/app.py')}:{line('spin')}" in text and "<module> (app.py)" in text


@pytest.mark.unsanitized
@pytest.mark.slow
def test_the_page_shows_the_source():
    ferv("export", *mixed(), "-o", "page.html")
    browse("script")


def test_top_reaches_the_source_with_one_key(terminal):
    with started(*app("forever")) as target:
        target.stdout.readline()
        terminal.ferv("top", "-p", target.pid)
        terminal.press(see=r"^>.* app\.py +\[\.\] spin$")
        terminal.press("Enter", see=rf"^> .*\d +{line('spin')} +for i in range")
        terminal.leave("q", "q")


def test_the_browser_goes_from_the_interpreter_to_the_scripts(terminal):
    terminal.ferv("report", "--native", *mixed())
    terminal.press(see="Symbol")
    terminal.press("/", "PyEval_EvalCode", "Enter", see=r"^>.* PyEval_EvalCode$")
    terminal.press("a", see=rf"^> +\d+\.\d+% +spin +in .*app\.py:{line('spin')}$")
    terminal.press("Enter", see="for i in range")
    terminal.press("q", "q", "/", "mixed", "Enter", see=r"^>.* mixed$")
    terminal.press("a", see=r"^>.*spin\(3 \* next")
    terminal.press("Enter", see="^spin in app.py")
    terminal.leave("q", "q", "q")
