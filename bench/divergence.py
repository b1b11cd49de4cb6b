"""How far SmolLM2-135M in Q8_0 strays from its f32 weights, on Reprise's kernels and on ggml's.

The f32 model, on ggml's kernels and with an f32 KV cache, samples a reply to each prompt. The
others are made to write the same tokens, and each position's likeliest ones give a KL divergence.
"""

import argparse
import math
import statistics

from dictation import dictating
from harness import ROOT, Json, Server, generated

TOP = {"n_probs": 100}
PROMPTS = [
    "Write a Python function that merges two sorted lists, and explain it.",
    "Tell a short story about a lighthouse keeper who is afraid of the dark.",
    "Explain to a child why the sky is blue, and why sunsets are red.",
    "Summarise this licence in plain words:\n\n" + (ROOT / "LICENSE").read_text(),
]


def distributions(answer: Json) -> list[dict[int, float]]:
    positions = answer["completion_probabilities"]
    return [{top["id"]: top["logprob"] for top in one["top_logprobs"]} for one in positions]


def divergence(exact: dict[int, float], rough: dict[int, float]) -> float:
    """Over the tokens that both list, with all others as one more."""
    pairs = [(math.exp(exact[token]), math.exp(rough[token])) for token in exact.keys() & rough]
    rests = [max(1 - sum(side), 1e-6) for side in zip(*pairs, strict=True)]
    return math.fsum(p * math.log(p / q) for p, q in [*pairs, rests])


def mean_divergences(kernels: list[str], rounds: int, length: int, flags: str) -> list[float]:
    """For each value of --kernels."""
    script = ROOT / "tools/convert_smollm.py"
    flags = f"-c 2048 {flags}"
    cases = []
    exactly = f"{flags} --kernels off -fa off -ctk f32 -ctv f32"
    with Server(generated("SmolLM2-135M-Instruct", script), exactly) as server:
        for seed, text in enumerate(PROMPTS * rounds):
            prompt = server.tokens(server.render([{"role": "user", "content": text}]))
            body = {"prompt": prompt, "n_predict": length, "seed": seed, "ignore_eos": True}
            answer = server.ok("/completion", body | TOP | {"return_tokens": True})
            cases.append(({"prompt": prompt} | dictating(answer["tokens"]), distributions(answer)))
    means = []
    for choice in kernels:
        quantised = generated("SmolLM2-135M-Instruct-Q8_0", script, "--q8_0")
        with Server(quantised, f"{flags} --kernels {choice}") as server:
            found: list[float] = []
            for body, exact in cases:
                rough = distributions(server.ok("/completion", body | TOP))
                found += [divergence(*pair) for pair in zip(exact, rough, strict=True)]
        means.append(statistics.mean(found))
    return means


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=4, help="replies to each prompt")
    parser.add_argument("--reply", type=int, default=200, help="tokens in each")
    parser.add_argument("--flags", default="-t 2")
    args = parser.parse_args()
    ours, theirs = mean_divergences(["auto", "off"], args.rounds, args.reply, args.flags)
    print(f"Reprise {ours:.6f}, ggml {theirs:.6f}: {ours / theirs:.3f}")


if __name__ == "__main__":
    main()
