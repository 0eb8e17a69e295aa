"""Have the real Envoy decide the cases, on a local IMAP server and in `llm` mode."""

import asyncio
import re
import tempfile
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import envoy_daemon
from benchmarks.prompts.cases import ARRIVAL, DAY, FOLDERS, HOUR, OWNER, SENDERS, filed_mail
from envoy_daemon.core.errors import MailFailed
from envoy_daemon.core.values import INBOX
from tests.support.envoy import Envoy
from tests.support.model import ModelServer
from tests.support.model_replies import move
from tests.support.pymap import Pymap
from tests.support.user import User

_MESSAGE_ID = re.compile(r"^Message-ID: <(\w+)@", re.MULTILINE)


class _Clock:
    def __init__(self, moment):
        self._ahead = moment - time.time()

    def now(self):
        return time.time() + self._ahead

    async def sleep(self, seconds):
        await asyncio.sleep(seconds)


def id_in(request):
    return _MESSAGE_ID.search(request.opening)[1]


def play(cases, *, llm=None, answer=None):
    """The job of each mail, by Message-ID.

    The model is that of the settings `llm`, or else a stand-in that replies with `answer(request)`.
    """
    jobs = {}
    with Pymap() as server, ModelServer() as stand_in:
        for together in _unrelated(cases):
            with tempfile.TemporaryDirectory() as home:
                account = server.account()
                envoy = Envoy(Path(home), account, stand_in.url)
                with closing(User(account)) as user:
                    jobs |= _play_in(envoy, user, stand_in, together, llm, answer)
        if stand_in.faults:
            raise SystemExit(f"The stand-in model has failed: {stand_in.faults[0]}")
    return jobs


def _unrelated(cases):
    """In groups that can share a mailbox, since no mail of one case could settle another's."""
    groups = []
    for case in cases:
        free = (group for group in groups if not any(case.domains & c.domains for c in group))
        if (group := next(free, None)) is None:
            groups.append(group := [])
        group.append(case)
    return groups


def _play_in(envoy, user, stand_in, cases, llm, answer):
    envoy.filing |= {"mode": "llm", "first_run_days": 36_500}  # the cases' day is long past
    envoy.accounts[0]["addresses"] = [OWNER]
    user.creates("Sent", *sorted(FOLDERS))
    for folder, mail in filed_mail():
        user.client.append(folder, mail.as_bytes(), ["\\Seen"], _as_datetime(mail))

    # Earlier mail waits as its case says, so that the model under test gets one mail of a case.
    scripted = {mail.id: _advice_on(mail, case) for case in cases for mail in case.earlier}
    stand_in.says(lambda request: scripted[id_in(request)])
    _arrive(user, [mail for case in cases for mail in case.earlier])
    _run(envoy.config, ARRIVAL - DAY + HOUR / 6)

    stand_in.says(answer)
    _arrive(user, [case.mail for case in cases])
    _run(envoy.config.model_copy(update={"llm": llm}) if llm else envoy.config, ARRIVAL)
    with envoy.store() as store:
        return {job.message_id: job for job in store.journal.decided_since(0)}


def _advice_on(earlier, case):
    usual = SENDERS.get(earlier.fields["from"], case.mail.fields).get("folder", INBOX)
    folder = next((name for name in usual.split("|") if name in FOLDERS), "Notifications")
    return move(folder, when=earlier.fields["waits"])


def _arrive(user, mails):
    for mail in mails:
        user.client.append(INBOX, mail.as_bytes(), [], _as_datetime(mail))


def _as_datetime(mail):
    return datetime.fromtimestamp(mail.arrived, UTC)


def _run(config, moment):
    for trouble in asyncio.run(envoy_daemon.run_once(config, clock=_Clock(moment))).values():
        if not isinstance(trouble, MailFailed):  # such a mail is scored as undecided
            raise trouble
