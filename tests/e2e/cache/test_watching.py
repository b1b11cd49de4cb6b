"""/metrics, /cache/state and the page's files."""

import re

import pytest

from conversation import noise
from harness import ONE_WORD, Server, tiny_model
from waiting import wait_until

LLAMA_NAMES = """prompt_tokens_total prompt_seconds_total tokens_predicted_total
tokens_predicted_seconds_total n_decode_total n_tokens_max prompt_tokens_seconds
predicted_tokens_seconds requests_processing requests_deferred n_busy_slots_per_decode"""


@pytest.fixture(scope="module")
def forked():
    """A server that has prefilled a prompt and a fork of it, and the fork's prefilled tokens."""
    with Server(tiny_model(), "-c 8192") as server:
        server.next_logprobs(noise(700, 0))
        yield server, server.next_logprobs(noise(700, 0)[:600] + [7] * 50)[1]


def test_metrics_count_what_was_served(forked):
    server, prefilled = forked
    with server.request("/metrics") as response:
        assert response.headers["Content-Type"] == "text/plain; version=0.0.4"
        text = response.read().decode()
    samples = [line.split(" ") for line in text.splitlines() if not line.startswith("#")]
    values = {name: float(value) for name, value in samples}
    assert {f"llamacpp:{name}" for name in LLAMA_NAMES.split()} <= values.keys()
    for name in values:
        assert f"# TYPE {re.sub(r'(_bucket|_sum|_count)?({.*)?$', '', name)} " in text
    assert values == values | {
        "llamacpp:prompt_tokens_total": 700 + prefilled,
        "llamacpp:tokens_predicted_total": 2,
        "llamacpp:n_tokens_max": 701,
        'reprise_requests_total{cause="new"}': 1,
        'reprise_tokens_reused_total{cause="message_changed"}': 650 - prefilled,
        'reprise_tokens_reread_total{cause="message_changed"}': prefilled - 50,
        'reprise_cache_budget_bytes{home="ram"}': 64 << 20,
        'reprise_cache_faults_total{home="ram"}': 0,
        'reprise_first_token_seconds_bucket{le="300"}': 2,
        "reprise_first_token_seconds_count": 2,
    }


def test_the_state_has_the_tree_and_the_latest_requests(forked):
    server, prefilled = forked
    state = server.ok("/cache/state")
    assert (state["context"], list(state["homes"])) == (8192, ["engine", "ram"])
    assert state["homes"]["engine"]["budget"] == 8192 * state["token_bytes"]
    assert {700, 650} <= {node["to"] for node in state["trees"]["memory"]}
    totals = {
        "requests": 2,
        "reused": 650 - prefilled,
        "read": 700 + prefilled,
        "reread": prefilled - 50,
    }
    assert state["totals"] == state["totals"] | totals
    listed = [(r["id"], r["prompt_tokens"], r["cache"]["cause"]) for r in state["requests"]]
    assert listed == [(2, 650, "message_changed"), (1, 700, "new")]


def test_the_page_is_served_under_a_strict_policy(forked):
    with forked[0].request("/") as response:
        assert response.headers["Content-Type"].startswith("text/html")
        assert response.headers["X-Content-Type-Options"] == "nosniff"
        policy = response.headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'self';")
    assert "unsafe" not in policy


def test_no_webui_turns_the_page_off(serve):
    assert serve(flags="--no-webui").call("/")[0] == 404


def test_status_routes_answer_in_the_middle_of_a_batch(serve):
    server = serve("attention", "-c 8192 -b 8192 -ub 8192 -fa off")
    body = {"prompt": noise(8000, 0), "n_predict": 1, "stream": True, "return_progress": True}
    with server.request("/completion", body):
        wait_until(lambda: server.ok("/slots")[0]["is_processing"])
        assert server.ok("/cache/state")["running"] == 1
        assert server.call("/health")[0] == 200
        assert b"llamacpp:n_decode_total 0\n" in server.ok("/metrics")


def test_a_request_is_followed_within_a_batch_and_to_its_end(serve):
    server = serve("attention", "-c 16384 -b 8192 -ub 8192 -fa off")
    server.next_logprobs(noise(2000, 1))  # which gives a speed
    body = {"prompt": noise(8000, 0), "stream": True, "ignore_eos": True} | ONE_WORD

    def active():
        return server.ok("/cache/state")["active"][0]

    with server.request("/completion", body) as response:
        name = response.headers["X-Request-Id"]
        wait_until(lambda: active()["done"] > 0)
        row, slot = active(), server.ok("/slots")[0]
        metrics = server.ok("/metrics").decode()
        assert (row["request_id"], row["stage"], row["prompt_tokens"]) == (name, "prompt", 8000)
        assert row["seconds_left"] > 0 < row["tokens_per_second"]
        assert row["done"] <= slot["n_past"] < 8000
        assert "reprise_active_prompt_tokens 8000\n" in metrics
        assert server.ok("/cache/state?cache_salt=other")["active"] == []
        wait_until(lambda: active()["generated"] > 1)
    wait_until(lambda: f"request {name} to /completion was cut short" in server.log())
    state = server.ok("/cache/state")
    latest = state["requests"][0]
    assert (state["active"], latest["request_id"], latest["ending"]) == ([], name, "stopped")
    wait_until(lambda: f"'{name}'" in str(server.ok("/cache/state")["trees"]["memory"]))
