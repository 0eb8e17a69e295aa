"""Properties of the parsers, on the same examples in every run."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from imapclient.datetime_util import datetime_to_INTERNALDATE

from envoy_daemon.core.batches import chunks
from envoy_daemon.core.values import Role
from envoy_daemon.imap import reading, syntax
from envoy_daemon.imap.names import Names
from envoy_daemon.imap.paths import Entry, Namespaces, entries_in
from envoy_daemon.imap.responses import Framer, TooLong
from envoy_daemon.imap.structure import Outline, Unusable

seeded = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=12).map(b"".join)


awkward = made_of(*b'( ) " \\ {3} NIL BODY[ ] * a 1 \xff'.split(), b" ", b"\r\n", b"\n")
values = st.recursive(st.none() | awkward | st.binary(), lambda it: st.lists(it, max_size=5))
paths = made_of(*b"a B . / & - &APw- &2AA- INBOX \xc3\xbc \xff (2)".split(), b" ").filter(
    lambda it: it.upper() != b"INBOX"
)
layouts = st.sampled_from([(b"", b"/"), (b"", b"."), (b"INBOX.", b".")])


def written(value):
    if value is None:
        return b"NIL"
    if isinstance(value, list):
        return b"(%b)" % b" ".join(map(written, value))
    argument = syntax.text(value)
    return argument.encode() if isinstance(argument, str) else b"{%d}\r\n%b" % (len(value), value)


def names_of(paths, prefix=b"", separator=b"/"):
    entries = [Entry(path, separator) for path in (b"INBOX", *paths)]
    return Names(entries, Namespaces((prefix,)))


@seeded
@given(st.lists(values, max_size=4), st.integers(1, 40))
def test_values_survive_however_the_stream_is_cut(sent, size):
    stream = b"".join(b"* 1 FETCH %b\r\n" % written(value) for value in sent)
    framer = Framer()
    responses = [it for piece in chunks(stream, size) for it in framer.feed(bytes(piece))]
    assert [it.values() for it in responses] == [[value] for value in sent]


@seeded
@given(awkward | st.binary())
def test_no_line_spoils_the_next(garbage):
    stream = b"* 1 FETCH %b\r\n\r\n\r\n\r\n* 7 EXISTS\r\n" % garbage
    with suppress(TooLong):
        *others, last = Framer().feed(stream)
        assert all(isinstance(it.values(), list) for it in others)
        assert (last.number, last.kind) == (7, "EXISTS")


def test_words_for_people_announce_no_literal():
    responses = Framer().feed(b"* OK You have mail {5}\r\n* 7 EXISTS\r\n")
    assert [it.kind for it in responses] == ["OK", "EXISTS"]


@pytest.mark.parametrize("before", [b"BODY[1]<0", b"~", b'"unclosed ', b'"a\\'])
def test_a_literal_keeps_its_place_whatever_stands_before_it(before):
    [response] = Framer().feed(b"* 1 FETCH (%b{3}\r\none X {3}\r\ntwo)\r\n" % before)
    assert response.values()[0][-3:] == [b"one", b"X", b"two"]


def test_an_unclosed_code_that_would_take_hours_to_backtrack_is_none():
    [response] = Framer().feed(b"* OK [%b\r\n" % (b"A" * 2_000_000))
    assert response.code == ("", [])


@seeded
@given(st.sets(st.integers(1, 40) | st.integers(1, 2**32 - 1), min_size=1))
def test_a_uid_set_holds_exactly_its_uids(uids):
    assert syntax.uids_in(syntax.uid_set(uids).encode()) == sorted(uids)


@seeded
@given(st.integers(0, 2**32), st.integers(-720, 840))
def test_arrival_is_read_in_any_zone(seconds, zone):
    moment = datetime.fromtimestamp(seconds, UTC).astimezone(timezone(timedelta(minutes=zone)))
    assert syntax.moment(datetime_to_INTERNALDATE(moment).encode()) == seconds


@seeded
@given(st.sets(paths, max_size=8), layouts, st.booleans())
def test_every_listed_folder_has_a_name_of_its_own_that_leads_back(listed, layout, prefixed):
    prefix, separator = layout
    listed = {prefix * prefixed + path for path in listed if path}
    names = names_of(listed, prefix, separator)
    found = [folder.name for folder in names.folders()]
    assert sorted(map(names.path, found)) == sorted({b"INBOX", *listed})
    assert "".join(found).encode()


@seeded
@given(st.text(min_size=1) | st.text("a&-/. ü", min_size=1), layouts)
def test_a_new_folder_is_listed_under_the_name_it_was_given(name, layout):
    names = names_of([], *layout)
    if names.problem(name) is None:
        assert name in [it.name for it in names_of([names.path(name)], *layout).folders()]


@pytest.mark.parametrize(
    "name", ["", "a//b", "/a", "a/", " a", "a*", "5%", "a.b", "a\r\nb", "../a", "\ud800", "x" * 300]
)
def test_a_name_that_the_server_cannot_have_is_explained(name):
    assert names_of([], b"INBOX.", b".").problem(name)


def test_list_is_read_in_all_its_spellings():
    stream = (
        b'* LIST () "." Inbox\r\n* LIST () "." {9}\r\nINBOX.a"b\r\n* LIST () "." INBOX.R&D\r\n'
        b'* LIST (\\Marked) "." "INBOX.x" ("CHILDINFO" ("SUBSCRIBED"))\r\n* LIST () "." news.a\r\n'
    )
    names = Names(entries_in(Framer().feed(stream)), Namespaces((b"INBOX.",), (b"user.", b"")))
    assert {it.name: it.role for it in names.folders()} == {
        "INBOX": Role.INBOX,
        **dict.fromkeys(['a"b', "R&D", "x"], Role.ORDINARY),
        "news/a": Role.SHARED,
    }


words = st.sampled_from(
    b"text plain html message rfc822 attachment name name* name*0 name*1* x'y'%ff 9 base64 "
    b"=?x?b?/w?= =?utf-16?b?2AA=?= \xff idna''a \0''a".split()
)
fields = words | st.none() | st.lists(words, max_size=6)
structures = st.recursive(
    st.lists(fields, min_size=7, max_size=12), lambda it: st.lists(it | words, max_size=10)
)


@seeded
@given(structures, st.integers(1, 100))
def test_any_structure_gives_a_bounded_mail_or_is_unusable(structure, limit):
    with suppress(Unusable):
        outline = Outline.of(structure)
        fetched = dict.fromkeys(outline.sections(limit), b"x")
        head = b"Subject: a\r\nMIME-Version: 1.0\r\nContent-Type: b/c\r\n\r\n"
        data, _ = outline.join(head, fetched, limit)
        assert data.startswith(b"Subject: a\r\n") and b"b/c" not in data
        assert all(name.encode() for name in outline.attachments)


@pytest.mark.parametrize(
    ("field", "message_id"),
    [(b"\r\n <a@b> (note)", "<a@b>"), (b" a@b", "<a@b>"), (b" <>", ""), (b"", "")],
)
def test_a_message_id_has_its_brackets_or_is_empty(field, message_id):
    assert reading.message_id_in(b"Message-Id:%b\r\nTo: <c@d>\r\n\r\n" % field) == message_id


def test_a_literal_straight_after_the_kind_is_kept():
    [response] = Framer().feed(b"* STATUS{3}\r\none (UIDNEXT 4)\r\n")
    assert (response.kind, response.values()[0]) == ("STATUS", b"one")
