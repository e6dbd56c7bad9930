"""HTTP for one user's own pages: on loopback, under a secret path, and from no other origin."""

from __future__ import annotations

import json
import secrets
import socketserver
import sys
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from importlib.resources import files
from typing import Any

from plang.errors import PlangError
from plang.ui.explore.explorer import Explorer
from plang.ui.explore.requests import Malformed, request_of

_LONGEST_BODY = 1 << 20
_TYPES = {
    "index.html": "text/html",
    "page.css": "text/css",
    "icon.svg": "image/svg+xml",
    **dict.fromkeys(("page.js", "network.js", "layout.js", "elements.js"), "text/javascript"),
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'; require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def page_files() -> dict[str, bytes]:
    return {name: files("plang.ui.explore").joinpath(name).read_bytes() for name in _TYPES}


class Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # where it would let others take the port

    def __init__(self, explorer: Explorer, port: int) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except (OSError, OverflowError) as error:
            reason = getattr(error, "strerror", None) or "a port is from 0 to 65535"
            hint = "name another, or leave `--port` out"
            raise PlangError(f"cannot listen on port {port}: {reason}", help=hint) from None
        port = self.server_address[1]
        self.explorer, self.files, self.token = explorer, page_files(), secrets.token_urlsafe(18)
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self.address = f"http://127.0.0.1:{port}/{self.token}/"


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True  # which would hold each answer back for 40 ms
    timeout = 60

    def handle(self) -> None:
        with suppress(ConnectionError):  # the page was closed
            super().handle()

    def log_message(self, format: str, *args: Any) -> None:
        """The requests are of no interest, and their paths are secret."""

    def do_GET(self) -> None:
        if (name := self._name()) is None:
            return
        if name == "version":
            self._send_json({"version": self.server.explorer.version()})
        elif (name := name or "index.html") in _TYPES:
            self._send(HTTPStatus.OK, _TYPES[name], self.server.files[name])
        else:
            self._refuse(HTTPStatus.NOT_FOUND)

    def do_POST(self) -> None:
        if (name := self._name()) is None:
            return
        length = self.headers.get("Content-Length", "")
        if name != "view":
            self._refuse(HTTPStatus.NOT_FOUND)
        elif self.headers.get_content_type() != "application/json":
            self._refuse(HTTPStatus.UNSUPPORTED_MEDIA_TYPE)
        elif not (length.isdecimal() and len(length) < 10 and int(length) <= _LONGEST_BODY):
            self._refuse(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        else:
            try:
                request = request_of(self.rfile.read(int(length)))
            except Malformed:
                self._refuse(HTTPStatus.BAD_REQUEST)
            else:
                self._send_json(self.server.explorer.view(request))

    def _name(self) -> str | None:
        """What is asked for, after the token. None once the request has been refused.

        Another name for the host is DNS rebinding, and another origin is some other site's page.
        """
        host, (token, slash, name) = self.headers.get("Host"), self.path[1:].partition("/")
        is_own = self.headers.get("Origin", f"http://{host}") == f"http://{host}"
        knows = secrets.compare_digest(token.encode(), self.server.token.encode())
        if host in self.server.hosts and is_own and knows and slash:
            return name
        self._refuse(HTTPStatus.FORBIDDEN, "Open the whole address that plang printed.")
        return None

    def _refuse(self, status: HTTPStatus, hint: str = "") -> None:
        self.close_connection = True  # the request's body may be unread
        self._send(status, "text/plain", f"{status.phrase}. {hint}".encode())

    def _send_json(self, answer: dict[str, Any]) -> None:
        self._send(HTTPStatus.OK, "application/json", json.dumps(answer).encode())

    def _send(self, status: HTTPStatus, kind: str, body: bytes) -> None:
        self.send_response(status)
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(body))}
        for name, value in (_HEADERS | own).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
