#!/usr/bin/env python3
"""Measures what many files cost: `folder_bench.py [again] [cadence] [idle]`. It runs on the CPU."""

import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

PROGRAM = Path(os.environ.get("BEAMSIFT_PROGRAM", Path(__file__).parents[1] / "build/beamsift")).resolve()
SCAN_DAYS = 320 / 86400


def run(folder: Path, *arguments: str | Path) -> float:
    """Returns the seconds that it took."""
    began = time.monotonic()
    subprocess.run([PROGRAM, *arguments], cwd=folder, check=True, capture_output=True)
    return time.monotonic() - began


def write_scans(folder: Path, count: int, tones: int) -> list[Path]:
    """Small drift scans of one night, each with its own start, whose sources are ABACAD over and over."""
    run(
        folder,
        "simulate",
        "model",
        "--channels",
        "512",
        "--tones",
        str(tones),
        "--drift",
        "0.2",
        "--source",
        "@" * 8,
    )
    model = (folder / "model").read_bytes()
    start = model.index(b"tstart") + len(b"tstart")
    (folder / "in").mkdir()
    paths = [folder / f"in/{i:06}.fil" for i in range(count)]
    for i, path in enumerate(paths):
        dated = model[:start] + struct.pack("<d", 60000 + i * SCAN_DAYS) + model[start + 8 :]
        path.write_bytes(dated.replace(b"@" * 8, f"{i // 6:07}{'ABACAD'[i % 6]}".encode(), 1))
    return paths


def search(folder: Path, paths: list[Path]) -> float:
    names = [path.relative_to(folder) for path in paths]
    return run(folder, "search", *names, "--drift", "0.2", "--backend", "cpu", "--out", "out")


def again(folder: Path) -> None:
    for count in (100, 1000):
        (own := folder / str(count)).mkdir()
        paths = write_scans(own, count, tones=2)
        search(own, paths)
        seconds = sorted(search(own, paths) for _ in range(3))[1]
        print(f"searching {count} finished files again: {seconds:.2f} s")


def cadence(folder: Path, count: int = 60000) -> None:
    """The log is that of six scans, written again for each further six. Only the first six have files."""
    search(folder, write_scans(folder, 6, tones=0))
    log = folder / "out/observations.jsonl"
    records = [json.loads(line) for line in log.read_text().splitlines()]
    with log.open("a") as more:
        for i in range(6, count):
            record = records[i % 6] | {"observation": f"{i:016x}", "inputs": [f"{folder}/in/{i:06}.fil"]}
            record["header"] = record["header"] | {
                "tstart": 60000 + i * SCAN_DAYS,
                "source": f"{i // 6:07}{'ABACAD'[i % 6]}",
            }
            more.write(json.dumps(record, separators=(",", ":")) + "\n")
    began = time.monotonic()
    done = subprocess.run(
        [PROGRAM, "cadence", "out", "--backend", "cpu"], cwd=folder, capture_output=True, check=False
    )
    seconds, cadences = time.monotonic() - began, done.stderr.count(b"roles from")
    print(f"cadence on {count} scans, in {cadences} cadences: {seconds:.1f} s")


def processor_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def idle(folder: Path, count: int = 50000, seconds: int = 30) -> None:
    """The files are empty, so that each soon has its record. The daemon is then started again."""
    (folder / "in").mkdir()
    for i in range(count):
        (folder / f"in/{i}.fil").touch()
    (folder / "c.yaml").write_text("backend: cpu\noutput: {directory: out}\ninputs: [{watch: in}]")
    for sign, times in ((b"the file is empty", count), (b"already in the log", 1)):
        began = time.monotonic()
        with subprocess.Popen(
            [PROGRAM, "serve", "--config", "c.yaml"], cwd=folder, stderr=subprocess.PIPE
        ) as daemon:
            assert daemon.stderr
            signs = (line for line in daemon.stderr if sign in line)
            for _ in range(times):
                next(signs)
            caught_up, used = time.monotonic() - began, processor_seconds(daemon.pid)
            time.sleep(seconds)
            share = (processor_seconds(daemon.pid) - used) / seconds
            print(f"{count} files: caught up in {caught_up:.1f} s, then used {share:.2%} of a core")
            daemon.terminate()


if __name__ == "__main__":
    steps: dict[str, Callable[[Path], None]] = {"again": again, "cadence": cadence, "idle": idle}
    for name in sys.argv[1:] or steps:
        with tempfile.TemporaryDirectory() as scratch:
            steps[name](Path(scratch))
