"""Calls of some 100 ns. Each caller has its own callee, and their frames take the same place in turn."""
import sys
import time


def left_leaf(x):
    return x + 1


def right_leaf(x):
    return x + 2


def wide_leaf(x):
    return x + 3


def left(x):
    return left_leaf(x * 2 + 1)


def right(x):
    return right_leaf(x * 2 + 1)


def wide(x, a=1, b=2, c=3, d=4, e=5, f=6, g=7, h=8, i=9, j=10, k=11, m=12):
    return wide_leaf(x * 2 + 1)


def main():
    while time.process_time() < float(sys.argv[1]):
        for _ in range(5000):
            left(1)
            right(1)
            wide(1)


main()
