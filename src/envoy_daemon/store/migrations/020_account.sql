-- So that neither a wake nor `status` reads every waiting job, or the whole journal.
CREATE INDEX jobs_in_inbox ON jobs (uid, uidvalidity, read_at)
    WHERE state IN ('waiting', 'parked') AND kind IN ('new', 'backlog')
    AND condition NOT NULL AND folder NOT NULL;
CREATE INDEX jobs_watched ON jobs (uidvalidity, uid, read_at, answered_at, flagged, condition)
    WHERE state IN ('waiting', 'parked') AND kind IN ('new', 'backlog')
    AND condition NOT NULL AND folder NOT NULL
    AND (read_at NOT NULL OR answered_at NOT NULL OR flagged OR instr(condition, 'answered'));
CREATE INDEX jobs_snoozed_by_id ON jobs (message_id COLLATE NOCASE)
    WHERE state = 'waiting' AND kind = 'snooze';
CREATE INDEX jobs_snoozed_by_thread ON jobs (thread COLLATE NOCASE)
    WHERE state = 'waiting' AND kind = 'snooze';
CREATE INDEX jobs_corrected ON jobs (kind) WHERE corrected_to NOT NULL;
CREATE INDEX outbox_pending ON outbox (message_id) WHERE data NOT NULL;
