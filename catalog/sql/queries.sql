-- Every query of the metastore, each under its name. SQLite and PostgreSQL both run them as they stand.

-- name: counter
SELECT value FROM counters WHERE name = $1;
-- name: advance_counter
UPDATE counters SET value = value + $2 WHERE name = $1 RETURNING value;

-- name: fact
SELECT value FROM facts WHERE name = $1;
-- name: put_fact
INSERT INTO facts VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2;

-- name: objects
SELECT kind, schema_name, name, definition FROM objects;
-- name: insert_object
INSERT INTO objects VALUES ($1, $2, $3, $4);
-- name: delete_object
DELETE FROM objects WHERE kind = $1 AND schema_name = $2 AND name = $3 RETURNING definition;

-- name: changed_objects
SELECT c.kind, c.schema_name, c.name, definition FROM directory_changes c
LEFT JOIN objects o ON o.kind = c.kind AND o.schema_name = c.schema_name AND o.name = c.name WHERE version > $1;
-- name: insert_directory_change
INSERT INTO directory_changes VALUES ($4, $1, $2, $3);
-- name: delete_directory_changes
DELETE FROM directory_changes WHERE version <= $1;

-- name: insert_commit
INSERT INTO commits VALUES ($1, $2);

-- name: table
SELECT table_id, last_commit, settings, vacuumed_commit FROM tables WHERE schema_name = $1 AND name = $2;
-- name: tables_changed
SELECT schema_name, name FROM tables WHERE last_commit > $1;
-- name: commit_time
SELECT committed_at FROM commits WHERE commit_id = $1;
-- name: table_sizes
SELECT table_id, CAST(sum(row_count) AS BIGINT), CAST(sum(byte_count) AS BIGINT)
FROM files WHERE retired_commit IS NULL GROUP BY table_id;
-- name: insert_table
INSERT INTO tables VALUES ($1, $4, $5, $2, $3, 0) ON CONFLICT DO NOTHING;
-- name: hold_table
UPDATE tables SET last_commit = $3 WHERE schema_name = $1 AND name = $2 AND last_commit = $3;
-- name: update_table
UPDATE tables SET last_commit = $2, settings = coalesce($3, settings) WHERE table_id = $1;
-- name: note_vacuum
UPDATE tables SET vacuumed_commit = $2 WHERE table_id = $1 AND vacuumed_commit < $2;
-- name: delete_table
DELETE FROM tables WHERE table_id = $1;

-- name: columns_at
SELECT columns FROM table_columns WHERE table_id = $1 AND since_commit <= $2 ORDER BY since_commit DESC LIMIT 1;
-- name: columns_after
SELECT columns FROM table_columns WHERE table_id = $1 AND since_commit > $2 AND since_commit <= $3 ORDER BY since_commit;
-- name: insert_columns
INSERT INTO table_columns VALUES ($1, $2, $3);
-- name: delete_table_columns
DELETE FROM table_columns WHERE table_id = $1;

-- name: partitions
SELECT name, location, format FROM partitions WHERE table_id = $1;
-- name: put_partition
INSERT INTO partitions VALUES ($1, $2, $3, $4) ON CONFLICT (table_id, name) DO UPDATE SET location = $3, format = $4;
-- name: delete_partition
DELETE FROM partitions WHERE table_id = $1 AND name = $2;
-- name: delete_table_partitions
DELETE FROM partitions WHERE table_id = $1;

-- name: live_paths
SELECT path FROM files WHERE retired_commit IS NULL;
-- name: files_between
SELECT name, partition_name, row_count, byte_count, checksum, loads, statistics, added_commit
FROM files WHERE table_id = $1 AND added_commit > $2 AND added_commit <= $3 AND coalesce(retired_commit, $3 + 1) > $3
UNION ALL
SELECT name, partition_name, row_count, byte_count, checksum, loads, statistics, added_commit
FROM files WHERE table_id = $1 AND retired_commit > $2 AND retired_commit <= $3 AND added_commit + 0 <= $2;
-- name: insert_file
INSERT INTO files VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, NULL, 1);
-- name: retire_file
UPDATE files SET retired_commit = $2, pending = 1 WHERE name = $1 AND retired_commit IS NULL;
-- name: retire_table_files
UPDATE files SET retired_commit = $2, pending = 1 WHERE table_id = $1 AND retired_commit IS NULL;
-- name: pending_files
SELECT name, path, retired_commit FROM files WHERE pending = 1;
-- name: settle_file
UPDATE files SET pending = 0 WHERE name = $1;
-- name: expired_files
SELECT name FROM files JOIN commits ON commit_id = retired_commit
WHERE retired_commit IS NOT NULL AND pending = 0 AND committed_at <= $1 AND table_id = coalesce($2, table_id);
-- name: oldest_expired_files
SELECT name FROM (SELECT * FROM files WHERE retired_commit IS NOT NULL ORDER BY retired_commit LIMIT $2) AS oldest
JOIN commits ON commit_id = retired_commit WHERE pending = 0 AND committed_at <= $1;
-- name: delete_file
DELETE FROM files WHERE name = $1 RETURNING table_id, retired_commit;

-- name: insert_load
INSERT INTO loads (load_id, table_name, statement, role_name, state, started_at, role_oid, pipeline, interval_start, table_id)
VALUES ($1, $2, $3, $4, 'running', $5, $8, $9, $10, (SELECT table_id FROM tables WHERE schema_name = $6 AND name = $7));
-- name: finish_load
UPDATE loads SET state = 'succeeded', finished_at = $2, table_id = $3, commit_id = $4, options = $5, bytes_read = $6,
    records_read = $7, rows_loaded = $8, rows_rejected = $9, rows_filtered = $10, values_misfit = $11
WHERE load_id = $1 AND state = 'running';
-- name: fail_load
UPDATE loads SET state = 'failed', finished_at = $2, error = $3 WHERE load_id = $1 AND state = 'running'
RETURNING table_id, pipeline, statement;
-- name: running_loads
SELECT load_id FROM loads WHERE state = 'running';
-- name: load
SELECT commit_id, options FROM loads WHERE load_id = $1;
-- name: load_state
SELECT statement, state, t.schema_name, t.name FROM loads l LEFT JOIN tables t ON t.table_id = l.table_id WHERE load_id = $1;
-- name: undo_load
UPDATE loads SET state = 'undone' WHERE table_id = $1 AND load_id = $2;
-- name: delete_load
DELETE FROM loads WHERE load_id = $1;

-- name: sources
SELECT source_id, path, head FROM sources WHERE table_id = $1 ORDER BY source_id;
-- name: put_source
INSERT INTO sources VALUES ($1, $2, $3, $4) ON CONFLICT (source_id) DO UPDATE SET path = $3, head = $4;
-- name: delete_source
DELETE FROM sources WHERE source_id = $1;
-- name: delete_table_sources
DELETE FROM sources WHERE table_id = $1;

-- name: ranges
SELECT source_id, start_offset, end_offset, load_id, hash, format, line_count, row_count, is_open, year_anchor, is_undone,
    path
FROM ranges WHERE table_id = $1 ORDER BY source_id, start_offset;
-- name: put_range
INSERT INTO ranges VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $12, $11, $13) ON CONFLICT (source_id, start_offset)
DO UPDATE SET end_offset = $3, load_id = $5, hash = $6, format = $7, line_count = $8, row_count = $9, is_open = $10,
    is_undone = $12, year_anchor = $11, path = $13;
-- name: delete_ranges
DELETE FROM ranges WHERE source_id = $1 AND start_offset >= $2;
-- name: delete_table_ranges
DELETE FROM ranges WHERE table_id = $1;

-- name: removals
SELECT source_id, partition_name, row_count FROM removals WHERE table_id = $1;
-- name: add_removal
INSERT INTO removals VALUES ($1, $2, $3, $4, $5) ON CONFLICT (source_id, load_id, partition_name)
DO UPDATE SET row_count = removals.row_count + $5;
-- name: delete_source_removals
DELETE FROM removals WHERE source_id = $1;
-- name: delete_load_removals
DELETE FROM removals WHERE table_id = $1 AND load_id = $2;
-- name: delete_table_removals
DELETE FROM removals WHERE table_id = $1;

-- name: sightings
SELECT path, source_id, identity, stamp, byte_count FROM sightings WHERE table_id = $1;
-- name: put_sighting
INSERT INTO sightings VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (table_id, path) DO UPDATE SET source_id = $3, identity = $4, stamp = $5, byte_count = $6;
-- name: delete_source_sightings
DELETE FROM sightings WHERE source_id = $1;
-- name: delete_table_sightings
DELETE FROM sightings WHERE table_id = $1;

-- name: insert_reject
INSERT INTO rejects VALUES ($1, $2, $3, $4, $5, $6, $7);
-- name: delete_rejects
DELETE FROM rejects WHERE table_id = $1 AND source_id = $2 AND start_offset >= $3;
-- name: delete_load_rejects
DELETE FROM rejects WHERE table_id = $1 AND load_id = $2;
-- name: delete_old_rejects
DELETE FROM rejects WHERE table_id = $1 AND load_id IN (SELECT load_id FROM loads WHERE started_at < $2);
-- name: delete_table_rejects
DELETE FROM rejects WHERE table_id = $1;

-- name: insert_assertion_result
INSERT INTO assertion_results VALUES ($1, $2, $3) ON CONFLICT DO NOTHING;

-- name: next_start
SELECT next_start FROM schedules WHERE pipeline = $1;
-- name: put_next_start
INSERT INTO schedules VALUES ($1, $2, 0) ON CONFLICT (pipeline) DO UPDATE SET next_start = $2;
-- name: wake
UPDATE schedules SET woken = $2 WHERE pipeline = $1;
-- name: woken
SELECT pipeline FROM schedules WHERE woken > $1;

-- name: run
SELECT * FROM runs WHERE pipeline = $1 AND interval_start = $2;
-- name: runs_overlapping
SELECT * FROM runs WHERE pipeline = $1 AND interval_end > $2 AND interval_start < $3
    AND interval_start >= coalesce((SELECT max(interval_start) FROM runs WHERE pipeline = $1 AND interval_start <= $2), $2)
ORDER BY interval_start;
-- name: runs_before
SELECT * FROM runs WHERE pipeline = $1 AND interval_start < $2 ORDER BY interval_start DESC LIMIT $3;
-- name: first_open_runs
SELECT * FROM runs WHERE pipeline = $1 AND (finished_at IS NULL OR is_stale = 1) ORDER BY interval_start LIMIT $2;
-- name: last_open_runs
SELECT * FROM runs WHERE pipeline = $1 AND (finished_at IS NULL OR is_stale = 1) ORDER BY interval_start DESC LIMIT $2;
-- name: first_ready_run
SELECT * FROM runs WHERE pipeline = $1 AND state = 'ready' ORDER BY interval_start LIMIT 1;
-- name: last_ready_run
SELECT * FROM runs WHERE pipeline = $1 AND state = 'ready' ORDER BY interval_start DESC LIMIT 1;
-- name: running_runs
SELECT count(*) FROM runs WHERE pipeline = $1 AND state = 'running';
-- name: runs_finished_after
SELECT finished_at, pipeline, interval_start FROM runs WHERE (finished_at, pipeline, interval_start) > ($1, $2, $3)
ORDER BY finished_at, pipeline, interval_start LIMIT $4;
-- name: recent_runs
SELECT * FROM runs WHERE finished_at IS NULL OR finished_at >= $1 ORDER BY pipeline + 0, interval_start;
-- name: put_run
INSERT INTO runs VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (pipeline, interval_start)
DO UPDATE SET state = $4, attempt = $5, is_stale = $6, finished_at = $7, progress = $8;
-- name: touch_runs
UPDATE runs SET is_stale = 1
WHERE pipeline = $1 AND interval_end > $2 AND (interval_start < $3 OR interval_end - $4 < $3) AND interval_start < $3 + $4
    AND interval_start >= coalesce((SELECT max(interval_start) FROM runs WHERE pipeline = $1 AND interval_start <= $2), $2)
    AND attempt > 0 AND is_stale = 0;
-- name: run_loads
SELECT l.table_id, load_id, (SELECT count(*) FROM removals r WHERE r.table_id = l.table_id AND r.load_id = l.load_id)
FROM loads l WHERE pipeline = $1 AND interval_start = $2 AND state = 'succeeded' AND statement IN ('COPY', 'INSERT');

-- name: run_inputs
SELECT path, state, input, instance_start, byte_count, stamp FROM run_inputs WHERE pipeline = $1 AND interval_start = $2;
-- name: pipeline_inputs
SELECT path, state, input, instance_start, byte_count, stamp FROM run_inputs WHERE pipeline = $1 AND input = $2;
-- name: insert_run_input
INSERT INTO run_inputs VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING;
-- name: delete_run_inputs
DELETE FROM run_inputs WHERE pipeline = $1 AND interval_start = $2 AND state = $3;

-- name: insert_attempt
INSERT INTO run_attempts VALUES ($1, $2, $3, $4, $5, 'running', $6, NULL, NULL, NULL);
-- name: finish_attempt
UPDATE run_attempts SET state = $4, finished_at = $5, error = $6, warnings = $7
WHERE pipeline = $1 AND interval_start = $2 AND attempt = $3;
-- name: insert_sla_event
INSERT INTO sla_events VALUES ($1, $2, $3, $4, $5, $6);

-- name: delete_pipeline_schedule
DELETE FROM schedules WHERE pipeline = $1;
-- name: delete_pipeline_runs
DELETE FROM runs WHERE pipeline = $1;
-- name: delete_pipeline_inputs
DELETE FROM run_inputs WHERE pipeline = $1;
-- name: delete_pipeline_attempts
DELETE FROM run_attempts WHERE pipeline = $1;
-- name: delete_pipeline_sla_events
DELETE FROM sla_events WHERE pipeline = $1;
-- name: delete_old_attempts
DELETE FROM run_attempts WHERE finished_at < $1;
-- name: delete_old_sla_events
DELETE FROM sla_events WHERE occurred_at < $1;
-- name: delete_old_notifications
DELETE FROM notifications WHERE created_at < $1;

-- name: insert_notification
INSERT INTO notifications VALUES ($1, $2, $3, $4, $5, 'pending', 0, NULL, NULL);
-- name: try_notification
UPDATE notifications SET state = $2, attempts = attempts + 1, sent_at = $3, error = $4 WHERE notification_id = $1;
-- name: pending_channels
SELECT DISTINCT channel FROM notifications WHERE state = 'pending';
-- name: pending_notifications
SELECT notification_id, created_at, alert FROM notifications
WHERE state = 'pending' AND channel = $1 AND notification_id > $2 ORDER BY notification_id LIMIT $3;
-- name: delete_channel_notifications
DELETE FROM notifications WHERE channel = $1;

-- name: system.run_inputs
SELECT pipeline, interval_start, input, instance_start, nullif(path, ''), byte_count, i.state
FROM runs r JOIN run_inputs i USING (pipeline, interval_start) WHERE finished_at IS NULL OR finished_at >= $1;
-- name: system.run_outputs
SELECT pipeline, interval_start, load_id, table_name, statement, rows_loaded
FROM loads WHERE pipeline IS NOT NULL AND state = 'succeeded' AND statement IN ('COPY', 'INSERT') AND finished_at >= $1;
-- name: system.run_attempts
SELECT * FROM run_attempts WHERE finished_at IS NULL OR finished_at >= $1;
-- name: system.sla_events
SELECT * FROM sla_events WHERE occurred_at >= $1;
-- name: system.notifications
SELECT * FROM notifications WHERE created_at >= $1 ORDER BY notification_id;
-- name: system.tables
SELECT t.name, count(f.name), CAST(coalesce(sum(row_count), 0) AS BIGINT), CAST(coalesce(sum(byte_count), 0) AS BIGINT),
    t.table_id
FROM named_tables t LEFT JOIN files f ON f.table_id = t.table_id AND retired_commit IS NULL
GROUP BY t.table_id, t.name ORDER BY t.name;
-- name: system.loads
SELECT load_id, table_name, state, started_at, finished_at, role_name, bytes_read, records_read, rows_loaded,
    rows_rejected, rows_filtered, values_misfit, error, statement, options, role_oid, table_id
FROM loads WHERE statement IN ('COPY', 'INSERT') ORDER BY load_id;
-- name: system.changes
SELECT load_id, table_name, statement, state, started_at, finished_at, role_name, rows_filtered, error,
    role_oid, table_id
FROM loads WHERE statement NOT IN ('COPY', 'INSERT') ORDER BY load_id;
-- name: system.rejects
SELECT load_id, t.name, s.path, line, raw, reason, r.source_id, t.table_id
FROM rejects r JOIN named_tables t ON t.table_id = r.table_id JOIN sources s ON s.source_id = r.source_id
ORDER BY load_id, r.source_id, start_offset;
-- name: system.sources
SELECT s.source_id, t.name, s.path, CAST(max(end_offset) AS BIGINT), CAST(sum(row_count) AS BIGINT), t.table_id
FROM sources s JOIN named_tables t ON t.table_id = s.table_id JOIN ranges r ON r.source_id = s.source_id
GROUP BY s.source_id, t.table_id, t.name, s.path ORDER BY s.source_id;
-- name: system.partitions
SELECT t.name, partition_name, CAST($1 AS TEXT) || min(substr(path, 1, length(path) - length(f.name) - 1)), count(*),
    CAST(sum(row_count) AS BIGINT), CAST(sum(byte_count) AS BIGINT), t.table_id
FROM files f JOIN named_tables t ON t.table_id = f.table_id WHERE retired_commit IS NULL
GROUP BY t.table_id, t.name, partition_name
UNION ALL
SELECT t.name, p.name, location, CASE WHEN location IS NULL THEN 0 END, CASE WHEN location IS NULL THEN 0 END,
    CASE WHEN location IS NULL THEN 0 END, t.table_id
FROM partitions p JOIN named_tables t ON t.table_id = p.table_id
WHERE (p.table_id, p.name) NOT IN (SELECT table_id, partition_name FROM files WHERE retired_commit IS NULL)
ORDER BY 1, 2;
-- name: system.files
SELECT t.name, partition_name, CAST($1 AS TEXT) || path, row_count, byte_count, checksum, t.table_id
FROM files f JOIN named_tables t ON t.table_id = f.table_id WHERE retired_commit IS NULL ORDER BY t.name, path;
-- name: system.assertion_results
SELECT a.load_id, table_name, assertion, passed, table_id
FROM assertion_results a JOIN loads l ON l.load_id = a.load_id ORDER BY a.load_id, assertion;
