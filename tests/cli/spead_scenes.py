"""The simulated beams and the daemon's input that the tests of SPEAD share."""

import json

import numpy as np
from heaps import CHANNELS, HEAP_CHANNELS, HEAP_SPECTRA, STEP, SUB_BANDS

BAND = ["--channels", CHANNELS, "--channel-hz", 3343750, "--fch1", 1710, "--tsamp", 0.001]
LAYOUT = (
    f"channels: {CHANNELS}, fch1: 1710, foff: -3.34375, clock_hz: 1e6, timestamp_step: {STEP}, "
    "epoch_mjd: 60000, source: SIMULATED"
)
LIMITS = "search: {pulse: {dm_max: 500}}"
NO_DROPS = dict.fromkeys(
    ["overflow", "forbidden", "malformed", "foreign", "incomplete", "duplicate", "late", "stray"], 0
)


def spead_input(more="", address="127.0.0.1:0"):
    return f"{{spead: '{address}', {LAYOUT}, {more}}}"


def simulate(program, beams, frames, pulses=3):
    """The files' names, and each one's samples as [frame][sub-band][time][channel]."""
    names = [f"{beam}.fil" for beam in range(beams)]
    program.run(
        "simulate", *names, *BAND, "--spectra", frames * HEAP_SPECTRA, "--pulses", pulses, "--dm", 400
    )
    shape = (frames, HEAP_SPECTRA, SUB_BANDS, HEAP_CHANNELS)
    samples = [np.frombuffer((program.folder / name).read_bytes()[-np.prod(shape) :], "u1") for name in names]
    return names, [beam.reshape(shape).swapaxes(1, 2) for beam in samples]


def flat(heaps):
    return [packet for heap in heaps for packet in heap]


def assert_all_found(program, names, lines):
    """Each injected pulse has one line, and there is no other."""
    truths = [json.loads((program.folder / f"{name}.truth.json").read_text())["signals"] for name in names]
    injected = sorted(
        (beam, pulse["time_s"], pulse["dm"]) for beam, truth in enumerate(truths) for pulse in truth
    )
    found = sorted((line["beam"], line["time_s"], line["dm"]) for line in lines)
    assert len(found) == len(injected)
    assert (np.abs(np.subtract(found, injected)) <= [0, 0.03, 10]).all()
