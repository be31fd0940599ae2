"""What hotspot's parser makes of a recording. It writes records in Qt's encoding, each after its size."""
import glob
import os
import pathlib
import struct

from harness import run
from skips import require

LOCATION, SYMBOL, STRING, SAMPLE = 3, 4, 5, 13


def parser():
    found = [path for root in ["", os.environ.get("FERV_HOTSPOT", "")] for folder in ["lib*", "lib/*/libexec"]
             for path in glob.glob(f"{root}/usr/{folder}/hotspot-perfparser")]
    require(found, "hotspot's parser")
    return found[0]


def records(data):
    at = len(b"QPERFSTREAM\0") + 4
    while at < len(data):
        size, kind = struct.unpack_from("<IB", data, at)
        yield kind, data[at + 5:at + 4 + size]
        at += 4 + size


def stacks(path):
    """Each sample's functions, from the leaf up, with those that are inlined."""
    run(parser(), "--input", path, "--output", "parsed", "--max-frames", 1024)
    strings, parents, names, found = {}, {}, {}, []

    def functions(location):
        while location >= 0:
            if location in names:
                yield strings.get(names[location], "")
            location = parents[location]

    for kind, body in records(pathlib.Path("parsed").read_bytes()):
        number, = struct.unpack_from(">i", body.ljust(4))
        if kind == STRING:
            strings[number] = body[8:].decode()
        elif kind == LOCATION:
            parents[number], = struct.unpack_from(">i", body, 28)
        elif kind == SYMBOL:
            names[number], = struct.unpack_from(">i", body, 4)
        elif kind == SAMPLE:
            count, = struct.unpack_from(">I", body, 20)
            found.append([name for frame in struct.unpack_from(f">{count}i", body, 24) for name in functions(frame)])
    return found
