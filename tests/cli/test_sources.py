"""Sources that recur, their periods, and the catalogue that names them."""

import json

import numpy as np
import pytest
from bursts import BAND, burst
from cadences import Tone, write_scans
from filterbank import write_fil
from logs import append, drifter, pulse
from program import errors

CATALOGUE = """name,ra_deg,dec_deg,dm
B0531+21,83.6332,22.0145,56.77
FRB 20121102A,82.9946,33.1479,557
J1745-2900,266.4173,-29.0083,1778.5
"""
NAMED = [
    pulse(0, ra_deg=83.7, dec_deg=22.0, dm=56.5),
    pulse(1, ra_deg=83.0, dec_deg=33.1, dm=565.0),
    pulse(2, ra_deg=266.4, dec_deg=-29.0, dm=1770.0),
    pulse(3, ra_deg=83.7, dec_deg=22.0, dm=70.0),
    pulse(4, ra_deg=90.0, dec_deg=22.0, dm=56.5),
    pulse(5, ra_deg=None, dec_deg=None, dm=56.5),
    drifter(6, ra_deg=83.7, dec_deg=22.0),
]
NAMES = ["B0531+21", "FRB 20121102A", "J1745-2900", None, None, None, None]


def sources(program, *flags):
    return [json.loads(line) for line in program.run("sources", "out", "--json", *flags).stdout.splitlines()]


def members(source):
    return sorted(int(seen["id"].split("-")[1]) for seen in source["history"])


def trains(times_by_source):
    """Each source's pulses, at a position of its own."""
    return [
        pulse(
            0,
            id=f"obs-{i}x{j}",
            time_s=time_s,
            dm_error=0.1,
            ra_deg=1 + 4.0 * (i % 89),
            dec_deg=-30 + 3.0 * (i // 89 % 20),
            dm=50 * 1.2 ** (i // 1780),
            source=str(i),
        )
        for i, times in enumerate(times_by_source)
        for j, time_s in enumerate(times)
    ]


def test_pulses_are_grouped_by_dm_and_position(cpu, tmp_path):
    here, there = {"ra_deg": 359.9, "dec_deg": 10.0}, {"ra_deg": 40.0, "dec_deg": 10.0}
    lines = [
        pulse(0, **here, dm=300.0, snr=30.0),
        pulse(1, **here | {"ra_deg": 0.1}, dm=303.0, observation="second"),
        pulse(2, **here, dm=298.0, observation="third", source="ALIAS"),
        pulse(3, **here, dm=299.0, observation="third", group="obs-2", snr=9.0),
        pulse(4, **here, dm=300.0, verdict="rfi"),
        pulse(5, **here, dm=300.0, verdict="injection"),
        pulse(6, **here, dm=400.0),
        pulse(7, **there, dm=300.0),
        pulse(8, **there, dm=300.0, observation="second"),
        *(pulse(9 + i, ra_deg=None, dec_deg=None, source=name) for i, name in enumerate("AAB")),
    ]
    append(tmp_path / "out", lines)
    found = sources(cpu)
    assert sorted(map(members, found)) == [[0, 1, 2], [7, 8], [9, 10]]
    first = found[0]
    assert (first["id"], first["count"], first["observations"], first["targets"]) == (
        "obs-0",
        3,
        3,
        ["ALIAS", "TEST"],
    )
    assert first["dm"] == pytest.approx(300, abs=0.2) and first["period_s"] is None
    table = cpu.run("sources", "out").stdout.splitlines()
    assert table[0].split()[:3] == ["type", "count", "observations"] and table[1].split()[:3] == [
        "pulses",
        "3",
        "3",
    ]
    assert list(map(members, sources(cpu, "--source", "A"))) == [[9, 10]]


def test_a_name_covers_earlier_bursts_and_keeps_two_known_sources_apart(cpu, tmp_path):
    lines = [
        pulse(0, snr=50.0),
        pulse(1, known="A", snr=20.0),
        pulse(2, known="B", dm=101.0),
        pulse(3, known="A", dm=101.0),
    ]
    append(tmp_path / "out", lines)
    assert [(source["known"], members(source)) for source in sources(cpu)] == [("A", [0, 1, 3]), ("B", [2])]


def test_a_tone_on_unrelated_targets_is_interference(cpu, tmp_path):
    cpu.search(*write_scans(tmp_path, [Tone(2000, 0.2, [40, 0] * 3), Tone(6000, -0.05, [40] * 6)]))
    on_target, everywhere = sources(cpu)
    assert (everywhere["type"], everywhere["count"], len(everywhere["targets"])) == ("interference", 6, 4)
    assert (on_target["type"], on_target["count"], len(on_target["targets"])) == ("tone", 3, 1)


def test_a_name_of_its_own_does_not_make_a_nearby_pointing_unrelated(cpu, tmp_path):
    far = {"frequency_mhz": 8401.0}
    lines = [drifter(0), drifter(1, observation="b", source="ALIAS", dec_deg=-30.01)]
    append(
        tmp_path / "out",
        [*lines, drifter(2, **far), drifter(3, **far, observation="b", dec_deg=-20.0, verdict="rfi")],
    )
    assert [(source["type"], members(source)) for source in sources(cpu)] == [
        ("tone", [0, 1]),
        ("interference", [2, 3]),
    ]


def test_a_sparse_pulsar_gets_its_period_or_seldom_a_multiple_of_it(cpu, tmp_path):
    random = np.random.default_rng(5)
    periods = np.exp(random.uniform(np.log(0.2), np.log(8), 200))
    turns = [np.sort(random.choice(300, 12, replace=False)) for _ in periods]
    times = [
        period * (each + random.normal(0, 0.01, 12)) for period, each in zip(periods, turns, strict=True)
    ]
    # Every other source has a stray candidate too.
    times = [[*own, random.uniform(0, own[-1])] if i % 2 else own for i, own in enumerate(times)]
    append(tmp_path / "out", trains(times))
    found = [(source, periods[int(source["targets"][0])]) for source in sources(cpu) if source["period_s"]]
    ratios = np.array([source["period_s"] / true for source, true in found])
    sigmas = np.array([source["period_error_s"] / true for source, true in found])
    right = np.rint(ratios) == 1
    print(
        f"{right.sum()} right, and {ratios[~right]}; deviation {np.std(((ratios - 1) / sigmas)[right]):.2f}"
    )
    # In about 1% of sources nearly all pulses fall on every second or third turn. The rest pass for strays.
    assert right.sum() >= 195 and ratios == pytest.approx(np.rint(ratios), abs=1e-3)
    assert 0.7 < np.std(((ratios - 1) / sigmas)[right]) < 1.4


def test_random_times_have_no_period(cpu, tmp_path):
    random = np.random.default_rng(6)
    # Half are clustered, as a repeater's bursts are.
    times = [np.cumsum(10 * random.weibull(0.5 if i % 2 else 1, random.integers(3, 16))) for i in range(3000)]
    append(tmp_path / "out", trains(times))
    found = sources(cpu)
    false = sum(source["period_s"] is not None for source in found)
    print(f"{false} false periods")
    assert len(found) == 3000 and false <= 6


def test_a_searched_pulsar_is_named_and_timed_once_however_often_it_is_searched(cpu, tmp_path):
    period = 0.3717
    pulses = [
        word for turn in [1, 3, 8, 9, 14, 21, 24, 30] for word in ("--pulse", f"{turn * period},57,20,0.002")
    ]
    cpu.run(
        "simulate",
        "a.fil",
        "--channels",
        128,
        "--channel-hz",
        3e6,
        "--fch1",
        1500,
        "--tsamp",
        0.001,
        "--spectra",
        12000,
        *pulses,
    )
    (tmp_path / "known.csv").write_text(CATALOGUE)
    (tmp_path / "known.yaml").write_text("catalogue: known.csv\nsite: gbt")
    for dm in [100, 120]:
        cpu.search("a.fil", "--dm", dm, "--ra-deg", 83.6, "--dec-deg", 22, "--config", "known.yaml")
    assert [line["known"] for line in cpu.candidates()] == ["B0531+21"] * 16
    (source,) = sources(cpu)
    assert (source["known"], source["count"], source["period_barycentric"]) == ("B0531+21", 8, True)
    assert source["period_s"] == pytest.approx(period, abs=1e-4)


def test_a_catalogue_changes_no_id_and_can_name_old_candidates(cpu, tmp_path):
    cpu.search(
        write_fil(tmp_path / "a.fil", burst(), **BAND, src_raj=120000.0, src_dej=100000.0), "--dm", 400
    )
    (tmp_path / "known.csv").write_text("name,ra_deg,dec_deg,dm\n=NEAR,180.1,10,301\nFAR,180.3,10,305\n")
    assert "already in the log" in cpu.search("a.fil", "--dm", 400, "--catalogue", "known.csv").stderr
    assert sources(cpu) == [] and [
        source["known"] for source in sources(cpu, "--catalogue", "known.csv")
    ] == ["=NEAR"]
    listing = ["candidates", "out", "--catalogue", "known.csv"]
    assert ",'=NEAR," in cpu.run(*listing, "--format", "csv").stdout
    assert cpu.run(*listing, "--known", "none").stdout == ""


def names_with(program, content, status=0):
    (program.folder / "known.csv").write_bytes(content)
    append(program.folder / "out", NAMED)
    result = program.run("candidates", "out", "--format", "jsonl", "--catalogue", "known.csv", status=status)
    return (
        errors(result)[0]
        if status
        else [json.loads(line).get("known") for line in result.stdout.splitlines()]
    )


def rows_as(pattern):
    return "".join(pattern.format(*row.split(",")) for row in CATALOGUE.splitlines())


@pytest.mark.parametrize(
    "saved",
    [
        CATALOGUE,
        "\ufeff" + CATALOGUE.replace("\n", "\r\n"),
        CATALOGUE.replace("\n", "\r").rstrip(),
        CATALOGUE.replace(",", ";").replace(".", ","),
        "sep=;\n" + CATALOGUE.replace(",", ";"),
        CATALOGUE.replace(",", "\t"),
        rows_as('"{}","{}","{}","{}"\n').replace(".", ","),
        "Known sources,,,\n,,,\n" + CATALOGUE + ",,,\n,,,\n",
        rows_as('{3}, "a, note", {0} ,{2},{1},,\n').replace("name", "Name").replace("dm", "DM"),
        CATALOGUE.replace("1778.5", '"1,778.5"').replace("-29.0", "\u221229.0").replace("557", "5.57E+02"),
    ],
)
def test_a_catalogue_from_a_spreadsheet_reads_as_a_clean_one(cpu, saved):
    assert names_with(cpu, saved.encode()) == NAMES


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (CATALOGUE.replace("557", "high").encode(), "row 3: dm is 'high'"),
        (CATALOGUE.replace(",557", "").replace("\n", "\r\n").encode(), "row 3: dm is ''"),
        (CATALOGUE.replace("\nJ", "\n\nJ").replace("-29.0083", "-129").encode(), "row 5: dec_deg is '-129'"),
        (CATALOGUE.replace("83.6332", "05:34:32").encode(), "row 2: ra_deg is '05:34:32'"),
        (CATALOGUE.replace("1778.5", '"1,778"').encode(), "row 4: dm is '1,778'"),
        (CATALOGUE.replace("56.77", "56,77").encode(), "row 2: it has more cells"),
        (CATALOGUE.replace("557", "nan").encode(), "row 3: dm is 'nan'"),
        (CATALOGUE.replace("J17", '"J17').encode(), "row 4: a quote"),
        (CATALOGUE.replace("B0531+21", "").encode(), "row 2: it has no name"),
        (CATALOGUE.replace("FRB", "FRé").encode("cp1252"), "row 3: its name is not UTF-8"),
        (CATALOGUE.encode("utf-16"), "it is not UTF-8 text"),
        (CATALOGUE.replace("ra_deg", "ra").encode(), "it has no heading with the columns"),
        (b"name,ra_deg,dec_deg,dm\n", "it has a heading, but no source"),
        pytest.param(b"x" * (17 << 20), "past the limit of 16 MiB", id="large"),
    ],
)
def test_a_malformed_catalogue_names_its_row(cpu, saved, cause):
    assert names_with(cpu, saved, status=2).startswith(f"error: known.csv: {cause}")
