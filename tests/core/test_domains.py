from dataclasses import replace

import pytest

from envoy_daemon.core.domains import organisation
from envoy_daemon.precedent.learner import features
from tests.precedent.learner.mailboxes import ask, bill, chance, history, order, taught, trip
from tests.precedent.learner.test_features import run


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("dhl.de", "dhl.de"),
        ("news.dhl.de", "dhl.de"),
        ("a.github.io", "a.github.io"),
        ("shop.co.uk", "shop.co.uk"),
        ("mail.shop.co.uk", "shop.co.uk"),
        ("news.shop.example", "shop.example"),
        ("mail.shop.xn--55qx5d.cn", "shop.xn--55qx5d.cn"),
        ("localhost", "localhost"),
        ("a..b", "a..b"),
        ("", ""),
    ],
)
def test_a_host_belongs_to_whoever_registered_its_domain(host, expected):
    assert organisation(f"someone@{host}") == expected


def test_the_list_is_loaded_only_when_needed_and_never_fetched():
    code = """
import sys
sys.addaudithook(lambda event, _: event.startswith("socket.") and sys.exit(event))
from envoy_daemon.precedent.learner import features
print("publicsuffixlist" in sys.modules, features.organisation("a@news.dhl.de"))
"""
    assert run(code) == "False dhl.de"


def test_examples_whose_domain_was_cut_otherwise_count_as_much(monkeypatch):
    def parcel(n):
        return replace(order(n), sender="parcels@news.dhl.de")

    kinds = [("Parcels", parcel), ("Bills", bill), ("Travel", trip)]
    with monkeypatch.context() as patch:
        patch.setattr(features, "organisation", lambda address: address.partition("@")[2])
        stored = taught(history(kinds, 4))
    fresh = chance(ask(taught(history(kinds, 4)), parcel(5)), "Parcels")
    assert chance(ask(stored, parcel(5)), "Parcels") == pytest.approx(fresh)
