"""Whether a mail is routine, personal or perhaps urgent, by how it compares with its sender's.

Doubt counts as urgency, because a mail that waits costs little and one that is hidden costs much.
"""

from collections.abc import Collection
from statistics import median

from envoy_daemon.core.values import Nature
from envoy_daemon.precedent.learner.cues import CueKind, Place
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.habits import ENOUGH, MOSTLY, Habits, share
from envoy_daemon.precedent.learner.senders import Sender
from envoy_daemon.precedent.learner.signs import Sign
from envoy_daemon.precedent.learner.sketch import Cue, Sketch
from envoy_daemon.precedent.learner.templates import Departure, Template

_ALARMS = frozenset({CueKind.TROUBLE, CueKind.HASTE, CueKind.ACCESS})
_MECHANICAL = Sign.LISTED | Sign.AUTOMATIC | Sign.BULK
_REWORDED = 3  # the most words of a template that can go in passing
_ASIDE_WORDS = 14  # the most that can be added
_CURT_WORDS = 16
_BRIEF_WORDS = 35
_LONG_WORDS = 60
_RARE_MAILS = 5


def nature_of(mail: Sketch, sender: Sender | None) -> Nature:
    if mail.has(Sign.CODE):
        return Nature.URGENT
    if sender is None:
        return _of_stranger(mail)
    habits = sender.habits
    if mail.has(Sign.HIGH_PRIORITY) and habits.share(Sign.HIGH_PRIORITY) < 0.5:
        return Nature.URGENT
    if _is_log_entry(mail, sender):
        return Nature.ROUTINE
    template = habits.template_of(mail)
    if template and _keeps_to(mail, template, departure := template.departure(mail)):
        usual = Nature.PERSONAL if _is_form_letter(mail, template, sender) else Nature.ROUTINE
        return _urgent_if(_is_disquieting(mail, template, departure, habits), usual)
    if _breaks_a_habit(mail, template, habits):
        return _urgent_if(not _is_harmless_note(mail, habits), Nature.PERSONAL)
    if not sender.is_known:
        return _of_stranger(mail)
    if _publishes(mail, sender):
        return _urgent_if(_is_no_ordinary_issue(mail, habits), Nature.ROUTINE)
    presses = _is_notice(mail) or _presses(mail, habits.boilerplate)
    is_curt = _is_curt(mail, habits) and not _is_harmless_note(mail, habits)
    return _urgent_if(presses or is_curt, Nature.PERSONAL)


def warns_of_an_account(mail: Sketch) -> bool:
    """As "your card was declined" does, and a headline about a failed bank does not."""
    return _is_account_trouble(_kinds(mail, ()))


def _is_account_trouble(kinds: set[int]) -> bool:
    return CueKind.ACCOUNT in kinds and bool(kinds & {*_ALARMS, CueKind.DENIAL})


def _urgent_if(may_be_urgent: bool, nature: Nature) -> Nature:
    return Nature.URGENT if may_be_urgent else nature


def _of_stranger(mail: Sketch) -> Nature:
    if mail.has(Sign.HIGH_PRIORITY):
        return Nature.URGENT
    if mail.has(Sign.LISTED | Sign.BULK) and not mail.has(Sign.REPLY):
        alarmed = bool(_kinds(mail, ()) & _ALARMS)
        return _urgent_if(alarmed, Nature.ROUTINE if mail.has(Sign.PUBLISHER) else Nature.PERSONAL)
    is_opaque = mail.has(Sign.ROLE) and not mail.has(Sign.UNDERSTOOD)
    return _urgent_if(is_opaque or _is_notice(mail) or _presses(mail, ()), Nature.PERSONAL)


def _is_form_letter(mail: Sketch, template: Template, sender: Sender) -> bool:
    """Whether the template is only a person's way of writing. A program's subjects have one too."""
    if mail.has(_MECHANICAL | Sign.ROLE) or sender.is_filed_as_news:
        return False
    return mail.has(Sign.NAMED) or not template.subject


def _is_notice(mail: Sketch) -> bool:
    """Whether a program wrote it to this reader alone."""
    return mail.has(Sign.AUTOMATIC) and not mail.has(Sign.LISTED)


def _is_log_entry(mail: Sketch, sender: Sender) -> bool:
    """Whether it is one of a stream that the user files many times a day, faults and all."""
    if mail.key.get(Field.PATTERN) not in sender.streams or mail.has(Sign.NUMBER | Sign.REPLY):
        return False
    kinds = _kinds(mail, ())
    is_usual_fault = CueKind.TROUBLE in _in_subject(mail.cues)
    return not kinds & (_ALARMS - {CueKind.TROUBLE} if is_usual_fault else _ALARMS)


def _keeps_to(mail: Sketch, template: Template, departure: Departure) -> bool:
    """Word for word; or nearly, if its language is one in which a warning would be seen."""
    if not departure.lost and not departure.added:
        return True
    changed = departure.added - template.fixed.keys()
    names_a_number = template.mails[0].is_numbered and not mail.is_numbered and not departure.lost
    return (
        mail.has(Sign.UNDERSTOOD)
        and len(departure.lost) <= _REWORDED
        and not len(departure.lost) == len(changed) == 1  # as "confirmed" becomes "waitlisted"
        and len(departure.added) <= min(_ASIDE_WORDS, len(template.fixed))
        and departure.lost.isdisjoint(template.subject)
        and len(changed & mail.subject) <= names_a_number  # as "bill 5" becomes "bill for May"
        and not any(cue.word in departure.added for cue in mail.cues)
    )


def _is_disquieting(mail: Sketch, template: Template, departure: Departure, habits: Habits) -> bool:
    """Whether a mail may be urgent although it keeps to a template."""
    if mail.lacks(Sign.LISTED) and share(template.mails, Sign.LISTED) >= MOSTLY:
        return True
    if template.misses_a_denial(mail):
        return True
    alarms = [cue for cue in mail.cues if cue.kind in _ALARMS]
    if any(cue.place == Place.SUBJECT and cue.word not in departure.filled for cue in alarms):
        return True
    new = template.new_cues(mail)
    return (
        any(cue.word not in departure.filled for cue in new)
        or _blanks_warn(new, departure, _has_a_headline(mail, template))
        or _may_be_an_alert(mail, len(template.mails), habits)
    )


def _has_a_headline(mail: Sketch, template: Template) -> bool:
    return mail.has(Sign.BULK | Sign.PUBLISHER) or (mail.has(Sign.LISTED) and not template.subject)


def _blanks_warn(cues: list[Cue], departure: Departure, has_a_headline: bool) -> bool:
    """A product may be an "emergency torch" but seldom "declined". A headline says anything."""
    if _concerns_the_reader(cues):
        return True
    kinds = {
        cue.kind for cue in cues if cue.place != Place.SUBJECT and cue.word not in departure.prose
    }
    if not has_a_headline:
        if _in_subject(cues) & _ALARMS:
            return True
        kinds |= _in_subject(cues)
    return CueKind.TROUBLE in kinds or (CueKind.DENIAL in kinds and not departure.prose)


def _may_be_an_alert(mail: Sketch, uses: int, habits: Habits) -> bool:
    """Earlier codes and alerts make a template too, but one that the sender seldom uses."""
    if uses > _RARE_MAILS or uses >= len(habits.mails) / 3 or mail.has(Sign.NAMED):
        return False
    kinds = _kinds(mail, habits.boilerplate)
    is_unproven = uses < ENOUGH and (bool(kinds) or not mail.has(Sign.UNDERSTOOD))
    may_hold_a_code = mail.has(Sign.NUMBER) and not (
        mail.is_numbered and habits.uses_subject(mail) > _RARE_MAILS  # as "Order 481516" has
    )
    return is_unproven or may_hold_a_code or bool(kinds & _ALARMS)


def _concerns_the_reader(cues: list[Cue]) -> bool:
    """Whether these are the words of a warning, and not of a story about something going wrong."""
    kinds, in_subject = {cue.kind for cue in cues}, _in_subject(cues)
    return (
        _is_account_trouble(kinds)
        or (
            CueKind.ACCOUNT in in_subject
            and bool(in_subject & {CueKind.SOON, CueKind.NEED, CueKind.CONCERN})
        )
        or len(kinds & _ALARMS) > 1
    )


def _breaks_a_habit(mail: Sketch, altered: Template | None, habits: Habits) -> bool:
    """Whether a template was to be expected of a mail that keeps to none."""
    if habits.converses:
        return habits.is_program and not mail.has(Sign.REPLY | Sign.NAMED)
    return habits.is_program or (altered is not None and len(altered.mails) >= ENOUGH)


def _is_harmless_note(mail: Sketch, habits: Habits) -> bool:
    """Whether a person may have written it, in words that can be read and that give no warning."""
    if mail.has(_MECHANICAL | Sign.ROLE | Sign.NUMBER) or habits.share(_MECHANICAL) >= 0.5:
        return False
    kinds = [cue.kind for cue in _early(mail, ())]
    is_mild = set(kinds) <= {CueKind.CONCERN} and (len(kinds) <= 1 or mail.has(Sign.NAMED))
    return is_mild and mail.has(Sign.UNDERSTOOD) and not mail.has(Sign.SHOUTS)


def _publishes(mail: Sketch, sender: Sender) -> bool:
    """Whether a sender whose mail always differs writes for many readers."""
    habits = sender.habits
    if habits.converses:
        return False
    if mail.has(Sign.LISTED | Sign.BULK | Sign.PUBLISHER):
        return True
    if max(habits.share(Sign.LISTED), habits.share(Sign.BULK)) >= 0.5:
        return True
    if mail.has(Sign.NAMED | Sign.REPLY):
        return False
    has_the_form = habits.is_series or habits.share(Sign.LINK) >= MOSTLY
    return sender.is_filed_as_news or (mail.has(Sign.ROLE) and has_the_form)


def _is_no_ordinary_issue(mail: Sketch, habits: Habits) -> bool:
    """A newsletter may be about anything, so its form counts for more than its words."""
    issues = habits.singles if len(habits.singles) >= ENOUGH else habits.mails
    if any(mail.lacks(sign) and share(issues, sign) >= MOSTLY for sign in (Sign.LISTED, Sign.BULK)):
        return True
    if len(habits.frame & mail.words) < len(habits.frame) / 2:
        return True
    footer = habits.boilerplate
    own = len(mail.words - footer)
    usual = sorted(len(issue.words - footer) for issue in issues)
    if own < 0.6 * median(usual) and own < 0.8 * usual[len(usual) // 10]:
        return True
    if mail.has(Sign.NUMBER) and habits.share(Sign.NUMBER) < 0.5:
        return True
    return mail.length(footer) < _LONG_WORDS and _concerns_the_reader(_early(mail, footer))


def _presses(mail: Sketch, signature: Collection[int]) -> bool:
    """Whether a person's words speak of haste, or briefly of trouble or of a need for today."""
    if CueKind.HASTE in _in_subject(mail.cues):
        return True
    length, kinds = mail.length(signature), _kinds(mail, signature)
    if CueKind.HASTE in kinds and length <= _LONG_WORDS:
        return True
    return length <= _BRIEF_WORDS and (
        CueKind.TROUBLE in kinds
        or (CueKind.SOON in kinds and bool(kinds & {CueKind.NEED, CueKind.DENIAL}))
        or (CueKind.DENIAL in _in_subject(mail.cues) and not mail.has(Sign.REPLY))
        or mail.has(Sign.SHOUTS)
        or (mail.has(Sign.ROLE) and _concerns_the_reader(_early(mail, signature)))
    )


def _is_curt(mail: Sketch, habits: Habits) -> bool:
    """Whether a person who starts a conversation is much briefer than usual."""
    length = len(mail.order)
    if mail.has(Sign.REPLY) or len(habits.mails) < 2 * ENOUGH or length > _CURT_WORDS:
        return False
    return length < 0.8 * habits.lengths[0]


def _kinds(mail: Sketch, boilerplate: Collection[int]) -> set[int]:
    return {cue.kind for cue in _early(mail, boilerplate)}


def _in_subject(cues: list[Cue]) -> set[int]:
    return {cue.kind for cue in cues if cue.place == Place.SUBJECT}


def _early(mail: Sketch, boilerplate: Collection[int]) -> list[Cue]:
    early = (cue for cue in mail.cues if cue.place != Place.LATER)
    return [cue for cue in early if cue.place == Place.SUBJECT or cue.word not in boilerplate]
