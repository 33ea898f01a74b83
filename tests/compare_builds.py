#!/usr/bin/env python3
"""Shows that a change to the code has changed no result, by running two programs on the same inputs.

    tests/compare_builds.py OLD_PROGRAM NEW_PROGRAM [--backend gpu] [--samples FOLDER]

Logs, exports, cut-outs, listings and the names and labels of the metrics must be the same byte for byte,
apart from the time that a search took. It exits with 1 if they are not.
"""

import argparse
import json
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from contextlib import ExitStack
from pathlib import Path

TONES = "--channels 65536 --spectra 48 --tones 12 --rfi-tones 2 --rolloff 0.1 --dc-spike"
PULSES = "--channels 256 --channel-hz 3343750 --tsamp 0.0005 --spectra 40000 --pulses 6 --dm 800"
BEAMS = " ".join(f"{{0}}{beam}.fil" for beam in range(9))
SIMULATIONS = [
    f"tones.fil {TONES}",
    f"pulses.fil {PULSES} --pulse 3,0,40,0.002",
    f"{BEAMS.format('t')} --channels 16384 --tones 3 --rfi-tones 2",
    f"{BEAMS.format('p')} {PULSES}",
]
SEARCHES = [
    "tones.fil --drift 4 --export dat",
    "tones.fil --drift 2 --window 300 --snr 8 --mask-channels 100:900 --coarse-size 32768",
    "tones.fil --drift 4 --snr 9 --shard 0/2",
    "pulses.fil --dm 1000 --export cand",
    "pulses.fil --dm 10:900 --max-width 0.05 --mask-mhz 1000:1050",
    f"--beams {BEAMS.format('t')}",
    f"--beams {BEAMS.format('p')} --dm 900 --incoherent-beam 8",
]
DAEMON = """
http: 127.0.0.1:0
search: {drift: {window_s: 200}, pulse: {snr: 9}, beams: {max_beams: 3}}
injection: {per_hour: 600, snr: [15, 30]}
inputs: [{watch: in, settle_s: 0.1, wait_s: 0.1}, {tcp: '127.0.0.1:%d'}]
"""


def without_timing(path):
    if path.name != "observations.jsonl":
        return path.read_bytes()
    return sorted(
        re.sub(r'"(elapsed_s":[^,]*|stamps":[^]]*)', "", line) for line in path.read_text().splitlines()
    )


def serve(program, home, backend, port):
    """Returns the metrics without their values, and the keys of the status."""
    (home / "c.yaml").write_text(f"backend: {backend}\noutput: {{directory: out/daemon}}{DAEMON % port}")
    command = [program, "serve", "--config", "c.yaml"]
    with (
        subprocess.Popen(command, cwd=home, stderr=subprocess.PIPE, text=True) as daemon,
        ExitStack() as stack,
    ):
        stack.callback(daemon.terminate)
        address = next(found[0] for line in daemon.stderr if (found := re.search(r"http://\S+", line)))
        log = home / "out/daemon/observations.jsonl"
        deadline = time.monotonic() + 120
        for count, name in enumerate(["", "tones.fil", "pulses.fil"]):
            if name:
                subprocess.run(
                    [program, "send", name, "--to", f"tcp://127.0.0.1:{port}"],
                    cwd=home,
                    check=True,
                    capture_output=True,
                )
            while log.read_text().count("\n") < count + 2 and time.monotonic() < deadline:
                time.sleep(0.1)
        get = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        metrics = re.sub(r"(?m)^([^#].*) \S+$", r"\1", get(f"{address}/metrics").read().decode())
        keys = re.findall(r'"(\w+)":', json.dumps(json.load(get(f"{address}/api/status"))))

    return {"metrics": re.sub(r"(?m)^# HELP.*", "", metrics), "status": keys}


def results(program, home, backend, port):
    def run(line):
        done = subprocess.run([program, *line.split()], cwd=home, capture_output=True, check=False)
        return done.returncode, done.stdout

    found = {line: run(f"search {line} --backend {backend} --out out/{i}") for i, line in enumerate(SEARCHES)}
    for sample in sorted(home.glob("sample-*")):
        found[sample.name] = run(f"search {sample.name} --no-join --backend {backend} --out out/samples")
    found |= serve(program, home, backend, port)
    for folder in sorted((home / "out").iterdir()):
        for form in ["table", "csv"]:
            code, rows = run(f"candidates {folder} --format {form}")
            found[f"{folder.name} as {form}"] = code, sorted(rows.splitlines())
    for path in (home / "out").rglob("*"):
        if path.suffix in {".jsonl", ".dat", ".cand", ".fil"} or path.parent.name == ".shards":
            content = path.name if path.parent.name == ".shards" else without_timing(path)
            found[str(path.relative_to(home))] = (
                sorted(content.splitlines()) if path.name == "candidates.jsonl" else content
            )
    shutil.rmtree(home / "out")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs=2, type=lambda text: Path(text).resolve())
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--samples", type=Path, help="a folder of real recordings, to search too")
    options = parser.parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for line in SIMULATIONS:
            subprocess.run(
                [options.programs[0], "simulate", *line.split()], cwd=home, check=True, capture_output=True
            )
        (home / "in").mkdir()
        for file in ["tones.fil", "pulses.fil"]:
            shutil.copy(home / file, home / "in")
        for sample in options.samples.iterdir() if options.samples else []:
            if sample.suffix in {".fil", ".h5", ".fits"}:
                shutil.copy(sample, home / f"sample-{sample.name}")
        old, new = (results(program, home, options.backend, port) for program in options.programs)
    different = [key for key in sorted(old | new) if old.get(key) != new.get(key)]
    for key in different[:20]:
        before, after = str(old.get(key)), str(new.get(key))
        at = max(
            0,
            next((i for i, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
            - 80,
        )
        print(f"{key} differs:\n  old: {before[at : at + 240]}\n  new: {after[at : at + 240]}")
    count = sum(len(value) for key, value in old.items() if key.endswith("candidates.jsonl"))
    print(f"{len(different)} of {len(old)} results differ; the old program logged {count} candidates")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
