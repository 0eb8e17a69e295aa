"""With many folders, few are counted before a move, and yet no drag is missed."""

import time

import pytest

from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from tests.support.envoy import DAY, eventually
from tests.support.histories import has_filed, like
from tests.support.slow_link import SlowLink

QUIET = [f"Quiet{number:02}" for number in range(40)]

pytestmark = [pytest.mark.variant("no-move"), pytest.mark.sweep]  # it has no LIST-STATUS either


@pytest.fixture(autouse=True)
def many_folders(user, envoy, relay, model):
    user.creates(*QUIET)
    has_filed(user, "Bills", "Travel", "Health", each=4)
    envoy.through(relay)
    model.says("Bills")


def at_rest(relay):
    """Wait until the daemon has done all that it has been woken for."""
    eventually(lambda: relay.open == 2)
    sent = -1
    while sent < len(relay.commands):
        sent = len(relay.commands)
        time.sleep(0.7)
    relay.commands.clear()


def counted(relay):
    return {it.line.split()[2].strip(b'"').decode() for it in relay.commands if it.name == "STATUS"}


def test_few_commands_come_before_the_move(user, envoy, relay):
    with envoy.daemon():
        for _ in range(2):
            at_rest(relay)
            user.receives(**like("Bills"))
            eventually(lambda: "COPY" in relay.names)
            assert relay.names.index("COPY") <= 17


@pytest.mark.variant("no-move", "no-uidplus")
@pytest.mark.parametrize("source", ["filed", "kept", "old"])
def test_a_drag_to_a_quiet_folder_just_before_a_mail_counts(user, envoy, relay, model, source):
    model.says("INBOX" if source == "kept" else "Bills")
    dragged = user.receives(
        "Your pizza", "pizza@oven.example", folder=QUIET[0] if source == "old" else "INBOX"
    )
    envoy.run_once()
    relay.commands.clear()
    with envoy.daemon():
        at_rest(relay)
        user.drags(dragged, QUIET[30])
        new = user.receives("Your pizza again", "pizza@oven.example")
        eventually(lambda: any(it["message_id"] == new.message_id for it in envoy.journal()))
    assert QUIET[30] in [it["folder"] for it in envoy.entry(new)["candidates"]]


def test_precedents_candidates_are_looked_at(user, envoy, relay):
    envoy.run_once()
    with envoy.daemon():
        at_rest(relay)
        user.drags_all("Health", QUIET[30])
        new = user.receives(**like("Health") | {"sender": "other@lab.example"})
        eventually(lambda: envoy.journal())
    assert envoy.entry(new)["candidates"][0]["folder"] == QUIET[30]


def test_a_late_mail_still_waits_for_every_folder(user, envoy, relay):
    with envoy.daemon():
        at_rest(relay)
        filtered = user.receives("Filtered", folder=QUIET[30], arrived=time.time() - 5)
        user.drags(filtered, "INBOX")
        late = user.receives("Late", "far@away.example", arrived=time.time() - 2 * DAY)
        eventually(lambda: user.copies_of(late) == ["Bills"])
    assert user.folder_of(filtered) == "INBOX"


def test_private_folders_are_counted_before_each_mail(user, envoy, relay, model):
    envoy.privacy["folders"] = [QUIET[30]]
    with envoy.daemon():
        at_rest(relay)
        for number in range(4):
            user.receives(f"Therapy {number}", "desk@couch.example", folder=QUIET[30], seen=True)
        user.receives("Therapy 5", "desk@couch.example")
        eventually(lambda: envoy.journal())
    assert not model.requests


def test_polls_count_no_folder_and_quiet_ones_take_turns(user, envoy, relay):
    relay.refuse("IDLE", b"BAD Unknown command")
    envoy.accounts[0]["poll_seconds"] = 1
    with envoy.daemon():
        eventually(lambda: "IDLE" in relay.names and relay.names.count("NOOP") > 20)
        relay.commands.clear()
        eventually(lambda: relay.names.count("NOOP") > 50)
        assert counted(relay) == {"INBOX"}
        for check in range(3):
            before = counted(relay)
            envoy.clock.skip(CHECK_SECONDS)
            eventually(lambda before=before: counted(relay) != before)
            polls = relay.names.count("NOOP")
            eventually(lambda polls=polls: relay.names.count("NOOP") > polls + 1)
            assert check or len(counted(relay)) == 21
        assert counted(relay) >= set(QUIET)


def test_on_a_slow_link_commands_share_round_trips(server, user, envoy):
    with SlowLink(server, 0.025) as link:
        envoy.through(link)
        envoy.run_once()
        # Two of them are the scan that follows a survey which has found mail.
        assert (len(envoy.examples()), link.bursts <= 17 + 3 * 2) == (12, True)
        # INBOX's flags, and of each folder the flags with the headers, then the text.
        assert link.names.count("FETCH") == 1 + 3 * 2
        link.bursts = 0
        envoy.run_once()
        assert (link.names.count("STATUS") > 80, link.bursts <= 15) == (True, True)


def test_a_server_that_hangs_up_on_a_pipeline_is_asked_one_by_one(envoy, relay):
    def hang_up(_):
        if len(link.lines) > len(relay.commands):
            relay.cut()

    relay.before("STATUS", hang_up)
    with SlowLink(relay.account, 0.005) as link:
        relay.before("CAPABILITY", lambda _: (link.lines.clear(), relay.commands.clear()))
        envoy.through(link)
        envoy.run_once()
    assert (len(envoy.examples()), link.connections) == (12, 2)
