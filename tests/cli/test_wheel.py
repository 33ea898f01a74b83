"""The Python package, installed by pip into clean environments outside the checkout."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

CHECKOUT = Path(__file__).resolve().parents[2]
CHECK = Path(__file__).with_name("check_package.py")
RUNTIME = {"libc", "libm", "libdl", "librt", "libpthread", "libresolv", "libgcc_s", "libstdc++"}


def call(*command, **how):
    result = subprocess.run(command, capture_output=True, text=True, check=False, **how)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def check_plots_need_no_fonts(program, folder, samples):
    call(program, "search", samples / "three_tones.h5", "--out", "plotted", cwd=folder)
    (folder / "no-fonts.conf").write_text("<fontconfig/>")
    pictures = []
    for environment in [{}, {"FONTCONFIG_FILE": folder / "no-fonts.conf"}]:
        shutil.rmtree(folder / "plotted/plots", ignore_errors=True)
        path = folder / max(call(program, "plot", "plotted", cwd=folder, env=environment).split())
        pictures.append(np.asarray(Image.open(path).convert("L")))
    title = pictures[0][10:30]
    assert (title < 128).sum() > 200 and np.array_equal(*pictures)


def install_and_check(folder, samples, requirement, **environment):
    """Returns the libraries that the package loaded."""
    call(sys.executable, "-m", "venv", folder / "venv")
    programs = folder / "venv/bin"
    call(programs / "pip", "install", "--no-compile", requirement, env=os.environ | environment)
    report = json.loads(
        call(programs / "python", "-I", CHECK, samples, "auto", cwd=folder, env={"CUDA_VISIBLE_DEVICES": ""})
    )
    assert report["backends"] == ["cpu"] and report["package"].startswith(str(folder))
    assert " candidate " in call(programs / "beamsift", "search", samples / "three_tones.h5", cwd=folder)
    check_plots_need_no_fonts(programs / "beamsift", folder, samples)
    return report["libraries"]


def test_the_wheel_needs_only_the_runtime_and_finds_the_frb_and_voyager(tmp_path, samples):
    wheels = list(CHECKOUT.glob("build/wheel/*.whl"))
    if not wheels:
        pytest.skip("deploy/wheel has not been run")
    libraries = install_and_check(tmp_path, samples, wheels[0])
    ours = [
        name
        for name in libraries
        if any(part in name for part in ["libhdf5", "libcairo", "liberfa", "libspdlog"])
    ]
    assert len(ours) >= 4 and all(name.startswith(str(tmp_path)) for name in ours)

    (package,) = tmp_path.glob("venv/lib/*/site-packages/beamsift")
    for program in [*package.glob("_core*.so"), package / "bin/beamsift"]:
        needed = re.findall(r"(\S+) => (\S+)", call("/usr/bin/ldd", program, env={}))
        from_machine = {name.split(".")[0] for name, path in needed if not path.startswith(str(tmp_path))}
        assert "libc" in from_machine and from_machine <= RUNTIME


def test_a_git_url_builds_without_cuda_and_finds_them_too(tmp_path, samples):
    if not (CHECKOUT / ".git").exists():
        pytest.skip("this is no git checkout")
    # With the flags and the compiler's name of build/, ccache has nearly all the objects.
    flags = [*shlex.split(os.environ.get("BEAMSIFT_CMAKE_FLAGS", "")), "-DBEAMSIFT_CUDA=OFF"]
    install_and_check(tmp_path, samples, f"git+{CHECKOUT.as_uri()}", CMAKE_ARGS=shlex.join(flags), CXX="c++")
    refused = subprocess.run(
        [tmp_path / "venv/bin/beamsift", "bench", "--backend", "gpu"],
        capture_output=True,
        text=True,
        check=False,
    )
    assert "built without CUDA" in refused.stderr
