"""Erased text is gone from every tier, index, note and tombstone."""

import json
import struct
import subprocess
from contextlib import closing, suppress

import pytest

from answers import prefilled_for
from conversation import noise, system, words
from harness import KINDS, ONE_WORD, REPRISE, Server, tiny_model
from shared_store import Fleet, proxy, seaweed
from test_replay import first_step, send_back
from tool_chat import TEMPLATE
from waiting import wait_until

CHAT = "/v1/chat/completions"
SECRET = "is 8675309 do"


def flags_for(folder):
    return f"-c 4096 --cache-dir {folder} --cache-disk 64 --slot-save-path {folder}"


def chat(*texts):
    turns = [{"role": ("user", "assistant")[n % 2], "content": t} for n, t in enumerate(texts)]
    return {"messages": [system(words(300, 0)), *turns], "max_tokens": 4, "seed": 1}


def needle(server):
    return b"".join(struct.pack("<i", token) for token in server.tokens(SECRET))


def files_with(folder, data):
    found = []
    for path in folder.glob("state-v1/*"):
        with suppress(FileNotFoundError):  # a running server renames `incoming`
            found += [path.name] * (data in path.read_bytes())
    return found


def is_quoted(server):
    explained = server.ok("/cache/explain", chat("My code is ? do not tell"))
    return "8675309" in json.dumps([explained, server.ok("/cache/state")])


@pytest.mark.parametrize("kind", KINDS)
def test_all_branches_go_and_what_another_chat_shares_stays(tmp_path, kind):
    opening, other = f"My code {SECRET} not tell", chat("My cat " + words(100, 1))
    with Server(tiny_model(kind), flags_for(tmp_path)) as server:
        for body in (chat(opening), other):
            server.ok(CHAT, body)
    with Server(tiny_model(kind), flags_for(tmp_path)) as server:
        for later in ([], ["Yes", words(60, 2)], ["Yes", words(60, 3)]):
            server.ok(CHAT, chat(opening, *later))
        secret = needle(server)
        assert is_quoted(server)
        assert files_with(tmp_path, secret)
        server.ok("/slots/0?action=erase", {})
        assert not is_quoted(server)
        assert server.ok(CHAT, other)["cache"]["read"] < 24
    assert not files_with(tmp_path, secret)
    with Server(tiny_model(kind), flags_for(tmp_path)) as server:
        assert server.ok(CHAT, other)["cache"]["read"] < 24
        assert "miss" not in server.log()


def test_the_bucket_loses_its_entries_and_remembered_replies(tmp_path):
    with Fleet(tmp_path) as fleet:
        flags = f"--slot-save-path {tmp_path} --chat-template-file '{TEMPLATE}'"
        server = fleet.start(flags=flags)
        first_step(server, 0)
        wait_until(lambda: fleet.objects("c") and "/notes/" in str(seaweed().sizes(fleet.prefix)))
        for later in ([], ["Yes", words(1500, 2)], ["Yes", words(60, 3)]):
            server.ok(CHAT, chat("Hello", *later) | {"cache_salt": "s", "max_tokens": 0})
        server.ok("/slots/0?action=erase", {"cache_salt": "s"})
        server.ok("/slots/0?action=erase", {})
        assert server.stop() == 0
        assert not seaweed().sizes(fleet.prefix)


def test_an_erase_that_the_bucket_fails_can_be_sent_again(tmp_path):
    failing = {"DELETE": "drop"}
    with Fleet(tmp_path) as fleet, proxy(failing.get) as relay:
        assert not fleet.objects()  # which also starts the store
        flags = f"--slot-save-path {tmp_path} --chat-template-file '{TEMPLATE}'"
        server = fleet.start(port=relay.port, flags=flags)
        first_step(server, 0)
        wait_until(lambda: fleet.objects("c") and "/notes/" in str(seaweed().sizes(fleet.prefix)))
        assert server.call("/slots/0?action=erase", {})[0] == 500
        failing.clear()
        assert server.ok("/slots/0?action=erase", {})["n_erased"] > 0
        assert server.stop() == 0
        assert not seaweed().sizes(fleet.prefix)


def test_clearing_reaches_running_servers_and_can_take_one_model(tmp_path):
    def cache(*words):
        command = [REPRISE, "cache", *words, "--cache-dir", tmp_path, "--json"]
        return json.loads(subprocess.check_output(command))

    def models():
        return sorted(tree["model"] for tree in cache("list")["trees"])

    with (
        Server(tiny_model("hybrid"), flags_for(tmp_path)) as cleared,
        Server(tiny_model("attention"), flags_for(tmp_path)) as spared,
    ):
        cleared.ok(CHAT, chat(f"My code {SECRET} not tell"))
        spared.next_logprobs(noise(100, 0))
        secret = needle(cleared)
        wait_until(lambda: models() == ["attention.gguf", "hybrid.gguf"])
        cache("clear", "--model", "hybrid.gguf")
        wait_until(lambda: not is_quoted(cleared))
        assert prefilled_for(spared, noise(100, 0)) == 1
    assert models() == ["attention.gguf"]
    assert not files_with(tmp_path, secret)


def test_clearing_one_model_spares_anothers_remembered_replies(tmp_path):
    flags = f"{flags_for(tmp_path)} --chat-template-file '{TEMPLATE}'"
    steps = {}
    for kind in ("hybrid", "attention"):
        with Server(tiny_model(kind), flags) as server:
            steps[kind] = first_step(server, kind)
    command = [REPRISE, "cache", "clear", "--model", "hybrid.gguf", "--cache-dir", tmp_path]
    subprocess.run(command, check=True)
    for kind, step in steps.items():
        with Server(tiny_model(kind), flags) as server:
            total, _ = send_back(server, step, 1)
            is_replayed = total != len(server.tokens(server.render(**step)))
        assert is_replayed == (kind == "attention")


@pytest.mark.parametrize("disk", [0, 64])
def test_an_erase_takes_only_its_own_remembered_replies(tmp_path, disk):
    flags = f"--cache-disk {disk} --api-key a,b --chat-template-file '{TEMPLATE}'"
    with Server(tiny_model(), f"{flags_for(tmp_path)} {flags}") as server:
        one, other = (server.sending({"Authorization": f"Bearer {key}"}) for key in "ab")
        others, kept, erased = first_step(other, 0), first_step(one, 1), first_step(one, 0)
        one.ok("/slots/0?action=erase", {})
        replayed, prefilled = send_back(other, others, 1)
        assert prefilled < 40
        assert send_back(one, kept, 1)[1] < 40
        assert send_back(one, erased, 1)[0] < replayed  # whose reply has a token for each letter


def test_all_branches_go_after_more_salts_than_requests_are_remembered(tmp_path):
    opening = f"My code {SECRET} not tell"
    with Server(tiny_model("attention"), flags_for(tmp_path) + " --cache-disk 0") as server:
        for later in ([], ["Yes", words(60, 2)], ["Yes", words(60, 3)]):
            server.ok(CHAT, chat(opening, *later))
        for salt in range(1100):
            server.ok("/completion", {"prompt": [400], "n_predict": 1, "cache_salt": str(salt)})
        assert server.ok("/slots/0?action=erase", {})["n_erased"] > 300
        assert server.ok(CHAT, chat(opening))["cache"]["reused"] == 0


@pytest.mark.parametrize("kind", KINDS)
def test_an_erase_waits_for_no_reply(tmp_path, kind):
    body = {"prompt": noise(20, 3), "n_predict": 60000, "cache_salt": "other"} | ONE_WORD
    kept, erased = (noise(200, 0) + noise(100, seed) for seed in (1, 2))
    with Server(tiny_model(kind), flags_for(tmp_path) + " -c 65536") as server:
        for prompt in (kept, erased):
            server.next_logprobs(prompt)
        reply = server.stream("/completion", body)
        next(reply)
        assert server.ok("/slots/0?action=erase", {})["n_erased"] == 300
        wait_until(lambda: server.ok("/cache/state")["running"] == 1)  # the reply goes on
        reply.close()
        assert prefilled_for(server, kept) == 1
        assert prefilled_for(server, erased) >= 100


def test_a_prompt_that_was_hung_up_on_is_erased_without_a_slot_folder(tmp_path):
    flags = f"-c 16384 -ub 32 --cache-dir {tmp_path} --cache-disk 64"
    with Server(tiny_model("attention"), flags) as server:
        body = {"prompt": noise(16000, 0), "id_slot": 0, "return_progress": True} | ONE_WORD
        with closing(server.stream("/completion", body)) as events:
            next(e for e in events if e.get("prompt_progress", {}).get("processed", 0) > 1100)
        wait_until(lambda: not server.ok("/slots")[0]["is_processing"])
        assert server.ok("/slots/0?action=erase", {})["n_erased"] > 1100
        assert server.ok("/cache/explain", body)["reused"] == 0
    assert list(tmp_path.rglob("*.entry")) == []
