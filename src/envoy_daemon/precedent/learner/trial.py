"""One mail of a replay."""

from dataclasses import dataclass
from typing import Literal

from envoy_daemon.core.values import INBOX, Example, Precedent
from envoy_daemon.core.when import When, time_for


@dataclass(frozen=True, slots=True)
class Trial:
    """A mail, and what precedent said before it had seen where that mail went."""

    example: Example
    precedent: Precedent

    @property
    def guess(self) -> str:
        return self.precedent.candidates[0].folder if self.precedent.candidates else INBOX

    def is_filed_at(self, threshold: float) -> bool:
        """Whether precedent is sure of a folder other than INBOX."""
        return self.guess != INBOX and bool(self.precedent.sure_of(threshold))

    def leaves(self, threshold: float, when: When) -> Literal["now", "read"] | None:
        """When precedent alone would have moved the mail out of INBOX, if at all."""
        sure = self.precedent.sure_of(threshold)
        return time_for(self.precedent, sure, when) if sure and sure.folder != INBOX else None
