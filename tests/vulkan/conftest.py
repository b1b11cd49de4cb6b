import os

import pytest

import backend


@pytest.fixture(scope="session")
def driver():
    return backend.toolkit("lavapipe", os.environ["CONDA"]) / "share/vulkan/icd.d"


@pytest.fixture
def faulty_gpu(driver, monkeypatch):
    """With cooperative matrices, this driver computes long batches wrongly."""
    monkeypatch.setenv("VK_DRIVER_FILES", str(next(driver.glob("lvp_icd*.json"))))
    monkeypatch.setenv("GGML_VK_VISIBLE_DEVICES", "0")


@pytest.fixture
def gpu(faulty_gpu, monkeypatch):
    monkeypatch.setenv("GGML_VK_DISABLE_COOPMAT", "1")
