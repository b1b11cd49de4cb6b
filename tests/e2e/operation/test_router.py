"""Several models on one port, and sleep. Linux only, as it looks at the models' processes."""

import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from answers import BOUND, distance
from companions import lora, scales
from conversation import noise
from harness import ONE_WORD, REPRISE, Server, tiny_model
from waiting import wait_until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
ENDLESS = {"prompt": "a", "ignore_eos": True} | ONE_WORD


@pytest.fixture
def folder(tmp_path):
    models = tmp_path / "models"
    (models / "window").mkdir(parents=True)
    (models / "hybrid.gguf").symlink_to(tiny_model("hybrid"))
    (models / "window/any-name.gguf").symlink_to(tiny_model("window"))
    (models / "mmproj-stray.gguf").touch()
    return models


@pytest.fixture
def start(tmp_path):
    """Starts a server with a disk cache, and no downloads to list."""
    with ExitStack() as stack:

        def run(flags, model=None):
            disk = f"--cache-disk 64 --cache-dir {tmp_path / 'cache'}"
            variables = {"LLAMA_CACHE": str(tmp_path / "hub")}
            return stack.enter_context(Server(model, f"{disk} {flags}", environment=variables))

        yield run


def states(server):
    return {model["id"]: model["status"]["value"] for model in server.ok("/v1/models")["data"]}


def with_reply(server, prompt, model):
    """The conversation after a reply, whose last token has not been prefilled."""
    body = {"prompt": prompt, "model": model, "n_predict": 80, "return_tokens": True} | ONE_WORD
    return prompt + server.ok("/completion", body)["tokens"]


def processes(server):
    found = []
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            parent = int(stat.read_text().rpartition(")")[2].split()[1])
        except OSError:
            continue
        if parent == server.process.pid:
            found.append(int(stat.parent.name))
    return found


def test_a_swapped_model_forgets_nothing(start, folder):
    server, prompt = start(f"--models-dir {folder} --models-max 1"), noise(900, 0)
    assert states(server) == {"hybrid": "unloaded", "window": "unloaded"}
    assert server.ok("/props")["role"] == "router"
    state = server.ok("/cache/state?model=hybrid")
    assert (state["model"], state["status"], state["requests"]) == ("hybrid", "unloaded", [])
    talk = with_reply(server, prompt, "hybrid")
    assert server.next_logprobs(prompt, model="window")[1] == 900
    assert (states(server), len(processes(server))) == (
        {"hybrid": "unloaded", "window": "loaded"},
        1,
    )
    warm, prefilled = server.next_logprobs([*talk, 7], model="hybrid")
    cold = server.next_logprobs([*talk, 7], model="hybrid", cache_prompt=False)[0]
    assert (prefilled, distance(warm, cold) < BOUND) == (2, True)


def test_models_are_found_in_nested_folders_and_logged(start, folder):
    nested = folder / "publisher/repo-GGUF"
    (nested / "MTP").mkdir(parents=True)
    (nested / "m-Q4_K_M.gguf").symlink_to(tiny_model("hybrid"))
    (nested / "MTP/m-Q8_0-MTP.gguf").symlink_to(tiny_model("mtp"))
    for sidecar in ("._hybrid", "window/._any-name", "window/._mmproj"):
        (folder / f"{sidecar}.gguf").write_bytes(b"attributes")
    server = start(f"-c 512 --models-dir {folder}")
    assert list(states(server)) == ["hybrid", "publisher/repo-GGUF", "window"]
    assert "models: hybrid, publisher/repo-GGUF, window" in server.log()
    for name in ("publisher/repo-GGUF", "window"):
        assert server.next_logprobs([7], model=name)[1] == 1


def test_a_presets_value_may_hold_what_starts_a_comment(start, tmp_path):
    (tmp_path / "m.ini").write_text(
        f"[m];one\nmodel = {tiny_model()} # two\ntop-k = 7;three\n"
        'samplers = top_k;top_p; temperature ;four\ngrammar = root ::= "a ;b" ; five\n'
    )
    props = start(f"-c 512 --models-preset {tmp_path / 'm.ini'}").ok("/props?model=m")
    params = props["default_generation_settings"]["params"]
    assert (params["top_k"], params["grammar"]) == (7, 'root ::= "a ;b"')
    assert params["samplers"] == ["top_k", "top_p", "temperature"]


def test_a_busy_model_finishes_before_it_makes_room(start, folder):
    server = start(f"--models-dir {folder} --models-max 1")
    events = server.stream("/completion", ENDLESS | {"model": "hybrid"})
    next(events)
    with ThreadPoolExecutor() as pool:
        other = pool.submit(server.ok, "/tokenize", {"model": "window", "content": "a"})
        assert all("error" not in next(events) for _ in range(300))
        assert not other.done()
        events.close()
        assert other.result()["tokens"]
    assert "[hybrid] request " in server.log()
    assert "was cut short" in server.log()


def test_a_crash_takes_only_its_own_requests(start, folder):
    server = start(f"--models-dir {folder} --no-models-autoload")
    assert server.call("/completion", ENDLESS | {"model": "hybrid"})[0] == 400
    server.ok("/models/load", {"model": "hybrid"})
    doomed = server.stream("/completion", ENDLESS | {"model": "hybrid"})
    next(doomed)
    (victim,) = processes(server)
    server.ok("/models/load", {"model": "window"})
    spared = server.stream("/completion", ENDLESS | {"model": "window"})
    next(spared)
    os.kill(victim, signal.SIGKILL)
    assert list(doomed)[-1]["error"]["code"] == 503
    wait_until(lambda: "is started again" in server.log())
    assert server.next_logprobs([7], model="hybrid")[1] == 1
    assert all("error" not in next(spared) for _ in range(50))
    spared.close()
    server.ok("/models/unload", {"model": "window"})
    wait_until(lambda: len(processes(server)) == 1)
    assert states(server) == {"hybrid": "loaded", "window": "unloaded"}


def test_presets_give_flags_names_and_models(start, folder, tmp_path):
    presets = tmp_path / "models.ini"
    text = f"""\ufeffversion = 1
        [*]
        n = 5 ; for all
        top-k = 1
        [hybrid]
        LLAMA_ARG_N_PREDICT = 3
        alias = quick, fast
        [mine]
        model = {tiny_model("attention")}
        load-on-startup = true
        [broken]
        model = {presets}
    """
    presets.write_text(text.replace("\n", "\r\n"))
    server = start(f"--models-dir {folder} --models-preset {presets} --top-k 2")
    wait_until(lambda: states(server)["mine"] == "loaded")
    for name, model, limit in (("fast", "hybrid", 3), ("mine", "mine", 5)):
        reply = server.ok("/completion", ENDLESS | {"model": name})
        settings = reply["generation_settings"]
        assert (reply["model"], reply["tokens_predicted"], settings["top_k"]) == (model, limit, 2)
    status, refused = server.call("/completion", ENDLESS | {"model": "broken"})
    assert (status, "did not load" in refused["error"]["message"]) == (500, True)
    assert server.ok("/models")["data"][0]["status"]["failed"]
    refused = server.call("/completion", ENDLESS | {"model": "other"})[1]
    assert "broken, hybrid, mine, window" in refused["error"]["message"]

    presets.write_text("")
    assert [model["id"] for model in server.ok("/models?reload=1")["data"]] == ["hybrid", "window"]
    wait_until(lambda: not processes(server))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a]\nc = 512", "[a]: no model has this name"),
        ("[a]\nmodel = a.gguf\ncolour = red", "[a]: colour: is no flag"),
        ("[a]\nmodel = a.gguf\nc = many", "[a]: -c: expected"),
        ("[a]\nmodel", "KEY = VALUE"),
    ],
)
def test_a_bad_preset_stops_the_start(refusal, tmp_path, text, words):
    (tmp_path / "bad.ini").write_text(text)
    assert words in refusal("--models-preset", tmp_path / "bad.ini")


def test_an_unloaded_model_shows_its_context_and_no_secret(start, tmp_path):
    presets = tmp_path / "models.ini"
    presets.write_text(f"[org/a]\nmodel = {tiny_model()}\nn = 7\nhf-token = secret-2\n")
    server = start(f"--models-preset {presets} --api-key secret-1 -c 1024")
    model = server.sending({"X-Api-Key": "secret-1"}).ok("/v1/models/org/a")
    shown = ["--model", str(tiny_model()), "--n-predict", "7", "--ctx-size", "1024"]
    assert model["status"] == {"value": "unloaded", "args": ["reprise", *shown]}


def test_keys_guard_the_router_and_keep_their_own_caches(start, folder):
    server, prompt = start(f"--models-dir {folder} --api-key one,two"), noise(100, 1)
    for path in ("/completion", "/models/load"):
        assert server.call(path, ENDLESS | {"model": "hybrid"})[0] == 401
    one, two = (server.sending({"X-Api-Key": key}) for key in ("one", "two"))
    assert one.sending({"Origin": "http://elsewhere.example"}).call("/models")[0] == 403
    assert one.call("/api/show", {"model": "hybrid"})[0] == 404
    assert not processes(server)
    prefills = [caller.next_logprobs([*prompt, 7], model="hybrid")[1] for caller in (one, two, one)]
    assert prefills == [101, 101, 1]


def test_a_sleeping_model_has_no_process_and_wakes_as_it_was(start):
    flags = f"-c 2048 --sleep-idle-seconds 1 --lora {lora('hybrid')}"
    server, prompt = start(flags, tiny_model()), noise(1200, 2)
    server.ok("/lora-adapters", scales(0.5))
    talk = with_reply(server, prompt, "any")

    def is_gone():
        for path in ("/health", "/props", "/v1/models", "/metrics", "/slots", "/cache/state"):
            server.ok(path)
        return not processes(server)

    wait_until(is_gone)
    assert server.ok("/props")["is_sleeping"]
    assert states(server) == {"hybrid.gguf": "sleeping"}
    assert b"llamacpp:prompt_tokens_total 1200\n" in server.ok("/metrics")
    assert server.next_logprobs(talk, model="other")[1] == 1
    assert server.ok("/lora-adapters")[0]["scale"] == 0.5


def test_a_model_that_may_sleep_but_cannot_load_stops_the_start(refusal, tmp_path):
    assert "none.gguf" in refusal("-m", tmp_path / "none.gguf", "--sleep-idle-seconds", 5)


def test_models_save_their_state_if_the_router_is_killed(start, folder, tmp_path):
    flags = f"--models-dir {folder} --cache-disk 64 --cache-dir {tmp_path / 'cache'}"
    server, prompt = Server(None, flags, environment={"TMPDIR": str(tmp_path)}), noise(300, 3)
    talk = with_reply(server, prompt, "hybrid")
    (model,) = processes(server)
    server.stop(signal.SIGKILL)
    command = Path(f"/proc/{model}/cmdline")
    wait_until(lambda: not command.exists() or not command.read_bytes())
    assert start(flags).next_logprobs(talk, model="hybrid")[1] == 1


def test_launch_takes_the_named_model_or_says_why_not(start, folder, tmp_path):
    (folder / "broken.gguf").touch()
    server = start(f"--models-dir {folder} --no-models-autoload")
    agent = tmp_path / "aider"
    agent.write_text("#!/bin/sh\n")
    agent.chmod(0o700)
    for name, status, words in (
        ("window", 0, "aider uses window"),
        ("other", 1, "only broken, hybrid, window"),
        ("broken", 1, "broken did not load"),
    ):
        command = [REPRISE, "launch", "aider", "--port", str(server.port), "-a", name]
        variables = os.environ | {"PATH": str(tmp_path), "HOME": str(tmp_path)}
        ran = subprocess.run(command, env=variables, capture_output=True, text=True, check=False)
        assert (ran.returncode, words in ran.stderr) == (status, True), ran.stderr
