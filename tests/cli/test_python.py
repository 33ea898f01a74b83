"""The Python package, as `deploy/test` installs it from its wheel."""

import json
import logging
import multiprocessing
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest
from bursts import BAND, MHZ, burst
from filterbank import TONE_MHZ, levels, tone, write_fil, write_h5
from pytest import approx

beamsift = pytest.importorskip("beamsift")

ARRAY = {
    "fch1_mhz": 1500,
    "foff_mhz": -2,
    "tsamp_s": 0.001,
    "start_mjd": 60000.5,
    "dm": 400,
    "backend": "cpu",
}
FIT = ["snr", "dm", "time_s", "width_s", "mjd", "band_low_mhz"]


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_files_give_what_the_command_logs_and_nothing_is_written(both, tmp_path):
    files = [
        write_h5(tmp_path / "tone é.h5", tone().astype("f4")),
        write_fil(tmp_path / "b.fil", burst(), **BAND),
    ]
    found = beamsift.search(
        (path.name for path in files), mask_channels=[(3, 5), (9, 9)], backend=both.backend
    )
    assert sorted(tmp_path.iterdir()) == sorted(files)
    both.search(*files, "--mask-channels", "3:5", "--mask-channels", "9:9")
    rows = found.astype(object).where(found.notna(), None).to_dict("records")
    assert len(rows) == 2 and all(
        row.items() >= line.items() for row, line in zip(rows, both.candidates(), strict=True)
    )
    assert list(beamsift.read_observations(found).backend) == [both.backend] * 2
    assert beamsift.read_candidates("out").drop(columns="label").equals(found)


def test_an_empty_result_has_its_columns_and_its_record():
    found = beamsift.search(burst(snr=0)[:, 0], **ARRAY)
    assert (
        found.empty
        and found.snr.dtype == found.dm.dtype == float
        and found[found.verdict == "candidate"].empty
    )
    assert beamsift.read_observations(found).spectra_searched[0] == 4000


@pytest.mark.parametrize("kind", ["u1", "i1", "u2", "i2", "i4", "u4", "i8", "u8", "f4", "f8"])
def test_an_array_of_any_type_gives_what_its_file_gives(tmp_path, kind):
    data = levels(burst(), 7)
    expected = beamsift.search(write_fil(tmp_path / "a.fil", data, 8, **BAND), dm=400, backend="cpu")
    found = beamsift.search(data[:, 0].astype(kind), **ARRAY)
    assert len(found) == 1 and found[FIT].to_numpy() == approx(expected[FIT].to_numpy(), rel=1e-3)


def test_an_array_may_lie_in_memory_in_any_way(tmp_path):
    data = burst()[:, 0].astype("f4")
    expected = beamsift.search(data, **ARRAY)[FIT]
    path = write_fil(tmp_path / "a.fil", data[:, np.newaxis], **BAND, source_name="ODD")
    mapped = np.memmap(path, "f4", "r", path.stat().st_size - data.nbytes, data.shape)
    assert not mapped.flags.aligned
    for view in [
        np.asfortranarray(data),
        np.repeat(data, 2, axis=1)[:, ::2],
        data[::-1].copy()[::-1],
        mapped,
    ]:
        assert beamsift.search(view, **ARRAY)[FIT].equals(expected)
    assert beamsift.search(data[:, ::-1], **ARRAY | {"fch1_mhz": MHZ[-1], "foff_mhz": 2})[FIT].equals(
        expected
    )


def test_an_array_is_not_copied():
    # It stands for 1 GiB in a few megabytes, so a copy would show in the process's peak.
    script = """
import beamsift, numpy as np
values = np.random.default_rng(1).normal(size=(1 << 20) + 128 * 1009)
samples = np.lib.stride_tricks.as_strided(values, (1 << 20, 128), (8, 8 * 1009))
beamsift.search(samples, fch1_mhz=1500, foff_mhz=-1, tsamp_s=1e-3, dm=(5, 6), backend="cpu", threads=1)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    assert (
        int(subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout) < 400_000
    )


def test_beams_are_the_first_axis(both):
    beams = np.stack([burst(snr=25 * (beam == 2), seed=beam)[:, 0] for beam in range(4)])
    found = beamsift.search(beams, **ARRAY | {"backend": both.backend})
    assert list(found.beam) == [2] and found.dm[0] == approx(300, abs=1.5)
    cut = beamsift.cutout(found.iloc[0], beams)
    first = round(cut.times_s[0] / 0.001 - 0.5)
    assert np.array_equal(cut, beams[2, first : first + len(cut)].astype("f4"))
    with pytest.raises(beamsift.UsageError, match="give that array too"):
        beamsift.plot(found.iloc[0])
    beams[2] = 0
    with pytest.raises(beamsift.InputError, match="does not hold what was searched"):
        beamsift.cutout(found.iloc[0], beams)


@pytest.mark.parametrize(
    ("samples", "cause"),
    [
        (burst(), "looks like .time..product..channel"),
        (np.zeros(9), "must be .time..channel"),
        (np.zeros((9, 9), complex), "complex128 cannot be searched"),
        (np.zeros((9, 9), ">f4"), ">f4 cannot be searched"),
        (np.ma.zeros((9, 9)), "mask would be ignored"),
        ([], "no file to search"),
    ],
)
def test_an_array_that_would_be_misread_is_refused(samples, cause):
    with pytest.raises(beamsift.UsageError, match=cause):
        beamsift.search(samples, **ARRAY)


def test_the_errors_of_the_command_are_exceptions(tmp_path, gpu_absence):
    good = write_fil(tmp_path / "a.fil", tone())
    for keywords, cause in [
        ({"snr": 1}, "--snr: '1' is not a number from 3"),
        ({"dm": (9, 3)}, "--dm '9:3' is not"),
        ({"drift": 1, "dm": 9}, "excludes"),
        ({"colour": "red"}, "--colour=red"),
        ({"config": {"serach": {}}}, "the nearest valid one is 'search'"),
        ({"catalogue": "absent.csv"}, "absent.csv: No such file"),
        ({"export": "dat"}, "export needs out"),
    ]:
        with pytest.raises(beamsift.UsageError, match=cause):
            beamsift.search(good, **keywords)
    with pytest.raises(ValueError, match="needs fch1_mhz, foff_mhz and tsamp_s"):
        beamsift.search(burst()[:, 0])
    with pytest.raises(beamsift.InputError, match="no sample could be searched"):
        beamsift.search(np.zeros((4000, 160)), **ARRAY)
    with pytest.raises(beamsift.InputError, match=r"absent\.fil: No such file") as raised:
        beamsift.search([good, "absent.fil"])
    assert list(raised.value.partial.frequency_mhz) == [approx(TONE_MHZ, abs=1e-6)]
    with pytest.raises(beamsift.UsageError, match="absent"):
        beamsift.read_candidates("absent")
    if gpu_absence:
        with pytest.raises(beamsift.DeviceError, match="no usable GPU"):
            beamsift.search(good, backend="gpu")


def test_progress_is_shown_and_messages_are_logged(capsys, caplog):
    with caplog.at_level(logging.INFO, "beamsift"):
        beamsift.search(burst()[:, 0], **ARRAY, progress=True)
    assert "100%" in capsys.readouterr().err and "back end: cpu" in caplog.text


@pytest.mark.parametrize("out", [None, "out"])
def test_other_threads_run_and_ctrl_c_stops_a_search(out):
    values = np.random.default_rng(1).normal(size=(1 << 21) + 64 * 1009).astype("f4")
    samples = np.lib.stride_tricks.as_strided(values, (1 << 21, 64), (4, 4 * 1009))
    shares, begun = [], threading.Event()

    def follow(share):
        shares.append(share)
        if share > 0:
            begun.set()

    def interrupt():
        if begun.wait(120):
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=interrupt, daemon=True).start()
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        beamsift.search(samples, **ARRAY | {"dm": 2000}, progress=follow, out=out, threads=1)
    signal.signal(signal.SIGINT, usual)
    assert shares == sorted(shares) and 0 < shares[-1] < 1
    if out:
        (record,) = beamsift.read_observations(out).itertuples()
        assert record.interrupted and record.spectra_searched < 1 << 21
    assert len(beamsift.search(burst()[:, 0], **ARRAY)) == 1


def frequencies_in(path):
    return list(beamsift.search(path, backend="cpu", threads=1).frequency_mhz)


@pytest.mark.filterwarnings("ignore:This process:DeprecationWarning")
def test_forked_workers_each_read_their_own_hdf5(tmp_path):
    files = [
        write_h5(tmp_path / f"{i}.h5", tone(seed=i), {"fch1": 1500.0 + i}, compression="gzip")
        for i in range(9)
    ]
    first = frequencies_in(files[0])
    with multiprocessing.get_context("fork").Pool(3) as pool:
        rest = pool.map_async(frequencies_in, files[1:]).get(120)
    assert [first, *rest] == [[approx(TONE_MHZ + i, abs=1e-6)] for i in range(9)]


@pytest.mark.parametrize("out", [None, "out"])
def test_a_candidate_has_its_samples_its_picture_and_its_measurements(tmp_path, out):
    data = burst(snr=60)
    row = beamsift.search(write_fil(tmp_path / "a.fil", data, **BAND), dm=400, out=out).iloc[0]
    cut = beamsift.cutout(row)
    first = round(cut.times_s[0] / 0.001 - 0.5)
    assert isinstance(cut, np.ndarray) and np.array_equal(cut, data[first : first + len(cut), 0].astype("f4"))
    assert np.array_equal(cut.frequencies_mhz, MHZ) and np.isscalar(cut.max())
    upright = beamsift.cutout(row, dm=300)
    assert upright.times_s[upright.sum(axis=1) > 100] == approx([1.5005, 1.5015, 1.5025, 1.5035])
    picture = beamsift.plot(row)
    assert picture._repr_png_().startswith(b"\x89PNG") and picture != beamsift.plot(row, zoom=4)
    assert beamsift.measure(row).dm_structure == approx(300, abs=1)
    with pytest.raises(beamsift.UsageError, match="zoom: '0' is not"):
        beamsift.plot(row, zoom=0)


def test_an_array_can_be_logged_and_the_folder_triaged(cpu):
    for night in range(2):
        place = {"start_mjd": 60000 + night, "ra_deg": 10, "dec_deg": -20, "site": (-33, 148.3, 400)}
        found = beamsift.search(burst(snr=20 + 9 * night, seed=night)[:, 0], **ARRAY | place, out="out")
    assert found.mjd_barycentric.notna().all() and json.loads(json.dumps(found.attrs))
    beamsift.label("out", found.iloc[0], "--real")
    best = beamsift.read_candidates("out", top=1, dm=(100, None), verdict=["candidate", "rfi"])
    assert (list(best.id), list(best.label)) == (list(found.id), ["--real"])
    assert beamsift.cutout(best.id[0]).shape[1] == 160
    assert list(beamsift.sources("out")["count"]) == [2]
    assert list(beamsift.summary("out").time_on_source_s) == [8]
    assert beamsift.plot_observation("out", best.observation[0]).png.startswith(b"\x89PNG")


def test_a_folder_of_the_first_release_is_read_whole():
    logged = beamsift.read_candidates(os.path.join(os.path.dirname(__file__), "../first-release/out"))
    assert len(logged) == 7 and (logged.group == logged.id).all() and logged.known.isna().all()
    assert all(beamsift.cutout(row).size > 0 for _, row in logged.iterrows())


def test_a_daemon_that_cannot_start_raises_its_error():
    with (
        pytest.raises(beamsift.UsageError, match="has no inputs"),
        beamsift.serve({"output": {"directory": "out"}}),
    ):
        pytest.fail("it started")
