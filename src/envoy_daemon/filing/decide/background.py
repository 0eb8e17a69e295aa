"""Add to a screened brief who the user is, and what tells two like folders apart."""

from dataclasses import replace

from envoy_daemon.core.values import INBOX, Brief, Evidence
from envoy_daemon.privacy.screen import Screen
from envoy_daemon.store import Store


def with_background(brief: Brief, addresses: list[str], store: Store, screen: Screen) -> Brief:
    # Precedent weighs the thread, so its folder is among the candidates.
    likely = [name for it in brief.evidence for name in (it.folder, *it.series) if name != INBOX]
    related = store.sightings.captions(store.sightings.in_conversation(brief.mail, likely))
    return replace(
        brief,
        conversation=tuple(
            sorted({it.ref.folder for it in related.values() if not screen.withholds(it)})
        ),
        owner=brief.owner or tuple(addresses),
        thrown_away=tuple(store.mails.thrown_away(brief.mail)),
        evidence=tuple(_with_use(it, store) for it in brief.evidence),
    )


def _with_use(evidence: Evidence, store: Store) -> Evidence:
    folder = store.folders.known().get(evidence.folder)
    status = folder.last_status if folder else None
    return replace(
        evidence,
        total=status.total if status else None,
        last_used=store.sightings.last_arrival(evidence.folder),
    )
