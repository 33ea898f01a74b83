"""What `beamsift send` makes of files: their repeats, and their SPEAD layout."""

import re
import socket

import pytest
from program import errors
from spead_scenes import BAND, LIMITS, spead_input


@pytest.mark.parametrize("scheme", ["spead", "tcp"])
def test_send_repeats_files_as_one_longer_observation(cpu, serve, scheme):
    # A repeat starts in the middle of a heap.
    cpu.run("simulate", "a.fil", "b.fil", *BAND, "--spectra", 3000, "--pulse", "1,100,20")
    daemon = serve(cpu, LIMITS, spead_input("beams: 2, wait_s: 5") + ", {tcp: '127.0.0.1:0'}")
    to = ["--beams", "--to", daemon.url(scheme), "--config", "daemon.yaml", "--repeat", 3, "--speed", 10]
    assert "sent 9000 spectra" in cpu.run("send", "a.fil", "b.fil", *to).stderr
    (ending,) = cpu.await_observations(1)
    assert (ending["status"], ending["spectra_searched"]) == ("complete", 9000)
    assert [line["time_s"] for line in cpu.candidates()] == pytest.approx([1, 4, 7], abs=0.002)

    cpu.run("simulate", "b.fil", *BAND, "--spectra", 2999, "--pulses", 0)
    assert "its beams differ in length" in errors(cpu.run("send", "a.fil", "b.fil", *to, status=1))[0]


@pytest.mark.parametrize(
    ("shape", "speed"),
    [
        ([*BAND, "--spectra", 6000, "--pulses", 2, "--dm", 300], 8),
        (["--channels", 6000, "--tones", 3, "--drift", 1], 400),
    ],
    ids=["pulses", "tones"],
)
def test_send_names_the_input_that_takes_its_stream(both, serve, shape, speed):
    both.run("simulate", "a.fil", "b.fil", *shape)
    with socket.socket(type=socket.SOCK_DGRAM) as sink:
        sink.bind(("127.0.0.1", 0))
        to = f"127.0.0.1:{sink.getsockname()[1]}"
        said = both.run("send", "a.fil", "b.fil", "--beams", "--to", f"spead://{to}", "--speed", 1e6).stderr
    entry = re.search(r"needs the input (.*)}", said)[1].replace(to, "127.0.0.1:0")
    daemon = serve(both, "search: {pulse: {dm_max: 500}, drift: {max_rate: 1}}", entry + ", wait_s: 5}")
    both.run("send", "a.fil", "b.fil", "--beams", "--to", daemon.url("spead"), "--speed", speed)
    assert both.await_observations(1)[0]["status"] == "complete"
    expected = both.found_in_files("a.fil", "b.fil", "--beams", "--config", "daemon.yaml")
    assert len(expected) >= 4
    for line, twin in zip(both.candidates(), expected, strict=True):
        for key in twin.keys() & {"beam", "snr", "time_s", "dm", "width_s", "drift_hz_s", "width_hz"}:
            assert line[key] == pytest.approx(twin[key], rel=2e-3), key
        assert (line["frequency_mhz"], line["mjd"]) == pytest.approx(
            (twin["frequency_mhz"], twin["mjd"]), rel=1e-12
        )


def test_send_mirrors_a_file_into_the_meerkat_layout_or_names_the_difference(cpu, serve):
    cpu.run("simulate", "a.fil", "--spectra", 3000, "--pulse", "0.2,100,20")
    cpu.run("simulate", "b.fil", *BAND, "--spectra", 100, "--pulses", 0)
    daemon = serve(cpu, LIMITS, "{spead: '127.0.0.1:0', wait_s: 5}")
    result = cpu.run(
        "send", "b.fil", "a.fil", "--to", daemon.url("spead"), "--config", "daemon.yaml", status=1
    )
    assert "its count of channels is 256, but 1024 in the SPEAD layout" in errors(result)[0]
    assert cpu.await_observations(1)[0]["spectra_searched"] == 3000
    (line,) = cpu.candidates()
    assert (line["time_s"], line["dm"]) == pytest.approx((0.2, 100), rel=0.01)
