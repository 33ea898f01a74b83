"""Barycentric times and frequencies, against Astropy, and where the site comes from."""

import numpy as np
import pytest
from bursts import BAND, DADA_BAND, burst
from filterbank import dada_header, tone, write_fil
from program import errors

u, iers = pytest.importorskip("astropy.units"), pytest.importorskip("astropy.utils.iers")
coordinates, Time = pytest.importorskip("astropy.coordinates"), pytest.importorskip("astropy.time").Time
EarthLocation, SkyCoord = coordinates.EarthLocation, coordinates.SkyCoord

GBT = EarthLocation.from_geocentric(882589.289, -4924872.368, 3943729.418, "m")
PARKES = EarthLocation.from_geocentric(-4554231.5, 2816759.1, -3454036.3, "m")
POINTED = ["--ra-deg", 83.6, "--dec-deg", 22.0]


@pytest.fixture(autouse=True)
def offline():
    """Astropy has the Earth's measured rotation for these dates in its own files."""
    with iers.conf.set_temp("auto_download", False), iers.conf.set_temp("auto_max_age", None):
        yield


def misses(line, site, start):
    """How far the logged values are from Astropy's, in ms and in Hz at 1 GHz."""
    sky = SkyCoord(line["ra_deg"] * u.deg, line["dec_deg"] * u.deg)
    arrival = Time(start, location=site) + line["time_s"] * u.s
    undispersed = arrival - 4148.808 * line.get("dm", 0) / line["frequency_mhz"] ** 2 * u.s
    expected = undispersed.tdb + undispersed.light_travel_time(sky)
    late = Time(line["mjd_barycentric"], format="mjd", scale="tdb") - expected
    shift = sky.radial_velocity_correction(obstime=arrival).to_value("m/s") / 299792458
    return abs(late.to_value("ms")), 1e9 * abs(
        line["frequency_barycentric_mhz"] / line["frequency_mhz"] * (1 + shift) - 1
    )


def test_any_site_date_and_direction_agrees_with_astropy(cpu, tmp_path):
    random = np.random.default_rng(23)
    files = [write_fil(tmp_path / "tone.fil", tone()), write_fil(tmp_path / "burst.fil", burst(), **BAND)]
    worst = np.zeros(2)
    for trial in range(24):
        latitude, dec = np.degrees(np.arcsin(random.uniform(-1, 1, 2)))
        longitude, ra = random.uniform(-180, 180), random.uniform(0, 360)
        height, mjd = random.uniform(0, 5000), random.uniform(50000, 60300)
        place = [f"--site={latitude},{longitude},{height}", f"--ra-deg={ra}", f"--dec-deg={dec}"]
        search = ["--dm", "290:310"] if trial % 2 else ["--drift", 1]
        (line,) = cpu.found_in_files(
            files[trial % 2], *search, *place, "--start-mjd", mjd, "--cutouts-mib", 0
        )
        site = EarthLocation.from_geodetic(longitude, latitude, height)
        worst = np.maximum(worst, misses(line, site, Time(mjd, format="mjd")))
    print(f"worst: {worst[0]:.4f} ms, {worst[1]:.4f} Hz")
    assert (worst < 0.1).all()


def test_an_observation_may_span_a_leap_second(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone(), telescope_id=6, tstart=57754 - 2 / 86400)
    (line,) = cpu.found_in_files(path, *POINTED)
    assert max(misses(line, GBT, Time("2016-12-31T23:59:58"))) < 0.1


def test_the_site_comes_from_the_settings_or_else_the_header(cpu, tmp_path):
    start = Time(60000.5, format="mjd")
    numbered = write_fil(tmp_path / "a.fil", burst(), **BAND, telescope_id=6)
    named = tmp_path / "a.dada"
    named.write_bytes(dada_header(DADA_BAND | {"TELESCOPE": "Parkes"}) + burst().astype("<f4").tobytes())
    (tmp_path / "name.yaml").write_text("site: parkes")
    (tmp_path / "place.yaml").write_text(
        "site: {latitude_deg: -32.9984, longitude_deg: 148.2635, height_m: 415}"
    )
    for site, arguments in [
        (GBT, [numbered]),
        (PARKES, [named]),
        (PARKES, [numbered, "--site", "PARKES"]),
        (PARKES, [numbered, "--config", "name.yaml"]),
        (PARKES, [numbered, "--config", "place.yaml"]),
    ]:
        (line,) = cpu.found_in_files(*arguments, *POINTED, "--dm", "290:310")
        assert max(misses(line, site, start)) < 0.1


def test_psrfits_gives_its_own_place(cpu, samples):
    cpu.search(samples / "frb_dm475_beam28.fits", "--dm", "450:500")
    site = cpu.observations()[0]["site"]
    assert site == {"name": "vla", "itrf_m": [-1601185.63, -5041978.15, 3554876.43], "dish_m": 25}
    start = Time(cpu.observations()[0]["header"]["tstart"], format="mjd")
    assert max(misses(cpu.candidates()[0], EarthLocation.from_geocentric(*site["itrf_m"], "m"), start)) < 0.1


@pytest.mark.parametrize(
    ("header", "flags"),
    [
        ({}, POINTED),
        ({"telescope_id": 6}, []),
        ({"telescope_id": 6, "src_raj": 0.0, "src_dej": 0.0}, []),
        ({"telescope_id": 6, "tstart": None}, POINTED),
    ],
)
def test_they_are_null_without_a_site_a_position_or_a_date(cpu, tmp_path, header, flags):
    (line,) = cpu.found_in_files(write_fil(tmp_path / "a.fil", tone(), **header), *flags)
    assert line["mjd_barycentric"] is line["frequency_barycentric_mhz"] is None


def test_barycentric_data_are_not_corrected_again(cpu, tmp_path):
    (line,) = cpu.found_in_files(
        write_fil(tmp_path / "a.fil", tone(), telescope_id=6, barycentric=1), *POINTED
    )
    assert (line["mjd_barycentric"], line["frequency_barycentric_mhz"]) == (
        line["mjd"],
        line["frequency_mhz"],
    )


def test_a_site_changes_no_id_and_a_wrong_one_is_refused(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone()))
    assert "already in the log" in cpu.search("a.fil", "--site", "gbt", "--sefd-jy", 10).stderr
    assert "'mars' is not one of arecibo," in errors(cpu.search("a.fil", "--site", "mars", status=2))[0]
    assert "is not LATITUDE,LONGITUDE" in errors(cpu.search("a.fil", "--site", "148,-33", status=2))[0]
