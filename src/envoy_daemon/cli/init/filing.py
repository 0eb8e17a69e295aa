"""The questions about filing: who decides and at what price, when, snooze and the digest."""

import os
from itertools import count

from envoy_daemon.auth.keys import KEY_VARIABLE
from envoy_daemon.cli.init.questions import Questions
from envoy_daemon.config import ollama
from envoy_daemon.config.sections import Mode
from envoy_daemon.config.starter import Starter
from envoy_daemon.core.folder_names import lies_in
from envoy_daemon.core.values import Folder
from envoy_daemon.core.when import When


def choose_mode(ask: Questions, draft: Starter, mode: Mode | None) -> Mode | None:
    """None leaves it to the config that the account is added to."""
    wants_model = mode in ("llm", "hybrid") or any(draft.llm.values())
    if draft.shared_mode and not (draft.shared_mode == "local" and wants_model):
        return mode
    if mode == "local" or any(draft.llm.values()):
        return mode or "llm"
    ask.explain(
        "With an Anthropic API key, Claude reads the start of each new mail and files it. "
        "Without one, Envoy files only what your own folders make it sure of, "
        "and nothing leaves this machine."
    )
    key = os.environ.get(KEY_VARIABLE, "").strip()
    if key and ask.yes(f"Use the key in ${KEY_VARIABLE}?", default=True):
        if ask.silent or not ask.yes("Keep it in a file, for cron and systemd?", default=True):
            return mode or "llm"
    else:
        key = ask.secret("API key (not shown; Enter for none)").strip()
    if key:
        draft.llm["api_key_file"] = draft.keep_secret("api-key", key)
    elif ollama.is_present():
        ask.explain("A model in Ollama can file mail too, if it can use tools. See `ollama list`.")
        if model := ask.text("Ollama model (Enter for none)", "--ollama", ""):
            use_ollama(draft, model, None)
    return mode or ("llm" if any(draft.llm.values()) else "local")


def use_ollama(draft: Starter, model: str, base_url: str | None) -> None:
    draft.llm.update(ollama.settings(model, base_url))
    draft.filing["workers"] = 1  # it answers one at a time, and the others' timeouts would run


def ask_for_price(ask: Questions, draft: Starter, model: str) -> None:
    ask.explain(
        f"Envoy does not know the price of {model}, which it needs to keep to your daily budget. "
        "Give it in dollars, or 0 if the model runs on your own machine. Enter skips this."
    )
    price_in = ask.dollars("Price of a million input tokens")
    price_out = None if price_in is None else ask.dollars("Price of a million output tokens")
    if price_out is not None:
        draft.llm.update(input_usd_per_mtok=price_in, output_usd_per_mtok=price_out)


def choose_the_rest(
    ask: Questions,
    draft: Starter,
    folders: list[Folder],
    when: When | None,
    snooze: bool | None,
    digest: bool | None,
) -> None:
    if not (general := draft.existing):
        draft.filing["when"] = when or _choose_when(ask)
        draft.snooze["folder"] = _snooze_folder(ask, snooze, folders)
        draft.mute["folder"] = _free_name("Muted", folders)
        draft.block["folder"] = _free_name("Blocked", folders)
        draft.digest["at"] = _digest_time(ask, digest)
        return
    # An added account has the general settings, but for the flags and the folders that are in use.
    draft.filing["when"] = when
    for table, usual in [
        (draft.snooze, general.snooze.folder),
        (draft.mute, general.mute.folder),
        (draft.block, general.block.folder),
    ]:
        if usual and (free := _free_name(usual, folders)) != usual:
            table["folder"] = free
    if snooze not in (None, bool(general.snooze.folder)):
        draft.snooze["folder"] = _snooze_folder(ask, snooze, folders) or False
    if digest not in (None, bool(general.digest.at)):
        draft.digest["at"] = _digest_time(ask, digest) or False


def _choose_when(ask: Questions) -> When:
    ask.explain("Mail that needs you stays in INBOX until you have read it, and is filed then.")
    unread = ask.yes("May newsletters and receipts be filed before you read them?", default=True)
    return "judged" if unread else "read"


def _free_name(usual: str, folders: list[Folder]) -> str:
    """A folder that the user files into already is not taken over."""
    names = (usual if number == 1 else f"{usual} {number}" for number in count(1))
    return next(name for name in names if not any(lies_in(one.name, name) for one in folders))


def _snooze_folder(ask: Questions, wanted: bool | None, folders: list[Folder]) -> str | None:
    name = _free_name("Later", folders)
    if wanted is None:
        ask.explain(f'Mail that you drag to a folder such as "{name}/Tomorrow" can come back then.')
        wanted = ask.yes("Add snooze folders?", default=True)
    return name if wanted else None


def _digest_time(ask: Questions, wanted: bool | None) -> str | None:
    if wanted is None:
        ask.explain("A short mail in INBOX can tell you each morning what was filed unread.")
        wanted = ask.yes("Do you want a digest at 08:00?", default=True)
    return "08:00" if wanted else None
