"""The owner's own words in a reply, without what it quotes of Envoy's mail.

A quote may name private mail, and holds strangers' subjects. Clients mark it in many ways, or not
at all, so each line is also compared with what Envoy wrote. Only letters and digits are compared,
since wrapping, markup and bullets change the rest. A line that is in doubt is left out.
"""

import re
import unicodedata
from functools import cache
from itertools import accumulate, pairwise

from envoy_daemon.core.values import OWN_DOMAIN

_RUN = 10  # so many letters in a row are no coincidence
_MOST_COPIED = 100  # letters in a line of the owner's, who may name a subject
_WRAPPED_FROM = 60  # a line this long may go on in the next
_LONGEST_HEADER = 250  # the library's patterns take cubic time
_SUGGESTION = re.compile(r"\v([^\v]+)\v")
# What Envoy obeys without a model.
COMMAND = re.compile(
    r"""(?:please\ )?
        (?: (?P<resume>resume)
          | pause (?:\ (?:until|for)\ (?P<until>.+?))?
          | undo (?P<ids>(?:(?:[\s,#\[\]]|and)+ \d{1,18}+)+) \]? )
        (?:,?\ please)? [.!]*""",
    re.IGNORECASE | re.VERBOSE,
)


def own_words(reply: str, written: str) -> str:
    lines = [line.strip() for line in reply.splitlines() if _letters(line) or line.strip() == "--"]
    keys, original = list(map(_letters, lines)), _letters(written)
    # The owner may type what Envoy has suggested, and a command.
    suggested = _letters("\f".join(_SUGGESTION.findall(written)))
    copied = _copied_letters(keys, _letters(_SUGGESTION.sub("\f", written)))

    marked = {at for at, line in enumerate(lines) if line.startswith((">", "|"))}
    quoted, typed = _headers_among(lines, marked), set()
    for at, key in enumerate(keys):
        if at in marked or not key:
            continue
        goes_on = _goes_on(keys, at, original)
        follows_own_line = at > 0 and at - 1 not in marked and at - 1 not in quoted
        is_wrapped = follows_own_line and len(lines[at - 1]) >= _WRAPPED_FROM
        if not goes_on and (key in suggested or COMMAND.fullmatch(lines[at])):
            typed.add(at)
        elif (
            OWN_DOMAIN in lines[at]
            or (key in original and (goes_on or not is_wrapped))
            or copied[at] >= min(0.8 * len(key), _MOST_COPIED)
        ):
            quoted.add(at)
    # Within a quote, a client may have changed a line, or have put words before it.
    inside = range(min(quoted, default=0), max(quoted, default=0))
    quoted.update(at for at in inside if at not in typed and copied[at] >= len(keys[at]) / 3)
    return "\n".join(line for at, line in enumerate(lines) if not (at in marked or at in quoted))


def without_signature(words: str) -> str:
    return _patterns()[1].sub("", words).strip()


def _letters(text: str) -> str:
    """A form feed stays, so that no run goes across it."""
    return re.sub(r"[^\w\f]|_", "", unicodedata.normalize("NFKD", text).casefold())


def _goes_on(keys: list[str], at: int, original: str) -> bool:
    """Whether the original has this line, together with a bit of the line before or after it."""
    before = "".join(keys[max(0, at - _RUN) : at])[-_RUN // 2 :]
    after = "".join(keys[at + 1 : at + _RUN])[: _RUN // 2]
    return bool(before and before + keys[at] in original) or bool(
        after and keys[at] + after in original
    )


def _copied_letters(keys: list[str], original: str) -> list[int]:
    """For each line, how many of its letters lie in a run that the original has too."""
    runs = {original[at : at + _RUN] for at in range(len(original) - _RUN + 1)}
    whole = "".join(keys)
    is_copied = [False] * len(whole)
    for at in range(len(whole)):
        if whole[at : at + _RUN] in runs:
            is_copied[at : at + _RUN] = [True] * _RUN
    ends = accumulate(map(len, keys), initial=0)
    return [sum(is_copied[start:end]) for start, end in pairwise(ends)]


def _headers_among(lines: list[str], marked: set[int]) -> set[int]:
    """The lines that introduce a quote, such as "On Monday, Envoy wrote:". Some take two."""

    def is_header(*places: int) -> bool:
        text = "\n".join(lines[at] for at in places)
        is_candidate = len(text) <= _LONGEST_HEADER and marked.isdisjoint(places)
        return is_candidate and bool(_patterns()[0].fullmatch(text))

    single = set(filter(is_header, range(len(lines))))
    pairs = (pair for pair in pairwise(range(len(lines))) if single.isdisjoint(pair))
    return single.union(*(pair for pair in pairs if is_header(*pair)))


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Of a quote's header and of a signature, in each language that the library knows."""
    from mailparser_reply.constants import MAIL_LANGUAGES
    from mailparser_reply.parser import EmailMessage

    parser = EmailMessage("", list(MAIL_LANGUAGES), keep_hyphen_lists=True)
    return parser.HEADER_REGEX, parser.SIGNATURE_REGEX
