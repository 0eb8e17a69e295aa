"""Tell the user what holds their mail back: in INBOX, in the log, and by `on_trouble`."""

import structlog

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import local_time
from envoy_daemon.core.ports import Clock
from envoy_daemon.outbox.compose import compose
from envoy_daemon.outbox.hook import run_hook
from envoy_daemon.store import Store

log = structlog.get_logger()

_LASTING = """\
Since {since:%Y-%m-%d %H:%M}, Envoy has been unable to file some mail of {account}:

{message}

No mail is lost: it waits in INBOX, and filing resumes by itself once the cause is gone.
`envoyd status` and `envoyd doctor` tell more. This notice is not repeated.
"""


class Notices:
    def __init__(self, config: Config, account: AccountConfig, store: Store, clock: Clock) -> None:
        self._config = config
        self._account = account.name
        self._store = store
        self._clock = clock
        self._for_command: list[tuple[str, str]] = []

    def tell(self, occasion: str, subject: str, message: str) -> bool:
        """Tell the user, unless they have been told of this occasion. Returns whether it did."""
        if is_new := self._add(
            occasion, subject, f"{message}\n\nAccount: {self._account}\n", message
        ):
            log.warning(message)
        return is_new

    async def tell_of_troubles(self) -> None:
        """Tell of the troubles that have lasted, and run `on_trouble` for all that was told."""
        for scope, trouble in self._store.troubles.take_lasting().items():
            since = local_time(trouble.since)
            body = _LASTING.format(since=since, account=self._account, message=trouble.message)
            occasion = f"trouble {trouble.since} {trouble.message}"
            self._add(
                occasion, "Envoy needs your help", body, trouble.message, by_mail=scope != "server"
            )
        while self._for_command:
            body, message = self._for_command.pop(0)
            if command := self._config.on_trouble:
                variables = {"ENVOYD_ACCOUNT": self._account, "ENVOYD_TROUBLE": message}
                await run_hook("on_trouble", command, body.encode(), variables)

    def _add(
        self, occasion: str, subject: str, body: str, message: str, *, by_mail: bool = True
    ) -> bool:
        outbox, dry_run = self._store.outbox, self._config.filing.dry_run
        occasion = f"{occasion} {dry_run}"
        if outbox.has_told(occasion):
            return False
        if by_mail and not dry_run:
            outbox.add(compose(occasion, subject, body, self._clock.now()))
        else:
            outbox.remember(occasion)
        self._for_command.append((body, message))
        return True
