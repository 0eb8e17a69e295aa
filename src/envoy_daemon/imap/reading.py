"""Reading mail: its stub first, then a bounded part. Always by PEEK, so unread stays unread."""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress

import structlog

from envoy_daemon.core.clock import moment_in, plausible
from envoy_daemon.core.errors import CommandRefused, FolderMissing, Renumbered, TryLater
from envoy_daemon.core.fingerprints import FIELD, FIELDS, fields_in, fingerprint
from envoy_daemon.core.values import RawMail, Ref, Stub
from envoy_daemon.imap import refusals, syntax
from envoy_daemon.imap.fetching import fetch
from envoy_daemon.imap.listing import still_there
from envoy_daemon.imap.responses import Items, flags_of, key_of, number, string
from envoy_daemon.imap.selecting import search_uids
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.structure import MAX_HEADERS, Outline, Unusable, at_line_end

BATCH_BYTES = 4 * 2**20  # asked for in one command
MAX_READ = 16 * 2**20  # of one mail, whatever the caller's limit
MAX_IDENTITY = 16 * 1024  # of the headers that a fingerprint is made of

_FACTS = ("FLAGS", "INTERNALDATE", "RFC822.SIZE")
_SYSTEM_FLAGS = ("Seen", "Flagged", "Deleted", "Answered")
_WHOLE_IDENTITY = f"BODY.PEEK[HEADER.FIELDS ({FIELDS})]"
_IDENTITY = key_of(_WHOLE_IDENTITY.encode())
_MESSAGE_ID = re.compile(rb"<[^<>]+>")
_FINAL = (TryLater, FolderMissing, Renumbered)  # refusals that asking for less cannot mend

log = structlog.get_logger()


def stub_items(visit: Visit) -> tuple[str, ...]:
    saved = ("SAVEDATE",) if "SAVEDATE" in visit.session.connection.capabilities else ()
    return (*_FACTS, *saved, f"{_WHOLE_IDENTITY}<0.{MAX_IDENTITY}>")


async def stubs(visit: Visit, uids: Sequence[int]) -> dict[int, Stub]:
    """Within one moment, a mail that has been described is not described again."""
    known = visit.session.answers_about(visit.folder).get((visit.folder, visit.uidvalidity), {})
    if all(uid in known for uid in uids):
        return {uid: known[uid] for uid in uids}
    found: dict[int, Items] = {}
    with refusals.passed_over(but=_FINAL):
        found = await fetch(visit, uids, *stub_items(visit))
    described = remember_stubs(visit, found)
    visit.session.just_described = (visit.folder, visit.uidvalidity, set(described))
    odd = [uid for uid in uids if uid not in described]
    found = await _ask_for_less(visit, odd, found) if odd else {}
    return described | {uid: _stub(visit, uid, found[uid]) for uid in odd if uid in found}


def remember_stubs(visit: Visit, delivered: dict[int, Items]) -> dict[int, Stub]:
    """Of the mails whose `stub_items` have come whole."""
    described = {
        uid: _stub(visit, uid, items)
        for uid, items in delivered.items()
        if items[_IDENTITY] and b"FLAGS" in items
    }
    visit.session.answers_about(visit.folder)[visit.folder, visit.uidvalidity] = described
    return described


async def _ask_for_less(
    visit: Visit, uids: Sequence[int], delivered: dict[int, Items]
) -> dict[int, Items]:
    """Less and less, or a mail that is hard to read would be taken to have gone."""
    # Dovecot answers for a mail that has just been expunged, but with empty strings.
    found = {uid: items for uid, items in delivered.items() if items[_IDENTITY]}
    present = await still_there(visit, [uid for uid in uids if uid not in found])
    found |= {uid: delivered[uid] for uid in present if uid in delivered}
    for items in (
        (*stub_items(visit)[:-1], _WHOLE_IDENTITY),
        (*_FACTS, _WHOLE_IDENTITY),
        (_WHOLE_IDENTITY,),
        _FACTS,
        ("FLAGS",),
    ):
        found |= await fetch(visit, [uid for uid in present if uid not in found], *items)
    if present and not found:
        raise CommandRefused(
            f"{visit.session.connection.host} does not deliver mail that it lists in "
            f"{visit.label}; see whether your mail client can open it."
        )
    await _search_for_flags(visit, {uid: found[uid] for uid in found if b"FLAGS" not in found[uid]})
    return found


async def _search_for_flags(visit: Visit, found: dict[int, Items]) -> None:
    """Find the flags by SEARCH where the server's flag list cannot be read."""
    for chunk in visit.chunks(list(found)):
        async with visit.turn():
            having = {
                flag: await search_uids(visit, "UID", syntax.uid_set(chunk), flag.upper())
                for flag in _SYSTEM_FLAGS
            }
        for uid in chunk:
            found[uid][b"FLAGS"] = [b"\\" + flag.encode() for flag in having if uid in having[flag]]


def _stub(visit: Visit, uid: int, items: Items) -> Stub:
    told = [
        string(items.get(key)) for key in (_IDENTITY, b"INTERNALDATE", b"SAVEDATE", b"RFC822.SIZE")
    ]
    return visit.work_out(_stub_of, visit.ref(uid), flags_of(items), *told)


def _stub_of(
    ref: Ref, flags: frozenset[bytes], identity: bytes, arrival: bytes, saving: bytes, size: bytes
) -> Stub:
    identity = identity[:MAX_IDENTITY]
    arrived = plausible(syntax.moment(arrival))
    return Stub(
        ref,
        fingerprint(identity),
        message_id_in(identity),
        arrived=arrived or written_at(identity) or 0.0,
        size=number(size),
        seen=b"\\seen" in flags,
        flagged=b"\\flagged" in flags,
        deleted=b"\\deleted" in flags,
        flags=tuple(sorted(flags - {b"\\recent"})),
        saved=plausible(syntax.moment(saving)),
        headers=identity,
        dated=arrived is not None,
    )


def message_id_in(headers: bytes) -> str:
    written = _first(headers, b"message-id")[:998]
    if bracketed := _MESSAGE_ID.search(written):
        written = bracketed[0]
    elif bare := written.strip(b"<> "):
        written = b"<%b>" % bare
    else:
        written = b""
    return written.decode(errors="replace")


def written_at(headers: bytes) -> float | None:
    """The Date header, which stands in for an arrival time that the server cannot tell."""
    return moment_in(_first(headers, b"date").decode("latin-1"))


def _first(headers: bytes, name: bytes) -> bytes:
    for field in FIELD.finditer(headers):
        if field[1].lower() == name:
            return b" ".join(field[2].split())
    return b""


async def mails(visit: Visit, stubs: Sequence[Stub], limit: int) -> dict[int, RawMail]:
    """The stubs are fetched apart, so no limit or damage can change a fingerprint."""
    limit = min(limit, MAX_READ)
    mails: dict[int, RawMail] = {}

    def left() -> list[Stub]:
        return [stub for stub in stubs if stub.ref.uid not in mails]

    if limit > 0:
        mails |= await _prefixes(visit, [stub for stub in stubs if stub.size <= limit], limit)
        with refusals.passed_over(but=_FINAL):
            mails |= await _texts(visit, [stub for stub in stubs if stub.size > limit], limit)
        mails |= await _prefixes(visit, [stub for stub in left() if stub.size > limit], limit)
    wanted = f"BODY.PEEK[HEADER]<0.{MAX_HEADERS}>"
    async for stub, items in _in_batches(visit, left(), MAX_HEADERS, wanted):
        if head := _head(stub, items):
            mails[stub.ref.uid] = RawMail(stub, head, complete=False)
    present = await still_there(visit, [stub.ref.uid for stub in left()])
    for stub in left():
        if (uid := stub.ref.uid) in present:
            log.warning("The server cannot deliver a mail", folder=stub.ref.folder, uid=uid)
            mails[uid] = RawMail(stub, stub.headers, complete=False)
    return mails


async def _prefixes(visit: Visit, stubs: Sequence[Stub], limit: int) -> dict[int, RawMail]:
    mails = {}
    # Bounded even for small mail: Exchange only estimates sizes.
    async for stub, items in _in_batches(visit, stubs, limit, f"BODY.PEEK[]<0.{limit + 1}>"):
        data = string(items[b"BODY[]"])
        if len(data) > limit:
            mails[stub.ref.uid] = RawMail(stub, _cut(stub, data[:limit]), complete=False)
        elif data:
            mails[stub.ref.uid] = RawMail(stub, data)
    return mails


async def _texts(visit: Visit, stubs: Sequence[Stub], limit: int) -> dict[int, RawMail]:
    outlines: dict[int, Outline] = {}
    shapes: defaultdict[tuple[tuple[str, int], ...], list[Stub]] = defaultdict(list)
    by_uid = {stub.ref.uid: stub for stub in stubs}
    for uid, items in (await fetch(visit, list(by_uid), "BODYSTRUCTURE")).items():
        with suppress(Unusable):
            outlines[uid] = Outline.of(items[b"BODYSTRUCTURE"])
            shapes[tuple(outlines[uid].sections(limit).items())].append(by_uid[uid])
    mails = {}
    for shape, alike in shapes.items():
        wanted = [f"BODY.PEEK[{section}]<0.{size}>" for section, size in shape]
        async for stub, items in _in_batches(visit, alike, limit + MAX_HEADERS, *wanted):
            parts = {section: string(items[b"BODY[%b]" % section.encode()]) for section, _ in shape}
            if parts["HEADER"]:
                outline = outlines[stub.ref.uid]
                data, complete = outline.join(_head(stub, items), parts, limit)
                mails[stub.ref.uid] = RawMail(stub, data, tuple(outline.attachments), complete)
    return mails


def _head(stub: Stub, items: Items) -> bytes:
    head = string(items[b"BODY[HEADER]"])
    return head if len(head) < MAX_HEADERS else _cut(stub, head[:MAX_HEADERS])


def _cut(stub: Stub, prefix: bytes) -> bytes:
    """At a line end. If that is among the headers, put back the sender and subject that it took."""
    prefix = at_line_end(prefix)
    if b"\n\r\n" in prefix or b"\n\n" in prefix:
        return prefix
    kept = fields_in(prefix)
    lost = (field for field in fields_in(stub.headers) if field not in kept)
    return b"".join(b"%b: %b\r\n" % field for field in lost) + prefix


async def _in_batches(
    visit: Visit, stubs: Sequence[Stub], most_each: int, *wanted: str
) -> AsyncIterator[tuple[Stub, Items]]:
    """Fetch up to BATCH_BYTES at a time."""
    batches: list[dict[int, Stub]] = []
    total = 0
    for stub in stubs:
        size = min(stub.size or most_each, most_each)
        if not batches or total + size > BATCH_BYTES:
            batches.append({})
            total = 0
        batches[-1][stub.ref.uid] = stub
        total += size
    for batch in batches:
        for uid, items in (await fetch(visit, list(batch), *wanted)).items():
            yield batch[uid], items
