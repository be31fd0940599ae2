"""Functions that are made, run and freed in turn, so that each takes the memory of the last. Each calls its own twin."""
from witness import burn

ROUNDS = 150

for number in range(ROUNDS):
    names = {"burn": burn}
    source = "\n" * number + f"def outer_{number}(): inner_{number}()\ndef inner_{number}(): burn(0.001)"
    exec(compile(source, f"<made {number}>", "exec"), names)
    names[f"outer_{number}"]()
    names.clear()
