"""Compares warm answers with cold ones."""

import math

NOISE = 0.02  # in log-probability: a warm and a cold read cut their batches differently


def distance(a, b):
    shared = a.keys() & b.keys()
    return max(abs(a[token] - b[token]) for token in shared) if len(shared) >= 8 else math.inf


def cold(server, prompt):
    top, read = server.next_logprobs(prompt, cache_prompt=False)
    assert read == len(prompt)
    return top


def read_for(server, prompt):
    """The tokens read for a prompt, whose answer must be the cold one."""
    top, read = server.next_logprobs(prompt)
    assert distance(top, cold(server, prompt)) < NOISE
    return read
