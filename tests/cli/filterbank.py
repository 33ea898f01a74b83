"""Writes test inputs with no help from the program."""

import struct

import h5py
import numpy as np

HEADER = {"source_name": "TEST", "tstart": 60000.5, "tsamp": 10.0, "fch1": 1500.0, "foff": -2e-6}
# The tone that `tone` adds: two channels a spectrum from channel 700, in a descending band.
TONE_MHZ = 1500.0 - 700.5 * 2e-6
TONE_HZ_S = -0.4


def tone(spectra=16, channels=2003, seed=1, sigmas=6.0):
    """Unit normal noise with the tone, as [time][IF][channel]."""
    data = np.random.default_rng(seed).normal(size=(spectra, 1, channels))
    for row in range(spectra):
        data[row, 0, 700 + 2 * row : 702 + 2 * row] += sigmas
    return data


def levels(data, bits):
    """Quantised to unsigned integers of that depth."""
    top = 2**bits - 1
    return np.clip(np.round(top / 2 + data * max(top / 24, 1)), 0, top).astype("u2")


def _text(value):
    value = value if isinstance(value, bytes) else value.encode()
    return struct.pack("<i", len(value)) + value


def sigproc_header(fields, extra=b""):
    out = _text("HEADER_START")
    for key, value in fields.items():
        if value is None:
            continue
        out += _text(key)
        if key == "signed":
            out += struct.pack("<b", value)
        elif isinstance(value, (str, bytes)):
            out += _text(value)
        else:
            out += struct.pack("<i" if isinstance(value, int) else "<d", value)
    return out + extra + _text("HEADER_END")


def site_key(name, value):
    return _text(name) + (_text(value) if isinstance(value, str) else value)


def channel_table(frequencies):
    entries = b"".join(_text("fchannel") + struct.pack("<d", mhz) for mhz in frequencies)
    return _text("FREQUENCY_START") + entries + _text("FREQUENCY_END")


def packed(data, bits, highest_first=False):
    """Samples of under a byte."""
    planes = (data.reshape(-1, 1) >> np.arange(bits)[:: -1 if highest_first else 1]) & 1
    return np.packbits(planes.astype("u1").ravel(), bitorder="big" if highest_first else "little")


def write_fil(path, data, bits=32, extra=b"", body=None, **fields):
    """`body` is an array to store in place of `data`, whose shape the header still gets."""
    shape = {"nchans": data.shape[2], "nifs": data.shape[1], "nbits": bits}
    if body is None and bits < 8:
        body = packed(data, bits)
    elif body is None:
        body = data.astype({8: "u1", 16: "<u2", 32: "<f4"}[bits])
    path.write_bytes(sigproc_header(HEADER | shape | fields, extra) + body.tobytes())
    return path


def dada_header(fields, size=4096, line_end="\n"):
    """For `tone`'s band."""
    keys = {"HDR_SIZE": size, "NCHAN": 2003, "NBIT": 32, "NPOL": 1, "TSAMP": 1e7, "SOURCE": "TEST"}
    keys |= {"BW": -2003 * 2e-6, "FREQ": 1500.0 - 1001 * 2e-6, "UTC_START": "2023-02-25-12:00:00"}
    lines = [f"{key:<12} {value}  # a note" for key, value in (keys | fields).items() if value is not None]
    return (line_end.join(lines) + line_end).encode().ljust(size, b"\0")


def write_h5(path, data, attributes=None, user_bytes=0, libver=None, **storage):
    with h5py.File(path, "w", userblock_size=user_bytes, libver=libver) as file:
        dataset = file.create_dataset("data", data=data, **storage)
        dataset.attrs.update({k: v for k, v in (HEADER | (attributes or {})).items() if v is not None})
    return path


def read_fil(path):
    """Its header, and its samples as [time][channel]."""
    content = memoryview(path.read_bytes())
    place = 0

    def take(layout):
        nonlocal place
        place += struct.calcsize(layout)
        return struct.unpack_from(layout, content, place - struct.calcsize(layout))[0]

    def text():
        return take(f"{take('<i')}s").decode()

    assert text() == "HEADER_START"
    header = {}
    while (key := text()) != "HEADER_END":
        whole = key.startswith("n") or key.endswith(("_id", "_type", "beam", "centric"))
        header[key] = text() if key in ("source_name", "rawdatafile") else take("<i" if whole else "<d")
    dtype = {8: "u1", 16: "<u2", 32: "<f4"}[header["nbits"]]
    return header, np.frombuffer(content[place:], dtype).reshape(-1, header["nchans"])
