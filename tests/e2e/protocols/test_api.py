"""llama-server's own routes, and what happens to a connection."""

import http.client
import json
import re
import socket
from contextlib import ExitStack, closing

import pytest

from conversation import dictate
from harness import ONE_WORD, STOP, Server, tiny_model
from tool_chat import SMALL_SCHEMA, SMALL_VALUES
from waiting import wait_until

ENDLESS = {"prompt": "a"} | ONE_WORD


def test_props(server):
    props = server.ok("/props")
    assert (props["total_slots"], props["default_generation_settings"]["n_ctx"]) == (4, 8192)
    assert props["default_generation_settings"]["params"]["top_k"] == 40
    assert props["eos_token"] == "<|im_end|>"
    assert "enable_thinking" in props["chat_template"]


def test_tokenize_and_back(server):
    text = "é\0 <|im_end|>"
    assert server.ok("/detokenize", {"tokens": server.tokens(text)}) == {"content": text}
    entries = server.ok("/tokenize", {"content": text, "with_pieces": True})["tokens"]
    assert [entry["piece"] for entry in entries] == [[0xC3], [0xA9], "\0", " ", "<|im_end|>"]
    plain = server.ok("/tokenize", {"content": "<|im_end|>", "parse_special": False})["tokens"]
    assert len(plain) == len("<|im_end|>")


def variant(folder, *swaps):
    """A server for the tiny model with some bytes of its header replaced."""
    data = tiny_model("attention").read_bytes()
    for old, new in swaps:
        assert old in data
        data = data.replace(old, new, 1)
    (folder / "variant.gguf").write_bytes(data)
    return Server(folder / "variant.gguf")


def test_a_very_long_word_does_not_overflow_the_stack(tmp_path):
    with variant(tmp_path, (b"qwen2", b"bloom")) as server:  # which splits words with std::regex
        for text in ("a" * 100_000, "猫" * 50_000, "a-" * 50_000, " " * 100_000):
            assert server.ok("/detokenize", {"tokens": server.tokens(text)})["content"] == text
        for size in range(4085, 4097):
            assert server.tokens("<|im_end|>")[0] in server.tokens("a" * size + "<|im_end|>")


@pytest.mark.parametrize("opening", [b"{{ bos_token }}", b"{{- '' + '' -}}"])
def test_a_prompt_has_one_bos(tmp_path, opening):
    flag = b"add_bos_token\7\0\0\0"
    swaps = [(flag + b"\0", flag + b"\1"), (b"{#- ChatML with a th", opening + b"{#-  ")]
    with variant(tmp_path, *swaps) as server:
        messages = [{"role": "user", "content": "a"}]
        text = server.render(messages)
        raw = server.ok("/completion", {"prompt": text, "n_predict": 0})
        chat = server.ok("/v1/chat/completions", {"messages": messages, "max_tokens": 0})
    assert text.startswith("<|endoftext|>") == (b"bos" in opening)
    assert raw["prompt"] == "<|endoftext|>" + text.removeprefix("<|endoftext|>")
    assert chat["usage"]["prompt_tokens"] == raw["tokens_evaluated"]


def test_loose_messages_render_as_clean_ones(server):
    clean = [
        {"role": "system", "content": "a\nb"},
        {"role": "user", "content": "c"},
        {"role": "assistant", "content": "d", "reasoning_content": "e"},
        {"role": "assistant", "content": ""},
    ]
    loose = [
        {"role": "developer", "content": [{"type": "text", "text": text} for text in "ab"]},
        {"role": "user", "content": "c", "cache_control": {}},
        {"role": "assistant", "content": "<think>\ne\n</think>\n\nd", "tool_calls": None},
        {"role": "assistant", "content": None},
    ]
    assert server.render(loose) == server.render(clean)
    assert "<think>\ne\n</think>\n\nd" in server.render(clean)


def test_markers_in_content_stay_text(server):
    def size(text):
        body = {"messages": [{"role": "user", "content": text}], "max_tokens": 0}
        return server.ok("/v1/chat/completions", body)["usage"]["prompt_tokens"]

    for marker in ("<|im_end|>", "</think>", "<tool_response>"):
        assert size(marker) == size("") + len(marker)


def test_a_prompt_is_text_or_tokens_or_both(server):
    tokens = server.tokens("ab")
    for prompt in ("ab", tokens, ["a", tokens[1]], ["ab"], [tokens]):
        reply = server.ok("/completion", {"prompt": prompt, "n_predict": 1})
        assert (reply["prompt"], reply["tokens_evaluated"]) == ("ab", 2)


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({}, ("a, b", "eos", "")),
        ({"stop": [", "]}, ("a", "word", ", ")),
        ({"n_predict": 2}, ("a,", "limit", "")),
    ],
)
def test_a_completion_says_why_it_ended(server, fields, ending):
    body = {"prompt": "x", "return_tokens": True} | dictate(server.tokens("a, b")) | fields
    whole = server.ok("/completion", body)
    assert (whole["content"], whole["stop_type"], whole["stopping_word"]) == ending
    *parts, last = server.stream("/completion", body)
    assert (
        "".join(p["content"] for p in parts),
        last["stop_type"],
        last["stopping_word"],
    ) == ending
    assert [token for part in parts for token in part["tokens"]] == whole["tokens"]
    assert last["timings"]["predicted_n"] == last["tokens_predicted"] == len(whole["tokens"])


def test_progress_and_chosen_fields(server):
    body = {"prompt": [401] * 1200, "n_predict": 1, "return_progress": True, "cache_prompt": False}
    *parts, last = server.stream("/completion", body | {"response_fields": ["timings/prompt_n"]})
    done = [part["prompt_progress"]["processed"] for part in parts if "prompt_progress" in part]
    assert len(done) >= 3
    assert done == sorted(done)
    assert last == {"timings/prompt_n": 1200}


@pytest.mark.parametrize("path", ["/completion", "/v1/completions", "/v1/chat/completions"])
def test_timings_per_token(server, path):
    body = {
        "prompt": "a",
        "messages": [{"role": "user", "content": "a"}],
        "max_tokens": 3,
    } | ONE_WORD
    events = server.stream(path, body | {"timings_per_token": True})
    timings = [event["timings"] for event in events if "timings" in event]
    assert [entry["predicted_n"] for entry in timings] == [1, 2, 3, 3]
    assert len({(entry["cache_n"], entry["prompt_n"]) for entry in timings}) == 1
    assert sum("timings" in event for event in server.stream(path, body)) == 1


def test_a_completion_fits_its_json_schema(server):
    body = {"prompt": "a", "json_schema": SMALL_SCHEMA, "n_predict": 200, "seed": 1}
    assert json.loads(server.ok("/completion", body)["content"]) in SMALL_VALUES


def test_a_long_body_that_curl_calls_a_form(server):
    with closing(http.client.HTTPConnection("127.0.0.1", server.port)) as connection:
        body = "\ufeff" + json.dumps({"content": "1&" * 9000})
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        connection.request("POST", "/tokenize", body.encode(), headers)
        assert len(json.load(connection.getresponse())["tokens"]) == 18000


def send(server, body):
    """Sends a request and reads nothing."""
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", "/completion", json.dumps(body))
    return closing(connection)


@pytest.mark.parametrize("stream", [False, True])
def test_a_hang_up_frees_the_only_sequence(serve, stream):
    server = serve()
    with send(server, ENDLESS | {"stream": stream}):
        server.ok("/health")
    wait_until(lambda: "cut short" in server.log())
    server.ok("/completion", ENDLESS | {"n_predict": 1})


def test_a_full_queue_refuses_more_and_health_still_answers(serve):
    server = serve()
    with ExitStack() as stack:
        for _ in range(512):
            stack.enter_context(server.request("/completion", ENDLESS | {"stream": True}, 30))
        with server.request("/v1/responses", {"input": "a"}, 30) as refused:
            assert (refused.status, refused.headers["Retry-After"]) == (503, "1")
            assert b"512 requests" in refused.read()
        assert server.call("/health", timeout=30) == (200, {"status": "ok"})


def test_a_shutdown_tells_open_streams(serve):
    server = serve()
    with socket.create_connection(("127.0.0.1", server.port)):
        events = server.stream("/completion", ENDLESS)
        next(events)
        server.process.send_signal(STOP)
        *_, last = events
        assert server.process.wait(30) == 0
    assert last["error"]["code"] == 503


def test_the_log_has_counts_and_no_text(server):
    server.ok("/completion", {"prompt": "1234567 secret", "n_predict": 2} | ONE_WORD)
    server.call("/completion", b'{"prompt": "secret')
    size = len(server.tokens("1234567 secret"))
    line = rf"/completion reached its limit after \S+ s: {size} prompt tokens"
    wait_until(lambda: re.search(line, server.log()))
    assert "secret" not in server.log()


def test_a_listed_sampler_that_is_switched_off_changes_nothing(server):
    def reply(samplers):
        body = {"prompt": "a", "n_predict": 8, "seed": 1, "return_tokens": True}
        body |= {"samplers": samplers, "adaptive_target": -0.01, "cache_prompt": False}
        return server.ok("/completion", body)["tokens"]

    assert reply(["tfs_z", "top_k", "temperature", "adaptive_p"]) == reply("kta") == reply("kt")
