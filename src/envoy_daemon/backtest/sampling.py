"""Ask the model about a sample of the replayed mail, with and without precedent."""

import asyncio
import random
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from envoy_daemon import message
from envoy_daemon.backtest import history
from envoy_daemon.backtest.maildir import read as read_maildir
from envoy_daemon.config import Config
from envoy_daemon.core.errors import ConfigError, MailFailed, Refusal
from envoy_daemon.core.ports import Budget
from envoy_daemon.core.tasks import all_of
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
from envoy_daemon.filing.decide.policy import Policy, reviewer
from envoy_daemon.llm import Advisor
from envoy_daemon.lookup.read import DECISION_BYTES, read_anywhere
from envoy_daemon.notes import Notes
from envoy_daemon.precedent.learner.backtest import Trial
from envoy_daemon.runtime.connect import connected
from envoy_daemon.runtime.screening import screen_for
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


@dataclass(frozen=True, slots=True)
class Sample:
    cases: list[tuple[Trial, Brief]]
    policy: Policy


class _Closed:
    """A search would find the mail where the owner filed it, and give the answer away."""

    _why = "The mailbox cannot be looked at now; decide on what you have been shown."

    async def folders(self) -> list[tuple[Folder, FolderStatus]]:
        raise Refusal(self._why)

    async def search(self, query: Query, *, limit: int) -> Hits:
        raise Refusal(self._why)

    async def read(self, refs: Sequence[Ref], *, limit: int) -> list[Mail]:
        raise Refusal(self._why)


async def draw_sample(
    config: Config, store: Store, maildir: Path | None, trials: Sequence[Trial], size: int
) -> Sample:
    """The same mails on every run, less those that are private."""
    policy, account = policy_of(config, store, None, dry_run=False), config.accounts[0]
    screen = screen_for(config, account, store, privacy=history.privacy_of_any_account(config))
    chosen = random.Random(0).sample(trials, min(size, len(trials)))
    similar = (
        key for trial in chosen for found in trial.precedent.candidates for key in found.similar
    )
    captions = store.sightings.captions({*similar, *(trial.example.id for trial in chosen)})
    refs = [captions[trial.example.id].ref for trial in chosen]
    if maildir:
        await screen.folders.require(policy.folders)
        wanted = set(refs)
        read = [message.parse(raw) for _, raw in read_maildir(maildir) if raw.stub.ref in wanted]
    else:
        async with connected(config, account, store) as mailbox:
            await screen.refresh(mailbox)
            read = await read_anywhere(mailbox, refs, limit=DECISION_BYTES)
    mails = {mail.stub.ref: mail for mail in read}
    cases = [
        (trial, _as_delivered(brief))
        for trial, ref in zip(chosen, refs, strict=True)
        if (mail := mails.get(ref))
        and (brief := screen.brief(mail, policy.targets(), trial.precedent, captions, is_past=True))
    ]
    if not cases:
        raise ConfigError("All of the sample is private; raise --samples, or leave out --llm.")
    return Sample(cases, policy)


def _as_delivered(brief: Brief) -> Brief:
    """Unread, since the flags that the mail has now would hint at the answer."""
    stub = replace(brief.mail.stub, seen=False, flags=())
    return replace(brief, mail=replace(brief.mail, stub=stub))


async def compare(
    sample: Sample, advisor: Advisor, notes: Notes, budget: Budget, workers: int
) -> Comparison:
    cases, policy = sample.cases, sample.policy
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

    alone = [(trial, replace(brief, evidence=(), ruled_out=())) for trial, brief in cases]
    right = await all_of(*(is_right(*case) for case in [*alone, *cases]))
    return Comparison(
        mails=len(cases),
        model_alone=sum(right[: len(alone)]) / len(cases),
        precedent_alone=sum(trial.guess == trial.example.folder for trial, _ in cases) / len(cases),
        model_with_precedent=sum(right[len(alone) :]) / len(cases),
        cost_usd=sum(costs),
    )
