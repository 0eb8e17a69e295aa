"""In these tests the model files a mail into the folder that the subject's first word names."""

from contextlib import closing

import pytest
import structlog

from envoy_daemon.core import logs
from tests.reliability.launcher import Launcher
from tests.reliability.stage import SERVERS, staged


@pytest.fixture(scope="session")
def _launcher():
    with closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def launcher(_launcher):
    yield _launcher
    _launcher.clear()


@pytest.fixture
def stage_on(account_on, model, monkeypatch):
    """`with stage_on("uidplus") as stage`: one of `SERVERS`, a variant, or an account."""
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    logs.configure()

    def stage_on(server):
        variant, uidplus = SERVERS.get(server, (server, True))
        return staged(account_on(variant) if isinstance(variant, str) else variant, model, uidplus)

    yield stage_on
    structlog.reset_defaults()


@pytest.fixture
def stage(request, stage_on):
    """Parametrize it indirectly for another server."""
    with stage_on(getattr(request, "param", "move+uidplus")) as stage:
        yield stage
