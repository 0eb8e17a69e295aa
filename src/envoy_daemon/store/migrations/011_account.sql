-- A pin says that the user put a mail into a folder, so that Envoy does not take it out again.
CREATE TABLE new_pins (
    fingerprint TEXT NOT NULL,
    arrived REAL NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (fingerprint, arrived, folder)
) WITHOUT ROWID;
INSERT INTO new_pins SELECT fingerprint, arrived, 'INBOX' FROM pins;
INSERT OR IGNORE INTO new_pins SELECT fingerprint, arrived, source FROM jobs
    WHERE NOT forgotten AND ((kind = 'ageing' AND state = 'undone') OR (
        kind IN ('new', 'digest', 'ageing') AND remark = 'You cancelled it with `envoyd undo`.'));
DROP TABLE pins;
ALTER TABLE new_pins RENAME TO pins;
