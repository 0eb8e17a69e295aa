"""The `envoyd` program: a module for each command, and a few that they share."""

import os
import sys

from envoy_daemon.cli import signals, startup


def main() -> None:
    signals.hold()
    startup.collect_less_often()
    with startup.importing():
        startup.import_structlog()
        from envoy_daemon.cli.app import app
        from envoy_daemon.core import text
        from envoy_daemon.core.errors import explained

    # The learner's matrices are small, and a pool of threads costs more than it saves.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Under cron the locale may be C, and a subject may hold any character.
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    try:
        app(prog_name="envoyd")
    except Exception as error:
        failure = explained(error)
        print(f"envoyd: {text.line(str(failure))}", file=sys.stderr)
        sys.exit(failure.exit_code)
    finally:
        signals.release()
