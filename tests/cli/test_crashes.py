"""What a kill or a full disk leaves, and what a restart makes of it."""

import json
import os
import random
import resource
import shutil
import subprocess
import time

import pytest
from filterbank import tone, write_fil
from program import BINARY, wait_for

OBSERVATIONS = 5
SETTINGS = """
backend: cpu
output: {directory: out}
search: {drift: {max_rate: 1, window_s: 70}, pulse: {dm_max: 400}}
inputs: [{watch: in, settle_s: 0}]
"""


class Job:
    """Searches the same files, with `search` or `serve`."""

    def __init__(self, program, command):
        self.program = program
        self.serves = command == "serve"
        folder = program.folder / "in"
        folder.mkdir()
        for seed in range(2):
            tones = ["--spectra", 600, "--channels", 1024, "--tone", "8421.386,-0.05,500"]
            program.run("simulate", f"in/{seed}a.fil", "--seed", seed, *tones)
            program.run(
                "simulate", f"in/{seed}b.fil", "--seed", seed, "--channels", 64, "--pulses", 20, "--dm", 300
            )
        for beam in range(2 if self.serves else 1):
            write_fil(
                folder / f"beam{beam}.fil", tone(spectra=200, seed=beam, sigmas=20), nbeams=2, ibeam=beam
            )
        (program.folder / "c.yaml").write_text(SETTINGS)
        self.command = [
            BINARY,
            command,
            "--config",
            "c.yaml",
            *([] if self.serves else sorted(folder.glob("*.fil"))),
        ]

    def start(self, before=(), **how):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        return subprocess.Popen([*before, *self.command], cwd=self.program.folder, **(quiet | how))

    def finish(self):
        """Runs it to the end, and takes the logs away."""
        with self.start(stderr=subprocess.PIPE) as process:
            if self.serves:
                next(line for line in process.stderr if b"ready" in line)
                wait_for(lambda: len(self.program.observations()) == OBSERVATIONS)
                process.terminate()
            assert process.wait(timeout=120) == 0
        endings = [(record["observation"], record["status"]) for record in self.program.observations()]
        lines = [json.dumps(line) for line in self.program.candidates()]
        assert all(
            path.read_bytes().endswith(b"\n") for path in (self.program.folder / "out").glob("*.jsonl")
        )
        shutil.rmtree(self.program.folder / "out")
        return endings, lines


@pytest.fixture(params=["search", "serve"])
def job(request, cpu):
    return Job(cpu, request.param)


def test_fifty_kills_lose_and_double_no_line(job):
    began = time.monotonic()
    undisturbed = job.finish()
    run_s = time.monotonic() - began
    assert len(undisturbed[1]) > 100

    moments = random.Random(1)
    for _ in range(10):
        for _ in range(5):
            process = job.start()
            time.sleep(moments.uniform(0, run_s / 3))
            process.kill()
            process.wait()
        assert job.finish() == undisturbed


def test_a_log_that_cannot_grow_is_an_error_and_the_work_is_redone(job):
    undisturbed = job.finish()
    limit = 50_000
    process = job.start(
        stderr=subprocess.PIPE, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
    )
    said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 1 and "error: out/candidates.jsonl: File too large" in said
    written = (job.program.folder / "out/candidates.jsonl").read_bytes()
    assert written.endswith(b"\n") and len(written) > limit / 2
    assert job.finish() == undisturbed


def test_a_full_disk_is_an_error_and_the_work_is_redone(job, tmp_path):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run(
        [*namespace, "mount", "-t", "tmpfs", "none", tmp_path], capture_output=True, check=False
    ).returncode:
        pytest.skip("a mount namespace cannot be made here")
    undisturbed = job.finish()
    (tmp_path / "out").mkdir()
    script = 'mount -t tmpfs -o size=64k none out && "$@"; status=$?; cp -r out kept; exit $status'
    process = job.start([*namespace, "sh", "-c", script, "sh"], stderr=subprocess.PIPE)
    said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 1 and "error: out/candidates.jsonl: No space left on device" in said
    os.rename(tmp_path / "kept", tmp_path / "out")
    assert job.program.candidates() and job.finish() == undisturbed
