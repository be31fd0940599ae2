"""Waits under frames of many kinds, in two threads, and says so. So do varied.php and varied.rb."""
import sys
import threading


class Shape:
    def größe(self, wait):
        return sorted([1], key=lambda _: next(数える(wait)))


def 数える(wait):
    try:
        yield eval("wait()")
    finally:
        pass


def rest():
    print(flush=True)
    sys.stdin.readline()


arrived = threading.Event()
threading.Thread(target=Shape().größe, args=[lambda: arrived.set() or threading.Event().wait()], name="näme",
                 daemon=True).start()
arrived.wait()
Shape().größe(rest)
