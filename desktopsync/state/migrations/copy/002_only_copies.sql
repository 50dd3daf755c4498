-- The record of only copies, as its plain file has it. Either one restores the other.
CREATE TABLE only_copies (
    path      TEXT NOT NULL,
    digest    BLOB NOT NULL,                -- or its start; empty if the file could not be read
    size      INTEGER NOT NULL DEFAULT 0,
    title     TEXT NOT NULL DEFAULT '',
    at        REAL NOT NULL DEFAULT (unixepoch()),
    harm      TEXT,                         -- 'gone', 'damaged' or 'unreadable'
    unwritten INTEGER NOT NULL DEFAULT 1,   -- the file lacks its line; -1, the line that strikes it
    PRIMARY KEY (path, digest)
) WITHOUT ROWID;
CREATE INDEX only_contents ON only_copies (substr(digest, 1, 8));
CREATE INDEX harmed ON only_copies (path) WHERE harm IS NOT NULL;
CREATE INDEX unwritten ON only_copies (path) WHERE unwritten;

-- This item and the older ones may have ids that the service has since given to other mail.
ALTER TABLE collections ADD COLUMN doubted TEXT;

-- Imported mail that stands in for the service's until a download has confirmed it.
CREATE INDEX unproved ON items (collection, id) WHERE instr(name, '.desktopsync-unconfirmed');

-- What a verify that is under way holds should have been downloaded by now.
CREATE TABLE overdue (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;

ALTER TABLE findings ADD COLUMN title TEXT NOT NULL DEFAULT '';
