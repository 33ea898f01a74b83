"""What beamsift writes for other programs, as those programs read it."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from cadences import Tone, write_scans
from filterbank import TONE_HZ_S, TONE_MHZ, read_fil, tone, write_fil
from program import BINARY, errors, wait_for
from streams import BURSTS, LIMITS, TCP, as_stream, connect, finish


def exported(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.glob("*/*")}


def rows_of(text):
    return [line.split("\t") for line in text.splitlines() if not line.startswith("#")]


@pytest.mark.filterwarnings("ignore")
def test_turboseti_finds_the_event_in_our_dat_files(cpu, tmp_path):
    find_event = pytest.importorskip("turbo_seti.find_event.find_event")
    event, everywhere = Tone(2000, 0.2, [30, 0] * 3), Tone(6000, -0.3, [30] * 6)
    paths = write_scans(tmp_path, [event, everywhere])
    cpu.search(*paths, "--drift", 4, "--export", "dat")
    files = [str(next(tmp_path.glob(f"out/exports/*/{path.stem}.dat"))) for path in paths]
    assert [len(find_event.read_dat(file)) for file in files] == [2, 1] * 3
    found = find_event.find_events(files, filter_threshold=3, SNR_cut=10)
    assert set(found["Hit_ID"]) == {found["Hit_ID"].iloc[0]} and set(found["Source"]) == {"A"}
    assert found["Freq"].iloc[0] == pytest.approx(event.mhz(), abs=3e-6)
    assert list(found["DriftRate"]) == pytest.approx([0.2] * len(found), abs=0.02)


def test_a_dat_file_is_laid_out_as_turboseti_writes_it(cpu, samples):
    cpu.search(samples / "three_tones.h5", "--drift", 4)
    ours = cpu.run("candidates", "out", "--format", "dat").stdout
    theirs = (samples / "three_tones.turboseti.dat").read_text()
    assert ours.splitlines()[:9] == theirs.splitlines()[:9]
    for our, their in zip(rows_of(ours)[::-1], rows_of(theirs), strict=True):
        assert [len(cell) for cell in our[:11]] == [len(cell) for cell in their[:11]]
        assert float(our[1]) == pytest.approx(float(their[1]), abs=0.02)
        assert float(our[3]) == pytest.approx(float(their[3]), abs=4e-6)
        assert abs(int(our[5]) - int(their[5])) <= 1 and float(our[6]) > float(our[3]) > float(our[7])


def test_files_written_on_the_way_afterwards_or_by_a_second_search_are_the_same(cpu, tmp_path):
    fields = {"source_name": "../x:y\t<script>", "src_raj": 123005.25, "src_dej": -3000.5}
    files = [
        write_fil(tmp_path / "a.fil", tone(spectra=32), **fields),
        write_fil(tmp_path / "b.fil", tone(sigmas=0)),
    ]
    cpu.run("simulate", "c.fil", *BURSTS)
    flags = [*files, "c.fil", "--window", 160, "--export", "dat,cand"]
    cpu.search(*flags)
    live = exported(tmp_path / "out/exports")
    ids = [ending["observation"] for ending in cpu.observations()]
    assert set(live) == {f"{ids[0]}/a.dat", f"{ids[1]}/b.dat", f"{ids[2]}/2023-02-25-00:00:00_01.cand"}
    tones = live[f"{ids[0]}/a.dat"]
    assert "# Source:../x_y?<script>\n" in tones and "RA: 12h30m05.25s\tDEC: -0d30m00.5s\n" in tones
    # Each window's line is quoted in the file's first spectrum.
    assert [float(row[3]) for row in rows_of(tones)] == pytest.approx([TONE_MHZ] * 3, abs=3e-6)
    assert len(live[f"{ids[1]}/b.dat"].splitlines()) == 9

    for layout in ["dat", "cand"]:
        assert cpu.run("candidates", "out", "--format", layout, "--into", "later").stdout.count(layout) > 0
    assert exported(tmp_path / "later") == live
    assert cpu.run("candidates", "out", "--format", "dat", "--observation", ids[0]).stdout == tones
    assert "--observation" in errors(cpu.run("candidates", "out", "--format", "dat", status=2))[0]
    (tmp_path / "out/exports").rename(tmp_path / "first")
    cpu.search(*flags)
    assert exported(tmp_path / "out/exports") == live

    (tmp_path / "out/exports").rename(tmp_path / "second")
    (tmp_path / "out/exports").write_text("in the way")
    assert "an export could not be written" in cpu.search(*flags, status=1).stderr


def test_no_empty_dat_stands_for_what_was_not_searched_or_not_chosen(cpu, tmp_path):
    write_fil(tmp_path / "flat.fil", np.ones((16, 1, 2003)))
    write_fil(tmp_path / "early.fil", tone(), tstart=59000.0, source_name="EARLY")
    write_fil(tmp_path / "empty.fil", tone(sigmas=0))
    cpu.search("flat.fil", "early.fil", "empty.fil", "--export", "dat", status=1)
    assert {path.stem for path in tmp_path.glob("out/exports/*/*")} == {"early", "empty"}
    result = cpu.run("candidates", "out", "--format", "dat", "--into", "later", "--since", "2023-01-01")
    assert [path.stem for path in tmp_path.glob("later/*/*")] == ["empty"] and "is failed" in result.stderr
    assert len(rows_of(cpu.run("candidates", "out", "--format", "dat", "--source", "EARLY").stdout)) == 1


def test_a_filtered_export_does_not_replace_a_full_one_unasked(cpu, tmp_path):
    for name, snrs in {"a.fil": [40], "b.fil": [15, 40]}.items():
        pulses = (f"--pulse={1 + 3 * i},200,{snr},0.004" for i, snr in enumerate(snrs))
        cpu.run("simulate", name, *BURSTS[:8], "--seed", len(snrs), *pulses)
    cpu.search("a.fil", "b.fil", "--dm", 300, "--export", "cand")
    full = exported(tmp_path / "out/exports")

    def export(*flags, status=0):
        result = cpu.run("candidates", "out", "--format=cand", "--into=out/exports", *flags, status=status)
        assert not status or "--replace" in errors(result)[0]
        return sorted(len(rows_of(text)) for text in exported(tmp_path / "out/exports").values())

    export("--snr", 30, status=2)
    export("--snr", 30, "--follow", status=2)
    assert exported(tmp_path / "out/exports") == full
    # A filter that changes nothing is no danger, and nor is one filtered export to another.
    assert export("--snr", 5) == [1, 2]
    assert export("--snr", 30, "--replace") == [1, 1]
    assert export("--snr", 25) == [1, 1]
    assert export() == export("--snr", 30, status=2) == [1, 2]


def test_a_name_that_is_not_utf_8_is_exported_and_drawn(cpu, tmp_path, view):
    tones, bursts = (tmp_path / os.fsdecode(name) for name in [b"caf\xe9.fil", b"\xff\n.fil"])
    write_fil(tones, tone(), source_name=None)
    cpu.run("simulate", bursts, *BURSTS[:8], "--pulse", "3,200,30,0.008")
    cpu.search(tones, bursts, "--cutouts-mib", 0, "--export", "dat")
    cpu.run("candidates", "out", "--format", "dat", "--into", "later")
    for folder in ["out/exports", "later"]:
        (path,) = tmp_path.glob(f"{folder}/*/*")
        assert path.stem == tones.stem and "# File ID: caf\ufffd.fil" in path.read_text()
    table = subprocess.check_output([BINARY, "candidates", "out", "--format", "fetch"], cwd=tmp_path)
    assert [row["file"] for row in csv.DictReader(io.StringIO(os.fsdecode(table)))] == [str(bursts)]
    assert cpu.run("plot", "out").stdout.count(".png") == 4
    server = view(cpu)
    assert len(server.json("/api/observations")["observations"]) == 2
    for line in cpu.candidates():
        assert server.get(f"/api/picture?id={line['id']}", "HEAD")[0] == 200


def test_cand_has_heimdalls_columns_and_a_file_for_each_beam(cpu, tmp_path):
    cpu.run("simulate", "a.fil", "b.fil", *BURSTS[:8], "--pulse", "3,200,30,0.008", "--rfi-pulses", 1)
    cpu.search("--beams", "b.fil", "a.fil", "--dm", 300, "--export", "cand")
    first, second = (text for _, text in sorted(exported(tmp_path / "out/exports").items()))
    assert first == "" and second == cpu.run("candidates", "out", "--format", "cand").stdout
    ((snr, peak, time_s, width, trial, dm, members, begin, end),) = rows_of(second)
    assert (float(snr), float(time_s), float(dm)) == pytest.approx((30, 3, 200), rel=0.15)
    assert (int(width), int(trial), int(members)) == (3, round(float(dm)), 1)
    assert 2990 < int(begin) < int(peak) == int(float(time_s) * 1000) < int(end) < 3010


def test_a_stream_is_exported_as_it_goes(cpu, tmp_path, serve):
    daemon = serve(cpu, LIMITS, TCP, output="exports: [dat]")
    content = as_stream(tone(spectra=32))
    connection = connect(daemon, content[: -14 * 2003 * 4])
    wait_for(lambda: any(rows_of(text) for text in exported(tmp_path / "out/exports").values()))
    (so_far,) = exported(tmp_path / "out/exports").values()
    assert cpu.run("candidates", "out", "--format", "dat").stdout == so_far and not cpu.observations()
    finish(connection, content[-14 * 2003 * 4 :])
    (whole,) = exported(tmp_path / "out/exports").values()
    assert [float(row[1]) for row in rows_of(whole)] == pytest.approx([TONE_HZ_S] * 3, abs=0.02)


def test_your_candmaker_draws_the_burst_from_our_csv_and_cutouts(cpu, tmp_path, serve):
    candmaker = Path(sys.executable).with_name("your_candmaker.py")
    if not candmaker.exists():
        pytest.skip("your is not installed")
    cpu.run("simulate", "a.fil", "--pulse", "1,100,40,0.002", "--pulse", "4,600,40,0.016")
    daemon = serve(cpu, "search: {pulse: {dm_max: 700}}", TCP)
    cpu.run("simulate", "b.fil", *BURSTS[:8], "--ascending", "--fch1", 857.67, "--pulse", "4,200,40,0.002")
    cpu.run("send", "a.fil", "b.fil", "--to", daemon.url("tcp"))
    daemon.stop()
    table = cpu.run("candidates", "out", "--format", "fetch").stdout
    rows = list(csv.DictReader(io.StringIO(table)))
    assert [read_fil(Path(row["file"]))[0]["nbits"] for row in rows] == [8, 16, 8]
    (tmp_path / "c.csv").write_text(table)
    subprocess.run(
        [sys.executable, candmaker, "-c", "c.csv", "-n", "1"], cwd=tmp_path, check=True, timeout=280
    )
    images = sorted(tmp_path.glob("cand_*.h5"))
    assert len(images) == 3
    for path in images:
        with h5py.File(path) as image:
            profile, plane = image["data_freq_time"][:].sum(axis=1), image["data_dm_time"][:]
        assert (
            abs(profile.argmax() - 128) <= 2 and profile.max() > np.median(profile) + 15 * profile[:110].std()
        )
        assert np.unravel_index(plane.argmax(), plane.shape) == pytest.approx((128, 128), abs=3)


@pytest.mark.parametrize("band", [[], ["--ascending", "--fch1", 857.67]])
@pytest.mark.parametrize("cutouts_mib", [0, 64])
def test_the_csv_names_the_masked_channels_of_its_file(cpu, tmp_path, band, cutouts_mib):
    def row_of():
        result = cpu.run("candidates", "out", "--format", "fetch")
        (row,) = csv.DictReader(io.StringIO(result.stdout))
        return row, result.stderr

    cpu.run("simulate", "a.fil", *BURSTS[:8], *band, "--pulse", "3,200,30,0.008")
    cpu.search("a.fil", "--dm", 300, "--cutouts-mib", cutouts_mib, "--mask-mhz", "1000:1050")
    (tmp_path / "out/masks").touch()
    row, warnings = row_of()
    assert row["chan_mask_path"] == "" and "chan_mask_path is left empty" in warnings
    (tmp_path / "out/masks").unlink()

    row, _ = row_of()
    header, _ = read_fil(Path(row["file"]))
    mhz = header["fch1"] + header["foff"] * np.arange(header["nchans"])
    touched = np.flatnonzero(abs(mhz - 1025) <= 25 + abs(header["foff"]) / 2)
    assert len(touched) > 5 and np.loadtxt(row["chan_mask_path"], dtype=int).tolist() == touched.tolist()


def test_without_a_cutout_the_csv_names_the_input(cpu, tmp_path):
    cpu.run("simulate", "a, b.fil", *BURSTS[:8], "--pulse", "3,200,30,0.008")
    cpu.search("a, b.fil", "--dm", 300, "--cutouts-mib", 0)
    (row,) = csv.DictReader(io.StringIO(cpu.run("candidates", "out", "--format", "fetch").stdout))
    assert (row["file"], row["width"]) == (str(tmp_path / "a, b.fil"), "3") and row["chan_mask_path"] == ""
    assert float(row["stime"]) == pytest.approx(3, abs=0.002)
    (tmp_path / "a, b.fil").unlink()
    assert (
        "is left out: it has no cut-out" in cpu.run("candidates", "out", "--format", "fetch", status=1).stderr
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("source", ["é" * 60, None])
def test_blimpy_opens_a_cutout(cpu, tmp_path, source):
    blimpy = pytest.importorskip("blimpy")
    cpu.search(write_fil(tmp_path / "a.fil", tone(sigmas=20), source_name=source, nfpc=2003))
    (path,) = (tmp_path / "out/cutouts").iterdir()
    frequencies, data = blimpy.Waterfall(str(path)).grab_data()
    assert len(data) == 16 and frequencies[data[0].argmax()] == pytest.approx(TONE_MHZ, abs=2e-6)
