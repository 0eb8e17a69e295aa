"""How much of a mail is read. What lies past a limit is left out, and the mail is still decided."""

BYTES = 4_000_000  # of the whole mail
HEADER_BYTES = 1_000_000  # of all headers; within it, address lists are read in full
DEPTH = 30  # MIME levels
PARTS = 500  # MIME parts
FIELD = 1_000  # characters of a subject, a name or a file name
REFERENCES = 100  # Message-IDs: the first and the latest
TEXT = 500_000  # characters of text
HTML_TAGS = 15_000  # over all HTML parts
CALENDAR = 256_000  # characters of an invitation
