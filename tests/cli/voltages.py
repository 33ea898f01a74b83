"""Writes GUPPI RAW and BFR5 with NumPy and h5py, from docs/voltages.md and independently of beamsift."""

from dataclasses import dataclass, field

import h5py
import numpy as np

CENTRE_HZ, COARSE, COARSE_HZ = 1420e6, 2, 2048.0
FFT, INTEGRATE, SPECTRA, BLOCK = 1024, 4, 16, 512  # channels of 2 Hz, and spectra of 2 s
SAMPLES = FFT * INTEGRATE * SPECTRA
FLAGS = ["--fft-size", FFT, "--integrate", INTEGRATE, "--drift", 3]
SETTINGS = f"voltages: {{fft_size: {FFT}, integrate: {INTEGRATE}}}\nsearch: {{drift: {{max_rate: 3}}}}\n"


@dataclass
class Array:
    """Antennas of unequal gains. Each beam lies in the nulls of the others, unless `scattered`."""

    antennas: int = 6
    beams: int = 3
    sign: int = 1
    bits: int = 8
    polarisations: int = 2
    schan: int = 5
    start: int = 1_700_000_000
    spread_s: float = 1e-5
    scattered: bool = False
    seed: int = 1
    source: str = "field"
    tones: list = field(default_factory=list)

    def __post_init__(self):
        self.rng = np.random.default_rng(self.seed)
        shape = (self.schan + COARSE, self.polarisations, self.antennas)
        self.gains = self.rng.uniform(0.7, 1.3, shape) * np.exp(2j * np.pi * self.rng.random(shape))
        turns = np.outer(np.arange(self.beams), np.arange(self.antennas)) / self.antennas
        turns = self.rng.random(turns.shape) if self.scattered else turns
        self.delays = self.rng.uniform(-self.spread_s, self.spread_s, self.antennas) + turns / CENTRE_HZ
        self.rates = self.rng.uniform(-0.03, 0.03, self.antennas) / CENTRE_HZ
        self.obsid = f"site:array:{self.start}"
        self.seconds = np.arange(SAMPLES) / COARSE_HZ

    def add(self, hz, drift, snr, beam=None, antenna=None):
        """A tone `hz` above the centre, of that S/N in a beam. With no place, its phases are random."""
        channel = int(self.sign * hz // COARSE_HZ) + COARSE // 2
        offset = self.sign * hz - (channel - (COARSE - 1) / 2) * COARSE_HZ
        wave = np.exp(2j * np.pi * (offset + self.sign * drift * self.seconds / 2) * self.seconds)
        power = (abs(np.fft.fft(wave.reshape(SPECTRA, INTEGRATE, FFT))) ** 2).sum(1) / FFT
        wave *= np.sqrt(snr / np.sqrt(self.polarisations / INTEGRATE * (power**2).sum()))
        if beam is not None:
            delays = self.delays[beam][:, None] + np.outer(self.rates, self.seconds)
            factors = (
                np.exp(2j * np.pi * (CENTRE_HZ + hz + drift * self.seconds) * delays) / self.antennas**0.5
            )
        elif antenna is not None:
            factors = (np.arange(self.antennas)[:, None] == antenna) * self.antennas**0.5
        else:
            factors = np.exp(2j * np.pi * self.rng.random((self.antennas, 1)))
        self.tones.append((channel, wave * factors))
        return self

    def samples(self):
        """[antenna][channel][time][polarisation][real, imaginary]"""
        shape = (self.antennas, COARSE, SAMPLES, self.polarisations, 2)
        noise = np.random.default_rng(self.seed).standard_normal(shape, np.float32)
        volts = noise.view(np.complex64)[..., 0] * np.float32(0.5**0.5)
        for channel, wave in self.tones:
            volts[:, channel] += wave[..., None]
        volts *= self.gains[self.schan :].transpose(2, 0, 1)[:, :, None] * {8: 20, 4: 3}[self.bits]
        top = 2 ** (self.bits - 1) - 1
        return np.clip(np.rint(volts[..., None].view(np.float32)), -top, top).astype(np.int8)

    def write(self, stem, files=1, lost=(), pad_blocks=False, block=BLOCK, **keys):
        """Returns the RAW files. A key that is None is left out."""
        samples = self.samples()
        if self.bits == 4:
            samples = samples[..., 0] << 4 | samples[..., 1] & 15
        keys = {
            "SRC_NAME": self.source,
            "RA_STR": "12:00:00.0",
            "DEC_STR": "-30:00:00.0",
            "TELESCOP": "MeerKAT",
            "OBSID": self.obsid,
            "NANTS": self.antennas,
            "OBSNCHAN": self.antennas * COARSE,
            "NPOL": self.polarisations,
            "NBITS": self.bits,
            "SCHAN": self.schan,
            "OBSFREQ": CENTRE_HZ / 1e6,
            "OBSBW": self.sign * COARSE * COARSE_HZ / 1e6,
            "TBIN": 1 / COARSE_HZ,
            "SYNCTIME": self.start - 1000 * block,
            "PIPERBLK": 4096,
        } | keys
        overlap = keys.get("OVERLAP", 0)
        paths = [stem.with_name(f"{stem.name}.{i:04}.raw") for i in range(files)]
        for path, blocks in zip(
            paths, np.array_split(np.arange((SAMPLES - overlap) // block), files), strict=True
        ):
            with path.open("wb") as file:
                for i in np.setdiff1d(blocks, lost):
                    part = samples[:, :, i * block : (i + 1) * block + overlap]
                    data = (np.moveaxis(part, 2, 0) if keys.get("PKTFMT") == "SIMPLE" else part).tobytes()
                    own = {"BLOCSIZE": len(data), "PKTIDX": (1000 * int(COARSE_HZ) + int(i)) * 4096} | keys
                    cards = [f"{key:8}= {value!r:>20}" for key, value in own.items() if value is not None]
                    header = "".join(card.ljust(80) for card in [*cards, "END"]).encode()
                    padding = bytes(-len(header) % 512 if "DIRECTIO" in keys else 0)
                    file.write(header + padding + data + bytes(-len(data) % 512 if pad_blocks else 0))
        return paths

    def write_recipe(self, folder, **changed):
        """It has a row every 4 s, between which a phase turns by up to 43 degrees."""
        rows = np.arange(-2.0, self.seconds[-1] + 4, 4)
        datasets = {
            "obsinfo/obsid": np.bytes_(self.obsid),
            "beaminfo/ras": np.radians(np.full(self.beams, 180.0)),
            "beaminfo/decs": np.radians(-30 + 0.01 * np.arange(self.beams)),
            "beaminfo/src_names": np.array([f"star {i}" for i in range(self.beams)], h5py.string_dtype()),
            "delayinfo/time_array": self.start + rows,
            "delayinfo/delays": 1e9 * (self.delays + self.rates * rows[:, None, None]),
            "calinfo/cal_all": (1 / self.gains.conj()).astype(np.complex64),
        }
        path = folder / f"{self.obsid.replace(':', '-')}.bfr5"
        with h5py.File(path, "w") as file:
            for name, values in datasets.items():
                values = changed.get(name.split("/")[1], lambda same: same)(values)
                if values is not None:
                    file[name] = values
        return path

    def record(self, stem, **how):
        """Writes the recording with its recipe beside it, and returns the RAW files."""
        if self.antennas > 1:
            self.write_recipe(stem.parent)
        return self.write(stem, **how)


def off_track_hz(line, hz, drift):
    return line["frequency_mhz"] * 1e6 - (CENTRE_HZ + hz + drift * line["time_s"])


def accepted(program):
    return [line for line in program.candidates() if line["verdict"] == "candidate"]
