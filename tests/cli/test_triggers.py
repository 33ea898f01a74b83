"""Programs that are run for candidates, and VOEvents."""

import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from filterbank import read_fil, sigproc_header
from logs import in_namespace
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
        ("triggers: [{run: echo hello}]", "'echo ...' is not a program that can be run; there is no shell"),
        ("triggers: [{run: [./absent]}]", "'./absent' is not a program"),
        ("triggers: [{per_minute: 1}]", "it needs run"),
        ("triggers: [{run: 'true', filter: {dm: 100}}]", "'100' is not MIN:MAX"),
        ("triggers: [{run: 'true', filter: {sn: 10}}]", "'snr'"),
        ("triggers: [{run: 'true', filter: {kind: drift, dm: [1, 2]}}]", "only pulses have a dm"),
        ("triggers: [{run: 'true', filter: {drift: [0, 1], dm: [1, 2]}}]", "nothing can pass"),
        ("triggers: [{run: 'true', filter: {dm: [null, -1]}}]", "no dm is negative"),
        ("triggers: [{run: 'true', filter: {since: 2024-03-02, until: 2024-03-01}}]", "later than until"),
        ("triggers: [{run: 'true', filter: {since: 2024-03-02, mjd: [null, 60000]}}]", "nothing can pass"),
        ("output: {voevents: {ivorn: 'ivo://a/b', filter: {kind: drift}}}", "only pulses get VOEvents"),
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
        assert float(values["dm_error"]) == pytest.approx(line["dm_error"])
        assert [float(values[name]) for name in ["dm", "snr", "width", "sampling_time", "bandwidth"]] == (
            pytest.approx([line["dm"], line["snr"], 1e3 * line["width_s"], 1, 856])
        )
        position = voeventparse.get_event_position(event)
        assert (position.ra, position.dec, position.err) == (line["ra_deg"], line["dec_deg"], 0.1)
        assert event.findtext(".//ISOTime") + "Z" == line["utc"]
        assert event.findtext("Why/Name") == "FRB230225"


@pytest.mark.parametrize(
    ("search", "only", "cause"),
    [
        ("{drift: {max_rate: 4}}", "kind: pulse", "only tones are searched for"),
        ("{pulse: {dm_max: 300}}", "dm: [1000, null]", "dm_max is 300"),
        ("{pulse: {dm_max: 300}}", "dm: [null, 1]", "under DM 2 is rfi"),
        ("{}", "snr: [null, 3]", "threshold"),
        ("{}", "dm: [1000, null], since: 2024-03-01T12:00, until: 2024-03-01, mjd: [60370.9, null]", None),
        ("{pulse: {dm_max: 300}}", "dm: [null, 1], verdict: rfi", None),
    ],
)
def test_a_filter_must_suit_the_search(cpu, tmp_path, search, only, cause):
    triggers = f"triggers: [{{run: 'true', filter: {{{only}}}}}]"
    (tmp_path / "c.yaml").write_text(f"inputs: [{{watch: in}}]\nsearch: {search}\n{triggers}")
    result = cpu.run("serve", "--check", "--config", "c.yaml", status=2 if cause else 0)
    assert not cause or ("nothing can pass" in errors(result)[0] and cause in errors(result)[0])


def test_the_rate_limit_spares_the_brightest_and_still_limits(cpu, tmp_path):
    snrs = [20, 14, 26, 32, 70, 60]
    for i, snr in enumerate(snrs):
        cpu.run("simulate", f"{i}.fil", *BURSTS[:8], "--seed", i + 1, f"--pulse=3,100,{snr},0.004")
    (tmp_path / "c.yaml").write_text(SEARCH + "triggers: [{run: [sh, -c, 'cat >> fired'], per_minute: 1}]")
    cpu.search(*(f"{i}.fil" for i in range(len(snrs))), "--config", "c.yaml")
    fired = {json.loads(line)["id"] for line in (tmp_path / "fired").read_text().splitlines()}
    assert [line["id"] in fired for line in cpu.candidates()] == [True, False, True, False, True, False]


def test_a_daemon_that_is_stopped_waits_for_its_programs(cpu, tmp_path, serve, bursts):
    script = "touch began; while [ ! -e go ]; do sleep 0.05; done; touch done"
    trigger = {"run": ["sh", "-c", script], "filter": {"snr": 35}, "timeout_s": 100}
    daemon = serve(cpu, SEARCH + f"triggers: [{json.dumps(trigger)}]", TCP)
    stream(daemon, (tmp_path / "a.fil").read_bytes())
    wait_for((tmp_path / "began").exists)
    daemon.process.terminate()
    daemon.wait_to_say("stopping")
    with pytest.raises(subprocess.TimeoutExpired):
        daemon.process.wait(timeout=1)
    (tmp_path / "go").touch()
    assert daemon.process.wait(timeout=120) == 0 and (tmp_path / "done").exists()


def test_a_position_is_not_quoted_as_perfect(cpu, tmp_path, bursts):
    (tmp_path / "c.yaml").write_text(SEARCH + "output: {voevents: {ivorn: 'ivo://a/b', filter: {snr: 35}}}")
    cpu.search("a.fil", "--config", "c.yaml")
    (path,) = (tmp_path / "out/voevents").iterdir()
    # A 6 m dish at 856 MHz.
    assert float(ElementTree.parse(path).findtext(".//Error2Radius")) == pytest.approx(2.04, abs=0.1)


def test_what_could_not_be_written_is_once_it_can(cpu, tmp_path, serve, bursts):
    out = tmp_path / "out"
    daemon = serve(cpu, SEARCH, TCP, output="exports: [cand], voevents: {ivorn: 'ivo://a/b'}")
    for name in ["voevents", "exports"]:
        (out / name).write_text("in the way")
    stream(daemon, (tmp_path / "a.fil").read_bytes())
    for name, cause in [("voevents", "a VOEvent could not"), ("exports", "an export could not")]:
        status, text = daemon.get("/healthz")
        assert status == 503 and cause in text
        (out / name).unlink()
        wait_for(lambda: cause not in daemon.get("/healthz")[1])  # noqa: B023
    assert daemon.get("/healthz")[0] == 200 and len(list(out.glob("voevents/*.xml"))) == 4
    assert len(next(out.glob("exports/*/*.cand")).read_text().splitlines()) == 4


def test_voevents_that_a_full_disk_prevented_are_written_by_the_next_run(cpu, tmp_path, bursts):
    voevents = "output: {cutouts_mib: 0, voevents: {ivorn: 'ivo://a/b'}}"
    (tmp_path / "c.yaml").write_text(SEARCH + voevents)
    cpu.run("simulate", "old.fil", *BURSTS[:8], "--seed", 5, "--pulse=3,100,30,0.004")
    cpu.search("old.fil", "--dm", 300)
    (tmp_path / "out/voevents").mkdir()
    script = """mount -t tmpfs -o size=4k none out/voevents && head -c 4096 /dev/zero > out/voevents/filler &&
                "$0" search a.fil --config c.yaml --out out"""
    result = in_namespace(script, tmp_path)
    assert result.returncode == 1 and "No space left on device" in result.stderr
    owed = {line["id"] for line in cpu.candidates()[1:] if line["verdict"] == "candidate"}
    cpu.search("old.fil", "--config", "c.yaml")
    assert {path.stem for path in (tmp_path / "out/voevents").iterdir()} == owed and len(owed) == 4
    # Those that have been taken away to be sent do not come back.
    shutil.rmtree(tmp_path / "out/voevents")
    cpu.search("a.fil", "--config", "c.yaml")
    assert not (tmp_path / "out/voevents").exists()
