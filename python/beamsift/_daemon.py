"""Runs the daemon beside a Python program."""

import re
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from beamsift._command import PROGRAM, Config, config_file, error_for, log_messages, run, split_message
from beamsift._keywords import PathLike, flags_for

# The daemon ends its start with this message.
_READY = "ready"
_ADDRESS = re.compile(r"(?:serving|listening on) ((\w+)://\S+)")


@dataclass
class Daemon:
    """A daemon that is running."""

    urls: dict[str, str] = field(default_factory=dict)
    """Where it listens, by scheme: "http" for its page, and "tcp" or "spead" for the first such input."""


@contextmanager
def serve(config: Config, *, allow_labels: bool = False) -> Iterator[Daemon]:
    """Runs `beamsift serve` for the block, which starts once the daemon is ready.

    At the end of the block the daemon searches and logs what it has read, and exits. Raises its error if it
    could not start, or if it failed.
    """
    daemon = Daemon()
    errors: list[str] = []
    ready = threading.Event()
    settled = threading.Event()
    with config_file(config) as path:
        words = [str(PROGRAM), "serve", *flags_for({"config": path, "allow_labels": allow_labels})]
        process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, errors="replace")

        def listen() -> None:
            for line in process.stderr or ():
                level, text = split_message(line.rstrip("\n"))
                # Once it runs, the daemon goes on after an input's error, so that cannot wait to be raised.
                log_messages([("warning" if level == "error" and ready.is_set() else level, text)])
                errors[:] = [text] if level == "error" else errors
                if match := _ADDRESS.match(text):
                    daemon.urls.setdefault(match[2], match[1])
                if text == _READY:
                    ready.set()
                    settled.set()
            settled.set()

        listener = threading.Thread(target=listen, daemon=True)
        with process:
            listener.start()
            try:
                settled.wait()
                if ready.is_set():
                    yield daemon
            finally:
                if ready.is_set() or not settled.is_set():
                    process.terminate()
                listener.join()
    if process.returncode or not ready.is_set():
        raise error_for(process.returncode, errors)


def send(*files: PathLike, to: str, **flags: object) -> None:
    """Replays files to a daemon, as `beamsift send` does."""
    run("send", *files, to=to, **flags)
