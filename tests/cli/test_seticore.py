"""seticore's hits and stamps: pycapnp reads those that beamsift writes, and beamsift reads seticore's."""

import json
from pathlib import Path

import numpy as np
import pytest
from program import errors
from pytest import approx
from voltages import COARSE_HZ, FFT, FLAGS, Array, accepted

capnp = pytest.importorskip("capnp")
SCHEMAS = Path(__file__).parents[2] / "io/seticore"


def messages(path):
    name = path.suffix[1:-1]
    schema = capnp.load(str(SCHEMAS / f"{name}.capnp"), imports=[str(Path(capnp.__file__).parents[1])])
    with path.open("rb") as file:
        return [message.to_dict() for message in getattr(schema, name.title()).read_multiple(file)]


def stamped(stamp):
    shape = [stamp[f"num{axis}"] for axis in ("Timesteps", "Channels", "Polarizations", "Antennas")]
    return np.array(stamp["data"], np.float32).view(np.complex64).reshape(shape)


def listed(program, *arguments, status=0):
    lines = program.run("candidates", *arguments, "--format", "jsonl", status=status).stdout.splitlines()
    return [json.loads(line) for line in lines]


def exported(program, form, *filters):
    (path,) = program.run("candidates", "out", "--format", form, "--into", "made", *filters).stdout.split()
    return program.folder / path


@pytest.mark.parametrize("sign", [1, -1])
def test_hits_and_stamps_hold_a_tone_its_beam_and_its_voltages(both, tmp_path, sign):
    array = Array(antennas=4, sign=sign).add(700.3, -1.1, 300, beam=2).add(-900.5, 0.8, 40, antenna=1)
    both.search(*array.record(tmp_path / "a"), *FLAGS, "--export", "hits,stamps")
    (line,) = accepted(both)
    folder = tmp_path / "out/exports" / line["observation"]
    (hit,), (stamp,) = messages(folder / "a.hits"), messages(folder / "a.stamps")
    signal, bank = hit["signal"], hit["filterbank"]
    assert stamp["signal"] == approx(signal)
    assert (signal["beam"], signal["coarseChannel"], signal["numTimesteps"]) == (2, (1 + sign) // 2, 16)
    assert (signal["frequency"], signal["driftRate"]) == approx(
        (line["frequency_mhz"], line["drift_hz_s"]), abs=1e-9
    )
    assert signal["driftSteps"] == approx(-1.1 * 15 * sign, abs=1)
    assert (bank["sourceName"], bank["ra"], bank["dec"], bank["telescopeId"]) == (
        "star 2",
        approx(12),
        approx(-29.98),
        64,
    )
    power = np.reshape(bank["data"], (16, bank["numChannels"]))
    track = signal["index"] + np.arange(16) * signal["driftSteps"] / 15
    assert power.argmax(1) + bank["startChannel"] == approx(track, abs=1.3)
    assert bank["fch1"] + (signal["index"] - bank["startChannel"]) * bank["foff"] == approx(
        signal["frequency"], abs=1e-6
    )

    assert (stamp["tstart"], stamp["tsamp"]) == approx((array.start, FFT / COARSE_HZ), abs=1e-5)
    assert (stamp["sourceName"], stamp["obsid"], stamp["schan"], stamp["fftSize"]) == (
        "field",
        array.obsid,
        5,
        FFT,
    )
    series = array.samples()[:, stamp["coarseChannel"]].astype(float).view(complex).reshape(4, -1, FFT, 2)
    fine = np.fft.fftshift(np.fft.fft(series, axis=2), 2).transpose(1, 2, 3, 0)
    assert abs(stamped(stamp) - fine[:, stamp["startChannel"] :][:, : stamp["numChannels"]]).max() < 0.1

    assert exported(both, "stamps").read_bytes() == (folder / "a.stamps").read_bytes()
    for cutout in (tmp_path / "out/cutouts").iterdir():
        cutout.unlink()
    again, local = sorted(
        messages(exported(both, "hits", "--verdict", "candidate,rfi")), key=lambda one: -one["signal"]["beam"]
    )
    assert again["filterbank"]["data"] == bank["data"] and local["signal"]["beam"] == -1
    assert (
        "--replace"
        in both.run("candidates", "out", "--format", "hits", "--into", "made", "--snr", 9, status=2).stderr
    )


def test_a_filterbanks_hits_are_read_back_even_without_samples(cpu, tmp_path):
    cpu.run("simulate", "a.fil", "--channels", 8192, "--tones", 3, "--snr", 40)
    cpu.search("a.fil", "--cutouts-mib", 0, "--export", "hits,stamps")
    (path,) = tmp_path.glob("out/exports/*/*")
    keys = ["frequency_mhz", "drift_hz_s", "snr", "duration_s", "mjd"]
    logged = [approx([line[key] for key in keys], abs=1e-9) for line in cpu.candidates()]
    assert len(logged) == 3 and [[line[key] for key in keys] for line in listed(cpu, path)] == logged
    assert "GUPPI RAW" in cpu.run("candidates", "out", "--format", "stamps", status=2).stderr
    (tmp_path / "a.fil").unlink()
    bare = (
        tmp_path / cpu.run("candidates", "out", "--format", "hits", "--into", "bare", status=1).stdout.strip()
    )
    assert [[line[key] for key in keys] for line in listed(cpu, bare)] == logged

    (tmp_path / "short.hits").write_bytes(path.read_bytes()[:-100])
    assert len(listed(cpu, "short.hits", status=1)) == 2
    (tmp_path / "text.hits").write_text("frequency,drift\n" * 9)
    assert "hit 1" in errors(cpu.run("candidates", "text.hits", status=1))[0]
    (tmp_path / "none.hits").touch()
    assert listed(cpu, "none.hits") == []


def test_voyagers_hits_are_listed_and_drawn(cpu, tmp_path, samples):
    path = samples / "voyager.hits"
    lines = listed(cpu, path)
    assert len(lines) == 5 and all(line["drift_hz_s"] == approx(-0.378, abs=0.02) for line in lines)
    assert [line["frequency_mhz"] for line in lines] == [hit["signal"]["frequency"] for hit in messages(path)]
    assert max(lines, key=lambda line: line["snr"])["frequency_mhz"] == approx(8419.297028, abs=9e-6)
    assert len(listed(cpu, path, "--frequency", "8419.29:8419.30")) == 1
    cpu.run("plot", path, "--into", "pictures")
    assert [png.read_bytes()[1:4] for png in (tmp_path / "pictures").iterdir()] == [b"PNG"] * 6


def test_puppi_gives_the_samples_that_baseband_reads(cpu, samples):
    guppi = pytest.importorskip("baseband.guppi")
    with guppi.open(samples / "puppi.raw", "rs") as stream:
        expected, start_s = stream.read(), stream.start_time.unix
    cpu.search(samples / "puppi.raw", "--fft-size", 16, "--integrate", 1, "--drift", 10, "--snr", 3)
    # A copy of a candidate in the middle of each coarse channel gets a stamp of all its 16 fine channels.
    line = cpu.candidates()[0]
    copies = [line | {"id": f"{line['id']}{i}", "frequency_mhz": 356.687125 + 250e-6 * i} for i in range(4)]
    (cpu.folder / "out/candidates.jsonl").write_text(
        "".join(json.dumps(copy, separators=",:") + "\n" for copy in copies)
    )
    stamps = {
        stamp["coarseChannel"]: stamp
        for stamp in messages(exported(cpu, "stamps", "--verdict", "candidate,rfi"))
    }
    assert sorted(stamps) == [0, 1, 2, 3] and len(expected) == 3904
    for channel, stamp in stamps.items():
        series = np.fft.ifft(np.fft.ifftshift(stamped(stamp)[..., 0], 1), axis=1).reshape(-1, 2)
        assert abs(series - expected[:, :, channel]).max() < 1e-3
        assert stamp["tstart"] == approx(start_s, abs=1e-3)
