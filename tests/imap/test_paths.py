"""However a server writes a name, it is shown decoded and sent back as it was written."""

import pytest

from envoy_daemon.imap import paths
from envoy_daemon.imap.responses import Framer
from tests.support import quirks


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (b"Da\tOggetto\t", b"Da\tOggetto\t"),
        (b"Two   spaces", b"Two   spaces"),
        (b"Padded  ", b"Padded"),
        (b"News (old) [2]", b"News (old) [2]"),
        (b"(a", b"(a"),
        (b'5" disks', b'5" disks'),
        (b'"a"b"', b'a"b'),
        (b'"a\\b \\"c\\" \\\\"', b'a\\b "c" \\'),
        (b'" a (b) "', b" a (b) "),
        (b"{4}\r\na\t(b", b"a\t(b"),
        (b"NIL", b"NIL"),
        (b"inbox", b"INBOX"),
    ],
)
def test_list_and_status_give_the_same_path(written, path):
    plain, extended, status = Framer().feed(
        b'* LIST () "/" %b\r\n* LIST (\\Marked) "/" %b ("CHILDINFO" ("SUBSCRIBED"))\r\n'
        b"* STATUS %b (UIDNEXT 4) \r\n" % (written, written, written)
    )
    assert paths.listed(plain) == paths.listed(extended) == (b"/", path)
    assert paths.counted(status) == (path, [b"UIDNEXT", b"4"])


@pytest.mark.parametrize(
    ("written", "separator"), [(b'"\\\\"', b"\\"), (b'"\\"', b"\\"), (b"NIL", b""), (b".", b".")]
)
def test_a_separator_is_read_however_it_is_written(written, separator):
    [response] = Framer().feed(b'* LIST () %b "a b"\r\n' % written)
    assert paths.listed(response) == (separator, b"a b")


@pytest.mark.parametrize(
    ("path", "name"),
    [
        (b"R&D-Team &- B&APw-ro", "R&D-Team & Büro"),
        (b"&AOQ-&APY-", "äö"),
        (b"&BBQEPgQ8ACYEQQQwBDQ-", "Дом&сад"),  # as Yandex writes it
        (b"&2AA- &Jjo", "&2AA- &Jjo"),
        (b"a&AC8-b", "a&AC8-b"),  # an encoded "/" must not make a level
        ("Büro".encode(), "Büro"),
        ("Büro".encode("latin-1"), "Büro"),
    ],
)
def test_all_that_can_be_decoded_is(path, name):
    assert paths.decode(path) == name


@pytest.mark.variant("dovecot")
def test_oddly_written_folders_are_counted_shown_and_filed_into(user, envoy, model, relay):
    shown = {
        b"Da\tOggetto\t": "Da Oggetto",
        b"Old   (2) [x]": "Old   (2) [x]",
        b'"B\xfcro"': "Büro",
        b"{6}\r\nK\xc3\xa4ufe": "Käufe",
        b'"R&D &AOQ-"': "R&D ä",
        b'"&BBQEPgQ8ACYEQQQwBDQ-"': "Дом&сад",
    }
    folders = [f"odd{number}" for number in range(len(shown))]
    for folder, written in zip(folders, shown, strict=True):
        user.receives(folder=folder, seen=True)
        quirks.writes_name(relay, folder.encode(), written)
    envoy.through(relay)
    mails = [user.receives(f"To {number}") for number in range(len(shown))]
    model.says(lambda request: list(shown.values())[int(request.subject[-1])])
    envoy.run_once()
    assert [user.folder_of(mail) for mail in mails] == folders
    listed = envoy.command("folders").out
    assert all(name in listed for name in shown.values())
    assert envoy.command("undo", "--since", "1h", "--yes").code == 0
    assert user.count("INBOX") == len(mails)
