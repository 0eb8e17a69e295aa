"""Have a command's jobs carried out: by the lock's holder if there is one, or else here."""

from collections.abc import Callable, Collection

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.clock import SystemClock
from envoy_daemon.core.errors import ConfigError, EnvoyError
from envoy_daemon.precedent.survey import Progress
from envoy_daemon.runtime.health import Health
from envoy_daemon.runtime.once import make_pass
from envoy_daemon.runtime.shared import Shared
from envoy_daemon.store import Store
from envoy_daemon.store.job import Job
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.lock import Bell, Lock, account_file
from envoy_daemon.store.troubles import Scope

_POLL_SECONDS = 0.1


async def get_done(
    config: Config,
    account: AccountConfig,
    store: Store,
    kinds: Collection[Kind],
    *,
    is_done: Callable[[], bool],
    needs: Collection[Scope] = ("server",),
    progress: Progress | None = None,
) -> None:
    """Return once the jobs are done, or raise the trouble, in `needs`, that holds them up."""
    shared, lock = Shared(config), Lock(config.state_dir, account.name)
    clock = shared.clock
    health, asked = Health(store, clock), clock.now()
    Bell(config.state_dir).ring()
    while not lock.acquire():
        if is_done():
            return
        health.require_live_holder(account)
        for scope, trouble in store.troubles.current().items():
            # The bell makes the holder try the model at once, but does not hasten a reconnect.
            current = trouble.latest >= asked if scope == "model" else clock.now() - asked > 5
            if scope in needs and current:
                raise EnvoyError(trouble.message)
        await clock.sleep(_POLL_SECONDS)
    async with shared:
        error = await make_pass(account, shared, lock, kinds, progress)
    if error and (not is_done() or "server" in store.troubles.current()):
        raise error


async def see_done(
    config: Config, account: AccountConfig, store: Store, ids: list[int]
) -> list[Job]:
    """Have the stored moves of a command made, and return their jobs as they then are."""
    kinds = {job.kind for job in store.jobs.by_id(ids)}
    try:
        if ids:
            await get_done(
                config, account, store, kinds, is_done=lambda: not store.jobs.any_under_way(kinds)
            )
    except EnvoyError as error:
        what = "move" if Kind.HAND in kinds else "undo"
        kind = ConfigError if isinstance(error, ConfigError) else EnvoyError
        raise kind(f"{error} The {what} is stored, and the next run makes it.") from None
    return store.jobs.by_id(ids)


async def ensure_survey(
    config: Config, account: AccountConfig, store: Store, progress: Progress | None = None
) -> None:
    """Bring precedent up to date, unless a running daemon does that."""
    await get_done(
        config, account, store, (), is_done=lambda: store.survey.surveyed, progress=progress
    )


def require_moving(config: Config, store: Store, account: AccountConfig) -> None:
    if config.filing.dry_run:
        raise ConfigError(
            "A dry run moves no mail; leave out --dry-run, and set dry_run = false "
            "with `envoyd go-live`."
        )
    if (holder := _holder(config, store, account)) and holder.holder_is_dry:
        raise ConfigError("The running envoyd is in a dry run and moves no mail; stop it first.")


def require_same_settings(config: Config, store: Store, account: AccountConfig) -> None:
    """A daemon with an older config might send the model mail that is now private."""
    if (holder := _holder(config, store, account)) and not holder.holder_decides_by(
        config, account
    ):
        raise ConfigError(
            "The running envoyd would make the plan, and it has an older config; "
            "give it some seconds to reload, or restart it."
        )


def is_held_in_dry_run(config: Config, account: AccountConfig) -> bool:
    """This must create no file, since under sudo the service's user could not open it."""
    if not account_file(config.state_dir, account.name, ".lock").exists():
        return False
    with Store.open(config.state_dir, account.name) as store:
        return bool((holder := _holder(config, store, account)) and holder.holder_is_dry)


def _holder(config: Config, store: Store, account: AccountConfig) -> Health | None:
    held = Lock(config.state_dir, account.name).is_held()
    return Health(store, SystemClock()) if held else None
