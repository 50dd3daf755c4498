-- Derived from the log: the files that have come lately, and that nothing has happened to since.
CREATE TABLE arrivals (path TEXT PRIMARY KEY, directory TEXT NOT NULL, at REAL NOT NULL) WITHOUT ROWID;
CREATE INDEX arrivals_in ON arrivals (directory);
CREATE INDEX arrivals_by_time ON arrivals (at);
