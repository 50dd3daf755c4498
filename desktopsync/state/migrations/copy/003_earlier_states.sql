-- What items were before, to tell an old backup from an edit.
SELECT 1;
