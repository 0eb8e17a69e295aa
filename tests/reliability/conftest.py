"""In these tests the model files a mail into the folder that the subject's first word names."""

from collections import Counter
from contextlib import closing

import pytest
import structlog

from envoy_daemon.core import logs
from tests.reliability.launcher import Launcher
from tests.reliability.scenes import filing
from tests.reliability.stage import SERVERS, staged
from tests.support.model import ModelServer
from tests.support.sweeps import SOAK


@pytest.fixture(scope="session")
def _launcher():
    with closing(Launcher()) as launcher:
        yield launcher


@pytest.fixture
def launcher(_launcher, stage_on):
    if not _launcher.is_warm:
        with ModelServer() as model, stage_on("move+uidplus", model) as stage:
            _launcher.warm_up(stage.envoy, *filing(stage).arguments)
    yield _launcher
    _launcher.clear()


@pytest.fixture
def stage_on(account_on, model, monkeypatch):
    """`with stage_on("uidplus") as stage`: one of `SERVERS`, a variant, or an account."""
    monkeypatch.delenv("ANTHROPIC_API_KEY", raising=False)
    logs.configure()

    def stage_on(server, model=model):
        variant, uidplus = SERVERS.get(server, (server, True))
        return staged(account_on(variant) if isinstance(variant, str) else variant, model, uidplus)

    yield stage_on
    structlog.reset_defaults()


@pytest.fixture
def stage(request, stage_on):
    """Parametrize it indirectly for another server."""
    with stage_on(getattr(request, "param", "move+uidplus")) as stage:
        yield stage


def pytest_terminal_summary(terminalreporter):
    """A test counts the faults that it has caused with `record_property(fault, times)`."""
    if not SOAK:
        return
    faults = Counter()
    for report in terminalreporter.stats.get("passed", []):
        for fault, times in report.user_properties:
            faults[fault] += times
    terminalreporter.section("faults in the tests that passed")
    for fault, times in faults.most_common():
        terminalreporter.line(f"{times:>7,}  {fault}")
