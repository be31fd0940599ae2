"""Runs code in a second interpreter, in the thread that made it and in another."""
import os
import threading

import until_read

try:
    import _interpreters as interpreters
except ImportError:
    import _xxsubinterpreters as interpreters

CODE = f"""
import sys
sys.path.append({os.path.dirname(os.path.abspath(__file__))!r})
from witness import burn
def {{0}}(): burn(0.1)
{{0}}()
"""


def outer_here():
    interpreters.run_string(other, CODE.format("inner_here"))


def outer_there():
    interpreters.run_string(other, CODE.format("inner_there"))


until_read.wait()
other = interpreters.create()
outer_here()
thread = threading.Thread(target=outer_there)
thread.start()
thread.join()
os._exit(0)
