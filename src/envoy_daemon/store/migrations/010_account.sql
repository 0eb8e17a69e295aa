-- What a hook has yet to be told. A row goes once the hook has run for it.
CREATE TABLE hook_events (
    id INTEGER PRIMARY KEY,
    -- its key in the config
    hook TEXT NOT NULL,
    stdin BLOB NOT NULL,
    in_bulk INTEGER NOT NULL,
    -- how often the hook was killed before it had finished with this event
    kills INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX hook_events_in_turn ON hook_events (hook, in_bulk);
