"""Several replies to one request, and the fields that only llama-server has."""

import pytest

from conversation import noise, words
from harness import ONE_WORD

CHAT = "/v1/chat/completions"
LETTERS = {"grammar": "root ::= [a-z]{99}", "temperature": 5, "max_tokens": 6}


def prefilled_so_far(server):
    return server.ok("/cache/state")["totals"]["read"]


@pytest.mark.parametrize("slots", [1, 4])
@pytest.mark.parametrize("kind", ["hybrid", "window"])
def test_choices_prefill_their_prompt_once_and_equal_single_replies(serve, kind, slots):
    server = serve(kind, f"-c 4096 -np {slots}")
    body = {"prompt": noise(700, 0), "seed": 5} | LETTERS
    reply = server.ok("/v1/completions", body | {"n": 3})
    assert prefilled_so_far(server) <= 700 + 2
    usage = reply["usage"]
    assert (usage["prompt_tokens"], usage["completion_tokens"]) == (700, 18)
    assert [choice["index"] for choice in reply["choices"]] == [0, 1, 2]
    alone = [server.ok("/v1/completions", body | {"seed": 5 + i})["choices"][0] for i in range(3)]
    assert [choice["text"] for choice in reply["choices"]] == [choice["text"] for choice in alone]
    assert len({choice["text"] for choice in alone}) == 3


def test_a_streamed_chat_ends_each_choice_and_counts_all_once(server):
    body = {"messages": [{"role": "user", "content": words(300, 1)}], "n": 2, "seed": 1} | LETTERS
    before = prefilled_so_far(server)
    chunks = list(server.stream(CHAT, body))
    whole = server.ok(CHAT, body | {"max_tokens": 6})
    assert prefilled_so_far(server) - before < whole["usage"]["prompt_tokens"] + 100
    assert len({chunk["id"] for chunk in chunks}) == 1
    assert [chunk["usage"]["completion_tokens"] for chunk in chunks if "usage" in chunk] == [12]
    for choice in whole["choices"]:
        own = [one for c in chunks for one in c["choices"] if one["index"] == choice["index"]]
        text = "".join(one["delta"].get("reasoning_content", "") for one in own)
        assert (text, own[-1]["finish_reason"]) == (
            choice["message"]["reasoning_content"],
            "length",
        )


def test_several_prompts_prefill_what_they_share_once(server):
    shared, before = noise(900, 2), prefilled_so_far(server)
    prompts = [shared + noise(10, seed) for seed in (3, 4, 5)]
    replies = server.ok("/completion", {"prompt": prompts, "n_predict": 1} | ONE_WORD)
    assert [(reply["index"], reply["tokens_evaluated"]) for reply in replies] == [
        (index, 910) for index in range(3)
    ]
    assert prefilled_so_far(server) - before <= 900 + 3 * 10
    assert server.call("/completion", {"prompt": ["a"] * 65, "n": 2})[0] == 400


def test_a_protocol_with_one_reply_refuses_more(server):
    status, refused = server.call("/v1/responses", {"input": "a", "n": 2})
    assert (status, refused["error"]["param"]) == (400, "n")


def test_a_prompt_may_be_an_object(server):
    body = {"prompt": {"prompt_string": "abc"}, "n_predict": 1} | ONE_WORD
    assert server.ok("/completion", body)["prompt"].endswith("abc")


def test_probabilities_after_sampling_are_those_of_the_tokens_that_are_left(server):
    body = {"prompt": "a", "n_predict": 1, "n_probs": 9, "post_sampling_probs": True}
    reply = server.ok("/completion", body | {"top_k": 3, "top_p": 1, "min_p": 0})
    (chosen,) = reply["completion_probabilities"]
    odds = {one["id"]: one["prob"] for one in chosen["top_probs"]}
    assert (len(odds), sum(odds.values())) == (3, pytest.approx(1))
    assert odds[chosen["id"]] == chosen["prob"]


def test_one_token_has_no_speed(server):
    timings = server.ok("/completion", {"prompt": "a", "n_predict": 1} | ONE_WORD)["timings"]
    assert timings["predicted_per_second"] == 0


def test_input_tokens_are_those_of_the_request(server):
    for path, body in (
        (CHAT, {"messages": [{"role": "user", "content": "abc"}], "max_tokens": 1}),
        ("/v1/responses", {"input": "abc", "max_output_tokens": 1}),
    ):
        usage = server.ok(path, body | ONE_WORD)["usage"]
        counted = server.ok(f"{path}/input_tokens", body)["input_tokens"]
        assert counted == usage.get("prompt_tokens", usage.get("input_tokens"))


def test_a_response_streams_its_progress_and_timings(server):
    body = {"input": "abc", "max_output_tokens": 3, "return_progress": True} | ONE_WORD
    events = list(server.stream("/v1/responses", body | {"timings_per_token": True}))
    progress = [event["prompt_progress"] for event in events if "prompt_progress" in event]
    assert progress[0]["total"] == events[-1]["response"]["usage"]["input_tokens"]
    assert [e["timings"]["predicted_n"] for e in events if e["type"].endswith("delta")] == [1, 2, 3]
