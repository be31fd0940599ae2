"""Spends its time in machine code of its own making, which a perf map names and no rule unwinds."""
import ctypes
import mmap
import os
import platform
import time

COUNT_DOWN = {  # clears the frame pointer, and counts its argument down
    "x86_64": "55 31ed 48ffcf 75fb 5d c3",
    "aarch64": "fd7bbfa9 1d0080d2 1e0080d2 000400f1 e1ffff54 fd7bc1a8 c0035fd6",
}


def call_compiled(function):
    while time.process_time() < 0.4:
        function(ctypes.c_long(100000000))


code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex(COUNT_DOWN[platform.machine()]))
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
    names.write(f"{address:x} 100 compiled\n")
print(os.getpid())
call_compiled(ctypes.CFUNCTYPE(None, ctypes.c_long)(address))
