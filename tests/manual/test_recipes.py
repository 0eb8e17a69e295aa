"""Each recipe is read from its page, pointed at the test's own servers, and does what it says."""

import re
import shlex
import shutil
import subprocess
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from envoy_daemon.config import load_config, ollama
from tests.manual.pages import PAGES, ROOT, blocks
from tests.support.clutter import issue, issues, piled_up, receipt
from tests.support.http import Served
from tests.support.model import CHAT_PATH
from tests.support.model_replies import keep

HOUR = 3600


class Recipe:
    def __init__(self, title):
        manual = "\n## ".join(page.read_text("utf-8") for page in PAGES)
        [self.text] = re.findall(rf"(?s)\n##+ {re.escape(title)}\n(.*?)\n##+ ", manual)
        [config] = blocks(self.text, "toml")
        self.config = tomllib.loads(config)
        self.commands = "".join(blocks(self.text, "sh")).splitlines()

    def configure(self, envoy):
        """The servers, the logins and the state's place stay the test's own."""
        for table in self.config.keys() - {"accounts", "state_dir"}:
            setattr(envoy, table, self.config[table] | getattr(envoy, table))
        for ours, theirs in zip(envoy.accounts, self.config.get("accounts", []), strict=False):
            ours.update(theirs | ours)

    def run_envoyd(self, envoy):
        """Run its `envoyd` commands, answering yes. Returns what the last one printed."""
        for program, *arguments in (shlex.split(it, comments=True) for it in self.commands):
            if program == "envoyd":
                result = envoy.command(*arguments, typed="y\n")
                assert result.code == 0, result.err
        return result.out


def test_a_flat_inbox(user, envoy, model):
    recipe = Recipe("A flat inbox")
    recipe.configure(envoy)
    envoy.filing["dry_run"] = True  # as after `init`
    [note] = blocks(recipe.text, "markdown")
    envoy.note("envoy/start", note)
    model.says(
        lambda it: "Newsletters" if note.strip() in it.system and "Brew" in it.subject else keep()
    )
    *old, personal = piled_up(user, [*issues("brew", 2), {"subject": "Dinner?"}])
    # The fixture writes the config anew for each command, which would undo `go-live`.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(type(envoy), "config_file", envoy.config_file)
        recipe.run_envoyd(envoy)
        new = user.receives(**issue("brew", 2))
        envoy.run_once()
    assert [user.folder_of(it) for it in (*old, new)] == ["Newsletters"] * 3
    assert user.folder_of(personal) == "INBOX"


@pytest.mark.skipif(not all(map(shutil.which, ["jq", "curl"])), reason="it needs jq and curl")
def test_a_phone_that_rings_only_for_what_matters(user, envoy, model, monkeypatch):
    rung = []

    class Ntfy(BaseHTTPRequestHandler):
        def do_POST(self):
            rung.append((self.path, self.rfile.read(int(self.headers["Content-Length"])).decode()))
            self.send_response(200)
            self.end_headers()

    recipe = Recipe("A phone that rings only for what matters")
    envoy.top |= recipe.config
    monkeypatch.setenv("no_proxy", "*")
    model.says(lambda asked: "Receipts" if "Receipt" in asked.subject else keep())
    user.receives("Receipt"), user.receives('Büro "$(touch hacked)"', "bo@work.example")
    with Served(HTTPServer(("127.0.0.1", 0), Ntfy)) as ntfy:
        script = "\n".join(recipe.commands).replace("https://ntfy.sh", ntfy.url)
        assert "https:" not in script
        (envoy.home / "ring.sh").write_text(script)
        envoy.run_once()
    assert rung == [("/your-topic", 'bo@work.example: Büro "$(touch hacked)"')]


def test_reading_on_the_phone(user, envoy, model):
    Recipe("Reading on the phone").configure(envoy)
    model.says("Receipts")
    envoy.clock.skip(-HOUR)
    envoy.run_once()
    envoy.clock.skip(HOUR)
    unread, opened = user.receives(**receipt(1)), user.receives(**receipt(2), seen=True)
    envoy.run_once()
    assert "Later/Tomorrow" in user.folders()
    envoy.clock.skip(1.9 * HOUR)
    envoy.run_once()
    assert user.folder_of(opened) == "INBOX"
    envoy.clock.skip(0.2 * HOUR)
    envoy.run_once()
    assert [user.folder_of(it) for it in (unread, opened)] == ["INBOX", "Receipts"]


def test_all_local_with_ollama(user, envoy, model, monkeypatch):
    recipe = Recipe("All local with Ollama")
    monkeypatch.delenv("OLLAMA_HOST", raising=False)
    assert recipe.config["llm"] == ollama.settings("qwen3", None)  # what `init --ollama` writes
    recipe.configure(envoy)
    envoy.llm["base_url"] += "/v1"
    model.models = {"qwen3"}
    model.says("Receipts")
    mail = user.receives(**receipt(1))
    envoy.run_once()
    assert user.folder_of(mail) == "Receipts"
    assert [it.path for it in model.requests] == [CHAT_PATH]
    assert envoy.entry(mail)["cost_usd"] == 0


def test_an_assistants_mailbox(user, envoy, model):
    recipe = Recipe("An assistant's mailbox")
    recipe.configure(envoy)
    assert envoy.config.filing == load_config(ROOT / "examples/assistant/config.toml").filing
    copying = "\n".join(it for it in recipe.commands if not it.startswith("envoyd"))
    subprocess.run(["sh", "-ec", copying], cwd=ROOT, env={"HOME": str(envoy.home)}, check=True)
    envoy.top["notes_dir"] = ".config/envoyd/notes"
    model.says(lambda it: it.subject if "belongs to an assistant" in it.system else keep())
    request, notice = user.receives("Active"), user.receives("Archive")
    envoy.run_once()
    assert user.folder_of(request) == "Active"
    report = user.receives("Done", headers={"In-Reply-To": request.message_id})
    envoy.run_once()
    mails = request, report, notice
    assert [user.folder_of(it) for it in mails] == ["Done", "Done", "Archive"]
    assert [user.flags_of(it) for it in mails] == [{"\\Seen"}] * 3
    model.says("One task is finished.")
    assert "One task is finished." in recipe.run_envoyd(envoy)

    assert envoy.config.requests == load_config(ROOT / "examples/assistant/config.toml").requests
    envoy.requests["send_command"] = ["sh", "-c", "cat > sent"]
    question = user.receives("Summarize completed work from today", "ann@example.com")
    envoy.run_once()
    assert question.subject in model.requests[-1].opening
    assert user.folder_of(question) == "Requests"
    assert "One task is finished." in (envoy.home / "sent").read_text()


def test_a_familys_server(user, kid, envoy, model):
    Recipe("A family's server").configure(envoy)
    model.key = "the-family-key"
    (envoy.home / "api-key").write_text(model.key)
    (envoy.home / "notes-ann/envoy").mkdir(parents=True)
    (envoy.home / "notes-ann/envoy/start.md").write_text("Rent goes to Home.")
    model.says(lambda it: "Home" if "Rent goes to Home." in it.system else keep())
    user.receives("Blood test", "lab@clinic.example", folder="Health", seen=True)
    for number in range(1, 6):
        user.receives(f"Rent {number}", "jo@lettings.example", folder="Home", seen=True)
        kid.receives(**issue("chess", number), folder="Chess", seen=True)
    anns, kids = user.receives("Rent 6", "jo@lettings.example"), kid.receives(**issue("chess", 6))
    kid.receives("A secret", "sam@school.example")
    envoy.run_once()
    assert (user.folder_of(anns), kid.folder_of(kids)) == ("Home", "Chess")
    [request] = model.requests
    assert request.subject == "Rent 6"
    assert b"Health" not in request.raw and b"Blood" not in request.raw
    assert envoy.config.total_budget_usd == 0.5
