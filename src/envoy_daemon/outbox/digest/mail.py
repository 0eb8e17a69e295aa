"""The digest as a mail, with a text part and an HTML part."""

import re
from html import escape

from envoy_daemon.config import AccountConfig, Config
from envoy_daemon.core.domains import is_public
from envoy_daemon.core.values import DIGEST_ID_START
from envoy_daemon.outbox.compose import compose
from envoy_daemon.outbox.digest.contents import Digest
from envoy_daemon.outbox.digest.wording import Line, LineGroup, as_text, day, sections, summary
from envoy_daemon.store.outbox import OwnMail

# Clients drop style sheets, and bring their own light or dark colours. So the styles are inline,
# and set no colour but a grey that shows on both. Outlook pads only a table's cells.
_PAGE = """\
<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Envoy digest</title></head>
<body style="margin:0"><table width="100%" cellspacing="0"><tr>
<td style="padding:16px;word-break:break-word;font-size:16px;line-height:1.35;\
font-family:'Segoe UI',Roboto,Helvetica,Arial,sans-serif">
<h1 style="margin:0;font-size:20px">{summary}</h1>
<p style="margin:0;{quiet}">{period}</p>
{sections}
<p style="margin:22px 0 0;{quiet}">{on_replying}</p>
</td></tr></table></body></html>
"""
_HEADING = "margin:20px 0 0;font-size:17px;border-bottom:1px solid #7a7a7a"
_QUIET = "font-size:14px;font-weight:normal;color:#7a7a7a"

# Neither gives a whole command, since a reply quotes them.
_REPLY = "Reply to this mail to ask or change anything in your own words. "
_UNDO = 'A reply of "undo" and a mail\'s number takes its filing back.'

_URL = re.compile(r"[a-z][a-z0-9+]*://[^\s)]*", re.IGNORECASE)
_HOST_OR_ADDRESS = re.compile(r"(?:\w[\w.+-]*@)?[\w-]+(?:\.[\w-]+)+")
_NO_JOIN = "\N{ZERO WIDTH NON-JOINER}"


def digest_mail(digest: Digest, config: Config, account: AccountConfig) -> OwnMail:
    counts, parts = summary(digest), sections(digest)
    headline = ", ".join(counts)
    period = f"Envoy's digest since {day(digest.since)}"
    on_replying = (
        _REPLY * (config.filing.mode != "local") + _UNDO if account.own_addresses() else ""
    )
    plain = [
        f"{headline}\n{period}",
        *(f"{section.title}\n{_inert(as_text(section))}" for section in parts),
        on_replying,
    ]
    html = _PAGE.format(
        summary=", ".join(count.replace(" ", "&nbsp;") for count in counts),
        period=escape(period),
        quiet=_QUIET,
        sections="\n".join(
            f'<h2 style="{_HEADING}">{section.title}</h2>' + "".join(map(_group, section.groups))
            for section in parts
        ),
        on_replying=escape(on_replying),
    )
    return compose(
        f"digest {account.name} {digest.now}",
        f"Digest for {day(digest.now)}: {headline}",
        "\n\n".join(filter(None, plain)) + "\n",
        digest.now,
        html=html,
        id_start=DIGEST_ID_START,
    )


def _group(group: LineGroup) -> str:
    margin = f"margin:8px 0 0 {12 * bool(group.title)}px"
    rows = [f'<p style="{margin}">{_line(line)}</p>' for line in group.lines]
    if group.remark:
        rows.append(f'<p style="{margin};{_QUIET}">{group.remark}</p>')
    if group.title:
        title = f"{_markup(group.title)} {_quiet(group.count)}"
        rows.insert(0, f'<h3 style="margin:8px 0 0;font-size:16px">{title}</h3>')
    return "".join(f"\n{row}" for row in rows)


def _line(line: Line) -> str:
    number = f"{_quiet(f'[{line.job_id}]')} " if line.job_id else ""
    return number + _markup(line.words) + f"<br>{_quiet(line.detail)}" * bool(line.detail)


def _quiet(words: str) -> str:
    return f'<span style="{_QUIET}">{_markup(words)}</span>'


def _markup(words: str) -> str:
    return escape(_inert(words))


def _inert(words: str) -> str:
    """Clients make a link of whatever looks like one, and in this mail it would seem Envoy's."""

    def broken(found: re.Match[str]) -> str:
        name = found[0]
        is_host = "@" not in name and (name.lower().startswith("www.") or is_public(name))
        return name.replace(".", f"{_NO_JOIN}.") if is_host else name

    return _HOST_OR_ADDRESS.sub(broken, _URL.sub("[link]", words))
