"""Where a request's time went, where its tokens came from, and whose request it was."""

import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from companions import lora, scales
from conversation import noise, system, words
from harness import ONE_WORD, Server, tiny_model
from waiting import wait_until

ENDLESS = {"ignore_eos": True} | ONE_WORD
CHAT = "/v1/chat/completions"
HELLO = [{"role": "user", "content": "Hello"}]
BODIES = {
    "/completion": {"prompt": "Hello"},
    "/v1/completions": {"prompt": "Hello"},
    CHAT: {"messages": HELLO},
    "/v1/responses": {"input": "Hello"},
    "/v1/messages": {"messages": HELLO},
}


@pytest.mark.parametrize("route", BODIES)
def test_every_reply_accounts_for_its_time(server, route, streams):
    body, started = BODIES[route] | {"max_tokens": 8} | ONE_WORD, time.monotonic()
    parts = list(server.stream(route, body)) if streams else [server.ok(route, body)]
    elapsed = time.monotonic() - started
    (cache,) = filter(None, (part.get("response", part).get("cache") for part in parts))
    seconds = cache["seconds"]
    assert list(seconds) == ["waiting", "restoring", "prefill", "decode"]
    assert min(seconds.values()) > 0 < elapsed - sum(seconds.values())
    assert cache["waited_for"] in (None, "rendering", "batch")
    assert cache["saved_against"] == "no cache"
    latest = server.ok("/cache/state")["requests"][0]
    assert latest["cache"]["seconds"] == seconds
    line = (
        rf"request {latest['request_id']} to {route} reached its limit after \S+ s: \d+ prompt "
        r"tokens: \d+ cached.*, \d+ prefilled at \d+ tok/s; 8 generated at \S+ tok/s; "
        r"waited .*, restore \S+ s, prefill \S+ s, decode \S+ s; "
    )
    wait_until(lambda: re.search(line, server.log()))


def is_waiting_for(server, reason):
    return any(one["waiting_for"] == reason for one in server.ok("/cache/state")["active"])


@pytest.mark.parametrize(
    ("reason", "phrase", "flags", "size"),
    [
        ("slot", "a slot", "-np 1", 10),
        ("room", "room", "-np 2", 65000),
        ("adapters", "requests with other adapters", "-np 2", 10),
    ],
)
def test_a_wait_is_named_in_the_reply_and_the_log(serve, reason, phrase, flags, size):
    server = serve("window", f"{flags} --lora {lora('window')}")
    body = {"prompt": noise(size, 1), "n_predict": 1} | ONE_WORD
    body |= {"lora": scales(0.5)} if reason == "adapters" else {}
    first = server.stream("/completion", ENDLESS | {"prompt": noise(600, 0)})
    next(first)
    with server.request("/completion", body | {"stream": True}):
        wait_until(lambda: is_waiting_for(server, reason))
    wait_until(lambda: re.search(rf"in the queue: waited \S+ s for {phrase}\n", server.log()))
    if reason == "room":  # its prefill would take long
        first.close()
        return
    with ThreadPoolExecutor() as pool:
        second = pool.submit(server.ok, "/completion", body)
        wait_until(lambda: is_waiting_for(server, reason))
        seen = time.monotonic()
        server.ok("/cache/state")
        held = time.monotonic() - seen
        first.close()
        cache = second.result()["cache"]
    assert (cache["waited_for"], cache["seconds"]["waiting"] > held) == (reason, True)
    wait_until(lambda: f" s for {phrase}, restore" in server.log())
    stopped = next(r for r in server.ok("/cache/state")["requests"] if r["ending"] == "stopped")
    assert stopped["cache"]["seconds"]["decode"] > held


def test_a_reply_waits_for_the_prefix_that_another_prefills(server):
    body = {"prompt": noise(3000, 5), "n": 2, "n_predict": 1, "cache_salt": "prefix"} | ONE_WORD
    server.ok("/v1/completions", body)
    requests = server.ok("/cache/state?cache_salt=prefix")["requests"]
    (follower,) = (one["cache"] for one in requests if one["cache"]["reused"] > 0)
    assert follower["waited_for"] == "prefix"


def test_tokens_from_the_disk_and_from_other_conversations_are_counted_apart(tmp_path):
    def ask(*texts):
        turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
        body = {"messages": [system(words(300, 0)), *turns], "max_tokens": 1} | ONE_WORD
        cache = server.ok(CHAT, body | {"cache_salt": "apart"})["cache"]
        return cache["reused"], cache["reused_from_disk"], cache["reused_from_other"]

    flags = f"--cache-disk 64 --cache-dir {tmp_path}"
    with Server(tiny_model("attention"), flags) as server:
        assert ask(words(400, 1)) == (0, 0, 0)
        own, *apart = ask(words(400, 1), "Yes", "Go on")
        assert (own > 600, apart) == (True, [0, 0])
    with Server(tiny_model("attention"), flags) as server:
        shared, from_disk, from_other = ask("Another chat")
        assert (shared >= 300, from_disk, from_other) == (True, shared, 0)
        assert ask("Quite a different question") == (shared, 0, shared)
        reused, from_disk, from_other = ask(words(400, 1), "Yes", "Go on", "Yes", "More")
        assert (reused > own, from_disk) == (True, reused - shared)
        totals = server.ok("/cache/state?cache_salt=apart")["totals"]
        sums = {"reused_from_disk": reused, "reused_from_other": shared + from_other}
        assert totals == totals | sums | {"saved_against": "no cache"}
        for name, value in sums.items():
            assert f"\nreprise_tokens_{name}_total {value}\n".encode() in server.ok("/metrics")
        line = f"{shared} cached ({shared} from another conversation)"
        wait_until(lambda: line in server.log())


def test_a_client_is_known_by_a_header_or_by_the_path(server):
    body = {"prompt": noise(20, 7), "n_predict": 1, "cache_prompt": False} | ONE_WORD
    server.sending({"X-Reprise-Client": "a/b"}).ok("/completion", body)
    server.ok("/client/a%2Fb/v1/completions?unused=/x", body)
    server.ok("/client/other/completion", body)
    server.ok("/completion", body)
    state = server.ok("/cache/state?client=a/b")
    assert (state["totals"]["requests"], state["totals"]["read"]) == (2, 40)
    assert [one["route"] for one in state["requests"]] == ["/v1/completions", "/completion"]
    labels = [one["client"] for one in server.ok("/client/any/cache/state")["requests"][:4]]
    assert labels == [None, "other", "a/b", "a/b"]
    for query in ("client=nobody", "client=a/b&cache_salt=other"):
        assert server.ok(f"/cache/state?{query}")["totals"]["requests"] == 0


def test_a_bad_label_is_refused(server):
    assert server.call(f"/client/{'a' * 64}/health")[0] == 200
    for label in ("a" * 65, "a%20b", "a%0Ab", "a%00b", "%C3%A9"):
        status, answer = server.call(f"/client/{label}/completion", {"prompt": "a"})
        assert (status, answer["error"]["param"]) == (400, "X-Reprise-Client")
    assert server.sending({"X-Reprise-Client": "a b"}).call("/props")[0] == 400
    for path in ("/client/a", "/client/a?b/props", "/client/a/client/b/props"):
        assert server.call(path)[0] == 404
