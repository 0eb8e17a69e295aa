"""`envoyd status`."""

import math
import time
from typing import Annotated, Any

import typer

from envoy_daemon.cli import output
from envoy_daemon.cli.accounts import stores
from envoy_daemon.cli.options import Json, config_of
from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core import text
from envoy_daemon.core.clock import SystemClock, local_day, utc
from envoy_daemon.core.durations import parse_moment
from envoy_daemon.filing.decide.budget import price_warnings, todays_spend
from envoy_daemon.filing.log_line import until_as_json, wait_in_words
from envoy_daemon.filing.pause import pause_in_words, paused_until
from envoy_daemon.llm import price_warning
from envoy_daemon.runtime.health import Health
from envoy_daemon.store import Store
from envoy_daemon.store.job import UNDER_WAY, Job, State
from envoy_daemon.store.lock import Lock

_SHOWN = 10


def status(
    context: typer.Context,
    json: Json = False,
    check: Annotated[
        bool, typer.Option("--check", help="Exit 1 if an account is unhealthy.")
    ] = False,
) -> None:
    """Show how each account is doing."""
    config = config_of(context)
    most = -1 if json else _SHOWN
    accounts = [
        _as_json(config.of(account), account, store, most) for account, store in stores(config)
    ]
    spent, used_up = todays_spend(config)
    budget = config.total_budget_usd
    if json:
        output.emit({"accounts": accounts, "spend_today_usd": spent, "daily_budget_usd": budget})
    else:
        for account in accounts:
            _show(account, budget)
        if spent or any(account["mode"] != "local" for account in accounts):
            remark = "; it is used up until tomorrow" if used_up else ""
            output.say(f"Spent today: {text.usd(spent)} of a budget of ${budget:g}{remark}.")
        for warning in price_warnings(config):
            output.say(warning, "yellow")
    if check and not all(account["healthy"] for account in accounts):
        raise typer.Exit(1)


def _as_json(config: Config, account: AccountConfig, store: Store, most: int) -> dict[str, Any]:
    """It lists the latest `most` of the waiting mail, or all if that is negative."""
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
        "daemon": health.is_filed_by_daemon,
        "connected": running and health.holder_is_connected,
        "last_check": health.last_check and utc(health.last_check),
        "seconds_since_check": health.last_check and round(time.time() - health.last_check),
        "mode": config.filing.mode,
        "dry_run": health.holder_is_dry if running else config.filing.dry_run,
        "queue": store.jobs.count(*UNDER_WAY),
        "waiting": store.journal.why_queued(),
        "waiting_count": store.jobs.count(State.WAITING),
        "waiting_mail": [
            {
                "id": job.id,
                "sender": job.sender,
                "subject": job.subject,
                "folder": job.folder,
                "until": until_as_json(job),
                "why": wait_in_words(job),
            }
            for job in map(Job.masked, store.waiting.latest(most))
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


def _show(account: dict[str, Any], budget: float) -> None:
    verdict, colour = ("healthy", "green") if account["healthy"] else ("unhealthy", "red")
    if account["healthy"] and not account["running"]:
        verdict, colour = (
            ("stopped", "yellow") if account["daemon"] else ("healthy at its last check", colour)
        )
    if account["paused"]:
        until = account["paused_until"]
        verdict += f", {pause_in_words(parse_moment(until, 0) if until else math.inf)}"
    output.line(f"{account['name']}: {verdict}", f"bold {colour}")
    seconds, parked = account["seconds_since_check"], account["parked"]
    waiting = account["waiting_mail"]
    output.fields(
        {
            "Problem": " ".join(account["problems"]),
            "Connected": _connection(account),
            "Last check": "never" if seconds is None else _ago(seconds),
            "Mode": account["mode"] + (", dry run" if account["dry_run"] else ""),
            "Spent": f"{text.usd(account['spend_today_usd'])} of its own budget of ${own:g}"
            if (own := account["daily_budget_usd"]) < budget
            else "",
            "Queued": " ".join(
                [f"{account['queue']:,}", *(f"({reason})" for reason in account["waiting"])]
            ),
            "Filed": f"{account['filed']:,}",
            "Corrections": f"{account['corrections']:,}",
            "Parked": f"{len(parked):,}",
            "Waiting": f"{account['waiting_count']:,}" if waiting else "",
        }
    )
    for mail in waiting:
        output.line(f'  {mail["id"]}  "{mail["subject"]}": {mail["why"]}, then {mail["folder"]}')
    for mail in parked[-_SHOWN:]:
        output.line(f'  {mail["id"]}  "{mail["subject"]}" is parked: {mail["why"]}')
    if parked:
        output.say("  To try a parked mail again, mark it read and then unread.")
    output.say()


def _connection(account: dict[str, Any]) -> str:
    if account["running"]:
        return "yes" if account["connected"] else "no"
    if not account["healthy"]:
        return "no, envoyd is not running"
    if account["daemon"]:
        return "no, envoyd is not running: it has stopped, so no mail is filed until you start it"
    return "no, envoyd is not running, as is normal between passes of `envoyd --once`"


def _ago(seconds: int) -> str:
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"{text.count(seconds // length, unit)} ago"
    return f"{text.count(max(0, seconds), 'second')} ago"
