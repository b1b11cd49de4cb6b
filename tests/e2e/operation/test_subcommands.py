import json
import os
import shutil
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from answers import prefilled_for
from conversation import noise
from harness import REPRISE, Server, tiny_model

TRUNK = noise(1100, 0)


def reprise(*arguments, **environment):
    command = [REPRISE, *map(str, arguments)]
    environment = os.environ | environment
    return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)


def cache(action, folder, status=0):
    result = reprise("cache", action, "--cache-dir", folder, "--json")
    assert result.returncode == status, result.stdout + result.stderr
    return json.loads(result.stdout)


def serving(folder, flags=""):
    return Server(tiny_model(), f"-c 4096 --cache-dir {folder} --cache-disk 64 {flags}")


def snapshot(folder):
    paths = [folder, *folder.rglob("*")]
    return {p: (p.stat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in paths}


def ask_index(folder, sql):
    with closing(sqlite3.connect(folder / "state-v1/index")) as index:
        return index.execute(sql).fetchone()[0]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    with serving(folder) as server:
        server.next_logprobs(TRUNK)
        server.next_logprobs(TRUNK[:1050] + noise(100, 1))
    return folder


@pytest.fixture
def folder(original, tmp_path):
    """A cache with two paths that fork at 1,050."""
    return shutil.copytree(original, tmp_path / "reprise")


def test_list_counts_shared_tokens_once(folder):
    listed = cache("list", folder)
    files = list(folder.glob("*/*.entry"))
    assert listed["entries"] == len(files)
    assert listed["bytes"] == sum(file.stat().st_size for file in files)
    [tree] = listed["trees"]
    assert (tree["paths"], tree["tokens"], tree["longest"]) == (2, 1200, 1150)
    for variable in ({"XDG_CACHE_HOME": str(folder.parent)}, {"LLAMA_ARG_CACHE_DIR": str(folder)}):
        assert tree["root"][:8] in reprise("cache", "list", **variable).stdout


@pytest.mark.parametrize("action", ["list", "verify"])
def test_looking_changes_nothing(folder, action):
    for _ in range(2):
        before = snapshot(folder)
        cache(action, folder)
        assert snapshot(folder) == before
        (folder / "state-v1/lock").unlink(missing_ok=True)


@pytest.mark.parametrize("action", ["list", "verify", "clear"])
def test_no_cache_yet_is_an_empty_one(tmp_path, action):
    result = reprise("cache", action, "--json", XDG_CACHE_HOME=str(tmp_path))
    assert (result.returncode, json.loads(result.stdout)["entries"]) == (0, 0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "damage", "problem"),
    [
        ("*.entry", lambda data: data[:-1] + bytes([data[-1] ^ 1]), "checksum is wrong"),
        ("*.entry", lambda data: data[:20] + bytes([data[20] ^ 1]) + data[21:], "header"),
        ("*.entry", lambda data: data[:-1], "wrong size"),
        ("*.entry", lambda data: None, "missing"),
        ("index", lambda data: b"x" * len(data), "not a database"),
        ("index", lambda data: None, "missing"),
    ],
)
def test_verify_names_the_damage_and_clear_ends_it(folder, name, damage, problem):
    file = min(folder.glob(f"state-v1/{name}"))
    data = damage(file.read_bytes())
    file.write_bytes(data) if data else file.unlink()
    [fault] = cache("verify", folder, status=2)["faults"]
    assert fault["file"] == file.name
    assert problem in fault["problem"]
    cache("list", folder)
    cache("clear", folder)
    assert cache("verify", folder)["entries"] == 0


def test_clear_leaves_no_tokens_and_keeps_the_ledger_and_other_files(folder):
    others = [folder / "notes.txt", folder / "state-v1/mine.entry", folder / f"{'0' * 32}.entry"]
    for file in others:
        file.write_text("mine")
    written = ask_index(folder, "SELECT sum(bytes) FROM writes")
    tokens = b"".join(token.to_bytes(4, "little") for token in TRUNK[:4])
    assert tokens in (folder / "state-v1/index").read_bytes()

    assert cache("list", folder)["entries"] == cache("clear", folder)["entries"] > 0
    assert cache("list", folder)["entries"] == 0
    assert ask_index(folder, "SELECT sum(bytes) FROM writes") == written > 0
    assert ask_index(folder, "SELECT count(*) FROM notes") == 0
    assert not any(tokens in file.read_bytes() for file in folder.glob("state-v1/*"))
    assert all(file.read_text() == "mine" for file in others)


def test_all_three_work_beside_a_server_that_writes_and_evicts(folder):
    with serving(folder, "--cache-disk 6") as server, ThreadPoolExecutor() as pool:
        load = pool.submit(lambda: [server.next_logprobs(noise(100, i)) for i in range(12)])
        while not load.done():
            assert cache("list", folder)["unreadable"] == 0
            cache("verify", folder)
            time.sleep(0.05)
        load.result()
        cache("clear", folder)
        prefilled_for(server, noise(200, "after"))
    with serving(folder) as server:
        assert prefilled_for(server, noise(200, "after") + noise(10, 1)) <= 11
        assert prefilled_for(server, TRUNK[:100]) == 100


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        ("cache", "list, verify or clear"),
        ("cache clear -m model.gguf --cache-dir {}", "-m model.gguf"),
        ("cache clear --cache-dir --json", "needs a value"),
        ("cache verify --cache-dir {}/typo", "is not a folder"),
        ("cache clear --cache-dir={}/state-v1/", "the folder above"),
        ("check", "name a model"),
        ("check -m {} --tokens 5", "--tokens"),
    ],
)
def test_a_wrong_command_says_why_and_does_nothing(folder, arguments, complaint):
    before = snapshot(folder)
    result = reprise(*arguments.format(folder).split(), XDG_CACHE_HOME=str(folder.parent))
    assert (result.returncode, result.stdout) == (1, "")
    assert complaint in result.stderr
    assert snapshot(folder) == before


@pytest.mark.parametrize("name", ["bench", "cache", "check"])
def test_each_has_its_own_help(name):
    assert reprise(name, "--help").stdout.startswith(f"Usage: reprise {name} ")


def test_check_is_exact_with_quantised_state():
    flags = ["-t", 1, "-fa", "on", "-ctk", "q8_0", "-ctv", "q8_0"]
    result = reprise("check", "-m", tiny_model(), "--tokens", 1100, "--json", *flags)
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert report["exactness"]["verdict"] == "identical"
    assert report["exactness"]["control_gap"] > 0
    assert min(report["spans"]["bytes"], report["checkpoint"]["bytes"]) > 0
    assert report["decode"]["ratio"] > 0


def test_check_reports_only_the_pieces_that_a_model_has():
    text = reprise("check", "-m", tiny_model("attention"), "--tokens", 64, "-t", 1).stdout
    assert "Warm equals cold: yes, to the last bit" in text
    assert "restore spans" in text
    assert "checkpoint" not in text
