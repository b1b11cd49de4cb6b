"""BERT's embeddings and ranking, against the same sums in NumPy."""

import math

import numpy as np
import pytest

import models
from bert import TINY_CONFIG, TINY_WORDS, tiny_weights, write
from harness import Server, tiny_model

CLS, SEP = TINY_WORDS.index("[CLS]"), TINY_WORDS.index("[SEP]")
DOCUMENTS = ["red fox", "a lazy dog", "zebra"]


@pytest.fixture(scope="module")
def embedder():
    with Server(models.encoder("embedder"), "-fa off") as running:
        yield running


@pytest.fixture(scope="module")
def ranker():
    with Server(models.encoder("ranker"), "-fa off") as running:
        yield running


def pieces(text):
    marked = ("##" * (at > 0) + letter for word in text.split() for at, letter in enumerate(word))
    return [TINY_WORDS.index(piece) for piece in marked]


def dense(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]


def norm(x):
    return (x - x.mean(-1, keepdims=True)) / x.std(-1, keepdims=True)


def encode(weights, *segments):
    tokens = [token for segment in segments for token in segment]
    types = [number for number, segment in enumerate(segments) for _ in segment]
    rows = {"word": tokens, "position": range(len(tokens)), "token_type": types}
    x = norm(sum(weights[f"embeddings.{n}_embeddings.weight"][list(at)] for n, at in rows.items()))
    layer = "encoder.layer.0."
    query, key, value = (
        dense(weights, f"{layer}attention.self.{part}", x).reshape(-1, 2, 16).swapaxes(0, 1)
        for part in ("query", "key", "value")
    )
    shares = np.exp(query @ key.swapaxes(1, 2) / 4)
    mixed = (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(-1, 32)
    x = norm(x + dense(weights, f"{layer}attention.output.dense", mixed))
    wide = dense(weights, f"{layer}intermediate.dense", x)
    wide *= (1 + np.vectorize(math.erf)(wide / math.sqrt(2))) / 2
    return norm(x + dense(weights, f"{layer}output.dense", wide))


def score(query, document):
    weights = tiny_weights(ranks=True)
    rows = encode(weights, [CLS, *pieces(query), SEP], [*pieces(document), SEP])
    return dense(weights, "classifier", np.tanh(dense(weights, "pooler.dense", rows[0])))[0]


def test_an_encoder_embeds_without_a_flag(embedder):
    data = embedder.ok("/v1/embeddings", {"input": DOCUMENTS})["data"]
    for text, entry in zip(DOCUMENTS, data, strict=True):
        mean = encode(tiny_weights(ranks=False), [CLS, *pieces(text), SEP]).mean(0)
        assert entry["embedding"] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-3)
    parts = {"content": [{"type": "text", "text": text} for text in ("red ", "fox")]}
    assert embedder.ok("/v1/embeddings", {"input": parts})["data"][0] == data[0]
    assert b"llamacpp:prompt_tokens_total 0\n" not in embedder.ok("/metrics")


def test_an_input_may_be_as_long_as_in_training(tmp_path):
    weights, positions = tiny_weights(ranks=False), "embeddings.position_embeddings.weight"
    weights[positions] = np.tile(weights[positions], (40, 1))
    write(TINY_CONFIG | {"max_position_embeddings": 2560}, TINY_WORDS, weights, tmp_path / "m.gguf")
    with Server(tmp_path / "m.gguf", "-t 1 -fa off --cache-disk 0", bare=True) as server:
        for count in (600, 3, 2558):
            (entry,) = server.ok("/v1/embeddings", {"input": "a " * count})["data"]
            mean = encode(weights, [CLS, *pieces("a " * count), SEP]).mean(0)
            assert entry["embedding"] == pytest.approx(mean / np.linalg.norm(mean), abs=1e-3)
        assert server.call("/v1/embeddings", {"input": "a " * 2559})[0] == 400


def test_documents_are_ranked_with_their_own_token_type(ranker):
    answer = ranker.ok("/v1/rerank", {"query": "dog", "documents": DOCUMENTS})
    expected = sorted(((score("dog", text), i) for i, text in enumerate(DOCUMENTS)), reverse=True)
    assert [(one["relevance_score"], one["index"]) for one in answer["results"]] == [
        (pytest.approx(value, abs=3e-3), index) for value, index in expected
    ]
    assert answer["usage"]["prompt_tokens"] == sum(6 + len(pieces(text)) for text in DOCUMENTS)
    body = {"query": "dog", "texts": DOCUMENTS, "top_n": 1, "return_text": True}
    (best,) = ranker.ok("/rerank", body)
    assert (best["index"], best["text"]) == (expected[0][1], DOCUMENTS[expected[0][1]])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"documents": ["a"]}, "query: is required"),
        ({"query": "a", "documents": []}, "documents: must be a list"),
        ({"query": "a", "documents": ["a", 1]}, "documents[1]: must be a string"),
        ({"query": "a", "documents": ["a " * 61]}, "maximum context length is 64"),
    ],
)
def test_bad_documents(ranker, body, words):
    status, refused = ranker.call("/v1/rerank", body)
    assert (status, words in refused["error"]["message"]) == (400, True), refused


def test_each_model_says_what_it_cannot_do(embedder, ranker, refusal):
    assert embedder.call("/v1/rerank", {"query": "a", "documents": ["a"]})[0] == 501
    assert ranker.call("/v1/embeddings", {"input": "a"})[0] == 501
    assert ranker.call("/completion", {"prompt": "a"})[0] == 501
    chat = {"messages": [{"role": "user", "content": "a"}]}
    assert embedder.call("/v1/chat/completions", chat)[0] == 501
    for path in ("/props", "/v1/models", "/metrics", "/slots", "/cache/state", "/lora-adapters"):
        embedder.ok(path)
    assert "no head to rank with" in refusal("-m", tiny_model(), "-c", 512, "--reranking")
