"""Which draft a command line and its files choose, and what becomes of stored state."""

import pytest

import tiny_model as generator
from answers import BOUND, distance
from harness import EXACT, Server, tiny_model
from tiny_drafts import DRAFTS

EXACT_DRAFTS = f"-c 2048 {EXACT} --spec-draft-cost 0.001"
PROMPT = list(range(400, 700))
USES_MTP = "drafting with the model's MTP layer"


def complete(server, prompt=PROMPT, **fields):
    body = {"prompt": prompt, "n_predict": 16, "return_tokens": True, "temperature": 0} | fields
    reply = server.ok("/completion", body)
    timings = reply["timings"]
    drafts = timings.get("draft_n", 0), timings.get("draft_n_accepted", 0)
    return reply["tokens"], drafts, timings["prompt_n"]


@pytest.mark.parametrize(
    ("kind", "draft"),
    [("hybrid", "dflash"), ("attention", "dflash2"), ("gemma4", "assistant"), ("step35", "")],
)
def test_a_restored_conversation_drafts_and_replies_as_before(kind, draft, tmp_path, serve):
    undrafted = serve(kind, f"{EXACT_DRAFTS} --spec-type none")
    flags = f"{EXACT_DRAFTS} --cache-disk 1024 --cache-dir '{tmp_path}'"
    flags += f" -md {tiny_model(draft)}" if draft else ""
    with Server(tiny_model(kind), flags) as server:
        longer = PROMPT + complete(server)[0] + [400]
        complete(server, [401] * 1900, n_predict=1)  # leaves it no room in the engine
        from_ram = complete(server, longer)
    with Server(tiny_model(kind), flags) as server:
        from_disk = complete(server, [*longer[:-1], 402])
        cold = [complete(server, [*longer[:-1], last], cache_prompt=False) for last in (400, 402)]
    assert from_ram == (*cold[0][:2], 2)
    assert from_disk[:2] == cold[1][:2]
    assert from_disk[2] <= 2
    assert from_ram[1][0] > 0
    assert from_ram[0] == complete(undrafted, longer)[0]


@pytest.mark.parametrize(
    ("flags", "is_used"),
    [("", True), ("--spec-type none", False), ("--spec-type ngram-simple", False)],
)
def test_the_mtp_layer_drafts_unless_a_flag_chooses_otherwise(flags, is_used, serve):
    server = serve("mtp", f"{EXACT_DRAFTS} {flags}")
    assert (USES_MTP in server.log()) == is_used
    assert (complete(server, n_predict=3)[1][0] > 0) == is_used


def test_an_mtp_layer_that_was_left_out_of_the_file_is_not_used(tmp_path, monkeypatch, refusal):
    write_whole, trunk = generator.write_gguf, tmp_path / "trunk.gguf"

    def write_trunk(path, metadata, shapes, data):
        heads = ("blk.2", "blk.3", "blk.4")
        write_whole(path, metadata, {k: shapes[k] for k in shapes if not k.startswith(heads)}, data)

    monkeypatch.setattr(generator, "write_gguf", write_trunk)
    generator.write("step35", trunk, kinds=DRAFTS)
    with Server(trunk, EXACT_DRAFTS) as server:
        assert USES_MTP not in server.log()
        assert len(complete(server)[0]) == 16
    assert "has no MTP layer" in refusal("-m", trunk, "--spec-type", "draft-mtp")


@pytest.mark.parametrize("flags", [("--spec-type none", ""), ("", "--spec-type none")])
def test_stored_state_opens_with_the_default_layer_and_without(flags, tmp_path):
    writer, reader = (f"{EXACT_DRAFTS} --slot-save-path '{tmp_path}' {more}" for more in flags)
    disk = f"--cache-disk 1024 --cache-dir '{tmp_path}/cache'"
    with Server(tiny_model("mtp"), f"{writer} {disk}") as server:
        longer = PROMPT + complete(server, id_slot=0)[0] + [400]
        server.ok("/slots/0?action=save", {"filename": "slot.bin"})
        expected, _ = server.next_logprobs(longer)
    for source in (disk, ""):
        with Server(tiny_model("mtp"), f"{reader} {source}") as server:
            if not source:
                server.ok("/slots/0?action=restore", {"filename": "slot.bin"})
            top, prefilled = server.next_logprobs(longer)
            assert prefilled <= 2
            assert distance(top, expected) < BOUND
            assert "miss" not in server.log()
            assert "another version" not in server.log()


@pytest.mark.parametrize("flags", ["--spec-type draft-eagle3", "--spec-type none,draft-dspark", ""])
def test_a_kind_that_reprise_lacks_gives_a_warning_and_lookup(flags, tmp_path, serve):
    eagle = tmp_path / "head.gguf"
    generator.write_gguf(eagle, {"general.architecture": "eagle3"}, {}, lambda *_: b"")
    server = serve("attention", f"{EXACT_DRAFTS} {flags} -md {eagle}")
    assert any(" W " in line and "lookup" in line for line in server.log().splitlines())
    assert complete(server, [400] * 20, logit_bias=[[400, 100]])[1][1] > 0


def test_a_draft_for_another_model_is_refused(refusal):
    for draft in ("dflash", "assistant"):
        message = refusal("-m", tiny_model("window"), "-md", tiny_model(draft))
        assert "another model" in message
