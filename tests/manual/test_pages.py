"""What the manual shows and links to exists in the program and the repository."""

import re
import shlex

import pytest
import typer

from envoy_daemon.cli.app import COMMANDS, app
from envoy_daemon.config import load_config
from tests.manual.pages import PAGES, ROOT, blocks, prose
from tests.support.home import home, write_config  # noqa: F401


@pytest.fixture(scope="module")
def commands():
    """By name, with the program itself under None."""
    program = typer.main.get_command(app)
    return {None: program} | {name: program.get_command(None, name) for name in COMMANDS}


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page.read_text("utf-8")))
    return {re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings}


def command_lines(text):
    """The arguments of each `envoyd` that a shell example or a code span starts."""
    scripts = "".join(blocks(text, "sh")).replace("\\\n", "").splitlines()
    sessions = re.findall(r"(?m)^\$ (.*)", "".join(blocks(text, "console")))
    spans = [" ".join(it.split()) for it in re.findall(r"`([^`]+)`", prose(text))]
    start = r"(?:sudo -u envoyd |docker compose exec envoyd )?(?:\S*/bin/)?envoyd (.*)"
    for line in (*scripts, *sessions, *spans):
        if found := re.fullmatch(start, line):
            yield shlex.split(found[1], comments=True)


def left_over(command, arguments):
    """Only the parser runs, so no option takes effect. It raises on one that it does not know."""
    context = command.context_class(command, **command.context_settings)
    return command.make_parser(context).parse_args(list(arguments))[1]


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_to_a_file_and_a_heading(page):
    targets = re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page.read_text("utf-8")))
    for target in targets:
        name, _, anchor = target.partition("#")
        file = page.parent / name if name else page
        assert file.exists(), target
        assert not anchor or anchor in anchors(file), target


def test_the_readme_links_every_page():
    readme = (ROOT / "README.md").read_text("utf-8")
    assert [it.name for it in ROOT.glob("docs/*.md") if f"(docs/{it.name})" not in readme] == []


def test_every_config_loads(tmp_path):
    examples = [it for page in PAGES for it in blocks(page.read_text("utf-8"), "toml")]
    configs = [it for it in examples if not it.startswith("[[group]]")]  # that is a backlog's plan
    assert configs
    for config in configs:
        account = "" if "[[accounts]]" in config else '[[accounts]]\nhost = "imap.example"\n'
        assert load_config(write_config(tmp_path, config + account)).accounts


def test_every_command_line_parses(commands):
    lines = [it for page in PAGES for it in command_lines(page.read_text("utf-8"))]
    assert ["--once"] in lines
    for line in lines:
        if rest := left_over(commands[None], line):
            assert rest[0] in commands, line
            assert left_over(commands[rest[0]], rest[1:]) == [], line


def test_every_command_and_option_is_described(commands):
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    assert [name for name in COMMANDS if not re.search(f"`{name}[ `]", reference)] == []
    named = {
        it for page in PAGES for it in re.findall(r"(?<!\w)--?[\w-]+", page.read_text("utf-8"))
    }
    spellings = [[*it.opts, *it.secondary_opts] for each in commands.values() for it in each.params]
    assert [it for it in spellings if it[0].startswith("-") and named.isdisjoint(it)] == []
