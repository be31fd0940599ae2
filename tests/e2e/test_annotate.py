"""ferv annotate, as text and JSON."""
import json
import os
import pathlib
import re
import shutil
import struct

import pytest

import perfdata
from harness import PROGRAMS, build, compile_to, ferv, need, on_x86, record, recorded, run, samples

pytestmark = pytest.mark.usefixtures("sampling")


def costly():
    return recorded(build("costly.c", "-g"), 400)


def annotate(*words):
    return json.loads(ferv("annotate", "--json", *words).stdout)["functions"]


def hits(function, event="cpu-clock"):
    return {int(line["address"], 16): line["events"][event]["samples"] for line in function["instructions"]}


@pytest.mark.parametrize("flags", [(), ("-no-pie",), ("-fuse-ld=lld",)])
def test_counts_agree_with_perf(flags):
    need("perf")
    program = build("costly.c", *flags)
    ferv("record", "-e", "cpu-clock", program)
    listed = run("perf", "annotate", "--stdio", "-n", "-s", "divide").stdout
    theirs = {int(address, 16): int(count) for count, address in re.findall(r"^ +(\d+) +: +(\w+):", listed, re.M)}
    assert hits(annotate("divide")[0]) == theirs and sum(theirs.values()) > 100


def test_hottest_function_with_source_loop_call_and_note():
    text = ferv("annotate", "-i", costly()).stdout
    found = samples("-i", costly())
    share = 100 * sum(sample.frames[0].symbol == "divide" for sample in found) / len(found)
    assert float(re.match(r"divide in costly: ([\d.]+)% of cpu-clock", text)[1]) == pytest.approx(share, abs=0.01)
    assert 65 < share < 85  # it does three quarters of the work
    assert re.search(r"costly\.c:\d+ .*the divide", text) and "inlined: quotients <- divide (costly.c:" in text
    assert float(re.search(r"loop from \w+ to \w+: ([\d.]+)% in all", text)[1]) > 95
    assert re.search(r": +,-*> ", text) and re.search(r": +`-+ ", text) and "<callee>" in text
    shares = [float(share) for share in re.findall(r"^ +([\d.]+) :", text, re.M)]
    assert sum(shares) == pytest.approx(100, abs=0.2)
    bare = ferv("annotate", "-i", costly(), "--no-source", "--percent-type", "global-hits").stdout
    assert "costly.c" not in bare
    assert sum(map(float, re.findall(r"^ +([\d.]+) :", bare, re.M))) == pytest.approx(share, abs=0.2)


def test_inlined_function_is_shown_in_each_caller():
    found = annotate("quotients", "-i", costly())
    assert [(f["symbol"], f["inlined_in"]) for f in found] == [("quotients", "divide"), ("quotients", "lesser")]
    assert [{line["source"][-1]["symbol"] for line in f["instructions"]} for f in found] == [{"quotients"}] * 2


def test_lines_alone():
    text = ferv("annotate", "-i", costly(), "--lines", "divide").stdout
    assert float(re.search(r"([\d.]+) : +\d+ +sink = quotients", text)[1]) > 95
    assert "quotients (inlined) in" in text and "/* the divide */" in text and "<callee>" not in text


def test_partial_and_misspelt_names():
    assert annotate("-i", costly(), "-s", "ESSE")[0]["symbol"] == "lesser"
    assert "Did you mean 'divide'?" in ferv("annotate", "-i", costly(), "divdie", status=1).stderr


@pytest.mark.slow
def test_cpp_names():
    record(build("templates.cc", "-g", "-DNO_REGEX", compiler="g++"), options=["-F", "4000"])
    overloads = {"demo::overloaded(int)", "demo::overloaded(double)"}
    for name in ["demo::overloaded", "overloaded"]:
        assert {f["symbol"] for f in annotate("--demangle", name)} == overloads
    assert [f["symbol"] for f in annotate("_ZN4demo10overloadedEi")] == ["demo::overloaded(int)"]


def test_stripped_code():
    record(compile_to("costly", "costly.c", "-s"))
    name = annotate()[0]["symbol"]
    assert re.fullmatch(r"costly\+0x\w+", name) and sum(hits(annotate(name)[0]).values()) > 50
    assert "build it with -g" in ferv("annotate").stderr


def test_a_column_for_each_event():
    ferv("record", "-e", "cpu-clock:u,page-faults/period=10,name=pf/u", build("counted.c", "-no-pie"), "faults", 40000)
    function = annotate("faults")[0]
    assert list(function["events"]) == ["cpu-clock:u", "pf:u"]
    assert max(hits(function, "pf:u").values()) == pytest.approx(4000, abs=5)
    assert re.search(r"^ +[\d.]+ +(100\.00|99\.\d\d) : ", ferv("annotate", "faults").stdout, re.M)


@pytest.mark.parametrize("flags", [(), ("-fuse-ld=lld",)])
def test_the_same_with_the_binary_gone(flags):
    record(compile_to("costly", "costly.c", "-g", *flags))
    before = ferv("annotate", "--asm-raw").stdout
    os.remove("costly")
    assert ferv("annotate", "--asm-raw").stdout == before and "<callee>" in before


@on_x86
def test_calls_through_the_got_are_named():
    program = compile_to("shapes", "shapes.c", "-fno-plt", "-pie", "-Wl,--build-id=0x" + "ab" * 20)
    data = perfdata.Recording(arch="x86_64")  # made up, as some CPUs take no interrupt in so short a function
    data.map(0x1000, str(program), 0x4000, b"\xab" * 20)
    data.sample_at(int(re.search(r"^(\w+) t tiny$", run("nm", program).stdout, re.M | re.I)[1], 16))
    data.write()
    assert re.search(r"call.*<strlen>", ferv("annotate", "tiny").stdout)


def test_source_that_has_moved_or_changed():
    os.makedirs("old/src")
    for name in ["costly.c", "spin.h"]:
        shutil.copy(PROGRAMS / name, "old/src")
    source = pathlib.Path("old/src/costly.c").absolute()
    record(compile_to("costly", source, "-g"))
    os.rename("old", "new")
    assert f"{source} cannot be read" in ferv("annotate").stderr
    for options in [["--source-dir", "new"], ["--prefix", "new", "--prefix-strip", len(source.parts) - 3]]:
        assert "/* the divide */" in ferv("annotate", *options).stdout
    os.rename("new", "old")
    source.write_text("edited\n" * 50)
    result = ferv("annotate")
    assert "has changed since" in result.stderr and "edited" not in result.stdout


@on_x86
def test_syntaxes_and_another_disassembler():
    assert re.search(r"div +%r", ferv("annotate", "-i", costly()).stdout)
    assert re.search(r"div +r", ferv("annotate", "-i", costly(), "-M", "intel").stdout)
    assert "QWORD PTR" in ferv("annotate", "-i", costly(), "--objdump=objdump -M intel").stdout
    assert "no-such" in ferv("annotate", "-i", costly(), "--objdump=no-such", status=1).stderr


def test_jit_code_comes_from_the_jitdump():
    os.remove(record(build("jit.c"), "dump").stdout.strip())
    assert sum(hits(annotate("first function")[0]).values()) > 20
    os.remove(record(build("jit.c"), "map").stdout.strip())
    assert "jitdump" in ferv("annotate", "first function", status=1).stderr


@on_x86
def test_kernel_code_from_vmlinux_and_the_note_on_skid():
    pathlib.Path("k.s").write_text(".globl _stext\n_stext: nop\nwork: mov (%rdi), %rax\n inc %rax\n ret\nend: ret\n")
    run("gcc", "-nostdlib", "-static", "-Wl,-Ttext=0xffffffff81000000,-e,_stext", "k.s", "-o", "vmlinux")
    start = 0xffffffff95000000
    pathlib.Path("kallsyms").write_text(f"{start:x} T _stext\n{start + 1:x} T work\n{start + 8:x} T end\n")
    data = perfdata.Recording(arch="x86_64")
    data.side_band(1, struct.pack("<IIQQQ", 2 ** 32 - 1, 0, start, 4096, start)
                   + perfdata.padded("[kernel.kallsyms]_stext"), misc=1)
    data.sample_at(start + 4, misc=1)
    data.write()
    assert "-k vmlinux" in ferv("annotate", "--kallsyms", "kallsyms", status=1).stderr
    text = ferv("annotate", "--kallsyms", "kallsyms", "-k", "vmlinux").stdout
    assert re.search(r"100.00 : +ffffffff95000004: +inc", text)
    assert "probably belongs to the load before it, at ffffffff95000001" in text
