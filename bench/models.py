"""The models besides harness.tiny_model. Each is written by a script in tools/ on its first use.

All but the projector and the tiny encoders download files from huggingface.co then.
"""

from pathlib import Path

from harness import ROOT, generated

TOOLS = ROOT / "tools"
EMBEDDER = "sentence-transformers/all-MiniLM-L6-v2"
RANKER = "cross-encoder/ms-marco-MiniLM-L6-v2"
TOOL_TEMPLATE = ROOT / "tests/chat/templates/qwen.jinja"  # small, and renders tools as Qwen does


def smollm() -> Path:
    """The trained SmolLM2-135M-Instruct, in f32."""
    return generated("SmolLM2-135M-Instruct", TOOLS / "convert_smollm.py")


def smollm_q8_0() -> Path:
    return generated("SmolLM2-135M-Instruct-Q8_0", TOOLS / "convert_smollm.py", "--q8_0")


def shaped(shape: str, template: Path = TOOL_TEMPLATE) -> Path:
    """Random weights in a real model's shapes. `shape` is like "moe 8 UD-Q4_K_XL"."""
    return generated("shaped", TOOLS / "shaped_model.py", *shape.split(), template)


def worded(kind: str, vocabulary_size: int = 0) -> Path:
    """A tiny model with SmolLM2's vocabulary, so that real text takes a usual number of tokens."""
    return generated(f"worded-{kind}", TOOLS / "tiny_worded.py", kind, str(vocabulary_size))


def encoder(source: str) -> Path:
    """A BERT model: EMBEDDER or RANKER from the hub, or a tiny random "embedder" or "ranker"."""
    return generated(source.rpartition("/")[2], TOOLS / "bert.py", source)


def projector() -> Path:
    """A tiny image projector for the tiny hybrid."""
    return generated("qwen", TOOLS / "tiny_projector.py", "qwen")
