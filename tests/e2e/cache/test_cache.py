"""Each test asserts the answer and the reuse: a broken cache can pass either alone."""

import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from answers import BOUND, cold, distance, prefilled_for
from conversation import noise, system, tool, user, words
from harness import KINDS, ONE_WORD
from scored_chat import ScoredChat

pytestmark = pytest.mark.parametrize("kind", KINDS)


def test_forks_give_the_cold_answer(serve, kind):
    rng, prompts = random.Random(1), [noise(1800, 0)]
    for n in range(4):
        parent = rng.choice(prompts)
        fork = rng.randrange(len(parent) * 3 // 4, len(parent))
        prompts.append(parent[:fork] + noise(30, n + 1))
    server = serve(kind)
    answers = [server.next_logprobs(prompt) for prompt in prompts]
    for prompt, (top, _) in zip(prompts, answers, strict=True):
        assert distance(top, cold(server, prompt)) < BOUND
    assert sum(prefilled for _, prefilled in answers[1:]) < sum(map(len, prompts[1:])) / 2

    other_history = noise(1760, "other") + prompts[0][-40:]
    assert distance(answers[0][0], cold(server, other_history)) > BOUND


def test_concurrent_requests_prefill_their_common_prefix_once(serve, kind):
    prompts = [noise(1100, "common") + noise(20 + 7 * n, n) for n in range(5)]
    server = serve(kind, "-np 3")
    with ThreadPoolExecutor(len(prompts)) as pool:
        answers = list(pool.map(server.next_logprobs, prompts))
    for prompt, (top, _) in zip(prompts, answers, strict=True):
        assert distance(top, cold(server, prompt)) < BOUND
    assert sum(prefilled for _, prefilled in answers) < 2 * 1100


def test_a_chat_is_warm_after_another_took_its_place(serve, kind):
    server = serve(kind)
    client = ScoredChat(server)
    messages = [system(words(600, 0)), user(40, 0)]
    messages += [client.chat(messages), tool(50, 0)]
    client.chat([system(words(300, "title")), user(20, 1)])
    messages += [client.chat(messages), user(20, 2)]
    assert client.turns[-1].wasted <= 1
    # The template now drops the reasoning, so the prompt forks after the first user message.
    assert prefilled_for(server, server.tokens(server.render(messages))) < 200


def test_the_work_of_a_client_that_hung_up_is_kept(serve, kind):
    server, prompt = serve(kind), noise(1000, 0)
    with closing(server.stream("/completion", {"prompt": prompt} | ONE_WORD)) as endless:
        next(endless)
    server.next_logprobs(noise(50, 1))
    assert prefilled_for(server, prompt) < 10


def test_one_request_may_use_the_whole_context_without_a_cache(serve, kind):
    server, prompt = serve(kind, "-c 2048 -np 2 --cache-ram 0"), noise(1500, 0)
    server.next_logprobs(prompt)
    assert prefilled_for(server, prompt + noise(100, 1)) == 100
