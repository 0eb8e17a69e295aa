"""Markdown notes that tell the model how the user wants mail filed."""

from envoy_daemon.notes.files import MAX_NAMES_BYTES, MAX_NOTE_BYTES, WISHES, Note, Notes
from envoy_daemon.notes.finding import START
from envoy_daemon.notes.wording import note_name

__all__ = ["MAX_NAMES_BYTES", "MAX_NOTE_BYTES", "START", "WISHES", "Note", "Notes", "note_name"]
