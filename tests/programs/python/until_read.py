"""Runs until the recording names one of its functions."""
import os


def is_recorded(text):
    """The file gets its name just after the command has started."""
    if not os.path.exists("perf.data"):
        return False
    with open("perf.data", "rb") as recording:
        return text in recording.read()


def awaited_function():
    for _ in range(1000000):
        pass


def wait():
    while not is_recorded(b"awaited_function"):
        awaited_function()


if __name__ == "__main__":
    wait()
