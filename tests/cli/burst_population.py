"""Bursts of the shapes that have been published, and how many of them the program finds.

    python tests/cli/burst_population.py build/beamsift [--bursts 2000] [--samples FOLDER] [--backend gpu]

prints the figures of docs/performance.md. test_burst_population.py runs a small share of it.
"""

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np
from busy_site import add_busy_site
from filterbank import read_fil, write_fil

K_DM = 4148.808


@dataclass(frozen=True)
class Receiver:
    mhz: np.ndarray
    tsamp: float
    dm_max: float  # of its bursts

    def delays(self, dm):
        return K_DM * dm * (self.mhz**-2 - self.mhz.max() ** -2)


def receiver(low, high, channels, tsamp, dm_max):
    return Receiver(high - (np.arange(channels) + 0.5) * (high - low) / channels, tsamp, dm_max)


RECEIVERS = {
    "1000-1500 MHz": receiver(1000, 1500, 512, 5e-4, 1800),
    "400-800 MHz": receiver(400, 800, 1024, 1e-3, 800),
    "704-4032 MHz": receiver(704, 4032, 1024, 1e-3, 1200),
}
# The edges of the ranges that are reported for each parameter.
RANGES = {
    "snr": [12, 15, 20, 30, 100, 1000, 10000],
    "dm": [10, 30, 100, 300, 1800],
    "width_ms": [0.2, 1, 3, 10, 30],
    "scattering_ms": [0, 0.3, 3, 10, 100],
    "bandwidth": [0.05, 0.1, 0.2, 0.5, 1.1],
    "drift": [0, 0.01, 0.5, 1],
    "components": [1, 2, 3, 6],
}


def log_uniform(rng, low, high):
    return low * (high / low) ** rng.random()


@dataclass
class Burst:
    """Half are one smooth pulse across the band. The rest are narrow components that drift down.

    `bandwidth` is a component's width at half power, as a share of its frequency, or 1 for the whole band.
    `drift` is how many of its own widths a component slides in crossing that. `scattering_ms` is at the
    burst's middle frequency, and goes as frequency^-4.
    """

    time: float
    values: dict
    centre_mhz: float
    span: tuple = ()  # of its light about the track, in seconds
    counts: bool = False
    lines: list = field(default_factory=list)

    @staticmethod
    def draw(rng, band, time):
        repeater = rng.random() < 0.5
        values = {
            "snr": log_uniform(rng, 12, 30) if rng.random() < 0.6 else log_uniform(rng, 30, 1e4),
            "dm": log_uniform(rng, 10, band.dm_max),
            "width_ms": log_uniform(rng, 0.2, 30),
            "scattering_ms": log_uniform(rng, 0.03, 30),
            "bandwidth": log_uniform(rng, 0.05, 0.5) if repeater else 1,
            "drift": rng.random() if repeater else 0,
            "components": rng.integers(1, 6) if repeater else 1,
        }
        low, high = band.mhz.min(), band.mhz.max()
        centre = log_uniform(rng, low * 1.03, high / 1.03) if repeater else (low * high) ** 0.5
        return Burst(time, values, centre)

    def render(self, rng, band):
        """Returns each channel's first spectrum, and [channel][spectrum] from there, of any scale."""
        values, mhz = self.values, band.mhz[:, None]
        width, count = values["width_ms"] * 1e-3, values["components"]
        smear = 2 * K_DM * values["dm"] * abs(band.mhz[1] - band.mhz[0]) / mhz**3
        sigma = np.sqrt(width**2 + 0.46 * (smear**2 + band.tsamp**2)) / 2.355
        tail = np.minimum(values["scattering_ms"] * 1e-3 * (mhz / self.centre_mhz) ** -4, 0.1)
        starts = np.cumsum([0, *rng.uniform(1.5, 4, count - 1)]) * width
        lead = 5 * sigma.max() + 3 * width
        length = int((2 * lead + starts[-1] + 10 * tail.max()) / band.tsamp) + 2
        arrivals = self.time + band.delays(values["dm"])
        first = np.floor((arrivals - lead) / band.tsamp).astype(int)
        times = ((first[:, None] + np.arange(length) + 0.5) * band.tsamp - arrivals[:, None]).astype("f4")
        light = np.zeros(times.shape, "f4")
        half_power = values["bandwidth"] * self.centre_mhz
        for i, start in enumerate(starts):
            offset = (mhz - self.centre_mhz) / half_power + 0.4 * (i - (count - 1) / 2)
            narrow = values["bandwidth"] < 1
            spectrum = np.exp(-2.77 * offset**2) if narrow else (mhz / self.centre_mhz) ** rng.uniform(-3, 1)
            centre = start - values["drift"] * width * np.clip(offset, -2.5, 2.5)
            pulse = np.exp(-0.5 * ((times - centre.astype("f4")) / sigma.astype("f4")) ** 2)
            light += (rng.uniform(0.3, 1) * spectrum / sigma).astype("f4") * pulse
        kept = np.exp(-band.tsamp / tail[:, 0])
        for i in range(1, length):
            light[:, i] = (1 - kept) * light[:, i] + kept * light[:, i - 1]
        profile = light.sum(0)
        lit = np.flatnonzero(profile > 0.02 * profile.max())
        self.span = (times[0, lit[0]], times[0, lit[-1]])
        return first, light

    def add_to(self, rng, data, band, noise=None):
        """Adds it to [time][channel], and decides whether it counts.

        Its S/N is that of its best boxcar over its best run of channels, in white noise. `noise(dm, channels,
        width)` gives the local noise of such a boxcar, as a multiple of that.
        """
        first, light = self.render(rng, band)
        snr, channels, width = best_boxcar(light)
        light *= self.values["snr"] / snr
        if noise:
            light *= noise(self.values["dm"], channels, width)
        for channel, start in enumerate(first):
            inside = light[channel, max(0, -start) : max(0, len(data) - start)]
            data[max(0, start) : max(0, start) + len(inside), channel] += inside
        # The chi-squared that the best boxcar loses without dispersion.
        level = np.zeros((len(first), light.shape[1] + min(np.ptp(first[channels]), 40 * width)), "f4")
        shifts = np.clip(first - first[channels].min(), 0, level.shape[1] - light.shape[1])
        for channel in range(channels.start, channels.stop):
            if first[channel] - first[channels].min() == shifts[channel]:
                level[channel, shifts[channel] : shifts[channel] + light.shape[1]] = light[channel]
        shown = self.values["snr"] ** 2 * (1 - (best_boxcar(level)[0] / best_boxcar(light)[0]) ** 2)
        self.counts = shown >= 25 and width * band.tsamp <= 0.16

    def meets(self, line, band):
        """Whether the line's track is on the burst's light, at both ends of the line's own band."""
        for mhz in (line["band_low_mhz"], line["band_high_mhz"]):
            delay = K_DM * (mhz**-2 - band.mhz.max() ** -2)
            late = line["time_s"] - self.time + (line["dm"] - self.values["dm"]) * delay
            room = 1.5 * line["width_s"] + self.values["width_ms"] * 1e-3
            if not self.span[0] - room < late < self.span[1] + room:
                return False
        return True


def best_boxcar(light):
    """The S/N in unit noise, the channels and the width of the best boxcar on [channel][spectrum]."""
    edges = np.linspace(0, len(light), min(128, len(light)) + 1).astype(int)
    sums = np.pad(np.add.reduceat(light, edges[:-1]).cumsum(0, "f8").cumsum(1), ((1, 0), (1, 0)))
    counts = np.maximum(edges[None, :] - edges[:, None], 1)
    best = (0, slice(0, 1), 1)
    for width in np.unique(np.geomspace(1, light.shape[1], 24).astype(int)):
        boxes = sums[:, width:] - sums[:, :-width]
        box = boxes[:, boxes[-1].argmax()]
        snrs = (box[None, :] - box[:, None]) / np.sqrt(width * counts)
        low, high = np.unravel_index(snrs.argmax(), snrs.shape)
        if snrs[low, high] > best[0]:
            best = (snrs[low, high], slice(edges[low], edges[high]), width)
    return best


def search(command, data, band):
    """The lines that the program logs for [time][channel], with default settings."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        step = float(band.mhz[1] - band.mhz[0])
        write_fil(folder / "a.fil", data[:, None], fch1=float(band.mhz[0]), foff=step, tsamp=band.tsamp)
        flags = ["--out", folder / "out", "--cutouts-mib", "0"]
        subprocess.run([*command, folder / "a.fil", *flags], check=True, capture_output=True)
        log = folder / "out" / "candidates.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []


def score(bursts, lines, band):
    """Gives each burst its lines, and returns the candidates that are on no burst."""
    for burst in bursts:
        burst.lines = [line for line in lines if burst.meets(line, band)]
    return [c for c in lines if c["verdict"] == "candidate" and not any(c in b.lines for b in bursts)]


def found(burst):
    return any(line["verdict"] == "candidate" for line in burst.lines)


def busy_observation(command, name, seed, count=50):
    """Returns the bursts, the false candidates, and the seconds of data."""
    rng, band = np.random.default_rng(seed), RECEIVERS[name]
    seconds = 2 + count + band.delays(band.dm_max).max()
    data = rng.standard_normal((int(seconds / band.tsamp), len(band.mhz)), "f4")
    bursts = [Burst.draw(rng, band, 1 + i + rng.uniform(0, 0.3)) for i in range(count)]
    for burst in bursts:
        burst.add_to(rng, data, band)
    add_busy_site(rng, data, band.mhz, band.tsamp)
    return bursts, score(bursts, search(command, data, band), band), seconds


def real_observation(command, paths, seed):
    """Like busy_observation, for one burst in a recording. Its S/N is in the recording's own noise."""
    rng, header = np.random.default_rng(seed), read_fil(paths[0])[0]
    data = np.concatenate([read_fil(path)[1] for path in paths]).astype("f4")
    data = (data - data.mean(0)) / np.maximum(data.std(0), 1e-3) * (data.std(0) > 0)
    seconds, mhz = len(data) * header["tsamp"], header["fch1"] + header["foff"] * np.arange(header["nchans"])
    sweep_s = K_DM * (mhz.min() ** -2 - mhz.max() ** -2)  # for each unit of DM
    band = Receiver(mhz, header["tsamp"], min(1800, 0.5 * seconds / sweep_s))

    def noise(dm, channels, width):
        shifts = np.rint(band.delays(dm) / band.tsamp).astype(int)
        series = sum(np.roll(data[:, c], -shifts[c]) for c in range(channels.start, channels.stop))
        boxes = np.convolve(series, np.ones(width), "valid")
        spread = np.subtract(*np.percentile(boxes, [84, 16])) / 2
        return max(1, spread / np.sqrt(width * (channels.stop - channels.start)))

    burst = Burst.draw(rng, band, rng.uniform(0.1, 0.4) * seconds)
    burst.add_to(rng, data, band, noise)
    # Each recording has its own source: the Crab pulsar, or an FRB.
    lines = score([burst], search(command, data, band), band)
    return [burst], [line for line in lines if min(abs(line["dm"] - dm) for dm in (56.75, 475)) > 3], seconds


def report(name, results):
    bursts = [burst for result in results for burst in result[0] if burst.counts]
    false, minutes = sum(len(result[1]) for result in results), sum(result[2] for result in results) / 60
    print(
        f"{name}: {sum(map(found, bursts))} of {len(bursts)}; {false} other candidates in {minutes:.1f} min"
    )
    return bursts


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--bursts", type=int, default=2100)
    parser.add_argument("--samples", type=Path, help="add the bursts to the recordings in this folder")
    parser.add_argument("--backend", default="cpu")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    command = [options.binary, "search", "--backend", options.backend]
    if options.samples:
        files = {"Parkes": ["parkes_8bit.fil", "parkes_8bit_next.fil"], "ASKAP": ["frb_dm475_beam28.fil"]}
        runs = {
            name: partial(real_observation, command, [options.samples / file for file in names])
            for name, names in files.items()
        }
    else:
        runs = {name: partial(busy_observation, command, name) for name in RECEIVERS}
    count = -(-options.bursts // (len(runs) * (1 if options.samples else 50)))
    bursts = []
    with ProcessPoolExecutor(options.jobs) as pool:
        for i, (name, run) in enumerate(runs.items()):
            bursts += report(name, list(pool.map(run, [(options.seed, i, j) for j in range(count)])))
    for key, edges in RANGES.items():
        places = np.digitize([burst.values[key] for burst in bursts], edges[1:-1])
        shares = np.bincount(places, list(map(found, bursts))) / np.maximum(np.bincount(places), 1)
        print(key, *(f"from {edge}: {share:.1%};" for edge, share in zip(edges, shares, strict=False)))


if __name__ == "__main__":
    main()
