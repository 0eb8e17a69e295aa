"""`python -m scripts.released_state NAME` keeps what this version stores as an upgrade fixture."""

import json
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.support.envoy import DAY, Envoy
from tests.support.histories import has_filed, like
from tests.support.model import ModelServer
from tests.support.model_replies import error, expects_reply, move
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


def plan_the_backlog(envoy, model):
    model.says(lambda request: "Travel" if "ticket" in request.subject else "INBOX")
    assert envoy.command("backlog").code == 0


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
        plan_the_backlog(envoy, model)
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


main(sys.argv[1])
