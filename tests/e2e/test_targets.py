"""Which processes are measured: descendants, searches, and lists with some that have ended."""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import uuid

import pytest

import machine
from harness import (FOREVER, as_user, build, child_of, counts, cpu_seconds, cpu_timer, ferv, ferv_path, need_root,
                     run, samples, started, wait_for_cpu, wait_for_exec, wait_for_recording, wait_until)

pytestmark = pytest.mark.usefixtures("sampling")

NO_SUCH_ID = 4194303
SAMPLERS = ["perf", "ptrace"]
RECORD = ["record", "-g", "-e", "cpu-clock"]


@pytest.fixture(params=["as started", "ordinary user"])
def user(request):
    return as_user() if request.param == "ordinary user" else []


@pytest.fixture
def token():
    """A word that is in no other process's name or command line."""
    return "w" + uuid.uuid4().hex[:12]


class Pid(int):
    pid = property(int)


def running_child(parent, program):
    child = Pid(child_of(parent))
    wait_for_exec(child, program)
    return child


@contextlib.contextmanager
def family(prefix=(), worker_prefix=()):
    """An idle master, its idle child, and a busy grandchild."""
    program = build("chain.c")
    shell = ["sh", "-c", '"$@"; :', "sh"]
    with started(*prefix, *shell, *shell, *worker_prefix, program, FOREVER) as master:
        middle = Pid(child_of(master))
        yield master, middle, running_child(middle, program)


def sampled_pids():
    return {sample.pid for sample in samples() if sample.user[:1] == ["hot"]}


def warnings(result):
    return [line for line in result.stderr.splitlines() if "left out" in line]


def cpu_time_of(text):
    return sum(map(float, re.findall(r"([\d.]+) seconds (?:user|sys)", text)))


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_run_takes_the_descendants(user, sampler):
    with family(user) as (master, _, worker):
        result = ferv("run", "--sampler", sampler, "-p", master.pid, *cpu_timer(0.3, worker), prefix=user)
    assert sampled_pids() == {worker} and not warnings(result)
    assert f"process {master.pid} (sh) and 2 descendants" in result.stderr


def test_record_takes_them_only_with_tree(user):
    with family(user) as (master, middle, worker):
        result = ferv(*RECORD, "-p", master.pid, *cpu_timer(0.2, worker), prefix=user)
        [warning] = warnings(result)
        assert all(part in warning for part in ["2 descendants", f"{middle} (sh)", f"{worker} (chain)", "--tree"])
        assert not sampled_pids()
        result = ferv(*RECORD, "--tree", "-p", master.pid, *cpu_timer(0.2, worker), prefix=user)
        assert sampled_pids() == {worker} and not warnings(result)
        assert not warnings(ferv(*RECORD, "-p", f"{middle},{worker}", "true", prefix=user))


@pytest.mark.parametrize("command", ["stat", "trace", "lock record", "lock contention"])
def test_other_commands_warn_once_or_take_them(command):
    with family() as (master, _, _):
        assert len(warnings(ferv(*command.split(), "-p", master.pid, "true"))) == 1
        assert not warnings(ferv(*command.split(), "--tree", "-p", master.pid, "true"))


def test_top_takes_them():
    with family() as (master, _, _), started(ferv_path(), "top", "--json", "-d", "0.1", "--tree", "-p",
                                             master.pid) as top:
        assert any('"hot"' in line for line in top.stdout)


def test_trace_takes_them(user):
    script = "(while :; do echo >mark; sleep 0.01; done); :"
    with started(*user, "sh", "-c", script) as master:
        child_of(master)
        with started(*user, ferv_path(), "trace", "-e", "openat", "--tree", "-p", master.pid) as trace:
            assert any("mark" in line for line in trace.stderr)


def test_the_warning_names_only_a_few():
    with started("sh", "-c", "for i in 1 2 3 4 5 6 7; do sleep 600 & done; echo; wait") as master:
        master.stdout.readline()
        [warning] = warnings(ferv("stat", "-r", 2, "-p", master.pid, "true"))
    assert "7 descendants" in warning and "and 4 more" in warning


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_stat_counts_them(user, sampler):
    with family(user) as (master, _, worker):
        words = ["stat", "--sampler", sampler, "-e", "task-clock", "--tree", "-p", master.pid]
        assert counts(ferv(*words, "-j", *cpu_timer(0.3, worker), prefix=user).stderr)["task-clock"] > 250
        result = ferv(*words, *cpu_timer(0.3, worker), prefix=user)
    assert f"process id '{master.pid}' and 2 descendants" in result.stderr and cpu_time_of(result.stderr) > 0.25


@pytest.mark.parametrize("on_child", ["lambda *_: os.waitpid(-1, os.WNOHANG)", "signal.SIG_IGN"])
def test_a_descendant_that_ends_counts_once_and_only_from_the_start(on_child):
    """The kernel adds its whole life to a parent that waits for it, and none to one that does not."""
    program = build("chain.c")
    script = f"""if True:
        import os, signal
        signal.signal(signal.SIGCHLD, {on_child})
        os.posix_spawn("{program}", ["chain", "{FOREVER}"], {{}})
        while True:
            signal.pause()"""
    with started("/usr/bin/python3", "-c", script) as master:
        worker = running_child(master, program)
        wait_for_cpu(worker, 1)
        os.kill(worker, signal.SIGSTOP)
        before = cpu_seconds(worker)
        with started(ferv_path(), "stat", "--sampler", "ptrace", "-e", "task-clock", "--tree", "-p", master.pid,
                     "sh", "-c", "echo; read _") as stat:
            stat.stdout.readline()
            os.kill(worker, signal.SIGCONT)
            wait_for_cpu(worker, 0.8)
            used = cpu_seconds(worker) - before
            os.kill(worker, signal.SIGKILL)
            wait_until(lambda: not os.path.exists(f"/proc/{worker}"))
            assert stat.poll() is None
            text = stat.communicate("\n")[1]
    counted = float(re.search(r"([\d,.]+) msec", text)[1].replace(",", "")) / 1000
    assert [counted, cpu_time_of(text)] == pytest.approx([used] * 2, abs=0.5)


def test_cpu_time_has_a_new_child_that_outlives_the_run():
    program = build("chain.c")
    with started("sh", "-c", f"read _; {program} {FOREVER}; :") as master:
        with started(ferv_path(), "stat", "-p", master.pid, "sh", "-c", "echo; read _") as stat:
            stat.stdout.readline()
            print(file=master.stdin, flush=True)
            wait_for_cpu(running_child(master, program), 0.3)
            text = stat.communicate("\n")[1]
    assert cpu_time_of(text) > 0.25


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_the_run_ends_with_the_named_process_and_the_rest_go_on(sampler):
    with family() as (master, _, worker), started(ferv_path(), "run", "--sampler", sampler, "-p", master.pid) as tool:
        wait_for_recording()
        master.kill()
        tool.communicate(timeout=60)
        assert tool.returncode == 0
        wait_for_cpu(worker, 0.05)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_ferv_and_its_timer_are_not_taken(user, sampler):
    script = '"$0" run --sampler $1 -p $$ -- "$2" 200; :'
    result = run(*user, "sh", "-c", script, ferv_path(), sampler, build("chain.c"))
    assert re.search(r"process \d+ \(sh\)", result.stderr) and "descendant" not in result.stderr
    assert {sample.comm for sample in samples()} <= {"sh"}


def test_what_only_leads_to_ferv_is_not_worth_a_warning():
    assert "descendant" not in run("sh", "-ec", 'timeout 100 "$0" stat -p $$ true; :', ferv_path()).stderr


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_descendants_that_keep_ending_do_no_harm(user, sampler):
    with started(*user, "sh", "-c", "while :; do sleep 0.002 & sleep 0.004 & sleep 0.01; wait; done") as master:
        for _ in range(5):
            ferv("run", "--sampler", sampler, "-p", master.pid, "true", prefix=user)


@pytest.mark.parametrize("sampler", SAMPLERS)
def test_a_descendant_that_may_not_be_measured_is_a_warning(sampler):
    user, program = as_user(), build("chain.c")
    private = "import ctypes, signal; ctypes.CDLL(None).prctl(4, 0); print(flush=True); signal.pause()"
    with started(*user, "sh", "-c", f'/usr/bin/python3 -c "$0" & {program} {FOREVER}; :', private) as master:
        master.stdout.readline()
        wait_until(lambda: machine.succeeds("pgrep", "-P", str(master.pid), "chain"))
        worker = int(run("pgrep", "-P", master.pid, "chain").stdout)
        result = ferv("run", "--sampler", sampler, "-p", master.pid, *cpu_timer(0.2, worker), prefix=user)
    [warning] = warnings(result)
    assert "(python3)" in warning and "privileged" in warning and sampled_pids() == {worker}


def test_a_descendant_that_is_already_traced_is_a_warning():
    with family() as (master, middle, worker), started(ferv_path(), "record", "--sampler", "ptrace", "-o", "first",
                                                       "-p", middle):
        wait_for_recording("first")
        result = ferv("run", "--sampler", "ptrace", "-p", master.pid, *cpu_timer(0.2, worker))
        [warning] = warnings(result)
        assert f"cannot trace process {middle}" in warning and sampled_pids() == {worker}
        assert "cannot trace" in ferv("run", "--sampler", "ptrace", "-p", middle, "true", status=1).stderr


def test_process_matches_names_and_command_lines(user, token):
    program = build("chain.c")
    renamed = shutil.copy(program, pathlib.Path(token).absolute())
    with started(*user, "bash", "-c", f'exec -a other "$0" {FOREVER}', renamed) as by_name, \
            started(*user, program, FOREVER, "an", token) as by_line, started(*user, program, FOREVER):
        wait_for_exec(by_name, renamed)
        wait_for_exec(by_line, program)
        timer = cpu_timer(0.1, by_name.pid, by_line.pid)
        ferv(*RECORD, "--process", f"^{token}$|[0-9]+ an {token}$", *timer, prefix=user)
        assert sampled_pids() == {by_name.pid, by_line.pid}
        result = ferv("run", "--process", f"^{token}$", *timer, prefix=user)
        assert sampled_pids() == {by_name.pid}
        assert f"process {by_name.pid} ({token}) matching '^{token}$'" in result.stderr


def test_process_with_tree(token):
    program = build("chain.c")
    with started("sh", "-c", f"{program} {FOREVER}; :", token) as master:
        worker = running_child(master, program)
        assert "--tree" in ferv(*RECORD, "--process", token, "true").stderr
        ferv(*RECORD, "--process", token, "--tree", *cpu_timer(0.1, worker))
    assert sampled_pids() == {worker}


@pytest.mark.parametrize("script", ['"$0" stat --process "$1" true; exit $?',
                                    '(sleep 600; :) >/dev/null 2>&1 & {} stat --process {} true; exit $?'])
def test_process_does_not_match_ferv_or_the_shell_that_ran_it(token, script):
    with started("sh", "-c", script.format(ferv_path(), token), ferv_path(), token) as shell:
        assert f"there is no process matching '{token}'" in shell.communicate()[1] and shell.returncode == 1


def test_process_that_matches_only_what_may_not_be_measured(token):
    need_root("to have another user's process")
    with started("sh", "-c", "echo; read _", token) as other:
        other.stdout.readline()
        result = ferv("stat", "--process", token, "true", prefix=as_user(), status=1)
    assert f"cannot measure any process matching '{token}'" in result.stderr and "sudo" in result.stderr


@pytest.mark.parametrize("words, message", [
    (["--process", "a("], "bad value 'a(' for --process"),
    (["-u", "no-such-user-here"], "there is no user 'no-such-user-here'"),
    (["--process", "^no such process$", "-p", NO_SUCH_ID], "cannot be combined"),
    (["--tree", "-t", NO_SUCH_ID], "not of threads"),
])
def test_bad_choices(words, message):
    assert message in ferv("record", *words, "true", status=2).stderr


@pytest.mark.parametrize("option, kind", [("-p", "process"), ("-t", "thread")])
def test_one_that_has_ended_is_a_warning_and_all_an_error(option, kind):
    with family() as (_, _, worker):
        result = ferv("run", option, f"{NO_SUCH_ID},{worker}", *cpu_timer(0.1, worker))
    assert warnings(result) == [f"ferv: warning: there is no {kind} {NO_SUCH_ID}, so it is left out"]
    assert sampled_pids() == {worker}
    result = ferv("run", option, f"{NO_SUCH_ID},{NO_SUCH_ID - 1}", "true", status=1)
    assert f"there is no {kind} {NO_SUCH_ID}" in result.stderr and not warnings(result)
