"""Two threads that want the GIL."""
import threading

from witness import burn


def compute():
    burn(0.05)


thread = threading.Thread(target=compute)
thread.start()
compute()
thread.join()
