"""Make the user's notes hold in `hybrid`, although precedent cannot read them.

Precedent acts alone on a kind of mail only once the model has agreed with it under the present
notes. Each template of a list or sender is a kind, and the rest of its mail is one more.
"""

from envoy_daemon.core.values import INBOX
from envoy_daemon.filing.decide.decider import Case
from envoy_daemon.notes import Notes
from envoy_daemon.precedent.learner import features, sketch
from envoy_daemon.precedent.learner.kinds import SAME_KIND, Profile
from envoy_daemon.store import Store
from envoy_daemon.store.agreements import Agreement
from envoy_daemon.store.job import Decision
from envoy_daemon.store.kinds import Kind
from envoy_daemon.store.plan_mail import Source


class Agreements:
    def __init__(self, notes: Notes, store: Store) -> None:
        self._notes = notes
        self._store = store
        self._version, self._digest = "", ""

    def own_notes(self) -> str:
        """Their digest, or "" if the user has none. A sync changes only their version."""
        if (version := self._notes.version()) != self._version:
            self._version = version
            self._digest = self._notes.digest() if self._notes.own_names() else ""
        return self._digest

    def allow(self, case: Case, by_precedent: Decision) -> bool:
        if not (notes := self.own_notes()):
            return True
        hides = _leaves_unread(case, by_precedent)
        agreed = [
            agreement
            for agreement in self._store.agreements.of(notes, Source.of(case.mail).name)
            if agreement.folder == by_precedent.folder and (agreement.left_unread or not hides)
        ]
        blob = features.extract(case.mail)
        if any(_are_one_kind(blob, agreement.features) for agreement in agreed):
            return True
        has_free_form = any(not agreement.follows_template for agreement in agreed)
        return has_free_form and not self._follows_template(case, blob)

    def record(self, notes: str, case: Case, by_precedent: Decision, by_model: Decision) -> None:
        """The model agrees if it is sure of the same folder, and lets the mail go no later.

        A backlog has its own way of asking about few mails, and old mail says little of new.
        """
        is_no_later = by_model.when in ("now", by_precedent.when)
        agrees = by_model.folder == by_precedent.folder and by_model.sure and is_no_later
        if agrees and notes and notes == self.own_notes() and case.job.kind is not Kind.BACKLOG:
            blob = features.extract(case.mail)
            agreement = Agreement(
                by_model.folder,
                blob,
                self._follows_template(case, blob),
                _leaves_unread(case, by_model),
            )
            self._store.agreements.add(notes, Source.of(case.mail).name, agreement)

    def _follows_template(self, case: Case, blob: bytes) -> bool:
        """A reply repeats what it quotes, and that is no template."""
        filed = self._store.examples.features(case.precedent.candidates[0].similar).values()
        return not _profile(blob).is_reply and any(_are_one_kind(blob, mail) for mail in filed)


def _leaves_unread(case: Case, decision: Decision) -> bool:
    return decision.folder != INBOX and decision.when == "now" and not case.mail.stub.seen


def _are_one_kind(blob: bytes, stored: bytes) -> bool:
    try:
        features.check([stored])
    except features.DamagedFeatures:
        return False
    return _profile(blob).distance(_profile(stored)) < SAME_KIND


def _profile(blob: bytes) -> Profile:
    return Profile.of(sketch.read(blob))
