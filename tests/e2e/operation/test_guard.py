"""Keys, scopes, origins and slow clients."""

import http.client
import json
import socket
from contextlib import closing

import anthropic
import openai
import pytest

from clients import QUESTION, anthropic_client, openai_client
from conversation import noise, user, words
from harness import ONE_WORD, Server, tiny_model
from waiting import wait_until

PROMPT = noise(300, 0)
FRIEND = "https://friend.example"


def with_key(server, key):
    return server.sending({"Authorization": f"Bearer {key}"})


@pytest.fixture(scope="module")
def slot_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("slots")


@pytest.fixture(scope="module")
def guarded(slot_folder):
    flags = f"--api-key one,two,three --cors-origins {FRIEND} --allowed-hosts proxy.example"
    with Server(tiny_model(), f"{flags} -c 8192 --slot-save-path '{slot_folder}'") as server:
        yield server


def test_every_route_but_health_and_the_page_needs_a_key(guarded):
    gets = "/props /v1/models /slots /metrics /cache/state /nothing"
    posts = "/completion /v1/chat/completions /v1/responses /tokenize /cache/explain /slots/0"
    calls = [(path, None) for path in gets.split()] + [(path, {}) for path in posts.split()]
    refusal = {"code": 401, "message": "Invalid API Key", "type": "authentication_error"}
    for path, body in calls:
        for caller in (guarded, with_key(guarded, "onetwo")):
            assert caller.call(path, body) == (401, {"error": refusal | {"param": None}})
    assert [guarded.call(path)[0] for path in ("/health", "/v1/health", "/")] == [200] * 3
    assert "onetwo" not in guarded.log()


def test_the_official_clients_send_their_keys(guarded):
    options = {"model": "any", "messages": QUESTION, "max_tokens": 1}
    with openai_client(guarded, "one") as first, anthropic_client(guarded, "one") as second:
        first.chat.completions.create(**options)
        assert second.messages.create(**options).cache["cause"] == "repeated"
        with pytest.raises(openai.AuthenticationError):
            first.with_options(api_key="no").chat.completions.create(**options)
        with pytest.raises(anthropic.AuthenticationError, match="authentication_error"):
            second.with_options(api_key="no").messages.create(**options)


def is_a_stranger(server, salt=""):
    """Whether the server shows no trace of PROMPT, or of any request."""
    state = server.ok(f"/cache/state?cache_salt={salt}")
    fork = {"prompt": [*PROMPT[:200], 7], "cache_salt": salt}
    traces = [
        any(state["trees"].values()),
        server.ok("/cache/explain", fork)["cause"] != "new",
        server.next_logprobs(PROMPT, cache_salt=salt)[1] < len(PROMPT),
    ]
    totals = state["totals"]
    sums = [*totals.pop("seconds").values(), *(v for v in totals.values() if v != "no cache")]
    assert all(traces) or not (any(traces) or state["requests"] or any(sums))
    return not any(traces)


def test_keys_and_salts_share_nothing_in_memory_or_on_the_disk(tmp_path):
    flags = f"--api-key one,two,three --cache-dir '{tmp_path}' --cache-disk 64"
    known = [("one", ""), ("two", ""), ("one", "salt"), ("two", "salt")]
    with Server(tiny_model(), flags) as server:
        assert all(is_a_stranger(with_key(server, key), salt) for key, salt in known)
        assert not any(is_a_stranger(with_key(server, key), salt) for key, salt in known)
    with Server(tiny_model(), flags) as server:
        assert is_a_stranger(with_key(server, "three"))
        assert is_a_stranger(with_key(server, "one"), "two")
        assert not any(is_a_stranger(with_key(server, key), salt) for key, salt in known)
    assert not any(b"three" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())


def test_a_team_may_share_its_cache_but_salts_stay_apart(serve):
    server = serve(flags="--api-key one,two --cache-share-keys")
    assert is_a_stranger(with_key(server, "one"))
    assert not is_a_stranger(with_key(server, "two"))
    assert is_a_stranger(with_key(server, "two"), "salt")
    assert server.call("/props")[0] == 401


def test_a_reply_is_replayed_only_in_its_scope(guarded):
    one, two = with_key(guarded, "one"), with_key(guarded, "two")
    spelled = [token for letter in words(5, 0) for token in one.tokens(letter)]
    grammar = "root ::= " + " ".join(f"<[{t}]>" for t in one.tokens("a\n</think>\n\n") + spelled)
    messages = [user(9, 0)]
    reply = one.ok("/v1/chat/completions", {"messages": messages, "grammar": grammar})
    messages += [reply["choices"][0]["message"], {"role": "tool", "content": "a"}]
    plans = [caller.ok("/cache/explain", {"messages": messages}) for caller in (one, two)]
    own, other = (plan["reused"] + plan["read"] for plan in plans)
    assert own > other


def test_slots_and_their_files_stay_in_their_scope(guarded, slot_folder):
    one, two, file = with_key(guarded, "one"), with_key(guarded, "two"), {"filename": "a.bin"}
    one.next_logprobs(PROMPT)
    assert one.ok("/slots/0?action=save", file)["n_saved"] == len(PROMPT)
    assert [caller.ok("/slots")[0]["n_past"] for caller in (one, two)] == [len(PROMPT), 0]
    assert two.ok("/slots/0?action=erase", {})["n_erased"] == 0
    assert two.call("/slots/0?action=restore", file)[0] == 400
    two.next_logprobs(PROMPT[:100])
    two.ok("/slots/0?action=save", file)
    assert one.ok("/slots/0?action=restore", file)["n_restored"] == len(PROMPT)
    assert len(list(slot_folder.rglob("a.bin"))) == 2


def test_another_keys_request_does_not_empty_a_slot(serve):
    server = serve(flags="--api-key one,100%two")
    one, two = (server.sending({"x-api-key": key}) for key in ("one", "100%two"))
    one.next_logprobs(PROMPT)
    two.next_logprobs(PROMPT[:5])
    assert [caller.ok("/slots")[0]["n_past"] for caller in (one, two)] == [len(PROMPT), 5]


def test_a_key_that_could_never_be_sent_is_refused(refusal):
    assert "%41" in refusal("-m", tiny_model(), "--api-key", "a%42c")


def test_only_its_own_and_the_listed_origins_may_call(guarded):
    def call(**headers):
        with with_key(guarded, "one").sending(headers).request("/tokenize", {}) as response:
            return response.status, response.headers["Access-Control-Allow-Origin"]

    assert call(Origin=guarded.url) == (200, guarded.url)
    assert call(Origin=FRIEND) == (200, FRIEND)
    assert call(Origin="https://proxy.example", Host="proxy.example")[0] == 200
    assert call(Origin="app://obsidian.md") == (200, "app://obsidian.md")
    assert call(Origin="http://localhost:3000", Host="host.docker.internal")[0] == 200
    assert call(Origin="https://stranger.example") == (403, None)
    assert call(Origin="null") == (403, None)
    assert call(Origin="http://stranger.example", Host="stranger.example") == (403, None)


@pytest.mark.parametrize(
    ("header", "value", "advice"),
    [
        ("Origin", "https://a.example:8443", "add --cors-origins https://a.example:8443"),
        ("Host", "b.example", "add --allowed-hosts b.example"),
        ("Origin", "https://a.example; echo", "this Origin is not in --cors-origins"),
        ("Origin", "null", "serve the page from localhost"),
    ],
)
def test_a_refused_site_is_told_the_flag(guarded, header, value, advice):
    assert guarded.sending({header: value}).call("/health")[1]["error"]["message"].endswith(advice)
    assert advice in guarded.log()


@pytest.mark.parametrize(
    ("origin", "status", "allowed"), [(FRIEND, 204, "x-api-key"), ("https://a.example", 403, None)]
)
def test_a_preflight_needs_no_key(guarded, origin, status, allowed):
    with closing(http.client.HTTPConnection("127.0.0.1", guarded.port)) as connection:
        headers = {"Origin": origin, "Access-Control-Request-Headers": "x-api-key"}
        connection.request("OPTIONS", "/v1/messages", headers=headers)
        answer = connection.getresponse()
    assert (answer.status, answer.headers["Access-Control-Allow-Headers"]) == (status, allowed)
    assert ("DELETE" in answer.headers.get("Access-Control-Allow-Methods", "")) == bool(allowed)


def post(server, body, size=None):
    """A connection that has sent `body` as the start of `size` bytes, with a tiny buffer."""
    connection = socket.socket()
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    connection.settimeout(60)
    connection.connect(("127.0.0.1", server.port))
    head = f"POST /completion HTTP/1.1\r\nContent-Length: {size or len(body)}\r\n\r\n"
    connection.sendall((head + body).encode())
    return connection


def test_a_huge_body_is_refused_before_it_is_sent(server):
    with post(server, "{", size=1 << 40) as connection:
        assert connection.recv(12) == b"HTTP/1.1 413"


def test_stalled_clients_hold_up_nobody_and_are_dropped(serve):
    server = serve("attention", "--timeout 1 --threads-http 2")
    flood = {"prompt": "a", "stream": True, "n_probs": 100} | ONE_WORD
    with post(server, "{", size=9) as sender, post(server, json.dumps(flood)) as reader:
        assert reader.recv(12) == b"HTTP/1.1 200"
        server.next_logprobs(PROMPT)  # needs the only sequence
        wait_until(lambda: "cut short" in server.log())
        assert sender.recv(12) == b"HTTP/1.1 408"
