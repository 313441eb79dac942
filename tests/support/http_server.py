"""An HTTP server on loopback whose answers a test writes, and which can also act as a proxy."""

import json
import selectors
import socket
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from hushtally.client import Response
from hushtally.client.http_connection import Connection, Endpoint


class Seen(NamedTuple):
    path: str
    headers: dict
    body: bytes
    connection: object

    @property
    def ids(self):
        first = json.loads(self.body)
        return [upload["id"] for upload in (first, *first.get("more", ()))]


def post(request):
    """The client's own HTTP as a transport, for a test that wraps it."""
    with Connection(Endpoint(request.url), time.monotonic() + request.timeout) as connection:
        connection.send([(request.headers, request.body)])
        answer = connection.receive()
    return Response(answer.status, answer.retry_after, answer.body)


def accept_all(request):
    """As the collector answers."""
    if len(request.ids) == 1:
        return 204, {"Hushtally-Bundle": "1000"}, b""
    answers = [{"status": 204}] * len(request.ids)
    return 200, {}, json.dumps({"id": request.ids[0], "answers": answers}).encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.seen.append(request := Seen(self.path, self.headers, body, self))
        answer = self.server.answer(request)
        if answer is None:
            self.close_connection = True
            return
        status, headers, content = answer
        self.send_response(status)
        for header in {"Content-Length": len(content), **headers}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    def do_CONNECT(self):
        """Whatever host is asked for, the tunnel leads to `tunnel_port` on loopback."""
        self.server.seen.append(Seen(self.path, self.headers, b"", self))
        self.close_connection = True
        far = socket.create_connection(("127.0.0.1", self.server.tunnel_port))
        self.wfile.write(b"HTTP/1.1 200 Connected\r\n\r\n")
        with far, selectors.DefaultSelector() as selector:
            selector.register(far, selectors.EVENT_READ, self.connection)
            selector.register(self.connection, selectors.EVENT_READ, far)
            while True:
                for key, _ in selector.select():
                    if not (data := key.fileobj.recv(65536)):
                        return
                    key.data.sendall(data)

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(handler, tls=None):
    """A server on a free port of loopback, with its `url`."""
    with _Server(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def http_server(answer=accept_all):
    """`answer` gives a status, headers and a body, or None to close the connection."""
    with serving(_Handler) as server:
        server.seen, server.answer = [], answer
        yield server
