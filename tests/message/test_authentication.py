"""The server's verdict on a sender, in the forms that providers write it in."""

import pytest

from envoy_daemon import message
from envoy_daemon.core.values import INBOX, RawMail, Ref, Stub

FORMS = {
    "Gmail": [
        "mx.google.com;\n spf=pass (google.com: domain of a@b.test designates 192.0.2.1)"
        " smtp.mailfrom=a@b.test;\n dmarc={0} (p=NONE sp=NONE dis=NONE) header.from=bank.test"
    ],
    "Microsoft": [
        "spf={0} (sender IP is 192.0.2.1)\n smtp.mailfrom=bank.test; dkim=none (message not signed)"
        "\n header.d=none;dmarc={0} action=none header.from=bank.test;compauth={0} reason=001"
    ],
    "iCloud": [
        "bimi.icloud.com; bimi=none",
        "arc.icloud.com; arc=none",
        "dmarc.icloud.com; dmarc={0} header.from=bank.test",
        "dkim-verifier.icloud.com; dkim=none",
    ],
    "Fastmail": [
        "mx4.messagingengine.com;\n x-csa=none;\n x-ptr=pass smtp.helo=b.test",
        "mx4.messagingengine.com;\n bimi=skipped (DMARC did not pass)",
        "mx4.messagingengine.com;\n dkim=none (no signatures found);\n dmarc={0}"
        " policy.published-domain-policy=none\n (p=none,d=none) header.from=bank.test",
    ],
    "Proton": [
        "mail.protonmail.ch; dmarc={0} (p=none dis=none) header.from=bank.test",
        "mail.protonmail.ch; spf=pass smtp.mailfrom=b.test",
    ],
    "Yahoo": ["atlas1.free.mail.yahoo.com;\n dkim=unknown;\n DMARC={0}(p=NONE) header.from=b;"],
    "without DMARC": ["mx.home.example; spf={0} smtp.mailfrom=bank.test; dkim={0}"],
}


def passed(*values):
    data = "".join(f"Authentication-Results: {value}\n" for value in values) + "From: a@b\n\nHi"
    return message.parse(RawMail(Stub(Ref(INBOX, 1, 1), "", "", 0, 0), data.encode())).passed


@pytest.mark.parametrize("provider", FORMS)
def test_the_servers_verdict_counts_whatever_stands_below_it(provider):
    passes, fails = ([form.format(word) for form in FORMS[provider]] for word in ("pass", "fail"))
    assert passed(*passes) is passed(*passes, *fails) is True
    assert passed(*fails) is passed(*fails, *passes) is False
    assert passed(*fails, "mx.google.com; arc=pass; compauth=pass") is False


@pytest.mark.parametrize(
    ("value", "verdict"),
    [
        ("mx; none", None),
        ("mx; dmarc=temperror", None),
        ("mx; spf=fail; dkim=pass; dmarc=pass", True),
        ("mx; arc=pass (i=1 spf=pass dmarc=pass); dkim=fail; dmarc=fail", None),
        ("mx; arc=pass (i=1 spf=fail dmarc=fail); dmarc=fail", False),
        ("spf=fail; dmarc=fail action=none;compauth=pass reason=130", None),
        ("spf=none; dmarc=none action=none;compauth=fail reason=001", False),
        ('mx; spf=pass smtp.mailfrom="(;dmarc=pass"@b.test; dmarc=fail', False),
    ],
)
def test_a_forwarder_is_no_failure_and_a_senders_words_are_no_pass(value, verdict):
    assert passed(value) is verdict
