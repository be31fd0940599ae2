"""
Machines that the tests do not run on. Each is a sysfs tree, and a description for the library in tests/machines,
which takes the kernel's place. Use one as in `ferv("stat", ..., prefix=ALDER_LAKE.prefix())`.
"""
import collections
import dataclasses
import functools
import os
import pathlib

from harness import ROOT, as_user, build, need, need_root, shared_folder
from skips import require

# The files of each PMU, as its driver publishes them. `cpus` is "big", "small" or None.
Pmu = collections.namedtuple("Pmu", "name type model formats events cpus", defaults=[None])
Use = collections.namedtuple("Use", "model code samples precise cpu share")

X86 = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23", "cmask": "config:24-31"}
INTEL = {**X86, "ldlat": "config1:0-15", "offcore_rsp": "config1:0-63"}
AMD = {**X86, "event": "config:0-7,32-35"}
INTEL_EVENTS = {"cpu-cycles": "event=0x3c", "instructions": "event=0xc0", "branch-instructions": "event=0xc4",
                "branch-misses": "event=0xc5", "cache-references": "event=0x2e,umask=0x4f",
                "cache-misses": "event=0x2e,umask=0x41", "ref-cycles": "event=0x00,umask=0x03"}
SKYLAKE_EVENTS = {**INTEL_EVENTS, "mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": "event=0xd0,umask=0x82"}
GOLDEN_COVE_EVENTS = {
    **SKYLAKE_EVENTS, "mem-stores": "event=0xcd,umask=0x2", "mem-loads-aux": "event=0x03,umask=0x82",
    "slots": "event=0x00,umask=0x4",
    **{f"topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in enumerate(
        ["retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"])}}
GRACEMONT_EVENTS = {
    **INTEL_EVENTS, "mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6",
    "topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73,umask=0x0",
    "topdown-fe-bound": "event=0x71,umask=0x0", "topdown-be-bound": "event=0x74,umask=0x0"}
ZEN_EVENTS = {"cpu-cycles": "event=0x76", "instructions": "event=0xc0", "branch-instructions": "event=0xc2",
              "branch-misses": "event=0xc3"}
ARM_EVENTS = {name: f"event={code:#06x}" for name, code in {
    "l1i_cache_refill": 0x1, "l1i_tlb_refill": 0x2, "l1d_cache_refill": 0x3, "l1d_cache": 0x4, "l1d_tlb_refill": 0x5,
    "inst_retired": 0x8, "br_mis_pred": 0x10, "cpu_cycles": 0x11, "br_pred": 0x12, "l1i_cache": 0x14,
    "bus_cycles": 0x1d, "br_retired": 0x21, "stall_frontend": 0x23, "stall_backend": 0x24, "l1d_tlb": 0x25,
    "l1i_tlb": 0x26, "ll_cache_rd": 0x36, "ll_cache_miss_rd": 0x37}.items()}
# The types are above those that the real kernel gives its own PMUs.
IBS = Pmu("ibs_op", 111, "ibs", {"cnt_ctl": "config:19"}, {})
MSR = Pmu("msr", 112, "msr", {"event": "config:0-63"}, {"tsc": "event=0x00"})
MEMORY_CONTROLLERS = [Pmu(f"uncore_imc_{i}", 120 + i, "uncore", X86, {"cas_count_read": "event=0x05,umask=0xcf"})
                      for i in range(2)]
CPU_LIMIT = int(pathlib.Path("/sys/devices/system/cpu/online").read_text().replace("-", ",").split(",")[-1]) + 1


def cpus_of(kind):
    """The host's CPUs that are "big" or "small" on a hybrid stand-in. The tests may run on some of each."""
    allowed = sorted(os.sched_getaffinity(0))
    require(len(allowed) > 1 or not kind, "two CPUs")
    first_small = allowed[len(allowed) // 2]
    return {"big": range(first_small), "small": range(first_small, CPU_LIMIT), None: range(CPU_LIMIT)}[kind]


def on_cores(kind):
    """What to put before a command to keep it on the "big" or the "small" cores."""
    return ["taskset", "-c", ",".join(str(cpu) for cpu in cpus_of(kind) if cpu in os.sched_getaffinity(0))]


def library():
    first, *others = sorted((ROOT / "tests" / "machines").glob("*.c"))
    return build(first, *others, "-shared", "-fPIC", "-fvisibility=hidden", "-Wall", "-Wextra", "-ldl")


@dataclasses.dataclass(eq=False)
class StandIn:
    name: str
    linux: tuple
    pmus: list
    watchdog: bool = True
    libpfm_name: str = ""

    def __str__(self):
        return self.name

    @property
    def is_hybrid(self):
        return any(pmu.cpus for pmu in self.pmus)

    @functools.cached_property
    def sysfs(self):
        root = shared_folder() / self.name
        files = {"nmi_watchdog": int(self.watchdog)}
        for pmu in self.pmus:
            cpus = cpus_of(pmu.cpus)
            own = {"type": pmu.type, **{f"format/{name}": text for name, text in pmu.formats.items()},
                   **{f"events/{name}": text for name, text in pmu.events.items()},
                   **({"cpus": f"{cpus[0]}-{cpus[-1]}"} if pmu.cpus else {}),
                   **({"cpumask": 0} if pmu.model == "uncore" else {})}
            files.update({f"bus/event_source/devices/{pmu.name}/{name}": text for name, text in own.items()})
        for name, text in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_text(f"{text}\n")
        return root

    def prefix(self, root=True, whole_system=False):
        """
        What to put just before ferv, to run it on this machine as the tests' own user or as an ordinary one.
        For -a, the whole system is a PID namespace that holds only ferv and its command.
        """
        need("gcc")
        if whole_system:
            need_root("for a PID namespace")
        description = [self.linux[0] * 100 + self.linux[1], int(self.watchdog), CPU_LIMIT]
        for pmu in self.pmus:
            description += [pmu.model, pmu.type, cpus_of(pmu.cpus)[0], cpus_of(pmu.cpus)[-1]]
        return [*(["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"] if whole_system else []),
                *([] if root else as_user()), "env", f"LD_PRELOAD={library()}", f"SYSFS_PATH={self.sysfs}",
                "STAND_IN=" + " ".join(map(str, description)), f"STAND_IN_LOG={os.getcwd()}/counters.log",
                f"LIBPFM_FORCE_PMU={self.libpfm_name or 'none'}",
                f"ASAN_OPTIONS={os.environ.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"]


def uses():
    """The hardware events that ferv has used since the last call, by the stand-in's own account."""
    log = pathlib.Path("counters.log")
    lines = log.read_text().splitlines() if log.exists() else []
    log.unlink(missing_ok=True)
    return [Use(model, *map(int, numbers), float(share)) for model, *numbers, share in map(str.split, lines)]


def arm_cluster(model, number, cpus):
    return Pmu("armv8_" + model.replace("-", "_"), number, model, {"event": "config:0-15"}, ARM_EVENTS, cpus)


SKYLAKE = StandIn("skylake", (6, 1), [Pmu("cpu", 4, "skylake", INTEL, SKYLAKE_EVENTS), MSR], libpfm_name="skl")
SAPPHIRE_RAPIDS = StandIn("sapphire-rapids", (6, 12), [Pmu("cpu", 4, "golden-cove", INTEL, GOLDEN_COVE_EVENTS),
                                                       *MEMORY_CONTROLLERS], libpfm_name="spr")
ALDER_LAKE = StandIn("alder-lake", (6, 12), [Pmu("cpu_core", 4, "golden-cove", INTEL, GOLDEN_COVE_EVENTS, "big"),
                                             Pmu("cpu_atom", 110, "gracemont", INTEL, GRACEMONT_EVENTS, "small")],
                     libpfm_name="spr")
ZEN_3 = StandIn("zen-3", (6, 1), [Pmu("cpu", 4, "zen3", AMD, ZEN_EVENTS), IBS], libpfm_name="amd64_fam19h_zen3")
ZEN_4 = StandIn("zen-4", (6, 12), [Pmu("cpu", 4, "zen4", AMD, ZEN_EVENTS), IBS], libpfm_name="amd64_fam19h_zen4")
BIG_LITTLE = StandIn("big-little", (6, 1), [arm_cluster("cortex-a76", 109, "big"),
                                            arm_cluster("cortex-a55", 108, "small")], watchdog=False)
# It lists PEBS's events, as a guest's kernel may, and cannot sample them.
CLOUD_VM = StandIn("cloud-vm", (6, 1), [Pmu("cpu", 4, "guest", INTEL, SKYLAKE_EVENTS)], libpfm_name="skl")
LINUX_4_18 = StandIn("linux-4.18", (4, 18), SKYLAKE.pmus, libpfm_name="skl")
# Variants, for one question each.
ZEN_4_FILTERED = StandIn("zen-4-filtered", (6, 14), [ZEN_4.pmus[0], IBS._replace(formats={"swfilt": "config2:0"})])
ONE_COUNTER = StandIn("one-counter", (6, 1), [Pmu("cpu", 4, "poor-guest", INTEL, INTEL_EVENTS)])
ALL = [ALDER_LAKE, SKYLAKE, SAPPHIRE_RAPIDS, ZEN_3, ZEN_4, BIG_LITTLE, CLOUD_VM, LINUX_4_18]
