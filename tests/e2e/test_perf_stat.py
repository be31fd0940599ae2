"""ferv stat in the place of perf stat: its options, its layouts, its control channel and its files."""
import json
import os
import pathlib
import re
import signal

import pytest

from harness import (as_perf, as_user, build, counts, ferv, ferv_path, need, need_tracepoints, run, started,
                     wait_until)
from stand_ins import ALDER_LAKE, CPU_LIMIT, SAPPHIRE_RAPIDS, SKYLAKE, StandIn

pytestmark = pytest.mark.usefixtures("sampling")

EVENTS = ["-e", "task-clock,page-faults:u"]
CONTROL = ["--control", "fifo:ctl,ack"]
# The shell's `tell` sends a command and waits for its answer.
TELL = 'exec 7>ctl 8<ack; tell() { echo "$1" >&7; read -r _ <&8; }; '


def counted(*words):
    return [build("counted.c", "-no-pie"), *words]


def through_link(*words, prefix=(), **options):
    return run(*prefix, as_perf(), *words, **options)


def fields(text):
    return [line.split(",") for line in text.splitlines() if "," in line and not line.startswith("ferv: ")]


def objects(text):
    return [json.loads(line) for line in text.splitlines() if line.startswith("{")]


@pytest.fixture
def fifos():
    for name in ["ctl", "ack"]:
        os.mkfifo(name)
        os.chmod(name, 0o666)


def steered(script, *options, **more):
    return ferv("stat", *CONTROL, *options, "sh", "-c", TELL + script, *counted(), **more).stderr


@pytest.mark.parametrize("way", ["perf events", "ordinary user", "rusage"])
def test_only_the_enabled_regions_count(fifos, way):
    idle = '"$0" faults 5000; "$0" sleeps 100; '
    region = 'tell enable; "$0" faults 1000; "$0" sleeps 20; tell disable; '
    text = steered(idle + region + idle + region + idle, "-D", -1, "-j", "-e", "page-faults,cs",
                   *(["--sampler", "ptrace"] if way == "rusage" else []),
                   prefix=as_user() if way == "ordinary user" else ())
    assert re.findall(r"^Events (\w+)$", text, re.M) == ["disabled", *["enabled", "disabled"] * 2]
    faults, switches = counts(text).values()
    assert 2000 <= faults < 4000
    if way != "rusage":  # /proc has no switches of children that have ended
        assert 35 <= switches < 130


def test_elapsed_time_is_that_of_the_regions(fifos):
    script = "sleep 0.1; date +%s%N >a; tell enable; sleep 0.02; tell disable; date +%s%N >b; sleep 0.1"
    text = steered(script, "-D", -1, "-e", "duration_time", "--no-big-num")
    around = int(pathlib.Path("b").read_text()) - int(pathlib.Path("a").read_text())
    elapsed = float(re.search(r"([\d.]+) seconds time elapsed", text)[1])
    assert 0.02 <= elapsed <= around / 1e9 and "seconds user" not in text
    assert int(re.search(r"(\d+) ns +duration_time", text)[1]) == round(elapsed * 1e9)


def test_one_event_of_a_group_is_steered_alone(fifos):
    script = ('tell "enable minor-faults:u"; "$0" faults 3000; tell "enable page-faults:u"; tell "enable nothing"; '
              'tell "enable task-clock"; tell "disable minor-faults:u"; "$0" faults 1000; tell evlist; tell ping')
    text = steered(script, "-D", -1, "-j", "-e", "{page-faults:u,minor-faults:u},task-clock,major-faults:u")
    found = counts(text)
    assert 1000 <= found["page-faults:u"] < 2000 and 3000 <= found["minor-faults:u"] < 4000
    assert found["major-faults:u"] == "<not counted>"
    assert objects(text)[1]["metric-unit"] == ""  # the clock ran at another time
    assert "Event minor-faults:u disabled\n" in text and "no event is called 'nothing'" in text
    assert "\npage-faults:u\nminor-faults:u\ntask-clock\n" in text


def test_control_with_runs_and_intervals(fifos):
    script = '"$0" faults 3000; sleep 0.03; tell enable; "$0" faults 1000'
    options = ["-D", -1, "-j", "-e", "page-faults:u"]
    text = steered(script, *options, "-r", 2)
    assert text.count("Events disabled") == 2 and 1000 <= counts(text)["page-faults:u"] < 2000
    *intervals, total = [row["counter-value"] for row in objects(steered(script, *options, "-I", 10, "--summary"))]
    assert 1000 <= float(total) < 2000
    assert sum(float(value) for value in intervals if value != "<not counted>") == float(total)


def test_control_by_descriptors_that_the_command_inherits(fifos):
    script = 'printf disable >&8; head -c5 <&9; "$0" faults 5000; echo stop >&8; exec sleep 100'
    result = run("sh", "-c", 'exec "$@" 8<>ctl 9<>ack', "sh", ferv_path(), "stat", "--control", "fd:8,9", "-j",
                 "-e", "page-faults:u", "sh", "-c", script, *counted())
    assert result.stdout == "ack\n\0" and 0 < counts(result.stderr)["page-faults:u"] < 3000


def test_never_enabled(fifos):
    text = ferv("stat", "-D", -1, *CONTROL, "-j", "-I", 1000, *EVENTS, "true").stderr
    assert set(counts(text).values()) == {"<not counted>"} and "nothing was counted" in text


@pytest.mark.parametrize("words, status, said", [
    (["--control", "fifo:missing"], 1, "mkfifo"), (["--control", "fd:99"], 1, "descriptor 99 is not open"),
    (["--control", "ctl"], 2, "fifo:CTL"), (["--log-fd", 99], 1, "descriptor 99 is not open"),
    (["--table"], 2, "needs -r"), (["--per-core"], 2, "need -a"), (["-M", "Bogus"], 2, "IPC, CPI"),
    (["--all-user", "--all-kernel"], 2, "combined"), (["--pre", "exit 3"], 1, "status 3"), (["-T"], 2, "lacks"),
    (["record", "-r", 2], 2, "cannot take -r"), (["--td-level", 2], 2, "only that level"),
    (["-e", "cs", "-G", "a,b"], 2, "more cgroups than")], ids=str)
def test_refusals_run_nothing(words, status, said):
    assert said in ferv("stat", *words, "touch", "ran", status=status).stderr
    assert not os.path.exists("ran") and not os.path.exists("perf.data")


def shape(text):
    return re.sub(r"#+$", "#", re.sub(r" *[-+]?\d+(\.\d+)?", "0", re.sub(r"[KMG]?/sec *", "/sec", text)), flags=re.M)


@pytest.mark.parametrize("is_new, options", [
    (False, EVENTS), (False, [*EVENTS, "-j"]), (False, [*EVENTS, "-o", "/dev/stdout"]),
    (False, [*EVENTS, "--log-fd", 1, "-x;"]), (False, ["--quiet"]), (True, ["-n"]), (True, ["-n", "--table", "-r", 3]),
    (True, [*EVENTS, "-I", 5000, "--summary"]), (True, [*EVENTS, "-I", 5000, "--summary", "-x,"]),
    (True, [*EVENTS, "-I", 5000, "--summary", "-x,", "--no-csv-summary"])], ids=str)
def test_layout_is_perfs(is_new, options):
    need("perf")
    words = ["stat", *options, "sleep", 0.01]
    environment = {**os.environ, "LC_ALL": "C"}
    ours, theirs = (ferv if is_new else through_link)(*words, env=environment), run("perf", *words, env=environment)
    if "--table" in options:  # the decimals, and so the indent, follow from the spread
        ours.stderr, theirs.stderr = (re.sub(r"^ +", "", each.stderr, flags=re.M) for each in [ours, theirs])
    assert (shape(ours.stdout), shape(ours.stderr)) == (shape(theirs.stdout), shape(theirs.stderr))


def test_as_perf_an_ordinary_user_gets_only_fields():
    text = through_link("stat", "-x,", "-e", "page-faults", "true", prefix=as_user()).stderr
    assert re.fullmatch(r"\d+,,page-faults:u,\d+,100.00,,\n", text)


def test_as_perf_an_ordinary_users_events_have_perfs_names():
    need("perf")
    words = ["stat", "-x,", "-e", "task-clock,cs,migrations,faults,cpu-clock:u,{minor-faults,major-faults}:u", "true"]
    ours, theirs = ([row[2] for row in fields(run(*as_user(), tool, *words).stderr)] for tool in [as_perf(), "perf"])
    assert ours == theirs and len(ours) == 7


def test_as_perf_there_are_no_rows_that_perf_lacks():
    def names(*options):
        text = through_link("stat", "-x,", *options, "true", prefix=ALDER_LAKE.prefix()).stderr
        return [re.sub(":?u$", "", row[2]) for row in fields(text)]
    assert [name for name in names() if re.search("cycles|cache", name)] == ["cpu_atom/cycles/", "cpu_core/cycles/"]
    assert names("--hybrid-merge", "-e", "cycles") == ["cycles"]


def test_as_perf_a_process_comes_before_the_whole_system():
    with started("cat") as target:
        text = through_link("stat", "-C", 0, "-p", target.pid, *EVENTS, "true").stderr
    assert "-C is left out" in text and f"process id '{target.pid}'" in text


def test_as_perf_the_counts_go_down_a_pipeline():
    text = run("sh", "-c", '"$0" stat record -e faults:u true | "$0" stat report -x,', as_perf()).stderr
    assert [row[2] for row in fields(text)] == ["faults:u"] and not os.path.exists("perf.data")


def test_hooks_surround_each_run_and_are_not_counted():
    text = ferv("stat", "-j", "-r2", "-e", "page-faults:u", "--pre", f"{counted()[0]} faults 3000; echo pre >>order",
                "--post", "echo post >>order; false", "sh", "-c", "echo run >>order").stderr
    assert pathlib.Path("order").read_text().split() == ["pre", "run", "post"] * 2
    assert counts(text)["page-faults:u"] < 1000 and "--post" in text


def test_every_run_and_hook_has_the_original_limit_on_files():
    result = ferv("stat", "-r2", "--post", "ulimit -n", "sh", "-c", "ulimit -n",
                  prefix=["sh", "-c", 'ulimit -Sn 500; exec "$@"', "sh"])
    assert result.stdout.split() == ["500"] * 4


def test_runs_without_end():
    with started(ferv_path(), "stat", "-r0", "-x,", "-o", "counts", "-e", "cs", "sleep", 0.01) as counter:
        wait_until(lambda: os.path.exists("counts") and len(fields(pathlib.Path("counts").read_text())) >= 3)
        counter.send_signal(signal.SIGINT)
        assert counter.wait(30) in (0, 130, -signal.SIGINT)


def test_levels_and_raw_counts():
    text = ferv("stat", "--all-user", "-v", "-j", "-e", "page-faults,page-faults:k", *counted("faults", 1000)).stderr
    found = counts(text)
    assert found["page-faults"] == found["page-faults:k"] >= 1000
    assert re.search(rf"^page-faults: {found['page-faults']:.0f} \d+ \d+$", text, re.M)


def test_filter_and_kernel_only():
    need_tracepoints()
    words = ["dd", "if=/dev/zero", "of=/dev/null", "bs=7", "count=5"]
    text = ferv("stat", "-j", "-e", "syscalls:sys_enter_write", "--filter", "count == 7", *words).stderr
    assert counts(text) == {"syscalls:sys_enter_write": 5}
    text = ferv("stat", "--all-kernel", "-j", "-e", "page-faults", *counted("faults", 1000)).stderr
    assert counts(text)["page-faults"] < 100


def on(machine, *options, whole_system=False):
    return ferv("stat", *options, *counted("loop", 5000000), prefix=machine.prefix(whole_system=whole_system)).stderr


def test_named_metrics():
    rows = objects(on(SKYLAKE, "-j", "-M", "ipc,Pipeline,page_faults_per_second"))
    assert [row["event"].split(":")[0] for row in rows] == ["instructions", "cycles", "task-clock", "page-faults"]
    instructions, cycles, clock, faults = (float(row["counter-value"]) for row in rows)
    found = {row["metric-unit"]: row["metric-value"] for row in rows}
    assert found["IPC"] == pytest.approx(instructions / cycles) and found["CPI"] == pytest.approx(cycles / instructions)
    assert found["page_faults_per_second"] == pytest.approx(1000 * faults / clock, rel=1e-4)


def test_top_down_and_metrics_alone():
    assert fields(on(SAPPHIRE_RAPIDS, "--topdown", "-x,")) == [
        ["Retiring", "Bad Speculation", "Frontend Bound", "Backend Bound", ""], ["40.0", "10.0", "20.0", "30.0", ""]]
    assert re.search(r"topdown-fe-bound\S* +# +20.0 %  tma_frontend_bound", on(SAPPHIRE_RAPIDS, "-M", "TopdownL1"))
    [row] = objects(on(SKYLAKE, "--metric-only", "-j", "-e", "instructions,cycles,cs"))
    assert list(row) == ["insn per cycle", "GHz"] and row["insn per cycle"] == "2.00"


def with_slot_events(name, sharing):
    """Each has the code of an event that the stand-in counts at a known rate, and a scale that makes it slots."""
    slots = {"total-slots": ("event=0x3c", 4), "slots-issued": ("event=0xc0", 1), "slots-retired": ("event=0xc0", 0.8),
             "fetch-bubbles": ("event=0xc4", 4), "recovery-bubbles": ("event=0xc4", 0.8)}
    cpu = SKYLAKE.pmus[0]
    events = {**cpu.events, **{f"topdown-{event}": terms + sharing for event, (terms, _) in slots.items()},
              **{f"topdown-{event}.scale": scale for event, (_, scale) in slots.items()}}
    return StandIn(name, SKYLAKE.linux, [cpu._replace(events=events, formats={**cpu.formats, "any": "config:21"})],
                   watchdog=False)


def test_top_down_before_ice_lake():
    [row] = objects(on(with_slot_events("one-thread", ""), "--topdown", "-j"))
    assert row == {"tma_retiring": "40.0", "tma_bad_speculation": "15.0", "tma_frontend_bound": "25.0",
                   "tma_backend_bound": "20.0"}
    assert "only for whole cores" in on(with_slot_events("two-threads", ",any=1"), "--topdown")


@pytest.mark.parametrize("option, event", [("--topdown", "topdown-retiring"), ("-MIPC", "cycles")])
def test_missing_metrics_still_run_the_command(option, event):
    result = ferv("stat", "--sampler", "ptrace", option, "sh", "-c", "exit 4", status=4)
    assert re.search(rf"<not supported> +{event}", result.stderr)
    assert re.search(r"there (is|are) no .*, as ", result.stderr)


def test_parts_and_scaling():
    def names(*options):
        return [row["event"].rstrip("u") for row in objects(on(ALDER_LAKE, "-j", "-e", "cycles", *options))]
    assert names("--no-merge") == ["cpu_atom/cycles/", "cpu_core/cycles/"]
    assert names("--cputype", "atom") == ["cpu_atom/cycles/"]
    cycles = objects(on(SKYLAKE, "-j", "-ddd", "--no-scale"))[4]
    assert cycles["pcnt-running"] < 90
    assert float(cycles["counter-value"]) == pytest.approx(cycles["event-runtime"], rel=0.05)  # at 1 GHz


def two_sockets():
    """A Skylake whose odd CPUs are in the first socket, each as a core of its own."""
    machine = StandIn("two-sockets", SKYLAKE.linux, SKYLAKE.pmus)
    for cpu in range(CPU_LIMIT):
        folder = machine.sysfs / f"devices/system/cpu/cpu{cpu}"
        for name in ["topology", f"node{cpu % 2}"]:
            (folder / name).mkdir(parents=True, exist_ok=True)
        for name, value in {"physical_package_id": 1 - cpu % 2, "core_id": cpu // 2, "die_id": -1}.items():
            (folder / "topology" / name).write_text(f"{value}\n")
    return machine


def report_of_both(*options):
    need("perf")
    layout = [word for word in options if word in ("-x,", "-j")]
    words = ["stat", *layout, "report", "-i", "perf.data", *(word for word in options if word not in layout)]
    ours, theirs = (run(tool, *words, env={**os.environ, "LC_ALL": "C"}).stderr for tool in [ferv_path(), "perf"])
    assert ours == theirs
    return ours


def test_sums_by_topology_live_and_from_the_file():
    live = on(two_sockets(), "record", "-a", "--per-socket", "-x,", "-e", "cycles", whole_system=True)
    assert [row[:5] for row in fields(report_of_both("-x,"))] == [row[:5] for row in fields(live)]
    by_cpu = {int(row[0][3:]): int(row[1]) for row in fields(report_of_both("-x,", "-A"))}
    sockets = [[count for cpu, count in by_cpu.items() if cpu % 2 != socket] for socket in range(2)]
    assert [row[:3] for row in fields(live)] == [
        [f"S{socket}", str(len(own)), str(sum(own))] for socket, own in enumerate(sockets) if own]
    assert "\nS1-D0-C0 " in report_of_both("--per-core") and "\nS1-D0 " in report_of_both("--per-die")
    assert fields(report_of_both("-x,", "--per-node"))[0][:3] == ["N0", str(len(sockets[1])), str(sum(sockets[1]))]


def test_switches_of_whole_cpus_are_counted_once():
    found = counts(ferv("stat", "-a", "-j", "-e", "cs,cs:u", *counted("sleeps", 100),
                        prefix=SKYLAKE.prefix(whole_system=True)).stderr)
    assert found["cs"] > 50 and found["cs:u"] == pytest.approx(found["cs"], rel=0.25)


@pytest.mark.parametrize("writer", ["ferv", "perf"])
def test_each_tool_reads_the_others_file(writer):
    need("perf")
    tool = ferv_path() if writer == "ferv" else "perf"
    live = run(tool, "stat", "-x,", "record", "-o", "perf.data", *EVENTS, *counted("faults", 1000)).stderr
    assert [row[:5] for row in fields(report_of_both("-x,"))] == [row[:5] for row in fields(live)]
    assert "page-faults:u" in report_of_both() and counts(report_of_both("-j"))["page-faults:u"] >= 1000
    assert "does not have" in ferv("stat", "report", "--per-core", status=2).stderr
    live = run(tool, "stat", "-x,", "record", "-o", "perf.data", "-I", 10, "-e", "page-faults:u",
               *counted("sleeps", 150)).stderr
    assert len(fields(live)) > 1
    assert [row[0] for row in fields(report_of_both("-x,"))] == [row[0] for row in fields(live)]


def test_a_file_of_a_hybrid_cpu_is_not_scaled_for_time_on_other_cores():
    live = on(ALDER_LAKE, "record", "-x,", "--no-merge", "-e", "cycles,instructions")
    again = fields(ferv("stat", "report", "-x,").stderr)
    assert [row[2] for row in again] == [row[2] for row in fields(live)]
    assert [int(row[0]) for row in again] == pytest.approx([int(row[0]) for row in fields(live)], rel=0.02)


def test_pipes_threads_and_damage():
    written = ferv("stat", "record", "-o", "-", *EVENTS, "echo", "hello", text=False)
    assert written.stderr == b"hello\n"
    assert b"page-faults:u" in ferv("stat", "report", "-i", "-", input=written.stdout, text=False).stderr
    for length in range(0, len(written.stdout), 211):
        assert ferv("stat", "report", "-i", "-", input=written.stdout[:length], text=False, status=1).stderr
    with started("cat") as target:
        ferv("stat", "record", "--per-thread", "-p", target.pid, *EVENTS, "true")
    assert f"cat-{target.pid}," in ferv("stat", "report", "-x,").stderr


def test_a_program_may_be_called_report():
    pathlib.Path("report").write_text("#!/bin/sh\necho mine\n")
    os.chmod("report", 0o755)
    environment = {**os.environ, "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    for words in [["--"], ["-x,"]]:
        assert ferv("stat", *words, "report", env=environment).stdout == "mine\n"
