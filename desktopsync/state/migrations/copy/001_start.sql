CREATE TABLE collections (
    key        INTEGER PRIMARY KEY,         -- a hash of its id, as in the names of its files
    name       TEXT NOT NULL,
    tag_names  TEXT NOT NULL,               -- JSON
    cursor     TEXT,
    token      TEXT,
    paging     INTEGER NOT NULL DEFAULT 0,  -- the last page said there is more
    snapshot   INTEGER NOT NULL DEFAULT 0,  -- counts the snapshots begun
    last_whole BLOB,                        -- digest of the last page, if it was a whole snapshot
    placed_by  TEXT,                        -- the directory and the choice its files were placed by
    error      TEXT                         -- why the service will not list it
);

-- Tags are sorted and joined by spaces. Collection 0 holds the files that are new to the service,
-- and collection 1 imported mail that is not paired with the service's.
CREATE TABLE items (
    collection   INTEGER NOT NULL,
    id           TEXT NOT NULL,

    version      TEXT,                      -- remote; NULL if the service does not have it
    tags         TEXT,                      -- NULL until known
    revision     TEXT NOT NULL DEFAULT '',  -- zero-padded, as it may pass 64 bits
    rank         INTEGER NOT NULL DEFAULT 1,
    size         INTEGER NOT NULL DEFAULT 0,  -- a guess; 0 if there is none
    snapshot     INTEGER NOT NULL DEFAULT 0,  -- the last one that listed it
    listed_tags  TEXT,                      -- gathered while a snapshot is open
    place        TEXT,                      -- where it belongs; NULL for mail, whose tags decide
    spot         TEXT,                      -- the same, as its folder's id and its name there
    owner        TEXT,                      -- the item that it is attached to
    parked       INTEGER NOT NULL DEFAULT 0,  -- a folder, not chosen, or not placed yet

    base_version TEXT,                      -- base; NULL if never agreed
    base_tags    TEXT,
    base_spot    TEXT,

    directory    TEXT,                      -- local, from the account's folder
    name         TEXT,                      -- NULL if there is no file
    digest       BLOB,                      -- SHA-256 of the file as it was stored
    stamp        TEXT,                      -- size, time and inode when it was last read

    touched      INTEGER NOT NULL DEFAULT 0,  -- the local view may differ from the base, by:
    edited       BLOB,                      -- other content (new mail: its digest as on a server)
    moved        INTEGER NOT NULL DEFAULT 0,
    relabel      TEXT,                      -- JSON: the names of labels, each to have or not
    lost_at      REAL,                      -- since when its file is missing

    sent         TEXT,                      -- what may have reached the service, unconfirmed
    held         TEXT,                      -- the version whose conflict waits for an answer
    approved     INTEGER NOT NULL DEFAULT 0,  -- may pass the brake
    compared     INTEGER NOT NULL DEFAULT 0,  -- pairing with imported mail has looked at it

    attempts     INTEGER NOT NULL DEFAULT 0,
    retry_at     REAL NOT NULL DEFAULT 0,
    error        TEXT,
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;

-- Outstanding work is never queued: it is wherever the views differ.
CREATE INDEX wanted ON items (collection, rank, id, retry_at, size)
    WHERE version IS NOT NULL AND NOT parked AND (name IS NULL OR version != base_version)
        AND lost_at IS NULL AND held IS NOT version;
CREATE INDEX changed ON items (collection, id)
    WHERE name IS NOT NULL AND version IS NOT NULL AND tags IS NOT NULL
        AND (base_version IS NULL OR tags IS NOT base_tags
            OR (version = base_version AND NOT moved AND place != directory || '/' || name));
CREATE INDEX touched ON items (collection, id) WHERE touched;
CREATE INDEX unconfirmed ON items (edited) WHERE collection = 0 AND sent IS NOT NULL;
CREATE INDEX attached ON items (collection, owner) WHERE owner IS NOT NULL;
CREATE INDEX absent ON items (digest) WHERE version IS NULL;
CREATE INDEX failing ON items (attempts) WHERE attempts > 0;
CREATE INDEX stored ON items (directory) WHERE name IS NOT NULL;
CREATE INDEX placed ON items (directory, name COLLATE NOCASE)
    WHERE name IS NOT NULL AND place IS NOT NULL;

-- The items that are not mail.
CREATE TABLE files (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    title      TEXT NOT NULL,               -- these six as the connector gave them
    parent     TEXT,
    fallback   TEXT,
    is_folder  INTEGER NOT NULL,
    created_at REAL NOT NULL,
    late       INTEGER NOT NULL,
    home       TEXT,                        -- the folder that holds it; '' is the collection itself
    leaf       TEXT,                        -- its name there
    leaf_key   TEXT,                        -- the same, as a disk that ignores case sees it
    selected   INTEGER NOT NULL DEFAULT 0,  -- a folder that the settings choose
    unplaced   INTEGER NOT NULL DEFAULT 1,  -- needs a home and a leaf
    shifted    INTEGER NOT NULL DEFAULT 0,  -- has just got them, and needs its place
    facts      BLOB NOT NULL,
    url        TEXT NOT NULL,
    article    BLOB,                        -- JSON
    UNIQUE (collection, id)
);
CREATE INDEX urls ON files (url) WHERE url != '';
CREATE INDEX children ON files (collection, parent) WHERE parent IS NOT NULL;
CREATE INDEX names ON files (collection, home, leaf_key);
CREATE INDEX folder_rows ON files (collection) WHERE is_folder;
CREATE INDEX unplaced ON files (collection, created_at, id) WHERE unplaced;
CREATE INDEX shifted ON files (collection, home) WHERE shifted;

-- What files held when they were last agreed, for merging. Compressed with zlib.
CREATE TABLE bases (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    digest     BLOB NOT NULL,
    content    BLOB NOT NULL,
    UNIQUE (collection, id, digest)
);

CREATE TABLE links (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    links      BLOB NOT NULL,               -- JSON: an article's paths, and their addresses
    UNIQUE (collection, id)
);

-- What a book's last commits hold.
CREATE TABLE recorded (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    article    TEXT NOT NULL,               -- itself, or the one that it is attached to
    path       TEXT NOT NULL,
    digest     BLOB NOT NULL,
    version    TEXT NOT NULL,
    blob       BLOB NOT NULL,               -- Git's id of its content
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;

CREATE TRIGGER forgotten AFTER DELETE ON items BEGIN
    DELETE FROM files WHERE collection = old.collection AND id = old.id;
    DELETE FROM bases WHERE collection = old.collection AND id = old.id;
    DELETE FROM links WHERE collection = old.collection AND id = old.id;
END;

CREATE TABLE pieces (
    collection INTEGER NOT NULL,
    item       TEXT NOT NULL,
    id         TEXT NOT NULL,
    facts      BLOB NOT NULL,
    title      TEXT NOT NULL,
    created_at REAL NOT NULL,
    snapshot   INTEGER NOT NULL,
    UNIQUE (collection, item, id)
);

-- Fingerprints of the headers and sizes of imported mail.
CREATE TABLE marks (mark BLOB NOT NULL, id TEXT NOT NULL, PRIMARY KEY (mark, id)) WITHOUT ROWID;

-- Fingerprints of the headers of downloaded mail. Only an import takes them.
CREATE TABLE heads (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    mark       BLOB NOT NULL,
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;
CREATE INDEX head_marks ON heads (mark);

-- The local name given to each of the service's folders.
CREATE TABLE folders (
    path      TEXT PRIMARY KEY,             -- JSON
    directory TEXT NOT NULL
) WITHOUT ROWID;

CREATE TABLE directories (
    directory TEXT PRIMARY KEY,
    token     TEXT                          -- equal on disk only if no file came or went
) WITHOUT ROWID;

-- Renames that may or may not have happened.
CREATE TABLE intents (moves BLOB NOT NULL);

CREATE TABLE removed (
    directory  TEXT NOT NULL,
    name       TEXT NOT NULL,
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    tags       TEXT,
    digest     BLOB,
    size       INTEGER NOT NULL,
    precious   INTEGER NOT NULL,            -- holds someone's edit, so no cap may delete it
    removed_at REAL NOT NULL DEFAULT (unixepoch())
);
CREATE INDEX removed_content ON removed (digest);

-- Has a row while the derived file, labels.jsonl or names.jsonl, is behind the items.
CREATE TABLE stale (yes INTEGER PRIMARY KEY);

-- Conflicts that have been settled.
CREATE TABLE notices (
    path   TEXT NOT NULL,
    kind   TEXT NOT NULL,
    winner TEXT NOT NULL,
    kept   TEXT NOT NULL,                   -- where the other version is
    at     REAL NOT NULL
);

-- Deletions and overwrites that were sent lately without a yes.
CREATE TABLE harm (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    part       TEXT NOT NULL,               -- the part of the copy that it counts against
    at         REAL NOT NULL,
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;

CREATE TABLE facts (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;

-- What unfinished errands have found. A row with no path only counts.
CREATE TABLE findings (
    run    TEXT NOT NULL,
    label  TEXT NOT NULL,
    path   TEXT NOT NULL,
    detail TEXT NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (run, label, path, detail)
) WITHOUT ROWID;
