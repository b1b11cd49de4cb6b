"""Compares embeddings and scores with those of sentence-transformers, on two of its models."""

import argparse
import json
import subprocess

import numpy as np

from harness import Server
from models import EMBEDDER, RANKER, encoder

QUERY = "How do I keep a long prompt from being read twice?"
DOCUMENTS = [
    "A prefix cache keeps the state of a prompt, so that the next request reads only what is new.",
    "Recurrent layers cannot be rewound; work resumes where a copy of their state was kept.",
    "Sourdough needs flour, water, salt and about twelve hours.",
    "Crème brûlée costs 7,50 € — ÉNORME!",
    "def read(prompt):\n    return cache.get(prompt) or evaluate(prompt)",
    "The long prompt was read twice, and then a third time. " * 12,
]
# This runs in the other Python, so that our environment needs no PyTorch.
REFERENCE = """
import json, sys, torch
from sentence_transformers import CrossEncoder, SentenceTransformer
embedder, ranker, query, documents = json.load(sys.stdin)
rows = SentenceTransformer(embedder).encode(documents, normalize_embeddings=True)
pairs = [(query, document) for document in documents]
scores = CrossEncoder(ranker).predict(pairs, activation_fn=torch.nn.Identity())
print(json.dumps([rows.tolist(), scores.tolist()]))
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="a Python that has sentence-transformers")
    parser.add_argument("--flags", default="-fa off")
    args = parser.parse_args()
    asked = json.dumps([EMBEDDER, RANKER, QUERY, DOCUMENTS])
    answer = subprocess.check_output([args.python, "-c", REFERENCE], input=asked, text=True)
    rows, scores = map(np.array, json.loads(answer))

    with Server(encoder(EMBEDDER), args.flags) as server:
        data = server.ok("/v1/embeddings", {"input": DOCUMENTS})["data"]
    print(f"{EMBEDDER}: off by {np.abs(rows - [one['embedding'] for one in data]).max():.1e}")

    with Server(encoder(RANKER), args.flags) as server:
        results = server.ok("/v1/rerank", {"query": QUERY, "documents": DOCUMENTS})["results"]
    ours = np.array([one["relevance_score"] for one in sorted(results, key=lambda r: r["index"])])
    chances = np.abs(1 / (1 + np.exp(-ours)) - 1 / (1 + np.exp(-scores))).max()
    print(
        f"{RANKER}: off by {np.abs(ours - scores).max():.1e} in scores from {scores.min():.1f} to "
        f"{scores.max():.1f}, and by {chances:.1e} after the sigmoid"
    )


if __name__ == "__main__":
    main()
