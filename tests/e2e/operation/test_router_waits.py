"""The router waits for no client, load or model without a bound. Linux only."""

import http.client
import json
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from test_router import ENDLESS, processes, states

from clients import QUESTION, anthropic_client, openai_client
from conversation import dictate
from harness import ONE_WORD, Server, tiny_model
from tool_chat import TEMPLATE
from waiting import wait_until

pytestmark = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs /proc")
SHORT = {"prompt": "a", "n_predict": 1}


@pytest.fixture
def router(tmp_path):
    """Starts a router with the models a and b, of which one fits. `own` goes in b's preset."""
    with ExitStack() as stack:

        def run(own="", flags=""):
            presets = tmp_path / "models.ini"
            common = f"[*]\nmodel = {tiny_model('recurrent')}\nchat-template-file = {TEMPLATE}"
            presets.write_text(f"{common}\n[a]\nn = -1\n[b]\nn = -1\n{own}")
            flags = f"--models-preset {presets} --models-max 1 --sse-ping-interval 1 {flags}"
            variables = {"LLAMA_CACHE": str(tmp_path / "hub")}
            return stack.enter_context(Server(None, flags, environment=variables))

        yield run


@contextmanager
def busy(server):
    """Model a generates until the block ends."""
    with unread(server, ENDLESS | {"model": "a"}):
        wait_until(lambda: server.ok("/cache/state?model=a").get("running"))
        yield


@contextmanager
def unread(server, body):
    with socket.create_connection(("127.0.0.1", server.port)) as link:
        text = json.dumps(body)
        head = f"POST /completion HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(text)}"
        link.sendall(f"{head}\r\nConnection: close\r\n\r\n{text}".encode())
        yield link


def whole_answer(link):
    with http.client.HTTPResponse(link) as response:
        response.begin()
        return response.read()


def after_heartbeats(server, open_stream):
    """All events of a stream for b, of which the first three came while a was busy."""
    with ExitStack() as stack:
        with busy(server):
            stream = stack.enter_context(open_stream())
            events = [next(stream) for _ in range(3)]
            assert states(server)["a"] == "loaded"
        return [*events, *stream], stream


def test_the_official_clients_read_a_stream_that_began_with_heartbeats(router):
    server = router(flags="-c 65536")
    tokens = server.ok("/tokenize", {"model": "a", "content": "hm</think>done"})["tokens"]
    asked = {"model": "b", "extra_body": dictate(tokens)}
    with openai_client(server) as client, anthropic_client(server) as other:
        events, _ = after_heartbeats(server, lambda: client.responses.stream(input="a", **asked))
        assert [event.sequence_number for event in events] == list(range(len(events)))
        assert [event.type for event in events].count("response.created") == 1
        stored = client.responses.retrieve(events[0].response.id)
        assert stored.output_text == events[-1].response.output_text == "done"

        create = client.chat.completions.create
        chunks, _ = after_heartbeats(
            server, lambda: create(messages=QUESTION, stream=True, **asked)
        )
        assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks) == "done"
        assert len({chunk.id for chunk in chunks}) == 1

        asked |= {"messages": QUESTION, "max_tokens": 99, "thinking": {"type": "adaptive"}}
        _, stream = after_heartbeats(server, lambda: other.messages.stream(**asked))
        message = stream.get_final_message()
        thought, text = message.content
        assert (thought.thinking, text.text, message.usage.input_tokens > 0) == ("hm", "done", True)


def test_a_refusal_after_a_wait_is_one_that_agents_know(router):
    server = router(flags="-c 65536")
    long = "1" * 70000
    chat = {"model": "b", "stream": True, "messages": [{"role": "user", "content": long}]}
    with ThreadPoolExecutor() as pool:
        with busy(server):
            held = pool.submit(server.call, "/v1/chat/completions", chat)
            responses = server.stream("/v1/responses", {"model": "b", "input": long})
            bad = server.stream("/completion", SHORT | {"model": "b", "top_p": 7})
            for _ in range(3):
                next(responses), next(bad)
        status, refusal = held.result()
    assert (status, refusal["error"]["code"]) == (400, "context_length_exceeded")
    assert list(responses)[-1]["response"]["error"]["code"] == "context_length_exceeded"
    assert list(bad)[-1]["error"]["param"] == "top_p"


@pytest.mark.parametrize("stream", [True, False])
def test_an_unread_reply_that_has_finished_holds_no_model(router, stream):
    server = router(flags="--timeout 600")
    body = SHORT | ONE_WORD | {"model": "a", "n_predict": 1000, "n_probs": 100, "stream": stream}
    with unread(server, body) as link:
        link.recv(1, socket.MSG_PEEK)
        server.ok("/completion", SHORT | {"model": "b"})
        answer = whole_answer(link)
    assert (len(answer) > 4 << 20, b'"tokens_predicted":1000' in answer) == (True, True)


def test_a_stream_that_nobody_reads_is_bounded_and_gives_way(router):
    server = router(flags="--timeout 600 -c 65536")
    with unread(server, ENDLESS | {"model": "a", "n_probs": 100, "stream": True}) as link:
        link.recv(1, socket.MSG_PEEK)
        server.ok("/completion", SHORT | {"model": "b"})
        answer = whole_answer(link)
    assert (len(answer) < 32 << 20, b"read too slowly" in answer[-400:]) == (True, True)


@pytest.mark.parametrize("path", ["/completion", "/models/load"])
def test_a_load_that_nobody_waits_for_gives_way(router, tmp_path, path):
    os.mkfifo(tmp_path / "never.gguf")
    server = router(f"lora = {tmp_path}/never.gguf")
    with server.request(path, SHORT | {"model": "b", "stream": True}) as response:
        assert (response.status, states(server)["b"]) == (200, "loading")
    server.ok("/completion", SHORT | {"model": "a"})


@pytest.mark.parametrize("key", ["model", "lora", "mmproj", "cut", "chat-template-file"])
def test_a_broken_preset_unloads_no_model(router, tmp_path, key):
    broken = tmp_path / "broken"
    if key == "cut":
        broken.write_bytes(tiny_model().read_bytes()[:-1000])
    elif key != "model":
        broken.write_text("{% if %}")
    server = router(f"{key.replace('cut', 'model')} = {broken}")
    server.ok("/completion", SHORT | {"model": "a"})
    working = processes(server)
    status, refused = server.call("/completion", SHORT | {"model": "b"})
    assert (status, "did not load" in refused["error"]["message"]) == (500, True)
    assert (states(server)["a"], processes(server)) == ("loaded", working)


def test_a_frozen_model_blocks_neither_another_nor_the_stop(router):
    server = router()
    events = server.stream("/completion", ENDLESS | {"model": "a"})
    next(event for event in events if event["content"])  # a slow load sends heartbeats first
    os.kill(*processes(server), signal.SIGSTOP)
    server.ok("/completion", SHORT | {"model": "b"})
    assert list(events)[-1]["error"]["code"] == 503
    assert "a does not answer, and is killed" in server.log()
    (frozen,) = processes(server)
    os.kill(frozen, signal.SIGSTOP)
    server.process.terminate()
    assert (server.process.wait(90), Path(f"/proc/{frozen}").exists()) == (0, False)


def test_health_recovers_after_a_failed_wake(tmp_path):
    link = tmp_path / "model.gguf"
    link.symlink_to(tiny_model())
    with Server(link, "--sleep-idle-seconds 1") as server:
        wait_until(lambda: not processes(server))
        link.unlink()
        assert (server.call("/completion", SHORT)[0], server.call("/health")[0]) == (500, 503)
        link.symlink_to(tiny_model())
        wait_until(lambda: server.call("/health")[0] == 200)
