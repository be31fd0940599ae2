"""The top level has more time than any function that it calls."""


def first():
    sum(range(4000000))


def second():
    sum(range(4000000))


first()
second()
sum(range(12000000))  # @top
