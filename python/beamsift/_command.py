"""Runs the program that the package carries, and passes on the library's messages."""

import json
import logging
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

from beamsift import _core
from beamsift._errors import Error, InputError, UsageError
from beamsift._keywords import PathLike, flags_for

# A configuration file, or what one would hold.
Config: TypeAlias = PathLike | Mapping[str, Any]

PROGRAM = Path(_core.__file__).absolute().parent / "bin" / "beamsift"
_MISUSED = 2
_LEVELS = {"info": logging.INFO, "warning": logging.WARNING}
_LOG = logging.getLogger("beamsift")


def log_messages(messages: Iterable[tuple[str, str]]) -> list[str]:
    """Logs those that are no errors, and returns the errors, which the caller raises."""
    errors = []
    for level, text in messages:
        if level in _LEVELS:
            _LOG.log(_LEVELS[level], "%s", text)
        else:
            errors.append(text)
    return errors


def split_message(line: str) -> tuple[str, str]:
    """The level and the text of a line that the program wrote to stderr."""
    level, _, text = line.partition(": ")
    return (level, text) if level in (*_LEVELS, "error") else ("error", line)


def error_for(status: int, errors: list[str]) -> Error:
    text = "; ".join(line for line in errors if line and not line.startswith("Run with --help"))
    kind = UsageError if status == _MISUSED else InputError if status == 1 else Error
    return kind(text or f"beamsift ended with status {status}")


def attempt(command: str, *arguments: PathLike, **keywords: object) -> tuple[bytes, Error | None]:
    """Returns what the command prints, and its error if it has one."""
    words = [os.fspath(PROGRAM), command, *flags_for(keywords), *(["--", *arguments] if arguments else [])]
    ended = subprocess.run(words, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    errors = log_messages(map(split_message, ended.stderr.decode(errors="replace").splitlines()))
    return ended.stdout, error_for(ended.returncode, errors) if ended.returncode else None


def run(command: str, *arguments: PathLike, **keywords: object) -> str:
    """Runs any command, such as `run("info", "scan.h5")`, and returns what it prints."""
    printed, error = attempt(command, *arguments, **keywords)
    if error is not None:
        raise error
    return os.fsdecode(printed)


@contextmanager
def config_file(config: Config | None) -> Iterator[PathLike | None]:
    """The path of a configuration, which lasts for the block."""
    if not isinstance(config, Mapping):
        yield config
        return

    def plain(value: Any) -> Any:
        return os.fspath(value) if isinstance(value, os.PathLike) else value.tolist()

    with tempfile.NamedTemporaryFile("w", encoding="utf-8", prefix="beamsift-config-") as file:
        # JSON is YAML.
        json.dump(dict(config), file, default=plain, ensure_ascii=False)
        file.flush()
        yield file.name
