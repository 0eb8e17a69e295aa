"""The IMAP adapter: an account's working connection and its watching one.

`mailbox.py` names every call, and the module that does its work in a `session.Visit` to a folder.
Commands go down through `connection.py` and `protocol.py`, and come back through `responses.py`.
"""

from envoy_daemon.imap.connection import Deadlines
from envoy_daemon.imap.mailbox import ImapMailbox
from envoy_daemon.imap.watcher import ImapWatcher

__all__ = ["Deadlines", "ImapMailbox", "ImapWatcher"]
