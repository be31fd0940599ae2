"""Threads that each have a stack of their own, among many that only wait."""
import ctypes
import hashlib
import os
import threading

import until_read
from witness import linger, spin


class Worker(threading.Thread):
    def run(self):
        vars(self)  # gives it a real dictionary
        spin()
        linger()


def first():
    spin()
    linger()


def second():
    spin()
    linger()


def forker():
    child = os.fork()
    if not child:
        spin()
        linger()
        os._exit(0)
    os.waitpid(child, 0)


def hasher():
    """It runs without the GIL."""
    hashlib.pbkdf2_hmac("sha256", b"a", b"b", 100000)
    linger()


def in_foreign_thread(function):
    libc, thread = ctypes.CDLL(None), ctypes.c_ulong()
    callback = ctypes.CFUNCTYPE(ctypes.c_long, ctypes.c_void_p)(function)
    libc.pthread_create(ctypes.byref(thread), None, callback, None)
    libc.pthread_join(thread, None)


def run(*threads):
    for thread in threads:
        thread.start()
    spin()
    for thread in threads:
        thread.join()


until_read.wait()
run(threading.Thread(target=forker))
threading.stack_size(256 * 1024)
done = threading.Event()
for _ in range(40):
    threading.Thread(target=done.wait).start()
run(threading.Thread(target=first, name="a name of more than 15 bytes"), threading.Thread(target=second, name="zwölf"),
    Worker(name="subclass"), threading.Thread(target=hasher, name="hasher"))
in_foreign_thread(lambda _: spin())
linger()
done.set()
