"""Spins, and prints the stack that Python itself says it has spun in: the thread, and each frame from the leaf up."""
import json
import os
import sys
import threading
import time

SECONDS = 0.02


def testify(frame):
    frames = []
    while frame:
        code = frame.f_code
        frames.append([getattr(code, "co_qualname", code.co_name), code.co_filename, frame.f_lineno])
        frame = frame.f_back
    os.write(1, json.dumps([threading.get_native_id(), frames]).encode() + b"\n")


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        for _ in range(2000):
            pass


def spin(*_):
    testify(sys._getframe(1))
    burn(SECONDS)
    return 0


def linger():
    """Lines and the names of threads are read a little after a sample, and only from a process that is still there."""
    time.sleep(0.1)
