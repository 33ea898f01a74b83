"""The pictures show their signals where their axes say."""

import os

import numpy as np
import pytest
from bursts import BAND, burst
from cadences import Tone, write_scans
from filterbank import read_fil, sigproc_header, tone, write_fil
from logs import append
from program import errors
from streams import BURSTS

Image = pytest.importorskip("PIL.Image")

# Left, top, width and height.
WATERFALL, DM_TIME, TRACK = (80, 224, 340, 360), (580, 224, 340, 360), (80, 224, 840, 360)


def bright(path, box):
    """Where a panel is yellow, as shares of its width and of its height from the top."""
    left, top, width, height = box
    pixels = np.asarray(Image.open(path).convert("RGB"), int)[top : top + height, left : left + width]
    rows, columns = np.nonzero((pixels[..., 0] > 150) & (pixels[..., 1] > 200) & (pixels[..., 2] < 100))
    return (columns + 0.5) / width, (rows + 0.5) / height


def plotted(program, *arguments, status=0):
    return [
        program.folder / line for line in program.run("plot", "out", *arguments, status=status).stdout.split()
    ]


@pytest.mark.parametrize("order", [[], ["--ascending", "--fch1", 857.67]])
@pytest.mark.parametrize("cutouts", [0, 100])
def test_a_burst_is_upright_in_its_band_and_at_its_dm(cpu, order, cutouts):
    cpu.run("simulate", "a.fil", *BURSTS[:8], *order, "--pulse", "3,300,80,0.01,1284,1712")
    cpu.search("a.fil", "--dm", 400, "--cutouts-mib", cutouts)
    (path,) = plotted(cpu, cpu.candidates()[0]["id"])
    x, y = bright(path, WATERFALL)
    assert np.abs(x - 0.5).max() < 0.02 and y.min() < 0.15 and 0.4 < y.max() < 0.52
    x, y = bright(path, DM_TIME)
    assert (x.mean(), y.mean()) == pytest.approx((0.5, 0.5), abs=0.01) and np.abs(y - 0.5).max() < 0.1


@pytest.mark.parametrize("step", [-2e-6, 2e-6])
def test_a_tone_slopes_as_it_drifts(cpu, tmp_path, step):
    cpu.search(write_fil(tmp_path / "a.fil", tone(sigmas=30), foff=step, source_name="../<\uffff\1é"))
    picture, overview = plotted(cpu)
    assert {picture.parent, overview.parent} == {tmp_path / "out/plots"}
    x, y = bright(picture, TRACK)
    # It crosses 32 of the 289 channels.
    assert np.polyfit(y, x, 1)[0] == pytest.approx(np.sign(step) * 32 / 289, abs=0.01)


def test_masked_channels_are_grey_and_an_injection_is_not_drawn_from_its_input(cpu, tmp_path):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse", "3,300,80,0.01")
    cpu.search("a.fil", "--dm", 400, "--mask-channels", "0:63", "--cutouts-mib", 0)
    (line,) = cpu.candidates()
    pixels = np.asarray(Image.open(plotted(cpu, line["id"])[0]).convert("RGB"))[224:584, 400]
    assert (pixels[5:85] == 0x90).all() and not (pixels[95:] == 0x90).all(axis=1).any()
    append(tmp_path / "out", [line | {"id": "x", "verdict": "injection"}])
    assert "it was injected" in errors(cpu.run("plot", "out", "x", status=1))[0]


def test_the_real_signals_are_plain(cpu, samples):
    cpu.search("--beams", *sorted(samples.glob("frb_*.fil")))
    cpu.search(samples / "voyager_carrier.fil")
    frb, voyager = (plotted(cpu, line["id"])[0] for line in cpu.candidates()[:2])
    assert np.abs(bright(frb, WATERFALL)[0] - 0.5).max() < 0.02
    x, y = bright(voyager, TRACK)
    assert np.corrcoef(x, y)[0, 1] < -0.95


def test_which_are_drawn(cpu, tmp_path):
    cpu.run("simulate", "a.fil", "b.fil", "--channels", 8192, "--tones", 3, "--rfi-tones", 1, "--drift", 1)
    cpu.search("--beams", "a.fil", "b.fil")
    lines = sorted(cpu.candidates(), key=lambda line: -line["snr"])
    observation = lines[0]["observation"]

    def names(*arguments):
        return {path.stem for path in plotted(cpu, *arguments)}

    assert lines[0]["verdict"] == "rfi"
    assert names("--top", 2) == {lines[1]["id"], lines[2]["id"], observation}
    assert names("--verdict", "rfi") == {lines[0]["id"], observation}
    assert names(observation) == {observation}
    assert "no candidate or observation" in errors(cpu.run("plot", "out", "../x", status=2))[0]
    pixels = np.asarray(Image.open(tmp_path / f"out/plots/{observation}.png").convert("RGB"), int)[85:413]
    orange = (pixels[..., 0] > 200) & (pixels[..., 2] < 60)
    assert 6 * 30 < orange.sum() < 6 * 100

    for name in ["a.fil", "b.fil"]:
        header, data = read_fil(tmp_path / name)
        (tmp_path / name).write_bytes(
            sigproc_header(header | {"tstart": 1.0 + header["tstart"]}) + data.tobytes()
        )
    assert "is not as it was searched" in errors(cpu.run("plot", "out", lines[0]["id"], status=1))[0]


def test_an_input_is_drawn_only_while_it_holds_the_samples_that_were_searched(cpu, tmp_path):
    path = write_fil(tmp_path / "a.fil", tone())
    cpu.search(path, "--cutouts-mib", 0)
    name, searched, status = cpu.candidates()[0]["id"], path.read_bytes(), path.stat()
    path.write_bytes(searched[:-4] + bytes(4))
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert "it holds other data" in errors(cpu.run("plot", "out", name, status=1))[0]
    path.write_bytes(searched)
    assert len(plotted(cpu, name)) == 1


def test_a_cadence_is_stacked(cpu, tmp_path):
    cpu.search(*write_scans(tmp_path, [Tone(2000, 0.2, [80, 0] * 3), Tone(6000, -0.3, [80] * 6)]))
    (event,) = plotted(cpu, "--cadence")
    panels = [bright(event, (80, 86 + 110 * scan, 840, 78))[0] for scan in range(6)]
    assert [len(x) > 0 for x in panels] == [True, False] * 3
    assert np.diff([x.mean() for x in panels[::2]]) == pytest.approx([0.16, 0.16], abs=0.08)
    rejected = next(line for line in cpu.candidates() if line["drift_hz_s"] < 0)
    (path,) = plotted(cpu, "--cadence", rejected["id"])
    assert all(len(bright(path, (80, 86 + 110 * scan, 840, 78))[0]) for scan in range(6))


def test_a_burst_can_be_zoomed_and_drawn_at_another_dm_and_resolution(cpu):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse", "3,300,200,0.01")
    cpu.search("a.fil", "--dm", 400)
    name, panel_s = (
        cpu.candidates()[0]["id"],
        129 * 0.001 * np.floor(cpu.candidates()[0]["width_s"] / 0.002 + 0.5),
    )

    def waterfall(*flags):
        return bright(plotted(cpu, name, *flags)[0], WATERFALL)

    # With 20 too little taken out, the lowest channel is 85 ms late.
    slopes = [np.polyfit(*waterfall("--at-dm", 280, "--zoom", zoom)[::-1], 1)[0] for zoom in [1, 3]]
    assert slopes[0] == pytest.approx(0.085 / panel_s, rel=0.15) and slopes[1] == pytest.approx(
        3 * slopes[0], rel=0.15
    )
    assert np.ptp(waterfall("--resolution-s", 0.05)[0]) == pytest.approx(0.05 / panel_s, rel=0.15)
    (path,) = plotted(cpu, name, "--resolution-mhz", 214)
    column = np.asarray(Image.open(path).convert("RGB"), int)[246:583, 400]
    assert np.count_nonzero(np.diff(column, axis=0).any(axis=1)) == 3
    assert "zoom: '0' is not a number from" in errors(cpu.run("plot", "out", "--zoom", 0, status=2))[0]


def test_a_tone_can_be_zoomed(cpu, tmp_path):
    cpu.search(write_fil(tmp_path / "a.fil", tone(sigmas=30)))
    x, y = bright(plotted(cpu, cpu.candidates()[0]["id"], "--zoom", 4)[0], TRACK)
    assert np.polyfit(y, x, 1)[0] == pytest.approx(-4 * 32 / 289, abs=0.03)


def curve(path, box):
    """The height of the dark line in each column of a panel, as a share of the panel's."""
    left, top, width, height = box
    pixels = np.asarray(Image.open(path).convert("L"), int)[top + 1 : top + height - 1, left : left + width]
    return 1 - pixels.argmin(axis=0) / height


def test_the_spectrum_is_high_in_the_band_of_the_burst(cpu):
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse", "3,300,80,0.01,1284,1712")
    cpu.search("a.fil", "--dm", 400)
    heights = curve(plotted(cpu, cpu.candidates()[0]["id"])[0], (80, 640, 840, 106))
    assert np.median(heights[20:400]) < 0.35 < 0.6 < np.median(heights[440:820])


def test_an_overview_has_the_bandpass_and_what_was_left_out(cpu, tmp_path):
    data = burst(snr=0)
    data[2000:2004] += 20
    write_fil(tmp_path / "a.fil", data + np.linspace(200, 100, 160), **BAND)
    cpu.search("a.fil", "--dm", 400, "--mask-channels", "0:15")
    (path,) = plotted(cpu, cpu.observations()[0]["observation"])
    assert np.polyfit(np.arange(150, 880) / 890, curve(path, (80, 730, 890, 120))[150:880], 1)[
        0
    ] == pytest.approx(0.89, abs=0.03)
    pixels = np.asarray(Image.open(path).convert("RGB"), int)[:, 80:970]
    assert np.flatnonzero((pixels[870] == 153).all(axis=1))[[0, -1]] == pytest.approx([801, 889], abs=2)
    flagged = np.flatnonzero((pixels[1050, :, 0] > 180) & (pixels[1050, :, 1] < 100))
    assert len(flagged) > 0 and flagged == pytest.approx(445, abs=4)
    (tmp_path / "a.fil").unlink()
    assert plotted(cpu, cpu.observations()[0]["observation"]) == [path]
