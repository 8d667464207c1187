-- Roles, schemas, relations and locations, each with its owner, grants and comments as JSON.
CREATE TABLE objects (
    kind TEXT NOT NULL,
    schema_name TEXT NOT NULL,
    name TEXT NOT NULL,
    definition TEXT NOT NULL,
    PRIMARY KEY (kind, schema_name, name)
);
INSERT INTO objects
SELECT 'role', '', name,
    '{"oid":10,"owner":10,"role":{"superuser":true,"login":true' || coalesce(',"verifier":"' || verifier || '"', '') || '}}'
FROM roles;
INSERT INTO objects VALUES ('schema', '', 'public', '{"oid":2200,"owner":10,"grants":[[0,"usage"]]}');
INSERT INTO objects SELECT 'relation', schema_name, name, '{"oid":' || (table_id + 16384) || ',"owner":10}' FROM tables;
DROP TABLE roles;

-- Goes up with every change to `objects`.
INSERT INTO counters VALUES ('directory', 0);

-- Files that this commit or an earlier one retired may be gone, so the table cannot be read as it was before it.
ALTER TABLE tables ADD COLUMN vacuumed_commit BIGINT NOT NULL DEFAULT 0;

CREATE VIEW named_tables AS
SELECT table_id, CASE schema_name WHEN 'public' THEN name ELSE schema_name || '.' || name END AS name FROM tables;

-- A later role of the same name is another.
ALTER TABLE loads ADD COLUMN role_oid BIGINT NOT NULL DEFAULT 10;
