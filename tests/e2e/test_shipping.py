"""The .deb, the tarball, a fresh clone, and what is made from the option tables."""
import os
import pathlib
import re
import shutil

import pytest

from harness import ROOT, build, ferv, ferv_path, need, need_mounts, run, shared_folder
from skips import require

pytestmark = pytest.mark.shipping


@pytest.fixture(scope="module")
def packages():
    folder = shared_folder() / "packages"
    run(ROOT / "scripts" / "package", pathlib.Path(os.environ.get("FERV", ROOT / "build" / "ferv")).parent, folder,
        timeout=600)
    return folder


@pytest.fixture
def installed(packages):
    need("dpkg-shlibdeps")
    deb, = packages.glob("*.deb")
    assert "libdw1" in run("dpkg-deb", "--field", deb, "Depends").stdout
    run("dpkg-deb", "--extract", deb, "root")
    return pathlib.Path("root/usr").absolute()


def assert_works(program):
    assert re.search(r"% +hot ", run(program, "run", build("chain.c"), 200).stderr)
    assert ", 0 failed" in run(program, "doctor", "--self-test").stdout
    assert "hoarder" in run(program, "heap", build("allocs.c", "-g")).stdout


def test_deb(installed):
    assert_works(installed / "bin" / "ferv")
    assert (installed / "lib" / "systemd" / "system" / "ferv-agent.service").exists()


def test_tarball_through_a_link_named_perf(packages):
    run("tar", "-xf", *packages.glob("*.tar.gz"), "--strip-components=1")
    os.symlink("bin/ferv", "perf")
    assert_works("./perf")
    assert run("./perf", "stat", "env").stdout == ferv("stat", "env").stdout


@pytest.mark.parametrize("mounts", ["true", "mkdir -p proc && mount -t proc none proc"], ids=["nothing", "proc"])
def test_tarball_in_a_bare_root(packages, mounts):
    need_mounts()
    run("tar", "-xf", *packages.glob("*.tar.gz"), "--strip-components=1")
    shutil.copy(build("chain.c", "-static"), "chain")
    said = run("unshare", "-m", "sh", "-c", f"{mounts} && exec chroot . /bin/ferv run /chain 200").stderr
    assert re.search(r"% +hot .*\n.* <- b <- a <- main", said)
    if "proc" in mounts:
        script = f"{mounts} && TMPDIR=/ exec chroot . /bin/ferv doctor --self-test"
        assert ", 0 failed" in run("unshare", "-m", "sh", "-c", script).stdout


def test_fresh_clone():
    require((ROOT / ".git").exists(), "a git checkout")
    run("git", "-c", "safe.directory=*", "clone", "-q", ROOT.as_uri(), "clone")
    run("clone/scripts/ferv", "--version", env={**os.environ, "CMAKE_BUILD_TYPE": "Plain"}, timeout=900)
    assert_works("clone/build/ferv")


def test_every_option_is_in_its_man_page(installed):
    need("man")
    names = re.findall(r"^  ([a-z-]+(?: [a-z]+)?) ", ferv("--help").stdout, re.M)
    assert len(names) + 1 == len(os.listdir(installed / "share" / "man" / "man1"))
    for name in names:
        page = run("man", "--warnings", "-M", installed / "share" / "man", f"ferv-{name.replace(' ', '-')}")
        options = set(re.findall(r"^ +(?:-\w, )?(--[\w-]+)", ferv(*name.split(), "--help").stdout, re.M))
        assert not page.stderr and options - set(re.findall(r"--[\w-]+", page.stdout)) == {"--help"}


@pytest.mark.parametrize("typed, expected", [("an", "annotate"), ("sched t", "timehist"),
                                             ("record --off", "--off-cpu"), ("lock report --k", "--key")])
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
