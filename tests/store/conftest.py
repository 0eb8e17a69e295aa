import pytest

from envoy_daemon.store import Store


@pytest.fixture
def store(tmp_path):
    with Store.open(tmp_path, "main") as store:
        yield store
