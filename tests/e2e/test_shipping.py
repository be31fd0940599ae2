"""The .deb, the tarball, a fresh clone, and what is made from the option tables."""
import os
import pathlib
import re
import shlex
import shutil

import pytest

import machine
from harness import ROOT, build, ferv, ferv_path, need, need_mounts, run, shared_folder
from skips import require

pytestmark = pytest.mark.shipping
BUILD = pathlib.Path(os.environ.get("FERV", ROOT / "build" / "ferv")).parent


@pytest.fixture(scope="module")
def packages():
    folder = shared_folder() / "packages"
    run(ROOT / "scripts" / "package", BUILD, folder, timeout=600)
    return folder


@pytest.fixture
def installed(packages):
    need("dpkg-shlibdeps")
    deb, = packages.glob("*.deb")
    depends = run("dpkg-deb", "--field", deb, "Depends").stdout
    assert "libdw1" in depends and "libbpf1" in depends and not re.search("clang|llvm|-dev", depends)
    run("dpkg-deb", "--extract", deb, "root")
    return pathlib.Path("root/usr").absolute()


def assert_works(program):
    assert re.search(r"% +hot ", run(program, "run", build("chain.c"), 200).stderr)
    assert ", 0 failed" in run(program, "doctor", "--self-test").stdout
    assert "hoarder" in run(program, "heap", build("allocs.c", "-g")).stdout
    assert ("with ptrace" not in run(program, "trace", "true").stderr) == machine.has_bpf()


def test_deb(installed):
    assert_works(installed / "bin" / "ferv")
    assert (installed / "lib" / "systemd" / "system" / "ferv-agent.service").exists()


def test_tarball_through_a_link_named_perf(packages):
    run("tar", "-xf", *packages.glob("*.tar.gz"), "--strip-components=1")
    os.symlink("bin/ferv", "perf")
    assert_works("./perf")
    assert run("./perf", "stat", "env").stdout == ferv("stat", "env").stdout
    assert not shutil.which("dpkg") or "BSD-2-Clause" in pathlib.Path("share/doc/ferv/licences/libbpf1").read_text()


@pytest.mark.parametrize("mounts", ["true", "mkdir -p proc && mount -t proc none proc"], ids=["nothing", "proc"])
def test_tarball_in_a_bare_root(packages, mounts):
    need_mounts()
    run("tar", "-xf", *packages.glob("*.tar.gz"), "--strip-components=1")
    shutil.copy(build("chain.c", "-static"), "chain")
    said = run("unshare", "-m", "sh", "-c", f"{mounts} && exec chroot . /bin/ferv run /chain 200").stderr
    assert re.search(r"% +hot .*\n.* <- b <- a <- main", said)
    said = run("unshare", "-m", "sh", "-c", f"{mounts} && exec chroot . /bin/ferv trace /chain 1").stderr
    assert " execve(" in said and ("with ptrace" not in said) == machine.has_bpf()
    if "proc" in mounts:
        script = f"{mounts} && TMPDIR=/ exec chroot . /bin/ferv doctor --self-test"
        assert ", 0 failed" in run("unshare", "-m", "sh", "-c", script).stdout


def test_fresh_clone():
    require((ROOT / ".git").exists(), "a git checkout")
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), "clone")
    run("clone/scripts/ferv", "--version", env={**os.environ, "CMAKE_BUILD_TYPE": "Plain"}, timeout=900)
    assert_works("clone/build/ferv")


def test_bpf_objects_hold_no_dwarf_and_no_folder_of_the_build():
    need("llvm-strip")
    objects = [path.read_bytes() for path in (BUILD / "bpf").glob("*.bpf.o")]
    assert len(objects) == len(list((ROOT / "bpf").glob("*.bpf.c")))
    for content in objects:
        assert b".BTF" in content and b".debug_info" not in content
        assert bytes(ROOT) + b"/" not in content and bytes(BUILD) not in content


def test_a_build_without_clang():
    """Only the file that embeds the objects is compiled. The rest comes from the build under test."""
    said = run("cmake", "-G", "Unix Makefiles", "-S", ROOT, "-B", "plain", "-DFERV_CLANG=OFF").stderr
    assert "No clang compiles for BPF" in said
    run("make", "-C", "plain", "ferv-bpf")
    run("make", "-C", "plain", "src/capture/bpf/bpf_unit.c.o")
    unit, = pathlib.Path.cwd().glob("plain/**/bpf_unit.c.o")
    linker, *words = shlex.split((BUILD / "CMakeFiles" / "ferv.dir" / "link.txt").read_text())
    run(linker, unit, *words, "-o", pathlib.Path("ferv").absolute(), cwd=BUILD)
    note, *calls = run("./ferv", "trace", "-e", "getppid", build("counted.c"), "calls", 3).stderr.splitlines()
    assert "with ptrace" in note and "built without clang" in note and len(calls) == 3
    assert re.search(r"% +hot .*\n.* <- b <- a <- main", run("./ferv", "run", build("chain.c"), 200).stderr)
    assert "needs the BPF programs" in run(ROOT / "scripts" / "package", "plain", "packages", status=1).stderr


def test_a_clang_that_lacks_bpf_is_passed_over_for_a_versioned_one():
    need("clang")
    os.mkdir("bin")
    os.symlink(shutil.which("false"), "bin/clang")
    os.symlink(shutil.which("clang"), "bin/clang-30")
    first = os.path.abspath("bin")
    said = run("cmake", "-S", ROOT, "-B", "build", env={**os.environ, "PATH": f"{first}:{os.environ['PATH']}"}).stdout
    assert f"compiled by {first}/clang-30" in said


def test_every_option_is_in_its_man_page(installed):
    need("man")
    names = re.findall(r"^  ([a-z-]+(?: [a-z]+)?) ", ferv("--help").stdout, re.M)
    assert len(names) + 1 == len(os.listdir(installed / "share" / "man" / "man1"))
    for name in names:
        page = run("man", "--warnings", "-M", installed / "share" / "man", f"ferv-{name.replace(' ', '-')}")
        options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", ferv(*name.split(), "--help").stdout, re.M))
        assert not page.stderr and options - set(re.findall(r"--[\w-]+", page.stdout)) == {"--help"}


@pytest.mark.parametrize("typed, expected", [("an", "annotate"), ("sched t", "timehist"),
                                             ("record --off", "--off-cpu"), ("lock report --k", "--key"),
                                             ("stat --repe", "--repeat"), ("stat report --inp", "--input")])
def test_completion(installed, typed, expected):
    need("zsh", "fish")
    share, words = installed / "share", typed.split()
    bash = (f"source {share}/bash-completion/completions/ferv; COMP_WORDS=({ferv_path()} {typed}); "
            f'COMP_CWORD={len(words)}; _ferv; echo "${{COMPREPLY[@]}}"')
    assert run("bash", "-c", bash).stdout.split() == [expected]
    fish = f"source {share}/fish/vendor_completions.d/ferv.fish; complete -C 'ferv {typed}'"
    assert run("fish", "-c", fish).stdout.split()[0] == expected
    zsh = (f"zmodload zsh/zpty; zpty shell zsh -f; zpty -w shell 'fpath+=({share}/zsh/*); autoload compinit; "
           f"compinit -u -D'; zpty -wn shell $'ferv {typed}\\t'; zpty -r shell seen '*{expected[len(words[-1]):]}*'")
    run("zsh", "-c", zsh, timeout=30)
