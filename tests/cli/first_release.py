"""The inputs of the output folder in tests/first-release, which commit 45e497f wrote."""

import os
import shutil
from pathlib import Path

import numpy as np
from filterbank import write_fil

FIXTURE = Path(__file__).parents[1] / "first-release/out"
PULSE_BAND = {"fch1": 1500.0, "foff": -8.0, "tsamp": 0.002}
# The arguments of each `search` that wrote it. The daemon searched the beams.
SEARCHES = [
    ["scan0.fil", "scan1.fil", "scan2.fil", "--export", "dat"],
    ["burst.fil", "--export", "cand"],
    ["--join", "joined1.fil", "joined0.fil"],
    ["apart0.fil", "apart1.fil"],
    ["quiet.fil", "--shard", "0/1"],
]


def noise(seed, spectra, channels):
    """RandomState's numbers are the same in every release of NumPy."""
    return np.random.RandomState(seed).normal(size=(spectra, 1, channels))


def with_burst(seed, snr=25):
    data = noise(seed, 2000, 32)
    mhz = 1500.0 - 8 * np.arange(32)
    for channel, delay in enumerate(np.rint(4148.808 * 200 * (mhz**-2 - 1500.0**-2) / 0.002).astype(int)):
        data[400 + delay : 402 + delay, 0, channel] += snr / 8
    return data


def write_inputs(folder):
    def write(name, data, day, seconds=0, **fields):
        samples = np.rint(100 + 10 * data)
        path = write_fil(folder / name, samples, 8, tstart=60000 + day + seconds / 86400, **fields)
        os.utime(path, (1700000000, 1700000000))

    (folder / "incoming").mkdir()
    for scan, source in enumerate("ABA"):
        data = noise(scan, 16, 2048)
        data[range(16), 0, 700 + 20 * scan + np.arange(16)] += 8 * (source == "A")
        write(f"scan{scan}.fil", data, 0, 200 * scan, source_name=source)
    write("burst.fil", with_burst(3), 1, **PULSE_BAND)
    write("quiet.fil", with_burst(4, 0), 2, **PULSE_BAND)
    for day, name in [(3, "joined"), (4, "apart")]:
        for i, part in enumerate(np.split(with_burst(2 + day), 2)):
            write(f"{name}{i}.fil", part, day, 2 * i, **PULSE_BAND)
    for beam in range(2):
        write(
            f"incoming/beam{beam}.fil", with_burst(7 + beam, 25 * beam), 5, nbeams=2, ibeam=beam, **PULSE_BAND
        )


def restore(folder):
    write_inputs(folder)
    shutil.copytree(FIXTURE, folder / "out")
