"""A short run of tests/stress/soak.py, and proof that each of its verdicts can be a failure."""

import pytest

import soak
from conversation import user


def test_a_short_soak_passes():
    print(soak.soak(soak.parse(["--clients", "8", "--seconds", "6"])))


def test_one_other_word_far_back_is_a_wrong_answer(serve):
    class Confused(soak.Client):
        def ask(self, protocol, message, fields):
            if "cache_prompt" in fields:
                text = self.chat[1]["content"].split()
                text[1] = text[2]
                self.chat[1] = {"role": "user", "content": " ".join(text)}
            return super().ask(protocol, message, fields)

    client = Confused(serve("hybrid", soak.EXACT), "seed")
    client.chat = [soak.SYSTEM, user(soak.MOST_WORDS, 1)]
    with pytest.raises(soak.Failure, match="wrong answer"):
        client.compare()


def test_a_server_that_reuses_no_chat_fails(monkeypatch):
    ask = soak.Client.ask
    monkeypatch.setattr(
        soak.Client,
        "ask",
        lambda client, protocol, message, fields: ask(
            client, protocol, message, fields | {"cache_prompt": False}
        ),
    )
    with pytest.raises(soak.Failure, match="too few were warm"):
        soak.soak(soak.parse(["--clients", "1", "--seconds", "0"]))


def test_a_hit_across_keys_fails(serve):
    server = serve("hybrid", f"{soak.EXACT} --api-key {','.join(soak.KEYS)} --cache-share-keys")
    client = soak.Client(server, "seed")
    client.go_on()
    with pytest.raises(soak.Failure, match="crossed keys"):
        client.change_key()


def test_memory_may_fill_the_memos_but_not_leak():
    def run(bytes_per_request):
        return [
            soak.Sample(s, 20 * s, min(s, 50) * soak.MIB + 20 * s * bytes_per_request)
            for s in range(1200)
        ]

    assert "is allowed" in soak.judge_memory(run(500))
    with pytest.raises(soak.Failure, match="not flat"):
        soak.judge_memory(run(2500))
