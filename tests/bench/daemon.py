"""A running daemon, and what it costs."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import time
import urllib.request
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Daemon:
    pid: int
    url: str
    token: str

    def get(self, path: str) -> bytes:
        request = urllib.request.Request(self.url + path, headers={"Authorization": f"Bearer {self.token}"})
        with urllib.request.urlopen(request) as answer:
            return bytes(answer.read())

    def items(self, route: str) -> Any:
        return json.loads(self.get(f"/api/v1/{route}"))["items"]

    def resident_mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20

    def peak_mib(self) -> float:
        return int(Path(f"/proc/{self.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024

    def cpu_seconds(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rsplit(") ", 1)[1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@contextlib.contextmanager
def running(binary: Path, folder: Path) -> Iterator[Daemon]:
    """On the config in `folder`, with its console on a free port."""
    log = folder / "log"
    token = secrets.token_hex()
    environment = {**os.environ, "LANDFALL__CONSOLE__LISTEN": "127.0.0.1:0", "LANDFALL__CONSOLE__TOKEN": token}
    with (
        log.open("w") as stderr,
        subprocess.Popen([binary.resolve(), "run"], cwd=folder, stderr=stderr, env=environment) as process,
    ):
        try:
            while not (listening := re.search(r"url=(\S+)\n", log.read_text())):
                if process.poll() is not None:
                    raise SystemExit(log.read_text())
                time.sleep(0.05)
            yield Daemon(process.pid, listening[1], token)
        finally:
            process.terminate()
