#!/usr/bin/env python3
"""Measures what an output folder's age costs: start-up time, memory and the page.

    deploy/age_bench.py PROGRAM FOLDER [--candidates N] [--merge]

It fills a temporary folder in FOLDER with N candidates, of about 600 bytes each, in observations of 1,000.
--merge measures `merge` in place of `serve`. It needs no broker, and uses only loopback.
"""

import argparse
import re
import socket
import time
from pathlib import Path

from harness import Bench, Record, as_line, processor_seconds, scratch

PER_OBSERVATION = 1000
PER_FILE = 400_000  # about the 256 MiB at which the package rotates a log


def fill(bench: Bench, count: int, merged: bool) -> None:
    """Writes logs that repeat a real search's candidate and record, under other ids."""
    bench.run("simulate", "a.fil", "--channels", 64, "--pulse", "1,100,30")
    bench.run("search", "a.fil", "--dm", 200, "--backend", "cpu", "--out", "seed")
    candidate = bench.records("seed/candidates.jsonl")[0] | {"id": "OBS-NUMBER", "observation": "OBS"}
    record = bench.records("seed/observations.jsonl")[0]
    if merged:
        candidate |= {"node": "a", "members": [{"node": "a", "id": "OBS-NUMBER", "observation": "OBS"}]}
    lines = "".join(as_line(candidate).replace("NUMBER", str(i)) for i in range(PER_OBSERVATION))
    log = bench.folder / "out/candidates.jsonl"
    log.parent.mkdir()
    for number in range(count // PER_OBSERVATION):
        if number and number * PER_OBSERVATION % PER_FILE == 0:
            log.rename(f"{log}-{number:08}")
        # The multiplier scatters the ids, as a hash would.
        name = f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"
        own = {"observation": name, "inputs": [f"/data/{name}.fil"], "recordings": [name], "content": [name]}
        with log.open("a") as candidates, log.with_name("observations.jsonl").open("a") as observations:
            candidates.write(lines.replace("OBS", name))
            observations.write(as_line(record | own))


def measure(bench: Bench, settings: str, command: str) -> Record:
    began = time.monotonic()
    with bench.daemon(settings, command) as process:
        figures = {"start_s": time.monotonic() - began, "start_cpu_s": processor_seconds(process)}
        for name, limit in [("candidates", 200), ("observations", 1)] if command == "serve" else []:
            began = time.monotonic()
            bench.get(f"/api/{name}?limit={limit}")
            figures[f"{name}_page_s"] = time.monotonic() - began
        peak_kib = re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[0]
        figures["peak_mib"] = int(peak_kib) / 1024
    index = bench.folder / "out/.index.sqlite"
    figures["index_mib"] = index.stat().st_size / 2**20 if index.exists() else 0
    return {name: round(value, 3) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=Path)
    parser.add_argument("folder")
    parser.add_argument("--candidates", type=int, default=10_000_000)
    parser.add_argument("--merge", action="store_true")
    options = parser.parse_args()
    with scratch(options.program, options.folder) as bench, socket.socket() as closed:
        fill(bench, options.candidates, options.merge)
        # The broker is a port that this script holds and does not listen on.
        closed.bind(("127.0.0.1", 0))
        merging = (f"nats: {{url: 'nats://127.0.0.1:{closed.getsockname()[1]}'}}", "merge")
        serving = ("backend: cpu\nhttp: 127.0.0.1:0\ninputs: [{watch: in}]", "serve")
        for start in ["first start", "later start"]:
            print(start, measure(bench, *(merging if options.merge else serving)), flush=True)


if __name__ == "__main__":
    main()
