"""Reprise's own CPU kernels, as a user of the server meets them."""

import re
import subprocess

import pytest

from answers import BOUND, distance
from conversation import noise
from harness import EXACT, KINDS, REPRISE, Server, tiny_model


def kernels_in_use(server):
    return re.search(r"CPU kernels: (.*)", server.log())[1]


@pytest.mark.parametrize("kind", KINDS)
def test_state_stored_with_ggmls_kernels_resumes_on_reprises(kind, tmp_path):
    flags = f"--cache-dir '{tmp_path}' --cache-disk 64 -t 2 {EXACT}"
    stored = noise(700, 1)
    longer = stored + noise(9, 2)
    with Server(tiny_model(kind), f"{flags} --kernels off") as server:
        assert kernels_in_use(server) == "ggml's"
        server.next_logprobs(stored)
    with Server(tiny_model(kind), flags) as server:
        if kernels_in_use(server) == "ggml's":
            pytest.skip("Reprise has no kernels for this CPU")
        warm, prefilled = server.next_logprobs(longer)
        assert prefilled == (9 if kind == "attention" else 10)  # a checkpoint is one token back
    with Server(tiny_model(kind), f"--kernels off {EXACT}") as server:
        assert distance(warm, server.next_logprobs(longer)[0]) < BOUND


def test_replies_repeat_bit_for_bit():
    body = {"prompt": noise(600, 1), "n_predict": 8, "n_probs": 5, "temperature": 0}
    replies = []
    for _ in range(2):
        with Server(tiny_model(), "-t 2 --spec-type none") as server:
            replies.append(server.ok("/completion", body)["completion_probabilities"])
    assert replies[0] == replies[1]


def test_an_unknown_choice_is_refused_with_the_known_ones():
    command = [REPRISE, "-m", tiny_model(), "--kernels", "neon"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0
    assert "--kernels" in result.stderr
    assert "avx2" in result.stderr
