"""Writes small perf.data files whose right answers are known."""
import collections
import pathlib
import struct

IP, TID, TIME, CALLCHAIN, CPU, PERIOD, IDENTIFIER = 1, 2, 4, 1 << 5, 1 << 7, 1 << 8, 1 << 16
USER_MARK, KERNEL_MARK, DEFERRED_MARK = (value % (1 << 64) for value in (-512, -128, -640))
PID = 4190000
BASE = 0x10000
EXCLUDE_USER, EXCLUDE_KERNEL = 1 << 4, 1 << 5
# A name may be None. A plain string in place of an Event is a software event.
Event = collections.namedtuple("Event", "name type config precise flags", defaults=[0, 0, 0])


def padded(text):
    text = text if isinstance(text, bytes) else text.encode()
    return text + b"\0" * (8 - len(text) % 8)


class Recording:
    """Functions are named through a perf map, so read it with `--symfs .`."""

    def __init__(self, events=("cpu-clock",), functions=(), fields=CALLCHAIN, arch=None):
        self.events, self.functions, self.records = events, list(functions), []
        self.fields = IDENTIFIER | IP | TID | TIME | CPU | PERIOD | fields
        self.time = 10 ** 9
        if arch:
            self.raw(80, struct.pack("<QI", 6, 12) + arch.encode().ljust(12, b"\0"))
        self.comm("app")
        self.map(BASE, "//anon", 1 << 20)

    def raw(self, kind, body, misc=2):
        self.records.append(struct.pack("<IHH", kind, misc, 8 + len(body)) + body)

    def side_band(self, kind, body, time=0, tid=PID, misc=2):
        self.raw(kind, body + struct.pack("<IIQQQ", PID, tid, time, 0, 1), misc)

    def map(self, start, path, size=4096, build_id=b""):
        body = struct.pack("<IIQQQI20sII", PID, PID, start, size, start, len(build_id), build_id, 5, 2)
        self.side_band(10, body + padded(path), misc=2 | bool(build_id) << 14)

    def comm(self, name, tid=PID):
        self.side_band(3, struct.pack("<II", PID, tid) + padded(name), tid=tid)

    def address(self, function):
        if function not in self.functions:
            self.functions.append(function)
        return BASE + 0x100 * self.functions.index(function) + 0x10

    def sample(self, stack, period=1, chain=None, **details):
        """`stack` is names from the root down, such as "main a hot"."""
        addresses = [self.address(name) for name in reversed(stack.split())]
        self.sample_at(addresses[0], [USER_MARK, *addresses] if chain is None else chain, period, **details)

    def sample_at(self, address, chain=(), period=1, event=0, tid=PID, cpu=0, time=None, misc=2):
        self.time = time or self.time + 10 ** 6
        self.raw(9, struct.pack(f"<QQIIQQQQ{len(chain)}Q", event + 1, address, PID, tid, self.time, cpu,
                                period, len(chain), *chain), misc)

    def write(self, path="perf.data"):
        head = b"PERFILE2" + struct.pack("<Q", 16)
        for number, event in enumerate(self.events, 1):
            name, kind, config, precise, flags = (event if isinstance(event, Event)
                                                  else Event(event, 1, 2 * (event == "page-faults")))
            attr = struct.pack("<IIQQQQQ", kind, 128, config, 1000, self.fields, 0,
                               1 << 18 | 1 << 10 | precise << 15 | flags).ljust(128, b"\0")
            head += struct.pack("<IHH", 64, 0, 144) + attr + struct.pack("<Q", number)
            if name is not None:
                head += struct.pack("<IHHQQ", 78, 0, 24 + len(padded(name)), 2, number) + padded(name)
        pathlib.Path(path).write_bytes(head + b"".join(self.records))
        pathlib.Path("tmp").mkdir(exist_ok=True)
        pathlib.Path(f"tmp/perf-{PID}.map").write_text("".join(
            f"{BASE + 0x100 * i:x} 100 {name}\n" for i, name in enumerate(self.functions)))


def two_threads():
    """One spends 30 ms in early and then 10 ms in late. The other then spends 60 ms, with longer periods."""
    recording = Recording(events=["cpu-clock", "page-faults"])
    recording.comm("app", tid=PID + 1)
    for stack in ["main early hot"] * 30 + ["main late hot"] * 10:
        recording.sample(stack, period=10 ** 6)
    for _ in range(30):
        recording.sample("main other", period=2 * 10 ** 6, tid=PID + 1, time=recording.time + 2 * 10 ** 6)
    recording.sample("main faulty", period=7, event=1)
    return recording
