"""A Linux or macOS archive that `make archive` built, as its user gets it."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import archive
from conversation import noise
from harness import CACHE, ROOT, Server, tiny_model

NAME = os.environ.get("ARCHIVE") or archive.name()
HAS_CUDA = NAME.endswith("-cuda")
on_linux = pytest.mark.skipif(platform.system() != "Linux", reason="needs Linux")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("a prefix")
    options = ["--prefix", prefix, *["--cuda"] * HAS_CUDA, archive.ARCHIVES.as_uri()]
    subprocess.run([ROOT / "packaging/install.sh", *options], check=True)
    return prefix / "opt/reprise"


def script(path, command):
    path.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
    path.chmod(0o755)
    return path


def assert_it_reuses_after_a_restart(program, model, cache):
    prompt, answers = noise(600, 1), []
    for _ in range(2):
        with Server(model, f"--cache-dir '{cache}' --cache-disk 64", program) as server:
            answers.append(server.next_logprobs(prompt))
    (cold, all_prefilled), (restored, prefilled) = answers
    assert (all_prefilled, prefilled) == (600, 1)
    assert restored == pytest.approx(cold, abs=1e-3)


def test_it_serves_with_no_environment(home, tmp_path):
    program = script(tmp_path / "reprise", f"env -i '{home.parents[1]}/bin/reprise'")
    assert_it_reuses_after_a_restart(program, tiny_model(), tmp_path / "cache")


@pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("debootstrap"), reason="needs root and debootstrap"
)
def test_it_serves_in_a_debian_12_without_a_compiler(home, tmp_path):
    if not (CACHE / "debian-12/bin/env").exists():
        debootstrap = ["debootstrap", "--variant=minbase", "bookworm", CACHE / "debian-12"]
        subprocess.run(debootstrap, check=True)
    root = tmp_path / "root"
    subprocess.run(["cp", "-a", CACHE / "debian-12", root], check=True)
    shutil.copytree(home, root / "opt/reprise", symlinks=True)
    shutil.copy(tiny_model(), root / "model.gguf")
    assert not [*root.glob("usr/bin/*cc"), *root.glob("usr/lib/*/libgomp*")]
    enter = f"unshare --mount-proc={root}/proc chroot {root} env -i /opt/reprise/bin/reprise"
    program = script(tmp_path / "reprise", enter)
    assert_it_reuses_after_a_restart(program, Path("/model.gguf"), "/cache")


@on_linux
def test_every_library_is_its_own_or_the_c_library(home):
    for file in [home / "bin/reprise", *home.glob("lib/reprise/libggml*")]:
        needed = subprocess.check_output(["ldd", file], text=True, env={"PATH": "/usr/bin:/bin"})
        for name, place in re.findall(r"(\S+) => (.*)", needed):
            is_systems = re.match(r"lib(c|cuda|dl|m|pthread|resolv|rt|util)\.so", name)
            assert is_systems or place.startswith(str(home)), f"{file.name}: {name} is {place}"


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")
def test_it_has_kernels_for_old_and_new_cpus_and_a_gpu(home):
    gpu = "cuda" if HAS_CUDA else "vulkan"
    for name in ("cpu-x64", "cpu-haswell", "cpu-zen4", "cpu-sapphirerapids", "rpc", gpu):
        assert (home / f"lib/reprise/libggml-{name}.so").exists()


def test_it_takes_no_back_end_from_the_current_folder(home, tmp_path):
    copy = shutil.copytree(home, tmp_path / "copy", symlinks=True)
    for library in list(copy.glob("lib/reprise/libggml-cpu*")):
        library.rename(tmp_path / library.name)
    command = [copy / "bin/reprise", "--version"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert "no back end for this CPU loads" in result.stderr


@pytest.mark.skipif(HAS_CUDA, reason="cuBLAS alone is larger")
def test_it_is_under_150_mb(home):
    assert sum(file.lstat().st_size for file in home.rglob("*")) < 150e6


def test_it_has_the_licences_of_what_it_carries(home):
    text = (home / "share/doc/reprise/THIRD-PARTY.txt").read_text()
    assert "\0" not in text
    assert "GNU GENERAL PUBLIC LICENSE" in text or platform.system() != "Linux"
    notices = dict(re.findall(r"^={79}\n(\S+).*\n={79}((?:\n(?!={79}$).*)*)", text, re.MULTILINE))
    for name in ("llama.cpp", "libcurl", "openssl", "cpp-httplib", "llguidance", "minijinja"):
        assert re.search("copyright", notices[name], re.IGNORECASE), name
