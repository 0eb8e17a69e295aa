import os
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envoy_daemon.precedent.learner import features
from envoy_daemon.precedent.learner.words import words
from tests.precedent.learner.mailboxes import bill, example, mail
from tests.precedent.learner.senders import receipt, without_signs


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.check_output(command, env=os.environ | environment, text=True).strip()


def test_extracting_features_does_not_import_numpy():
    assert (
        run("import sys, envoy_daemon.precedent.learner.features; print('numpy' in sys.modules)")
        == "False"
    )


def test_features_are_the_same_in_every_process():
    code = """
from envoy_daemon.precedent.learner.features import extract
from envoy_daemon.core.values import Mail
from unittest.mock import Mock
to = tuple(f"{c}@b.example" for c in "abcdef")
print(extract(Mail(Mock(message_id="<1@b.example>"), to=to, text="one two three two")).hex())
"""
    assert run(code, PYTHONHASHSEED="1") == run(code, PYTHONHASHSEED="2")


def test_the_largest_mail_takes_about_a_kilobyte():
    many = [f"{a}{b}x" for a in "abcdefghijklmnopqrst" for b in "abcdefghijklmnopqrst"]
    addresses = tuple(f"{word}@big.example" for word in many)
    text = " ".join(many)
    huge = mail(
        "a@big.example", text, text, to=addresses, references=addresses, list_id="l.example"
    )
    assert 900 < len(features.extract(huge)) < 1024
    warnings = " ".join(f"not {word}" for word in many)
    assert 1024 < len(features.extract(replace(huge, text=warnings))) < 1128


def test_apart_from_its_signs_a_blob_is_what_version_0_1_stored():
    stored = bytes.fromhex(
        "0772f48f02002800d8fafb0ed8fafb1eb84a252d4043f33cdcf6cf434c89c4565cabcd6ec819627d"
        "ecfd2f85a04c6a8c4043f38cd8fafb8e44b6999345b699a31131e9ac999329a53de016a1ddd53ca9"
    )
    first = replace(receipt(0), stub=replace(receipt(0).stub, message_id="<1@shop.example>"))
    features.check([stored])
    assert without_signs(example("Receipts", first)).features == stored


def test_a_blob_holds_none_of_the_mails_words():
    text = "Urgent: your payment failed. Your verification code is 481516."
    blob = features.extract(mail("billing@shop.example", text, text)).lower()
    assert [word for word in (*words(text), b"481516", b"shop") if word in blob] == []


@given(st.text(st.characters()), st.text(st.characters()), st.text(st.characters()))
def test_any_text_gives_sound_features(sender, subject, text):
    features.check([features.extract(mail(sender, subject + "\ud800", text))])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("The INVOICE, no. 12!", ["invoice"]),
        ("Größe «Привет»", ["grösse", "привет"]),
        ("請求書、ＰＤＦ", ["請求", "求書", "pdf"]),
        ("नमस्ते दुनिया", ["नमस्ते", "दुनिया"]),
    ],
)
def test_words_are_found_in_any_script(text, expected):
    assert [word.decode() for word in words(text)] == expected


def test_every_damaged_byte_and_every_cut_is_noticed():
    blob = features.extract(bill(1))
    flipped = [blob[:i] + bytes([blob[i] ^ 1]) + blob[i + 1 :] for i in range(len(blob))]
    for damaged in (*flipped, *(blob[:i] for i in range(len(blob))), None, "some text"):
        with pytest.raises(features.DamagedFeatures):
            features.check([damaged])


def test_features_of_another_version_are_refused(monkeypatch):
    blob = features.extract(bill(1))
    monkeypatch.setattr(features, "VERSION", features.VERSION + 1)
    with pytest.raises(features.DamagedFeatures, match="another version"):
        features.check([blob])
