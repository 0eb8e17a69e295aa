"""One profile for each provider: Dovecot behind a relay that plays what is reported of it.

They follow vendors' notes and other programs' bug reports. None was compared with a live server.

Labels are imitated in `labels.py`.

    PROVIDERS["Yahoo"].imitate(relay, user)
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tests.support import quirks

ALL_MAIL = "[Gmail]/Alle Nachrichten"
IN_VIEW = 8  # Yahoo's 10,000


@dataclass(frozen=True)
class Provider:
    capabilities: str  # beside IMAP4rev1
    habits: tuple[Callable, ...] = ()  # each is called with the relay
    folders: tuple[str, ...] = ()  # its own, which take no filing
    prefix: str = ""  # of the user's folders

    def imitate(self, relay, user):
        user.creates(*self.folders)
        quirks.offers(relay, self.capabilities)
        for habit in self.habits:
            habit(relay)


PROVIDERS = {
    "Exchange": Provider(
        "SASL-IR UIDPLUS MOVE ID UNSELECT CHILDREN IDLE NAMESPACE LITERAL+",
        (
            partial(quirks.greets_with, words=b"The Microsoft Exchange IMAP4 service is ready."),
            partial(quirks.writes_name, name=b"Tabs", written=b"Calendar/Da\tOggetto\t"),
            quirks.estimates_sizes,
            quirks.searches_only_ascii,
            quirks.pads_status,
        ),
        ("Calendar", "Contacts", "Tasks", "Journal", "Sync Issues/Conflicts", "Tabs"),
    ),
    "Gmail": Provider(
        "UNSELECT IDLE NAMESPACE ID CHILDREN UIDPLUS MOVE CONDSTORE ESEARCH LIST-EXTENDED "
        "LIST-STATUS SPECIAL-USE X-GM-EXT-1",
        (
            partial(quirks.flags_folder, name=ALL_MAIL, flag="\\All"),
            partial(quirks.flags_folder, name="[Gmail]/Wichtig", flag="\\Important"),
        ),
        (ALL_MAIL, "[Gmail]/Wichtig"),
    ),
    "iCloud": Provider(
        "CONDSTORE ESEARCH ID IDLE LIST-STATUS NAMESPACE UIDPLUS UNSELECT",
        (
            quirks.names_capabilities_only_when_asked,
            quirks.esearch_counts_only,
            quirks.finds_nothing_without_a_range,
        ),
        ("Deleted Messages", "Sent Messages"),
    ),
    "Yahoo": Provider(
        "ID MOVE NAMESPACE UIDPLUS UNSELECT IDLE LIST-EXTENDED LIST-STATUS MESSAGELIMIT=4",
        (
            quirks.reverses_copyuid,
            partial(quirks.shows_only_newest, count=IN_VIEW),
            partial(quirks.cuts_searches, limit=4),
        ),
        ("Bulk", "Draft"),
    ),
    "Domino": Provider("NAMESPACE UIDPLUS IDLE", (quirks.garbles_dates,)),
    "189.cn": Provider(
        "NAMESPACE ID UIDPLUS",
        (
            partial(quirks.refuses, pattern=rb"^NAMESPACE", status=b"BAD Request not ending"),
            partial(quirks.refuses_status_of_the_open_folder, status=b"BAD Folder is selected"),
        ),
    ),
    "QQ": Provider(
        "ID IDLE MOVE NAMESPACE UIDPLUS CHILDREN",
        (partial(quirks.ignores_in_search, criterion=rb"(?:SUBJECT|FROM) " + quirks.TEXT),),
    ),
    "NetEase": Provider("ID UIDPLUS SPECIAL-USE", (quirks.opens_nothing_before_id,)),
    "Proton Bridge": Provider(
        "ID IDLE MOVE UIDPLUS UNSELECT",
        (quirks.refuses_a_second_subscription,),
        ("Labels/Red", "Folders/Spam", "All Mail"),
        prefix="Folders/",
    ),
}
