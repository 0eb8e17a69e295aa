"""The summary of `--once`, and `go-live`."""

import io
import time
from unittest import mock

import pytest

from envoy_daemon.config import load_config
from envoy_daemon.config.go_live import end_dry_run
from tests.support.envoy import DAY, eventually
from tests.support.model_replies import keep, move


class Terminal(io.TextIOWrapper):
    def isatty(self):
        return True


def once_at_a_terminal(envoy, *flags):
    with mock.patch("io.TextIOWrapper", Terminal):
        return envoy.command(*flags, "--once")


def test_a_pass_is_summed_up_at_a_terminal_and_only_there(user, envoy, model):
    envoy.filing |= {"when": "judged", "dry_run": True}
    for flagged in (False, False, False, False, True):
        user.receives(seen=True, flagged=flagged, arrived=time.time() - 30 * DAY)
    replies = {"Bill": move("Bills"), "Code": move("Bills", when="read"), "Hi": keep()}
    model.says(lambda request: replies[request.subject])
    for subject in ("Bill", "Bill", "Bill", "Code", "Code", "Hi"):
        user.receives(subject)
    dry = once_at_a_terminal(envoy).out
    assert "Planned: 3 filed, 2 waiting, 1 kept" in dry and " go-live`" in dry

    envoy.filing["dry_run"] = False
    envoy.command("go-live")  # whose welcome is no older mail
    live = once_at_a_terminal(envoy).out
    cost = sum(it["cost_usd"] for it in envoy.journal() if it["state"] != "planned")
    assert f"3 filed, 2 waiting, 1 kept. Cost: ${cost:.4f}" in live and "dry run" not in live
    assert "could take 4 older mails" in dry and "could take 4 older mails" in live

    again = once_at_a_terminal(envoy, "--dry-run").out
    assert "0 filed, 2 waiting, 0 kept. Cost: $0.00." in again and "go-live" not in again
    quiet = envoy.command("--once")
    assert (quiet.code, quiet.out, quiet.err) == (0, "", "")

    model.says(keep())
    envoy.command("backlog", "--apply", "--yes")
    assert "could take" not in once_at_a_terminal(envoy).out


def test_go_live_ends_the_dry_run_and_tells_of_a_daemon_that_is_still_in_it(envoy):
    envoy.filing |= {"mode": "local", "dry_run": True}
    with envoy.daemon():
        eventually(lambda: envoy.status()["connected"])
        assert "restart it" in envoy.command("go-live").out
    assert not load_config(envoy.home / "config.toml").filing.dry_run
    envoy.filing["dry_run"] = False
    assert "live already" in envoy.command("go-live").out


@pytest.mark.parametrize(
    "written",
    [
        "# dry_run = true is safe\n[filing]\ndry_run = {}  # not dry_run = true for ever\n",
        "\ufeff[ filing ]\r\n\t'dry_run'={}\r\n# für später\r\n",
        "on_trouble = ['''\n[filing]\ndry_run = true\n''']\nfiling.dry_run = {}\n",
        'filing = {{ mode = "local", "dry_run" = {} }}\n',
        "[digest]\rat = 8:00\r\n[filing]\rdry_run = {}\n",
        'filing.mode = "local"\ndigest.at = 8am\nfiling.dry_run   = {}\n',
        '[[accounts]]\nhost = "localhost"\n[accounts.filing]\ndry_run = true\n'
        "# for all\n[filing]\ndry_run = {}\n",
    ],
)
def test_going_live_changes_one_word_of_the_config(tmp_path, written):
    written += '[[accounts]]\nhost = "127.0.0.1"'
    file, link = tmp_path / "dotfile.toml", tmp_path / "config.toml"
    file.write_bytes(written.format("true").encode())
    file.chmod(0o640)
    link.symlink_to(file)
    assert [end_dry_run(link), end_dry_run(link)] == [True, False]
    assert file.read_bytes() == written.format("false").encode()
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o640
