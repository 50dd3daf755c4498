-- A plan now starts from the log of changes. One that was under way is made again.

DELETE FROM progress;
DELETE FROM parcels;
ALTER TABLE parcels ADD COLUMN wanted BLOB;
ALTER TABLE parcels ADD COLUMN partner TEXT;  -- the account's item that it is: "COLLECTION ID"
ALTER TABLE parcels ADD COLUMN sent TEXT NOT NULL DEFAULT '';  -- labels of this round's corrections
ALTER TABLE parcels ADD COLUMN corrected TEXT NOT NULL DEFAULT '';  -- and of the round before
ALTER TABLE parcels ADD COLUMN unchecked BLOB;  -- its digest, until a sync has shown the corrections
ALTER TABLE parcels ADD COLUMN made BLOB;  -- the uploaded item, until it has its file
CREATE INDEX unchecked ON parcels (unchecked) WHERE unchecked IS NOT NULL;
CREATE INDEX made ON parcels (path) WHERE made IS NOT NULL;

-- The lines of the log that have yet to be reversed.
CREATE TABLE lines (offset INTEGER PRIMARY KEY, selected INTEGER NOT NULL, line BLOB NOT NULL);

-- The items that those lines are about. See Trace.
CREATE TABLE traces (
    number  INTEGER PRIMARY KEY,
    earlier TEXT NOT NULL,  -- its key before the oldest line so far
    path    TEXT NOT NULL,  -- and its path
    present TEXT,           -- its key now
    listed  TEXT,           -- what a walk of the copy knows it by, if the log overrides that
    partner TEXT,
    walked  TEXT,
    trace   BLOB NOT NULL
);
CREATE INDEX traces_earlier ON traces (earlier);
CREATE INDEX traces_path ON traces (path);
CREATE INDEX traces_present ON traces (present);
CREATE INDEX traces_listed ON traces (listed) WHERE listed IS NOT NULL;

-- Sets of names: files that were asked for or found, changes to mark, files by their size.
CREATE TABLE sets (
    name  TEXT NOT NULL,
    value TEXT NOT NULL,
    PRIMARY KEY (name, value)
) WITHOUT ROWID;
