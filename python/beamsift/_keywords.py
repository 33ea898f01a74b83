"""The keywords that stand for the command's flags, and how they become flags.

The command checks every value, so the two accept the same and refuse in the same words.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Literal, TypeAlias, TypedDict

import numpy as np

PathLike: TypeAlias = str | os.PathLike[str]
# The two ends of a range, of which None leaves one open; or the command's own text, such as "100:".
Range: TypeAlias = tuple[float | None, float | None] | str


class SearchSettings(TypedDict, total=False):
    """The flags of `beamsift search`. The manual's docs/commands.md describes them."""

    drift: float
    dm: float | tuple[float, float]
    snr: float
    beams: bool
    join: bool
    incoherent_beam: int
    window: float
    max_width: float
    coherent_dm: float
    coarse_size: int
    recipe: PathLike
    fft_size: int
    integrate: int
    mask_mhz: Sequence[tuple[float, float]]
    mask_channels: Sequence[tuple[int, int]]
    mask_file: PathLike | Sequence[PathLike]
    from_s: float
    until_s: float
    fch1_mhz: float
    foff_mhz: float
    tsamp_s: float
    start_mjd: float
    ra_deg: float
    dec_deg: float
    refdm: float
    sideband: Literal["upper", "lower"]
    bit_order: Literal["lowest_first", "highest_first"]
    product_order: Literal["TPF", "TFP"]
    inject: float
    site: str | tuple[float, float] | tuple[float, float, float]
    sefd_jy: float
    catalogue: PathLike
    export: str | Sequence[str]
    cutouts_mib: int
    backend: Literal["auto", "gpu", "cpu"]
    gpus: Literal["all"] | int | Sequence[int]
    threads: int


class Filters(TypedDict, total=False):
    """The filters of `beamsift candidates`. The manual's docs/candidates.md describes them."""

    kind: Literal["drift", "pulse"]
    verdict: str | Sequence[str]
    snr: float | Range
    beam: int | str | Sequence[int | str]
    time: Range
    mjd: Range
    since: str
    until: str
    dm: Range
    drift: Range
    frequency: Range
    source: str
    observation: str
    group: str
    known: str
    label: str


class PlotView(TypedDict, total=False):
    """How a candidate is drawn. The manual's docs/pictures.md describes these."""

    zoom: float
    at_dm: float
    resolution_s: float
    resolution_mhz: float


class CadenceRules(TypedDict, total=False):
    """The flags of `beamsift cadence`. The manual's docs/cadence.md describes them."""

    pattern: str
    on: str | Sequence[str]
    off: str | Sequence[str]
    skip: str | Sequence[str]
    min_on: int
    unknown: bool
    all: bool
    backend: Literal["auto", "gpu", "cpu"]


# `from` is one of Python's own words.
_FLAG_NAMES = {"from_s": "from", "until_s": "until"}
# The flags that are given once for each value.
_REPEATED = {"mask_mhz", "mask_channels", "mask_file", "on", "off", "skip", "tone", "pulse"}
# The flags whose parts have commas between them. The rest are ranges, which have a colon.
_WITH_COMMAS = {"verdict", "kind", "beam", "gpus", "export", "site", "tone", "pulse"}


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def _text(name: str, value: object) -> str:
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, Iterable) and _is_many(value):
        return ("," if name in _WITH_COMMAS else ":").join(_text(name, part) for part in value)
    return "" if value is None else str(value)


def flags_for(keywords: Mapping[str, object]) -> list[str]:
    """None leaves a flag out. Each value is joined to its flag, so that no value can pass for a flag."""
    flags = []
    for name, value in keywords.items():
        flag = "--" + _FLAG_NAMES.get(name, name).replace("_", "-")
        if isinstance(value, bool | np.bool_):
            flags += [flag] if value else ["--no-join"] if name == "join" else []
        elif name in _REPEATED and isinstance(value, Iterable) and _is_many(value):
            parts = list(value)
            # One range or signal may be given without a list around it.
            is_one = any(isinstance(part, int | float | np.number) for part in parts)
            flags += [f"{flag}={_text(name, part)}" for part in ([parts] if is_one else parts)]
        elif value is not None:
            # The command would take the next word for an empty value.
            flags += [f"{flag}={text}"] if (text := _text(name, value)) else [flag, ""]
    return flags
