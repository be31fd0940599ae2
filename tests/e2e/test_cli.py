"""Commands, options and help."""
import pathlib
import re

import pytest

from harness import ferv


def commands():
    return re.findall(r"^  ([a-z-]+(?: [a-z]+)?)  ", ferv("--help").stdout, re.M)


def test_version():
    assert re.fullmatch(r"ferv \d+\.\d+\.\d+\n", ferv("--version").stdout)


def test_every_command_has_help():
    assert {"run", "record", "report", "script"} <= set(commands())
    for command in commands():
        shown = ferv(*command.split(), "--help").stdout
        assert shown.startswith(f"Usage: ferv {command} ")
        assert shown == ferv(*command.split(), "-h").stdout == ferv("help", *command.split()).stdout
        letters = re.findall(r"^  -(\w)", shown, re.M)
        assert len(letters) == len(set(letters))
        assert max(map(len, shown.splitlines())) <= 100


@pytest.mark.parametrize("words, said", [
    ([], "Usage: ferv COMMAND"),
    (["recrod"], "Did you mean 'record'?"),
    (["--verison"], "Did you mean '--version'?"),
    (["report", "--chidren"], "Did you mean '--children'?"),
    (["record", "--swap-output", "true"], "record has no option --swap-output"),
    (["record", "-o"], "-o needs a value"),
    (["report", "--json=1"], "--json takes no value"),
    (["report", "--sort", "symbl"], "Did you mean 'symbol'?"),
    (["report", "-g", "grpah"], "bad value 'grpah' for -g"),
    (["report", "--time", "3,1"], "START,STOP"),
    (["report", "some.data"], "-i FILE"),
    (["script", "-F", "comm,peroid"], "Did you mean 'period'?"),
    (["run"], "ferv run -- ./app"),
    (["lock", "reprot"], "contention, record, report"),
])
def test_usage_errors(words, said):
    assert said in ferv(*words, status=2).stderr


@pytest.mark.usefixtures("sampling")
def test_option_spellings_and_the_commands_own_options():
    assert ferv("record", "-qgF99", "--out=x.data", "echo", "--help", "-g").stdout == "--help -g\n"
    assert ferv("evlist", "-Fix.data").stdout.endswith("sample_freq=99\n")


@pytest.mark.parametrize("contents, cause", [(None, "No such file"), (b"", "empty"),
                                             (b"just some text, and long enough", "not a recording"),
                                             (b"PERFILE2" + b"\1" * 200, "damaged")])
@pytest.mark.parametrize("command", ["report", "script", "evlist"])
def test_input_that_is_no_recording(command, contents, cause):
    if contents is not None:
        pathlib.Path("perf.data").write_bytes(contents)
    said = ferv(command, status=1).stderr
    assert cause in said and "record" in said.splitlines()[1]


def test_advice_on_a_stray_word_fits_the_command():
    assert "-i FILE" in ferv("report", "perf.data", status=2).stderr
    assert "-i FILE" not in ferv("top", "sh", status=2).stderr
