"""Real programs with made-up inputs, each of which keeps two cores busy for about 10 s."""
import glob
import os
import pathlib
import random
import subprocess

from benchmarks.inputs import made
from benchmarks.measure import run

WIDTH, HEIGHT, FRAMES = 1280, 720, 60
RUST_MODULE = """
pub mod m{0} {{
    use std::collections::{{BTreeSet, HashSet}};
    #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
    pub struct Key(pub [u16; {0} % 30 + 1], pub String);
    pub fn work(mut keys: Vec<Key>) -> String {{
        keys.sort();
        let tree: BTreeSet<_> = keys.iter().cloned().collect();
        format!("{{:?}} {{:?}}", tree, keys.into_iter().collect::<HashSet<_>>())
    }}
}}
"""
PAGE = """<!doctype html><body><script>
for (const end = Date.now() + 9000; Date.now() < end;) {
    const rows = Array.from({length: 300}, (_, i) => `<tr><td><b>${Math.random()}</b><td>${"word ".repeat(i % 20)}`);
    document.body.innerHTML = `<table>${JSON.parse(JSON.stringify(rows)).sort().join("")}</table>`;
    document.title = document.body.offsetHeight;
}
</script>
"""
JAVA = """
import java.util.*;
public class Busy {
    public static void main(String[] words) {
        for (long round = 0;; round++) {
            TreeMap<String, long[]> map = new TreeMap<>();
            for (int i = 0; i < 100000; i++)
                map.put(String.format("%x", i * round * 2654435761L), new long[i % 16]);
        }
    }
}
"""


def text_file(name: str, text: str) -> str:
    return made(name, lambda path: pathlib.Path(path).write_text(text))


def video() -> str:
    """Bands of a noisy pattern, which move at different speeds."""
    def make(path: str) -> None:
        noise = random.Random(1)
        canvas = [bytes((x // 3 + y // 2 + (x // 40 ^ y // 40) % 4 * 30 + noise.randrange(24)) % 256
                        for x in range(WIDTH + 4 * FRAMES)) for y in range(HEIGHT + FRAMES)]
        with open(path, "wb") as file:
            file.write(f"YUV4MPEG2 W{WIDTH} H{HEIGHT} F30:1 Ip A1:1 C420jpeg\n".encode())
            for frame in range(FRAMES):
                luma = b"".join(canvas[y + frame][frame * (1 + y // 90 % 4):][:WIDTH] for y in range(HEIGHT))
                file.write(b"FRAME\n" + luma + luma[::2])

    return made("video.y4m", make)


def x264() -> list[str]:
    return ["x264", "--quiet", "--no-progress", "--preset", "slower", "-o", "/dev/null", video()]


def libvpx() -> list[str]:
    return ["vpxenc", "--quiet", "--codec=vp9", "--good", "--cpu-used=3", "--passes=1", "--threads=2", "--row-mt=1",
            "--target-bitrate=4000", "-o", "/dev/null", video()]


def rustc() -> list[str]:
    """The compiler itself, as rustup's stand-in for it would look for its toolchains in the benchmark's HOME."""
    source = text_file("generics.rs", "".join(map(RUST_MODULE.format, range(8))))
    return ["/usr/bin/rustc", "-O", "--crate-type=rlib", source]


def chromium() -> list[str]:
    """It reads one local file, and can resolve no name."""
    return ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
            "--disable-component-update", "--no-first-run", "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=chromium", "--screenshot=page.png",
            "file://" + os.path.abspath(text_file("page.html", PAGE))]


def jvm_with_debug_files() -> tuple[list[str], str]:
    """A command without end, and the folder that stands for /usr/lib/debug. Debian's packages are unpacked here:
    installing the debug package would replace the machine's own JDK with the one that matches it."""
    def make(path: str) -> None:
        depends = subprocess.check_output(["apt-cache", "depends", "default-jdk-headless"], text=True).split()
        name = next(word for word in depends if word.startswith("openjdk-")).removesuffix("-jdk-headless")
        run("apt-get", "download", f"{name}-jre-headless", f"{name}-jdk-headless", f"{name}-dbg")
        for package in glob.glob(f"{name}-*.deb"):
            run("dpkg", "-x", package, path)
            os.unlink(package)

    folder = os.path.abspath(made("jdk", make))
    java = glob.glob(f"{folder}/usr/lib/jvm/java-*/bin/java")[0]
    return [java, "-Xmx256m", text_file("Busy.java", JAVA)], f"{folder}/usr/lib/debug"
