"""Writes logs with no help from the program."""

import json


def pulse(number, **fields):
    time_s = 10.0 * number
    line = {"schema": 1, "id": f"obs-{number}", "observation": "obs", "kind": "pulse", "verdict": "candidate"}
    line |= {
        "reason": "dispersed",
        "snr": 10.0,
        "beam": 0,
        "beams": [{"beam": 0, "snr": 10.0}],
        "ibeam": None,
    }
    line |= {"source": "TEST", "ra_deg": 180.0, "dec_deg": -30.0, "time_s": time_s}
    line |= {"mjd": 60000 + time_s / 86400, "utc": "2023-02-25T00:00:00.000Z", "frequency_mhz": 1700.0}
    line |= {"dm": 100.0, "width_s": 0.004, "band_low_mhz": 900.0, "band_high_mhz": 1700.0}
    return line | {"valid_fraction": 1.0} | fields


def drifter(number, **fields):
    line = {key: value for key, value in pulse(number).items() if not key.startswith(("dm", "width", "band"))}
    line |= {
        "kind": "drift",
        "frequency_mhz": 8400.0,
        "drift_hz_s": 0.5,
        "width_hz": 3.0,
        "duration_s": 300.0,
    }
    return line | {"track_id": line["id"]} | fields


def text_of(lines):
    return "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)


def append(folder, lines, name="candidates.jsonl"):
    folder.mkdir(exist_ok=True)
    (folder / "observations.jsonl").touch()
    with (folder / name).open("a") as log:
        log.write(lines if isinstance(lines, str) else text_of(lines))


def write_many(folder, count):
    """Line N has the DM N % 1000."""
    template = text_of([pulse(0, id="obs-%d", dm="%d", mjd="%f")]).replace('"%d"', "%d").replace('"%f"', "%f")
    for first in range(0, count, 10000):
        numbers = range(first, min(first + 10000, count))
        append(folder, "".join(template % (n, 60000 + n / 86400, n % 1000) for n in numbers))
