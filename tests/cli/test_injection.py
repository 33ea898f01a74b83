"""Test signals that the daemon adds to its data, from each kind of input."""

import json
import re
import shutil
import signal

import numpy as np
import pytest
from filterbank import dada_header, levels, tone, write_fil
from heaps import HEAP_CHANNELS, HEAP_SPECTRA, STEP, Heaps, Wire
from injections import SEARCH, assert_recovered, best_lines, piped, pulse_noise, tone_noise
from program import errors, measured, wait_for
from streams import TCP, as_stream, connect, finish, stream

BRIGHT = "{per_hour: 3600, snr: [20, 40], dm: [50, 200], drift_hz_s: [0.1, 1]}"
FEW_TONES = BRIGHT.replace("3600", "60")
WATCH = "{watch: incoming, settle_s: 0, wait_s: 30}"


def spead_input(more):
    return f"{{spead: '127.0.0.1:0', fch1: 1710, timestamp_step: {STEP}, sample: uint8, {more}}}"


def test_pulses_in_a_watched_file_are_recovered_and_the_file_is_unchanged(both, serve):
    content = pulse_noise(both, "a.fil")
    daemon = serve(both, f"{SEARCH}injection: {BRIGHT}", WATCH)
    path = (both.folder / "a.fil").rename(daemon.incoming / "a.fil")
    record = both.await_observations(1)[0]["injection"]
    assert_recovered(record, both.candidates(), 29)
    assert record["injections"]["not_searched"] == 0 and path.read_bytes() == content
    assert "info: injecting 3600 an hour" in daemon.stderr.read_text()

    one, table = daemon.input(), json.loads(daemon.get("/api/completeness")[1])
    assert one["injections"] == table["injections"] == record["injections"]
    assert table["completeness"] == table["inputs"][0]["completeness"] == record["completeness"]
    assert one["candidates"] == {"candidate": 0, "rfi": 0, "injection": len(both.candidates())}
    metrics = dict(re.findall(r"^beamsift_injections_(\S+) (\S+)$", daemon.get("/metrics")[1], re.MULTILINE))
    assert int(metrics['total{input="incoming",outcome="recovered"}']) == record["injections"]["recovered"]
    assert float(metrics['recovered_ratio{input="incoming"}']) == 1
    assert float(metrics['snr_ratio{input="incoming"}']) == record["recovered_snr_ratio"]


def test_tones_go_in_one_beam_each_across_tiles_and_windows(both, serve):
    daemon = serve(both, f"{SEARCH}buffer: {{tile_channels: 1024}}\ninjection: {FEW_TONES}", WATCH)
    for beam in range(2):
        data = tone_noise(165, 8192, beam) * np.linspace(1, 3, 8192) * (1 + beam)
        write_fil(both.folder / "a.fil", data, nbeams=2, ibeam=beam).rename(daemon.incoming / f"{beam}.fil")
    record, lines = both.await_observations(1)[0]["injection"], both.candidates()
    assert_recovered(record, lines, 26)
    assert {line["beam"] for line in lines} == {0, 1} and len(lines) > 1.5 * len(best_lines(lines))


@pytest.mark.parametrize("kind", ["pulses", "tones"])
@pytest.mark.parametrize("common", [0, 3])
def test_many_beams_turn_no_injection_into_another_line(both, serve, kind, common):
    injection = (BRIGHT if kind == "pulses" else FEW_TONES).replace("[20, 40]", "[20, 200]")
    search = SEARCH.replace("{pulse", "{beams: {incoherent: 4}, pulse")
    daemon = serve(both, f"{search}injection: {injection}", WATCH)
    band = {"fch1": 1710.0, "foff": -6.6875, "tsamp": 0.001} if kind == "pulses" else {}
    shape = (12000, 128) if kind == "pulses" else (80, 8192)
    for beam in range(10):
        data = tone_noise(*shape, beam) + common * tone_noise(*shape, 99)
        file = write_fil(both.folder / "a.fil", data, nbeams=10, ibeam=beam, **band)
        file.rename(daemon.incoming / f"{beam}.fil")
    record, lines = both.await_observations(1)[0]["injection"], both.candidates()
    assert {line["verdict"] for line in lines} == {"injection"} and 4 not in {line["beam"] for line in lines}
    assert record["recovered_fraction"] == 1 and record["injections"]["recovered"] >= 10
    # Noise of 1 + 9 falls to about 1 + 1 / 8.
    assert record["recovered_snr_ratio"] == pytest.approx(3 if common else 1, rel=0.1)


@pytest.mark.parametrize("kind", ["pulses", "tones"])
def test_a_tcp_stream_settles_its_injections_before_it_ends(both, serve, kind):
    content = (
        pulse_noise(both, "a.fil") if kind == "pulses" else as_stream(tone_noise(165, 8192), nchans=8192)
    )
    daemon = serve(both, f"{SEARCH}injection: {BRIGHT if kind == 'pulses' else FEW_TONES}", TCP)
    connection = connect(daemon, content)
    wait_for(lambda: daemon.input()["injections"]["recovered"] >= 15)
    assert both.observations() == [] and finish(connection) == ""
    assert_recovered(both.observations()[0]["injection"], both.candidates(), 24)


@pytest.mark.parametrize("kind", ["pulses", "tones"])
def test_spead_heaps_take_injections_in_any_order(both, serve, kind):
    frames, sub_bands, settings, layout = {
        "pulses": (30, 16, f"{SEARCH}injection: {BRIGHT}", "foff: -3.34375, clock_hz: 1e6"),
        # Windows of 16 spectra start inside heaps.
        "tones": (1, 256, f"{SEARCH}injection: {FEW_TONES}", "foff: -2e-6, clock_hz: 100"),
    }[kind]
    layout += f", channels: {sub_bands * HEAP_CHANNELS}"
    daemon = serve(both, settings, spead_input(f"beams: 2, wait_s: 30, {layout}"))
    rng, maker = np.random.default_rng(1), Heaps()
    # Each sub-band has a gain of its own, so a pulse that is scaled or put in another has the wrong S/N.
    gains = np.linspace(4, 20, sub_bands)[:, None, None] if kind == "pulses" else 8
    shape = (frames, sub_bands, HEAP_SPECTRA, HEAP_CHANNELS)
    beams = [maker.packets((128 + gains * rng.normal(size=shape)).astype("u1"), beam) for beam in range(2)]
    wire = Wire(daemon)
    for frame in range(frames):
        heaps = [heap for beam in beams for heap in beam[frame * sub_bands : (frame + 1) * sub_bands]]
        lost = 1 if kind == "pulses" and frame % 4 == 2 else 0
        wire.send([packet for i in rng.permutation(len(heaps))[lost:] for packet in heaps[i]])
    wire.send(maker.stop())
    assert_recovered(both.await_observations(1)[0]["injection"], both.candidates(), 12)


def test_injections_in_shed_data_are_not_searched_and_later_ones_are(cpu, serve):
    band = ["--channels", 256, "--channel-hz", 3343750, "--fch1", 1710, "--tsamp", 0.001]
    cpu.run("simulate", "a.fil", *band, "--spectra", 800 * HEAP_SPECTRA, "--pulses", 0)
    slow = f"threads: 1\nsearch: {{pulse: {{dm_max: 5000, tolerance: 0.005}}}}\ninjection: {BRIGHT}"
    daemon = serve(
        cpu, slow, spead_input("channels: 256, foff: -3.34375, clock_hz: 1e6, buffer_s: 8, idle_s: 2")
    )
    cpu.run("send", "a.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", "--speed", 300)
    (ending,), lines = cpu.await_observations(1), cpu.candidates()
    counts = ending["injection"]["injections"]
    first_shed = min(gap["spectra"][0] for gap in ending["not_searched"] if "shed" in gap["reason"])
    assert {line["verdict"] for line in lines} == {"injection"} and lines[-1]["time_s"] > first_shed / 1000
    assert sum(counts.values()) == pytest.approx(ending["header"]["nspectra"] / 1000, abs=2)
    assert counts["missed"] == 0 < min(counts["recovered"], counts["not_searched"])


@pytest.mark.parametrize(("bits", "signed"), [(2, None), (8, 1), (16, 0), (16, 1), (32, None)])
def test_every_sample_type_takes_the_same_snr(cpu, bits, signed):
    data = np.random.default_rng(2).normal(size=(20000, 1, 128))
    if bits < 32:
        data = (levels(data, bits).astype(int) - (2 ** (bits - 1) if signed else 0)) % 2**bits
    path = write_fil(cpu.folder / "a.fil", data, bits, tsamp=0.001, fch1=1710.0, foff=-6.6875, signed=signed)
    assert_recovered(
        *piped(cpu, path.read_bytes(), "{per_hour: 3600, snr: 20, dm: [50, 200], width_s: 0.01}"), 18
    )


@pytest.mark.parametrize("kind", ["pulse", "drift"])
def test_the_table_rises_through_the_threshold_and_no_line_is_a_candidate(both, kind):
    pulses = kind == "pulse"
    content = (
        pulse_noise(both, "a.fil", seconds=150) if pulses else as_stream(tone_noise(400, 8192), nchans=8192)
    )
    settings = f"per_hour: {3600 if pulses else 200}, snr: [3, 30], dm: [0, 200]"
    record, lines = piped(both, content, f"{{{settings}}}")
    assert {line["verdict"] for line in lines} == {"injection"}
    assert sum(record["injections"].values()) == pytest.approx(150 if pulses else 222, rel=0.03)

    def total(key, low, high):
        return sum(cell[key] for cell in record["completeness"] if low <= cell["snr"][0] < high)

    assert total("missed", 0, 4) == total("injected", 0, 4) > 10
    threshold = 8 if pulses else 10
    assert 0 < total("missed", threshold - 2, threshold + 2) < total("injected", threshold - 2, threshold + 2)
    assert total("missed", threshold + 4, 99) == 0 and total("recovered", 14, 99) > 30
    assert all(
        cell["kind"] == kind and ("dm" if pulses else "drift_hz_s") in cell for cell in record["completeness"]
    )


def test_what_the_search_vetoes_is_an_injection_that_was_not_recovered(cpu):
    record, lines = piped(cpu, as_stream(tone_noise()), "{per_hour: 30, snr: 30, drift_hz_s: 0}")
    assert {line["verdict"] for line in lines} == {"injection"}
    whole = [line for line in lines if line["time_s"] == line["injected"]["time_s"]]
    assert {line["reason"] for line in whole} == {"injected, but vetoed: zero drift"}
    assert record["recovered_fraction"] == 0 and record["injections"]["vetoed"] >= 12


def test_what_cleaning_takes_out_is_missed_with_a_warning_and_what_it_leaves_is_labelled(cpu):
    content = pulse_noise(cpu, "a.fil", seconds=170)
    record, lines = piped(cpu, content, "{per_hour: 3600, snr: [50, 1000], dm: [0, 3]}")
    assert {line["verdict"] for line in lines} == {"injection"}
    assert any(line["injected"]["vetoed"] for line in lines)
    dms = re.findall(r"missed an injection of .*: DM (\S+),", (cpu.folder / "piped.log").read_text())
    assert len(dms) == record["injections"]["missed"] > 5 and max(map(float, dms)) < 2


def test_real_pulses_that_cross_or_outshine_injections_stay_candidates(both):
    settings = "{per_hour: 1800, snr: 25, dm: [120, 200], width_s: 0.004}"
    truths = [line["injected"] for line in piped(both, pulse_noise(both, "a.fil"), settings)[1]][3:-1]
    real = [(truth["time_s"] + 0.1, 50, 15) for truth in truths[::2]]
    real += [(truth["time_s"], truth["dm"], 60) for truth in truths[1::2]]
    more = [f"--pulse={time_s},{dm},{snr},0.004" for time_s, dm, snr in real]
    _, lines = piped(both, pulse_noise(both, "b.fil", more=more), settings)
    found = sorted(line["time_s"] for line in lines if line["verdict"] == "candidate")
    assert len(real) >= 10 and found == pytest.approx(sorted(pulse[0] for pulse in real), abs=0.005)
    assert all(truth in [line.get("injected") for line in lines] for truth in truths[::2])


@pytest.mark.parametrize("how", ["crossing", "in another beam"])
def test_real_tones_beside_injections_stay_candidates(both, how):
    data = np.concatenate([tone_noise(seed=beam) for beam in range(2)], axis=1)
    settings = "{per_hour: 15, snr: 25, drift_hz_s: [0.3, 0.6]}"

    def search():
        content = dada_header({"NBEAM": 2}) + data.astype("<f4").tobytes()
        return piped(both, content, settings, entry="{stdin: , beam_spectra: 1}")[1]

    truths = [line["injected"] for line in best_lines(search()) if 160 < line["injected"]["time_s"] < 1440]
    for truth in truths:
        rate = truth["drift_hz_s"] * -5
        middle = (1500 - truth["frequency_mhz"]) / 2e-6 + 7.5 * rate
        beam, rate = (truth["beam"], -rate) if how == "crossing" else (1 - truth["beam"], rate)
        for row in range(16):
            channel = int(middle + (row - 7.5) * rate)
            data[int(truth["time_s"] / 10) + row, beam, channel : channel + 2] += 3
    found = {line["time_s"] for line in search() if line["verdict"] == "candidate"}
    assert len(truths) >= 4 and found >= {truth["time_s"] for truth in truths}


def test_masked_and_constant_samples_are_left_alone(cpu):
    data = tone_noise(channels=8192)
    data[:, :, :2048] = 0
    data[40:80, :, 2048:] = np.nan
    search = SEARCH.replace("{pulse", "{masks: [{channels: [6144, 8191]}], pulse")
    record, lines = piped(
        cpu, as_stream(data, nchans=8192), "{per_hour: 200, snr: 30, drift_hz_s: 0.5}", search
    )
    assert {line["verdict"] for line in lines} == {"injection"} and record["injections"]["missed"] == 0
    assert 15 < record["injections"]["recovered"] < record["injections"]["not_searched"]

    content = bytearray(pulse_noise(cpu, "a.fil"))
    samples = np.frombuffer(content, "u1")[-30000 * 128 :].reshape(-1, 128)
    samples[10000:15000] = samples[:, 100:110] = 0
    record, lines = piped(cpu, content, BRIGHT, search.replace("6144, 8191", "20, 59"))
    assert {line["verdict"] for line in lines} == {"injection"}
    assert (record["injections"]["missed"], record["recovered_snr_ratio"]) == (0, pytest.approx(1, abs=0.06))
    assert 4 <= record["injections"]["not_searched"] <= 7
    assert cpu.observations()[0]["spectra_searched"] == pytest.approx(25000, abs=1024)


def test_short_observations_get_their_share_and_a_narrow_band_no_more_than_it_can_take(cpu, serve):
    daemon = serve(cpu, f"{SEARCH}injection: {{per_hour: 5.625, snr: 30}}", TCP)
    for seed in range(120):
        stream(daemon, as_stream(tone_noise(16, 256, seed), nchans=256))
    counts = daemon.input()["injections"]
    # A quarter of them, to within four sigma.
    assert counts["recovered"] + counts["vetoed"] == pytest.approx(30, abs=19)

    daemon.stop()
    record, _ = piped(cpu, as_stream(tone_noise(160, 256), nchans=256), "{per_hour: 3600}")
    assert record["per_hour"] == pytest.approx(0.04 * 256 / (5 + 4) * 3600 / 160)
    assert sum(record["injections"].values()) == pytest.approx(record["per_hour"] * 1600 / 3600, abs=2)


def test_a_restart_writes_the_same_lines_once(cpu, serve):
    (cpu.folder / "incoming").mkdir()
    pulse_noise(cpu, "incoming/a.fil", seconds=100)
    settings = f"{SEARCH}injection: {BRIGHT}\nbuffer: {{block_spectra: 1}}"
    daemon = serve(cpu, settings, WATCH)
    wait_for(cpu.candidates)
    daemon.process.kill()
    daemon.process.wait()
    daemon = serve(cpu, settings, WATCH)
    wait_for(lambda: any(record["status"] == "complete" for record in cpu.observations()))
    (*killed, ending), lines = cpu.observations(), cpu.candidates()
    assert all(record["interrupted"] for record in killed)
    daemon.stop()

    shutil.rmtree(cpu.folder / "out")
    serve(cpu, settings.replace("block_spectra: 1", "block_spectra: 20000"), WATCH)
    assert cpu.await_observations(1)[0]["injection"] == ending["injection"]
    assert cpu.candidates() == lines and len(lines) >= 99


def test_only_the_daemon_injects_and_a_reload_changes_the_id(cpu, serve):
    daemon = serve(cpu, SEARCH, TCP)
    path = cpu.folder / "daemon.yaml"
    start = path.read_text()
    for count, section in enumerate(["{per_hour: 0}", "{snr: 30}", "{snr: 30, seed: 2}"], 1):
        path.write_text(f"injection: {section}\n{start}")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda count=count: daemon.stderr.read_text().count("reloaded") == count)
        stream(daemon, as_stream(tone()))
    daemon.stop()
    off, *on = cpu.observations()
    assert len({ending["observation"] for ending in [off, *on]}) == 3 and off["injection"] is None
    assert [ending["injection"]["settings"]["seed"] for ending in on] == [1, 2]
    assert "injection: 60 an hour from seed 2" in cpu.run("serve", "--check", "--config", path).stdout

    write_fil(cpu.folder / "a.fil", tone())
    assert cpu.found_in_files("a.fil", "--config", path) == measured(cpu.candidates(off)) != []
    assert piped(cpu, as_stream(tone()), BRIGHT, command=["search", "-"])[0] is None
    assert [line["verdict"] for line in cpu.candidates()] == ["candidate"]
    # Ids are stored, and this is the one that it has with no such section.
    assert cpu.observations()[0]["observation"] == "68b8c265a2215003"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("per_hour: 4000", "per_hour: '4000' is not a number from 0 to 3600"),
        ("per_our: 1", "per_our: unknown key; the nearest valid one is 'per_hour'"),
        ("snr: [20, 10]", "snr: the first number is above the second"),
        ("snr: [1, 2, 3]", "snr: expected one number, or two as [low, high]"),
        ("dm: [10, 300]", "dm: '300' is not a number from 0 to 200"),
        ("drift_hz_s: -1", "drift_hz_s: '-1' is not a number from 0 to 1"),
        ("width_s: 0.1", "width_s: '0.1' is not a number from 1e-09 to 0.08"),
    ],
)
def test_a_bad_setting_is_refused_with_its_line(cpu, line, said):
    (cpu.folder / "c.yaml").write_text(f"inputs: [stdin]\ninjection:\n  {line}\n{SEARCH}")
    result = cpu.run("serve", "--check", "--config", "c.yaml", status=2)
    assert errors(result) == [f"error: c.yaml:3: injection.{said}"]


def test_beams_in_groups_give_the_same_injections(cpu):
    beams = [f"{beam}.fil" for beam in range(6)]
    pulse_noise(cpu, *beams, seconds=12)
    flags = ["--beams", *beams, "--dm", 200, "--max-width", 0.08, "--inject", 1800]
    said = cpu.search(*flags).stderr
    (whole,), lines = cpu.observations(), cpu.candidates()
    assert lines and "groups" not in said
    shutil.rmtree(cpu.folder / "out")
    needed = int(re.search(r"in (\d+) MiB of host memory", said)[1])
    (cpu.folder / "small.yaml").write_text(f"buffer: {{host_mib: {needed // 3}}}")
    assert "groups, and read" in cpu.search(*flags, "--config", "small.yaml").stderr
    assert cpu.observations()[0]["injection"] == whole["injection"]
    assert cpu.candidates() == lines
