"""Mail, the user, the server and the model act in any order; the user's wishes always hold."""

import asyncio
import itertools
import time
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
)

from envoy_daemon.store.job import UNDER_WAY
from tests.reliability.stage import LIVES, play_lives
from tests.support.consistency import check_store
from tests.support.envoy import eventually
from tests.support.model_replies import OVERLOADED, move
from tests.support.user import Letter

SEEN, FLAGGED, ANSWERED = "\\Seen", "\\Flagged", "\\Answered"
TOPICS = ["Bills", "Travel", "INBOX"]
any_time = st.sampled_from(["now", "read", "answered"])
lost_replies = st.sampled_from(["MOVE COPY", "CREATE MOVE STORE", "FETCH EXPUNGE"])
any_mail = st.integers(0, 11)
has_mail = precondition(lambda self: self.mails)
has_folders = precondition(lambda self: self.folders())


@dataclass
class Mail:
    """What is true of one mail, by the user's account."""

    letter: Letter
    when: str | None  # the model's time for it, or None where nothing waits
    folder: str = "INBOX"
    flags: set = field(default_factory=set)
    may_decide: int = 1  # on its arrival, and each time that it is marked unread in INBOX
    due: bool = True  # Envoy owes it a decision
    pinned: bool = False  # the user put it back in INBOX, as Envoy can know
    noticed_outside: bool = False
    noticed_read: bool = False  # in INBOX, at Envoy's last run
    noticed_in: str = ""  # its folder then
    must_leave: bool = True  # once its time has come, if it can wait
    was_read: bool = False

    @property
    def is_fair_game(self):
        if self.folder != "INBOX" or self.pinned or FLAGGED in self.flags:
            return False
        if self.when is None:
            return SEEN not in self.flags
        return self.when == "now" or {"read": SEEN, "answered": ANSWERED}[self.when] in self.flags

    @property
    def is_owed_a_move(self):
        if self.when is None:
            return self.due
        return self.must_leave and (SEEN in self.flags or not self.was_read)


class Life(RuleBasedStateMachine):
    def __init__(self, staged, when):
        super().__init__()
        self.waits = when != "arrival"
        self.staged, self.stack = staged, ExitStack()
        self.mails, self.numbers = [], itertools.count(1)
        self.banished = set()  # folders that Envoy has seen, and the user has since removed
        self.known = set()
        self.answers = Counter()
        self.model_is_up = True
        self.passed_through = False  # a mail has come to a folder and left it between two runs

    @initialize(
        topics=st.lists(st.sampled_from(TOPICS), min_size=2, max_size=3),
        lost=lost_replies,
    )
    def begin(self, topics, lost):
        self.stage = self.stack.enter_context(self.staged)
        self.stage.model.says(self.advise)
        self.stage.envoy.filing["max_new_folders_per_day"] = 100
        self.stage.envoy.filing |= {"when": "judged" if self.waits else "arrival", "grace": "0s"}
        self.stage.envoy.clock.sleep = lambda _: asyncio.sleep(0.01)
        for topic, when in zip(
            ["Bills", *topics], ["now", "read", "answered", "now"], strict=False
        ):
            self.mail_arrives(topic, when, with_id=True)
        self.envoy_runs_and_loses_replies(lost)
        # So that even a few steps meet mail that is filed, put back, and new.
        self.the_user_drags(0, back=True)
        self.mail_arrives(topics[0], "read", with_id=False)

    def teardown(self):
        with self.stack:
            if hasattr(self, "stage"):
                self.model_is_up = True
                self.envoy_runs()
                if self.waits:
                    self.the_user_deals_with_everything()
                    self.envoy_runs()
                self.each_mail_lies_once_where_it_should_with_its_flags()
                self.nothing_is_decided_twice_unasked()

    def advise(self, request):
        if not self.model_is_up:
            return OVERLOADED
        self.answers[request.subject] += request.turn == 1
        topic, _, when = request.subject.split()
        if request.turn > 1 or topic == "INBOX":
            return "INBOX"
        return move(topic, when=when if self.waits else None)

    @property
    def user(self):
        return self.stage.user

    def pick(self, number):
        return self.mails[number % len(self.mails)]

    def folders(self):
        return sorted(self.known - {"INBOX"})

    # The world

    @rule(topic=st.sampled_from(TOPICS), when=any_time, with_id=st.booleans())
    def mail_arrives(self, topic, when, with_id):
        """Each has a sender of its own, so that a drag teaches nothing of the others."""
        number = next(self.numbers)
        letter = self.user.receives(
            f"{topic} {number} {when}",
            f"news@shop{number}.example",
            message_id=None if with_id else "",
            arrived=time.time() - 60,
        )
        self.mails.append(Mail(letter, when if self.waits else None))

    @rule()
    def the_model_fails_or_recovers(self):
        self.model_is_up = not self.model_is_up

    @rule(number=any_mail)
    def a_folder_is_renumbered(self, number):
        folders = ["INBOX", "INBOX", *self.folders()]
        self.stage.restore(folder := folders[number % len(folders)])
        for mail in self.mails:
            # A mark that Envoy has not seen yet cannot be told from how the mail was restored.
            if mail.folder == folder:
                mail.due &= mail.may_decide == 1
                mail.noticed_read = False

    # The user

    @has_mail
    @rule(number=any_mail, flag=st.sampled_from([SEEN, SEEN, FLAGGED]))
    def the_user_toggles(self, number, flag):
        mail = self.pick(number)
        (self.user.unflags if flag in mail.flags else self.user.flags)(mail.letter, flag)
        mail.flags ^= {flag}
        mail.was_read |= flag == SEEN
        mail.may_decide += flag == SEEN and SEEN not in mail.flags
        if not self.waits:
            mail.due = mail.is_fair_game and flag == SEEN and mail.noticed_read

    @precondition(lambda self: self.waits and self.mails)
    @rule(number=any_mail)
    def the_user_answers(self, number):
        self.user.flags((mail := self.pick(number)).letter, ANSWERED)
        mail.flags.add(ANSWERED)

    @has_mail
    @rule(number=any_mail, back=st.booleans())
    def the_user_drags(self, number, back):
        mail = self.pick(number)
        to = "INBOX" if mail.folder == "Mine" or (back and mail.folder != "INBOX") else "Mine"
        self.user.drags(mail.letter, to)
        self.banished.discard(to)
        self.leaves_its_folder(mail)
        mail.folder, mail.noticed_in = to, ""
        mail.due = mail.must_leave = mail.noticed_read = False
        mail.pinned |= to == "INBOX" and mail.noticed_outside

    @has_mail
    @rule(number=any_mail)
    def the_user_deletes(self, number):
        self.user.deletes((mail := self.pick(number)).letter)
        self.leaves_its_folder(mail)
        self.mails.remove(mail)

    def the_user_deals_with_everything(self):
        for number, mail in enumerate(self.mails):
            self.the_user_answers(number)
            if SEEN not in mail.flags:
                self.the_user_toggles(number, SEEN)

    def leaves_its_folder(self, mail):
        self.passed_through |= mail.folder not in ("INBOX", mail.noticed_in)

    @has_folders
    @rule(number=any_mail, rename=st.booleans())
    def the_user_renames_or_deletes_a_folder(self, number, rename):
        folder = self.folders()[number % len(self.folders())]
        inside = [mail for mail in self.mails if mail.folder == folder]
        if rename:
            self.user.renames(folder, new := f"Renamed{next(self.numbers)}")
            for mail in inside:
                mail.folder = new
        else:
            self.user.deletes_folder(folder)
            self.mails = [mail for mail in self.mails if mail not in inside]
        for mail in self.mails:
            if self.waits and mail.folder == "INBOX":
                mail.may_decide += 1  # the folder that it waits for may be gone
        self.known.remove(folder)
        self.banished.add(folder)

    # Envoy

    @rule(lost=lost_replies)
    def envoy_runs_and_loses_replies(self, lost):
        for command in lost.split():
            self.stage.relay.lose_reply(command)
        self.envoy_runs()

    @rule()
    def envoy_runs_as_the_daemon(self):
        envoy, before = self.stage.envoy, time.time()

        def has_settled():
            with envoy.store() as store:
                checked = (store.scan.last_check or 0) > before
            return checked and not (self.model_is_up and self.stage.jobs(UNDER_WAY))

        with envoy.daemon():
            eventually(has_settled, 60)
        self.envoy_runs()

    @rule()
    def envoy_runs(self):
        trouble = self.stage.envoy.try_once()
        self.stage.heal()
        assert not (trouble and self.model_is_up)
        self.known = set(self.user.folders())
        lies_in = {subject: folder for subject, folder, *_ in self.stage.census()}
        for mail in self.mails:
            subject = mail.letter.subject
            topic = subject.split()[0]
            if self.passed_through and not (mail.noticed_in or self.answers[subject]):
                # It came late, so the counts cannot tell it from the mail that passed through.
                mail.due = mail.must_leave = False
            if mail.is_fair_game and topic != "INBOX":
                if mail.is_owed_a_move and self.model_is_up and topic not in self.banished:
                    assert lies_in.get(subject) == topic, f"{subject} was not filed"
                # The folder that the model named, or what has become of it. To empty it into
                # another and delete it is as good as renaming it.
                heirs = ("Renamed", "Mine") if topic in self.banished else ()
                if lies_in.get(subject, "").startswith((topic, *heirs)):
                    mail.folder = lies_in[subject]
            if mail.due and self.model_is_up:
                assert self.answers[subject], f"{subject} was not decided"
                mail.due = False
            mail.noticed_outside |= mail.folder != "INBOX"
            mail.noticed_read = mail.folder == "INBOX" and SEEN in mail.flags
            mail.noticed_in = mail.folder
        self.passed_through = False

    # After each step

    @invariant()
    def each_mail_lies_once_where_it_should_with_its_flags(self):
        expected = Counter((it.letter.subject, it.folder, *sorted(it.flags)) for it in self.mails)
        assert self.stage.census() == expected
        assert not self.banished & set(self.user.folders())

    @invariant()
    def nothing_is_decided_twice_unasked(self):
        for mail in self.mails:
            assert self.answers[mail.letter.subject] <= mail.may_decide, mail

    @invariant()
    def the_store_agrees_with_the_server(self):
        check_store(self.stage.envoy.state_dir, self.user)


@pytest.mark.parametrize(("kind", "lives"), LIVES)
@pytest.mark.parametrize("when", ["arrival", "judged"])
def test_the_users_wishes_hold_whatever_happens_in_whatever_order(
    stage_on, record_property, kind, lives, when
):
    played = play_lives(lambda: Life(stage_on(kind), when), lives=lives, steps=20)
    record_property("a random sequence of filing alone", played)
