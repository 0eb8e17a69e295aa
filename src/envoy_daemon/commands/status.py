"""What `envoyd status` says. The keys are those of its JSON."""

import math
import time
from contextlib import closing
from typing import Any

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import SystemClock, local_day, utc
from envoy_daemon.filing.decide.budget import models_in_use
from envoy_daemon.filing.log_line import until_as_json, wait_in_words
from envoy_daemon.filing.pause import paused_until
from envoy_daemon.llm import price_warning
from envoy_daemon.runtime.health import Health
from envoy_daemon.store import Store
from envoy_daemon.store.job import UNDER_WAY, Job, State
from envoy_daemon.store.lock import Lock
from envoy_daemon.store.spend import Spend


def describe(config: Config, account: AccountConfig, store: Store) -> dict[str, Any]:
    health = Health(store, SystemClock())
    running = Lock(config.state_dir, account.name).is_held()
    problems, until = health.problems(), paused_until(store, time.time())
    return {
        "name": account.name,
        "healthy": not problems,
        "problems": problems,
        "paused": bool(until),
        "paused_until": utc(until) if until and until < math.inf else None,
        "running": running,
        "daemon": health.holder_is_daemon,
        "connected": running and health.holder_is_connected,
        "last_check": health.last_check and utc(health.last_check),
        "seconds_since_check": health.last_check and round(time.time() - health.last_check),
        "mode": config.filing.mode,
        "dry_run": health.holder_is_dry if running else config.filing.dry_run,
        "queue": store.jobs.count(*UNDER_WAY),
        "waiting": store.journal.reasons_for_waiting(),
        "waiting_mail": [
            {
                "id": job.id,
                "sender": job.sender,
                "subject": job.subject,
                "folder": job.folder,
                "until": until_as_json(job),
                "why": wait_in_words(job),
            }
            for job in map(Job.masked, store.jobs.in_state(State.WAITING))
        ],
        "parked": [
            {"id": job.id, "sender": job.sender, "subject": job.subject, "why": job.remark}
            for job in map(Job.masked, store.journal.parked())
        ],
        "filed": store.journal.filed(),
        "corrections": store.journal.corrections(),
        "spend_today_usd": store.spend.on(local_day(time.time()), account.name),
        "daily_budget_usd": min(config.llm.daily_budget_usd, config.total_budget_usd),
        "price_is_known": config.filing.mode == "local" or not price_warning(config.llm),
    }


def todays_spend(config: Config) -> tuple[float, bool]:
    """Of all accounts, and whether the budget is used up."""
    today = local_day(time.time())
    is_free = all(llm.is_free for llm in models_in_use(config))
    with closing(Spend(config.state_dir)) as spend:
        counted = 0 if is_free else spend.of_budget(today)
        return spend.on(today), counted >= config.total_budget_usd
