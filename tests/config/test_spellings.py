import pytest

from envoy_daemon.config.go_live import end_dry_run
from envoy_daemon.config.load import parse_config
from envoy_daemon.core.errors import ConfigError

ACCOUNT = '\n[[accounts]]\nhost = "127.0.0.1"\n'


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ('filing.mode = " Local"', 'filing.mode = "local"'),
        ('Filing.Dry-Run = "Yes"', "filing.dry_run = true"),
        ("filing.refile_when_marked_unread = 0", "filing.refile_when_marked_unread = false"),
        ('filing.threshold = "95 %"', "filing.threshold = 0.95"),
        ('filing.workers = "8"', "filing.workers = 8"),
        ("filing.workers = 8.0", "filing.workers = 8"),
        ('llm.daily_budget_usd = "1.5"', "llm.daily_budget_usd = 1.5"),
        ('llm.daily_budget_usd = "$1,50"', "llm.daily_budget_usd = 1.5"),
        ('llm.daily_budget_usd = "0.125"', "llm.daily_budget_usd = 0.125"),
        ('llm.timeout_seconds = "30s"', "llm.timeout_seconds = 30"),
        ('privacy.folders = "My health"', 'privacy.folders = ["My health"]'),
        ("privacy.folders = [2026]", 'privacy.folders = ["2026"]'),
        ("snooze.morning = 07:30:00", 'snooze.morning = "07:30"'),
        ("snooze.morning = 7:30 # early", 'snooze.morning = "7:30"'),
        ("digest = {at = 08:00}", 'digest.at = "08:00"'),
        ("digest.at = 5:30 PM", 'digest.at = "5:30 PM"'),
        ("digest.at = 8am", 'digest.at = "8am"'),
        ('digest.days = "Mon-Fri"', 'digest.days = ["mon", "tue", "wed", "thu", "fri"]'),
        ('digest.days = ["weekdays"]', 'digest.days = ["mon", "tue", "wed", "thu", "fri"]'),
        ('digest.days = "Friday, Monday"', 'digest.days = ["mon", "fri"]'),
        ('filing.grace = "5M"', 'filing.grace = "5m"'),
        ('on_trouble = "notify-me"', 'on_trouble = ["notify-me"]'),
    ],
)
def test_what_nobody_could_mistake_is_taken_as_meant(tmp_path, typed, meant):
    def settings(content):
        config = parse_config(content, tmp_path / "config.toml")
        return config.of(config.accounts[0]).model_dump(exclude={"accounts"})

    assert settings(typed + ACCOUNT) == settings(ACCOUNT + typed) == settings(meant + ACCOUNT)
    assert settings(meant + ACCOUNT) != settings(ACCOUNT)


@pytest.mark.parametrize(
    "typed",
    [
        'llm.daily_budget_usd = "1,500"',
        'llm.daily_budget_usd = "1.500"',
        'llm.daily_budget_usd = "5 €"',
        'llm.daily_budget_usd = "nan"',
        "llm.daily_budget_usd = true",
        'filing.workers = "2.5"',
        'filing.dry_run = "maybe"',
        "filing.grace = 15",
        "digest.at = 8",
        "digest.at = 25:00",
        "digest.days = [1, 5]",
        'digest.days = "Mon-Fri except Wed"',
        'follow_up.after = "1M"',
        'privacy.senders = "a@clinic.example b@bank.example"',
        'on_trouble = "mail me | wall"',
        'filing.mode = "llm"\nfiling.Mode = "local"',
    ],
)
def test_what_is_in_doubt_is_refused_by_its_key(tmp_path, typed):
    key = typed.splitlines()[-1].split()[0].rpartition(".")[2]
    with pytest.raises(ConfigError, match=key):
        parse_config(typed + ACCOUNT, tmp_path / "config.toml")


def test_a_time_inside_a_text_is_left_as_it_is(tmp_path):
    typed = """on_trouble = ["say at = 8:00, now", 'at = 8am}', '''\nat = 8:00\n''']"""
    config = parse_config(typed + ACCOUNT, tmp_path / "config.toml")
    assert config.on_trouble == ["say at = 8:00, now", "at = 8am}", "at = 8:00\n"]


@pytest.mark.parametrize("after", ["6M", "6m", "6 m", "1y 6m"])
def test_ageing_refuses_what_could_be_minutes_or_months(tmp_path, after):
    rule = f'[[ageing]]\nfolder = "News"\nto = "Archive"\nafter = "{after}"'
    with pytest.raises(ConfigError, match=r'after in \[\[ageing.*"6 minutes" or "6 months"'):
        parse_config(rule + ACCOUNT, tmp_path / "config.toml")


@pytest.mark.parametrize("value", ['"True"', "1", "'on'"])
def test_go_live_knows_these_spellings(tmp_path, value):
    file = tmp_path / "config.toml"
    file.write_text(f"filing.Dry-Run = {value}{ACCOUNT}")
    assert end_dry_run(file)
    assert file.read_text() == f"filing.Dry-Run = false{ACCOUNT}"
