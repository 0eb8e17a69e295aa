"""The learner that works from the store, and leaves the examples' words there."""

import ctypes
import gc
import os
import sqlite3
import tracemalloc
from contextlib import closing
from dataclasses import replace

import pytest

from envoy_daemon.core import memory
from envoy_daemon.core.errors import PrecedentLost
from envoy_daemon.core.values import INBOX, Nature, Ref
from envoy_daemon.precedent import consult
from envoy_daemon.precedent.consult import Precedents
from envoy_daemon.precedent.learner import features, index, learner
from envoy_daemon.store import Store
from envoy_daemon.store.lock import account_file
from envoy_daemon.store.sightings import Lesson
from tests.precedent.learner.mailboxes import DAY, NOW, bill, chat, mail, order, taught, trip


class Clock:
    time = NOW

    def now(self):
        return self.time


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def store(tmp_path, clock):
    with Store.open(tmp_path, "main", clock) as store:
        for folder, write in ("Bills", bill), ("Travel", trip), ("Family", chat):
            file(store, folder, map(write, range(8)))
        yield store


@pytest.fixture
def change(tmp_path):
    """Runs SQL as another process would."""
    with closing(
        sqlite3.connect(account_file(tmp_path, "main", ".db"), isolation_level=None)
    ) as db:
        yield db.execute


def file(store, folder, mails, **lesson):
    """Each is an hour newer than the one before. Returns their ids."""
    before = store.sightings.last_id()
    for uid, it in enumerate(mails, before + 1):
        arrived = NOW - 30 * DAY + 3600 * uid
        stub = replace(it.stub, ref=Ref(folder, 1, uid), fingerprint=str(uid), arrived=arrived)
        store.sightings.add([(replace(it, stub=stub), features.extract(it))])
    ids = list(range(before + 1, store.sightings.last_id() + 1))
    store.sightings.settle(dict.fromkeys(ids, Lesson(folder, **lesson)))
    store.corrections.notice({str(it): Lesson(folder, **lesson) for it in ids})
    return ids


def support(precedents, **options):
    return {it.folder: it.support for it in precedents.consult([bill(9)], **options)[0].candidates}


def test_it_answers_as_a_learner_that_holds_everything(store, clock):
    precedents, mails = Precedents(store, clock), [bill(9), trip(9), chat(9), order(1)]
    precedents.consult(mails)
    file(store, "Home", [bill(10), bill(11)], corrected_from="Bills")
    file(store, INBOX, [trip(10)], corrected_from="Travel", left_read=True)
    store.sightings.leave(store.sightings.in_folder("Family")[:2], NOW)
    whole = taught(store.examples.whole(store.examples.ids(NOW, 100), NOW))
    answers = precedents.consult(mails)
    # The same batch, because some processors round a product by the shape of its matrices.
    assert answers == whole.consult([(features.extract(it), NOW) for it in mails])
    assert (answers[0].ruled_out, answers[1].put_back_after_reading) == (("Bills",), 1)
    assert [it.corrected_at for it in answers[0].drags] == [NOW, NOW]


def test_an_example_is_learnt_once_it_has_been_left_alone(store, clock):
    precedents = Precedents(store, clock)
    file(store, "Bills", [bill(10)], counts_from=NOW + 60)
    assert support(precedents)["Bills"] == 8
    clock.time += 61
    assert support(precedents)["Bills"] == 9


def test_mail_left_in_the_inbox_is_no_precedent_for_a_backlog(store, clock):
    precedents = Precedents(store, clock)
    file(store, INBOX, [order(1)])
    assert [INBOX in support(precedents, backlog=it) for it in (False, True)] == [True, False]


def test_a_lesson_that_is_drawn_again_unchanged_costs_no_new_fit(store, clock, monkeypatch):
    precedents, fits, fit = Precedents(store, clock), [], learner.Fitted
    monkeypatch.setattr(learner, "Fitted", lambda *it: fits.append(it) or fit(*it))
    for folder in "Bills", "Bills", "Travel":
        store.sightings.settle({1: Lesson(folder)})
        precedents.consult([bill(9)])
    assert len(fits) == 2


def test_past_the_limit_each_folder_keeps_as_many_of_its_newest(store, clock, monkeypatch):
    few = file(store, "Orders", [order(1)])
    assert sorted(store.examples.ids(NOW, 7)) == [7, 8, 15, 16, 23, 24, *few]
    monkeypatch.setattr(consult, "MAX_EXAMPLES", 10)
    assert support(Precedents(store, clock)) == {"Bills": 3, "Travel": 3, "Family": 3, "Orders": 1}


def test_an_example_that_another_process_removes_is_done_without(store, clock, change):
    precedents = Precedents(store, clock)
    precedents.consult([trip(9)])
    change("DELETE FROM sightings WHERE id = 1")
    assert support(precedents)["Bills"] == 7


@pytest.mark.parametrize(
    "damaged",
    [
        "NULL",
        "'text'",
        "substr(features, 1, length(features) - 4)",
        "substr(features, 1, 6) || x'fc' || substr(features, 8)",
    ],
)
def test_damaged_features_have_the_folders_surveyed_again(store, clock, change, damaged):
    store.survey.surveyed = True
    change(f"UPDATE sightings SET features = {damaged} WHERE id = 3")
    with pytest.raises(PrecedentLost):
        support(Precedents(store, clock))
    assert not store.survey.surveyed


def test_features_of_another_version_are_noticed_even_if_only_their_keys_are_used(
    store, clock, change, monkeypatch
):
    monkeypatch.setattr(index, "CORE_NEWEST", 6)
    older = "substr(features, 1, 4) || x'01' || substr(features, 6)"
    change(f"UPDATE sightings SET features = {older} WHERE id = 9")
    with pytest.raises(PrecedentLost):
        support(Precedents(store, clock))


def test_nature_is_judged_where_precedent_is_sure_and_in_a_backlog(store, clock):
    precedents = Precedents(store, clock, threshold=0.9)
    mails = [bill(9), mail("zoe@unknown.example", "Saxophone", "I liked the concert a lot.")]
    assert [it.nature for it in precedents.consult(mails)] == [Nature.ROUTINE, Nature.URGENT]
    assert precedents.consult(mails, backlog=True)[1].nature is Nature.PERSONAL


def test_the_signs_of_a_sure_mail_are_read(store, clock):
    pressing = replace(bill(9), high_priority=True)
    usual, urgent = Precedents(store, clock, threshold=0.9).consult([bill(9), pressing])
    assert urgent.sure_of(0.9)
    assert (usual.nature, urgent.nature) == (Nature.ROUTINE, Nature.URGENT)


def test_an_idle_learner_is_unloaded_and_its_memory_given_back(store, clock, monkeypatch):
    precedents, trims = Precedents(store, clock), []
    monkeypatch.setattr(memory, "give_back", lambda: trims.append(clock.time - NOW))
    support(Precedents(store, clock))  # what is loaded once for all accounts
    gc.disable()
    tracemalloc.start()
    try:
        support(precedents)
        loaded = tracemalloc.get_traced_memory()[0]
        for _ in range(3):
            clock.time += 400
            precedents.unload_if_idle()
        assert tracemalloc.get_traced_memory()[0] < loaded / 2
    finally:
        tracemalloc.stop()
        gc.enable()
    assert trims == [800]


def test_without_glibc_malloc_is_left_alone(monkeypatch):
    def unknown(name):
        raise ValueError(name)

    loaded = []
    monkeypatch.setattr(os, "confstr", unknown)
    monkeypatch.setattr(ctypes, "CDLL", loaded.append)
    memory.use_one_arena()
    memory.give_back()
    assert not loaded
