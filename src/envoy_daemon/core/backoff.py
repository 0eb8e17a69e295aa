"""How long to wait before trying again."""

import random


def backoff(failures: int, *, first: float = 1.0, longest: float = 300.0) -> float:
    """Doubles with each failure. The jitter keeps many accounts from retrying in step."""
    return min(longest, first * 2.0 ** min(failures - 1, 30)) * random.uniform(0.75, 1.0)


def pause_when_quiet(quiet_for: float, *, usual: float, longest: float) -> float:
    """Between looks at something that has not changed for so long. Never less than `usual`."""
    return max(usual, min(longest, quiet_for / 2))
