-- Lines that the log of changes may lack. They are committed with what they describe.
CREATE TABLE unlogged (line BLOB NOT NULL);

-- This table and the next are derived from the log.
CREATE TABLE changes (
    id       TEXT PRIMARY KEY,
    kind     TEXT NOT NULL,
    sent     INTEGER NOT NULL,
    routine  INTEGER NOT NULL,
    first_at REAL NOT NULL,
    last_at  REAL NOT NULL,
    count    INTEGER NOT NULL DEFAULT 0,
    mark     TEXT                           -- 'review', or what has settled it
) WITHOUT ROWID;
CREATE INDEX latest_changes ON changes (last_at);
CREATE INDEX reviews ON changes (first_at) WHERE mark = 'review';

-- The items that were deleted or replaced, and have not come back.
CREATE TABLE losses (
    change    TEXT NOT NULL,
    at        REAL NOT NULL,
    sha256    TEXT NOT NULL,
    id        TEXT NOT NULL,
    path      TEXT NOT NULL,
    directory TEXT NOT NULL,
    binned    INTEGER NOT NULL              -- it went to Trash or Spam
);
CREATE INDEX lost_contents ON losses (sha256);
CREATE INDEX lost_in ON losses (change);

-- The items that this computer has asked the service to change.
CREATE TABLE expected (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    deleting   INTEGER NOT NULL,
    at         REAL NOT NULL DEFAULT (unixepoch()),
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;

-- While lost state is rebuilt: what labels.jsonl said, by the stems of the files.
CREATE TABLE former_labels (file TEXT PRIMARY KEY, names BLOB NOT NULL) WITHOUT ROWID;

-- Until a pass ends: the lines of new items, which may turn out to be old ones that were moved.
CREATE TABLE newcomers (
    mark       TEXT NOT NULL,               -- what it would share with the old file
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    line       BLOB NOT NULL
);
CREATE INDEX new_marks ON newcomers (mark);
CREATE INDEX new_ids ON newcomers (id, collection);

-- The service's version of a file that it no longer has.
ALTER TABLE removed ADD COLUMN version TEXT;
CREATE INDEX removed_items ON removed (collection, id);
CREATE INDEX removed_versions ON removed (version) WHERE version != '';
