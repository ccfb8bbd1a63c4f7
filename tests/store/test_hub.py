"""Fetching a network, as the step that imports one does it."""

import sys

import pytest

from eigenvox.errors import EigenvoxError
from eigenvox.store.hub import local_file
from eigenvox.store.models import load_model
from eigenvox.systems.network import Network
from mock_hub import ADDRESS, mock_hub
from support import refusal, run
from tiny_network import tiny_network

STEP = "steps/import_network.py"


@pytest.mark.parametrize("address", [ADDRESS, "hf://maker/voices/tiny.onnx"])
def test_a_file_is_downloaded_once_and_then_needs_no_connection(tmp_path, address):
    content = tiny_network(tmp_path / "tiny.onnx").read_bytes()
    paths = {} if "@" in address else {"paths": ["/maker/voices/resolve/main/tiny.onnx"]}
    with mock_hub(content, tmp_path, **paths) as (env, requests):
        run(STEP, "--network", address, tmp_path / "first", env=env)
        assert [method for method, path, _ in requests if path.endswith(".onnx")] == ["HEAD", "GET"]
        # With telemetry, the client also tells which libraries and tools are at work.
        assert all(path.endswith(".onnx") and "agent/" not in agent for _, path, agent in requests)
        requests.clear()
        run(STEP, "--network", address, tmp_path / "second", env=env)
        assert not requests
    assert load_model(tmp_path / "second/final.npz", Network).model.graph.tobytes() == content
    assert not list((tmp_path / "home").iterdir())


def test_a_failed_download_says_what_to_do(tmp_path):
    with mock_hub(b"", tmp_path) as (env, _):
        assert "404" in refusal(STEP, "--network", "hf://maker/voices/other.onnx", tmp_path / "out", env=env)
    said = refusal(STEP, "--network", ADDRESS, tmp_path / "out", env=env)
    assert f"cannot download {ADDRESS}" in said and "on another machine" in said


def test_a_short_address_and_a_missing_client_are_explained(monkeypatch):
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(EigenvoxError, match="must have the form"):
        local_file("hf://maker/voices")
    with pytest.raises(EigenvoxError, match=r"setup_env\.sh network.*eigenvox\[network\]"):
        local_file(ADDRESS)
