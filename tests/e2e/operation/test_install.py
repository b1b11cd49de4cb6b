"""packaging/install.sh and release.sh, with archives that are served on loopback."""

import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import archive
from harness import REPRISE, ROOT


class Release:
    def __init__(self, folder, url, home):
        self.folder, self.url, self.home = folder, url, home

    def publish(self, command, gpu=""):
        """An archive whose program is a script. tests/archive installs a real one."""
        name = archive.name(gpu=gpu)
        program = self.folder / name / "bin/reprise"
        program.parent.mkdir(parents=True, exist_ok=True)
        program.write_text(f"#!/bin/sh\n{command}\n")
        program.chmod(0o755)
        return archive.pack(self.folder / name, "gztar")

    def install(self, *arguments, script=ROOT / "packaging/install.sh"):
        environment = {"HOME": self.home, "PATH": "/usr/bin:/bin"}
        command = ["sh", "-s", "--", *arguments]
        text = script.read_text()
        return subprocess.run(command, input=text, env=environment, capture_output=True, text=True)

    def installed(self, prefix=".local"):
        return subprocess.check_output([self.home / prefix / "bin/reprise", "--version"], text=True)


@pytest.fixture
def release(tmp_path):
    folder, home = tmp_path / "release", tmp_path / "a user's home"
    folder.mkdir()
    handler = partial(SimpleHTTPRequestHandler, directory=folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=(0.01,)).start()
        yield Release(folder, f"http://127.0.0.1:{server.server_port}/", home)
        server.shutdown()


def test_a_releases_script_installs_with_no_argument_and_upgrades(release):
    release.publish("echo old")
    subprocess.run([ROOT / "packaging/release.sh", release.folder, release.url], check=True)
    subprocess.run(["sha256sum", "-c", "SHA256SUMS"], cwd=release.folder, check=True)
    assert "to your PATH" in release.install(script=release.folder / "install.sh").stdout
    assert release.installed() == "old\n"

    release.publish(f'exec "{REPRISE}" "$@"')
    assert release.install(release.url).returncode == 0
    assert release.installed().startswith("reprise ")
    assert [path.name for path in (release.home / ".local/opt").iterdir()] == ["reprise"]


def test_the_options_choose_the_archive_and_the_folder(release):
    release.publish("echo vulkan")
    release.publish("echo cuda", gpu="cuda")
    release.install("--cuda", "--prefix", release.home / "other", release.url)
    assert release.installed("other") == "cuda\n"


@pytest.mark.parametrize("fault", ["checksum", "cannot download", "does not run", "name the URL"])
def test_a_failed_upgrade_says_why_and_keeps_what_was_installed(release, fault):
    release.publish("echo old")
    release.install(release.url)
    packed = release.publish("exit 1" if fault == "does not run" else "echo new")
    if fault == "checksum":
        packed.write_bytes(packed.read_bytes() + b"\0")
    if fault == "cannot download":
        packed.unlink()
    result = release.install(*[] if fault == "name the URL" else [release.url])
    assert result.returncode == 1
    assert fault in result.stderr
    assert release.installed() == "old\n"
    assert [path.name for path in (release.home / ".local/opt").iterdir()] == ["reprise"]
