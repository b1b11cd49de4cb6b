"""`reprise bench`. How many requests it sends depends on speed, so nothing here counts on that."""

import json
import re
import signal
import subprocess
from contextlib import contextmanager

import pytest

from conversation import noise
from harness import ONE_WORD, PEER, REPRISE, Server, free_port, tiny_model
from mock_openai import CONTEXT, MockOpenAi

needs_peer = pytest.mark.skipif(not PEER.exists(), reason="needs llama-server: run `make peer`")
OWN = ["-c", "4k", "-t", "1"]
USERS_PROMPT = {"prompt": noise(1500, 0), "n_predict": 1} | ONE_WORD


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The user's cache folder."""
    monkeypatch.setenv("LLAMA_ARG_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@contextmanager
def running(*words, seconds=2):
    command = [REPRISE, "bench", "--seconds", str(seconds), *map(str, words)]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def bench(*words, status=0):
    with running(*words) as process:
        out, errors = process.communicate(timeout=600)
    assert process.returncode == status, errors
    return out, errors


def report(*words):
    return json.loads(bench(*words, "--json")[0])


def read_until(process, text):
    assert any(text in line for line in process.stderr)


def entries(folder):
    return {file.name for file in folder.rglob("*.entry")}


def test_it_starts_a_server_restarts_it_and_leaves_nothing(cache):
    out, progress = bench(tiny_model("attention"), *OWN, "--api-key", "secret", "--json")
    result = json.loads(out)
    assert list(result["workloads"]) == ["agent", "edit", "turns", "restart"]
    for name, workload in result["workloads"].items():
        (ours,) = workload["servers"]
        assert 0 < ours["prefilled"] < ours["prompt_tokens"], name
        assert ours["generated"] == workload["requests"] * result["reply_tokens"]
        assert f"{name}, request {workload['requests']}:" in progress
    (restart,) = result["workloads"]["restart"]["servers"]
    assert restart["prefilled"] < restart["prompt_tokens"] / 2
    assert (result["servers"][0]["context"], "secret" in out) == (4096, False)
    assert any(line.startswith("llama.cpp ") for line in result["machine"])
    assert list(cache.iterdir()) == []


@needs_peer
def test_llama_server_gets_the_same_work_and_never_warm():
    with Server(tiny_model(), "-c 4096 --api-key k", PEER) as peer:
        against = ["--against", f"{peer.url}/v1", "--against-key", "k"]
        result = report(tiny_model(), *OWN, *against)
        text = bench(tiny_model("attention"), *OWN, *against)[0]
    ours, theirs = result["total"]["servers"]
    for count in ("prompt_tokens", "generated"):
        assert ours[count] == theirs[count] > 0
    assert 0 < theirs["prefilled"] <= theirs["prompt_tokens"]
    assert result["workloads"]["restart"]["servers"][1] is None
    assert (result["servers"][1]["program"], result["warning"]) == ("llama-server", None)
    assert re.search(r"Reprise +llama-server +gain\n", text)
    assert re.search(r"\n  tokens prefilled +[\d,]+ +[\d,]+ +[\d.]+x\n", text)
    assert "Warning: The two servers seem to run different models" in text


@pytest.mark.parametrize("ending", ["whole", "ctrl-c", "error"])
def test_a_running_server_is_left_with_only_its_users_state(cache, ending):
    flags = "-c 4096 --cache-disk 64 --api-key k"
    with Server(tiny_model(), flags) as server:
        server.sending({"Authorization": "Bearer k"}).ok("/completion", USERS_PROMPT)
    before = entries(cache)
    failure = 6 if ending == "error" else None
    with Server(tiny_model(), flags) as server, MockOpenAi("Ollama", fails_at=failure) as other:
        words = [server.url, "--api-key", "k"] + ["--against", other.url] * (ending == "error")
        with running(*words, seconds=60 if ending == "ctrl-c" else 2) as process:
            if ending == "ctrl-c":
                read_until(process, "agent, request 2")
                process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=600)[1]
        assert process.returncode == {"whole": 0, "ctrl-c": 130, "error": 1}[ending], errors
        assert ("out of memory" in errors) == (ending == "error")
        assert "k" not in other.keys
        user = server.sending({"Authorization": "Bearer k"})
        assert user.ok("/cache/state")["homes"]["ram"]["bytes"] == 0
        assert user.ok("/cache/explain", USERS_PROMPT)["reused"] > 1400
    assert entries(cache) == before != set()


def test_it_erases_from_models_that_a_router_has_swapped_out(cache, tmp_path):
    for name in ("a", "b"):
        (tmp_path / f"{name}.gguf").symlink_to(tiny_model("attention"))
    with (
        Server(None, f"-c 2048 --cache-disk 64 --models-dir {tmp_path} --models-max 1") as router,
        running(router.url, "-a", "a", "--against", router.url, "--against-model", "b") as process,
    ):
        read_until(process, "agent, request 2")
        assert entries(cache)
        process.send_signal(signal.SIGINT)
        assert process.wait(600) == 130
    assert entries(cache) == set()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "killed"])
def test_its_own_folder_goes_after_a_signal(cache, how):
    with running(tiny_model(), *OWN, seconds=60) as process:
        read_until(process, "agent, request 1")
        (folder,) = cache.iterdir()
        process.send_signal(how)
        process.wait(600)
    if how == signal.SIGKILL:
        bench("absent.gguf", status=1)
    assert not (folder / "bench.lock").exists()
    assert how == signal.SIGKILL or list(cache.iterdir()) == []


def test_ollama_is_asked_for_the_like_model_within_its_context():
    with MockOpenAi("Ollama", stops_at=5) as ollama:
        result = report(tiny_model(), *OWN, "--against", ollama.url)
        first_run = ollama.chats[:]
        ollama.chats.clear()
        report(tiny_model(), *OWN, "--against", ollama.url)
    facts = {"program": "Ollama", "version": "0.12.3", "model": "hybrid:latest", "context": CONTEXT}
    assert facts.items() <= result["servers"][1].items()
    theirs = result["total"]["servers"][1]
    assert (theirs["prefilled"], theirs["generated"]) == (None, 5 * result["total"]["requests"])
    assert "only as far as every server went" in " ".join(result["notes"])
    assert max(len(json.dumps(chat["messages"])) for chat in first_run) < 4 * CONTEXT
    assert not any("cache_salt" in chat or "id_slot" in chat for chat in first_run)
    openings = [
        {c["messages"][0]["content"][:10] for c in run} for run in (first_run, ollama.chats)
    ]
    assert not openings[0] & openings[1]


def test_lm_studio_needs_its_key_and_runs_another_model(monkeypatch):
    with MockOpenAi("LM Studio", key="lm-key") as studio:
        words = [tiny_model(), *OWN, "--against", studio.url]
        assert "--against-key" in bench(*words, status=1)[1]
        monkeypatch.setenv("REPRISE_AGAINST_KEY", "lm-key")
        result = report(*words)
    facts = {"program": "LM Studio", "model": "google/gemma-4-26b-a4b", "context": CONTEXT}
    assert facts.items() <= result["servers"][1].items()
    assert "and 26 billion parameters" in result["warning"]


def test_a_strict_server_that_counts_nothing_is_measured_alone():
    with MockOpenAi("server") as strict:
        assert "has one, other; name one with -a" in bench(strict.url, status=1)[1]
        assert "model 'typo' not found" in bench(strict.url, "-a", "typo", status=1)[1]
        result = report("-a", "other", strict.url)
    (only,) = result["total"]["servers"]
    assert (only["prompt_tokens"], only["prefilled"]) == (None, None)
    assert only["generated"] == result["total"]["requests"] * result["reply_tokens"]
    assert "restart" not in result["workloads"]
    assert "4,096 tokens were assumed" in " ".join(result["notes"])


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--port {port}", "To start a server, name a model"),
        ("{model} --against 127.0.0.1:{port}", "nothing answers at"),
        ("{model} --against ftp://127.0.0.1", "--against: expected a URL"),
        ("{model} --against-key k", "needs --against"),
        ("{model} --seconds 0", "--seconds: expected at least 1"),
        ("{model} -c 512", "the benchmark needs 1024"),
        ("{url} -c 8k", "-c: has no effect"),
        ("{url} {model}", "has no effect"),
        ("{url} --against {url}/v1", "the same server"),
    ],
)
def test_a_wrong_command_says_why(server, words, complaint):
    words = words.format(port=free_port(), model=tiny_model(), url=server.url).split()
    out, errors = bench(*words, status=1)
    assert (out, complaint in errors) == ("", True), errors
