"""Check what Envoy has stored against what the user sees on the server.

Every check holds at any moment, whatever the user has done since, short of undeleting a source.
"""

import json
import re
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from envoy_daemon.precedent import compare
from envoy_daemon.store.lock import account_file

_OPEN = ("queued", "waiting", "decided", "moving")
_HEADERS = "BODY.PEEK[HEADER.FIELDS (MESSAGE-ID SUBJECT)]"


@dataclass(frozen=True)
class Seen:
    """A mail as the user's client shows it. The headers are None unless they are plain."""

    message_id: str | None
    subject: str | None
    flags: frozenset


def check_store(state_dir, user, account="main"):
    path = account_file(state_dir, account, ".db")
    if not path.exists():
        return
    with closing(sqlite3.connect(path)) as db:
        db.row_factory = sqlite3.Row
        db.execute("BEGIN")  # a daemon may be writing
        assert db.execute("PRAGMA integrity_check").fetchone()[0] == "ok"
        jobs = db.execute("SELECT * FROM jobs").fetchall()
        folders = db.execute("SELECT * FROM folders WHERE surveyed NOT NULL").fetchall()
        sightings = db.execute("SELECT * FROM sightings WHERE left IS NULL").fetchall()
        failures = db.execute("SELECT value FROM facts WHERE key = 'survey failures'").fetchall()
        unreadable = {tuple(it[:3]) for row in failures for it in json.loads(row[0])}
        pins = {tuple(it) for it in db.execute("SELECT fingerprint, arrived FROM pins")}
    mails, statuses = mailbox_of(user)
    mails = {place: it for place, it in mails.items() if "\\Deleted" not in it.flags}

    has_labels = any(folder["role"] == "all" for folder in folders)
    afresh = {job["undoes"] for job in jobs if job["voids_up_to"] is not None}
    for job in jobs:
        _check_job(job, mails, has_labels)
        is_void = job["forgotten"] or job["id"] in afresh
        if job["state"] == "undone" and job["kind"] in ("new", "backlog") and not is_void:
            assert (job["fingerprint"], job["arrived"]) in pins, f"job {job['id']} is not pinned"
    undone = {job["undoes"] for job in jobs if job["undoes"] and job["state"] == "filed"}
    assert undone <= {job["id"] for job in jobs if job["state"] == "undone"}
    _once("has two open jobs", ((it["kind"], *_source(it)) for it in jobs if it["state"] in _OPEN))
    _once("is in two moves", (_source(it) for it in jobs if it["state"] == "moving"))
    moves = [it for it in jobs if it["kind"] != "undo"]  # an undo gives the mail back to its filing
    if not has_labels:  # where a mail can be given a label that it has kept
        _once("is the copy of two jobs", (_target(it) for it in moves if _target(it) in mails))

    surveyed = {_place(it) for it in sightings} | unreadable
    for folder in folders:
        name = folder["name"]
        if name != "INBOX" and statuses.get(name) == folder["surveyed"].split()[:3]:
            newest = sorted(place for place in mails if place[0] == name)[
                -compare.MAILS_PER_FOLDER :
            ]
            assert surveyed.issuperset(newest), f"{name} is half surveyed"


def _check_job(job, mails, has_labels):
    name, state = f"job {job['id']}", job["state"]
    for place in (_source(job), _target(job)):
        if job["fingerprint"] and place in mails and mails[place].message_id:
            assert mails[place].message_id == job["message_id"], f"{name} names another mail"
    if state in ("waiting", "decided", "moving", "filed", "kept", "planned", "undone"):
        assert job["folder"] and job["decided_by"], f"{name} is {state} without a decision"
    if state == "moving":
        assert job["target_uidvalidity"], f"{name} is moving without an intent"
    if state in ("parked", "skipped", "gone"):
        assert job["remark"], f"{name} is {state} without a word"
    assert bool(job["target_uid"]) == (state in ("filed", "undone")), f"{name} is {state}"
    # An undo leaves a label on if the mail had it before.
    if state == "filed" and not (has_labels and job["kind"] == "undo"):
        assert _source(job) not in mails, f"{name} is filed, but its source remains"


def _once(complaint, places):
    repeated = [place for place, times in Counter(places).items() if times > 1]
    assert not repeated, f"the mail at {repeated[0]} {complaint}"


def _place(row):
    return row["folder"], row["uidvalidity"], row["uid"]


def _source(job):
    return job["source"], job["uidvalidity"], job["uid"]


def _target(job):
    return job["folder"], job["target_uidvalidity"], job["target_uid"]


def mailbox_of(user):
    """Every mail by (folder, UIDVALIDITY, UID), and each folder's status."""
    mails, statuses = {}, {}
    for folder in sorted(user.folders(), key=lambda it: it == "INBOX"):  # which stays open
        status = user.client.select_folder(user.path(folder), readonly=True)
        statuses[folder] = [str(status.get(it)) for it in (b"UIDVALIDITY", b"UIDNEXT", b"EXISTS")]
        uids = user.client.search("ALL") if status[b"EXISTS"] else []
        for start in range(0, len(uids), 500):
            found = user.client.fetch(uids[start : start + 500], ["FLAGS", _HEADERS])
            for uid, items in found.items():
                head = next((it for key, it in items.items() if key.startswith(b"BODY")), b"")
                mails[folder, status[b"UIDVALIDITY"], uid] = Seen(
                    _plain(head, "message-id", r"<[\w.@-]+>"),
                    _plain(head, "subject", "[ -~]*"),
                    frozenset(it.decode() for it in items.get(b"FLAGS", ())) - {"\\Recent"},
                )
    return mails, statuses


def _plain(head, name, pattern):
    values = re.findall(rf"(?im)^{name}:(.*(?:\n[ \t].*)*)", (head or b"").decode("latin-1"))
    plain = len(values) == 1 and re.fullmatch(pattern, values[0].strip(), re.ASCII)
    return plain[0] if plain else None
