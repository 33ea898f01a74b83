"""What a node sends to its broker, and how."""

import base64
import json
import shutil
import socket
import subprocess
from contextlib import suppress

import pytest
from filterbank import tone, write_fil
from logs import ROTATIONS, rotate
from program import Daemon, wait_for
from streams import BURSTS, TCP
from test_nodes import NATS, Site, kill

pytestmark = pytest.mark.skipif(not NATS, reason="nats-server is not installed")


def ask(site, subject, request):
    with socket.create_connection(("127.0.0.1", site.port), 30) as broker, broker.makefile("rb") as replies:
        text = json.dumps(request)
        broker.sendall(b'CONNECT {"verbose":false}\r\nSUB me 1\r\n')
        broker.sendall(f"PUB $JS.API.{subject} me {len(text)}\r\n{text}\r\n".encode())
        head = next(line for line in replies if line.startswith(b"MSG"))
        return json.loads(replies.read(int(head.split()[-1])))


def published_ids(site):
    """As any other consumer reads them."""
    last = ask(site, "STREAM.INFO.beamsift", {})["state"]["last_seq"]
    messages = [ask(site, "STREAM.MSG.GET.beamsift", {"seq": n})["message"] for n in range(1, last + 1)]
    return [json.loads(line)["id"] for m in messages for line in base64.b64decode(m["data"]).splitlines()[1:]]


@pytest.mark.parametrize("how", ROTATIONS)
def test_rotation_while_the_broker_is_away_loses_and_repeats_nothing(tmp_path, started, how):
    site = started(Site(tmp_path, started))
    node, written = site.programs[0], []

    def search(number):
        site.send(0, write_fil(tmp_path / f"{number}.fil", tone(seed=number), tstart=60000.0 + number))
        written.append(node.candidates()[-1]["id"])

    site.start_node(0)
    search(0)
    wait_for(lambda: site.published(0))
    site.process.terminate()
    site.process.wait()
    wait_for(lambda: site.nodes[0].get("/healthz")[0] == 503)
    for number in range(1, 4):
        search(number)
        rotate(node.folder / "out", how, number)
    search(4)
    site.nodes[0].stop()
    site.start_broker()
    site.start_node(0)
    wait_for(lambda: site.published(0) and written[-1] in published_ids(site))
    assert published_ids(site) == written and site.nodes[0].get("/healthz")[0] == 200


def test_the_place_that_version_1_noted_is_kept(tmp_path, started):
    site = started(Site(tmp_path, started))
    out = site.programs[0].folder / "out"
    for number in range(2):
        site.start_node(0)
        site.send(0, write_fil(tmp_path / f"{number}.fil", tone(seed=number), tstart=60000.0 + number))
        site.nodes[0].stop()
        logs = {name: (out / f"{name}.jsonl").stat() for name in ["candidates", "observations"]}
        places = {name: f"{log.st_ino}.{log.st_size}" for name, log in logs.items()}
        (out / ".published").write_text(json.dumps(json.loads((out / ".published").read_text()) | places))
    assert published_ids(site) == [line["id"] for line in site.programs[0].candidates()]


def test_a_second_search_publishes_only_the_veto_that_it_lifts(cpu, tmp_path, started):
    site = started(Site(tmp_path, started))
    node = site.programs[0]
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulse=1,100,30,0.004", "--pulse=5,300,30,0.004")
    site.start_merge("triggers: [{run: [sh, -c, 'cat >> fired']}]", wait_s=0.2)
    for number, rfi_dm in enumerate([150, 2]):
        (node.folder / "c.yaml").write_text(f"search: {{pulse: {{dm_max: 400, rfi_dm: {rfi_dm}}}}}")
        node.search(tmp_path / "a.fil", "--config", "c.yaml")
        site.start_node(0)
        site.merged.await_observations(number + 1)
        site.nodes[0].stop()
    site.merge.stop()
    vetoed, first, lifted, _ = (line["id"] for line in node.candidates())
    assert published_ids(site) == [vetoed, first, lifted]
    for text in [
        (site.merged.folder / "fired").read_text(),
        site.merged.run("candidates", "out", "--format", "jsonl").stdout,
    ]:
        assert [json.loads(line)["id"] for line in text.splitlines()] == [first, lifted]


@pytest.mark.parametrize("limited", ["server", "stream"])
def test_what_is_over_the_limit_is_cut_or_left_out_and_blocks_nothing(cpu, tmp_path, started, limited):
    (tmp_path / "nats.conf").write_text("max_payload: 2400" if limited == "server" else "")
    site = started(Site(tmp_path, started, "-c", tmp_path / "nats.conf"))
    if limited == "stream":
        stream = {"name": "beamsift", "subjects": ["beamsift.lines"], "max_msg_size": 2400}
        assert "error" not in ask(site, "STREAM.CREATE.beamsift", stream)
    node = site.programs[0]
    cpu.run("simulate", "a.fil", *BURSTS[:8], "--pulses", 8, "--dm", 300)
    node.search(tmp_path / "a.fil", "--dm", 400, *(f"--mask-channels={i}:{i}" for i in range(0, 200, 5)))
    lines = node.candidates()
    long = lines[0] | {"id": "long", "mjd": 60001.0, "source": "x" * 9000}
    hopeless = lines[0] | {"id": "hopeless", "mjd": 60002.0, "note": "x" * 9000}
    with (node.folder / "out/candidates.jsonl").open("a") as log:
        log.writelines(json.dumps(line, separators=(",", ":")) + "\n" for line in [hopeless, long])
    site.start_node(0)
    site.send(0, write_fil(tmp_path / "b.fil", tone(), tstart=60003.0))
    site.start_merge(wait_s=0.2)
    assert site.merged.await_observations(2)[0]["shortened"] and len(lines) == 8
    expected = [line["id"] for line in node.candidates() if line["id"] != "hopeless"]
    assert [line["id"] for line in site.merged.candidates()] == expected
    assert "candidate hopeless is not published" in site.nodes[0].stderr.read_text()


def test_a_tls_address_tells_a_plain_server_nothing(cpu, started):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"tls://me:secret@127.0.0.1:{server.getsockname()[1]}"
        daemon = started(Daemon(cpu, f"nats: {{url: '{url}'}}", TCP))
        server.settimeout(60)
        with server.accept()[0] as node:
            node.settimeout(60)
            node.sendall(b'INFO {"server_id":"plain","auth_required":true,"max_payload":1048576}\r\n')
            heard = b""
            with suppress(ConnectionResetError):
                heard = node.recv(4096)
            assert heard == b""
    daemon.wait_to_say("it does not require TLS")
    wait_for(lambda: daemon.get("/healthz")[0] == 503)
    assert "secret" not in daemon.stderr.read_text() + daemon.get("/healthz")[1]


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl is not installed")
@pytest.mark.parametrize(("name", "trusted"), [("localhost", True), ("localhost", False), ("other", True)])
def test_a_tls_server_must_prove_its_name(tmp_path, started, monkeypatch, name, trusted):
    request = f"req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN={name}"
    subprocess.run(["openssl", *request.split()], cwd=tmp_path, capture_output=True, check=True)
    flags = [
        "--tls",
        "--tlscert",
        tmp_path / "cert",
        "--tlskey",
        tmp_path / "key",
        "--user=me",
        "--pass=secret",
    ]
    site = started(Site(tmp_path, started, *flags))
    site.url = f"url: 'tls://me:secret@localhost:{site.port}'"
    if trusted:
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "cert"))
    site.start_node(0)
    site.send(0, write_fil(tmp_path / "a.fil", tone()))
    wait_for(lambda: site.published(0) or "trying again" in site.nodes[0].stderr.read_text())
    assert site.published(0) == (trusted and name == "localhost")
    kill(site.nodes[0])
