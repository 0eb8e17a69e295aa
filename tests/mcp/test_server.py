"""The MCP server, through the official client."""

import asyncio
import os
import re
import sys

import pytest

from envoy_daemon.llm import limits
from tests.support.assistant import Assistant, assisting
from tests.support.envoy import DAY
from tests.support.histories import has_filed, like
from tests.support.model_replies import move
from tests.support.servers import free_port
from tests.support.user import User

READING = {
    *("search_emails", "read_email", "list_folders"),
    *("list_decisions", "explain_decision", "list_waiting", "suggest_folder"),
}
EVERYWHERE = {"searches": [{"folder": "*"}]}


async def run_once(envoy):
    await asyncio.to_thread(envoy.run_once)


async def test_the_real_program_serves_on_stdio_beside_the_daemon(user, envoy):
    from mcp import Client, StdioServerParameters

    envoy.filing["mode"] = "local"
    user.creates("Home")
    mail = user.receives("Rent", body="The IBAN is DE12.", folder="Bills")
    program = StdioServerParameters(
        command=sys.executable,
        args=["-m", "envoy_daemon", "--config", str(envoy.config_file), "mcp", "--allow-moves"],
        env={"HOME": str(envoy.home), "PYTHONPATH": os.environ.get("PYTHONPATH", "")},
    )
    with envoy.daemon():
        async with Client(program) as client:
            assert "will see the mail" in client.instructions
            tools = (await client.list_tools()).tools
            assert {it.name for it in tools if it.annotations.read_only_hint} == READING
            assistant = Assistant(client)
            await assistant.uses("search_emails", searches=[{"folder": "*", "text": "iban"}])
            read = await assistant.uses("read_email", message_id="m1")
            assert re.search(r"<(data-\w+)>.*DE12\.\n</\1>.*untrusted", read, re.S)
            await assistant.moves("m1", "Home")
    assert (user.folder_of(mail), user.flags_of(mail)) == ("Home", set())


async def test_without_the_flag_nothing_can_be_changed(user, envoy, relay):
    envoy.through(relay)
    has_filed(user, "Bills", "Travel", each=4)
    bill = user.receives(**like("Bills"))
    async with assisting(envoy) as assistant:
        assert {it.name for it in (await assistant.client.list_tools()).tools} == READING
        assert "will see" not in assistant.client.instructions
        assert "Bills: 4 mails" in await assistant.uses("list_folders")
        (told,) = await assistant.entries("suggest_folder", message_id=bill.message_id)
        assert told["precedent"][0]["folder"] == "Bills" and told["precedent"][0]["similar"]
        assert "no tool" in await assistant.moves("m1", "Bills", fails=True)
        for tool, given, words in [
            ("read_email", {"message_id": "m9"}, "handle from a search"),
            ("read_email", {"message_id": "<no@x>"}, "No mail has"),
            ("list_folders", {"acount": "main"}, "acount"),
            ("list_folders", {"account": "work"}, "one of main"),
            ("list_decisions", {"since": "soon"}, "not a date or a duration"),
            ("list_decisions", {"state": "fled"}, "no state"),
            ("explain_decision", {"id": 10**30}, "does not fit"),
        ]:
            assert words in await assistant.is_refused(tool, **given)
    assert not {"MOVE", "COPY", "STORE", "CREATE", "APPEND"} & set(relay.names)


async def test_results_are_bounded_and_their_pages_hold_each_mail_once(user, envoy):
    envoy.filing["mode"] = "local"
    for number in range(45):
        user.receives(f"No. {number} " + "請" * 200, f"{'a' * 200}@b.example")
    await run_once(envoy)
    async with assisting(envoy) as assistant:
        for tool, given in [("search_emails", {"searches": [{}]}), ("list_decisions", {})]:
            numbers, offset = [], ["0"]
            while offset:
                page = await assistant.uses(tool, offset=int(offset[0]), **given)
                assert limits.size(page) <= limits.RESULT_BYTES and page.count("No. ") < 45
                numbers += map(int, re.findall(r"No\. (\d+)", page))
                offset = re.findall(r"offset=(\d+)", page)
            assert sorted(numbers) == list(range(45))


async def test_the_log_tells_what_was_decided_why_and_what_waits(user, envoy, model):
    envoy.filing |= {"when": "judged", "workers": 1}
    user.receives("Gas")
    user.receives("Pay now", "bank@b.example")
    model.queue(move("Bills", "A bill."), move("Bank", when="read"))
    await run_once(envoy)
    async with assisting(envoy) as assistant:
        (gas,) = await assistant.entries("list_decisions", folder="bills", since="1h")
        (why,) = await assistant.entries("explain_decision", id=gas["id"])
        assert (why["subject"], why["reason"], why["state"]) == ("Gas", "A bill.", "filed")
        (waiting,) = await assistant.entries("list_waiting")
        assert (waiting["subject"], waiting["until"]) == ("Pay now", "read")
        assert await assistant.entries("list_decisions", state="waiting") == [waiting]


@pytest.mark.parametrize(
    "privacy", [{"folders": ["Health"]}, {"senders": ["*@clinic.example"]}], ids=str
)
async def test_no_tool_shows_or_moves_what_has_become_private(user, envoy, model, privacy):
    has_filed(user, "Health", "Bills", each=4)
    envoy.filing["workers"] = 1
    secret = user.receives(**like("Health"))
    reply = {"References": secret.message_id}
    user.receives("My rash", to="doctor@clinic.example", headers=reply)
    bill = user.receives(**like("Bills"))
    model.says(lambda it: "Health" if "results" in it.subject else "Bills")
    await run_once(envoy)
    hidden = [it["id"] for it in envoy.journal() if it["message_id"] != bill.message_id]
    async with assisting(envoy, allow_moves=True) as assistant:
        before = await assistant.uses("search_emails", searches=[{"folder": "Health"}])
        assert "clinic" in before and len(await assistant.entries("list_decisions")) == 3
        assistant.heard = ""
        envoy.privacy = privacy

        (entry,) = await assistant.entries("list_decisions")
        assert await assistant.entries("explain_decision", id=entry["id"])
        assert await assistant.entries("suggest_folder", message_id=bill.message_id)
        await assistant.uses("search_emails", **EVERYWHERE)
        await assistant.uses("list_folders")
        for job_id in hidden:
            assert "no decision" in await assistant.is_refused("explain_decision", id=job_id)
            assert "no decision" in await assistant.is_refused("undo", ids=[job_id])
        for name in ("m1", secret.message_id):
            await assistant.is_refused("read_email", message_id=name)
            await assistant.is_refused("suggest_folder", message_id=name)
            await assistant.moves(name, "Bills", fails=True)
        secrets = ["clinic", "results", "rash", *privacy.get("folders", [])]
        assert [it for it in secrets if it in assistant.heard] == []
    assert user.count("Health") == 5


async def test_a_private_folder_is_named_neither_in_a_reason_nor_in_an_error(user, envoy, model):
    user.creates("Health")
    bill = user.receives()
    model.says(move("Bills", "A bill, so not for health."))
    await run_once(envoy)
    envoy.privacy["folders"] = ["Health"]
    async with assisting(envoy, allow_moves=True) as assistant:
        await assistant.moves(bill.message_id, "health/New", fails=True)
        assistant.heard = ""
        assert len(await assistant.entries("list_decisions")) == 1
        user.renames("Health", "Medical")
        assert "envoyd doctor" in await assistant.is_refused("search_emails", **EVERYWHERE)
        assert "health" not in assistant.heard.lower()


async def test_a_decision_for_a_private_folder_stays_hidden_after_a_drag(user, envoy, model):
    mail = user.receives()
    model.says("Health")
    await run_once(envoy)
    user.drags(mail, "Bills")
    await run_once(envoy)
    envoy.privacy["folders"] = ["Health"]
    async with assisting(envoy) as assistant:
        await assistant.uses("list_decisions")
        assert "Health" not in assistant.heard


async def test_a_private_mail_is_not_reached_through_its_conversation(user, envoy, model):
    envoy.filing["stages"] = ["Active", "Done"]
    first = user.receives("Question", folder="Active", seen=True)
    user.receives("Your rash", "dr@clinic.example", headers={"References": first.message_id})
    model.says("Done")
    await run_once(envoy)
    envoy.privacy["senders"] = ["clinic.example"]
    async with assisting(envoy, allow_moves=True) as assistant:
        (followed,) = await assistant.entries("list_decisions")
        await assistant.is_refused("undo", ids=[followed["id"]])
        assert "rash" not in assistant.heard and user.count("Done") == 2


async def test_moves_are_journalled_under_the_policy_and_can_be_undone(user, envoy):
    envoy.filing["max_new_folders_per_day"] = 1
    mail = user.receives("Gas", folder="Old")
    async with assisting(envoy, allow_moves=True) as assistant:
        await assistant.uses("search_emails", **EVERYWHERE)
        assert "never filed" in await assistant.moves("m1", "Trash", fails=True)
        assert "to Bills, where it is m2. Its id is 1." in await assistant.moves("m1", "Bills")
        assert "in a day" in await assistant.moves("m2", "Another", fails=True)
        assert "no longer there" in await assistant.moves("m1", "Old", fails=True)
        assert user.folder_of(mail) == "Bills"
        assert "back in Old" in await assistant.uses("undo", ids=[1])
        envoy.filing["dry_run"] = True
        assert "dry run" in await assistant.moves(mail.message_id, "Bills", fails=True)
    assert (user.folder_of(mail), user.flags_of(mail)) == ("Old", set())
    assert (envoy.entry(mail)["decided_by"], envoy.entry(mail)["state"]) == ("assistant", "undone")
    assert "your assistant" in envoy.command("why", 1).out


async def test_a_move_cannot_repeat_what_the_user_has_twice_corrected(user, envoy, model):
    model.says("Bills")
    for number in (1, 2):
        wrong = user.receives(**like("Travel", number))
        await run_once(envoy)
        user.drags(wrong, "Travel")
    new = user.receives(**like("Travel", 3))
    async with assisting(envoy, allow_moves=True) as assistant:
        assert "twice taken" in await assistant.moves(new.message_id, "Bills", fails=True)


async def test_snoozed_mail_comes_back(user, envoy):
    mail = user.receives(seen=True)
    async with assisting(envoy, allow_moves=True) as assistant:
        given = {"message_id": mail.message_id, "until": "2 days"}
        assert "Snooze is off" in await assistant.is_refused("snooze_email", **given)
        envoy.snooze["folder"] = "Later"
        assert "no time" in await assistant.is_refused("snooze_email", **given | {"until": "soon"})
        await assistant.uses("snooze_email", **given)
        await run_once(envoy)
        assert [it["source"] for it in await assistant.entries("list_waiting")] == ["Later/2 days"]
    envoy.clock.skip(3 * DAY)
    await run_once(envoy)
    assert (user.folder_of(mail), user.flags_of(mail)) == ("INBOX", set())


async def test_each_account_answers_under_its_name_and_handles_stay_apart(
    server, account_on, user, envoy
):
    work = account_on()
    envoy.add_account("work", work)
    envoy.add_account("away", server.but(port=free_port()))
    user.receives("At home")
    colleague = User(work)
    colleague.receives("At work")
    colleague.close()
    async with assisting(envoy) as assistant:
        found = await assistant.uses("search_emails", searches=[{}])
        assert re.search(r"main:.*m1 .*At home.*work:.*m2 .*At work.*Account away:", found, re.S)
        assert "At work" in await assistant.uses("read_email", message_id="m2")
        await assistant.is_refused("read_email", message_id="m2", account="main")
        assert "At home" not in await assistant.uses("search_emails", account="work", **EVERYWHERE)
        assert "main, work, away" in await assistant.is_refused("explain_decision", id=1)


def test_a_missing_extra_is_one_sentence(envoy, monkeypatch):
    monkeypatch.delitem(sys.modules, "envoy_daemon.mcp.server", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    result = envoy.command("mcp")
    assert (result.code, result.out, len(result.err.splitlines())) == (2, "", 1)
    assert "pip install '.[mcp]'" in result.err


async def test_an_answer_is_dropped_if_its_mail_became_private_meanwhile(user, envoy):
    from mcp import Client

    from envoy_daemon.mcp.server import server_for

    user.receives("Biopsy", sender="dr@clinic.example", folder="Health")
    older = envoy.config
    envoy.privacy["senders"] = ["clinic.example"]
    configs = iter([older, older])  # at the server's start, and at the call's
    async with Client(server_for(lambda: next(configs, envoy.config), allow_moves=False)) as client:
        assistant = Assistant(client)
        await assistant.is_refused("search_emails", **EVERYWHERE)
        await assistant.uses("search_emails", **EVERYWHERE)
    assert "Biopsy" not in assistant.heard
