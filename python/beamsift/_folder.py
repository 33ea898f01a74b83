"""The commands on an output folder, with tables for results."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

import pandas as pd

from beamsift import _core
from beamsift._command import attempt, log_messages, run
from beamsift._errors import UsageError
from beamsift._keywords import CadenceRules, Filters, PathLike
from beamsift._signals import Candidate, Picture, id_of
from beamsift._tables import candidate_table, origins, records_in


def _records_table(lines: bytes) -> pd.DataFrame:
    return pd.DataFrame(records_in(lines))


def _table(
    command: str,
    folder: PathLike,
    keywords: dict[str, Any],
    make: Callable[[bytes], pd.DataFrame] = _records_table,
) -> pd.DataFrame:
    """Runs a command that prints lines of JSON."""
    path = Path(folder).expanduser().absolute()
    printed, error = attempt(command, path, **keywords)
    table = make(printed)
    if "id" in table:
        origins.update(dict.fromkeys((name.partition("-")[0] for name in table["id"]), path))
    if "observation" in table:
        origins.update(dict.fromkeys(table["observation"].unique(), path))
    if error is not None:
        error.partial = table if len(table) else None
        raise error
    return table


def read_candidates(
    folder: PathLike,
    /,
    *,
    sort: str | None = None,
    top: int | None = None,
    catalogue: PathLike | None = None,
    **filters: Unpack[Filters],
) -> pd.DataFrame:
    """The candidates of an output folder that pass the filters, each signal once, with their labels."""
    keywords = {**filters, "sort": sort, "top": top, "catalogue": catalogue, "format": "jsonl"}
    return _table("candidates", folder, keywords, lambda lines: candidate_table(lines, ["label"]))


def _logged_records(folder: Path) -> list[dict[str, Any]]:
    lines = _core.read_observations(folder)
    log_messages(_core.take_messages())
    return records_in(lines)


def read_observations(results: PathLike | pd.DataFrame, /) -> pd.DataFrame:
    """The records of what was searched: those of an output folder, or of a table that `search` returned."""
    if not isinstance(results, pd.DataFrame):
        return pd.DataFrame(_logged_records(Path(results).expanduser()))
    if "observations" not in results.attrs:
        raise UsageError("the table is not one that search() returned; give an output folder")
    own = {name: origins[name] for name in results.attrs["observations"]}
    records = {name: json.loads(origin) for name, origin in own.items() if isinstance(origin, str)}
    for folder in {origin for origin in own.values() if isinstance(origin, Path)}:
        records |= {record["observation"]: record for record in _logged_records(folder)}
    return pd.DataFrame([records[name] for name in own])


def sources(
    folder: PathLike, /, *, catalogue: PathLike | None = None, **filters: Unpack[Filters]
) -> pd.DataFrame:
    """The emitters that recur, as `beamsift sources` lists them."""
    return _table("sources", folder, {**filters, "catalogue": catalogue, "json": True})


def summary(folder: PathLike, /, *, sefd_jy: float | None = None, **filters: Unpack[Filters]) -> pd.DataFrame:
    """The time on each target, the completeness and the limits, as `beamsift summary` gives them."""
    return _table("summary", folder, {**filters, "sefd_jy": sefd_jy, "json": True})


def cadence(folder: PathLike, /, **rules: Unpack[CadenceRules]) -> pd.DataFrame:
    """The tones that are in the ON scans and not in the OFF scans, as `beamsift cadence` lists them."""
    return _table("cadence", folder, {**rules, "json": True})


def label(folder: PathLike, candidate: Candidate, text: str | None, /) -> None:
    """Keeps your judgement of a candidate beside the logs. None removes its label."""
    run("label", Path(folder).expanduser(), id_of(candidate), "none" if text is None else text)


def _drawn(folder: PathLike, name: str, **keywords: object) -> Picture:
    printed = run("plot", Path(folder).expanduser(), name, **keywords)
    return Picture(Path(printed.splitlines()[0]).read_bytes())


def plot_cadence(folder: PathLike, signal: Candidate, /, **rules: Unpack[CadenceRules]) -> Picture:
    """A tone in all the scans of its cadence. The picture is also kept in the folder's plots/."""
    return _drawn(folder, id_of(signal), cadence=True, **rules)


def plot_observation(folder: PathLike, observation: str, /) -> Picture:
    """An observation's overview, by its id. The picture is also kept in the folder's plots/."""
    return _drawn(folder, observation)


def simulate(*files: PathLike, **flags: object) -> None:
    """Writes noise with known signals, a file for each beam, as `beamsift simulate` does."""
    run("simulate", *files, **flags)
