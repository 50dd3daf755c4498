-- Times of type float8 are seconds since the epoch, by the workers' clocks.
CREATE TABLE desktopsync_accounts (
    id         text PRIMARY KEY,
    number     bigint GENERATED ALWAYS AS IDENTITY UNIQUE,
    person     text NOT NULL,
    stamp      text NOT NULL,  -- of its settings
    -- The lease: only its holder may write the columns below.
    holder     text,
    held_until timestamptz NOT NULL DEFAULT '-infinity',
    -- When it wants its next job, and how badly.
    due_at     float8 NOT NULL DEFAULT 0,
    rank       integer NOT NULL,
    urgent     boolean NOT NULL DEFAULT false,
    -- JSON: the engine's journal, and what clients are shown.
    records    bytea NOT NULL DEFAULT '[]',
    history    bytea NOT NULL DEFAULT '[]',
    view       bytea,
    troubles   bytea,
    saved_at   timestamptz NOT NULL DEFAULT '-infinity'
);

-- A client's request, until the account's holder has answered it.
CREATE TABLE desktopsync_commands (
    id      bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    account text NOT NULL REFERENCES desktopsync_accounts ON DELETE CASCADE,
    request bytea NOT NULL,
    reply   bytea,
    made_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON desktopsync_commands (account);

-- Quota. One job at a time spends a person's; all of them spend a project's.
CREATE TABLE desktopsync_people (name text PRIMARY KEY, allowances bytea NOT NULL);
CREATE TABLE desktopsync_projects (key text PRIMARY KEY, allowance bytea NOT NULL);

CREATE TABLE desktopsync_workers (name text PRIMARY KEY, seen_at timestamptz NOT NULL);

-- The causes that an alert has gone out for.
CREATE TABLE desktopsync_told (key text PRIMARY KEY);

CREATE TABLE desktopsync_schema (version integer NOT NULL);
INSERT INTO desktopsync_schema VALUES (1);
