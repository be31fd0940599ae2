"""USDT markers as events, `probe`, and `list`."""
import json
import os
import pathlib
import re
import shutil
import signal

import pytest

import machine
from harness import (PROGRAMS, as_perf, as_user, build, compile_to, counts, ferv, ferv_path, need, need_root,
                     need_tracepoints, run, started, wait_for_recording, wait_until)
from skips import require

SALE = "arg1=-1 arg2=1099511627776 arg3=-3 arg4=-5 arg5=200"


def marked(*flags):
    return build("marked.c", "-g", *flags)


@pytest.fixture
def uprobes():
    need_root("to set uprobes")
    need_tracepoints()
    require(os.path.exists("/sys/bus/event_source/devices/uprobe"), "uprobes")


@pytest.fixture
def alias(uprobes):
    """A name for a program, so that its probes are in a group that no other run has."""
    name = f"own{os.urandom(4).hex()}"
    yield name
    ferv("probe", "-d", f"probe_{name}:*", status=None)
    assert name not in machine.read_tracefs("uprobe_events")


def hits(text=None):
    """Each sample's event and values."""
    return re.findall(r" (\w+:\w+): \([0-9a-f <-]+\) ?(.*)", text or ferv("script").stdout)


def line_of(words):
    return next(number for number, line in enumerate((PROGRAMS / "marked.c").open(), 1) if words in line)


@pytest.mark.parametrize("flags", [[], ["-no-pie", '-DMOVED="4096"']], ids=["plain", "prelinked"])
def test_markers_have_their_arguments_sites_and_semaphores(uprobes, flags):
    ferv("record", "-e", "%sdt_shop:[gpst]*", marked(*flags), 1)
    assert hits() == [("sdt_shop:sale", SALE), ("sdt_shop:twice", "arg1=1"), ("sdt_shop:twice", "arg1=2"),
                      ("sdt_shop:guarded", ""), ("sdt_shop:priced", "arg1=106")]
    need("perf")
    assert hits(run("perf", "script").stdout) == hits()


def test_an_argument_that_cannot_be_fetched_is_left_out_with_a_warning(uprobes):
    require(os.uname().machine == "x86_64", "an x86-64 CPU")
    assert "without arg2" in ferv("record", "-e", "sdt_shop:odd", marked(), 1).stderr
    assert hits() == [("sdt_shop:odd", "arg1=-77 arg3=9")]


def test_an_argument_as_text(alias):
    ferv("probe", "-x", marked(), f"probe_{alias}:named=%sdt_shop:named arg1:string")
    ferv("record", "-e", f"sdt_shop:named/arg1=string/,probe_{alias}:named", marked(), 1)
    assert [values for _, values in hits()] == ['arg1="Ada"'] * 2
    assert "no arg2" in ferv("record", "-e", "sdt_shop:named/arg2=string/", marked(), status=2).stderr


def test_markers_are_found_in_a_library_behind_a_shell(uprobes):
    os.mkdir("a b")
    compile_to("a b/libshop.so", "marked.c", "-shared", "-fPIC", "-fvisibility=hidden",
               '-Dmain=__attribute__((visibility("default"))) main')
    run("gcc", "-o", "shop", "-La b", "-lshop", "-Wl,-rpath,$ORIGIN/a b")
    said = ferv("stat", "-j", "-e", "sdt_shop:twice,sdt_shop:guarded", "sh", "-c", "./shop 3; ./shop 4").stderr
    assert counts(said) == {"sdt_shop:twice": 14, "sdt_shop:guarded": 7}


def test_markers_of_a_running_process_whose_file_is_gone(uprobes):
    with started(shutil.copy(marked(), "./gone"), 0, "wait") as shop:
        shop.stdout.readline()
        os.remove("gone")
        assert "sdt_shop:sale " in ferv("list", "-p", shop.pid).stdout
        with started(ferv_path(), "record", "-e", "sdt_shop:guarded", "-p", shop.pid, "sh", "-c",
                     "echo on; read line") as recorder:
            assert recorder.stdout.readline() == "on\n"
            shop.communicate("\n\n")
            recorder.communicate("\n")
    assert hits() == [("sdt_shop:guarded", "")] * 2


def test_markers_are_found_through_perfs_cache(uprobes):
    pathlib.Path("start").write_text(f"#!/bin/sh\n{marked()} 2\n")
    os.chmod("start", 0o755)
    assert "buildid-cache" in ferv("stat", "-e", "sdt_shop:sale", "./start", status=2).stderr
    os.makedirs(".debug/.build-id/ab")
    os.symlink(f"../..{marked()}/abcd", ".debug/.build-id/ab/cd")
    assert counts(ferv("stat", "-j", "-e", "sdt_shop:sale", "./start").stderr) == {"sdt_shop:sale": 2}


def test_a_killed_ferv_leaves_no_marker_set(uprobes):
    def left():
        return machine.read_tracefs("uprobe_events").count(f"ferv/probe_{recorder.pid}_")
    with started(ferv_path(), "record", "-e", "sdt_shop:[st]*", marked(), 0, "wait") as recorder:
        wait_for_recording()
        assert left() == 3
        os.killpg(recorder.pid, signal.SIGKILL)
    wait_until(lambda: not left())


def test_pythons_collector(uprobes):
    need("readelf")
    python = shutil.copy("/usr/bin/python3", "./python")
    if "gc__start" not in run("readelf", "-n", python).stdout:
        assert "no marker" in ferv("stat", "-e", "sdt_python:gc__start", python, status=2).stderr
        return
    ferv("record", "-e", "sdt_python:gc__start", python, "-S", "-c",
         "import gc, posix; gc.disable(); gc.collect(1); gc.collect(2); gc.collect(0); posix._exit(0)")
    assert [values for _, values in hits()[-3:]] == ["arg1=1", "arg1=2", "arg1=0"]


def test_a_marker_that_is_not_there():
    assert "'sdt_shop:sale'" in ferv("stat", "-e", "sdt_shop:sael", marked(), status=2).stderr
    compile_to("libbare.so", "marked.c", "-shared", "-fPIC", "-fvisibility=hidden")
    run("objcopy", "-R", ".note.stapsdt", "libbare.so")
    said = ferv("stat", "-e", "sdt_libbare:x", "true", "./libbare.so", status=2).stderr
    assert "libbare.so was built without USDT markers" in said
    assert "root" in ferv("stat", "-e", "sdt_shop:sale", marked(), prefix=as_user(), status=1).stderr


def test_list():
    assert ferv("list", "-x", marked(), "sdt_shop:s*").stdout == f"  {'sdt_shop:sale':50} [SDT event]\n"
    assert "sdt_shop:twice " in ferv("list", "sdt", env={"PATH": str(marked().parent)}).stdout
    assert "cannot read" in ferv("list", "-x", "./missing", status=1).stderr
    os.symlink(ferv_path(), "perf")
    own, perfs = (run(name, "list", "--raw-dump", "sw").stdout.split() for name in [ferv_path(), "./perf"])
    assert "cpu-clock" in own and set(perfs) - set(own) == {"duration_time", "user_time", "system_time"}


def test_the_markers_of_a_programs_own_loader():
    compile_to("app", "counted.c", f"-Wl,-dynamic-linker,{marked()}")
    assert "sdt_shop:sale " in ferv("list", "-x", "./app").stdout


def test_list_of_metrics_and_units():
    ferv("list", "-o", "names", "--raw-dump", "metric", "metricgroup")
    assert {"IPC", "TopdownL1"} <= set(pathlib.Path("names").read_text().split())
    kinds = {event["kind"] for event in json.loads(ferv("list", "-j", "--unit", "software").stdout)["events"]}
    assert kinds == {"sw"}


def test_list_in_perfs_place():
    assert "sdt_shop" not in run(as_perf(), "list", "shop").stdout
    ferv("buildid-cache", "--add", marked())
    assert "sdt_shop:sale " in run(as_perf(), "list", "shop").stdout
    assert json.loads(run(as_perf(), "list", "-j", "context-switches").stdout) == [
        {"EventName": "context-switches", "EventAlias": "cs", "EventType": "Software event"}]
    assert not run(as_perf(), "list", "nonesuch").stderr
    assert all(line.endswith("[Kernel PMU event]") for line in run(as_perf(), "list", "pmu").stdout.splitlines())


def test_one_version_of_a_function():
    pathlib.Path("two.c").write_text('int old(void) { return 1; } int new(void) { return 2; }\n'
                                     '__asm__(".symver old,pick@V1; .symver new,pick@@V2");')
    pathlib.Path("versions").write_text("V1 {}; V2 {} V1;")
    run("gcc", "-shared", "-fPIC", "-Wl,--version-script=versions", "-o", "libtwo.so", "two.c")
    new, chosen = (ferv("probe", "-x", "./libtwo.so", "-D", name).stdout for name in ["pick=new", r"pick\@\@V2"])
    assert new == chosen != ""


def test_probes_are_added_listed_used_and_removed(alias):
    shutil.copy(marked(), alias)
    path, group, source = os.path.abspath(alias), f"probe_{alias}", PROGRAMS / "marked.c"
    assert ferv("probe", "-x", alias, "price").stderr.splitlines()[:2] == [
        "Added new event:", f"  {group}:price (on price in {path})"]
    assert "already exists" in ferv("probe", "-x", alias, "price", status=1).stderr
    assert not ferv("probe", "-q", "-f", "-x", alias, "-a", "price", "-a", "price%return $retval:s64",
                    "-a", f"{group}:sold=%sdt_shop:sale").stderr
    ferv("probe", "-n", "-x", alias, "main")
    assert ferv("probe", "-l", f"{group}:*").stdout.splitlines()[:3] == [
        f"  {group}:price (on price@{source} in {path})", f"  {group}:price_1 (on price@{source} in {path})",
        f"  {group}:price__return (on price%return@{source} in {path} with arg1)"]
    assert ferv("probe", "-d", f"{group}:*_1").stderr == f"Removed event: {group}:price_1\n"
    ferv("record", "-e", f"{group}:*", f"./{alias}", 1)
    assert hits() == [(f"{group}:sold", SALE), (f"{group}:price", ""), (f"{group}:price__return", "arg1=113")]
    assert "no probe" in ferv("probe", "-d", f"{group}:main", status=1).stderr


@pytest.mark.parametrize("compiler, level", [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-O0")])
def test_variables_and_lines(alias, compiler, level):
    shutil.copy(PROGRAMS / "marked.c", ".")  # clang then gives it the number 0
    run(compiler, "-g", level, "marked.c", "-o", alias)
    ferv("probe", "-x", alias,
         "-a", "price count what=item:string order->number order->customer:string stock e=item[1]",
         "-a", "price:3 total", "-a", f"last=marked.c:{line_of('the last line')} total")
    assert "(on price:3@" in ferv("probe", "-l", f"probe_{alias}:price_L3").stdout
    ferv("record", "-e", f"probe_{alias}:*", f"./{alias}", 1)
    assert {event.split(":")[1]: values for event, values in hits()} == {
        "price": 'count=-1 what="tea" number=7 customer="Ada" stock=-77 e=101', "price_L3": "total=106",
        "last": "total=106"}


def test_probes_are_added_all_or_none(alias):
    shutil.copy(marked(), alias)
    assert "refuses" in ferv("probe", "-x", alias, "-a", "price", "-a", "sell %nonesuch", status=1).stderr
    assert alias not in machine.read_tracefs("uprobe_events")
    assert "root" in ferv("probe", "-x", alias, "price", prefix=as_user(), status=1).stderr


@pytest.mark.parametrize("words", [["-D", "price $params"], ["-D", "x=price%return $retval"], ["-D", "price+4"],
                                   ["-D", "price:3 total"], ["-D", "pri*"], ["-V", "price:3"]], ids=" ".join)
def test_as_perf(words):
    need("perf", "unshare")
    need_root("to keep perf's mount of tracefs private")
    theirs = run("unshare", "-m", "perf", "probe", "-x", marked(), *words).stdout
    assert ferv("probe", "-x", marked(), *words).stdout == theirs != ""


def test_functions_and_lines_are_listed_for_anyone():
    def listed(*words):
        return ferv("probe", "-x", marked(), *words, prefix=as_user()).stdout.splitlines()
    assert {"main", "price", "sell"} <= set(listed("-F")) and "_start" not in listed("-F")
    assert listed("-F", "--filter", "(main | pri* | sell) & !s*") == ["main", "price"]
    assert listed("-L", "price:4+1")[1] == "      4      return total + order->number; /* the last line */"


def test_inlined_copies_are_probed():
    program = build("chain.c", "-g")
    assert "p:probe_chain/inlined_step " in ferv("probe", "-x", program, "-D", "inlined_step").stdout
    assert "no function" in ferv("probe", "-x", program, "--no-inlines", "-D", "inlined_step", status=1).stderr


@pytest.mark.parametrize("probe, status, said", [
    ("pryce", 1, "'price'"), ("price+99999", 1, "beyond the end"), ("price:999", 1, "no code starts"),
    ("price nothing", 1, "no such variable"), ("price order.number", 1, "takes ->"), ("price;x", 2, "by its text"),
    ("price%return count", 2, "$retval"), ("a-b=price", 2, "letters"), ("%sdt_shop:none", 2, "no marker")])
def test_bad_probes(probe, status, said):
    assert said in ferv("probe", "-x", marked(), "-D", probe, status=status).stderr
