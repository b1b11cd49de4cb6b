import os
import shutil
import signal
import sqlite3
import stat
import subprocess
from contextlib import closing

import pytest

from answers import BOUND, cold, distance, prefilled_for
from companions import split
from conversation import noise
from harness import LAYOUTS, ON_WINE, REPRISE, ROOT, Server, generated, tiny_model
from waiting import wait_until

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
    assert f"{tmp_path}/reprise, up to " in line.replace("\\", "/")
    assert "reveal your prompts" in line
    private = 0o770 if ON_WINE else 0o700  # Wine gives the user's group what the user has
    assert stat.S_IMODE((tmp_path / "reprise").stat().st_mode) == private


def test_a_kill_in_mid_loop_costs_at_most_a_checkpoints_weight_of_tokens(tmp_path):
    chat, server = noise(3500, 0), Server(tiny_model(), on_disk(tmp_path))
    server.next_logprobs(chat)
    wait_until(lambda: any(n["checkpoints"] for n in server.ok("/cache/state")["trees"]["disk"]))
    wait_until(lambda: not list(tmp_path.rglob("incoming")))
    server.stop(signal.SIGKILL)
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        assert prefilled_for(server, chat + noise(10, 1)) < 2400


def test_time_saved_counts_from_the_first_request(tmp_path):
    for _ in range(2):
        with Server(tiny_model(), on_disk(tmp_path)) as server:
            cache = server.ok("/completion", {"prompt": noise(3900, 0), "n_predict": 1})["cache"]
    assert (cache["read"], cache["seconds_saved"] > 0) == (1, True)


def test_a_spent_write_budget_shows_everywhere(tmp_path):
    with Server(tiny_model("attention"), on_disk(tmp_path, "--cache-write-budget 0.001")) as server:
        server.next_logprobs(noise(2000, 0))
        wait_until(lambda: server.ok("/cache/state")["homes"]["disk"]["writes"] == "stopped")
        assert b"reprise_cache_write_budget_left 0\n" in server.ok("/metrics")
        cache = server.ok("/completion", {"prompt": noise(100, 1), "n_predict": 1})["cache"]
        assert "--cache-write-budget" in cache["advice"]
        assert "--cache-write-budget is spent" in server.log()


@pytest.mark.parametrize("garbage", [b"\x55\x55\x55\x55", b"\xaa\xaa\xaa\xaa"])
def test_tokens_that_do_not_exist_in_the_index_are_a_miss(tmp_path, garbage):
    chat = noise(200, 0)
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        prefilled_for(server, chat)
    with closing(sqlite3.connect(tmp_path / "state-v1/index")) as index, index:
        for name, tokens in index.execute("SELECT * FROM tokens").fetchall():
            damaged = tokens[:200] + garbage + tokens[204:] if len(tokens) > 204 else tokens
            index.execute("UPDATE tokens SET tokens = ? WHERE name = ?", (damaged, name))
    with Server(tiny_model(), on_disk(tmp_path)) as server:
        assert prefilled_for(server, chat) == 200


def test_a_renamed_model_hits_and_other_weights_under_its_name_miss(tmp_path):
    def prefilled(model):
        with Server(model, on_disk(tmp_path / "cache")) as server:
            return prefilled_for(server, noise(200, 0))

    first, second = tmp_path / "first.gguf", tmp_path / "second.gguf"
    shutil.copy(tiny_model("window"), first)
    assert prefilled(first) == 200
    first.rename(second)
    assert prefilled(second) == 1

    before = second.stat()
    with second.open("r+b") as file:
        file.seek(-1024, os.SEEK_END)
        file.write(bytes(512))
    os.utime(second, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert prefilled(second) == 200


def test_every_shard_counts(tmp_path):
    split("window", tmp_path / "m.gguf", 20)
    first, *_, last = sorted(tmp_path.glob("m-*.gguf"))
    prefills = []
    for tail in (b"", b"", bytes(512)):
        last.write_bytes(last.read_bytes()[: last.stat().st_size - len(tail)] + tail)
        with Server(first, on_disk(tmp_path / "cache")) as server:
            prefills.append(prefilled_for(server, noise(100, 0)))
    assert prefills == [100, 1, 100]


def test_a_folder_that_cannot_be_made_costs_one_line(tmp_path):
    (tmp_path / "file").touch()
    with Server(tiny_model("window"), on_disk(tmp_path / "file/cache")) as server:
        prefills = [prefilled_for(server, noise(count, 0)) for count in (1100, 1200)]
        assert prefills == [1100, 100]
        assert server.log().count("disk cache miss") == 1


@pytest.mark.parametrize("kind", LAYOUTS)
def test_rarer_layouts_survive_a_restart(tmp_path, kind):
    chat = noise(1200, 0)
    with Server(tiny_model(kind), on_disk(tmp_path)) as server:
        server.next_logprobs(chat)
        expected, _ = server.next_logprobs([*chat, 400, 401])
        server.next_logprobs(noise(50, 1))
    with Server(tiny_model(kind), on_disk(tmp_path)) as server:
        top, prefilled = server.next_logprobs([*chat, 400, 401])
    assert prefilled <= 3
    assert distance(top, expected) < BOUND


@pytest.mark.skipif(ON_WINE, reason="needs a program that is one file")
def test_another_build_of_the_same_engine_keeps_the_cache(tmp_path):
    rebuilt = tmp_path / "reprise"
    rebuilt.write_bytes(REPRISE.read_bytes() + b"other bytes")
    rebuilt.chmod(0o755)
    prefills = []
    for program in (REPRISE, rebuilt):
        with Server(tiny_model("qwen4exp"), on_disk(tmp_path / "cache"), program) as server:
            prefills.append(prefilled_for(server, noise(100, 0)))
    assert prefills == [100, 1]


# Release 0.1.0 wrote these files, each with FORMAT_1_CHAT. Never write them again.
def format_1_model(kind):
    return generated(kind, ROOT / "tools/tiny_model.py", kind)


@pytest.mark.parametrize(
    ("folder", "kind", "flags"),
    [("", "window", ""), ("m-rope", "mtp", "-ctk q8_0 -ctv q8_0")],
    ids=["window", "m-rope"],
)
def test_format_1_still_opens(tmp_path, folder, kind, flags):
    if b"+" in subprocess.check_output([REPRISE, "--version"]).splitlines()[1]:
        pytest.skip("only the pinned llama.cpp is known to compute the same state")
    shutil.copytree(FORMAT_1 / folder, tmp_path, dirs_exist_ok=True)
    model, longer = format_1_model(kind), [*FORMAT_1_CHAT, 400]
    with Server(model, on_disk(tmp_path / "cache", flags)) as server:
        top, prefilled = server.next_logprobs(longer)
        assert prefilled == 2
        expected = cold(server, longer)
        assert distance(top, expected) < BOUND
        assert "miss" not in server.log()
        assert ("drafting with the model's MTP layer" in server.log()) == (kind == "mtp")
    with Server(model, f"--slot-save-path {tmp_path} {flags}") as server:
        assert server.ok("/slots/0?action=restore", {"filename": "slot.bin"})["n_restored"] == 40
        top, prefilled = server.next_logprobs(longer)
        assert prefilled == 1
        assert distance(top, expected) < BOUND
        assert "again" not in server.log()


def test_a_slot_file_whose_state_has_changed_is_prefilled_again():
    """What an MTP layer is given differs between the two versions."""
    flags = f"--slot-save-path {FORMAT_1 / 'm-rope'} --spec-type draft-mtp"
    with Server(format_1_model("mtp"), flags) as server:
        restored = server.ok("/slots/0?action=restore", {"filename": "drafted.bin"})
        assert restored["n_restored"] == 40
        assert "another version of llama.cpp" in server.log()
        assert prefilled_for(server, [*FORMAT_1_CHAT, 400]) == 1
