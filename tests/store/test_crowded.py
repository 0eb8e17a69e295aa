"""Work that has nothing to do with waiting or snoozed mail does not grow with it."""

import pytest

from envoy_daemon.core.condition import ONCE_READ
from envoy_daemon.core.values import Folder, FolderStatus, Mail, Ref, Role, Stub
from envoy_daemon.store.job import State, Timing
from envoy_daemon.store.kinds import Kind


def steps_of(store, work):
    """Those of SQLite's virtual machine."""
    steps = []
    store._db._connection.set_progress_handler(lambda: steps.append(1), 1)
    work(store)
    store._db._connection.set_progress_handler(None, 1)
    return len(steps)


def crowd(store, uids):
    def add(uid, folder, kind, state):
        stub = Stub(Ref(folder, 1, uid), f"{folder}{uid}", f"<{uid}@{folder}>", 0, 0)
        timing = Timing(ONCE_READ).as_columns()
        store.jobs.add_decided(Mail(stub), kind, state, folder="Bills", **timing)

    with store.transaction():
        store.inbox.update_unread(add=uids, drop=())
        for uid in uids:
            add(uid, "INBOX", Kind.NEW, State.WAITING)
            add(uid, "Later/Friday", Kind.SNOOZE, State.WAITING)
            add(uid, "Elsewhere", Kind.NEW, State.FILED)
            store.outbox.remember(f"notice {uid}")


@pytest.mark.parametrize(
    "work",
    [
        pytest.param(lambda store: store.waiting.at([7]), id="a mail that was read"),
        pytest.param(lambda store: store.waiting.wanting_answers(), id="sent mail"),
        pytest.param(lambda store: store.waiting.observed_in_the_future(), id="the clock"),
        pytest.param(lambda store: store.waiting.snooze_folders(), id="snooze folders"),
        pytest.param(lambda store: store.waiting.snoozed_among(["<7@later/friday>"]), id="a reply"),
        pytest.param(lambda store: store.journal.corrections(), id="corrections"),
        pytest.param(lambda store: store.outbox.pending(), id="outbox"),
    ],
)
def test_it_takes_no_more_steps_among_many(store, work):
    crowd(store, range(1, 50))
    among_few = steps_of(store, work)
    crowd(store, range(50, 500))
    assert steps_of(store, work) < 1.5 * among_few


def test_a_survey_of_many_folders_does_not_read_them_all_again_for_each(store):
    def survey_one(store):
        store.folders.mark_surveyed("Folder7", status := FolderStatus(1, 2, 1, 0))
        assert store.folders.known()["Folder7"].unchanged(status)

    steps = []
    for count in (10, 500):
        with store.transaction():
            store.folders.appear((Folder(f"Folder{n}", Role.ORDINARY) for n in range(count)), 0)
        store.folders.known()
        steps.append(steps_of(store, survey_one))
    assert steps[1] < 1.5 * steps[0]


def statement(uid, folder="INBOX"):
    stub = Stub(Ref(folder, 1, uid), f"statement {uid}", f"<{uid}@bank.example>", 0, 0)
    return Mail(stub, sender="post@bank.example", sender_name="Bank", via="list.example")


@pytest.mark.parametrize(
    "work",
    [
        pytest.param(lambda store: store.senders.knows("bank.example", "bank"), id="both"),
        pytest.param(lambda store: store.senders.knows_domain("bank.example"), id="domain"),
        pytest.param(lambda store: store.senders.knows_route("list.example", "x"), id="route"),
        pytest.param(lambda store: store.senders.named("bank"), id="namesakes"),
        pytest.param(lambda store: store.senders.at("bank.example"), id="senders"),
        pytest.param(lambda store: store.senders.domains(), id="domains"),
    ],
)
def test_asking_after_a_sender_does_not_read_all_their_unfiled_mail(store, work):
    store.mails.note(map(statement, range(1, 50)))
    among_few = steps_of(store, work)
    store.mails.note(map(statement, range(50, 500)))
    assert steps_of(store, work) < 1.5 * among_few
