"""A proxy that breaks transfers in seeded ways."""

import collections
import contextlib
import http.client
import random
import select
import socket
import threading
from urllib.parse import urlsplit

from serving import Handler, running

FAULTS = ["drop", "cut", "stall", "stall midway", "429", "503", "short", "part", "range ignored"]
MOST_IN_A_ROW = 3


class Proxy(Handler):
    def do_GET(self):
        server, body = self.server, self.body()
        request = (self.command, self.path, self.headers.get("Range"))
        with server.lock:
            server.tries[request] += 1
            draw = random.Random(f"{server.seed} {request} {server.tries[request]}")
            is_faulty = draw.random() < server.rate and server.tries[request] <= MOST_IN_A_ROW
            fault = draw.choice(server.kinds) if is_faulty else None
            server.faults[fault] += 1
        server.before(self)
        if fault in ("429", "503"):
            return self.reply(int(fault), "slow down", Retry_After=server.retry_after)
        if fault in ("drop", "stall"):
            return self.hang_up(after_client=fault == "stall")
        status, headers, content = self.forward(body, without_range=fault == "range ignored")
        if fault in ("cut", "stall midway", "short", "part") and len(content) > 1:
            return self.break_off(fault, status, headers, content[: draw.randrange(1, len(content))])
        self.reply(status, content, **headers)

    do_HEAD = do_PUT = do_POST = do_DELETE = do_GET

    def do_CONNECT(self):
        self.server.tries["CONNECT"] += 1
        with socket.create_connection(("127.0.0.1", int(self.path.removeprefix("127.0.0.1:")))) as far:
            self.send_response(200)
            self.end_headers()
            other = {far: self.connection, self.connection: far}
            while data := (ready := select.select(other, [], [])[0][0]).recv(1 << 16):
                other[ready].sendall(data)
        self.close_connection = True

    def forward(self, body, without_range):
        dropped = {"range"} if without_range else set()
        headers = {
            name: value for name, value in self.headers.items() if name.lower() not in dropped | self.server.hidden
        }
        with contextlib.closing(http.client.HTTPConnection(urlsplit(self.server.upstream).netloc)) as upstream:
            upstream.request(self.command, urlsplit(self.path)._replace(scheme="", netloc="").geturl(), body, headers)
            response = upstream.getresponse()
            own = ("Date", "Server", "Connection", "Transfer-Encoding")
            kept = {name.replace("-", "_"): value for name, value in response.getheaders() if name not in own}
            return response.status, kept, response.read()

    def break_off(self, fault, status, headers, start):
        if fault == "part" and status == 206:
            first, size = int(headers["Content_Range"][6:].split("-")[0]), headers["Content_Range"].split("/")[1]
            # The unit has no case.
            headers["Content_Range"] = f"Bytes {first}-{first + len(start) - 1}/{size}"
        if fault in ("short", "part") and status == 206:
            return self.reply(status, start, **headers | {"Content_Length": len(start)})
        self.reply(status, start, **{"Content_Length": len(start) + 1} | headers)
        self.hang_up(after_client=fault == "stall midway")

    def hang_up(self, after_client):
        self.close_connection = True
        if after_client:
            self.connection.recv(1)


def proxy(upstream, rate=0.0, seed=0, kinds=FAULTS):
    """`before` is called with each request, and the request headers in `hidden` are not passed on."""
    counts = {"tries": collections.Counter(), "faults": collections.Counter(), "lock": threading.Lock()}
    habits = {"before": lambda request: None, "hidden": set(), "retry_after": 0}
    return running(Proxy, upstream=upstream, rate=rate, seed=seed, kinds=kinds, **counts, **habits)
