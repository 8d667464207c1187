-- Only BIGINT, TEXT and BLOB (BYTEA on PostgreSQL) are used. Times are microseconds since 1970, UTC.

-- Holds the format version and the last id given out of each kind. Ids are never reused.
CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO counters VALUES ('format_version', 0), ('table', 0), ('load', 0), ('source', 0), ('commit', 0);

CREATE TABLE roles (name TEXT PRIMARY KEY, verifier TEXT);
INSERT INTO roles VALUES ('admin', NULL);

CREATE TABLE commits (commit_id BIGINT PRIMARY KEY, committed_at BIGINT NOT NULL);

CREATE TABLE tables (
    table_id BIGINT PRIMARY KEY,
    schema_name TEXT NOT NULL,
    name TEXT NOT NULL,
    last_commit BIGINT NOT NULL,
    settings TEXT NOT NULL,
    UNIQUE (schema_name, name)
);

-- Earlier columns are kept so that a load can be repeated as it ran.
CREATE TABLE table_columns (
    table_id BIGINT NOT NULL,
    since_commit BIGINT NOT NULL,
    columns TEXT NOT NULL,
    PRIMARY KEY (table_id, since_commit)
);

CREATE TABLE files (
    name TEXT PRIMARY KEY,
    table_id BIGINT NOT NULL,
    partition_name TEXT NOT NULL,
    -- Relative to the warehouse.
    path TEXT NOT NULL,
    row_count BIGINT NOT NULL,
    byte_count BIGINT NOT NULL,
    checksum TEXT NOT NULL,
    loads TEXT NOT NULL,
    statistics TEXT NOT NULL,
    added_commit BIGINT NOT NULL,
    retired_commit BIGINT,
    -- 1 until the file lies where its state says it should.
    pending BIGINT NOT NULL
);
CREATE INDEX files_by_table ON files (table_id);
CREATE INDEX files_pending ON files (name) WHERE pending = 1;
CREATE INDEX files_retired ON files (retired_commit) WHERE retired_commit IS NOT NULL;

CREATE TABLE loads (
    load_id BIGINT PRIMARY KEY,
    table_name TEXT NOT NULL,
    statement TEXT NOT NULL,
    role_name TEXT NOT NULL,
    state TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    finished_at BIGINT,
    table_id BIGINT,
    commit_id BIGINT,
    options TEXT,
    bytes_read BIGINT NOT NULL DEFAULT 0,
    records_read BIGINT NOT NULL DEFAULT 0,
    rows_loaded BIGINT NOT NULL DEFAULT 0,
    rows_rejected BIGINT NOT NULL DEFAULT 0,
    rows_filtered BIGINT NOT NULL DEFAULT 0,
    values_misfit BIGINT NOT NULL DEFAULT 0,
    error TEXT
);
CREATE INDEX loads_running ON loads (load_id) WHERE state = 'running';

CREATE TABLE sources (
    source_id BIGINT PRIMARY KEY,
    table_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    head BLOB NOT NULL
);
CREATE INDEX sources_by_table ON sources (table_id);

CREATE TABLE ranges (
    source_id BIGINT NOT NULL,
    start_offset BIGINT NOT NULL,
    end_offset BIGINT NOT NULL,
    table_id BIGINT NOT NULL,
    load_id BIGINT NOT NULL,
    hash TEXT NOT NULL,
    format TEXT NOT NULL,
    line_count BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    is_open BIGINT NOT NULL,
    is_undone BIGINT NOT NULL,
    -- The file's modification time at the load, which gives the year to times that have none.
    year_anchor BIGINT NOT NULL,
    PRIMARY KEY (source_id, start_offset)
);
CREATE INDEX ranges_by_table ON ranges (table_id);

-- Rows that DELETE or retention took out, so that VALIDATE does not miss them.
CREATE TABLE removals (
    source_id BIGINT NOT NULL,
    load_id BIGINT NOT NULL,
    partition_name TEXT NOT NULL,
    table_id BIGINT NOT NULL,
    row_count BIGINT NOT NULL,
    PRIMARY KEY (source_id, load_id, partition_name)
);
CREATE INDEX removals_by_table ON removals (table_id);

CREATE TABLE sightings (
    table_id BIGINT NOT NULL,
    path TEXT NOT NULL,
    source_id BIGINT NOT NULL,
    identity TEXT NOT NULL,
    stamp TEXT,
    byte_count BIGINT NOT NULL,
    PRIMARY KEY (table_id, path)
);
CREATE INDEX sightings_by_source ON sightings (source_id);

CREATE TABLE rejects (
    table_id BIGINT NOT NULL,
    source_id BIGINT NOT NULL,
    start_offset BIGINT NOT NULL,
    load_id BIGINT NOT NULL,
    line BIGINT NOT NULL,
    raw BLOB NOT NULL,
    reason TEXT NOT NULL
);
CREATE INDEX rejects_by_source ON rejects (table_id, source_id, start_offset);

CREATE TABLE assertion_results (
    load_id BIGINT NOT NULL,
    assertion TEXT NOT NULL,
    passed BIGINT NOT NULL,
    PRIMARY KEY (load_id, assertion)
);
