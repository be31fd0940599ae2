"""The terminal browser, at 80 by 24, for report, annotate and top."""
import contextlib
import json
import os
import pathlib
import re
import signal
import struct
import time

import pytest

import perfdata
from harness import as_user, build, ferv, recorded, run, started, wait_for_exec, wait_until
from terminal import Terminal


@pytest.fixture
def terminal():
    opened = Terminal()
    yield opened
    opened.close()


@pytest.fixture
def report(terminal):
    data = perfdata.Recording(events=["cpu-clock", "page-faults"])
    data.comm("helper", tid=7)
    data.side_band(1, struct.pack("<IIQQQ", 2 ** 32 - 1, 0, 1 << 63, 4096, 0) + perfdata.padded("[kernel]"), misc=1)
    data.sample("main a hot", period=450)
    data.sample("main b hot", period=150)
    data.sample("main 日本語の関数", period=200)
    data.sample("start assist", period=100, tid=7)
    data.sample_at((1 << 63) + 16, period=60, misc=1)
    for number in range(40):
        data.sample(f"main small{number:02}")
    data.sample("main touch", event=1)
    data.write()
    terminal.ferv("report", "--symfs", ".")
    terminal.press(see=r"^>\+ +60.00% +60.00% +app .* hot$")
    return terminal


def test_moving(report):
    report.press("Down", see="^>.*日本語の関数$")
    report.press("Up", "NPage", see="^>.*small17$", miss=" hot$")
    report.press("PPage", see="^>.* hot$")
    report.press("End", see="^>.* start$")
    report.press("Home", "Right", see="^>% +60.00%")
    report.press("Left", see=r"^>\+ +60.00%")
    report.leave("q")


def test_callers_and_callees(report):
    report.press("Enter", see=r"\+ +75.00% <- a\n +\+ +25.00% <- b")
    report.press("Down", "+", see="75.00% <- a\n +100.00% <- main\n")
    report.press("Up", "+", miss="<-")
    report.press("E", see="25.00% <- b\n.* <- main\n.*日本語の関数\n.* <- main")
    report.press("C", miss="<-")
    report.press("/", "main", "Enter", "c", "Enter", see=r"\[callees\](.*\n)+.*53.57% -> a\n.*23.81% -> 日本語")


def test_zooms_filter_and_events(report):
    report.press("Down", "Down", "t", see=r"\[thread helper\]", miss=" hot$")
    report.press("t", "k", see=r"\[kernel\](.*\n)+>.*\[k\]", miss=" hot$")
    report.press("Escape", "Home", "d", see=r"\[module \[JIT\]", miss=r"\[k\]")
    report.press("/", "all3x", "BSpace", "Enter", see=r"\[filter all3\](.*\n)+>.*small30", miss=" hot$")
    report.press("Escape", see=r"\[module", miss="filter all")
    report.press("Escape", "Tab", see="of page-faults(.*\n)+>.*touch", miss="module")
    report.press("BTab", see="of cpu-clock")
    report.leave("Escape")


def test_flame_graph(report):
    screen = report.press("F", see="^>all")
    assert re.search(r"^\|a {34}\|日本語の関数 {3}\|b {10}", screen, re.M)
    report.press("Down", "Down", "Right", see="^20.00%, 1 samples: 日本語の関数")
    report.press("Right", "Enter", see=r"^>b *\n\|hot *$", miss="日本")
    report.press("Escape", "/", "hot", "Enter", see=r"\[hot: 60.00%\].*\n45.00%")
    report.press("n", see="^15.00%, 1 samples: hot")
    report.press("a", see="cannot be shown")
    report.leave("q", "q", "Q")


@pytest.mark.parametrize("key", ["h", "H", "?"])
def test_help(report, key):
    report.press(key, see="^E C +expand all")
    report.press("Escape", "w", see="no name")
    report.leave("q", "q")


def test_resize_and_colour(report):
    assert "\x1b[31m" in report.screen("-e")
    report.tmux("resize-window", "-x", 120, "-y", 60)
    report.press(see="small39")
    report.tmux("resize-window", "-x", 10, "-y", 3)
    report.press("E", "F", "Down", "q", "h", "q")
    report.tmux("resize-window", "-x", 80, "-y", 24)
    report.leave("q")
    report.ferv("report", "--symfs", ".", prefix="NO_COLOR=1")
    report.press(see=" hot$")
    assert not re.search(r"\x1b\[[34][0-7]m", report.screen("-e"))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGQUIT, signal.SIGHUP])
def test_terminal_is_restored_after_a_signal(report, number):
    shell = report.tmux("display", "-p", "#{pane_pid}").strip()
    os.kill(int(run("pgrep", "-P", shell).stdout), number)
    report.press(miss="Shared Object")
    report.press("stty -a | grep -o ' icanon.* echo '; echo status=0", "Enter", see="^ icanon.* echo$")
    report.leave()


def test_text_where_the_browser_is_not_wanted_or_cannot_run(report):
    report.leave("q")
    ncurses_leaks = "ASAN_OPTIONS=detect_leaks=0"  # newterm() does, when it fails
    for options, prefix in [(["--stdio"], ""), ([], "TERM=dumb"), ([], f"TERM=no-such {ncurses_leaks}")]:
        report.ferv("report", "--symfs", ".", *options, prefix=prefix)
        report.press(see="# Samples: 1 of event 'page-faults'(.*\n)+status=0")
    report.ferv("report", "--symfs", ".", "-i", "-", "-g", prefix="cat perf.data |")
    report.press(see="75.00% <- a")
    report.leave("q")


@pytest.mark.usefixtures("sampling")
@pytest.mark.threads
def test_annotation(terminal):
    data = recorded(build("costly.c", "-g"), 400)
    lines = json.loads(ferv("annotate", "-i", data, "--json").stdout)["functions"][0]["instructions"]
    hot = sorted(lines, key=lambda line: -line["events"]["cpu-clock"]["period"])
    jump = [line for line in lines if line["target"] and int(line["target"], 16) < int(line["address"], 16)][0]

    def at(line):
        return f"^>.* {line['address'][2:]}:"
    terminal.ferv("report", "-i", data)
    terminal.press(see="divide")
    terminal.press("a", see=at(hot[0]))
    terminal.press("Tab", see=at(hot[1] if hot[1]["events"]["cpu-clock"]["period"] else hot[0]))
    terminal.press("BTab", see=at(hot[0]))
    terminal.press("s", see=at(hot[0]), miss="costly.c")
    terminal.press("/", f"{jump['address'][2:]}:", "Enter", see=at(jump))
    terminal.press("Enter", see=at({"address": jump["target"]}))
    terminal.press("BSpace", "b", see=at(jump) + ".*" + jump["bytes"][:2])
    terminal.press("b", "p", see="of all")
    terminal.press("s", "/", "callee", "Enter", see=r"^>.*callee\(\);")
    terminal.press("n", "Enter", see="^callee in costly")
    terminal.press("q", "l", see=r"quotients \(inlined\)")
    terminal.leave("q", "q")
    terminal.ferv("annotate", "-i", data, "quotients")
    terminal.press(see=r"^\[1 of 2\] quotients, inlined in divide")
    terminal.press("]", see="inlined in lesser")
    terminal.leave("q")


@pytest.mark.usefixtures("sampling")
@pytest.mark.threads
@pytest.mark.slow
def test_top(terminal):
    with started(build("costly.c", "-g"), 100000) as target:
        wait_for_exec(target, build("costly.c", "-g"))
        terminal.ferv("top", "-p", target.pid, "-d", "0.2")
        terminal.press(see=r"Overhead +Command +Shared Object +Symbol\n>.*costly +costly +\[\.\] divide")
        terminal.press("f", "f", "f", see=r"\[sorted by Symbol\]")
        terminal.press("f", "a", see=r"\[user\]", miss="sorted")
        terminal.press("a", see=r"\[kernel\]", miss="divide")
        frozen = terminal.press("a", "Space", see="FROZEN(.*\n)+.*divide")
        time.sleep(0.5)
        assert terminal.screen() == frozen
        terminal.press("z", see="^0 samples(.*\n)+.*No samples yet")
        terminal.press("Space", "d", "0.1", "Enter", see="every 0.1 s(.*\n)+>.*divide")
        title = terminal.press("Enter", see="^divide in costly(.*\n)+.*the divide").splitlines()[0]
        terminal.press(see="^divide in costly", miss=re.escape(title))
        target.send_signal(signal.SIGSTOP)
        terminal.press("q", see="^0 samples")
    terminal.leave()
    assert sorted(os.listdir()) == ["stderr", "tmux.socket"]


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
def test_top_as_text_with_callers_for_an_ordinary_user():
    with started(*as_user(), build("chain.c"), 100000) as target:
        wait_for_exec(target, build("chain.c"))
        text = ferv("top", "-g", "-p", target.pid, "-d", 0.2, "--duration", 0.5, prefix=as_user()).stdout
    assert text.count("# Samples") >= 2 and re.search(r"\[\.\] hot\n(.*\n){1,3} +b\n +a\n +main", text)


@pytest.mark.usefixtures("sampling")
def test_top_of_page_faults():
    with started("sh", "-c", 'while :; do "$0" faults 5000; done', build("counted.c", "-no-pie")) as target:
        text = ferv("top", "-e", "page-faults:u", "-p", target.pid, "--duration", 0.4, "--json").stdout
    assert json.loads(text)["events"][0]["rows"][0]["symbol"] == "faults"


@contextlib.contextmanager
def blocked_server(prefix=()):
    """One worker sleeps for minutes with a lock that the other wants, and neither wait ends during a test."""
    program = build("slower.c", "-g")
    with started(*prefix, program, "lock", 3000000) as target:
        def is_blocked():
            states = [path.read_text() for path in pathlib.Path(f"/proc/{target.pid}/task").glob("*/stat")]
            return len(states) == 7 and all(") S " in state for state in states)
        wait_until(is_blocked)
        yield target


@pytest.mark.usefixtures("sampling")
@pytest.mark.timed
@pytest.mark.parametrize("is_user, sampler", [(False, "perf"), (True, "perf"), (True, "ptrace")])
def test_top_of_wall_time_shows_waits_that_have_not_ended(is_user, sampler):
    prefix = as_user() if is_user else []
    with blocked_server(prefix) as target:
        text = ferv("top", "--wall", "--sampler", sampler, "-p", target.pid, "-d", 0.4, "--duration", 2, "--json",
                    prefix=prefix).stdout
    updates = [json.loads(line)["events"] for line in text.splitlines()]
    assert len(updates) >= 2
    for (event,) in updates:
        shares = {row["symbol"]: row["self"] for row in event["rows"]}
        assert event["event"] == "wall-time"
        for name, threads in [("take_steps [blocked on a mutex]", 1), ("back_off [blocked in clock_nanosleep]", 1),
                              ("listen_idly [blocked in read]", 1), ("await_jobs [blocked on a condition]", 2)]:
            assert shares[name] == pytest.approx(100 * threads / 7, abs=5)


def test_top_of_wall_time_refuses_other_events():
    assert "only a clock" in ferv("top", "--wall", "-e", "page-faults", "-p", os.getpid(), status=2).stderr


@pytest.mark.usefixtures("sampling")
@pytest.mark.parametrize("is_user", [False, True])
def test_a_key_of_top_turns_waiting_on_and_off(terminal, is_user):
    prefix = as_user() if is_user else []
    with blocked_server(prefix) as target:
        terminal.ferv("top", "-e", "page-faults:u", "-p", target.pid, prefix=" ".join(prefix))
        terminal.press(see="samples of page-faults(.*\n)+.*W shows where")
        terminal.press("d", "0.2", "Enter", "W",
                       see=r"of wall-time.*every 0.2 s(.*\n)+.*take_steps \[blocked on a mutex")
        terminal.press("Tab", see="only one event")
        terminal.press("/", "back_off", "Enter", see="filter back_off", miss="take_steps")
        terminal.press("Enter", see="<- ")
        terminal.press("W", see="samples of page-faults", miss="blocked in")
        terminal.leave("q")
