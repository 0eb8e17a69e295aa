"""No login code and no link's token is logged, printed from the journal or given to a hook."""

import sqlite3
import subprocess
from contextlib import closing

from tests.support.model_replies import error, move

CODE, TOKEN = "482913", "Zk3v9QpL2mXw8RtY"
LINK = f"https://acme.test/reset/{TOKEN}"


def printed(envoy):
    commands = [["digest"], ["log"], ["status"], ["why", 1], ["why", 2]]
    results = [envoy.command(*words, *form) for words in commands for form in ([], ["--json"])]
    assert [result.code for result in results] == [0] * len(results)
    return "".join(result.out + result.err for result in results)


def test_secrets_reach_neither_the_log_nor_a_command_nor_the_hook(user, envoy, model):
    envoy.top["on_filed"] = ["sh", "-c", "cat >> filed"]
    # Only the text tells that the number in this subject and in its reason is a code.
    user.receives(f"Acme {CODE}", body=f"Your verification code is {CODE}.")
    user.receives(f"See {LINK}")
    user.receives("Rejected")
    replies = {
        "Acme": move("Codes", f"Acme sent {CODE}.", when="read"),
        "See": move("Bills", f"It links to {LINK}."),
        "Rejected": error(400, f"Cannot take {LINK}"),
    }
    model.says(lambda request: replies[request.subject.split()[0]] if request.subject else "INBOX")
    logged = envoy.spawn("-v", "--once", stderr=subprocess.PIPE).communicate()[1]
    hooked = (envoy.home / "filed").read_text()
    for told in (logged, printed(envoy)):
        assert "Acme sent [hidden code]" in told
    for told in (logged, printed(envoy), hooked):
        assert "https://acme.test/reset/[hidden]" in told
        assert CODE not in told and TOKEN not in told


def test_a_journal_that_was_stored_unmasked_is_shown_masked(user, envoy, model):
    user.receives(), user.receives()
    model.queue(move("Codes", when="read"), "Bills")
    envoy.run_once()
    [state] = envoy.state_dir.glob("main-*.db")
    with closing(sqlite3.connect(state)) as db, db:
        db.execute("UPDATE jobs SET subject = ?, reason = ?", (f"Your code is {CODE}", LINK))
    told = printed(envoy)
    assert "Your code is [hidden code]" in told
    assert CODE not in told and TOKEN not in told
