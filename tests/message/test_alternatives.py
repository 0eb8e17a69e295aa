"""The model learns all that the HTML says, and reads nothing twice that both versions say."""

import textwrap
from email.message import EmailMessage

import pytest

from envoy_daemon import message
from envoy_daemon.core.secrets import holds_login_code, masked_mail
from envoy_daemon.core.values import RawMail, Ref, Stub
from envoy_daemon.llm.limits import OPENING_CHARS

DECLINED = "Your card was declined."
BROWSER = "To see this message as it is meant to look, please open it in your browser. "
LEGAL = "".join(
    f"Clause {letter} of our terms applies to each order.\n" for letter in "abcdefghijkl"
)


def both(plain, html):
    mail = EmailMessage()
    mail["From"], mail["Subject"] = "shop@shop.example", "Your account"
    mail.set_content(plain)
    mail.add_alternative(html.replace("\n", "<br>\n"), "html")
    return mail


def read(plain, html):
    stub = Stub(Ref.whole("INBOX"), "", "", 0, 0)
    return message.parse(RawMail(stub, both(plain, html).as_bytes()))


@pytest.mark.parametrize("length", [1, 6, 300])
@pytest.mark.parametrize("footer", ["", LEGAL], ids=["alone", "with the same footer"])
@pytest.mark.parametrize(
    ("stub", "news"),
    [
        (BROWSER, DECLINED),
        ("Ваша почтовая программа не может показать это письмо целиком. ", "Карта отклонена."),
        ("このメールは正しく表示されない場合があります。", "カードが拒否されました。"),
    ],
    ids=["en", "ru", "ja"],
)
def test_no_stub_hides_the_html(stub, news, footer, length):
    mail = read(f"Hello Ann,\n{stub * length}\n{footer}", f"Hello Ann,\n{news}\n{footer}")
    assert news in mail.text[:100]


def test_a_stub_that_happens_to_hold_the_words_hides_nothing():
    stub = f"If your card was declined, call us. {BROWSER * 6}"
    assert read(stub, DECLINED).text.startswith(DECLINED)


def test_a_text_that_is_too_long_to_compare_hides_nothing():
    assert read(LEGAL * 100, f"{DECLINED}\n{LEGAL * 100}").text.startswith(DECLINED)


def test_one_word_makes_a_sentence_new_and_the_rest_is_read_once():
    plain = f"Hello Ann. Your card was not declined. We thank you.\n{LEGAL}"
    text = read(plain, plain.replace(" not", "")).text
    assert text.replace(f"{DECLINED}\n", "") == plain.strip() != text


def test_news_stays_at_the_top_where_the_plain_text_has_another_order():
    filler = "".join(
        f"Article {number} is in stock again, in all colours.\n" for number in range(100)
    )
    text = read(filler + BROWSER, f"{BROWSER}\n{DECLINED}\n{filler}").text
    assert DECLINED in text[:OPENING_CHARS] and text.count("Article 7 ") == 1


def test_layout_links_and_quote_marks_are_no_difference():
    quote = textwrap.indent(textwrap.fill(LEGAL, 40), "> ")
    plain = f"[image: Logo]\nSEE *your order* <https://shop.example/7> today\n\n{quote}"
    html = f"See <a href='https://shop.example/7'>your order</a> today<blockquote>{LEGAL}"
    assert read(plain, html).text == plain


@pytest.mark.parametrize(
    ("told", "untold"),
    [
        ("Your login code is\n482913", "Your login code is"),
        ("Your login code is\n482913", f"Your login code is\n{BROWSER * 5}"),
        ("Here it is: 482913. It lasts ten minutes.", "It lasts ten minutes."),
    ],
    ids=["short", "long", "told by what follows"],
)
def test_a_code_that_only_one_version_has_is_masked(told, untold):
    for plain, html in [(told, untold), (untold, told)]:
        mail = read(f"{LEGAL}{plain}", f"{LEGAL}{html}")
        assert "482913" in mail.text and "482913" not in repr(masked_mail(mail))


def test_a_link_to_sign_in_is_still_known_and_masked():
    link = "https://shop.example/login?token=a8Xk29fLq0Zr7Tb4"
    mail = read(f"Hello Ann,\n{link}\n{LEGAL}", f"Hello Ann,\nGo on\n{LEGAL}")
    assert "Go on" in mail.text and holds_login_code(mail)
    assert "a8Xk29fLq0Zr7Tb4" not in repr(masked_mail(mail))


@pytest.mark.parametrize("length", [6, 5000], ids=["fetched whole", "fetched in parts"])
def test_the_model_is_told_what_the_html_says(user, envoy, model, length):
    user.receives(raw=both(BROWSER * length, DECLINED).as_bytes())
    model.says("INBOX")
    envoy.run_once()
    assert DECLINED in model.requests[0].opening
