"""Times `candidates --top 100` and the page's first view, on a long log.

    build/venv/bin/python tests/cli/triage_bench.py FOLDER [CANDIDATES]

It fills a temporary folder in FOLDER with ten million candidates by default, which take 7 GB.
"""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from logs import text_of
from page import Page, open_chromium
from program import Program, Server, wait_for

PER_OBSERVATION = 1000
PER_FILE = 400_000  # about the 256 MiB at which the package rotates a log
RUNS = 5


def fill(program, count):
    """Repeats a real candidate and record under other ids, with random S/N and DM. Nine in ten are rfi."""
    program.run("simulate", "a.fil", "--channels", 64, "--pulse", "1,100,30")
    program.search("a.fil", "--dm", 200)
    (candidate,), (record,) = program.candidates(), program.observations()
    own = {
        "id": "OBS-%d",
        "observation": "OBS",
        "verdict": "%s",
        "snr": "%.3f",
        "dm": "%.4f",
        "group": "OBS-%d",
    }
    line = text_of([candidate | own]).replace('"%.3f"', "%.3f").replace('"%.4f"', "%.4f")
    log, random = program.folder / "out/candidates.jsonl", np.random.default_rng(1)
    for number in range(count // PER_OBSERVATION):
        if number * PER_OBSERVATION % PER_FILE == 0:
            log.rename(f"{log}-{number:08}")
        name = f"{(number + 1) * 0x9E3779B97F4A7C15 % 2**64:016x}"
        snrs, dms = 8 + 8 * random.pareto(1.5, PER_OBSERVATION), random.uniform(2, 2000, PER_OBSERVATION)
        named = line.replace("OBS", name)
        values = enumerate(zip(snrs.tolist(), dms.tolist(), strict=True))
        others = {
            "observation": name,
            "inputs": [f"/data/{name}.fil"],
            "recordings": [name],
            "content": [name],
        }
        with log.open("a") as candidates, log.with_name("observations.jsonl").open("a") as observations:
            candidates.write(
                "".join(named % (i, "rfi" if i % 10 else "candidate", *pair, i) for i, pair in values)
            )
            observations.write(text_of([record | others]))


def report(name, work, runs=RUNS):
    seconds = []
    for _ in range(runs):
        began = time.monotonic()
        work()
        seconds.append(time.monotonic() - began)
    print(f"{name}: median {statistics.median(seconds):.2f} s, longest {max(seconds):.2f} s", flush=True)


def top(program, *flags):
    lines = program.run("candidates", "out", "--top", 100, "--format", "jsonl", *flags).stdout.splitlines()
    assert len([json.loads(line) for line in lines]) == 100


def first_view(program, browser, query):
    """From the start of `view` until the table has its rows."""
    server = Server(program, ["view", "out", "--http", "127.0.0.1:0"], "info: serving")
    try:
        page = Page(browser, server, query)
        wait_for(lambda: "200 candidate(s)" in page.text("#count"))
    finally:
        server.process.kill()
        server.process.wait()


def main():
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as folder, open_chromium() as browser:
        program = Program(Path(folder).resolve(), "cpu")
        fill(program, int(sys.argv[2]) if len(sys.argv) > 2 else 10_000_000)
        os.sync()
        report("the first view, with no cache", lambda: first_view(program, browser, ""))
        report("--top 100, making the cache", lambda: top(program), runs=1)
        report("--top 100, with no index of the logs", lambda: top(program))
        program.search("a.fil", "--dm", 200)
        for flags in [[], ["--verdict", "candidate"], ["--sort", "dm"], ["--dm", "100:1000"]]:
            report(" ".join(["--top 100", *flags]), lambda flags=flags: top(program, *flags))
        for query in ["", "?sort=snr"]:
            report(f"the first view of /{query}", lambda query=query: first_view(program, browser, query))
        print(f".maxima: {(program.folder / 'out/.maxima').stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
