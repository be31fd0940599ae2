"""What this machine permits. The kernel is asked and ferv never is, or a broken ferv could excuse itself."""
import ctypes
import functools
import os
import pathlib
import platform
import re
import struct
import subprocess

IS_ROOT = os.geteuid() == 0
IS_X86 = platform.machine() == "x86_64"
PERF_EVENT_OPEN, BPF = (298, 321) if IS_X86 else (241, 280)
HARDWARE, SOFTWARE, TRACEPOINT, BREAKPOINT = 0, 1, 2, 5
DISABLED, EXCLUDE_KERNEL, EXCLUDE_HYPERVISOR = 1, 1 << 5, 1 << 6
TRACEFS = "/sys/kernel/tracing"
TICK_NS = 10 ** 9 // os.sysconf("SC_CLK_TCK")


def gives_a_descriptor(number, *arguments):
    words = [ctypes.c_long(word) if isinstance(word, int) else word for word in (number, *arguments)]
    descriptor = ctypes.CDLL(None).syscall(*words)
    if descriptor >= 0:
        os.close(descriptor)
    return descriptor >= 0


def can_open(kind, config=0, period=0, flags=EXCLUDE_KERNEL, breakpoint=(0, 0, 0)):
    """Whether perf_event_open gives this process such an event on itself."""
    attr = struct.pack("=IIQQQQQIIQQ", kind, 72, config, period, 0, 0, DISABLED | EXCLUDE_HYPERVISOR | flags, 0,
                       *breakpoint)
    return gives_a_descriptor(PERF_EVENT_OPEN, ctypes.create_string_buffer(attr), 0, -1, -1, 0)


def has_perf_events():
    return can_open(SOFTWARE, period=10 ** 6)


def has_counters():
    return can_open(HARDWARE)


def has_breakpoints():
    on_write, address, size = 2, 0x10000, 4
    return can_open(BREAKPOINT, breakpoint=(on_write, address, size))


def has_bpf():
    """An array is the least that can be asked for. Programs that trace also take root."""
    create_map, array = 0, 2
    attr = ctypes.create_string_buffer(struct.pack("=4I", array, 4, 8, 1))
    return IS_ROOT and is_at_least_linux(5, 8) and gives_a_descriptor(BPF, create_map, attr, 16)


def bpf_objects_of(pid):
    """The kinds and ids of what a process holds."""
    text = "".join(path.read_text() for path in pathlib.Path(f"/proc/{pid}/fdinfo").iterdir())
    return {(kind, int(number)) for kind, number in re.findall(r"^(prog|map|link)_id:\s+(\d+)", text, re.M)}


def has_bpf_object(kind, number):
    """It is not opened: to close an array of programs that is about to be cleared keeps it in the kernel for good."""
    get_next_id = {"prog": 11, "map": 12, "link": 31}[kind]
    ids = (ctypes.c_uint32 * 2)(number - 1)
    ctypes.CDLL(None).syscall(ctypes.c_long(BPF), ctypes.c_long(get_next_id), ids, ctypes.c_long(ctypes.sizeof(ids)))
    return ids[1] == number


def succeeds(*words):
    try:
        return subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def read_tracefs(name):
    """The text of a file, or None. If tracefs must be mounted, that is done where nothing else sees it."""
    try:
        return pathlib.Path(TRACEFS, name).read_text()
    except OSError:
        script = f"mount -t tracefs none {TRACEFS} && cat {TRACEFS}/{name}"
        result = subprocess.run(["unshare", "-m", "sh", "-c", script], capture_output=True, text=True)
        return None if result.returncode else result.stdout


@functools.lru_cache(maxsize=None)
def has_tracepoints():
    number = read_tracefs("events/sched/sched_switch/id")
    return bool(number) and can_open(TRACEPOINT, int(number), flags=0)


def may_attach(as_root=IS_ROOT):
    """Whether Yama lets a process trace one of the same user that is not its child."""
    path = pathlib.Path("/proc/sys/kernel/yama/ptrace_scope")
    return not path.exists() or int(path.read_text()) < (3 if as_root else 1)


def is_at_least_linux(*version):
    return tuple(map(int, re.match(r"(\d+)\.(\d+)", platform.release()).groups())) >= version


@functools.lru_cache(maxsize=None)
def has_real_time():
    return succeeds("chrt", "--fifo", "1", "true")


@functools.lru_cache(maxsize=None)
def perf_records():
    """With copies of stacks, perf can be refused where ferv is not."""
    return succeeds("perf", "record", "-N", "-o", "-", "-e", "cpu-clock:u", "--call-graph", "dwarf", "true")


def stolen_ns():
    """How long a hypervisor has kept the CPUs from this machine, all told."""
    return int(pathlib.Path("/proc/stat").read_text().split()[8]) * TICK_NS
