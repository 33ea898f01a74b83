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
from logs import NAMESPACE, require_namespace
from program import BINARY, Program, wait_for
from streams import BURSTS, LIMITS, TCP, connect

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

    def finished(self):
        return [record for record in self.program.observations() if not record["interrupted"]]

    def finish(self):
        """Runs it to the end, and takes the logs away."""
        with self.start(stderr=subprocess.PIPE) as process:
            if self.serves:
                next(line for line in process.stderr if b"ready" in line)
                wait_for(lambda: len(self.finished()) == OBSERVATIONS)
                process.terminate()
            assert process.wait(timeout=120) == 0
        endings = [(record["observation"], record["status"]) for record in self.finished()]
        # Each run that was cut short has a record too, and it is never the last word.
        last = {record["observation"]: record["status"] for record in self.program.observations()}
        assert last == dict(endings) and not list((self.program.folder / "out").glob(".running/*"))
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
    require_namespace(tmp_path)
    undisturbed = job.finish()
    (tmp_path / "out").mkdir()
    script = 'mount -t tmpfs -o size=64k none out && "$@"; status=$?; cp -r out kept; exit $status'
    process = job.start([*NAMESPACE, "sh", "-c", script, "sh"], stderr=subprocess.PIPE)
    said = process.communicate(timeout=120)[1].decode()
    assert process.returncode == 1 and "error: out/candidates.jsonl: No space left on device" in said
    os.rename(tmp_path / "kept", tmp_path / "out")
    assert job.program.candidates() and job.finish() == undisturbed


@pytest.mark.parametrize("version_1", [False, True])
def test_a_stream_that_a_kill_ended_gets_one_record(cpu, tmp_path, serve, version_1):
    cpu.run("simulate", "a.fil", *BURSTS[:6], "--spectra", 60000, "--pulse=1,100,20,0.004")
    daemon = serve(cpu, LIMITS, TCP)
    with connect(daemon, (tmp_path / "a.fil").read_bytes()):
        wait_for(cpu.candidates)
        daemon.process.kill()
        daemon.process.wait()
    (note,) = (tmp_path / "out/.running").iterdir()
    begun = json.loads(note.read_text())
    if version_1:
        del begun["records_before"]
        note.write_text(json.dumps(begun) + "\n")
    cpu.run("merge", "out", "--out", "merged/out")
    merged = Program(tmp_path / "merged", "cpu")
    note.with_suffix(".part").write_text("{")
    serve(cpu, LIMITS, TCP).stop()
    (ending,) = cpu.observations()
    assert (ending["status"], ending["interrupted"], ending["candidates"]) == ("partial", True, 1)
    assert (ending["observation"], ending["plan"]) == (cpu.candidates()[0]["observation"], begun["plan"])
    assert (merged.observations(), merged.candidates()) == ([ending], cpu.candidates())
    assert "records_before" not in ending and not list(note.parent.iterdir())

    # As if it had been killed again, just after it logged that.
    note.write_text(json.dumps(begun | {"records_before": 0}) + "\n")
    serve(cpu, LIMITS, TCP).stop()
    assert cpu.observations() == [ending] and not note.exists()


def test_a_stream_that_is_killed_before_its_first_window_gets_a_record(cpu, tmp_path, serve):
    daemon = serve(cpu, LIMITS, TCP)
    with connect(daemon, write_fil(tmp_path / "a.fil", tone(spectra=2)).read_bytes()):
        wait_for(lambda: [path for path in tmp_path.glob("out/.running/*") if not path.suffix])
        daemon.process.kill()
        daemon.process.wait()
    serve(cpu, LIMITS, TCP).stop()
    assert [(o["status"], o["interrupted"], o["plan"]) for o in cpu.observations()] == [
        ("partial", True, None)
    ]
