"""When a mail stops mattering: as the model says, or else as the mail itself shows."""

from datetime import date, timedelta

from envoy_daemon.core.clock import start_of
from envoy_daemon.core.secrets import holds_login_code
from envoy_daemon.core.values import Expiry, Mail
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.precedent.learner import cues
from envoy_daemon.precedent.learner.cues import CueKind
from envoy_daemon.precedent.learner.words import tokens

CODE_LIFE = timedelta(days=1)  # for which a login code may still be wanted
_SEARCHED = 3000  # characters of the text
_LAST_YEAR = 2200


def moment_of(expiry: Expiry | None, case: Case) -> float | None:
    if expiry is None:
        return None
    arrived = case.mail.stub.arrived if case.mail.stub.dated else case.job.created
    if isinstance(expiry, date):
        return start_of(max(expiry, date(1980, 1, 1)))  # the system's calendar has its limits
    return arrived + expiry.total_seconds()


def without_model(case: Case) -> float | None:
    """An event's end counts first, since an invitation may hold a passcode or an Expires header."""
    mail = case.mail
    has_code = not mail.invitation and holds_login_code(mail)
    if not (mail.invitation or mail.expires or has_code):
        return None
    if may_be_bill_or_alert(mail, has_code=has_code):
        return None
    if mail.invitation:
        day = mail.invitation.last_day
        return moment_of(day + timedelta(days=1), case) if day and day.year < _LAST_YEAR else None
    return mail.expires or moment_of(CODE_LIFE, case)


def may_be_bill_or_alert(mail: Mail, *, has_code: bool = False) -> bool:
    """A code's own text speaks of accounts and fraud, and a cancelled event is no trouble."""
    subject = set(cues.kinds(tokens(mail.subject)))
    whole = subject.union(cues.kinds(tokens(mail.text[:_SEARCHED])))
    if has_code:
        return CueKind.LASTING in whole or CueKind.TROUBLE in subject
    is_about_account = CueKind.ACCESS in subject or {CueKind.TROUBLE, CueKind.ACCOUNT} <= whole
    return CueKind.LASTING in whole or is_about_account
