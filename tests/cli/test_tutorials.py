"""Follows the manual's tutorials, and checks that each command prints what its page shows.

A page's `console` blocks hold commands, each after "$ ", and their output. Its `yaml` block is the
daemon's configuration.
"""

import json
import os
import re
import shlex
import subprocess
import time
from pathlib import Path

import pytest
from program import Server

TUTORIALS = Path(__file__).parents[2] / "docs/tutorials"
# The ports of the page. The test lets the system choose others, so that tests can run side by side.
PORTS = {"tcp": "127.0.0.1:7100", "http": "127.0.0.1:7180"}
DECIMAL = re.compile(r"([-+]?\d+\.\d+)")
# The id of an observation or a candidate. A stream's depends on its port.
ID = re.compile(r"[0-9a-f]{16}(-[-\w]+)?")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page, re.MULTILINE | re.DOTALL)


def steps(page):
    """Each command of the page, with the lines that the page shows under it."""
    for step in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
        command, *shown = step.splitlines()
        yield command, shown


def line_agrees(shown, printed):
    """In `shown`, " ..." stands for any text.

    A decimal may differ by 3 in its last digit, to allow for rounding on another processor.
    """
    parts = DECIMAL.split(ID.sub("ID", shown).strip())
    texts = [
        ".*".join(r"\s+".join(map(re.escape, piece.split())) for piece in text.split(" ..."))
        for text in parts[::2]
    ]
    match = re.fullmatch(rf"\s*(?<![-+\d]){DECIMAL.pattern}\s*".join(texts), ID.sub("ID", printed).strip())
    return match is not None and all(
        abs(float(wanted) - float(got)) <= 3.01 * 10 ** -len(wanted.partition(".")[2])
        for wanted, got in zip(parts[1::2], match.groups(), strict=True)
    )


def agrees(shown, printed):
    lines = printed.splitlines()
    return len(shown) == len(lines) and all(map(line_agrees, shown, lines))


class Reader:
    """Types a page's commands in an empty folder."""

    def __init__(self, program, started):
        self.program, self.started, self.daemon = program, started, None
        # The pages show the results of the CPU.
        self.environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}

    def follow(self, name):
        page = (TUTORIALS / name).read_text()
        for command, shown in steps(page):
            if command.startswith("beamsift serve "):
                self.serve(command, shown, page)
                continue
            printed = self.type(command)
            # A listing may have to wait for the daemon or its trigger, as the reader does.
            waits = self.daemon and command.startswith(("beamsift candidates ", "cat "))
            deadline = time.monotonic() + 120
            while waits and not agrees(shown, printed) and time.monotonic() < deadline:
                time.sleep(0.5)
                printed = self.type(command)
            assert agrees(shown, printed), f"$ {command}\n{printed}"

    def serve(self, command, shown, page):
        arguments = shlex.split(command)[1:]
        (settings,) = blocks(page, "yaml")
        for address in PORTS.values():
            settings = settings.replace(address, "127.0.0.1:0")
        (self.program.folder / arguments[-1]).write_text(settings)
        self.daemon = self.started(Server(self.program, arguments, "info: ready", env=self.environment))
        assert set(map(self.with_real_ports, shown)) <= set(self.daemon.stderr.read_text().splitlines())

    def with_real_ports(self, text):
        for scheme, address in PORTS.items():
            text = text.replace(f"{scheme}://{address}", self.daemon.url(scheme))
        return text

    def type(self, command):
        """Returns what the command prints on standard output."""
        program, *arguments = shlex.split(self.with_real_ports(command) if self.daemon else command)
        if program == "curl":  # which need not be installed
            (url,) = arguments
            return self.daemon.get(url.removeprefix(self.daemon.url("http")))[1]
        if program == "beamsift":
            return self.program.run(*arguments, env=self.environment).stdout
        return subprocess.run(
            [program, *arguments], cwd=self.program.folder, capture_output=True, text=True, check=False
        ).stdout


@pytest.fixture
def reader(cpu, started):
    return Reader(cpu, started)


def test_find_an_frb(reader, tmp_path):
    reader.follow("find-an-frb.md")
    record = json.loads((tmp_path / "results/observations.jsonl").read_text())
    assert record["status"] == "complete" and record["flagged_fraction"] == pytest.approx(0.0004, abs=0.0001)
    assert len(list(tmp_path.glob("results/plots/*.png"))) == 2


def test_run_a_seti_cadence(reader, tmp_path):
    reader.follow("run-a-seti-cadence.md")
    assert len(list(tmp_path.glob("night/plots/cadence-*.png"))) == 1


def test_run_the_daemon(reader, tmp_path):
    reader.follow("run-the-daemon.md")
    reader.daemon.stop()
    assert len((tmp_path / "alerts.jsonl").read_text().splitlines()) == 1
    records = (tmp_path / "night/observations.jsonl").read_text().splitlines()
    assert [json.loads(record)["status"] for record in records] == ["complete"] * 2


@pytest.mark.parametrize(
    ("printed", "same"),
    [
        ("2.5000 22.1 candidate", True),
        ("2.4998 23.0 candidate", False),
        ("2.4998 -22.0 candidate", False),
        ("2.4998 22.0 rfi", False),
        ("2.4998 22.0 candidate\n3.5194 50.0 rfi", False),
        ("", False),
    ],
)
def test_only_the_last_digit_may_differ_from_the_page(printed, same):
    assert agrees(["  2.4998   22.0  candidate"], printed) == same
