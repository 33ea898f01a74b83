#!/usr/bin/env python3
"""A crowded cadence with a known answer: six GBT scans, interferers of ten kinds, and signals from the sky.

Each interferer is in one OFF scan for sure, and in each other scan with a chance of 0.7. Each sky signal is
in the three ON scans, clear of the interferers, and every second one scintillates. Run as a program, this
writes the scans, searches them and prints the score. test_crowded.py runs a small one.
"""

import argparse
import json
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from filterbank import write_fil
from program import Program

CHANNEL_HZ, SPECTRUM_S, LOOKS = 2.7939677238464355, 18.253611008, 102
TOP_MHZ, START_MJD = 1501.46484375, 60000.5
SPECTRA, SCAN_S = 16, 318.0
STARTS = np.arange(6) * SCAN_S / SPECTRUM_S  # in spectra, as all times here are
TIMES = np.arange(-1, STARTS[-1] + SPECTRA + 1, 1 / 32)
CLEARANCE = 100  # channels between a sky signal's path and any interferer's
SHARES = {"steady": 25, "fading": 15, "drifting": 20, "curved": 8, "wandering": 12, "intermittent": 8}
SHARES |= {"wide": 6, "comb": 3, "band": 1, "hopping": 2}


def log_uniform(random, low, high):
    return low * (high / low) ** random.random()


@dataclass
class Emitter:
    kind: str
    path: np.ndarray  # its channel at TIMES
    snr: np.ndarray  # of the matched filter, in each scan
    powers: np.ndarray = field(default_factory=lambda: np.ones((6, SPECTRA)))
    width: float = 0  # at half power, in channels
    teeth: tuple = (0,)  # the offsets of its lines

    def extent(self):
        reach = 2 * self.width + 20
        return self.path.min() + min(self.teeth) - reach, self.path.max() + max(self.teeth) + reach

    def add_to(self, data, scan, random):
        """Adds its power as an FFT's channels see it, and the noise that this power brings."""
        steps = 4 + int(3 * np.abs(np.diff(self.path[::32])).max())
        times = STARTS[scan] + (np.arange(SPECTRA * steps) + 0.5) / steps - 0.5
        path = np.interp(times, TIMES, self.path).reshape(SPECTRA, steps, 1)
        reach = 12 + self.snr[scan] / 100 + 2 * self.width
        for tooth in self.teeth:
            centres = path + tooth
            if self.kind == "hopping":
                centres = centres[:, :1] + random.uniform(0, self.teeth[-1] - tooth, (SPECTRA, 1, 1))
            near = np.arange(int(centres.min() - reach), int(centres.max() + reach))
            offsets = near - centres
            if self.kind in ("band", "hopping"):
                shape = abs(offsets[:, :1]) < self.width / 2
            elif self.width:
                shape = np.exp(-0.5 * (offsets * 2.355 / self.width) ** 2)
            else:
                shape = np.sinc(offsets) ** 2
            strip = shape.mean(axis=1) * self.powers[scan][:, None]
            strip *= self.snr[scan] / np.sqrt((strip**2).sum() * LOOKS)
            variance = (2 * strip + (strip**2 if self.width else 0)) / LOOKS
            data[:, near] += strip + np.sqrt(variance) * random.standard_normal(strip.shape)
            if self.kind == "hopping":
                return


def straight(random, fastest_hz_s, bend_hz_s2=0.0):
    """A path from channel 0 that crosses at least two channels in a scan."""
    drift_hz_s = log_uniform(random, 0.025, fastest_hz_s) * random.choice([-1, 1])
    seconds = TIMES * SPECTRUM_S
    return (drift_hz_s * seconds + np.sign(drift_hz_s) * bend_hz_s2 * seconds**2 / 2) / CHANNEL_HZ


def sky_signal(random, scintillates):
    snr = log_uniform(random, 15, 10000) * np.array([1.0, 0] * 3)
    signal = Emitter("sky", straight(random, 3, random.uniform(0, 1e-5)), snr)
    if scintillates:
        signal.snr[::2] *= random.permutation([1, *random.uniform(1, 3, 2)])
        signal.powers = random.exponential(size=(6, SPECTRA))
    return signal


def interferer(random, kind):
    present = random.random(6) < 0.7
    sure = random.choice([1, 3, 5])
    snr = log_uniform(random, 10, 1000) * 10 ** random.normal(0, 0.15, 6) * present
    snr[sure] = max(snr[sure], snr.max() / 2, 10)
    moves = kind == "drifting" or (kind in ("intermittent", "wide", "comb") and random.random() < 0.5)
    emitter = Emitter(kind, straight(random, 3) * moves, snr)
    if kind == "curved":
        emitter.path = straight(random, 1, log_uniform(random, 1e-5, 1e-3))
    elif kind == "wandering":
        emitter.path = np.cumsum(random.normal(size=len(TIMES))) * log_uniform(random, 0.1, 3) / 32**0.5
    elif kind == "fading":
        emitter.powers = random.exponential(size=(6, SPECTRA))
    elif kind == "wide":
        emitter.width = log_uniform(random, 3, 300)
    elif kind == "comb":
        emitter.teeth = tuple(log_uniform(random, 10, 300) * np.arange(random.integers(3, 9)))
    elif kind == "band":
        emitter.width = log_uniform(random, 300, 3000)
        emitter.snr *= 10
    if kind in ("intermittent", "hopping"):
        emitter.powers = 1.0 * (random.random((6, SPECTRA)) < random.uniform(0.2, 0.7))
        emitter.powers[np.arange(6), random.integers(SPECTRA, size=6)] = 1
    if kind == "hopping":
        emitter.width, emitter.teeth = log_uniform(random, 3, 50), (0, 1500)
    return emitter


def place(random, emitter, channels, lanes):
    """Moves it to a place that is inside the band and clear of the lanes."""
    low, high = emitter.extent()
    while True:
        shift = random.uniform(200 - low, channels - 200 - high)
        if all(high + shift + CLEARANCE < first or last < low + shift - CLEARANCE for first, last in lanes):
            emitter.path = emitter.path + shift
            return emitter


def draw(seed, channels, interferers, signals):
    """Returns the sky's signals, and the interferers."""
    random = np.random.default_rng(seed)
    sky = []
    for i in range(signals):
        sky.append(place(random, sky_signal(random, i % 2), channels, [signal.extent() for signal in sky]))
    lanes = [signal.extent() for signal in sky]
    kinds = random.choice(list(SHARES), interferers, p=np.array(list(SHARES.values())) / 100)
    return sky, [place(random, interferer(random, str(kind)), channels, lanes) for kind in kinds]


def write_scan(path, seed, scan, channels, emitters):
    random = np.random.default_rng([seed, scan])
    data = random.standard_gamma(LOOKS, (SPECTRA, channels), dtype=np.float32) / np.float32(LOOKS)
    for emitter in emitters:
        if emitter.snr[scan]:
            emitter.add_to(data, scan, random)
    header = {"source_name": "ABACAD"[scan], "tstart": START_MJD + scan * SCAN_S / 86400, "tsamp": SPECTRUM_S}
    header |= {"fch1": TOP_MHZ, "foff": -CHANNEL_HZ * 1e-6, "src_raj": 120000.0, "src_dej": 100000.0}
    return write_fil(path, data[:, None], **header)


def score(events, sky, interferers):
    """Of events as (MJD, MHz): how many sky signals have one, and the kinds nearest to the others."""
    found, false = set(), Counter()
    for mjd, mhz in events:
        channel, when = (TOP_MHZ - mhz) * 1e6 / CHANNEL_HZ, (mjd - START_MJD) * 86400 / SPECTRUM_S - 0.5

        def distance(emitter, channel=channel, when=when):
            return np.abs(np.interp(when, TIMES, emitter.path) + np.array(emitter.teeth) - channel).min()

        nearest = min(range(len(sky)), key=lambda i: distance(sky[i]))
        if distance(sky[nearest]) > CLEARANCE / 2:
            false[min(interferers, key=distance).kind] += 1
        elif nearest in found:
            false["sky, again"] += 1
        else:
            found.add(nearest)
    return len(found), false


def our_events(program, files):
    program.search(*files, "--drift", 4, "--cutouts-mib", 0)
    listed = program.run("cadence", "out", "--json", "--backend", program.backend).stdout
    return [(event["mjd"], event["frequency_mhz"]) for event in map(json.loads, listed.splitlines())]


def turboseti_events(files):
    """Its search at the same limits, and the events of find_event's strictest filter."""
    from turbo_seti.find_doppler.find_doppler import FindDoppler
    from turbo_seti.find_event.find_event import find_events

    for file in files:
        FindDoppler(str(file), max_drift=4, snr=10, out_dir=str(file.parent), log_level_int=40).search()
    table = find_events([str(file.with_suffix(".dat")) for file in files], SNR_cut=10, filter_threshold=3)
    firsts = [] if table is None else table.groupby("Hit_ID").first().itertuples()
    return [(float(row.MJD) + SPECTRUM_S / 2 / 86400, row.Freq) for row in firsts]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--channels", type=int, default=1 << 22)
    parser.add_argument("--interferers", type=int, default=5000)
    parser.add_argument("--signals", type=int, default=100)
    parser.add_argument("--turboseti", action="store_true", help="also score turboSETI on the same files")
    parser.add_argument("--keep", type=Path, help="a new folder for the scans and the results")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        sky, interferers = draw(options.seed, options.channels, options.interferers, options.signals)
        files = [
            write_scan(folder / f"scan{scan}.fil", options.seed, scan, options.channels, sky + interferers)
            for scan in range(6)
        ]
        program = Program(folder, options.backend)
        searches = {"beamsift": lambda: our_events(program, files)}
        if options.turboseti:
            searches["turboSETI"] = lambda: turboseti_events(files)
        for name, search in searches.items():
            start = time.monotonic()
            events = search()
            seconds = time.monotonic() - start
            found, false = score(events, sky, interferers)
            print(f"{name}: {found} of {len(sky)} found, in {seconds:.1f} s; false: {dict(false)}")

        program.search(
            write_scan(folder / "clean.fil", options.seed, 0, options.channels, sky),
            "--drift",
            4,
            "--cutouts-mib",
            0,
        )
        *crowded, clean = [record["elapsed_s"] for record in program.observations()]
        print(f"a scan takes {np.median(crowded):.3f} s, and {clean:.3f} s without the interferers")


if __name__ == "__main__":
    main()
