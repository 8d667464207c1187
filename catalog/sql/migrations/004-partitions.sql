-- Partitions that exist whether or not `files` has any in them: all of an external table's, and those added empty.
CREATE TABLE partitions (
    table_id BIGINT NOT NULL,
    name TEXT NOT NULL,
    location TEXT,
    -- JSON, if its files are not stored as its table's are.
    format TEXT,
    PRIMARY KEY (table_id, name)
);

-- The name that the source had at the load, where a partition was taken from it.
ALTER TABLE ranges ADD COLUMN path TEXT;

-- What holds for the whole home, such as where its warehouse is.
CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
