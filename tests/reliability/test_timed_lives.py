"""Every timed feature is on at once, and the user acts in any order. Their last act stands."""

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
    precondition,
    rule,
)

from tests.reliability.stage import LIVES, play_lives
from tests.support.consistency import check_store, mailbox_of
from tests.support.model_replies import expects_reply, move
from tests.support.user import Letter

SEEN, FLAGGED = "\\Seen", "\\Flagged"
STAGES = ["Active", "Done"]
SHORT, LONG = "Later/4min", "Later/1 week"
# A step of time ends a short snooze and a follow-up, and two make mail old. Dovecot takes no date
# that is more than two hours ahead, which bounds the steps.
STEP, MOST_STEPS = 300, 18
any_mail = st.integers(0, 11)
any_topic = st.sampled_from(["Bills", "News", *STAGES])
any_time = st.sampled_from(["now", "read", "answered", "done", "expiring"])


@dataclass(eq=False)
class Mail:
    """What is true of one mail, by the user's account. Folders go by their first names."""

    letter: Letter
    sender: str
    topic: str
    when: str
    thread: list  # the ids that a reply to it refers to
    arrived: float
    came_before_run: int
    folder: str = "INBOX"
    flags: set = field(default_factory=set)
    may_decide: int = 1
    is_answered: bool = False
    is_settled: bool = False
    must_be_read: bool = False
    dragged_before_run: int = -1
    dragged_at: float = 0.0
    is_users: bool = False  # it lies where the user last put it
    stays_in: set = field(default_factory=set)  # the folders that the user has put it back into
    homes: set = field(default_factory=set)  # where it may go from INBOX
    was_filed: bool = False
    has_reply: bool = False  # since Envoy last ran


class Life(RuleBasedStateMachine):
    def __init__(self, staged):
        super().__init__()
        self.staged, self.stack = staged, ExitStack()
        self.mails, self.numbers = [], itertools.count(1)
        self.names = {}  # of the folders that the user has renamed
        self.runs = self.steps = 0
        self.is_paused = False
        self.questions = {}  # the user's, by Message-ID: whether a reminder may come, and must
        self.decisions = Counter()

    @initialize(first=st.lists(st.tuples(any_topic, any_time), min_size=3, max_size=4))
    def begin(self, first):
        self.stage = self.stack.enter_context(self.staged)
        self.user, self.envoy = self.stage.user, self.stage.envoy
        self.stage.model.says(self.advise)
        self.user.creates("Sent", "Bills", "News", "Archive", *STAGES, SHORT, LONG)
        self.envoy.filing |= {"grace": "0s", "stages": STAGES}
        self.envoy.snooze["folder"], self.envoy.follow_up["after"] = "Later", "4min"
        self.envoy.mute["folder"], self.envoy.block["folder"] = "Muted", "Blocked"
        self.envoy.ageing = [{"folder": "News", "after": "8min", "to": "Archive"}]
        self.envoy.digest["at"] = time.strftime("%H:%M", time.localtime(time.time() + STEP))
        self.envoy_runs()
        for topic, when in first:
            self.mail_arrives(topic, when)
        self.envoy_runs()

    def teardown(self):
        with self.stack:
            if hasattr(self, "stage"):
                self.nothing_is_left_waiting()

    def advise(self, request):
        if "judge_reply" in request.tools:
            return expects_reply(request.subject.endswith("?"))
        self.decisions[request.subject] += request.turn == 1
        topic, _, when = request.subject.split()
        timing = {"when": "read", "expires": "4min"} if when == "expiring" else {"when": when}
        advice = move(self.name(topic), settles=list(request.waiting), **timing)
        return advice if request.turn == 1 else "INBOX"

    def name(self, folder):
        return self.names.get(folder, folder)

    def pick(self, number):
        return self.mails[number % len(self.mails)]

    # The world

    @rule(topic=any_topic, when=any_time)
    def mail_arrives(self, topic, when, thread=(), sender=None):
        number, now = next(self.numbers), self.envoy.clock.now()
        sender, headers = sender or f"pat@shop{number}.example", {"References": " ".join(thread)}
        letter = self.user.receives(
            f"{topic} {number} {when}", sender, arrived=now, headers=headers if thread else None
        )
        thread = [*thread, letter.message_id]
        self.mails.append(Mail(letter, sender, topic, when, thread, now, self.runs, homes={topic}))

    @rule(number=any_mail, topic=any_topic, when=any_time)
    def someone_replies(self, number, topic, when):
        self.mail_arrives(topic, when, (parent := self.pick(number)).thread)
        for mail in self.mails[:-1]:
            mail.has_reply |= mail.thread[0] == parent.thread[0]

    @rule(number=any_mail)
    def its_sender_settles_a_mail(self, number):
        sender = self.pick(number).sender
        for mail in self.mails:
            mail.is_settled |= mail.sender == sender
        self.mail_arrives("Bills", "now", sender=sender)

    @precondition(lambda self: self.steps < MOST_STEPS)
    @rule()
    def time_passes(self):
        self.envoy_runs()
        self.steps += 1
        self.envoy.clock.skip(STEP)
        self.questions |= {key: True for key, must in self.questions.items() if must is not None}
        self.envoy_runs()

    # The user

    @rule(number=any_mail, flag=st.sampled_from([SEEN, SEEN, FLAGGED]))
    def the_user_toggles(self, number, flag):
        mail = self.pick(number)
        if flag == SEEN and SEEN in mail.flags:
            self.envoy_runs()  # or it could not tell this from mail that was never read
            mail.must_be_read, mail.may_decide = True, mail.may_decide + 1
            mail.is_users &= mail.folder != "INBOX" or "INBOX" in mail.stays_in
            mail.homes.add(mail.topic)
        (self.user.unflags if flag in mail.flags else self.user.flags)(mail.letter, flag)
        mail.flags ^= {flag}

    @rule(number=any_mail, forwards=st.booleans())
    def the_user_answers_or_forwards(self, number, forwards):
        mail = self.pick(number)
        subject, to = ("Fwd: Look", "carl@work.example") if forwards else ("Re: Yes", mail.sender)
        self.sends(subject, to, headers={"References": " ".join(mail.thread)})
        for other in self.mails:
            other.is_answered |= not forwards and other.letter.message_id in mail.thread

    @rule(is_replied_to=st.booleans())
    def the_user_asks(self, is_replied_to):
        key = self.sends("Lunch?", "bob@work.example").message_id
        self.questions[key] = None if is_replied_to else False
        if is_replied_to:
            self.mail_arrives("Bills", "read", [key])

    def sends(self, subject, to, **more):
        return self.user.sends(subject, to, arrived=self.envoy.clock.now(), **more)

    @rule(
        number=any_mail,
        to=st.sampled_from(["INBOX", "INBOX", SHORT, SHORT, LONG, "News", "Bills", *STAGES]),
    )
    def the_user_drags(self, number, to):
        mail = self.pick(number)
        if self.runs in (mail.came_before_run, mail.dragged_before_run):
            self.envoy_runs()  # a drag that leaves no trace cannot stand
        if to == mail.folder:
            return
        self.user.drags(mail.letter, self.name(to))
        if (to == "INBOX" and mail.folder not in (SHORT, LONG)) or (
            to == "News" and mail.folder == "Archive"
        ):
            mail.stays_in.add(to)
        mail.homes.add(mail.folder)
        mail.was_filed |= mail.folder not in ("INBOX", SHORT, LONG)
        mail.folder, mail.is_users = to, True
        mail.dragged_before_run, mail.dragged_at = self.runs, self.envoy.clock.now()

    @rule(number=any_mail, to=st.sampled_from(["Muted", "Blocked"]), topic=any_topic)
    def the_user_silences(self, number, to, topic):
        mail = self.pick(number)
        self.envoy_runs()
        is_new = mail.folder != to
        self.the_user_drags(number, to)
        for other in self.mails:  # its decision gives way, and is made anew if the mute ends
            other.may_decide += other.thread[0] == mail.thread[0]
        self.someone_replies(number, topic, "now")
        self.envoy_runs()
        assert not is_new or (self.mails[-1].folder == "Muted") >= (to == "Muted")

    @rule(number=any_mail, topic=any_topic, when=any_time)
    def the_user_pauses(self, number, topic, when):
        self.envoy_runs()
        self.is_paused = self.envoy.command("pause").code == 0
        self.the_user_toggles(number, SEEN)
        self.someone_replies(number, topic, when)
        asked = self.decisions.total()
        self.time_passes() if self.steps < MOST_STEPS else self.envoy_runs()
        assert self.is_paused and self.decisions.total() == asked
        self.envoy.command("resume")
        self.is_paused = False

    @rule(folder=st.sampled_from(["Bills", "News", *STAGES, "Later"]))
    def the_user_renames(self, folder):
        """A rename is known by the folder's mail, and so is not tried on an empty one."""
        self.envoy_runs()
        inside = [SHORT, LONG] if folder == "Later" else [folder]
        if any(mail.folder in inside for mail in self.mails) and inside[0] not in self.names:
            self.user.renames(folder, f"My {folder}")
            self.names |= {name: f"My {name}" for name in inside}
            self.envoy_runs()

    # Envoy

    @rule(lost=st.sampled_from(["MOVE", "COPY", "STORE", "APPEND"]))
    def envoy_runs_and_loses_a_reply(self, lost):
        self.stage.relay.lose_reply(lost)
        self.envoy_runs()

    @rule()
    def envoy_runs(self):
        self.envoy.run_once()
        self.stage.heal()
        first_names = {new: old for old, new in self.names.items()}
        found = [
            (seen.subject, first_names.get(place[0], place[0]), seen.flags)
            for place, seen in mailbox_of(self.user)[0].items()
            if "\\Deleted" not in seen.flags
        ]
        moved = []
        for mail in self.mails:
            [(folder, flags)] = [one[1:] for one in found if one[0] == mail.letter.subject]
            if folder != mail.folder:
                moved.append((mail, folder))
            elif mail.folder in (SHORT, LONG) and mail.folder not in self.names:
                assert not self.is_awake(mail), f"{mail} has not come back"
            is_woken = folder != mail.folder and mail.folder in (SHORT, LONG)
            assert flags == mail.flags - ({SEEN} if is_woken else set()), mail
            mail.flags = set(flags)
        for mail, folder in moved:
            assert self.may_go(mail, folder, moved), f"{mail} went to {folder}"
        for mail, folder in moved:
            mail.must_be_read |= mail.folder in (SHORT, LONG)
            mail.homes.add(folder)
            mail.folder, mail.is_users = folder, False
        for mail in self.mails:
            mail.has_reply = False
            assert self.decisions[mail.letter.subject] <= mail.may_decide, mail
        reminded = [notice["In-Reply-To"] for notice in self.user.notices()]
        assert sorted(filter(None, reminded)) == sorted(k for k, v in self.questions.items() if v)
        check_store(self.envoy.state_dir, self.user)
        self.runs += 1

    def is_awake(self, mail):
        is_over = mail.folder == SHORT and self.envoy.clock.now() > mail.dragged_at + STEP
        return is_over or mail.has_reply

    def may_go(self, mail, to, moved):
        """Whether the user's acts allow this move, or the chain of moves that ends there."""
        if mail.folder in (SHORT, LONG):
            return to == "INBOX" and self.is_awake(mail)
        if FLAGGED in mail.flags or to == "INBOX":
            return False
        if mail.folder == "INBOX" and self.is_paused:
            return False
        if (mail.folder, to) == ("INBOX", "Muted"):
            threads = {other.thread[0] for other in self.mails if other.folder == "Muted"}
            return mail.thread[0] in threads and "INBOX" not in mail.stays_in
        if (mail.folder, to) == ("INBOX", "Blocked"):
            senders = {other.sender for other in self.mails if other.folder == "Blocked"}
            return mail.sender in senders and "INBOX" not in mail.stays_in
        if mail.folder == "INBOX":
            return self.may_leave_inbox(mail) and any(
                to == home or self.may_go_on(mail, home, to, self.mails) for home in mail.homes
            )
        return self.may_go_on(mail, mail.folder, to, [other for other, _ in moved])

    def may_leave_inbox(self, mail):
        if mail.is_users or "INBOX" in mail.stays_in:
            return False
        is_expired = mail.when == "expiring" and self.envoy.clock.now() > mail.arrived + 4 * 60 - 1
        if SEEN not in mail.flags and mail.must_be_read:
            return False
        if mail.is_settled or is_expired:
            return True
        if SEEN not in mail.flags and mail.when in ("read", "expiring"):
            return False
        # Mail that is snoozed from a folder goes back there once it is read.
        is_open = mail.when == "done" or (mail.when == "answered" and not mail.is_answered)
        return not is_open or mail.was_filed

    def may_go_on(self, mail, folder, to, leaders):
        if (folder, to) == ("News", "Archive"):
            is_old = self.envoy.clock.now() > mail.arrived + 8 * 60 - 1
            return is_old and "News" not in mail.stays_in
        return {folder, to} == set(STAGES) and any(
            other is not mail
            and other.thread[0] == mail.thread[0]
            and not (mail.is_users and other.came_before_run < mail.dragged_before_run)
            for other in leaders
        )

    def nothing_is_left_waiting(self):
        """Once the user has dealt with everything, INBOX holds only what they have put there."""
        self.steps = 0
        self.time_passes()
        for number in range(len(self.mails)):
            self.the_user_answers_or_forwards(number, forwards=False)
            for flag in self.mails[number].flags.symmetric_difference({SEEN}):
                self.the_user_toggles(number, flag)
        self.envoy_runs()
        for number in [number for number, mail in enumerate(self.mails) if mail.when == "done"]:
            self.its_sender_settles_a_mail(number)
        self.envoy_runs()
        touched = {mail.thread[0] for mail in self.mails if mail.dragged_before_run >= 0}
        left = [mail for mail in self.mails if mail.folder == "INBOX"]
        assert not [mail for mail in left if mail.thread[0] not in touched]
        assert {one["folder"] for one in self.envoy.status()["waiting_mail"]} <= {"INBOX"}


@pytest.mark.parametrize(("kind", "lives"), LIVES)
def test_the_users_last_act_stands(stage_on, record_property, kind, lives):
    played = play_lives(lambda: Life(stage_on(kind)), lives=lives, steps=25)
    record_property("a random sequence, with every timed feature on", played)
