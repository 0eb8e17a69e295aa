"""Put an account's parts together."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from functools import partial

from envoy_daemon import auth
from envoy_daemon.backlog.planner import Planner
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.ports import Mailbox
from envoy_daemon.core.tasks import Wakeup, running
from envoy_daemon.filing.chores import Chores
from envoy_daemon.filing.conversations import Conversations
from envoy_daemon.filing.decide.background import Background
from envoy_daemon.filing.decide.budget import DailyBudget
from envoy_daemon.filing.decide.deciding import Deciding
from envoy_daemon.filing.decide.decisions import Decisions
from envoy_daemon.filing.decide.model_access import ModelAccess
from envoy_daemon.filing.decide.note_watch import NoteWatch
from envoy_daemon.filing.decide.policy import Policy
from envoy_daemon.filing.decide.precedent_or_model import PrecedentOrModel
from envoy_daemon.filing.decide.queue import Queue
from envoy_daemon.filing.decide.requests import Requests
from envoy_daemon.filing.decide.settling import Settling
from envoy_daemon.filing.decide.workers import Workers
from envoy_daemon.filing.forgery import ForgedMail, Forgeries
from envoy_daemon.filing.intake.scan import Scanner
from envoy_daemon.filing.intake.surprises import Surprises
from envoy_daemon.filing.intake.wakes import Intake
from envoy_daemon.filing.log_line import announce
from envoy_daemon.filing.move.mover import Mover
from envoy_daemon.filing.move.targets import Targets
from envoy_daemon.filing.mute_and_block import MuteAndBlock
from envoy_daemon.filing.pause import Pause
from envoy_daemon.filing.pipeline import Pipeline
from envoy_daemon.filing.report import Reporter
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS, SurveySchedule
from envoy_daemon.imap import ImapMailbox
from envoy_daemon.instructions.changes import Changes
from envoy_daemon.instructions.decider import Instructions
from envoy_daemon.later.ageing import Ageing
from envoy_daemon.later.digest import Digests
from envoy_daemon.later.follow_ups import FollowUps, SentMail
from envoy_daemon.later.needs_you import NeedsYou
from envoy_daemon.later.snooze import Snooze
from envoy_daemon.later.stages import Stages
from envoy_daemon.later.waiting import Waiting
from envoy_daemon.later.woken import WokenMail
from envoy_daemon.llm.shown_mail import ShownMail
from envoy_daemon.outbox.notices import Notices
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.precedent.note_changes import NoteChanges
from envoy_daemon.precedent.survey import Progress, Survey
from envoy_daemon.privacy.lookup import ScreenedLookup
from envoy_daemon.runtime.health import Health
from envoy_daemon.runtime.screening import screen_for
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.store import Store
from envoy_daemon.store.kinds import EVERY_KIND, IN_SENT, Kind


@asynccontextmanager
async def pipeline_for(
    account: AccountConfig,
    shared: Shared,
    kinds: Collection[Kind] = EVERY_KIND,
    progress: Progress | None = None,
) -> AsyncIterator[tuple[Pipeline, Health]]:
    """With its workers running, and not yet connected. The caller holds the account's lock."""
    config = shared.config
    credentials = auth.credentials_for(account, config.state_dir)
    with Store.open(config.state_dir, account.name, shared.clock) as store:
        mailbox = ImapMailbox(
            account,
            credentials,
            files=not config.filing.dry_run,
            recall=store.old_fingerprints.recall,
            own_folders=config.own_folders,
        )
        store.jobs.observers.extend([announce, partial(shared.metrics.notice, account.name)])
        shared.hooks.follow(account.name, store)
        health = Health(store, shared.clock)
        health.take_over(config, account, daemon=shared.daemon)

        def on_survey(done: int, total: int) -> None:
            health.made_progress()
            if progress:
                progress(done, total)

        pipeline = _wire(account, shared, mailbox, store, kinds, on_survey)
        try:
            async with running(pipeline.workers.run()):
                yield pipeline, health
        finally:
            await mailbox.close()


def policy_of(config: Config, store: Store, mailbox: Mailbox | None, *, dry_run: bool) -> Policy:
    """Without a mailbox, as in a backtest, no server objects to the name of a new folder."""
    name_problem = mailbox.name_problem if mailbox else lambda _: None
    intended = store.jobs.intended_folders(dry_run=dry_run)
    return Policy(store.folders.known(), intended, name_problem, config.own_folders)


def _wire(
    account: AccountConfig,
    shared: Shared,
    mailbox: Mailbox,
    store: Store,
    kinds: Collection[Kind],
    on_survey: Progress,
) -> Pipeline:
    config, clock, watching = shared.config, shared.clock, shared.daemon
    filing = config.filing
    if filing.dry_run:
        kinds = set(kinds).difference(IN_SENT)
    elif not config.follow_up.after:
        kinds = set(kinds) - {Kind.SENT}

    policy = partial(policy_of, config, store, mailbox, dry_run=filing.dry_run)
    addresses, notes = account.own_addresses(), store.notes(config.notes_dir)
    wakeup = Wakeup(clock)
    notices = Notices(config, account, store, clock)
    surprises = Surprises(filing, _login_of(account), store, notices, clock)
    precedents = Precedents(store, clock, filing.threshold)
    screen = screen_for(config, account, store, precedents, clock)
    lookup = ScreenedLookup(screen, mailbox)
    budget = DailyBudget(config, account, store, clock)
    access = ModelAccess(
        shared.outage,
        budget,
        screen,
        mailbox,
        store,
        in_use=filing.mode != "local",
        check_config=shared.guard.check,
    )
    survey = SurveySchedule(
        Survey(mailbox, store, clock, screen.is_private, config.own_folders),
        access,
        store,
        clock,
        on_survey,
        NoteChanges(notes, store),
        NoteWatch(notes, store, notices, in_use=filing.mode != "local"),
        watching=watching,
    )
    scanner = Scanner(filing, mailbox, store, surprises, clock, watching=watching)
    forgeries = Forgeries(store, config.requests.owners)
    conversations = Conversations(mailbox, store, forgeries, screen.is_private, clock)
    survey.on_check.append(conversations.look_soon)
    if filing.mode != "local":  # the model is told whom the user has written to
        conversations.pauses.append(lambda: CHECK_SECONDS)
    advisor = shared.advisor_for(store)
    decisions = Decisions(filing, store, conversations, clock)
    targets = Targets(mailbox, store.folders, clock, filing.max_new_folders_per_day)
    mute_and_block = MuteAndBlock(
        config, addresses, mailbox, store, survey, conversations, screen, targets, notices
    )
    pause = Pause(store, clock)

    def changes_for(occasion: str, words: str) -> Changes:
        view = config, account, store, mailbox, precedents, screen, policy, ShownMail()
        return Changes(*view, clock, wakeup.set, occasion, words)

    first_deciders = [
        Instructions(
            config, account, store, conversations, decisions, access, advisor, changes_for, clock
        ),
        mute_and_block,
        pause,
        SentMail(store, decisions, screen, lookup, advisor),
        WokenMail(filing, store, conversations, clock),
        ForgedMail(),
        Requests(config, addresses, store, decisions, policy, screen, lookup, advisor, clock),
    ]
    background = Background(addresses, store, screen, clock)
    settling = Settling(filing, store, screen, access)
    filer = PrecedentOrModel(
        config,
        store,
        decisions,
        policy,
        screen,
        lookup,
        advisor,
        background,
        conversations,
        settling,
    )
    workers = Workers(filing.workers, filer.model_answers, access, store, clock, on_end=wakeup.set)
    queue = Queue(
        mailbox, store, precedents, forgeries, conversations, access, workers, filing.mode == "llm"
    )
    planner = Planner(store, filer, filing.workers)

    private, poll = screen.is_private, account.poll_seconds if watching else None
    in_order = [
        pause,
        NeedsYou(config, account.name, store, scanner, workers.in_hand, budget, clock),
        conversations,
        mute_and_block,
        Snooze(
            config, mailbox, store, scanner, survey, conversations, notices, clock, private, poll
        ),
        Waiting(filing, mailbox, store, survey, conversations, clock),
        Stages(filing, mailbox, store, survey, conversations, private),
        Ageing(
            config, mailbox, store, survey, forgeries, policy, private, clock, watching=watching
        ),
        FollowUps(config, store, conversations, clock),
        Digests(config, account, mailbox, store, precedents, conversations, clock),
    ]
    chores = Chores(in_order, store, clock, run=Kind.NEW in kinds)
    return Pipeline(
        kinds=kinds,
        mailbox=mailbox,
        store=store,
        clock=clock,
        wakeup=wakeup,
        surprises=surprises,
        intake=Intake(scanner if Kind.NEW in kinds else None, survey, chores, store, clock),
        survey=survey,
        precedents=precedents,
        queue=queue,
        deciding=Deciding(
            kinds, store, survey, access, policy, first_deciders, filer, decisions, planner, workers
        ),
        access=access,
        workers=workers,
        mover=Mover(
            mailbox,
            store,
            targets,
            policy,
            clock,
            kinds=() if filing.dry_run else kinds,
            mark_seen=filing.mark_seen,
            ask_for_survey=survey.anew,
        ),
        chores=chores,
        reporter=Reporter(
            mailbox, store, workers, budget, notices, clock, addresses, dry_run=filing.dry_run
        ),
        notices=notices,
    )


def _login_of(account: AccountConfig) -> list[str | int]:
    return [account.host.lower(), account.port, (account.login_name() or "").casefold()]
