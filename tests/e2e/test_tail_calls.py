"""A function that has jumped to another is put back where the code proves it, and nowhere else."""
import pytest

from harness import assert_whole, build, ferv, need, report, run, stacks_of, within

pytestmark = pytest.mark.usefixtures("sampling")


def hops(*flags, compiler="gcc"):
    library = build("hops.c", "-shared", "-fPIC", "-DLIBRARY", *flags, compiler=compiler)
    return build("hops.c", library, *flags, compiler=compiler)


@pytest.mark.parametrize("mode, path, restored", [
    ("chain", ["third", "second", "first"], 3),
    ("pointer", ["by_pointer"], 1),
    ("either", ["either"], 1),
    ("library", ["in_library"], 1),
    ("ifunc", ["variant"], 0)])
@pytest.mark.parametrize("compiler, flags", [("gcc", ("-fno-plt",)), ("clang", ())], ids=["gcc, no PLT", "clang"])
def test_what_is_restored(mode, path, restored, compiler, flags):
    found = within(stacks_of(hops(*flags, compiler=compiler), mode), "hot")
    assert_whole(found, ["hot", *path, "main"])
    for sample in found:
        assert [frame.symbol for frame in sample.frames if frame.dso.endswith(" [tail call]")] == path[:restored]


def test_a_cold_part_is_no_call():
    found = [s for s in stacks_of(hops(), "cold") if s.user and s.user[0].startswith("parted")]
    assert len(found) > 30 and {sample.user[1] for sample in found} == {"main"}


def test_a_restored_function_is_marked_and_stays_one():
    stacks_of(hops(), "chain")
    rows = [row for row in report("--children", "-g")["events"][0]["rows"] if row["symbol"] in ("hot", "second")]
    assert sorted(row["symbol"] for row in rows) == ["hot", "second"] and all(row["children"] > 80 for row in rows)
    graph = next(row["call_graph"] for row in rows if row["symbol"] == "hot")
    assert {node["symbol"] for node in graph if node.get("tail_call")} == {"first", "second", "third"}
    assert "second (tail call)" in ferv("report", "--stdio", "-g").stdout
    assert ";main;first;second;third;hot " in ferv("export").stdout


def test_perf_reads_past_the_marks():
    need("perf")
    stacks_of(hops(), "chain")
    assert "hot third second first main" in " ".join(run("perf", "script", "-F", "ip,sym").stdout.split()[1::2])
