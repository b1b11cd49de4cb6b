"""Prints the path of the model that `make run` serves when the hub does not give the default.

    fallback_model.py FOLDER [FLAG ...]

It is SmolLM2-135M-Instruct, converted once into FOLDER. Only if the hub does not give that either
is it a model with random weights, whose name says so. Of the server's flags, --offline counts.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import httpx

import convert_smollm
import tiny_model


def written(path: Path, write: Callable[[Path], None]) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".partial")
        write(partial)
        partial.replace(path)
    return path


def choose(folder: Path, offline: bool) -> Path:
    trained = folder / "SmolLM2-135M-Instruct-Q8_0.gguf"
    try:
        files = [] if trained.exists() else convert_smollm.download(offline)
    except (OSError, httpx.HTTPError) as error:
        reason = str(error).partition("\n")[0]
        print(f"Cannot get {convert_smollm.REPOSITORY} either: {reason}", file=sys.stderr)
        print("Serving a model with random weights: its text is noise.", file=sys.stderr)
        noise = folder / "random-weights-writes-noise.gguf"
        return written(noise, lambda path: tiny_model.write("hybrid", path))
    print(f"Serving {convert_smollm.REPOSITORY} instead.", file=sys.stderr)
    return written(trained, lambda path: convert_smollm.write(files, path, quantise=True))


if __name__ == "__main__":
    print(choose(Path(sys.argv[1]), "--offline" in sys.argv[2:]))
