"""Settings for each account."""

import re

import pytest

from envoy_daemon.config import load_config
from envoy_daemon.config.load import parse_config
from envoy_daemon.core.errors import ConfigError
from tests.support.envoy import eventually
from tests.support.model import ModelServer
from tests.support.model_replies import text


@pytest.fixture
def load(tmp_path):
    def load(general="", kid="", ann=""):
        login = '\n[[accounts]]\nhost = "127.0.0.1"\nname = '
        config = parse_config(f'{general}{login}"ann"\n{ann}{login}"kid"\n{kid}', tmp_path / "c")
        return [config.of(it) for it in config.accounts]

    return load


def test_tables_merge_and_false_gives_the_default(load, tmp_path):
    ann, kid = load(
        'filing = {when = "read", mark_seen = true}\nsnooze.folder = "Later"\non_trouble = ["a"]',
        'notes_dir = "kid"\nsnooze = false\non_trouble = false\nfiling.mark_seen = false',
    )
    assert (kid.filing.when, kid.filing.mark_seen, ann.filing.mark_seen) == ("read", False, True)
    assert (kid.snooze.folder, kid.on_trouble, kid.notes_dir) == (None, None, tmp_path / "kid")
    assert kid.of(kid.accounts[0]) == ann


def test_a_key_stays_with_its_server_and_a_price_with_its_model(load):
    general = 'llm = {api_key_file = "key", input_usd_per_mtok = 1, output_usd_per_mtok = 2}'
    ann, kid = load(general, 'llm.base_url = "http://127.0.0.1:1"', 'llm.model = "other"')
    assert (ann.llm.api_key_file.name, ann.llm.input_usd_per_mtok) == ("key", None)
    assert kid.llm.api_key_file is None
    _, kid = load(general, 'llm = {api = "OpenAI", base_url = "http://127.0.0.1:1", model = "m"}')
    assert (kid.llm.api, kid.llm.api_key_file) == ("openai", None)
    _, kid = load(general, 'llm.api_key_command = ["pass"]')
    assert (kid.llm.api_key_file, kid.llm.input_usd_per_mtok) == (None, 1)


def test_a_total_that_is_not_given_has_room_for_each_own_budget(load):
    assert load(kid="llm.daily_budget_usd = 5")[0].total_budget_usd == 6
    assert load("", "llm.daily_budget_usd = 2", "llm.daily_budget_usd = 2")[0].total_budget_usd == 4
    assert load(kid='llm.model = "other"')[0].total_budget_usd == 1


def test_accounts_may_complete_a_table(load):
    general = 'requests.owners = ["a@b.example"]\nllm.daily_budget_usd = 3'
    own = 'requests.address = "x@b.example"\nllm.daily_budget_usd = 2'
    ann, kid = load(general, 'requests.subject_prefix = "Q:"', own)
    assert (ann.requests.address, kid.requests.address) == ("x@b.example", None)
    assert (kid.requests.owners, ann.total_budget_usd) == (["a@b.example"], 3)
    with pytest.raises(ConfigError, match=r"\[requests\] needs address"):
        load(general, ann=own)


@pytest.mark.parametrize(
    ("general", "own", "says"),
    [
        ("", "filing.threshold = 2", "threshold in [accounts.filing] (account 2) must be"),
        ("", "filing.treshold = 1", 'in [accounts.filing] (account 2); did you mean "threshold"'),
        ("", "filling.mode = 1", 'did you mean "filing"'),
        ("", 'mode = "local"', "[accounts.filing] for this account alone"),
        ("", 'state_dir = "x"', "state_dir belongs at the top"),
        ("", 'filing.notes_dir = "x"', "under [[accounts]], above [accounts.filing]"),
        ("", 'ageing = [{folder = "A"}]', "in [[accounts.ageing]] (account 2, rule 1) is missing"),
        (
            'ageing = [{folder = "A", after = "1d", to = "B"}]',
            'privacy.folders = ["A"]',
            "[[accounts.ageing]] (account 2)",
        ),
        (
            'snooze.folder = "A"',
            'filing.stages = ["A", "B"]',
            "[accounts.snooze] (account 2) would",
        ),
        ("", "filing = 1", "starts with [accounts.filing]"),
        ("", 'notes_dir = ""\non_trouble = []', "in [[accounts]] (account 2) must"),
        ("", 'privacy.senders = ["Dr Smith"]', "[accounts.privacy] (account 2) must hold addr"),
        ('follow_up.after = "3d"', 'filing.mode = "local"', "[accounts.follow_up] (account 2) ne"),
        ('follow_up.after = "3d"', 'filing.mode = "local"', "follow_up = false"),
        ("filing.threshold = 2", "filing.workers = 1", "threshold in [filing] must be"),
    ],
)
def test_a_mistake_is_named_where_it_stands(load, general, own, says):
    with pytest.raises(ConfigError, match=re.escape(says)):
        load(general, own)


def test_each_account_has_its_own_notes_model_and_dry_run(user, kid, envoy, model):
    envoy.note("envoy/start", "Ann's rule.")
    (envoy.home / "notes").rename(envoy.home / "notes-ann")
    envoy.accounts[0]["notes_dir"] = "notes-ann"
    with ModelServer() as other:
        envoy.accounts[1] |= {"filing": {"dry_run": True}, "llm": {"base_url": other.url}}
        model.says("Bills")
        other.says("School")
        bill, homework = user.receives(), kid.receives()
        with envoy.daemon():
            eventually(lambda: {it["state"] for it in envoy.journal()} == {"filed", "planned"})
        assert (user.folder_of(bill), kid.folder_of(homework)) == ("Bills", "INBOX")
        assert ["Ann's rule." in it.system for it in model.requests + other.requests] == [1, 0]
        assert "Model of kid" in envoy.command("doctor").out
        assert (len(model.requests), len(other.requests)) == (2, 2)
    assert envoy.command("backlog", "--apply", "--yes").err.startswith("envoyd: kid: A dry run")
    mains, kids = envoy.command("notes", "envoy/start").out.split("\nkid\n")
    assert "Ann's rule." in mains and "Ann's rule." not in kids
    assert "notes-ann" not in envoy.command("--account", "kid", "notes").out

    assert "--account kid go-live" in envoy.command("go-live").out
    assert "kid is live" in envoy.command("--account", "kid", "go-live").out
    config = load_config(envoy.home / "config.toml")
    assert not config.of(config.accounts[1]).filing.dry_run


def test_the_dry_run_flag_holds_for_an_account_that_says_it_is_live(kid, envoy, model):
    envoy.accounts[1]["filing"] = {"dry_run": False}
    model.says("School")
    mail = kid.receives()
    assert envoy.command("--dry-run", "--once").code == 0
    assert (envoy.entry(mail)["state"], kid.folder_of(mail)) == ("planned", "INBOX")


def test_a_local_account_is_kept_from_the_model(user, kid, envoy, model):
    envoy.accounts[1]["filing"] = {"mode": "local"}
    kid.receives()
    envoy.run_once()
    assert model.requests == []
    model.says(lambda _: text("Nothing is due."))
    asked = envoy.command("ask", "What is due?")
    assert re.match(r"main\nNothing is due.*\nkid\nThis mailbox is not asked", asked.out, re.S)
    assert (asked.code, len(model.requests)) == (0, 1)
    assert re.findall(r"Mode:? +(\w+)", envoy.command("status").out) == ["llm", "local"]


def test_an_account_stops_at_its_own_budget_and_at_the_total(user, kid, envoy, model):
    model.says("Bills")
    envoy.accounts[1]["llm"] = {"daily_budget_usd": 0}
    bill, homework = user.receives(), kid.receives()
    envoy.run_once()
    assert (user.folder_of(bill), kid.folder_of(homework)) == ("Bills", "INBOX")
    assert "of its own budget of $0" in envoy.command("status").out
    envoy.accounts[1]["llm"]["daily_budget_usd"], envoy.llm["daily_budget_usd"] = 5, 1e-9
    envoy.run_once()
    assert kid.folder_of(homework) == "INBOX"
    del envoy.llm["daily_budget_usd"]
    envoy.run_once()
    assert kid.folder_of(homework) == "Bills"


def test_an_account_without_its_key_holds_up_no_other(user, kid, envoy, model):
    envoy.accounts[1]["llm"] = {"api_key_file": "missing"}
    model.says("Bills")
    bill = user.receives()
    assert (list(envoy.try_once()), user.folder_of(bill)) == (["kid"], "Bills")
