"""Benchmarks of the daemon, over loopback. docs/performance.md gives the method and the figures.

rate      pulse-meerkat beams over SPEAD in real time: no loss, and each burst logged within 2 s
overload  twice the data that the CPU back end can take: it sheds, says so, and its memory is flat
churn     observations by TCP, SPEAD and watched folder in turn: memory and open files are flat
"""

import argparse
import json
import socket
import statistics
import subprocess
import sys
import time
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import Bench, Record, scratch

# MeerKAT's L band, which is the default both of a SPEAD input and of `simulate`.
HEAP_S = 2**28 / 1712e6
SPECTRUM_S = HEAP_S / 512
DELAY_S_PER_DM = 4148.808 * (856.418**-2 - 1711.582**-2)
# The daemon publishes its counters this often.
COUNTER_DELAY_S = 0.02
# The limits for passing. They are goals that were chosen, and not measurements.
MOST_LATENCY_S = 2.0
MOST_GROWTH = 0.02  # of memory that counts as flat
LEAST_FOUND = 0.99  # of the bursts
MOST_SLOWDOWN = 1.02  # of the sender, against real time
# A candidate stands for a burst if it arrives this near it at the top and at the bottom of the band. These
# are judgements, far below the 10 s between a beam's bursts on average.
MOST_APART_AT_TOP_S = 0.15
MOST_APART_AT_BOTTOM_S = 0.3
PULSE_SEARCH = "{pulse: {dm_max: 5000, max_width_s: 0.157}}"


def simulate_beams(bench: Bench, beams: int, seconds: float, *interference: object) -> list[str]:
    files = [f"{beam}.fil" for beam in range(beams)]
    shape = ["--spectra", round(seconds / SPECTRUM_S), "--pulses", max(1, round(seconds / 10))]
    bench.run("simulate", *files, *shape, "--dm", 4500, *interference)
    return files


@dataclass
class Replay:
    """What was seen while beams were sent. Times count from the first packet."""

    candidates: list[tuple[float, Record]]  # each with the time when it was in the log
    statuses: list[Record]  # one a second
    sending_s: float
    record: Record  # the observation's


def replay(bench: Bench, files: list[str], settings: str, repeats: int, speed: int = 1) -> Replay:
    inputs = f"inputs: [{{spead: '127.0.0.1:0', beams: {len(files)}, epoch_mjd: 60000}}]"
    with (
        bench.daemon(f"http: 127.0.0.1:0\n{settings}\nsearch: {PULSE_SEARCH}\n{inputs}"),
        (bench.folder / "out/candidates.jsonl").open() as log,
    ):
        to = f"spead://127.0.0.1:{bench.port('spead')}"
        pace = ["--repeat", repeats, "--speed", speed]
        send = bench.command("send", *files, "--beams", "--to", to, *pace, "--config", "daemon.yaml")
        sender = subprocess.Popen(send, cwd=bench.folder)
        bench.wait_for(lambda: bench.get("/api/status")["inputs"][0]["packets"])
        start = time.monotonic() - COUNTER_DELAY_S
        seen = Replay([], [], 0, {})
        # Lines are parsed afterwards, so that the time to do so does not count as latency.
        lines: list[tuple[float, str]] = []
        unread = ""
        while not seen.record:
            seen.record = next(iter(bench.records()), {})
            *whole, unread = (unread + log.read()).split("\n")
            now = time.monotonic() - start
            lines += [(now, line) for line in whole]
            if sender.poll() is None:
                seen.sending_s = now
                if now > len(seen.statuses) + 1:
                    seen.statuses.append(bench.get("/api/status"))
            time.sleep(0.005)
        sender.wait()
    seen.candidates = [(at, json.loads(line)) for at, line in lines]
    return seen


def bursts_in(bench: Bench, file: str, repeats: int) -> list[Record]:
    (truth,) = bench.records(f"{file}.truth.json")
    period_s = truth["header"]["nspectra"] * SPECTRUM_S
    return [
        burst | {"time_s": burst["time_s"] + repeat * period_s}
        for repeat in range(repeats)
        for burst in truth["signals"]
    ]


def latencies(bench: Bench, files: list[str], seen: Replay, repeats: int) -> list[tuple[float, float | None]]:
    """For each burst: the start of the frame with its lowest channel, and the time until it was logged."""
    by_beam = defaultdict(list)
    for at, one in seen.candidates:
        for each in one["beams"] if one["verdict"] == "candidate" else []:
            by_beam[each["beam"]].append((at, one))
    result: list[tuple[float, float | None]] = []
    for beam, file in enumerate(files):
        for burst in bursts_in(bench, file, repeats):
            lowest_s = burst["time_s"] + DELAY_S_PER_DM * burst["dm"]
            logged = [
                at
                for at, one in by_beam[beam]
                if abs(one["time_s"] - burst["time_s"]) < MOST_APART_AT_TOP_S
                and abs(one["time_s"] + DELAY_S_PER_DM * one["dm"] - lowest_s) < MOST_APART_AT_BOTTOM_S
            ]
            arrival_s = lowest_s // HEAP_S * HEAP_S
            result.append((arrival_s, logged[0] - arrival_s if logged else None))
    return result


def is_flat(values: list[float]) -> bool:
    return max(values) <= values[0] * (1 + MOST_GROWTH)


def rate(bench: Bench, options: argparse.Namespace) -> tuple[Record, bool]:
    interference = ["--shared-noise", options.shared_noise, *(["--busy"] if options.busy else [])]
    files = simulate_beams(bench, options.beams, options.seconds / options.repeat, *interference)
    seen = replay(bench, files, f"backend: {options.backend}", options.repeat)
    bursts = latencies(bench, files, seen, options.repeat)
    delays = sorted(delay for _, delay in bursts if delay is not None)
    traffic = seen.record["traffic"]
    lost = sum(traffic["heaps_lost"].values())
    report = {
        "device": seen.statuses[-1]["device"],
        "gigabits_per_s": 8e-9 * traffic["bytes"] / seen.sending_s,
        "traffic": traffic,
        "lost_by_each_second": [
            sum(status["inputs"][0]["heaps_lost"].values()) for status in seen.statuses if lost
        ],
        "bursts": len(bursts),
        "found": len(delays),
        "lines": len(seen.candidates),
        "verdicts": Counter(one["verdict"] for _, one in seen.candidates),
        "canceller": seen.record["canceller"],
        "latency_s": {
            "median": statistics.median(delays),
            "p99": delays[len(delays) * 99 // 100],
            "most": delays[-1],
        },
        "late": sum(delay > MOST_LATENCY_S for delay in delays),
        "slowest": sorted(((delay, at) for at, delay in bursts if delay), reverse=True)[:8],
        "sending_s": seen.sending_s,
        "most_backlog_s": max(status["inputs"][0]["backlog_s"] for status in seen.statuses),
        "real_time_factor": seen.statuses[-1]["inputs"][0]["real_time_factor"],
        "resident_mib": max(status["resident_bytes"] for status in seen.statuses) / 2**20,
        "resident_mib_every_10_s": [status["resident_bytes"] >> 20 for status in seen.statuses[9::10]],
    }
    on_time = seen.sending_s < MOST_SLOWDOWN * options.seconds and delays[-1] <= MOST_LATENCY_S
    return report, lost == 0 and on_time and len(delays) >= LEAST_FOUND * len(bursts)


def overload(bench: Bench, options: argparse.Namespace) -> tuple[Record, bool]:
    machine = ["--backend", "cpu", "--threads", options.threads]
    timing = bench.run("bench", "pulse-meerkat", *machine, "--runs", 1, "--json").stdout
    capacity = json.loads(timing)["times_real_time"]
    files = simulate_beams(bench, round(2 * capacity / options.speed), options.seconds)
    seen = replay(bench, files, f"backend: cpu\nthreads: {options.threads}", options.speed, options.speed)
    resident = [status["resident_bytes"] / 2**20 for status in seen.statuses[len(seen.statuses) // 4 :]]
    traffic = seen.record["traffic"]
    said_so = "heaps shed" in bench.said() and seen.record["status"] == "partial"
    report = {
        "capacity_beams": capacity,
        "beams": len(files),
        "traffic": traffic,
        "share_searched": seen.record["spectra_searched"] / seen.record["header"]["nspectra"],
        "said_so": said_so,
        "resident_mib": {"after_a_quarter": resident[0], "most": max(resident), "last": resident[-1]},
    }
    return report, traffic["heaps_lost"]["shed"] > 0 and said_so and is_flat(resident)


def churn(bench: Bench, options: argparse.Namespace) -> tuple[Record, bool]:
    bench.run("simulate", "tones.fil", "--channels", 16384, "--tones", 2)
    bench.run("simulate", "pulses.fil", "--spectra", 1024, "--pulse", "0.05,30,20")
    contents = [(bench.folder / name).read_bytes() for name in ["tones.fil", "pulses.fil"]]
    inputs = "[{tcp: '127.0.0.1:0'}, {spead: '127.0.0.1:0', epoch_mjd: 60000}, {watch: in, settle_s: 0}]"
    statuses = []
    search = "{pulse: {dm_max: 100}, drift: {max_rate: 10}}"
    with bench.daemon(f"http: 127.0.0.1:0\nbackend: {options.backend}\nsearch: {search}\ninputs: {inputs}"):
        to = f"spead://127.0.0.1:{bench.port('spead')}"

        def all_ended(count: int) -> bool:
            now = bench.get("/api/status")["inputs"]
            return (
                all(not one["searching"] for one in now)
                and sum(sum(one["observations"].values()) for one in now) == count
            )

        for number in range(1, options.observations + 1):
            content = contents[number % 2].replace(b"SIMULATED", b"%9d" % number)
            if number % 3 == 0:
                with socket.create_connection(("127.0.0.1", bench.port("tcp"))) as connection:
                    connection.sendall(content)
                    connection.shutdown(socket.SHUT_WR)
                    connection.recv(1)
            elif number % 3 == 1:
                bench.run("send", "pulses.fil", "--to", to, "--config", "daemon.yaml", "--speed", 20)
            else:
                (bench.folder / "next").write_bytes(content)
                (bench.folder / "next").rename(bench.folder / f"in/{number}.fil")
            if number % (options.observations // 10) == 0:
                bench.wait_for(lambda: all_ended(number))  # noqa: B023
                statuses.append(bench.get("/api/status"))
    resident = [status["resident_bytes"] / 2**20 for status in statuses]
    files = [status["open_files"] for status in statuses]
    whole = sum(record["status"] == "complete" and record["candidates"] > 0 for record in bench.records())
    report = {
        "device": statuses[0]["device"],
        "complete": whole,
        "resident_mib": resident,
        "open_files": files,
    }
    return report, whole == options.observations and is_flat(resident[2:]) and max(files) == files[0]


def main() -> int:
    benchmarks = {"rate": rate, "overload": overload, "churn": churn}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--program", type=Path, default=Path("build/beamsift"))
    parser.add_argument("--backend", default="auto", help="of rate and churn")
    parser.add_argument(
        "--beams", type=int, default=256, help="of rate; each takes 200 MB a minute in $TMPDIR"
    )
    parser.add_argument("--busy", action="store_true", help="for rate: add a busy site to the beams")
    parser.add_argument(
        "--shared-noise",
        type=float,
        default=0,
        help="for rate: add noise of this many sigmas that all beams share",
    )
    parser.add_argument(
        "--repeat", type=int, default=1, help="for rate: send shorter files this many times, to save space"
    )
    parser.add_argument("--seconds", type=float, default=60, help="of rate and overload")
    parser.add_argument("--threads", type=int, default=2, help="of overload")
    parser.add_argument(
        "--speed",
        type=int,
        default=1,
        help="for overload: send fewer beams this many times faster, to save memory",
    )
    parser.add_argument("--observations", type=int, default=1000, help="of churn")
    options = parser.parse_args()
    with scratch(options.program, patience_s=120) as bench:
        report, passed = benchmarks[options.benchmark](bench, options)
    print(json.dumps({"benchmark": options.benchmark, "passed": passed} | report))
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
