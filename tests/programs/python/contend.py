"""Two threads that want the GIL."""
import threading

import until_read
from witness import burn


def compute():
    burn(0.05)


until_read.wait()
thread = threading.Thread(target=compute)
thread.start()
compute()
thread.join()
