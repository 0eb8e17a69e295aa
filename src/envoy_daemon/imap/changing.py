"""The commands that change mail. Each names its UIDs, so other mail is never touched."""

from collections.abc import Sequence
from contextlib import suppress

from envoy_daemon.core import text
from envoy_daemon.core.errors import FolderMissing, Throttled
from envoy_daemon.core.values import Ref
from envoy_daemon.imap import syntax
from envoy_daemon.imap.listing import still_there
from envoy_daemon.imap.responses import CommandReply, number
from envoy_daemon.imap.session import Session, Visit


async def transfer(visit: Visit, uids: Sequence[int], verb: str, target: str) -> dict[Ref, Ref]:
    """MOVE or COPY. The result holds the new places that the server named."""
    session = visit.session
    doing = f'{verb.lower()} mail from {visit.label} to "{text.line(target)}"'
    *place, described = session.just_described
    visit.has_looked = place == [visit.folder, visit.uidvalidity] and described.issuperset(uids)
    places: dict[int, Ref] = {}
    for chunk in visit.chunks(uids):
        while chunk:
            async with visit.turn() as connection:
                path = syntax.text(session.names.path(target))
                reply = await connection.attempt(f"UID {verb}", syntax.uid_set(chunk), path)
                # A MOVE that has moved something reports that it left (RFC 6851, 3.3).
                if verb == "COPY" or reply.of_kind("EXPUNGE"):
                    places |= _places_in(reply, chunk, target)
                if reply.ok:
                    break
                error = await session.explain(reply, doing, target)
            if isinstance(error, FolderMissing | Throttled):
                raise error
            # Cyrus refuses if all the mails have gone, and Dovecot may if one has. A refused COPY
            # has copied nothing (RFC 9051, 6.4.7).
            left = sorted(await still_there(visit, chunk))
            if left and not (reply.codes("EXPUNGEISSUED") and len(left) < len(chunk)):
                raise error
            chunk = [uid for uid in left if uid not in places]
    return {visit.ref(uid): place for uid, place in places.items()}


async def set_flag(visit: Visit, uids: Sequence[int], flag: str, *, on: bool = True) -> None:
    for chunk in visit.chunks(uids):
        async with visit.turn() as connection:
            reply = await connection.attempt(
                "UID STORE", syntax.uid_set(chunk), f"{'+' if on else '-'}FLAGS.SILENT ({flag})"
            )
        if reply.ok:
            continue
        # A server may refuse because some of the mails have gone (RFC 2180, 4.2).
        left = await still_there(visit, chunk)
        if len(left) == len(chunk):
            raise connection.refusal(reply, f"flag mail in {visit.label}")
        await set_flag(visit, sorted(left), flag, on=on)


async def remove(visit: Visit, uids: Sequence[int]) -> None:
    for chunk in visit.chunks(uids):
        await set_flag(visit, chunk, "\\Deleted")
        # Plain EXPUNGE would also purge what other clients have flagged.
        if "UIDPLUS" in visit.session.connection.capabilities:
            async with visit.turn() as connection:
                reply = await connection.attempt("UID EXPUNGE", syntax.uid_set(chunk))
            # A server that does not know the command has just been found to lack UIDPLUS.
            if not reply.ok and "UIDPLUS" in connection.capabilities:
                raise connection.refusal(reply, f"remove mail from {visit.label}")


async def append(session: Session, folder: str, data: bytes) -> None:
    # Cyrus refuses bare line feeds.
    data = b"".join(line + b"\r\n" for line in data.splitlines())
    async with session.turn() as connection:
        reply = await connection.attempt("APPEND", syntax.text(session.names.path(folder)), data)
        if not reply.ok:
            raise await session.explain(reply, f'add a mail to "{text.line(folder)}"', folder)


def _places_in(reply: CommandReply, asked: Sequence[int], target: str) -> dict[int, Ref]:
    """COPYUID (RFC 4315). A garbled one confirms nothing."""
    places: dict[int, Ref] = {}
    for code in reply.codes("COPYUID"):
        with suppress(ValueError):
            uidvalidity, old, new = code
            paired = zip(syntax.uids_in(old), syntax.uids_in(new), strict=True)
            places |= {uid: Ref(target, number(uidvalidity), copy) for uid, copy in paired}
    return {uid: places[uid] for uid in asked if uid in places}
