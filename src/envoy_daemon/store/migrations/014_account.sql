-- Why a job's mail looks forged, or '' if it does not.
ALTER TABLE jobs ADD COLUMN forgery TEXT NOT NULL DEFAULT '';
