"""The real ferv, end to end, on stand-ins for the machines that people own. See docs/machines.md."""
import json
import re
import signal
import xml.etree.ElementTree

import pytest

import machine
from harness import (CHAIN, FOREVER, assert_whole, build, counts, ferv, ferv_path, need_mounts,
                     need_tracepoints, on_x86, pprof, report, rows, run, samples, started, wait_for_exec, within)
from skips import require
from stand_ins import (ALDER_LAKE, ALL, BIG_LITTLE, CLOUD_VM, LINUX_4_18, ONE_COUNTER, SAPPHIRE_RAPIDS, SKYLAKE, ZEN_3,
                       ZEN_4, ZEN_4_FILTERED, on_cores, uses)

pytestmark = pytest.mark.usefixtures("sampling")
HYBRIDS = [ALDER_LAKE, BIG_LITTLE]
# The instructions a cycle of the stand-ins' cores, and the codes of Intel's events.
BIG_IPC, SMALL_IPC = 2, 1.25
LOADS, STORES, ATOM_LOADS, ATOM_STORES, SKYLAKE_STORES = 0x1cd, 0x2cd, 0x5d0, 0x6d0, 0x82d0


def on(*stand_ins):
    return pytest.mark.parametrize("stand_in", stand_ins, ids=str)


@pytest.fixture(params=[True, False], ids=["root", "user"])
def root(request):
    require(machine.IS_ROOT or not request.param, "root")
    return request.param


@pytest.fixture
def as_root():
    require(machine.IS_ROOT, "root")


def chain(milliseconds=100):
    return [build("chain.c"), milliseconds]


def both_cores():
    """Three parts of its time in `hot` on a big core, and then one in `cool` on a small one."""
    steps = [[*on_cores("big"), *chain(240)], [*on_cores("small"), build("chain.c", "-DHOT=cool"), 80]]
    return ["sh", "-c", "; ".join(" ".join(map(str, step)) for step in steps)]


def assert_three_to_one(weights, own):
    margin = 0.06 + own.stolen_ns / own.total.cpu_ns
    assert weights["hot"] / (weights["hot"] + weights["cool"]) == pytest.approx(0.75, abs=margin)


def self_shares(table):
    """By function, from the one table of a report."""
    (event,) = [event for event in table["events"] if "cycles" in event["event"]]
    return {row["symbol"]: row["self"] for row in event["rows"]}


def samplers():
    return [use for use in uses() if use.samples]


def stat(stand_in, *words, before=(), root=machine.IS_ROOT):
    """The counts, by their names without a user's modifier; and all that was printed."""
    text = ferv("stat", "-j", *words, prefix=[*before, *stand_in.prefix(root)]).stderr
    return {re.sub(r"(:|(?<=/))u$", "", name): value for name, value in counts(text).items()}, text


def leaves(weighted_stacks):
    found = {"hot": 0, "cool": 0}
    for leaf, weight in weighted_stacks:
        found[leaf] = found.get(leaf, 0) + weight
    return found


def export(name, *options):
    return ferv("export", "-f", "--format", name, *options).stdout


def exported_weights():
    """What each export that has a plain structure gives to each function."""
    lines = (line.rsplit(" ", 1) for line in export("folded").splitlines())
    yield leaves((stack.rsplit(";", 1)[-1], int(weight)) for stack, weight in lines)
    boxes = xml.etree.ElementTree.fromstring(export("svg")).iterfind("{*}g")
    yield leaves((box[0].text.split()[0], float(box[1].get("width"))) for box in boxes)
    scope = json.loads(export("speedscope"))
    yield leaves((scope["shared"]["frames"][stack[-1]]["name"], weight) for profile in scope["profiles"]
                 for stack, weight in zip(profile["samples"], profile["weights"]))
    export("pprof", "-o", "profile.pb.gz")
    rows = re.findall(r"^ *\S+ +([\d.]+)% .* (\S+)$", pprof("-top", "profile.pb.gz"), re.M)
    yield leaves((name, float(share)) for share, name in rows)


@on(*ALL)
def test_run_and_every_export(stand_in, root, own):
    said = ferv("run", "--", *both_cores(), prefix=stand_in.prefix(root)).stderr
    assert re.search(r"\d samples of cycles(:u)?,", said) and not re.search("cannot|in place of|counter", said), said
    hottest = [row for row in report("--summary")["functions"] if row["dso"] == "chain"][:2]
    assert [[row["symbol"], *row["callers"]] for row in hottest] == [CHAIN, ["cool", *CHAIN[1:]]]
    used = samplers()
    assert used and all(use.share == 1 and not use.precise for use in used)
    assert_three_to_one(self_shares(report("--no-children")), own)
    if stand_in.is_hybrid:
        by_pmu = {row["pmu"]: row["self"] for row in rows("--no-children", "--sort", "pmu")}
        big, small = stand_in.pmus
        assert_three_to_one({"hot": by_pmu[big.name], "cool": by_pmu[small.name]}, own)
    for weights in exported_weights():
        assert_three_to_one(weights, own)
    # Other tests have these read by their consumers. Here it matters that no kind of core is left out.
    for text in map(export, ["firefox", "html"]):
        assert '"hot"' in text and '"cool"' in text


@on(*ALL)
def test_record_with_stacks(stand_in, root):
    ferv("record", "-g", "--", *both_cores(), prefix=stand_in.prefix(root))
    found = samples()
    assert_whole(within(found, "hot"), CHAIN)
    assert_whole(within(found, "cool"), ["cool", *CHAIN[1:]])
    assert {(use.model, use.precise) for use in samplers()} == {
        (pmu.model, 0) for pmu in stand_in.pmus if pmu.model not in ("ibs", "uncore", "msr")}


@on(*ALL)
def test_stat(stand_in, root, own):
    found, text = stat(stand_in, "--", *both_cores(), root=root)
    assert "<not" not in text and "warning" not in text
    assert found["cycles"] == pytest.approx(found["task-clock"] * 1e6, rel=0.01)
    assert found["cycles"] >= 0.99 * own.total.cpu_ns
    assert found["branch-misses"] / found["branches"] == pytest.approx(0.02, rel=0.01)
    assert found["cache-misses"] / found["cache-references"] == pytest.approx(0.05, rel=0.01)
    ipc = found["instructions"] / found["cycles"]
    assert SMALL_IPC + 0.2 < ipc < BIG_IPC - 0.05 if stand_in.is_hybrid else ipc == pytest.approx(BIG_IPC, rel=0.01)
    top_down = [json.loads(line) for line in text.splitlines() if "topdown-retiring" in line]
    assert [float(row["metric-value"]) for row in top_down] == pytest.approx(
        [40] * {ALDER_LAKE: 2, SAPPHIRE_RAPIDS: 1}.get(stand_in, 0), abs=0.5)


@on(*ALL)
def test_top(stand_in, root):
    words = stand_in.prefix(root)
    user = words[:words.index("env")]
    with started(*user, *on_cores("big"), *chain(FOREVER)) as target:
        wait_for_exec(target, build("chain.c"))
        with started(*words, ferv_path(), "top", "-g", "--json", "-p", target.pid, "-d", 0.1) as top:
            table = next(table for table in map(json.loads, top.stdout)
                         if sum(event["samples"] for event in table["events"]) >= 30)
            top.send_signal(signal.SIGINT)
            top.communicate()
    shares = self_shares(table)
    assert max(shares, key=shares.get) == "hot"
    assert {use.precise for use in samplers()} == {0}


NO_PEBS, IBS_AS_USER, IBS_ON_TASKS = "Intel's PEBS or AMD's IBS", "paranoid=1", "Add -a"
# For root and for a user: the codes that are sampled, or else the words that explain the fallback.
MEMORY_EVENTS = {
    ALDER_LAKE: [{LOADS, STORES, ATOM_LOADS, ATOM_STORES}] * 2, SKYLAKE: [{LOADS, SKYLAKE_STORES}] * 2,
    SAPPHIRE_RAPIDS: [{LOADS, STORES}] * 2, ZEN_3: [IBS_ON_TASKS, IBS_AS_USER], ZEN_4: [{0x76}, IBS_AS_USER],
    BIG_LITTLE: [NO_PEBS] * 2, CLOUD_VM: [NO_PEBS] * 2, LINUX_4_18: [{LOADS, SKYLAKE_STORES}] * 2,
    ZEN_4_FILTERED: [{0x76}] * 2}


@on(*MEMORY_EVENTS)
def test_mem_record(stand_in, root):
    said = ferv("mem", "record", "--", *chain(50), prefix=stand_in.prefix(root)).stderr
    expected, used = MEMORY_EVENTS[stand_in][not root], samplers()
    tables = json.loads(ferv("mem", "report", "-f", "--json").stdout)["events"]
    if isinstance(expected, str):
        assert expected in said and "page faults" in said and not used
        assert "[stack]" in [row["dso_daddr"] for row in tables[0]["data"]]
    else:
        assert "cannot" not in said and "page faults" not in said
        assert {use.code for use in used if use.precise or use.model == "ibs"} == expected
        assert all(use.share == 1 for use in used)
        assert max(tables, key=lambda table: table["samples"])["functions"][0]["symbol"] == "hot"
        assert ";hot " in export("folded")


# For root and for a user: True, or words of the remedy.
PRECISION = {ZEN_3: [IBS_ON_TASKS, IBS_AS_USER], ZEN_4: [True, IBS_AS_USER], BIG_LITTLE: ["Without them"] * 2,
             CLOUD_VM: ["Without them"] * 2}


@on(*ALL)
def test_doctor(stand_in, root):
    text = ferv("doctor", "--json", prefix=stand_in.prefix(root)).stdout
    checks = {check["check"]: check for check in json.loads(text)["checks"]}
    precision = PRECISION.get(stand_in, [True, True])[not root]
    assert checks["precise"]["works"] if precision is True else precision in checks["precise"]["remedy"]
    assert checks["memory"]["works"] == isinstance(MEMORY_EVENTS[stand_in][not root], set)
    assert checks["counters"]["works"] and stand_in.pmus[0].name in checks["counters"]["detail"]
    assert ("NMI watchdog" in checks["counters"]["detail"]) == stand_in.watchdog
    assert checks["branches"]["works"] == (stand_in not in [ZEN_3, BIG_LITTLE, CLOUD_VM])
    assert ("not for --call-graph lbr" in text) == (stand_in is ZEN_4)
    assert checks["system"]["works"] == root
    if stand_in is LINUX_4_18:
        assert "PERFMON" not in text and "CAP_SYS_ADMIN" in text


@pytest.mark.parametrize("stand_in, model, precise", [
    (SKYLAKE, "skylake", 3), (ZEN_3, "zen3", 0), (ZEN_4, "ibs", 2), (CLOUD_VM, "guest", 0)], ids=str)
def test_with_no_stacks_the_default_is_as_precise_as_can_be(stand_in, model, precise, as_root):
    said = ferv("record", *chain(30), prefix=stand_in.prefix()).stderr
    assert len(said.splitlines()) == 1 and ferv("evlist").stdout == "cycles:P\n"
    assert {(use.model, use.precise) for use in samplers()} == {(model, precise)}


@pytest.mark.parametrize("kind", ["fp", "lbr"])
def test_no_kind_of_stack_is_precise(kind):
    ferv("record", "--call-graph", kind, "true", prefix=SKYLAKE.prefix())
    assert {use.precise for use in samplers()} == {0}


@pytest.mark.parametrize("words, model", [(["mem", "record"], "ibs"), (["record"], "ibs"), (["record", "-g"], "zen3")])
def test_ibs_on_whole_cpus(words, model):
    said = ferv(*words, "-a", "--", *chain(), prefix=ZEN_3.prefix(whole_system=True)).stderr
    assert not re.search("page faults|counters", said) and {use.model for use in samplers()} == {model}
    assert report("--no-children")["events"][0]["rows"][0]["symbol"] == "hot"


def test_ibs_is_refused_with_its_remedy(root):
    remedy = IBS_ON_TASKS if root else IBS_AS_USER
    assert remedy in ferv("record", "-e", "ibs_op//", "true", prefix=ZEN_3.prefix(root), status=1).stderr
    assert remedy in ferv("record", "-e", "cycles:p", "true", prefix=ZEN_3.prefix(root)).stderr
    assert {(use.model, use.precise) for use in samplers()} == {("zen3", 0)}


def test_ibs_takes_no_filter(as_root):
    said = ferv("record", "-e", "cycles:up", "true", prefix=ZEN_4.prefix()).stderr
    assert "using cycles:u in place of cycles:up" in said and "no other modifier" in said


@pytest.mark.parametrize("stand_in, option, refusal", [
    (SKYLAKE, "-b", None), (ALDER_LAKE, "--call-graph=lbr", None), (ZEN_4, "-b", None),
    (ZEN_4, "--call-graph=lbr", "Only Intel's LBR"), (ZEN_3, "-b", "no branch records"),
    (BIG_LITTLE, "-b", "no branch records"), (CLOUD_VM, "--call-graph=lbr", "no branch records")], ids=str)
def test_branch_records(stand_in, option, refusal):
    said = ferv("record", option, "--", *chain(50), prefix=stand_in.prefix(), status=1 if refusal else 0).stderr
    if refusal:
        assert refusal in said
    else:
        assert "BRANCH_STACK" in ferv("evlist", "-v").stdout and "hot" in ferv("script", "-F", "ip,sym").stdout
        assert "ibs" not in {use.model for use in samplers()}


def test_old_ibs_is_not_asked_for_branches():
    """Linux 6.1 would accept it, and give none."""
    said = ferv("record", "-a", "-b", "true", prefix=ZEN_3.prefix(whole_system=True), status=1).stderr
    assert "no branch records" in said


@on(SKYLAKE, CLOUD_VM)
def test_the_counters_of_run_give_way_to_its_sampler(stand_in):
    ferv("run", *chain(30), prefix=stand_in.prefix())
    used = uses()
    assert {use.share for use in used if use.samples} == {1}
    assert len(counted := [use.share for use in used if not use.samples]) == 5 and 0 < min(counted) < 1


def test_run_counts_nothing_beside_several_samplers():
    ferv("run", "-e", "cycles,branches,branch-misses,cache-misses", *chain(30), prefix=SKYLAKE.prefix())
    assert {(use.samples, use.share) for use in uses()} == {(1, 1)}


@pytest.mark.parametrize("stand_in, events, target, percent", [
    (SKYLAKE, "cycles,branches,branch-misses,cache-misses,cache-references,bus-cycles,r1a,r1b", [], 50),
    (CLOUD_VM, "cycles,branches,cache-misses,branch-misses", ["-a"], 50), (ONE_COUNTER, "cycles", [], 0),
    (ALDER_LAKE, "cycles,instructions", [], 100), (SKYLAKE, "{cycles,instructions}:S", [], 100),
    (ONE_COUNTER, "cycles:D", ["-a"], 0)],
    ids=["too many", "whole CPUs", "none free", "hybrid", "children not followed", "pinned on whole CPUs"])
def test_a_sampler_that_takes_turns_says_so(stand_in, events, target, percent):
    """The pinned sampler of `run`, with no counter free, is in the kernel's error state."""
    said = ferv("run", "-e", events, *target, "--", *both_cores(),
                prefix=stand_in.prefix(whole_system=bool(target))).stderr
    assert {use.share for use in samplers()} == {percent / 100}
    for text in [" ".join(said.split()), " ".join(report()["warnings"])]:
        stated = re.search(r"sampled for only (\d+)% of the time", text)
        assert (int(stated[1]) if stated else 100) == pytest.approx(percent, abs=2)


def test_a_group_that_the_watchdog_keeps_out():
    group = "{cycles,branches,branch-misses,cache-misses,cache-references}"
    found, text = stat(SKYLAKE, "-e", group, *chain(30))
    assert set(found.values()) == {"<not counted>"} and "kernel.nmi_watchdog=0" in text
    assert "kernel.nmi_watchdog=0" in ferv("record", "-e", group, "true", prefix=SKYLAKE.prefix()).stderr
    found, text = stat(SKYLAKE, "-e", group + ":W", *chain(30))
    assert found["cache-references"] == pytest.approx(0.02 * found["cycles"], rel=0.01) and "watchdog" not in text


@on(*ALL)
def test_detailed_counts_all_get_turns(stand_in):
    found, _ = stat(stand_in, "-ddd", "--", *both_cores())
    assert "<not counted>" not in found.values()
    for name, rate in {"L1-dcache-loads": 0.02, "dTLB-load-misses": 0.001, "iTLB-load-misses": 0.001}.items():
        assert found[name] == pytest.approx(rate * found["cycles"], rel=0.02)


@pytest.mark.parametrize("names", ["topdown-retiring,topdown-heavy-ops", "topdown-retiring,topdown-heavy-ops,slots",
                                   "{slots,topdown-retiring,topdown-heavy-ops}"])
@on(SAPPHIRE_RAPIDS, ALDER_LAKE)
def test_top_down_metrics_get_their_leader(stand_in, names):
    found, text = stat(stand_in, "-e", names, *chain(30), before=on_cores("big"))
    assert found["topdown-retiring"] == pytest.approx(0.4 * found["slots"], rel=0.01) and found["topdown-heavy-ops"] > 0
    assert text.count('"slots') == 1


def test_a_top_down_metric_cannot_be_sampled():
    said = ferv("record", "-e", "topdown-retiring", "true", prefix=SAPPHIRE_RAPIDS.prefix(), status=1).stderr
    assert "only be counted" in said


def test_two_most_precise_events_do_not_take_turns():
    ferv("record", "-e", "cycles:P,branch-misses:P", "true", prefix=SAPPHIRE_RAPIDS.prefix())
    assert {(use.precise, use.share) for use in samplers()} == {(3, 1), (2, 1)}


def test_uncore_boxes_are_added_up():
    text = ferv("stat", "-j", "-e", "imc/cas_count_read/", *chain(50),
                prefix=SAPPHIRE_RAPIDS.prefix(whole_system=True)).stderr
    assert list(counts(text)) == ["imc/cas_count_read/"] and len(uses()) == 2
    said = ferv("stat", "-e", "imc/cas_count_read/", "true", prefix=SAPPHIRE_RAPIDS.prefix(root=False), status=1).stderr
    assert "perf_event_paranoid=0" in said


@pytest.mark.parametrize("kind, ipc", [("big", BIG_IPC), ("small", SMALL_IPC)])
@on(*HYBRIDS)
def test_a_target_on_one_kind_of_core(stand_in, kind, ipc):
    found, _ = stat(stand_in, "-e", "task-clock,cycles,instructions", *chain(30), before=on_cores(kind))
    assert found["cycles"] == pytest.approx(found["task-clock"] * 1e6, rel=0.01)
    assert found["instructions"] == pytest.approx(ipc * found["cycles"], rel=0.01)
    ferv("record", "-g", *chain(), prefix=[*on_cores(kind), *stand_in.prefix()])
    (pmu,) = [pmu.name for pmu in stand_in.pmus if pmu.cpus == kind]
    assert {sample.event.split("/")[0] for sample in within(samples(), "hot")} == {pmu}


def test_an_event_that_one_kind_of_core_lacks():
    said = ferv("record", "-e", "L1-dcache-load-misses", "true", prefix=ALDER_LAKE.prefix()).stderr
    assert re.search("cpu_atom/.*this kind of core does not", said) and "nothing is sampled on" in said
    found, _ = stat(ALDER_LAKE, "-ddd", "--", *both_cores())
    assert found["L1-icache-loads"] == found["cpu_core/L1-icache-loads/"] == "<not supported>"
    # The time on the other cores is not made up for.
    assert 0 < found["cpu_atom/L1-icache-loads/"] < 0.02 * found["cycles"] / 2
    assert found["cpu_atom/L1-icache-loads/"] == pytest.approx(20 * found["cpu_atom/L1-icache-load-misses/"], rel=0.01)


@on_x86
@pytest.mark.parametrize("name", ["br_misp_retired.all_branches", "cpu_core/br_misp_retired.all_branches/"])
def test_a_vendor_name_stays_on_its_kind_of_core(name):
    said = ferv("record", "-e", name, "true", prefix=ALDER_LAKE.prefix()).stderr
    assert "nothing is sampled on" in said and {(use.model, use.code) for use in uses()} == {("golden-cove", 0xc5)}
    found, _ = stat(ALDER_LAKE, "-e", f"{name},cpu_core/cycles/", "--", *both_cores())
    assert found["cpu_core/br_misp_retired.all_branches/"] == pytest.approx(0.005 * found["cpu_core/cycles/"], rel=0.01)


def test_a_member_that_can_only_be_counted(as_root):
    assert "only be counted" in ferv("record", "-e", "msr/tsc/", "true", prefix=SKYLAKE.prefix(), status=1).stderr
    said = ferv("record", "-e", "{cycles,msr/tsc/}:S", *chain(30), prefix=SKYLAKE.prefix()).stderr
    assert "cannot sample" not in said and {(use.model, use.samples) for use in uses()} == {("skylake", 1), ("msr", 0)}


def test_old_linux_has_tracepoints_with_no_mount():
    need_mounts()
    need_tracepoints()
    hidden = ["unshare", "-m", "sh", "-c", 'umount -Rq /sys/kernel/tracing /sys/kernel/debug; exec "$@"', "sh"]
    text = ferv("stat", "-j", "-e", "sched:sched_process_exec", "sh", "-c", "/bin/true; cat /proc/$PPID/mounts",
                prefix=[*hidden, *LINUX_4_18.prefix()])
    assert counts(text.stderr)["sched:sched_process_exec"] >= 2 and "tracefs" not in text.stdout


@pytest.mark.parametrize("words, expected", [
    (["heap", "--", "sh", "-c", "ls"], "Allocated [1-9]"),
    (["trace", "-s", "--", "sleep", 0.01], "clock_nanosleep +1 "),
    (["lock", "record", "--", "sleep", 0.01], "recorded [1-9]")], ids=["heap", "trace", "lock"])
def test_old_linux_runs_the_other_sources(words, expected, root):
    result = ferv(*words, prefix=LINUX_4_18.prefix(root))
    assert re.search(expected, result.stdout + result.stderr)


@pytest.mark.parametrize("sampler", ["perf", "ptrace"])
def test_old_linux_shows_work_and_waits(sampler, root):
    ferv("run", "--sampler", sampler, "sh", "-c", f"{build('chain.c')} 100; sleep 0.2", prefix=LINUX_4_18.prefix(root))
    summary = report("--summary")
    assert summary["functions"][0]["symbol"] == "hot"
    assert sum(wait["seconds"] for wait in summary["waits"] if wait["kind"] == "sleep") >= 0.19


def test_old_linux_is_old():
    """The stand-in itself: what it runs gets ENOSYS from pidfd_open."""
    words = ["stat", "/usr/bin/python3", "-c", "import os; os.pidfd_open(os.getpid())"]
    assert "not implemented" in ferv(*words, prefix=LINUX_4_18.prefix(), status=1).stderr


def test_old_linux_has_build_ids_though_its_maps_have_none():
    ferv("record", *chain(30), prefix=LINUX_4_18.prefix())
    (build_id,) = re.findall(r"Build ID: (\w+)", run("readelf", "-n", build("chain.c")).stdout)
    assert f"{build_id} {build('chain.c')}" in ferv("buildid-list").stdout
