import json
import os
import subprocess

import numpy as np
import pytest
from cadences import CHANNEL_HZ, SCAN_S, SPECTRUM_S, START_MJD, Tone, judge, results, roles, write_scans
from filterbank import sigproc_header
from program import BINARY, errors

IN_ON = [30, 0, 30, 0, 30, 0]
CLEAN = "logged clear logged clear logged clear"


def observe(program, tones, sources="ABACAD", *flags, **how):
    paths = write_scans(program.folder, tones, sources, **how)
    program.search(*sorted(paths), "--drift", 4, *flags)
    return paths


def crossing(tone, scan, drift_hz_s, snr):
    """A signal that is in that scan alone, and meets the tone halfway through it."""
    time_s = scan * SCAN_S + 7.5 * SPECTRUM_S
    channel = tone.channel - (tone.drift_hz_s - drift_hz_s) * time_s / CHANNEL_HZ
    return Tone(channel, drift_hz_s, [snr * (i == scan) for i in range(6)])


@pytest.mark.parametrize("ascending", [False, True])
def test_a_tone_in_each_on_scan_is_one_event(both, ascending):
    tone = Tone(3000.3, -0.38, IN_ON)
    stationary = Tone(6000, 0, [50] * 6)
    paths = observe(both, [tone, stationary], ascending=ascending)
    (event,), log = judge(both, "--pattern", "ABACAD")
    assert (event["verdict"], event["source"]) == ("event", "A")
    assert (roles(event), results(event)) == ("A-A-A-", CLEAN)
    assert event["frequency_mhz"] == pytest.approx(tone.mhz(), abs=3e-6)
    assert event["drift_hz_s"] == pytest.approx(-0.38, abs=0.01)
    ids = {o["inputs"][0]: o["observation"] for o in both.observations()}
    assert [scan["observation"] for scan in event["scans"]] == [ids[str(path)] for path in paths]
    for i, scan in enumerate(event["scans"]):
        assert scan["frequency_mhz"] == pytest.approx(tone.mhz(i * SCAN_S), abs=3e-6)
        assert scan["snr"] == pytest.approx(IN_ON[i], abs=4.5)
    assert set(event["candidates"]) == {c["id"] for c in both.candidates() if c["verdict"] == "candidate"}
    assert "1 event(s) among 1 signal(s)" in log


def test_fast_interference_in_all_scans_is_no_event(both):
    observe(both, [Tone(5000, 3, [25] * 6)])
    lines, log = judge(both)
    assert lines == []
    assert "1 rejected: logged in an OFF scan" in log
    (line,), _ = judge(both, "--all")
    assert (line["verdict"], results(line)) == ("rejected", " ".join(["logged"] * 6))


def test_empty_off_scans_leave_the_event_in_the_table(both):
    observe(both, [Tone(3000, 1.2, IN_ON)], ["A\x1b[2J", "B"] * 3)
    assert sorted(o["candidates"] for o in both.observations()) == [0, 0, 0, 1, 1, 1]
    heading, row = both.run("cadence", "out", "--backend", both.backend).stdout.splitlines()
    assert heading.split()[2:8] == ["1:ON", "2:OFF", "3:ON", "4:OFF", "5:ON", "6:OFF"]
    assert [cell.startswith("(") for cell in row.split()[2:8]] == [False, True] * 3
    assert row.split()[8:10] == ["event", "A?[2J"]


def test_signals_under_the_threshold_veto_and_confirm(both):
    tones = [
        Tone(1000, 0.05, [20, 8, 20, 0, 20, 0]),
        Tone(3500, 3, [20, 0, 20, 0, 20, 8]),
        Tone(4500, -0.7, [20, 0, 8, 8, 8, 0], width_hz=90),
        Tone(6000, 0.3, [8, 0, 8, 0, 20, 0]),
        Tone(7000, -0.3, [20, 0, 0, 0, 20, 0]),
    ]
    observe(both, tones, "ABACAD", "--snr", 13)
    lines, log = judge(both, "--all")
    faint = "under the threshold in an OFF scan"
    assert [(line["reason"], results(line)) for line in lines] == [
        (faint, "logged faint logged clear logged clear"),
        (faint, "logged clear logged clear logged faint"),
        (faint, "logged clear faint faint faint clear"),
        ("seen only in ON scans", "faint clear faint clear logged clear"),
        ("in too few ON scans", "logged clear clear clear logged clear"),
    ]
    events, short_log = judge(both)
    assert events == [lines[3]]
    for counts in (log, short_log):
        assert f"3 rejected: {faint}" in counts
        assert "1 rejected: in too few ON scans" in counts
    assert [len(judge(both, "--min-on", count)[0]) for count in (2, 3)] == [2, 1]


def test_many_tones_are_each_judged_once(both):
    random = np.random.default_rng(2)
    drifts = random.uniform(0.04, 0.5, 120) * random.choice([-1, 1], 120)
    tones = [Tone(500 + 700 * i, drift, [16, 0, 16, 8 * (i % 2), 16, 0]) for i, drift in enumerate(drifts)]
    observe(both, tones, channels=85000)
    lines, _ = judge(both, "--all")
    assert [line["frequency_mhz"] for line in lines] == pytest.approx([t.mhz() for t in tones], abs=1e-5)
    assert all(line["verdict"] == "event" for line in lines[::2])
    # At S/N 8, noise hides well under one in a hundred.
    assert sum(line["verdict"] == "event" for line in lines[1::2]) <= 1


def test_what_only_crosses_the_track_is_not_the_signal(both):
    real, once = Tone(2000, 0.4, IN_ON), Tone(6000, -0.4, [30, 0, 0, 0, 0, 0])
    others = [crossing(real, 1, 0, 1000), crossing(real, 3, -1, 300)]
    others += [crossing(once, 2, 0, 1000), crossing(once, 4, 0, 1000)]

    def add_sample_too_faint_to_log(scan, data):
        data[0, round(real.channel - 0.4 * 5 * SCAN_S / CHANNEL_HZ)] += 50 * (scan == 5)

    observe(both, [real, once, *others], alter=add_sample_too_faint_to_log)
    lines, _ = judge(both, "--all")
    assert [results(line) for line in lines] == [CLEAN, "logged clear clear clear clear clear"]


@pytest.mark.parametrize("bend_hz_s2", [1.2e-5, -2e-4])
def test_a_curved_track_is_followed(cpu, bend_hz_s2):
    tones = [Tone(2000, -0.15, [60, 0, 60, 0, 8, 0], bend_hz_s2)]
    tones += [Tone(5000, 0.5, [60, 0, 60, 8, 60, 0], bend_hz_s2)]
    observe(cpu, tones, "ABACAD", "--snr", 13)
    assert [results(line) for line in judge(cpu, "--all")[0]] == [
        "logged clear logged clear faint clear",
        "logged clear logged faint logged clear",
    ]


def test_a_track_that_turns_only_once_is_no_curve(cpu):
    straight = Tone(2000, 0.1, [30, 0, 30, 0, 0, 0])
    # The two meet in the middle of the fourth scan, as two tangents of a parabola would.
    turned = crossing(straight, 3, 0.35, 0)
    turned.snr[4] = 30
    observe(cpu, [straight, turned])
    lines, _ = judge(cpu, "--all")
    assert sorted((line["verdict"], len(line["candidates"])) for line in lines) == [
        ("rejected", 1),
        ("rejected", 2),
    ]


def test_a_carrier_and_its_sideband_are_two_events(cpu):
    observe(cpu, [Tone(3000, 0.2, [200, 0] * 3), Tone(3010, 0.2, [25, 0] * 3)])
    lines, _ = judge(cpu, "--all")
    assert [results(line) for line in lines] == [CLEAN] * 2
    assert [[scan["snr"] > 100 for scan in line["scans"][::2]] for line in lines] == [[True] * 3, [False] * 3]


def test_a_track_in_a_mask_or_past_the_band_is_not_measured(both):
    tones = [Tone(1050, 3, IN_ON), Tone(4000, -1, IN_ON)]
    observe(both, tones, "ABACAD", "--mask-channels", "4330:4460", "--coarse-size", 4096)
    events, log = judge(both)
    assert events == []
    assert "warning: cadence 1: 2 unknown signal(s) are not listed; --unknown lists them" in log
    (leaving, masked), _ = judge(both, "--unknown")
    assert leaving["verdict"] == masked["verdict"] == "unknown"
    assert results(leaving) == "logged clear logged not_measured not_measured not_measured"
    assert (leaving["scans"][5]["why"], leaving["scans"][5]["snr"]) == ("outside the band", None)
    assert results(masked) == "logged clear logged not_measured logged clear"
    assert "masked" in masked["scans"][3]["why"]


def test_roles_come_from_names_a_pattern_or_the_user(cpu):
    paths = observe(cpu, [Tone(2000, 0.5, [30, 0, 30, 0]), Tone(5000, 0.5, [0, 30, 0, 30])], "XYXY")
    last = next(o["observation"] for o in cpu.observations() if o["inputs"] == [str(paths[3])])
    for flags, expected, source in [
        ([], "A-A-", "X"),
        (["--pattern", "BABA"], "-A-A", "Y"),
        (["--on", "Y"], "-A-A", "Y"),
        (["--off", "X"], "-A-A", "Y"),
        (["--on", paths[1].name, "--on", last], "-A-A", "Y"),
        (["--skip", paths[0]], "A-A", "Y"),
    ]:
        (event,), _ = judge(cpu, *flags)
        assert (roles(event), event["source"]) == (expected, source)
    assert {roles(line) for line in judge(cpu, "--all", "--on", "X", "--off", paths[2])[0]} == {"A---"}
    assert sorted(line["cadence"] for line in judge(cpu, "--pattern", "AB")[0]) == [1, 2]


@pytest.mark.parametrize("sources", ["XXXXXX", "UVWXYZ", [None] * 6])
def test_six_scans_whose_names_do_not_tell_are_abacad(cpu, sources):
    observe(cpu, [Tone(2000, 0.5, IN_ON)], sources)
    (event,), log = judge(cpu)
    assert roles(event) == "A-A-A-"
    assert "the usual ABACAD" in log


def test_wrong_usage_names_its_cause(cpu):
    def refusal(*arguments):
        result = cpu.run("cadence", *arguments, status=2)
        assert result.stdout == ""
        return errors(result)[-1]

    assert "no output folder" in refusal("nowhere")
    paths = observe(cpu, [], "XXXX", channels=1024)
    assert "do not tell ON from OFF" in refusal("out")
    assert "6 letters, which do not fit the 4 scan(s)" in refusal("out", "--pattern", "ABACAD")
    for pattern in ["AAAA", "BCDE", "A1A2", ""]:
        assert "--pattern" in refusal("out", "--pattern", pattern)
    assert "'Z' is not the source" in refusal("out", "--on", "Z")
    assert "both --on and --off" in refusal("out", "--on", "X", "--off", "X")
    assert "no OFF scan" in refusal("out", "--on", "X")
    assert "no ON scan" in refusal("out", "--off", "X")
    assert "--min-on" in refusal("out", "--pattern", "ABAB", "--min-on", 3)
    (cpu.folder / "twin.fil").write_bytes(paths[0].read_bytes()[:-4] + bytes(4))
    cpu.search("twin.fil")
    assert "start at the same time" in refusal("out", "--pattern", "ABAB")


@pytest.mark.parametrize("flags", [[], ["--pattern", "ABACAD"]])
def test_bands_and_successive_cadences_are_judged_apart(cpu, flags):
    observe(cpu, [Tone(2000, 0.5, IN_ON)])
    observe(cpu, [Tone(3000, 0.5, IN_ON)], "EFEGEH", name="next", delay_s=6 * SCAN_S)
    observe(cpu, [Tone(4000, 0.5, IN_ON)], "EFEGEH", name="later", delay_s=86400)
    observe(cpu, [Tone(10000, 0.5, IN_ON)], name="node", top_mhz=1500 - 8192e-6 * CHANNEL_HZ)
    lines, _ = judge(cpu, "--all", *flags)
    assert [(line["cadence"], line["source"]) for line in lines] == [(2, "A"), (3, "E"), (4, "E"), (1, "A")]
    assert [results(line) for line in lines] == [CLEAN] * 4


def test_the_windows_of_a_scan_give_one_event(both):
    tones = [Tone(2000, 0.3, [30, 0, 30, 0]), Tone(5000, -0.8, [30, 0, 30, 7])]
    observe(both, tones, "ABAB", "--window", 16 * SPECTRUM_S, "--snr", 13, spectra=40)
    (event, vetoed), _ = judge(both, "--all")
    assert (results(event), len(event["candidates"])) == ("logged clear logged clear", 8)
    assert results(vetoed) == "logged clear logged faint"


def test_every_beam_is_measured(both):
    tones = [
        Tone(2000, 0.3, [30, 0, 8], beam=1),
        Tone(5000, 0.3, [30, 0, 30], beam=1),
        Tone(5000, 0.3, [0, 8, 0]),
    ]
    beams = [write_scans(both.folder, tones, "ABA", f"beam{beam}-", beam=beam) for beam in range(2)]
    (both.folder / "beams.yaml").write_text("search: {beams: {positions: [[1, 2], [1, 2.1]], max_beams: 2}}")
    for files in zip(*beams, strict=True):
        both.search(*files, "--beams", "--drift", 4, "--snr", 13, "--config", "beams.yaml")
    lines, _ = judge(both, "--all")
    assert [results(line) for line in lines] == ["logged clear faint", "logged faint logged"]
    assert [[scan["beam"] for scan in line["scans"]] for line in lines] == [[1, None, 1], [1, 0, 1]]


def test_noise_that_the_beams_share_is_cancelled_as_it_was_in_the_search(both):
    def add_common_noise(scan, data):
        data += 3 * np.random.default_rng([7, scan, 7]).normal(size=data.shape)

    tones = [Tone(2000, 0.3, [30, 0, 9], beam=1), Tone(5000, 0.3, [30, 9, 30], beam=6)]
    beams = [
        write_scans(both.folder, tones, "ABA", f"{n}-", beam=n, alter=add_common_noise) for n in range(9)
    ]
    for files in zip(*beams, strict=True):
        both.search(*files, "--beams", "--drift", 4, "--snr", 13)
    lines, _ = judge(both, "--all")
    assert [results(line) for line in lines] == ["logged clear faint", "logged faint logged"]


def test_scans_are_reopened_whatever_the_daemon_was_set_to(cpu, serve):
    tones = [Tone(2000, 0.3, [30, 0, 30]), Tone(5000, 0.3, [30, 7, 30])]
    daemon = serve(cpu, "search: {drift: {max_rate: 1}}\ninjection: {per_hour: 12.5, snr: [20, 30]}")
    for file in write_scans(cpu.folder, tones, "ABA"):
        file.rename(daemon.incoming / file.name)
    cpu.await_observations(3)
    daemon.stop()
    lines, _ = judge(cpu, "--all")
    assert [results(line) for line in lines] == ["logged clear logged", "logged faint logged"]


def test_joined_files_are_reopened_as_one_scan(cpu):
    on, off = write_scans(cpu.folder, [Tone(2000, 0.3, [30, 8])], "AB")
    header = {"nchans": 8192, "nbits": 32, "nifs": 1, "tsamp": SPECTRUM_S, "source_name": "B"}
    header |= {"fch1": 1500.0, "foff": -CHANNEL_HZ * 1e-6}
    halves = np.frombuffer(off.read_bytes()[-16 * 8192 * 4 :], "u1").reshape(2, -1)
    for i, half in enumerate(halves):
        start = {"tstart": START_MJD + (SCAN_S + 8 * i * SPECTRUM_S) / 86400}
        (cpu.folder / f"part{i}.fil").write_bytes(sigproc_header(header | start) + half.tobytes())
    cpu.search(on, "--snr", 13)
    cpu.search("part1.fil", "part0.fil", "--join", "--snr", 13, "--drift", 0.01)
    assert [results(line) for line in judge(cpu, "--all")[0]] == ["logged faint"]


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (os.remove, "gone"),
        (lambda path: os.truncate(path, 300000), "changed"),
        (lambda path: path.write_text("text"), "unreadable"),
    ],
)
def test_a_lost_input_is_named_and_judged_from_its_lines(cpu, spoil, why):
    paths = observe(cpu, [Tone(2000, 0.5, IN_ON), Tone(5000, 0.5, [30, 30, 30, 0, 30, 0])])
    spoil(paths[1])
    (line,), log = judge(cpu, status=1)
    assert (line["verdict"], results(line)) == ("unknown", "logged not_measured logged clear logged clear")
    assert why in line["scans"][1]["why"]
    assert f"error: cadence 1: scan 2: {paths[1]}" in log
    assert "not measured in scan 2" in cpu.run("cadence", "out", status=1).stdout


def test_streams_are_judged_from_their_lines(cpu):
    for path in write_scans(cpu.folder, [Tone(2000, 0.5, [30, 0, 30]), Tone(5000, 0.5, [30] * 3)], "ABA"):
        command = [BINARY, "search", "-", "--out", "out", "--backend", "cpu"]
        subprocess.run(command, input=path.read_bytes(), cwd=cpu.folder, capture_output=True, check=True)
    (line,), log = judge(cpu, status=1)
    assert (line["verdict"], results(line)) == ("unknown", "logged not_measured logged")
    assert log.count("it was a stream, and cannot be reopened") == 3


def test_the_latest_search_of_a_file_holds_also_after_a_move(cpu):
    paths = observe(cpu, [Tone(2000, 0.5, IN_ON)])
    cpu.search(paths[2], "--snr", 50)
    cpu.search(paths[1].rename(cpu.folder / "moved.fil"))
    (event,), _ = judge(cpu)
    assert results(event) == "logged clear faint clear logged clear"


def test_a_file_name_that_is_used_again_is_another_scan(cpu):
    for path in write_scans(cpu.folder, [Tone(2000, 0.5, [30, 0, 30])], "ABA"):
        cpu.search(path.replace(cpu.folder / "latest.fil"))
    (event,), _ = judge(cpu, status=1)
    assert results(event) == "logged not_measured logged"


def test_a_file_that_was_never_read_is_named_until_it_is_skipped(cpu):
    observe(cpu, [Tone(2000, 0.5, [30, 0])], "AB")
    cpu.search("absent.fil", status=1)
    lines, log = judge(cpu, status=1)
    assert "absent.fil" in log
    assert [results(line) for line in lines] == ["logged clear"]
    assert judge(cpu, "--skip", "absent.fil")[0] == lines


def test_a_folder_in_use_is_only_read(cpu, serve):
    observe(cpu, [Tone(2000, 0.5, IN_ON)])
    candidates = cpu.folder / "out/candidates.jsonl"
    for log in (candidates, cpu.folder / "out/observations.jsonl"):
        log.rename(f"{log}.1")
    (cpu.folder / "incoming").mkdir()
    serve(cpu)
    candidates.write_text('{"schema":1,"id":"')
    (event,), log = judge(cpu)
    assert results(event) == CLEAN
    assert "skipping an unfinished last line" in log
    assert candidates.read_text() == '{"schema":1,"id":"'
    os.rename(f"{candidates}.1", f"{candidates}.1.xz")
    assert "1 of its candidates are not in the logs" in judge(cpu, status=1)[1]


def test_injections_are_not_followed_and_the_beam_mean_is(cpu):
    observe(cpu, [Tone(2000, 0.5, IN_ON), Tone(5000, 0.5, IN_ON)])
    changes = [{"verdict": "injection"}, {"beam": None, "beams": []}]
    lines = [line | changes[line["frequency_mhz"] > 1499.99] for line in cpu.candidates()]
    text = "".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    (cpu.folder / "out/candidates.jsonl").write_text(text)
    (event,), _ = judge(cpu, "--all")
    assert event["frequency_mhz"] > 1499.99
    assert results(event) == "logged not_measured " * 2 + "logged not_measured"
