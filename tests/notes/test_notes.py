import os
import textwrap

import pytest

from envoy_daemon.core.errors import ConfigError, Refusal
from envoy_daemon.notes import MAX_NOTE_BYTES, START, Notes


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "notes" / "envoy").mkdir(parents=True)
    return tmp_path / "notes"


@pytest.fixture
def notes(folder):
    return Notes(folder)


def test_the_packaged_notes_serve_without_a_notes_folder(tmp_path):
    notes = Notes(tmp_path / "absent")
    assert notes.names() == ["envoy/email-organization", START]
    assert notes.listing()[-1].links == ("envoy/email-organization",)
    assert notes.broken_links() == notes.own_names() == []


@pytest.mark.parametrize("name", [START, "envoy/start.md", "[[envoy/start|the start]]"])
def test_the_users_file_overrides_as_windows_saves_it(notes, folder, name):
    notes.read(name)
    (folder / "envoy/start.md").write_bytes("Büro\r\nzwei\r\n".encode("utf-8-sig"))
    assert notes.read(name) == "Büro\nzwei"


@pytest.mark.parametrize(
    ("words", "codec"),
    [
        *(("“Büro”\n5 €", codec) for codec in ("utf-16", "cp1252")),
        ("Coffee goes to Café", "cp1252"),
        ("Keep bills over £50", "cp1252"),
        ("Счета клади в папку Дом", "cp1251"),
        ("請求書は経理へ", "cp932"),
        pytest.param("a\n" * (MAX_NOTE_BYTES // 2 - 1) + "a", "utf-16", id="longest"),
    ],
)
def test_a_note_is_read_however_notepad_saves_it(notes, folder, words, codec):
    (folder / "envoy/start.md").write_text(words, codec, newline="\r\n")
    assert notes.read(START) == words


@pytest.mark.parametrize(
    "name", ["../secret", "envoy/../../secret", "{outside}/secret", "link", "door/secret", ".hid"]
)
def test_nothing_outside_the_notes_can_be_read(notes, folder, tmp_path, name):
    (tmp_path / "secret.md").write_text("hunter2")
    (folder / ".hid.md").write_text("hunter2")
    (folder / "link.md").symlink_to(tmp_path / "secret.md")
    (folder / "door").symlink_to(tmp_path)
    with pytest.raises(Refusal, match="notes_dir"):
        notes.read(name.format(outside=tmp_path))


@pytest.mark.parametrize("name", ["", "nothing", "envoy", "a\x00b", "x" * 5_000, "\ud83d"])
def test_a_senseless_name_is_refused(notes, name):
    with pytest.raises(Refusal):
        notes.read(name)


def test_the_notes_folder_may_itself_be_a_link(folder, tmp_path):
    (folder / "home.md").write_text("Hello")
    (tmp_path / "alias").symlink_to(folder)
    assert Notes(tmp_path / "alias").read("home") == "Hello"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("Bills", "utf-16-le"), "UTF-8"),
        (lambda path: path.write_text("x" * (MAX_NOTE_BYTES + 1)), "64,000 bytes"),
        (lambda path: path.symlink_to("gone.md"), "not a file"),
        (lambda path: path.symlink_to(path.name), "not a file"),
        (os.mkfifo, "not a file"),
    ],
)
def test_an_unreadable_note_is_never_passed_over_in_silence(notes, folder, make, cause):
    make(folder / "envoy/start.md")
    with pytest.raises(Refusal, match=cause):
        notes.read(START)
    assert cause in notes.listing()[-1].problem


def test_broken_links_are_found(notes, folder):
    (folder / "home.md").write_text("[[envoy/start#Keep]], [[envoy/clients]] and [[../up]]")
    assert notes.broken_links() == [("home", "envoy/clients"), ("home", "../up")]


def test_writing_out_overwrites_nothing(notes, folder):
    (folder / "envoy/start.md").write_text("Mine")
    assert notes.write_packaged() == [folder / "envoy/email-organization.md"]
    assert notes.write_packaged() == []
    assert notes.read(START) == "Mine"
    assert notes.own_names() == [START]


def test_a_notes_folder_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(ConfigError, match="notes_dir"):
        Notes(tmp_path / "file").write_packaged()


@pytest.mark.parametrize(
    ("written", "name", "mentioned"),
    [
        ("Anything from my landlord goes to Home.", "Home", True),
        ("rent goes to home", "Private/Home", True),
        ("Gas goes to Bills/2026", "Bills/2026", True),
        ("Bu\u0308ro &\nCo gets the rest", "Büro & Co", True),
        ("房东的邮件放到家庭文件夹", "家庭", True),
        ("Homework goes to School.", "Home", False),
        ("We moved in 2026.", "Bills/2026", False),
        ("See [[clients]].", "Clients", False),
    ],
)
def test_a_note_mentions_the_folders_that_it_names(notes, folder, written, name, mentioned):
    (folder / "rules.md").write_text(written, "utf-8")
    assert notes.mentions(name) is mentioned


OLD = "Be brief. Never put\nbrew in Newsletters.\n\n1) Rent goes to St. Ives\n2) Gas goes to Bills"


@pytest.mark.parametrize(
    ("edited", "anew"),
    [
        (OLD.replace("\n", "\r\n"), []),
        (OLD.replace("put\nbrew in ", "put brew in\n"), []),
        (OLD.replace("Be brief.", "Be kind.").replace("Newsletters", "**Newsletters**"), []),
        (OLD.replace("2)", "2) Trains go to Travel\n3)"), ["Travel"]),
        (OLD.replace("Never put\nbrew", "Put brew"), ["Newsletters"]),
        (OLD.replace("Gas", "Gas and water"), ["Bills"]),
        (f"{OLD}\nSo does water, to St. Ives now", ["St. Ives"]),
    ],
)
def test_only_a_reworded_mention_is_new(notes, folder, edited, anew):
    (folder / "rules.md").write_text(OLD)
    old = notes.wordings()
    (folder / "rules.md").rename(folder / "renamed.md")
    (folder / "renamed.md").write_text(edited)
    names = ("Newsletters", "St. Ives", "Bills", "Travel")
    assert [it for it in names if notes.mentions(it, unless=old.__contains__)] == anew


def test_words_copied_from_the_packaged_notes_are_not_the_users(notes, folder):
    packaged = notes.read(START)
    notes.write_packaged()
    rewrapped = textwrap.fill(packaged, 60, break_on_hyphens=False)
    (folder / "envoy/start.md").write_text(f"Tickets go to Travel\n{rewrapped}\nRent goes to Home")
    names = ("Travel", "Home", "Receipts", "Archive", "Active", "Done", "Finance", "Promotions")
    assert [name for name in names if notes.mentions(name)] == ["Travel", "Home"]


@pytest.mark.parametrize(
    "file",
    [
        "envoy/start.txt",
        "envoy/start.MD",
        "envoy/start.md.txt",
        "Envoy/Start.md",
        "envoy/start",
        "start.md",
    ],
)
def test_the_start_note_is_found_as_editors_name_it_also_beside_an_unedited_copy(
    notes, folder, file
):
    notes.write_packaged()
    (folder / file).parent.mkdir(exist_ok=True)
    (folder / file).write_text("Rent goes to Home.")
    assert notes.read(START) == "Rent goes to Home."
    assert (notes.own_names(), notes.problems()) == ([START], [])


@pytest.mark.parametrize("file", ["Clients.MD", "clients.md.txt", "envoy/clients.markdown"])
def test_a_link_finds_its_note_whatever_the_case_ending_and_folder(notes, folder, file):
    (folder / "envoy/start.md").write_text("Read [[clients]].")
    (folder / file).write_text("Acme goes to Work.")
    assert (notes.read("clients"), notes.broken_links()) == ("Acme goes to Work.", [])


@pytest.mark.parametrize("file", ["password.txt", "password", "start.md.rtf", "start.docx"])
def test_another_text_file_is_named_and_never_read(notes, folder, file):
    (folder / file).write_text("hunter2")
    [problem] = notes.problems()
    assert file in problem
    assert notes.own_names() == []
    with pytest.raises(Refusal):
        notes.read(file)


def test_backups_and_pictures_are_no_notes_and_no_problem(notes, folder):
    for file in ("start.md~", "start.md.bak", ".start.md.swp", "~$start.docx", "plan.png"):
        (folder / "envoy" / file).write_text("Old")
    assert notes.own_names() == notes.problems() == []


def test_of_two_files_for_one_note_the_usual_one_holds_and_the_other_is_named(notes, folder):
    (folder / "envoy/start.md").write_text("Usual")
    (folder / "envoy/start.MD").write_text("Other")
    [problem] = notes.problems()
    assert (notes.read(START), "envoy/start.MD" in problem) == ("Usual", True)


def test_notes_past_the_limits_are_reported_and_the_start_note_still_holds(notes, folder):
    for number in range(1_001):
        (folder / f"client {number}.md").touch()
    (folder / "envoy/start.md").write_text("Mine")
    assert notes.read(START) == "Mine"
    names, files = notes.problems()
    assert "8,000 bytes" in names
    assert "1,000 notes" in files


def test_a_linked_folder_that_is_not_entered_is_named(notes, folder, tmp_path):
    (folder / "door").symlink_to(tmp_path)
    [problem] = notes.problems()
    assert '"door"' in problem
