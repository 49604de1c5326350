"""The fixtures that every test shares. Start the tests with `./run`."""

import contextlib
import os
from pathlib import Path

import pytest

from harness import Hostler, ScriptedModel
from harness.network import bring_up_loopback, has_only_loopback


def pytest_configure():
    if not has_only_loopback() or "HOSTLER_BIN" not in os.environ:
        raise pytest.UsageError("start these tests with tests/peers/run, which cuts them off from the network")
    bring_up_loopback()


@pytest.fixture
def model():
    """An OpenAI-compatible model that says what the test scripts."""
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def serve(tmp_path):
    """`serve(config, env)` starts `hostler serve` in a directory of its own. Its log shows if the test fails."""
    with contextlib.ExitStack() as servers:

        def serve(config=None, env=None):
            directory = tmp_path / f"hostler-{len(list(tmp_path.glob('hostler-*')))}"
            return servers.enter_context(Hostler(Path(os.environ["HOSTLER_BIN"]), directory, config, env))

        yield serve
