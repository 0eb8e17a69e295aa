"""Sort mails into conversations by their references (RFC 5322, 3.6.4).

Each mail has at most one parent, so a mail that names many conversations joins only one.
"""

from collections.abc import Iterable

from envoy_daemon.store.sightings import Caption


def conversations(mails: Iterable[Caption]) -> list[list[Caption]]:
    """Each with its oldest mail first. Within one second, a reply comes after what it answers."""
    threaded = sorted((it for it in mails if it.thread), key=lambda it: it.arrived)
    # If two mails have the same Message-ID, the replies belong to the earlier one.
    by_id = {it.thread[0]: it for it in reversed(threaded)}

    def parent_of(mail: Caption) -> Caption | None:
        known = (by_id.get(key) for key in reversed(mail.thread))
        return next((it for it in known if it and it is not mail), None)

    parents = {it.ref: parent_of(it) for it in threaded}
    found: dict[str, list[tuple[float, int, Caption]]] = {}
    for mail in threaded:
        top, line = mail, {mail.ref}
        while (parent := parents[top.ref]) and parent.ref not in line:
            top = parent
            line.add(top.ref)
        # The start may lie elsewhere, as in Sent.
        start = top.thread[:2][-1]
        found.setdefault(start, []).append((mail.arrived, len(line), mail))
    return [[it[2] for it in sorted(group, key=lambda it: it[:2])] for group in found.values()]
