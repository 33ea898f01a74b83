from filterbank import TONE_HZ_S, TONE_MHZ, tone, write_fil
from program import errors
from pytest import approx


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
        "ibeam": None,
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
        "group": line["id"],
        "flagged_channels": None,
        "evidence": approx(line["snr"] ** 2, rel=0.1),
        "drift_error_hz_s": approx(0.003, abs=0.002),
        **dict.fromkeys(["mjd_barycentric", "frequency_barycentric_mhz", "known", "flux_w_m2"]),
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


def test_text_stays_text(cpu, tmp_path):
    path = write_fil(tmp_path / "é $(x)\n.fil", tone(), source_name=b'"observation":"\x1b[2J\n\xff')
    results = [cpu.search(path), cpu.search(path), cpu.run("info", path)]
    assert [c["source"] for c in cpu.candidates()] == ['"observation":"\x1b[2J\n\ufffd']
    assert cpu.observations()[0]["inputs"] == [str(path)]
    assert not any("\x1b" in r.stdout + r.stderr or "\n.fil" in r.stdout + r.stderr for r in results)


def test_a_refusal_for_memory_is_not_final(both, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone(channels=200000))
    (tmp_path / "c.yaml").write_text("buffer: {host_mib: 1}")
    assert "the search needs" in errors(both.search(path, "--config", "c.yaml", status=1))[0]
    both.search(path)
    assert [(o["status"], o["interrupted"]) for o in both.observations()] == [
        ("failed", True),
        ("complete", False),
    ]


def test_a_foreign_line_in_a_log_is_skipped(cpu, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/observations.jsonl").write_text('{"status":null}\n')
    assert "observations.jsonl:1: skipping" in cpu.search(write_fil(tmp_path / "a.fil", tone())).stderr
    assert len(cpu.candidates()) == 1
