"""A folder that is full, read-only or slow for Reprise alone. See tests/support/file_faults.h."""

import errno
import os
import subprocess

import pytest

from harness import REPRISE, Server, tiny_model

LIBRARY = REPRISE.with_name("libfile_faults.so")
BLOCK = 4096


class FaultyDisk:
    def __init__(self, parent):
        if not LIBRARY.exists():
            pytest.skip(f"needs {LIBRARY}")
        self.path = parent / "reprise-test-disk"
        self.path.mkdir()
        self._link = parent / "faults"
        self._environment = {
            "LD_PRELOAD": str(LIBRARY),
            "FILE_FAULTS": str(self._link),
            "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0",
        }
        self.set()

    def set(self, capacity=-1, error=0, delay=0, index_hangs=False):
        new = self._link.with_suffix(".new")
        new.symlink_to(f"{capacity} {error} {delay} {index_hangs:d}")
        new.replace(self._link)

    def become(self, state):
        self.set(error=errno.EROFS)  # so that nothing changes while it is measured
        faults = {
            "full": {"capacity": self.used()},
            "read-only": {"error": errno.EROFS},
            "slow": {"delay": 300},
        }
        self.set(**faults[state])

    def used(self):
        sizes = [file.stat().st_size for file in self.path.rglob("*") if file.is_file()]
        return sum(-(-size // BLOCK) * BLOCK for size in sizes)

    def serve(self, kind, flags=""):
        folders = f"--cache-dir {self.path} --slot-save-path {self.path}"
        flags = f"-c 4096 --cache-disk 64 {folders} {flags}"
        return Server(tiny_model(kind), flags, environment=self._environment)

    def cache(self, *words):
        command = [REPRISE, "cache", *words, "--cache-dir", self.path]
        environment = os.environ | self._environment
        return subprocess.run(command, capture_output=True, text=True, env=environment, check=False)
