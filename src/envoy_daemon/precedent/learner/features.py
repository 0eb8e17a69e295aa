"""A mail as a set of hashed terms: all that the learner ever sees of it.

A blob is a CRC-32 of the rest, the version, the offset at which the bags' terms start, the number
of 32-bit words that the signs take, the terms, and the signs, all little-endian. A term has 32
bits: four for its field, 26 of a hash of its text, and two for its strength. The body's terms are
in order of first use. A stored blob may have no signs, which are then unknown.
"""

import re
import struct
from collections import Counter
from collections.abc import Iterable
from enum import IntEnum
from itertools import islice
from zlib import crc32

from envoy_daemon.core.domains import organisation
from envoy_daemon.core.errors import StateError
from envoy_daemon.core.values import Mail
from envoy_daemon.precedent.learner import cues, signs
from envoy_daemon.precedent.learner.words import encoded, telling, tokens, words

VERSION = 2  # raising it makes every user survey again, so keep stored blobs comparable instead
FIELD_SHIFT = 28
STRENGTH_MASK = 3
HASH_MASK = (1 << FIELD_SHIFT) - 1 - STRENGTH_MASK
STRENGTHS = (1.0, 1.6, 2.5, 3.6)  # a word is stronger for coming early, and for coming often
MOST_KEYS = 13  # six for the thread, and one for each other field
KEYS_START = 8  # bytes

_CHECKED = struct.Struct("<IH")
_TEXT_CHARS = 3000
_LINE_CHARS = 300
_BODY_WORDS = 180
_EARLY_WORDS = 35
_CUES = 24
_BY_COUNT = (0, 0, 1, 1)  # the strength of a late word that occurs so many times


class Field(IntEnum):
    """Up to TITLE, keys, which match or do not; from PEOPLE on, bags, which match by degree."""

    SENDER = 0
    SOURCE = 1  # the list, or else the sender
    DOMAIN = 2
    RECIPIENTS = 3
    ROUTE = 4  # source and recipients together
    PATTERN = 5  # the subject without its digits
    THREAD = 6  # the Message-ID and the references
    TITLE = 7  # the subject, which is all that holds some threads together
    PEOPLE = 8
    SUBJECT = 9
    BODY = 10


KINSHIP = (Field.SENDER, Field.SOURCE, Field.THREAD)  # mails that share one of these are alike


class DamagedFeatures(StateError):
    """A blob is corrupt, or another version of Envoy wrote it."""

    def __init__(self) -> None:
        super().__init__(
            "The stored precedent is damaged or from another version; "
            "it must be rebuilt from the folders."
        )


_URL_PATH = re.compile(r"://([^\s/]*)\S*")
_DIGITS = re.compile(r"\d+")


def extract(mail: Mail) -> bytes:
    """The mail's features, in about 1 kB at most. They depend on nothing but the mail."""
    in_subject, text, in_text = _read(mail)
    return _signed(_terms(mail, in_subject, in_text), mail, in_subject, text, in_text)


def without_signs(mail: Mail) -> bytes:
    """All that it takes to find the mail's folder, in half the time."""
    in_subject, _, in_text = _read(mail)
    return _terms(mail, in_subject, in_text)


def with_signs(blob: bytes, mail: Mail) -> bytes:
    """What `extract` gives, from what `without_signs` gave."""
    return _signed(blob, mail, *_read(mail))


def _title(mail: Mail) -> str:
    return " ".join(signs.REPLY.sub("", mail.subject[:_LINE_CHARS].lower()).split())


def _read(mail: Mail) -> tuple[list[bytes], str, list[bytes]]:
    """The words of its subject, its text without the paths of links, and the words of that."""
    text = _URL_PATH.sub(r" \1", mail.text[:_TEXT_CHARS])
    return tokens(_title(mail)), text, tokens(text)


def _terms(mail: Mail, in_subject: list[bytes], in_text: list[bytes]) -> bytes:
    source = mail.list_id or mail.sender
    recipients = sorted({*mail.to, *mail.cc})
    audience = " ".join(recipients)
    subject = _title(mail)
    thread = (mail.stub.message_id, *mail.references[:1], *mail.references[-4:])
    names = " ".join(mail.attachments)[:_LINE_CHARS]
    keyed = (
        (Field.SENDER, mail.sender),
        (Field.SOURCE, source),
        (Field.DOMAIN, organisation(mail.sender)),
        (Field.RECIPIENTS, audience),
        (Field.ROUTE, source and f"{source} {audience}"),
        (Field.PATTERN, _DIGITS.sub("#", subject)),
        *((Field.THREAD, key) for key in thread),
        (Field.TITLE, subject),
    )
    keys = sorted(
        {crc32(encoded(value)) & HASH_MASK | key << FIELD_SHIFT for key, value in keyed if value}
    )
    subject_words = telling(in_subject)
    terms = [
        *keys,
        *hashed(Field.PEOPLE, _people(mail, recipients), 36),
        *hashed(Field.SUBJECT, dict.fromkeys(subject_words), 20),
        *_body(subject_words + words(names) + telling(in_text)),
    ]
    return _packed(KEYS_START + 4 * len(keys), 0, struct.pack(f"<{len(terms)}I", *terms))


def _signed(
    blob: bytes, mail: Mail, in_subject: list[bytes], text: str, in_text: list[bytes]
) -> bytes:
    tail = [
        signs.of(mail, text, in_subject, in_text, cut=len(mail.text) > _TEXT_CHARS),
        *_cues(in_subject, in_text),
    ]
    return _packed(blob[6], len(tail), blob[KEYS_START:] + struct.pack(f"<{len(tail)}I", *tail))


def _packed(keys_end: int, sign_words: int, content: bytes) -> bytes:
    rest = struct.pack("<HBB", VERSION, keys_end, sign_words) + content
    return crc32(rest).to_bytes(4, "little") + rest


def check(blobs: Iterable[bytes]) -> None:
    """Raise DamagedFeatures unless this version's `extract` wrote all the blobs."""
    for blob in blobs:
        if (
            not isinstance(blob, bytes)  # a damaged SQLite column can hold any type
            or len(blob) < KEYS_START
            or len(blob) % 4
            or _CHECKED.unpack_from(blob) != (crc32(blob[4:]), VERSION)
        ):
            raise DamagedFeatures


def packed_keys(blob: bytes) -> bytes:
    return blob[KEYS_START : blob[6]]


def packed_bags(blob: bytes) -> bytes:
    return blob[blob[6] : len(blob) - 4 * blob[7]]


def packed_signs(blob: bytes) -> bytes:
    """The flags, and then the cues. A cue is laid out as a term: kind, hash and place."""
    return blob[len(blob) - 4 * blob[7] :]


def hashed(field: Field, texts: Iterable[bytes], limit: int) -> list[int]:
    tag = field << FIELD_SHIFT
    return sorted({crc & HASH_MASK | tag for crc in map(crc32, islice(texts, limit))})


def _body(found: list[bytes]) -> Iterable[int]:
    tag = Field.BODY << FIELD_SHIFT
    counts = islice(Counter(found).items(), _BODY_WORDS)
    # By hash, so that two words that collide are one term.
    return {
        (term := crc32(word) & HASH_MASK | tag): term
        + (_BY_COUNT[count] if count < 4 else 2)
        + (place < _EARLY_WORDS)
        for place, (word, count) in enumerate(counts)
    }.values()


def _cues(in_subject: list[bytes], in_text: list[bytes]) -> Iterable[int]:
    found = islice(cues.in_mail(in_subject, in_text), _CUES)
    return dict.fromkeys(
        kind << FIELD_SHIFT | crc32(word) & HASH_MASK | place for kind, word, place in found
    )


def _people(mail: Mail, recipients: list[str]) -> list[bytes]:
    """Everyone on the mail, and the names of the main ones, after whom folders are named."""
    addresses = [mail.sender, mail.list_id, *recipients[:24]]
    first = " ".join(address.partition("@")[0] for address in mail.to[:2])
    names = f"{mail.sender_name[:80]} {mail.sender.rpartition('.')[0][:80]} {first[:80]}"
    named = islice(dict.fromkeys(words(names)), 10)
    return [*named, *(encoded(address) for address in addresses if address)]
