"""Files that other people's telescopes and programs wrote."""

import json
import shutil

import pytest
from program import wait_for
from pytest import approx

NAMES = ["gbt_noise.fil", "three_tones.fil", "three_tones.h5", "voyager_carrier.fil"]
CHANNEL_MHZ = 2.794e-6


def check_answers(program):
    assert [o["status"] for o in program.observations()] == ["complete"] * 4
    found = {o["inputs"][0].split("/")[-1]: program.candidates(o) for o in program.observations()}
    assert found["gbt_noise.fil"] == []

    carrier, *sidebands = found["voyager_carrier.fil"]
    assert carrier["frequency_mhz"] == approx(8419.297028, abs=3 * CHANNEL_MHZ)
    assert carrier["drift_hz_s"] == approx(-0.378, abs=0.02)
    assert carrier["snr"] > 500
    assert (carrier["verdict"], carrier["source"], carrier["valid_fraction"]) == ("candidate", "Voyager1", 1)
    assert (carrier["ra_deg"], carrier["dec_deg"]) == approx((257.5166, 12.183))
    offsets = sorted((c["frequency_mhz"] - carrier["frequency_mhz"]) / CHANNEL_MHZ for c in sidebands)
    assert offsets == approx([-10, 10], abs=1)

    tones = [(8421.350411, 1.5, 80), (8421.367158, -0.38, 50), (8421.378338, 0.1, 30)]
    for name in ["three_tones.fil", "three_tones.h5"]:
        for line, (mhz, drift, snr) in zip(found[name], tones, strict=True):
            assert line["frequency_mhz"] == approx(mhz, abs=CHANNEL_MHZ)
            assert line["drift_hz_s"] == approx(drift, abs=0.01)
            assert line["snr"] == approx(snr, abs=3)
            assert (line["verdict"], line["ra_deg"], line["dec_deg"]) == ("candidate", 180, 30)
    assert [c["snr"] for c in found["three_tones.fil"]] == [c["snr"] for c in found["three_tones.h5"]]


@pytest.mark.parametrize("limit", [[], ["--drift", 4]])
def test_search(both, samples, limit):
    both.search(*(samples / name for name in NAMES), *limit)
    check_answers(both)


def test_serve(both, samples, serve):
    daemon = serve(both)
    for name in NAMES:
        shutil.copy(samples / name, daemon.incoming)
    wait_for(lambda: len(both.observations()) == 4)
    daemon.stop()
    check_answers(both)


def test_info(cpu, samples):
    names = ["parkes_2bit.fil", "frb_dm475_beam28.fil", "three_tones.h5"]
    lines = cpu.run("info", "--json", *(samples / name for name in names)).stdout.splitlines()
    shapes = [(r["nspectra"], r["nchans"], r["nbits"], r["suits"]) for r in map(json.loads, lines)]
    assert shapes == [(4096, 832, 2, "pulse"), (5120, 336, 8, "pulse"), (16, 16384, 32, "drift")]
