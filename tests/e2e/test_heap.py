"""`ferv heap`."""
import json
import pathlib

import pytest

from harness import as_user, build, ferv, need, report, run, samples


def heap(*command, **options):
    return json.loads(ferv("heap", "--json", "--", *command, **options).stdout)


def site(found, symbol, column):
    return sum(row[column] for row in found["sites"] if row["symbol"] == symbol)


@pytest.mark.parametrize("who", [list, as_user], ids=["self", "user"])
@pytest.mark.parametrize("threads, rounds", [(0, 3), (3, 10000)])
def test_totals_are_the_truth(who, threads, rounds):
    found = heap(build("allocs.c", "-g"), threads, rounds, prefix=who())
    rounds *= threads + 1
    assert found["bytes"] == pytest.approx(rounds * 7200 + 5e7, rel=0.05)
    assert found["count"] == pytest.approx(rounds * 101 + 200010, rel=0.05)
    assert found["peak_bytes"] == pytest.approx(4e7, rel=0.05) == site(found, "hoarder", "peak_bytes")
    assert site(found, "leak", "exit_bytes") == 1e7 == pytest.approx(found["exit_bytes"], rel=0.05)
    assert site(found, "tiny", "count") == pytest.approx(rounds * 100, rel=0.08)
    assert site(found, "medium", "bytes") == pytest.approx(rounds * 4800, rel=0.08)
    assert max(found["history"]) == found["peak_bytes"]
    assert found["stacks"]["cut"] == 0


def test_every_view_reads_the_file():
    text = ferv("heap", build("allocs.c", "-g"), 0, 100).stdout
    assert "Live bytes over time" in text and "hoarder" in text
    tops = {event["event"]: event["rows"][0]["symbol"] for event in report()["events"]}
    assert tops == {"alloc-bytes": "hoarder", "alloc-count": "hoarder", "live-at-peak": "hoarder",
                    "live-at-exit": "leak"}
    assert {tuple(s.user[:2] + s.user[-1:]) for s in samples() if s.user[0] == "leak"} == {("leak", "main", "_start")}
    assert "malloc(HOARD_SIZE)" in ferv("annotate", "hoarder").stdout
    need("perf")
    assert "hoarder" in run("perf", "report", "-f", "--stdio").stdout


def test_new_is_charged_to_its_caller():
    pathlib.Path("new.cc").write_text("char *volatile kept; int main() { kept = new char[5000000]; }")
    run("g++", "-O2", "new.cc", "-o", "new")
    assert heap("./new")["sites"][0]["symbol"] == "main"


def test_programs_that_replace_themselves_and_libraries_that_go():
    for name in "ab":
        pathlib.Path(f"{name}.c").write_text(f"#include <stdlib.h>\nvoid *volatile kept;\n"
                                             f"void in_{name}(void) {{ kept = malloc(3000000); }}")
        run("gcc", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so")
    script = ("import ctypes, _ctypes, os\n"
              "for name in 'ab':\n"
              "    library = ctypes.CDLL(f'./{name}.so'); library['in_' + name](); _ctypes.dlclose(library._handle)\n"
              "os.execvp('ls', ['ls'])")
    found = heap("/usr/bin/python3", "-c", script)
    assert site(found, "<module>", "exit_bytes") >= 6000000
    kept = samples("-e", "live-at-exit")
    assert [sum(s.period for s in kept if s.user[:1] == [name]) for name in ["in_a", "in_b"]] == [3000000] * 2


def test_the_command_keeps_its_status_and_output():
    assert ferv("heap", "sh", "-c", "echo hello; exit 7", status=7).stdout.startswith("hello\n")


@pytest.mark.parametrize("then", ["closefrom(3)", "if (fork()) return wait(0) < 0 || wait(0) < 0"])
def test_earlier_frees_count_before_a_new_connection_is_heard(then):
    """ferv is held up, so that thousands of frees are still unread when the next block is allocated."""
    pathlib.Path("late.c").write_text("""
        #include <signal.h>
        #include <stdlib.h>
        #include <sys/wait.h>
        #include <unistd.h>
        void *volatile blocks[200000];
        int main(void) {
            int ferv = getppid();
            for (int i = 0; i < 200000; i++) blocks[i] = malloc(200);
            kill(ferv, SIGSTOP);
            if (!fork()) usleep(200000), _exit(kill(ferv, SIGCONT));
            for (int i = 0; i < 200000; i++) free(blocks[i]);
            THEN;
            blocks[0] = malloc(39000000);
        }""".replace("THEN", then))
    run("gcc", "-O1", "late.c", "-o", "late")
    assert heap("./late")["peak_bytes"] == pytest.approx(4e7, rel=0.05)
