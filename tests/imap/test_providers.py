"""Providers' documented particulars, imitated by Dovecot's settings or replayed by the relay."""

import re
import string

import pytest

from envoy_daemon.core.errors import (
    CommandRefused,
    ConnectionLost,
    FolderMissing,
    Renumbered,
    TryLater,
)
from envoy_daemon.core.values import Folder, Query, Role
from tests.support import quirks
from tests.support.mailboxes import refs_in
from tests.support.providers import PROVIDERS
from tests.support.user import compose

on_dovecot = pytest.mark.variant("dovecot")


async def roles(mailbox):
    return {folder.name: folder.role for folder in await mailbox.folders()}


@on_dovecot
async def test_gmails_own_labels_take_no_filing(relay, connect, user):
    PROVIDERS["Gmail"].imitate(relay, user)
    user.creates("Reisen", "[Gmail]/Entwürfe")
    assert await roles(await connect(relay.account)) == {
        "INBOX": Role.INBOX,
        "Reisen": Role.ORDINARY,
        "[Gmail]": Role.CONTAINER,
        "[Gmail]/Alle Nachrichten": Role.ALL,
        "[Gmail]/Entwürfe": Role.DRAFTS,
        "[Gmail]/Wichtig": Role.IMPORTANT,
    }


@on_dovecot
async def test_protons_folders_lie_below_folders(relay, connect, user):
    PROVIDERS["Proton Bridge"].imitate(relay, user)
    user.creates("Folders/Bills", "Archive", "Spam")
    letter = user.receives()
    mailbox = await connect(relay.account)
    await mailbox.create("Travel/2026")
    await mailbox.move(await refs_in(mailbox), "Travel/2026")
    assert user.folder_of(letter) == "Folders/Travel/2026"
    targets = {name for name, role in (await roles(mailbox)).items() if role.takes_filing}
    assert targets == {"INBOX", "Archive", "Bills", "Travel", "Travel/2026"}
    assert mailbox.name_problem("Labels/Blue")
    for _ in range(2):
        await mailbox.subscribe("Bills")


@on_dovecot
async def test_icloud_names_its_capabilities_only_when_asked_after_login(relay, connect, user):
    PROVIDERS["iCloud"].imitate(relay, user)
    assert "UIDPLUS" in (await connect(relay.account)).capabilities


async def test_microsofts_lack_of_utf8_search_is_made_up_for(relay, relayed, user):
    quirks.searches_only_ascii(relay)
    user.receives("Grüße aus Köln", "ann@a.example")
    user.receives("Grüße aus Köln", "bob@b.example")
    user.receives("Grüße aus Bonn", "ann@a.example")
    hits = await relayed.search(Query(sender="ann@", subject_contains="KÖLN"))
    assert [ref for ref, _ in hits] == (await refs_in(relayed))[:1]


@pytest.mark.parametrize("command", ["SELECT", "MOVE"])
@pytest.mark.parametrize(
    ("status", "error"),
    [
        (b"BAD Request is throttled. Suggested Backoff Time: 299961 milliseconds", TryLater),
        (b"NO [THROTTLED] Account exceeded command or bandwidth limits.", TryLater),
        (b"NO [INUSE] Mailbox in use", TryLater),
        (b"NO Server Unavailable. 15", TryLater),
        (b"BAD User is authenticated but not connected.", ConnectionLost),
        (b"NO [NOPERM] Permission denied", CommandRefused),
    ],
)
async def test_a_refusal_is_sorted_by_scope(relay, relayed, user, command, status, error):
    user.receives()
    user.creates("Bills")
    refs = await refs_in(relayed)
    relay.refuse(command, status)
    with pytest.raises(error, match=r"127\.0\.0\.1") as raised:
        await relayed.move(refs, "Bills")
    assert isinstance(raised.value, TryLater) == (error is TryLater)
    assert not isinstance(raised.value, FolderMissing)


async def test_a_throttled_account_is_not_asked_mail_by_mail(relay, relayed, user):
    user.receives(), user.receives()
    relay.refuse("FETCH", b"BAD Request is throttled.")
    with pytest.raises(TryLater):
        await relayed.stubs(await refs_in(relayed))
    assert relay.names.count("FETCH") == 1


async def test_a_missing_folder_is_recognised_without_a_code(relay, relayed, user):
    user.receives()
    relay.replace(rb" NO .*\r", b" NO Failed\r")
    with pytest.raises(FolderMissing):
        await relayed.move(await refs_in(relayed), "Nowhere")
    with pytest.raises(FolderMissing):
        await relayed.unread("Nowhere")
    assert len(await refs_in(relayed)) == 1


@pytest.mark.variant("no-idle")  # like Yahoo, it has no ESEARCH
async def test_yahoos_message_limit_hides_no_mail(server, relay, connect, user):
    server.process.deliver(server.user, [compose()] * 10)
    user.creates("Bills")
    relay.replace(b" UIDPLUS", b" UIDPLUS MESSAGELIMIT=4")
    quirks.cuts_searches(relay, 4)
    mailbox = await connect(relay.account)
    assert len((await mailbox.unread("INBOX")).uids) == 10
    assert len(await mailbox.move(await refs_in(mailbox), "Bills")) == 10
    moves = [it.line.split()[3] for it in relay.commands if it.name == "MOVE"]
    assert moves == [b"1:4", b"5:8", b"9:10"]


@pytest.mark.variant("quota")
async def test_a_full_account_is_tried_later(mailbox, user):
    letter = user.receives(body="a line of text\n" * 4000)
    user.creates("Bills")
    with pytest.raises(TryLater, match="quota"):
        await mailbox.copy(await refs_in(mailbox), "Bills")
    assert user.folder_of(letter) == "INBOX"


@pytest.mark.variant("special")
async def test_flagged_and_shared_folders_take_no_filing(server, connect, user):
    user.creates("Weg/Alt", "Team/Plans")
    mailbox = await connect(server)
    found = await roles(mailbox)
    assert [found[it] for it in ("Weg", "Weg/Alt", "Team/Plans")] == [
        *[Role.TRASH] * 2,
        Role.SHARED,
    ]
    assert mailbox.name_problem("Team/New")


@pytest.mark.variant("dotted")
async def test_a_slash_within_a_name_still_leads_to_its_folder(server, connect, user):
    user.client.create_folder("In/Out")
    user.receives()
    mailbox = await connect(server)
    assert Folder("In/Out") in await mailbox.folders()
    await mailbox.move(await refs_in(mailbox), "In/Out")
    assert user.client.folder_status("In/Out")[b"MESSAGES"] == 1


@pytest.mark.variant("dovecot", "prefix", "cyrus")
async def test_a_name_without_a_problem_can_be_created(mailbox):
    names = [*(f"a{it}b" for it in string.punctuation), "~x", "x" * 240, "Ü" * 200]
    allowed = [name for name in names if mailbox.name_problem(name) is None]
    for name in allowed:
        await mailbox.create(name)
    assert set(map(Folder, allowed)) <= set(await mailbox.folders())
    assert len(allowed) > 15


@on_dovecot
@pytest.mark.parametrize("folder", ["INBOX", "Bills"])
async def test_a_restore_makes_old_refs_stale(server, mailbox, user, folder):
    user.receives(folder=folder)
    [before] = await mailbox.stubs(await refs_in(mailbox, folder))
    server.process.renumber(server.user, folder)
    with pytest.raises(ConnectionLost):  # Dovecot gives up on a session that has seen the folder
        await mailbox.stubs([before.ref])
    await mailbox.connect()
    with pytest.raises(Renumbered):
        await mailbox.stubs([before.ref])
    [after] = await mailbox.stubs(await refs_in(mailbox, folder))
    assert after.fingerprint == before.fingerprint


async def test_a_copy_is_tried_again_without_mail_that_has_just_gone(relay, relayed, user):
    gone, kept = user.receives(), user.receives()
    user.creates("Bills")
    refs = await refs_in(relayed)
    relay.before("COPY", lambda _: user.deletes(gone), times=1)
    relay.refuse("COPY", b"NO [EXPUNGEISSUED] Some messages no longer exist", times=1)
    assert list(await relayed.copy(refs, "Bills")) == refs[1:]
    assert user.copies_of(kept) == ["Bills", "INBOX"]


@pytest.mark.parametrize("copies", [b"1:4294967295", b"1:2"])
async def test_a_garbled_copyuid_confirms_nothing(relay, relayed, user, copies):
    user.receives()
    user.creates("Bills")
    relay.replace(rb"(COPYUID \d+ \d+) \d+", rb"\1 " + copies)
    assert await relayed.move(await refs_in(relayed), "Bills") == {}


async def test_a_read_only_inbox_is_not_copied_from(relay, relayed, user):
    letter = user.receives()
    user.creates("Bills")
    relay.replace(b"READ-WRITE", b"READ-ONLY")
    with pytest.raises(CommandRefused, match="read but not changed"):
        await relayed.copy(await refs_in(relayed), "Bills")
    assert user.folder_of(letter) == "INBOX"


@on_dovecot
async def test_a_pass_takes_few_commands_and_bytes_however_much_mail(server, relay, relayed, user):
    server.process.deliver(server.user, [compose()] * 3000, seen=True)
    user.creates(*(f"Folder {n}" for n in range(20)))
    names = [folder.name for folder in await relayed.folders()]
    await relayed.unread("INBOX")
    relay.commands.clear()
    assert len(await relayed.status(names)) == 21
    relay.bytes_down = 0
    assert len((await relayed.listing("INBOX", newest=2000)).uids) == 2000
    assert relay.bytes_down < 1000
    assert relay.names == ["NOOP", "LIST", "NOOP", "SEARCH", "SEARCH"]


@pytest.mark.variant("no-move")
async def test_many_scattered_mails_go_in_short_commands(server, relay, relayed, user):
    server.process.deliver(server.user, [compose()] * 4400)
    refs = (await refs_in(relayed))[::2]
    await relayed.remove(refs)
    assert user.count("INBOX", deleted=True) == 2200
    assert max(len(it.line) for it in relay.commands) < 8192
    assert not any(re.match(rb"\w+ (EXPUNGE|CLOSE)", it.line) for it in relay.commands)


@pytest.mark.parametrize("has_folders", [True, False])
@pytest.mark.variant("prefix", "courier")
async def test_without_namespace_the_prefix_is_found_out(relay, connect, user, has_folders):
    user.creates(*["Travel"] * has_folders)
    letter = user.receives()
    relay.refuse("NAMESPACE", b"BAD Unknown command")
    mailbox = await connect(relay.account)
    await mailbox.create("Bills")
    await mailbox.copy(await refs_in(mailbox), "Bills")
    assert "Bills" in user.copies_of(letter)
    assert Folder("Bills") in await mailbox.folders()


async def test_a_move_that_reports_no_expunge_confirms_nothing(relay, relayed, user):
    user.receives()
    user.creates("Bills")
    refs = await refs_in(relayed)
    relay.refuse("MOVE", b"OK [COPYUID 1 %d 1] Done" % refs[0].uid)
    assert await relayed.move(refs, "Bills") == {}


async def test_a_flag_is_set_again_without_mail_that_has_just_gone(relay, relayed, user):
    gone, _ = user.receives(), user.receives()
    refs = await refs_in(relayed)
    relay.before("STORE", lambda _: user.deletes(gone), times=1)
    relay.refuse("STORE", b"NO Some messages no longer exist", times=1)
    await relayed.mark_seen(refs)
    assert [it.seen for it in await relayed.stubs(refs)] == [True]


async def test_an_outage_is_not_taken_for_vanished_folders(relay, relayed, user):
    user.creates("Bills")
    relay.refuse("STATUS", b"NO [UNAVAILABLE] Try again later")
    with pytest.raises(TryLater):
        await relayed.status(["Bills"])


@pytest.mark.variant("cyrus")
async def test_cyrus_takes_a_mail_with_bare_line_feeds(mailbox, user):
    await mailbox.append("INBOX", b"Subject: Hello\n\nHello.\n")
    assert user.count("INBOX") == 1
