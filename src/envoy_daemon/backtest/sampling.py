"""Ask the model about a sample of the replayed mail, with and without precedent."""

import asyncio
import random
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from envoy_daemon import message
from envoy_daemon.backtest import history
from envoy_daemon.config import Config
from envoy_daemon.core.errors import ConfigError, MailFailed, Refusal
from envoy_daemon.core.ports import Budget
from envoy_daemon.core.values import (
    INBOX,
    Brief,
    Folder,
    FolderStatus,
    Hits,
    Mail,
    Query,
    Ref,
    Role,
)
from envoy_daemon.filing.decide.budget import Allowance, DailyBudget
from envoy_daemon.filing.decide.policy import Policy, reviewer
from envoy_daemon.llm import Advisor
from envoy_daemon.lookup.read import DECISION_BYTES, read_anywhere
from envoy_daemon.notes import Notes
from envoy_daemon.precedent.learner.backtest import Trial
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.runtime.wiring import policy_of
from envoy_daemon.store import Store


@dataclass(frozen=True, slots=True)
class Comparison:
    """The shares of the sample that went where the owner put it."""

    mails: int
    model_alone: float
    precedent_alone: float
    model_with_precedent: float
    cost_usd: float


class _Closed:
    """A search would find the mail where the owner filed it, and give the answer away."""

    _why = "The mailbox cannot be looked at now; decide on what you have been shown."

    async def folders(self) -> list[tuple[Folder, FolderStatus]]:
        raise Refusal(self._why)

    async def search(self, query: Query, *, limit: int) -> Hits:
        raise Refusal(self._why)

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
        raise Refusal(self._why)


async def try_model(
    config: Config,
    store: Store,
    maildir: Path | None,
    trials: Sequence[Trial],
    size: int,
    agree: Callable[[int, Store, DailyBudget], float | None],
) -> Comparison:
    """The first account pays. `agree` is told the number of mails, and may grant an allowance."""
    policy, payer = policy_of(config, store, None, dry_run=False), config.accounts[0]
    screen = screen_for(config, payer, store, privacy=history.privacy_of_any_account(config))
    if maildir:

        async def read(refs: list[Ref]) -> list[Mail]:
            return [message.parse(raw) for raw in history.read_maildir(maildir, set(refs))]

        await screen.folders.require(policy.folders)
        cases = await _sample(trials, size, store, screen, policy, read)
    else:
        async with connected(config, payer, store) as mailbox:
            await screen.refresh(mailbox)
            fetch = partial(read_anywhere, mailbox, limit=DECISION_BYTES)
            cases = await _sample(trials, size, store, screen, policy, fetch)
    if not cases:
        raise ConfigError("All of the sample is private; raise --samples, or leave out --llm.")

    with Store.open(config.state_dir, payer.name) as own:
        async with Shared(config) as shared:
            daily = DailyBudget(config, payer, own, shared.clock)
            agreed = agree(len(cases), own, daily)
            budget = daily if agreed is None else Allowance(daily, agreed)
            notes, workers = own.notes(config.notes_dir), config.filing.workers
            return await compare(cases, shared.advisor_for(own), policy, notes, budget, workers)


async def _sample(
    trials: Sequence[Trial],
    size: int,
    store: Store,
    screen: Screen,
    policy: Policy,
    read: Callable[[list[Ref]], Awaitable[list[Mail]]],
) -> list[tuple[Trial, Brief]]:
    """The same mails on every run, less those that are private."""
    chosen = random.Random(0).sample(trials, min(size, len(trials)))
    similar = (
        key for trial in chosen for found in trial.precedent.candidates for key in found.similar
    )
    captions = store.sightings.captions({*similar, *(trial.example.id for trial in chosen)})
    mails = {
        mail.stub.ref: mail
        for mail in await read([captions[trial.example.id].ref for trial in chosen])
    }
    return [
        (trial, _as_delivered(brief))
        for trial in chosen
        if (mail := mails.get(captions[trial.example.id].ref))
        and (brief := screen.brief(mail, policy.targets(), trial.precedent, captions, is_past=True))
    ]


def _as_delivered(brief: Brief) -> Brief:
    """Unread, since the flags that the mail has now would hint at the answer."""
    stub = replace(brief.mail.stub, seen=False, flags=())
    return replace(brief, mail=replace(brief.mail, stub=stub))


async def compare(
    cases: Sequence[tuple[Trial, Brief]],
    advisor: Advisor,
    policy: Policy,
    notes: Notes,
    budget: Budget,
    workers: int,
) -> Comparison:
    turns, costs = asyncio.Semaphore(workers), []

    async def is_right(trial: Trial, brief: Brief) -> bool:
        async with turns:
            try:
                review = reviewer(lambda: policy, brief.ruled_out, notes.mentions)
                advice = await advisor.advise(brief, review=review, lookup=_Closed(), budget=budget)
            except MailFailed:
                return trial.example.folder == INBOX
        costs.append(advice.effort.cost_usd)
        known = policy.folders.get(advice.folder)
        archived = known is not None and known.role is Role.ARCHIVE
        return trial.example.folder == (INBOX if archived else advice.folder)

    async with asyncio.TaskGroup() as group:
        alone = [
            group.create_task(is_right(trial, replace(brief, evidence=(), ruled_out=())))
            for trial, brief in cases
        ]
        helped = [group.create_task(is_right(*case)) for case in cases]
    return Comparison(
        mails=len(cases),
        model_alone=sum(task.result() for task in alone) / len(cases),
        precedent_alone=sum(trial.guess == trial.example.folder for trial, _ in cases) / len(cases),
        model_with_precedent=sum(task.result() for task in helped) / len(cases),
        cost_usd=sum(costs),
    )
