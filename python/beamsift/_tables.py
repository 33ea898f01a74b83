"""Turns the logs' JSON into tables, and remembers where each observation's samples are."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from beamsift import _core

# For each observation that this process has searched or read: its output folder, or else its record as JSON.
origins: dict[str, Path | str] = {}

_TYPES = {"number": "float64", "integer": "Int64"}


def records_in(lines: bytes) -> list[dict[str, Any]]:
    return [json.loads(line) for line in lines.splitlines()]


def candidate_table(lines: bytes, more: Iterable[str] = ()) -> pd.DataFrame:
    """It has a column for every field of the log and for each of `more`, also if it has no row."""
    records = records_in(lines)
    fields = dict(_core.logged_fields())
    others = dict.fromkeys(key for record in records for key in record if key not in fields)
    table = pd.DataFrame(records, columns=list(dict.fromkeys([*fields, *more, *others, "schema"])))
    # A candidate of release 0.1 has no group.
    table["group"] = [record.get("group") or record.get("track_id") or record["id"] for record in records]
    return table.astype({name: _TYPES[kind] for name, kind in fields.items() if kind in _TYPES})


def as_json(candidate: "pd.Series[Any]") -> str:
    """A row of such a table, as the log has it."""
    whole = {name for name, kind in _core.logged_fields() if kind == "integer"}

    def plain(name: object, value: Any) -> Any:
        if pd.api.types.is_scalar(value) and pd.isna(value):
            return None
        return int(value) if name in whole else value

    values = {name: plain(name, value) for name, value in candidate.items()}
    return json.dumps(values, default=lambda value: value.tolist() if hasattr(value, "tolist") else None)
