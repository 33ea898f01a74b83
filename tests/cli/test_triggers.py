"""Programs that are run for candidates, and VOEvents."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from filterbank import read_fil, sigproc_header
from program import BINARY, errors, wait_for
from streams import BURSTS, TCP, stream

PULSES = [f"--pulse={1 + 2 * i},{100 + 50 * i},{snr},0.004" for i, snr in enumerate([15, 40, 25, 30])]
SEARCH = "search: {pulse: {dm_max: 300, clean: false}}\n"
RECORD = """
import json, os, sys
with open(f"ran.{os.getpid()}", "w") as file:
    files = os.listdir("/proc/self/fd")
    json.dump({"arguments": sys.argv[1:], "input": sys.stdin.read(), "files": files}, file)
print("not a result")
"""


def running(pid):
    stat = Path(f"/proc/{pid}/stat")
    return stat.exists() and stat.read_text().split()[2] != "Z"


@pytest.fixture
def bursts(cpu, tmp_path):
    """Four candidates and one line of interference, from a source with an awkward name."""
    cpu.run("simulate", "a.fil", *BURSTS[:8], *PULSES, "--rfi-pulses", 1)
    header, samples = read_fil(tmp_path / "a.fil")
    header["source_name"] = "../x<script>&'\"$(touch shell)\1"
    (tmp_path / "a.fil").write_bytes(sigproc_header(header) + samples.tobytes())


def test_it_gets_each_new_line_that_passes_and_no_shell(cpu, tmp_path, bursts):
    arguments = ["$(touch shell)", "a b", "", "*"]
    trigger = {"run": [sys.executable, "-c", RECORD, *arguments], "filter": {"snr": 20, "dm": [None, 225]}}
    (tmp_path / "c.yaml").write_text(SEARCH + f"triggers: [{json.dumps(trigger)}]")
    for _ in range(2):
        assert "not a result" not in cpu.search("a.fil", "--config", "c.yaml").stdout
    runs = [json.loads(path.read_text()) for path in tmp_path.glob("ran.*")]
    expected = [line for line in cpu.candidates() if line["snr"] > 20 and 1 < line["dm"] < 225]
    assert sorted((json.loads(run["input"]) for run in runs), key=lambda line: line["dm"]) == expected
    assert len(expected) == 2 and len(cpu.candidates()) == 5 and not (tmp_path / "shell").exists()
    # Its own are the three usual ones, the one it writes and the one it lists.
    assert all(run["arguments"] == arguments and len(run["files"]) == 5 for run in runs)


def test_slow_and_failing_ones_hold_up_nothing(cpu, tmp_path, serve, bursts):
    triggers = [
        {"run": ["sh", "-c", "while [ ! -e go ]; do sleep 0.05; done"], "per_minute": 2, "timeout_s": 100},
        {"run": ["sh", "-c", "sleep 600 & echo $! >> children; wait"], "timeout_s": 2},
        {"run": "false", "filter": {"verdict": "rfi"}},
    ]
    daemon = serve(cpu, SEARCH + f"triggers: {json.dumps(triggers)}", TCP)
    stream(daemon, (tmp_path / "a.fil").read_bytes())
    assert cpu.observations()[0]["status"] == "complete"

    def runs():
        return [{key: n for key, n in one["runs"].items() if n} for one in daemon.status()["triggers"]]

    wait_for(lambda: runs() == [{"rate_limited": 2}, {"timed_out": 4}, {"failed": 1}])
    wait_for(lambda: not any(map(running, (tmp_path / "children").read_text().split())))
    (tmp_path / "go").touch()
    wait_for(lambda: runs()[0] == {"succeeded": 2, "rate_limited": 2})
    assert '/false",outcome="failed"} 1\n' in daemon.get("/metrics")[1]
    daemon.stop()
    for warning in ["past 2 a minute", "killed after 2 s", "it ended with status 1"]:
        assert warning in daemon.stderr.read_text()


def test_interrupting_a_search_ends_its_programs(tmp_path, bursts):
    trigger = {"run": ["sh", "-c", "sleep 600 & echo $! > pid; mv pid child; wait"], "per_minute": 1}
    (tmp_path / "c.yaml").write_text(SEARCH + f"triggers: [{json.dumps(trigger)}]")
    with subprocess.Popen([BINARY, "search", "a.fil", "--config", "c.yaml"], cwd=tmp_path) as search:
        wait_for((tmp_path / "child").exists)
        search.terminate()
    assert search.returncode == -signal.SIGTERM
    wait_for(lambda: not running((tmp_path / "child").read_text().strip()))


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("triggers: [{run: echo hello}]", "there is no shell"),
        ("triggers: [{run: [./absent]}]", "'./absent' is not a program"),
        ("triggers: [{per_minute: 1}]", "it needs run"),
        ("triggers: [{run: 'true', filter: {dm: 100}}]", "'100' is not MIN:MAX"),
        ("triggers: [{run: 'true', filter: {sn: 10}}]", "'snr'"),
        ("output: {exports: [csv]}", "dat, cand"),
        ("output: {voevents: {ivorn: 'ivo://a b/c'}}", "expected ivo://"),
    ],
)
def test_a_wrong_setting_is_refused(cpu, tmp_path, settings, cause):
    (tmp_path / "c.yaml").write_text("inputs: [{watch: in}]\n" + settings)
    (error,) = errors(cpu.run("serve", "--check", "--config", "c.yaml", status=2))
    assert error.startswith("error: c.yaml:2: ") and cause in error


@pytest.mark.filterwarnings("ignore")
def test_voevents_are_valid(cpu, tmp_path, bursts):
    voeventparse = pytest.importorskip("voeventparse")
    (tmp_path / "c.yaml").write_text(
        SEARCH + "output: {voevents: {ivorn: 'ivo://org.example/dish', role: observation, error_deg: 0.1,"
        " filter: {snr: 35, verdict: [candidate, rfi]}}}"
    )
    cpu.search("a.fil", "--config", "c.yaml")
    lines = [line for line in cpu.candidates() if line["snr"] > 35]
    assert {line["verdict"] for line in lines} == {"candidate", "rfi"}
    assert len(list((tmp_path / "out/voevents").iterdir())) == len(lines)
    for line in lines:
        event = voeventparse.loads((tmp_path / f"out/voevents/{line['id']}.xml").read_bytes())
        voeventparse.assert_valid_as_v2_0(event)
        assert event.attrib["ivorn"] == f"ivo://org.example/dish#{line['id']}"
        assert event.attrib["role"] == ("observation" if line["verdict"] == "candidate" else "test")
        groups = voeventparse.get_grouped_params(event)
        values = {name: param["value"] for group in groups.values() for name, param in group.items()}
        assert values["target_name"] == line["source"].replace("\1", "?")
        assert [float(values[name]) for name in ["dm", "snr", "width", "sampling_time", "bandwidth"]] == (
            pytest.approx([line["dm"], line["snr"], 1e3 * line["width_s"], 1, 856])
        )
        position = voeventparse.get_event_position(event)
        assert (position.ra, position.dec, position.err) == (line["ra_deg"], line["dec_deg"], 0.1)
        assert event.findtext(".//ISOTime") + "Z" == line["utc"]
