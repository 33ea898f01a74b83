import os
import pty
import shutil
import subprocess

import numpy as np
import pytest
from filterbank import HEADER, tone, write_fil
from program import BINARY, errors


def test_beams(both, tmp_path):
    paths = [
        write_fil(tmp_path / f"{i}.fil", tone(seed=i, sigmas=s), source_name=f"B{i}")
        for i, s in enumerate([3, 0, 6])
    ]
    both.search("--beams", *paths)
    (line,) = both.candidates()
    assert (line["beam"], line["source"], [b["beam"] for b in line["beams"]]) == (2, "B2", [0, 2])

    result = both.search("--beams", "missing.fil", *paths, status=1)
    assert len(errors(result)) == 1
    assert (both.observations()[-1]["status"], both.candidates()[-1]["beam"]) == ("partial", 3)

    other = write_fil(tmp_path / "late.fil", tone(), tstart=60001.0)
    (error,) = errors(both.search("--beams", paths[0], other, status=1))
    assert "late.fil is no beam of this observation: tstart is 60001" in error


@pytest.mark.parametrize(
    "arguments",
    [
        ["--snr", "nan"],
        ["--snr", "1"],
        ["--drift", "-1"],
        ["--drift", "fast"],
        ["--threads", "0"],
        ["--backend", "tpu"],
        ["--mask-mhz", "5"],
        ["--mask-mhz", "1:2:3"],
        ["--config", "none.yaml"],
        ["--out", "a.fil/logs"],
        ["--colour"],
        ["--beams", "--join"],
    ],
)
def test_wrong_usage(cpu, tmp_path, arguments):
    result = cpu.run("search", write_fil(tmp_path / "a.fil", tone()), *arguments, status=2)
    assert result.stderr
    assert not result.stdout


def test_the_choice_of_back_end(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    path = write_fil(tmp_path / "a.fil", tone())
    assert "no usable GPU" in errors(cpu.run("search", path, "--backend", "gpu", status=1))[0]
    assert "back end: cpu" in cpu.run("search", path).stderr


def test_a_threshold_that_noise_passes_is_warned_of(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    assert "noise alone" in cpu.search(path, "--snr", 4.5).stderr
    assert "noise alone" not in cpu.search(path).stderr


def test_progress_shows_only_on_a_terminal(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    assert "\r" not in cpu.search(path).stderr
    ours, theirs = pty.openpty()
    subprocess.run(
        [BINARY, "search", path], cwd=tmp_path, stderr=theirs, stdout=theirs, check=True, timeout=60
    )
    os.set_blocking(ours, False)
    shown = b""
    while chunk := open(ours, "rb", buffering=0, closefd=False).read(4096):  # noqa: SIM115
        shown += chunk
    assert b"] 100% a.fil" in shown


def test_a_failing_stdout_ends_no_search(cpu, tmp_path):
    paths = [write_fil(tmp_path / f"{seed}.fil", tone(seed=seed)) for seed in [1, 2]]
    with open("/dev/full", "w") as full:
        command = [BINARY, "search", *paths, "--out", "out"]
        assert subprocess.run(command, cwd=tmp_path, stdout=full, timeout=60, check=False).returncode == 1
    assert [o["status"] for o in cpu.observations()] == ["complete", "complete"]


def write_part(folder, data, rows, late_s=0):
    start = HEADER["tstart"] + (rows.start * HEADER["tsamp"] + late_s) / 86400
    return write_fil(folder / f"{rows.start}.fil", data[rows], tstart=start)


def test_joined_files_give_what_one_file_gives(both, tmp_path):
    data = tone(spectra=100)
    whole = both.measurements(write_fil(tmp_path / "whole.fil", data))
    assert len(whole) == 5
    parts = [
        write_part(tmp_path, data, rows) for rows in [slice(41, 100), slice(0, 7), slice(7, 8), slice(8, 41)]
    ]
    assert both.measurements("--join", *parts) == whole

    # The log knows these files, so the same ones with a hole need a folder of their own.
    shutil.rmtree(tmp_path / "out")
    data[8:41] = np.nan
    broken = both.measurements("--join", *parts[:3], status=1)
    ending = both.observations()[-1]
    assert (ending["status"], [gap["spectra"] for gap in ending["not_searched"]]) == ("partial", [[8, 40]])
    assert broken == both.measurements(write_fil(tmp_path / "holed.fil", data))


@pytest.mark.parametrize(
    ("late_s", "cause"),
    [(-20, "20 s before the end"), (4000, "past the limit of 3600 s")],
)
def test_files_that_do_not_follow_on_are_refused(cpu, tmp_path, late_s, cause):
    parts = [write_part(tmp_path, tone(), slice(0, 8)), write_part(tmp_path, tone(), slice(8, 16), late_s)]
    (error,) = errors(cpu.search("--join", *parts, status=1))
    assert "8.fil does not continue this observation" in error
    assert cause in error
    assert [o["status"] for o in cpu.observations()] == ["failed"]
