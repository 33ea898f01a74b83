"""One candidate's samples, picture and measurements."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from beamsift import _core
from beamsift._command import log_messages
from beamsift._errors import UsageError
from beamsift._keywords import PathLike, PlotView
from beamsift._search import as_beams
from beamsift._tables import as_json, origins

# A row of a table of candidates, or an id.
Candidate: TypeAlias = "pd.Series[Any] | str"
# Where its samples are: an output folder, or the array that was searched.
Where: TypeAlias = PathLike | NDArray[Any] | None


class Cutout(np.ndarray[tuple[int, int], np.dtype[np.float32]]):
    """Samples as [time][channel], with NaN for missing. A slice or a result of it has no axes."""

    times_s: NDArray[np.float64]
    """The middle of each spectrum, from the start of the observation."""
    frequencies_mhz: NDArray[np.float64]
    """The centre of each channel."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        plain = array.view(np.ndarray)
        return plain[()] if plain.ndim == 0 else plain


@dataclass(frozen=True)
class Picture:
    """A PNG, which a notebook shows."""

    png: bytes = field(repr=False)

    def save(self, path: PathLike) -> None:
        Path(path).write_bytes(self.png)

    def _repr_png_(self) -> bytes:
        return self.png


def id_of(candidate: Candidate) -> str:
    if isinstance(candidate, pd.DataFrame):
        raise UsageError("it needs one row of the table, such as found.iloc[0]")
    return candidate if isinstance(candidate, str) else str(candidate["id"])


def _signal(candidate: Candidate, where: Where) -> _core.FoundSignal:
    name = id_of(candidate)
    log_messages(_core.take_messages())
    if where is not None and not isinstance(where, np.ndarray):
        return _core.FoundSignal(Path(where).expanduser().absolute(), name)
    origin = origins.get(name.partition("-")[0] if isinstance(candidate, str) else candidate["observation"])
    if isinstance(origin, Path):
        return _core.FoundSignal(origin, name)
    if origin is None:
        raise UsageError(
            f"{name}: its observation is not one that this process has seen, so give its output folder"
        )
    if isinstance(candidate, str):
        raise UsageError(f"{name}: its search wrote no output folder, so give its row and not its id")
    return _core.FoundSignal(as_json(candidate), origin, None if where is None else as_beams(where))


def cutout(
    candidate: Candidate, where: Where = None, *, dedispersed: bool = False, dm: float | None = None
) -> Cutout:
    """The samples around a candidate, as they were recorded.

    With `dedispersed` or `dm`, a pulse's delays are taken out, at the input's full resolution. The times
    are then those of the highest channel, and masked channels are NaN.

    `where` is needed for a candidate that was found in an array and not logged, and is that array. It may
    also be the output folder of a candidate that this process has not read.
    """
    signal = _signal(candidate, where)
    samples, start_s, step_s, first_mhz, step_mhz = (
        signal.dedispersed(dm) if dedispersed or dm is not None else signal.cutout()
    )
    result = samples.view(Cutout)
    result.times_s = start_s + step_s * (np.arange(samples.shape[0], dtype=np.float64) + 0.5)
    result.frequencies_mhz = first_mhz + step_mhz * np.arange(samples.shape[1], dtype=np.float64)
    return result


def plot(candidate: Candidate, where: Where = None, **view: Unpack[PlotView]) -> Picture:
    """The candidate's picture, as `beamsift plot` draws it. `where` is as for `cutout`."""
    return Picture(_signal(candidate, where).plot({name: str(value) for name, value in view.items()}))


def measure(candidate: Candidate, where: Where = None) -> "pd.Series[Any]":
    """A burst's scattering time and structure-maximising DM, as `beamsift measure` gives them.

    What cannot be measured is NaN. `where` is as for `cutout`.
    """
    record = json.loads(_signal(candidate, where).measure())
    return pd.Series({name: np.nan if value is None else value for name, value in record.items()})
