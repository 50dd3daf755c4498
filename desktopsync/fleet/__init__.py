"""Several machines on one set of accounts, coordinated through PostgreSQL."""
