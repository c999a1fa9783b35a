"""A server that answers queries as a test tells it to, as Thanos or a gateway would."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


def success(result=(), **others):
    data = {"resultType": "vector", "result": result}
    return 200, {}, [json.dumps({"status": "success", "data": data, **others}).encode()]


def failure(status, kind, error):
    return status, {}, [json.dumps({"status": "error", "errorType": kind, "error": error}).encode()]


class StandIn(ThreadingHTTPServer):
    """A context manager. `answer` gets a form, and returns a status, headers and pieces of a body.

    `forms` holds what was asked, and `hung_up` is set once a client leaves before the end.
    """

    def __init__(self, answer):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.forms, self.hung_up = answer, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
        self.server.forms.append(form)
        status, headers, pieces = self.server.answer(form)
        with contextlib.suppress(OSError):
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            for piece in pieces:
                self.wfile.write(piece)
            return
        self.server.hung_up.set()

    def log_message(self, *_):
        pass
