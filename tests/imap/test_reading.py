"""Large, odd and undeliverable mail."""

import re
from base64 import b64encode
from contextlib import suppress
from email import message_from_bytes, policy
from email.message import EmailMessage

import pytest

from envoy_daemon.core.errors import CommandRefused, ConnectionLost, TryLater
from envoy_daemon.imap import reading
from tests.support import quirks
from tests.support.mailboxes import refs_in
from tests.support.user import compose

on_real_servers = pytest.mark.variant("dovecot", "cyrus", "courier")


def with_attachment(size=50_000, name="scan.pdf", text="The text."):
    mail = EmailMessage(policy.SMTP)
    mail["From"], mail["Subject"] = "ann@shop.example", "Scans"
    mail.set_content(text)
    mail.add_attachment(bytes(size), "application", "pdf", filename=name)
    return mail


async def read(mailbox, limit=10_000):
    return await mailbox.read(await refs_in(mailbox), limit=limit)


def parsed(raw):
    return message_from_bytes(raw.data, policy=policy.default)


@on_real_servers
async def test_an_attachment_is_never_downloaded(relay, relayed, user):
    user.receives(raw=with_attachment(3_000_000).as_bytes())
    relay.bytes_down = 0
    [raw] = await read(relayed, 256_000)
    assert parsed(raw).get_body().get_content().strip() == "The text."
    assert relay.bytes_down < 5000


@on_real_servers
@pytest.mark.parametrize(
    ("written", "name"),
    [
        (b'filename="a (1.pdf"', "a (1.pdf"),
        (b'filename="=?utf-8?b?w5xiZXI=?=.pdf"', "Über.pdf"),
        (b"filename*=iso-8859-1''%DCber.pdf", "Über.pdf"),
        (b"filename*0*=utf-8''%C3%9Cb; filename*1*=er.pdf", "Über.pdf"),
        (b"filename*=csgb2312''%B7%A2%C6%B1.pdf", "发票.pdf"),
        (b'filename="=?iso-2022-jp?b?GyRCLSEbKEI=?=.pdf"', "①.pdf"),
    ],
)
async def test_attachments_names_are_decoded(mailbox, user, written, name):
    user.receives(raw=with_attachment().as_bytes().replace(b'filename="scan.pdf"', written))
    assert [it.attachments for it in await read(mailbox)] == [(name,)]


@on_real_servers
async def test_a_forwarded_mail_keeps_its_headers_and_text(mailbox, user):
    mail = EmailMessage(policy.SMTP)
    mail["Subject"] = "Fwd"
    mail.set_content("See below.")
    mail.add_attachment(with_attachment())
    user.receives(raw=mail.as_bytes())
    [raw] = await read(mailbox)
    inner = parsed(raw).get_payload(1).get_content()
    assert (inner["subject"], inner.get_body().get_content().strip()) == ("Scans", "The text.")
    assert raw.attachments == ("scan.pdf",)


@on_real_servers
async def test_base64_is_cut_where_it_can_be_decoded(mailbox, user):
    head = b"MIME-Version: 1.0\r\nContent-Transfer-Encoding: base64\r\n\r\n"
    user.receives(raw=head + b64encode(b"Hello. " * 10_000))
    [raw] = await read(mailbox, 10_001)
    assert parsed(raw).get_content().startswith("Hello. " * 1000)


async def test_a_short_text_leaves_its_share_to_a_long_one(mailbox, user):
    mail = EmailMessage(policy.SMTP)
    mail.set_content("View in a browser.")
    mail.add_alternative("<p>Grüße</p>" * 10_000, subtype="html", cte="base64")
    user.receives(raw=mail.as_bytes())
    [raw] = await read(mailbox)
    assert parsed(raw).get_body(["plain"]).get_content().strip() == "View in a browser."
    assert parsed(raw).get_body(["html"]).get_content().startswith("<p>Grüße</p>" * 500)
    assert len(raw.data) < 11_000 and not raw.complete


@pytest.mark.variant("dovecot")
@pytest.mark.parametrize("limit", [0, 10_000])
async def test_endless_headers_do_not_hide_the_sender(mailbox, user, limit):
    user.receives(raw=b"X-Filler: some words\r\n" * 20_000 + compose())
    [raw] = await read(mailbox, limit)
    assert parsed(raw)["from"] == "ann@shop.example"
    assert len(raw.data) < 70_000


@pytest.mark.parametrize(
    "structure",
    [b"NIL", b'("text")', b'("text" "plain" NIL NIL NIL "7bit" 0 0)', b"(" * 5000 + b")" * 5000],
    ids=["none", "short", "empty", "deep"],
)
async def test_without_a_usable_structure_the_start_is_read(relay, relayed, user, structure):
    letter = user.receives(raw=with_attachment().as_bytes())
    relay.replace(rb"(?s)BODYSTRUCTURE .*", b"BODYSTRUCTURE " + structure + b")\r\n")
    [raw] = await read(relayed)
    assert letter.raw.startswith(raw.data) and raw.data.endswith(b"\r\n")
    assert 9000 < len(raw.data) <= 10_000 and not raw.complete


async def test_an_understated_size_does_not_lift_the_limit(relay, relayed, user):
    user.receives(raw=with_attachment().as_bytes())
    relay.replace(rb"RFC822.SIZE \d+", b"RFC822.SIZE 100")
    relay.bytes_down = 0
    [raw] = await read(relayed)
    assert len(raw.data) <= 10_000 and not raw.complete
    assert relay.bytes_down < 15_000


async def test_small_mail_comes_in_batches_of_bounded_size(relay, relayed, user, monkeypatch):
    letters = [user.receives() for _ in range(6)]
    monkeypatch.setattr(reading, "BATCH_BYTES", 3 * len(letters[0].raw))
    assert [it.data for it in await read(relayed)] == [it.raw for it in letters]
    assert sum(b"BODY.PEEK[]" in it.line for it in relay.commands) == 2


@pytest.mark.variant("dovecot")
@pytest.mark.parametrize("fault", ["NIL", "NO"])
async def test_a_body_that_is_not_delivered_fails_no_other(relay, relayed, user, fault):
    def refuse(command):
        if re.search(rb"FETCH 1\b.*PEEK\[\]", command.line):
            command.answer(b"NO Some messages could not be FETCHed (Failure)")

    user.receives("Damaged")
    sound = user.receives()
    if fault == "NO":
        relay.before("FETCH", refuse)
    else:
        relay.replace(rb"(?s)^(\* 1 FETCH.*BODY\[\]<0>) .*", rb"\1 NIL)\r\n")
    damaged, other = await read(relayed)
    assert (parsed(damaged)["subject"], damaged.complete) == ("Damaged", False)
    assert other.data == sound.raw


@pytest.mark.variant("dovecot")
async def test_a_mail_at_which_dovecot_hangs_up_stalls_no_other(server, mailbox):
    mails = [compose(str(n)) for n in range(3)]
    server.process.deliver(server.user, mails)
    refs = await refs_in(mailbox)
    sorted(server.maildir.glob("*/*.test,*"), key=lambda it: it.name)[1].chmod(0)
    found = []
    for _ in range(7):
        with suppress(ConnectionLost):
            found = await mailbox.read(refs, limit=10_000)
            break
        await mailbox.connect()
    assert [it.data for it in found] == [mails[0], b"", mails[2]]


async def test_a_server_that_cannot_cut_header_fields_gives_the_same_stub(relay, relayed, user):
    user.receives()
    refs = await refs_in(relayed)
    stubs = await relayed.stubs(refs)
    relay.before("FETCH", lambda it: b")]<0." in it.line and it.answer(b"BAD Syntax"))
    assert await relayed.stubs(refs) == stubs


async def test_a_stub_is_reused_only_while_the_server_says_the_same(relay, relayed, user):
    letter = user.receives(subject="Invoice")
    refs = await refs_in(relayed)
    [before] = await relayed.stubs(refs)
    assert (await read(relayed))[0].stub is before
    relay.replace(rb"Subject: Invoice", b"Subject: Receipt")
    [other] = await relayed.stubs(refs)
    assert other.fingerprint != before.fingerprint
    user.reads(letter)
    assert [stub.seen for stub in (other, *await relayed.stubs(refs))] == [False, True]


async def test_an_outage_is_not_taken_for_vanished_mail(relay, relayed, user):
    user.receives(), user.receives()
    relay.refuse("FETCH", b"NO [UNAVAILABLE] Server error - Please try again later")
    with pytest.raises(TryLater):
        await relayed.stubs(await refs_in(relayed))


async def test_an_outage_is_not_taken_for_mail_without_text(relay, relayed, user):
    user.receives(), user.receives()
    quirks.refuses(relay, rb".*BODY\.PEEK\[\]", b"NO [UNAVAILABLE] Try again later")
    with pytest.raises(TryLater):
        await relayed.read((await refs_in(relayed))[:1], limit=10_000)


@pytest.mark.parametrize("status", [b"BAD Unknown", b"OK Done"])
async def test_a_refusal_is_not_taken_for_vanished_mail(relay, relayed, user, status):
    user.receives()
    relay.refuse("FETCH", status)
    with pytest.raises(CommandRefused):
        await relayed.stubs(await refs_in(relayed))


@on_real_servers
async def test_mail_that_goes_while_it_is_read_is_left_out(relay, relayed, user):
    gone, kept = user.receives(), user.receives()
    refs = await refs_in(relayed)
    relay.before("FETCH", lambda _: user.deletes(gone), times=1)
    found = await relayed.read(refs, limit=10_000)
    assert found[-1].data == kept.raw
    assert all(it.complete for it in found)


async def test_news_of_other_mail_is_not_taken_for_the_answer(relay, relayed, user):
    letter = user.receives()
    news = b"* 7 FETCH (FLAGS (\\Seen))\r\n* 8 FETCH (UID 9999 FLAGS (\\Seen))\r\n"
    news += b"* 1 FETCH (UID %d FLAGS ())\r\n" % (await refs_in(relayed))[0].uid
    relay.after("FETCH", lambda _: relay.inject(news))
    assert [(it.data, it.stub.seen) for it in await read(relayed)] == [(letter.raw, False)]


@pytest.mark.variant("dovecot")
async def test_real_mail_keeps_its_fingerprint(server, mailbox, test_data):
    files = sorted(test_data("real-mail").rglob("*.eml"))
    server.process.deliver(server.user, [it.read_bytes() for it in files])
    refs = await refs_in(mailbox)
    prints = [stub.fingerprint for stub in await mailbox.stubs(refs)]
    assert len(prints) == len(files) > 200
    await mailbox.create("Bills")
    refs = list((await mailbox.move(refs, "Bills")).values())
    for limit in (0, 500, 256_000):
        mails = await mailbox.read(refs, limit=limit)
        assert [it.stub.fingerprint for it in mails] == prints
        assert all(it.data for it in mails)
