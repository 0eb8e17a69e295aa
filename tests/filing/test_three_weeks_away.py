"""Someone reads nothing for three weeks, and comes back to an INBOX of what still needs them."""

import time
from collections import Counter
from email import message_from_bytes
from email.utils import formatdate

import pytest

from tests.support.envoy import DAY
from tests.support.invitations import calendar, invitation
from tests.support.model_replies import move
from tests.support.user import compose

DAYS = 21
SENDERS = {
    "News": ("letter@garden.example", "What to sow this week. Unsubscribe at any time."),
    "Accounts": ("id@cloud.example", "This is a notice about your Cloud profile."),
    "Parcels": ("track@post.example", "Follow your parcel in the app."),
    "Bills": ("billing@power.example", "See the details of your electricity supply online."),
    "Servers": ("monitor@host.example", "This is the report of the server alpha."),
    "Work": ("ann@work.example", "Best wishes from the planning office, Ann"),
    "Offers": ("deals@shoes.example", "See all the shoes in our shop."),
}
# By how a subject starts: the folder, the time, the expiry, and what it settles with its number.
ADVICE = {
    "Issue": ("News", "now", "", ()),
    "Login code": ("Accounts", "read", "1h", ()),
    "Security alert": ("Accounts", "read", "", ()),
    "Out for delivery": ("Parcels", "read", "3d", ()),
    "Delivered": ("Parcels", "now", "", ("Out for delivery",)),
    "Overdue invoice": ("Bills", "done", "", ()),
    "Receipt": ("Bills", "now", "", ("Overdue invoice",)),
    "Disk failing": ("Servers", "read", "", ("Disk failing",)),
    "Can you call me": ("Work", "answered", "", ()),
    "Never mind": ("Work", "now", "", ("Can you call me",)),
    "Urgent meeting": ("Work", "read", "2d", ()),
    "Urgent sale": ("Offers", "read", "1d", ()),
}


def kind_of(subject):
    return subject.rpartition(" ")[0]


def advise(request):
    folder, when, expires, kinds = ADVICE[kind_of(request.subject)]
    over = [f"{kind} {request.subject.split()[-1]}" for kind in kinds]
    settles = [handle for handle, subject in request.waiting.items() if subject in over]
    return move(folder, when=when, expires=expires, settles=settles)


def mail_of(day, noon):
    """Each mail of that day, and whether it matters on the morning after the last."""

    def mail(subject, words="", event=None, **more):
        sender, usual = SENDERS[ADVICE[kind_of(subject)][0]]
        written = {"subject": subject, "sender": sender, "body": f"{words} {usual}", **more}
        return invitation(event, **written) if event else compose(**written)

    is_last = day == DAYS - 1
    for number in range(6):
        yield mail(f"Issue {day}{number}"), False
    yield mail(f"Login code {day}", f"Your login code is 4815{day:02}."), False
    yield mail(f"Out for delivery {day}", "Please be at home today."), is_last
    yield mail(f"Disk failing {1}", "Act immediately."), is_last
    yield mail(f"Overdue invoice {day}", "Please pay."), day % 7 == 0
    yield mail(f"Can you call me {day}", "I need an answer."), day % 5 == 0
    event = calendar(start=noon + DAY, uid=f"{day}@work.example")
    yield mail(f"Urgent meeting {day}", "Call me today.", event), is_last
    yield (
        mail(f"Urgent sale {day}", "Today only.", headers={"Expires": formatdate(noon + 3600)}),
        False,
    )
    if day == 3:
        yield mail("Security alert 1", "A new device has signed in."), True
    if not is_last:
        yield mail(f"Delivered {day}"), False
    if day % 7:
        yield mail(f"Receipt {day}"), False
    if day % 5:
        yield mail(f"Never mind {day}"), False


def in_inbox(user):
    return Counter(message_from_bytes(raw)["Subject"] for raw in user.mails_in())


@pytest.fixture
def away(user, envoy, model, time_zone):
    """The daemon was off too, so all comes in one run. Gives the subjects that still matter."""
    time_zone(f"AWAY{time.gmtime().tm_hour - 18}")  # it is evening, whenever the test runs
    now = time.time()
    for folder, (sender, usual) in SENDERS.items():
        for number in range(6):
            arrived = now - (30 + 5 * number) * DAY
            user.receives(
                f"{folder} {number}", sender, usual, folder=folder, seen=True, arrived=arrived
            )
    model.says(advise)
    envoy.llm["daily_budget_usd"] = 100
    envoy.filing["first_run_days"] = DAYS + 2  # or so much old mail would pass for an import
    envoy.run_once()
    live = Counter()
    for day in range(DAYS):
        noon = now - (DAYS - day) * DAY - 6 * 3600
        for second, (raw, matters) in enumerate(mail_of(day, noon)):
            user.receives(raw=raw, arrived=noon + second)
            live[message_from_bytes(raw)["Subject"]] += matters
    user.receives("Issue 999", *SENDERS["News"])
    assert user.count() > 300
    return +live


@pytest.mark.parametrize("mode", ["llm", "hybrid"])
@pytest.mark.sweep
def test_with_a_model_all_that_matters_stays_and_nothing_else(user, envoy, model, away, mode):
    envoy.filing["mode"] = mode
    envoy.run_once()
    assert in_inbox(user) == away
    assert max(Counter(request.opening for request in model.requests).values()) == 1


def test_without_one_codes_invitations_and_offers_leave_and_all_that_matters_stays(
    user, envoy, away
):
    envoy.filing["mode"] = "local"
    envoy.run_once()
    left = in_inbox(user)
    assert not away - left
    dead = {kind_of(subject) for subject in left - away}
    assert dead.isdisjoint(["Login code", "Urgent meeting", "Urgent sale"])
