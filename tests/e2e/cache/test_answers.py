"""Shows that the comparisons in answers.py, on which the other tests rely, can fail."""

import math

import pytest

from answers import BOUND, distance, prefilled_for
from conversation import noise
from harness import EXACT_BOUND, KINDS, LAYOUTS

ANSWER = {token: -1.0 - token for token in range(10)}


class WithOneWrongToken:
    """Stands for a faulty cache: a warm request resumes from state in which one token differs."""

    def __init__(self, server, position):
        self.server, self.position = server, position

    def next_logprobs(self, prompt, cache_prompt=True):
        sent = list(prompt)
        if cache_prompt:
            sent[self.position] += 1
        return self.server.next_logprobs(sent, cache_prompt=cache_prompt)


def assert_only_the_right_prompt_passes(server, prompt, wrong_positions):
    server.next_logprobs(prompt[:-9])
    assert prefilled_for(server, prompt) <= 10
    for position in wrong_positions:
        with pytest.raises(AssertionError, match="not the cold one"):
            prefilled_for(WithOneWrongToken(server, position), prompt)


needs_the_exact_bound = pytest.mark.skipif(BOUND != EXACT_BOUND, reason="needs Reprise's kernels")


@needs_the_exact_bound
@pytest.mark.parametrize("kind", [*KINDS, "mtp"])
def test_one_wrong_token_fails_in_a_long_prompt(serve, kind):
    """At this length, one wrong token moves an answer by as little as 0.002."""
    assert_only_the_right_prompt_passes(serve(kind, "-c 4096"), noise(1800, 1800), (450, 1770))


@needs_the_exact_bound
@pytest.mark.parametrize("kind", LAYOUTS)
def test_one_wrong_token_fails_on_the_rarer_layouts(serve, kind):
    """The token is inside every sliding window, since some layouts cannot see an earlier one.

    Gemma 4 does not scale its attention scores. With random weights, a token then attends to only a
    few others, and most tokens do not affect the answer at all. The one at 160 does.
    """
    position = 160 if kind == "gemma4" else 340
    assert_only_the_right_prompt_passes(serve(kind, "-c 2048"), noise(400, 0), [position])


@pytest.mark.parametrize("value", [math.nan, None, -math.inf])
@pytest.mark.parametrize("token", [0, 9])
def test_a_value_that_is_no_number_fails_on_either_side(token, value):
    broken = ANSWER | {token: value}
    for pair in ((ANSWER, broken), (broken, ANSWER), (broken, broken)):
        with pytest.raises(AssertionError, match="not a number"):
            distance(*pair)


def test_answers_that_list_other_tokens_are_far_apart():
    shifted = {token + 3: logprob for token, logprob in ANSWER.items()}
    assert (distance(ANSWER, ANSWER), distance(ANSWER, shifted)) == (0, math.inf)
