"""Stacks of precise events, from true moments of a program that was run one instruction at a time."""
import collections
import functools
import json
import os
import pathlib
import struct

import pytest

import perfdata
import stand_ins
from harness import CHAIN, assert_whole, build, ferv, on_x86, report, run, samples, within
from perfdata import KERNEL_MARK, PID, USER_MARK

REGISTERS, STACK = 1 << 12, 1 << 13
SP, PC = 7, 8
KERNEL, USER, EXACT = 1, 2, 1 << 14
IN_KERNEL, KERNEL_SP = 0xffffffff81000000, 0xffffc90000100000

Moment = collections.namedtuple("Moment", "registers stack calls")


class Precise(perfdata.Recording):
    """A recording of cycles:ppp, or of what else `precision` and `kind` say."""

    def __init__(self, maps=(), fields=perfdata.CALLCHAIN | REGISTERS | STACK, precision=3, kind=0):
        super().__init__(events=["cycles"], fields=fields, arch="x86_64")
        self.precision, self.kind = precision, kind
        for start, end, offset, path in maps:
            inode = os.stat(path).st_ino if path.startswith("/") else 0
            self.side_band(10, struct.pack("<IIQQQ8xQ8xII", PID, PID, start, end - start, offset, inode, 5, 2)
                           + perfdata.padded(path))

    def add(self, ip, registers, stack, chain=(), misc=USER | EXACT):
        self.sample_at(ip, chain, misc=misc)
        body = self.records.pop()[8:] + struct.pack("<18QQ", 2, *registers, len(stack))
        self.raw(9, body + (stack + struct.pack("<Q", len(stack)) if stack else b""), misc)

    def write(self):
        super().write()
        written = bytearray(pathlib.Path("perf.data").read_bytes())
        struct.pack_into("<I", written, 24, self.kind)
        struct.pack_into("<Q", written, 24 + 40, 1 << 18 | 1 << 10 | self.precision << 15)
        struct.pack_into("<QI", written, 24 + 80, 0xff01ff, 65528)
        pathlib.Path("perf.data").write_bytes(written)


@functools.lru_cache(maxsize=None)
def stepped(*flags, count=3000):
    maps, moments = run(build("stepper.c", *flags), count).stdout.split("\n\n")
    maps = [(*(int(end, 16) for end in words[0].split("-")), int(words[2], 16), words[-1])
            for words in map(str.split, maps.splitlines())]
    return maps, [Moment(registers, bytes.fromhex(stack), calls)
                  for registers, stack, calls in map(json.loads, moments.splitlines())]


def with_pc(registers, pc):
    return [*registers[:PC], pc, *registers[PC + 1:]]


def as_ibs(moments, event, interrupt):
    """amd/ibs.c, and setup_pebs_fixed_sample_data() in intel/ds.c: the interrupt's registers, but for the pc."""
    return moments[interrupt].registers, moments[interrupt].stack


def as_adaptive_pebs(moments, event, interrupt):
    """adaptive_pebs_save_regs(): those just after the event. The stack is copied from their sp at the interrupt."""
    registers, stack = moments[min(event + 1, interrupt)][:2]
    for later in moments[event + 1:interrupt + 1]:
        stack = stack[:max(0, len(stack) - len(later.stack))] + later.stack[-len(stack):]
    return registers, stack


def record_moments(program, cpu, skid, has_chain, precision):
    """A sample for each moment, whose interrupt comes `skid` instructions later."""
    maps, moments = program
    recording = Precise(maps, precision=precision)
    for event in range(len(moments) - skid):
        registers, stack = cpu(moments, event, event + skid)
        ip = moments[event].registers[PC]
        recording.add(ip, with_pc(registers, ip), stack,
                      [USER_MARK, moments[event + skid].registers[PC]] if has_chain else [],
                      USER | EXACT * (precision > 1))
    recording.write()
    return samples()


def true_stacks(program):
    """The names at each moment. The addresses that they are of must be those that the stepper saw."""
    def place(address):
        return next((address - start + offset, path) for start, end, offset, path in maps if start <= address < end)

    maps, moments = program
    found = record_moments(program, as_ibs, 0, False, precision=0)
    for moment, sample in zip(moments, found, strict=True):
        seen = [place(moment.registers[PC]), *(place(address - 1) for address in moment.calls)]
        assert [(frame.address, frame.dso) for frame in sample.frames[:len(seen)]] == seen
        assert sample.user[len(seen) - 1] == "main" and sample.user[-1] == "_start"
    return [sample.user for sample in found]


def outcomes(program, truth, cpu, skid, has_chain):
    """The shares that have the event's stack, that of a later call of its function, a cut one, or a wrong one."""
    # From :pp on, the event's own instruction has run. So only :p can be no instructions late.
    found, counts = record_moments(program, cpu, skid, has_chain, 3 if skid else 1), collections.Counter()
    for event, sample in enumerate(found):
        assert sample.user[0] == truth[event][0]
        is_later = any(stack[-len(sample.user):] == sample.user for stack in truth[event:event + skid + 1])
        counts["cut" if sample.user[1:] == ["[cut]"] else "right" if sample.user == truth[event]
               else "later" if is_later else "wrong"] += 1
    assert report("-g").get("cut_stacks", {}).get("precise", 0) == counts["cut"]
    return {name: counts[name] / len(found) for name in ["right", "later", "cut", "wrong"]}


def folded(*options):
    """The number of samples of each stack, as the views have it: from the root down, with no thread."""
    ferv("export", "--format", "folded", "-o", "out", *options)
    lines = (line.rsplit(" ", 1) for line in pathlib.Path("out").read_text().splitlines())
    return {" ".join(stack.replace("_[k]", "").split(";")[1:]): int(count) for stack, count in lines}


@on_x86
@pytest.mark.parametrize("flags", [(), ("-fno-omit-frame-pointer",)], ids=["plain", "frame-pointers"])
@pytest.mark.parametrize("has_chain", [True, False], ids=["ferv", "perf"])
@pytest.mark.parametrize("cpu", [as_ibs, as_adaptive_pebs])
def test_a_stack_is_true_or_cut(cpu, has_chain, flags):
    program = stepped(*flags)
    truth = true_stacks(program)
    is_blind = cpu is as_ibs and not has_chain
    for skid, least in {0: 0.95, 1: 0.85, 10: 0.15 if is_blind else 0.5, 50: 0.1 if is_blind else 0.25}.items():
        shares = outcomes(program, truth, cpu, skid, has_chain)
        assert shares["right"] >= least and shares["wrong"] <= (0.02 if is_blind else 0), (skid, shares)
    warnings = ferv("report", "-g").stderr
    assert "Mostly the event is precise" in warnings and "can still be wrong" in warnings


@on_x86
@pytest.mark.parametrize("precision, misc, kind, is_doubted", [
    pytest.param(1, USER, 0, True, id="pebs-does-not-mark-p"),
    pytest.param(0, USER | EXACT, 11, True, id="ibs-needs-no-p"),
    pytest.param(3, USER, 1, False, id="a-clock-is-never-precise")])
def test_which_samples_are_precise(precision, misc, kind, is_doubted):
    maps, moments = stepped()
    recording = Precise(maps, precision=precision, kind=kind)
    for event, interrupt in zip(moments[:200], moments[10:]):
        ip = event.registers[PC]
        recording.add(ip, with_pc(interrupt.registers, ip), interrupt.stack, misc=misc)
    recording.write()
    assert ("precise" in report("-g").get("cut_stacks", {})) == is_doubted


@on_x86
def test_either_side_of_a_system_call():
    maps, moments = stepped()
    names = true_stacks((maps, moments[:1]))[0]
    registers, stack, _ = moments[0]
    ip, in_kernel = registers[PC], [KERNEL_MARK, IN_KERNEL, IN_KERNEL + 0x100]
    recording = Precise(maps)
    # The event in user code and the interrupt in the kernel: IBS gives the kernel's sp, adaptive PEBS the user's.
    recording.add(ip, [*registers[:SP], KERNEL_SP, *registers[PC:]], b"", in_kernel)
    recording.add(ip, registers, stack, [*in_kernel, USER_MARK, ip + 0x1000000])
    # The event in the kernel, and the interrupt after the return or before it.
    recording.add(IN_KERNEL, registers, stack, [USER_MARK, ip], KERNEL | EXACT)
    recording.add(IN_KERNEL, registers, stack, [*in_kernel, USER_MARK, ip], KERNEL | EXACT)
    recording.write()
    assert [(len(sample.frames) - len(sample.user), sample.user) for sample in samples()] == [
        (0, [names[0], "[cut]"]), (0, names), (1, ["[cut]"]), (2, names)]
    assert report("-g")["cut_stacks"] == {"precise": 2}


def test_the_kernels_chain_is_joined_to_the_event():
    """As with --call-graph fp. The chain is that of the interrupt, and `script` shows it as perf does."""
    recording = Precise(fields=perfdata.CALLCHAIN)
    kernel = {"entry": IN_KERNEL, "sys_read": IN_KERNEL + 0x100, "copy": IN_KERNEL + 0x200, "end": IN_KERNEL + 0x300}
    pathlib.Path("kallsyms").write_text("".join(f"{at:x} T {name}\n" for name, at in kernel.items()))
    recording.side_band(1, struct.pack("<iIQQQ", -1, 0, IN_KERNEL, 0x300, IN_KERNEL)
                        + perfdata.padded("[kernel.kallsyms]entry"), misc=KERNEL)

    def address(name):
        return kernel[name] + 0x10 if name in kernel else recording.address(name)

    cases = [("same", "main same", "main same"),
             ("caller", "main caller callee", "main caller"),
             ("returned", "main sibling", "[cut] returned"),
             ("wrapper", "main wrapper entry sys_read", "main wrapper"),
             ("sys_read", "main read entry sys_read copy", "main read entry sys_read"),
             ("copy", "main read entry sys_read", "main read [cut] copy"),
             ("entry", "main elsewhere", "[cut] entry")]
    for event, interrupt, _ in cases:
        names = interrupt.split()[::-1]
        below = [address(name) for name in names if name in kernel]
        chain = [KERNEL_MARK] * bool(below) + below + [USER_MARK, *map(address, names[len(below):])]
        recording.sample_at(address(event) + 4, chain, misc=EXACT | (KERNEL if event in kernel else USER))
    recording.write()
    options = ["--symfs", ".", "--kallsyms", "kallsyms"]
    assert folded(*options) == {shown: 1 for _, _, shown in cases}
    assert [[f.symbol for f in s.frames][::-1] for s in samples(*options)] == [case[1].split() for case in cases]
    assert "42.9% of the kernel's call chains lack" in ferv("report", "-g", *options).stderr


@on_x86
def test_a_live_recording_of_a_precise_event(sampling):
    ferv("record", "-g", "-e", "cycles:pp", build("chain.c"), prefix=stand_ins.ZEN_4.prefix())
    assert_whole(within(samples(), "hot"), CHAIN)


@pytest.mark.parametrize("value, key, words", [
    (9, "precise", "the event is precise"), (10, "backlog", "ferv fell behind"), (15, "unknown", "a later ferv")])
def test_a_stored_reason_is_named(value, key, words):
    recording = perfdata.Recording()
    recording.sample("hot", misc=USER | value << 8)
    recording.write()
    found = report("-g", "--symfs", ".")
    assert found["cut_stacks"] == {key: 1} and words in found["warnings"][0]
