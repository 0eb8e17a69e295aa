"""Folders that IDLE does not show are polled less often while nothing happens in them."""

import time

import pytest

from envoy_daemon.core.clock import next_midnight
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from envoy_daemon.outbox.compose import compose
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.wiring import pipeline_for

HOUR = 3600


class StillClock:
    """Time passes only when the test says so."""

    def __init__(self):
        self.moment = next_midnight(time.time()) - 12 * HOUR

    def now(self):
        return self.moment


@pytest.fixture
async def pipeline(envoy):
    envoy.filing["mode"] = "llm"
    envoy.accounts[0]["addresses"] = ["me@example.test"]
    envoy.snooze["folder"] = "Later"
    envoy.follow_up["after"] = "3d"
    config = envoy.config
    shared = Shared(config, daemon=True)
    shared.clock = StillClock()
    async with pipeline_for(config.accounts[0], shared) as (pipeline, _):
        await pipeline.connect()
        yield pipeline


@pytest.fixture
async def pause_after(pipeline):
    """Gives a function that lets time pass, and tells how long the daemon would then sleep."""

    async def pause_after(seconds, part):
        pipeline.clock.moment += seconds
        await pipeline.work_until_idle(lambda: None)
        while pipeline.workers.in_hand:
            await pipeline.wakeup.wait()
            await pipeline.work_until_idle(lambda: None)
        return pipeline.chores.running[part].due_in()

    await pause_after(0, "snooze")
    return pause_after


async def test_a_quiet_account_wakes_only_for_its_check(pipeline, pause_after):
    await pause_after(37, "snooze")  # which puts the polls out of step with the check
    pauses = []
    while sum(pauses) < 4 * CHECK_SECONDS:
        pauses.append(pipeline.seconds_until_due())
        await pause_after(pauses[-1], "snooze")
    await pause_after(pipeline.survey.seconds_left(), "snooze")
    assert pipeline.seconds_until_due() == pytest.approx(CHECK_SECONDS)


async def test_a_reply_is_looked_for_within_a_minute_however_quiet_it_is(pipeline, pause_after):
    pipeline.store.outbox.add(compose("welcome", "Welcome", "Reply to this.", time.time()))
    assert max([await pause_after(quiet, "conversations") for quiet in (120, 240, HOUR)]) == 40


async def test_a_poll_that_finds_nothing_takes_one_step(pipeline, pause_after):
    await pause_after(10, "snooze")
    pipeline.clock.moment += 6
    assert not pipeline.chores.running["conversations"].due_in()
    assert not await pipeline.advance()
    assert pipeline.chores.running["conversations"].due_in()


async def test_quiet_snooze_folders_are_polled_ever_less_often_until_a_drag(user, pause_after):
    await pause_after(10, "snooze")  # which finds the folders that the first look has created
    assert [await pause_after(it, "snooze") for it in (10, 10, 20, 160)] == [10, 10, 20, 100]
    user.drags(user.receives(folder="Bills", seen=True), "Later/Tomorrow")
    assert await pause_after(100, "snooze") == 10


@pytest.mark.parametrize(("name", "pause"), [("6s", 3), ("1min", 10), ("10min", 30)])
async def test_slower_polling_does_not_make_a_short_snooze_late(user, pause_after, name, pause):
    user.creates(f"Later/{name}")
    await pause_after(10, "snooze")
    assert await pause_after(HOUR, "snooze") == pause


async def test_a_drag_is_seen_before_its_day_ends(pause_after):
    await pause_after(10, "snooze")
    assert await pause_after(12 * HOUR - 70, "snooze") == 50


async def test_a_quiet_sent_folder_is_polled_less_often_until_mail_is_sent(user, pause_after):
    assert [await pause_after(it, "conversations") for it in (15, 45, 300)] == [15, 30, 120]
    user.sends("Lunch?")
    await pause_after(120, "conversations")
    assert await pause_after(15, "conversations") == 15


async def test_a_look_at_the_snooze_folders_gives_way_to_new_mail(
    user, model, pipeline, pause_after, monkeypatch
):
    model.says("Bills")
    mail, places = user.receives(), []
    folders_in = pipeline.mailbox.folders_in

    async def noting_the_place(root):
        places.append(user.folder_of(mail))
        return await folders_in(root)

    monkeypatch.setattr(pipeline.mailbox, "folders_in", noting_the_place)
    pipeline.inbox_changed()
    await pause_after(0, "snooze")
    assert set(places) == {"Bills"}
