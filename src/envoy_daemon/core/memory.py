"""Return freed memory to the system, which glibc's malloc is slow to do by itself.

With any other C library, these functions do nothing.
"""

import os
from contextlib import suppress

_M_ARENA_MAX = -8  # from malloc.h


def use_one_arena() -> None:
    """Call this before any thread starts.

    Each thread would otherwise get an arena of its own and keep the most that it ever needed there.
    Python runs one thread at a time, so they gain nothing from that.
    """
    if "MALLOC_ARENA_MAX" not in os.environ:
        _call_glibc("mallopt", _M_ARENA_MAX, 1)


def give_back() -> None:
    _call_glibc("malloc_trim", 0)


def _call_glibc(function: str, *arguments: int) -> None:
    # Python may lack ctypes, and other libraries lack the name that is asked for.
    with suppress(ImportError, OSError, ValueError, AttributeError):
        if os.confstr("CS_GNU_LIBC_VERSION"):
            import ctypes

            getattr(ctypes.CDLL(None), function)(*arguments)
