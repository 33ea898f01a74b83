#!/usr/bin/env python3
"""Measures what an output folder's age costs: start-up time, memory and the page.

    deploy/age_bench.py PROGRAM FOLDER [--candidates N] [--merge]

It fills a temporary folder in FOLDER with N candidates, of about 600 bytes each, in observations of 1,000.
--merge measures `merge` in place of `serve`. It needs no broker, and uses only loopback.
"""

import argparse
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

PER_OBSERVATION = 1000
PER_FILE = 400_000  # about the 256 MiB at which the package rotates a log


def compact(record):
    return json.dumps(record, separators=(",", ":")) + "\n"


def fill(program, home, count, merged):
    """Copies a real search's lines, under other ids."""
    quiet = {"cwd": home, "check": True, "capture_output": True}
    subprocess.run([program, "simulate", "a.fil", "--channels", "64", "--pulse", "1,100,30"], **quiet)
    subprocess.run([program, "search", "a.fil", "--dm", "200", "--backend", "cpu", "--out", "seed"], **quiet)
    line, record = (
        json.loads((home / f"seed/{name}.jsonl").read_text().splitlines()[0])
        for name in ["candidates", "observations"]
    )
    line |= {"id": "OBS-NUMBER", "observation": "OBS"}
    if merged:
        line |= {"node": "a", "members": [{"node": "a", "id": "OBS-NUMBER", "observation": "OBS"}]}
    lines = "".join(compact(line).replace("NUMBER", str(i)) for i in range(PER_OBSERVATION))
    (home / "out").mkdir()
    log = home / "out/candidates.jsonl"
    for number in range(count // PER_OBSERVATION):
        if number and number * PER_OBSERVATION % PER_FILE == 0:
            log.rename(f"{log}-{number:08}")
        name = f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"
        own = {"observation": name, "inputs": [f"/data/{name}.fil"], "recordings": [name], "content": [name]}
        with log.open("a") as candidates, (home / "out/observations.jsonl").open("a") as observations:
            candidates.write(lines.replace("OBS", name))
            observations.write(compact(record | own))


def measure(program, home, command):
    began = time.monotonic()
    with subprocess.Popen(
        [program, command, "--config", "c.yaml"], cwd=home, stderr=subprocess.PIPE
    ) as process:
        said = b""
        while b"info: ready" not in said:
            said += process.stderr.readline() or sys.exit(said.decode())
        figures = {"start_s": time.monotonic() - began}
        figures["start_cpu_s"] = (
            sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15])) / 100
        )
        if address := re.search(rb"http://\S+", said):
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            for name in ["candidates", "observations"]:
                began = time.monotonic()
                opener.open(
                    f"{address[0].decode()}/api/{name}?limit={200 if name == 'candidates' else 1}"
                ).read()
                figures[f"{name}_page_s"] = time.monotonic() - began
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        figures["peak_mib"] = int(peak[1]) / 1024
        process.terminate()
    index = home / "out/.index.sqlite"
    figures["index_mib"] = index.stat().st_size / 2**20 if index.exists() else 0
    return {name: round(value, 3) for name, value in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("program", type=lambda text: Path(text).resolve())
    parser.add_argument("folder")
    parser.add_argument("--candidates", type=int, default=10_000_000)
    parser.add_argument("--merge", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.folder) as name:
        home = Path(name)
        fill(options.program, home, options.candidates, options.merge)
        # The broker is a port that this script holds and does not listen on.
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))
            merging = f"nats: {{url: 'nats://127.0.0.1:{closed.getsockname()[1]}'}}"
            serving = "backend: cpu\nhttp: 127.0.0.1:0\ninputs: [{watch: in}]"
            (home / "c.yaml").write_text(
                f"output: {{directory: out}}\n{merging if options.merge else serving}"
            )
            for start in ["first start", "later start"]:
                print(
                    start, measure(options.program, home, "merge" if options.merge else "serve"), flush=True
                )


if __name__ == "__main__":
    main()
