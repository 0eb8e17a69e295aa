"""The advisor's surroundings, in memory: a mailbox, a budget, a policy and a clock."""

import itertools
from dataclasses import replace
from datetime import datetime
from functools import cached_property

from envoy_daemon.config import LlmConfig
from envoy_daemon.core.clock import local_day
from envoy_daemon.core.errors import BudgetSpent, Refusal
from envoy_daemon.core.values import INBOX, Brief, Folder, FolderStatus, Hits, Mail, Ref, Stub
from envoy_daemon.llm import Advisor, Gateway
from envoy_daemon.notes import Notes

NOW = datetime(2026, 3, 6, 12).timestamp()  # noqa: DTZ001 (a Friday noon, local time)
DAY = 86_400
FOLDERS = (INBOX, "Bills", "Büro & Co", "Done")

_uids = itertools.count(1)


def mail(subject="Invoice 12", *, folder=INBOX, arrived=NOW, **fields):
    uid = next(_uids)
    stub = Stub(Ref(folder, 1, uid), f"print{uid}", f"<{uid}@shop.example>", arrived, 2_000)
    return Mail(stub, subject=subject, **{"sender": "ann@shop.example", "text": "Hi.", **fields})


class Lookup:
    def __init__(self):
        self.mails = []
        self.queries = []
        self.reads = []
        self.vanished = set()

    async def folders(self):
        totals = {name: sum(it.stub.ref.folder == name for it in self.mails) for name in FOLDERS}
        return [(Folder(name), FolderStatus(1, 1, total, 0)) for name, total in totals.items()]

    async def search(self, query, *, limit):
        self.queries.append(query)
        if query.folder not in (*FOLDERS, "*"):
            raise Refusal(f"There is no folder {query.folder}.")
        found = [
            replace(it, text="")
            for it in sorted(self.mails, key=lambda it: -it.stub.arrived)
            if query.folder in ("*", it.stub.ref.folder)
            and query.subject_contains in it.subject
            and (not query.since or local_day(it.stub.arrived) >= query.since)
        ]
        return Hits(tuple(found[:limit]), len(found[limit:]))

    async def read(self, refs, *, limit):
        self.reads.append(limit)
        if self.vanished & set(refs):
            raise Refusal("The mail is no longer there.")
        by_ref = {it.stub.ref: it for it in self.mails}
        return [by_ref[ref] for ref in refs]


class Budget:
    most_requests = 1_000_000

    def __init__(self):
        self.charges = []
        self.requests_allowed = 1_000_000

    def check(self):
        if len(self.charges) >= self.requests_allowed:
            raise BudgetSpent("Spent.")

    def charge(self, cost_usd):
        self.charges.append(cost_usd)


class Clock:
    def __init__(self):
        self.slept = []

    def now(self):
        return NOW

    async def sleep(self, seconds):
        self.slept.append(seconds)


def review(folder):
    if folder in ("Trash", ""):
        raise Refusal(f'Mail is never filed into "{folder}".')
    return next((name for name in FOLDERS if name.lower() == folder.lower()), folder)


class Stage:
    def __init__(self, url, notes_dir):
        self.lookup, self.budget, self.clock = Lookup(), Budget(), Clock()
        self.notes_dir = notes_dir
        self.settings = {"base_url": url}  # may be changed until the first use
        self.key = None
        self.key_fetches = 0

    @cached_property
    def advisor(self):
        gateway = Gateway(LlmConfig(**self.settings), self._fetch_key, self.clock, None)
        return Advisor(gateway, Notes(self.notes_dir), self.clock, lambda: None)

    def writes_note(self, name, content):
        path = self.notes_dir / f"{name}.md"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    async def advise(self, new=None, folders=FOLDERS, **brief):
        new = new or mail()
        self.lookup.mails.append(new)
        return await self.advisor.advise(
            Brief(new, folders, **brief), review=review, lookup=self.lookup, budget=self.budget
        )

    async def ask(self, question="What is new?"):
        return await self.advisor.answer(question, lookup=self.lookup, budget=self.budget)

    async def _fetch_key(self):
        self.key_fetches += 1
        if isinstance(self.key, Exception):
            raise self.key
        return self.key
