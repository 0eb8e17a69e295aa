"""A brief in words: the first message of the conversation about a mail."""

from collections import Counter
from collections.abc import Iterator
from itertools import zip_longest

from envoy_daemon.core import text
from envoy_daemon.core.values import INBOX, Brief, Contents, Evidence, Mail
from envoy_daemon.llm import limits
from envoy_daemon.llm.prompts import prompt
from envoy_daemon.llm.shown_mail import ShownMail, body_of, field, moment

_DAY = "%Y-%m-%d"


def opening(brief: Brief, shown: ShownMail, now: float) -> str:
    evidence = [candidate for candidate in brief.evidence if text.percent(candidate.probability)]
    parts = [_mail(brief, shown), " ".join(_background(brief))]
    if evidence:
        candidates = shown.fenced("\n".join(map(_candidate, evidence)))
        parts.append(f"Precedent, with similar mails by sender and subject:\n{candidates}")
    if brief.nearest:
        lines = (
            f"{field(mail.folder)} | {_example(mail.sender, mail.subject, mail.arrived)}"
            for mail in brief.nearest
        )
        nearest = shown.fenced("\n".join(lines))
        parts.append(f"Other similar mails, each after its folder:\n{nearest}")
    if any(candidate.folder == INBOX for candidate in evidence):
        parts.append(prompt("unfiled"))
    parts += _habits(brief)
    if brief.waiting:
        waiting = shown.fenced("\n".join(_waiting(mail, shown) for mail in brief.waiting))
        parts.append(f"Waiting mail that m1 may settle:\n{waiting}")
    if not brief.can_wait:
        parts.append(prompt("no-waiting"))
    parts.append(f"It is now {moment(now)}. Decide with move_emails.")
    return "\n\n".join(filter(None, parts))


def _mail(brief: Brief, shown: ShownMail) -> str:
    body = body_of(brief.mail)
    mail = shown.in_full(brief.mail, body[: limits.OPENING_CHARS])
    if len(body) > limits.OPENING_CHARS or not brief.mail.complete:
        mail += "\nIts text goes on; read_email has more."
    return f"The mail to file is {shown.handle(brief.mail)}.\n{mail}"


def _background(brief: Brief) -> Iterator[str]:
    if brief.owner:
        yield f"The owner is {', '.join(map(field, brief.owner))}."
    if brief.mail.stub.answered:
        yield "The owner has already answered this mail."
    elif brief.mail.stub.seen:
        yield "The owner has already read this mail."
    if brief.conversation:
        yield f"Other mail of its conversation lies in {', '.join(map(field, brief.conversation))}."


def _habits(brief: Brief) -> Iterator[str]:
    if brief.is_sender_new:
        yield "This sender is new: no earlier mail from that address is known."
    if brief.written_to:
        yield "The owner has written to this sender."
    elif brief.written_to is not None:
        yield "No mail from the owner to this sender is known."
    if (thrown := Counter(filter(None, brief.thrown_away))).total() > 1:
        places = " and ".join(
            f"{count} to {role.title()}" for role, count in sorted(thrown.items())
        )
        yield f"Of this sender's last {len(brief.thrown_away)} mails, the owner has moved {places}."
    if brief.ruled_out:
        yield (
            "Corrections: the owner has repeatedly taken mail like this out of "
            f"{', '.join(map(field, brief.ruled_out))}. Do not file it there unless a note says to."
        )
    if brief.put_back:
        yield (
            f"Corrections: the owner has dragged {text.count(brief.put_back)} like this back to "
            'INBOX, which means "not yet". Do not file it now unless a note says to.'
        )


def _waiting(mail: Mail, shown: ShownMail) -> str:
    who, what = field(mail.sender, 100), field(mail.subject, 150)
    return f"{shown.handle(mail)} | {moment(mail.stub.arrived)} | {who} | {what}"


def _candidate(evidence: Evidence) -> str:
    lines = [_title(evidence)]
    for (who, what), arrived in zip_longest(evidence.similar, evidence.arrivals):
        lines.append(f"  {_example(who, what, arrived)}")
    if evidence.contents:
        lines.append(f"  {_contents(evidence.contents)}")
    return "\n".join(lines)


def _example(sender: str, subject: str, arrived: float | None) -> str:
    day = f" | {moment(arrived, _DAY)}" if arrived else ""
    return f"{field(sender, 100)} | {field(subject, 150)}{day}"


def _contents(contents: Contents) -> str:
    lists = {"mostly from": contents.senders, "newest": contents.subjects}
    told = (
        f"; {title}: {' | '.join(field(entry, 60) for entry in entries)}"
        for title, entries in lists.items()
        if entries
    )
    return f"({contents.recent:,} in the last 30 days{''.join(told)})"


def _title(evidence: Evidence) -> str:
    from_sender = f"{text.count(evidence.from_sender)} from this sender"
    if evidence.folder == INBOX:  # a figure would pass for the owner's choice
        return f"Unfiled, in INBOX or the archive: {from_sender}"
    title = f"{field(evidence.folder)}: {text.percent(evidence.probability)}%, "
    if others := [field(folder) for folder in evidence.series if folder != evidence.folder]:
        return (
            f"{title}the folder for this mail's date in a series with {', '.join(others[:3])}; "
            f"the series holds {from_sender}"
        )
    title += f"holds {from_sender}"
    if evidence.total is not None:
        title += f", {evidence.total:,} in all"
    if evidence.last_used:
        title += f", last used {moment(evidence.last_used, _DAY)}"
    return title
