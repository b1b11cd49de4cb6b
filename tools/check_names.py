"""Checks that no two files of a library or test program define the same private name.

The build compiles such files together, where one file's function could overload another's.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
RAW_STRING = re.compile(r'R"(\w*)\(.*?\)\1"', re.DOTALL)
DEFINITION = re.compile(
    r"^(?:(?:class|struct|enum class) (\w+)"
    r"|(?!using |namespace )\w[^(={\n]*?[ *&](\w+)(?:\(|\{|\[| =))",
    re.MULTILINE,
)


def private_names(path: Path) -> set[str]:
    blocks = "".join(PRIVATE.findall(RAW_STRING.sub("", path.read_text())))
    return {kind or value for kind, value in DEFINITION.findall(blocks)} - {"operator"}


def clashes(folder: Path) -> Iterator[str]:
    owners = defaultdict(list)
    for path in sorted(folder.rglob("*_test.cpp" if folder.parent.name == "tests" else "*.cpp")):
        for name in private_names(path):
            owners[name].append(str(path.relative_to(ROOT)))
    for name, paths in sorted(owners.items()):
        # No build has the files of both systems.
        if any(sum(other not in path for path in paths) > 1 for other in ("/posix/", "/windows/")):
            yield f"{name} is defined in {' and '.join(paths)}"


if __name__ == "__main__":
    folders = [*ROOT.glob("src/*/"), *ROOT.glob("tests/*/")]
    sys.exit("\n".join(line for folder in sorted(folders) for line in clashes(folder)) or 0)
