"""A stand-in for Home Assistant's Supervisor, on loopback: its list of services, its ingress, and a panel's frame."""

import contextlib
import http.client
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

TOKEN = "the add-on's token"
ADDRESS = "127.0.0.2"
"""Where its ingress calls from."""
INGRESS = "/api/hassio_ingress/abc"
HOP_BY_HOP = {"connection", "content-length", "transfer-encoding"}


class Supervisor(ThreadingHTTPServer):
    def __init__(self, add_on_port):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.add_on_port, self.broker = add_on_port, None
        self.user = {"X-Remote-User-Id": "1", "X-Remote-User-Name": "owner"}
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path.startswith(INGRESS):
            with contextlib.suppress(ConnectionError):
                self._forward()
        elif self.path != "/services/mqtt":
            frame = f'<iframe src="{INGRESS}/" width="1080" height="720"></iframe>'
            self._answer(200, [("Content-Type", "text/html")], [frame.encode()])
        elif self.headers["Authorization"] != f"Bearer {TOKEN}":
            self._answer(401)
        elif self.server.broker:
            self._answer(200, [], [json.dumps({"result": "ok", "data": self.server.broker}).encode()])
        else:
            self._answer(400, [], [b'{"result": "error", "message": "Service not enabled"}'])

    do_POST = do_PUT = do_GET

    def log_message(self, *_):
        pass

    def _forward(self):
        """The prefix goes, and `Host` and `Origin` stay as the browser sent them."""
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        headers = dict(_end_to_end(self.headers)) | {"X-Ingress-Path": INGRESS, "X-Forwarded-Proto": "http"}
        add_on = http.client.HTTPConnection("127.0.0.1", self.server.add_on_port, source_address=(ADDRESS, 0))
        with contextlib.closing(add_on):
            add_on.request(self.command, self.path.removeprefix(INGRESS), body, headers | self.server.user)
            answer = add_on.getresponse()
            self._answer(answer.status, _end_to_end(answer.headers), iter(answer.read1, b""))

    def _answer(self, status, headers=(), chunks=()):
        self.send_response(status)
        for name, value in headers:
            self.send_header(name, value)
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(chunk)


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in HOP_BY_HOP]
