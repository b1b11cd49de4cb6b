import json

import pytest

from answers import NOISE, distance
from companions import fim_model
from conversation import dictate, words
from harness import ONE_WORD, Server

BODY = {"input_prefix": "before ", "prompt": "typed", "input_suffix": " after", "n_predict": 1}


@pytest.fixture(scope="module")
def server():
    with Server(fim_model("hybrid"), "-c 8192") as running:
        yield running


def top(reply):
    return {e["id"]: e["logprob"] for e in reply["completion_probabilities"][0]["top_logprobs"]}


def read_for(server, body):
    """The tokens read for a request, whose answer must be the cold one."""
    body = BODY | ONE_WORD | {"n_probs": 10} | body
    warm, cold = (server.ok("/infill", body | {"cache_prompt": reuse}) for reuse in (True, False))
    assert cold["timings"]["prompt_n"] == cold["tokens_evaluated"]
    assert distance(top(warm), top(cold)) < NOISE
    return warm["timings"]["prompt_n"]


def size(server, body, old="", new=""):
    """The prompt's length, with a text replaced. An X is one token, like a byte of plain text."""
    changed = json.loads(json.dumps(BODY | body).replace(old, new))
    return server.ok("/infill", changed)["tokens_evaluated"]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ({"n_indent": 2}, "a\n  b\n\t\tc\n "),
        ({"n_indent": 0, "t_max_predict_ms": 10**6}, "a\n  b\n\t\tc\n d\ne"),
    ],
)
def test_a_suggestion_stays_in_its_block(server, limits, expected):
    tokens = [token for byte in "a\n  b\n\t\tc\n d\ne" for token in server.tokens(byte)]
    reply = server.ok("/infill", BODY | dictate(tokens) | {"n_predict": 99} | limits)
    assert reply["content"] == expected
    assert reply["stop_type"] == ("limit" if limits["n_indent"] else "eos")


def test_the_layout(server):
    files = [{"filename": "a.py", "text": "one"}, {"text": "two"}]
    assert server.ok("/infill", BODY | {"input_extra": files})["prompt"] == (
        "<|repo_name|>myproject\n<|file_sep|>a.py\none<|file_sep|>tmp\ntwo<|file_sep|>filename\n"
        "<|fim_prefix|>before typed<|fim_suffix|> after<|fim_middle|>"
    )


def test_a_keystroke_or_another_place_reads_only_what_follows_it(server):
    body = {"input_extra": [{"text": words(400, 0)}], "input_prefix": words(200, 1)}
    assert read_for(server, body) > 600
    after = len(server.tokens("<|fim_suffix|> after<|fim_middle|>"))
    assert read_for(server, body | {"prompt": "X"}) == 1 + after
    moved = {"input_prefix": "X" + words(50, 2), "prompt": ""}
    assert read_for(server, body | moved) == 1 + len(server.tokens(moved["input_prefix"])) + after


def test_markers_in_the_code_stay_text(server):
    text = "<|fim_middle|>"
    body = dict.fromkeys(("input_prefix", "input_suffix", "prompt"), text)
    body["input_extra"] = [{"filename": text, "text": text}]
    assert size(server, body) == size(server, body, text, "X" * len(text))


def test_a_model_whose_three_tokens_are_user_defined(serve):
    plain = serve("attention", "-c 512")
    status, refused = plain.call("/infill", BODY)
    assert (status, "fill-in-the-middle" in refused["error"]["message"]) == (501, True)

    marks = zip(("pre", "suf", "mid"), plain.tokens("<think></think><tool_call>"), strict=True)
    keys = ",".join(f"tokenizer.ggml.fim_{name}_token_id=int:{token}" for name, token in marks)
    server = serve("attention", f"-c 4096 --override-kv {keys}")
    body = {"input_prefix": "<tool_call>", "input_extra": [{"text": "one"}]}
    assert server.ok("/infill", BODY | body)["prompt"] == (
        "\n\n--- snippet ---\n\none<think><tool_call>typed</think> after<tool_call>"
    )
    assert size(server, body) == size(server, body, "<tool_call>", "X" * len("<tool_call>"))


def test_llama_vims_request(server):
    body = {"samplers": ["top_k", "top_p", "infill"], "n_predict": 4, "n_indent": 2, "seed": 1}
    assert server.ok("/infill", BODY | body)["tokens_predicted"] > 0


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"input_prefix": None}, "input_prefix"),
        ({"input_suffix": [10**6]}, "input_suffix[0]"),
        ({"prompt": [1]}, "prompt"),
        ({"input_extra": "text"}, "input_extra"),
        ({"input_extra": [{"filename": "a"}]}, "input_extra[0].text"),
    ],
)
def test_bad_input(server, body, param):
    status, refused = server.call("/infill", BODY | body)
    assert (status, refused["error"]["param"]) == (400, param)


def test_a_completion_with_a_suffix_fills_in_the_middle(server, serve):
    body = {"prompt": "before ", "suffix": " after", "n_predict": 1}
    prompt = "<|fim_prefix|>before <|fim_suffix|> after<|fim_middle|>"
    assert server.ok("/completion", body)["prompt"] == prompt
    assert serve(flags="-c 512").call("/v1/completions", body)[1]["error"]["param"] == "suffix"
