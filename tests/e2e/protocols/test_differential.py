"""Sends the same requests to Reprise and to llama-server, and compares the answers."""

import base64
import re
from contextlib import contextmanager

import numpy as np
import pytest

from companions import PEERS_ROUNDING, fim_model, lora, needs_peer, scales
from conversation import noise, words
from harness import KINDS, LAYOUTS, PEER, ROOT, Server, tiny_model

pytestmark = needs_peer

# The fields that only one server sends, or with another type, by the ends of their paths.
# docs/from-llama-server.md says why.
DELIBERATE = {
    "Reprise": """cache usage logprobs error.param error.code n_past lora[]
        params.grammar params.logit_bias params.stop params.dry_sequence_breakers""",
    "llama-server": """error.code id_task next_token params logit_bias[]
        backend_sampling chat_format generation_prompt grammar_lazy grammar_triggers n_discard
        n_keep post_sampling_probs preserved_tokens reasoning_format reasoning_in_content
        speculative.types stream timings_per_token
        cors_proxy_enabled media_marker ui ui_settings""",
}
# What only llama-server reports, wherever it stands.
UNREPORTED = """adaptive_decay adaptive_target meta.ftype model_ftype modalities.video
    [].n_prompt_tokens [].n_prompt_tokens_cache [].n_prompt_tokens_processed"""

# Random weights write bytes that are not UTF-8, which llama-server holds back or refuses.
GREEDY = {"temperature": 0, "n_predict": 12, "grammar": "root ::= [a-z ]+", "ignore_eos": True}
TEXT = {"prompt": words(40, 0), "return_tokens": True} | GREEDY
CHAT = {"messages": [{"role": "system", "content": "be brief"}, {"role": "user", "content": "hi"}]}
CODE = TEXT | {"input_prefix": words(20, 1), "input_suffix": words(20, 2), "prompt": "typed"}
FILES = {"input_extra": [{"filename": "a.py", "text": words(30, 3)}, {"text": "é"}]}
LONG = {"input_prefix": words(900, 4), "input_suffix": words(900, 5), "n_predict": 1}

# A route, a body, and the fields whose values must be equal too.
CASES = [
    ("/health", None, "*"),
    ("/completion", TEXT, "tokens[] content prompt stop* truncated tokens_* timings.predicted_n"),
    ("/completion", TEXT | {"stop": ["a"]}, "content stop*"),
    ("/completion", TEXT | {"n_probs": 3}, "*.id *ities[].token *.logprob *.bytes[]"),
    ("/completion", TEXT | {"stream": True}, "[].tokens[] [].content [].stop"),
    # Its own prompt: llama-server would give the next request the state of these scales.
    ("/completion", TEXT | {"prompt": "scaled", "lora": scales(-2)}, "tokens[]"),
    ("/v1/completions", TEXT, "choices* object model usage.completion_tokens *usage.prompt_tokens"),
    (
        "/v1/chat/completions",
        CHAT | GREEDY,
        "*.message.* *.finish_reason object model usage.completion_tokens *usage.prompt_tokens",
    ),
    ("/v1/chat/completions", CHAT | GREEDY | {"logprobs": True, "top_logprobs": 2}, "choices*"),
    ("/v1/chat/completions", CHAT | GREEDY | {"stream": True}, "*.delta.* *.finish_reason"),
    (
        "/v1/chat/completions",
        CHAT | GREEDY | {"stream": True, "stream_options": {"include_usage": True}},
        "*.usage.completion_tokens *usage.prompt_tokens",
    ),
    ("/tokenize", {"content": "é <|im_end|>" + words(5, 0)}, "*"),
    ("/tokenize", {"content": "é <|im_end|>", "with_pieces": True, "parse_special": False}, "*"),
    ("/detokenize", {"tokens": noise(20, 0)}, "*"),
    ("/apply-template", CHAT, "*"),
    ("/infill", CODE | FILES, "tokens[] prompt tokens_evaluated"),
    # Reprise cuts long code at other places, which stay put as the cursor moves.
    ("/infill", CODE | LONG | {"input_extra": [{"text": words(900, 6)}]}, "truncated"),
    ("/v1/embeddings", {"input": ["one", noise(30, 1)], "model": "mine"}, "*"),
    ("/v1/embeddings", {"input": "one", "encoding_format": "base64"}, "*"),
    ("/v1/embeddings", {"content": "one", "embd_normalize": 1}, "*"),
    ("/embeddings", {"input": ["one", ["two", 3]], "embd_normalize": 3}, "*"),
    ("/embedding", {"content": noise(30, 1), "embd_normalize": -1}, "*"),
    ("/lora-adapters", scales(0.25), "*"),
    ("/lora-adapters", None, "*"),
    ("/completion", TEXT | {"prompt": "under the new default"}, "tokens[]"),
    ("/embedding", {"content": "under the new default"}, "*"),
    ("/v1/models", None, "object models* data[].id data[].meta.* data[].architecture.*"),
    ("/props", None, "total_slots model_* chat_template *os_token *.n_ctx *.params.top_*"),
    ("/slots", None, "[].id [].n_ctx [].is_processing"),
    ("/nowhere", None, "error.code error.type"),
    ("/completion", {"prompt": noise(1100, 0)}, "error.type error.n_*"),
    ("/v1/chat/completions", {}, "error.code error.type"),
    ("/infill", CODE | {"input_extra": 1}, "error.code error.type"),
    ("/v1/embeddings", {"input": ""}, "error.code error.type"),
    ("/lora-adapters", {}, "error.code error.type"),
]


def leaves(value, path=""):
    """Each scalar with its path, as in `choices[].message.role`."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from leaves(member, f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for item in value:
            yield from leaves(item, f"{path}[]")
    elif isinstance(value, str) and path.endswith("embedding"):
        yield from leaves(np.frombuffer(base64.b64decode(value), "<f4").tolist(), path + "64")
    else:
        yield path, value


def fields(value, path=""):
    """Each path with its type. An empty array or object counts too."""
    found = {(path, "number" if type(value) in (int, float) else type(value).__name__)}
    if isinstance(value, dict):
        found.update(*(fields(v, f"{path}.{k}" if path else k) for k, v in value.items()))
    elif isinstance(value, list):
        found.update(*(fields(item, f"{path}[]") for item in value))
    return found


def matches(path, pattern):
    return re.fullmatch(re.escape(pattern).replace(r"\*", ".*"), path)


def is_unreported(path):
    return any(f".{path}".endswith(f".{end}") for end in UNREPORTED.split())


def values(answer, pattern):
    chosen = [
        (p, value) for p, value in leaves(answer) if matches(p, pattern) and not is_unreported(p)
    ]
    return sorted(chosen, key=lambda leaf: leaf[0])


def ask(server, route, body):
    if isinstance(body, dict) and body.get("stream"):
        return 200, list(server.stream(route, body))
    return server.call(route, body)


@contextmanager
def both(model, flags):
    with Server(model, f"{flags} {PEERS_ROUNDING}") as ours, Server(model, flags, PEER) as theirs:
        yield [ours, theirs]


@pytest.fixture(scope="module")
def answers():
    # On a hybrid, llama-server aborts when it embeds the same text twice.
    flags = f"-c 1024 -b 512 -n 99 -a tiny --embeddings --pooling last --lora {lora('attention')}"
    with both(fim_model("attention"), f"{flags} --spec-type none") as servers:
        return [[ask(server, route, body) for server in servers] for route, body, _ in CASES]


def test_statuses_and_values_are_equal(answers):
    unequal = []
    for (route, body, patterns), (ours, theirs) in zip(CASES, answers, strict=True):
        assert ours[0] == theirs[0], (route, ours, theirs)
        for pattern in patterns.split():
            got, expected = values(ours[1], pattern), values(theirs[1], pattern)
            assert expected, (route, pattern)
            if [value for _, value in got] != pytest.approx([v for _, v in expected], abs=1e-3):
                unequal.append((route, str(body)[-60:], pattern, got[:12], expected[:12]))
    assert not unequal, "\n".join(map(str, unequal))


def lacking(answer, other):
    """The outermost paths of `answer` that `other` lacks, or has with another type."""
    paths = {path for path, _ in fields(answer) - fields(other) if not is_unreported(path)}
    return {p for p in paths if not any(p.startswith((f"{q}.", f"{q}[")) for q in paths)}


@pytest.mark.parametrize("side", DELIBERATE)
def test_fields_differ_only_on_purpose(answers, side):
    pairs = [(a, b) if side == "Reprise" else (b, a) for (_, a), (_, b) in answers]
    found, listed = set().union(*(lacking(*pair) for pair in pairs)), DELIBERATE[side].split()
    covered = {end: {p for p in found if f".{p}".endswith(f".{end}")} for end in listed}
    assert found == set().union(*covered.values())
    assert [end for end in listed if not covered[end]] == []
    manual = (ROOT / "docs/from-llama-server.md").read_text()
    assert [end for end in listed if f"`{end}`" not in manual] == []


@pytest.mark.parametrize("kind", KINDS + LAYOUTS)
def test_greedy_tokens_are_equal_cold_and_warm(kind):
    adapter = f"--lora {lora(kind)}" if kind in KINDS else ""
    with both(tiny_model(kind), f"-c 1024 {adapter}") as servers:
        prompt = noise(100, 0)
        for turn in range(2):
            ours, theirs = (s.ok("/completion", TEXT | {"prompt": prompt}) for s in servers)
            assert ours["tokens"] == theirs["tokens"]
            assert ours["timings"]["prompt_n"] == (6 if turn else 100)
            prompt += ours["tokens"] + noise(5, 1)
