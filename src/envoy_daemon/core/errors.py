"""Failures, sorted by what they put out of action.

A message is one sentence for the user: the cause, then the remedy. It holds no secret.
"""

import structlog

log = structlog.get_logger()


class EnvoyError(Exception):
    """Work is left undone."""

    exit_code = 1


class ConfigError(EnvoyError):
    """The config, a file that it names, or the command line is wrong."""

    exit_code = 2


class Ambiguous(ConfigError):
    """What the user typed has two meanings. The message says how to write each."""


class SecretLocked(ConfigError):
    """A command gave no secret this time, as with a keyring that is not yet unlocked."""


class StateError(EnvoyError):
    """The state cannot be read or written."""


class ConnectionLost(EnvoyError):
    """This connection is unusable or could not be made; a new one may work."""

    unused_for = 0.0  # the seconds for which it had carried nothing before it failed


class TurnedAway(ConnectionLost):
    """The server takes no further login just now, as when it limits connections."""


class AccountRefused(EnvoyError):
    """The login or the certificate was refused. Quick retries risk a lock-out."""


class PasswordRefused(AccountRefused):
    """The server does not take this password."""


class CommandRefused(EnvoyError):
    """The server answered NO or BAD. The connection is still good."""


class FolderMissing(CommandRefused):
    """The folder does not exist."""


class TryLater(CommandRefused):
    """The server refused for a cause that passes: quota, throttling, a lock."""


class Throttled(TryLater):
    """The server wants fewer commands, so asking in another way would make it worse."""


class Impossible(CommandRefused):
    """The server says that this command can never succeed."""


class Renumbered(CommandRefused):
    """The folder's UIDVALIDITY changed, so its old UIDs mean nothing."""


class MailFailed(EnvoyError):
    """The model rejected this mail or question, or gave no answer. Others may fare better."""


class MailRefused(MailFailed):
    """The model, or a content filter before it, objects to what the request says."""


class ModelDown(EnvoyError):
    """The model seems unavailable for every mail: an outage, a bad key, no credit."""

    def __init__(self, message: str, retry_after: float = 0.0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelBusy(ModelDown):
    """The model's server says that the cause is its load or the account, and not the mail."""


class ModelTimedOut(ModelDown):
    """The model did not answer in time."""


class NoteMissing(EnvoyError):
    """The model asked for a note of the user's and could not get it, so its mail waits."""


class BudgetSpent(EnvoyError):
    """Today's budget for the model, or the cost that the user agreed to, is used up."""


class Refusal(EnvoyError):
    """What the model or a command asked for is not allowed or not there. It can ask again."""

    exit_code = 2


class NoSuchFolder(Refusal):
    def __init__(self, name: str) -> None:
        super().__init__(f'There is no folder "{name}"; list the folders to see their names.')


class PrivacyHold(EnvoyError):
    """It cannot be told what is private, so the model is told nothing."""


class PrecedentLost(EnvoyError):
    """What was learnt is damaged and has been dropped. The survey must run again."""


def first_of(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def explained(error: BaseException) -> EnvoyError:
    """A fault of Envoy's own becomes one sentence. The traceback is logged only with -v."""
    error = first_of(error)
    if isinstance(error, EnvoyError):
        return error
    log.debug("Unexpected failure", exc_info=error)
    # Its text is left out, since it may quote a mail or a secret.
    return EnvoyError(
        f"Envoy met a fault of its own ({type(error).__name__}), and no mail is harmed; "
        "run it with -v to see where, and please report that."
    )
