import json
from contextlib import closing
from http.client import HTTPConnection

import numpy as np
import pytest

from answers import prefilled_for
from clients import openai_client
from companions import lora, scales
from conversation import noise
from harness import EXACT, EXACT_BOUND, KINDS, ONE_WORD, Server, tiny_model
from waiting import wait_until


@pytest.fixture(scope="module")
def server():
    flags = f"-c 4096 --embeddings --pooling mean --lora {lora('attention')}"
    with Server(tiny_model("attention"), flags) as running:
        yield running


def rows(server, content, **fields):
    return np.array(server.ok("/embeddings", {"content": content} | fields)[0]["embedding"])


def close(a, b, bound=1e-6):
    return np.abs(np.subtract(a, b)).max() < bound


@pytest.mark.parametrize("kind", KINDS)
def test_embedding_leaves_conversations_and_later_inputs_alone(serve, kind):
    # The conversation fills the pool, and has no other tier.
    server = serve(kind, "-c 512 --cache-ram 0 --embeddings --pooling last")
    chat, text = noise(450, 0), noise(30, 1)
    first = rows(server, text)
    server.next_logprobs(chat)
    assert not close(rows(server, chat), first, 0.01)
    assert close(rows(server, text), first)
    assert prefilled_for(server, chat + noise(5, 2)) == 5


def test_dimensions_keeps_the_first_numbers_at_length_one(server):
    whole = rows(server, "a b")[0]
    short = server.ok("/v1/embeddings", {"input": "a b", "dimensions": 8})["data"][0]["embedding"]
    assert close(short, whole[:8] / np.linalg.norm(whole[:8]))
    status, answer = server.call("/v1/embeddings", {"input": "a b", "dimensions": len(whole) + 1})
    assert (status, answer["error"]["param"]) == (400, "dimensions")


def test_pooling_spans_micro_batches(serve):
    tokens, flags = noise(150, 3), f"-c 512 {EXACT} --embeddings --pooling"
    each = rows(serve("attention", f"{flags} none"), tokens)
    assert each.shape == (150, 128)
    assert close(rows(serve("attention", f"{flags} none -ub 64"), tokens), each, EXACT_BOUND)
    for pooling, expected in {"mean": each.mean(0), "cls": each[0], "last": each[-1]}.items():
        server = serve("attention", f"{flags} {pooling} -ub 64")
        assert close(rows(server, tokens, embd_normalize=-1), expected, EXACT_BOUND), pooling


def test_openais_client_takes_both_encodings(server):
    create, texts = openai_client(server).embeddings.create, ["one", "and another é"]
    floats = create(model="any", input=texts, encoding_format="float")
    tokens = [server.tokens(text) for text in texts]
    assert floats.usage.prompt_tokens == sum(map(len, tokens))
    assert [entry.index for entry in floats.data] == [0, 1]
    # Left to itself it asks for base64, which its strict check does not allow for.
    lenient = openai_client(server).with_options(
        _extra_kwargs={"_strict_response_validation": False}
    )
    decoded = lenient.embeddings.create(model="any", input=tokens)
    for one, other, text in zip(floats.data, decoded.data, texts, strict=True):
        assert close(one.embedding, other.embedding)
        assert close(one.embedding, rows(server, text))


@pytest.mark.parametrize(
    ("norm", "order", "size"), [(None, 2, 1), (1, 1, 1), (0, np.inf, 32760), (5000, np.inf, 1)]
)
def test_norms(server, norm, order, size):
    vector = rows(server, "some text", embd_normalize=norm)[0]
    assert np.linalg.norm(vector, order) == pytest.approx(size, rel=1e-3)


def test_adapters_apply(server, serve):
    plain = rows(serve("attention", "-c 512 --embeddings --pooling mean"), "some text")
    assert not close(rows(server, "some text"), plain, 0.01)
    assert close(rows(server, "some text", lora=scales(0)), plain)


def test_the_closing_token_ends_a_text_without_spaces(serve):
    closes = "--override-kv tokenizer.ggml.add_eos_token=bool:true"
    server, text = serve("attention", f"-c 512 {closes}"), "语" * 2000
    tokens = server.ok("/tokenize", {"content": text, "add_special": True})["tokens"]
    assert tokens == server.tokens(text) + server.tokens("<|im_end|>")


def test_a_long_list_holds_up_nobody_and_ends_with_its_client(server):
    short = rows(server, "short")
    with closing(HTTPConnection("127.0.0.1", server.port)) as waiting:
        waiting.request("POST", "/v1/embeddings", json.dumps({"input": [noise(2100, 4)] * 200}))
        body = {"prompt": "hello", "n_predict": 5} | ONE_WORD
        for _ in range(3):
            assert server.ok("/completion", body)["tokens_predicted"] == 5
            assert close(rows(server, "short"), short)
    wait_until(lambda: "the client hung up" in server.log())


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "input: is required"),
        ({"input": []}, "input: is empty"),
        ({"input": ["a", ""]}, "input[1]: is empty"),
        ({"input": [[1], [10**6]]}, "input[1][0]: must be an integer"),
        ({"input": ["a"] * 2049}, "more than 2048 inputs"),
        ({"input": [1] * 4097}, "maximum context length is 4096"),
        ({"input": "a", "encoding_format": "hex"}, "must be float or base64"),
    ],
)
def test_bad_input(server, body, words):
    status, refused = server.call("/v1/embeddings", body)
    assert (status, words in refused["error"]["message"]) == (400, True), refused


@pytest.mark.parametrize(
    ("flags", "status", "flag"), [("", 501, "--embeddings"), ("--embeddings", 400, "--pooling")]
)
def test_the_error_names_the_missing_flag(serve, flags, status, flag):
    got, refused = serve("attention", f"-c 512 {flags}").call("/v1/embeddings", {"input": "a"})
    assert (got, flag in refused["error"]["message"]) == (status, True)
