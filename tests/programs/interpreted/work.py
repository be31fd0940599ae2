"""
work.py MODE COUNT [wait]: as work.php and work.rb do. With `wait`, it says that it is ready, and starts at a line.
Some modes need hyperbolic.c.
"""
import fcntl
import math
import os
import sys
import time


def burn(until):
    while time.process_time() < until:
        for _ in range(2000):  # hot
            pass


def half(start):
    burn(start + 0.025)  # half


def third(start):
    burn(start + 0.040)  # third


def fifth(start):
    burn(start + 0.050)  # fifth


def split(rounds):
    start = time.process_time()
    for number in range(rounds):
        half(start + 0.050 * number)
        third(start + 0.050 * number)
        fifth(start + 0.050 * number)


def left(microseconds):
    math.sinh(microseconds)


def right(microseconds):
    math.cosh(microseconds)


def pairs(milliseconds):
    end = time.process_time() + milliseconds / 1000
    draw = 1  # even turns would fall into step with the samples
    while time.process_time() < end:
        for _ in range(10):
            draw = draw * 75 % 65537
            left(20 + draw % 61)
            right(20 + draw % 61)


def pairs_in_step(milliseconds):
    """Five turns take about as long as a sample's period at 1999 Hz."""
    end = time.process_time() + milliseconds / 1000
    while time.process_time() < end:
        for _ in range(10):
            left(50.5 - time.monotonic_ns() / 1000 % 101)
            right(101 - time.monotonic_ns() / 1000 % 101)


def forks(rounds):
    for _ in range(2):
        if not os.fork():
            split(rounds)
            os._exit(0)
        print(os.wait()[0])


def reuse(count):
    for number in range(count):
        print(time.monotonic_ns())
        exec(compile("\n" * (number % 7) + "math.sinh(1500)", f"made{number:04}.py", "exec"))


def small():
    math.tanh(100000)


def large():
    math.tanh(300000)


def leaks(count):
    for _ in range(count):
        small()
        large()


def take(file):
    fcntl.flock(file, fcntl.LOCK_EX)


def locks(milliseconds):
    with open("the.lock", "w") as first, open("the.lock", "w") as second:
        fcntl.flock(first, fcntl.LOCK_EX)
        if os.fork():
            take(second)
        else:
            time.sleep(milliseconds / 1000)
            fcntl.flock(first, fcntl.LOCK_UN)


if sys.argv[3:]:
    print(flush=True)
    sys.stdin.readline()
globals()[sys.argv[1]](int(sys.argv[2]))
