"""The digest as a mail, with a text part and an HTML part."""

from html import escape

from envoy_daemon.core.values import DIGEST_ID_START
from envoy_daemon.outbox.compose import compose
from envoy_daemon.outbox.digest.contents import Digest
from envoy_daemon.outbox.digest.wording import Line, LineGroup, as_text, day, sections, summary
from envoy_daemon.store.outbox import OwnMail

# Clients drop style sheets, and bring their own light or dark colours. So the styles are inline,
# and set no colour but a grey that shows on both.
_PAGE = """\
<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="color-scheme" content="light dark">
<title>Envoy digest</title></head>
<body style="margin:0">
<div style="max-width:560px;margin:0 auto;padding:16px;overflow-wrap:anywhere;\
word-break:break-word;font:16px/1.35 -apple-system,'Segoe UI',Roboto,system-ui,sans-serif">
<h1 style="margin:0;font-size:20px">{summary}</h1>
<div style="{quiet}">{period}</div>
{sections}
</div></body></html>
"""
_HEADING = "margin:22px 0 0;padding-bottom:4px;font-size:17px;border-bottom:1px solid #888"
_QUIET = "font-size:14px;opacity:.72"


def digest_mail(digest: Digest, account: str) -> OwnMail:
    counts, parts = summary(digest), sections(digest)
    headline = ", ".join(counts)
    period = f"Envoy's digest since {day(digest.since)}"
    plain = [
        f"{headline}\n{period}",
        *(f"{it.title}\n{as_text(it, with_ids=True)}" for it in parts),
    ]
    html = _PAGE.format(
        summary=", ".join(count.replace(" ", "&nbsp;") for count in counts),
        period=escape(period),
        quiet=_QUIET,
        sections="\n".join(
            f'<h2 style="{_HEADING}">{it.title}</h2>\n' + "\n".join(map(_group, it.groups))
            for it in parts
        ),
    )
    return compose(
        f"digest {account} {digest.now}",
        f"Digest for {day(digest.now)}: {headline}",
        "\n\n".join(plain) + "\n",
        digest.now,
        html=html,
        id_start=DIGEST_ID_START,
    )


def _group(group: LineGroup) -> str:
    rows = "\n".join(map(_line, group.lines))
    if group.left_out:
        rows += f'\n<div style="margin-top:8px;{_QUIET}">{group.left_out}</div>'
    if not group.title:
        return rows
    count = f'<span style="font-weight:normal;{_QUIET}">{group.count}</span>'
    return (
        f'<h3 style="margin:12px 0 0;font-size:16px"><bdi>{escape(group.title)}</bdi> {count}</h3>'
        f'\n<div style="padding-left:12px">{rows}</div>'
    )


def _line(line: Line) -> str:
    detail = f'<div style="{_QUIET}">{escape(line.detail)}</div>' if line.detail else ""
    number = f'<span style="{_QUIET}">[{line.job_id}]</span> ' if line.job_id else ""
    return f'<div style="margin-top:8px">{number}<bdi>{escape(line.words)}</bdi>{detail}</div>'
