"""How far SmolLM2-135M in Q8_0 strays from its f32 weights, on Reprise's kernels and on ggml's.

The f32 model, on ggml's kernels and with an f32 KV cache, continues pieces of the licence. The
quantised model is made to generate the same tokens, and the likeliest tokens at each position give
a KL divergence. No two texts start with the same token, because the rounding of the first tokens
affects all later ones, and the texts must be independent samples.
"""

import argparse
import math
import statistics

from conversation import dictate_undrafted
from harness import EXACT, ROOT, Json, Server
from models import smollm, smollm_q8_0

TOP = {"n_probs": 100}
PROMPT_TOKENS = 16
REPLY_TOKENS = 16


def distributions(answer: Json) -> list[dict[int, float]]:
    """The log-probabilities of the likeliest tokens, at each position of a reply."""
    positions = answer["completion_probabilities"]
    return [{top["id"]: top["logprob"] for top in one["top_logprobs"]} for one in positions]


def divergence(exact: dict[int, float], rough: dict[int, float]) -> float:
    """The KL divergence over the tokens that both sides list, with all others counted as one."""
    pairs = [(math.exp(exact[token]), math.exp(rough[token])) for token in exact.keys() & rough]
    rests = [max(1 - sum(side), 1e-6) for side in zip(*pairs, strict=True)]
    return math.fsum(p * math.log(p / q) for p, q in [*pairs, rests])


def divergences(texts: int, flags: str) -> list[list[float]]:
    """Each text's mean divergence: one list for Reprise's kernels, and one for ggml's."""
    flags = f"-c 2048 --spec-type none {flags}"
    cases = []
    exactly = f"{flags} --kernels off {EXACT}"
    with Server(smollm(), exactly) as server:
        licence = server.tokens((ROOT / "LICENSE").read_text())
        starts = {token: at for at, token in enumerate(licence[:-PROMPT_TOKENS])}
        for at in list(starts.values())[:texts]:
            prompt = licence[at : at + PROMPT_TOKENS]
            body = {"prompt": prompt, "n_predict": REPLY_TOKENS, "seed": at, "ignore_eos": True}
            answer = server.ok("/completion", body | TOP | {"return_tokens": True})
            cases.append(
                ({"prompt": prompt} | dictate_undrafted(answer["tokens"]), distributions(answer))
            )

    def mean(server: Server, body: Json, exact: list[dict[int, float]]) -> float:
        rough = distributions(server.ok("/completion", body | TOP))
        return statistics.mean(divergence(*pair) for pair in zip(exact, rough, strict=True))

    sides = []
    for choice in ("auto", "off"):
        with Server(smollm_q8_0(), f"{flags} --kernels {choice}") as server:
            sides.append([mean(server, *case) for case in cases])
    return sides


def ratio(ours: list[float], theirs: list[float]) -> tuple[float, float]:
    """The ratio of the two means, and its standard error for paired samples."""
    value = sum(ours) / sum(theirs)
    residues = [a - value * b for a, b in zip(ours, theirs, strict=True)]
    return value, statistics.stdev(residues) * math.sqrt(len(ours)) / sum(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--texts", type=int, default=48)
    parser.add_argument("--flags", default="-t 2")
    args = parser.parse_args()
    ours, theirs = divergences(args.texts, args.flags)
    value, error = ratio(ours, theirs)
    print(f"{len(ours)} texts: Reprise {statistics.mean(ours):.5f}, ", end="")
    print(f"ggml {statistics.mean(theirs):.5f}; ratio {value:.3f}, standard error {error:.3f}")


if __name__ == "__main__":
    main()
