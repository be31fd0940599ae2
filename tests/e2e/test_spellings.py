"""Functions with several names or mangled ones, and names that lie in unusual places."""
import glob
import os
import pathlib
import shutil
import struct

import pytest

import perfdata
from harness import (CHAIN, PROGRAMS, assert_whole, build, compile_to, ferv, need, need_newer_runtime, record, report,
                     rows, run, samples, share_of, within)
from test_names import assert_inlines_agree_with_llvm, assert_names_and_lines, in_private_mounts

pytestmark = pytest.mark.usefixtures("sampling")


@pytest.mark.parametrize("linker", ["lld", "gold", "mold"])
def test_folded_functions_are_all_shown_and_can_be_asked_for(linker):
    program = build("folded.c", "-g", "-ffunction-sections", f"-fuse-ld={linker}", "-Wl,--icf=all")
    record(shutil.copy(program, "./folded"), 80)
    os.remove("folded")
    for name in ["really_hot", "idle", "zz_idle"]:
        [row] = rows("--symbols", name)
        assert row["symbol"] == "idle | zz_idle | really_hot" and row["aliases"] == ["idle", "zz_idle", "really_hot"]
        assert row["self"] > 30 and "really_hot" in ferv("annotate", name).stdout
    assert "folded into one" in ferv("report").stderr


@pytest.mark.parametrize("debug", ["-g", "-g0"])
def test_function_that_the_compiler_folded(debug):
    record(build("folded.c", debug, "-DBY_COMPILER"), 80)
    [row] = rows("--symbols", "really_hot")
    assert row["symbol"] == "idle | really_hot"


def test_aliases_give_way_to_the_name_that_programmers_write():
    record(build("folded.c", "-g"), 80)
    [row] = rows("--symbols", "__GI___release_internal")
    assert row["symbol"] == "release" and set(row["aliases"]) > {"rel", "inner_release"}
    assert share_of("really_hot") > 30 and not report()["warnings"]


@pytest.mark.parametrize("how", ["installed", "stripped", "static", "static by lld"])
def test_names_of_the_c_library(how):
    hidden = in_private_mounts("[ ! -d /usr/lib/debug ] || mount -t tmpfs none /usr/lib/debug") if how == "stripped" \
        else []
    flags = {"static": ["-static"], "static by lld": ["-static", "-fuse-ld=lld"]}.get(how, [])
    record(build("library_calls.c", *flags), 200, options=["-F", "4000"], prefix=hidden)
    names = {row["symbol"] for row in report(prefix=hidden)["events"][0]["rows"]}
    assert {"free", "malloc"} <= names
    assert not [name for name in names if name in ("cfree", "strtoll", "strtoq") or "__GI_" in name or " | " in name]


@pytest.mark.parametrize("hot, caller, shown", [("pack__hot", "b2", "pack__hot"), ("pack__hot", "__gnat_b", "pack.hot"),
                                                ("camlPack__$2b_1", "b2", "Pack.+_1")])
def test_names_of_ada_and_ocaml(hot, caller, shown):
    record(shutil.copy(build("chain.c", f"-DHOT={hot}", f"-Db={caller}"), "./chain"), 80)
    os.remove("chain")
    assert rows()[0]["symbol"] == shown


def pack(program, packer):
    """gold's dwp knows only DWARF 4, and LLVM's may hang on the locations of variables in gcc's DWARF 5."""
    need(packer)
    parts = glob.glob("*.dwo")
    run(packer, *parts, "-o", f"{program}.dwp", timeout=20)
    for part in parts:
        os.remove(part)


@pytest.mark.parametrize("compiler, version, packer", [("clang", 5, "llvm-dwp"), ("clang", 4, "llvm-dwp"),
                                                       ("gcc", 4, "dwp"), ("gcc", 5, "llvm-dwp")])
def test_dwarf_package(compiler, version, packer):
    need(compiler)
    flags = ["-O2", "-D_GNU_SOURCE", f"-gdwarf-{version}", "-gsplit-dwarf", "-ffunction-sections", "-c",
             *["-fno-var-tracking"] * (compiler == "gcc")]
    run(compiler, *flags, "-Dmain=unused", PROGRAMS / "folded.c", "-o", "before.o")
    run(compiler, *flags, PROGRAMS / "chain.c")
    run(compiler, "before.o", "chain.o", "-o", "chain", "-pthread")
    pack("chain", packer)
    assert "warning" not in record("./chain", 80).stderr
    assert_names_and_lines()


@pytest.mark.parametrize("version", [4, 5])
@pytest.mark.slow
@pytest.mark.unsanitized
def test_dwarf_package_agrees_with_llvm(version):
    need("clang++")
    run("clang++", "-O2", f"-gdwarf-{version}", "-gsplit-dwarf", "-DNO_REGEX", "-c", PROGRAMS / "templates.cc")
    run("clang++", "templates.o", "-o", "templates")
    pack("templates", "llvm-dwp")
    record("./templates", options=["-F", "4000"])
    assert_inlines_agree_with_llvm(pathlib.Path("templates").absolute())


def test_dwarf_package_of_another_build_is_refused():
    compile_to("other", "chain.c", "-gdwarf-4", "-gsplit-dwarf", "-Dinlined_step=impostor")
    pack("chain", "dwp")
    compile_to("chain", "chain.c", "-gdwarf-4", "-gsplit-dwarf")
    os.remove(*glob.glob("*.dwo"))
    assert ".dwp package is from another build" in record("./chain", 80).stderr
    assert_whole(within(samples(inline=True), "hot"), CHAIN)


@pytest.mark.parametrize("go, mode", [("newest", "exe"), ("installed", "pie")])
@pytest.mark.slow
@pytest.mark.unsanitized
def test_stripped_go_behind_c_code(go, mode):
    """From Go 1.26 on, its table does not say where its code starts. A C linker may also hide the table."""
    go = os.environ.get("FERV_GO") if go == "newest" else shutil.which("go") or need("go")
    need_newer_runtime(go, "Go 1.26")
    source = (PROGRAMS / "chain.go").read_text()
    pathlib.Path("chain.go").write_text(source.replace('import "time"', 'import "C"\nimport "time"'))
    run(go, "build", f"-buildmode={mode}", "-ldflags=-s -w", "chain.go", timeout=280,
        env={**os.environ, "CGO_ENABLED": "1", "CC": "gcc", "GOCACHE": str(build("loader.c").parent / "go")})
    record("./chain")
    assert_whole(within(samples(), "main.hot"), ["main.hot", "main.b", "main.a", "main.main"], root=None, most_cut=0.1)


def test_tracepoint_that_only_the_tracing_data_names():
    text = (b"name: tick\nID: 1329\nformat:\n\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;\n\n"
            b"\tfield:int n;\toffset:8;\tsize:4;\tsigned:1;\n\nprint fmt: \"%d\", REC->n\n")
    data = perfdata.padded(b"\x17\x08Dtracing0.6\0\0\x08" + struct.pack("<I", 4096) + b"header_page\0" + bytes(8) +
                           b"header_event\0" + bytes(8) + struct.pack("<II", 0, 1) + b"timer\0" +
                           struct.pack("<IQ", 1, len(text)) + text + bytes(16))
    recording = perfdata.Recording(events=[perfdata.Event(None, 2, 1329), perfdata.Event("renamed", 2, 1329)])
    recording.records.insert(0, struct.pack("<IHHII", 66, 0, 16, len(data), 0) + data)
    recording.sample("main")
    recording.write()
    assert ferv("evlist").stdout.split() == ["timer:tick", "renamed"]
