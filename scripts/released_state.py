"""`python -m scripts.released_state NAME` keeps what this version stores as an upgrade fixture."""

import json
import re
import shutil
import socket
import sys
import tempfile
import time
from pathlib import Path

from tests.support.envoy import DAY, Envoy
from tests.support.histories import has_filed, like
from tests.support.model import ModelServer
from tests.support.model_replies import call, error, expects_reply, move
from tests.support.saved_mailbox import save_mailbox
from tests.support.servers import server_for
from tests.support.user import User


def live_a_little(user, envoy, model):
    """Leave a job in each state that lasts."""
    envoy.privacy = {"folders": ["Health"]}
    envoy.filing = {"workers": 1, "max_new_folders_per_day": 0}
    envoy.note("envoy/start", "Anything from my landlord goes to Home.\n")
    has_filed(user, "Bills", "Travel", "Health", each=4)
    user.receives("An old ticket", seen=True, arrived=time.time() - 60 * DAY)
    bills = [user.receives(**like("Bills", number)) for number in (20, 21, 22)]
    for subject in ("Grüße", "Unreadable", "Rent"):
        user.receives(subject, f"{len(subject)}@letters.example", subject)
    replies = {
        "Grüße": "INBOX",
        "Unreadable": error(400),
        "Rent": "Home",
        "An old ticket": "Travel",
    }
    model.says(lambda request: replies.get(request.subject, "Bills"))
    for _ in range(3):
        envoy.run_once()
    user.drags(bills[0], "Travel")
    envoy.command("undo", envoy.entry(bills[1])["id"])


def use_the_schedule(user, envoy, model):
    """Leave mail that waits, is snoozed, has aged, has changed its stage, or awaits a reply."""
    envoy.filing |= {"when": "judged", "stages": ["Active", "Done"]}
    envoy.snooze, envoy.follow_up = {"folder": "Later"}, {"after": "2d"}
    envoy.ageing = [{"folder": "News", "after": "30d", "to": "Archive"}]
    envoy.digest = {"at": "00:00"}
    user.creates("Active", "Done", "Archive", "Sent")
    replies = {
        "A parcel": move("Travel", when="read"),
        "A question": move("Travel", when="answered"),
        "A request": "Active",
        "A report": "Done",
        "Lunch?": expects_reply(),
    }
    model.says(lambda request: replies[request.subject])
    envoy.run_once()
    user.receives("Old news", folder="News", seen=True, arrived=time.time() - 40 * DAY)
    user.receives("Call back", folder="Later/3 days", seen=True)
    user.receives("A parcel", "post@parcel.example")
    user.receives("A question", "bob@work.example")
    user.sends("Lunch?")
    request = user.receives("A request", "eve@work.example")
    envoy.run_once()
    thread = {"References": request.message_id}
    user.receives("A report", "eve@work.example", headers=thread, arrived=time.time() + 1)
    envoy.run_once()


def steer_from_a_phone(user, envoy, model):
    """Leave a wish, a mute, a block, mail that will expire or be settled, and hooks to be run."""
    envoy.accounts[0]["addresses"] = ["me@home.example"]
    envoy.mute, envoy.block = {"folder": "Muted"}, {"folder": "Blocked"}
    envoy.requests = {"owners": ["me@home.example"], "subject_prefix": "Envoy:"}
    envoy.requests["send_command"] = ["not-installed"]
    envoy.top |= {"on_filed": ["not-installed"], "on_needs_you": ["not-installed"]}
    wish = "Put school mail in Family."

    def reply(request):
        if "save_wish" in request.tools:
            return call("save_wish", text=wish) if request.turn == 1 else "I will."
        if "move_emails" not in request.tools:
            return "None."
        if request.subject == "An offer":
            return move("Bills", when="read", expires="2d")
        return move("Bills", when="done")

    model.says(reply)
    user.creates("Requests")
    assert envoy.command("go-live").code == 0
    party = user.receives("A party", "kim@club.example", folder="Muted")
    user.receives("Buy now", "pest@ads.example", folder="Blocked")
    user.receives("Book a table", folder="Later/Next Monday", seen=True)
    envoy.run_once()
    user.replies(next(mail for mail in user.notices() if "Welcome" in mail["Subject"]), wish)
    user.receives("Re: A party", "lee@club.example", headers={"References": party.message_id})
    user.receives("An offer", "deals@shoes.example")
    user.receives("A water bill", "billing@water.example")
    user.receives("Envoy: any bills?", "me@home.example")
    envoy.run_once()


def plan_the_backlog(envoy, model):
    model.says(lambda request: "Travel" if "ticket" in request.subject else "INBOX")
    assert envoy.command("backlog").code == 0


def check_is_anonymous(target, *names):
    for file in filter(Path.is_file, target.rglob("*")):
        for name in names:
            if re.search(rb"\b%b\b" % re.escape(name.strip("/").encode()), file.read_bytes()):
                sys.exit(f"{file} holds {name}, which is of this machine; do not commit it.")


def main(name):
    target = Path(__file__).parents[1] / "tests" / "store" / "released" / name
    with (
        tempfile.TemporaryDirectory() as home,
        server_for("dovecot") as dovecot,
        ModelServer() as model,
    ):
        account = dovecot.account()
        envoy = Envoy(Path(home), account, model.url)
        user = User(account)
        live_a_little(user, envoy, model)
        use_the_schedule(user, envoy, model)
        steer_from_a_phone(user, envoy, model)
        plan_the_backlog(envoy, model)
        assert envoy.command("pause", "--until", "1d").code == 0
        status = envoy.status()
        expected = {
            "log": envoy.journal(),
            "status": {key: status[key] for key in ("queue", "parked", "filed", "corrections")},
            "examples": sorted(envoy.examples(), key=str),
            "time": time.time(),
        }
        shutil.copytree(home, target, ignore=shutil.ignore_patterns("*.lock", "bell", "*.password"))
        save_mailbox(user, target / "mailbox.json")
    (target / "expected.json").write_text(json.dumps(expected, indent=1) + "\n")
    check_is_anonymous(target, Path(home).name, str(Path.cwd()), socket.gethostname())


main(sys.argv[1])
