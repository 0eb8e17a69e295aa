import numpy as np
import pytest

from envoy_daemon.precedent.learner import ridge
from envoy_daemon.precedent.learner.features import Field
from envoy_daemon.precedent.learner.index import Index
from envoy_daemon.precedent.learner.table import Table
from tests.precedent.learner.mailboxes import bill, chat, history, post


def test_the_quick_gram_matrix_is_the_plain_one(monkeypatch):
    monkeypatch.setattr(ridge, "_BLOCK", 3)
    index = Index(Table.of(history([("A", bill), ("B", chat), ("C", post)], 30)))
    postings, group = index.bags[Field.BODY], np.arange(index.size) // 2
    vectors = np.zeros((45, len(postings.terms)))
    term = np.repeat(np.arange(len(postings.terms)), postings.spread)
    np.add.at(vectors, (group[postings.rows], term), postings.weights)
    assert ridge._gram(postings, group, 45) == pytest.approx(vectors @ vectors.T, abs=1e-4)
