"""Drives Chromium over its debugging pipe. Playwright would keep every response in the tab's memory."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]


class Tab:
    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.commands, self.replies, self.unread = commands, replies, b""
        self.session: dict[str, str] = {}
        target = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=target, flatten=True)
        self.send("Emulation.setDeviceMetricsOverride", width=1280, height=800, deviceScaleFactor=1, mobile=False)

    def send(self, method: str, **parameters: object) -> Any:
        session = {} if method.startswith(("SystemInfo", "Browser")) else self.session
        self.commands.write(json.dumps({"id": 1, "method": method, "params": parameters} | session).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                if not (more := self.replies.read(1 << 16)):
                    raise SystemExit("Chromium has ended")
                self.unread += more
            message, _, self.unread = self.unread.partition(b"\0")
            if "id" in (reply := json.loads(message)):
                return reply.get("result", {})

    def evaluate(self, expression: str) -> Any:
        reply = self.send("Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True)
        return reply.get("result", {}).get("value")

    def wait_for(self, condition: str) -> None:
        deadline = time.monotonic() + 900
        while not self.evaluate(condition):
            if time.monotonic() > deadline:
                raise SystemExit(f"the page never came to this: {condition}")
            time.sleep(0.02)

    def choose(self, file: Path) -> None:
        self.wait_for("!!document.querySelector('input')")
        found = self.send("Runtime.evaluate", expression="document.querySelector('input')")["result"]
        self.send("DOM.setFileInputFiles", files=[str(file)], objectId=found["objectId"])

    def peak_memory(self) -> int:
        """The most that the tab's process, with its worker and Chromium's own code, has had resident."""
        processes = self.send("SystemInfo.getProcessInfo")["processInfo"]
        facts = "".join(Path(f"/proc/{own['id']}/status").read_text() for own in processes if own["type"] == "renderer")
        return max(int(peak) for peak in re.findall(r"VmHWM:\s*(\d+)", facts)) * 1024


@contextmanager
def tab() -> Iterator[Tab]:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "-", f"--user-data-dir={profile}"]
        with subprocess.Popen([*command, *FLAGS], stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as browser:
            assert browser.stdin and browser.stdout
            try:
                yield Tab(browser.stdin, browser.stdout)
            finally:
                browser.terminate()
