import pytest

from envoy_daemon.cli.init import account
from envoy_daemon.config import load_config
from tests.cli.in_process import envoyd, flags
from tests.support.home import home, shell  # noqa: F401


@pytest.fixture
def password(tmp_path, server):
    (tmp_path / "pw").write_text(server.password)
    return tmp_path / "pw"


def test_the_address_is_kept_though_the_login_is_another(server, password):
    given = "--address", "Ann@Example.com", "--password-file", password
    assert envoyd("init", *flags(server), *given, "--yes")[0] == 0
    assert load_config().accounts[0].addresses == ["ann@example.com"]


@pytest.mark.variant("starttls")
def test_flags_write_a_working_config_that_starts_in_a_dry_run(server, password):
    status, output = envoyd("init", *flags(server), "--password-file", password, "--yes")
    assert status == 0 and "envoyd --once" in output and "envoyd go-live" in output
    filing = load_config().filing
    assert (filing.dry_run, filing.mode, filing.refile_when_marked_unread) == (True, "local", True)
    assert envoyd("doctor")[0] == 0


def test_answers_do_the_same_and_secrets_go_to_private_files(server, tmp_path):
    other = tmp_path / ".config/envoyd/password"
    other.parent.mkdir(parents=True)
    other.write_text("someone else's")
    answers = ["ann@home.example", "", f"{server.host}:{server.port}", "none", server.user]
    status, output = shell("init", typed="\n".join([*answers, server.password, "sk-key", "n\n"]))
    assert status == 0 and "Logged in" in output
    config = load_config()
    assert (config.filing.mode, config.filing.when) == ("llm", "read")
    for file, secret in [
        (config.accounts[0].password_file, server.password),
        (config.llm.api_key_file, "sk-key"),
    ]:
        assert (file.read_text(), file.stat().st_mode & 0o777) == (f"{secret}\n", 0o600)
        assert secret not in output + other.with_name("config.toml").read_text()
    assert other.read_text() == "someone else's"


@pytest.mark.parametrize(
    ("folder", "mode", "warns"),
    [("Archive", "local", True), ("Bills", "local", False), ("Archive", "hybrid", False)],
)
def test_local_mode_without_folders_is_warned_of(
    server, user, model, password, folder, mode, warns
):
    user.creates(folder)
    given = ["--password-file", password, "--mode", mode, "--base-url", model.url, "--yes"]
    status, output = envoyd("init", *flags(server), *given)
    assert (status, "nothing to learn" in output, "backlog --edit" in output) == (0, warns, warns)
    assert load_config().filing.when == "judged"


@pytest.mark.parametrize(("answer", "when"), [("", "judged"), ("n", "read")])
def test_it_asks_whether_mail_may_leave_unread(server, password, answer, when):
    given = ["--password-file", password, "--mode", "local", "--no-check"]
    status, output = envoyd("init", *flags(server), *given, typed=f"{answer}\n")
    assert status == 0 and "before you read them?" in output
    assert load_config().filing.when == when


def test_a_login_in_netrc_is_used(server, tmp_path):
    entry = f"machine {server.host} login {server.user} password {server.password}"
    (tmp_path / ".netrc").write_text(entry)
    place = ["--host", server.host, "--port", server.port, "--security", "none"]
    assert envoyd("init", "--address", "ann@home.example", *place, "--yes")[0] == 0
    assert load_config().accounts[0].uses_netrc


def test_a_refused_login_writes_nothing(server, tmp_path):
    status, output = envoyd("init", *flags(server), typed="wrong\n")
    assert status == 1 and "refused the login" in output
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_what_cannot_be_guessed_names_its_flag():
    status, output = envoyd("init", "--address", "ann@home.example")
    assert status == 2 and "--host" in output


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("ann@GMail.com", ("imap.gmail.com", 993, "tls", "ann@GMail.com", None)),
        ("ann@me.com", ("imap.mail.me.com", 993, "tls", "ann", None)),
        ("ann@pm.me --ca-file c.pem", ("127.0.0.1", 1143, "starttls", "ann@pm.me", None)),
        (
            "ann@work.example --provider microsoft --client-id app",
            ("outlook.office365.com", 993, "tls", "ann@work.example", "microsoft"),
        ),
        ('a"\\ö --host imap.example --port 143', ("imap.example", 143, "starttls", 'a"\\ö', None)),
    ],
)
def test_providers_are_known_by_address_or_name(given, expected, monkeypatch):
    monkeypatch.setattr(account, "try_login", lambda *_: pytest.fail("--no-check logged in"))
    arguments = ["--address", *given.split(), "--password-file", "pw", "--no-check", "--yes"]
    assert envoyd("init", *arguments)[0] == 0
    [it] = load_config().accounts
    assert (it.host, it.port, it.security, it.user, it.oauth and it.oauth.provider) == expected


@pytest.mark.parametrize(("more", "folder"), [(["--yes"], "Later 2"), (["--no-snooze"], None)])
def test_it_offers_snooze_and_spares_a_folder_in_use(server, user, password, more, folder):
    user.creates("later/Reading")
    assert envoyd("init", *flags(server), "--password-file", password, *more)[0] == 0
    assert load_config().snooze.folder == folder


def test_it_turns_on_mute_and_block_and_spares_a_folder_in_use(server, user, password):
    user.creates("blocked")
    assert envoyd("init", *flags(server), "--password-file", password, "--yes")[0] == 0
    assert (load_config().mute.folder, load_config().block.folder) == ("Muted", "Blocked 2")


@pytest.mark.parametrize(("more", "at"), [(["--yes"], "08:00"), (["--no-digest"], None)])
def test_it_offers_the_digest(server, password, more, at):
    assert envoyd("init", *flags(server), "--password-file", password, *more)[0] == 0
    assert load_config().digest.at == at
