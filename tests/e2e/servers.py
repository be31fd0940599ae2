"""What `--push` sends to, on loopback."""
import contextlib
import http.server
import socket
import threading

from pyroscope import Pyroscope


@contextlib.contextmanager
def receiver(answer=lambda number: 200, tls=None, pyroscope=None):
    """A request goes on to `pyroscope`, with its limits, if `answer` gives 200 for its number."""
    received, lock, pyroscope = [], threading.Lock(), pyroscope or Pyroscope()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = (self.path, self.headers, self.rfile.read(int(self.headers["Content-Length"])))
            received.append(request)
            status, text = answer(len(received)), ""
            if status == 200:
                with lock:
                    status, text = pyroscope.ingest(*request)
            with contextlib.suppress(OSError):
                self.send_response(status)
                self.end_headers()
                self.wfile.write(text.encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}", received
        server.shutdown()


@contextlib.contextmanager
def refuser():
    """The address of a port that is held, so that no other program has it, and that nobody listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"
