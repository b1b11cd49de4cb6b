import httpx
import pytest

import convert_smollm
import divergence
import fallback_model
import models
from harness import EXACT, Server

QUESTIONS = {
    "My name is Ada. What is the capital of France?": "Paris",
    "And what is the capital of Italy?": "Rome",
    "What is my name?": "Ada",
}


@pytest.fixture(scope="module")
def model():
    try:
        convert_smollm.download()
    except (OSError, httpx.HTTPError) as error:
        pytest.skip(f"the hub does not give {convert_smollm.REPOSITORY}: {error}")
    return models.smollm()


def ask(server, messages, **fields):
    body = {"messages": messages, "temperature": 0, "max_tokens": 48} | fields
    reply = server.ok("/v1/chat/completions", body)
    usage = reply["usage"]
    cached = usage["prompt_tokens_details"]["cached_tokens"]
    return reply["choices"][0]["message"]["content"], cached, usage["total_tokens"]


def test_a_conversation_is_sensible_and_the_same_warm_and_cold(model):
    with Server(model, f"-c 2048 {EXACT}") as server:
        messages, known = [], 0
        for question, answer in QUESTIONS.items():
            messages.append({"role": "user", "content": question})
            text, cached, total = ask(server, messages)
            assert answer in text
            assert cached >= known - 1  # the state holds all but the last token that was chosen
            messages.append({"role": "assistant", "content": text})
            known = total
            # Another chat takes the engine, so the next turn comes back from RAM.
            ask(server, [{"role": "system", "content": "Be brief."}, *messages[:1]], max_tokens=1)

        for end in range(1, len(messages), 2):
            text, cached, _ = ask(server, messages[:end], cache_prompt=False)
            assert (text, cached) == (messages[end]["content"], 0)


def test_the_fallback_of_make_run_is_quantised_and_warm_on_its_second_turn(model):
    quantised = fallback_model.choose(model.parent, offline=True)
    assert quantised.stat().st_size < model.stat().st_size / 3
    with Server(quantised, "-c 2048") as server:
        first, second, _ = ({"role": "user", "content": question} for question in QUESTIONS)
        text, _, known = ask(server, [first])
        assert "Paris" in text
        text, cached, _ = ask(server, [first, {"role": "assistant", "content": text}, second])
        assert "Rome" in text
        assert cached >= known - 1


def test_the_kernels_stray_from_f32_no_more_than_ggmls(model):
    ratio, error = divergence.ratio(*divergence.divergences(texts=24, flags=""))
    # Another CPU rounds differently, so the bound is tested against chance. A broken kernel gives
    # many times ggml's divergence.
    assert 0 < ratio < min(1.05 + 4 * error, 2)
