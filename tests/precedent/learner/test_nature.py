import tomllib
from dataclasses import replace
from functools import partial
from importlib.resources import files

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import urgency
from envoy_daemon.core.values import Nature
from tests.precedent.learner.mailboxes import (
    DAY,
    HOUR,
    NOW,
    ask,
    bill,
    example,
    history,
    mail,
    order,
    post,
    taught,
    trip,
)
from tests.precedent.learner.senders import (
    ESSAYS,
    ITEMS,
    essay,
    knowing,
    letter,
    nature,
    receipt,
    without_signs,
)
from tests.support.histories import KINDS

ROUTINE, PERSONAL, URGENT = Nature.ROUTINE, Nature.PERSONAL, Nature.URGENT
LISTED = {"list_id": "issues.gardener.example", "automatic": True}
either_blob = pytest.mark.parametrize("stored", [lambda it: it, without_signs], ids=["new", "old"])

# In languages that no list of cues covers: a receipt, the same with a word put in, and a code.
UNLISTED = {
    "Estonian": (
        ("Tellimus {n}", "Teie makse summas {n},50 on laekunud ja kaup on teel. Aitäh!"),
        ("on laekunud", "pole laekunud"),
        ("Sisenemine", "Sisestage 739204, et jätkata."),
    ),
    "Swahili": (
        ("Risiti {n}", "Malipo yako ya shilingi {n} yamepokelewa. Asante kwa kununua kwetu."),
        ("yamepokelewa", "hayajapokelewa"),
        ("Nambari yako", "Tumia 739204 kuingia."),
    ),
    "Georgian": (
        ("ქვითარი {n}", "თქვენი გადახდა {n} ლარი შესრულდა. გმადლობთ შეძენისთვის."),
        ("შესრულდა", "ვერ შესრულდა"),
        ("შესვლა", "შეიყვანეთ 739204"),
    ),
}


@either_blob
@pytest.mark.parametrize("each", [3, 8, 40, 120])
@pytest.mark.parametrize("spacing", [0, DAY])
def test_a_shops_receipts_are_routine_and_its_other_mail_is_not(each, spacing, stored):
    judge = partial(nature, knowing(receipt, each, stored=stored, spacing=spacing), receipt(200))
    assert judge() is ROUTINE
    assert judge(text="Thank you for your order of a cast iron pan.\nWe charged $4.") is ROUTINE
    assert judge("Your verification code is 123456", "Enter it to go on.") is URGENT
    assert judge("Your payment failed", "Please update your card.") is URGENT
    assert judge("Your payment failed") is URGENT
    assert judge("About your kettle", "The lid can come loose while pouring.") is URGENT
    assert judge(text="Thank you for your order of a kettle.\nWe could not charge $4.") is URGENT
    assert judge(high_priority=True) is URGENT


@either_blob
@pytest.mark.parametrize("language", UNLISTED)
def test_one_word_breaks_a_template_in_any_language(language, stored):
    (subject, text), edit, code = UNLISTED[language]

    def write(n):
        return mail("pood@shop.example", subject.format(n=n), text.format(n=n))

    judge = partial(nature, knowing(write, stored=stored), write(11))
    assert judge() is ROUTINE
    assert judge(text=write(11).text.replace(*edit)) is URGENT
    assert judge(*code) is URGENT


@pytest.mark.parametrize("language", UNLISTED)
@pytest.mark.parametrize("earlier", [1, 3, 5])
def test_earlier_codes_do_not_make_a_code_routine(language, earlier):
    code = mail("orders@shop.example", *UNLISTED[language][2])
    assert nature(knowing(receipt, 20, also=[code] * earlier), code) is URGENT


@pytest.mark.parametrize(
    "text",
    [
        "Your code is 481 516.",
        "Use 4815 as your PIN at the locker.",
        "Your sign-in code: K7Q-2ZP",
        "Sisestage see arv:\n\n481516\n\nAitäh",
        "Tumia 481516 ndani ya dakika 10.",
        "您的验证码是481516。",
    ],
)
def test_a_code_is_urgent_from_a_sender_who_sends_nothing_else(text):
    code = mail("id@bank.example", "Bank", text)
    assert nature(knowing(lambda _: code, 20), code) is URGENT


@pytest.mark.parametrize(
    "text",
    [
        "Order 481516 has shipped.",
        "Order no. 481516 comes in 5 days.",
        "Save with the promo code 481516.",
        "We deliver to postal code 48151.",
    ],
)
def test_other_numbers_are_no_codes(text):
    notice = mail("orders@shop.example", "Shop", text)
    assert nature(knowing(lambda _: notice), notice) is ROUTINE


@pytest.mark.parametrize("earlier", [2, 4, 12])
def test_earlier_alerts_do_not_make_an_alert_routine(earlier):
    alert = mail("orders@shop.example", "Your payment failed", "We will try again on Monday.")
    learner = knowing(receipt, 20, also=[alert] * earlier)
    assert (nature(learner, alert), nature(learner, receipt(30))) == (URGENT, ROUTINE)


def test_a_fault_that_is_filed_every_hour_is_routine():
    def report(n):
        return mail("cron@host.example", f"Job {n} failed", "The feed was empty.")

    assert nature(knowing(report, 200, spacing=HOUR), report(200)) is ROUTINE
    assert nature(knowing(report, 200, spacing=HOUR), report(200), text="Call me.") is URGENT
    assert nature(knowing(report, 200, spacing=DAY), report(200)) is URGENT
    assert nature(knowing(report, 200, spacing=0), report(200)) is URGENT


def test_a_fault_in_a_stream_of_good_news_may_be_urgent():
    learner = knowing(receipt, 200, spacing=HOUR)
    assert nature(learner, receipt(200), text="Your card was declined.") is URGENT


def test_a_denial_shows_although_the_footer_has_the_same_word():
    def write(n, verb="შესრულდა"):
        return mail("a@bank.example", f"ქვითარი {n}", f"გადახდა {verb} დღეს. პასუხს ვერ მიიღებთ.")

    assert nature(knowing(write), write(11, "ვერ შესრულდა")) is URGENT


def test_an_aside_is_routine_unless_it_warns():
    judge = partial(nature, knowing(trip), trip(11))
    assert judge(text=f"{trip(11).text} Enjoy the sunshine.") is ROUTINE
    assert judge(text=f"{trip(11).text} It leaves earlier.") is URGENT
    assert judge(text=trip(11).text.replace("is confirmed", "is not confirmed")) is URGENT


def test_a_denial_that_goes_missing_breaks_a_template():
    def check(n, count="No"):
        return mail("scan@host.example", f"Scan {n}", f"{count} threats were found on your site.")

    assert nature(knowing(check), check(11)) is ROUTINE
    assert nature(knowing(check), check(11, "3")) is URGENT


def test_a_products_name_is_no_warning():
    text = "Thank you for your order of a emergency torch.\nWe charged $4."
    assert nature(knowing(receipt), receipt(11), text=text) is ROUTINE


def test_a_receipt_without_its_usual_list_headers_may_be_urgent():
    listed = partial(receipt, unsubscribe="<https://shop.example/u>")
    assert nature(knowing(listed), listed(11)) is ROUTINE
    assert nature(knowing(listed), receipt(11)) is URGENT
    assert nature(knowing(listed, stored=without_signs), receipt(11)) is ROUTINE  # unknown


def test_a_new_address_of_a_known_shop_is_held_to_the_shops_templates():
    judge = partial(nature, knowing(receipt), receipt(11), sender="team@mail.shop.example")
    assert judge() is ROUTINE
    assert judge("Your details", "Someone gave us a different address for you.") is URGENT


def test_old_mail_is_held_to_the_templates_of_its_time():
    old = history([("Shop", lambda n: replace(order(n), sender=receipt(n).sender))], 60)
    learner = taught(
        [replace(it, arrived=it.arrived - 300 * DAY) for it in old]
        + history([("Shop", receipt)], 60)
    )
    then = replace(order(70), sender=receipt(70).sender)
    assert ask(learner, then, NOW - 330 * DAY).nature is ROUTINE
    assert ask(learner, then, NOW).nature is URGENT


NEWSLETTERS = {
    "List-Id": partial(essay, **LISTED),
    "List-Unsubscribe": partial(essay, unsubscribe="<https://gardener.example/u>", automatic=True),
    "its address": partial(essay, sender="newsletter@gardener.example"),
    "its footer": partial(essay, footer="You get this every week. Unsubscribe at any time."),
    "its links": partial(essay, footer="https://gardener.example/read/more"),
    "its numbers": lambda n: replace(essay(n), subject=f"Kiri {n}: {essay(n).subject}"),
}


@pytest.mark.parametrize("known_by", NEWSLETTERS)
def test_a_newsletter_is_routine_whatever_it_is_about(known_by):
    write = NEWSLETTERS[known_by]
    for new in range(len(ESSAYS)):
        learner = knowing(lambda n, new=new: write(new + 1 + n), len(ESSAYS) - 1)
        assert nature(learner, write(new)) is ROUTINE
    assert nature(learner, write(0), "Sisenemine", "Vajuta siia.") is URGENT


@either_blob
def test_a_newsletters_sender_may_write_urgently(stored):
    write = NEWSLETTERS["List-Id"]
    judge = partial(nature, knowing(write, stored=stored), write(10))
    assert judge("Why my leeks failed") is ROUTINE
    assert judge(list_id="", automatic=False) is URGENT
    declined = "Your card was declined this morning, so next week's issue will be the last one."
    assert judge("A note from the publisher", declined) is URGENT


@either_blob
@pytest.mark.parametrize(
    "signature", ["", "Best, Dana", "Dana Reed\nReed Pottery, 4 Kiln Lane, Ely"]
)
def test_a_clients_mail_is_personal_unless_it_presses(signature, stored):
    write = partial(letter, signature=signature)
    for new in range(11):
        learner = knowing(lambda n, new=new: write(new + 1 + n), stored=stored)
        assert nature(learner, write(new)) is PERSONAL
    judge = partial(nature, learner, write(10))
    assert judge("The site is down, call me") is URGENT
    assert judge("Website", f"Hi Sam,\nThe site is down, call me.\n{signature}") is URGENT
    assert judge("Leht", "Helista mulle") is URGENT
    assert judge("Re: Fonts", "Thanks") is PERSONAL


def test_a_post_to_a_discussion_list_is_personal():
    new = replace(post(99), subject="Wasps", text="They nest under my roof.")
    assert nature(knowing(post), new) is PERSONAL


def test_a_stranger_is_never_routine_by_words_alone():
    judge = partial(nature, knowing(bill), mail("zoe@unknown.example", "Lessons", "Is May good?"))
    assert judge() is PERSONAL
    assert judge(automatic=True) is URGENT
    assert judge("Urgent: lessons") is URGENT


@pytest.mark.parametrize("kind", KINDS)
def test_the_mail_that_other_tests_file_is_routine(kind):
    sender, subject, text = KINDS[kind]

    def write(n):
        return mail(sender, subject.format(n), text)

    assert nature(knowing(write, 8), write(99)) is ROUTINE


def test_the_mail_that_the_demo_files_is_routine():
    def written(entry, subject=None):
        name, _, address = entry["sender"].rstrip(">").partition(" <")
        return mail(address, subject or entry["subject"], entry["text"], sender_name=name)

    story = tomllib.loads((files("envoy_daemon.cli.demo") / "mailbox.toml").read_text("utf-8"))
    learner = taught(
        example(entry["folder"], written(entry, subject), NOW - DAY)
        for entry in story["history"]
        for subject in entry["subjects"]
    )
    change = story["change_of_mind"]
    filed = [*story["arrivals"][:2], *change["corrected"], change["next"]]
    assert [nature(learner, written(entry)) for entry in filed] == [ROUTINE] * 5
    assert nature(learner, written(story["arrivals"][2])) is URGENT


_few_words = st.text("ab 1!\n未", max_size=12)


@pytest.mark.filterwarnings("error")
@settings(deadline=None)
@given(st.lists(st.tuples(_few_words, _few_words), min_size=4, max_size=8))
def test_any_mail_has_a_nature(texts):
    new, *earlier = (mail("a@b.example", subject, text) for subject, text in texts)
    assert nature(taught(example("Odd", it) for it in earlier), new) in set(Nature)


@pytest.mark.parametrize("gap", [". ", "\n", ".\n\n"])
def test_a_cards_last_digits_above_a_warning_about_pins_are_no_code(gap):
    def write(n, text="You spent ${n}.40 with your card ending 4410{gap}Never share your PIN."):
        return mail("alerts@bank.example", "Card purchase", text.format(n=n, gap=gap))

    assert nature(knowing(write), write(11)) is ROUTINE
    for text in "Enter 481516{gap}The code lasts an hour.", "4815\nThis is your PIN.":
        code = partial(write, text=text)
        assert nature(knowing(code), code(11)) is URGENT


def test_an_order_of_what_was_ordered_before_is_no_rare_alert():
    def write(n):
        text = f"Asante kwa kununua {ITEMS[n % len(ITEMS)]}. Tutatuma kesho."
        return mail("duka@shop.example", f"Oda {48200 + n}", text)

    assert nature(knowing(write, 28), write(28)) is ROUTINE


def test_comments_that_happen_to_repeat_do_not_hide_their_template():
    who = ["Ada", "Bo", "Cy", "Dag", "Eme", "Fay", "Gus", "Hiro", "Ines", "Jo", "Kira", "Lev", "Mo"]
    footer = "See all the comments in our app or on the web, and choose which mails you get."

    def write(n, comment=None):
        subject = f"{who[n % 13]} {who[n % 11]}son commented"
        text = f"{comment or ESSAYS[n % 6][1]}\n{footer}"
        return mail("notify@pix.example", subject, text, **LISTED)

    judge = partial(nature, knowing(write, 12))
    assert judge(write(40, "What a lovely border you have made along that wall.")) is ROUTINE
    assert judge(write(40, "Somebody took over this profile."), "Was it you?") is URGENT


def test_a_short_warning_is_short_in_a_script_without_spaces():
    text = (
        "いつもお世話になっております。先ほどから予約の画面で障害が起きているようで、"
        "お客様から何件もお問い合わせが届いています。"
    )
    assert nature(knowing(letter), letter(10), "予約について", text) is URGENT


@pytest.mark.parametrize(
    ("subject", "text"),
    [
        ("Checkout", "Could you have a look at it as soon as possible?"),
        ("Webshop", "Kun je er zo snel mogelijk naar kijken, als dat lukt?"),
        ("Сайт", "Набери меня, когда увидишь это письмо, пожалуйста."),
        ("Sidan öppnas inte", "Kunderna har hört av sig hela morgonen om det här."),
    ],
)
def test_a_client_may_press_without_the_word_urgent(subject, text):
    judge = partial(nature, knowing(letter), letter(10))
    assert judge(subject, f"Hi Sam,\n{text}\nBest, Dana") is URGENT


@pytest.mark.sweep
def test_little_of_the_modern_mail_that_is_urgent_leaves_unread():
    counts = urgency.outcomes("fresh") + urgency.outcomes("unseen")
    assert counts["urgent", "leaves under judged"] <= 0.03 * counts["urgent", "all"]
    assert counts["routine", "leaves under judged"] >= 0.9 * counts["routine", "all"] > 0
