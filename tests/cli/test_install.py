"""The package and `cmake --install`, unpacked outside the checkout."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest
from program import BINARY

pytestmark = pytest.mark.skipif(
    not (BINARY.parent / "CPackConfig.cmake").exists(), reason="there is no build tree"
)
UNPRIVILEGED = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}


def call(*command, **how):
    return subprocess.run(command, capture_output=True, text=True, check=True, **how).stdout


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def test_the_package_finds_a_burst_and_serves_its_page_for_any_user(folder):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("dpkg-dev is not installed")
    call("cpack", "--config", BINARY.parent / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("beamsift_*.deb")
    needs = call("dpkg-deb", "--field", package, "Depends")
    assert "libcairo2" in needs and not re.search("cuda|nvidia", needs)
    call("dpkg-deb", "--raw-extract", package, folder / "root")
    root = folder / "root"
    for name in (root / "DEBIAN/conffiles").read_text().split():
        assert (root / name[1:]).is_file()
    assert (
        'ExecStart="/usr/bin/beamsift" serve'
        in (root / "usr/lib/systemd/system/beamsift.service").read_text()
    )

    program, how = root / "usr/bin/beamsift", {"cwd": folder, **UNPRIVILEGED}
    for example in [root / "etc/beamsift/beamsift.yaml", *root.glob("usr/share/doc/beamsift/examples/*")]:
        call(program, "serve", "--check", "--config", example, **how)
    call(program, "simulate", "a.fil", "--spectra", "5000", "--pulse", "0.3,100,20", **how)
    assert call(program, "search", "a.fil", "--dm", "200", "--out", "out", **how).count(" candidate ") == 1
    with subprocess.Popen(
        [program, "view", "out", "--http", "127.0.0.1:0"], stderr=subprocess.PIPE, **how
    ) as view:
        try:
            url = view.stderr.readline().split()[-1].decode()
            assert b"<title>beamsift</title>" in build_opener(ProxyHandler({})).open(url, timeout=60).read()
        finally:
            view.terminate()


def test_an_installation_stays_under_its_prefix_and_its_man_page_has_every_command(folder):
    prefix = folder / "my prefix"
    call("cmake", "--install", BINARY.parent, "--prefix", prefix)
    assert all(
        name.startswith(str(prefix))
        for name in (BINARY.parent / "install_manifest.txt").read_text().splitlines()
    )
    assert (
        f'ExecStart="{prefix}/bin/beamsift"' in (prefix / "lib/systemd/system/beamsift@.service").read_text()
    )
    commands = re.findall(r"^  ([a-z]+) ", call(prefix / "bin/beamsift", "--help"), re.MULTILINE)
    page = (prefix / "share/man/man1/beamsift.1").read_text()
    assert len(commands) > 10 and all(
        re.search(rf'^\.B[IR] "?{name} ', page, re.MULTILINE) for name in commands
    )
