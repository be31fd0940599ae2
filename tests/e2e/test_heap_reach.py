"""`ferv heap` on other allocators, loaders and processes: what it follows, and what it says that it did not."""
import json
import os
import pathlib
import re
import shutil
import signal

import pytest

import machine
from harness import (NOBODY, PROGRAMS, as_user, build, ferv, ferv_path, need, need_mounts, need_root, report, run,
                     wait_until)
from skips import require

MB = 1 << 20
KEEPER = """#include <stdlib.h>
void *volatile kept;
__attribute__((noinline)) void keeper(void) { kept = malloc(3000000); }
int main(void) { keeper(); return 0; }
"""


def heap(*command, **options):
    result = ferv("heap", "--json", "--", *command, **options)
    return {**json.loads(result.stdout), "said": result.stderr}


def site(found, symbol, column="exit_bytes", table="sites"):
    return sum(row[column] for row in found[table] if row["symbol"] == symbol)


def omitted(found):
    return [(row["reason"], row["program"]) for row in found["not_followed"]]


def compiled(name, source, *flags, compiler="gcc"):
    need(compiler)
    run(compiler, "-O1", "-D_GNU_SOURCE", "-xc", "-", "-o", name, *flags, input=source)
    return f"./{name}"


def need_library(name):
    require("/" in run("gcc", f"-print-file-name=lib{name}.so").stdout, f"lib{name}")


def need_kernels_records():
    require(machine.has_perf_events(), "perf events")


@pytest.mark.parametrize("binding", ["lazy", "now"])
@pytest.mark.parametrize("allocator", ["c", "jemalloc", "tcmalloc_minimal", "mimalloc"])
def test_each_entry_point_counts_once(allocator, binding):
    need_library(allocator)
    program = build("entry_points.cc", "-std=c++17", f"-Wl,--no-as-needed,-z,{binding}", f"-l{allocator}",
                    compiler="g++")
    cases = run(program).stdout.split()
    found = heap(program)
    assert [line for line in found["said"].splitlines() if line.startswith(("keeps", "frees"))] == cases
    assert ({case: (site(found, case, "bytes") // 100000, site(found, case) // 100000) for case in cases}
            == {case: (10, 10 if case.startswith("keeps") else 0) for case in cases})
    assert found["bytes"] == pytest.approx(len(cases) * 1e6, abs=2e5)
    assert not found["not_followed"] and not found["mapped_bytes"]


@pytest.mark.parametrize("compiler, flags", [
    ("musl-gcc", []), ("gcc", ["-fsanitize=address"]), ("gcc", ["-fsanitize=leak"]), ("gcc", ["-fsanitize=thread"]),
    ("clang", ["-fsanitize=address"])], ids=["musl", "asan", "lsan", "tsan", "asan-built-in"])
@pytest.mark.parametrize("prefix", [[], ["env"]], ids=["command", "child"])
def test_other_runtimes(compiler, flags, prefix):
    program = compiled("keeper", KEEPER, *flags, compiler=compiler)
    require(machine.succeeds(program), "a kernel on which this sanitizer starts")
    found = heap(*prefix, program)
    assert site(found, "keeper") == 3000000 and found["bytes"] < 4000000
    assert not found["not_followed"]


def test_a_leak_checker_still_finds_the_leak():
    program = compiled("leaker", "#include <stdlib.h>\nvoid *volatile kept;\n"
                                 "int main(void) { for (int i = 0; i < 9; i++) kept = malloc(99); }", "-fsanitize=leak")
    options = {"env": {**os.environ, "LSAN_OPTIONS": "log_path=leaks:exitcode=23"}, "status": 23}
    require(run(program, **{**options, "status": None}).returncode == 23, "a kernel on which LeakSanitizer works")
    heap(program, **options)


WAYS = ["execle", "execvp", "vfork", "spawn", "spawn-closing", "system", "popen"]


@pytest.mark.parametrize("compiler", ["gcc", "musl-gcc"])
@pytest.mark.parametrize("how", WAYS)
def test_children_are_followed_and_keep_their_environment(how, compiler):
    command = [build("launcher.c", compiler=compiler), how, compiled("keeper", KEEPER) + "; env | grep -v '^_=' >seen"]
    run(*command)
    plain = sorted(pathlib.Path("seen").read_text().splitlines())
    found = heap(*command)
    assert site(found, "keeper") == 3000000 and not found["not_followed"]
    assert sorted(pathlib.Path("seen").read_text().splitlines()) == plain


@pytest.mark.parametrize("how, is_confined", [*((how, False) for how in WAYS), ("system", True)])
def test_a_child_that_outlives_ferv_is_named_and_runs_in_silence(how, is_confined):
    command = [build("confine.c"), ferv_path()] if is_confined else [ferv_path()]
    run("sh", "-c", '"$@" >out 2>said', "sh", *command, "heap", "--", build("launcher.c"), how,
        "/bin/true; /bin/echo >done", "later")
    wait_until(lambda: os.path.exists("done"))
    said = pathlib.Path("said").read_text()
    assert all(line.startswith("ferv: ") for line in said.splitlines())
    assert all(re.search("left running: .*launcher", text) for text in [said, ferv("report").stderr])


def test_the_child_of_a_bare_clone_is_followed():
    source = "#include <signal.h>\n#include <sys/syscall.h>\n#include <sys/wait.h>\n#include <unistd.h>\n" + KEEPER
    found = heap(compiled("cloner", source.replace("keeper();", "syscall(SYS_clone, SIGCHLD, 0L, 0L, 0L, 0L) "
                                                                "? (void)wait(0) : keeper();")))
    assert site(found, "keeper") == 3000000


def test_a_child_of_another_user_is_followed():
    need_root("to change the user")
    found = heap(*as_user(), "sh", "-c", compiled("keeper", KEEPER))
    assert site(found, "keeper") == 3000000 and "ld.so" not in found["said"]


def test_a_child_in_a_root_without_proc_is_named():
    need_mounts()
    found = heap("unshare", "-m", "sh", "-c", "mount -t tmpfs none /proc; exec " + compiled("keeper", KEEPER))
    assert omitted(found) == [("no_path", "keeper")] and "ld.so" not in found["said"]


def test_a_child_in_another_network_is_named():
    require(machine.succeeds("unshare", "-n", "true"), "network namespaces")
    assert omitted(heap("unshare", "-n", compiled("keeper", KEEPER))) == [("never_reported", "keeper")]


@pytest.mark.parametrize("prefix", [[], ["env"]], ids=["command", "child"])
def test_a_setuid_program_is_named(prefix):
    need_root("to give a file away")
    os.chown(program := compiled("keeper", KEEPER), NOBODY, NOBODY)
    os.chmod(program, 0o4755)
    assert omitted(heap(*prefix, program)) == [("setuid", "keeper")]


@pytest.mark.parametrize("has_perf_events", [True, False])
def test_a_static_child_is_named(has_perf_events):
    prefix = [] if has_perf_events else [build("confine.c")]
    found = heap("sh", "-c", "$0; $0", compiled("keeper", KEEPER, "-static"), prefix=prefix)
    assert omitted(found) == [("static", "keeper")] and found["not_followed"][0]["processes"] == 2
    assert any("statically linked: keeper" in warning for warning in report()["warnings"])


def test_the_child_of_a_static_program_is_named():
    need_kernels_records()
    found = heap(build("launcher.c", "-static"), "execle", "exec " + compiled("keeper", KEEPER))
    assert omitted(found) == [("static", "launcher"), ("not_preloaded", "sh"), ("not_preloaded", "keeper")]


def host(load):
    """A program that finds the plugin by its own search path, as the loader must still see who calls."""
    os.mkdir("lib")
    shutil.move("plugin.so", "lib")
    return compiled("host", "#include <dlfcn.h>\n"
                            f'int main(void) {{ ((void (*)(void))dlsym({load}, "keeper"))(); return 0; }}',
                    "-Wl,--enable-new-dtags,-rpath,$ORIGIN/lib")


def test_a_library_that_binds_deep_is_followed():
    compiled("plugin.so", KEEPER, "-shared", "-fPIC")
    found = heap(host('dlopen("plugin.so", RTLD_NOW | RTLD_DEEPBIND)'))
    assert site(found, "keeper") == 3000000 and not found["not_followed"]


def test_a_library_in_another_namespace_is_named():
    compiled("plugin.so", KEEPER, "-shared", "-fPIC")
    found = heap(host('dlmopen(LM_ID_NEWLM, "plugin.so", RTLD_NOW)'))
    assert omitted(found) == [("dlmopen", "host")] and "plugin.so in host" in found["said"]


def test_a_library_with_a_malloc_of_its_own_is_named():
    own = "#include <sys/mman.h>\n" + KEEPER + ("__attribute__((noinline)) void *malloc(size_t size) { void *volatile "
                                                "at = mmap(0, size, 3, MAP_PRIVATE | MAP_ANON, -1, 0); return at; }")
    compiled("plugin.so", own, "-shared", "-fPIC", "-fno-builtin", "-Wl,-Bsymbolic")
    found = heap(host('dlopen("plugin.so", RTLD_NOW)'))
    assert omitted(found) == [("own_allocator", "host")] and "malloc of plugin.so" in found["said"]
    assert site(found, "keeper", "mapped_bytes", "mapped_sites") == 3000000


@pytest.mark.parametrize("how, later, reasons", [("narrow", 0, ["seccomp"]), ("strict", 0, ["seccomp"]),
                                                 ("no-sockets", 2000000, [])])
def test_a_sandboxed_program_runs(how, later, reasons):
    require(machine.succeeds(str(build("sandboxed.c")), how), "seccomp")
    found = heap(build("sandboxed.c"), how)
    assert (site(found, "before"), site(found, "after")) == (1000000, later)
    assert omitted(found) == [(reason, "sandboxed") for reason in reasons]


def test_a_filter_that_is_set_past_libc_is_blamed():
    require(machine.succeeds(str(build("sandboxed.c")), "unseen"), "seccomp")
    found = heap(build("sandboxed.c"), "unseen", status=128 + signal.SIGSYS)
    assert omitted(found) == [("killed_by_seccomp", "sandboxed")]


@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
def test_mappings_are_an_event_of_their_own(who):
    need_kernels_records()
    found = heap(build("mapper.c"), prefix=who())
    assert {row["symbol"]: row["mapped_bytes"] / MB for row in found["mapped_sites"]} == {
        "maps_40": 40, "maps_1_ten_times": 10, "commits_5_of_many": 5, "breaks_3": 3, "grows_by_2": 2}
    assert site(found, "allocates_20") == 20 * MB == pytest.approx(found["bytes"], rel=0.01)
    assert report("-e", "mapped-bytes")["events"][0]["rows"][0]["symbol"] == "maps_40"


@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
def test_a_static_programs_memory_is_charged_to_who_touches_it(who):
    need_kernels_records()
    found = heap(build("mapper.c", "-static"), prefix=who())
    assert omitted(found) == [("static", "mapper")]
    # Of the ten mappings at one address, the kernel's records show one; and they say nothing of mremap.
    assert 68 * MB <= found["mapped_bytes"] <= 70 * MB
    touched = {row["symbol"]: row["mapped_bytes"] for row in found["mapped_sites"]}
    assert 0 < touched["maps_40"] <= 41 * MB
    assert touched["maps_40"] + touched["[no caller seen]"] == pytest.approx(found["mapped_bytes"], abs=MB)


def test_a_static_program_is_refused_where_nothing_can_be_seen():
    said = ferv("heap", build("mapper.c", "-static"), prefix=[build("confine.c")], status=1).stderr
    assert "statically linked" in said and "seccomp" in said and not os.listdir()


@pytest.mark.slow
@pytest.mark.unsanitized
@pytest.mark.parametrize("mode", ["exe", "pie"])
def test_go_gets_an_answer(mode):
    need("go")
    need_kernels_records()
    run("go", "build", f"-buildmode={mode}", "-o", "hog", PROGRAMS / "hog.go",
        env={**os.environ, "GOCACHE": str(build("loader.c").parent / "go")})
    found = heap("./hog")
    assert 64 * MB <= found["mapped_bytes"] <= 160 * MB
    assert [program for _, program in omitted(found)] == ["hog"]
    if "[always]" not in pathlib.Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        assert "main.hog" in ferv("export", "-e", "mapped-bytes").stdout


@pytest.mark.parametrize("size, pause", [(100000, 0), (100, 11000)], ids=["sizeable", "slow"])
def test_a_leak_after_a_burst_is_exact(size, pause):
    found = heap(build("trickle.c"), size, pause)
    assert site(found, "leak") == found["exit_bytes"] == 100 * size
    assert found["exit_bytes_margin"] == 0
    assert found["peak_bytes"] == max(100 * size, 65536)
    assert abs(found["bytes"] - 65536e6) < found["bytes_margin"] < 0.1 * 65536e6


def test_what_hides_in_a_burst_is_within_the_margin():
    found = heap(build("trickle.c"), 1, 0, 9973)
    assert abs(found["exit_bytes"] - 100 * 65536) <= found["exit_bytes_margin"] > 0
    text = ferv("heap", build("trickle.c"), 1, 0, 9973).stdout
    assert "at exit +-" in text and "GB +-" in text
