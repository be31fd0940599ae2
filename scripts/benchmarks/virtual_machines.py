"""Java and node on real programs, beside their own profilers; and how soon ferv has a JVM's first sample."""
import collections
import json
import pathlib
import re
import statistics
import subprocess
import time
from typing import Iterator

from benchmarks.measure import FERV, PROGRAMS, ROOT, Measurement, Row, install, run, started

HOTTEST = 10
NEAR = 25  # a flat profile's order is mostly chance, so a peer's hottest need only be among so many of ferv's
# It compiles the sources that it is given again and again, for so many seconds.
COMPILING = """
public class Compiling {
    public static void main(String[] words) {
        String[] rest = java.util.Arrays.copyOfRange(words, 1, words.length);
        for (long end = System.nanoTime() + Long.parseLong(words[0]) * 1000000000L; System.nanoTime() < end;)
            javax.tools.ToolProvider.getSystemJavaCompiler().run(null, null, null, rest);
    }
}"""
SOURCE = """
class Part{0} implements Comparable<Part{0}> {{
    final java.util.Map<String, java.util.List<Integer>> table = new java.util.HashMap<>();
    public int compareTo(Part{0} other) {{ return Integer.compare(table.size(), other.table.size()); }}
    long total(String key, int limit) {{
        long sum = table.values().stream().flatMap(list -> list.stream()).filter(n -> n < limit).count();
        for (int each : table.getOrDefault(key + {0}, java.util.List.of()))
            sum += each % 3 == 0 ? each : new Part{1}().total(key, limit - 1);
        return sum;
    }}
}}"""
SETTINGS = """<configuration version="2.0"><event name="jdk.ExecutionSample">
<setting name="enabled">true</setting><setting name="period">2 ms</setting></event></configuration>"""

Counts = collections.Counter[str]
Stack = list[tuple[str, str]]  # of functions and files, from the leaf up


def stacks(*options: str) -> list[Stack]:
    text = subprocess.run([FERV, "script", "-i", "real.data", "-F", "tid,ip,sym,dso", *options], text=True,
                          capture_output=True, check=True).stdout
    return [re.findall(r"^\t *\w+ (.*) \((.*?)(?::\d+)?\)$", sample, re.M) for sample in text.strip().split("\n\n")]


def is_generated(stack: Stack) -> bool:
    return bool(stack) and "perf-" in stack[0][1]


def counts_in_java() -> Counts:
    """As the Flight Recorder counts: only while a thread runs Java's own code, and not the JVM's or a library's."""
    return collections.Counter(stack[1][0] for stack in stacks("--native")
                               if is_generated(stack) and len(stack) > 1 and stack[1][1].endswith(".java"))


def counts_in_script(ending: str) -> Counts:
    """As node counts: a builtin's time is its caller's, and the runtime's own is left out."""
    counts: Counts = collections.Counter()
    for stack in stacks():
        if not any(name in ("[compiler]", "[garbage collector]") for name, _ in stack):
            counts.update([name for name, file in stack if file.endswith(ending)][:1])
    return counts


def judge(work: str, ours: Counts, peer: str, theirs: Counts) -> Iterator[Row]:
    native = stacks("--native")
    generated = [stack for stack in native if is_generated(stack)]
    named = 100 * sum(len(stack) > 1 and "perf-" not in stack[1][1] and not stack[1][0].startswith("[")
                      for stack in generated) / len(generated)
    whole = 100 * sum(stack[-1][0] != "[cut]" for stack in native if stack) / len(native)
    yield Row(f"samples of {work} in generated code that have a name", f"{named:.1f}%", target="98%", met=named >= 98)
    yield Row("its whole stacks", f"{whole:.1f}%", target="99%", met=whole >= 99)
    near = {name for name, _ in ours.most_common(NEAR)}
    found = sum(name in near for name, _ in theirs.most_common(HOTTEST))
    gap = max(abs(100 * ours[name] / ours.total() - 100 * theirs[name] / theirs.total())
              for name in {*near, *dict(theirs.most_common(HOTTEST))})
    yield Row(f"the peer's {HOTTEST} hottest functions that are among ferv's {NEAR}", str(found), peer,
              f"shares at most {gap:.1f} points apart", "7", found >= 7)


def vms_javac() -> Iterator[Row]:
    install("loads")
    pathlib.Path("Compiling.java").write_text(COMPILING)
    pathlib.Path("Parts.java").write_text("".join(SOURCE.format(i, i // 2) for i in range(400)))
    pathlib.Path("sampling.jfc").write_text(SETTINGS)
    run("javac", "Compiling.java")
    run(FERV, "record", "-g", "-o", "real.data", "java",
        "-XX:StartFlightRecording=filename=real.jfr,settings=sampling.jfc", "-cp", ".", "Compiling", "30",
        "-d", "classes", "Parts.java")
    text = subprocess.check_output(["jfr", "print", "--events", "jdk.ExecutionSample", "--stack-depth", "1",
                                    "real.jfr"], text=True)
    theirs = collections.Counter(re.findall(r"stackTrace = \[\n\s*(\S+?)\(", text))
    yield from judge("javac", counts_in_java(), "Java Flight Recorder", theirs)


def vms_tsc() -> Iterator[Row]:
    install("test")
    subprocess.run(["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"], cwd=ROOT,
                   check=True, stdout=subprocess.DEVNULL)
    check = f"""
        const ts = require({json.dumps(str(ROOT / "node_modules" / "typescript"))});
        for (let i = 0; i < 20; i++) {{
            const {{ fileNames, options }} = ts.getParsedCommandLineOfConfigFile("{ROOT}/tsconfig.json", {{}}, ts.sys);
            ts.getPreEmitDiagnostics(ts.createProgram(fileNames, options));
        }}"""
    run(FERV, "record", "-g", "-o", "real.data", "node", "--cpu-prof", "--cpu-prof-name=real.cpuprofile", "-e", check)
    profile = json.loads(pathlib.Path("real.cpuprofile").read_text())
    frames = {node["id"]: node["callFrame"] for node in profile["nodes"]}
    theirs = collections.Counter(frames[each]["functionName"] or f"(anonymous:{frames[each]['lineNumber'] + 1})"
                                 for each in profile["samples"] if frames[each]["url"].endswith("typescript.js"))
    yield from judge("tsc", counts_in_script("typescript.js"), "node --cpu-prof", theirs)


def first_sample(pid: int) -> float:
    start = time.monotonic()
    run(FERV, "run", "-o", "first.data", "-p", str(pid), "--duration", "0.5")
    text = subprocess.check_output([FERV, "script", "-i", "first.data", "-F", "time,ip,sym"], text=True)
    return min(float(sample.split(":")[0]) for sample in text.split("\n\n") if "Split.burn" in sample) - start


def vms_first_sample() -> Iterator[Row]:
    install("loads")
    with started("java", str(PROGRAMS / "vm" / "Split.java"), "600000") as target:
        time.sleep(3)
        seconds = statistics.median(first_sample(target.pid) for _ in range(7))
    yield Row("`run -p` on a JVM: its first sample with Java's frames", f"{seconds:.2f} s", target="0.3 s",
              met=seconds <= 0.3)


MEASUREMENTS: list[Measurement] = [vms_javac, vms_tsc, vms_first_sample]
