-- The plan of one restore. It is deleted when that ends, unless there are doubts.

CREATE TABLE progress (
    run        TEXT NOT NULL,
    stage      INTEGER NOT NULL,
    collection INTEGER NOT NULL,  -- with `id`, the last of the account's items that was read
    id         TEXT NOT NULL
);

-- The files to restore and, as `held`, what the account has. See Likeness.
CREATE TABLE parcels (
    held     INTEGER NOT NULL,
    path     TEXT NOT NULL,
    id       TEXT NOT NULL,
    print    TEXT NOT NULL,
    place    TEXT NOT NULL,
    mark     TEXT,
    alias    TEXT,
    verdict  TEXT,  -- NULL until it is settled
    detail   TEXT NOT NULL DEFAULT '',
    attempts INTEGER NOT NULL DEFAULT 0,
    retry_at REAL NOT NULL DEFAULT 0,
    UNIQUE (held, path)
);
-- The indexes twins and places are made by Parcels.pair.
CREATE INDEX unsettled ON parcels (path) WHERE NOT held AND verdict IS NULL;

-- The lines of labels.jsonl or names.jsonl.
CREATE TABLE hints (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

-- Uploads that were begun and never answered. They outlast a run that is cancelled.
CREATE TABLE doubts (id TEXT PRIMARY KEY) WITHOUT ROWID;
