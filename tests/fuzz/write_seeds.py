"""Writes valid inputs for each fuzzer to start from, under the folder given."""

import struct
import sys
from pathlib import Path

import h5py
import hdf5plugin
import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from filterbank import HEADER, channel_table, dada_header, sigproc_header


def headers():
    for bits, products in [(2, 1), (8, 4), (16, 2), (32, 1)]:
        fields = {"nchans": 5, "nbits": bits, "nifs": products, "signed": -1, "nbeams": 2, "ibeam": 1}
        yield sigproc_header(
            HEADER | fields | {"src_raj": 1.0, "src_dej": 1.0, "nsamples": 3, "nfpc": 5}
        ) + bytes(range(99))
    yield sigproc_header({"tsamp": 1.0, "nbits": 8}, channel_table([3.0, 2.0, 1.0])) + bytes(9)
    keys = {
        "NCHAN": 4,
        "RA": "1:2:3",
        "DEC": "-1:2",
        "NBEAM": 2,
        "BEAM": 1,
        "OBS_OFFSET": 16,
        "ORDER": "TF",
        "NDIM": 1,
    }
    yield dada_header(keys | {"PICOSECONDS": 1, "MJD_START": 6e4}, size=700) + bytes(64)


def datagram(items, payload=b"", sender=0, data=False):
    pointers = [1 << 63 | item << 48 | value for item, value in (items | {4: len(payload)}).items()]
    pointers += [0x5556 << 48] * data
    packet = struct.pack(f">{len(pointers) + 1}Q", 0x5304020600000000 | len(pointers), *pointers) + payload
    return bytes([len(packet), 20 + sender]) + packet


def spead_streams():
    stop = datagram({1: 0, 3: 0, 6: 2})
    for times, split in [
        (range(6), False),
        (range(2), True),
        ([*range(5), *range(60, 66), *range(5)], False),
        (range(0, 60, 2), False),
    ]:
        stream = b""
        for count, (time, beam, channel) in enumerate(
            (t, b, c) for t in times for b in (0, 1) for c in (0, 2)
        ):
            items = {1: count, 2: 8, 3: 0, 0x1600: time, 0x5555: beam, 0x4103: channel}
            stream += datagram(items, bytes(4 if split else 8), data=True)
            stream += datagram({1: count, 2: 8, 3: 4}, bytes(4)) if split else b""
        yield stream + stop


def chunks():
    for codec, name in enumerate(["none", "lz4", "zstd"]):
        with h5py.File("seed", "w", driver="core", backing_store=False) as file:
            how = hdf5plugin.Bitshuffle(nelems=64, cname=name)
            dataset = file.create_dataset("data", data=np.arange(203, dtype="f4"), chunks=(203,), **how)
            yield bytes([2 + 4 * codec, 64, 203, 0, 0, 255]) + dataset.id.read_direct_chunk((0,))[1]


for parser, seeds in {"header": headers(), "spead": spead_streams(), "bitshuffle": chunks()}.items():
    folder = Path(sys.argv[1], parser)
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        (folder / f"seed{number}").write_bytes(seed)
