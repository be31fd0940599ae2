"""The top level has more time than any function that it calls."""


def first():
    sum(range(4000000))


def second():
    sum(range(4000000))


for _ in range(3):
    sum(range(12000000))  # @top
    first()
    second()
