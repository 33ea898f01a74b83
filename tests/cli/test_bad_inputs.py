import os

import h5py
import numpy as np
from filterbank import HEADER, channel_table, sigproc_header, tone, write_fil, write_h5
from program import errors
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
    "unknown key 'new?key'": content(sigproc_header({"new\nkey": 1})[:-14] + bytes(70000)),
    "folded profiles": fil(data_type=3, nbins=64),
    "refdm of -5": fil(refdm=-5.0),
    "has no tsamp": fil(tsamp=None),
    "tsamp is nan": fil(tsamp=float("nan")),
    "foff is 0": fil(foff=0.0),
    "nchans is -5": fil(nchans=-5),
    "nbits is 3": fil(nbits=3),
    "nifs is 0": fil(nifs=0),
    "not evenly spaced": fil(extra=channel_table([1.0, 2.0, 3.0, 2.5])),
    "holes in its channel table": fil(extra=channel_table([1.0, 2.0, 3.0, 900.0])),
    "dispersion cannot be computed": fil(foff=-1.0),
    "it has 3 spectra": lambda path: write_fil(path, tone(spectra=3), foff=-0.1, tsamp=0.001),
    "fewer than 16": fil(nchans=1),
    "no sample could be searched": lambda path: write_fil(path, tone() * np.nan),
    "constant": lambda path: write_fil(path, tone() * 0 + 0.1),
    "truncated": cut_h5,
    "no /data": lambda path: h5py.File(path, "w").close(),
    "2 dimensions": lambda path: write_h5(path, tone()[:, 0]),
    "attribute fch1": lambda path: write_h5(path, tone(), {"fch1": None}),
    "first axis, which must be time": lambda path: write_h5(path, tone().T, {"nchans": 2003}),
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
