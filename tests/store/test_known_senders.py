"""A sender is known for as long as some mail of theirs lies in a folder and teaches."""

from dataclasses import replace

import pytest

from envoy_daemon.core.values import Mail, Ref, Stub
from envoy_daemon.store.sightings import Lesson


def statement(folder):
    stub = Stub(Ref(folder, 1, 1), "statement", "<1@bank.example>", 0, 0)
    return Mail(stub, sender="post@bank.example")


def learn(store, folder):
    store.sightings.add([(statement(folder), b"")])
    (sighting,) = store.sightings.in_folder(folder)
    store.sightings.settle({sighting.id: Lesson(folder, 0)})
    return sighting


def is_known(store):
    return store.senders.knows_domain("bank.example")


@pytest.mark.parametrize("is_noted_first", [True, False])
@pytest.mark.parametrize(("folder", "known"), [("Bills", True), ("INBOX", False)])
def test_only_filed_mail_makes_a_sender_known(store, folder, known, is_noted_first):
    if is_noted_first:
        store.mails.note([statement(folder)])
    learn(store, folder)
    store.mails.note([statement(folder)])
    assert is_known(store) == known


def another_takes_its_uid(sightings, sighting):
    mail = statement(sighting.ref.folder)
    sightings.add([(replace(mail, stub=replace(mail.stub, fingerprint="another")), b"")])


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda sightings, one: sightings.leave([one], 1), id="it leaves"),
        pytest.param(lambda sightings, one: sightings.drop([one]), id="it is dropped"),
        pytest.param(lambda sightings, one: sightings.settle({one.id: None}), id="no lesson"),
        another_takes_its_uid,
    ],
)
def test_a_sender_is_known_until_the_last_filed_copy_goes(store, end):
    store.mails.note([statement("Bills")])
    first, second = learn(store, "Bills"), learn(store, "Bank")
    end(store.sightings, first)
    assert is_known(store)
    end(store.sightings, second)
    assert not is_known(store)
