"""Writes and rotates logs with no help from the program, and puts them on faulty disks."""

import json
import shutil
import subprocess

import pytest
from program import BINARY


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


ROTATIONS = ["rename", "rename and compress", "copy", "copy and compress"]


def rotate(folder, how, number):
    """Rotates both logs in one of logrotate's ways."""
    for name in ["candidates.jsonl", "observations.jsonl"]:
        log, old = folder / name, folder / f"{name}-{number}"
        if how.startswith("copy"):
            shutil.copyfile(log, old)
            log.write_text("")
        else:
            log.rename(old)
            log.touch()
        if how.endswith("compress"):
            subprocess.run(["gzip", old], check=True)


NAMESPACE = ["unshare", "--map-root-user", "--mount"]


def require_namespace(folder):
    if subprocess.run(
        [*NAMESPACE, "mount", "-t", "tmpfs", "none", folder], capture_output=True, check=False
    ).returncode:
        pytest.skip("a mount namespace cannot be made here")


def in_namespace(script, folder):
    """Runs a shell script that may mount small or read-only disks. "$0" is the program."""
    require_namespace(folder)
    command = [*NAMESPACE, "sh", "-c", script, BINARY]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=300, check=False)
