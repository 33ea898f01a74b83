"""What cleaning removed is in the record, and reaches each candidate's cut-out, plot and FETCH row."""

import csv
import io
import socket

import numpy as np
import pytest
from bursts import BAND, MHZ, burst
from filterbank import read_fil, tone, write_fil
from program import wait_for
from pytest import approx

RESTLESS = slice(20, 30)


def spoiled(data, channels=RESTLESS, until=None):
    """With a transmitter whose power jumps every 40 spectra, by far more than the noise."""
    power = np.repeat(np.random.default_rng(0).uniform(0, 100, len(data) // 40), 40)
    data[:until, 0, channels] += power[:until, None]
    return data


def listed(path):
    return np.loadtxt(path, int, ndmin=1).tolist()


def fetch_masks(program):
    rows = csv.DictReader(io.StringIO(program.run("candidates", "out", "--format", "fetch").stdout))
    return [listed(row["chan_mask_path"]) if row["chan_mask_path"] else [] for row in rows]


def cutout_mask(program, line):
    path = program.folder / "out/cutouts" / f"{line['id']}.bad_chans"
    return listed(path) if path.exists() else []


@pytest.mark.parametrize("step", [1, -1])
def test_the_mask_has_the_masked_empty_and_restless_channels_in_the_files_order(both, tmp_path, step):
    data = spoiled(burst(snr=40)[:, :, ::step])
    data[:, 0, 150:152] = 3
    write_fil(tmp_path / "a.fil", data, **BAND | {"fch1": MHZ[::step][0], "foff": -2.0 * step})
    both.search("a.fil", "--dm", 400, "--mask-channels", "5:6")
    (line,), (record,) = both.candidates(), both.observations()
    assert line["flagged_channels"] == [[20, 29], [150, 151]]
    assert record["removed"] == {
        "restless": {"channels": [[20, 29, 1]], "times_s": [[0, 4, 0.0625]], "beams": [0.0625]}
    }
    mask = [5, 6, *range(20, 30), 150, 151]
    assert fetch_masks(both) == [mask] and cutout_mask(both, line) == mask
    _, samples = read_fil(tmp_path / "out/cutouts" / f"{line['id']}.fil")
    assert samples[:, RESTLESS].std() > 10


def test_the_plot_leaves_the_restless_channels_out(cpu, tmp_path):
    image = pytest.importorskip("PIL.Image")
    cpu.search(write_fil(tmp_path / "a.fil", spoiled(burst(snr=80)), **BAND), "--dm", 400)
    (line,) = cpu.candidates()
    path = tmp_path / cpu.run("plot", "out", line["id"]).stdout.strip()
    grey = (np.asarray(image.open(path).convert("RGB"))[224:584, 400] == 0x90).all(axis=1)
    assert np.flatnonzero(grey)[[0, -1]] * 160 / 360 == approx([20, 30], abs=1.5)


@pytest.mark.parametrize("block_spectra", ["auto", 1])
def test_a_mask_is_that_of_the_candidates_own_beam_and_time(cpu, tmp_path, block_spectra):
    early = np.concatenate([burst(12000, seed=1), burst(12000, first=9000, seed=2)])
    beams = [spoiled(early, until=8192), spoiled(burst(24000, first=7000, seed=3), slice(90, 92))]
    files = [write_fil(tmp_path / f"{i}.fil", data, **BAND) for i, data in enumerate(beams)]
    (tmp_path / "c.yaml").write_text(f"buffer: {{block_spectra: {block_spectra}}}")
    cpu.search("--beams", *files, "--dm", 400, "--config", "c.yaml", "--from", 0.5)
    lines = cpu.candidates()
    assert [(c["beam"], c["flagged_channels"]) for c in lines] == [
        (0, [[20, 29]]),
        (1, [[90, 91]]),
        (0, None),
    ]
    assert fetch_masks(cpu) == [cutout_mask(cpu, line) for line in lines] == [[*range(20, 30)], [90, 91], []]
    restless = cpu.observations()[0]["removed"]["restless"]
    shares = {c: share for first, last, share in restless["channels"] for c in range(first, last + 1)}
    assert list(shares) == [*range(20, 30), 90, 91] and shares[90] == 0.5
    # Cleaning distrusts a channel for a while after it has calmed.
    assert 0.16 < shares[20] < 0.4
    assert restless["beams"] == approx([(sum(shares.values()) - 1) / 80, 2 / 160], rel=0.01)
    times = restless["times_s"]
    assert (times[0][::2], times[-1][1:]) == ([0.5, 12 / 320], [24, 2 / 320])


def test_the_record_has_the_times_of_impulses(both, tmp_path):
    data = burst()
    data[[700, 3100]] += 8
    both.search(write_fil(tmp_path / "a.fil", data, **BAND), "--dm", 400)
    (record,) = both.observations()
    impulses = record["removed"]["impulses"]
    assert np.array(impulses["times_s"]) == approx(np.array([[0.7, 0.701, 1], [3.1, 3.101, 1]]), abs=0.01)
    assert impulses["channels"] == [[0, 159, approx(record["flagged_fraction"], rel=0.01)]]
    assert fetch_masks(both) == [[]]


def test_a_tones_cut_out_counts_its_own_channels(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()), "--mask-channels", "600:601", "--mask-channels", "9:19")
    (line,) = cpu.candidates()
    header, _ = read_fil(tmp_path / "out/cutouts" / f"{line['id']}.fil")
    first = round((1500 - header["fch1"]) / 2e-6)
    assert first > 19 and cutout_mask(cpu, line) == [600 - first, 601 - first]
    assert cpu.observations()[0]["removed"] is None


def test_a_mask_goes_where_its_cut_out_goes(cpu, tmp_path):
    for snr in [20, 40]:
        path = write_fil(tmp_path / f"{snr}.fil", spoiled(burst(snr=snr, seed=snr)), **BAND)
        cpu.search(path, "--dm", 400, "--cutouts-mib", 1)
    cpu.run("merge", "out", "--out", "merged")
    _, strong = cpu.candidates()
    for folder in ["out", "merged"]:
        names = sorted(path.name for path in (tmp_path / folder / "cutouts").iterdir())
        assert names == [f"{strong['id']}.bad_chans", f"{strong['id']}.fil"]


def test_a_running_streams_candidate_has_its_mask(cpu, tmp_path, serve):
    content = write_fil(tmp_path / "a.fil", spoiled(burst(20000)), **BAND).read_bytes()
    daemon = serve(cpu, "search: {pulse: {dm_max: 400}}", "{tcp: 127.0.0.1:0}")
    with socket.create_connection(daemon.address("tcp")) as connection:
        connection.sendall(content)
        wait_for(lambda: list((tmp_path / "out/cutouts").glob("*.fil")))
        (line,) = cpu.candidates()
        assert fetch_masks(cpu) == [cutout_mask(cpu, line)] == [[*range(20, 30)]]
        assert cpu.observations() == []
    (record,) = cpu.await_observations(1)
    assert record["removed"]["restless"]["channels"] == [[20, 29, 1]]
