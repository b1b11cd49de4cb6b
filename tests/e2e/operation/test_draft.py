"""Speculative decoding as a user sets it. A reply must be the one that comes without it."""

import pytest

import tiny_model as generator
from harness import EXACT, KINDS, Server, tiny_model

EXACT_DRAFTS = f"-c 2048 {EXACT} --spec-draft-cost 0.02"
PROMPT = list(range(400, 500))
GRAMMAR = 'root ::= (" bama" | " bame")+'
REQUESTS = [
    {"temperature": 0},
    {"temperature": 0.3, "seed": 1},
    {"temperature": 0, "grammar": GRAMMAR},
    {"temperature": 0, "grammar": GRAMMAR, "repeat_penalty": 1.3, "dry_multiplier": 0.8},
]


def complete(server, prompt=PROMPT, **fields):
    body = {"prompt": prompt, "n_predict": 32, "return_tokens": True, "temperature": 0} | fields
    return server.ok("/completion", body)


def drafts(reply):
    return reply["timings"].get("draft_n", 0), reply["timings"].get("draft_n_accepted", 0)


@pytest.fixture(scope="module")
def undrafted():
    with Server(tiny_model("mtp"), f"{EXACT_DRAFTS} --spec-type none") as server:
        return [complete(server, **fields)["tokens"] for fields in REQUESTS]


@pytest.mark.parametrize(
    "flags",
    [
        "--spec-type ngram-simple",
        "-md {model}",
        "--spec-type draft-mtp --spec-draft-n-max 2",
    ],
)
def test_replies_are_those_without_drafts(flags, undrafted, serve):
    server = serve("mtp", f"{EXACT_DRAFTS} {flags.format(model=tiny_model('mtp'))}")
    replies = [complete(server, **fields) for fields in REQUESTS]
    assert [reply["tokens"] for reply in replies] == undrafted
    drafted, accepted = map(sum, zip(*map(drafts, replies), strict=True))
    assert 0 < accepted < drafted


@pytest.mark.parametrize("kind", KINDS)
def test_drafting_is_on_until_it_is_stopped(kind, serve):
    flags = f"-c 2048 {EXACT}"
    sampled = {"grammar": GRAMMAR, "temperature": 1, "seed": 1, "ignore_eos": True}
    drafted, plain = (
        complete(serve(kind, f"{flags} {more}"), **sampled) for more in ("", "--spec-type none")
    )
    assert drafted["tokens"] == plain["tokens"]
    assert drafts(drafted)[0] > 0
    assert drafts(plain) == (0, 0)


def test_a_conversation_from_the_disk_keeps_its_acceptance(tmp_path):
    flags = f"{EXACT_DRAFTS} --spec-type draft-mtp --cache-disk 1024 --cache-dir '{tmp_path}'"
    with Server(tiny_model("mtp"), flags) as server:
        first = complete(server)
    with Server(tiny_model("mtp"), flags) as server:
        complete(server, [400], n_predict=1)
        longer = PROMPT + first["tokens"] + [400]
        warm = complete(server, longer)
        cold = complete(server, longer, cache_prompt=False)
    assert (warm["timings"]["prompt_n"], cold["timings"]["prompt_n"]) == (2, len(longer))
    assert (warm["tokens"], drafts(warm)) == (cold["tokens"], drafts(cold))
    assert drafts(warm)[1] > 0


@pytest.mark.parametrize(
    ("limits", "expected"),
    [
        ("--spec-draft-n-max 1", 15),
        ("--spec-draft-n-max 0", 0),
        ("--spec-draft-p-min 1", 0),
        ("--spec-draft-n-min 14 --spec-draft-n-max 14 --spec-draft-p-min 0.5", 0),
    ],
)
def test_the_limits_of_a_draft_hold(limits, expected, serve):
    server = serve("attention", f"{EXACT_DRAFTS} -md {tiny_model('attention')} {limits}")
    assert drafts(complete(server, n_predict=31))[1] == expected  # lookup never hits in noise


def test_a_draft_model_with_another_vocabulary_is_refused(tmp_path, refusal):
    model = tiny_model("attention")
    one_letter = (1).to_bytes(8, "little")
    in_order, swapped = (one_letter + a + one_letter + b for a, b in ((b"x", b"y"), (b"y", b"x")))
    (tmp_path / "other.gguf").write_bytes(model.read_bytes().replace(in_order, swapped, 1))
    message = refusal("-m", model, "-c", 256, "-md", tmp_path / "other.gguf")
    assert "needs the same vocabulary" in message


def test_mtp_is_refused_for_a_model_without_the_layer(refusal):
    assert "has no MTP layer" in refusal("-m", tiny_model(), "-c", 256, "--spec-type", "draft-mtp")


def test_the_mtp_layer_may_have_a_file_of_its_own(tmp_path, monkeypatch, serve, refusal, undrafted):
    write_whole, head = generator.write_gguf, tmp_path / "head.gguf"

    def write_head(path, metadata, shapes, data):
        tensors = {name: data(name, shape) for name, shape in shapes.items()}
        kept = {name: shapes[name] for name in shapes if not name.startswith(("blk.0", "blk.1"))}
        write_whole(path, metadata, kept, lambda name, _: tensors[name])

    monkeypatch.setattr(generator, "write_gguf", write_head)
    generator.write("mtp", head)
    reply = complete(serve("mtp", f"{EXACT_DRAFTS} --spec-type draft-mtp -md {head} -devd none"))
    assert reply["tokens"] == undrafted[0]
    assert drafts(reply)[1] > 0
    assert "only an MTP layer" in refusal("-m", head, "-c", 256)
