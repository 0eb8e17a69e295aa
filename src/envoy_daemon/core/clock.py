"""The system's clock, and the user's calendar."""

import asyncio
import time
from datetime import UTC, date, datetime, timedelta
from email.utils import parsedate_to_datetime

_PLAUSIBLE = (315_532_800, 7_258_118_400)  # 1980 to 2200; other years mean "unknown"


class SystemClock:
    def now(self) -> float:
        return time.time()

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


def time_left(seconds: float, since: float, now: float) -> float:
    """What is left of a pause. A clock that is set back counts as time passing, so it ends."""
    return max(0.0, seconds - abs(now - since))


def local_time(moment: float) -> datetime:
    return datetime.fromtimestamp(moment).astimezone()


def local_day(moment: float) -> date:
    return local_time(moment).date()


def start_of(day: date) -> float:
    return datetime.combine(day, datetime.min.time()).timestamp()


def next_midnight(moment: float) -> float:
    return start_of(local_day(moment) + timedelta(days=1))


def utc(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def plausible(moment: float) -> float | None:
    return moment if _PLAUSIBLE[0] <= moment < _PLAUSIBLE[1] else None


def moment_in(header: str) -> float | None:
    """A header's date and time (RFC 5322, 3.3)."""
    try:
        written = parsedate_to_datetime(header)
        return plausible(written.replace(tzinfo=written.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        return None
