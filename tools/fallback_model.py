"""Prints the path of the model that `make run` serves when it cannot download the default one.

    fallback_model.py FOLDER [FLAG ...]

That model is SmolLM2-135M-Instruct, converted once into FOLDER. If that cannot be downloaded
either, it is a model with random weights, whose name says so. The flags are the server's, and only
--offline has an effect here.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import httpx

import convert_smollm
import tiny_model


def written(path: Path, write: Callable[[Path], None]) -> Path:
    """Calls `write` unless the file exists. An interrupted write leaves nothing at `path`."""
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
