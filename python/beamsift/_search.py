"""beamsift.search()."""

import json
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from beamsift import _core
from beamsift._command import Config, config_file, log_messages
from beamsift._errors import Error, InputError, UsageError
from beamsift._keywords import PathLike, SearchSettings, flags_for
from beamsift._tables import candidate_table, origins, records_in

# How soon Ctrl-C is noticed, and how often progress is shown, in seconds.
_POLL_S = 0.1
_BAR_WIDTH = 30
# Data have up to this many polarisation products.
_MOST_PRODUCTS = 4


def as_beams(samples: NDArray[Any]) -> NDArray[Any]:
    """A view of the array as [beam][time][channel]. Raises UsageError for one that would be misread."""
    if isinstance(samples, np.ma.MaskedArray):
        raise UsageError("the array's mask would be ignored; give samples.astype('f4').filled(numpy.nan)")
    if samples.dtype.kind not in "iuf" or samples.dtype.char in "eg" or not samples.dtype.isnative:
        raise UsageError(
            f"an array of {samples.dtype} cannot be searched; give total power, as samples.astype('f4')"
        )
    if samples.ndim not in (2, 3):
        raise UsageError(
            f"the array's shape is {samples.shape}, and must be [time][channel] or [beam][time][channel]"
        )
    if samples.ndim == 3 and samples.shape[1] <= _MOST_PRODUCTS < samples.shape[0]:
        raise UsageError(
            f"the array's shape is {samples.shape}, which looks like [time][product][channel]; give total "
            "power as [time][channel], such as samples[:, 0], or [beam][time][channel]"
        )
    if any(stride % samples.itemsize for stride in samples.strides):
        raise UsageError("the array's strides are not whole elements; give samples.copy()")
    return np.asarray(samples)[np.newaxis] if samples.ndim == 2 else np.asarray(samples)


def _draw_bar(share: float) -> None:
    bar = "#" * round(share * _BAR_WIDTH)
    print(f"\r[{bar:<{_BAR_WIDTH}}] {share:4.0%}", end="", file=sys.stderr, flush=True)


def _follow(task: _core.SearchTask, progress: bool | Callable[[float], object] | None) -> list[str]:
    """Waits for the search, and returns its errors. Whatever interrupts the wait stops the search first."""
    if progress is None:
        progress = sys.stderr.isatty() or "ipykernel" in sys.modules
    show = progress if callable(progress) else _draw_bar if progress else lambda share: None
    errors = []
    try:
        while not task.wait(_POLL_S):
            errors += log_messages(_core.take_messages())
            show(task.share_done())
        show(1.0)
    finally:
        task.stop()
        while not task.wait(_POLL_S):
            pass
        if progress is True:
            print("\r" + " " * (_BAR_WIDTH + 7), end="\r", file=sys.stderr, flush=True)
        errors += log_messages(_core.take_messages())
    return errors


def search(
    source: PathLike | Iterable[PathLike] | NDArray[Any],
    /,
    *,
    out: PathLike | None = None,
    config: Config | None = None,
    progress: bool | Callable[[float], object] | None = None,
    **settings: Unpack[SearchSettings],
) -> pd.DataFrame:
    """Searches files or an array, and returns a row for each candidate, with the log's fields as columns.

    An array is [time][channel] or [beam][time][channel], and needs `fch1_mhz`, `foff_mhz` and `tsamp_s`. It
    is read where it lies, so it must not change meanwhile. Nothing is written unless `out` names an output
    folder.

    `progress` is whether to draw a bar, or a function that gets the share that is done. By default there is a
    bar in a terminal or a notebook. Other threads run during the search, and Ctrl-C stops it.

    Raises InputError unless everything was searched. Its `partial` has what was found in the rest.
    """
    array = None
    files = []
    if isinstance(source, np.ndarray) and source.dtype.kind not in "OUS":
        array = as_beams(source)
    else:
        # The paths are absolute, since the process that reads HDF5 keeps the folder that it started in.
        names = [source] if isinstance(source, str | bytes | os.PathLike) else source
        files = [Path(os.fsdecode(name)).expanduser().absolute() for name in names]
        if not files:
            raise UsageError("there is no file to search")
    folder = None if out is None else Path(out).expanduser().absolute()
    with config_file(config) as path:
        flags = flags_for({**settings, "out": folder, "config": path})
        task = _core.SearchTask([os.fsencode(flag) for flag in flags], files, array)
    errors = _follow(task, progress)
    candidates, lines, products_failed = task.result()

    records = records_in(lines)
    origins.update({record["observation"]: folder or json.dumps(record) for record in records})
    found = candidate_table(candidates)
    found.attrs["observations"] = tuple(dict.fromkeys(record["observation"] for record in records))
    failures = [record["error"] for record in records if record["status"] != "complete"]
    if failures or products_failed:
        error = (
            InputError("; ".join(failures)) if failures else Error("; ".join(errors) or "an export failed")
        )
        error.partial = found
        raise error
    return found
