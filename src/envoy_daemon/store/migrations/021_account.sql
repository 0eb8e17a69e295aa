-- Anyone can put mail into INBOX, so only mail that lies elsewhere, and teaches, speaks for its
-- sender. The triggers keep that as a column, so that an index can leave out the other mail.
CREATE VIEW filed_mail AS
    SELECT fingerprint FROM sightings WHERE +teaches NOT NULL AND +folder != 'INBOX';
ALTER TABLE known_mail ADD COLUMN is_filed INTEGER NOT NULL DEFAULT 0;
UPDATE known_mail SET is_filed = 1 WHERE fingerprint IN filed_mail;

-- A new sighting teaches nothing until it is updated.
CREATE TRIGGER mail_is_noted AFTER INSERT ON known_mail
    WHEN EXISTS (SELECT 1 FROM filed_mail WHERE fingerprint = new.fingerprint)
    BEGIN UPDATE known_mail SET is_filed = 1 WHERE fingerprint = new.fingerprint; END;
CREATE TRIGGER sighting_changes AFTER UPDATE OF teaches, folder, fingerprint ON sightings
    WHEN (old.teaches IS NULL, old.folder, old.fingerprint)
    != (new.teaches IS NULL, new.folder, new.fingerprint)
    BEGIN UPDATE known_mail
    SET is_filed = EXISTS (SELECT 1 FROM filed_mail WHERE fingerprint = known_mail.fingerprint)
    WHERE fingerprint IN (old.fingerprint, new.fingerprint); END;
CREATE TRIGGER sighting_goes AFTER DELETE ON sightings WHEN old.teaches NOT NULL
    BEGIN UPDATE known_mail
    SET is_filed = EXISTS (SELECT 1 FROM filed_mail WHERE fingerprint = old.fingerprint)
    WHERE fingerprint = old.fingerprint; END;

DROP INDEX known_mail_by_name;
DROP INDEX known_mail_by_route;
CREATE INDEX known_mail_to_read_again ON known_mail (name_key) WHERE name_key IS NULL;
CREATE INDEX filed_by_domain ON known_mail (domain, name_key) WHERE is_filed;
CREATE INDEX filed_by_name ON known_mail (name_key) WHERE is_filed;
CREATE INDEX filed_by_route ON known_mail (via) WHERE is_filed AND via != '';
