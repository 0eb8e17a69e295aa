"""The tokens in links. A link keeps its host, and the plain words that its path begins with."""

import re
from collections.abc import Iterator

from envoy_daemon.core.secrets.words import Span, Words
from envoy_daemon.core.values import Mail

HIDDEN = "[hidden]"

# Chinese and Japanese go on after a link without a space.
_IN_LINK = r"""[^\s<>"\u2e80-\u9fff\uac00-\ud7af\uff00-\uffef]"""
_LINK = re.compile(
    rf"""
    (?: (?<![a-z0-9]) (?P<scheme>[a-z][a-z0-9+]{{1,19}}://) (?P<user>[^\s/?#<>"]{{1,300}}@)?
        (?P<host>\[[0-9a-f:.]{{2,45}}\][:0-9]*+ | [\w.:-]*+)
      | (?<![a-z0-9@.-]) (?P<bare>(?:[a-z0-9-]{{1,63}}+\.){{1,8}}[a-z]{{2,24}}+
                                | (?:[0-9]{{1,3}}\.){{3}}[0-9]{{1,3}})
        (?::[0-9]{{1,5}})? (?=[/?\#][\w?\#])
      | mailto:[^\s?<>"]{{1,300}}+ (?=\?)
    )
    (?P<rest>(?>{_IN_LINK} | \w{{1,40}}+(?=[/?&=]))*+)
    """,
    re.IGNORECASE | re.VERBOSE,
)
_MARK = re.compile(r"[/?#]\S*")  # each link has one, and it is much quicker to find
_NEXT_LINE = re.compile(r" ?\r?\n[> \t]{0,12}+(?P<piece>[\w%&=+/.~?#-]++)(?![:@])", re.ASCII)
_LINE_END = re.compile(r"[>)\]]?[ \r]*+(?:\n|\Z)")
_WRAPS_FROM = 60  # characters in a line
_PUNCTUATION = ".,;:!?)]}'*"

_SEGMENT = re.compile(r"[^/]+")
_PLAIN_SEGMENT = re.compile(r"(?:[A-Z]?[a-z]{1,13}|\d{1,4})(?:[-_.](?:[a-z]{1,13}|\d{1,4}))*")
_UNSPEAKABLE = re.compile(r"[^aeiouy\W\d_]{5}")
_FOR_ACCESS = r"reset|passw|recover|log-?[io]n|sign-?in|magic|verif|confirm|activat|auth|otp"
_BEFORE_A_TOKEN = re.compile(
    rf"^..?$|{_FOR_ACCESS}|token|code|key|secret|session|unsub|opt-?out|invit|join|share", re.I
)
_ACCESS_PATH = re.compile(r"[/_-](?:reset|recover|log-?in|sign[_-]?in|magic|verify)", re.I)
_VALUE = re.compile(r"(?:(?<![\w-])(?P<name>[\w-]++)=)?(?P<value>(?(name)[^&#]++|[\w%.~-]++))")
_NO_TOKEN = re.compile(r"utm_|mc_|next|re(?:dir|turn|f)|continue|order|source|campaign", re.I)
_RANDOM = re.compile(r"\d[A-Za-z]|[A-Za-z]\d|[a-z][A-Z][a-z]?[A-Z]")

# A token that stands without a link, or in the pieces of a broken one. A Message-ID is none.
_LONG_WORD = re.compile(r"(?<![\w<+=.-])[\w+=.-]{24,}+(?!@)", re.ASCII)
_CHANGE_OF_CASE = re.compile(r"[a-z]\d*[A-Z]")
_MAILBOX = re.compile(r"(?<=mailto:)[^\s@<>]{1,300}+(?=@)", re.IGNORECASE)


def masked(text: str) -> str:
    words = Words(text)
    pieces, done = [], 0
    for link, (start, end) in _links(text):
        rest = text[start:end]
        shown = _shown(rest)
        if shown == rest and rest.count("/") > 1 and _is_said_to_be_personal(words, start):
            shown = f"{rest[: rest.index('/', 1)]}/{HIDDEN}" if rest[0] == "/" else HIDDEN
        if link["user"]:
            pieces += [text[done : link.start("user")], f"{HIDDEN}@"]
            done = link.end("user")
        pieces += [text[done:start], shown]
        done = end
    return _LONG_WORD.sub(_unless_words, "".join([*pieces, text[done:]]))


def masked_header(unsubscribe: str) -> str:
    """Each address of List-Unsubscribe (RFC 2369), where a `mailto:` holds a token as well."""
    joined = re.sub(r"<[^<>]*+>", lambda address: "".join(address[0].split()), unsubscribe)
    return _MAILBOX.sub(lambda name: name[0] if _is_plain(name[0]) else HIDDEN, masked(joined))


def signs_in(mail: Mail) -> bool:
    """Whether the mail is there for a link that signs in or resets a password."""
    subject, words = Words(mail.subject), Words(mail.text)
    # The text of an HTML mail has the button's words, and not its link.
    is_bulk = mail.list_id or mail.unsubscribe
    is_asked = subject.spans("link_request") or subject.last("sign_in_to", 0, 1)
    if is_asked and not is_bulk:
        return True
    if words.spans("short_lived") and (is_asked or words.spans("link_request")):
        return True
    done = 0
    for link, (start, end) in _links(mail.text):
        rest, lead_in = mail.text[start:end], max(done, link.start() - 200)
        done = end
        if not _has_token(rest) or words.last("unsubscribe", max(lead_in, link.start() - 60), end):
            continue
        if is_asked or _ACCESS_PATH.search(rest) or words.last("link_request", lead_in, start):
            return True
        if words.last("access", lead_in, start) and words.spans("short_lived"):
            return True
    return False


def _is_said_to_be_personal(words: Words, start: int) -> bool:
    """Then even a path of plain words may be a token."""
    return bool(
        words.last("link_request", start - 200, start)
        or words.last("unsubscribe", start - 80, start)
    )


def _links(text: str) -> Iterator[tuple[re.Match[str], Span]]:
    """Each link, and where all that follows its host lies."""
    end = searched = 0
    for mark in _MARK.finditer(text):
        word = max(searched, text.rfind(" ", searched, mark.start()))
        searched = mark.end()
        while link := _LINK.search(text, max(word, end), searched):
            start, end = link.span("rest")
            while end > start and (more := _NEXT_LINE.match(text, end)) and _goes_on(text, more):
                end = more.end()
            last = start + len(text[start:end].rstrip(_PUNCTUATION))
            yield link, (start, last + text.startswith(HIDDEN, last + 1 - len(HIDDEN)))


def _goes_on(text: str, more: re.Match[str]) -> bool:
    """Whether the link was wrapped, so that the next line begins with a piece of it."""
    piece, end = more["piece"].rstrip("."), more.start()
    if text.endswith(HIDDEN, 0, end) or _LINK.match(text, more.start("piece")):
        return False
    if text[end - 1] in "=&%_-" or re.search(r"\w[=&%]\w", piece):
        return True
    is_alone = _LINE_END.match(text, more.end())
    if _RANDOM.search(piece) and (is_alone or len(piece) >= 12):
        return True
    is_full = end >= _WRAPS_FROM and "\n" not in text[end - _WRAPS_FROM : end]
    return bool(is_full and is_alone and piece.strip("-_=") and not piece.istitle())


def _shown(rest: str) -> str:
    """`rest` up to the first part that may be a token."""
    path = re.split(r"[?#]", rest, maxsplit=1)[0]
    before = "start"
    for segment in _SEGMENT.finditer(path):
        if not _is_plain(segment[0]) or _BEFORE_A_TOKEN.search(before):
            return path[: segment.start()] + HIDDEN
        before = segment[0]
    return rest if rest == path else rest[: len(path) + 1] + HIDDEN


def _is_plain(segment: str) -> bool:
    return bool(_PLAIN_SEGMENT.fullmatch(segment)) and not _UNSPEAKABLE.search(segment)


def _has_token(rest: str) -> bool:
    return any(
        len(part["value"]) >= 8
        and not _NO_TOKEN.match(part["name"] or "")
        and (part["name"] or not _is_plain(part["value"]))
        for part in _VALUE.finditer(rest)
    )


def _unless_words(word: re.Match[str]) -> str:
    is_random = len(_CHANGE_OF_CASE.findall(word[0])) > 3 and len(_RANDOM.findall(word[0])) > 2
    return HIDDEN if is_random else word[0]
