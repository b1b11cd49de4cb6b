import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from huggingface_hub import try_to_load_from_cache

import fallback_model
from companions import split
from harness import REPRISE, Server, tiny_model
from mock_hub import MockHub, sha256

FILE = "tiny #1-Q4_K_M.gguf"


@pytest.fixture
def hub(tmp_path, monkeypatch):
    mock = MockHub({FILE: tiny_model("attention").read_bytes()})
    mock.cache = tmp_path / "hub"
    for name in ("LLAMA_CACHE", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_TOKEN", "")
    monkeypatch.delenv("HF_TOKEN_PATH", raising=False)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    monkeypatch.setenv("HF_ENDPOINT", mock.api.url)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield mock
    mock.close()


def served(flags="-hf owner/repo"):
    """The file that a server with these flags loads, and its log."""
    with Server(None, f"-c 512 {flags}") as server:
        return Path(server.ok("/props")["model_path"]), server.log()


def test_a_download_lands_where_the_hubs_own_client_finds_it(hub):
    path, log = served()
    assert str(path) == try_to_load_from_cache("owner/repo", FILE, hub.cache)
    assert path.resolve() == hub.cache / "models--owner--repo/blobs" / sha256(hub.files[FILE])
    assert path.read_bytes() == hub.files[FILE]
    assert re.search(r"100% of [\d.]+ MiB, [\d.]+ .iB/s", log)
    assert len(hub.storage.requests) == 1


def test_a_file_is_downloaded_once(hub):
    with ThreadPoolExecutor(2) as pool:
        assert len({path for path, _ in pool.map(served, ["-hf owner/repo"] * 2)}) == 1
    hub.commit = "2" * 40
    assert served()[0].parent.name == hub.commit
    assert len(hub.storage.requests) == 1


def test_the_cache_serves_without_the_hub(hub, refusal):
    assert "offline" in refusal("-hf", "owner/repo", "--offline")
    path, _ = served()
    hub.api.requests.clear()
    assert served("-hf owner/repo:q4_k_m --offline")[0] == path
    assert not hub.api.requests
    hub.api.close()
    assert served()[0] == path


def test_the_projector_comes_along_unless_it_is_declined(hub, refusal):
    hub.files["mmproj-F16.gguf"] = b"a projector"
    served(f"-hf owner/repo --hf-file '{FILE}' --no-mmproj")
    assert try_to_load_from_cache("owner/repo", "mmproj-F16.gguf", hub.cache) is None
    refusal("-hf", "owner/repo", "--device", "absent")  # after the download
    projector = try_to_load_from_cache("owner/repo", "mmproj-F16.gguf", hub.cache)
    assert Path(projector).read_bytes() == b"a projector"


def test_a_broken_download_resumes(hub, refusal):
    hub.cuts = [1000, 0, 500, 0, 0, 0, 0]
    assert "stopped at 1500 of" in refusal("-hf", "owner/repo")
    assert "offline" in refusal("-hf", "owner/repo", "--offline")
    assert served()[0].read_bytes() == hub.files[FILE]
    assert hub.offsets() == [None] + ["bytes=1000-"] * 2 + ["bytes=1500-"] * 5


def test_a_host_that_cannot_resume_starts_again(hub):
    hub.ranges, hub.cuts = False, [1000]
    assert served()[0].read_bytes() == hub.files[FILE]


@pytest.mark.parametrize(("error", "message"), [(1, "stopped at"), (-1, "longer than")])
def test_a_file_of_another_size_is_not_whole(hub, refusal, error, message):
    hub.size_error = error
    assert message in refusal("-hf", "owner/repo")
    assert try_to_load_from_cache("owner/repo", FILE, hub.cache) is None


def test_a_file_with_a_wrong_byte_is_never_kept(hub, refusal):
    hub.damage = True
    assert "SHA-256" in refusal("-hf", "owner/repo")
    assert not list(hub.cache.glob("*/blobs/*"))
    hub.damage = False
    assert served()[0].read_bytes() == hub.files[FILE]


def test_a_busy_hub_is_asked_again(hub):
    hub.busy = [429, None, None, 503]  # the first question, and the download
    path, log = served()
    assert path.read_bytes() == hub.files[FILE]
    assert log.count("trying again") == 2


def test_a_rate_limit_is_waited_out(hub):
    hub.busy, hub.busy_headers = [429], {"RateLimit": '"pages";r=7;t=200, "api";r=0;t=2'}
    assert "trying again in 2 s" in served()[1]


@pytest.mark.parametrize("links_elsewhere", [False, True])
def test_every_page_of_the_list_is_read(hub, links_elsewhere):
    hub.files = {f"{n}-Q2_K.gguf": b"another" for n in range(4)} | hub.files
    hub.page_size, hub.link_host = 2, links_elsewhere and hub.storage.url
    assert served()[0].name == FILE
    assert len(hub.storage.requests) == 1


def test_a_replaced_file_is_deleted_unless_a_tag_names_it(hub):
    def update(digit, kind):
        hub.commit, hub.files[FILE] = digit * 40, tiny_model(kind).read_bytes()
        return served()[0].resolve()

    hub.files["tiny-Q8_0.gguf"] = tiny_model("recurrent").read_bytes()
    other, first = served("-hf owner/repo:Q8_0")[0], update("1", "attention")
    assert update("2", "attention") == first
    second = update("3", "hybrid")
    assert [path.exists() for path in (other, first, second)] == [True, False, True]
    assert not any(path.is_symlink() and not path.exists() for path in hub.cache.rglob("*"))
    (hub.cache / "models--owner--repo/refs/v1").write_text(hub.commit)
    assert update("4", "window") != second
    assert second.exists()


def test_the_token_of_a_login_is_used_unless_another_is_given(hub, refusal, tmp_path):
    hub.token = "hf_secret"
    (tmp_path / "token").write_text("hf_secret\n")
    assert "401" in refusal("-hf", "owner/repo", "--hf-token", "hf_other")
    assert "hf_secret" not in served()[1]


def test_a_preset_for_editors_names_its_model_and_its_draft(hub, refusal):
    hub.repository = "ggml-org/Qwen2.5-Coder-7B-Q8_0-GGUF"
    hub.files = {"qwen2.5-coder-7b-q8_0.gguf": hub.files[FILE]}
    assert served("--fim-qwen-7b-default")[0].name == "qwen2.5-coder-7b-q8_0.gguf"
    assert "ggml-org/Qwen2.5-Coder-0.5B-Q8_0-GGUF" in refusal("--fim-qwen-7b-spec")


@pytest.mark.parametrize("section", ["owner/repo:UD-Q4_K_XL", "owner/repo:q4_k_xl", "owner/repo"])
def test_a_section_may_name_a_download_as_hf_did(hub, tmp_path, section):
    hub.files = {"tiny-UD-Q4_K_XL.gguf": hub.files[FILE]}
    (tmp_path / "m.ini").write_text(f"[{section}]\ntop-k = 7\n")
    for name in (section, "owner/repo:Q4_K_XL"):  # before the download, and after it
        with Server(None, f"-c 512 --models-preset {tmp_path / 'm.ini'}") as server:
            assert [model["id"] for model in server.ok("/v1/models")["data"]] == [section]
            props = server.ok(f"/props?model={name}")
        assert props["default_generation_settings"]["params"]["top_k"] == 7


def test_an_mtp_layer_comes_along_unless_a_flag_chooses_the_draft(hub):
    layer = tiny_model("mtp").read_bytes()
    hub.files = {FILE: tiny_model("hybrid").read_bytes(), "mtp-tiny-Q8_0.gguf": layer}
    served("-hf owner/repo --spec-type none")
    assert try_to_load_from_cache("owner/repo", "mtp-tiny-Q8_0.gguf", hub.cache) is None
    assert "drafting with the model's MTP layer" in served()[1]
    for offline in ("", "--offline"):  # the model has no such layer, and would be refused alone
        assert served(f"-hf owner/repo --spec-type draft-mtp {offline}")[0].name == FILE


def test_the_token_goes_to_the_hub_alone(hub, refusal, monkeypatch):
    hub.token = "hf_secret"
    assert "HF_TOKEN" in refusal("-hf", "owner/repo")
    monkeypatch.setenv("HF_TOKEN", "hf_secret\r\n")
    assert "hf_secret" not in served()[1]
    assert [headers["Authorization"] for _, headers in hub.storage.requests] == [None]


def test_a_split_model_is_downloaded_whole(hub, tmp_path):
    split("attention", tmp_path / "tiny-F32.gguf", 8)
    hub.files |= {f"F32/{path.name}": path.read_bytes() for path in tmp_path.glob("*.gguf")}
    assert served("-hf owner/repo:F32")[0].name == "tiny-F32-00001-of-00003.gguf"
    assert len(hub.storage.requests) == 3


def test_a_wrong_name_is_one_line(hub, refusal):
    assert refusal("-hf", "owner/repo:Q8_0") == (
        f"reprise: cannot get owner/repo:Q8_0: it has no Q8_0, only {FILE}\n"
    )
    assert "404" in refusal("-hf", "owner/other")


def test_a_listed_name_cannot_leave_the_cache(hub, refusal, tmp_path):
    hub.files = {"../../../../outside.gguf": hub.files[FILE]}
    assert "unsafe name" in refusal("-hf", "owner/repo")
    assert not list(tmp_path.rglob("outside*"))


def test_with_no_model_named_it_serves_the_default_or_nothing(hub):
    result = subprocess.run([REPRISE, "--port", "0"], capture_output=True, text=True, check=False)
    assert result.returncode == 3
    assert "-hf OWNER/REPO" in result.stderr

    hub.repository = "unsloth/Qwen3.5-0.8B-GGUF"
    hub.files = {"Qwen3.5-0.8B-Q8_0.gguf": hub.files[FILE]}
    assert served("")[0].name == "Qwen3.5-0.8B-Q8_0.gguf"


def test_with_no_hub_at_all_the_last_resort_is_named_as_noise(hub, tmp_path):
    command = [sys.executable, fallback_model.__file__, tmp_path / "models"]
    model = subprocess.check_output(command, text=True).strip()
    with Server(Path(model), "-c 512") as server:
        assert server.ok("/v1/models")["data"][0]["id"] == "random-weights-writes-noise.gguf"
