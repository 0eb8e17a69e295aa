"""At 80 columns nothing is cut short, and a pipe gets one line for each thing."""

import json
import time

import pytest
from rich.cells import cell_len

from envoy_daemon.core.layout import flowed
from tests.support.envoy import DAY
from tests.support.model_replies import move
from tests.support.terminal import at_a_terminal

SUBJECT = "Your receipt from the Hardware Emporium, order [b]6315[/b]"
SENDER = "order-confirmations@hardware-emporium.example"
FOLDER = "Receipts/Home and garden"
REASON = (
    "It fits the receipts that you keep there, and it has a collection code that you will want "
    "to see before it leaves."
)


@pytest.fixture(autouse=True)
def quick_start(envoy):
    envoy.does_without_the_sdk()


@pytest.fixture
def receipt(user, envoy, model):
    envoy.filing |= {"when": "judged", "dry_run": True}
    model.says(move(FOLDER, REASON, when="read", expires="2d"))
    return user.receives(SUBJECT, SENDER)


def assert_whole(shown, *values):
    lines = [line for line in shown.splitlines() if "envoyd --config" not in line]
    assert max(map(cell_len, lines)) <= 80 and "…" not in shown, shown
    for value in values:
        assert value in (shown if len(value) < 65 else " ".join(shown.split())), shown


@pytest.mark.parametrize("arguments", [["--once"], []], ids=["a pass", "the daemon"])
def test_a_decision_is_told_whole_as_it_is_made(receipt, envoy, arguments):
    code, shown = at_a_terminal(envoy, *arguments, until=None if arguments else "leaves.")
    assert_whole(shown, SUBJECT, FOLDER, REASON, "Planned until read, or until it expires on")
    assert (code, "=" in shown, shown.count("Account: main")) == (0, False, 1)


def test_each_line_names_its_account_where_there_are_several(receipt, envoy, kid):
    kid.receives("Homework")
    shown = at_a_terminal(envoy, "--once")[1]
    last = shown.rpartition(" Planned until")[2]
    assert f"Account: {'kid' if 'Homework' in last else 'main'}" in last


def test_trouble_is_marked_as_such(envoy):
    (envoy.home / "main.password").unlink()
    code, shown = at_a_terminal(envoy, "--once")
    assert code == 2 and "Error: Cannot read" in shown


def test_the_tables_show_every_value_whole(receipt, envoy):
    envoy.run_once()
    assert_whole(
        at_a_terminal(envoy, "log")[1], SUBJECT, SENDER, FOLDER, REASON, "until read", "Expires: "
    )
    assert_whole(at_a_terminal(envoy, "why", "1")[1], SUBJECT, SENDER, FOLDER, REASON)
    assert_whole(at_a_terminal(envoy, "search", "receipt")[1], SUBJECT, SENDER)


def test_a_backlogs_plan_shows_every_value_whole(user, envoy, model):
    model.says(move(FOLDER))
    user.receives(SUBJECT, SENDER, seen=True, arrived=time.time() - 30 * DAY)
    assert_whole(at_a_terminal(envoy, "backlog", "--yes")[1], SUBJECT, SENDER, FOLDER)


def test_a_pipe_gets_a_line_for_each_decision_and_logs_with_the_released_keys(receipt, envoy):
    logged = next(line for line in envoy.command("--once").err.splitlines() if "Planned" in line)
    assert json.loads(logged).keys() == {
        *("event", "level", "timestamp", "account"),
        *("id", "subject", "folder", "reason"),
    }
    _, row = envoy.command("log").out.splitlines()
    assert all(value in row for value in (SUBJECT, SENDER, FOLDER, REASON))


def test_wide_letters_count_double_and_a_link_is_never_broken():
    link = "https://shop.example/" + "x" * 30
    assert flowed(["ID: 1", "請求書 の ご案内 です", link], 16) == [
        *("ID: 1", "    請求書 の", "    ご案内 です", f"    {link}")
    ]
