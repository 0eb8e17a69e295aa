import shlex
import sys
import tomllib
from email.header import Header

import pytest

from tests.support.clutter import issue, issues, offer, piled_up, receipt
from tests.support.user import compose


@pytest.fixture
def edit(envoy, tmp_path, monkeypatch):
    """Runs `backlog --edit` with an editor that changes `text` by a Python expression.

    There, `put(marker, folder)` sets the folder of the group that shows the marker.
    """
    script, opened = tmp_path / "my editor.py", tmp_path / "opened"
    monkeypatch.setenv("EDITOR", "false")
    monkeypatch.setenv("VISUAL", shlex.join([sys.executable, "-S", str(script)]))

    def edit(*changes, then=()):
        script.write_text(f"""
import pathlib, re, sys
path = pathlib.Path(sys.argv[1])
text = path.read_text("utf-8")
pathlib.Path({str(opened)!r}).write_text(text, "utf-8")
def put(marker, folder):
    pattern = f'(?ms)({{marker}}.*?^folder = )[^\\n]*'
    return re.sub(pattern, lambda it: f'{{it[1]}}"{{folder}}"', text, count=1)
for change in {changes!r}:
    text = eval(change)
path.write_bytes(text if isinstance(text, bytes) else text.encode())
""", "utf-8")  # fmt: skip
        result = envoy.command("backlog", "--edit", *then)
        result.opened = opened.read_text("utf-8")
        return result

    return edit


@pytest.fixture
def three_lists(user, envoy, model):
    envoy.filing["mode"] = "llm"
    model.says(lambda request: request.subject.split()[0])
    piled_up(user, [*issues("brew", 3), *issues("tide", 2), *issues("kiln", 1)])


def folders(envoy):
    return {it["subject"].split()[0]: it["folder"] for it in envoy.journal()}


def test_with_no_model_the_user_fills_in_the_plan_and_precedent_carries_on(user, envoy, edit):
    envoy.filing["mode"] = "local"
    code = receipt(0) | {"subject": "Your login code", "body": "Your login code is 481516."}
    piled_up(user, [*issues("brew", 11), *map(receipt, range(11)), *map(offer, range(10)), code])
    user.receives(**issue("brew", 11) | {"subject": "Why banks fail", "body": "An urgent tale."})
    warning = issue("brew", 12) | {"subject": "Your payment failed", "body": "Update your card."}
    recent = [user.receives(**it) for it in (code, warning)]
    result = edit(
        "put('brew', 'News')",
        "put('Your receipt', 'Receipts')",
        "put('Sale', 'Offers')",
        "put('login code', 'Receipts')",
        then=["--apply", "--yes"],
    )
    groups = tomllib.loads(result.opened)["group"]
    assert [(it["mails"], it["folder"]) for it in groups] == [(n, "INBOX") for n in (13, 11, 10, 2)]
    assert [user.count(it) for it in ("News", "Receipts", "Offers")] == [12, 12, 10]
    assert list(map(user.folder_of, recent)) == ["INBOX", "INBOX"]
    assert "2 mails may be urgent" in result.out

    new = [user.receives(**it) for it in (issue("brew", 40), receipt(40))]
    envoy.run_once()
    assert list(map(user.folder_of, new)) == ["News", "Receipts"]


def test_groups_are_renamed_merged_and_left_out_however_the_file_is_saved(
    user, envoy, model, three_lists, edit
):
    envoy.filing["mark_seen"] = True
    edit(
        "put('brew', 'Caf\u00e9')",
        "put('tide', ' cafe\u0301 ')",
        "put('kiln', 'Inbox.')",
        r"'\ufeff' + text.replace('\n', '  \r\n').rstrip()",
    )
    assert "by you" in envoy.command("why", envoy.journal()[0]["id"]).out
    assert "Nothing was changed" in envoy.command("backlog", "--replan", typed="n\n").out
    envoy.command("backlog", "--apply", "--yes")
    assert (user.folders(), user.count("Café"), len(model.requests)) == (["Café", "INBOX"], 5, 6)
    user.client.select_folder("INBOX", readonly=True)
    assert len(user.client.search("UNSEEN")) == 1


@pytest.mark.parametrize("codec", ["utf-16", "cp1252"])
def test_a_plan_is_read_however_notepad_saves_it(envoy, three_lists, edit, codec):
    edit("put('brew', 'Büro')", rf"text.replace('\n', '\r\n').encode('{codec}')")
    assert folders(envoy) == {"Brew": "Büro", "Tide": "Tide", "Kiln": "Kiln"}


@pytest.mark.parametrize(
    ("right", "wrong", "cause"),
    [
        ('folder = "Tide"', "folder = “Sea”", "straight quotes"),
        ('folder = "Tide"', 'folder = "Trash"', "never filed"),
        ('folder = "Tide"', 'folder = "Later/Sea"', "never filed"),
        ('folder = "Tide"', 'foldr = "Sea"', 'no key "foldr"'),
    ],
)
def test_a_mistake_names_its_line_and_loses_neither_plan_nor_edit(
    envoy, three_lists, edit, right, wrong, cause
):
    envoy.snooze["folder"] = "Later"
    result = edit("put('brew', 'Beer')", f"text.replace({right!r}, {wrong!r})")
    line = result.opened.splitlines().index(right) + 1
    assert (result.code, f"line {line}: " in result.err, cause in result.err) == (2, True, True)
    assert folders(envoy) == {"Brew": "Brew", "Tide": "Tide", "Kiln": "Kiln"}
    assert edit(f"text.replace({wrong!r}, {right!r})").code == 0
    assert folders(envoy) == {"Brew": "Beer", "Tide": "Tide", "Kiln": "Kiln"}


def test_an_emptied_file_or_a_failing_editor_changes_nothing(envoy, three_lists, edit, monkeypatch):
    assert "lacked 3 groups" in edit("''").out
    monkeypatch.delenv("VISUAL")
    assert envoy.command("backlog", "--edit").code == 2
    assert folders(envoy) == {"Brew": "Brew", "Tide": "Tide", "Kiln": "Kiln"}


def test_a_hostile_subject_stays_text(user, envoy, edit):
    envoy.filing["mode"] = "local"
    hostile = Header('"]\r\nfolder = "Evil"\u2028[[group]] \\ \x1b[2J\x7f\x9b', "utf-8")
    encoded = hostile.encode(maxlinelen=999).encode()
    user.receives(raw=compose("SUBJECT").replace(b"SUBJECT", encoded), seen=True)
    result = edit()
    [group] = tomllib.loads(result.opened)["group"]
    assert (result.code, group["folder"], "Evil" in group["such_as"][0]) == (0, "INBOX", True)
    assert not set(result.opened + result.out) & set("\x1b\x7f\x9b\u2028\r")
