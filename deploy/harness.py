"""Runs beamsift's commands and its daemon in a scratch folder, for the benchmark scripts beside this file."""

import json
import math
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

Record = dict[str, Any]


def as_line(record: Record) -> str:
    return json.dumps(record, separators=(",", ":")) + "\n"


def processor_seconds(process: int) -> float:
    user_and_system = Path(f"/proc/{process}/stat").read_text().split()[13:15]
    return sum(map(int, user_and_system)) / os.sysconf("SC_CLK_TCK")


@dataclass
class Bench:
    program: Path
    folder: Path
    patience_s: float  # the longest that wait_for() waits

    def command(self, *arguments: object) -> list[str]:
        return [str(self.program), *map(str, arguments)]

    def run(self, *arguments: object, check: bool = True) -> subprocess.CompletedProcess[str]:
        command = self.command(*arguments)
        return subprocess.run(command, cwd=self.folder, check=check, capture_output=True, text=True)

    # The whole lines of a log. A running daemon may have written only part of the last line.
    def records(self, log: str = "out/observations.jsonl") -> list[Record]:
        return [json.loads(line) for line in (self.folder / log).read_text().split("\n")[:-1]]

    # All of the daemon's messages so far.
    def said(self) -> str:
        return (self.folder / "daemon.log").read_text()

    def port(self, scheme: str) -> int:
        return int(re.findall(rf"{scheme}://127.0.0.1:(\d+)", self.said())[0])

    def get(self, route: str) -> Record:
        with closing(HTTPConnection("127.0.0.1", self.port("http"))) as connection:
            connection.request("GET", route)
            return dict(json.load(connection.getresponse()))

    def wait_for(self, condition: Callable[[], object]) -> None:
        deadline = time.monotonic() + self.patience_s
        while not condition():
            if time.monotonic() > deadline:
                raise TimeoutError(self.said())
            time.sleep(0.002)

    # Starts `serve` or `merge` with these settings, and gives its process id once it has said `sign` that
    # many times. Its output folder is out/.
    @contextmanager
    def daemon(
        self, settings: str, command: str = "serve", sign: str = "info: ready", times: int = 1
    ) -> Iterator[int]:
        unfinished = ""

        # Each message is counted only once, so that a long wait does not slow the daemon down.
        def has_said_it(news: str) -> bool:
            nonlocal unfinished, times
            whole, _, unfinished = (unfinished + news).rpartition("\n")
            times -= whole.count(sign)
            return times <= 0

        (self.folder / "daemon.yaml").write_text(f"output: {{directory: out}}\n{settings}")
        with (self.folder / "daemon.log").open("w") as log:
            process = subprocess.Popen(
                self.command(command, "--config", "daemon.yaml"), cwd=self.folder, stderr=log
            )
        try:
            with (self.folder / "daemon.log").open() as messages:
                self.wait_for(lambda: has_said_it(messages.read()) or process.poll() is not None)
            if process.poll() is not None:
                sys.exit(self.said())
            yield process.pid
        finally:
            process.terminate()
            process.wait()


@contextmanager
def scratch(program: Path, parent: str | None = None, patience_s: float = math.inf) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory(dir=parent) as folder:
        yield Bench(program.resolve(), Path(folder), patience_s)
