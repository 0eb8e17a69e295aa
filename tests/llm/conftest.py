import pytest

from tests.llm.stage import Stage


def pytest_generate_tests(metafunc):
    if "api" in metafunc.fixturenames:
        marked = metafunc.definition.get_closest_marker("api")
        metafunc.parametrize("api", marked.args if marked else ["anthropic"])


@pytest.fixture
async def stage(model, api, tmp_path):
    path = {"anthropic": "", "openai": "/v1", "responses": "/v1/responses"}[api]
    stage = Stage(model.url + path, tmp_path / "notes")
    stage.settings["api"] = "openai" if path else api
    yield stage
    await stage.advisor.gateway.close()
