#!/usr/bin/env python3
"""Measures what many files cost: `folder_bench.py [again] [cadence] [idle]`. It runs on the CPU."""

import os
import struct
import sys
import time
from collections.abc import Callable
from pathlib import Path

from harness import Bench, as_line, processor_seconds, scratch

PROGRAM = Path(os.environ.get("BEAMSIFT_PROGRAM", Path(__file__).parents[1] / "build/beamsift"))
SCAN_DAYS = 320 / 86400


def source_of(scan: int) -> str:
    return f"{scan // 6:07}{'ABACAD'[scan % 6]}"


def write_scans(bench: Bench, count: int, tones: int) -> list[str]:
    """Small drift scans of one night, each with its own start, whose sources are ABACAD over and over."""
    bench.run("simulate", "model", "--channels", 512, "--tones", tones, "--drift", 0.2, "--source", "@" * 8)
    model = (bench.folder / "model").read_bytes()
    start = model.index(b"tstart") + len(b"tstart")
    (bench.folder / "in").mkdir()
    names = [f"in/{i:06}.fil" for i in range(count)]
    for i, name in enumerate(names):
        dated = model[:start] + struct.pack("<d", 60000 + i * SCAN_DAYS) + model[start + 8 :]
        (bench.folder / name).write_bytes(dated.replace(b"@" * 8, source_of(i).encode(), 1))
    return names


def search_seconds(bench: Bench, names: list[str]) -> float:
    began = time.monotonic()
    bench.run("search", *names, "--drift", 0.2, "--backend", "cpu", "--out", "out")
    return time.monotonic() - began


def again(bench: Bench) -> None:
    for count in (100, 1000):
        with scratch(bench.program) as own:
            names = write_scans(own, count, tones=2)
            search_seconds(own, names)
            seconds = sorted(search_seconds(own, names) for _ in range(3))[1]
        print(f"searching {count} finished files again: {seconds:.2f} s")


def cadence(bench: Bench, count: int = 60000) -> None:
    """The log is that of six scans, written again for each further six. Only the first six have files."""
    search_seconds(bench, write_scans(bench, 6, tones=0))
    records = bench.records()
    with (bench.folder / "out/observations.jsonl").open("a") as log:
        for i in range(6, count):
            header = records[i % 6]["header"] | {"tstart": 60000 + i * SCAN_DAYS, "source": source_of(i)}
            own = {"observation": f"{i:016x}", "inputs": [f"{bench.folder}/in/{i:06}.fil"], "header": header}
            log.write(as_line(records[i % 6] | own))
    began = time.monotonic()
    cadences = bench.run("cadence", "out", "--backend", "cpu", check=False).stderr.count("roles from")
    print(f"cadence on {count} scans, in {cadences} cadences: {time.monotonic() - began:.1f} s")


def idle(bench: Bench, count: int = 50000, seconds: int = 30) -> None:
    """The files are empty, so that each soon has its record. The daemon is then started again."""
    (bench.folder / "in").mkdir()
    for i in range(count):
        (bench.folder / f"in/{i}.fil").touch()
    for sign, times in (("the file is empty", count), ("already in the log", 1)):
        began = time.monotonic()
        with bench.daemon("backend: cpu\ninputs: [{watch: in}]", sign=sign, times=times) as process:
            caught_up, used = time.monotonic() - began, processor_seconds(process)
            time.sleep(seconds)
            share = (processor_seconds(process) - used) / seconds
        print(f"{count} files: caught up in {caught_up:.1f} s, then used {share:.2%} of a core")


if __name__ == "__main__":
    steps: dict[str, Callable[[Bench], None]] = {"again": again, "cadence": cadence, "idle": idle}
    for step in sys.argv[1:] or steps:
        with scratch(PROGRAM) as fresh:
            steps[step](fresh)
