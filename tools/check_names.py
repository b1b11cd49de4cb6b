"""Checks that no two files of a library or test program define the same private name.

A private name is one in an anonymous namespace. The unity build compiles a layer's files together,
so one file's function could silently overload another's.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PRIVATE = re.compile(r"^namespace \{$(.*?)^\}  // namespace$", re.MULTILINE | re.DOTALL)
RAW_STRING = re.compile(r'R"(\w*)\(.*?\)\1"', re.DOTALL)
# A type's name in group 1, or a function's or variable's in group 2, at the start of a line.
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
        # A POSIX file and a Windows file may share a name, because no build has both.
        if any(sum(other not in path for path in paths) > 1 for other in ("/posix/", "/windows/")):
            yield f"{name} is defined in {' and '.join(paths)}"


if __name__ == "__main__":
    folders = [*ROOT.glob("src/*/"), *ROOT.glob("tests/*/")]
    sys.exit("\n".join(line for folder in sorted(folders) for line in clashes(folder)) or 0)
