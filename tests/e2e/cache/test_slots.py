from concurrent.futures import ThreadPoolExecutor

import pytest

from answers import prefilled_for
from conversation import noise
from harness import KINDS, ONE_WORD


def act(server, action, name="chat.bin", slot=0):
    return server.call(f"/slots/{slot}?action={action}", {"filename": name})


@pytest.fixture
def slots(serve, tmp_path):
    return lambda kind="window", flags="": serve(kind, f"--slot-save-path {tmp_path} {flags}")


@pytest.mark.parametrize("kind", KINDS)
def test_a_restored_conversation_is_as_warm_as_it_was(slots, kind, tmp_path):
    chat, first = noise(1300, 0), slots(kind)
    first.next_logprobs(chat)
    status, saved = act(first, "save")
    assert (status, saved["n_saved"]) == (200, 1300)
    assert saved["n_written"] == (tmp_path / "chat.bin").stat().st_size

    second = slots(kind)
    assert act(second, "restore")[1]["n_restored"] == 1300
    assert second.ok("/slots")[0]["n_past"] == 1300
    assert prefilled_for(second, chat + noise(5, 1)) == 5
    assert prefilled_for(second, chat[:1100] + noise(5, 2)) <= 600


def test_a_slot_names_its_conversation_wherever_that_is(slots):
    server, chat = slots(flags="-np 3"), noise(700, 0)
    body = {"prompt": chat, "n_predict": 1, "id_slot": 2} | ONE_WORD
    assert server.ok("/completion", body)["id_slot"] == 2
    with ThreadPoolExecutor() as pool:
        body = {"prompt": noise(50, 1), "n_predict": 600, "id_slot": 0} | ONE_WORD
        other = pool.submit(server.ok, "/completion", body)
        assert act(server, "save", slot=2)[1]["n_saved"] == 700
        assert other.result()["tokens_predicted"] == 600
    assert [slot["n_past"] for slot in server.ok("/slots")] == [649, 0, 700]

    fresh = slots()
    act(fresh, "restore")
    assert prefilled_for(fresh, chat) == 1


def test_checkpoints_that_only_the_disk_has_are_saved_too(slots, tmp_path):
    chat = noise(2600, 0)
    server = slots(flags=f"--cache-ram 0 --cache-dir {tmp_path}/cache --cache-disk 64")
    server.next_logprobs(chat)
    act(server, "save")
    fresh = slots()
    act(fresh, "restore")
    assert prefilled_for(fresh, chat[:1700]) < 1100


def test_a_save_leaves_out_a_checkpoint_just_past_its_conversation(slots, tmp_path):
    """A slot is held by a request that ends with a dummy token 0."""
    prompt, flags = noise(200, 0), f"--cache-dir {tmp_path}/cache --cache-disk 64"
    first = slots(flags=flags)
    zeros = {"n_predict": 101, "temperature": 0, "logit_bias": [[0, 100]]}
    assert first.ok("/completion", {"prompt": prompt} | zeros)["tokens_predicted"] == 101
    chat = prompt + [0] * 99
    first.stop()
    saver = slots()
    saver.next_logprobs(chat)
    act(saver, "save")
    second = slots(flags=flags)
    act(second, "restore")
    status, saved = act(second, "save", "again.bin")
    assert (status, saved.get("n_saved")) == (200, 299)


def test_erasing_forgets_the_conversation(slots):
    server = slots()
    server.next_logprobs(noise(300, 0))
    assert server.call("/slots/0?action=erase", b"") == (200, {"id_slot": 0, "n_erased": 300})
    assert prefilled_for(server, noise(300, 0)) == 300


@pytest.mark.parametrize("home", ["--cache-ram 64", "--cache-ram 0 --cache-disk 64"])
def test_erasing_goes_by_what_is_shared(slots, tmp_path, home):
    server = slots(flags=f"{home} --cache-dir {tmp_path}/cache")
    chat, other = noise(500, 0), noise(3, 0) + noise(100, 1)
    for prompt in (chat, other, chat[:300]):
        server.next_logprobs(prompt)
    act(server, "erase")
    assert server.next_logprobs(chat)[1] == 1
    act(server, "erase")
    assert server.next_logprobs(other)[1] == 1
    assert prefilled_for(server, chat) >= 497


def test_bad_files_are_refused_and_lose_nothing(slots, tmp_path):
    server, other = slots(), slots("attention")
    for one, name in ((server, "own"), (other, "other")):
        one.next_logprobs(noise(200, 0))
        act(one, "save", name)
    whole = (tmp_path / "own").read_bytes()
    (tmp_path / "short").write_bytes(whole[:-130])
    (tmp_path / "flipped").write_bytes(whole[:5000] + bytes([whole[5000] ^ 1]) + whole[5001:])
    (tmp_path / "text").write_text("hello " * 100)
    server.next_logprobs(noise(200, 1))
    for name, problem in {
        "other": "another model",
        "short": "cut short",
        "flipped": "checksum",
        "text": "not Reprise's",
        "absent": "no such file",
    }.items():
        status, answer = act(server, "restore", name)
        assert (status, answer["error"]["param"]) == (400, "filename")
        assert problem in answer["error"]["message"]
    assert server.ok("/slots")[0]["n_past"] == 200
    assert prefilled_for(server, noise(200, 1)) == 1


def test_names_cannot_leave_the_folder(serve, tmp_path):
    (tmp_path / "slots").mkdir()
    server = serve("attention", f"--slot-save-path {tmp_path}/slots")
    for name in ("../out", f"{tmp_path}/out", "..", "", "a\\b", "a\0b", "c:out", "x" * 300, 5):
        assert act(server, "save", name)[0] == 400
    assert act(server, "save", "résumé 1.bin")[0] == 200
    assert [path.name for path in tmp_path.rglob("*")] == ["slots", "résumé 1.bin"]
    for slot, action in ((1, "save"), ("x", "save"), (0, "copy")):
        assert act(server, action, slot=slot)[0] == 400


def test_actions_need_the_flag(server):
    assert "--slot-save-path" in act(server, "save")[1]["error"]["message"]
