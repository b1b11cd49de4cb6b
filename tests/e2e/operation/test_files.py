"""Paths and open files, where Windows differs. `make test-wine` runs these too."""

import shutil
import subprocess

from conversation import noise
from harness import REPRISE, Server, tiny_model


def test_paths_may_have_any_letters(tmp_path):
    folder = tmp_path / "Zoë's 模型 🦙"
    folder.mkdir()
    model = shutil.copy(tiny_model(), folder / "größer.gguf")
    flags = f'--cache-disk 64 --slot-save-path "{folder}" --log-file "{folder}/лог"'
    environment = {"LLAMA_ARG_CACHE_DIR": str(folder / "кэш")}
    prompt, tokens = noise(600, 0), set()
    for prefilled in (600, 1):
        with Server(model, flags, environment=environment) as server:
            assert server.next_logprobs(prompt, id_slot=0)[1] == prefilled
            server.ok("/slots/0?action=save", {"filename": "會話"})
            assert server.ok("/slots/0?action=restore", {"filename": "會話"})["n_restored"] >= 600
            assert server.ok("/v1/models")["data"][0]["id"].endswith("größer.gguf")
            tokens.add(server.token)
    assert {path.name for path in folder.iterdir()} == {"größer.gguf", "кэш", "лог", "會話"}
    assert len(tokens) == 1
    for private in ("кэш", "кэш/token", "會話"):
        assert (folder / private).stat().st_mode & 0o007 == 0


def test_a_servers_files_can_be_cleared_while_it_has_them_open(tmp_path):
    flags, prompt = f"--cache-disk 64 --cache-dir {tmp_path}", noise(600, 1)
    with Server(tiny_model(), flags) as server:
        server.next_logprobs(prompt)
    with Server(tiny_model(), flags) as server:
        assert server.next_logprobs(prompt)[1] == 1
        subprocess.run([REPRISE, "cache", "clear", "--cache-dir", tmp_path], check=True)
        assert not list(tmp_path.rglob("*.entry"))
        assert server.next_logprobs(prompt)[1] == 600
