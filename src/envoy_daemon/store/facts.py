"""Single values about an account."""

import json
from typing import Any, Literal

from envoy_daemon.store.database import EACH, Database, each

Failures = Literal[
    "scan failures", "survey failures", "read failures", "ask failures", "move failures"
]
Key = (
    Failures
    | Literal[
        "login",  # the host, port and user that the state belongs to
        "first_run",  # when it was
        "cutoff",  # unread mail that arrived before this is left to `backlog`
        "scanned",  # INBOX's UIDVALIDITY, and the highest UID that the scan has passed
        "lowest",  # the lowest UID that INBOX has shown of late
        "takes_read_mail",  # whether it did at the last scan, as `filing.when` may say
        "sent",  # by Sent folder: its UIDVALIDITY, and the highest UID that has been read
        "following",  # since when sent mail is followed up
        "followed",  # like "sent", for follow-ups and by any folder
        "replies_checked",  # when every folder was last searched for replies
        "last_digest",  # when it was last due, and that local day
        "digests",  # the Message-IDs of the outdated ones that may lie in INBOX, and of the latest
        "schedule",  # when waiting or old mail was last looked at, and when the clock last jumped
        "snooze_folders",  # those that Envoy has created, or found no need to
        "replied_to",  # the Message-IDs that new mail refers to, until snoozed mail is looked at
        "stages",  # `filing.stages`, as the lessons were drawn by it
        "stage_leaders",  # the jobs into a stage whose conversations have yet to follow
        "newest",  # the latest arrival time that the scan has met, and its mails' fingerprints
        "server_time",  # the arrival time of the newest new mail, and when the scan found it
        "departures",  # by folder: mail that has left it without Envoy ever knowing the mail
        "all_counted",  # about when the survey last counted every folder
        "allowance",  # what is left of the cost that the user agreed to for `backlog`
        "planned_by",  # the mode, and a digest of the notes, when `backlog` began its plan
        "surveyed",  # whether the first survey is complete
        "downloaded",  # the day, and the bytes that the survey has fetched on it
        "put_off",  # by folder: the day on which the survey had no bytes left for its mail
        "holder",  # of the lock: daemon or not, dry run or not, since when
        "progress",  # when the holder last got something done
        "last_check",  # when INBOX was last scanned
        "passes",  # when the latest `--once` runs began
        "troubles",  # what is wrong now, by scope
        "notes",  # when the notes were last looked at, and their version then
        "notes_watched",  # the version of the notes that held mail waits to see changed
        "unlisted",  # the folders that are no longer private, whose marks are lifted
        "private_elsewhere",  # the private folders that only other accounts have
        "tidied",  # when the journal was last pruned
    ]
)


class Facts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: Key, default: Any = None) -> Any:
        stored = self._db.value("SELECT value FROM facts WHERE key = ?", key)
        return default if stored is None else json.loads(stored)

    def forget(self, *keys: Key) -> None:
        self._db.run(f"DELETE FROM facts WHERE key IN {EACH}", each(keys))

    def set(self, key: Key, value: object) -> None:
        self._db.run("INSERT OR REPLACE INTO facts VALUES (?, ?)", key, json.dumps(value))
