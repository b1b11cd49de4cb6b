"""llama-server's flags on real models, with the real llama-server as the reference."""

import re
import subprocess

import gguf
import numpy as np
import pytest

from answers import BOUND, cold, distance, prefilled_for
from companions import needs_peer
from conversation import noise
from harness import EXACT, PEER, REPRISE, Server, tiny_model

PROMPT = noise(300, 0)


def output(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def flags_in(text):
    return set(re.findall(r"(?<![^\s])--?[A-Za-z][\w.-]*", text))


@needs_peer
def test_every_flag_and_variable_of_llama_server_is_known():
    theirs, ours = output(PEER, "--help"), output(REPRISE, "--help-all")
    flags = flags_in(" ".join(re.findall(r"^(?:-[\w.-]+,? *)+", theirs, re.MULTILINE)))
    variables = set(re.findall(r"\(env: (\w+)\)", theirs))
    assert len(flags) > 300
    assert len(variables) > 100
    assert not flags - flags_in(" ".join(re.findall(r"^  (?:-[\w.-]+[,| ]*)+", ours, re.MULTILINE)))
    assert not variables - set(re.findall(r"\w+", ours))


@needs_peer
@pytest.mark.parametrize(
    "flags",
    [
        "--rope-scaling linear --rope-scale 4 --rope-freq-base 500",
        "--rope-scaling yarn --rope-freq-scale 0.25 --yarn-orig-ctx 128 --yarn-ext-factor 0.7"
        " --yarn-attn-factor 1.2 --yarn-beta-fast 8 --yarn-beta-slow 2",
        "--override-kv llama.attention.layer_norm_rms_epsilon=float:0.5,general.name=str:x",
    ],
)
def test_a_flag_changes_the_answer_as_it_does_in_llama_server(serve, flags):
    base = f"-c 1024 {EXACT}"
    with Server(tiny_model("attention"), f"{base} {flags}", PEER) as peer:
        expected = cold(peer, PROMPT)
    assert distance(cold(serve("attention", f"{base} {flags}"), PROMPT), expected) < BOUND
    assert distance(cold(serve("attention", base), PROMPT), expected) > 0.2


def test_placing_and_loading_flags_leave_the_answer_alone(serve):
    flags = (
        "-dev none -sm none -ts 1,1 -ot ffn_.*=CPU -ncmoe 2 --no-mmap --mlock -nkvo --no-op-offload"
        " --no-repack --no-host --check-tensors"
    )
    plain, placed = (cold(serve(flags=f"-c 1024 {f}"), PROMPT) for f in ("", flags))
    assert distance(plain, placed) < BOUND


def test_a_full_window_resumes_exactly_and_shares_state_with_a_small_one(tmp_path):
    disk = f"-c 2048 -np 2 --cache-dir {tmp_path} --cache-disk 64"
    first, second = noise(900, 1), noise(900, 2)
    with Server(tiny_model("window"), f"{disk} --swa-full -v") as server:
        assert " SWA KV cache, size = 2048 cells" in server.log()
        for prompt in (first, second, noise(900, 3)):  # more than the pool holds
            server.next_logprobs(prompt)
        assert prefilled_for(server, first + noise(10, 4)) == 10
        assert prefilled_for(server, first[:700] + noise(10, 5)) < 400
    with Server(tiny_model("window"), disk) as server:
        assert prefilled_for(server, second + noise(10, 6)) <= 11


def write_adapter(path, architecture="llama"):
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_type("adapter")
    writer.add_string("adapter.type", "lora")
    writer.add_tensor("blk.0.attn_v.weight.lora_a", np.full((2, 128), 0.1, np.float32))
    writer.add_tensor("blk.0.attn_v.weight.lora_b", np.full((128, 2), 0.1, np.float32))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def test_an_adapter_must_suit_the_model(serve, refusal, tmp_path):
    assert serve("attention", f"-c 512 --lora {write_adapter(tmp_path / 'a.gguf')}").ok("/health")
    other = write_adapter(tmp_path / "b.gguf", "gemma3")
    message = refusal("-m", tiny_model("attention"), "-c", 512, "--lora", other)
    assert f"cannot load the adapter {other}: " in message


def context_of(server):
    return server.ok("/props")["default_generation_settings"]["n_ctx"]


def test_the_context_is_fitted_to_the_memory_that_the_margin_leaves(monkeypatch):
    monkeypatch.setattr("harness.FLAGS", "-t 1 -fa on -dev none")  # without -c
    free = int(re.search(r"CPU: .*, (\d+) MiB free", output(REPRISE, "--version"))[1])

    def context(flags):
        with Server(tiny_model("attention"), flags) as server:
            return context_of(server)

    assert context("--fit-target 0") == 65536
    assert context("--fit-target 0 --fit-ctx 70144") == 70144
    # A token's KV has 1 KiB, so 64 MiB cannot hold all of that and the weights.
    assert 4096 < context(f"--fit-target {free - 64}") < 65536
    assert context(f"--fit-target {free} --fit-ctx 1024") == 1024
    assert context(f"--fit-target {free} -c 8192") == 8192
    assert context(f"--fit-target {free} --fit off") == 65536


def test_variables_and_notes_reach_the_log_file(tmp_path):
    file = tmp_path / "logs/reprise.log"
    variables = {"LLAMA_ARG_ALIAS": "mine", "LLAMA_ARG_DEFRAG_THOLD": "1", "LLAMA_ARG_PORT": "1"}
    with Server(
        tiny_model(), f"-c 512 --log-file {file} --log-colors on", environment=variables
    ) as server:
        assert server.ok("/v1/models")["data"][0]["id"] == "mine"
        assert "\x1b[" in server.log()
        assert file.read_text().count("LLAMA_ARG_DEFRAG_THOLD is not needed: ") == 1
        assert "\x1b[" not in file.read_text()
        assert server.token
        assert server.token not in file.read_text() + server.log()


def test_state_is_not_shared_between_settings_that_change_it(tmp_path):
    adapter = write_adapter(tmp_path / "a.gguf")

    def prefilled(flags):
        disk = f"-c 1024 --cache-dir {tmp_path / 'cache'} --cache-disk 64"
        with Server(tiny_model("attention"), f"{disk} {flags}") as server:
            return server.next_logprobs(PROMPT)[1]

    for flags in ("", "--rope-scale 2", f"--lora {adapter}", f"--lora-scaled {adapter}:0.5"):
        assert prefilled(flags) == len(PROMPT)
    assert prefilled("--rope-scale 2") == 1


def test_flags_give_defaults_that_a_request_overrides(serve):
    template = "--chat-template '{{ mood }} {{ messages[0].content }}'"
    kwargs = """--chat-template-kwargs '{"mood": "calm"}'"""
    server = serve("attention", f"-c 1024 --no-cache-prompt {template} {kwargs}")
    hello = [{"role": "user", "content": "hello"}]
    assert server.render(hello) == "calm hello"
    assert server.render(hello, chat_template_kwargs={"mood": "sad"}) == "sad hello"
    assert [server.next_logprobs(PROMPT)[1] for _ in range(2)] == [len(PROMPT)] * 2
    assert server.next_logprobs(PROMPT, cache_prompt=True)[1] == 1


def test_the_users_configuration_lies_under_variables_and_flags(tmp_path):
    (tmp_path / "llama.cpp").mkdir()
    text = "top-k = 3\n[*]\ntemp = 0.25\nn = 7\nhf-repo = a/b\nhf-file = c\ntools = all\n"
    (tmp_path / "llama.cpp/config.ini").write_text(text)
    variables = {"XDG_CONFIG_HOME": str(tmp_path), "LLAMA_ARG_N_PREDICT": "8"}
    with Server(tiny_model(), "-c 512 --top-k 4", environment=variables) as server:
        params = server.ok("/props")["default_generation_settings"]["params"]
        assert (params["temperature"], params["n_predict"], params["top_k"]) == (0.25, 8, 4)
        assert re.search("tools in .*config.ini has no effect", server.log())
