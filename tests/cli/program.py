"""Runs the built program as a user would."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

BINARY = Path(os.environ.get("BEAMSIFT_PROGRAM", Path(__file__).parents[2] / "build/beamsift")).resolve()


def run(*arguments, cwd):
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(command, cwd=cwd, capture_output=True, errors="replace", timeout=300, check=False)


def errors(result):
    return [line for line in result.stderr.splitlines() if line.startswith("error: ")]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


class Program:
    def __init__(self, folder, backend):
        self.folder = folder
        self.backend = backend

    def run(self, *arguments, status=0):
        result = run(*arguments, cwd=self.folder)
        assert result.returncode == status, result.stderr
        return result

    def search(self, *arguments, status=0):
        return self.run("search", *arguments, "--out", "out", "--backend", self.backend, status=status)

    def log(self, name):
        path = self.folder / "out" / name
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def observations(self):
        return self.log("observations.jsonl")

    def candidates(self, observation=None):
        lines = self.log("candidates.jsonl")
        return [c for c in lines if observation is None or c["observation"] == observation["observation"]]

    def measurements(self, *arguments, status=0):
        """Searches one observation, and returns what was measured in it."""
        self.search(*arguments, status=status)
        lines = self.candidates(self.observations()[-1])
        return [(c["frequency_mhz"], c["drift_hz_s"], c["snr"]) for c in lines]


class Daemon:
    def __init__(self, program, settings):
        self.incoming = program.folder / "incoming"
        self.stderr = program.folder / "daemon.log"
        (program.folder / "daemon.yaml").write_text(
            f"backend: {program.backend}\noutput: {{directory: out}}\n"
            f"inputs: [{{watch: incoming, settle_s: 0.5}}]\n{settings}"
        )
        with self.stderr.open("w") as stderr:
            command = [BINARY, "serve", "--config", "daemon.yaml"]
            self.process = subprocess.Popen(command, cwd=program.folder, stderr=stderr)
        self.wait_to_say("watching")

    def wait_to_say(self, text):
        wait_for(lambda: text in self.stderr.read_text() or self.process.poll() is not None)
        assert text in self.stderr.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(timeout=120) == 0, self.stderr.read_text()
