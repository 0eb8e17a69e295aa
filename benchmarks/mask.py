"""What the mask misses, and what else it takes, on the modern mail."""

import re
from collections import Counter

from rich.console import Console
from rich.table import Table

from benchmarks import modern_mail
from envoy_daemon import message
from envoy_daemon.core.secrets import codes, holds_login_code, masked_mail
from envoy_daemon.core.values import INBOX, Mail, RawMail, Ref, Stub

_LINK = re.compile(r"https://[!-~]*\w")


def _words(mail: Mail) -> str:
    return f"{mail.subject}\n{mail.text}\n{mail.unsubscribe}"


def outcomes(sample: modern_mail.Sample) -> list[tuple[str, bool]]:
    """Each question that applies to this mail, with its answer."""
    stub = Stub(Ref(INBOX, 1, 1), "", "", sample.arrived, len(sample.data))
    mail = message.parse(RawMail(stub, sample.data))
    given, shown = _words(mail), _words(masked_mail(mail))
    if sample.code in given:
        found = [
            ("codes that stay visible", sample.code in shown),
            ("mails with a code that are not held as such", not holds_login_code(mail)),
        ]
    else:
        found = [("other mails in which something is hidden as a code", codes.HIDDEN in shown)]
        if sample.label == "routine":
            found.append(("other routine mails that are held for a code", holds_login_code(mail)))
    for link in _LINK.findall(given):
        if sample.token in link:
            is_left = any(sample.token in left for left in _LINK.findall(shown))
            found.append(("links whose token stays visible", is_left))
        else:
            found.append(("other links that lose a part", link not in shown))
    return found


def table() -> Table:
    counts: Counter[tuple[str, bool]] = Counter()
    for part in map(modern_mail.load, modern_mail.PARTS):
        for sample in part.history + part.judged:
            counts.update(outcomes(sample))
    result = Table("the modern mail", "count", "of")
    for question in sorted({question for question, _ in counts}):
        yes, no = counts[question, True], counts[question, False]
        result.add_row(question, f"{yes:,}", f"{yes + no:,}")
    return result


if __name__ == "__main__":
    Console(width=100).print(table())
