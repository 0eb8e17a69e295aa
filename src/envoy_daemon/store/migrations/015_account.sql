-- A later mail can settle an earlier one.
ALTER TABLE jobs ADD COLUMN done_at REAL;
