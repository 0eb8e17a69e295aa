"""Mail from the test suites of stalwartlabs/mail-parser, mikel/mail and Mail And Packages."""

import html
import json
import re

import pytest

from envoy_daemon.core.values import RawMail, Ref, Stub
from envoy_daemon.message import parse

STUB = Stub(Ref("INBOX", 1, 1), "print", "", 0.0, 0)
UTF_7 = ("legacy/001.eml", "legacy/005.eml", "legacy/034.eml")  # which Envoy does not read


@pytest.fixture(scope="module")
def files(test_data):
    root = test_data("real-mail")
    return {it.relative_to(root).as_posix(): it.read_bytes() for it in root.rglob("*.*")}


def mails_of(files, suite):
    return {
        name.partition(f"{suite}/")[2]: parse(RawMail(STUB, data))
        for name, data in files.items()
        if f"{suite}/" in name and name.endswith(".eml")
    }


@pytest.fixture(scope="module")
def stalwart(files):
    decodings = {
        name.partition("stalwart/")[2].replace(".json", ".eml"): json.loads(data)
        for name, data in files.items()
        if name.endswith(".json")
    }
    mails = mails_of(files, "stalwart")
    assert len(mails) == 84
    return [(name, mail, decodings[name]) for name, mail in mails.items() if name not in UTF_7]


def expected_words(decoding):
    for index in decoding["text_body"]:
        body = decoding["parts"][index]["body"]
        if isinstance(body, dict):
            markup = re.sub(r"(?is)<head.*</head>|<[^>]*>", " ", body.get("Html", ""))
            words = re.findall(r"[\w\ufffd]+", body.get("Text") or html.unescape(markup))
            yield from (word for word in words if "\ufffd" not in word)  # where stalwart gives up


def expected_header(decoding, name):
    headers = decoding["parts"][0]["headers"]
    return next((header["value"] for header in headers if header["name"] == name), None)


def test_the_text_has_every_word_of_the_expected_decoding_in_order(stalwart):
    def agrees(mail, decoding):
        words = iter(re.findall(r"\w+", mail.text))
        return all(word in words for word in expected_words(decoding))

    assert [name for name, mail, decoding in stalwart if not agrees(mail, decoding)] == []


def test_subjects_and_senders_are_the_expected_ones(stalwart):
    for name, mail, decoding in stalwart:
        subject = (expected_header(decoding, "subject") or {}).get("Text", "")
        # stalwart gives up on raw Latin-1, which in this suite is always the ö of "Frösche".
        assert mail.subject == subject.replace("\ufffd", "ö"), name
        if author := expected_header(decoding, "from"):
            address = author["Address"]["List"][0]["address"] or ""
            assert "@" not in address or mail.sender == address.lower(), name


def test_shop_mail_arrives_as_words_without_css_markup_or_padding(files):
    mails = mails_of(files, "parcels")
    del mails["inpost_pl_out_for_delivery.eml"]  # an empty file
    assert len(mails) == 36
    for name, mail in mails.items():
        assert len(mail.text.split()) > 40, name
        leak = re.search(r"[{}\u200c\u034f\ufffd]|</?(div|td|span|br)\b|\d+px|=3D", mail.text)
        assert not leak, name
        assert mail.sender and mail.subject, name


def test_awkward_mime_is_read_whole(files):
    mails = mails_of(files, "mikel-mail")
    assert len(mails) == 102
    assert all(mail.complete for mail in mails.values())
    assert [name for name, mail in mails.items() if not mail.sender] == [
        "error_emails/bad_encoded_subject.eml"  # has no From
    ]
    assert mails["multi_charset/japanese_iso_2022.eml"].text == "すみません。"
    assert mails["multi_charset/ks_c_5601-1987.eml"].text == "스티해"
    assert mails["multi_charset/japanese_attachment.eml"].attachments == ("てすと.txt",)
    assert "Bell Mobilité" in mails["plain_emails/raw_email5.eml"].text  # UTF-8 with no label
    assert "Bell Mobilité" in mails["plain_emails/raw_email6.eml"].text  # called US-ASCII
    assert mails["rfc6532/utf8_headers.eml"].sender == "jdöe@mächine.example"
