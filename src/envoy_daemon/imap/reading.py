"""Reading mail: the size first, then a bounded part. Always by PEEK, so unread stays unread."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import structlog

from envoy_daemon.core.clock import plausible
from envoy_daemon.core.errors import CommandRefused, FolderMissing, Renumbered, TryLater
from envoy_daemon.core.fingerprints import fields_in, fingerprint
from envoy_daemon.core.ports import Recall
from envoy_daemon.core.values import RawMail, Ref, Stub
from envoy_daemon.imap import headers, syntax
from envoy_daemon.imap.fetched import Items, flags_of, key_of
from envoy_daemon.imap.fetching import Fetcher
from envoy_daemon.imap.listing import having, still_there
from envoy_daemon.imap.responses import number, string
from envoy_daemon.imap.session import Visit
from envoy_daemon.imap.structure import Outline, Unusable, at_line_end

BATCH_BYTES = 4 * 2**20  # asked for in one command
MAX_READ = 16 * 2**20  # of one mail, whatever the caller's limit

_FACTS = ("FLAGS", "INTERNALDATE", "RFC822.SIZE")
_SYSTEM_FLAGS = ("Seen", "Flagged", "Deleted", "Answered")
_IDENTITY = key_of(headers.IDENTITY.encode())

log = structlog.get_logger()


def stub_items(visit: Visit) -> tuple[str, ...]:
    saved = ("SAVEDATE",) if "SAVEDATE" in visit.session.connection.capabilities else ()
    return (*_FACTS, *saved, headers.IDENTITY)


class MailReader:
    """One call's reading, in one folder."""

    def __init__(self, visit: Visit, fetcher: Fetcher, recall: Recall) -> None:
        self._recall = recall
        self._visit = visit
        self._fetcher = fetcher
        self._identities: dict[int, bytes] = {}

    async def stubs(self, uids: Sequence[int]) -> dict[int, Stub]:
        found: dict[int, Items] = {}
        with _unless_unsupported():
            found = await self._fetch(uids, *stub_items(self._visit))
        # Dovecot answers for a mail that has just been expunged, but with empty strings.
        doubtful = [uid for uid in uids if not found.get(uid, {}).get(_IDENTITY)]
        present = await still_there(self._visit, doubtful)
        for uid in set(doubtful) - present:
            found.pop(uid, None)
        # Ask for less and less, or a mail that is hard to read would be taken to have gone.
        uncut = headers.IDENTITY.partition("<")[0]
        simpler = (
            (*stub_items(self._visit)[:-1], uncut),
            (*_FACTS, uncut),
            (uncut,),
            _FACTS,
            _FACTS[:1],
        )
        for items in simpler:
            found |= await self._fetch([uid for uid in present if uid not in found], *items)
        if present and not found:
            raise CommandRefused(
                f"{self._visit.session.connection.host} does not deliver mail that it lists in "
                f"{self._visit.label}; see whether your mail client can open it."
            )
        await self._search_for_flags(
            {uid: items for uid, items in found.items() if b"FLAGS" not in items}
        )
        stubs = self._recall([self._stub(uid, items) for uid, items in found.items()])
        return {stub.ref.uid: stub for stub in stubs}

    async def _search_for_flags(self, found: dict[int, Items]) -> None:
        """Find the flags by SEARCH where the server's flag list cannot be read."""
        flagged = {flag: await having(self._visit, [*found], flag) for flag in _SYSTEM_FLAGS}
        for uid, items in found.items():
            items[b"FLAGS"] = [
                b"\\" + flag.encode() for flag in _SYSTEM_FLAGS if uid in flagged[flag]
            ]

    async def mails(self, uids: Sequence[int], limit: int) -> dict[int, RawMail]:
        # The stub is fetched in one way only, so no limit or damage can change a fingerprint.
        stubs = list((await self.stubs(uids)).values())
        limit = min(limit, MAX_READ)
        mails: dict[int, RawMail] = {}

        def unread() -> list[Stub]:
            return [stub for stub in stubs if stub.ref.uid not in mails]

        if limit > 0:
            mails |= await self._prefixes([stub for stub in stubs if stub.size <= limit], limit)
            with _unless_unsupported():
                mails |= await self._texts([stub for stub in stubs if stub.size > limit], limit)
            mails |= await self._prefixes([stub for stub in unread() if stub.size > limit], limit)
        mails |= await self._headers(unread())
        present = await still_there(self._visit, [stub.ref.uid for stub in unread()])
        for stub in unread():
            if (uid := stub.ref.uid) in present:
                log.warning("The server cannot deliver a mail", folder=stub.ref.folder, uid=uid)
                mails[uid] = RawMail(stub, self._identities[uid], complete=False)
        return mails

    async def _prefixes(self, stubs: Sequence[Stub], limit: int) -> dict[int, RawMail]:
        mails = {}
        for batch in _batches(stubs, limit):
            # Bounded even for small mail: Exchange only estimates sizes.
            found = await self._fetch(list(batch), f"BODY.PEEK[]<0.{limit + 1}>")
            for uid, items in found.items():
                data = string(items[b"BODY[]"])
                if len(data) > limit:
                    data = self._with_identity(uid, at_line_end(data[:limit]))
                    mails[uid] = RawMail(batch[uid], data, complete=False)
                elif data:
                    mails[uid] = RawMail(batch[uid], data)
        return mails

    async def _texts(self, stubs: Sequence[Stub], limit: int) -> dict[int, RawMail]:
        outlines: dict[int, Outline] = {}
        shapes: defaultdict[tuple[tuple[str, int], ...], list[Stub]] = defaultdict(list)
        by_uid = {stub.ref.uid: stub for stub in stubs}
        for uid, items in (await self._fetch(list(by_uid), "BODYSTRUCTURE")).items():
            with suppress(Unusable):
                outlines[uid] = Outline.of(items[b"BODYSTRUCTURE"])
                shapes[tuple(outlines[uid].sections(limit).items())].append(by_uid[uid])
        mails = {}
        for shape, alike in shapes.items():
            wanted = [f"BODY.PEEK[{section}]<0.{size}>" for section, size in shape]
            for batch in _batches(alike, limit + headers.MAX_HEADERS):
                for uid, items in (await self._fetch(list(batch), *wanted)).items():
                    parts = {
                        section: string(items[b"BODY[%b]" % section.encode()])
                        for section, _ in shape
                    }
                    if parts["HEADER"]:
                        outline = outlines[uid]
                        data, complete = outline.join(self._head(uid, items), parts, limit)
                        mails[uid] = RawMail(batch[uid], data, tuple(outline.attachments), complete)
        return mails

    async def _headers(self, stubs: Sequence[Stub]) -> dict[int, RawMail]:
        mails = {}
        for batch in _batches(stubs, headers.MAX_HEADERS):
            found = await self._fetch(list(batch), f"BODY.PEEK[HEADER]<0.{headers.MAX_HEADERS}>")
            for uid, items in found.items():
                if head := self._head(uid, items):
                    mails[uid] = RawMail(batch[uid], head, complete=False)
        return mails

    def _head(self, uid: int, items: Items) -> bytes:
        head = string(items[b"BODY[HEADER]"])
        if len(head) < headers.MAX_HEADERS:
            return head
        return self._with_identity(uid, at_line_end(head[: headers.MAX_HEADERS]))

    def _with_identity(self, uid: int, prefix: bytes) -> bytes:
        """Where a cut falls among the headers, put back the sender and subject that it took."""
        if b"\n\r\n" in prefix or b"\n\n" in prefix:
            return prefix
        kept = fields_in(prefix)
        lost = (field for field in fields_in(self._identities[uid]) if field not in kept)
        return b"".join(b"%b: %b\r\n" % field for field in lost) + prefix

    def _stub(self, uid: int, items: Items) -> Stub:
        identity = self._identities[uid] = string(items.get(_IDENTITY))[: headers.MAX_IDENTITY]
        arrived = plausible(syntax.moment(string(items.get(b"INTERNALDATE"))))
        flags = flags_of(items)
        return Stub(
            Ref(self._visit.folder, self._visit.uidvalidity, uid),
            fingerprint(identity),
            headers.message_id_in(identity),
            arrived=arrived or headers.written_at(identity) or 0.0,
            size=number(items.get(b"RFC822.SIZE")),
            seen=b"\\seen" in flags,
            flagged=b"\\flagged" in flags,
            deleted=b"\\deleted" in flags,
            flags=tuple(sorted(flags - {b"\\recent"})),
            saved=plausible(syntax.moment(string(items.get(b"SAVEDATE")))),
            headers=identity,
            dated=arrived is not None,
        )

    async def _fetch(self, uids: Sequence[int], *items: str) -> dict[int, Items]:
        return await self._fetcher.fetch(self._visit, uids, *items)


@contextmanager
def _unless_unsupported() -> Iterator[None]:
    """Go on after a plain refusal, since a simpler way of asking for the same comes next."""
    try:
        yield
    except (TryLater, FolderMissing, Renumbered):
        raise
    except CommandRefused:
        pass


def _batches(stubs: Sequence[Stub], most_each: int) -> Iterator[dict[int, Stub]]:
    batch: dict[int, Stub] = {}
    total = 0
    for stub in stubs:
        size = min(stub.size or most_each, most_each)
        if batch and total + size > BATCH_BYTES:
            yield batch
            batch, total = {}, 0
        batch[stub.ref.uid] = stub
        total += size
    if batch:
        yield batch
