"""Checks that includes in src/ go one way, and that only src/engine sees libllama."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# What each folder may include besides itself, as prefixes of the included path.
ALLOWED: dict[str, tuple[str, ...]] = {
    "base": (),
    "kernels": ("ggml",),
    "engine": ("base/", "kernels/", "llama", "ggml", "gguf", "mtmd"),
    "cache": ("base/",),
    "storage": ("base/",),
    "scheduler": ("base/", "engine/", "cache/", "storage/"),
    "chat": ("base/", "storage/", "engine/model/vocabulary.h"),
    "server": (
        "base/",
        "chat/",
        "scheduler/",
        "engine/model/vocabulary.h",
        "storage/response_store.h",
    ),
    "cli": ("base/", "engine/", "cache/", "storage/", "scheduler/", "chat/", "server/"),
}
# The includes that are checked. Any layer may include other headers, such as the system's.
GUARDED = ("../", *(f"{layer}/" for layer in ALLOWED), *ALLOWED["engine"])
INCLUDE = re.compile(r'\s*#\s*include\s*["<](.+?)[">]')


def violations(source: Path) -> Iterator[str]:
    for path in sorted([*source.rglob("*.h"), *source.rglob("*.cpp")]):
        layer = path.relative_to(source).parts[0]
        allowed = (f"{layer}/", *ALLOWED.get(layer, ()))
        for number, line in enumerate(path.read_text().splitlines(), 1):
            match = INCLUDE.match(line)
            if match and match[1].startswith(GUARDED) and not match[1].startswith(allowed):
                yield f"{path}:{number}: src/{layer} may not include {match[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[1] / "src")) or 0)
