"""The history that a backtest replays: an account's sightings, or those of a Maildir."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from envoy_daemon.backtest import maildir
from envoy_daemon.config import Config, PrivacyConfig
from envoy_daemon.core.errors import ConfigError
from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.values import Example, Role
from envoy_daemon.precedent.consult import MAX_EXAMPLES
from envoy_daemon.precedent.downloads import with_features
from envoy_daemon.precedent.lessons import draw_lessons
from envoy_daemon.privacy.folders import is_private_folder
from envoy_daemon.store import Store

_CHUNK = 500


def privacy_of_any_account(config: Config) -> PrivacyConfig:
    """A Maildir may be that of any account."""
    tables = [config.privacy_of(account) for account in config.accounts]
    return PrivacyConfig(
        folders=[name for table in tables for name in table.folders],
        senders=[entry for table in tables for entry in table.senders],
        show_secrets=all(table.show_secrets for table in tables),
    )


@contextmanager
def of_maildir(root: Path, config: Config | None) -> Iterator[Store]:
    """A scratch store, filled as the survey would have, had the Maildir been an account."""
    privacy = privacy_of_any_account(config) if config else PrivacyConfig()
    with (
        TemporaryDirectory(prefix="envoyd-backtest-") as scratch,
        Store.open(Path(scratch), "maildir") as store,
    ):
        _survey(root, store, time.time(), partial(is_private_folder, privacy))
        yield store


def _survey(root: Path, store: Store, now: float, is_private: Callable[[str], bool]) -> None:
    for folder, path in maildir.folders(root):
        store.folders.appear([folder], now)
        is_sent = folder.role is Role.SENT
        if not (folder.role.takes_filing or is_sent or is_private(folder.name)):
            continue
        mails = maildir.mails(folder, path)
        while chunk := list(islice(mails, _CHUNK)):
            read = with_features(chunk)
            store.mails.note((mail for mail, _ in read), were_sent=is_sent)
            if is_private(folder.name):
                stubs = [raw.stub for raw in chunk]
                store.marks.lie_in(folder.name, stubs, with_earlier_mail=not is_sent)
            if folder.role.takes_filing:
                store.sightings.add(read)
    while draw_lessons(store, is_private):
        pass


def examples(store: Store, now: float, skip: Collection[str]) -> list[Example]:
    """What the learner would be taught, without the folders to skip and those below them."""
    skipped: set[str] = set()
    for root in skip:
        if not (below := [name for name in store.folders.known() if lies_in(name, root)]):
            raise ConfigError(f'There is no folder "{root}" to skip; see `envoyd folders`.')
        skipped.update(below)
    ids = store.examples.ids(now, MAX_EXAMPLES)
    lying = store.sightings.captions(ids) if skipped else {}
    return [
        example
        for example in store.examples.whole(ids, now)
        if not skipped or skipped.isdisjoint((example.folder, lying[example.id].ref.folder))
    ]
