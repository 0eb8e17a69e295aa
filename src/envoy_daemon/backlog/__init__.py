"""The plan for the mail that already lies in INBOX."""
