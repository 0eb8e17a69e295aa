-- A later mail can settle an earlier one.
ALTER TABLE jobs ADD COLUMN done_at REAL;
ALTER TABLE jobs ADD COLUMN settled_by INTEGER;
-- Set once the mail is read: who answers for it, and which version of which event it invites to.
ALTER TABLE jobs ADD COLUMN party TEXT;
ALTER TABLE jobs ADD COLUMN event TEXT;
ALTER TABLE jobs ADD COLUMN event_sequence INTEGER;
CREATE INDEX jobs_by_party ON jobs (party, arrived)
    WHERE party NOT NULL AND state IN ('queued', 'waiting', 'planned');
