"""Searches give the right mail, whatever the server ignores, refuses or leaves out."""

import time

import pytest

from envoy_daemon.core.clock import local_time
from envoy_daemon.core.values import Query, Ref
from tests.support import quirks
from tests.support.envoy import DAY
from tests.support.user import compose

pytestmark = pytest.mark.variant("dovecot")

CRITERIA = {
    "SUBJECT": b"SUBJECT " + quirks.TEXT,
    "FROM": b"FROM " + quirks.TEXT,
    "days": rb"(?:SINCE|BEFORE) \S+",
    "UNSEEN": b"UNSEEN",
    "UIDs": rb"UID [\d:,*]+",
}


def refusing(criterion):
    return lambda relay: quirks.answers_search_with(relay, criterion, b"BAD Unknown")


def finding_nothing_by(criterion):
    return lambda relay: quirks.answers_search_with(relay, criterion, b"OK Done", b"* SEARCH")


def ignoring(criterion):
    return lambda relay: quirks.ignores_in_search(relay, criterion)


FAULTS = {
    "a count alone": quirks.esearch_counts_only,
    "MIN and MAX alone": lambda relay: relay.replace(rb" UID ALL \S+", b" UID MIN 1 MAX 9"),
    "positions": lambda relay: relay.replace(rb" UID ALL \S+", b" ALL 1"),
    "an empty ESEARCH": lambda relay: relay.replace(rb" UID ALL \S+", b" UID"),
    "no answer": lambda relay: relay.refuse("SEARCH", b"OK Done"),
    "a lasting failure": lambda relay: relay.refuse("SEARCH", b"NO [SERVERBUG] Try again later"),
    **{f"refuses {it}": refusing(it.encode()) for it in ("RETURN", "CHARSET", "UNDELETED")},
    **{f"refuses {name}": refusing(it.partition(b" ")[0]) for name, it in CRITERIA.items()},
    **{f"ignores {name}": ignoring(it) for name, it in CRITERIA.items()},
    **{f"nothing by {it}": finding_nothing_by(it.encode()) for it in ("UNSEEN", "CHARSET", "UID")},
}


@pytest.mark.parametrize("fault", FAULTS)
async def test_each_question_has_the_right_answer(relay, connect, user, fault):
    user.deletes(user.receives("Gone"))
    user.receives("Invoice for Köln", arrived=time.time() - 9 * DAY, seen=True)
    user.receives("Invoice 2", "bob@b.example")
    user.receives("Picnic", seen=True)
    user.deletes(user.receives("Invoice 3"), expunge=False)
    FAULTS[fault](relay)
    mailbox = await connect(relay.account)

    async def found(**query):
        return sorted(ref.uid for ref, _ in await mailbox.search(Query(**query)))

    last_week = local_time(time.time() - 4 * DAY).date()
    assert await found(subject_contains="invoice") == [2, 3]
    assert await found(subject_contains="KÖLN", sender="ann@") == [2]
    assert await found(sender="bob") == [3]
    assert (await found(since=last_week), await found(before=last_week)) == ([3, 4], [2])
    assert await found() == [2, 3, 4]

    status = (await mailbox.status(["INBOX"]))["INBOX"]
    refs = [Ref("INBOX", status.uidvalidity, uid) for uid in range(1, 6)]
    assert await mailbox.present(refs) == set(refs[1:4])
    assert (await mailbox.listing("INBOX", first=3)).uids == {3, 4}
    assert (await mailbox.listing("INBOX", newest=2)).uids == {3, 4}
    assert (await mailbox.unread("INBOX", status=status)).uids == {3}
    assert (await mailbox.unread("INBOX", since=time.time())).uids == {3}
    listing = await mailbox.listing("INBOX")
    assert (listing.uids, listing.unread) == ({2, 3, 4}, {3})


async def test_a_count_without_uids_is_not_taken_for_no_mail(relay, relayed, user):
    user.receives()
    quirks.esearch_counts_only(relay)
    assert await relayed.may_be("INBOX", 1, 9, "UNFLAGGED") == {1}


async def test_the_open_folders_total_follows_a_deletion(mailbox, user):
    gone, _ = user.receives(), user.receives()
    assert (await mailbox.flags("INBOX", range(1, 9))).total == 2
    user.deletes(gone)
    assert (await mailbox.flags("INBOX", range(1, 9))).total == 1


def test_where_undeleted_is_ignored_deleted_mail_is_left_alone(user, envoy, model, relay):
    envoy.through(relay)
    quirks.ignores_in_search(relay, b"UNDELETED")
    user.deletes(user.receives("Invoice 1"), expunge=False)
    user.receives("Invoice 2")
    model.says("Bills")
    envoy.run_once()
    assert [request.subject for request in model.requests] == ["Invoice 2"]
    assert "Invoice 1" not in envoy.command("search", "invoice").out


def test_a_search_that_misses_mail_is_noticed_and_the_mail_is_filed(user, envoy, model, relay):
    envoy.through(relay)
    finding_nothing_by(b"UNSEEN")(relay)
    invoice = user.receives()
    report = " ".join(envoy.command("doctor").out.split())
    assert "finds 0 unread mails, but STATUS counts 1; the search is wrong" in report
    model.says("Bills")
    assert "the search is wrong" in envoy.command("--once").err
    assert user.folder_of(invoice) == "Bills"


@pytest.mark.parametrize("cause", ["mail comes", "deleted mail"])
async def test_a_harmless_difference_costs_no_fetch(relay, relayed, user, cause):
    user.receives()
    if cause == "deleted mail":
        user.deletes(user.receives(), expunge=False)
    status = (await relayed.status(["INBOX"]))["INBOX"]
    if cause == "mail comes":
        user.receives()
    await relayed.unread("INBOX", status=status)
    assert "FETCH" not in relay.names and not relayed.search_faults


async def test_where_status_is_off_the_whole_folder_is_checked_once(server, relay, relayed, user):
    server.process.deliver(server.user, [compose()] * 1500, seen=True)
    relay.replace(rb"(\* STATUS .*UNSEEN) \d+", rb"\1 77")
    traffic = []
    for unread in (0, 1, 1):
        if len(traffic) == 1:
            user.receives()
        relay.bytes_down = 0
        status = (await relayed.status(["INBOX"]))["INBOX"]
        assert len((await relayed.unread("INBOX", status=status)).uids) == unread
        traffic.append(relay.bytes_down)
    assert traffic[0] > 2 * traffic[1] > 20 * traffic[2]
    assert "STATUS counts 77" in relayed.search_faults[0]
