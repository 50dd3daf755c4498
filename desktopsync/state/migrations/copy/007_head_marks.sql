-- A header's fingerprint is now its Message-ID and date, and imported mail has one too.
DELETE FROM heads;
