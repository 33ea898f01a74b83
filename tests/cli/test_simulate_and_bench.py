import json

import numpy as np
from filterbank import tone, write_fil
from pytest import approx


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


def test_simulate_replaces_only_what_it_wrote(cpu, tmp_path):
    small = ["--channels", 1024, "--tones", 1]
    for source in ["SIMULATED", "HIP1", "HIP2"]:
        cpu.run("simulate", "own.fil", *small, "--source", source)
    (tmp_path / "empty.fil").touch()
    cpu.run("simulate", "empty.fil", *small)
    # One recording has taken a simulation's name, and lies beside its truth file.
    for name in ["real.fil", "own.fil", "growing.fil.part"]:
        write_fil(tmp_path / name, tone())
    (tmp_path / "notes.txt").write_text("not a filterbank")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for name in ["real.fil", "own.fil", "growing.fil", "notes.txt", "."]:
        assert "simulate did not write it" in cpu.run("simulate", "new.fil", name, *small, status=2).stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_bench_reports_and_fails_when_tones_are_lost(both):
    command = ["bench", "drift-gbt", "--backend", both.backend, "--coarse-channels", 1, "--runs", 1, "--json"]
    report = json.loads(both.run(*command).stdout)
    assert (report["injected"], report["recovered"], report["other_lines"]) == (20, 20, 0)
    assert report["uploaded_mib"] == (64 if both.backend == "gpu" else 0)
    assert json.loads(both.run(*command, "--tone-snr", 5, status=1).stdout)["recovered"] == 0
    both.run("bench", "drift-moon", status=2)


def test_shared_noise_has_its_strength_and_gives_the_canceller_work(cpu, tmp_path):
    names = [f"{beam}.fil" for beam in range(8)]
    shape = ["--channels", 64, "--spectra", 4096, "--pulse", "0.5,100,30"]

    def simulated(*more):
        cpu.run("simulate", *names, *shape, *more)
        return np.array(
            [np.frombuffer((tmp_path / name).read_bytes()[-64 * 4096 :], "u1") for name in names], float
        )

    clean = simulated()
    added = simulated("--shared-noise", 0.5) - clean
    # The first beam has a gain of 1, and a sigma is 8 counts.
    assert (added[0].mean(), added[0].std()) == approx((0, 4), abs=0.05)
    assert np.corrcoef(added).min() > 0.95 and np.ptp(added.std(axis=1)) > 1
    assert abs(np.corrcoef(added[0, 64:], added[0, :-64])[0, 1]) < 0.01

    cpu.search(*names, "--beams", "--dm", 200)
    assert cpu.observations()[0]["canceller"]["cancelled_fraction"] > 0.9
    (line,) = cpu.candidates()
    assert (line["beam"], line["verdict"], line["time_s"]) == (0, "candidate", approx(0.5, abs=0.002))
