"""Names are right or absent, never another function's."""
import contextlib
import os
import pathlib
import re
import shutil
import signal
import socket
import time

import pytest

import machine
import vms
from harness import (CHAIN, LASTING_RING, PROGRAMS, as_user, assert_whole, build, compile_to, cpu_timer, ferv,
                     ferv_path, need, need_mounts, need_newer_runtime, record, record_promptly, report, rows, run,
                     samples, share_of, started, tiny_samples, wait_for_cpu, wait_for_exec, wait_for_recording,
                     wait_until, within)

pytestmark = pytest.mark.usefixtures("sampling")

SHARED = ("-shared", "-fPIC", "-DLIBRARY")
HOT_LINE = next(number for number, line in enumerate((PROGRAMS / "chain.c").read_text().splitlines(), 1)
                if "the hot line" in line)
BUILD_IDS = pytest.mark.parametrize("link", ["-Wl,--build-id", "-Wl,--build-id=none"])


def assert_names_and_lines(*options):
    assert_whole(within(samples(*options, inline=True), "inlined_step"), ["inlined_step", *CHAIN])
    lines = [row["srcline"] for row in rows("--sort", "srcline", *options)[:2]]
    assert any(line.endswith(f"/chain.c:{HOT_LINE}") for line in lines), lines


def in_private_mounts(script):
    need_mounts()
    return ["unshare", "-m", "sh", "-ec", script + '; exec "$@"', "sh"]


REPLACEMENTS = {
    "renamed over": lambda path, other: os.replace(other, path),
    "deleted": lambda path, other: os.remove(path),
    "rebuilt": lambda path, other: (os.remove(path), shutil.copy(other, path)),
    "overwritten": lambda path, other: shutil.copyfile(other, path),
}


@BUILD_IDS
@pytest.mark.parametrize("how", ["renamed over", "deleted", "rebuilt"])
@pytest.mark.parametrize("user", [False, True])
@pytest.mark.parametrize("kind", ["program", "library"])
def test_replaced_before_attach(kind, user, how, link):
    flags = (link, *(SHARED if kind == "library" else ()))
    path = pathlib.Path(shutil.copy(build("chain.c", *flags), "chain")).absolute()
    other = shutil.copy(build("chain.c", *flags, "-Db=impostor"), "other")
    prefix = as_user() if user else []
    with started(*prefix, *([path, 60000] if kind == "program" else [build("loader.c"), 60000, 0, path])) as target:
        wait_for_exec(target, path)
        wait_for_cpu(target.pid, 0.02)
        REPLACEMENTS[how](path, other)
        ferv("record", *LASTING_RING, "-p", target.pid, *cpu_timer(0.08, target.pid), prefix=prefix)
    # An ordinary user can get at a lost library only through memory, which has no local symbols.
    found = [sample for sample in samples() if sample.frames[0].dso == str(path)]
    assert len(found) > 30 and all(sample.user[1:3] == ["b", "a"] and not sample.is_cut for sample in found)
    assert share_of("b", column="children") > 80


@BUILD_IDS
@pytest.mark.parametrize("change", ["mv other chain", "cp other chain", "rm chain; cp other chain"])
@pytest.mark.timed
def test_replaced_during_the_run(change, link):
    shutil.copy(build("chain.c", link), "chain")
    shutil.copy(build("chain.c", link, "-DHOT=second"), "other")
    record_promptly("sh", "-c", f"./chain 100; {change}; ./chain 100; rm chain")
    first, second = within(samples(), "hot"), within(samples(), "second")
    assert first[-1].time < second[0].time
    assert_whole(first, CHAIN)


@BUILD_IDS
@pytest.mark.parametrize("how", REPLACEMENTS)
def test_recording_stands_alone(how, link):
    path = shutil.copy(build("chain.c", "-g", link), "./chain")
    record(path, 100)
    views = [["report", "-g", "--children"], ["script", "-F", "+srcline"], ["report", "--summary"]]
    before = [ferv(*view).stdout for view in views]
    REPLACEMENTS[how](path, shutil.copy(build("chain.c", "-g", link, "-DHOT=impostor"), "other"))
    os.mkdir("empty")
    assert [ferv(*view).stdout for view in views] == before
    assert [ferv(*view, "--symfs", "empty").stdout for view in views] == before
    assert_names_and_lines()


@BUILD_IDS
def test_killed_recording_checks_the_files_on_disk(link):
    path = shutil.copy(build("chain.c", "-g", link), "./chain")
    with started(ferv_path(), "record", "-g", path, 60000):
        wait_for_recording()
        wait_until(lambda: os.path.getsize("perf.data") > 20000)
    assert_names_and_lines()
    os.remove(path)
    shutil.copy(build("chain.c", "-g", link, "-DHOT=impostor"), path)
    result = ferv("report")
    assert "impostor" not in result.stdout and "has changed since the recording" in result.stderr


@pytest.mark.parametrize("attach", [False, True])
@pytest.mark.timed
def test_container(attach, folder):
    os.mkdir("app")
    shutil.copy(build("chain.c"), "app/program")
    inside = in_private_mounts(f"mount -t tmpfs none app; cp {build('jit.c')} app/program; cd app; "
                               "mount --bind . /mnt; mount -t tmpfs none /tmp; "
                               f"mkdir -p {folder}/app; mount --bind /mnt {folder}/app")
    command = [*inside, "unshare", "-pf", "--mount-proc", folder / "app/program", "reuse"]
    if attach:
        with started(*command) as target:
            find = ["pgrep", "-x", "-P", target.pid, "program"]
            wait_until(lambda: run(*find, status=None).stdout)
            ferv("record", "-g", "-p", run(*find).stdout.strip())
    else:
        assert record(*command).stdout == "/tmp/perf-1.map\n"
    assert_whole(within(samples(), "second"), ["second", "enter", "main"])


def split_debug(*flags, compress=()):
    program = shutil.copy(build("chain.c", "-g", *flags), "chain")
    run("objcopy", "--only-keep-debug", *compress, program, "chain.debug")
    run("objcopy", "--strip-all", "--add-gnu-debuglink=chain.debug", program)


def build_id_of(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path).stdout)[1]


@BUILD_IDS
@pytest.mark.parametrize("compress", [(), ("--compress-debug-sections=zlib",), ("--compress-debug-sections=zstd",)])
@pytest.mark.parametrize("place", [".", ".debug"])
def test_debug_file_near_the_binary(place, compress, link):
    split_debug(link, compress=compress)
    os.renames("chain.debug", f"{place}/chain.debug")
    record("./chain", 80)
    assert_names_and_lines()


@pytest.mark.parametrize("by_build_id", [False, True])
def test_debug_file_in_the_global_folder(by_build_id, folder):
    split_debug()
    number = build_id_of("chain")
    os.renames("chain.debug", f"global/.build-id/{number[:2]}/{number[2:]}.debug" if by_build_id
               else f"global{folder}/chain.debug")
    record("./chain", prefix=in_private_mounts("mkdir -p /usr/lib/debug; mount --bind global /usr/lib/debug"))
    assert_names_and_lines()


def test_debug_file_of_another_build_is_refused():
    split_debug()
    run("objcopy", "--only-keep-debug", build("chain.c", "-g", "-DHOT=impostor"), "chain.debug")
    assert "checksum does not match" in record("./chain").stderr
    result = ferv("report")
    assert "impostor" not in result.stdout and "checksum does not match" in result.stderr


def test_debug_file_installed_after_the_recording():
    split_debug()
    os.rename("chain.debug", "away")
    record("./chain")
    assert re.search(r"\d+% of samples have no name, most in chain, which is stripped.*-g", ferv("report").stderr)
    os.rename("away", "chain.debug")
    assert_names_and_lines()


def test_mini_debug_info():
    need("xz")
    split_debug()
    run("objcopy", "--strip-debug", "chain.debug", "mini")
    run("xz", "mini")
    run("objcopy", "--remove-section=.gnu_debuglink", "--add-section", ".gnu_debugdata=mini.xz", "chain")
    record("./chain")
    assert_whole(within(samples(), "hot"), CHAIN)


def test_dwz():
    need("dwz")
    compile_to("chain", "chain.c", "-g")
    compile_to("twin", "chain.c", "-g", "-DHOT=twin")
    run("dwz", "-m", "common.debug", "chain", "twin")
    record("./chain")
    assert_names_and_lines()


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("more", [(), ("-gsplit-dwarf",), ("-flto", "-fuse-ld=gold")])
def test_dwarf_variants(compiler, version, more):
    if compiler == "clang" and "-flto" in more:
        more = ("-flto", "-fuse-ld=lld", "-Wl,--export-dynamic")
    record(compile_to("chain", "chain.c", version, *more, compiler=compiler), 80)
    assert_names_and_lines()


@pytest.mark.parametrize("flags", [("-Wl,-z,lazy",), ("-Wl,-z,now",), ("-Wl,-z,ibtplt",), ("-static",),
                                   ("-fuse-ld=gold",), ("-fuse-ld=lld", "-static"), ("-fuse-ld=mold",)])
def test_plt_stubs(flags):
    leaves = {s.user[0] for s in tiny_samples(*flags) if s.user[1:2] == ["tiny"]}
    assert {name for name in leaves if "strlen_" not in name} == {"frameless", "framed", "strlen@plt"}


def test_stripped_function_is_one_row_and_not_its_neighbour():
    library = build("chain.c", *SHARED, "-fno-toplevel-reorder", "-Da=static_a", "-DHOT=hot")
    start = re.search(r"0*(\w+) t hot", run("nm", library).stdout)[1]
    run("strip", library, "-o", "libchain.so")
    record(build("loader.c"), 150, 0, "./libchain.so")
    assert share_of(f"libchain.so+0x{start}") > 90
    assert_whole(within(samples(), f"libchain.so+0x{start}"), [f"libchain.so+0x{start}", "b"])


def rust_program(scheme):
    need("rustc")
    run("rustc", "-O", "-g", *(["-C", "symbol-mangling-version=v0"] if scheme == "v0" else []),
        PROGRAMS / "iterators.rs")
    return pathlib.Path("iterators").absolute()


def assert_inlines_agree_with_llvm(program):
    need("llvm-symbolizer")
    segment = re.search(r"LOAD +(\w+) (\w+) .* R E", run("readelf", "-lW", program).stdout)
    shift = int(segment[2], 16) - int(segment[1], 16)
    printed = ferv("script", "--no-demangle", "-F", "ip,sym,dso,srcline").stdout
    ours, chain = {}, []
    for address, name, dso, line in re.findall(r"\t *(\w+) (.*?)(?: \((/.*|\[.*)\))?\n  (\S+)", printed):
        chain.append((None if dso else name, line))
        if dso == str(program) and chain[0][1] != "??:0":
            ours[hex(int(address, 16) + shift)] = chain
        chain = [] if dso else chain
    answers = run("llvm-symbolizer", "--no-demangle", "-e", program, input="\n".join(ours)).stdout
    assert len(ours) > 100 and max(map(len, ours.values())) > 5
    for address, answer in zip(ours, answers.strip().split("\n\n"), strict=True):
        lines = answer.splitlines()
        places = [os.path.basename(line.rsplit(":", 1)[0]) for line in lines[1::2]]
        assert ours[address] == list(zip([*lines[:-2:2], None], places)), address


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.slow
def test_cpp(compiler):
    program = build("templates.cc", "-g", "-DNO_REGEX", compiler=compiler)
    record(program, options=["-F", "4000"])
    assert_inlines_agree_with_llvm(program)
    names = [row["symbol"] for row in rows()]
    assert {"demo::overloaded(int)", "demo::overloaded(double)"} <= set(names)
    assert not [name for name in names if name.startswith("_Z")]
    assert len(rows("--symbols", "demo::overloaded")) == 2
    long = next(name for name in names if name.startswith("demo::long_name<"))
    assert len(long) > 600 and long not in ferv("report").stdout and long in ferv("report", "-v").stdout
    assert re.search(r"demo::long_name<std::tuple.*\.\.\..*\(int\)$", ferv("report").stdout, re.M)
    assert "_ZN4demo10overloadedEi" in ferv("report", "--no-demangle").stdout


@pytest.mark.parametrize("scheme", ["default", "v0"])
@pytest.mark.unsanitized
@pytest.mark.slow
def test_rust(scheme):
    program = rust_program(scheme)
    record(program, options=["-F", "4000"])
    assert_inlines_agree_with_llvm(program)
    found = rows()
    assert any(row["symbol"].startswith("iterators::demo::checksum") for row in found)
    assert any(row["inlined"] and "core::iter" in row["symbol"] for row in found)
    assert not [row for row in found if re.search(r"^_ZN|^_R[NI]|::h[0-9a-f]{16}|\$LT\$", row["symbol"])]


def test_hidden_kernel_addresses():
    hide = in_private_mounts("head -9000 /proc/kallsyms | sed 's/^[0-9a-f]*/0000000000000000/' >hidden; "
                             "mount --bind hidden /proc/kallsyms")
    record("dd", "if=/dev/urandom", "of=/dev/null", "bs=1M", "count=50", prefix=hide)
    assert [row["symbol"] for row in rows() if row["kernel"]] == ["[kernel code with no name]"]
    assert ferv("report").stderr.count("\n") == 1 and "kptr_restrict" in ferv("report").stderr


@pytest.mark.parametrize("mode", ["map", "memfd", "reuse", "dump"])
def test_jit_code(mode):
    path = record(build("jit.c"), mode).stdout.strip()
    os.remove(path)
    assert os.listdir() == ["perf.data"]
    first = "first function (with spaces)"
    assert_whole(within(samples(), first), [first, "enter", "main"])
    if mode in ["reuse", "dump"]:
        assert share_of(first) / share_of("second") == pytest.approx(2, rel=0.3)


@pytest.mark.unsanitized
@pytest.mark.slow
def test_jit_code_with_no_map_says_what_would_name_it():
    need("node")
    record(*vms.unreadable_command(vms.SYSTEM_NODE), "-e", "let x = 0; while (process.cpuUsage().user < 5e5) "
           "for (let i = 0; i < 1e7; i++) x = (x * 31 + i) | 0;")
    assert rows()[0]["symbol"] == "[JIT code with no name]"
    assert "--perf-basic-prof" in ferv("report").stderr


@pytest.mark.parametrize("version, flag", [("3.12", "perf"), ("3.13", "perf"), ("3.13", "perf_jit")])
@pytest.mark.slow
def test_python(version, flag):
    need_newer_runtime(machine.succeeds(f"python{version}", "-c", ""), f"Python {version}")
    script = ("import os, time\ndef hot():\n while time.process_time() < 0.25:\n  for i in range(100000): pass\n"
              "def b(): hot()\ndef a(): b()\na()\nprint(os.getpid())")
    pid = record(f"python{version}", "-X", flag, "-c", script).stdout.strip()
    os.remove(f"/tmp/perf-{pid}.map" if flag == "perf" else f"/tmp/jit-{pid}.dump")
    found = [sample for sample in samples() if "hot" in sample.user]
    assert len(found) > 50
    assert_whole([sample for sample in samples("--native") if "hot" in sample.user], [])
    assert {tuple(f.symbol for f in s.frames if "<string>" in f.symbol + f.dso) for s in found} == {
        ("hot", "b", "a", "<module>")}


def test_source_edited_after_the_build():
    for name in ["chain.c", "spin.h"]:
        shutil.copy(PROGRAMS / name, name)
    run("gcc", "-O2", "-g", "chain.c", "-o", "chain")
    record("./chain")
    assert re.search(rf"chain.c:{HOT_LINE} +sink = sink \* 31", ferv("report", "--summary").stdout)
    pathlib.Path("chain.c").write_text("/* wrong */\n" * 100)
    shown = ferv("report", "--summary").stdout
    assert "wrong" not in shown and "has changed since" in " ".join(shown.split())


@contextlib.contextmanager
def listening():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


@pytest.mark.slow
def test_debuginfod(monkeypatch):
    need("debuginfod")
    split_debug()
    os.renames("chain.debug", "served/chain.debug")
    with listening() as port:
        pass
    with started("debuginfod", "-p", port, "-d", ":memory:", "-F", "served"):
        record("./chain")
        assert share_of("hot") == 0
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", "cache")
        wait_until(lambda: shutil.rmtree("cache", ignore_errors=True) or share_of("hot") > 80)
        record("./chain")
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert_names_and_lines()


@pytest.mark.slow
def test_silent_debuginfod_times_out_and_can_be_skipped(monkeypatch):
    need("debuginfod")
    split_debug()
    os.remove("chain.debug")
    with listening() as port:
        monkeypatch.setenv("DEBUGINFOD_URLS", f"http://127.0.0.1:{port}")
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "1")
        assert "timed out" in record("./chain", timeout=30).stderr
        monkeypatch.setenv("DEBUGINFOD_TIMEOUT", "600")
        monkeypatch.setenv("DEBUGINFOD_CACHE_PATH", "fresh")
        with started(ferv_path(), "record", "-g", "./chain") as recorder:
            next(line for line in recorder.stderr if "asking debuginfod" in line)
            time.sleep(0.1)
            recorder.send_signal(signal.SIGINT)
            assert "not all names were saved" in recorder.communicate(timeout=30)[1]
    monkeypatch.delenv("DEBUGINFOD_URLS")
    assert "incomplete" not in ferv("report").stderr
    assert share_of("__libc_start_main", column="children") > 80


@pytest.mark.parametrize("section", [".symtab", ".strtab", ".debug_info", ".debug_line", ".debug_abbrev",
                                     ".shstrtab", ".eh_frame"])
def test_damaged_binary_costs_only_its_own_names(section, monkeypatch):
    if section == ".shstrtab":  # libelf leaks what it has read when libdw has it load the whole file
        monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")
    image = bytearray(build("chain.c", "-g").read_bytes())
    offset, size = (int(field, 16) for field in re.search(
        rf" {section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", build("chain.c", "-g")).stdout).groups())
    image[offset:offset + size] = b"\xee" * size
    pathlib.Path("chain").write_bytes(image)
    os.chmod("chain", 0o755)
    said = record("sh", "-c", f"./chain 80; {build('chain.c', '-DHOT=healthy')} 80").stderr
    assert re.search("chain.*(damaged|cannot be read)", said)
    assert share_of("healthy") > 30


@pytest.mark.parametrize("mode", ["map", "dump"])
def test_damaged_jit_names(mode):
    path = record("sh", "-c", f"p=$({build('jit.c')} {mode}); printf 'no such line\\n' >>$p; echo $p")
    os.remove(path.stdout.strip())
    assert "damaged" in path.stderr
    assert report()["events"][0]["rows"][0]["symbol"] == "first function (with spaces)"
