-- A Message-ID is now random. Until now it was what `occasion` is: a digest of what is told.
ALTER TABLE outbox ADD COLUMN occasion TEXT;
UPDATE outbox SET occasion = message_id;
CREATE UNIQUE INDEX outbox_occasion ON outbox (occasion);
ALTER TABLE outbox ADD COLUMN words TEXT;
ALTER TABLE outbox ADD COLUMN written REAL;

CREATE TABLE wishes (words TEXT PRIMARY KEY, saved REAL NOT NULL);
