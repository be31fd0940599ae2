"""Usage: bursts.py turns|forks COUNT. Works for about 2 ms at a time, between sleeps or in a child each time."""
import os
import random
import sys
import time


def burn(steps):
    for _ in range(steps):
        pass


def first(steps):
    burn(steps)


def last(steps):
    burn(steps)


def steps_in(seconds):
    start = time.thread_time()
    burn(200000)
    return seconds * 200000 / (time.thread_time() - start)


def main(kind, count):
    random.seed(1)
    usual = steps_in(0.001)
    for _ in range(int(count)):
        steps = round(usual * random.uniform(0.6, 1.4))
        if kind == "forks" and os.fork():
            os.wait()
            continue
        first(steps)
        last(steps)
        if kind == "forks":
            os._exit(0)
        time.sleep(0.001)


main(*sys.argv[1:])
