"""The metrics, as Prometheus gets them."""

import re
import socket
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.support.envoy import eventually
from tests.support.model_replies import move
from tests.support.servers import free_port

ROOT = Path(__file__).parents[2]


def page(port):
    with closing(HTTPConnection("127.0.0.1", port, timeout=20)) as connection:
        connection.request("GET", "/metrics")
        return connection.getresponse().read().decode()


def scrape(port):
    """Such as {"tokens_total main input": 900}."""
    return {
        " ".join([it.name.removeprefix("envoyd_"), *it.labels.values()]): it.value
        for family in text_string_to_metric_families(page(port))
        for it in family.samples
    }


def listens(keys, port=None):
    port = port or free_port()
    keys["metrics"] = {"listen": f"127.0.0.1:{port}"}
    return port


def test_they_follow_the_filing_and_name_nothing_private(server, user, envoy, model):
    port = listens(envoy.top)
    envoy.filing["when"] = "judged"
    envoy.add_account("ann@home.example", server)
    envoy.accounts[1]["port"] = free_port()
    model.says(lambda it: move("Clinic", when="read" if it.subject == "Code" else "now"))
    with envoy.daemon():
        assert eventually(lambda: envoy.status()["connected"])
        user.receives("Results")
        user.receives("Code")
        eventually(lambda: (it := scrape(port))["moves_total main new"] and it["waiting main"])
        shown, text = scrape(port), page(port)
    assert (shown["healthy main"], shown["queue main"], shown["parked main"]) == (1, 0, 0)
    assert shown["decisions_total main llm"] == shown["decision_latency_seconds_count main"] == 2
    assert shown["tokens_total main input"] > shown["tokens_total main output"] > 0
    assert shown["spend_today_usd main"] == pytest.approx(envoy.status()["spend_today_usd"])
    assert [it for key, it in shown.items() if key.startswith("healthy account-")] == [0]
    assert not re.search("@|example|Clinic|Results", text)
    in_manual, in_alerts = (
        set(re.findall(r"envoyd_\w+", (ROOT / name).read_text("utf-8")))
        for name in ("docs/running.md", "deploy/prometheus/alerts.yml")
    )
    assert in_alerts <= in_manual == set(re.findall(r"TYPE (\w+)", text))


def test_a_reload_moves_the_port_unless_the_new_one_is_in_use(kid, envoy):
    envoy.filing["mode"] = "local"
    with envoy.daemon() as reload, socket.create_server(("127.0.0.1", 0)) as taken:
        first = listens(envoy.top)
        assert reload()["restarted"] == []
        listens(envoy.top, taken.getsockname()[1])
        assert "already in use" in reload()["event"]
        assert {"healthy main", "healthy kid"} <= scrape(first).keys()
        mains, kids = listens(envoy.top), listens(envoy.accounts[1])
        assert reload()["restarted"] == []
        assert {key.split()[1] for key in scrape(mains)} == {"main"}
        assert {key.split()[1] for key in scrape(kids)} == {"kid"}
        with pytest.raises(ConnectionRefusedError):
            page(first)
    with pytest.raises(ConnectionRefusedError):
        page(mains)


def test_a_port_in_use_ends_the_daemon_and_is_nothing_to_a_pass(envoy):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = listens(envoy.top, taken.getsockname()[1])
        result = envoy.command()
        assert (result.code, f"127.0.0.1:{port} (Address already in use)" in result.err) == (
            2,
            True,
        )
        assert envoy.command("--once").code == 0
