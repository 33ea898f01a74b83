"""A dispersed burst in noise, and what the program must find in it."""

import numpy as np
from filterbank import HEADER, write_fil
from pytest import approx

BAND = {"fch1": 1500.0, "foff": -2.0, "tsamp": 0.001}
MHZ = 1500.0 - 2.0 * np.arange(160)
# As DADA gives that band.
DADA_BAND = {"NCHAN": 160, "TSAMP": 1000, "BW": -320, "FREQ": MHZ.mean()}


def burst(spectra=4000, dm=300, snr=25, first=1500, constant=4148.808, seed=1, mhz=MHZ):
    """Unit normal noise with a boxcar of four spectra, as [time][IF][channel]."""
    data = np.random.default_rng(seed).normal(size=(spectra, 1, len(mhz)))
    for channel, delay in enumerate(np.rint(constant * dm * (mhz**-2 - 1500.0**-2) / 0.001).astype(int)):
        data[first + delay : first + delay + 4, 0, channel] += snr / np.sqrt(4 * len(mhz))
    return data


def pulses(program, *arguments, status=0):
    program.search(*arguments, status=status)
    lines = program.candidates(program.observations()[-1])
    return [(c["time_s"], c["dm"], c["snr"], c["verdict"]) for c in lines]


def the_burst(snr=25):
    return [(approx(1.502, abs=0.001), approx(300, abs=1.5), approx(snr, abs=3), "candidate")]


def write_parts(folder, data, cuts, name="part", **fields):
    """Files that continue each other, cut at those spectra."""
    starts = [0, *cuts]
    return [
        write_fil(folder / f"{name}{i}.fil", part, **BAND | fields, tstart=HEADER["tstart"] + start / 86400e3)
        for i, (start, part) in enumerate(zip(starts, np.split(data, cuts), strict=True))
    ]
