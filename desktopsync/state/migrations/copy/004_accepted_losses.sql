-- The file is what is left of a damaged one whose loss was accepted, so it is not intact.
ALTER TABLE only_copies ADD COLUMN accepted INTEGER NOT NULL DEFAULT 0;
