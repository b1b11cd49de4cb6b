import os
import platform
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest

from answers import NOISE, distance, read_for
from conversation import noise
from harness import REPRISE, ROOT, Server, generated, tiny_model

FORMAT_1 = ROOT / "tests/data/format-v1"
FORMAT_1_CHAT = noise(40, "format 1")


def on_disk(folder, flags=""):
    return f"-c 4096 --cache-dir {folder} --cache-disk 64 {flags}"


def test_it_is_on_by_default_in_a_private_folder_and_says_so(tmp_path):
    command = [REPRISE, "-m", tiny_model(), "-c", "256", "--port", "0"]
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as process:
        line = next(line for line in process.stderr if "disk cache" in line)
        process.kill()
    assert f"{tmp_path}/reprise, up to " in line
    assert "reveal your prompts" in line
    assert stat.S_IMODE((tmp_path / "reprise").stat().st_mode) == 0o700


def test_a_reply_survives_a_kill_two_seconds_later(tmp_path):
    chat = noise(1200, 0)
    server = Server(tiny_model(), on_disk(tmp_path))
    body = {"prompt": chat, "n_predict": 40, "ignore_eos": True, "return_tokens": True}
    chat += server.ok("/completion", body)["tokens"]
    time.sleep(2)
    server.stop(signal.SIGKILL)
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        assert read_for(server, chat + noise(10, 1)) == 11


@pytest.mark.parametrize("garbage", [b"\x55\x55\x55\x55", b"\xaa\xaa\xaa\xaa"])
def test_tokens_that_do_not_exist_in_the_index_are_a_miss(tmp_path, garbage):
    chat = noise(200, 0)
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        read_for(server, chat)
    with closing(sqlite3.connect(tmp_path / "state-v1/index")) as index, index:
        for name, tokens in index.execute("SELECT * FROM tokens").fetchall():
            damaged = tokens[:200] + garbage + tokens[204:] if len(tokens) > 204 else tokens
            index.execute("UPDATE tokens SET tokens = ? WHERE name = ?", (damaged, name))
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        assert read_for(server, chat) == 200


def test_a_renamed_model_hits_and_other_weights_under_its_name_miss(tmp_path):
    def read(model):
        with Server(model, on_disk(tmp_path / "cache")) as server:
            return read_for(server, noise(200, 0))

    first, second = tmp_path / "first.gguf", tmp_path / "second.gguf"
    shutil.copy(tiny_model("window"), first)
    assert read(first) == 200
    first.rename(second)
    assert read(second) == 1

    before = second.stat()
    with second.open("r+b") as file:
        file.seek(-1024, os.SEEK_END)
        file.write(bytes(512))
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(second) == 200


def test_every_shard_counts(tmp_path):
    split = ["llama-gguf-split", "--split-max-tensors", "20", tiny_model("window"), tmp_path / "m"]
    if not shutil.which(split[0]):
        pytest.skip("llama-gguf-split is not on the PATH")
    subprocess.run(split, check=True, capture_output=True)
    first, *_, last = sorted(tmp_path.glob("m-*.gguf"))
    reads = []
    for tail in (b"", b"", bytes(512)):
        last.write_bytes(last.read_bytes()[: last.stat().st_size - len(tail)] + tail)
        with Server(first, on_disk(tmp_path / "cache")) as server:
            reads.append(read_for(server, noise(100, 0)))
    assert reads == [100, 1, 100]


def test_a_folder_that_cannot_be_made_costs_one_line(tmp_path):
    (tmp_path / "file").touch()
    with Server(tiny_model("window"), on_disk(tmp_path / "file/cache")) as server:
        reads = [read_for(server, noise(count, 0)) for count in (1100, 1200)]
        assert reads == [1100, 100]
        assert server.log().count("disk cache miss") == 1


@pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"),
    reason="the files belong to the pinned libllama for Linux on x86-64",
)
def test_format_1_still_opens(tmp_path):
    """Both hold FORMAT_1_CHAT, from the plain `window` model. Never write them again."""
    if b"/.conda/" not in subprocess.check_output([REPRISE, "--version"]):
        pytest.skip("the files are keyed by the file of the pinned libllama, and this is another")
    shutil.copytree(FORMAT_1, tmp_path, dirs_exist_ok=True)
    model, longer = (
        generated("window", ROOT / "tools/tiny_model.py", "window"),
        [*FORMAT_1_CHAT, 400],
    )
    with Server(model, on_disk(tmp_path / "cache")) as server:
        expected, read = server.next_logprobs(longer)
        assert read == 2
        assert read_for(server, longer) <= 2
        assert "miss" not in server.log()
    with Server(model, f"--slot-save-path {tmp_path}") as server:
        assert server.ok("/slots/0?action=restore", {"filename": "slot.bin"})["n_restored"] == 40
        top, read = server.next_logprobs(longer)
        assert read == 1
        assert distance(top, expected) < NOISE
