"""What `serve` and `--check` refuse and print, and how the program starts."""

import json
import shlex
import subprocess

import pytest
from filterbank import tone, write_fil
from program import BINARY, errors


def checked(program, text, status=0):
    (program.folder / "c.yaml").write_text(f"backend: cpu\n{text}")
    return program.run("serve", "--check", "--config", "c.yaml", status=status)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("inputs: [{tcp: '127.0.0.1:7100'}]\nhttp: 127.0.0.1:7100", "are one port"),
        ("inputs: [{tcp: '127.0.0.1:7100'}, {tcp: 'localhost:7100'}, {tcp: '[::1]:7100'}]", "are one port"),
        ("inputs: [{tcp: '127.0.0.1:7100'}, {tcp: '0.0.0.0:7100'}]", "are one port"),
        ("inputs: [{spead: '127.0.0.1:7148'}, {spead: '127.0.0.1:7148'}]", "are one port"),
        ("inputs: [{spead: ['127.0.0.1:7148', '127.0.0.1:7148']}]", "are one port"),
        ("inputs: [{spead: '127.0.0.1:0', interface: eth0}]", "'eth0' is not an address"),
        ("inputs: [{spead: '127.0.0.1:0', ra_deg: 10}]", "both ra_deg and dec_deg"),
        ('inputs:\n  - watch: "in\n  - tcp: 127.0.0.1:7100\n', "unclosed quotes"),
        ("inputs: [{watch: \u201cin\u201d}]", "a curly quote or an invisible space"),
        ("inputs: [{watch: in\u00a0}]", "a curly quote or an invisible space"),
        ("inputs: [{watch: file}]", "file is not a folder"),
        ("inputs: [{watch: file/night}]", "file is not a folder"),
        ("inputs: [{watch: in}]\noutput: {directory: file}", "cannot keep the logs there"),
        ("inputs: [{watch: out/cutouts/}]\noutput: {directory: out/}", "its own cutouts"),
        ("inputs: [{watch: link/exports/a}]\noutput: {directory: real}", "its own exports"),
    ],
)
def test_check_and_serve_refuse_alike_and_create_nothing(cpu, tmp_path, text, cause):
    (tmp_path / "file").touch()
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    (said,) = errors(checked(cpu, text, status=2))
    assert cause in said and errors(cpu.run("serve", "--config", "c.yaml", status=2)) == [said]
    assert {path.name for path in tmp_path.rglob("*")} == {"c.yaml", "file", "real", "link"}


@pytest.mark.parametrize(
    "text",
    [
        "inputs: [{tcp: '127.0.0.1:7100'}, {tcp: '127.0.0.2:7100'}, {spead: '127.0.0.1:7100'}]",
        "inputs: [{spead: '239.1.0.1:7148'}, {spead: '239.1.0.1:7148', first_beam: 1}]",
        "inputs: [{watch: out/incoming}, {watch: out/cutouts2}, {watch: .}]\noutput: {directory: out}",
    ],
)
def test_check_passes_what_only_looks_like_a_clash(cpu, text):
    assert errors(checked(cpu, text)) == []


def test_spead_inputs_must_fit_their_memory_together(cpu):
    spead = "{spead: '127.0.0.1:0'}"
    needs = int(checked(cpu, f"inputs: [{spead}]").stdout.split(" MiB of host")[0].split()[-1])
    checked(cpu, f"inputs: [{spead}]\nbuffer: {{host_mib: {needs + 1}}}")
    result = checked(cpu, f"inputs: [{spead}, {spead}]\nbuffer: {{host_mib: {needs + 1}}}", status=2)
    assert errors(cpu.run("serve", "--config", "c.yaml", status=2)) == errors(result)


def test_check_prints_no_secret(cpu):
    result = checked(
        cpu,
        "inputs: [{watch: in}]\ntriggers: [{run: [/bin/sh, -c, 'alert --token SECRET']}]\n"
        "nats: {url: 'nats://me:SECRET@127.0.0.1:1'}",
    )
    assert "trigger: /bin/sh, with 2 argument(s)\n" in result.stdout
    assert "SECRET" not in result.stdout + result.stderr


def test_a_configuration_that_the_disk_fails_to_give_may_be_tried_again(cpu):
    # Nothing is mapped at the start of a process's memory, so reading there is an I/O error.
    assert "Input/output error" in cpu.run("serve", "--config", "/proc/self/mem", status=1).stderr
    assert "No such file" in cpu.run("serve", "--config", "none.yaml", status=2).stderr
    assert "Is a directory" in cpu.run("serve", "--config", ".", status=2).stderr


@pytest.mark.parametrize("closing", ["<&- >&- 2>&-", ">&- 2>&-", "2>&-"])
def test_closed_standard_streams_do_not_become_the_logs(cpu, tmp_path, closing):
    write_fil(tmp_path / "a.fil", tone())
    command = f'"$0" search a.fil --out out --backend cpu {closing}'
    subprocess.run(["sh", "-c", command, BINARY], cwd=tmp_path, capture_output=True, check=True)
    for name in ["candidates.jsonl", "observations.jsonl"]:
        assert json.loads((tmp_path / "out" / name).read_text())["schema"] == 1


@pytest.mark.parametrize(
    ("vendor", "kind", "warns"),
    [("0x10de", "0x030200", True), ("0x10de", "0x040300", False), ("0x1a03", "0x030000", False)],
    ids=["a card for computing", "a sound device", "another maker's display"],
)
def test_auto_warns_only_of_a_card_that_it_cannot_use(tmp_path, gpu_absence, vendor, kind, warns):
    namespace = ["unshare", "--map-root-user", "--mount"]
    if not gpu_absence or subprocess.run([*namespace, "true"], capture_output=True, check=False).returncode:
        pytest.skip("it needs a mount namespace, on a machine with no GPU")
    device = tmp_path / "bus/pci/devices/0000:3a:00.0"
    device.mkdir(parents=True)
    (device / "vendor").write_text(f"{vendor}\n")
    (device / "class").write_text(f"{kind}\n")
    (tmp_path / "c.yaml").write_text("inputs: [stdin]")
    script = f"mount --bind bus /sys/bus && {shlex.quote(str(BINARY))} serve --check --config c.yaml"
    said = subprocess.run(
        [*namespace, "sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr.splitlines()
    cause = gpu_absence.removeprefix("error: ")
    warning = f"warning: this machine has an NVIDIA card, but the search will run on the CPU: {cause}"
    assert said[:-1] == [warning] * warns and said[-1].startswith("info: back end: cpu")
