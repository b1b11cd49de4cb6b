import json

import pytest

from answers import BOUND, distance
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


def prefilled_for(server, body):
    """The tokens prefilled for a request, whose answer must be the cold one."""
    body = BODY | ONE_WORD | {"n_probs": 10} | body
    warm, cold = (server.ok("/infill", body | {"cache_prompt": reuse}) for reuse in (True, False))
    assert cold["timings"]["prompt_n"] == cold["tokens_evaluated"]
    assert distance(top(warm), top(cold)) < BOUND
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


def test_a_keystroke_or_another_place_prefills_only_what_follows_it(server):
    body = {"input_extra": [{"text": words(400, 0)}], "input_prefix": words(200, 1)}
    assert prefilled_for(server, body) > 600
    after = len(server.tokens("<|fim_suffix|> after<|fim_middle|>"))
    assert prefilled_for(server, body | {"prompt": "X"}) == 1 + after
    moved = {"input_prefix": "X" + words(50, 2), "prompt": ""}
    again = server.tokens("<|file_sep|>filename\n<|fim_prefix|>" + moved["input_prefix"])
    assert prefilled_for(server, body | moved) == len(again) + after


LINES = [words(12, n) + "\n" for n in range(1000, 1900)]
CHUNKS = [{"filename": f"{n}.c", "text": "".join(LINES[400 + 15 * n :][:15])} for n in range(32)]


def at_line(line, height=256, ring=()):
    """As llama.vim sends it."""
    return {
        "input_prefix": "".join(LINES[max(line - height, 0) : line]),
        "input_suffix": "".join(LINES[line + 1 : line + 65]),
        "input_extra": list(ring),
    }


@pytest.mark.parametrize("kind", ["attention", "hybrid"])
def test_an_editors_moving_context_is_mostly_reused(kind):
    def mean(bodies):
        *most, last = bodies
        counts = [editor.ok("/infill", BODY | body)["timings"]["prompt_n"] for body in most]
        return (sum(counts) + prefilled_for(editor, last)) / len(bodies)

    with Server(fim_model(kind), "-c 16384 -b 1024 --cache-reuse 256") as editor:
        editor.ok("/infill", BODY | at_line(300, ring=CHUNKS[:16]))
        moves = mean([at_line(line, ring=CHUNKS[:16]) for line in range(301, 333)])
        turns = mean([at_line(332, ring=CHUNKS[n : n + 16]) for n in range(1, 17)])
        back = mean([at_line(line, ring=CHUNKS[16:]) for line in range(331, 299, -1)])
        short = mean([at_line(line, height=40) for line in range(100, 132)])  # it fits in -b
    print(f"{kind}: {moves} down, {back} up, {turns} for a turn, {short} in a short window")
    assert max(moves, short) < 450
    assert back < (450 if kind == "attention" else 600)  # a hybrid goes back to a checkpoint
    assert turns < 1800


def test_kept_chunks_leave_room_for_the_reply():
    with Server(fim_model("attention"), "-c 3072 -b 512 --cache-reuse 1") as editor:
        for first in range(6):
            body = at_line(300, ring=CHUNKS[first : first + 7])
            assert editor.ok("/infill", BODY | body)["tokens_evaluated"] < 3072 - 500


def test_long_code_is_cut_at_a_line_and_keeps_half_of_its_room(server):
    for line in range(200, 400, 40):
        body = at_line(line)
        prompt = server.ok("/infill", BODY | body)["prompt"]
        shown = prompt.partition("<|fim_prefix|>")[2].partition("typed<|fim_suffix|>")[0]
        assert body["input_prefix"].endswith("\n" + shown)
        assert 768 <= len(server.tokens(shown)) <= 1536


def test_the_top_of_a_file_is_not_cut(server):
    for line in (20, 21, 22, 21):
        body = at_line(line) | {"n_cache_reuse": 1}
        assert body["input_prefix"] in server.ok("/infill", BODY | body)["prompt"]


def test_chunks_that_left_the_ring_stay_for_a_while_in_their_scope(tmp_path):
    def shown(ring, **fields):
        chunks = [{"filename": name, "text": "text"} for name in ring]
        prompt = editor.ok("/infill", BODY | {"input_extra": chunks} | fields)["prompt"]
        return "".join(part[0] for part in prompt.split("<|file_sep|>")[1:-1])

    with Server(fim_model("hybrid"), f"--cache-reuse 1 --slot-save-path {tmp_path}") as editor:
        rings = ["abcd", "bcde", "wxyz", "bcde", "cdef", "defg", "efgh"]
        assert [*map(shown, rings)] == ["abcd", "abcde", "wxyz", "abcde", "abcdef", "defg", "defgh"]
        assert shown("efgh", cache_salt="another") == shown("efgh", n_cache_reuse=0) == "efgh"
        editor.ok("/slots/0?action=erase", {})
        assert [shown("efgh"), shown("fgh")] == ["efgh", "fgh"]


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
