import json
import re

import pytest

from tests.cli.in_process import envoyd
from tests.support.home import home, write_config  # noqa: F401
from tests.support.model import ModelServer
from tests.support.model_replies import error
from tests.support.servers import free_port

LOCAL = 'filing.mode = "local"'


@pytest.fixture
def doctor(tmp_path):
    def doctor(top, *accounts, mode=0o600):
        content = f"{top}\n"
        for number, account in enumerate(accounts):
            file = tmp_path / f"pw{number}"
            file.write_text(account.password)
            file.chmod(mode)
            keys = account.settings() | {"name": f"a{number}", "password_file": str(file)}
            content += "[[accounts]]\n"
            content += "".join(f"{key} = {json.dumps(it)}\n" for key, it in keys.items())
        write_config(tmp_path, content)
        status, output = envoyd("doctor")
        assert not any(account.password in output for account in accounts)
        return status, output

    return doctor


@pytest.mark.variant("tls")
def test_a_sound_setup_passes_with_one_request_and_no_change(doctor, server, user):
    letter, folders = user.receives(), user.folders()
    with ModelServer() as model:
        status, output = doctor(f'llm.base_url = "{model.url}"', server)
    assert status == 0 and not re.search(r"FAIL|note ", output)
    assert "certificate verified" in output and "1 unread" in output
    assert (len(model.requests), model.faults) == (1, [])
    assert {"move_emails", "search_emails"} <= set(model.requests[0].tools)
    assert "\\Seen" not in user.flags_of(letter) and user.folders() == folders


@pytest.mark.variant("tls")
def test_every_failure_is_reported_with_its_remedy(doctor, server):
    accounts = server.but(password="hunter2"), server.but(ca_file=None), server
    status, output = doctor(f'llm.base_url = "http://127.0.0.1:{free_port()}"', *accounts)
    assert status == 1 and "3 checks failed" in output
    assert re.search(r"a0.*app password.*a1.*certificate.*ca_file.*a2.*FAIL model", output, re.S)


@pytest.mark.variant("no-uidplus")
def test_what_envoy_can_work_with_is_only_noted(doctor, server, tmp_path):
    (tmp_path / "notes").mkdir()
    (tmp_path / "notes/home.md").write_text("See [[landlord]].")
    status, output = doctor(f'notes_dir = "~/notes"\n{LOCAL}', server, mode=0o644)
    assert status == 0
    for note in ("chmod 600", "No MOVE or UIDPLUS", "links to landlord", "Only the model reads"):
        assert re.search(f"note .*{note}", output)


def test_a_private_folder_that_cannot_be_found_fails(doctor, server, user, model):
    user.creates("Bank")
    llm = f'llm = {{base_url = "{model.url}", api_key_file = "none"}}'
    status, output = doctor(f'privacy.folders = ["bank", "Helth"]\n{llm}', server)
    assert "bank is kept from the model" in output
    assert re.search('FAIL privacy.*"Helth" cannot be found', output)
    assert status == 2 and 'mode = "local"' in output  # there is no key either


def test_a_state_folder_that_cannot_be_made_fails(doctor, server):
    status, output = doctor(f'state_dir = "~/pw0/state"\n{LOCAL}', server)
    assert status == 1 and re.search("FAIL state.*state_dir", output)


def test_a_model_that_cannot_use_tools_fails(doctor, server, model):
    model.says(lambda request: error(400, "No tools") if "move_emails" in request.tools else "OK")
    status, output = doctor(f'llm.base_url = "{model.url}"', server)
    assert status == 1 and re.search("FAIL model.*can use tools", output, re.S)


def test_a_missing_endpoint_is_told_from_an_unknown_model(doctor, server, model):
    _, output = doctor(f'llm.base_url = "{model.url}/api"', server)
    assert "has no Messages API" in output and "llm.model" not in output
    _, output = doctor(f'llm.base_url = "{model.url}"\nllm.model = "clod"', server)
    assert "does not know the model clod" in output and "llm.base_url" not in output
