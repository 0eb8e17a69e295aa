"""What the user's latest drags have taught, in plain words."""

from typing import NamedTuple

from envoy_daemon.core.values import INBOX, Precedent
from envoy_daemon.core.when import When, is_to_be_read_first, is_to_stay
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.store import Store
from envoy_daemon.store.corrections import Drag


class Learnt(NamedTuple):
    drag: Drag
    lesson: str


def learnt_since(
    since: float, most: int, when: When, store: Store, precedents: Precedents
) -> tuple[tuple[Learnt, ...], int]:
    """The latest lessons, and how many there are. Like drags of one sender's mail are one."""
    alike: dict[tuple[str, str, str], Drag] = {}
    for drag in store.corrections.drags_since(since):
        alike.setdefault((drag.sender, drag.folder, drag.instead_of), drag)
    drags = list(alike.values())[:most]
    # How far a drag reaches shows in what precedent now says of one more such mail.
    said = precedents.consult_sightings({drag.sighting: drag.arrived for drag in drags})
    lessons = (_lesson(drag, said.get(drag.sighting, Precedent()), when) for drag in drags)
    return tuple(map(Learnt, drags, lessons)), len(alike)


def _lesson(drag: Drag, precedent: Precedent, when: When) -> str:
    if drag.folder != INBOX:
        if drag.instead_of in precedent.ruled_out:
            return f"Such mail belongs in {drag.folder}, and no longer goes to {drag.instead_of}."
        return f"Such mail belongs in {drag.folder} rather than {drag.instead_of}."
    what = "Mail of this conversation" if precedent.put_back_in_conversation else "Such mail"
    if is_to_stay(precedent, when):
        return f"{what} now stays in INBOX."
    if is_to_be_read_first(precedent, when):
        return f"{what} now waits in INBOX until you have read it."
    return "This mail stays in INBOX. If you put back more like it, so will all such mail."
