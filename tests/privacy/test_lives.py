"""Random lives with every feature and mode. No marked word ever reaches the model or a client."""

import itertools
import random

import pytest

from tests.privacy.snooping import heard_by_a_client
from tests.support.envoy import DAY
from tests.support.histories import has_filed, like
from tests.support.model_replies import call, move
from tests.support.sweeps import SOAK, swept

CLINIC, LAWYER, FRIEND = "desk@clinic.example", "ann@law.example", "bo@family.example"
MARKED = ("Hush", "test results", "clinic.example", "law.example", "Health", "917364", "Zx9Qk2")
PLACES = ("INBOX", "Archive", "Bills", "Trash", "Later/2h", "Active", "Muted", "Blocked")
HISTORY = 4


class Life:
    def __init__(self, seed, user, envoy, model):
        self.random, self.user, self.envoy, self.model = random.Random(seed), user, envoy, model
        self.numbers = itertools.count(1)
        self.home, self.heard, self.from_clinic = "Health", "", 0
        self.has_run = False
        self.mails, self.private, self.unmet = [], [], []
        has_filed(user, "Health", "Bills", each=HISTORY)
        user.creates("Sent", "Active", "Done")
        envoy.privacy = {"folders": [self.home], "senders": [f"Ann <{LAWYER}>"]}
        envoy.filing["stages"] = ["Active", "Done"]
        envoy.snooze["folder"], envoy.digest["at"] = "Later", "00:00"
        envoy.mute["folder"], envoy.block["folder"] = "Muted", "Blocked"
        envoy.top["on_needs_you"] = ["true"]
        envoy.requests = {"owners": ["me@home.example"], "subject_prefix": "Envoy:"}
        envoy.ageing = [{"folder": "INBOX", "after": "10d", "to": "Old"}]
        envoy.accounts[0]["addresses"] = ["me@home.example"]
        envoy.llm["daily_budget_usd"] = 1000
        model.says(self.reply)
        self.changes_mode()
        envoy.command("go-live")

    def reply(self, request):
        """It looks around first, and repeats what it has seen in its reason."""
        if "search_emails" in request.tools and request.turn == 1:
            searches = [{"folder": "*"}, {}, {"folder": "*", "text": "words"}]
            return call("search_emails", searches=searches)
        if "save_wish" in request.tools:
            return call("list_decisions") if request.turn == 2 else "Nothing."
        if "move_emails" not in request.tools:
            return "INBOX"
        chance = random.Random(request.subject)
        folder = chance.choice(["Bills", "Active", "Done"])
        return move(
            folder,
            f"It says {request.subject}, after {list(request.waiting.values())}",
            when=chance.choice(["now", "read", "done"]),
            expires=chance.choice(["", "1h"]),
            settles=list(request.waiting)[:1],
        )

    def arrives(self, sender, *, private, subject=None, body="", folder=None, **more):
        word = f"{'Hush' if private else 'Plain'}{next(self.numbers)}"
        is_mine = sender == "me@home.example"
        folder = folder or ("Sent" if is_mine else self.random.choice(["INBOX"] * 4 + ["Archive"]))
        age = self.random.choice([0, 0, 0, 20 * DAY])
        mail = self.user.receives(
            subject or f"{word}?",
            sender,
            f"Some words, {word}.\n{body}",
            folder=folder,
            seen=is_mine or self.random.random() < 0.3,
            arrived=self.envoy.clock.now() - age,
            **more,
        )
        self.mails.append(mail)
        self.unmet.append(mail)
        self.private += [mail] * private

    def correspondent(self):
        """The clinic is private only while a fifth of its mail has lain in the private folder."""
        self.from_clinic += 1
        is_private = self.from_clinic <= 4 * HISTORY
        return self.random.choice([CLINIC, LAWYER]) if is_private else LAWYER

    def gets_private_mail(self):
        self.arrives(self.correspondent(), private=True)

    def gets_it_through_an_alias(self):
        true_sender = {"X-SimpleLogin-Original-From": self.correspondent()}
        self.arrives(f"r{next(self.numbers)}@relay.example", private=True, headers=true_sender)

    def files_a_strangers_mail(self):
        self.arrives(f"s@{next(self.numbers)}.example", private=True, folder=self.home)

    def writes_in_private(self):
        self.arrives("me@home.example", private=True, to=self.correspondent())

    def talks_about_it(self):
        if self.private:
            thread = {"In-Reply-To": self.random.choice(self.private).message_id}
            sender, to = self.random.sample(["me@home.example", FRIEND], 2)
            self.arrives(sender, private=True, to=to, headers=thread)

    def forwards_it(self):
        quote = f"From: <{self.correspondent()}>"
        self.arrives("me@home.example", private=True, to=FRIEND, body=quote)

    def gets_plain_mail(self):
        self.arrives(self.random.choice([FRIEND, like("Bills")["sender"]]), private=False)

    def gets_private_and_plain_mail_from_one_sender(self):
        """The second might settle the first, which may wait by then."""
        sender = like("Bills")["sender"]
        self.arrives(sender, private=True, folder="INBOX", headers={"Cc": LAWYER})
        self.random.choice([self.runs, self.reads])()
        self.arrives(sender, private=False, folder="INBOX")

    def gets_a_code(self):
        code = "Your login code is 917364"
        link = f"{code}.\nhttps://acme.example/reset?token=Zx9Qk2LmP0aB7cD4eF6gH8"
        self.arrives("id@acme.example", private=False, subject=code, body=link)

    def asks_by_mail(self):
        self.arrives("me@home.example", private=False, subject="Envoy: news?", folder="INBOX")

    def replies_to_envoy(self, folder="INBOX"):
        """With a quote that is marked, or with the bare HTML of a digest."""
        if own_mails := self.user.notices(folder):
            own_mail, now = self.random.choice(own_mails), self.envoy.clock.now()
            if self.random.random() < 0.5 and (html := own_mail.get_body(["html"])):
                thread = {"In-Reply-To": own_mail["Message-ID"]}
                self.user.sends(
                    "Re",
                    "me@home.example",
                    f"{html.get_content()}Why?",
                    headers=thread,
                    arrived=now,
                )
            else:
                self.user.replies(own_mail, "Why?", arrived=now)

    def drags(self):
        """Mail that Envoy has never met, it cannot know to be private."""
        if met := [mail for mail in self.mails if mail not in self.unmet]:
            mail, place = self.random.choice(met), self.random.choice(PLACES)
            if self.user.folder_of(mail) != place:
                self.user.drags(mail, place)

    def reads(self):
        if self.mails:
            self.user.reads(self.random.choice(self.mails))

    def renames(self):
        before, self.home = self.home, f"Health{next(self.numbers)}"
        self.user.renames(before, self.home)
        self.envoy.privacy["folders"] = [self.home]

    def changes_mode(self):
        mode = self.random.choice(["llm", "llm", "hybrid", "local"])
        self.envoy.filing |= {"mode": mode, "when": self.random.choice(["judged", "arrival"])}
        self.envoy.follow_up = {} if mode == "local" else {"after": "1h"}

    def waits(self):
        """Not before the first run: Dovecot dates no mail ahead, so all would seem older."""
        if not self.has_run:
            self.runs()
        self.envoy.clock.skip(self.random.choice([3 * 3600, 12 * DAY]))
        self.runs()

    def runs(self):
        self.envoy.run_once()
        self.unmet.clear()
        self.has_run = True

    def gives_a_command(self):
        commands = [["ask", "What is new?"], ["backlog", "--yes"]]
        commands += [["backtest", "--llm", "--yes", "--step", 3, "--samples", 4]]
        self.envoy.command(*self.random.choice(commands))

    def pauses(self):
        self.envoy.command("pause")
        self.runs()
        self.envoy.command("resume")

    def uses_an_assistant(self):
        self.heard += heard_by_a_client(self.envoy, most_read=1)

    def step(self):
        steps = [self.gets_private_mail, self.gets_it_through_an_alias, self.writes_in_private]
        steps += [self.files_a_strangers_mail, self.talks_about_it, self.drags, self.runs] * 2
        steps += [self.forwards_it, self.gets_plain_mail, self.gets_a_code, self.asks_by_mail]
        steps += [self.reads, self.renames, self.changes_mode, self.waits]
        steps += [self.gives_a_command, self.pauses, self.uses_an_assistant, self.replies_to_envoy]
        steps += [self.gets_private_and_plain_mail_from_one_sender]
        step = self.random.choice(steps)
        print(step.__name__, self.envoy.filing)
        step()


@pytest.mark.parametrize("seed", swept(range(60 if SOAK else 3), but=[0]))
def test_nothing_marked_ever_leaves(user, envoy, model, seed):
    life = Life(seed, user, envoy, model)
    for _ in range(80 if SOAK else 30):
        life.step()
    envoy.filing["mode"] = "llm"
    user.receives("Open to all", "new@else.example", arrived=envoy.clock.now())
    life.runs()
    life.replies_to_envoy("INBOX" if user.notices() else "Old")  # all of it may have aged
    life.runs()
    life.uses_an_assistant()
    sent = "\n".join(request.raw.decode() for request in model.requests)
    assert "Why?" in sent and "Open to all" in sent and "Open to all" in life.heard
    for words in (sent, life.heard):
        leaks = [words[max(0, at - 80) : at + 40] for at in map(words.find, MARKED) if at >= 0]
        assert leaks == []
