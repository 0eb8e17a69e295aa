"""The runs that are interrupted at every step. Each arranges a stage and says how it must end."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from email import message_from_bytes

from envoy_daemon.filing import pause as pauses
from envoy_daemon.outbox.digest.wording import day
from tests.support.envoy import DAY
from tests.support.model_replies import call, move
from tests.support.user import Letter, compose

_BYSTANDER = ("Bystander", "INBOX", "\\Deleted")
_TAGGED = "<tagged@mail.example>"
_OLDER_TWIN = ("Bills twin", "Bills")


@dataclass
class Scene:
    arguments: tuple
    ending: list  # the census afterwards
    decisions: list  # the subjects that the model is to be asked about
    filed: int | None = None  # the entries in the journal, if they are not the decisions
    check: Callable = lambda: None  # of what must have happened outside the mailbox


def _awkward_mail(user, *flags, folder="INBOX"):
    """Two identical mails with a third already in their target, and one for a new folder."""
    twin, now = compose("Bills twin", message_id=""), time.time()
    user.receives(raw=twin, arrived=now, folder="Bills")
    user.client.append("INBOX", compose("Bystander"), ["\\Deleted"])
    for _ in range(2):
        user.receives(raw=twin, arrived=now, seen=bool(flags), folder=folder)
    user.client.append(
        user.path(folder), compose("Travel/2026 tagged", message_id=_TAGGED), ["$Label1", *flags]
    )


def _lying_in(bills, travel, *flags):
    twins = [("Bills twin", bills, *flags)] * 2
    return [_BYSTANDER, _OLDER_TWIN, *twins, ("Travel/2026 tagged", travel, "$Label1", *flags)]


_SUBJECTS = ["Bills twin", "Bills twin", "Travel/2026 tagged"]


def filing(stage):
    _awkward_mail(stage.user)
    return Scene(("--once",), _lying_in("Bills", "Travel/2026"), _SUBJECTS)


def waiting(stage):
    """Waiting mail is read, answered and unflagged, and a mail comes that is read already."""
    user, envoy = stage.user, stage.envoy
    envoy.filing |= {"when": "judged", "grace": "0s"}
    stage.model.says(lambda it: move(it.subject.split()[0], when=it.subject.split()[1]))
    subjects = ["Bills read", "Travel answered", "Bills now"]
    code, question, flagged = (user.receives(it, flagged="now" in it) for it in subjects)
    envoy.run_once()
    user.reads(code), user.unflags(flagged)
    user.receives("Re", folder="Sent", headers={"In-Reply-To": question.message_id})
    user.receives("Travel read", seen=True)
    ending = [
        (it, it.split()[0], *["\\Seen"] * ("read" in it)) for it in [*subjects, "Travel read"]
    ]
    return Scene(("--once",), [*ending, ("Re", "Sent")], [*subjects, "Travel read"])


def expiry(stage):
    """One waiting mail expires, and another has expired by the time that it is decided."""
    user, envoy = stage.user, stage.envoy
    envoy.filing["when"] = "judged"
    stage.model.says(move("Codes", when="read", expires="1h"))
    envoy.clock.skip(-7200)
    user.receives("Waited", arrived=time.time() - 7200)
    envoy.run_once()
    envoy.clock.skip(7200)
    user.receives("Late", arrived=time.time() - 3700)
    user.receives("Seen", arrived=time.time(), seen=True)
    envoy.filing["grace"] = "0s"
    ending = [("Waited", "Codes"), ("Late", "Codes"), ("Seen", "Codes", "\\Seen")]
    return Scene(("--once",), ending, ["Waited", "Late", "Seen"])


def settling(stage):
    """A receipt settles a bill that waits, and one that comes with it."""
    user, envoy = stage.user, stage.envoy
    envoy.filing["when"] = "judged"

    def reply(request):
        is_paid = request.subject == "Paid"
        return (
            move("Bills", settles=list(request.waiting)) if is_paid else move("Bills", when="done")
        )

    stage.model.says(reply)
    user.receives("Bill")
    envoy.run_once()
    user.receives("Reminder"), user.receives("Paid")
    subjects = ["Bill", "Reminder", "Paid"]
    return Scene(("--once",), [(subject, "Bills") for subject in subjects], subjects)


def snooze(stage):
    """Twins and a tagged mail are seen in a snooze folder and wake, and a reply wakes another."""
    user = stage.user
    stage.envoy.snooze["folder"], stage.envoy.filing["when"] = "Later", "arrival"
    _awkward_mail(user, "\\Seen", folder="Later/0s")
    asked = user.receives("Asked", folder="Later/1 week", seen=True)
    user.receives("Bills reply", headers={"In-Reply-To": asked.message_id})
    ending = [*_lying_in("INBOX", "INBOX"), ("Asked", "INBOX"), ("Bills reply", "Bills")]
    return Scene(("--once",), ending, ["Bills reply"], filed=5)


def ageing(stage):
    """Old twins age into a folder that holds a third, and a tagged mail ages into a new one."""
    stage.envoy.ageing = [
        {"folder": "News", "after": "0s", "to": "Bills"},
        {"folder": "Tickets", "after": "0s", "to": "Travel/2026"},
    ]
    _awkward_mail(stage.user, folder="News")
    stage.user.drags(Letter(b"", _TAGGED), "Tickets")
    return Scene(("--once",), _lying_in("Bills", "Travel/2026"), [], filed=3)


def stages(stage):
    """A report is filed, and the two earlier mails of its conversation follow it."""
    user = stage.user
    stage.envoy.filing["stages"] = ["Active", "Done"]
    thread = {"References": user.receives("Active request").message_id}
    stage.envoy.run_once()
    user.receives("Question", folder="Active", seen=True, headers=thread)
    user.receives("Done report", headers=thread, arrived=time.time() + 1)
    ending = [("Active request", "Done"), ("Question", "Done", "\\Seen"), ("Done report", "Done")]
    return Scene(("--once",), ending, ["Active request", "Done report"], filed=4)


def undo(stage):
    _awkward_mail(stage.user)
    stage.envoy.run_once()
    return Scene(("undo", "--since", "1h", "--yes"), _lying_in("INBOX", "INBOX"), _SUBJECTS)


def backlog(stage):
    _awkward_mail(stage.user, "\\Seen")
    ending = _lying_in("Bills", "Travel/2026", "\\Seen")
    return Scene(("backlog", "--apply", "--yes"), ending, _SUBJECTS)


def request(stage):
    stage.envoy.requests = {"owners": ["me@home.example"], "subject_prefix": "Envoy:"}
    stage.user.receives("Envoy: any bills?", "me@home.example")
    ending = [("Envoy: any bills?", "Requests"), ("Re: Envoy: any bills?", "INBOX")]
    return Scene(("--once",), ending, ["Envoy: any bills?"])


def sending(stage):
    """The answer to a request is also mailed. A kill may repeat that once, but never loses it."""
    scene, home = request(stage), stage.envoy.home
    stage.envoy.accounts[0]["addresses"] = ["help@home.example"]
    stage.envoy.requests["send_command"] = ["sh", "-c", "cat > sent.$$"]
    stage.model.says("None are due.")

    def check():
        # A kill between the command's start and its input leaves it with no mail to send.
        sent = [
            message_from_bytes(raw) for path in home.glob("sent.*") if (raw := path.read_bytes())
        ]
        answers = [(mail["To"], mail.get_payload(decode=True).strip()) for mail in sent]
        assert answers in ([("me@home.example", b"None are due.")] * times for times in (1, 2))

    scene.check = check
    return scene


def instruction(stage):
    """A reply to the welcome moves a mail, saves a wish, and is answered."""
    user, envoy = stage.user, stage.envoy
    envoy.accounts[0]["addresses"] = ["me@home.example"]
    trip = user.receives("Trip", folder="Bills", seen=True)
    envoy.command("go-live")
    user.replies(user.notices()[0], "Move the trip. Trips go to Travel.")
    steps = [
        call("move_emails", moves=[{"message_id": trip.message_id, "folder": "Travel"}]),
        call("save_wish", text="Trips go to Travel."),
        "Done.",
    ]
    stage.model.says(lambda request: steps[request.turn - 1])
    reply = "Re: Welcome to Envoy"
    ending = [("Trip", "Travel", "\\Seen"), ("Welcome to Envoy", "INBOX"), (reply, "INBOX")]
    ending += [(reply, "Sent", "\\Seen"), (reply, "Requests")]
    return Scene(("--once",), ending, [reply], filed=2)


def follow_up(stage):
    """Of two questions that the user has sent, one has had a reply."""
    user, envoy = stage.user, stage.envoy
    envoy.follow_up["after"] = "0s"
    envoy.run_once()
    answered, _ = user.sends("Lunch?"), user.sends("Dinner?")
    user.receives("Yes", folder="Friends", headers={"In-Reply-To": answered.message_id})
    sent = [("Lunch?", "Sent", "\\Seen"), ("Dinner?", "Sent", "\\Seen")]
    ending = [*sent, ("Yes", "Friends"), ("Re: Dinner?", "INBOX")]
    return Scene(("--once",), ending, ["Lunch?", "Dinner?"], filed=0)


def digest(stage):
    """Mail is filed, today's digest comes, and yesterday's leaves for a new folder."""
    user, envoy, now = stage.user, stage.envoy, time.time()
    envoy.digest |= {"at": "00:00", "folder": "Digests"}
    envoy.clock.skip(-DAY)
    user.receives("Bills old")
    envoy.run_once()
    envoy.clock.skip(DAY)
    user.receives("Bills new")
    old, new = (f"Digest for {day(it)}: 1 unread" for it in (now - DAY, now))
    ending = [("Bills old", "Bills"), ("Bills new", "Bills"), (old, "Digests"), (new, "INBOX")]
    return Scene(("--once",), ending, ["Bills old", "Bills new"], filed=3)


def mute_and_block(stage):
    """A waiting mail and a new one follow a muted mail, and a blocked sender writes again."""
    user, envoy = stage.user, stage.envoy
    envoy.mute["folder"], envoy.block["folder"] = "Muted", "Blocked"
    stage.model.says(lambda _: move("Bills", when="read"))
    thread = {"References": "<party@mail.example>"}
    user.receives("Waits", headers=thread)
    envoy.run_once()
    stage.model.requests.clear()  # the mute takes that decision's place
    user.receives("Party", folder="Muted", message_id=thread["References"])
    user.receives("Offer", "pest@ads.example", folder="Blocked")
    user.receives("Reply", headers=thread), user.receives("Again", "pest@ads.example")
    ending = [(subject, "Muted") for subject in ("Party", "Waits", "Reply")]
    return Scene(("--once",), [*ending, ("Offer", "Blocked"), ("Again", "Blocked")], [], filed=3)


def pause(stage):
    """A pause has run out, with mail that came meanwhile and that the phone has rung for."""
    stage.envoy.top["on_needs_you"] = ["true"]
    stage.envoy.clock.skip(-DAY)
    with stage.envoy.store() as store:
        pauses.pause(store, time.time() - 1)
    _awkward_mail(stage.user)
    stage.envoy.run_once()
    stage.envoy.clock.skip(DAY)
    return Scene(("--once",), _lying_in("Bills", "Travel/2026"), _SUBJECTS)


SCENES = {
    it.__name__: it
    for it in (
        filing,
        waiting,
        expiry,
        settling,
        snooze,
        ageing,
        stages,
        undo,
        backlog,
        request,
        sending,
        instruction,
        follow_up,
        digest,
    )
}
SCENES |= {scene.__name__: scene for scene in (mute_and_block, pause)}
