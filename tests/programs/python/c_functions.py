"""Spends its time in functions of the interpreter's that are written in C."""
import re
import time

import until_read

TEXT = "ab" * 100000


def key(value):
    return sum(range(100))


def by_key():
    sorted(range(1000), key=key)


def searching():
    re.search("[ab][cd]", TEXT)


def splitting():
    TEXT.split("ba")


until_read.wait()
for function in [by_key, searching, splitting] * 8:
    end = time.thread_time() + 0.01
    while time.thread_time() < end:
        function()
