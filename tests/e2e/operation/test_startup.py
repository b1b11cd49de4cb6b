import re
import signal
import subprocess

import pytest

import tiny_model as generator
from conversation import noise
from harness import ONE_WORD, REPRISE, Server, tiny_model

HELLO = [{"role": "user", "content": "hello"}]


def only_line(text):
    (line,) = text.splitlines()
    return line


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--nope"], "--nope"),
        (["-c", "many"], "-c"),
        (["--cache-disk", "-1"], "--cache-disk"),
        (["--chat-template-file", "absent.jinja"], "absent.jinja"),
        (["--samplers", "top_k;best"], "best"),
        (["--grammar", "root ::= ("], "grammar"),
        (["-l", "999999+1"], "logit_bias"),
        (["-ctv", "q8_0", "-fa", "off"], "flash"),
        (["--ssl-key-file", "key.pem"], "reverse proxy"),
        (["--device", "CUDA9"], "--list-devices"),
        (["-ot", "exps=CUDA9"], "CPU"),
        (["-ot", "(=CPU"], "cannot load the model"),
        (["--log-file", "."], "--log-file"),
    ],
)
def test_a_bad_flag_is_one_line(refusal, flags, cause):
    assert cause in only_line(refusal("-m", tiny_model(), "-c", 512, *flags))


def test_a_broken_template_is_one_line(refusal, tmp_path):
    path = tmp_path / "broken.jinja"
    path.write_text("{% for %}\n")
    assert "template" in only_line(refusal("-m", tiny_model(), "--chat-template-file", path))


@pytest.mark.parametrize("kept", [None, 0, 3, 1000, -1000])
def test_a_missing_or_cut_model_is_one_line(refusal, tmp_path, kept):
    path = tmp_path / "model.gguf"
    if kept is not None:
        path.write_bytes(tiny_model().read_bytes()[:kept])
    assert f"cannot load the model {path}: " in only_line(refusal("-m", path))


def test_a_busy_port_is_reported_before_the_model_is_looked_at(refusal, server):
    assert str(server.port) in only_line(refusal("-m", "absent.gguf", "--port", server.port))


def test_it_runs_with_an_empty_environment():
    result = subprocess.run([REPRISE, "--help"], env={}, capture_output=True, text=True, check=True)
    assert "-np, --parallel N" in result.stdout


def test_the_log_names_the_devices_and_the_address(server):
    assert "CPU" in server.log()
    assert f"listening on {server.url}" in server.log()


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_in_mid_reply(serve, how):
    server = serve()
    events = server.stream("/completion", {"prompt": noise(10, 0)} | ONE_WORD)
    next(events)
    assert server.stop(how) == 0


@pytest.mark.parametrize("kind", ["hybrid", "attention"])
def test_a_stop_says_how_much_the_next_start_reuses(kind, tmp_path):
    flags = f"-c 4k --cache-disk 64M --cache-dir {tmp_path}"
    prompts = [[300 + i, *noise(1199, i)] for i in range(2)]
    with Server(None, f"{flags} {tiny_model(kind)}") as server:
        for prompt in (prompts[0][:900], *prompts):
            server.ok("/completion", {"prompt": prompt, "n_predict": 1} | ONE_WORD)
        server.stop(signal.SIGINT)
        said = re.search(r"saved 2 recent conversations in .* reuses (\S+) of 2,400", server.log())
    with Server(tiny_model(kind), flags) as server:
        reused = sum(1201 - server.next_logprobs([*prompt, 400])[1] for prompt in prompts)
    assert (said[1], reused > 2300) == (f"{reused:,}", True)


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--cache-disk 0", "nothing of 1 recent conversation is saved, as the disk cache is off"),
        (
            "--cache-disk 64 --cache-write-budget 0",
            "nothing of 1 recent conversation could be saved",
        ),
    ],
)
def test_a_stop_says_when_nothing_is_saved(serve, tmp_path, flags, said):
    server = serve(flags=f"-c 4k --cache-dir {tmp_path} {flags}")
    server.ok("/completion", {"prompt": noise(1200, 0), "n_predict": 1} | ONE_WORD)
    server.stop(signal.SIGINT)
    assert said in server.log()


def test_units_pass_through_presets_and_the_router(tmp_path):
    presets = tmp_path / "presets.ini"
    presets.write_text(f"[a]\nmodel = {tiny_model()}\nc = 2k\nn = 1k\ncache-ram = 0.25G;why\n")
    with Server(None, f"-t 1 --cache-disk 0 --models-preset {presets}", bare=True) as router:
        router.ok("/completion", {"model": "a", "prompt": "Hi", "n_predict": 1} | ONE_WORD)
        state = router.ok("/cache/state?model=a")
        assert (state["context"], state["homes"]["ram"]["budget"]) == (2048, 256 << 20)
        assert {"1024", "2048"} <= set(router.ok("/v1/models/a")["status"]["args"])


def test_flags_reach_the_routes(serve, tmp_path):
    path = tmp_path / "own.jinja"
    path.write_text("[{{ messages[0].content }}]", encoding="utf-8-sig")
    server = serve(flags=f"-c 1024 -np 3 -a mine -n 5 -l 400+100 --chat-template-file {path}")
    props = server.ok("/props")
    assert (props["total_slots"], props["default_generation_settings"]["n_ctx"]) == (3, 1024)
    assert server.ok("/v1/models")["data"][0]["id"] == "mine"
    assert server.render(HELLO) == "[hello]"
    word = server.ok("/detokenize", {"tokens": [400]})["content"]
    assert server.ok("/completion", {"prompt": "hello"})["content"] == word * 5


def test_sampling_comes_from_the_request_then_the_flags_then_the_model(tmp_path, monkeypatch):
    plain = generator.vocabulary
    greedy = {"general.sampling.top_k": 1}
    monkeypatch.setattr(generator, "vocabulary", lambda template: plain(template) | greedy)
    generator.write("attention", tmp_path / "greedy.gguf")

    def varies(server, **fields):
        body = {"prompt": noise(10, 0), "n_predict": 20, "ignore_eos": True} | fields
        first, second = (server.ok("/completion", body | {"seed": s})["content"] for s in (1, 2))
        return first != second

    with Server(tmp_path / "greedy.gguf") as server:
        assert not varies(server)
    with Server(tmp_path / "greedy.gguf", "--top-k 40") as server:
        assert varies(server)
        assert not varies(server, top_k=1)


def test_a_service_without_a_home_runs_without_the_disk():
    nowhere = {"HOME": "", "XDG_CACHE_HOME": ""}
    with Server(tiny_model(), program=str(REPRISE), environment=nowhere) as server:
        assert "nothing is kept on the disk" in server.log()
        assert "disk" not in server.ok("/cache/state")["homes"]
