-- These find the files that a table gained and lost between two commits.
DROP INDEX files_by_table;
CREATE INDEX files_by_table ON files (table_id, added_commit);
CREATE INDEX files_retired_by_table ON files (table_id, retired_commit) WHERE retired_commit IS NOT NULL;
