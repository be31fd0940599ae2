"""Runs until the recording names one of its functions."""


def awaited_function():
    for _ in range(1000000):
        pass
    with open("perf.data", "rb") as recording:
        return b"awaited_function" in recording.read()


def wait():
    while not awaited_function():
        pass


if __name__ == "__main__":
    wait()
