"""A link that is cut, goes silent, loses replies or crawls, under the daemon and under --once."""

import asyncio
import gc
import itertools
import re
import threading
from collections import Counter
from functools import partial

import pytest

from envoy_daemon.filing import survey_schedule
from envoy_daemon.imap import mailbox, watcher
from envoy_daemon.imap.connection import Deadlines
from envoy_daemon.imap.login import log_in
from envoy_daemon.runtime import once
from tests.reliability.launcher import KILLED
from tests.reliability.scenes import SCENES, filing
from tests.reliability.stage import DOVECOTS
from tests.support.envoy import eventually
from tests.support.sweeps import SOAK, sample, swept
from tests.support.waiting import until

LOST_REPLIES = [
    ("filing", "move+uidplus", "MOVE"),
    ("filing", "move+uidplus", "CREATE"),
    ("filing", "move", "MOVE"),
    *(("filing", "uidplus", it) for it in ("COPY", "STORE", "EXPUNGE")),
    *(("filing", "neither", it) for it in ("COPY", "STORE")),
    ("filing", "cyrus", "MOVE"),
    ("request", "move+uidplus", "APPEND"),
]


@pytest.fixture
def impatient(monkeypatch):
    """A slow machine can make a good link seem silent too, so these tests allow for that."""
    for module in (mailbox, watcher):
        monkeypatch.setattr(module, "Deadlines", partial(Deadlines, silence=1, idle=1))
    monkeypatch.setattr(survey_schedule, "CHECK_SECONDS", 1)


def run_until_filed(stage, scene, how):
    if how == "daemon":
        with stage.envoy.daemon():
            stage.comes_to(*scene.ending)
    else:
        assert any(not stage.envoy.try_once() for _ in range(5))
    stage.holds(*scene.ending)
    assert stage.asked().total() == len(scene.decisions)
    eventually(lambda: not stage.relay.open)


@pytest.mark.parametrize("how", swept(["once", "daemon"], but=["once"]))
@pytest.mark.parametrize(("name", "server", "command"), LOST_REPLIES)
def test_a_lost_reply_makes_no_second_copy(stage_on, name, server, command, how):
    with stage_on(server) as stage:
        stage.relay.lose_reply(command, times=2)
        run_until_filed(stage, SCENES[name](stage), how)
        assert stage.relay.connections > 1
        assert command in stage.relay.names


@pytest.mark.parametrize(
    ("name", "server", "command", "how"),
    sample([(*it, how) for it in LOST_REPLIES for how in ("once", "daemon")], 4, "silence"),
)
def test_a_link_that_goes_silent_in_a_change_makes_no_second_copy(
    stage_on, impatient, name, server, command, how
):
    with stage_on(server) as stage:
        stage.relay.lose_reply(command, silently=True)
        run_until_filed(stage, SCENES[name](stage), how)


@pytest.mark.parametrize("how", ["once", "daemon"])
@pytest.mark.parametrize("server", DOVECOTS if SOAK else ["uidplus"])
def test_the_link_may_end_at_any_command(stage_on, record_property, server, how):
    with stage_on(server) as stage:
        run_until_filed(stage, filing(stage), "once")
        steps = len(stage.relay.commands) - 1
    faults = Counter()

    def fail(command, counter, nth, relay):
        if next(counter) == nth:
            faults["ends"] += 1
            relay.bye() if nth % 2 else relay.cut()

    for nth in sample(range(steps), 3, how):
        print("ending the link after command", nth)
        with stage_on(server) as stage:
            relay = stage.relay
            relay.after("*", partial(fail, counter=itertools.count(), nth=nth, relay=relay))
            run_until_filed(stage, filing(stage), how)
    record_property("the link is cut at a command", faults["ends"])
    assert faults


@pytest.mark.parametrize("how", ["once", "daemon"])
def test_a_link_may_carry_one_byte_at_a_time(stage, how):
    stage.relay.drip = 0
    run_until_filed(stage, filing(stage), how)


@pytest.mark.parametrize("stage", ["uidplus", "neither"], indirect=True)
def test_a_copy_that_the_server_finishes_after_the_reconnect_is_taken_back(stage):
    user, copies = stage.user, itertools.count()
    user.creates("Bills")
    user.receives("Bills 1")

    def crawl(command):
        if next(copies) == 0:
            command.link.cut()
        else:  # the first COPY ends only now
            user.client.select_folder("INBOX")
            user.client.copy("1", "Bills")

    stage.relay.before("COPY", crawl, times=2)
    stage.envoy.run_once()
    stage.holds(("Bills 1", "Bills"))


@pytest.mark.parametrize("fault", ["cut", "bye", "go_silent"])
def test_reconnects_pile_up_no_connections(stage, impatient, fault):
    relay, filed = stage.relay, []
    with stage.envoy.daemon():
        for number in range(2 if fault == "go_silent" else 4):
            idles = relay.names.count("IDLE")
            eventually(lambda idles=idles: relay.names.count("IDLE") > idles)
            getattr(relay, fault)()
            filed.append((stage.user.receives(f"Bills {number}").subject, "Bills"))
            stage.comes_to(*filed)
            eventually(lambda: relay.open <= 2)
    assert set(stage.asked().values()) == {1}
    eventually(lambda: not relay.open)


async def test_a_login_that_is_cancelled_at_any_moment_leaves_no_connection(server, relay):
    gc.disable()  # the collector would close it, some time
    try:
        for steps in range(20):
            login = asyncio.create_task(log_in(relay.account.config(), server, Deadlines()))
            for _ in range(steps):
                await asyncio.sleep(0)
            if not login.cancel():
                login.result().abort()
            await asyncio.wait([login])
        (await log_in(relay.account.config(), server, Deadlines())).abort()  # the last in line
        await until(lambda: not relay.open)
    finally:
        gc.enable()


def test_a_conversation_with_the_model_outlives_the_link(stage):
    stage.user.receives("Bills 1")
    back = threading.Event()
    stage.model.says(lambda _: stage.relay.cut() or (back.wait(60) and "Bills"))
    with stage.envoy.daemon():
        eventually(lambda: stage.model.requests and stage.relay.connections > 2, 60)
        back.set()
        stage.comes_to(("Bills 1", "Bills"))
    assert stage.asked().total() == 1


def test_a_server_that_stays_away_is_reported_and_filing_resumes(stage):
    stage.relay.down = True
    stage.user.receives("Bills 1")
    assert "127.0.0.1" in str(stage.envoy.try_once()["main"])
    assert stage.relay.connections <= once._TRIES
    with stage.envoy.daemon():
        eventually(lambda: stage.relay.connections > once._TRIES + 2)
        stage.heal()
        stage.comes_to(("Bills 1", "Bills"))
    assert stage.envoy.status()["healthy"]


def test_once_gives_up_on_a_silent_server(stage, impatient, monkeypatch):
    monkeypatch.setattr(once, "_RETRY_FOR_SECONDS", 0.75)  # in proportion
    stage.relay.silent = True
    assert "did not answer" in str(stage.envoy.try_once()["main"])
    assert stage.relay.connections <= 2


def test_the_real_deadlines_add_up_to_the_promised_times():
    real = Deadlines()
    assert max(real.idle, survey_schedule.CHECK_SECONDS) + real.silence <= 5 * 60
    # The first try, the time in which another may begin, the longest pause, and that last try.
    longest_pause = 0.5 * 2 ** (once._TRIES - 2)
    assert 2 * real.silence + once._RETRY_FOR_SECONDS + longest_pause + real.logout <= 60


def fetching(uid, item):
    def is_hit(command):
        ranges = (it.partition(b":") for it in command.line.split()[3].split(b","))
        return item in command.line and any(int(a) <= uid <= int(b or a) for a, _, b in ranges)

    return is_hit


def in_folder(relay, command):
    opened = [
        it for it in relay.commands if it.link is command.link and it.name in ("SELECT", "EXAMINE")
    ]
    return re.sub(rb'["\s]', b"", opened[-1].line.split(None, 2)[2]).decode()


@pytest.mark.parametrize("item", [b"BODY.PEEK[]", b"UID"], ids=["its text", "anything of it"])
def test_a_mail_whose_fetch_ends_the_link_is_parked_alone(stage, item):
    relay, is_hit = stage.relay, fetching(2, item)
    mails = [stage.user.receives(f"Bills {number}") for number in range(3)]
    relay.before(
        "FETCH", lambda it: in_folder(relay, it) == "INBOX" and is_hit(it) and it.link.cut()
    )
    ending = Counter([("Bills 0", "Bills"), ("Bills 1", "INBOX"), ("Bills 2", "Bills")])
    for _ in range(12):
        trouble = stage.envoy.try_once()
        if parked := stage.envoy.status()["parked"]:
            break
        assert trouble, "work was left undone in silence"
    stage.envoy.run_once()
    assert (stage.census(), len(parked), stage.asked().total()) == (ending, 1, 2)

    stage.heal()
    stage.envoy.filing["grace"] = "0s"
    for act in (stage.user.reads, stage.user.marks_unread, stage.user.reads):  # as the warning says
        act(mails[1])
        stage.envoy.run_once()
    assert (stage.user.count("Bills"), stage.envoy.status()["parked"]) == (3, [])


def test_a_mail_that_ends_the_link_in_the_survey_holds_up_nothing(stage):
    relay, is_hit = stage.relay, fetching(2, b"UID")
    for number in range(3):
        stage.user.receives(f"Old {number}", folder="Old")
    stage.user.receives("Bills 1")
    relay.before("FETCH", lambda it: in_folder(relay, it) == "Old" and is_hit(it) and it.link.cut())
    stage.envoy.run_once()
    assert stage.census()["Bills 1", "Bills"] == 1
    assert {subject for subject, *_ in stage.envoy.examples()} == {"Old 0", "Old 2"}


def test_a_mail_whose_move_ends_the_link_holds_up_no_other_for_its_folder(stage):
    stage.user.receives("Bills 1")
    stage.user.receives("Bills 2")
    stage.relay.refuse("MOVE", b"NO [UNAVAILABLE] Later")  # so that both are decided first
    assert stage.envoy.try_once()
    stage.heal()
    stage.relay.before("MOVE", lambda it: b"MOVE 1" in it.line and it.link.cut())
    for _ in range(3):
        assert stage.envoy.try_once()
    assert stage.census() == Counter([("Bills 1", "INBOX"), ("Bills 2", "Bills")])


def test_a_move_that_always_ends_the_link_holds_up_no_other_and_is_reported(stage):
    stage.envoy.filing["workers"] = 1
    stage.user.receives("Odd 1")
    stage.user.receives("Bills 1")
    stage.relay.before("MOVE", lambda it: b"Odd" in it.line and it.link.cut())
    for _ in range(3):
        assert stage.envoy.try_once()
    assert stage.census() == Counter([("Odd 1", "INBOX"), ("Bills 1", "Bills")])
    assert not stage.envoy.status()["healthy"]
    stage.heal()
    stage.envoy.run_once()
    stage.holds(("Odd 1", "Odd"), ("Bills 1", "Bills"))


@pytest.mark.parametrize("folder", ["INBOX", "Old"])
def test_a_mail_that_kills_the_process_is_set_aside_alone(stage, launcher, folder):
    stage.user.receives("Bills 0")
    poison = stage.user.receives("Bills 1", body="Hemlock", folder=folder)
    stage.user.receives("Bills 2")
    stage.user.receives("Old 1", folder="Old")

    def restart_until_it_lives():
        runs = (launcher.run(stage.envoy, "--once", poison="Hemlock").code for _ in range(8))
        assert list(itertools.takewhile(bool, runs)) in ([KILLED] * 3, [KILLED] * 4)

    restart_until_it_lives()
    assert len(stage.envoy.status()["parked"]) == (folder == "INBOX")
    assert ("Old 1", "Old", None) in stage.envoy.examples()
    if folder == "INBOX":
        stage.user.reads(poison)  # which brings it before the survey
        restart_until_it_lives()
    assert (stage.user.count("Bills"), stage.user.folder_of(poison)) == (2, folder)
