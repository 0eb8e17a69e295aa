-- When a mail leaves is one value, as in core/condition.py: [grace, [moment, event, ...], ...].
ALTER TABLE jobs ADD COLUMN condition TEXT;
ALTER TABLE jobs ADD COLUMN replied_at REAL;
ALTER TABLE jobs ADD COLUMN then_when TEXT;
UPDATE jobs SET condition = json_array(grace, json_array(
    until_day, iif(until_answered, 'answered', ''), iif(until_read, 'read', '')))
    WHERE timed OR until_read;
UPDATE jobs SET condition = json_array(0, json_array(until_day), json_array(0, 'replied'))
    WHERE kind = 'snooze';
UPDATE jobs SET then_when = (
    SELECT iif(state = 'gone' AND folder = jobs.then_to, condition, NULL) FROM jobs AS filing
    WHERE fingerprint = jobs.fingerprint AND kind IN ('new', 'backlog') ORDER BY id DESC LIMIT 1)
    WHERE kind = 'snooze' AND then_to NOT NULL;
ALTER TABLE jobs ADD COLUMN stored_due REAL;
UPDATE jobs SET stored_due = due WHERE condition NOT NULL;
DROP INDEX jobs_due;
ALTER TABLE jobs DROP COLUMN due;
ALTER TABLE jobs RENAME COLUMN stored_due TO due;
ALTER TABLE jobs DROP COLUMN timed;
ALTER TABLE jobs DROP COLUMN until_read;
ALTER TABLE jobs DROP COLUMN until_answered;
ALTER TABLE jobs DROP COLUMN until_day;
ALTER TABLE jobs DROP COLUMN grace;
CREATE INDEX jobs_due ON jobs (due) WHERE state = 'waiting' AND due NOT NULL;
CREATE INDEX jobs_snoozed ON jobs (source) WHERE state = 'waiting' AND kind = 'snooze';

-- `not_before` is only a time. A job that has had its turn says so itself.
ALTER TABLE jobs ADD COLUMN goes_last INTEGER NOT NULL DEFAULT 0;
UPDATE jobs SET goes_last = 1, not_before = iif(not_before = 1, 0, not_before) WHERE not_before;
DROP INDEX jobs_in_turn;
CREATE INDEX jobs_in_turn ON jobs (state, kind, waits_for, goes_last, not_before, stranger);
DROP INDEX jobs_put_off;
CREATE INDEX jobs_put_off ON jobs (not_before) WHERE not_before > 0;

-- Conversations. `by_person` is NULL for mail whose headers have not been read for this yet.
ALTER TABLE known_mail ADD COLUMN recipients TEXT NOT NULL DEFAULT '';
ALTER TABLE known_mail ADD COLUMN arrived REAL NOT NULL DEFAULT 0;
ALTER TABLE known_mail ADD COLUMN by_person INTEGER;
ALTER TABLE known_mail ADD COLUMN is_called_forward INTEGER NOT NULL DEFAULT 0;

-- Outlook gives a sent mail a second Message-ID.
ALTER TABLE follow_ups ADD COLUMN other_id TEXT;
ALTER TABLE follow_ups ADD COLUMN replied INTEGER NOT NULL DEFAULT 0;
UPDATE follow_ups SET replied = EXISTS (
    SELECT 1 FROM replies WHERE answers = message_id AND replies.sender != follow_ups.sender);
CREATE INDEX follow_ups_by_id ON follow_ups (message_id COLLATE NOCASE);
CREATE INDEX follow_ups_by_other_id ON follow_ups (other_id COLLATE NOCASE);

-- Finds the rows of `known_mail` that refer to a Message-ID.
DROP TABLE replies;
CREATE TABLE replies (
    answers TEXT NOT NULL COLLATE NOCASE,
    fingerprint TEXT NOT NULL,
    PRIMARY KEY (answers, fingerprint)
) WITHOUT ROWID;

CREATE TABLE written_to (address TEXT PRIMARY KEY) WITHOUT ROWID;
INSERT INTO written_to SELECT key FROM sent WHERE key NOT LIKE '<%';
DROP TABLE sent;

-- One cursor reads every folder. It reads Sent again, to tell answers from forwards.
INSERT INTO facts SELECT 'conversations.passed', json_group_object(mark.key, json(mark.value))
    FROM facts, json_each(facts.value) AS mark WHERE facts.key = 'followed'
    AND mark.key NOT IN (SELECT s.key FROM facts AS f, json_each(f.value) AS s WHERE f.key = 'sent');
DELETE FROM facts WHERE key IN ('sent', 'replied_to');
UPDATE facts SET key = CASE key
    WHEN 'following' THEN 'follow_ups.since'
    WHEN 'followed' THEN 'follow_ups.sent_before'
    WHEN 'replies_checked' THEN 'follow_ups.checked'
    WHEN 'last_digest' THEN 'digest.last'
    WHEN 'digests' THEN 'digest.message_ids'
    WHEN 'snooze_folders' THEN 'snooze.created'
    WHEN 'stage_leaders' THEN 'stages.leaders'
    WHEN 'schedule' THEN 'clock_look'
    ELSE key END;

-- Proton Bridge's own ids made all mail look like a reply, so such mail is learnt again.
-- The survey would not fetch unread mail a second time, so that keeps what it has taught.
CREATE TEMP TABLE bridged AS
    SELECT id, folder FROM sightings WHERE seen AND thread LIKE '%@protonmail.internalid>%';
UPDATE sightings SET features = NULL, teaches = NULL, settled = 0
    WHERE id IN (SELECT id FROM bridged);
UPDATE folders SET surveyed = NULL WHERE name IN (SELECT folder FROM bridged);
DELETE FROM facts WHERE key = 'surveyed' AND EXISTS (SELECT 1 FROM bridged);
DROP TABLE bridged;
