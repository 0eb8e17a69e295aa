-- How each mail's sender looks, and what the server's check said. See filing/forgery.py.
ALTER TABLE known_mail ADD COLUMN name TEXT NOT NULL DEFAULT '';
ALTER TABLE known_mail ADD COLUMN name_key TEXT DEFAULT '';
ALTER TABLE known_mail ADD COLUMN domain TEXT NOT NULL DEFAULT '';
ALTER TABLE known_mail ADD COLUMN is_firm INTEGER NOT NULL DEFAULT 0;
ALTER TABLE known_mail ADD COLUMN passed INTEGER;
ALTER TABLE known_mail ADD COLUMN via TEXT NOT NULL DEFAULT '';
ALTER TABLE known_mail ADD COLUMN imitates TEXT NOT NULL DEFAULT '';

-- NULL has the headers read again: those of each sender's last three mails, in INBOX and elsewhere.
UPDATE known_mail SET name_key = NULL WHERE fingerprint IN (SELECT fingerprint FROM (
    SELECT fingerprint,
        row_number() OVER (PARTITION BY sender, folder = 'INBOX' ORDER BY arrived DESC) AS place
    FROM sightings WHERE teaches NOT NULL) WHERE place <= 3);

CREATE INDEX known_mail_by_domain ON known_mail (domain, name_key);
CREATE INDEX known_mail_by_name ON known_mail (name_key);
CREATE INDEX known_mail_by_route ON known_mail (via) WHERE via != '';
