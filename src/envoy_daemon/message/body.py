"""Choose a mail's readable text from its parts, and name its attachments."""

import re

from envoy_daemon.core import text
from envoy_daemon.message import decoding, encoded_words, limits
from envoy_daemon.message.headers import one_line
from envoy_daemon.message.parts import CALENDAR_TYPES, QUOTED_FIELDS, Part

ENCRYPTED = "[This mail is encrypted.]"
_SIGNATURES = ("pgp-signature", "pkcs7-signature")
_STUB_LENGTH = 400
_POINTS_ELSEWHERE = re.compile(r"html|browser|https?://", re.IGNORECASE)
_MARKUP = re.compile(
    r"<(?:html|body|table|div|span|style|br)[ />]|@media |!important|\{\s*[a-z-]+:"
)
_STRAY_TAG = re.compile(r"</?(?:a|b|br|i|p|span|strong)(?:[ /][^<>]*)?>")
_ARMOUR = re.compile(r"-----BEGIN PGP (MESSAGE|SIGNATURE)-----.*?(?:-----END PGP \1-----|\Z)", re.S)
_LONG_URL = re.compile(r"""(https?://[^\s/<>"?]{1,100}+)[^\s<>"\])]{60,}""")
# Shops pad the preview line with these. A lone joiner inside a word is spelling, and stays.
_INVISIBLE = re.compile(
    "[\xad\u034f\u200b\u2060\ufeff\u2800\U000e0000-\U000e007f]"
    "|(?<![^\\s\xad\u034f\u200b-\u200f])[\u200c-\u200f]"
)


class Body:
    def __init__(self, root: Part) -> None:
        self.attachments: list[str] = []
        self.charset = ""
        self.calendar = ""  # its own first one, and not that of a mail that it forwards
        self.complete = True
        self._tags_left = limits.HTML_TAGS
        self._text_left = limits.TEXT * 3  # alternatives are read, then dropped
        self.text = self._read(root) or _tidy(self.calendar)
        if len(self.text) > limits.TEXT:
            self.text, self.complete = self.text[: limits.TEXT], False

    def _read(self, part: Part) -> str:
        self.complete &= not part.cut
        name = one_line(encoded_words.decode(part.filename[: limits.FIELD * 20]))
        if part.kind == "multipart/encrypted":
            return ENCRYPTED
        if part.kind.endswith("pkcs7-mime"):
            signed = "signed-data" in part.fields.get("content-type", "")
            return "[This mail's text is inside an S/MIME signature.]" if signed else ENCRYPTED
        if part.kind.endswith(_SIGNATURES):
            return ""
        if name:
            self.attachments.append(name)
        if part.kind == "multipart/alternative":
            return self._best_of(part.children)
        if part.kind in ("message/rfc822", "message/global") and part.children:
            return self._forwarded(part.children[0])
        if part.children:
            return "\n\n".join(filter(None, map(self._read, part.children)))
        if part.kind in CALENDAR_TYPES:
            self.calendar = self.calendar or decoding.decode(part.content, part.charset)
            return ""
        if part.attached or not part.content:
            return ""
        return self._text_of(part)

    def _best_of(self, alternatives: list[Part]) -> str:
        best = ""
        for part in sorted(alternatives, key=lambda part: part.kind != "text/plain"):
            if part.kind == "text/html" and len(best) >= _STUB_LENGTH and not _MARKUP.search(best):
                continue
            other = self._read(part)  # also for the attachments that Apple Mail puts in here
            if not best:
                best = other
            elif part.kind == "text/plain":  # such as a translation
                best = f"{best}\n\n{other}".rstrip()
            elif other and (part.kind == "text/html" or part.children):
                best = _better(best, other)
        return best

    def _forwarded(self, mail: Part) -> str:
        fields = ((name, one_line(mail.fields.get(name, ""))) for name in QUOTED_FIELDS)
        heading = "".join(f"{name.title()}: {value}\n" for name, value in fields if value)
        own_calendar, content = self.calendar, self._read(mail)
        self.calendar = own_calendar
        return f"[Forwarded mail]\n{heading}\n{content}".rstrip()

    def _text_of(self, part: Part) -> str:
        is_html = part.kind == "text/html"
        label = part.charset
        if is_html and not label:
            label = decoding.label_in(part.content[:2000].decode("latin-1"))
        self.charset = self.charset or label
        content = decoding.decode(part.content, label)
        if len(content) > self._text_left:
            content, self.complete = content[: self._text_left], False
        self._text_left -= len(content)
        if is_html or content.lstrip()[:14].lower().startswith(("<!doctype html", "<html")):
            content = self._from_html(content)
        elif "<br" in content:  # a template's markup, left in the plain text
            content = _STRAY_TAG.sub(" ", content)
        return _tidy(content)

    def _from_html(self, markup: str) -> str:
        from envoy_daemon.message import html

        pieces = markup.split("<", self._tags_left + 1)
        if len(pieces) > self._tags_left + 1:
            markup, self.complete = "<".join(pieces[:-1]), False
        self._tags_left = max(self._tags_left - len(pieces), 0)
        return html.to_text(markup)


def _better(plain: str, rich: str) -> str:
    """The plain text, unless it only stands in for the HTML. In doubt, both."""
    if _MARKUP.search(plain):
        return rich
    if len(plain) >= _STUB_LENGTH:
        return plain
    if len(rich) > 2 * len(plain) + 80:
        return rich
    differs = len(set(rich.split()) - set(plain.split())) > 3
    return f"{rich}\n\n{plain}" if differs and _POINTS_ELSEWHERE.search(plain) else plain


def _tidy(content: str) -> str:
    if not content.isascii():
        content = _INVISIBLE.sub("", content)
    if "-----BEGIN PGP" in content:
        content = _ARMOUR.sub(lambda block: ENCRYPTED if block[1] == "MESSAGE" else "", content)
    if "://" in content:
        content = _LONG_URL.sub(r"\1/…", content)
    content = "\n".join([" ".join(line.split()) for line in content.splitlines()])
    if not content.replace("\n", "").isprintable():
        content = text.block(content)
    return re.sub(r"\n\n\n+", "\n\n", content).strip()
