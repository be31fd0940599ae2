"""Nothing that perf takes is unknown to ferv."""
import functools
import os
import pathlib
import re
import shlex

import pytest

from harness import CORPUS, FOREVER, as_perf, build, corpus, ferv, need, need_tracepoints, record, run, started
from skips import require

MAIN = ["stat", "record", "report", "annotate", "top", "script", "diff", "trace"]
OTHERS = ["list", "evlist", "buildid-list", "buildid-cache", "inject", "probe", "data convert", "version",
          "sched latency", "sched timehist", "lock report", "lock contention", "mem report"]
END = "--no-such-option"  # so that nothing is run


def options_in(text):
    return re.findall(r"(?m)^ {2,8}(?:(-\w)(?:, |\b))?(--\w[\w-]*)?", text)


@functools.lru_cache(maxsize=None)
def perfs_options(command):
    """ferv's rows are those of perf 6.1, and a later perf has more."""
    need("perf")
    require(run("perf", "version").stdout.startswith("perf version 6.1."), "perf 6.1")
    shown = run("perf", *command.split(), "-h", status=None)
    found = [pair for pair in options_in(shown.stdout + shown.stderr) if any(pair)]
    assert found
    return found


@pytest.mark.unsanitized
@pytest.mark.parametrize("command", MAIN + OTHERS)
def test_every_option_has_a_row(command):
    unknown = [word for pair in perfs_options(command) for word in pair if word and re.search(
        f"no option {word}\n|several", ferv(*command.split(), word, END, END, status=2).stderr)]
    assert unknown == []


def test_most_options_work_or_are_accepted():
    offered = []
    for command in MAIN:
        own = {name for _, name in options_in(ferv(command, "--help-all").stdout)}
        offered += [name in own for _, name in perfs_options(command) if name]
    assert sum(offered) >= 0.7 * len(offered) > 300


def test_only_the_long_help_has_the_rest():
    short, whole = (ferv("record", word).stdout for word in ["--help", "--help-all"])
    assert "--aio" not in short and "--aio" in whole and "--kcore" not in whole
    assert whole.startswith(short) and run(as_perf(), "record", "--help").stdout == whole


def test_every_command_is_known():
    need("perf")
    for words in [*([name] for name in run("perf", "--list-cmds").stdout.split()), ["sched", "map"], ["lock", "info"]]:
        result = ferv(*words, "-h", status=None)
        assert result.stdout.startswith("Usage: ferv") or re.search(r"lacks perf's command.*\n +\S", result.stderr)


@pytest.mark.parametrize("words", [["stat", "record"], ["stat", "-x,", "report"], ["trace", "record"]])
def test_a_program_with_a_subcommands_name_still_runs(words):
    os.symlink("/bin/echo", words[-1])
    assert ferv(*words, "hello", env={**os.environ, "PATH": f"{os.getcwd()}:/usr/bin"}).stdout == "hello\n"


@pytest.mark.parametrize("name", ["group", "tracepoint-uprobe"])
@pytest.mark.parametrize("options", [["-g"], ["-F", "--trace-fields"], ["-v"]])
def test_evlist_is_perfs(name, options):
    perfs_options("evlist")
    perfs, own = (run(tool, "evlist", "-f", "-i", corpus(name), *options).stdout for tool in ["perf", as_perf()])
    assert own == re.sub(r"(?m)^#.*\n", "", perfs) != ""


def test_the_version_and_features_under_perfs_name():
    assert re.match(r"perf version 6\.1\.\d+\S*\n$", run(as_perf(), "--no-pager", "--version").stdout)
    assert "zstd: [ on  ]" in run(as_perf(), "version", "--build-options").stdout
    assert ferv("version").stdout == ferv("--version").stdout


@pytest.mark.usefixtures("sampling")
@pytest.mark.unsanitized
@pytest.mark.slow
def test_the_lines_of_scripts_and_articles_run():
    lines = CORPUS.parent / "cases" / "perf-lines.txt"
    require(lines.exists(), "the corpus")
    need_tracepoints()
    pathlib.Path("w.c").write_text("""#include <time.h>
        int main(void) { while (clock() < CLOCKS_PER_SEC / 30) for (volatile int i = 0; i < 99999; i++); }""")
    run("gcc", "-g", "w.c", "-o", "w")
    for name in ["ctl", "ack"]:
        os.mkfifo(name)
    failed = []
    with started(build("chain.c"), FOREVER) as busy:
        for line in lines.read_text().splitlines():
            words = shlex.split(line.replace("$P", str(busy.pid)))
            if line == "report --stdio":
                for path in ["base.data", "perf.data"]:
                    record("./w", options=["-o", path])
            result = run(as_perf(), *words, status=None, text=False)
            failed += [(line, result.stderr)] * bool(result.returncode)
    libc, = re.findall(r"/\S*/libc\.so\.6", run("ldd", "w").stdout)
    has_markers = "stapsdt" in run("readelf", "-n", libc).stdout
    assert [line for line, _ in failed] == ([] if has_markers else ["record -e sdt_libc:setjmp ./w"]), failed
