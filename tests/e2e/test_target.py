"""A command fares under ferv as it would under a shell."""
import os
import pathlib
import re
import shutil
import signal
import time

import pytest

from harness import (FOREVER, as_user, build, ferv, ferv_path, need_root, report, run, share_of, started, status_of,
                     wait_for_cpu, wait_until)
from skips import require
from terminal import Terminal

pytestmark = pytest.mark.usefixtures("sampling")

PTRACE = ["record", "--sampler", "ptrace"]
STARTERS = [["record"], ["run"], ["stat"], ["trace", "-s"], ["heap"], ["lock", "contention"], ["sched", "record"],
            ["trace", "--call-graph", "dwarf"], ["calls", "malloc"], PTRACE]


def prompt(*handled):
    return [build("prompt.c"), *map(int, handled)]


def is_alive(pid):
    try:
        return status_of(pid)[0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def pid_in(path):
    wait_until(lambda: os.path.exists(path) and pathlib.Path(path).read_text())
    return int(pathlib.Path(path).read_text())


@pytest.fixture
def terminal():
    shell = Terminal(columns=200, rows=50)
    yield shell
    shell.close()


@pytest.mark.parametrize("starter", STARTERS, ids=" ".join)
def test_keys_are_the_commands_business(terminal, starter):
    terminal.ferv(*starter, *prompt(signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP))
    terminal.press(see="^ready")
    for key, answer in [("C-c", "INT 1"), ("C-c", "INT 2"), ("C-\\", "QUIT 1"), ("C-z", "TSTP 1"), ("C-c", "INT 3")]:
        terminal.press(key, see=answer)
    assert "INT 4" not in terminal.press("q", "Enter", see="^status=7")
    assert "not all names" not in pathlib.Path("stderr").read_text()
    if starter == ["record"]:
        assert report()["events"][0]["samples"] > 150 and share_of("after_signal") > 80


def test_ctrl_c_ends_a_command_that_does_not_handle_it(terminal):
    terminal.ferv("stat", "-r", 100, *prompt())
    terminal.press(see="^ready")
    assert terminal.press("C-c", see="status=130").count("ready") == 1


def test_ctrl_c_reaches_a_command_that_made_its_own_group(terminal):
    terminal.ferv("record", "timeout", 600, "sh", "-c", "echo ready; sleep 600; true")
    terminal.press(see="^ready")
    terminal.press("C-c", see="status=130")


@pytest.mark.parametrize("starter", [["run"], ["calls", "main"], PTRACE], ids=" ".join)
@pytest.mark.parametrize("keys", [["C-z"], ["z", "Enter"]], ids=["key", "itself"])
def test_suspending_and_resuming(terminal, starter, keys):
    terminal.ferv(*starter, *prompt(signal.SIGINT))
    terminal.press(see="^ready")
    terminal.press(*keys, see="Stopped")
    terminal.press("clear; fg; echo status=$?", "Enter", see="prompt", miss="Stopped")
    wait_until(lambda: terminal.tmux("display", "-p", "#{pane_current_command}").strip() == "ferv")
    terminal.press("C-c", see="INT 1")
    terminal.press("q", "Enter", see="^status=7")


def test_a_shell_that_suspends_itself(terminal):
    terminal.ferv("stat", "sh", "-c", "PS1='inner> ' exec bash --norc 2>&1")
    terminal.press(see="^inner>")
    terminal.press("suspend", "Enter", see="Stopped")
    terminal.press("clear; fg; echo status=$?", "Enter", see="^inner>", miss="Stopped")
    terminal.press("exit 7", "Enter", see="^status=7")


def test_the_terminal_is_reset_after_a_command_that_was_killed(terminal):
    terminal.ferv("record", "sh", "-c", "stty -echo; kill -KILL $$")
    terminal.press(see="^status=137")
    assert " echo " in terminal.press("stty -a", "Enter", see="icanon")


def test_signals_sent_to_ferv_are_passed_on():
    sent = [signal.SIGINT, signal.SIGHUP, signal.SIGUSR1, signal.SIGQUIT, signal.SIGINT]
    with started(ferv_path(), "record", *prompt(*sent),
                 preexec_fn=lambda: [signal.signal(signal.SIGHUP, signal.SIG_DFL)]) as recorder:
        recorder.stdout.readline()
        for number in sent:
            recorder.send_signal(number)
            assert recorder.stdout.readline().split()[0] == number.name[3:]
        assert recorder.communicate("q")[0] == "" and recorder.returncode == 7
    assert report()["events"][0]["samples"] > 150


def test_a_signal_from_the_command_is_not_sent_back():
    script = "trap 'echo got' USR1 TERM; kill -USR1 0; kill -TERM 0; sleep 0.2; exit 7"
    assert ferv("record", "sh", "-c", script, start_new_session=True, status=7).stdout == "got\ngot\n"


def test_a_scripts_background_recording_stops_on_sigint():
    """Its command ignores SIGINT, as the shell wished."""
    with started(ferv_path(), "record", *prompt(),
                 preexec_fn=lambda: [signal.signal(signal.SIGINT, signal.SIG_IGN)]) as recorder:
        command = int(recorder.stdout.readline().split()[1])
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(30) == 0 and not is_alive(command)


@pytest.mark.parametrize("starter", STARTERS, ids=" ".join)
def test_command_starts_as_it_would_alone(starter):
    show = ["sh", "-c", "grep -E 'SigBlk|SigIgn|Umask|Cpus_allowed:|NoNewPrivs' /proc/self/status; prlimit; "
            "cut -d' ' -f18,19,40,41 /proc/$$/stat; grep slice /proc/$$/sched; test -e /proc/$$/fd/0; echo end $?"]
    before = ["prlimit", "--nofile=1000:", "sh", "-c", "trap '' QUIT PIPE; exec \"$@\" <&-", "sh"]
    assert ferv(*starter, *show, prefix=before).stdout.startswith(run(*before, *show).stdout)


@pytest.mark.parametrize("options", [[], ["--call-graph", "dwarf"]], ids=["best", "ptrace"])
@pytest.mark.parametrize("output, status", [("/dev/full", 1), ("-", 7)])
def test_command_outlives_the_output_of_its_trace(options, output, status):
    with started(ferv_path(), "trace", *options, "-o", output, "sh", "-c", "read line; : >finished; exit 7") as tracer:
        tracer.stdout.close()
        next(line for line in tracer.stderr if "the command goes on" in line)
        time.sleep(0.1)
        tracer.stdin.close()
        assert tracer.wait(30) == status
    assert os.path.exists("finished")


def test_command_beside_another_target_outlives_a_full_disk():
    with started(build("chain.c"), FOREVER) as target:
        with started("prlimit", "--fsize=20000", ferv_path(), "record", "-g", "-p", target.pid,
                     "sh", "-c", "read line; : >finished") as recorder:
            next(line for line in recorder.stderr if "the command goes on" in line)
            recorder.stdin.close()
            assert recorder.wait(30) == 1
    assert os.path.exists("finished")


@pytest.mark.parametrize("starter", [["trace", "-s"], PTRACE], ids=" ".join)
@pytest.mark.parametrize("mode, option, kind", [(0o4755, "-u", "setuid"), (0o2755, "-g", "setgid")])
def test_privileges_that_ptrace_withholds_are_named(starter, mode, option, kind):
    need_root("to make a setuid program")
    os.chmod(shutil.copy(shutil.which("id"), "id"), mode)
    require(run(*as_user(), "./id", option).stdout == "0\n", "a folder in which setuid works")
    assert f"id is {kind}" in ferv(*starter, "sh", "-c", "./id; true", prefix=as_user()).stderr
    assert kind not in ferv(*starter, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "./id").stderr


WORKERS = {"child": "sh worker; true", "background": "sh worker & wait", "orphan": "(setsid sh worker &); sleep 600",
           "stopped": "sh worker & until test -s pid; do :; done; kill -STOP $!; sleep 600"}


def write_worker():
    pathlib.Path("worker").write_text(f"echo $$ >pid; exec {build('chain.c')} 20000 >/dev/null 2>&1")


@pytest.mark.parametrize("starter, script", [(["record"], name) for name in WORKERS] +
                         [(starter, "orphan") for starter in [["stat"], ["heap"], PTRACE]], ids=str)
def test_duration_ends_all_that_the_command_started(starter, script):
    write_worker()
    limit = ["--timeout", 500] if starter == ["stat"] else ["--duration", 0.5]
    with started(ferv_path(), *starter, *limit, "sh", "-c", WORKERS[script]) as recorder:
        assert recorder.wait(30) == 0 and not is_alive(pid_in("pid"))


@pytest.mark.parametrize("options", [[], ["--sampler", "ptrace"]], ids=["perf", "ptrace"])
def test_a_worker_that_is_ended_keeps_its_cpu_time(options):
    write_worker()
    ferv("run", "-e", "cpu-clock", *options, "--duration", 0.5, "sh", "-c", WORKERS["child"])
    said = re.search(r"([\d.]+) ms user", ferv("report", "--summary").stdout)
    assert float(said[1]) * 1e6 > 0.5 * report()["events"][0]["period"]


def test_sigterm_ends_all_that_the_command_started():
    write_worker()
    with started(ferv_path(), "record", "sh", "-c", WORKERS["child"]) as recorder:
        wait_for_cpu(pid_in("pid"), 0.02)
        recorder.terminate()
        assert recorder.wait(30) == 128 + signal.SIGTERM and not is_alive(pid_in("pid"))


def test_a_command_ends_its_children_in_its_own_order():
    script = "trap 'sleep 0.2; kill -0 $! && : >in-order; exit 0' TERM; sleep 600 & echo $! >pid; wait"
    with started(ferv_path(), "record", "sh", "-c", script) as recorder:
        worker = pid_in("pid")
        recorder.terminate()
        assert recorder.wait(30) == 0 and not is_alive(worker) and os.path.exists("in-order")


def test_duration_spares_what_ferv_did_not_start():
    """A shell that execs ferv leaves it children, and one of these leaves an orphan."""
    script = "sleep 600 & echo $! >own; (sleep 0.2; sleep 600 & echo $! >orphan) & exec \"$@\""
    with started("sleep", 600) as attached:
        with started("sh", "-c", script, "sh", ferv_path(), "record", "--duration", 0.5, "-p", attached.pid,
                     "sh", "-c", "sleep 600 & echo $! >pid; wait") as recorder:
            assert recorder.wait(30) == 0 and not is_alive(pid_in("pid"))
            assert is_alive(pid_in("own")) and is_alive(pid_in("orphan")) and is_alive(attached.pid)


def test_what_a_finished_command_leaves_behind_runs_on():
    with started(ferv_path(), "record", "--duration", 600, "sh", "-c", "sleep 600 & echo $! >pid") as recorder:
        assert recorder.wait(30) == 0 and is_alive(pid_in("pid"))


@pytest.mark.slow
def test_a_worker_that_ignores_sigterm_is_named():
    script = "(trap '' TERM; exec sleep 600 >/dev/null 2>&1) & echo $! >pid; wait"
    with started(ferv_path(), "record", "--duration", 0.5, "sh", "-c", script) as recorder:
        assert f"process {pid_in('pid')} (sleep) has not ended" in recorder.communicate(timeout=30)[1]
        assert is_alive(pid_in("pid"))
