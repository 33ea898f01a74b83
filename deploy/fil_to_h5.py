"""Usage: beamsift info FILE.fil --json | fil_to_h5.py FILE.fil FILE.h5

Rewrites a simulated 32-bit file as Breakthrough Listen does: bitshuffled, a coarse channel a chunk.
"""

import json
import sys
from pathlib import Path

import h5py  # type: ignore[import-untyped]
import hdf5plugin
import numpy as np


def main(source: Path, target: Path) -> None:
    header = json.load(sys.stdin)
    shape = (header["nspectra"], 1, header["nchans"])
    samples = np.memmap(source, "<f4", "r", source.stat().st_size - 4 * shape[0] * shape[2], shape)
    with h5py.File(target, "w") as file:
        data = file.create_dataset("data", data=samples, chunks=(1, 1, 1 << 20), **hdf5plugin.Bitshuffle())
        data.attrs.update({key: header[key] for key in ("fch1", "foff", "tsamp", "tstart")})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
