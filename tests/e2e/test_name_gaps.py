"""Code with no name: one figure for it, the true reason, and the remedy that fits."""
import os
import re
import shutil

import pytest

import perfdata
from harness import (FOREVER, as_user, build, cpu_timer, ferv, need_root, record, report, run, share_of, started,
                     wait_for_cpu)
from test_names import SHARED, split_debug

pytestmark = pytest.mark.usefixtures("sampling")

FLAGS = {"node": "--perf-basic-prof", "libjvm.so": "DumpPerfMapAtExit", "python3.12": "that library",
         "libcoreclr.so": "DOTNET_PerfMapEnabled", "luajit": "LUAJIT_USE_PERFTOOLS", "beam.smp": "+JPperf",
         "php8.2": "opcache.jit_debug", "ruby": "--yjit-perf", "nodes": "does not know what wrote"}


def warning(*options):
    [found] = [each for each in report(*options)["warnings"] if "have no name" in each]
    return found


@pytest.mark.parametrize("options", [[], ["--wall"]])
def test_the_warning_has_the_figure_of_the_table(options):
    run("strip", build("chain.c"), "-o", "chain")
    record("sh", "-c", "./chain 150; for i in $(seq 20); do sleep 0.01; done", options=["--off-cpu"])
    table = report("--no-children", *options)["events"][0]["rows"]
    share = sum(row["self"] for row in table if re.search(r"(^|\+)0x|no name", row["symbol"]))
    assert float(warning(*options).split("%")[0]) == pytest.approx(share, abs=0.6)


@pytest.mark.parametrize("change, reason", [
    (["--strip-all"], "which is stripped"), (["--discard-all"], "static functions were removed"),
    (["--strip-symbol=hot"], "it has symbols, but none covers this code")])
def test_what_was_done_to_the_file(change, reason):
    run("objcopy", *change, build("chain.c", *SHARED), "libchain.so")
    record(build("loader.c"), 100, 0, "./libchain.so")
    os.remove("libchain.so")
    assert reason in warning()


def test_exported_label_does_not_name_the_stripped_code_after_it():
    record(build("bare_label.c", "-s", "-rdynamic", "-fno-asynchronous-unwind-tables", "-fno-toplevel-reorder"), 100)
    assert share_of("before") == 0 and "which is stripped" in warning()


def test_debug_file_of_another_build():
    split_debug()
    run("objcopy", "--only-keep-debug", build("chain.c", "-g", "-DHOT=impostor"), "chain.debug")
    record("./chain", 100)
    os.remove("chain")
    assert "chain.debug, is damaged or from another build" in warning()


def test_library_that_was_read_from_memory():
    path = os.path.abspath(shutil.copy(build("chain.c", *SHARED), "libchain.so"))
    with started(*as_user(), build("loader.c"), FOREVER, 0, path) as target:
        wait_for_cpu(target.pid, 0.03)
        os.remove(path)
        ferv("record", "-p", target.pid, *cpu_timer(0.08, target.pid), prefix=as_user())
    assert "only the names that it exports" in warning() and "stripped" not in warning()


@pytest.mark.parametrize("prepare, reason", [
    ("true", "wrote no perf map"), ("echo 10 10 other >$map", "has no entry for this code"),
    ("echo 10 10 other >$map; touch -d yesterday $map", "is older than the process"),
    ("ln -s $PWD/other $map; touch other", "Links are not followed"),
    ("touch $map; chown 1 $map", "belongs to another user")])
def test_what_became_of_the_perf_map(prepare, reason):
    if "chown" in prepare:
        need_root("to give a file away")
    said = record("sh", "-c", f"map=/tmp/perf-$$.map; echo $map; {prepare}; exec {build('forking_jit.c')} silent")
    run("rm", "-f", said.stdout.strip())
    assert reason in warning() and not [flag for flag in FLAGS.values() if flag in warning() and "know" not in flag]


@pytest.mark.parametrize("file", FLAGS)
def test_advice_is_for_the_runtime_that_ran(file):
    recording = perfdata.Recording()
    recording.map(1 << 30, f"/opt/{file}")
    recording.sample("main hot")
    recording.write()
    assert [flag for flag in FLAGS.values() if flag in warning()] == [FLAGS[file]]


def test_runtime_that_is_built_into_another_program():
    record(build("forking_jit.c", "-Dfirst_turn=luaJIT_setmode"), "silent")
    assert FLAGS["luajit"] in warning()
