"""The real program at a real terminal of 80 columns."""

import os
import pty
import re
import termios
from contextlib import suppress


def at_a_terminal(envoy, *arguments, typed="", until=None):
    """The exit code and what was shown, without colours. A daemon is stopped at `until`."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), device)
    shown = b""
    with envoy.spawn(*arguments, env={"TERM": "xterm", "COLUMNS": ""}, **streams) as process:
        os.close(device)
        os.write(screen, typed.encode())
        with suppress(OSError):  # how Linux says that the program has ended
            while more := os.read(screen, 4096):
                shown += more
                if until and until.encode() in shown:
                    process.terminate()
                    until = None
    os.close(screen)
    unerased = "\n".join(line.rpartition("\x1b[2K")[2] for line in shown.decode().split("\n"))
    return process.returncode, re.sub(r"\x1b\[[0-9;?]*[a-zA-Z]|\r", "", unerased)
