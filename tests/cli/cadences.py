"""Writes the scans of a cadence, with no help from the program."""

import json
from dataclasses import dataclass

import numpy as np
from filterbank import write_fil

# As at the GBT: 16 spectra a scan, and 28 s to slew.
CHANNEL_HZ = 2.794
SPECTRUM_S = 18.25
SCAN_S = 320.0
START_MJD = 60000.5
TOP_MHZ = 1500.0
DEGREES = 4 * CHANNEL_HZ * SPECTRUM_S


@dataclass
class Tone:
    """Its time counts from the middle of the first scan's first spectrum."""

    channel: float  # down from TOP_MHZ
    drift_hz_s: float
    snr: list  # in each scan, of the matched filter over 16 spectra
    bend_hz_s2: float = 0.0
    width_hz: float = 0.0
    beam: int = 0

    def mhz(self, time_s=0.0):
        moved_hz = self.drift_hz_s * time_s + self.bend_hz_s2 * time_s**2 / 2
        return TOP_MHZ + 1e-6 * (moved_hz - self.channel * CHANNEL_HZ)

    def add_to(self, data, start_s, top_mhz, snr):
        within = (np.arange(256) + 0.5) / 256 - 0.5
        times = start_s + SPECTRUM_S * (np.arange(len(data))[:, None] + within)
        hz = 1e6 * (top_mhz - self.mhz(times)) + self.width_hz * within[np.arange(256) * 97 % 256]
        rows = np.arange(len(data))[:, None]
        channels = np.rint(hz / CHANNEL_HZ).astype(int)
        cells, counts = np.unique((rows << 32) + channels + (1 << 31), return_counts=True)
        rows, channels = cells >> 32, (cells & 0xFFFFFFFF) - (1 << 31)
        sigmas = snr * counts / np.sqrt(np.sum(counts**2.0) * 16 / len(data))
        inside = (channels >= 0) & (channels < data.shape[1])
        data[rows[inside], channels[inside]] += sigmas[inside]


def write_scans(folder, tones, sources="ABACAD", name="scan", *, channels=8192, spectra=16, **how):
    """Returns the files in order of time, which their names do not follow."""
    top_mhz, beam = how.get("top_mhz", TOP_MHZ), how.get("beam", 0)
    period_s = SCAN_S + (spectra - 16) * SPECTRUM_S
    random = np.random.default_rng([how.get("seed", 1), beam])
    paths = []
    for scan, source in enumerate(sources):
        data = (random.chisquare(DEGREES, (spectra, channels)) - DEGREES) / np.sqrt(2 * DEGREES)
        for tone in tones:
            if tone.snr[scan] and tone.beam == beam:
                tone.add_to(data, scan * period_s, top_mhz, tone.snr[scan])
        if "alter" in how:
            how["alter"](scan, data)
        step = -1 if how.get("ascending") else 1
        header = {
            "source_name": source,
            "tstart": START_MJD + (how.get("delay_s", 0) + scan * period_s) / 86400,
            "tsamp": SPECTRUM_S,
            "fch1": top_mhz - (channels - 1) * CHANNEL_HZ * 1e-6 * (step < 0),
            "foff": -step * CHANNEL_HZ * 1e-6,
        }
        paths.append(write_fil(folder / f"{name}{9 - scan}.fil", 10 + data[:, None, ::step], **header))
    return paths


def judge(program, *arguments, status=0):
    """The lines of `cadence --json`, by falling frequency, and its log."""
    result = program.run("cadence", "out", "--json", "--backend", program.backend, *arguments, status=status)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    return sorted(lines, key=lambda line: -line["frequency_mhz"]), result.stderr


def results(line):
    return " ".join(scan["result"] for scan in line["scans"])


def roles(line):
    return "".join("A" if scan["role"] == "on" else "-" for scan in line["scans"])
