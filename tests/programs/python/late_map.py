"""Spins in machine code at which stacks are cut, and adds that to its perf map only at the end."""
import ctypes
import mmap
import os
import platform
import threading
import time

code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex({"x86_64": "ebfe", "aarch64": "00000014"}[platform.machine()]))
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
print(os.getpid(), flush=True)
with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
    print(f"{address + 0x800:x} 100 earlier", file=names, flush=True)
    threading.Thread(target=ctypes.CFUNCTYPE(None)(address)).start()
    while time.process_time() < 0.4:
        time.sleep(0.05)
    print(f"{address:x} 100 later", file=names)
os._exit(0)
