"""Invented, model-labelled modern mail, from senders who send both routine and urgent mail.

README.md gives the format. It also says which parts the learner has been tuned on.
"""

import html
import random
import re
import tomllib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import format_datetime, parseaddr
from pathlib import Path

PARTS = ("tuning", "held_out", "fresh", "unseen")
OWNER = "robin@halvek.example"
START = datetime(2026, 1, 1, tzinfo=UTC).timestamp()  # history lies before it, judged mail after

_HISTORY_DAYS = 365
_JUDGED_DAYS = 90
_DAY = 86_400
_SLOT = re.compile(r"\{([a-z]+)(?:\.(\d)|([+-]\d+))?\}")
_URL = re.compile(r"https://[!-~]+")
_DOTTED = ("{d:02}.{m:02}.{y}", "{m:02}.{y}")
_CALENDAR = {  # a day and a month, in the languages that write them otherwise
    "ar": ("{d}/{m}/{y}", "{m}/{y}"),
    "de": ("{d:02}.{m:02}.{y}", "{m:02}/{y}"),
    "en": ("{d} {name} {y}", "{name} {y}"),
    "es": ("{d:02}/{m:02}/{y}", "{m:02}/{y}"),
    "fr": ("{d:02}/{m:02}/{y}", "{m:02}/{y}"),
    "ja": ("{y}年{m}月{d}日", "{y}年{m}月"),
    "zh": ("{y}年{m}月{d}日", "{y}年{m}月"),
}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
# Folding would turn a long URL or Message-ID into encoded words, which no real sender does.
_POLICY = SMTP.clone(max_line_length=78, refold_source="none")


@dataclass(frozen=True, slots=True)
class Sample:
    name: str  # such as "en_shop/judged/3": the file, and the place in it
    data: bytes  # RFC 5322
    folder: str  # where the owner files this sender's mail
    label: str
    language: str
    arrived: float  # seconds since the epoch
    sender: str  # the bare address
    kind: str  # of sender, such as "shop", "newsletter" or "person"
    origin: str  # "template", "edited" (a template with a few words changed) or "written"
    subject: str
    text: str
    code: str  # the values of the slots {code} and {token}, which the mail may not use
    token: str


@dataclass(frozen=True, slots=True)
class Part:
    history: tuple[Sample, ...]  # already filed, oldest first
    judged: tuple[Sample, ...]  # oldest first


def load(part, start=START):
    """One part's mail. The same arguments give the same bytes."""
    if part not in PARTS:
        raise ValueError(f"There is no part {part!r}; choose one of {', '.join(PARTS)}.")
    history, judged = [], []
    for path in sorted((Path(__file__).parent / part).glob("*.toml")):
        sender = tomllib.loads(path.read_text(encoding="utf-8"))
        history += _history(sender, path.stem, start)
        judged += _judged(sender, path.stem, start)
    return Part(_oldest_first(history), _oldest_first(judged))


def _oldest_first(samples):
    return tuple(sorted(samples, key=lambda sample: sample.arrived))


def _history(sender, stem, start):
    series = {
        name: [{"like": name}] * template["filed"]
        for name, template in sender.get("templates", {}).items()
    }
    series["written"] = sender.get("history", [])
    for name, entries in series.items():
        prefix = f"{stem}/history/{name}"
        rng = random.Random(prefix)
        times = _spread(len(entries), start - _HISTORY_DAYS * _DAY, _HISTORY_DAYS, rng)
        for number, (entry, arrived) in enumerate(zip(entries, times, strict=True), 1):
            yield _sample(sender, entry, f"{prefix}/{number}", arrived)


def _judged(sender, stem, start):
    rng = random.Random(f"{stem}/judged")
    times = _spread(len(sender["judged"]), start, _JUDGED_DAYS, rng)
    rng.shuffle(times)  # the files are in order of label, which the time must not give away
    for number, (entry, arrived) in enumerate(zip(sender["judged"], times, strict=True), 1):
        yield _sample(sender, entry, f"{stem}/judged/{number}", arrived)


def _spread(count, first, days, rng):
    """A time in each of `count` equal stretches, from 6 to 18 hours into its day."""
    chosen = (int((index + rng.random()) * days / count) for index in range(count))
    return [first + day * _DAY + rng.randrange(6 * 3600, 18 * 3600) for day in chosen]


def _sample(sender, entry, name, arrived):
    if "like" in entry:
        entry = sender["templates"][entry["like"]] | entry
    subject, text = entry["subject"], entry["text"]
    for old, new in entry.get("edits", ()):
        if old not in subject and old not in text:
            raise ValueError(f"{name} edits words that its template lacks; correct the edit.")
        subject, text = subject.replace(old, new), text.replace(old, new)
    footer = entry.get("footer", sender.get("footer", ""))
    headers = ({} if entry.get("bare") else sender.get("headers", {})) | entry.get("headers", {})

    rng = random.Random(name)
    when = datetime.fromtimestamp(arrived, UTC)
    address = parseaddr(sender["from"])[1]
    domain = address.partition("@")[2]
    slots = _Slots(sender, entry, domain, when, rng)
    subject = slots.fill(subject)
    text = slots.fill(f"{text.strip()}\n\n{footer.strip()}")
    text = re.sub(r"\n{3,}", "\n\n", text).strip()  # an empty slot may have been a paragraph

    mail = EmailMessage(_POLICY)
    mail["From"] = sender["from"]
    mail["To"] = OWNER
    mail["Subject"] = subject
    mail["Date"] = format_datetime(when)
    mail.set_raw("Message-ID", f"<{_token(rng)}@{domain}>")
    if entry.get("reply"):
        answered = f"<{_token(rng)}@{OWNER.partition('@')[2]}>"
        headers |= {"In-Reply-To": answered, "References": answered}
    for field, value in headers.items():
        mail.set_raw(field, slots.fill(value))
    _set_body(mail, text, sender, rng)
    return Sample(
        name=name,
        data=mail.as_bytes(),
        folder=sender["folder"],
        label=entry["label"],
        language=sender["language"],
        arrived=arrived,
        sender=address,
        kind=sender["kind"],
        origin="edited" if "edits" in entry else "template" if "like" in entry else "written",
        subject=subject,
        text=text,
        code=slots.drawn["code"],
        token=slots.drawn["token"],
    )


class _Slots:
    """The values of one mail's slots. Each is drawn once, so subject and text agree."""

    def __init__(self, sender, entry, domain, when, rng):
        self.choices = sender.get("slots", {}) | {
            name: [value] for name, value in entry.get("slots", {}).items()
        }
        self.day_format, self.month_format = _CALENDAR.get(sender["language"], _DOTTED)
        self.when, self.rng = when, rng
        self.drawn = {
            "site": f"https://{domain}",
            "owner": OWNER,
            "time": f"{when:%H:%M}",
            "token": _token(rng),
            "code": f"{rng.randrange(1_000_000):06}",
        }

    def fill(self, text):
        return _SLOT.sub(self._value, text)

    def _value(self, slot):
        name, column, days = slot.groups()
        if name in ("date", "month"):
            day = self.when + timedelta(days=int(days or 0))
            form = self.day_format if name == "date" else self.month_format
            return form.format(d=day.day, m=day.month, y=day.year, name=_MONTHS[day.month - 1])
        if name not in self.drawn:
            value = re.sub(r"[#@]", self._digit, self.rng.choice(self.choices[name]))
            self.drawn[name] = self.fill(value)
        return self.drawn[name].split("|")[int(column or 0)]

    def _digit(self, mark):
        return str(self.rng.randrange(mark[0] == "@", 10))


def _token(rng):
    return f"{rng.getrandbits(64):016x}"


def _set_body(mail, text, sender, rng):
    charset = sender.get("charset", "utf-8")
    # ISO-2022-JP is 7-bit by design.
    encoding = {"charset": charset, "cte": "7bit" if "2022" in charset else "quoted-printable"}
    if sender["form"] == "html":
        mail.set_content(_as_html(text), subtype="html", **encoding)
        return
    mail.set_content(text, **encoding)
    if sender["form"] == "both":
        mail.add_alternative(_as_html(text), subtype="html", **encoding)
        mail.set_boundary(f"part-{_token(rng)}")


def _as_html(text):
    linked = _URL.sub(r'<a href="\g<0>">\g<0></a>', html.escape(text, quote=False))
    rows = "\n".join(
        '<tr><td style="padding:8px 24px">{}</td></tr>'.format(paragraph.replace("\n", "<br>"))
        for paragraph in linked.split("\n\n")
    )
    return f'<!DOCTYPE html>\n<html><body><table width="600">\n{rows}\n</table></body></html>'
