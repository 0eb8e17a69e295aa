-- Who wrote each mail, and what it answers. `home` is the private folder that it has lain in.
CREATE TABLE known_mail (
    fingerprint TEXT PRIMARY KEY,
    message_id TEXT NOT NULL,
    refers_to TEXT NOT NULL,
    addresses TEXT NOT NULL,
    sender TEXT NOT NULL,
    author TEXT NOT NULL,
    was_sent INTEGER NOT NULL DEFAULT 0,
    home TEXT
);
CREATE INDEX known_mail_by_id ON known_mail (message_id);
CREATE INDEX known_mail_by_author ON known_mail (author, home);
CREATE INDEX known_mail_by_alias ON known_mail (sender, author) WHERE sender != author;
INSERT OR IGNORE INTO known_mail (fingerprint, message_id, refers_to, addresses, sender, author)
    SELECT fingerprint, substr(thread, 1, id_length), substr(thread, id_length + 1),
    addresses, sender, sender
    FROM (SELECT *, instr(thread, '>') * (thread LIKE '<%') AS id_length FROM sightings)
    WHERE sender != '' ORDER BY id;

-- Mail that had lain in a private folder was marked by its Message-ID too, and other private mail
-- only by its fingerprint, so that replies to it were not.
UPDATE known_mail SET home = (SELECT min(folder) FROM private_marks WHERE mark = message_id);
ALTER TABLE private_marks RENAME COLUMN folder TO cause;
INSERT OR IGNORE INTO private_marks
    SELECT message_id, cause FROM private_marks JOIN jobs ON fingerprint = mark
    WHERE message_id != '';

-- The private folders are read again, for their senders and conversations.
UPDATE private_folders SET uidnext = 1;
