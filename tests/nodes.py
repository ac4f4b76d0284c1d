"""Loader nodes on loopback."""

import contextlib
import http.client
import json
import re
import subprocess
from urllib.parse import urlsplit

from remote import environment
from support import WDS


class Node:
    """A `wds serve` that can be started again on its port."""

    def __init__(self, *arguments, listen="127.0.0.1:0", **variables):
        self.arguments, self.listen, self.variables = list(map(str, arguments)), listen, variables

    def start(self):
        command = [WDS, "serve", *self.arguments, "--listen", self.listen]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, env=environment(**self.variables))
        with self.process.stdout as output:
            self.url = output.readline().decode().strip()
        self.listen = urlsplit(self.url).netloc
        assert self.listen
        return self

    def stop(self, *_):
        self.process.kill()
        self.process.wait()

    __enter__, __exit__ = start, stop

    def send(self, path, body=None, **headers):
        """The status and the body."""
        with contextlib.closing(http.client.HTTPConnection(self.listen, timeout=60)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            response = connection.getresponse()
            return response.status, response.read()

    def request(self, step=0, count=1, **options):
        identity = json.loads(self.send("/v1/dataset")[1])
        return identity | {"step": step, "count": count, "options": {name: str(it) for name, it in options.items()}}

    def ask(self, request):
        return self.send("/v1/batches", json.dumps(request))

    def metric(self, name):
        found = re.search(rf"^wds_{re.escape(name)} (\d+)$", self.send("/metrics")[1].decode(), re.MULTILINE)
        return int(found[1]) if found else 0


@contextlib.contextmanager
def several(count, *arguments, **variables):
    with contextlib.ExitStack() as stack:
        yield [stack.enter_context(Node(*arguments, **variables)) for _ in range(count)]


def addresses(nodes):
    return ",".join(node.url for node in nodes)
