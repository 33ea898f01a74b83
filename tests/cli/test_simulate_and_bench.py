import json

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


def test_bench_reports_and_fails_when_tones_are_lost(both):
    command = ["bench", "drift-gbt", "--backend", both.backend, "--coarse-channels", 1, "--runs", 1, "--json"]
    report = json.loads(both.run(*command).stdout)
    assert (report["injected"], report["recovered"], report["other_lines"]) == (20, 20, 0)
    assert report["uploaded_mib"] == (64 if both.backend == "gpu" else 0)
    assert json.loads(both.run(*command, "--tone-snr", 5, status=1).stdout)["recovered"] == 0
    both.run("bench", "drift-moon", status=2)
