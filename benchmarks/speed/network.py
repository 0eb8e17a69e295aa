"""What a distant server with many folders costs, beside a bare client on the same link."""

import statistics
import time
from contextlib import closing, contextmanager

from benchmarks.speed.rig import Row, bare_client, daemon, delay_until_filed, once, turn_features_on
from envoy_daemon.filing.survey_schedule import CHECK_SECONDS
from tests.support.dovecot import Dovecot
from tests.support.envoy import eventually
from tests.support.slow_link import SlowLink
from tests.support.user import User

FOLDERS = [f"Folder{number}" for number in range(200)]
ROUND_TRIP = 0.08
DROPS_AFTER = 60

_QUICK = "maildir_very_dirty_syncs = yes\n"
_NO_LIST_STATUS = (
    "imap_capability = IMAP4rev1 SASL-IR LITERAL+ ID ENABLE NAMESPACE CHILDREN IDLE MOVE UIDPLUS "
    "UNSELECT ESEARCH CONDSTORE\n"
)


@contextmanager
def far_account(rig, settings, *, surveyed=True, drops_after=None, features=False, **filing):
    with Dovecot(more=_QUICK + settings) as server:
        account, envoy = rig.envoy(server, **filing)
        if features:
            turn_features_on(envoy)
            rig.deliver(account, rig.mails(5), "Sent", old=True)
        for number, folder in enumerate(FOLDERS):
            rig.deliver(account, rig.mails(5, start=5 * number), folder, old=True)
        rig.index(account)
        if surveyed:
            once(envoy)
        rig.model.says(FOLDERS[0])
        with SlowLink(account, ROUND_TRIP, drops_after=drops_after) as link:
            envoy.through(link)
            yield account, envoy, link


def until_quiet(link):
    sent = -1
    while sent < len(link.lines):
        sent = len(link.lines)
        time.sleep(2.5)


def far_delivery(rig):
    for name, settings, features in (
        ("no LIST-STATUS", _NO_LIST_STATUS, False),
        ("LIST-STATUS", "", False),
        ("no LIST-STATUS, every feature on", _NO_LIST_STATUS, True),
    ):
        with far_account(rig, settings, features=features) as (account, envoy, link):
            with daemon(envoy):
                ours = delay_until_filed(rig, account, FOLDERS[0])
                commands = max(_commands_before_move(rig, account, link) for _ in range(3))
            with bare_client(account, FOLDERS[0], link.port):
                bare = delay_until_filed(rig, account, FOLDERS[0], mails=5)
                least = _commands_before_move(rig, account, link)
        yield Row(
            f"80 ms, 200 folders, {name}: delivery to filed",
            f"{ours:.2f} s",
            f"bare client {bare:.2f} s",
            f"{ours / bare:.2f}×",
        )
        beside = f"bare client {least}"
        yield Row("  commands before the MOVE", str(commands), beside)


def _commands_before_move(rig, account, link):
    until_quiet(link)
    link.lines.clear()
    rig.deliver(account, rig.mails(1, start=1700))
    eventually(lambda: "MOVE" in link.names)
    return link.names.index("MOVE")


def far_survey(rig):
    with far_account(rig, _NO_LIST_STATUS, surveyed=False, mode="local") as (_, envoy, link):
        first = once(envoy)[0]
        empty = statistics.median(once(envoy)[0] for _ in range(3))
        reading, counting = _bare(link, _read), _bare(link, _count)
    for work, ours, bare in (
        ("first survey", first, reading),
        ("--once, nothing new", empty, counting),
    ):
        yield Row(
            f"80 ms, 200 folders, no LIST-STATUS: {work}",
            f"{ours:.1f} s",
            f"bare client {bare:.1f} s",
            f"{ours / bare:.2f}×",
        )


def _bare(link, visit):
    began = time.perf_counter()
    with closing(User(link.account, link.port)) as user:
        for _, _, folder in user.client.list_folders():
            visit(user.client, folder)
    return time.perf_counter() - began


def _read(client, folder):
    if total := client.select_folder(folder, readonly=True)[b"EXISTS"]:
        client.fetch(list(range(1, total + 1)), ["BODY.PEEK[]"])


def _count(client, folder):
    client.folder_status(folder)


def far_idle(rig):
    settings = _NO_LIST_STATUS + "mail_max_userip_connections = 1"
    with far_account(rig, settings, mode="local") as (_, envoy, link), daemon(envoy):
        time.sleep(15)
        link.lines.clear()
        time.sleep(seconds := 2 * CHECK_SECONDS)
        hourly = len(link.lines) * 3600 / seconds
    # It polls with a NOOP, and counts every folder at each check.
    bare = 3600 / envoy.config.accounts[0].poll_seconds + len(FOLDERS) * 3600 / CHECK_SECONDS
    yield Row(
        "80 ms, 200 folders, no LIST-STATUS: idle, one connection",
        f"{hourly:,.0f} commands/h",
        f"bare client {bare:,.0f}, by arithmetic",
        f"{hourly / bare:.2f}×",
    )


def dropping_link(rig):
    with far_account(rig, _NO_LIST_STATUS, drops_after=DROPS_AFTER) as (account, envoy, link):
        with daemon(envoy):
            delay_until_filed(rig, account, FOLDERS[0], mails=1)
            eventually(lambda: link.connections > 2, 2 * CHECK_SECONDS)
            time.sleep(1.5 * DROPS_AFTER)
            ours, connections = (
                delay_until_filed(rig, account, FOLDERS[0], mails=1),
                link.connections,
            )
        link.drops_after = None
        with bare_client(account, FOLDERS[0], link.port):
            bare = delay_until_filed(rig, account, FOLDERS[0], mails=3)
    yield Row(
        f"80 ms, links dropped after {DROPS_AFTER} s: delivery to filed after 90 s of quiet",
        f"{ours:.2f} s, {(connections - 2) // 2} reconnect",
        f"bare client on a fresh link {bare:.2f} s",
        f"{ours / bare:.2f}×",
    )
