"""Each way in which Python comes to run a frame."""
import asyncio
import contextlib
import sys

import until_read
from witness import linger, spin


def generator():
    yield spin()


def delegator():
    yield from generator()


def catcher():
    try:
        yield
    except KeyError:
        yield spin()


async def coroutine():
    await asyncio.sleep(0)
    spin()


async def stream():
    yield await coroutine()


async def task():
    async for _ in stream():
        pass


@contextlib.contextmanager
def manager():
    try:
        yield
    finally:
        spin()


def handler():
    try:
        with manager():
            raise KeyError
    except KeyError:
        spin()


def recurse(depth):
    return recurse(depth - 1) if depth else spin()


class Shape:
    def __init__(self, is_warm):
        if is_warm:
            spin()

    @property
    def area(self):
        return self.is_warm and spin()

    def __getitem__(self, is_warm):
        return is_warm and spin()


def specialised():
    """By the last round the interpreter makes these calls inline, and __init__() has a frame of its own above it."""
    for is_warm in [False] * 200 + [True]:
        shape = Shape(is_warm)
        shape.is_warm = is_warm
        shape.area
        shape[is_warm]


def closure(value):
    def inner():
        return [spin() for _ in [value]]
    return inner()


def traced():
    sys.setprofile(lambda *_: None)
    spin()
    sys.setprofile(None)


def größe():
    计算()


def 计算():
    𠮷()


def 𠮷():
    spin()


def far_lines():
    """Steps between lines that fit no byte, forwards and back."""
    source = "def far():\n" + "    x = [0]\n" * 300 + "    max(0,\n" + "\n" * 5000 + "        spin(), key=spin)\n"
    names = {"spin": spin}
    exec(compile(source, "<far>", "exec"), names)
    names["far"]()


until_read.wait()
for _ in delegator():
    pass
thrown = catcher()
next(thrown)
thrown.throw(KeyError)
asyncio.run(task())
handler()
recurse(900)
specialised()
closure(1)
sorted([1], key=lambda _: spin())
traced()
größe()
far_lines()
linger()
