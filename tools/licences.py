"""Collects the licences of everything in an archive, for archive.py's THIRD-PARTY.txt."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from backend import ROOT

# The conda packages that are compiled into the program. No shared library leads to their licences.
COMPILED_IN = ["cpp-httplib", "fmt", "libhwy", "nlohmann_json", "rust", "spdlog", "xxhash"]
LICENCE_FILE = re.compile(r"(un)?licen[cs]e|copying|copyright|notice", re.IGNORECASE)
INTRODUCTION = """Reprise carries the software below, each under its own licence. A conda-forge
package is unchanged but for its debugging information, and its recipe there names its source.
"""

Package = dict[str, Any]  # a record in conda-meta


def notice(title: str, files: Iterable[Path]) -> str:
    plain = [file for file in sorted(files) if file.suffix.lower() not in (".docx", ".rtf")]
    texts = [file.read_text(errors="replace") for file in plain if file.is_file()]
    return "\n".join(["=" * 79, title, "=" * 79, *texts])


def conda_packages() -> Iterator[tuple[Path, Package]]:
    """Each package of the checkout's conda environments, with its environment's folder."""
    for record in sorted(ROOT.glob(".conda*/conda-meta/*.json")):
        yield record.parents[1].resolve(), json.loads(record.read_text())


def gpl_notices() -> list[str]:
    """The GPL's text, from GNU ld's package, since GCC's packages hold only their exception to it.

    The list is empty where the toolchain has no GNU ld, as on macOS.
    """
    for _, package in conda_packages():
        if package["name"].startswith("ld_impl_"):
            text = Path(package["link"]["source"], "info/licenses/COPYING3")
            return [notice("GPL-3.0, which GCC's libraries have with a runtime exception", [text])]
    return []


def conda_notices(libraries: set[Path], names: list[str]) -> Iterator[str]:
    """A notice for each package that is named, or that installed one of these shared libraries.

    Exits if no package installed one of the libraries, since its licence would be missing.
    """
    unclaimed, seen = set(libraries), set()
    for prefix, package in conda_packages():
        files = {prefix / file for file in package["files"]}
        title = f"{package['name']} {package['version']}, from conda-forge: {package['license']}"
        if (files & libraries or package["name"] in names) and title not in seen:
            seen.add(title)
            kept = Path(package["link"]["source"], "info/licenses").rglob("*")
            installed = (file for file in files if "share/licenses" in file.as_posix())
            yield notice(title, [*kept, *installed])
        unclaimed -= files
    if unclaimed:
        raise SystemExit(f"No conda package gives the licence of {sorted(map(str, unclaimed))}")


def crates(manifest: Path) -> list[Package]:
    command = ["cargo", "metadata", "-q", "--format-version=1", f"--manifest-path={manifest}"]
    packages = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return [package for package in packages["packages"] if package["source"]]


def crate_notices() -> Iterator[str]:
    for crate in crates(ROOT / "rust/Cargo.toml"):
        files = Path(crate["manifest_path"]).parent.iterdir()
        title = f"{crate['name']} {crate['version']}, a Rust crate: {crate['license']}"
        yield notice(title, (file for file in files if LICENCE_FILE.match(file.name)))


def llama_notice(build: Path) -> str:
    cache = (build / "CMakeCache.txt").read_text()
    source = Path(re.findall(r"^llama\.cpp_SOURCE_DIR:STATIC=(.*)", cache, re.MULTILINE)[0])
    title = "llama.cpp and ggml: MIT. Its stb_image and miniaudio are in the public domain"
    # These two files name further copyright holders, under the same licence.
    kernels = [source / "ggml/src/ggml-cpu" / name for name in ("llamafile/sgemm.cpp", "ops.cpp")]
    holders = re.findall(r"// .*Copyright.*", "".join(file.read_text() for file in kernels))
    files = [source / "LICENSE", *source.glob("vendor/hash/**/LICENSE*")]
    return "\n".join([notice(title, files), *holders])


def notices(build: Path, has_vulkan: bool, is_windows: bool) -> str:
    """The whole text. cmake/bundle.cmake lists the installed shared libraries in bundled.txt."""
    libraries = {Path(file).resolve() for file in (build / "bundled.txt").read_text().split(";")}
    names = COMPILED_IN + (["libvulkan-headers", "spirv-headers"] if has_vulkan else [])
    names += ["mingw-w64-ucrt-x86_64-crt-git"] if is_windows else []
    parts = [INTRODUCTION, llama_notice(build), *conda_notices(libraries, names)]
    return "\n".join([*parts, *gpl_notices(), *crate_notices()])
