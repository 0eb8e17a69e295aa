"""`envoyd demo`: the real daemon on an embedded server, with two made-up mailboxes."""
