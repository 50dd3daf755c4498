-- What files were before, to tell an old backup from an edit. Mail needs none: its names tell.
CREATE TABLE earlier (
    digest BLOB NOT NULL,
    path   TEXT NOT NULL,
    id     TEXT NOT NULL,
    UNIQUE (digest, path)
);
REPLACE INTO earlier
    SELECT digest, substr(directory, length('Removed/') + 1) || '/' || name, id FROM removed
    WHERE length(digest) AND directory NOT LIKE 'Removed/Mail/%' ORDER BY rowid;

CREATE TRIGGER earlier_capped AFTER INSERT ON earlier BEGIN
    DELETE FROM earlier WHERE rowid <= new.rowid - 200000;
END;

CREATE TRIGGER file_changed AFTER UPDATE OF directory, name, digest ON items
WHEN old.name IS NOT NULL AND old.place IS NOT NULL AND old.collection != 0 AND length(old.digest)
    AND old.directory NOT LIKE '/%'         -- half-way through the renaming of directories
    AND (old.directory, old.name, old.digest) IS NOT (new.directory, new.name, new.digest)
BEGIN
    DELETE FROM earlier WHERE (digest, path) = (old.digest, old.directory || '/' || old.name);
    INSERT INTO earlier VALUES (old.digest, old.directory || '/' || old.name, old.id);
END;

-- Local changes that may be nobody's edits, and so wait for a yes.
CREATE TABLE suspects (
    collection INTEGER NOT NULL,
    id         TEXT NOT NULL,
    reason     TEXT NOT NULL,
    digest     BLOB,                        -- of a message, which gets a new id when it is moved
    PRIMARY KEY (collection, id)
) WITHOUT ROWID;
CREATE INDEX suspect_mail ON suspects (digest) WHERE digest IS NOT NULL;

CREATE TRIGGER suspect_calmed AFTER UPDATE OF touched ON items WHEN old.touched AND NOT new.touched
BEGIN
    DELETE FROM suspects WHERE collection = old.collection AND id = old.id;
END;

CREATE TRIGGER suspect_forgotten AFTER DELETE ON items WHEN old.touched BEGIN
    DELETE FROM suspects WHERE collection = old.collection AND id = old.id;
END;

CREATE TRIGGER suspect_renumbered AFTER UPDATE OF touched ON items
WHEN new.touched AND NOT old.touched AND old.name IS NULL AND new.name IS NOT NULL BEGIN
    INSERT INTO suspects SELECT new.collection, new.id, reason, digest FROM suspects
    WHERE digest = new.digest LIMIT 1 ON CONFLICT DO NOTHING;
END;

CREATE TABLE times (                        -- one row
    changed_at      REAL NOT NULL,          -- when a scan last found a change, or we last made one
    remembered_from REAL NOT NULL           -- `earlier` may lack what files were before this
);
INSERT INTO times VALUES
    (unixepoch('subsec'), iif(EXISTS (SELECT 1 FROM items), unixepoch('subsec'), 0));

CREATE TRIGGER files_moved AFTER DELETE ON intents BEGIN
    UPDATE times SET changed_at = unixepoch('subsec') + 0.001;
END;
