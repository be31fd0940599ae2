"""Runs a script of tests/guest in the emulated ARM64 machine, and reads the results of its steps."""
import collections
import functools
import os
import pathlib
import shutil

import vms
from harness import ROOT, build, need, run, shared_folder
from skips import require

FERV = os.environ.get("FERV_ARM64", ROOT / "build" / "arm64" / "ferv")
CACHE = os.environ.get("XDG_CACHE_HOME", os.path.expanduser("~/.cache"))
NEWER_KERNEL = "6.12"
PROGRAMS = {
    "chain": ["chain.c", "-g"],
    "chain-signed": ["chain.c", "-mbranch-protection=standard"],
    "chain-large": ["chain.c", "-DLOCAL_KIB=256"],
    "shapes": ["shapes.c"],
    "costly": ["costly.c", "-g"],
    "counted": ["counted.c", "-no-pie"],
    "marked": ["marked.c", "-g"],
    "kernel_code": ["kernel_code.c"],
    "waits": ["waits.c"],
    "requests": ["requests.c"],
    "lockers": ["lockers.c"],
    "allocs": ["allocs.c"],
    "fibers": ["fibers.c"],
    "hops": ["hops.c", "-DIN_ONE"],
    "towering": ["towering.c"],
    "crowd": ["crowd.c"],
    "ordinary": ["ordinary.c", "-static"],
    "hyperbolic": ["interpreted/hyperbolic.c", "-shared", "-fPIC"],
}

Step = collections.namedtuple("Step", "stdout stderr status data")


def add_interpreted(folder):
    """The scripts, and what the guest's Python and PHP need of all that a boot leaves out."""
    libraries = pathlib.Path(CACHE, "arm64-guest/sysroot/usr/lib")
    shutil.copytree(ROOT / "tests" / "programs" / "interpreted", folder)
    shutil.copytree(*libraries.glob("python3.*/encodings"), folder / "encodings")
    for path in libraries.glob("*/libicu[ud]*.so.??"):
        shutil.copy(path, folder)


def add_vms(folder):
    """Gives a cache of their own, so that other boots need not unpack Java and node."""
    cache = f"{CACHE}/arm64-guest/vms"
    usual = pathlib.Path(CACHE, "arm64-guest/packages").read_text().split()
    sysroot = run(ROOT / "scripts" / "arm64-guest", "sysroot", *usual, "default-jre-headless", "nodejs", timeout=900,
                  env={**os.environ, "XDG_CACHE_HOME": cache}).stdout.strip()
    shutil.copytree(vms.classes(), folder)
    for path in pathlib.Path(sysroot).glob("usr/lib/*/libicu*.so.??"):
        shutil.copy(path, folder)
    return cache


def boot(script, cpus=1, kernel=""):
    """The folder that the script ran in. `kernel` is a series, if not Debian's own."""
    return boot_once(script, cpus, kernel)  # a cache tells an argument from its default


@functools.lru_cache(maxsize=None)
def boot_once(script, cpus, kernel):
    need("qemu-system-aarch64", "cpio", "aarch64-linux-gnu-gcc", "apt-get")
    require(os.path.exists(FERV), "an ARM64 build, which scripts/test makes")
    folder = shared_folder() / f"guest-{script}-{cpus}-{kernel}" / "mnt"
    shutil.copytree(ROOT / "tests" / "guest", folder, dirs_exist_ok=True)
    shutil.copy(FERV, folder / "ferv")
    for name, (source, *flags) in PROGRAMS.items():
        shutil.copy(build(source, *flags, compiler="aarch64-linux-gnu-gcc"), folder / name)
    if script == "walker":
        add_interpreted(folder / "interpreted")
    room = {"XDG_CACHE_HOME": add_vms(folder / "vm"), "ARM64_GUEST_MEMORY": "4096"} if script == "vms" else {}
    run(ROOT / "scripts" / "arm64-guest", "run", folder, "--", "sh", f"{script}.sh", timeout=900,
        env={**os.environ, "XDG_CACHE_HOME": CACHE, "ARM64_GUEST_TIMEOUT": "800", "ARM64_GUEST_CPUS": str(cpus),
             "ARM64_GUEST_KERNEL": kernel, **room})
    return folder


def step(script, name, status=0, cpus=1, kernel=""):
    out = boot(script, cpus, kernel) / "out"
    stdout, stderr, code = ((out / f"{name}.{part}").read_text(errors="replace")
                            for part in ["out", "err", "status"])
    assert int(code) == status, stderr
    return Step(stdout, stderr, int(code), out / f"{name}.data")
