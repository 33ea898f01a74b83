"""Checks that the installed Python package finds the FRB and Voyager, and prints where it ran, as JSON.

python check_package.py SAMPLES auto|gpu|cpu
"""

import json
import sys
from pathlib import Path

import beamsift
import numpy as np

samples, backend = Path(sys.argv[1]), sys.argv[2]
recording = samples / "frb_dm475_beam28.fil"
header = json.loads(beamsift.run("info", recording, json=True))
array = np.fromfile(recording, "u1")[-header["nspectra"] * header["nchans"] :].reshape(-1, header["nchans"])
band = {
    "fch1_mhz": header["fch1"],
    "foff_mhz": header["foff"],
    "tsamp_s": header["tsamp"],
    "start_mjd": header["tstart"],
}
bursts = [
    beamsift.search(sorted(samples.glob("frb_*.fil")), beams=True, dm=1000, backend=backend),
    beamsift.search(recording.with_suffix(".fits"), dm=1000, backend=backend),
    beamsift.search(array, **band, dm=1000, backend=backend),
]
for found in bursts:
    (burst,) = found[found.verdict == "candidate"].itertuples()
    assert abs(burst.dm - 475) < 3 and abs(burst.time_s - 2.029) < 0.005 and burst.snr > 14, burst

tones = beamsift.search(samples / "voyager_carrier.fil", drift=4, backend=backend)
carrier = tones.sort_values("snr").iloc[-1]
assert abs(carrier.frequency_mhz - 8419.297028) < 1e-5 and abs(carrier.drift_hz_s + 0.378) < 0.02, carrier
assert beamsift.plot(carrier).png.startswith(b"\x89PNG")

report = {
    "backends": sorted({beamsift.read_observations(found).backend[0] for found in [*bursts, tones]}),
    "snrs": [found.snr.max() for found in [*bursts, tones]],
    "package": beamsift.__file__,
    "libraries": sorted(
        {line.split()[-1] for line in Path("/proc/self/maps").read_text().splitlines() if ".so" in line}
    ),
}
print(json.dumps(report))
