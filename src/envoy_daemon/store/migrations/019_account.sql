-- What each mail in the folders for muting and blocking stands for: a conversation, or an author.
CREATE TABLE silenced (
    fingerprint TEXT NOT NULL,
    role TEXT NOT NULL,
    key TEXT NOT NULL,
    ended INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (fingerprint, role)
) WITHOUT ROWID;
CREATE INDEX silenced_by_key ON silenced (role, key, ended);
