"""Runs the built program as a user would."""

import json
import os
import re
import signal
import subprocess
import tempfile
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlencode

BINARY = Path(os.environ.get("BEAMSIFT_PROGRAM", Path(__file__).parents[2] / "build/beamsift")).resolve()


def run(*arguments, cwd, **how):
    command = [BINARY, *map(str, arguments)]
    return subprocess.run(
        command, cwd=cwd, capture_output=True, errors="replace", timeout=300, check=False, **how
    )


def errors(result):
    return [line for line in result.stderr.splitlines() if line.startswith("error: ")]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)


def measured(lines):
    """What was found, without what names its observation."""
    names = {"id", "observation", "track_id", "group", "ibeam"}
    return [{key: value for key, value in line.items() if key not in names} for line in lines]


class Program:
    def __init__(self, folder, backend):
        self.folder = folder
        self.backend = backend

    def run(self, *arguments, status=0, **how):
        result = run(*arguments, cwd=self.folder, **how)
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

    def await_observations(self, count):
        wait_for(lambda: len(self.observations()) >= count)
        return self.observations()

    def found_in_files(self, *arguments):
        """Searches one observation into a folder of its own."""
        folder = Path(tempfile.mkdtemp(dir=self.folder))
        self.run("search", *arguments, "--out", folder / "out", "--backend", self.backend)
        return measured(Program(folder, self.backend).candidates())

    def measurements(self, *arguments, status=0):
        """Searches one observation, and returns what was measured in it."""
        self.search(*arguments, status=status)
        lines = self.candidates(self.observations()[-1])
        return [(c["frequency_mhz"], c["drift_hz_s"], c["snr"]) for c in lines]


class Server:
    """A command that serves HTTP until it is stopped."""

    def __init__(self, program, arguments, greeting, **how):
        self.stderr = program.folder / f"{'daemon' if arguments[0] == 'serve' else arguments[0]}.log"
        with self.stderr.open("w") as stderr:
            self.process = subprocess.Popen([BINARY, *arguments], cwd=program.folder, stderr=stderr, **how)
        self.wait_to_say(greeting)

    def address(self, scheme):
        """Where the first input of that kind listens."""
        host, port = re.search(rf" {scheme}://([\d.]+):(\d+)", self.stderr.read_text()).groups()
        return host, int(port)

    def url(self, scheme):
        return "{}://{}:{}".format(scheme, *self.address(scheme))

    def get(self, path, method="GET", **headers):
        with closing(HTTPConnection(*self.address("http"), timeout=60)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            return response.status, response.read().decode()

    def json(self, path, **query):
        status, text = self.get(f"{path}?{urlencode(query)}")
        assert status == 200, text
        return json.loads(text)

    def status(self):
        return self.json("/api/status")

    def input(self):
        return self.status()["inputs"][0]

    def wait_to_say(self, text):
        wait_for(lambda: text in self.stderr.read_text() or self.process.poll() is not None)
        assert text in self.stderr.read_text()

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(timeout=120) == 0, self.stderr.read_text()


class Daemon(Server):
    def __init__(self, program, settings, inputs="{watch: incoming, settle_s: 0.5}", output="", **how):
        self.incoming = program.folder / "incoming"
        (program.folder / "daemon.yaml").write_text(
            f"backend: {program.backend}\noutput: {{directory: out, {output}}}\nhttp: 127.0.0.1:0\n"
            f"inputs: [{inputs}]\n{settings}"
        )
        super().__init__(program, ["serve", "--config", "daemon.yaml"], "info: ready", **how)
