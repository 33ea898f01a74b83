"""The units under a real systemd, which is PID 1 of namespaces that the tests make. They need root."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from filterbank import tone, write_fil, write_h5
from program import BINARY, wait_for

DEPLOY = Path(__file__).parents[2] / "deploy"
NAMESPACES = ["--pid", "--mount", "--net", "--uts", "--ipc", "--cgroup"]
# It notes its arguments, and whether it may make a device file as the real one does.
MODPROBE = """#!/bin/sh
mknod "/dev/made$$" c 195 0 && echo "$@" >> /run/modprobe.calls
"""
# It runs until the test lets it end.
TRIGGER = "touch started; until [ -e release ]; do sleep 0.05; done; cat > alert"


class System:
    def __init__(self, pid):
        self.pid = pid
        self.root = Path(f"/proc/{pid}/root")

    def run(self, *command, check=True):
        inside = ["nsenter", f"--target={self.pid}", *NAMESPACES, *command]
        result = subprocess.run(inside, capture_output=True, text=True, timeout=120, check=False)
        assert result.returncode == 0 or not check, result.stderr + self.read("run/units.log")
        return result.stdout.strip()

    def show(self, unit, key):
        return self.run("systemctl", "show", "--value", "--property", key, unit)

    def read(self, name):
        return (self.root / name).read_text() if (self.root / name).exists() else ""

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)
        (self.root / name).chmod(0o755)

    def configure(self, more="", name="beamsift"):
        self.write(
            f"etc/beamsift/{name}.yaml",
            f"backend: cpu\noutput: {{directory: .}}\ninputs: [{{watch: in, settle_s: 0}}]\n{more}",
        )

    def deliver(self, folder, name):
        """Puts a tone in the watched folder."""
        hidden = self.root / folder / "in/.new"
        (write_h5 if name.endswith(".h5") else write_fil)(hidden, tone())
        hidden.rename(hidden.with_name(name))


@pytest.fixture
def cgroup():
    """An empty control group, under the one that the tests run in."""
    mounts = [line.split() for line in Path("/proc/mounts").read_text().splitlines()]
    top = next((mount[1] for mount in mounts if mount[2] == "cgroup2"), None)
    own = Path("/proc/self/cgroup").read_text().rpartition("0::")[2].strip()
    if not DEPLOY.exists() or not shutil.which("systemctl") or os.geteuid() != 0 or top is None:
        pytest.skip("it needs the checkout, systemd, root and cgroup2")
    group = Path(top + own) / f"beamsift-test-{os.getpid()}"
    try:
        group.mkdir()
    except OSError as error:
        pytest.skip(f"a control group cannot be made here: {error}")
    yield group
    wait_for(lambda: "populated 0" in (group / "cgroup.events").read_text())
    for folder, _, _ in os.walk(group, topdown=False):
        os.rmdir(folder)


@pytest.fixture
def system(tmp_path, cgroup):
    units = tmp_path / "files/etc/systemd/system"
    (units / "service.d").mkdir(parents=True)
    for unit in DEPLOY.glob("systemd/*.service"):
        shutil.copy(unit, units)
    for target in ["sysinit", "basic", "shutdown"]:
        (units / f"{target}.target").write_text("[Unit]\nDefaultDependencies=no\n")
    # There is no journal.
    (units / "service.d/log.conf").write_text("[Service]\nStandardOutput=append:/run/units.log\n")
    shutil.copy(DEPLOY / "systemd/beamsift.sysusers", tmp_path / "files/etc")
    (tmp_path / "empty").mkdir()
    enter = ["sh", "-c", 'echo $$ > "$0" && exec "$@"', cgroup / "cgroup.procs"]
    unshare = ["unshare", *NAMESPACES, "--propagation=private", "--kill-child"]
    boot = ["sh", Path(__file__).with_name("boot_systemd.sh"), tmp_path / "empty", tmp_path / "files", BINARY]
    with subprocess.Popen([*enter, *unshare, *boot], stderr=subprocess.PIPE, text=True) as parent:
        try:
            first = cgroup / "init.scope/cgroup.procs"
            wait_for(lambda: parent.poll() is not None or (first.exists() and first.read_text()))
            if parent.poll() is not None:
                pytest.skip(f"systemd cannot be started here: {parent.stderr.read().strip()}")
            booted = System(Path(f"/proc/{parent.pid}/task/{parent.pid}/children").read_text().strip())
            wait_for(lambda: booted.run("systemctl", "is-active", "basic.target", check=False) == "active")
            yield booted
        finally:
            parent.kill()


def test_the_service_searches_reloads_and_comes_back_after_a_crash(system):
    system.configure()
    system.run("systemctl", "start", "beamsift")
    system.deliver("var/lib/beamsift", "a.h5")
    wait_for(lambda: system.read("var/lib/beamsift/observations.jsonl").endswith("\n"))
    assert json.loads(system.read("var/lib/beamsift/observations.jsonl"))["status"] == "complete"
    assert (system.root / "var/lib/beamsift/candidates.jsonl").stat().st_uid != 0
    system.run("systemctl", "reload", "beamsift")
    wait_for(lambda: "reloaded" in system.read("run/units.log"))
    system.run("systemctl", "kill", "--signal=KILL", "beamsift")
    wait_for(lambda: [system.show("beamsift", key) for key in ["NRestarts", "SubState"]] == ["1", "running"])
    system.run("systemctl", "stop", "beamsift")
    assert system.show("beamsift", "Result") == "success"
    assert system.read("var/lib/beamsift/candidates.jsonl").count("\n") == 1


def test_any_instance_gets_the_files_of_every_card_and_the_one_shared_minor(system):
    system.write("usr/bin/nvidia-modprobe", MODPROBE)
    for bus, minor in [("0000:3a:00.0", 2), ("0000:5d:00.0", 0)]:
        system.write(
            f"proc/driver/nvidia/gpus/{bus}/information", f"Model: \t H100\nDevice Minor: \t {minor}\n"
        )
    system.configure(name="gpu1")
    calls = ["-c 255", "-c 2", "-c 0", "-u -c 0"]
    for starts in [1, 2]:
        system.run("systemctl", "restart", "beamsift@1")
        assert system.read("run/modprobe.calls").splitlines() == calls * starts
    loaded = system.show("beamsift-devices", "ExecMainExitTimestampMonotonic")
    assert 0 < int(loaded) <= int(system.show("beamsift@1", "InactiveExitTimestampMonotonic"))


@pytest.mark.parametrize(
    ("unit", "folder", "command"),
    [
        ("beamsift", "var/lib/beamsift", "systemctl stop beamsift"),
        ("beamsift@1", "var/lib/beamsift/gpu1", "sh /run/postinst configure"),
    ],
    ids=["stop", "upgrade"],
)
def test_a_running_trigger_outlives_a_stop_or_an_upgrade(system, unit, folder, command):
    for name in ["beamsift", "gpu1"]:
        system.configure(f"triggers: [{{run: [/bin/sh, -c, '{TRIGGER}'], timeout_s: 100}}]", name)
    system.write("run/postinst", (DEPLOY / "debian/postinst").read_text())
    system.write("usr/lib/sysusers.d/beamsift.conf", system.read("etc/beamsift.sysusers"))
    system.run("systemctl", "start", unit)
    system.deliver(folder, "a.fil")
    wait_for((system.root / folder / "started").exists)
    with subprocess.Popen(["nsenter", f"--target={system.pid}", *NAMESPACES, *command.split()]) as stopping:
        wait_for(lambda: "info: stopping" in system.read("run/units.log"))
        (system.root / folder / "release").touch()
    assert stopping.returncode == 0
    assert system.read(f"{folder}/alert") == system.read(f"{folder}/candidates.jsonl") != ""
    assert system.show(unit, "SubState") == ("dead" if "stop" in command else "running")


def test_a_wrong_configuration_is_not_retried_but_a_lack_of_memory_is(system):
    system.write("etc/beamsift/beamsift.yaml", "inputs: []")
    system.run("systemctl", "start", "beamsift", check=False)
    assert [system.show("beamsift", key) for key in ["ExecMainStatus", "SubState"]] == ["2", "failed"]

    spead = "{spead: '127.0.0.1:7148', buffer_s: 90}"  # 290 MiB of heaps
    system.write("etc/beamsift/beamsift.yaml", f"{{backend: cpu, threads: 1, inputs: [{spead}]}}")
    system.write("etc/systemd/system/beamsift.service.d/short.conf", "[Service]\nLimitDATA=200M\n")
    system.run("systemctl", "daemon-reload")
    system.run("systemctl", "start", "beamsift", check=False)
    assert "spead://127.0.0.1:7148: the machine ran out of memory" in system.read("run/units.log")
    (system.root / "etc/systemd/system/beamsift.service.d/short.conf").unlink()
    system.run("systemctl", "daemon-reload")
    wait_for(lambda: system.show("beamsift", "SubState") == "running")
