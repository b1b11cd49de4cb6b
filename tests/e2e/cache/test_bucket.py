"""--cache-url, against a real store that checks signatures."""

import itertools
import os
import subprocess
import time

import pytest

from answers import BOUND, cold, distance, prefilled_for
from conversation import noise, system, user, words
from harness import KINDS, ONE_WORD, REPRISE, tiny_model
from seaweed import BUCKET, environment
from shared_store import Fleet, metric, proxy, seaweed
from test_replay import first_step, send_back
from tool_chat import TEMPLATE
from waiting import wait_until


@pytest.fixture
def fleet(tmp_path):
    with Fleet(tmp_path) as servers:
        yield servers


def converse(server, prompt, **fields):
    """The prompt and its reply. The server has sent all to the bucket when this returns."""
    body = {"prompt": prompt, "n_predict": 30, "return_tokens": True} | ONE_WORD | fields
    chat = prompt + server.ok("/completion", body)["tokens"]
    assert server.stop() == 0
    assert "cache miss" not in server.log()
    return chat


def faults(server):
    return metric(server, "faults_total")


@pytest.mark.parametrize("kind", KINDS)
def test_a_conversation_goes_on_at_another_server_and_comes_back(fleet, kind):
    chat = converse(fleet.start(kind), noise(1200, 0)) + noise(10, 1)
    kv = sum(fleet.objects("s").values())
    second = fleet.start(kind)
    assert prefilled_for(second, chat) == 11, second.log()
    assert "from the bucket" in second.log()
    assert faults(second) == 0
    chat = converse(second, chat + noise(570, 2)) + noise(10, 3)
    assert sum(fleet.objects("s").values()) < 1.6 * kv  # only the 610 new tokens were sent

    first = fleet.start(kind, f"--cache-dir {fleet.folder}/1")
    assert prefilled_for(first, chat) == 11
    alone = fleet.start(kind, f"--cache-dir {fleet.folder}/2 --cache-url s3://cache/empty-{kind}")
    assert prefilled_for(alone, chat) == 11  # what it fetched is on its disk


@pytest.mark.parametrize("kind", ["hybrid", "attention"])
def test_a_system_prompt_is_prefilled_once_for_all(fleet, kind):
    def prefilled(seed):
        server = fleet.start(kind)
        body = {"messages": [system(words(700, 0)), user(100, seed)], "max_tokens": 1}
        count = server.ok("/v1/chat/completions", body)["timings"]["prompt_n"]
        assert server.stop() == 0
        return count, sum(fleet.objects("s").values())

    (first, kv), (second, both) = prefilled(1), prefilled(2)
    assert first > 800
    assert second < 130
    assert both < 1.2 * kv


def test_scopes_hold(fleet):
    chat = converse(fleet.start(), noise(300, 0), cache_salt="ours")
    server = fleet.start()
    prefills = [server.next_logprobs(chat, cache_salt=salt)[1] for salt in ("", "theirs", "ours")]
    assert prefills == [330, 330, 1]


def test_what_has_expired_is_a_miss_and_only_that_is_written_again(fleet):
    chat = converse(fleet.start(), noise(2100, 0))
    before = fleet.objects()
    head = next(iter(fleet.objects("s")))
    for folder, prefilled in ((1, 1), (2, len(chat))):
        seaweed().call("DELETE", head)
        with proxy() as relay:
            server = fleet.start(flags=f"--cache-dir {fleet.folder}/{folder}", port=relay.port)
            assert server.next_logprobs(chat)[1] == prefilled
            assert server.stop() == 0
        spans = [path for verb, path, _ in relay.requests if verb == "PUT" and "-s0" in path]
        assert len([path for path in spans if f"-s{len(chat):08x}" not in path]) == 1
        assert before.items() <= fleet.objects().items()
    assert prefilled_for(fleet.start(), chat) == 1


@pytest.mark.parametrize(
    ("kinds", "damage"),
    [
        ("s", lambda data: data[:200] + bytes([data[200] ^ 1]) + data[201:]),
        ("s", lambda data: data[:-1] + bytes([data[-1] ^ 1])),
        ("cl", lambda data: data[:-1]),
        ("cl", lambda data: b""),
    ],
    ids=["token", "payload", "short", "empty"],
)
def test_a_damaged_object_is_a_counted_miss_and_is_replaced(fleet, kinds, damage):
    chat = converse(fleet.start(), noise(300, 0))
    damaged = {key: damage(seaweed().call("GET", key)[1]) for key in fleet.objects(kinds)}
    for key, data in damaged.items():
        seaweed().call("PUT", key, data)
    server = fleet.start()
    assert prefilled_for(server, chat) >= 300
    assert faults(server) >= 1
    assert server.stop() == 0
    assert any(seaweed().call("GET", key)[1] != data for key, data in damaged.items())


@pytest.mark.parametrize(
    ("verb", "fault", "said"),
    [
        ("LIST", "hang", "too slow"),
        ("LIST", "portal", "not a listing"),
        ("GET", "trickle", "too slow"),
        ("GET", "busy", "503 SlowDown"),
        ("GET", "drop", "returned nothing"),
    ],
)
def test_a_failing_store_is_a_counted_miss_and_loses_nothing(fleet, verb, fault, said):
    chat = converse(fleet.start(), noise(80, 0))
    before = fleet.objects()
    with proxy(lambda asked: fault if asked == verb else None) as relay:
        server = fleet.start(port=relay.port)
        assert prefilled_for(server, chat) == len(chat)
        assert faults(server) >= 1
        assert said in server.log()
    assert before.items() <= fleet.objects().items()
    assert "DELETE" not in [verb for verb, *_ in relay.requests]


def test_a_store_that_is_slower_than_prefill_is_soon_not_asked(fleet):
    first, chats = fleet.start(), [noise(600, seed) for seed in range(3)]
    for chat in chats:
        first.next_logprobs(chat)
    assert first.stop() == 0
    with proxy(lambda verb: "trickle" if verb == "GET" else None) as relay:
        server, downloads = fleet.start(port=relay.port), []
        for chat, pause in zip(chats, (1.1, 2.1, 0), strict=True):
            assert prefilled_for(server, [*chat, 400]) == 601
            downloads.append(sum(verb == "GET" for verb, *_ in relay.requests))
            time.sleep(pause)  # or it would still be left alone for its missed deadline
        assert "too slow" in server.log()
        assert faults(server) == 2
    assert 0 < downloads[0] < downloads[1] == downloads[2]


def test_a_long_chat_whose_every_turn_forks_goes_on_elsewhere(fleet):
    first, chat = fleet.start("attention"), []
    for turn in range(80):
        chat += noise(8, turn)
        first.next_logprobs(chat + noise(3, ("dropped", turn)))
    assert first.stop() == 0
    assert prefilled_for(fleet.start("attention"), [*chat, 400]) == 1


def test_one_failed_request_is_tried_again(fleet):
    chat = converse(fleet.start(), noise(300, 0))
    first = iter(["busy"])
    with proxy(lambda verb: next(first, None) if verb == "GET" else None) as relay:
        assert prefilled_for(fleet.start(port=relay.port), chat) == 1


def test_a_store_that_is_down_is_left_alone_and_then_gets_what_it_missed(fleet):
    with proxy(lambda verb: "drop") as relay:
        server = fleet.start(port=relay.port)
        for seed in range(30):
            assert server.next_logprobs(noise(70, seed))[1] == 70
        assert faults(server) >= 30
        assert len(relay.requests) < 30
        relay.released.set()
        wait_until(lambda: len(fleet.objects("s")) >= 30)
        assert metric(server, "written_bytes_total") > 0


def test_a_warm_request_and_the_disk_do_not_wait_for_the_store(fleet):
    chat = converse(fleet.start(), noise(1200, 0)) + noise(300, 1)
    with proxy(lambda verb: "hang") as relay:
        server = fleet.start(flags=f"--cache-dir {fleet.folder}/1", port=relay.port)
        files = len(list(fleet.folder.rglob("*.entry")))
        assert server.next_logprobs(chat)[1] == 301
        assert faults(server) == 0  # a look-up would have timed out
        wait_until(lambda: len(list(fleet.folder.rglob("*.entry"))) >= files + 2)


def test_a_lookup_is_a_few_listings_among_many_conversations(fleet):
    server, chat = fleet.start("attention"), noise(200, 0)
    server.next_logprobs(chat)
    for turn in range(20):
        chat += noise(20, turn)
        server.next_logprobs(chat)
    expected = cold(server, [*chat, 400])
    assert server.stop() == 0
    key = list(fleet.objects())[1]
    for other in range(300):  # these leave the path with their first token after the 200
        seaweed().call("PUT", f"{key[:-51]}{other:08x}{key[-43:]}", b"")

    with proxy() as relay:
        top, prefilled = fleet.start("attention", port=relay.port).next_logprobs([*chat, 400])
    assert prefilled == 1
    assert distance(top, expected) < BOUND
    verbs = [verb for verb, *_ in relay.requests]
    assert 1 < len(list(itertools.takewhile("LIST".__eq__, verbs))) <= 1 + 3 * 15


def test_a_wrong_secret_is_named_and_a_session_token_is_signed(fleet):
    with proxy() as relay:
        server = fleet.start(port=relay.port, AWS_SECRET_ACCESS_KEY="wrong")
        assert prefilled_for(server, noise(100, 0)) == 100
        assert "403 SignatureDoesNotMatch" in server.log()
        fleet.start(port=relay.port, AWS_SESSION_TOKEN="to/ken==").next_logprobs(noise(100, 0))
    headers = next(h for *_, h in relay.requests if h["x-amz-security-token"] == "to/ken==")
    assert "x-amz-content-sha256;x-amz-date;x-amz-security-token" in headers["Authorization"]
    assert "/eu-west-3/s3/aws4_request" in headers["Authorization"]


@pytest.mark.parametrize(
    ("flags", "variables", "said"),
    [
        ("--cache-url s3://cache --cache-disk 0", {}, "--cache-disk 0"),
        ("--cache-url cache/prefix", {}, "s3://BUCKET"),
        ("--cache-url s3://cache", {"AWS_SECRET_ACCESS_KEY": ""}, "AWS_SECRET_ACCESS_KEY"),
    ],
)
def test_settings_that_cannot_work_are_refused(refusal, monkeypatch, flags, variables, said):
    for name, value in (environment(seaweed().port) | variables).items():
        monkeypatch.setenv(name, value)
    assert said in refusal("-m", tiny_model(), *flags.split())


def test_remembered_replies_cross_servers_and_are_asked_for_once(fleet):
    flags = f"--chat-template-file '{TEMPLATE}'"
    first = fleet.start(flags=flags)
    body = first_step(first, 0)
    assert first.stop() == 0
    with proxy() as relay:
        second = fleet.start(flags=flags, port=relay.port)
        total, prefilled = send_back(second, body, 1)
        assert prefilled < 40 < total
        body["messages"] += [{"role": "assistant", "content": "not what it wrote"}, user(5, 1)]
        send_back(second, body, 1)
    assert sum(verb == "GET" and "/notes/" in path for verb, path, _ in relay.requests) == 1


def test_replies_are_asked_for_again_after_a_failure(fleet):
    flags = f"--chat-template-file '{TEMPLATE}'"
    first = fleet.start(flags=flags)
    body = first_step(first, 0)
    assert first.stop() == 0
    with proxy(lambda verb: "busy") as relay:
        second = fleet.start(flags=flags, port=relay.port)

        def notes_asked():
            second.ok("/v1/chat/completions", body | {"max_tokens": 1})
            return sum(verb == "GET" and "/notes/" in path for verb, path, _ in relay.requests)

        wait_until(lambda: notes_asked() > 0)
        before = notes_asked()
        relay.released.set()
        wait_until(lambda: notes_asked() > before)


def test_a_benchmark_leaves_nothing_in_the_bucket(fleet):
    url = f"s3://{BUCKET}/{fleet.prefix}"
    flags = ["-c", "4k", "-t", "1", "--cache-dir", fleet.folder, "--cache-url", url]
    command = [REPRISE, "bench", tiny_model(), "--seconds", "4", *flags]
    variables = os.environ | environment(seaweed().port)
    result = subprocess.run(command, env=variables, capture_output=True, text=True, check=True)
    assert "erasing failed" not in result.stderr
    assert fleet.objects() == {}
