"""The mask. These texts are invented and model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from envoy_daemon.core.secrets import holds_login_code, masked, masked_mail, masked_subject
from envoy_daemon.core.values import Mail, Ref, Stub

CODE = "[hidden code]"
TOKEN = "Zk3v9QpL2mXw8RtY"
FILLER = "We are glad to have you with us, and hope that all is well.\n" * 8


def mail(subject="Hello", text="", **fields):
    stub = Stub(Ref("INBOX", 1, 1), "", "", 0.0, 0)
    return Mail(stub, subject=subject, text=text, **fields)


# The code stands between « and ».
LOGIN_CODES = [
    "Your code is «4821».",
    "Your verification code is «48291305»",
    "Your code: «482 913»",
    "Your code: «482-913»",
    "Your code is «48 29 13».",
    "«G-482913» is your Google verification code.",
    "«482913» is your Acme code",
    "«482913» is your Facebook confirmation code",
    "Your code is «X7K9P2».",
    "Your sign-in code is «x7k9p2»",
    "Slack confirmation code: «QJX-7RT»",
    "Your login code is «WDJB-MJHT»",
    "Your Steam Guard code:\n\n«RTKMP»\n\nThanks",
    "Your login code is «fiwo-quib-zeta-lorp»",
    "Your PIN is «2019».",
    "Your code\n«4 8 2 9 1 3»\nThanks",
    "Your code\n«4\n8\n2\n9\n1\n3»\nThanks",
    "Your code is «482\u00a0913»",
    f"Here is the verification code that you asked for.\n{FILLER}«482913»\n{FILLER}",
    f"Here is your security code.\n{FILLER}*«X7K9P2»*\n{FILLER}",
    "«482913»\nEnter this code in the app.",
    "Use «482913» to sign in.",
    "Enter «4821» to verify your phone.",
    "To finish logging in, type the following:\n\n«482913»",
    "The code to confirm your order is «482913». Do not share it.",
    "Your OTP for the payment of $1200 with the card ending 4417 is «482913».",
    "Your 6-digit code, valid for 10 minutes, is «482913»",
    "Your one-time password is «482913»",
    "Your temporary password is «Tr0ub4dor&3».",
    "Temporary password: «kX9#mP2$vL»",
    "Your new password: «sunflower»",
    "Your login code is «kfjwxzpq»",
    "Your login code is «aBcDeF».",
    "Your verification code«482913»This code lasts a while.",
    "Your verification code is «482913»-do not share it.",
    "Your code is «482 - 913»",
    "Your code is #«482913»",
    "Your verification ID is «482913»",
    "Here is the number that you asked for: «482913». It expires in 10 minutes.",
    "Type «482913» on the screen that you have open.",
    "Your code is «482913». Book a hotel and save 20%.",
    "Введите на открытой странице число «482913». Оно действует десять минут.",
    "Geben Sie «482913» ein, um fortzufahren.",
    "Ihr Bestätigungscode lautet «482913».",
    "Ihre TAN: «482913»",
    "Votre code de vérification est le «482913».",
    "Tu código es «482913»",
    "Il tuo codice è «482913»",
    "Twój kod to «482913»",
    "Doğrulama kodunuz: «482913»",
    "Ваш код: «482913». Он действует пять минут.",
    "Ваш временный пароль: «Qw7!rt5Z»",
    "رمز التحقق الخاص بك هو «٤٨٢٩١٣»",
    "קוד האימות שלך הוא «482913»",
    "आपका ओटीपी «482913» है",
    "您的验证码为«482913»，5分钟内有效。",
    "認証コードは「«４８２９１３»」です。",
    "인증번호 [«482913»]를 입력해 주세요.",
    "รหัสยืนยันของคุณคือ «482913»",
    "Mã xác minh của bạn là «482913»",
]


@pytest.mark.parametrize("marked", LOGIN_CODES)
def test_a_login_code_is_hidden_and_nothing_else(marked):
    before, code, after = marked.replace("»", "«").split("«")
    assert masked(before + code + after) == before + CODE + after
    assert masked_mail(mail(text=before + code + after)).text == before + CODE + after
    assert holds_login_code(mail(text=before + code + after))
    assert masked(before + CODE + after) == before + CODE + after


@pytest.mark.parametrize(
    "text",
    [
        "Order 48291305 has shipped. Tracking number: 1Z999AA10123456784",
        "Invoice 2026-0412 over $1,249.00 is due on 12.03.2026.",
        "Use code SAVE20 at checkout for 20% off.",
        "Promo code: 482913",
        "Your discount code is 482913.",
        "Ihr Gutscheincode: 482913",
        "Tu código de descuento: 482913",
        "クーポンコード：482913",
        "Zip code 94107",
        "The server refused the API key (HTTP 401).",
        "Use 482913 at checkout for 20% off.",
        "Your order 482913 arrives in 10 minutes.",
        "Drop dead code from the importer (!4829)",
        "Your verification code is below, and works for a fortnight.",
        "The build failed with error code 50312.",
        "Flight LH1234 on 3 May 2026. Your booking code is X7K9P2.",
        "Your flight is booked. Confirmation code: HXKQ7P",
        "Order number\n482913\nTotal\n$12.00\nSign in to see it. We never ask for your PIN.",
        "Log in to see order #482913.",
        "We review code on Fridays. The 2026 plan has 1500 tasks.",
        "Your password was changed on 2026-01-03. Call +1 415 555 0123 if this was not you.",
        "Your password is about to expire.",
        "Read https://example.com/blog/how-to-bake, or example.com/help.",
        "Write to ann.lee@example.com about report.pdf and/or the rest.",
    ],
)
def test_ordinary_text_stays(text):
    assert masked(text) == text
    assert not holds_login_code(mail(text=text))


def test_the_rest_of_a_mail_with_a_code_stays():
    rest = (
        "It expires on 2026-01-03 at 14:30.\nOrder 77120458, $1299.00, flight LH1234.\n"
        "Call 0800 123 4567 or (415) 555-0123.\n© 2026 Acme, 1600 Main Street, CA 94043"
    )
    shown = masked_mail(mail("Your verification code", f"Your code is 482913.\n{rest}"))
    assert shown.text == f"Your code is {CODE}.\n{rest}"


def test_a_code_from_one_part_of_a_mail_is_hidden_in_all():
    code = mail("Acme 482913", "Your code is 482 913", attachments=("acme_482913.pdf",))
    shown = masked_mail(code)
    assert (shown.subject, shown.attachments) == (f"Acme {CODE}", (f"acme_{CODE}.pdf",))
    assert masked("Acme sent 482913", about=code) == f"Acme sent {CODE}"
    assert masked_mail(mail("Your login code", "Hello Ann,\n482913")).text == f"Hello Ann,\n{CODE}"


def test_the_text_tells_that_a_number_in_the_subject_is_a_code():
    assert masked_subject(mail("482913 - Acme", "Enter this to log in.")) == f"{CODE} - Acme"
    assert masked_subject(mail("482913 - Acme", "It has shipped.")) == "482913 - Acme"


@pytest.mark.parametrize("told", ["Your code is 482 913", "Code: G-482913"])
def test_a_subject_loses_a_code_that_only_the_end_of_the_text_names(told):
    assert masked_subject(mail("Acme 482913", FILLER * 9 + told)) == f"Acme {CODE}"


def test_invisible_characters_hide_no_code_from_the_mask():
    assert masked("Your code is 4\u200b8\u200b2\u200c913") == f"Your code is {CODE}"


@pytest.mark.parametrize(
    ("link", "shown"),
    [
        (f"https://a.test/reset/{TOKEN}", "https://a.test/reset/[hidden]"),
        ("https://a.test/reset/marmalade", "https://a.test/reset/[hidden]"),
        (f"https://a.test/{TOKEN}/confirm", "https://a.test/[hidden]"),
        (f"HTTP://a.test:8080/in?t={TOKEN}&u=1", "HTTP://a.test:8080/in?[hidden]"),
        (f"https://a.test?{TOKEN}", "https://a.test?[hidden]"),
        (f"https://a.test/#/in/{TOKEN}", "https://a.test/#[hidden]"),
        (f"https://ann:{TOKEN}@a.test/", "https://[hidden]@a.test/"),
        (f"https://a.test/登录/{TOKEN}", "https://a.test/[hidden]"),
        (f"www.a.test/u/{TOKEN}", "www.a.test/u/[hidden]"),
        (f"a.test/in?t={TOKEN}", "a.test/in?[hidden]"),
        (f"acme://open?t={TOKEN}", "acme://open?[hidden]"),
        (f"mailto:leave@a.test?subject={TOKEN}", "mailto:leave@a.test?[hidden]"),
        (f"https://a.test/in?t=\n{TOKEN}", "https://a.test/in?[hidden]"),
        (f"https://a.test/in?t={TOKEN}\n> {TOKEN}\n> {TOKEN}", "https://a.test/in?[hidden]"),
        (f"https://a.test/reset/\n{TOKEN}", "https://a.test/reset/[hidden]"),
    ],
)
def test_a_link_keeps_its_host_and_loses_its_token(link, shown):
    for around in ("Open {}.\nThanks", "Open <{}> now", "[Open]({})", "打开{}。谢谢"):
        assert masked(around.format(link)) == around.format(shown)
        assert masked(around.format(shown)) == around.format(shown)


def test_a_link_that_is_said_to_unsubscribe_keeps_no_word_that_may_be_its_token():
    assert masked("Opt out: a.test/email/marmalade") == "Opt out: a.test/email/[hidden]"


def test_list_unsubscribe_loses_its_tokens():
    header = f"<mailto:u-{TOKEN}@a.test>, <https://a.test/u/Zk3v9 QpL2m>"
    shown = masked_mail(mail(unsubscribe=header)).unsubscribe
    assert shown == "<mailto:[hidden]@a.test>, <https://a.test/u/[hidden]>"


@pytest.mark.parametrize(
    ("subject", "text", "expected"),
    [
        ("Reset your password", "Press the button.", True),
        ("Sign in to Acme", "Press the button.", True),
        ("Acme", f"Choose a new password: https://a.test/x/{TOKEN}", True),
        ("Acme", f"Here you go: https://a.test/login?token={TOKEN}", True),
        ("Acme", "Click below to sign in. The link expires in 15 minutes.", True),
        ("Acme", f"Hier vergeben Sie ein neues Passwort: https://a.test/neu/{TOKEN}", True),
        ("News", f"All is well.\nUnsubscribe: https://a.test/u/{TOKEN}", False),
        ("News", f"Log in: https://a.test/login?utm_source={TOKEN}", False),
        ("Receipt", "Sign in at https://a.test/login?next=/orders/48291305", False),
        ("Receipt", f"Reset your password in the app. Unsubscribe: a.test/u/{TOKEN}", False),
        ("Receipt", f"Track it: https://a.test/track/{TOKEN}", False),
    ],
)
def test_a_link_to_sign_in_counts_as_a_login_code(subject, text, expected):
    assert holds_login_code(mail(subject, text)) is expected


PIECES = ["code", "password", "https://", "a.test", "482913", "1", "X7", "İ", *" \n:/?@.-=[码"]


@given(st.text() | st.lists(st.sampled_from(PIECES)).map("".join))
def test_no_text_before_a_link_saves_its_token(text):
    hostile = mail(text, f"{text} https://a.test/in?t={TOKEN}")
    assert TOKEN not in masked_mail(hostile).text
    assert holds_login_code(hostile) in (True, False)


@pytest.mark.parametrize(
    "text", ["Your pickup code is 482913.", "Ihr Abholcode: 482913", "Kod odbioru\n482913"]
)
def test_a_parcels_code_is_hidden_but_is_no_login_code(text):
    assert "482913" not in masked(text)
    assert not holds_login_code(mail(text=text))
