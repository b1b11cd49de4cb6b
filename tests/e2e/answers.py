"""Compares a warm answer, which used cached state, with a cold one, which prefilled everything.

An answer is the log-probabilities of the ten likeliest next tokens, from `Server.next_logprobs`.
cache/test_answers.py shows that these comparisons fail when one earlier token is wrong.
"""

import math
import platform

from harness import EXACT_BOUND

# For arithmetic that rounds differently on the two sides: ggml's flash attention sums in f16, and
# a GPU has kernels of its own. This bound catches state from another prompt, but can miss one wrong
# token. Say beside each use why the test cannot have EXACT settings.
ROUGH_BOUND = 0.02
# Reprise's kernels sum in f32, so they keep to the exact bound even with the default settings,
# which are the ones worth testing. They exist only for x86-64.
BOUND = EXACT_BOUND if platform.machine() == "x86_64" else ROUGH_BOUND


def distance(a, b):
    """The widest gap between two answers, or infinity if they list different tokens.

    NaN, which the server sends as null, fails here. `max` would skip it, or a caller that expects a
    large distance would accept it.
    """
    for logprob in (*a.values(), *b.values()):
        assert logprob is not None, "a log-probability is not a number"
        assert math.isfinite(logprob), "a log-probability is not a number"
    shared = a.keys() & b.keys()
    # Near ties for the last places may list two other tokens.
    return max(abs(a[token] - b[token]) for token in shared) if len(shared) >= 8 else math.inf


def cold(server, prompt):
    """The answer with the cache bypassed."""
    top, prefilled = server.next_logprobs(prompt, cache_prompt=False)
    assert prefilled == len(prompt)
    return top


def prefilled_for(server, prompt):
    """Sends a prompt, checks its answer against the cold one, and returns the tokens prefilled."""
    top, prefilled = server.next_logprobs(prompt)
    assert distance(top, cold(server, prompt)) < BOUND, "the warm answer is not the cold one"
    return prefilled
