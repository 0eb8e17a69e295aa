-- Mail that the model, having read the user's notes, decided as precedent would have.
CREATE TABLE agreements (
    id INTEGER PRIMARY KEY,
    notes TEXT NOT NULL,
    source TEXT NOT NULL,
    folder TEXT NOT NULL,
    features BLOB NOT NULL,
    follows_template INTEGER NOT NULL,
    left_unread INTEGER NOT NULL
);
CREATE INDEX agreements_by_source ON agreements (source);
