"""The command's errors, as exceptions."""

import pandas as pd


class Error(Exception):
    """Any error that beamsift reports.

    If some results were had all the same, as from the other files of a search, `partial` has them.
    """

    __module__ = "beamsift"
    partial: pd.DataFrame | None = None


class UsageError(Error, ValueError):
    """A keyword or a setting is wrong. The command exits with 2 for these."""

    __module__ = "beamsift"


class InputError(Error):
    """An input is missing or damaged, or does not fit the memory, so not all of it was searched or read."""

    __module__ = "beamsift"


class DeviceError(Error):
    """The GPU that was asked for is absent, or has failed."""

    __module__ = "beamsift"
