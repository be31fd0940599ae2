"""Two threads that want the GIL, and one that waits for a lock of the program's."""
import threading

from witness import burn


def compute():
    burn(0.1)


def locked_out():
    with lock:
        pass


lock = threading.Lock()
with lock:
    threads = [threading.Thread(target=target) for target in [locked_out, compute, compute]]
    for thread in threads:
        thread.start()
    for thread in threads[1:]:
        thread.join()
