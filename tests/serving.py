"""A web server on loopback, with the habits of real ones as switches."""

import contextlib
import http.server
import re
import threading
import zlib
from pathlib import Path


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def body(self):
        return self.rfile.read(int(self.headers.get("Content-Length", 0)))

    def reply(self, status, body=b"", **headers):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in ({"Content_Length": len(body)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        self.wfile.write(b"" if self.command == "HEAD" else body)

    def reply_with_file(self, data, **headers):
        """All of it, or the range that is asked for."""
        headers["ETag"] = f'"{zlib.crc32(data):08x}"'
        if not (wanted := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))):
            return self.reply(200, data, **headers)
        first = int(wanted[1])
        part = data[first : int(wanted[2] or len(data)) + 1]
        self.reply(206, part, Content_Range=f"bytes {first}-{first + len(part) - 1}/{len(data)}", **headers)


class Files(Handler, http.server.SimpleHTTPRequestHandler):
    def end_headers(self):
        if self.server.cors:
            self.send_header("Access-Control-Allow-Origin", "*")
        super().end_headers()

    def do_GET(self):
        path = Path(self.translate_path(self.path))
        wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", ""))
        if self.server.before(self):
            return None
        if self.server.failure:
            return self.send_error(self.server.failure)
        if not (wanted and self.server.ranges and path.is_file()):
            return super().do_GET()
        size = path.stat().st_size
        start, end = int(wanted[1]), min(int(wanted[2] or size) + 1, size)
        self.send_response(206 if start < size else 416)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{size}" if start < size else f"bytes */{size}")
        self.send_header("Content-Length", max(0, end - start))
        self.end_headers()
        with path.open("rb") as file:
            for offset in range(start, end, 1 << 18):
                sent = self.connection.sendfile(file, offset, min(1 << 18, end - offset))
                self.server.bytes_sent += sent


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 512


def serve(folder, tls=None):
    """`before` sees each GET first, and returns True if it has answered."""
    habits = {"ranges": True, "cors": True, "failure": None, "before": lambda request: None}
    return running(lambda *request: Files(*request, directory=folder), tls, bytes_sent=0, **habits)


@contextlib.contextmanager
def running(handler, tls=None, **state):
    server = Server(("127.0.0.1", 0), handler)
    vars(server).update(state)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    try:
        yield server
    finally:
        server.shutdown()
        server.server_close()
