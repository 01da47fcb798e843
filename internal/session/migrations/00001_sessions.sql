-- SQLite and PostgreSQL both run this text. Times are Unix milliseconds.

-- +goose Up
-- A tenant's row is locked to count its sessions.
CREATE TABLE tenants (
    name TEXT PRIMARY KEY
);

-- The id is random, so a session that is deleted and made again is never taken for its namesake.
CREATE TABLE sessions (
    id         BIGINT PRIMARY KEY,
    tenant     TEXT NOT NULL,
    name       TEXT NOT NULL,
    generation BIGINT NOT NULL,
    files      BIGINT NOT NULL,
    bytes      BIGINT NOT NULL,
    updated    BIGINT NOT NULL,
    used       BIGINT NOT NULL,
    UNIQUE (tenant, name)
);

-- The generation is the one that last changed the file. Content comes last, so SQLite need not read past it.
CREATE TABLE files (
    session_id BIGINT NOT NULL REFERENCES sessions (id) ON DELETE CASCADE,
    path       TEXT NOT NULL,
    generation BIGINT NOT NULL,
    size       BIGINT NOT NULL,
    sha256     BYTEA NOT NULL,
    content    BYTEA NOT NULL,
    PRIMARY KEY (session_id, path)
);

CREATE INDEX files_by_generation ON files (session_id, generation);
