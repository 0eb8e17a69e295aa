import base64
import dataclasses
import subprocess
import sys
import unicodedata
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envoy_daemon.core.values import RawMail, Ref, Stub
from envoy_daemon.message import decode_header, limits, parse, parts

STUB = Stub(Ref("INBOX", 1, 1), "print", "", 0.0, 0)
PLAIN = "Content-Type: text/plain; charset=utf-8\n\n"
HTML = "Content-Type: text/html; charset=utf-8\n\n"


def read(source, **extra):
    data = source if isinstance(source, bytes) else source.replace("\n", "\r\n").encode()
    return parse(RawMail(STUB, data, **extra))


def multipart(kind, *children):
    body = "".join(f"--{kind}\n{child}\n" for child in children)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{body}--{kind}--\n"


@pytest.fixture(params=["quick", "lenient"])
def either_parser(request, monkeypatch):
    class Panic(BaseException):
        pass

    def panic(*_, **__):
        raise Panic

    if request.param == "lenient":
        monkeypatch.setattr(parts, "parse_email_tree", panic)


def test_a_plain_mail_is_decoded(either_parser):
    mail = read(
        "From: =?utf-8?q?J=C3=B6rg?= <Joerg@Shop.example>\n"
        'To: "Lee, Ann" <ann@home.example>, bob@home.example\n'
        "CC: cy@home.example\n"
        "Subject: =?utf-8?q?Caf=C3?=\n =?utf-8?b?qQ?= bill\n"
        "Date: Fri, 25 Dec 2026 09:30:00 +0100\n"
        "List-Id: Shop news <News.shop.example>\n"
        "References: <1@shop.example>\n <2@shop.example>\n"
        "In-Reply-To: <2@shop.example>\n"
        "\nHello,\n\n\n\nyou owe   12 €.\n"
    )
    assert (mail.sender, mail.sender_name) == ("joerg@shop.example", "Jörg")
    assert mail.to == ("ann@home.example", "bob@home.example")
    assert (mail.cc, mail.others) == (("cy@home.example",), ())
    assert (mail.subject, mail.date) == ("Café bill", "Fri, 25 Dec 2026 09:30:00 +0100")
    assert mail.list_id == "news.shop.example"
    assert mail.references == ("<1@shop.example>", "<2@shop.example>")
    assert (mail.text, mail.complete) == ("Hello,\n\nyou owe 12 €.", True)


JIS = b"\x1b$B-!@A5a=q-j;3ED\x1b(B"
CHARSETS = [
    ("iso-2022-jp", JIS, "①請求書㈱山田"),
    *(
        (label, words.encode(codec), words)
        for label, codec, words in [
            ("iso-8859-1", "cp1252", "“Frösche” 5 €"),
            ("koi8-r", "koi8-r", "Счёт"),
            ("gb2312", "gbk", "發票"),
            ("csgb2312", "gbk", "发票"),
            ("x-sjis", "cp932", "請求書①"),
            ("ks_c_5601-1987", "cp949", "똠방각하"),
            ("cp932", "cp932", "請求書①"),
            ("cp936", "gbk", "发票"),
            ("cp949", "cp949", "똠방각하"),
            ("latin-1", "cp1252", "“Frösche” 5 €"),
            ("windows-874", "cp874", "ใบแจ้งหนี้"),
        ]
    ),
]


def word(label, data):
    return f"=?{label}?b?{base64.b64encode(data).decode()}?="


@pytest.mark.parametrize(("label", "data", "words"), CHARSETS)
def test_legacy_charsets_hold_for_the_text(either_parser, label, data, words):
    source = b"Content-Type: text/plain; charset=%b\r\n\r\n%b"
    assert read(source % (label.encode(), data)).text == words


@pytest.mark.parametrize(
    ("codec", "words"),
    [
        ("utf-8", "“Frösche” 5 €"),
        ("cp1252", "“Frösche” 5 €"),
        ("cp1252", "£5 off"),
        ("koi8-r", "Счёт"),
        ("gbk", "您的发票已开具"),
        ("cp932", "請求書①"),
        ("cp949", "똠방각하"),
        ("cp874", "ใบแจ้งหนี้"),
    ],
)
@pytest.mark.parametrize("label", ["", "; charset=US-ASCII"])
def test_text_and_raw_headers_need_no_label(either_parser, label, codec, words):
    mail = read(f"Subject: {words}\r\nContent-Type: text/plain{label}\r\n\r\n{words}".encode(codec))
    assert (mail.subject, mail.text) == (words, words)


def test_a_raw_header_may_be_in_iso_2022_jp():
    mail = read(b"From: %b <a@x.example>\r\nSubject: %b ~\\\r\n\r\nHi" % (JIS, JIS))
    assert (mail.sender_name, mail.subject) == ("①請求書㈱山田", "①請求書㈱山田 ~\\")
    assert mail.addresses == ("a@x.example",)


@pytest.mark.parametrize("name", [b"\x1b$B0e;U", b"\x1b$B0e;", b"\x1b$B0e;U\x1b(J"])
def test_a_name_in_iso_2022_jp_that_is_cut_off_hides_no_address(name):
    mail = read(
        b"From: %b <d~r@clinic.example>\r\nTo: %b <a@x.example>,\r\n b@x.example\r\n\r\nHi"
        % (name, name)
    )
    assert (mail.sender, mail.to) == ("d~r@clinic.example", ("a@x.example", "b@x.example"))


def test_a_last_letter_is_told_from_utf_8_that_was_cut_off():
    assert decode_header(b"Caf\xe9") == "Café"
    assert read("\r\nBüro €".encode()[:-1], complete=False).text == "Büro \ufffd"


def test_html_may_name_its_own_charset():
    source = "Content-Type: text/html\r\n\r\n<meta charset=iso-8859-2>Płatność"
    assert read(source.encode("iso-8859-2")).text == "Płatność"


@pytest.mark.parametrize(("label", "data", "words"), CHARSETS)
def test_legacy_charsets_hold_for_encoded_words_and_file_names(either_parser, label, data, words):
    mail = read(
        f"From: {word(label, data)} <a@x.example>\n"
        f"Subject: {word(label, data)}\n {word(label, data)}\n"
        f"Content-Disposition: attachment; filename*={label}''{quote(data)}\n\n"
    )
    assert (mail.sender_name, mail.subject, mail.attachments) == (words, words * 2, (words,))


@pytest.mark.parametrize("label", ["unknown-8bit", "zlib", "punycode", 'a";b'])
def test_an_unknown_charset_counts_as_none(either_parser, label):
    subject = word(label, b"Fr\xf6sche")
    source = f"Subject: {subject}\r\nContent-Type: text/plain; charset={label}\r\n\r\nFrösche"
    mail = read(source.encode("latin-1"))
    assert (mail.subject, mail.text) == ("Frösche", "Frösche")


@pytest.mark.parametrize("label", ["utf-16", "utf-7", "iso-2022-kr", "iso-2022-jp", "utf-8"])
def test_an_address_survives_whatever_charset_the_text_claims(label):
    source = f"From: Jörg <j+x@x.example>\r\nContent-Type: text/plain; charset={label}\r\n\r\nHi"
    assert read(source.encode("latin-1")).sender == "j+x@x.example"


def test_a_header_in_utf_8_is_not_read_by_the_charset_of_the_text():
    assert read("Subject: Büro\nContent-Type: text/plain; charset=koi8-r\n\nHi").subject == "Büro"


def test_an_encoded_word_keeps_letters_that_the_sender_left_bare():
    assert decode_header(b"=?iso-8859-1?q?Fr\xf6sche_=E9?=") == "Frösche é"


def test_quoted_printable_keeps_bytes_that_the_sender_left_bare():
    assert read("Content-Transfer-Encoding: quoted-printable\n\nBüro =C3=A9").text == "Büro é"


def test_base64_that_is_cut_off_gives_its_start():
    encoded = base64.b64encode(b"Your parcel comes today").decode()[:17]
    mail = read(f"Content-Transfer-Encoding: base64\n\n{encoded}", complete=False)
    assert (mail.text, mail.complete) == ("Your parcel", False)


@pytest.mark.parametrize(
    ("header", "sender", "name"),
    [
        ('"boss@work.example" <eve@evil.example>', "eve@evil.example", "boss@work.example"),
        ("boss@work.example <eve@evil.example>", "eve@evil.example", "boss@work.example"),
        ('"<boss@work.example>" <eve@evil.example>', "eve@evil.example", "<boss@work.example>"),
        ("=?utf-8?q?=3Cb@w.example=3E?= <eve@evil.example>", "eve@evil.example", "<b@w.example>"),
        ('"boss@work.example"@evil.example', "boss_work.example@evil.example", ""),
        ("ann@home.example (Ann Lee)", "ann@home.example", "Ann Lee"),
        ("Lee, Ann <ann@home.example", "ann@home.example", "Lee, Ann"),
        ("=?utf-8?q?Ann_=3Cann@home.example=3E?=", "ann@home.example", ""),
        ("root (Cron Daemon)", "root", "Cron Daemon"),
        ("Ann Lee", "", "Ann Lee"),
    ],
)
def test_the_sender_is_the_address_and_not_what_the_name_claims(header, sender, name):
    mail = read(f"From: {header}\n\nHi")
    assert (mail.sender, mail.sender_name) == (sender, name)


@pytest.mark.parametrize(
    "headers",
    [
        "From: a@x.example, DOC@clinic.example",
        "From: a@x.example\nFrom: doc@clinic.example",
        'From: "doc@clinic.example via List" <list@x.example>',
        'To: "unclosed <a@x.example>, doc@clinic.example',
        "To: team: a@x.example, doc@clinic.example;",
        "To: a@x.example; doc@clinic.example",
        "To: 'doc@clinic.example'",
        'To: "doc"@clinic.example',
        "To : doc(the doctor) @ clinic.example",
        "Subject: x\nnot a header\nCc: doc@clinic.example",
        " folded from nowhere\nCc: doc@clinic.example",
        "To: " + "".join(f"p{n}@x.example,\n " for n in range(20_000)) + "doc@clinic.example",
        *(
            f"{name}: <doc@clinic.example>"
            for name in ("Sender", "Reply-To", "Bcc", "Delivered-To", "Resent-From", "Resent-Cc")
        ),
    ],
    ids=lambda headers: headers[:40],
)
def test_no_address_escapes_the_privacy_rules(headers):
    assert "doc@clinic.example" in read(f"{headers}\n\nHi").addresses


def test_the_text_cannot_pose_as_a_header():
    assert read("Subject: Hi\n\nFrom: boss@work.example\n").sender == ""


@pytest.mark.parametrize(
    ("header", "automatic"),
    [
        ("Auto-Submitted: auto-replied", True),
        ("Auto-Submitted: No (a person)", False),
        ("Precedence: Bulk", True),
        ("List-Id: <a.example>", True),
        ("Return-Path: <>", True),
        ("Return-Path: <ann@home.example>", False),
        ("From: MAILER-DAEMON", True),
        ("From: ann@home.example", False),
    ],
)
def test_mail_from_programs_is_told_from_mail_from_people(header, automatic):
    assert read(f"{header}\n\nHi").automatic is automatic


@pytest.mark.parametrize(
    ("header", "high"),
    [
        ("Importance: High", True),
        ("X-Priority: 1 (Highest)", True),
        ("X-Priority: 2", True),
        ("X-Priority: high", True),
        ("PRIORITY: Urgent", True),
        ("Importance: normal", False),
        ("X-Priority: 3 (Normal)", False),
        ("X-Priority: 10", False),
        ("Priority: non-urgent", False),
        ("Subject: urgent", False),
    ],
)
def test_the_sender_can_mark_a_mail_as_urgent(header, high):
    assert read(f"{header}\n\nHi").high_priority is high


@pytest.mark.parametrize(
    ("header", "unsubscribe"),
    [
        ("<mailto:u@x.test>,\n\t<https://x.test/U>", "<mailto:u@x.test>, <https://x.test/U>"),
        ("=?us-ascii?Q?=3Chttps=3A=2F=2Fx=2Etest=2F=0A=3E?=", "<https://x.test/ >"),
        ("u" * 5000, "u" * limits.FIELD),
    ],
    ids=["folded", "encoded", "long"],
)
def test_the_way_to_unsubscribe_is_one_bounded_line(header, unsubscribe):
    assert read(f"List-Unsubscribe: {header}\n\nHi").unsubscribe == unsubscribe


def test_html_becomes_the_text_that_a_reader_sees(either_parser):
    mail = read(
        f"{HTML}<html><head><title>t</title><style>{'.a { color: red }' * 3000}</style></head>"
        f"<body><div style='DISPLAY: none'>Preview</div>{'&zwnj;&nbsp;&#847;' * 99}<!-- x -->"
        "<script>go()</script><h1>Your\n<b>par</b>cel</h1><table><tr><td>Due<td>today &amp; here"
        "</table><pre>one\ntwo</pre><a href='https://t.example/1'>Track</a> می\u200cخواهم"
    )
    assert mail.text == "Your parcel\nDue today & here\none\ntwo\nTrack می\u200cخواهم"


@pytest.mark.parametrize("end", ["<style>.a { color: re", "<a href='https://t.exa", "<!-- [if"])
def test_html_that_is_cut_off_leaks_no_markup(end):
    assert read(f"{HTML}<p>Shipped</p>{end}").text == "Shipped"


def test_a_mail_of_pictures_gives_their_captions():
    assert read(f"{HTML}<img alt='Winter sale' src=a.png>").text == "Winter sale"


@pytest.mark.parametrize("stub", ["", " \n", "View this in a browser.", "td { color: red }" * 50])
def test_the_html_is_read_when_the_plain_part_is_a_stub(either_parser, stub):
    words = "Your parcel from the shop arrives today. " * 4
    assert read(multipart("alternative", PLAIN + stub, HTML + words)).text == words.strip()


def test_a_real_plain_part_is_read_once(either_parser):
    assert read(multipart("alternative", f"{PLAIN}*Hi*", f"{HTML}<b>Hi</b>")).text == "*Hi*"


def test_tracking_links_shrink_to_their_host():
    mail = read(f"\nSee https://t.example/c?u={'x' * 300} or https://shop.example/orders")
    assert mail.text == "See https://t.example/… or https://shop.example/orders"


def test_attachments_are_named_and_not_read(either_parser):
    source = multipart(
        "mixed",
        f"{PLAIN}See these",
        "Content-Disposition: attachment; filename*=utf-8''B%C3%BCro.txt\n\nledger",
        'Content-Type: image/png; name="=?utf-8?q?caf=C3=A9.png?="\n\npixels',
    )
    mail = read(source, attachments=("big\n.iso", "Büro.txt"))
    assert (mail.text, mail.attachments) == ("See these", ("Büro.txt", "café.png", "big .iso"))


def test_a_forwarded_mail_is_read_with_its_sender_and_subject(either_parser):
    subject = word("cp932", "請求書".encode("cp932"))
    inner = f"Content-Type: message/rfc822\n\nFrom: a@shop.example\nSubject: {subject}\n\nPay 12"
    assert read(multipart("mixed", f"{PLAIN}FYI", inner)).text == (
        "FYI\n\n[Forwarded mail]\nFrom: a@shop.example\nSubject: 請求書\n\nPay 12"
    )


def test_a_signature_is_neither_text_nor_attachment(either_parser):
    signature = "Content-Type: application/pgp-signature; name=signature.asc\n\niQEz"
    mail = read(multipart("signed", f"{PLAIN}Agreed", signature))
    assert (mail.text, mail.attachments) == ("Agreed", ())


@pytest.mark.parametrize(
    "source",
    [
        multipart("encrypted", "Content-Type: application/pgp-encrypted\n\nVersion: 1", "\nhQEM"),
        "Content-Type: application/pkcs7-mime; smime-type=enveloped-data\n\nMIAG",
        "\n-----BEGIN PGP MESSAGE-----\n\nhQEM\n",
    ],
)
def test_encrypted_mail_says_so(either_parser, source):
    assert read(source).text == "[This mail is encrypted.]"


def test_text_survives_a_boundary_that_never_comes():
    assert read("Content-Type: multipart/mixed; boundary=x\n\nStill here").text == "Still here"


@pytest.mark.parametrize("boundary", ["boundary*=b; boundary*0=c", "boundary*=undefined''b"])
def test_text_survives_a_boundary_that_cannot_be_read(either_parser, boundary):
    source = f"Content-Type: multipart/mixed; {boundary}\n\n--b\n\nStill here\n--b--"
    assert "Still here" in read(source).text


def nested(depth):
    levels = (f"Content-Type: multipart/mixed; boundary={n}x\n\n--{n}x\n" for n in range(depth))
    return "".join(levels) + "\nDeep"


def test_nesting_is_read_up_to_the_limit(either_parser):
    assert read(nested(limits.DEPTH)).text == "Deep"


@pytest.mark.parametrize(
    "body",
    [
        nested(limits.DEPTH + 1),
        nested(5000),
        multipart("mixed", *[f"{PLAIN}x"] * (limits.PARTS + 1)),
        "\n" + "x" * (limits.TEXT + 1),
        HTML + "<div>" * (limits.HTML_TAGS + 1),
    ],
    ids=["depth", "great depth", "parts", "text", "tags"],
)
def test_past_a_limit_the_headers_still_count(either_parser, body):
    mail = read(f"Subject: {'s' * 5000}\nFrom: a@x.example\n{body}")
    assert (mail.sender, mail.subject) == ("a@x.example", "s" * limits.FIELD)
    assert not mail.complete
    assert len(mail.text) <= limits.TEXT


@pytest.mark.parametrize(
    "body",
    [
        "X: " + "=?a?q?x " * 300_000 + "\n\nHi",
        HTML + "<p " + " ".join(f"a{n}" for n in range(170_000)) + ">Hi",
        HTML + "<p>" + "".join(f"<b a={n}>" for n in range(7000)) + "<p> " * 7000 + "Hi",
    ],
    ids=["encoded words", "attributes", "unclosed formatting"],
)
def test_mail_that_takes_a_bare_parser_minutes_or_gigabytes_is_read(body):
    assert read(body).text == "Hi"


PIECES = [
    *(b"\nFrom: ", b"\nTo: ", b"\nSubject: ", b"\nList-Id: ", b"\nReferences: <", b"\nDate: "),
    *(b"\nContent-Type: multipart/mixed; boundary=b", b"\nContent-Type: text/html", b"; name="),
    *(b"\nContent-Type: message/rfc822", b"\nContent-Transfer-Encoding: base64", b"\n--b", b"\n\n"),
    *(b"; charset=utf-7", b"; charset=utf-16", b"+2AA-", b"=?utf-7?q?+2AA-?=", b"&#0;", b"&#27;"),
    *(b"=?utf-8?q?=00=0A=1B=E2=80=AE?=", b"\x00", b"\x1b$B", b"\xff", b"a@b", b'"', b">", b"\r"),
]


@settings(max_examples=500, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES) | st.binary(max_size=4), min_size=8).map(b"".join))
def test_any_bytes_give_a_mail_that_is_safe_to_store_and_show(data):
    mail = dataclasses.asdict(read(data))
    mail["text"] = mail["text"].replace("\n", " ")
    for value in mail.values():
        for field in value if isinstance(value, tuple) else [value]:
            if isinstance(field, str):
                assert not {"Cc", "Cs", "Zl", "Zp"} & set(map(unicodedata.category, field))


def test_a_run_without_mail_loads_no_parser():
    code = "import sys, envoy_daemon.message; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "envoy_daemon.message" in loaded
    assert not {"fast_mail_parser", "selectolax"} & set(loaded)
