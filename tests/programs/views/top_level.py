"""The top level has more time than any function that it calls."""
import time


def first(end):
    while time.thread_time() < end:
        sum(range(5000))


def second(end):
    while time.thread_time() < end:
        sum(range(5000))


first(time.thread_time() + 0.05)
second(time.thread_time() + 0.05)
end = time.thread_time() + 0.15
while time.thread_time() < end:
    sum(range(5000))  # @top
