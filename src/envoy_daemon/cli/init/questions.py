"""Ask the user for the settings that no flag gave."""

import getpass
import re
import sys
from collections.abc import Collection

from envoy_daemon.cli.output import say
from envoy_daemon.core.errors import ConfigError


class Questions:
    """With `silent`, or once stdin has ended, each default is taken unasked."""

    def __init__(self, *, silent: bool) -> None:
        self.silent = silent

    @property
    def at_terminal(self) -> bool:
        return not self.silent and sys.stdin.isatty()

    def explain(self, message: str) -> None:
        if not self.silent:
            say(f"\n{message}")

    def text(self, question: str, flag: str, default: str | None = None) -> str:
        hint = f" [{default}]" if default else ""
        while not (answer := self._read(f"{question}{hint}: ").strip()) and default is None:
            if self.silent:
                raise ConfigError(f"There is no answer to: {question}; give it with {flag}.")
        return answer or default or ""

    def dollars(self, question: str) -> float | None:
        while answer := self.text(question, "", ""):
            if amount := re.fullmatch(r"\$?\s*([0-9]*[.,]?[0-9]+)\s*\$?", answer):
                return float(amount[1].replace(",", "."))
            say("Give a number, such as 0.25, or press Enter.")
        return None

    def secret(self, question: str) -> str:
        return self._read(f"{question}: ", hidden=True)

    def choice(self, question: str, options: Collection[str], default: str) -> str:
        while True:
            answer = self.text(f"{question} ({', '.join(options)})", "", default).lower()
            if matches := [option for option in options if option.startswith(answer)]:
                return matches[0]

    def yes(self, question: str, *, default: bool) -> bool:
        return self.choice(question, ("yes", "no"), "yes" if default else "no") == "yes"

    def _read(self, prompt: str, *, hidden: bool = False) -> str:
        if self.silent:
            return ""
        try:
            return getpass.getpass(prompt) if hidden and self.at_terminal else input(prompt)
        except EOFError:
            print()
            if self.at_terminal:
                raise ConfigError("The input ended, so nothing was written.") from None
            self.silent = True
            return ""
