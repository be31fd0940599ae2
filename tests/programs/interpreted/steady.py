"""For each line of its input, does that much work under 20 calls, and prints a line. So do steady.php and steady.rb."""
import sys


def step(value):
    return (value * 31 + 7) % 1000003


def descend(depth, count):
    if depth:
        return descend(depth - 1, count)
    value = 1
    for _ in range(count):
        value = step(value)
    return value


for line in sys.stdin:
    print(descend(20, int(line)), flush=True)
