import json
import os
import pty
import subprocess

import h5py
import numpy as np
import pytest
from filterbank import HEADER, TONE_HZ_S, TONE_MHZ, channel_table, sigproc_header, tone, write_fil, write_h5
from program import BINARY, errors
from pytest import approx


def fil(**fields):
    return lambda path: write_fil(path, tone(), **fields)


def content(data):
    return lambda path: path.write_bytes(data)


def cut_h5(path):
    path.write_bytes(write_h5(path, tone()).read_bytes()[:5000])


BAD_FILES = {
    "No such file": lambda path: None,
    "is empty": content(b""),
    "is a folder": lambda path: path.mkdir(),
    "not a regular file": os.mkfifo,
    "not a SIGPROC": content(b"frequency,power\n1,2\n"),
    "ends inside its header": content(sigproc_header(HEADER)[:50]),
    "a string of length": content(sigproc_header({})[:16] + b"\xff\xff\xff\x7f" * 9),
    "not one whole spectrum": content(sigproc_header(HEADER | {"nchans": 2**31 - 1, "nbits": 32})),
    "unknown key 'new?key'": fil(**{"new\nkey": 1}),
    "has no tsamp": fil(tsamp=None),
    "tsamp is nan": fil(tsamp=float("nan")),
    "foff is 0": fil(foff=0.0),
    "nchans is -5": fil(nchans=-5),
    "nbits is 3": fil(nbits=3),
    "nifs is 0": fil(nifs=0),
    "not evenly spaced": fil(extra=channel_table([1.0, 2.0, 4.0])),
    "pulse search": fil(foff=-1.0),
    "fewer than 16": fil(nchans=1),
    "no sample could be searched": lambda path: write_fil(path, tone() * np.nan),
    "constant": lambda path: write_fil(path, tone() * 0 + 0.1),
    "truncated": cut_h5,
    "no /data": lambda path: h5py.File(path, "w").close(),
    "2 dimensions": lambda path: write_h5(path, tone()[:, 0]),
    "attribute fch1": lambda path: write_h5(path, tone(), {"fch1": None}),
    "not numbers": lambda path: write_h5(path, tone().astype("S4")),
    "needs a plugin": lambda path: write_h5(path, tone(), compression="lzf"),
}


def test_bad_files_fail_alone(both, tmp_path):
    paths = [tmp_path / f"bad{i}.fil" for i in range(len(BAD_FILES))]
    for path, make in zip(paths, BAD_FILES.values(), strict=True):
        make(path)
    result = both.search(*paths, write_fil(tmp_path / "good.fil", tone()), status=1)
    assert all(line.startswith(("info: ", "error: ")) for line in result.stderr.splitlines())
    *failures, good = both.observations()
    for path, cause, line, ending in zip(paths, BAD_FILES, errors(result), failures, strict=True):
        assert line.startswith(f"error: {path}: ")
        assert cause in line
        assert ending["status"] == "failed"
        assert path.name in ending["error"]
    assert (good["status"], len(both.candidates())) == ("complete", 1)


def test_the_fields_of_both_logs(both, tmp_path):
    result = both.search(
        write_fil(tmp_path / "a.fil", tone()), "--mask-channels", "10:19", "--mask-mhz=1499.9970:1499.99698"
    )
    (line,) = both.candidates()
    (ending,) = both.observations()
    assert line == {
        "schema": 1,
        "id": ending["observation"] + "-" + line["id"].split("-", 1)[1],
        "observation": ending["observation"],
        "kind": "drift",
        "verdict": "candidate",
        "reason": "drifting",
        "snr": approx(6 * 32**0.5, abs=3),
        "beam": 0,
        "beams": [{"beam": 0, "snr": line["snr"]}],
        "source": "TEST",
        "ra_deg": None,
        "dec_deg": None,
        "time_s": 5,
        "mjd": approx(60000.5 + 5 / 86400, abs=1e-10),
        "utc": "2023-02-25T12:00:05.000Z",
        "frequency_mhz": approx(TONE_MHZ, abs=5e-7),
        "drift_hz_s": approx(TONE_HZ_S, abs=0.005),
        "width_hz": approx(4, abs=0.5),
        "duration_s": 160,
        "on_s": [0, 160],
        "track_id": line["id"],
        "valid_fraction": 1,
    }
    counts = [
        ending[key] for key in ["spectra_searched", "spectra_missing", "candidates", "candidates_dropped"]
    ]
    assert counts == [16, 0, 1, 0]
    assert (ending["status"], ending["error"], ending["backend"]) == ("complete", None, both.backend)
    assert sorted(gap["channels"] for gap in ending["not_searched"]) == [[10, 19], [1500, 1510]]
    assert ending["settings"]["drift"]["max_rate"] == 10
    assert float(result.stdout.splitlines()[1].split()[0]) == approx(TONE_MHZ, abs=1e-6)
    assert "narrower than 100 Hz" in result.stderr
    assert "assumed to be one smooth piece" in result.stderr


def test_a_repeated_run_adds_nothing(both, tmp_path):
    for folder, seed in [("x", 1), ("y", 2)]:
        (tmp_path / folder).mkdir()
        write_fil(tmp_path / folder / "a.fil", tone(seed=seed))
    first = both.search("x/a.fil", "y/a.fil", "missing.fil", status=1)
    logs = both.candidates(), both.observations()
    assert (len(logs[0]), len({o["observation"] for o in logs[1]})) == (2, 3)
    again = both.run("search", "x/a.fil", "y/a.fil", "missing.fil", "--out", "out", "--threads", 1, status=1)
    both.search(tmp_path / "y/../x/a.fil")
    assert (both.candidates(), both.observations()) == logs
    assert again.stdout == first.stdout
    both.search("x/a.fil", "--snr", 11)
    assert len(both.candidates()) == 3


def test_a_run_that_died_is_completed(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone(spectra=100))
    cpu.search(path)
    log = tmp_path / "out/candidates.jsonl"
    whole = log.read_bytes()
    assert whole.count(b"\n") == 5
    log.write_bytes(whole[: len(whole) // 2])
    (tmp_path / "out/observations.jsonl").write_bytes(b'{"schema":1,"obs')
    cpu.search(path)
    assert log.read_bytes() == whole
    assert len(cpu.observations()) == 1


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


def test_text_stays_text(cpu, tmp_path):
    path = write_fil(tmp_path / "é $(x)\n.fil", tone(), source_name=b'"observation":"\x1b[2J\n\xff')
    results = [cpu.search(path), cpu.search(path), cpu.run("info", path)]
    assert [c["source"] for c in cpu.candidates()] == ['"observation":"\x1b[2J\n\ufffd']
    assert cpu.observations()[0]["inputs"] == [str(path)]
    assert not any("\x1b" in r.stdout + r.stderr or "\n.fil" in r.stdout + r.stderr for r in results)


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


def test_a_refusal_for_memory_is_not_final(both, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone(channels=200000))
    (tmp_path / "c.yaml").write_text("buffer: {host_mib: 1}")
    assert "the search needs" in errors(both.search(path, "--config", "c.yaml", status=1))[0]
    both.search(path)
    assert [(o["status"], o["interrupted"]) for o in both.observations()] == [
        ("failed", True),
        ("complete", False),
    ]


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


def test_simulated_signals_are_found_where_the_truth_file_says(both, tmp_path):
    shape = ["--channels", 131072, "--coarse-size", 65536, "--rolloff", 0.1, "--dc-spike", "--ascending"]
    signals = [
        "--tones",
        4,
        "--snr",
        40,
        "--rfi-tones",
        2,
        "--rfi-impulses",
        1,
        "--tone",
        "8421.5,-2,50",
        "--tone",
        "8421.6,1,90,50",
    ]
    both.run("simulate", *signals, "a.fil", *shape)
    both.search("a.fil", "--coarse-size", 65536)
    truth = json.loads((tmp_path / "a.fil.truth.json").read_text())["signals"]
    assert len(truth) == 9
    by_frequency = [sorted(lines, key=lambda s: s["frequency_mhz"]) for lines in (truth, both.candidates())]
    for signal, line in zip(*by_frequency, strict=True):
        assert line["frequency_mhz"] == approx(signal["frequency_mhz"], abs=6e-6)
        assert line["drift_hz_s"] == approx(signal.get("drift_hz_s", 0), abs=0.03)
        assert line["verdict"] == ("candidate" if signal["kind"] == "drift" else "rfi")


def test_bench_reports_and_fails_when_tones_are_lost(both):
    command = ["bench", "drift-gbt", "--backend", both.backend, "--coarse-channels", 1, "--runs", 1, "--json"]
    report = json.loads(both.run(*command).stdout)
    assert (report["injected"], report["recovered"], report["other_lines"]) == (20, 20, 0)
    assert report["uploaded_mib"] == (64 if both.backend == "gpu" else 0)
    assert json.loads(both.run(*command, "--tone-snr", 5, status=1).stdout)["recovered"] == 0
    both.run("bench", "drift-moon", status=2)


def test_zero_spectra_are_recorded_as_not_searched(both, tmp_path):
    data = tone()
    data[3:6] = 0
    assert "constant or not numbers" in both.search(write_fil(tmp_path / "a.fil", data)).stderr
    (ending,) = both.observations()
    assert (ending["status"], ending["spectra_searched"], ending["spectra_missing"]) == ("complete", 13, 3)
    assert [(gap["spectra"], gap["channels"]) for gap in ending["not_searched"]] == [([3, 5], [0, 2002])]


def test_a_saturated_signal_is_not_taken_for_padding(both, tmp_path):
    data = np.round(tone(channels=8000, sigmas=0) * 10 + 100)
    data[:, :, 4000:4100] = 255
    both.search(write_fil(tmp_path / "a.fil", data, 8))
    assert [c["width_hz"] for c in both.candidates()] == approx([200], abs=2)


def test_a_failing_stdout_ends_no_search(cpu, tmp_path):
    paths = [write_fil(tmp_path / name, tone()) for name in ["a.fil", "b.fil"]]
    with open("/dev/full", "w") as full:
        command = [BINARY, "search", *paths, "--out", "out"]
        assert subprocess.run(command, cwd=tmp_path, stdout=full, timeout=60, check=False).returncode == 1
    assert [o["status"] for o in cpu.observations()] == ["complete", "complete"]


def test_a_foreign_line_in_a_log_is_skipped(cpu, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/observations.jsonl").write_text('{"status":null}\n')
    assert "observations.jsonl:1: skipping" in cpu.search(write_fil(tmp_path / "a.fil", tone())).stderr
    assert len(cpu.candidates()) == 1
