"""Each mode has one known cause. A comment marks the line that a view should name."""
import itertools
import json
import os
import queue
import signal
import sys
import threading
import time

sys.dont_write_bytecode = True
sys.path.insert(0, os.path.join(os.path.dirname(__file__), "site-packages"))
import package  # noqa: E402

# Even rounds would fall into step with the samples.
UNEVEN = itertools.cycle([5000 + i * i * 75 % 5987 for i in range(301)])


def encode(rows):
    return json.dumps(rows, indent=1)  # @library


def spin(count):
    for i in range(count): count += i * i  # noqa: E701 @spin


def descend(depth):
    return descend(depth - 1) if depth else spin(20000)  # @descend


def mixed():
    spin(3 * next(UNEVEN))  # @three
    spin(next(UNEVEN))  # @one
    if not sys.argv:
        print("never run")


def until(seconds, work, *arguments):
    """A loop that asked the kernel for the time would be preempted just there, and be read there by a late reader."""
    ended = []
    signal.signal(signal.SIGPROF, lambda *_: ended.append(True))
    signal.setitimer(signal.ITIMER_PROF, seconds)
    while not ended:
        work(*arguments)


def crunch():
    total = 0
    for i in range(2500000): total += i * i  # noqa: E701 @crunch


def hold(lock):
    for _ in range(10):
        with lock:  # @acquire
            time.sleep(0.01)  # @hold
        time.sleep(0.001)


def consume(tasks):
    tasks.get()  # @get


def together(count, work, *arguments):
    threads = [threading.Thread(target=work, args=arguments) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()  # @join


def locks():
    tasks = queue.Queue()
    threading.Thread(target=consume, args=[tasks]).start()
    together(4, hold, threading.Lock())
    tasks.put(None)


def hoard():
    return package.allocate(50 << 20)  # @hoard


MODES = {"library": lambda: until(0.3, encode, [{"number": i} for i in range(500)]),
         "mixed": lambda: until(0.4, mixed),
         "recursion": lambda: until(0.1, descend, 5),
         "forever": lambda: until(1000, mixed),
         "gil": lambda: together(3, crunch),
         "locks": locks,
         "hoard": hoard}
print(flush=True)
MODES[sys.argv[1]]()
