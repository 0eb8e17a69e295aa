"""Choose a mail's readable text from its parts, and name its attachments."""

import re

from envoy_daemon.core import charsets, text
from envoy_daemon.message import alternatives, encoded_words, limits
from envoy_daemon.message.parts import CALENDAR_TYPES, QUOTED_FIELDS, Part

ENCRYPTED = "[This mail is encrypted.]"
_SIGNATURES = ("pgp-signature", "pkcs7-signature")
_STRAY_TAG = re.compile(r"</?(?:a|b|br|i|p|span|strong)(?:[ /][^<>]*)?>")
_BLANK_LINES = re.compile(r"\n\n\n+")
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
        self.calendar = ""  # its own first one, and not that of a mail that it forwards
        self.complete = True
        self._tags_left = limits.HTML_TAGS
        self._text_left = limits.TEXT * 3  # alternatives are read, then dropped
        self._joins: list[tuple[str, str]] = []  # each with the plain text that went into it
        self.text = self._read(root) or _tidy(self.calendar)
        self.plain_text = self.text
        for joined, plain in reversed(self._joins):
            self.plain_text = self.plain_text.replace(joined, plain, 1)
        if len(self.text) > limits.TEXT:
            self.text, self.complete = self.text[: limits.TEXT], False

    def _read(self, part: Part) -> str:
        self.complete &= not part.cut
        name = part.filename and encoded_words.line(part.filename)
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
            self.calendar = self.calendar or charsets.decode(part.content, part.charset)
            return ""
        if part.attached or not part.content:
            return ""
        return self._text_of(part)

    def _best_of(self, versions: list[Part]) -> str:
        plain, rich = "", ""
        for part in sorted(versions, key=lambda part: part.kind != "text/plain"):
            content = self._read(part)  # also for the attachments that Apple Mail puts in here
            if not plain or part.kind == "text/plain":  # a second one may be a translation
                plain = f"{plain}\n\n{content}".strip()
            elif part.kind == "text/html" or part.children:
                rich = f"{rich}\n\n{content}".strip()
        if not rich:
            return plain
        joined = alternatives.joined(plain, rich)
        self._joins.append((joined, plain))
        return joined

    def _forwarded(self, mail: Part) -> str:
        fields = ((name, encoded_words.line(mail.fields.get(name, ""))) for name in QUOTED_FIELDS)
        heading = "".join(f"{name.title()}: {value}\n" for name, value in fields if value)
        own_calendar, content = self.calendar, self._read(mail)
        self.calendar = own_calendar
        return f"[Forwarded mail]\n{heading}\n{content}".rstrip()

    def _text_of(self, part: Part) -> str:
        is_html = part.kind == "text/html"
        content = charsets.decode(part.content, part.charset)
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


def _tidy(content: str) -> str:
    if not content.isascii():
        content = _INVISIBLE.sub("", content)
    if "-----BEGIN PGP" in content:
        content = _ARMOUR.sub(lambda block: ENCRYPTED if block[1] == "MESSAGE" else "", content)
    if "://" in content:
        content = _LONG_URL.sub(r"\1/…", content)
    content = "\n".join(map(" ".join, map(str.split, content.splitlines())))
    if not content.replace("\n", "").isprintable():
        content = text.block(content)
    return _BLANK_LINES.sub("\n\n", content).strip()
