"""Searches radio filterbank data for drifting tones and dispersed pulses, on a GPU or a CPU.

    found = beamsift.search("frb.fil", dm=1000)
    beamsift.plot(found.iloc[0])

Keywords are the command's flags, with `_` for `-`. Messages go to the logger "beamsift". The manual's
docs/python.md has the rest.
"""

from beamsift import _core
from beamsift._command import PROGRAM, run
from beamsift._daemon import Daemon, send, serve
from beamsift._errors import DeviceError, Error, InputError, UsageError
from beamsift._folder import (
    cadence,
    label,
    plot_cadence,
    plot_observation,
    read_candidates,
    read_observations,
    simulate,
    sources,
    summary,
)
from beamsift._keywords import CadenceRules, Filters, PlotView, SearchSettings
from beamsift._search import search
from beamsift._signals import Cutout, Picture, cutout, measure, plot

__version__ = _core.version
__all__ = [
    "CadenceRules",
    "Cutout",
    "Daemon",
    "DeviceError",
    "Error",
    "Filters",
    "InputError",
    "Picture",
    "PlotView",
    "SearchSettings",
    "UsageError",
    "cadence",
    "cutout",
    "label",
    "measure",
    "plot",
    "plot_cadence",
    "plot_observation",
    "read_candidates",
    "read_observations",
    "run",
    "search",
    "send",
    "serve",
    "simulate",
    "sources",
    "summary",
]

_core.set_library_program(PROGRAM)
