from concurrent.futures import ThreadPoolExecutor

import pytest

from answers import BOUND, cold, distance
from companions import lora, scales
from conversation import noise, words
from harness import KINDS, ONE_WORD, Server, tiny_model
from waiting import wait_until


@pytest.fixture(scope="module")
def server():
    flags = f"-c 8192 -np 4 --lora {lora('attention')} --lora-scaled {lora('attention', 1)}:0.5"
    with Server(tiny_model("attention"), flags) as running:
        yield running


def prefilled_under(server, prompt, field):
    """The tokens prefilled for a prompt, whose answer must be the cold one at the same scales."""
    top, prefilled = server.next_logprobs(prompt, lora=field)
    assert distance(top, server.next_logprobs(prompt, lora=field, cache_prompt=False)[0]) < BOUND
    return prefilled


@pytest.mark.parametrize("kind", KINDS)
def test_each_scale_has_its_own_cache(serve, kind):
    server, prompt = serve(kind, f"-c 2048 --lora {lora(kind)}"), noise(100, 0)
    fields = [None, scales(0), scales(-2)]
    assert [prefilled_under(server, prompt, field) for field in fields] == [100] * 3
    prompt += noise(5, 1)
    assert [prefilled_under(server, prompt, field) for field in fields] == [5] * 3
    full, off, negative = (server.next_logprobs(prompt, lora=field)[0] for field in fields)
    assert min(distance(full, off), distance(off, negative)) > 0.2
    assert distance(off, cold(serve(kind, "-c 2048"), prompt)) < BOUND


def test_equal_scales_share_a_cache_however_they_are_written(server):
    prompt = noise(100, 2)
    for first, second in [([], scales(1, 0.5)), (scales(2), scales(2.0, -0.0)[::-1])]:
        assert prefilled_under(server, prompt, first) == 100
        assert prefilled_under(server, [*prompt, 7, 8], second) == 2


def test_the_default_scales_can_be_changed(server):
    prompt = noise(100, 3)
    before, _ = server.next_logprobs(prompt)
    listed = server.ok("/lora-adapters")
    assert [(a["id"], a["scale"], a["task_name"]) for a in listed] == [
        (0, 1, "noise-0"),
        (1, 0.5, "noise-1"),
    ]
    assert server.ok("/lora-adapters", [{"id": 1, "scale": 2}]) == {"success": True}
    assert [adapter["scale"] for adapter in server.ok("/lora-adapters")] == [0, 2]
    changed, prefilled = server.next_logprobs(prompt)
    server.ok("/lora-adapters", listed)
    assert prefilled == 100
    assert distance(changed, before) > 0.2
    again, prefilled = server.next_logprobs(prompt, lora=scales(0, 2))
    assert (distance(again, changed) < BOUND, prefilled) == (True, 1)
    again, prefilled = server.next_logprobs(prompt)
    assert (distance(again, before) < BOUND, prefilled) == (True, 1)


def test_requests_at_once_keep_their_own_scales(server):
    def reply(scale):
        body = {"prompt": noise(40, 4), "n_predict": 150, "n_probs": 10, "lora": scales(scale)}
        last = server.ok("/completion", body | ONE_WORD)["completion_probabilities"][-1]
        return {entry["id"]: entry["logprob"] for entry in last["top_logprobs"]}

    chosen = [3, -3, 3, 0]
    with ThreadPoolExecutor() as pool:
        together = list(pool.map(reply, chosen))
    assert max(map(distance, together, map(reply, chosen))) < BOUND


def test_idle_prefill_uses_the_conversations_scales(server):
    def ask(messages, **fields):
        body = {"messages": messages, "lora": scales(-1), "max_tokens": 1} | ONE_WORD | fields
        return server.ok("/v1/chat/completions", body)

    def top(reply):
        entries = reply["choices"][0]["logprobs"]["content"][0]["top_logprobs"]
        return {entry["id"]: entry["logprob"] for entry in entries}

    chat, answer = [{"role": "user", "content": words(100, 5)}], words(200, 6)
    grammar = f'root ::= "hm\\n</think>\\n\\n{answer}"'
    reply = ask(chat, grammar=grammar, max_tokens=2000, logit_bias=[])["choices"][0]["message"]
    chat += [reply, {"role": "user", "content": words(10, 7)}]
    server.next_logprobs(noise(10, 8))  # leaves the engine at other scales
    explained = {"messages": chat, "lora": scales(-1)}
    wait_until(lambda: server.ok("/cache/explain", explained)["read"] < 100)
    warm, fresh = (ask(chat, n_probs=10, cache_prompt=reuse) for reuse in (True, False))
    assert warm["timings"]["prompt_n"] < 100
    assert distance(top(warm), top(fresh)) < BOUND


def test_the_disk_and_slot_files_keep_scales_apart(serve, tmp_path):
    flags = f"-c 2048 --lora {lora('hybrid')} --slot-save-path {tmp_path}"
    disk = f"--cache-disk 100 --cache-dir {tmp_path / 'cache'}"
    prompt, file = noise(600, 9), {"filename": "chat.bin"}
    first = serve(flags=f"{flags} {disk}")
    first.next_logprobs(prompt, lora=scales(2))
    assert first.ok("/slots/0?action=save", file)["n_saved"] == 600
    assert first.stop() == 0
    prompt += noise(5, 10)

    second = serve(flags=f"{flags} {disk}")
    assert prefilled_under(second, prompt, None) == 605
    assert (
        prefilled_under(second, prompt, scales(2)) <= 6
    )  # the disk may resume below the last token

    third = serve(flags=flags)
    status, refused = third.call("/slots/0?action=restore", file)
    assert (status, "adapter scale" in refused["error"]["message"]) == (400, True)
    third.ok("/slots/0?action=restore", file | {"lora": scales(2)})
    assert prefilled_under(third, prompt, scales(2)) == 5
    third.ok("/slots/0?action=erase", {})
    assert prefilled_under(third, prompt, scales(2)) == 605


def test_adapters_may_start_switched_off(serve):
    server = serve("attention", f"-c 512 --lora {lora('attention')} --lora-init-without-apply")
    assert server.ok("/lora-adapters")[0]["scale"] == 0
    plain, prompt = serve("attention", "-c 512"), noise(50, 11)
    assert distance(cold(server, prompt), cold(plain, prompt)) < BOUND
    assert plain.ok("/lora-adapters") == []
    status, refused = plain.call("/completion", {"prompt": prompt, "lora": scales(1)})
    assert (status, "--lora" in refused["error"]["message"]) == (400, True)


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"id": 0}, "body"),
        ([{"id": 2, "scale": 1}], "lora[0].id"),
        ([{"id": 0, "scale": 1}, {"id": 1}], "lora[1].scale"),
        ([{"id": 0, "scale": 1e30}], "lora[0].scale"),
        ([1], "lora[0]"),
    ],
)
def test_a_bad_list_changes_nothing(server, body, param):
    status, refused = server.call("/lora-adapters", body)
    assert (status, refused["error"]["param"]) == (400, param)
    assert [adapter["scale"] for adapter in server.ok("/lora-adapters")] == [1, 0.5]
